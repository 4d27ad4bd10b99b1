//! The buffers and variables of a program, by their addresses.
//!
//! No address of ours is used twice, so a pointer still says what it pointed to after that has been freed.

use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use kp_cache::Key;
use kp_exec::{Ban, Patch, Unset};

use crate::places::Place;

/// Addresses that no process has by default. When they are used up, those past any process's follow.
const DEVICE_ADDRESSES: Range<u64> = 0x1000_0000_0000..0x5000_0000_0000;
const FURTHER_ADDRESSES: u64 = 1 << 57;
/// A pointer that is this far outside a buffer of the device is still known to be one of its own.
const MARGIN: u64 = 16 << 20;
const REMEMBERED_FREES: usize = 4096;
pub const DEVICE_BYTES: u64 = 16 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// A `__device__` or `__constant__` variable.
    Variable,
    Pinned,
    Managed,
    /// The program's own memory, which it has made known to the device.
    Registered,
    ManagedVariable,
    /// The storage of a PyTorch tensor on the device. PyTorch's own operators use its bytes in place.
    Tensor,
}

impl Kind {
    /// Whether its bytes are in the program's process.
    pub fn is_on_host(self) -> bool {
        !matches!(self, Self::Device | Self::Variable)
    }

    /// Whether a GPU would hold it, out of the host's reach.
    pub fn is_device_memory(self) -> bool {
        matches!(self, Self::Device | Self::Variable | Self::Tensor)
    }

    /// Whether its pages hold nothing but memory that the device can reach.
    pub fn can_be_guarded(self) -> bool {
        self.has_own_pages() || self == Self::ManagedVariable
    }

    /// Whether it has pages of that process to itself.
    pub fn has_own_pages(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed)
    }
}

pub struct Allocation {
    pub address: u64,
    pub size: u64,
    pub kind: Kind,
    /// Empty if it is on the host, or has been freed.
    pub bytes: Vec<u8>,
    pub unset: Unset,
    /// That of a variable.
    pub name: Option<String>,
    pub made: Place,
    pub freed: Option<Place>,
    /// Where OpenCL has mapped it.
    pub bans: Vec<Ban>,
    digest: OnceCell<Key>,
}

impl Allocation {
    /// Of all that a launch can learn from it.
    pub fn digest(&self) -> Key {
        *self.digest.get_or_init(|| {
            let unset = match &self.unset {
                Unset::Nothing => Unset::Nothing,
                Unset::All => Unset::All,
                Unset::Bits(bits) => Unset::Bits(blake3::hash(bits)),
            };
            kp_cache::digest((blake3::hash(&self.bytes), unset, self.freed.is_some()))
        })
    }

    pub fn margin(&self) -> u64 {
        if self.kind.is_on_host() { 0 } else { MARGIN }
    }

    /// Such as "`table`" or "a buffer of 64 bytes".
    pub fn describe(&self) -> String {
        match &self.name {
            Some(name) => format!("`{name}`, which has {} bytes", self.size),
            None => format!("a buffer of {} bytes", self.size),
        }
    }

    /// The bits in `range` that nothing has written, if there are any.
    pub fn unset_in(&self, range: Range<usize>) -> Option<Vec<u8>> {
        match &self.unset {
            Unset::Nothing => None,
            Unset::All => Some(vec![u8::MAX; range.len()]),
            Unset::Bits(bits) => {
                Some(&bits[range]).filter(|it| it.iter().any(|&it| it != 0)).map(Vec::from)
            }
        }
    }

    pub fn mark_written(&mut self, range: Range<usize>) {
        if range.len() as u64 == self.size {
            self.unset = Unset::Nothing;
        } else if self.unset != Unset::Nothing {
            self.unset_bits()[range].fill(0);
        }
    }

    pub fn mark_unset(&mut self, (at, mut bits): Patch) {
        if at == 0 && bits.len() as u64 >= self.size {
            bits.truncate(self.size as usize);
            let is_written = bits.iter().fold(0, |all, it| all | it) == 0;
            self.unset = if is_written { Unset::Nothing } else { Unset::Bits(bits) };
        } else {
            patch(self.unset_bits(), (at, bits));
        }
    }

    fn unset_bits(&mut self) -> &mut Vec<u8> {
        match self.unset {
            Unset::Nothing => self.unset = Unset::Bits(vec![0; self.size as usize]),
            Unset::All => self.unset = Unset::Bits(vec![u8::MAX; self.size as usize]),
            Unset::Bits(_) => {}
        }
        let Unset::Bits(bits) = &mut self.unset else { unreachable!("it was just made") };
        bits
    }
}

/// Leaves out what lies past the end.
pub fn patch(bytes: &mut Vec<u8>, (at, mut new): Patch) {
    new.truncate(bytes.len().saturating_sub(at));
    if new.len() == bytes.len() {
        *bytes = new;
    } else if !new.is_empty() {
        bytes[at..][..new.len()].copy_from_slice(&new);
    }
}

pub struct Memory {
    all: BTreeMap<u64, Allocation>,
    next: u64,
    freed: VecDeque<u64>,
    /// Of the device.
    pub used_bytes: u64,
    /// How many of the live allocations are on the host.
    pub on_host: usize,
    tracks_unset: bool,
}

impl Memory {
    pub fn new(tracks_unset: bool) -> Self {
        let (all, freed) = Default::default();
        Self { all, next: DEVICE_ADDRESSES.start, freed, used_bytes: 0, on_host: 0, tracks_unset }
    }

    /// `None` if the device has no room.
    pub fn allocate(&mut self, size: u64, kind: Kind, made: &Place) -> Option<&mut Allocation> {
        let used = self.used_bytes.checked_add(size).filter(|&it| it <= DEVICE_BYTES)?;
        Vec::<u8>::new().try_reserve_exact(size as usize).ok()?;
        let room = size.next_multiple_of(MARGIN) + 3 * MARGIN;
        if self.next + room > DEVICE_ADDRESSES.end {
            self.next = self.next.max(FURTHER_ADDRESSES);
        }
        let (address, is_unset) = (self.next + MARGIN, self.tracks_unset && kind == Kind::Device);
        (self.next, self.used_bytes) = (self.next + room, used);
        let allocation = self.add(address, size, kind, made);
        allocation.bytes = vec![0; size as usize];
        allocation.unset = if is_unset { Unset::All } else { Unset::Nothing };
        Some(allocation)
    }

    pub fn add(&mut self, address: u64, size: u64, kind: Kind, made: &Place) -> &mut Allocation {
        self.on_host += usize::from(kind.is_on_host());
        let (bytes, unset, made) = (Vec::new(), Unset::Nothing, made.clone());
        let (name, freed, bans, digest) = Default::default();
        let new = Allocation { address, size, kind, bytes, unset, name, made, freed, bans, digest };
        self.all.entry(address).or_insert(new)
    }

    pub fn free(&mut self, address: u64, at: &Place) {
        let allocation = &mut self[address];
        (allocation.bytes, allocation.unset) = Default::default();
        allocation.freed = Some(at.clone());
        let (kind, size) = (allocation.kind, allocation.size);
        self.used_bytes -= if kind.is_on_host() { 0 } else { size };
        self.on_host -= usize::from(kind.is_on_host());
        if kind == Kind::Registered {
            self.all.remove(&address);
            return;
        }
        self.freed.push_back(address);
        if self.freed.len() > REMEMBERED_FREES {
            let is_still_freed = |it: &u64| self.all.get(it).is_some_and(|it| it.freed.is_some());
            self.freed.pop_front().filter(is_still_freed).map(|oldest| self.all.remove(&oldest));
        }
    }

    /// Forgets what was freed at these addresses, which the program's own allocator has given out again.
    pub fn reuse(&mut self, addresses: Range<u64>) {
        let before = self.all.range(..addresses.end).rev().map(|it| it.1);
        let overlapping = before.take_while(|it| it.address + it.size > addresses.start);
        for address in Vec::from_iter(overlapping.map(|it| it.address)) {
            self.all.remove(&address);
        }
    }

    /// The allocation that a pointer is in, or just outside of.
    pub fn find(&self, address: u64) -> Option<&Allocation> {
        let before = self.all.range(..=address).next_back().map(|it| it.1);
        let before = before.filter(|it| address - it.address < it.size + it.margin());
        let after = || self.all.range(address..).next().map(|it| it.1);
        before.or_else(|| after().filter(|it| it.address - address <= it.margin()))
    }

    /// Likewise for a kernel's argument, which may also be just past the end of a buffer on the host.
    pub fn pointee(&self, address: u64) -> Option<&Allocation> {
        self.find(address).or_else(|| self.find(address.checked_sub(1)?))
    }

    pub fn get(&self, address: u64) -> Option<&Allocation> {
        self.all.get(&address)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Allocation> {
        self.all.values()
    }

    /// Whether an address that [`Self::find`] does not know is one of the device's.
    pub fn is_of_device(&self, address: u64) -> bool {
        DEVICE_ADDRESSES.contains(&address) || (FURTHER_ADDRESSES..self.next).contains(&address)
    }
}

impl std::ops::Index<u64> for Memory {
    type Output = Allocation;

    fn index(&self, address: u64) -> &Allocation {
        &self.all[&address]
    }
}

impl std::ops::IndexMut<u64> for Memory {
    fn index_mut(&mut self, address: u64) -> &mut Allocation {
        let allocation = self.all.get_mut(&address).expect("an allocation starts there");
        allocation.digest.take();
        allocation
    }
}
