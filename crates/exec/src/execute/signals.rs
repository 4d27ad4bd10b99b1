//! Atomic operations through which groups wait for each other: whether a poll is in vain, and the
//! points at which a proof chooses the order of the groups.

use kp_ir::{AtomicOp, Type, Value, eval};
use kp_report::Undetermined;

use super::access::Target;
use super::verdicts::Draft;
use super::{Executor, Flow};
use crate::Signal;
use crate::code::Pc;
use crate::lanes::Mask;
use crate::race::{Realm, Record};
use crate::value::{Column, pointer};

/// A run looks for a deadlock once a group has polled this often with nothing changed.
const SUSPICIOUS_POLLS: u32 = 24;

/// What a group knows of its own signals.
#[derive(Default)]
pub struct Signals {
    /// In a proof: the one that it has stopped before, whether it may go on, and the one before.
    pub pending: Option<Signal>,
    pub has_turn: bool,
    latest: Option<Record>,
    /// In a run: the lanes whose polls have been in vain since the group last changed memory, with the
    /// step and the pointer of one.
    pub futile: Option<(Mask, Pc, u64)>,
}

impl Executor<'_> {
    /// Whether the lane at `index` leaves `old` as it is, and is sure to poll again.
    fn is_futile(
        &self,
        op: AtomicOp,
        ty: Type,
        operands: &[Value],
        index: usize,
        old: u64,
    ) -> bool {
        let lane = self.group.active.lanes[index] as usize;
        let given = |value: Value| {
            let column = self.group.whole(value);
            (column.taint.get(lane) == 0).then(|| column.bits.get(lane))
        };
        let operands: Option<Vec<u64>> = operands.iter().map(|&it| given(it)).collect();
        let poll = self.launch.code.polls.get(&self.group.pc);
        poll.zip(operands).is_some_and(|(poll, mut operands)| {
            operands.resize(2, 0);
            eval::atomic(op, ty, old, &operands) == old && poll.repeats(old, &given)
        })
    }

    /// In a run, after an atomic operation has found the packed values `old`.
    pub(super) fn note_futile_polls(
        &mut self,
        op: AtomicOp,
        ty: Type,
        operands: &[Value],
        target: &Target,
        old: &Column,
    ) {
        if self.group.patience.idle_polls < SUSPICIOUS_POLLS || !old.is_clean() {
            return;
        }
        for (index, &lane) in self.group.active.lanes.clone().iter().enumerate() {
            if self.is_futile(op, ty, operands, index, old.bits.get(index)) {
                let first =
                    (Mask::none(self.group.width), self.group.pc, target.pointers(0).get(index));
                self.group.signals.futile.get_or_insert(first).0.insert(lane);
            }
        }
    }

    /// Reports that the group spins on a flag that nothing will change.
    pub fn report_spin(&mut self, waiting_groups: usize) -> Flow {
        let Some((lanes, pc, bits)) = self.group.signals.futile.take() else { return Ok(()) };
        self.group.pc = pc;
        self.deadlock(|executor| {
            let (names, group) = (&executor.names, &executor.group);
            let flag = names.element_name(pointer::object(bits), pointer::offset(bits));
            let label = format!(
                "{} waits for {flag} to change",
                names.thread_name(group.id, lanes.first().unwrap_or(0))
            );
            let notes = vec![match waiting_groups {
                1 => "no thread is left that could change it".into(),
                _ => format!("all {waiting_groups} groups that have not ended wait like this"),
            }];
            Draft { notes, ..Draft::new(String::new(), vec![names.location(pc, label)]) }
        })
    }

    /// In a proof that chooses the order of signals: whether the group has stopped before this one.
    /// The signals of one group must have one order, so that the group can be scheduled as a whole.
    pub(super) fn stops_for_signal(
        &mut self,
        op: AtomicOp,
        ty: Type,
        address: Value,
        operands: &[Value],
    ) -> Flow<bool> {
        let pointers = self.group.read(address);
        if !pointers.bits.entries().iter().any(|&it| self.launch.is_flag(pointer::object(it))) {
            return Ok(false);
        }
        let (size, group) = (ty.size(self.launch.module.target.pointer_bits), &self.group);
        let lane = group.active.lanes[0];
        let is_in_order =
            group.signals.latest.is_none_or(|it| group.clocks.orders(&it, lane, Realm::Global));
        let is_certain =
            group.doubtful.is_none() && pointers.is_clean() && group.active.count() == 1;
        let target = self.target_of(&pointers.bits, size).filter(|_| is_in_order && is_certain);
        let old = target.map(|it| self.fetch(&it, 0, size as usize)).filter(|it| it.is_clean());
        let Some(old) = old else { return Err(self.undetermined(Undetermined::OpenHandOver)) };
        if std::mem::take(&mut self.group.signals.has_turn) {
            let time = self.group.clocks.tick();
            self.group.signals.latest =
                Some(Record { group: self.group.clocks.group, lane, time, ..Record::default() });
            return Ok(false);
        }
        let (bits, can_go) =
            (pointers.bits.get(0), !self.is_futile(op, ty, operands, 0, old.bits.get(0)));
        self.group.signals.pending =
            Some(Signal { cell: bits / 8, may_write: op != AtomicOp::Load, can_go });
        self.group.next = Pc::MAX;
        Ok(true)
    }
}
