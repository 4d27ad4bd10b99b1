//! Shows each access to the screen or to the history, as the pass asks, and lists the races.

use std::sync::Arc;

use kp_ir::{Op, Space};

use super::access::Target;
use super::cp_async::Pending;
use super::{Flow, Group, Restart};
use crate::memory::{Background, Block, ObjectId, Pattern, Plane};
use crate::race::{
    After, Agent, Aspect, Collision, History, Kind, Realm, Record, Screen, Sequences, Start,
    Suspects, Visit,
};
use crate::schedule::{Pass, Watch};
use crate::value::{Cause, Column};

/// A cell of the screen covers at most two to this power bytes.
const MAX_GRAIN: u32 = 4;
/// About what the history of one word takes.
const BYTES_OF_HISTORY: u64 = 200;

/// One instruction's access to a target, or a part of it.
#[derive(Clone, Copy)]
pub struct Access<'c> {
    pub kind: Kind,
    /// It covers `bytes` bytes from `skip` bytes into the target.
    pub skip: i64,
    pub bytes: u64,
    /// What a plain write stores: packed numbers of `size` bytes, one after another.
    pub values: &'c [Column],
    pub size: usize,
    pub by: By,
}

/// Who makes an access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Lanes,
    /// The async copy of a group that has this lane.
    GroupCopy(u32),
    /// For each active lane, its [`Agent::Copies`].
    CpAsync,
}

/// What a bulk copy or a `wgmma` does at each offset of a target.
pub struct AgentAccess<'k> {
    pub kind: Kind,
    pub bytes: u64,
    /// Its lane.
    pub agent: u32,
    pub start: &'k Start<'k>,
}

impl<'c> Access<'c> {
    pub fn new(kind: Kind, bytes: u64) -> Self {
        Self { kind, skip: 0, bytes, values: &[], size: 1, by: By::Lanes }
    }

    pub fn storing(values: &'c [Column], size: usize) -> Self {
        Self { values, size, ..Self::new(Kind::Write, (values.len() * size) as u64) }
    }
}

/// An access by `lane` of the running group, which starts `at` a byte of an object, and races.
pub struct Race {
    pub at: (ObjectId, i64),
    pub realm: Realm,
    pub lane: u32,
    pub kind: Kind,
    pub earlier: Collision,
    /// Nothing else keeps the two from being ordered.
    pub lacks_proxy_fence: bool,
}

/// What a worker keeps about global memory from one group to the next.
pub struct Detector<'a> {
    pass: &'a Pass<'a>,
    /// The races of the latest access, until they are reported.
    pub found: Vec<Race>,
    screens: Vec<Option<Screen<'a>>>,
    pub suspects: Suspects,
    /// Objects that were written with no screen, or with one too coarse to tell neighbours apart.
    pub finer_grains: Vec<(ObjectId, u32)>,
    pub history: History,
    pub sequences: Sequences,
    pub pending: Pending,
}

impl<'a> Detector<'a> {
    pub fn new(pass: &'a Pass<'a>) -> Self {
        let (found, screens, suspects, finer_grains, history, sequences, pending) =
            Default::default();
        Self { pass, found, screens, suspects, finer_grains, history, sequences, pending }
    }

    #[inline]
    pub fn show(&mut self, group: &mut Group<'a>, target: &Target, access: Access) -> Flow {
        let blueprint = self.pass.launch.blueprint(target.object);
        let realm = match blueprint.space {
            Space::Private => return Ok(()),
            Space::Local => Realm::Local,
            Space::Global | Space::Constant if blueprint.shape.is_none() => Realm::Image,
            Space::Global | Space::Constant => Realm::Global,
        };
        match self.pass.watch {
            _ if !target.is_observed => Ok(()),
            Watch::Nothing => Ok(()),
            Watch::Screen => self.screen(group, target, realm, &access),
            Watch::Only(words, objects) if objects.contains(&target.object) => {
                self.remember(group, target, realm, &access, Some(words))
            }
            Watch::Only(..) => Ok(()),
            Watch::Everything => {
                let needed = access.kind.writes().then_some(MAX_GRAIN);
                match self.grain(target.object, needed) {
                    Some(_) => self.remember(group, target, realm, &access, None),
                    None => Ok(()),
                }
            }
        }
    }

    /// The grain of an object's screen, which its first access decides: it has none if that is a
    /// read. A write gives the grain `needed`, and asks for another pass if the screen is coarser.
    #[inline]
    fn grain(&mut self, id: ObjectId, needed: Option<u32>) -> Option<u32> {
        let grain = *self.pass.objects[id.index()].grain.get_or_init(|| needed);
        if let Some(needed) = needed.filter(|&needed| grain.is_none_or(|grain| needed < grain))
            && !self.finer_grains.contains(&(id, needed))
        {
            self.finer_grains.push((id, needed));
        }
        grain
    }

    fn screen(
        &mut self,
        group: &mut Group<'a>,
        target: &Target,
        realm: Realm,
        access: &Access,
    ) -> Flow {
        let (id, skip, pass) = (target.object, access.skip as u64, self.pass);
        // The screen has no cells outside an object, where only a replay observes accesses.
        if !target.is_valid {
            return Err(Restart::WithHistory.into());
        }
        let offsets = if skip == 0 {
            &target.offsets
        } else {
            &target.offsets.map(|at| at.wrapping_add(skip))
        };
        let alignment = || (offsets.union_of(|at| at) | access.bytes).trailing_zeros();
        let needed = access.kind.writes().then(|| alignment().min(MAX_GRAIN));
        let Some(grain) = self.grain(id, needed) else { return Ok(()) };

        let screens = if realm == Realm::Local { &mut group.screens } else { &mut self.screens };
        if screens.len() <= id.index() {
            screens.resize_with(id.index() + 1, || None);
        }
        let screen = screens[id.index()].get_or_insert_with(|| new_screen(pass, id, realm, grain));
        let mut cells = Vec::new();
        let touch = (&group.stamps, realm, access.kind);
        let is_shared = screen.touch(touch, &group.active.lanes, offsets, access.bytes, &mut cells);
        // The screen knows nothing of how long a copy lasts.
        if access.by != By::Lanes {
            self.suspects.insert(id, offsets.get(0) as i64, access.bytes);
        } else if cells.is_empty() {
            return Ok(());
        }
        cells.into_iter().for_each(|at| self.suspects.insert(id, at, 1 << grain));
        if self.pass.launch.witness().is_some() {
            return Err(Restart::WithHistory.into());
        }
        if is_shared && pass.is_parallel() { Err(Restart::InOrder.into()) } else { Ok(()) }
    }

    pub fn bytes(&self, group: &Group) -> u64 {
        let screens = self.screens.iter().chain(&group.screens).flatten();
        let paged = screens.map(|screen| screen.cells.paged_bytes());
        let words = self.history.words() + group.history.words();
        paged.sum::<u64>() + words as u64 * BYTES_OF_HISTORY
    }

    /// Adds the access to the history of each of its words that is `watched`.
    fn remember(
        &mut self,
        group: &mut Group,
        target: &Target,
        realm: Realm,
        access: &Access,
        watched: Option<&Suspects>,
    ) -> Flow {
        let (id, lanes) = (target.object, group.active.lanes.clone());
        let time = group.clocks.tick();
        let semantics = self.pass.launch.options.semantics;
        let op = self.pass.launch.code.inst(group.pc).map(|inst| &inst.op);
        let is_cached =
            access.kind == Kind::Read && !matches!(op, Some(Op::Load { volatile: true, .. }));
        let mut collisions = Vec::new();
        for (index, &lane) in lanes.iter().enumerate() {
            let (lane, thread) = match access.by {
                By::Lanes => (lane, lane),
                By::GroupCopy(copy) => (copy, copy),
                By::CpAsync => (Agent::Copies.lane(lane), lane),
            };
            let start = target.offsets.get(index) as i64 + access.skip;
            let end = start + access.bytes as i64;
            let mut made = None;
            for word in start >> 2..=(end - 1) >> 2 {
                if watched.is_some_and(|words| !words.contains(id, word)) {
                    continue;
                }
                let mut record = *made.get_or_insert_with(|| Record {
                    lane,
                    ..Self::new_record(group, thread, time, access.kind, (id, start))
                });
                let mut visit = Visit { pc: group.pc, kind: access.kind, bytes: 0 };
                for at in start.max(word << 2)..end.min((word + 1) << 2) {
                    visit.bytes |= 1 << (at & 3);
                    if !access.values.is_empty() {
                        add_byte(
                            &mut record,
                            at as u32 & 3,
                            access,
                            (index, (at - start) as usize),
                            self.pass.launch.witness().is_some(),
                        );
                    }
                }
                let history =
                    if realm == Realm::Local { &mut group.history } else { &mut self.history };
                history.add(
                    (id, word),
                    (
                        visit,
                        record,
                        if is_cached { After::Cached(thread) } else { After::Lane(thread) },
                    ),
                    (&group.clocks, realm, &semantics),
                    &mut collisions,
                );
            }
            // An access races with an instruction once, however many words they share.
            collisions.sort_by_key(|collision| collision.visit.pc);
            collisions.dedup_by_key(|collision| collision.visit.pc);
            let race = |earlier| Race {
                at: (id, start),
                realm,
                lane,
                kind: access.kind,
                earlier,
                lacks_proxy_fence: false,
            };
            self.found.extend(collisions.drain(..).map(race));
        }
        Ok(())
    }

    /// Only a pass that keeps the history of everything has agents.
    pub fn show_agent(&mut self, group: &mut Group, target: &Target, access: &AgentAccess) {
        let (id, &AgentAccess { kind, bytes, agent: lane, start }) = (target.object, access);
        let time = group.clocks.tick();
        if self.grain(id, kind.writes().then_some(MAX_GRAIN)).is_none() {
            return;
        }
        let variables = group.variable_values(group.active.lanes[0]);
        let record = Record {
            group: group.place as u32,
            lane,
            time,
            unequal: 0xf,
            variables,
            ..Record::default()
        };
        let (realm, history) = match self.pass.launch.blueprint(id).space {
            Space::Local => (Realm::Local, &mut group.history),
            Space::Global | Space::Constant | Space::Private => (Realm::Global, &mut self.history),
        };
        let (context, mut collisions) =
            ((&group.clocks, realm, &self.pass.launch.options.semantics), Vec::new());
        for first in target.offsets.entries().iter().map(|&at| at as i64) {
            let end = first + bytes as i64;
            for word in first >> 2..=(end - 1) >> 2 {
                let covered =
                    (first.max(word << 2)..end.min((word + 1) << 2)).map(|at| 1 << (at & 3));
                let visit = Visit { pc: group.pc, kind, bytes: covered.sum() };
                history.add(
                    (id, word),
                    (visit, record, After::Start(start)),
                    context,
                    &mut collisions,
                );
            }
        }
        collisions.sort_by_key(|collision| collision.visit.pc);
        collisions.dedup_by_key(|collision| collision.visit.pc);
        self.found.extend(collisions.into_iter().map(|earlier| {
            let lacks_proxy_fence = start.knows(earlier.record.moment(), Aspect::All);
            Race { at: (id, earlier.offset), realm, lane, kind, earlier, lacks_proxy_fence }
        }));
    }

    fn new_record(
        group: &mut Group,
        lane: u32,
        time: u64,
        kind: Kind,
        at: (ObjectId, i64),
    ) -> Record {
        let passes_on = matches!(kind, Kind::Atomic { writes: true, .. });
        Record {
            group: group.place as u32,
            lane,
            time,
            alias: if passes_on { group.clocks.alias(lane, at) } else { None },
            variables: group.variable_values(lane),
            ..Record::default()
        }
    }
}

fn new_screen<'a>(pass: &Pass, id: ObjectId, realm: Realm, grain: u32) -> Screen<'a> {
    let blueprint = pass.launch.blueprint(id);
    let bytes =
        blueprint.size.filter(|_| blueprint.is_dense).map(|size| size.div_ceil(1 << grain) * 8);
    let cells = match bytes {
        Some(bytes) if realm != Realm::Local => {
            let shared = &pass.objects[id.index()].cells;
            Plane::Dense(shared.get_or_init(|| Arc::new(Block::zeroed(bytes as usize))).clone())
        }
        _ => Plane::new(&Pattern::of(Background::Byte(0)), bytes),
    };
    Screen { grain, cells }
}

/// Puts byte `nth` of what the lane at `index` stores into `record`, as byte `at` of the word.
fn add_byte(
    record: &mut Record,
    at: u32,
    access: &Access,
    (index, nth): (usize, usize),
    is_replay: bool,
) {
    let (column, shift) = (&access.values[nth / access.size], 8 * (nth % access.size));
    record.value |= u32::from((column.bits.get(index) >> shift) as u8) << (8 * at);
    if (column.taint.get(index) >> shift) as u8 != 0 {
        match column.cause {
            // A witness says what garbage is, and two threads may have read the same.
            Cause::Unset(_) | Cause::UnsetMemory(_) if is_replay => {}
            Cause::Unset(_)
            | Cause::UnsetMemory(_)
            | Cause::Unspecified(..)
            | Cause::Unknown
            | Cause::MaybeUnset => record.unequal |= 1 << at,
            Cause::None | Cause::Excused | Cause::NoModel(_) => record.unknown |= 1 << at,
        }
    }
}
