//! Memory that outlives a launch, as that of a whole program does, and what a launch does to it.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use kp_ir::ImageGeometry;
use kp_launch::{ImageLayout, Storage};

/// The memory that a launch finds on its device. Pointers in it are the program's own addresses.
#[derive(Clone, Copy, Debug)]
pub struct Device<'a> {
    /// One for each buffer of the launch, and for each of the kernel's variables outside shared memory.
    pub residents: &'a [Resident<'a>],
    pub textures: &'a [(Texture, Storage)],
    pub keeps_footprints: bool,
    /// Its clock counts from here.
    pub started: Instant,
    /// Once it is set, the run ends as if out of time.
    pub is_interrupted: &'a AtomicBool,
}

/// A view of a buffer, through which a kernel of CUDA or HIP reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Texture {
    /// What the kernel knows it by.
    pub handle: u64,
    /// The byte at which its first row starts, and the bytes from one row to the next.
    pub start: u64,
    pub pitch: u64,
    pub layout: ImageLayout,
    pub geometry: ImageGeometry,
    /// Its layers are the faces of cubes, six for each.
    pub is_cubemap: bool,
    /// OpenCL's `CLK_*` flags, for each axis.
    pub samplers: [u32; 3],
}

/// Bytes of a resident that the API keeps a kernel from accessing in some way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ban {
    pub bytes: Range<u64>,
    pub on_reads: bool,
    pub on_writes: bool,
    /// Follows the buffer's name in a finding, as in "which was created read-only".
    pub why: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct Resident<'a> {
    pub storage: Storage,
    pub address: u64,
    /// An address this far outside it is still one of its own.
    pub margin: u64,
    pub bytes: &'a [u8],
    pub unset: Unset<&'a [u8]>,
    pub bans: &'a [Ban],
}

/// The bits of an object that nothing has written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub enum Unset<B = Vec<u8>> {
    #[default]
    Nothing,
    All,
    /// A set bit here marks that bit of the object.
    Bits(B),
}

impl Unset {
    pub fn part(&self, range: Range<usize>) -> Unset<&[u8]> {
        match self {
            Self::Nothing => Unset::Nothing,
            Self::All => Unset::All,
            Self::Bits(bits) => Unset::Bits(&bits[range]),
        }
    }
}

/// Bytes that replace those from an offset on. They may reach past the object's end.
pub type Patch = (usize, Vec<u8>);

/// What a launch has done to a resident that it touched.
#[derive(Clone, Debug)]
pub struct Effect {
    pub storage: Storage,
    pub values: Vec<Patch>,
    /// Of the bits of [`Unset::Bits`].
    pub unset: Vec<Patch>,
    pub footprint: Footprint,
}

/// The bytes of an object that some work has accessed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    pub read: Extents,
    pub written: Extents,
    /// By atomic operations, which do not race with each other.
    pub updated: Extents,
}

impl Footprint {
    pub fn add(&mut self, other: Self) {
        let pairs = [
            (&mut self.read, other.read),
            (&mut self.written, other.written),
            (&mut self.updated, other.updated),
        ];
        for (own, more) in pairs {
            own.ranges.extend(more.ranges);
            own.sort();
        }
    }

    #[must_use]
    pub fn moved(mut self, bytes: u64) -> Self {
        for extents in [&mut self.read, &mut self.written, &mut self.updated] {
            extents.ranges.iter_mut().for_each(|it| *it = it.start + bytes..it.end + bytes);
        }
        self
    }

    /// The first byte that one of the two writes and the other accesses, and whether this one writes it.
    pub fn conflict(&self, other: &Self) -> Option<(u64, bool)> {
        let pairs = [
            (&self.written, &other.written, true),
            (&self.written, &other.read, true),
            (&self.written, &other.updated, true),
            (&self.updated, &other.written, true),
            (&self.updated, &other.read, true),
            (&self.read, &other.written, false),
            (&self.read, &other.updated, false),
        ];
        pairs.into_iter().find_map(|(own, theirs, writes)| Some((own.shared(theirs)?, writes)))
    }
}

/// A set of bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extents {
    ranges: Vec<Range<u64>>,
    /// How many there were when they were last put in order, and joined where they touch.
    sorted: usize,
}

impl FromIterator<Range<u64>> for Extents {
    fn from_iter<T: IntoIterator<Item = Range<u64>>>(ranges: T) -> Self {
        let mut extents = Self::default();
        ranges.into_iter().for_each(|range| extents.push(range));
        extents.sort();
        extents
    }
}

impl Extents {
    /// In order, and apart.
    pub fn ranges(&self) -> &[Range<u64>] {
        &self.ranges
    }

    #[inline]
    pub(crate) fn push(&mut self, new: Range<u64>) {
        match self.ranges.last_mut() {
            _ if new.is_empty() => {}
            Some(last) if (last.start..=last.end).contains(&new.start) => {
                last.end = last.end.max(new.end);
            }
            _ => {
                self.ranges.push(new);
                if self.ranges.len() > 2 * self.sorted + 1024 {
                    self.sort();
                }
            }
        }
    }

    fn sort(&mut self) {
        self.ranges.sort_by_key(|range| range.start);
        self.ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        self.sorted = self.ranges.len();
    }

    /// The first byte that is in both.
    pub fn shared(&self, other: &Self) -> Option<u64> {
        self.ranges.iter().find_map(|own| {
            let next = other.ranges.get(other.ranges.partition_point(|it| it.end <= own.start))?;
            (next.start < own.end).then_some(next.start.max(own.start))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extents_agree_with_sets_of_bytes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let [a, b] = [(); 2].map(|()| {
                let count = rng.usize(..8);
                let range = |_| Some(rng.u64(..64)).map(|start| start..start + rng.u64(..6));
                Vec::from_iter((0..count).filter_map(range))
            });
            let has = |ranges: &[Range<u64>], at| ranges.iter().any(|it| it.contains(&at));
            let first = (0..80).find(|&at| has(&a, at) && has(&b, at));
            assert_eq!(Extents::from_iter(a).shared(&Extents::from_iter(b)), first);
        }
    }
}
