//! Addresses on a device with 32-bit pointers, which have no room for an object's number.
//!
//! Each object gets a window of the address space. A pointer has an address only while it stays in
//! its object's window.

use super::ObjectId;
use crate::value::pointer;

/// Room on either side of an object, for pointers just outside it.
const MARGIN: u64 = 1 << 12;
/// The room that objects of unknown size share.
const OPEN_SPACE: u64 = 1 << 31;

pub struct NarrowAddresses {
    /// For each object from null on: where its window starts, and its own address.
    windows: Vec<(u64, u64)>,
    end: u64,
}

impl NarrowAddresses {
    /// Lays out objects 1, 2 and so on. Those that find no room have no address.
    pub fn new(sizes: &[Option<u64>]) -> Self {
        let open = sizes.iter().filter(|size| size.is_none()).count().max(1) as u64;
        let half = (OPEN_SPACE / open / 2).next_multiple_of(MARGIN);
        let mut addresses = Self { windows: vec![(0, 0)], end: 1 << 20 };
        for size in sizes {
            let known = |size: u64| (MARGIN, size.min(1 << 32).next_multiple_of(MARGIN) + MARGIN);
            let (before, after) = size.map_or((half, half), known);
            if addresses.end + before + after > 1 << 32 {
                break;
            }
            addresses.windows.push((addresses.end, addresses.end + before));
            addresses.end += before + after;
        }
        addresses
    }

    pub fn address(&self, bits: u64) -> Option<u64> {
        let &(_, base) = self.windows.get(pointer::object(bits).index())?;
        let address = u64::from(base.wrapping_add_signed(pointer::offset(bits)) as u32);
        (self.pointer(address) == bits).then_some(address)
    }

    pub fn pointer(&self, address: u64) -> u64 {
        let address = u64::from(address as u32);
        let index = self.windows.partition_point(|&(start, _)| start <= address) - 1;
        let index = if address < self.end { index } else { 0 };
        let offset = address.wrapping_sub(self.windows[index].1) as i32;
        pointer::new(ObjectId(index as u32), offset.into())
    }
}
