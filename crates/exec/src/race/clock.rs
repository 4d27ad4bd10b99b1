//! Happens-before, as one group sees it: the clocks, and the barriers and async copies that move them.
//!
//! A group has one clock, which ticks at every access and synchronisation. An access is ordered
//! before a lane's next one if its time is less than what that lane knows of its thread.

use std::num::NonZeroU32;

use kp_ir::{FENCE_ALL, Order, Scope};
use kp_launch::Semantics;
use rustc_hash::FxHashMap;

use super::chain::{Channel, Offers, Pairing};
use super::knowledge::{Aspect, Knowledge};
use super::sequence::Address;
use super::{Agent, Moment, Realm, Record};

/// What a lane knows, or several together.
#[derive(Clone, Debug, Default)]
pub struct Lane {
    known: Knowledge,
    /// Read by atomics that did not acquire it, and known after the next fence that does.
    pub(super) offered: Offers,
    /// Ordered before its last fence that releases.
    pub(super) fenced: Offers,
}

#[derive(Debug, Default)]
pub struct Clocks {
    pub group: u32,
    pub time: u64,
    pub last_barrier: u64,
    pub warp_size: u32,
    /// Groups are in one cluster if their numbers agree when divided by this.
    pub cluster_blocks: u32,
    pub lockstep: Option<u32>,
    pub has_pipelines: bool,
    /// The time of the last barrier at which every lane fenced each realm.
    floors: [u64; 3],
    /// Each lane's own such time, once lanes have passed a barrier with different flags.
    uneven_floors: Vec<[u64; 3]>,
    /// Empty until something other than a barrier synchronises.
    pub(super) lanes: Vec<Lane>,
    width: usize,
    /// A barrier lets one thread's fence serve another thread's atomic operation.
    shares_fences: bool,
    /// See [`Record::alias`].
    pub(super) aliases: FxHashMap<(u32, Address), u32>,
    /// What each lane's relaxed reads of an address have seen, until it acquires there.
    pub(super) seen: FxHashMap<(u32, Address, Channel), Knowledge>,
    /// Some access of this group may be ordered before one of another.
    pub has_released: bool,
    /// The event of each async copy, until it is waited for.
    copies: Vec<Option<u64>>,
    /// The latest pairs of clocks that were joined, each with its result. Spinning lanes all ask
    /// for the same few.
    recent_joins: [[Knowledge; 3]; 4],
}

impl Clocks {
    /// Async copy `i` makes its accesses as lane `FIRST_COPY + i`.
    pub const FIRST_COPY: u32 = 1 << 24;
    /// See [`Agent::lane`].
    pub(super) const FIRST_AGENT: u32 = 1 << 30;
    pub(super) const FIRST_ALIAS: u32 = 1 << 31;

    pub fn new(group: u32, width: usize, warp_size: u32, semantics: &Semantics) -> Self {
        let lockstep = semantics.lockstep.filter(|&unit| unit > 1);
        let shares_fences = !semantics.same_value_writes_race;
        Self {
            group,
            time: 1,
            warp_size,
            cluster_blocks: 1,
            lockstep,
            width,
            shares_fences,
            ..Self::default()
        }
    }

    pub fn tick(&mut self) -> u64 {
        self.time += 1;
        self.time
    }

    /// Whether a barrier orders `earlier`, a lane's access in this group, before all that follows.
    pub fn is_behind_barrier(&self, earlier: &Record, realm: Realm) -> bool {
        earlier.group == self.group
            && earlier.lane < Self::FIRST_COPY
            && earlier.time < self.floors[realm as usize]
    }

    /// Whether `earlier` happens before what `lane` does now.
    pub fn orders(&self, earlier: &Record, lane: u32, realm: Realm) -> bool {
        let is_ours = earlier.group == self.group;
        if is_ours && Agent::of(earlier.lane).is_none() {
            if let Some(copy) = earlier.lane.checked_sub(Self::FIRST_COPY) {
                return earlier.lane == lane || self.copies[copy as usize].is_none();
            }
            let floors = self.uneven_floors.get(earlier.lane as usize).unwrap_or(&self.floors);
            let in_step = self.lockstep.is_some_and(|unit| earlier.lane / unit == lane / unit);
            if earlier.lane == lane
                || self.width == 1
                || earlier.time < floors[realm as usize]
                || in_step && earlier.time < self.time
            {
                return true;
            }
        }
        self.has_learnt(earlier, lane, realm, Aspect::All)
    }

    /// Whether something other than a barrier has told `lane` of `earlier`, in just that aspect.
    pub fn has_learnt(&self, earlier: &Record, lane: u32, realm: Realm, aspect: Aspect) -> bool {
        let is_ours = earlier.group == self.group;
        let knows = |state: &Lane| {
            let (floor, own) = state.known.times(earlier.group, aspect, earlier.lane);
            // A group's barriers do not end its async copies.
            let is_floored = !is_ours && earlier.lane < Self::FIRST_COPY;
            let of_alias =
                |alias: NonZeroU32| state.known.times(earlier.group, aspect, alias.get()).1;
            earlier.time < own[realm as usize]
                || is_floored && earlier.time < floor
                || earlier.alias.is_some_and(|alias| earlier.time < of_alias(alias)[realm as usize])
        };
        if lane < Self::FIRST_COPY {
            return self.lanes.get(lane as usize).is_some_and(knows);
        }
        // Any thread may carry out a copy, so it starts after what all of them know.
        !self.lanes.is_empty() && self.lanes.iter().all(knows)
    }

    /// Whether `lane` knows of a moment, at least in that aspect. Only a kernel with pipelines asks.
    pub fn knows(&self, lane: u32, moment: Moment, aspect: Aspect) -> bool {
        let is_plain = moment.lane == lane
            || moment.lane < Self::FIRST_COPY && moment.time < self.floors[Realm::Global as usize];
        self.has_pipelines
            && (moment.group == self.group && is_plain
                || self.lanes.get(lane as usize).is_some_and(|it| it.known.covers(moment, aspect)))
    }

    /// Whether a fence of `lane` would order `earlier` before what it does next.
    pub fn is_offered(&self, earlier: &Record, lane: u32) -> bool {
        let mut offers =
            self.lanes.get(lane as usize).into_iter().flat_map(|it| it.offered.values());
        offers.any(|it| it.covers(earlier.moment(), Aspect::All))
    }

    pub fn has_heard_of(&self, lane: u32, group: u32) -> bool {
        self.lanes.get(lane as usize).is_some_and(|it| it.known.mentions(group))
    }

    /// Everything that happens before what one of `members` does next. They are in rising order.
    pub fn past_of_all(&mut self, members: &[u32]) -> Knowledge {
        if members.is_empty() {
            return Knowledge::default();
        }
        let now = self.tick();
        let own = match members.len() == self.width {
            true => Knowledge::of(self.group, now, std::iter::empty(), now),
            false => Knowledge::of(
                self.group,
                self.floors[Realm::Global as usize],
                members.iter().copied(),
                now,
            ),
        };
        let states = members.iter().filter_map(|&lane| self.lanes.get(lane as usize));
        Knowledge::join_all(states.map(|it| &it.known)).join(&own)
    }

    /// What an arrival of this order and scope tells a thread that is as far away as `reach`.
    pub fn release_of(
        &mut self,
        members: &[u32],
        order: Order,
        scope: Scope,
        reach: Scope,
    ) -> Knowledge {
        let past = self.past_of_all(members);
        if order.releases() && scope >= reach {
            return past;
        }
        let states = members.iter().filter_map(|&lane| self.lanes.get(lane as usize));
        let fenced = states.flat_map(|it| &it.fenced).filter(|it| it.0.0 >= reach).map(|it| it.1);
        let weak = past.weakened(if order.releases() { Aspect::Reads } else { Aspect::Order });
        weak.join(&Knowledge::join_all(fenced))
    }

    /// A wait that does not acquire leaves the rest to a later fence.
    pub fn acquire_from(&mut self, members: &[u32], released: &Knowledge, order: Order) {
        let learnt =
            if order.acquires() { released.clone() } else { released.weakened(Aspect::Order) };
        for &lane in members {
            self.learn(lane, &learnt);
            if !order.acquires() {
                let offer =
                    self.lane(lane).offered.entry((Scope::Group, Pairing::Any)).or_default();
                *offer = offer.join(released);
            }
        }
    }

    pub fn proxy_fence(&mut self, members: &[u32], aspects: &[Aspect]) {
        for &lane in members {
            let past = self.past_of_all(&[lane]);
            aspects.iter().for_each(|&aspect| self.learn(lane, &past.mirrored(aspect)));
        }
    }

    /// A barrier orders the earlier accesses of each lane whose `flags` name their realm.
    pub fn barrier(&mut self, flags: &[u64]) {
        let now = self.tick();
        self.last_barrier = now;
        let everyone = flags.iter().fold(u64::MAX, |all, flags| all & flags);
        if flags.iter().any(|&own| own != everyone) {
            self.uneven_floors.resize(self.width, self.floors);
        }
        for realm in Realm::ALL {
            if everyone & realm.fence_flag() != 0 {
                self.floors[realm as usize] = now;
            }
            for (floors, own) in self.uneven_floors.iter_mut().zip(flags.iter().cycle()) {
                if own & realm.fence_flag() != 0 {
                    floors[realm as usize] = now;
                }
            }
        }
        if everyone & Realm::Global.fence_flag() != 0 && !self.lanes.is_empty() {
            let all: Vec<u32> = (0..self.width as u32).collect();
            let pooled = self.pooled(&all, &Lane::default());
            self.receive(&all, &pooled, everyone);
        }
    }

    /// Orders the accesses of `members`, which are in rising order, to the realms that `flags` name.
    pub fn warp_barrier(&mut self, members: &[u32], flags: u64) {
        let mut past = Lane::default();
        self.give(members, &mut past);
        self.receive(members, &past, flags);
    }

    /// Adds to `past` all that `members`, which are in rising order, have done and know.
    pub fn give(&mut self, members: &[u32], past: &mut Lane) {
        let now = self.tick();
        *past = self.pooled(members, past);
        past.known = past.known.join(&Knowledge::of(self.group, 0, members.iter().copied(), now));
    }

    fn pooled(&mut self, members: &[u32], more: &Lane) -> Lane {
        self.lanes.resize(self.width, Lane::default());
        let all = || members.iter().map(|&lane| &self.lanes[lane as usize]).chain([more]);
        let gather = |part: fn(&Lane) -> &Offers| {
            let mut offers = Offers::new();
            for &channel in all().flat_map(|lane| part(lane).keys()) {
                let each = || all().filter_map(|lane| part(lane).get(&channel));
                offers.entry(channel).or_insert_with(|| Knowledge::join_all(each()));
            }
            offers
        };
        Lane {
            known: Knowledge::join_all(all().map(|lane| &lane.known)),
            offered: gather(|lane| &lane.offered),
            fenced: gather(|lane| &lane.fenced),
        }
    }

    /// Lets `members` know `pooled`, which holds all that they know, for the realms that `flags` name.
    pub fn receive(&mut self, members: &[u32], pooled: &Lane, flags: u64) {
        if !self.shares_fences {
            let known = pooled.known.limited(flags);
            return members.iter().for_each(|&lane| self.learn(lane, &known));
        }
        if flags & FENCE_ALL == FENCE_ALL {
            return members.iter().for_each(|&lane| self.lanes[lane as usize] = pooled.clone());
        }
        let known = pooled.known.limited(flags);
        let limited = |offers: &Offers| -> Offers {
            offers.iter().map(|(&channel, offer)| (channel, offer.limited(flags))).collect()
        };
        let (offered, fenced) = (limited(&pooled.offered), limited(&pooled.fenced));
        for &lane in members {
            let mut own = std::mem::take(self.lane(lane));
            own.known = self.join(&own.known, &known);
            for (offers, more) in [(&mut own.offered, &offered), (&mut own.fenced, &fenced)] {
                for (&channel, more) in more {
                    let offer = offers.entry(channel).or_default();
                    *offer = self.join(offer, more);
                }
            }
            *self.lane(lane) = own;
        }
    }

    pub(super) fn lane(&mut self, lane: u32) -> &mut Lane {
        self.lanes.resize_with(self.width, Lane::default);
        &mut self.lanes[lane as usize]
    }

    pub fn learn(&mut self, lane: u32, more: &Knowledge) {
        let known = std::mem::take(&mut self.lane(lane).known);
        self.lane(lane).known = self.join(&known, more);
    }

    /// Everything that happens before what `lane` does next.
    pub(super) fn past_of(&mut self, lane: u32) -> Knowledge {
        let now = self.tick();
        let unit = self.lockstep.unwrap_or(1);
        let peers =
            lane / unit * unit..(lane / unit + 1).saturating_mul(unit).min(self.width as u32);
        let copies = (Self::FIRST_COPY..).zip(&self.copies);
        let finished = copies.filter(|(_, event)| event.is_none()).map(|(lane, _)| lane);
        let floor = self.floors[Realm::Global as usize];
        let own = Knowledge::of(self.group, floor, peers.chain(finished), now);
        self.lanes.get(lane as usize).map_or(own.clone(), |state| state.known.join(&own))
    }

    pub(super) fn join(&mut self, a: &Knowledge, b: &Knowledge) -> Knowledge {
        if let Some([.., joined]) = self.recent_joins.iter().find(|[x, y, _]| x.is(a) && y.is(b)) {
            return joined.clone();
        }
        let joined = a.join(b);
        if !a.is_empty() && !b.is_empty() {
            self.recent_joins.rotate_right(1);
            self.recent_joins[0] = [a.clone(), b.clone(), joined.clone()];
        }
        joined
    }

    /// Returns the lane that stands for a new async copy.
    pub fn start_copy(&mut self, event: u64) -> u32 {
        self.copies.push(Some(event));
        Self::FIRST_COPY + self.copies.len() as u32 - 1
    }

    pub fn wait_for(&mut self, event: u64) {
        self.copies.iter_mut().filter(|copy| **copy == Some(event)).for_each(|copy| *copy = None);
    }
}
