//! A buffer or variable: its bytes, and which bits of them mean nothing.

use kp_ir::{Shape, Space};
use kp_launch::{BufferState, ImageLayout};

use super::{Background, Pattern, Plane};
use crate::value::{Cause, Column, Row};

/// Variables come first, then buffers, then private variables for each depth of recursion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub u32);

impl ObjectId {
    pub const NONE: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What an object is, and how it starts.
#[derive(Clone, Debug)]
pub struct Blueprint<'a> {
    pub name: &'a str,
    pub space: Space,
    /// With `None`, no offset is out of bounds.
    pub size: Option<u64>,
    /// `None` for an image.
    pub shape: Option<&'a Shape>,
    pub image: Option<ImageLayout>,
    pub pattern: Pattern<'a>,
    /// Why its first contents mean nothing; `Cause::None` if they do.
    pub taint: Cause,
    /// The bits that this is about, if not all.
    pub tainted_bits: Option<&'a [u8]>,
    /// All its bytes are allocated at once, and not page by page.
    pub is_dense: bool,
    pub state: BufferState,
    /// What its start is sure to be a multiple of; `None` if that suits any access.
    pub alignment: Option<u64>,
    pub bans: &'a [crate::Ban],
}

impl<'a> Blueprint<'a> {
    pub fn taint_pattern(&self) -> Pattern<'a> {
        match self.tainted_bits {
            Some(prefix) => Pattern { prefix, ..Pattern::of(Background::Byte(0)) },
            None => Pattern::of(Background::Byte(u8::MAX)),
        }
    }
}

/// Which bits of an object mean nothing.
pub enum Taint<'a> {
    None,
    All,
    /// A set bit here marks that bit of the object.
    Some(Plane<'a>),
}

pub struct Object<'a> {
    pub values: Plane<'a>,
    pub taint: Taint<'a>,
    /// The cause of taint that is read from it.
    pub cause: Cause,
    /// Bytes of each plane, if they are dense.
    dense_bytes: Option<u64>,
    /// Bytes from one lane's copy of a private variable to the next. It is 0 while all lanes have
    /// done the same to the variable, so that one copy serves them all.
    stride: u64,
    pub is_written: bool,
}

impl<'a> Object<'a> {
    pub fn new(blueprint: &Blueprint<'a>) -> Self {
        let dense_bytes = blueprint.size.filter(|_| blueprint.is_dense);
        let mut object = Self::over(Plane::new(&blueprint.pattern, dense_bytes), blueprint);
        if blueprint.tainted_bits.is_some() {
            object.taint = Taint::Some(Plane::new(&blueprint.taint_pattern(), dense_bytes));
        }
        object
    }

    /// An object whose bytes exist already.
    pub fn over(values: Plane<'a>, blueprint: &Blueprint) -> Self {
        Self {
            values,
            taint: if blueprint.taint == Cause::None { Taint::None } else { Taint::All },
            cause: blueprint.taint,
            dense_bytes: blueprint.size.filter(|_| blueprint.is_dense),
            stride: 0,
            is_written: false,
        }
    }

    /// Gives each of `width` lanes its own copy of this private variable of `size` bytes.
    pub fn separate(&mut self, size: u64, width: usize) {
        if self.stride != 0 {
            return;
        }
        let stride = size.max(1).next_multiple_of(8);
        self.stride = stride;
        self.dense_bytes = self.dense_bytes.map(|_| stride * width as u64);
        let dense_bytes = self.dense_bytes;
        let repeat = |plane: &mut Plane| {
            // A paged variable was separated before anything was stored to it.
            let Plane::Dense(_) = plane else { return };
            let mut copies = Plane::new(&Pattern::of(Background::Byte(0)), dense_bytes);
            for at in (0..size as i64).step_by(8) {
                let word = plane.get(at, 8);
                if word != 0 {
                    (0..width as i64)
                        .for_each(|lane| copies.set(lane * stride as i64 + at, 8, word));
                }
            }
            *plane = copies;
        };
        repeat(&mut self.values);
        if let Taint::Some(plane) = &mut self.taint {
            repeat(plane);
        }
    }

    /// Where `offsets` of `lanes` lie in the planes.
    pub fn locate(&self, offsets: &Row, lanes: &[u32]) -> Row {
        match (self.stride, lanes) {
            (0, _) => offsets.clone(),
            (stride, &[lane]) => Row::Same(u64::from(lane) * stride + offsets.get(0)),
            (stride, _) => {
                Row::from_fn(lanes.len(), |i| u64::from(lanes[i]) * stride + offsets.get(i))
            }
        }
    }

    /// Makes the copies of `lanes` of a separated variable uninitialised.
    pub fn forget(&mut self, lanes: &[u32]) {
        let stride = self.stride as i64;
        if !matches!(self.taint, Taint::All) {
            let plane = self.taint_plane();
            lanes.iter().for_each(|&lane| plane.fill(i64::from(lane) * stride, stride, u64::MAX));
        }
    }

    /// Sets the copies of `lanes` of a separated variable to zero.
    pub fn clear(&mut self, lanes: &[u32]) {
        let stride = self.stride as i64;
        lanes.iter().for_each(|&lane| self.values.fill(i64::from(lane) * stride, stride, 0));
    }

    pub fn taint_plane(&mut self) -> &mut Plane<'a> {
        if !matches!(self.taint, Taint::Some(_)) {
            let byte = if matches!(self.taint, Taint::All) { u8::MAX } else { 0 };
            let pattern = Pattern::of(Background::Byte(byte));
            self.taint = Taint::Some(Plane::new(&pattern, self.dense_bytes));
        }
        let Taint::Some(plane) = &mut self.taint else { unreachable!("it was just made") };
        plane
    }

    /// The numbers of `size` bytes that lie `skip` bytes after the located `places`.
    pub fn read(&mut self, places: &Row, skip: i64, size: usize) -> Column {
        let taint = match &mut self.taint {
            Taint::None => Row::ZERO,
            Taint::All if self.cause == Cause::Unknown => {
                return Column::tainted(all_bits(size), self.cause);
            }
            Taint::All => Row::Same(all_bits(size)),
            Taint::Some(plane) => plane.gather(places, skip, size),
        };
        Column::new(self.values.gather(places, skip, size), taint, self.cause)
    }

    pub fn write(&mut self, places: &Row, skip: i64, size: usize, value: &Column) {
        self.is_written = true;
        // An uninitialised value is named after the memory that it was last read from.
        if !value.cause.is_unset() || self.cause == Cause::None {
            self.cause = self.cause.max(value.cause);
        }
        let stays = match self.taint {
            Taint::None => value.is_clean(),
            Taint::All => matches!(value.taint, Row::Same(taint) if taint == all_bits(size)),
            Taint::Some(_) => false,
        };
        if !stays {
            self.taint_plane().scatter(places, skip, size, &value.taint);
        }
        if !(matches!(self.taint, Taint::All) && self.cause == Cause::Unknown) {
            self.values.scatter(places, skip, size, &value.bits);
        }
    }

    pub fn paged_bytes(&self) -> u64 {
        let taint = if let Taint::Some(plane) = &self.taint { plane.paged_bytes() } else { 0 };
        self.values.paged_bytes() + taint
    }
}

/// The bits of a number of `size` bytes.
pub fn all_bits(size: usize) -> u64 {
    u64::MAX >> (64 - 8 * size)
}
