//! The instructions on an `mbarrier`. [`Mbarrier`] has its rules.

use kp_ir::{Order, Scope, Space, Type, Value};
use kp_report::{Defect, Undetermined, ValueUse};
use rustc_hash::FxHashMap;

use crate::execute::access::{Request, Target};
use crate::execute::detector::Access;
use crate::execute::verdicts::Draft;
use crate::execute::{Executor, Flow};
use crate::lanes::Mask;
use crate::memory::ObjectId;
use crate::race::{Agent, Arrival, Aspect, Doubt, Event, Kind, Knowledge, Mbarrier, Moment};
use crate::value::{Column, Row, pointer};

/// What the bytes of a barrier hold, so that it shows if something else has overwritten them.
const MARK: u64 = u64::from_le_bytes(*b"mbarrier");
const ATOMIC: Kind = Kind::Atomic { scope: Scope::Cluster, writes: true };

/// Those of a cluster. One that is initialised again gets a new index.
#[derive(Default)]
pub struct Barriers {
    pub all: Vec<Entry>,
    indices: FxHashMap<u64, usize>,
}

pub struct Entry {
    pub pointer: u64,
    pub state: Mbarrier,
    /// The lanes whose latest test of it has failed.
    refused: Mask,
}

impl Barriers {
    pub fn at(&self, pointer: u64) -> Option<&Entry> {
        Some(&self.all[*self.indices.get(&pointer)?])
    }

    /// For each barrier in use: where it is, its counts, and the parity of its phase.
    pub fn counts(&self) -> Vec<(u64, [i64; 4])> {
        let counts = |it: &Mbarrier| [it.expected, it.pending, it.bytes, (it.phase % 2) as i64];
        let mut all =
            Vec::from_iter(self.indices.iter().map(|(&at, &it)| (at, counts(&self.all[it].state))));
        all.sort_unstable();
        all
    }
}

impl Executor<'_> {
    /// "full[1]", with its block if that is another.
    pub(super) fn barrier_name(&self, bits: u64) -> String {
        let name = self.names.element_name(pointer::object(bits), pointer::offset(bits));
        match self.owner_of(pointer::object(bits)) {
            Some(rank) => format!("{name} of rank {rank}"),
            None => name,
        }
    }

    /// Runs `body` for each valid pointer that the active lanes give, with the lanes that give it.
    fn for_each_barrier(
        &mut self,
        address: Value,
        mut body: impl FnMut(&mut Self, u64) -> Flow,
    ) -> Flow {
        self.access(address, Request::new(ATOMIC, 8, 8), |executor, target| {
            executor.for_each_class(&target.pointers(0), |executor, bits| {
                if target.is_valid { body(executor, bits) } else { Ok(()) }
            })
        })
    }

    /// The first active lane stands for all in the search for plain accesses to the same bytes.
    fn touch_barrier(&mut self, bits: u64) -> Flow<Target> {
        let target = Target::valid(pointer::object(bits), Row::Same(pointer::offset(bits) as u64));
        if self.launch.blueprint(target.object).space != Space::Local {
            return Err(self.undetermined(Undetermined::Unmodelled(
                "an `mbarrier` outside shared memory".into(),
            )));
        }
        let lanes = self.group.active.lanes.clone();
        self.group.active.lanes = lanes[..1].into();
        let shown = self.show_to_detector(&target, Access::new(ATOMIC, 8));
        self.group.active.lanes = lanes;
        shown.map(|()| target)
    }

    /// What `lanes` do now, by warps.
    fn events(&mut self, lanes: &[u32]) -> Vec<Event> {
        let (group, time, pc) = (self.group.clocks.group, self.group.clocks.tick(), self.group.pc);
        let event = |warp: &[u32]| Event {
            first: Moment { group, lane: warp[0] / 32 * 32, time },
            lanes: warp.iter().fold(0, |bits, lane| bits | 1 << (lane % 32)),
            pc,
        };
        lanes.chunk_by(|a, b| a / 32 == b / 32).map(event).collect()
    }

    fn heed(&mut self, bits: u64, outcome: Result<(), Doubt>) -> Flow {
        match outcome {
            Ok(()) => Ok(()),
            Err(Doubt::Schedule(pc)) => {
                self.doubt(pc, Undetermined::PhaseSchedule(self.barrier_name(bits)))
            }
            Err(Doubt::Count) => {
                self.doubt(self.group.pc, Undetermined::BarrierCount(self.barrier_name(bits)))
            }
        }
    }

    pub(super) fn init_barrier(&mut self, address: Value, count: Value) -> Flow {
        self.for_each_barrier(address, |executor, bits| {
            let (count, lanes) = (
                executor.known(count, ValueUse::Synchronisation)?,
                executor.group.active.lanes.clone(),
            );
            let target = executor.touch_barrier(bits)?;
            executor.end_barrier(bits)?;
            executor.note_visit(target.object, &lanes)?;
            executor.put(&target, 0, 8, Column::same(MARK))?;
            // Of several threads that initialise it, any may be the last.
            let init = executor.events(&lanes[lanes.len() - 1..])[0];
            let first = (executor.group.place - executor.group.block.rank as u64) as u32;
            let (refused, barriers) =
                (Mask::none(executor.group.width), &mut executor.group.cluster.barriers);
            let state = Mbarrier::new(first, barriers.all.len() as u32, count.get(0) as i64, init);
            let outcome = state.map(|state| {
                barriers.indices.insert(bits, barriers.all.len());
                barriers.all.push(Entry { pointer: bits, state, refused });
            });
            executor.heed(bits, outcome)
        })
    }

    pub(super) fn invalidate_barrier(&mut self, address: Value) -> Flow {
        self.for_each_barrier(address, |executor, bits| {
            executor.touch_barrier(bits)?;
            executor.end_barrier(bits)
        })
    }

    /// Every use of a barrier must come before its end.
    fn end_barrier(&mut self, bits: u64) -> Flow {
        let Some(index) = self.group.cluster.barriers.indices.remove(&bits) else { return Ok(()) };
        let past = self.group.clocks.past_of_all(&self.group.active.lanes);
        let late =
            self.group.cluster.barriers.all[index].state.latest_uses().find(|it| !it.is_in(&past));
        late.map_or(Ok(()), |other| self.report_barrier_race(bits, other, ["ends", "uses"]))
    }

    fn report_barrier_race(&mut self, bits: u64, other: Event, verbs: [&str; 2]) -> Flow {
        if !self.launch.checks(Defect::Race) {
            return self.heed(bits, Err(Doubt::Schedule(self.group.pc)));
        }
        self.record(Defect::Race, [self.group.pc, other.pc], 1, |executor| {
            let (names, name) = (&executor.names, executor.barrier_name(bits));
            let group = executor.launch.group_id(other.first.group.into());
            let thread = names.thread_name(group, other.first.lane + other.lanes.trailing_zeros());
            let own = executor
                .group
                .label(executor.group.active.lanes[0], &format!("{} {name}", verbs[0]));
            let locations = vec![
                names.location(executor.group.pc, own),
                names.location(other.pc, format!("{thread} {} it", verbs[1])),
            ];
            let message = format!("data race on the `mbarrier` `{name}`");
            let notes = vec![format!(
                "no barrier lies between line {} and this one",
                names.line_of(other.pc)
            )];
            Draft {
                message,
                object: Some(pointer::object(bits)),
                locations,
                notes,
                other_group: Some(group),
            }
        })
    }

    /// The index of the barrier that the active lanes use; `None` after a defect.
    pub(super) fn use_barrier(&mut self, bits: u64) -> Flow<Option<usize>> {
        let target = self.touch_barrier(bits)?;
        let is_marked = self.object(target.object).values.get(pointer::offset(bits), 8) == MARK;
        let found = self.group.cluster.barriers.indices.get(&bits).copied().filter(|_| is_marked);
        let Some(index) = found else {
            let name = self.barrier_name(bits);
            self.report_on(Some(target.object), Defect::Uninitialized, &Row::Same(1), |_, _| {
                (
                    format!("`{name}` is used as an `mbarrier`, but is not initialised as one"),
                    "uses it".into(),
                )
            })?;
            return self
                .doubt(self.group.pc, Undetermined::Possible(Defect::Uninitialized))
                .map(|()| None);
        };
        let init = self.group.cluster.barriers.all[index].state.init;
        let moment = Moment { lane: init.first.lane + init.lanes.trailing_zeros(), ..init.first };
        if !self
            .group
            .active
            .lanes
            .iter()
            .all(|&lane| self.group.clocks.knows(lane, moment, Aspect::Order))
        {
            self.report_barrier_race(bits, init, ["uses", "initialises"])?;
        }
        Ok(Some(index))
    }

    /// `lanes` count for the current phase, so each warp of them must come after the one before.
    fn contribute(&mut self, index: usize, lanes: &[u32], arrival: &Arrival) -> Flow {
        let Entry { pointer: bits, ref mut state, .. } = self.group.cluster.barriers.all[index];
        let (phase, clocks) = (state.phase, &mut self.group.clocks);
        let mut warps = lanes.chunk_by(|a, b| a / 32 == b / 32);
        let is_in_turn =
            phase == 0 || warps.all(|it| state.has_completed(phase, &clocks.past_of_all(it)));
        let outcome = state.arrive(arrival);
        if state.phase != phase {
            self.wake();
        }
        self.heed(bits, if is_in_turn { outcome } else { Err(Doubt::Schedule(self.group.pc)) })
    }

    pub(super) fn arrive_at(
        &mut self,
        operands: &[Value],
        (order, scope, drops): (Order, Scope, bool),
        result: Value,
    ) -> Flow {
        self.group.write(result, Column::same(0));
        self.for_each_barrier(operands[0], |executor, bits| {
            let Some(index) = executor.use_barrier(bits)? else { return Ok(()) };
            let counts = executor.known(operands[1], ValueUse::Synchronisation)?;
            let keys = counts
                .zip(&executor.known(operands[2], ValueUse::Synchronisation)?, |a, b| a << 32 | b);
            let is_remote = executor.owner_of(pointer::object(bits)).is_some();
            let reach = if is_remote { Scope::Cluster } else { Scope::Group };
            executor.for_each_class(&keys, |executor, key| {
                let (count, bytes) = ((key >> 32) as i64, Type::I32.signed(key));
                let (all, mut phases) = (executor.group.active.lanes.clone(), Vec::new());
                while phases.len() < all.len() {
                    let state = &executor.group.cluster.barriers.all[index].state;
                    let room =
                        if bytes == 0 && count > 0 { (state.pending / count).max(1) } else { 1 };
                    let lanes = &all[phases.len()..all.len().min(phases.len() + room as usize)];
                    phases.resize(phases.len() + lanes.len(), state.phase);
                    executor.note_visit(pointer::object(bits), lanes)?;
                    let events = &executor.events(lanes);
                    let released = &executor.group.clocks.release_of(lanes, order, scope, reach);
                    let (count, bytes) = (count * lanes.len() as i64, bytes * lanes.len() as i64);
                    executor.contribute(
                        index,
                        lanes,
                        &Arrival { count, bytes, drops, released, events },
                    )?;
                }
                executor
                    .group
                    .write(result, Row::from_fn(all.len(), |at| phases[at]).settled().into());
                Ok(())
            })
        })
    }

    pub(super) fn arrive_after_copies(&mut self, address: Value, counts: bool) -> Flow {
        self.for_each_barrier(address, |executor, bits| {
            let Some(index) = executor.use_barrier(bits)? else { return Ok(()) };
            let lanes = executor.group.active.lanes.clone();
            let agents = Vec::from_iter(lanes.iter().map(|&lane| Agent::Copies.lane(lane)));
            let events = &executor.events(&agents);
            let clocks = &mut executor.group.clocks;
            let copies = Knowledge::of(clocks.group, 0, agents.into_iter(), clocks.tick());
            let released = &clocks.past_of_all(&lanes).weakened(Aspect::Reads).join(&copies);
            let count = if counts { lanes.len() as i64 } else { 0 };
            executor.contribute(
                index,
                &lanes,
                &Arrival { count, bytes: 0, drops: false, released, events },
            )
        })
    }

    /// The one active lane's copy of `bytes`, whose accesses have been shown, counts at a barrier.
    pub(super) fn complete_transfer(
        &mut self,
        index: usize,
        object: ObjectId,
        bytes: u64,
        past: &Knowledge,
    ) -> Flow {
        let (agent, lanes) = (Agent::Transfers.lane(index as u32), self.group.active.lanes.clone());
        self.note_visit(object, &[agent])?;
        let events = &self.events(&[agent]);
        let done = Knowledge::of(
            self.group.clocks.group,
            0,
            [agent].into_iter(),
            self.group.clocks.tick(),
        );
        // It releases at the scope of the cluster ("cp.async.bulk").
        let released = &past.join(&done);
        self.contribute(
            index,
            &lanes,
            &Arrival { count: 0, bytes: -(bytes as i64), drops: false, released, events },
        )
    }

    pub(super) fn test_barrier(
        &mut self,
        address: Value,
        parity: Value,
        order: Order,
        result: Value,
    ) -> Flow {
        let is_wait = self.launch.code.site(self.group.pc).is_spin;
        let mut failed = Mask::none(self.group.width);
        self.for_each_barrier(address, |executor, bits| {
            let Some(index) = executor.use_barrier(bits)? else { return Ok(()) };
            let parities = executor.known(parity, ValueUse::Synchronisation)?;
            executor.for_each_class(&parities, |executor, parity| {
                let passes = executor.group.cluster.barriers.all[index].state.passes(parity);
                if (is_wait || executor.may_succeed(index, passes)?) && passes {
                    return executor.acquire_phase(index, order);
                }
                failed.add(&executor.group.active.mask);
                Ok(())
            })
        })?;
        self.group.write(result, self.group.flags_of(&failed).map(|flag| flag ^ 1).into());
        if is_wait {
            return self.block(failed);
        }
        self.group.patience.polled_groups |= !self.group.cluster.peers.is_empty();
        Ok(())
    }

    /// A test that is no plain wait fails at first if it can, so that code which ignores the result is
    /// found out. A proof would have to follow both outcomes.
    fn may_succeed(&mut self, index: usize, passes: bool) -> Flow<bool> {
        let group = &mut self.group;
        let Entry { state, refused, .. } = &mut group.cluster.barriers.all[index];
        let mut warps = group.active.lanes.chunk_by(|a, b| a / 32 == b / 32);
        let is_sure = passes
            && warps.all(|it| state.has_completed(state.phase, &group.clocks.past_of_all(it)));
        let succeeds = is_sure || passes && refused.covers(&group.active.mask);
        if succeeds {
            refused.remove(&group.active.mask)
        } else {
            refused.add(&group.active.mask)
        }
        if !is_sure && self.launch.is_proof() {
            return Err(self.undetermined(Undetermined::OpenTest));
        }
        Ok(succeeds)
    }

    /// A wait that could have passed on an older phase of its parity gets only what that released.
    fn acquire_phase(&mut self, index: usize, order: Order) -> Flow {
        let lanes = self.group.active.lanes.clone();
        let (events, mut is_stale) = (self.events(&lanes), false);
        let (entry, clocks) = (&mut self.group.cluster.barriers.all[index], &mut self.group.clocks);
        for warp in lanes.chunk_by(|a, b| a / 32 == b / 32) {
            let count = entry.state.earliest(&clocks.past_of_all(warp));
            is_stale |= count != entry.state.phase;
            clocks.acquire_from(warp, &entry.state.released(count), order);
        }
        entry.state.note_waits(&events);
        let bits = entry.pointer;
        self.heed(bits, if is_stale { Err(Doubt::Schedule(self.group.pc)) } else { Ok(()) })
    }
}
