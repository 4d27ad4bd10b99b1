//! Bulk copies and `st.async`. Each function is for one active lane.

use kp_ir::{AtomicOp, Completion, Scope, Space, Type, Value, eval};
use kp_report::{Defect, ValueUse};

use crate::execute::access::{Request, Target};
use crate::execute::{Executor, Flow};
use crate::memory::all_bits;
use crate::race::{Agent, Kind};
use crate::value::{Column, Row, pointer};

/// Addresses and sizes are multiples of this ("cp.async.bulk").
pub const BULK_ALIGNMENT: u64 = 16;

/// The bytes that a copy moves, in units of one size.
pub struct Transfer {
    pub unit: usize,
    /// Where the source and the destination start.
    pub from: u64,
    pub to: u64,
    /// For each unit, its distance from those. A unit with no source is `fill`.
    pub moves: Vec<(Option<i64>, i64)>,
    pub fill: u64,
    pub update: Option<(AtomicOp, Type)>,
}

impl Executor<'_> {
    pub(super) fn one_pointer(&mut self, operand: Value) -> Flow<u64> {
        let pointers = self.pointers(operand);
        self.require(&pointers, ValueUse::Address).map(|()| pointers.bits.get(0))
    }

    pub(super) fn one_number(&mut self, operand: Value) -> Flow<u64> {
        Ok(self.known(operand, ValueUse::Address)?.get(0))
    }

    /// Reports `what` unless `number` is a multiple of `of`.
    pub(super) fn require_multiple(&mut self, number: u64, of: u64, what: &str) -> Flow {
        self.report(Defect::Misaligned, &Row::Same(number % of), |_, _| {
            (
                format!("{what} is no multiple of {of} bytes"),
                format!("gives one that is {} over", number % of),
            )
        })
    }

    pub(super) fn bulk_copy(
        &mut self,
        operands: &[Value],
        completion: Completion,
        update: Option<(AtomicOp, Type)>,
    ) -> Flow {
        let (to, from) = (self.one_pointer(operands[0])?, self.one_pointer(operands[1])?);
        let bytes = self.one_number(operands[2])?;
        self.require_multiple(bytes, BULK_ALIGNMENT, "the size of a bulk copy")?;
        let fits = self.span(to, Request::new(Kind::Write, bytes, BULK_ALIGNMENT))?
            & self.span(from, Request::new(Kind::Read, bytes, BULK_ALIGNMENT))?;
        let unit = update.map_or(1 << bytes.trailing_zeros().min(3), |it| it.1.size(64) as usize);
        let count = if fits { bytes as i64 / unit as i64 } else { 0 };
        let moves = (0..count).map(|it| it * unit as i64).map(|at| (Some(at), at)).collect();
        self.carry_out(
            &Transfer { unit, from, to, moves, fill: 0, update },
            bytes,
            completion,
            &operands[3..],
        )
    }

    /// `rest` are the operands of the completion, at which `bytes` count.
    pub(super) fn carry_out(
        &mut self,
        transfer: &Transfer,
        bytes: u64,
        completion: Completion,
        rest: &[Value],
    ) -> Flow {
        let lane = self.group.active.lanes[0];
        if completion == Completion::Group {
            let agents = [Agent::BulkReads, Agent::BulkWrites].map(|it| it.lane(lane));
            return self.move_units(transfer, transfer.to, agents);
        }
        let (barrier, ranks) = (self.one_pointer(rest[0])?, self.one_number(rest[1])?);
        let mut ends = vec![[transfer.to, barrier]];
        if ranks != 0 {
            let (blocks, memory) =
                (self.cluster_size()?.iter().product::<u64>(), &self.launch.shared_memory);
            self.report(Defect::Bounds, &Row::Same(ranks >> blocks), |_, _| {
                (
                    format!("a multicast names a block outside its cluster of {blocks}"),
                    format!("gives the mask {ranks:#x}"),
                )
            })?;
            let named = (0..blocks as usize).filter(|rank| ranks >> rank & 1 != 0);
            ends = named
                .map(|rank| [transfer.to, barrier].map(|it| memory.in_block(it, rank)))
                .collect();
        }
        for [to, barrier] in ends {
            let Some(index) = self.barrier_of_copy(barrier)? else { continue };
            self.move_units(transfer, to, [Agent::Transfers.lane(index as u32); 2])?;
            let past = self.group.clocks.past_of_all(&[lane]);
            self.complete_transfer(index, pointer::object(barrier), bytes, &past)?;
        }
        self.spend()
    }

    fn barrier_of_copy(&mut self, bits: u64) -> Flow<Option<usize>> {
        if self.span(bits, Request::new(Kind::Write, 8, 8))? {
            self.use_barrier(bits)
        } else {
            Ok(None)
        }
    }

    /// `agents` read and write.
    fn move_units(&mut self, transfer: &Transfer, to: u64, agents: [u32; 2]) -> Flow {
        let &Transfer { unit, from, ref moves, fill, update, .. } = transfer;
        let target = |start: u64, skips: Vec<i64>| {
            let offsets =
                Row::from_fn(skips.len(), |at| (pointer::offset(start) + skips[at]) as u64);
            Some(Target::valid(pointer::object(start), offsets)).filter(|_| !skips.is_empty())
        };
        let (copied, filled): (Vec<_>, Vec<_>) = moves.iter().partition(|it| it.0.is_some());
        let past = &[self.group.clocks.past_of_all(&self.group.active.lanes)];
        let mut parts = Vec::new();
        if let Some(source) = target(from, copied.iter().filter_map(|it: &&(_, _)| it.0).collect())
        {
            self.note_resident(&source, &Request::new(Kind::Read, unit as u64, 1))?;
            self.observe_agent(&source, Kind::Read, unit as u64, agents[0], past)?;
            parts.push((copied, self.fetch(&source, 0, unit)));
        }
        parts.push((filled, Column::same(fill)));
        for (part, values) in parts {
            let Some(target) = target(to, part.iter().map(|it| it.1).collect()) else { continue };
            self.observe_agent(&target, written(update.is_some()), unit as u64, agents[1], past)?;
            self.deposit(&target, unit, values, update)?;
        }
        Ok(())
    }

    fn deposit(
        &mut self,
        target: &Target,
        unit: usize,
        mut values: Column,
        update: Option<(AtomicOp, Type)>,
    ) -> Flow {
        self.note_resident(target, &Request::new(written(update.is_some()), unit as u64, 1))?;
        // Padding may be copied to the result, but a whole unit of it is a use.
        if values.cause.is_unset() && self.launch.blueprint(target.object).space == Space::Global {
            let unset = values.taint.map(|bits| u64::from(bits == all_bits(unit)));
            let first = Row::Same(unset.union_of(|flag| flag));
            self.use_as_result(target, Column::new(Row::ZERO, first, values.cause))?;
        }
        if let Some((op, ty)) = update {
            let old = self.fetch(target, 0, unit);
            let bits = old.bits.zip(&values.bits, |old, new| eval::atomic(op, ty, old, &[new]));
            values = Column::smeared(bits, all_bits(unit), [&old, &values]);
        }
        self.put(target, 0, unit, values)
    }

    /// It is a thread's own kind of store, so it needs no proxy fence.
    pub(super) fn store_async(&mut self, operands: &[Value], update: Option<AtomicOp>) -> Flow {
        let (to, barrier) = (self.one_pointer(operands[0])?, self.one_pointer(operands[1])?);
        let (ty, values) = (self.group.type_of(operands[2]), &operands[2..]);
        let (unit, kind) = (ty.size(64), written(update.is_some()));
        let bytes = unit * values.len() as u64;
        let fits = self.span(to, Request::new(kind, bytes, bytes))?;
        let Some(index) = self.barrier_of_copy(barrier)? else { return Ok(()) };
        let past = self.group.clocks.past_of_all(&self.group.active.lanes);
        let seen = &[past.join(&past.mirrored(crate::race::Aspect::SharedProxy))];
        for (&value, skip) in values.iter().zip((0..).step_by(unit as usize)).filter(|_| fits) {
            let target =
                Target::valid(pointer::object(to), Row::Same((pointer::offset(to) + skip) as u64));
            self.observe_agent(&target, kind, unit, Agent::Transfers.lane(index as u32), seen)?;
            self.deposit(
                &target,
                unit as usize,
                self.group.read(value),
                update.map(|op| (op, ty)),
            )?;
        }
        self.complete_transfer(index, pointer::object(barrier), bytes, &past)
    }
}

fn written(is_update: bool) -> Kind {
    if is_update { Kind::Atomic { scope: Scope::Device, writes: true } } else { Kind::Write }
}
