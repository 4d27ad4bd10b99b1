//! Arrays of bytes: dense ones that workers can share, and paged ones of any extent.
//!
//! A kernel that races makes workers race, so every access is a relaxed atomic one, which costs
//! what a plain one does.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use rustc_hash::FxHashMap;

use super::Pattern;
use crate::value::Row;

const _: () = assert!(cfg!(target_endian = "little"), "devices and this host must agree on order");

const PAGE_BYTES: i64 = 1024;

/// Contiguous bytes. Numbers of 1, 2, 4 or 8 bytes are read and written at any offset in it.
pub struct Block(Box<[AtomicU64]>);

/// Evaluates `$body` with `$cell` bound to the atomic number of `$size` bytes at the aligned `$at`.
macro_rules! with_cell {
    ($block:expr, $at:expr, $size:expr, |$cell:ident| $body:expr) => {{
        let address = $block.0[$at / 8].as_ptr().cast::<u8>().wrapping_add($at % 8);
        with_cell!(@sizes address, $size, $cell, $body; 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, _ AtomicU64)
    }};
    (@sizes $address:ident, $size:expr, $cell:ident, $body:expr; $($bytes:tt $atomic:ident),*) => {
        match $size {
            $($bytes => {
                // SAFETY: an aligned number lies inside the word that was just borrowed, and a
                // shared block is only ever accessed atomically.
                let $cell = unsafe { $atomic::from_ptr($address.cast()) };
                $body
            })*
        }
    };
}

#[allow(clippy::unnecessary_cast, reason = "the casts serve the narrower cells")]
impl Block {
    /// The system hands out large blocks of zeros page by page, as they are touched.
    pub fn zeroed(bytes: usize) -> Self {
        let words = Box::into_raw(vec![0u64; bytes.div_ceil(8)].into_boxed_slice());
        const _: () = assert!(align_of::<u64>() == align_of::<AtomicU64>());
        // SAFETY: the two types have one layout, and the box is not used again.
        Self(unsafe { Box::from_raw(words as *mut [AtomicU64]) })
    }

    pub fn painted(pattern: &Pattern, start: i64, bytes: usize) -> Self {
        let mut block = Self::zeroed(bytes);
        if !pattern.is_zero() {
            pattern.paint(start, block.bytes_mut());
        }
        block
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the words are borrowed exclusively, and any bytes make a valid word.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len() * 8) }
    }

    pub fn words(&self) -> &[AtomicU64] {
        &self.0
    }

    #[inline(always)]
    fn get(&self, at: usize, size: usize) -> u64 {
        if at & (size - 1) != 0 {
            return self.get_bytewise(at, size);
        }
        with_cell!(self, at, size, |cell| cell.load(Relaxed) as u64)
    }

    #[inline(always)]
    fn set(&self, at: usize, size: usize, bits: u64) {
        if at & (size - 1) != 0 {
            return self.set_bytewise(at, size, bits);
        }
        with_cell!(self, at, size, |cell| cell.store(bits as _, Relaxed));
    }

    #[cold]
    fn get_bytewise(&self, at: usize, size: usize) -> u64 {
        (0..size).fold(0, |bits, byte| bits | self.get(at + byte, 1) << (8 * byte))
    }

    #[cold]
    fn set_bytewise(&self, at: usize, size: usize, bits: u64) {
        (0..size).for_each(|byte| self.set(at + byte, 1, bits >> (8 * byte)));
    }

    #[inline(always)]
    fn update(&self, at: usize, size: usize, f: impl Fn(u64) -> u64) -> u64 {
        with_cell!(self, at, size, |cell| {
            let changed = |old| Some(f(old as u64) as _).filter(|&new| new != old);
            cell.fetch_update(Relaxed, Relaxed, changed).unwrap_or_else(|old| old) as u64
        })
    }
}

/// Pages that are painted when first touched.
pub struct Pages<'a> {
    pattern: Pattern<'a>,
    numbers: FxHashMap<i64, usize>,
    blocks: Vec<Block>,
    /// The number and the index of the page that was touched last.
    recent: (i64, usize),
}

impl Pages<'_> {
    #[inline(always)]
    fn page(&mut self, at: i64) -> (&Block, usize) {
        let number = at >> PAGE_BYTES.ilog2();
        if self.recent.0 != number {
            self.turn_to(number);
        }
        (&self.blocks[self.recent.1], (at & (PAGE_BYTES - 1)) as usize)
    }

    fn turn_to(&mut self, number: i64) {
        let index = *self.numbers.entry(number).or_insert_with(|| {
            self.blocks.push(Block::painted(
                &self.pattern,
                number * PAGE_BYTES,
                PAGE_BYTES as usize,
            ));
            self.blocks.len() - 1
        });
        self.recent = (number, index);
    }

    /// The eight bytes at `8 * index`.
    #[inline(always)]
    pub fn word(&mut self, index: i64) -> &AtomicU64 {
        let (page, at) = self.page(index * 8);
        &page.0[at / 8]
    }
}

pub enum Plane<'a> {
    Dense(Arc<Block>),
    Paged(Box<Pages<'a>>),
}

/// Evaluates `$body` with `$size` as a constant, so that a lane loop holds one kind of access.
macro_rules! with_size {
    ($size:ident, $body:expr) => {
        with_size!($size, $body, 1 1, 2 2, 4 4, _ 8)
    };
    ($size:ident, $body:expr, $($pattern:tt $bytes:literal),*) => {
        match $size {
            $($pattern => {
                let $size = $bytes;
                $body
            })*
        }
    };
}

impl<'a> Plane<'a> {
    /// A dense plane of this many bytes, or else a paged one.
    pub fn new(pattern: &Pattern<'a>, dense_bytes: Option<u64>) -> Self {
        match dense_bytes {
            Some(bytes) => Self::Dense(Arc::new(Block::painted(pattern, 0, bytes as usize))),
            None => Self::Paged(Box::new(Pages {
                pattern: pattern.clone(),
                numbers: FxHashMap::default(),
                blocks: Vec::new(),
                recent: (i64::MIN, 0),
            })),
        }
    }

    /// The same bytes, for another worker. Pages cannot be shared.
    pub fn shared(&self) -> Option<Arc<Block>> {
        match self {
            Self::Dense(block) => Some(block.clone()),
            Self::Paged(_) => None,
        }
    }

    /// Bytes that the pages touched so far take.
    pub fn paged_bytes(&self) -> u64 {
        match self {
            Self::Dense(_) => 0,
            Self::Paged(pages) => pages.blocks.len() as u64 * PAGE_BYTES as u64,
        }
    }

    #[inline(always)]
    pub fn get(&mut self, at: i64, size: usize) -> u64 {
        match self {
            Self::Dense(block) => block.get(at as usize, size),
            Self::Paged(pages) if at & (size as i64 - 1) == 0 => {
                let (page, at) = pages.page(at);
                page.get(at, size)
            }
            Self::Paged(pages) => (0..size).fold(0, |bits, byte| {
                let (page, at) = pages.page(at + byte as i64);
                bits | page.get(at, 1) << (8 * byte)
            }),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, at: i64, size: usize, bits: u64) {
        match self {
            Self::Dense(block) => block.set(at as usize, size, bits),
            Self::Paged(pages) if at & (size as i64 - 1) == 0 => {
                let (page, at) = pages.page(at);
                page.set(at, size, bits);
            }
            Self::Paged(pages) => (0..size).for_each(|byte| {
                let (page, at) = pages.page(at + byte as i64);
                page.set(at, 1, bits >> (8 * byte));
            }),
        }
    }

    /// Replaces a number by `f` of it, and returns the old one. If other workers contend for it,
    /// and it is aligned, that is one indivisible step.
    #[inline(always)]
    pub fn update(
        &mut self,
        at: i64,
        size: usize,
        is_contended: bool,
        f: impl Fn(u64) -> u64,
    ) -> u64 {
        if let Self::Dense(block) = self
            && is_contended
            && at & (size as i64 - 1) == 0
        {
            return block.update(at as usize, size, f);
        }
        let old = self.get(at, size);
        self.set(at, size, f(old));
        old
    }

    /// The numbers of `size` bytes that lie `skip` bytes after each of `offsets`.
    pub fn gather(&mut self, offsets: &Row, skip: i64, size: usize) -> Row {
        match (&*self, offsets) {
            (_, Row::Same(at)) => Row::Same(self.get(*at as i64 + skip, size)),
            (Self::Dense(block), Row::Each(offsets)) => with_size!(
                size,
                Row::from_fn(offsets.len(), |i| block
                    .get((offsets[i] as i64 + skip) as usize, size))
            ),
            (Self::Paged(_), Row::Each(offsets)) => {
                Row::from_fn(offsets.len(), |i| self.get(offsets[i] as i64 + skip, size))
            }
        }
    }

    /// Where several lanes store to one place, the last wins.
    pub fn scatter(&mut self, offsets: &Row, skip: i64, size: usize, values: &Row) {
        let count = offsets.entries().len();
        let pairs = offsets.entries().iter().rev().zip(values.entries().iter().rev());
        match (&*self, values) {
            (Self::Dense(block), &Row::Same(bits)) => with_size!(size, {
                offsets
                    .entries()
                    .iter()
                    .for_each(|&at| block.set((at as i64 + skip) as usize, size, bits));
            }),
            (Self::Dense(block), Row::Each(_)) => with_size!(size, {
                pairs
                    .rev()
                    .for_each(|(&at, &bits)| block.set((at as i64 + skip) as usize, size, bits));
            }),
            (Self::Paged(_), _) => {
                let unused = values.entries().len().saturating_sub(count);
                (0..count).for_each(|i| {
                    self.set(offsets.get(i) as i64 + skip, size, values.get(unused + i))
                });
            }
        }
    }

    /// Sets `bytes` bytes from `at`, both multiples of 8, to copies of `word`.
    pub fn fill(&mut self, at: i64, bytes: i64, word: u64) {
        match self {
            Self::Dense(block) => {
                let words = &block.0[at as usize / 8..][..bytes as usize / 8];
                words.iter().for_each(|cell| cell.store(word, Relaxed));
            }
            Self::Paged(_) => (at..at + bytes).step_by(8).for_each(|at| self.set(at, 8, word)),
        }
    }
}
