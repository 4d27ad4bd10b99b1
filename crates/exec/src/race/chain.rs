//! What fences and atomic operations pass from one thread to another.
//!
//! A release reaches an acquire if the scopes of both take in the two threads. In OpenCL it orders
//! just the memory that the atomic object is in, unless both are sequentially consistent or both are
//! fences for local and global memory (the API specification's "Memory Ordering Rules").

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use kp_ir::{FENCE_ALL, FENCE_GLOBAL, FENCE_LOCAL, Order, ReleaseSequence, Scope};

use super::Clocks;
use super::knowledge::{Aspect, Knowledge};
use super::sequence::{Address, Sequences, Thread};

/// What both a release and an acquire must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pairing {
    Any,
    Fences,
    Sequential,
}

/// A way from a release to an acquire, which must both have at least this scope.
pub type Channel = (Scope, Pairing);

/// What waits in each channel.
pub type Offers = BTreeMap<Channel, Knowledge>;

/// The channels that a kernel could tell apart.
pub fn channels(
    has_warp_scope: bool,
    has_cluster_scope: bool,
    has_separate_memories: bool,
) -> Vec<Channel> {
    let mut scopes = vec![Scope::Warp, Scope::Group, Scope::Cluster, Scope::Device];
    scopes.retain(|&it| {
        (it != Scope::Warp || has_warp_scope) && (it != Scope::Cluster || has_cluster_scope)
    });
    let pairings = [Pairing::Any, Pairing::Fences, Pairing::Sequential];
    let pairings = &pairings[..if has_separate_memories { pairings.len() } else { 1 }];
    scopes.iter().flat_map(|&scope| pairings.iter().map(move |&it| (scope, it))).collect()
}

/// A fence, or an atomic operation.
#[derive(Clone, Copy)]
pub struct Link {
    pub scope: Scope,
    pub order: Order,
    /// The `FENCE_*` bits of the memory that it concerns.
    pub flags: u64,
    pub is_fence: bool,
}

impl Link {
    fn uses(self, (scope, pairing): Channel) -> bool {
        let joins_memories = self.is_fence && !self.flags & (FENCE_LOCAL | FENCE_GLOBAL) == 0;
        scope <= self.scope
            && match pairing {
                Pairing::Any => true,
                Pairing::Fences => joins_memories,
                Pairing::Sequential => {
                    self.order == Order::Sequential && (joins_memories || !self.is_fence)
                }
            }
    }

    fn acquires(self, channel: Channel) -> bool {
        self.order.acquires() && self.uses(channel)
    }

    fn releases(self, channel: Channel) -> bool {
        self.order.releases() && self.uses(channel)
    }

    /// The part of `knowledge` that it lets through a channel.
    fn carries(self, (_, pairing): Channel, knowledge: &Knowledge) -> Knowledge {
        let is_limited = self.is_fence || pairing == Pairing::Any;
        knowledge.limited(if is_limited { self.flags } else { FENCE_ALL })
    }
}

/// One lane's part in an atomic operation.
#[derive(Clone, Copy)]
pub struct AtomicAccess {
    pub lane: u32,
    pub address: Address,
    pub bytes: u64,
    pub link: Link,
    pub rule: ReleaseSequence,
}

impl Clocks {
    pub fn fence(&mut self, lane: u32, link: Link, channels: &[Channel]) {
        let is_whole = link.flags & FENCE_ALL == FENCE_ALL;
        for &channel in channels.iter().filter(|&&channel| link.acquires(channel)) {
            let offers = &mut self.lane(lane).offered;
            let offer =
                if is_whole { offers.remove(&channel) } else { offers.get(&channel).cloned() };
            self.learn(lane, &link.carries(channel, &offer.unwrap_or_default()));
        }
        let mut past = None;
        for &channel in channels.iter().filter(|&&channel| link.releases(channel)) {
            let past = past.get_or_insert_with(|| link.carries(channel, &self.past_of(lane)));
            let fenced = self.lane(lane).fenced.entry(channel).or_default();
            *fenced = if is_whole { past.clone() } else { fenced.join(past) };
        }
    }

    /// The value of [`Record::alias`](super::Record) for an atomic write that `lane` makes now.
    pub fn alias(&mut self, lane: u32, address: Address) -> Option<NonZeroU32> {
        self.lanes.get(lane as usize).filter(|state| !state.fenced.is_empty())?;
        let next = Self::FIRST_ALIAS + self.aliases.len() as u32;
        NonZeroU32::new(*self.aliases.entry((lane, address)).or_insert(next))
    }

    fn thread(&self, lane: u32) -> Thread {
        Thread {
            cluster: self.group / self.cluster_blocks,
            group: self.group,
            warp: lane / self.warp_size,
            lane,
        }
    }

    /// An atomic read, which `is_ticket` if it orders all but plain reads even with no fence.
    pub fn acquire(
        &mut self,
        AtomicAccess { lane, address, bytes, link, rule }: AtomicAccess,
        is_ticket: bool,
        channels: &[Channel],
        sequences: &mut Sequences,
    ) {
        let (thread, sequence) = (self.thread(lane), sequences.get(address, bytes));
        for &channel in channels.iter().filter(|channel| channel.0 <= link.scope) {
            let key = (lane, address, channel);
            if link.acquires(channel)
                && let Some(earlier) = self.seen.remove(&key)
            {
                self.learn(lane, &earlier);
            }
            let Some(found) = sequence.as_ref().and_then(|it| it.released_to(thread, channel))
            else {
                continue;
            };
            if link.acquires(channel) {
                self.learn(lane, found);
                continue;
            } else if is_ticket && channel.1 != Pairing::Sequential {
                self.learn(lane, &found.mirrored(Aspect::Unfenced));
            }
            let offered = self.lane(lane).offered.remove(&channel).unwrap_or_default();
            let offered = self.join(&offered, found);
            self.lane(lane).offered.insert(channel, offered);
            match rule {
                ReleaseSequence::Ptx => {
                    let earlier = self.seen.remove(&key).unwrap_or_default();
                    let seen = self.join(&earlier, found);
                    self.seen.insert(key, seen);
                }
                ReleaseSequence::Cpp20 | ReleaseSequence::C11 => {}
            }
        }
    }

    /// An atomic write: a store, or else a read-modify-write.
    pub fn release(
        &mut self,
        AtomicAccess { lane, address, bytes, link, rule }: AtomicAccess,
        is_store: bool,
        channels: &[Channel],
        sequences: &mut Sequences,
    ) {
        let thread = self.thread(lane);
        sequences.overwrite(address, bytes, true);
        if is_store && let Some(sequence) = sequences.get(address, bytes) {
            sequence.store(thread, link.scope, rule);
        }
        let (mut now, mut itself) = (None, None);
        for &channel in channels.iter().filter(|channel| channel.0 <= link.scope) {
            let past = if link.releases(channel) {
                let past = link.carries(channel, now.get_or_insert_with(|| self.past_of(lane)));
                sequences.entry(address, bytes).start(thread, channel, past.clone());
                past
            } else {
                let fenced = self.lanes.get(lane as usize).and_then(|it| it.fenced.get(&channel));
                let Some(fenced) = fenced.cloned() else { continue };
                // It follows the fence, but a thread that acquires from it has seen it too.
                let itself = itself.get_or_insert_with(|| {
                    let alias = self.alias(lane, address).map(NonZeroU32::get);
                    Knowledge::of(self.group, 0, alias.into_iter(), self.tick())
                });
                link.carries(channel, &fenced.join(itself))
            };
            sequences.entry(address, bytes).add(thread, channel, &past);
            self.has_released |= channel.0 == Scope::Device;
        }
    }
}
