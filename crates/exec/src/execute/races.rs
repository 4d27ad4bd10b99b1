//! The `race` check: shows each access to the screen or to the history, and describes collisions.

use std::sync::Arc;

use kp_ir::{Inst, Op, Scope, Space};
use kp_report::Defect;

use super::access::Target;
use super::pipeline::Pending;
use super::verdicts::Draft;
use super::{Executor, Flow, Restart};
use crate::code::Pc;
use crate::memory::{Background, Block, ObjectId, Pattern, Plane};
use crate::race::{
    Clocks, Collision, History, Kind, Realm, Record, Screen, Sequences, Suspects, Visit,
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
    /// The lane of the async copy that makes it, if the active lanes do not.
    pub by: Option<u32>,
}

impl<'c> Access<'c> {
    pub fn new(kind: Kind, bytes: u64) -> Self {
        Self { kind, skip: 0, bytes, values: &[], size: 1, by: None }
    }

    pub fn storing(values: &'c [Column], size: usize) -> Self {
        Self { values, size, ..Self::new(Kind::Write, (values.len() * size) as u64) }
    }
}

/// What a worker keeps about global memory from one group to the next.
#[derive(Default)]
pub struct Races<'a> {
    screens: Vec<Option<Screen<'a>>>,
    pub suspects: Suspects,
    /// Objects that were written with no screen, or with one too coarse to tell neighbours apart.
    pub finer_grains: Vec<(ObjectId, u32)>,
    pub history: History,
    pub sequences: Sequences,
    pub pending: Pending,
}

impl<'a> Executor<'a> {
    #[inline]
    pub(super) fn observe(&mut self, target: &Target, access: Access) -> Flow {
        // A pass that only examines suspects would count these races again.
        if !(self.group.pending.is_unused() && self.races.pending.is_unused())
            && target.is_valid
            && !matches!(self.pass.watch, Watch::Only(..))
        {
            self.check_pending_copies(target, &access)?;
        }
        let has_sequences =
            || !(self.group.sequences.is_empty() && self.races.sequences.is_empty());
        if access.kind == Kind::Write && has_sequences() && target.is_valid {
            self.end_sequences(target, &access);
        }
        self.show_to_detector(target, access)
    }

    #[inline]
    pub(super) fn show_to_detector(&mut self, target: &Target, access: Access) -> Flow {
        let blueprint = self.launch.blueprint(target.object);
        let realm = match blueprint.space {
            Space::Private => return Ok(()),
            Space::Local => Realm::Local,
            Space::Global | Space::Constant if blueprint.shape.is_none() => Realm::Image,
            Space::Global | Space::Constant => Realm::Global,
        };
        match self.pass.watch {
            _ if !target.is_observed => Ok(()),
            Watch::Nothing => Ok(()),
            Watch::Screen => self.screen(target, realm, &access),
            Watch::Only(words, objects) if objects.contains(&target.object) => {
                self.remember(target, realm, &access, Some(words))
            }
            Watch::Only(..) => Ok(()),
            Watch::Everything => {
                let needed = access.kind.writes().then_some(MAX_GRAIN);
                match self.grain(target.object, needed) {
                    Some(_) => self.remember(target, realm, &access, None),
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
            && !self.races.finer_grains.contains(&(id, needed))
        {
            self.races.finer_grains.push((id, needed));
        }
        grain
    }

    fn screen(&mut self, target: &Target, realm: Realm, access: &Access) -> Flow {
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

        let (group, races) = (&mut self.group, &mut self.races);
        let screens = if realm == Realm::Local { &mut group.screens } else { &mut races.screens };
        if screens.len() <= id.index() {
            screens.resize_with(id.index() + 1, || None);
        }
        let screen = screens[id.index()].get_or_insert_with(|| new_screen(pass, id, realm, grain));
        let mut cells = Vec::new();
        let touch = (&group.stamps, realm, access.kind);
        let is_shared = screen.touch(touch, &group.active.lanes, offsets, access.bytes, &mut cells);
        // The screen knows nothing of how long a copy lasts.
        if access.by.is_some() {
            races.suspects.insert(id, offsets.get(0) as i64, access.bytes);
        } else if cells.is_empty() {
            return Ok(());
        }
        cells.into_iter().for_each(|at| races.suspects.insert(id, at, 1 << grain));
        if self.launch.witness().is_some() {
            return Err(Restart::WithHistory.into());
        }
        if is_shared && pass.is_parallel() { Err(Restart::InOrder.into()) } else { Ok(()) }
    }

    pub(super) fn race_bytes(&self) -> u64 {
        let screens = self.races.screens.iter().chain(&self.group.screens).flatten();
        let paged = screens.map(|screen| screen.cells.paged_bytes());
        let words = self.races.history.words() + self.group.history.words();
        paged.sum::<u64>() + words as u64 * BYTES_OF_HISTORY
    }

    /// Adds the access to the history of each of its words that is `watched`.
    fn remember(
        &mut self,
        target: &Target,
        realm: Realm,
        access: &Access,
        watched: Option<&Suspects>,
    ) -> Flow {
        let (id, lanes) = (target.object, self.group.active.lanes.clone());
        let time = self.group.clocks.tick();
        let semantics = self.launch.options.semantics;
        let mut collisions = Vec::new();
        for (index, &lane) in lanes.iter().enumerate() {
            let lane = access.by.unwrap_or(lane);
            let start = target.offsets.get(index) as i64 + access.skip;
            let end = start + access.bytes as i64;
            let mut made = None;
            for word in start >> 2..=(end - 1) >> 2 {
                if watched.is_some_and(|words| !words.contains(id, word)) {
                    continue;
                }
                let mut record = *made
                    .get_or_insert_with(|| self.new_record(lane, time, access.kind, (id, start)));
                let mut visit = Visit { pc: self.group.pc, kind: access.kind, bytes: 0 };
                for at in start.max(word << 2)..end.min((word + 1) << 2) {
                    visit.bytes |= 1 << (at & 3);
                    if !access.values.is_empty() {
                        add_byte(
                            &mut record,
                            at as u32 & 3,
                            access,
                            (index, (at - start) as usize),
                            self.launch.witness().is_some(),
                        );
                    }
                }
                let group = &mut self.group;
                let history = if realm == Realm::Local {
                    &mut group.history
                } else {
                    &mut self.races.history
                };
                history.add(
                    (id, word),
                    (visit, record),
                    (&group.clocks, realm, &semantics),
                    &mut collisions,
                );
            }
            // An access races with an instruction once, however many words they share.
            collisions.sort_by_key(|collision| collision.visit.pc);
            collisions.dedup_by_key(|collision| collision.visit.pc);
            for collision in collisions.drain(..) {
                self.record(Defect::Race, [self.group.pc, collision.visit.pc], 1, |executor| {
                    executor.describe_race((id, start), realm, (lane, access.kind), &collision)
                })?;
            }
        }
        Ok(())
    }

    fn new_record(&mut self, lane: u32, time: u64, kind: Kind, at: (ObjectId, i64)) -> Record {
        let passes_on = matches!(kind, Kind::Atomic { writes: true, .. });
        Record {
            group: self.group.place as u32,
            lane,
            time,
            alias: if passes_on { self.group.clocks.alias(lane, at) } else { None },
            variables: self.variable_values(lane),
            ..Record::default()
        }
    }

    /// The access starts at byte `start` of the object.
    fn describe_race(
        &self,
        (id, start): (ObjectId, i64),
        realm: Realm,
        (lane, kind): (u32, Kind),
        earlier: &Collision,
    ) -> Draft {
        let (pc, record) = (earlier.visit.pc, &earlier.record);
        let (own, other) = (words_for(kind), words_for(earlier.visit.kind));
        let message = format!("data race on {}: {} after {}", self.object_name(id), own.0, other.0);
        // Two writes collide at the first byte in which they differ, but both wrote its element.
        let size = self.launch.blueprint(id).shape.map_or(1, |shape| shape.element_size as i64);
        let at = start.max(earlier.offset - earlier.offset.rem_euclid(size.max(1)));
        let action = format!("{} {}", own.1, self.element_name(id, at));
        let other_group = self.launch.group_id(record.group.into());
        let (name, variables) =
            (self.thread_name(other_group, record.lane), self.show_variables(pc, record.variables));
        let locations = vec![
            self.location(self.group.pc, self.label(lane, &action)),
            self.location(pc, format!("{name} {} it{variables}", other.1)),
        ];
        let mut notes = vec![self.why_unordered(realm, lane, earlier)];
        let is_wait = |&pc: &Pc| {
            matches!(self.launch.code.inst(pc), Some(Inst { op: Op::CpAsyncWait(_), .. }))
        };
        if let Some(wait) = [pc, self.group.pc].into_iter().find(is_wait) {
            notes.push(format!("a copy lasts until the wait on line {}", self.line_of(wait)));
        }
        match (kind, earlier.visit.kind) {
            (Kind::Atomic { scope: a, .. }, Kind::Atomic { scope: b, .. }) => {
                let scope = if a.min(b) == Scope::Warp { "a warp" } else { "a group" };
                notes.push(format!("both are atomic, but only within {scope}"));
            }
            (Kind::Write, Kind::Write) if record.unequal != 0 && !self.launch.is_proof() => {
                notes.push(
                    "an uninitialised or unspecified value does not count as the same as another"
                        .into(),
                );
            }
            _ => {}
        }
        Draft { message, object: Some(id), locations, notes, other_group: Some(other_group) }
    }

    fn why_unordered(&self, realm: Realm, lane: u32, earlier: &Collision) -> String {
        let (group, record, pc) = (&self.group, &earlier.record, earlier.visit.pc);
        let (first, second) = (self.line_of(pc), self.line_of(group.pc));
        if u64::from(record.group) != group.place {
            "the threads are in different groups, which a barrier does not order".into()
        } else if record.lane >= Clocks::FIRST_COPY {
            "the copy lasts until its event is waited for".into()
        } else if record.time < group.clocks.last_barrier {
            let flag = match realm {
                Realm::Local => "CLK_LOCAL_MEM_FENCE",
                Realm::Global => "CLK_GLOBAL_MEM_FENCE",
                Realm::Image => "CLK_IMAGE_MEM_FENCE",
            };
            format!("a barrier lies between them, but its flags lack {flag}")
        } else if lane >= Clocks::FIRST_COPY {
            format!("no barrier lies between line {first} and the start of the copy")
        } else if pc == group.pc && record.time == group.clocks.time {
            "both threads make this access at the same time".into()
        } else if pc >= group.pc && self.launch.code.share_a_loop(pc, group.pc) {
            format!("no barrier lies between line {first} and line {second} of the next iteration")
        } else if first == second {
            format!("no barrier lies between the two accesses on line {first}")
        } else {
            format!("no barrier lies between line {first} and line {second}")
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
            Cause::Unset(_) | Cause::UnsetMemory(_) | Cause::Unspecified(..) | Cause::Unknown => {
                record.unequal |= 1 << at
            }
            Cause::None | Cause::Excused | Cause::NoModel(_) => record.unknown |= 1 << at,
        }
    }
}

/// The noun and the verb.
fn words_for(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Read => ("read", "reads"),
        Kind::Write => ("write", "writes"),
        Kind::Atomic { writes: false, .. } => ("atomic read", "atomically reads"),
        Kind::Atomic { writes: true, .. } => ("atomic write", "atomically updates"),
    }
}
