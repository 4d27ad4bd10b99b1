//! The exact second stage of race detection: the earlier accesses to each watched word.
//!
//! A record is dropped only if every later access that races with it also races with a record that
//! is kept, so no pair of instructions that races is missed.

use std::num::NonZeroU32;

use kp_ir::Scope;
use kp_launch::Semantics;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Agent, Aspect, Clocks, Kind, Realm, Start};
use crate::code::Pc;
use crate::memory::ObjectId;

/// One thread's access to one word.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    /// The group's place in the order of the run.
    pub group: u32,
    pub lane: u32,
    pub time: u64,
    /// For an atomic write after a fence: a further lane number, which stands for its thread's writes
    /// to this one address. A thread that acquires through them has seen them, but nothing else
    /// that follows the fence.
    pub alias: Option<NonZeroU32>,
    /// What a plain write stored, with each byte in its place in the word.
    pub value: u32,
    /// A bit for each byte of `value` that equals no other.
    pub unequal: u8,
    /// A bit for each byte of `value` that may equal any other.
    pub unknown: u8,
    /// The first loop variables around the access, for the report.
    pub variables: [i32; Record::VARIABLES],
    /// All earlier records of its trace happen before it.
    pub leads: bool,
}

impl Record {
    pub const VARIABLES: usize = 3;
    /// Stands for a variable that has no value worth showing.
    pub const UNSHOWN: i32 = i32::MIN;

    /// A bit for each byte in which the two values differ.
    fn difference(&self, other: &Self) -> u8 {
        let bytes = (self.value ^ other.value).to_le_bytes();
        let differing = (0..4).fold(0, |bits, byte| bits | u8::from(bytes[byte] != 0) << byte);
        (differing | self.unequal | other.unequal) & !(self.unknown | other.unknown)
    }

    /// Whether the two agree in a way that makes every third differ from both or from neither.
    fn stores_as(&self, other: &Self) -> bool {
        (self.value, self.unknown, 0, 0)
            == (other.value, other.unknown, self.unequal, other.unequal)
    }
}

/// The instruction that makes an access, and the bytes of the word that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visit {
    pub pc: Pc,
    pub kind: Kind,
    pub bytes: u8,
}

/// An earlier access that races with the one just made.
#[derive(Clone, Copy, Debug)]
pub struct Collision {
    pub visit: Visit,
    pub record: Record,
    /// The first byte of the object on which they race.
    pub offset: i64,
}

/// What a new access comes after.
#[derive(Clone, Copy)]
pub enum After<'a> {
    /// The past of this lane, of a thread or of a group's copy.
    Lane(u32),
    /// Likewise, for a plain read, which may be served from a cache.
    Cached(u32),
    Start(&'a Start<'a>),
}

/// The like accesses to one word, oldest first.
struct Trace {
    visit: Visit,
    records: SmallVec<[Record; 1]>,
    /// Where the trailing records of one group start, and those of one value.
    group_run: u32,
    value_run: u32,
    prune_at: u32,
}

#[derive(Default)]
pub struct History {
    words: FxHashMap<(ObjectId, i64), SmallVec<[Trace; 1]>>,
    /// Groups that have ended, and whose accesses are ordered before none of another group.
    closed: FxHashSet<u32>,
}

impl History {
    pub fn clear(&mut self) {
        self.words.clear();
    }

    pub fn close(&mut self, group: u32) {
        self.closed.insert(group);
    }

    pub fn words(&self) -> usize {
        self.words.len()
    }

    /// Adds an access, and lists one earlier access from each instruction that it races with.
    pub fn add(
        &mut self,
        word: (ObjectId, i64),
        (visit, mut record, after): (Visit, Record, After),
        (clocks, realm, semantics): (&Clocks, Realm, &Semantics),
        collisions: &mut Vec<Collision>,
    ) {
        let traces = self.words.entry(word).or_default();
        let judge = Judge { word: word.1, visit, record, after, clocks, realm, semantics };
        collisions.extend(traces.iter().filter_map(|trace| judge.collision(trace)));

        let index = traces.iter().position(|trace| trace.visit == visit).unwrap_or_else(|| {
            let records = SmallVec::new();
            traces.push(Trace { visit, records, group_run: 0, value_run: 0, prune_at: 4 });
            traces.len() - 1
        });
        let trace = &mut traces[index];
        record.leads = judge.unordered(trace, trace.records.len()).next().is_none();
        trace.push(record);
        if trace.records.len() >= trace.prune_at as usize {
            trace.prune(&self.closed);
        }
    }
}

/// Compares a new access with earlier ones.
struct Judge<'a> {
    word: i64,
    visit: Visit,
    record: Record,
    after: After<'a>,
    clocks: &'a Clocks,
    realm: Realm,
    semantics: &'a Semantics,
}

impl Judge<'_> {
    fn follows(&self, earlier: &Record, kind: Kind) -> bool {
        match self.after {
            After::Lane(lane) | After::Cached(lane) => {
                let is_direct = matches!(self.after, After::Lane(_));
                self.clocks.orders(earlier, lane, self.realm)
                    || (is_direct || self.realm == Realm::Local)
                        && self.clocks.has_learnt(earlier, lane, self.realm, Aspect::Unfenced)
                    || self.clocks.knows(lane, earlier.moment(), earlier.needs(kind))
            }
            After::Start(start) => start.follows(earlier, kind, self.realm),
        }
    }

    /// The records before `end` that do not happen before the new access, newest first.
    fn unordered<'t>(&self, trace: &'t Trace, mut end: usize) -> impl Iterator<Item = &'t Record> {
        std::iter::from_fn(move || {
            while let Some(earlier) = trace.records[..end].last() {
                end -= 1;
                let is_ignored =
                    self.semantics.only_intra_group && earlier.group != self.record.group;
                if !is_ignored && !self.follows(earlier, trace.visit.kind) {
                    return Some(earlier);
                }
                let is_group_copy =
                    earlier.lane >= Clocks::FIRST_COPY && Agent::of(earlier.lane).is_none();
                if earlier.leads && !is_ignored && !is_group_copy {
                    end = 0;
                } else if !matches!(self.after, After::Start(_))
                    && self.clocks.is_behind_barrier(earlier, self.realm)
                {
                    end = end.min(trace.group_run as usize);
                }
            }
            None
        })
    }

    fn collision(&self, trace: &Trace) -> Option<Collision> {
        let overlap = self.visit.bytes & trace.visit.bytes;
        let kinds = (self.visit.kind, trace.visit.kind);
        if overlap == 0 || !(kinds.0.writes() || kinds.1.writes()) {
            return None;
        }
        let new = &self.record;
        let shared_scope = match kinds {
            (Kind::Atomic { scope: a, .. }, Kind::Atomic { scope: b, .. }) => Some(a.min(b)),
            _ => None,
        };
        let compares_values = kinds == (Kind::Write, Kind::Write);
        let tolerates = compares_values && !self.semantics.same_value_writes_race;
        let last = trace.records.last()?;
        let end = match shared_scope {
            Some(Scope::Device) => 0,
            Some(Scope::Group | Scope::Cluster) if last.group == new.group => {
                trace.group_run as usize
            }
            None if tolerates && last.difference(new) & overlap == 0 => trace.value_run as usize,
            Some(Scope::Cluster | Scope::Group | Scope::Warp) | None => trace.records.len(),
        };
        self.unordered(trace, end).find_map(|earlier| {
            let together =
                |unit: u32| earlier.group == new.group && earlier.lane / unit == new.lane / unit;
            let cluster = |record: &Record| record.group / self.clocks.cluster_blocks;
            let bytes = match shared_scope {
                Some(Scope::Cluster) if cluster(earlier) == cluster(new) => 0,
                Some(Scope::Group) if earlier.group == new.group => 0,
                Some(Scope::Warp) if together(self.clocks.warp_size) => 0,
                None if tolerates
                    || compares_values && self.clocks.lockstep.is_some_and(together) =>
                {
                    earlier.difference(new) & overlap
                }
                Some(_) | None => overlap,
            };
            let offset = 4 * self.word + i64::from(bytes.trailing_zeros());
            (bytes != 0).then_some(Collision { visit: trace.visit, record: *earlier, offset })
        })
    }
}

impl Trace {
    fn push(&mut self, record: Record) {
        if let Some(last) = self.records.last() {
            let count = self.records.len() as u32;
            if last.group != record.group {
                self.group_run = count;
            }
            if !last.stores_as(&record) {
                self.value_run = count;
            }
        }
        self.records.push(record);
    }

    /// Whatever is unordered with a record is unordered with all that the record happens before. So
    /// of a chain, only the newest is needed, and for each byte the newest that differs from it.
    /// The chains used are those of one thread, of the closed groups, and of the leading records.
    fn prune(&mut self, closed: &FxHashSet<u32>) {
        /// The newest record of a chain, and the bytes in which a kept one differs from it.
        type Chain = (Record, u8);
        let adds_to = |chain: &mut Chain, record: &Record, joins: bool| {
            let more = record.difference(&chain.0) & !chain.1;
            chain.1 |= if joins { more } else { 0 };
            more != 0
        };
        let mut leading: Option<Chain> = None;
        let mut threads: FxHashMap<Option<(u32, u32)>, Chain> = FxHashMap::default();
        let mut kept = Vec::new();
        for record in self.records.drain(..).rev() {
            if leading.as_mut().is_some_and(|chain| !adds_to(chain, &record, record.leads)) {
                continue;
            }
            let thread = (!closed.contains(&record.group)).then_some((record.group, record.lane));
            if threads.get_mut(&thread).is_some_and(|chain| !adds_to(chain, &record, true)) {
                continue;
            }
            threads.entry(thread).or_insert((record, 0));
            if record.leads {
                leading.get_or_insert((record, 0));
            }
            kept.push(record);
        }
        (self.group_run, self.value_run) = (0, 0);
        self.prune_at = 2 * kept.len() as u32 + 2;
        kept.into_iter().rev().for_each(|record| self.push(record));
    }
}
