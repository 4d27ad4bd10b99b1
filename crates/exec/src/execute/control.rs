//! Control flow: which lanes run next, branches, loops and calls.
//!
//! The earliest path runs first, and paths that meet become one. A path that seems to wait for
//! another goes to sleep until all others have had their turn.

use std::rc::Rc;

use kp_ir::{BinaryOp, FunctionId, Type, Value};
use kp_report::{Undetermined, ValueUse};

use super::group::{Frame, Group, Path, Patience};
use super::{Executor, Flow, Pause};
use crate::code::{Pc, Step};
use crate::lanes::Mask;
use crate::value::{self, Column, Row, pointer, vectorised};

/// After this many iterations of any loop, other lanes get a turn; and other groups after this many.
const ITERATIONS_FOR_LANES: u64 = 1 << 14;
const ITERATIONS_FOR_GROUPS: u64 = 1 << 24;
/// After this many iterations of a polling loop that change nothing, other groups get a turn.
const IDLE_POLLS_FOR_GROUPS: u32 = 32;
/// How often a proof lets loops go on that may have ended.
const MAX_OPEN_EXITS: u32 = 1 << 12;
const MAX_CALL_DEPTH: usize = 1 << 10;

impl Patience {
    /// Whether other groups are to get a turn.
    fn is_spent(&self) -> bool {
        self.idle_polls >= IDLE_POLLS_FOR_GROUPS || self.iterations >= ITERATIONS_FOR_GROUPS
    }
}

impl<'a> Executor<'a> {
    /// Runs the group until it ends or has to wait for others.
    pub(super) fn resume_group(&mut self) -> Flow<Pause> {
        let (steps, refuses_unset) = (&self.launch.code.steps, self.launch.proves_initialized());
        loop {
            while let Some(step) = steps.get(self.group.next as usize) {
                let group = &mut self.group;
                (group.pc, group.next) = (group.next, group.next + 1);
                group.steps += group.active.count() as u64;
                match *step {
                    Step::Inst(inst) => {
                        if refuses_unset {
                            self.refuse_unset_operands(inst)?;
                        }
                        self.perform(inst)?;
                    }
                    Step::Move { to, from } => self.group.assign(to, from),
                    Step::Jump(target) => self.jump(target)?,
                    Step::Branch { condition, targets, leaves_loop } => {
                        self.branch(condition, targets, leaves_loop)?;
                    }
                    Step::StartCount(counter) => self.group.write(counter, Column::same(0)),
                    Step::Repeat(index) => self.repeat(index)?,
                    Step::Enter => self.group.enter(),
                    Step::Leave => self.group.leave(),
                    Step::Trap => self.trap()?,
                }
            }
            if let Some(pause) = self.choose_path()? {
                return Ok(pause);
            }
        }
    }

    fn finish_group(&mut self) -> Flow {
        // A barrier of the grid orders even a finished group's accesses, but it clears the history.
        if self.pass.watch.keeps_history() && !self.group.clocks.has_released {
            self.detector.history.close(self.group.place as u32);
        }
        self.abandon_copies();
        self.check_wild_reads()?;
        self.check_budget()
    }

    pub fn set_group_aside(&mut self) -> Group<'a> {
        std::mem::replace(&mut self.group, Group::new(self.launch))
    }

    fn choose_path(&mut self) -> Flow<Option<Pause>> {
        let patience = &mut self.group.patience;
        if self.group.signals.pending.is_some() {
            return Ok(Some(Pause::AtSignal));
        } else if patience.is_spent() {
            (patience.idle_polls, patience.iterations) = (0, 0);
            return Ok(Some(Pause::Stalled));
        }
        while self.group.ready.is_empty() {
            if self.group.live.is_empty() {
                return self.finish_group().map(|()| Some(Pause::Finished));
            } else if self.complete_warp_operations()? || self.advance_named_barriers()? {
            } else if !self.group.asleep.is_empty() {
                for path in std::mem::take(&mut self.group.asleep) {
                    self.group.make_ready(path);
                }
            } else if !self.group.block.blocked.is_empty() {
                return Ok(Some(Pause::Blocked));
            } else if !self.group.block.gathering.is_empty() {
                self.abandon_product()?;
            } else if !self.group.in_warp_operation.is_empty() {
                self.abandon_warp_operation()?;
            } else if self.group.named.holds_lanes() {
                self.abandon_named_barrier()?;
            } else if self.open_barrier()? {
                return Ok(Some(Pause::AtGridBarrier));
            }
        }
        let group = &mut self.group;
        let Some(path) = group.ready.pop() else { return Ok(None) };
        group.is_tangled &= path.mask != group.live;
        if self.launch.is_proof() {
            let mut elsewhere = Mask::none(group.width);
            group.ready.iter().for_each(|other| elsewhere.add(&other.mask));
            group.doubtful = Some(elsewhere.within(&path.mask)).filter(|lanes| !lanes.is_empty());
            if group.ready.is_empty() {
                group.patience.open_exits = 0;
            }
        }
        group.visit(path);
        group.find_horizon();
        Ok(None)
    }

    fn jump(&mut self, target: Pc) -> Flow {
        // Only a cycle that is no loop has a jump that leads back.
        if target <= self.group.pc {
            return self.go_round(target, false);
        }
        self.group.go_to(target);
        Ok(())
    }

    fn branch(&mut self, condition: Value, targets: [Pc; 2], leaves_loop: bool) -> Flow {
        if let Some([bit]) = self.group.scalars([condition]) {
            return self.jump(targets[usize::from(bit == 0)]);
        }
        let mut open = None;
        if !self.group.whole(condition).is_clean() {
            let column = self.group.read(condition);
            if self.launch.is_proof() {
                self.refuse_unset(&column)?;
                open =
                    Some(self.group.lanes_where(&column.taint)).filter(|lanes| !lanes.is_empty());
            } else {
                self.require(&column, ValueUse::Branch)?;
            }
        }
        let group = &self.group;
        let mut taken = match &self.group.whole(condition).bits {
            Row::Each(bits) if group.active.count() * 4 >= group.width => {
                vectorised(|| Mask::from_flags(bits)).within(&group.active.mask)
            }
            bits => group.lanes_where(&bits.pack(&group.active.lanes)),
        };
        let mut rest = group.active.mask.without(&taken);
        if let Some(open) = open {
            self.take_both_sides(leaves_loop)?;
            taken.add(&open);
            rest.add(&open);
        } else if taken.is_empty() || rest.is_empty() {
            return self.jump(targets[usize::from(taken.is_empty())]);
        }
        for (pc, mask) in targets.into_iter().zip([taken, rest]) {
            self.group.make_ready(Path { frame: self.group.frame.clone(), pc, mask });
        }
        self.group.suspend();
        self.spend()
    }

    fn take_both_sides(&mut self, leaves_loop: bool) -> Flow {
        self.group.patience.open_exits += u32::from(leaves_loop);
        if self.group.patience.open_exits > MAX_OPEN_EXITS {
            return Err(self.undetermined(Undetermined::OpenLoopEnd));
        }
        // Within one call, the earliest path still brings the two sides together again.
        let code = self.launch.code;
        if self.group.is_tangled && !(code.is_pipelined && code.routines.len() == 1) {
            return Err(self.undetermined(Undetermined::OpenBranchWhileWaiting));
        }
        Ok(())
    }

    fn repeat(&mut self, index: usize) -> Flow {
        let found = &self.launch.code.loops[index];
        if let Some(counter) = found.counter {
            let one = Column::same(1);
            self.group.compute(counter, [counter], |[n]| {
                value::binary(BinaryOp::Add, Type::I64, n, &one)
            });
        }
        self.group.patience.polled_groups |= found.is_still;
        self.go_round(found.header, found.polls)
    }

    fn go_round(&mut self, target: Pc, polls: bool) -> Flow {
        let group = &mut self.group;
        let patience = &mut group.patience;
        patience.iterations += 1;
        let mut is_idle = patience.iterations.is_multiple_of(ITERATIONS_FOR_LANES);
        if polls {
            is_idle |= !std::mem::take(&mut patience.changed_for_lanes);
            let changed = std::mem::take(&mut patience.changed_for_groups);
            let polled = std::mem::take(&mut patience.polled_groups);
            patience.idle_polls = if changed { 0 } else { patience.idle_polls + u32::from(polled) };
        }
        // In a proof nothing that a thread could wait for is known, so waiting cannot end a loop.
        if self.launch.is_proof() {
            (patience.idle_polls, patience.iterations, is_idle) = (0, 0, false);
        }
        let is_stalled = patience.is_spent();
        if is_idle {
            group.fall_asleep(target, self.launch.options.semantics.lockstep);
        } else {
            group.go_to(target);
        }
        if is_stalled && group.next == target {
            group.make_ready(group.path_at(target));
            group.suspend();
        }
        self.spend()
    }

    pub(super) fn call(&mut self, callee: FunctionId, arguments: &[Value]) -> Flow {
        let routine = self.launch.code.routine(callee);
        let caller = self.group.frame.clone();
        let mut around =
            std::iter::successors(Some(&caller), |frame| Some(&frame.caller.as_ref()?.0));
        let same = around.find(|frame| frame.routine.id == callee);
        let frame = Frame {
            routine,
            base: caller.base + caller.routine.registers,
            recursion: same.map_or(0, |frame| frame.recursion + 1),
            depth: caller.depth + 1,
            caller: Some((caller, self.group.pc)),
        };
        let objects = self.launch.blueprints.len() + frame.recursion * self.launch.code.slots.len();
        if frame.depth > MAX_CALL_DEPTH || objects > pointer::OBJECT_LIMIT {
            return Err(self.undetermined(Undetermined::CallsDeeperThan(frame.depth - 1)));
        }
        let end = frame.base + routine.registers;
        if self.group.registers.len() < end {
            self.group.registers.resize_with(end, Column::default);
        }
        self.group.hand_over(arguments, Rc::new(frame), routine.function.params());
        self.group.next = routine.entry;
        self.spend()
    }

    fn trap(&mut self) -> Flow {
        self.reach_unreachable()?;
        let group = &mut self.group;
        let mut stopped = group.active.mask.clone();
        group.doubtful.iter().for_each(|elsewhere| stopped.remove(elsewhere));
        group.live.remove(&stopped);
        group.trapped.add(&stopped);
        group.suspend();
        Ok(())
    }
}
