//! Instructions at which a whole group, or the whole grid, meets; and the `divergence` check.

use kp_ir::{Inst, Scope, Type};
use kp_report::{Defect, Undetermined, ValueUse};

use super::collective::{Exchange, Party};
use super::group::{Group, Path};
use super::verdicts::Draft;
use super::{Executor, Flow, Restart};
use crate::code::{GroupOp, Home, Meeting};
use crate::lanes::Mask;
use crate::race::Realm;
use crate::schedule::can_run_all_groups;
use crate::value::{Column, Row};

/// Lanes that wait at one execution of one instruction.
pub struct Arrival<'a> {
    pub path: Path<'a>,
    /// Names that execution: for each call from the outermost, each loop with its iteration, then
    /// the step. Earlier executions have lesser names.
    instance: Vec<u64>,
}

impl<'a> Executor<'a> {
    /// Whether a thread may not exit while others wait for it.
    pub(super) fn exit_diverges(&self) -> bool {
        !self.launch.module.target.memory_model().exit_is_arrival
            || self.launch.options.semantics.exit_diverges
    }

    /// The lanes that have exited although they must arrive.
    fn deserters(&self) -> Mask {
        let group = &self.group;
        if !self.exit_diverges() {
            return Mask::default();
        }
        group.everyone.mask.without(&group.live).without(&group.trapped)
    }

    pub(super) fn require_certainty(&self) -> Flow {
        match self.group.doubtful {
            Some(_) => Err(self.undetermined(Undetermined::OpenMeeting)),
            None => Ok(()),
        }
    }

    /// Lets the active lanes stop and be overtaken. In a proof, no lane may be on two paths then.
    pub(super) fn start_waiting(&mut self) -> Flow {
        let group = &mut self.group;
        let mut seen = Mask::none(group.width);
        for path in group.ready.iter().filter(|_| self.launch.is_proof()) {
            if !seen.within(&path.mask).is_empty() {
                return Err(self.undetermined(Undetermined::OpenBranchWhileWaiting));
            }
            seen.add(&path.mask);
        }
        group.tangle();
        group.suspend();
        Ok(())
    }

    pub(super) fn meet(&mut self, inst: &'a Inst, op: GroupOp) -> Flow {
        self.require_certainty()?;
        let group = &self.group;
        let is_complete =
            group.is_whole() || group.active.mask == group.live && self.deserters().is_empty();
        if is_complete && !group.has_drifted && !is_grid_barrier(op) {
            return self.perform_together(inst, op);
        }
        let path = self.group.path_at(self.group.pc);
        for (instance, mask) in self.instances(&path) {
            match self.group.at_barrier.iter_mut().find(|other| other.instance == instance) {
                Some(other) => other.path.mask.add(&mask),
                None => self
                    .group
                    .at_barrier
                    .push(Arrival { path: Path { mask, ..path.clone() }, instance }),
            }
        }
        self.start_waiting()
    }

    /// Divides the lanes of `path` by the execution of its step that they are at.
    fn instances(&self, path: &Path) -> Vec<(Vec<u64>, Mask)> {
        let mut parts = Vec::new();
        for (frame, pc) in path.frames() {
            parts.push(Row::Same(pc.into()));
            for around in self.launch.code.loops_around(pc) {
                if let Some(Home::Register(index)) =
                    around.counter.map(|n| frame.routine.place(n).home)
                {
                    let counts = &self.group.registers[frame.base + index as usize].bits;
                    parts.push(counts.pack(&self.group.active.lanes).settled());
                    parts.push(Row::Same(around.header.into()));
                }
            }
        }
        let name = |index: usize| parts.iter().rev().map(|part| part.get(index)).collect();
        if parts.iter().all(|part| matches!(part, Row::Same(_))) {
            return vec![(name(0), path.mask.clone())];
        }
        let mut named: Vec<(Vec<u64>, u32)> =
            path.mask.iter().enumerate().map(|(i, lane)| (name(i), lane)).collect();
        named.sort_unstable();
        let classes = named.chunk_by(|a, b| a.0 == b.0);
        classes
            .map(|class| {
                (
                    class[0].0.clone(),
                    Mask::of(self.group.width, class.iter().map(|&(_, lane)| lane)),
                )
            })
            .collect()
    }

    /// No lane can run, so the earliest arrivals go on. Returns whether they now wait for the grid.
    pub(super) fn open_barrier(&mut self) -> Flow<bool> {
        let waiting = &mut self.group.at_barrier;
        waiting.sort_by(|a, b| b.instance.cmp(&a.instance));
        let Some(first) = waiting.pop() else { unreachable!("every live lane is somewhere") };
        self.group.visit(first.path.clone());
        let inst = self.launch.code.inst(first.path.pc);
        let Some((inst, op)) = inst.zip(inst.and_then(|inst| Meeting::of_group(&inst.op))) else {
            unreachable!("lanes arrive only where the group meets")
        };
        let is_complete = self.group.at_barrier.is_empty() && self.deserters().is_empty();
        if !is_complete {
            self.diverge(|executor| executor.describe_absence(&first, op))?;
        }
        self.group.has_drifted = !is_complete;
        self.perform_together(inst, op)?;
        self.group.make_ready(self.group.path_at(first.path.pc + 1));
        self.group.suspend();
        if !(is_complete && is_grid_barrier(op)) {
            return Ok(false);
        }
        if self.launch.group_count() < self.launch.geometry.group_count() {
            if can_run_all_groups(self.launch) {
                return Err(Restart::WithAllGroups.into());
            }
            return Err(self.undetermined(Undetermined::TooManyGroupsAtGridBarrier));
        }
        self.group.at_barrier.push(first);
        Ok(true)
    }

    /// Lets `groups` go on, which are all that have not finished, if `all_started`.
    pub fn pass_grid_barrier(&mut self, groups: &mut [Group<'a>], all_started: bool) -> Flow {
        let arrivals: Vec<_> =
            groups.iter_mut().filter_map(|group| group.at_barrier.pop()).collect();
        let astray = arrivals.iter().position(|other| other.instance != arrivals[0].instance);
        let has_deserters =
            self.exit_diverges() && (groups.len() as u64) < self.launch.group_count();
        let astray = astray.map(|index| (groups[index].id, &arrivals[index].path));
        std::mem::swap(&mut self.group, &mut groups[0]);
        if !all_started {
            return Err(self.undetermined(Undetermined::TooManyGroupsAtGridBarrier));
        }
        if astray.is_some() || has_deserters {
            self.diverge(|executor| {
                let mut draft =
                    executor.divergence("a barrier of the grid is not reached by all groups");
                match astray {
                    Some((id, path)) => {
                        let name = executor.names.thread_name(id, path.mask.first().unwrap_or(0));
                        draft
                            .locations
                            .push(executor.names.location(path.pc, format!("{name} waits here")));
                        draft.other_group = Some(id);
                    }
                    None => draft.notes.push("another group has exited".into()),
                }
                draft
            })?;
        }
        std::mem::swap(&mut self.group, &mut groups[0]);
        self.detector.history.clear();
        Ok(())
    }

    /// What lanes do after they diverge is not defined, so a proof ends there in any case.
    pub(super) fn diverge(&mut self, describe: impl FnOnce(&Self) -> Draft) -> Flow {
        if self.launch.checks(Defect::Divergence) {
            return self.record(Defect::Divergence, [self.group.pc; 2], 1, describe);
        }
        if self.launch.is_proof() {
            return Err(self.undetermined(Undetermined::Possible(Defect::Divergence)));
        }
        Ok(())
    }

    /// A finding that shows the first active lane waiting.
    pub(super) fn divergence(&self, what: &str) -> Draft {
        let label = self.group.label(self.group.active.lanes[0], "waits here");
        Draft::new(
            format!("barrier divergence: {what}"),
            vec![self.names.location(self.group.pc, label)],
        )
    }

    fn describe_absence(&self, first: &Arrival, op: GroupOp) -> Draft {
        let group = &self.group;
        let is_barrier = op.barrier_scope().is_some();
        let what = if is_barrier { "this barrier" } else { "this function of the whole group" };
        let (count, width) = (group.active.count(), group.width);
        let mut draft = self.divergence(&format!("only {count} of {width} threads reach {what}"));
        let name = |mask: &Mask| self.names.thread_name(group.id, mask.first().unwrap_or(0));
        match group.at_barrier.last() {
            None => {
                draft.notes.push(format!("{} exits without reaching it", name(&self.deserters())))
            }
            Some(Arrival { path, .. }) if path.pc != group.pc => {
                draft.locations.push(
                    self.names
                        .location(path.pc, format!("{} waits here instead", name(&path.mask))),
                );
            }
            Some(Arrival { path, .. }) => {
                let how = if path.compare(&first.path).is_eq() {
                    "in another iteration"
                } else {
                    "through another call"
                };
                draft.notes.push(format!("{} reaches it {how}", name(&path.mask)));
            }
        }
        draft
    }

    /// Runs an instruction of the whole group in the lanes that have arrived.
    fn perform_together(&mut self, inst: &Inst, op: GroupOp) -> Flow {
        match op {
            GroupOp::Barrier { flags, .. } => {
                let flags = self.group.read(flags);
                self.require(&flags, ValueUse::Synchronisation)?;
                self.barrier(flags.bits.settled());
            }
            GroupOp::AsyncCopy(copy) => {
                for operand in inst.op.operands() {
                    self.require_agreement(&self.group.read(operand))?;
                }
                self.async_copy(copy, inst.results[0])?;
            }
            GroupOp::AsyncWait { count, events } => {
                self.require_agreement(&self.group.read(count))?;
                self.async_wait(count, events)?;
            }
            GroupOp::Collective(op, values) => {
                let group = &mut self.group;
                let ty = values.first().map_or(Type::I1, |&value| group.type_of(value));
                let operands =
                    Vec::from_iter(values.iter().map(|&value| group.whole(value).into_owned()));
                let party = Party { first: 0, lanes: &group.active.lanes, ty, operands: &operands };
                let column = Exchange { launch: self.launch, pc: group.pc }.result(op, &party, 0);
                inst.results.iter().for_each(|&result| group.write(result, column.clone()));
            }
        }
        Ok(())
    }

    /// All lanes must pass the same packed `operand`.
    pub(super) fn require_agreement(&mut self, operand: &Column) -> Flow {
        self.require(operand, ValueUse::Synchronisation)?;
        let first = operand.bits.get(0);
        let differs = self.credible(operand.bits.map(|bits| bits ^ first), &[operand]);
        let Some(index) = differs.entries().iter().position(|&bits| bits != 0) else {
            return Ok(());
        };
        self.diverge(|executor| {
            let mut draft = executor
                .divergence("threads pass different arguments to a function of the whole group");
            let name =
                executor.names.thread_name(executor.group.id, executor.group.active.lanes[index]);
            draft.notes.push(format!("{name} passes other arguments"));
            draft
        })
    }

    /// Orders the memory that the packed `flags` name.
    pub(super) fn barrier(&mut self, flags: Row) {
        let group = &mut self.group;
        group.named.order_all();
        let lacking = flags.union_of(|own| !own);
        for realm in Realm::ALL.into_iter().filter(|realm| lacking & realm.fence_flag() == 0) {
            group.stamps.advance(realm);
        }
        if self.pass.watch.keeps_history() {
            // Lanes that are not here count as arriving with every flag that is used.
            let mut all = Row::Same(flags.union_of(|own| own));
            all.unpack(group.width, &group.active.lanes, &flags);
            group.clocks.barrier(all.entries());
        }
    }
}

fn is_grid_barrier(op: GroupOp) -> bool {
    op.barrier_scope() == Some(Scope::Device)
}
