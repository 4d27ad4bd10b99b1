//! Sets of lanes. A lane is a thread of a group, numbered by its linear id.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mask(SmallVec<[u64; 4]>);

impl Mask {
    pub fn none(width: usize) -> Self {
        Self(smallvec![0; width.div_ceil(64)])
    }

    pub fn all(width: usize) -> Self {
        let words = (0..width).step_by(64).map(|first| u64::MAX >> (64 - (width - first).min(64)));
        Self(words.collect())
    }

    pub fn of(width: usize, lanes: impl IntoIterator<Item = u32>) -> Self {
        let mut mask = Self::none(width);
        for lane in lanes {
            mask.insert(lane);
        }
        mask
    }

    /// The lanes whose flag, which is 0 or 1, is set.
    #[inline(always)]
    pub fn from_flags(flags: &[u64]) -> Self {
        let mut mask = Self::none(flags.len());
        for (word, chunk) in mask.0.iter_mut().zip(flags.chunks(64)) {
            for (index, flag) in chunk.iter().enumerate() {
                *word |= (flag & 1) << index;
            }
        }
        mask
    }

    /// False for the default mask, which belongs to no group.
    pub fn has_room(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn insert(&mut self, lane: u32) {
        self.0[lane as usize / 64] |= 1 << (lane % 64);
    }

    pub fn contains(&self, lane: u32) -> bool {
        self.0.get(lane as usize / 64).is_some_and(|word| word >> (lane % 64) & 1 != 0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn first(&self) -> Option<u32> {
        self.iter().next()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().zip(0u32..).flat_map(|(&word, index)| {
            let rest = std::iter::successors(Some(word), |bits| Some(bits & bits.wrapping_sub(1)));
            rest.take_while(|&bits| bits != 0).map(move |bits| index * 64 + bits.trailing_zeros())
        })
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, less)| *word &= !less);
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.remove(other);
        rest
    }

    pub fn within(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a & b).collect())
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(word, part)| part & !word == 0)
    }

    /// The `count` lanes from `first` as bits. They lie in one word, as a warp does.
    pub fn window(&self, first: u32, count: u32) -> u64 {
        self.0[first as usize / 64] >> (first % 64) & u64::MAX >> (64 - count)
    }
}

/// The lanes that run the current instruction, as a set and as a list.
#[derive(Clone, Debug, Default)]
pub struct Active {
    pub mask: Mask,
    /// In rising order. Entry `i` of a packed row belongs to `lanes[i]`.
    pub lanes: Rc<[u32]>,
}

impl Active {
    pub fn new(mask: Mask) -> Self {
        let mut lanes = Vec::with_capacity(mask.count());
        for (&word, first) in mask.0.iter().zip((0u32..).step_by(64)) {
            if word & word.wrapping_add(1) == 0 {
                lanes.extend(first..first + word.trailing_ones());
                continue;
            }
            let mut bits = word;
            while bits != 0 {
                lanes.push(first + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
        Self { mask, lanes: lanes.into() }
    }

    pub fn count(&self) -> usize {
        self.lanes.len()
    }
}
