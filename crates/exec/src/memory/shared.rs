//! Where shared memory lies: the copy that each block of a cluster has, and its 32-bit addresses.
//!
//! A pointer to a variable means the copy of whichever block uses it. In a cluster each copy is also
//! an object of its own, and an access goes to one of those.

use kp_ir::Space;

use super::{Blueprint, ObjectId};
use crate::value::pointer;

/// A matrix descriptor keeps this many bits of an address.
const DESCRIBED_BITS: u32 = 18;
/// The widest swizzle repeats after this many bytes.
const SWIZZLE_PERIOD: u64 = 1024;
/// Above this bit, an address has one more than the rank of its block.
const RANK_SHIFT: u32 = 24;

#[derive(Default)]
pub struct SharedMemory {
    pub variables: Vec<ObjectId>,
    /// The copies are the objects from this one on, by rank and then by variable.
    first_copy: usize,
    blocks: usize,
    /// Where each variable's window starts, and its own address. Without `wgmma` this is empty, and
    /// the windows are far larger.
    windows: Vec<(u64, u64)>,
}

impl SharedMemory {
    /// Appends the copies for a cluster of `blocks` to `blueprints`.
    pub fn new(blueprints: &mut Vec<Blueprint>, blocks: usize, has_descriptors: bool) -> Self {
        let all = (0..).map(ObjectId).zip(&*blueprints);
        let variables = Vec::from_iter(all.filter(|it| it.1.space == Space::Local).map(|it| it.0));
        let sizes = Vec::from_iter(variables.iter().map(|it| blueprints[it.index()].size));
        let windows = if has_descriptors { pack(&sizes) } else { Vec::new() };
        let (first_copy, blocks) = (blueprints.len(), if blocks > 1 { blocks } else { 0 });
        for _ in 0..blocks {
            variables.iter().for_each(|it| blueprints.push(blueprints[it.index()].clone()));
        }
        Self { variables, first_copy, blocks, windows }
    }

    pub fn copies(&self) -> std::ops::Range<usize> {
        self.first_copy..self.first_copy + self.blocks * self.variables.len()
    }

    /// The variable that an object is a copy of, and the rank of its block.
    pub fn original(&self, object: ObjectId) -> Option<(ObjectId, usize)> {
        let number =
            self.copies().contains(&object.index()).then(|| object.index() - self.first_copy)?;
        Some((self.variables[number % self.variables.len()], number / self.variables.len()))
    }

    /// The same place in the block of `rank`, if the pointer is into shared memory.
    pub fn in_block(&self, bits: u64, rank: usize) -> u64 {
        let object = pointer::object(bits);
        let variable = self.original(object).map_or(object, |it| it.0);
        match self.variables.binary_search(&variable).ok().filter(|_| rank < self.blocks) {
            Some(index) => {
                let copy = self.first_copy + rank * self.variables.len() + index;
                pointer::new(ObjectId(copy as u32), pointer::offset(bits))
            }
            None => bits,
        }
    }

    /// The pointer as the block of `rank` means it.
    pub fn seen_from(&self, bits: u64, rank: usize) -> u64 {
        if self.original(pointer::object(bits)).is_some() {
            bits
        } else {
            self.in_block(bits, rank)
        }
    }

    /// The 32-bit address, if [`Self::pointer`] leads back.
    pub fn address(&self, bits: u64) -> u64 {
        let object = pointer::object(bits);
        let (variable, block) = self.original(object).map_or((object, 0), |it| (it.0, it.1 + 1));
        match self.variables.binary_search(&variable).ok().and_then(|it| self.windows.get(it)) {
            Some(&(_, start)) => {
                let own = start.wrapping_add_signed(pointer::offset(bits));
                u64::from(own.wrapping_add((block as u64) << RANK_SHIFT) as u32)
            }
            None => pointer::to_shared(bits),
        }
    }

    /// An address of more than 32 bits is a pointer already.
    pub fn pointer(&self, address: u64) -> u64 {
        if self.windows.is_empty() || address >> 32 != 0 {
            return pointer::from_shared(address);
        }
        let own = address % (1 << RANK_SHIFT);
        let index = self.windows.partition_point(|it| it.0 <= own) - 1;
        let bits = pointer::new(self.variables[index], own as i64 - self.windows[index].1 as i64);
        (address >> RANK_SHIFT)
            .checked_sub(1)
            .map_or(bits, |rank| self.in_block(bits, rank as usize))
    }
}

/// Spreads variables over the addresses that a descriptor can hold, as far apart as they fit.
fn pack(sizes: &[Option<u64>]) -> Vec<(u64, u64)> {
    let rounded = |size: &Option<u64>| size.unwrap_or(228 << 10).next_multiple_of(SWIZZLE_PERIOD);
    let spare = (1u64 << DESCRIBED_BITS).saturating_sub(sizes.iter().map(rounded).sum());
    let gap = spare / (sizes.len() as u64 + 1) / SWIZZLE_PERIOD * SWIZZLE_PERIOD;
    let mut end = 0;
    let place = |size| {
        let (window, start) = (if end == 0 { 0 } else { end + gap / 2 }, end + gap);
        end = start + rounded(size);
        (window, start)
    };
    sizes.iter().map(place).collect()
}
