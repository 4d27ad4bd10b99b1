//! Instructions at which the lanes of a mask meet within a warp.
//!
//! As on NVIDIA's hardware since Volta, lanes meet if they run the same kind of instruction with
//! the same mask, even at different places; and lanes that have exited are not waited for. Neither holds
//! for an `.aligned` instruction.

use kp_ir::{Collective, Inst, Value};
use kp_report::ValueUse;

use super::collective::{Exchange, Party};
use super::group::Path;
use super::verdicts::Draft;
use super::{Executor, Flow};
use crate::code::{Meeting, Pc, WarpOp};
use crate::lanes::Mask;
use crate::value::{Column, Row};

/// Lanes of one warp that wait with the same mask, for the same operation.
struct Gathering {
    first: u32,
    /// `None` for a barrier.
    op: Option<Collective>,
    /// Where an `.aligned` instruction stands.
    place: Option<Pc>,
    /// As bits from `first`: the lanes that must come, and those that have.
    expected: u64,
    present: u64,
    /// The `FENCE_*` bits that all who have come to a barrier gave.
    flags: u64,
}

impl Gathering {
    fn is_complete(&self) -> bool {
        self.expected & !self.present == 0
    }

    fn lanes(&self) -> impl Iterator<Item = u32> {
        (0..64).filter(|bit| self.present >> bit & 1 != 0).map(|bit| self.first + bit)
    }
}

impl<'a> Executor<'a> {
    pub(super) fn meet_warp(&mut self, inst: &'a Inst, mask: Value, op: WarpOp) -> Flow {
        let takes_whoever = self.launch.code.site(self.group.pc).takes_whoever;
        if takes_whoever || op.collective() == Some(Collective::ActiveMask) {
            // Any of these lanes might have run apart, so a proof learns nothing.
            if self.launch.is_proof() {
                self.write_without_model(&inst.results);
                return Ok(());
            }
        } else {
            self.require_certainty()?;
            self.require(&self.group.read(mask), ValueUse::Synchronisation)?;
            self.check_own_bits(mask)?;
        }
        self.require(&self.flags_of_warp_barrier(op), ValueUse::Synchronisation)?;
        if let WarpOp::Collective(Collective::Agree, operands) = op {
            operands.iter().try_for_each(|&operand| self.check_same_in_warp(operand))?;
        }
        let mut gatherings = Vec::new();
        self.gather(mask, op, &mut gatherings);
        let path = self.group.path_at(self.group.pc);
        if takes_whoever || gatherings.iter().all(Gathering::is_complete) {
            self.exchange(&gatherings, &[path])?;
            self.group.next = self.group.pc + 1;
            return Ok(());
        }
        self.group.in_warp_operation.push(path);
        self.start_waiting()
    }

    /// CUDA leaves undefined what a lane does that its own mask does not name.
    fn check_own_bits(&mut self, mask: Value) -> Flow {
        let (masks, size) = (self.group.read(mask).bits, self.launch.module.target.warp_size);
        let mut lanes = self.group.active.lanes.iter().enumerate();
        let outside = lanes.find(|&(index, lane)| masks.get(index) >> (lane % size) & 1 == 0);
        let Some((index, &lane)) = outside else { return Ok(()) };
        self.diverge(|executor| {
            let what =
                format!("is lane {}, which {:#x} does not name", lane % size, masks.get(index));
            let place =
                executor.names.location(executor.group.pc, executor.group.label(lane, &what));
            Draft::new("a warp operation is run by a thread outside its mask".into(), vec![place])
        })
    }

    /// The active lanes of each warp must give the same value.
    fn check_same_in_warp(&mut self, operand: Value) -> Flow {
        let (column, size) = (self.group.read(operand), self.launch.module.target.warp_size);
        self.require(&column, ValueUse::Synchronisation)?;
        let lanes = &self.group.active.lanes;
        let differs = |&at: &usize| {
            lanes[at - 1] / size == lanes[at] / size
                && column.bits.get(at - 1) != column.bits.get(at)
        };
        let Some(lane) = (1..lanes.len()).find(differs).map(|at| lanes[at]) else { return Ok(()) };
        self.diverge(|executor| {
            let label =
                executor.group.label(lane, "passes other arguments than the lane before it");
            let place = executor.names.location(executor.group.pc, label);
            Draft::new(
                "lanes pass different arguments to a function of the whole warp".into(),
                vec![place],
            )
        })
    }

    fn flags_of_warp_barrier(&self, op: WarpOp) -> Column {
        match op {
            WarpOp::Barrier { flags } => self.group.read(flags),
            WarpOp::Collective(..) => Column::same(0),
        }
    }

    /// The instruction at which lanes wait, with its mask and its operation.
    fn warp_operation_at(&self, pc: Pc) -> (&'a Inst, Value, WarpOp<'a>) {
        let found =
            self.launch.code.inst(pc).and_then(|inst| Some((inst, Meeting::of_warp(&inst.op)?)));
        let (inst, (mask, op)) = found.expect("lanes wait here only at a warp operation");
        (inst, mask, op)
    }

    /// Adds the active lanes to `gatherings`.
    fn gather(&self, mask: Value, op: WarpOp, gatherings: &mut Vec<Gathering>) {
        let (group, size) = (&self.group, self.launch.module.target.warp_size);
        let waits = op.collective() != Some(Collective::ActiveMask);
        let masks = if waits { self.group.read(mask).bits } else { Row::ZERO };
        let (flags, op) = (self.flags_of_warp_barrier(op).bits, op.collective());
        // A sub-group function must be reached by the whole sub-group.
        let place = op.is_some_and(Collective::is_aligned).then_some(group.pc);
        let is_strict =
            place.is_some() || !self.launch.module.target.memory_model().exit_is_arrival;
        let awaited =
            if is_strict { &group.everyone.mask.without(&group.trapped) } else { &group.live };
        for (index, &lane) in group.active.lanes.iter().enumerate() {
            let first = lane / size * size;
            let expected = masks.get(index) & awaited.window(first, size);
            let same = |other: &Gathering| {
                (other.first, other.op, other.place, other.expected) == (first, op, place, expected)
            };
            let found = gatherings.iter().rposition(same).unwrap_or_else(|| {
                gatherings.push(Gathering {
                    first,
                    op,
                    place,
                    expected,
                    present: 0,
                    flags: u64::MAX,
                });
                gatherings.len() - 1
            });
            gatherings[found].present |= 1 << (lane - first);
            gatherings[found].flags &= flags.get(index);
        }
    }

    fn waiting_gatherings(&mut self) -> Vec<Gathering> {
        let mut gatherings = Vec::new();
        for path in self.group.in_warp_operation.clone() {
            self.group.visit(path);
            let (_, mask, op) = self.warp_operation_at(self.group.pc);
            self.gather(mask, op, &mut gatherings);
        }
        gatherings
    }

    /// Lets the lanes go on that have all they wait for. Returns whether there were any.
    pub(super) fn complete_warp_operations(&mut self) -> Flow<bool> {
        let mut gatherings = self.waiting_gatherings();
        gatherings.retain(Gathering::is_complete);
        self.dismiss(&gatherings)?;
        Ok(!gatherings.is_empty())
    }

    /// No lane can run, so the lanes at the earliest warp operation wait in vain.
    pub(super) fn abandon_warp_operation(&mut self) -> Flow {
        let mut gatherings = self.waiting_gatherings();
        let earliest = self.group.in_warp_operation.iter().min_by(|a, b| a.compare(b)).cloned();
        let Some(path) = earliest else { return Ok(()) };
        gatherings.retain(|gathering| gathering.lanes().any(|lane| path.mask.contains(lane)));
        let stuck = &gatherings[0];
        let absent = stuck.first + (stuck.expected & !stuck.present).trailing_zeros();
        let mask = Mask::of(self.group.width, stuck.lanes()).within(&path.mask);
        self.group.visit(Path { mask, ..path });
        self.diverge(|executor| {
            let mut draft = executor
                .divergence("a warp operation is not reached by all the threads of its mask");
            draft.notes.push(format!(
                "{} never joins it",
                executor.names.thread_name(executor.group.id, absent)
            ));
            draft
        })?;
        self.dismiss(&gatherings)
    }

    /// Completes the operations of waiting `gatherings`, and makes their lanes ready.
    fn dismiss(&mut self, gatherings: &[Gathering]) -> Flow {
        let leaving = Mask::of(self.group.width, gatherings.iter().flat_map(Gathering::lanes));
        let mut paths = Vec::new();
        self.group.in_warp_operation.retain_mut(|path| {
            let mask = path.mask.within(&leaving);
            path.mask.remove(&mask);
            paths.extend((!mask.is_empty()).then(|| Path { mask, ..path.clone() }));
            !path.mask.is_empty()
        });
        self.exchange(gatherings, &paths)?;
        paths.into_iter().for_each(|path| self.group.make_ready(Path { pc: path.pc + 1, ..path }));
        self.group.suspend();
        Ok(())
    }

    /// Performs the operations of `gatherings`, whose lanes are those of `paths`.
    fn exchange(&mut self, gatherings: &[Gathering], paths: &[Path<'a>]) -> Flow {
        let (code, width) = (self.launch.code, self.group.width);
        let (mut operands, mut results) = (Vec::new(), Vec::new());
        // For each lane, the type of its first operand and the number of its results.
        let mut shapes = vec![(kp_ir::Type::I1, 0); width];
        for path in paths {
            self.group.visit(path.clone());
            if let (Inst { results: names, .. }, _, WarpOp::Collective(_, values)) =
                self.warp_operation_at(path.pc)
            {
                operands.resize(values.len().max(operands.len()), Column::default());
                results.resize(names.len().max(results.len()), Column::default());
                for (all, &value) in operands.iter_mut().zip(values) {
                    all.unpack(width, &self.group.active.lanes, &self.group.read(value));
                }
                let ty = values.first().map_or(kp_ir::Type::I1, |&value| self.group.type_of(value));
                self.group
                    .active
                    .lanes
                    .iter()
                    .for_each(|&lane| shapes[lane as usize] = (ty, names.len()));
            }
        }
        let exchange = Exchange { launch: self.launch, pc: self.group.pc };
        for gathering in gatherings {
            let lanes: Vec<u32> = gathering.lanes().collect();
            match gathering.op {
                Some(op) => {
                    let (ty, count) = shapes[lanes[0] as usize];
                    let party =
                        Party { first: gathering.first, lanes: &lanes, ty, operands: &operands };
                    for (number, all) in results.iter_mut().enumerate().take(count) {
                        all.unpack(width, &lanes, &exchange.result(op, &party, number));
                    }
                }
                None if self.pass.watch.keeps_history() => {
                    self.group.clocks.warp_barrier(&lanes, gathering.flags)
                }
                None => {}
            }
        }
        for path in paths {
            self.group.visit(path.clone());
            let names = code.inst(path.pc).into_iter().flat_map(|inst| &inst.results);
            for (&result, all) in names.zip(&results) {
                let (packed, mask) =
                    (all.pack(&self.group.active.lanes), self.group.type_of(result).mask());
                let fit = |row: &Row| row.map(move |bits| bits & mask).settled();
                self.group.write(
                    result,
                    Column::new(fit(&packed.bits), fit(&packed.taint), packed.cause),
                );
            }
        }
        Ok(())
    }
}
