//! Release sequences: what a thread can acquire by reading an atomic object.
//!
//! In every memory model, a read-modify-write passes on what the value that it replaces had
//! released, and any other write ends that. The models differ only in [`ReleaseSequence`].

use std::collections::BTreeMap;

use kp_ir::{ReleaseSequence, Scope};
use rustc_hash::FxHashMap;

use super::Channel;
use super::chain::Offers;
use super::knowledge::Knowledge;
use crate::memory::ObjectId;

/// No atomic object is larger.
const MAX_ATOMIC_BYTES: i64 = 16;

/// An object, and an offset in it.
pub type Address = (ObjectId, i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub cluster: u32,
    pub group: u32,
    pub warp: u32,
    pub lane: u32,
}

/// A channel, with the group and the warp that its scope confines it to.
type Audience = (Channel, Option<u32>, Option<u32>);

impl Thread {
    fn audience(self, channel: Channel) -> Audience {
        match channel.0 {
            Scope::Device => (channel, None, None),
            Scope::Cluster => (channel, Some(self.cluster), None),
            Scope::Group => (channel, Some(self.group), None),
            Scope::Warp => (channel, Some(self.group), Some(self.warp)),
        }
    }
}

/// The state of one atomic object.
#[derive(Debug, Default)]
pub struct Sequence {
    bytes: u64,
    /// What its current value releases.
    released: FxHashMap<Audience, Knowledge>,
    /// Each thread's latest release on it, which a later store by that thread may pass on.
    heads: FxHashMap<Thread, Offers>,
}

impl Sequence {
    pub fn released_to(&self, thread: Thread, channel: Channel) -> Option<&Knowledge> {
        self.released.get(&thread.audience(channel))
    }

    pub fn add(&mut self, thread: Thread, channel: Channel, more: &Knowledge) {
        let entry = self.released.entry(thread.audience(channel)).or_default();
        *entry = entry.join(more);
    }

    /// Notes that `thread` has made a release operation here, with all of its `past`.
    pub fn start(&mut self, thread: Thread, channel: Channel, past: Knowledge) {
        self.heads.entry(thread).or_default().insert(channel, past);
    }

    /// An atomic store of this `scope`, before what it releases itself is added.
    pub fn store(&mut self, thread: Thread, scope: Scope, rule: ReleaseSequence) {
        match rule {
            ReleaseSequence::Cpp20 => self.heads.clear(),
            ReleaseSequence::C11 => self.heads.retain(|&head, _| head == thread),
            ReleaseSequence::Ptx => {}
        }
        let own = self.heads.get(&thread).into_iter().flatten();
        let reached = own.filter(|(channel, _)| channel.0 <= scope);
        self.released =
            reached.map(|(&channel, past)| (thread.audience(channel), past.clone())).collect();
    }
}

/// The atomic objects of one kind of memory that have released something.
#[derive(Debug, Default)]
pub struct Sequences(BTreeMap<Address, Sequence>);

impl Sequences {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// A read of another size than the write is not a read of that atomic object.
    pub fn get(&mut self, address: Address, bytes: u64) -> Option<&mut Sequence> {
        self.0.get_mut(&address).filter(|sequence| sequence.bytes == bytes)
    }

    pub fn entry(&mut self, address: Address, bytes: u64) -> &mut Sequence {
        self.0.entry(address).or_insert_with(|| Sequence { bytes, ..Sequence::default() })
    }

    /// Ends the sequences that a write overlaps, but for that of the very object if it `is_atomic`.
    pub fn overwrite(&mut self, (object, start): Address, bytes: u64, is_atomic: bool) {
        let near = (object, start - MAX_ATOMIC_BYTES)..(object, start + bytes as i64);
        let ends = |&(&(_, at), sequence): &(&Address, &Sequence)| {
            start < at + sequence.bytes as i64
                && !(is_atomic && (at, sequence.bytes) == (start, bytes))
        };
        let ended: Vec<Address> = self.0.range(near).filter(ends).map(|(&at, _)| at).collect();
        ended.iter().for_each(|address| _ = self.0.remove(address));
    }
}
