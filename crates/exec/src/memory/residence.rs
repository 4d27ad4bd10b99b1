//! The addresses that a whole program knows its buffers by, which stay the same in every launch.
//!
//! Pointers to other objects, and addresses of no object, differ from their own bits in the top bit.
//! So the two never meet, and each comes back unchanged.

use super::ObjectId;
use crate::value::pointer;

const FOREIGN: u64 = 1 << 63;

struct Window {
    first: u64,
    last: u64,
    address: u64,
    object: ObjectId,
}

#[derive(Default)]
pub struct Residence {
    /// In order.
    windows: Vec<Window>,
    /// By object.
    addresses: Vec<Option<u64>>,
}

impl Residence {
    pub fn add(&mut self, object: ObjectId, address: u64, size: u64, margin: u64) {
        let (first, last) = (address - margin, address + size + margin);
        let place = self.windows.partition_point(|it| it.first < first);
        self.windows.insert(place, Window { first, last, address, object });
        self.addresses.resize(self.addresses.len().max(object.index() + 1), None);
        self.addresses[object.index()] = Some(address);
    }

    pub fn address(&self, bits: u64) -> u64 {
        match (pointer::object(bits), self.addresses.get(pointer::object(bits).index())) {
            (ObjectId::NONE, _) => bits,
            (_, Some(Some(start))) => start.wrapping_add_signed(pointer::offset(bits)),
            _ => bits ^ FOREIGN,
        }
    }

    pub fn pointer(&self, address: u64) -> u64 {
        let before = &self.windows[..self.windows.partition_point(|it| it.first <= address)];
        match before.last().filter(|window| address <= window.last) {
            Some(it) => pointer::new(it.object, address.wrapping_sub(it.address).cast_signed()),
            None if pointer::object(address) == ObjectId::NONE => address,
            None => address ^ FOREIGN,
        }
    }
}
