//! Arrays of bytes: dense ones that workers can share, and paged ones of any extent.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::{Block, Pattern};
use crate::value::Row;

const PAGE_BYTES: i64 = 1024;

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
        &page.words()[at / 8]
    }
}

/// A part of a plane, with its offset.
pub type Piece = (usize, Arc<Block>);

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

    /// All of it that has been touched.
    pub fn into_pieces(self) -> Vec<Piece> {
        match self {
            Self::Dense(block) => vec![(0, block)],
            Self::Paged(pages) => {
                let Pages { numbers, blocks, .. } = *pages;
                let blocks = Vec::from_iter(blocks.into_iter().map(Arc::new));
                let piece = |(number, index): (i64, usize)| {
                    Some((usize::try_from(number * PAGE_BYTES).ok()?, blocks[index].clone()))
                };
                numbers.into_iter().filter_map(piece).collect()
            }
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
                let words = &block.words()[at as usize / 8..][..bytes as usize / 8];
                words.iter().for_each(|cell| cell.store(word, Relaxed));
            }
            Self::Paged(_) => (at..at + bytes).step_by(8).for_each(|at| self.set(at, 8, word)),
        }
    }
}
