//! The values that lanes get from shuffles, votes, reductions and scans.

use kp_ir::{BinaryOp, Collective, Combiner, Inst, MathFn, Op, Type, eval};

use super::{Executor, Flow};
use crate::launch::Mode;
use crate::value::{Cause, Column, Row};

/// The lanes that take part in one exchange.
pub struct Party<'c> {
    /// The lane that has the number 0 in the exchange.
    pub first: u32,
    /// In rising order.
    pub lanes: &'c [u32],
    /// The type of the first operand.
    pub ty: Type,
    /// Whole columns.
    pub operands: &'c [Column; 2],
}

impl Executor<'_> {
    pub(super) fn collective_of_group(&mut self, inst: &Inst) -> Flow {
        let Op::Collective { op, operands, .. } = &inst.op else { return Ok(()) };
        let ty = operands.first().map_or(Type::I1, |&value| self.type_of(value));
        let operand = |index| operands.get(index).map(|&value| self.whole(value).into_owned());
        let operands = [0, 1].map(|index| operand(index).unwrap_or_default());
        let lanes = self.group.active.lanes.clone();
        let column =
            self.collective(*op, &Party { first: 0, lanes: &lanes, ty, operands: &operands });
        inst.results.iter().for_each(|&result| self.write(result, column.clone()));
        Ok(())
    }

    /// One entry for each lane of the party.
    pub(super) fn collective(&self, op: Collective, party: &Party) -> Column {
        let own = party.operands[0].pack(party.lanes);
        let bit_of = |lane: u32| 1u64.checked_shl(lane - party.first).unwrap_or(0);
        let ballot = |flags: &Row| {
            let voters = party.lanes.iter().enumerate().filter(|&(index, _)| flags.get(index) != 0);
            Row::Same(voters.fold(0, |bits, (_, &lane)| bits | bit_of(lane)))
        };
        match op {
            Collective::Shuffle => self.shuffle(party),
            Collective::ActiveMask if self.launch.is_proof() => {
                Column::tainted(u64::MAX, Cause::Unknown)
            }
            Collective::ActiveMask => ballot(&Row::Same(1)).into(),
            Collective::Ballot => Column::new(ballot(&own.bits), ballot(&own.taint), own.cause),
            Collective::Reduce(combiner) => self.scan(combiner, party, &own, |_| party.lanes.len()),
            Collective::InclusiveScan(combiner) => {
                self.scan(combiner, party, &own, |index| index + 1)
            }
            Collective::ExclusiveScan(combiner) => self.scan(combiner, party, &own, |index| index),
        }
    }

    fn shuffle(&self, party: &Party) -> Column {
        let [values, sources] = party.operands;
        let sources = sources.pack(party.lanes);
        let source = |index: usize| {
            let lane = u32::try_from(sources.bits.get(index)).ok()?.checked_add(party.first)?;
            party.lanes.binary_search(&lane).is_ok().then_some(lane)
        };
        let count = party.lanes.len();
        let lanes: Vec<u32> =
            (0..count).map(|index| source(index).unwrap_or(party.lanes[index])).collect();
        let mut column = values.pack(&lanes);
        // Real code reads from absent lanes and then discards the value, so only a use is a defect.
        let cause = match self.launch.mode {
            Mode::Run => self.launch.unset(Cause::Unset(self.group.pc)),
            Mode::Replay(_) | Mode::Proof => self.no_model(),
        };
        if cause != Cause::None && (0..count).any(|index| source(index).is_none()) {
            column.spoil(
                &Row::from_fn(count, |index| source(index).is_none().into()),
                party.ty.mask(),
                cause,
            );
        }
        if !sources.is_clean() {
            column.spoil(&sources.taint, party.ty.mask(), sources.cause);
        }
        column
    }

    /// Each lane gets the combination of as many of the first values as `taken` says.
    fn scan(
        &self,
        combiner: Combiner,
        party: &Party,
        own: &Column,
        taken: impl Fn(usize) -> usize,
    ) -> Column {
        let (ty, count) = (party.ty, party.lanes.len());
        let mut prefixes = vec![identity(combiner, ty), own.bits.get(0)];
        for index in 1..count {
            let (a, b) = (prefixes[index], own.bits.get(index));
            prefixes.push(match combiner {
                Combiner::Binary(op) => eval::binary(op, ty, a, b),
                Combiner::FMin => MathFn::FMin.apply(ty, &[a, b]),
                Combiner::FMax => MathFn::FMax.apply(ty, &[a, b]),
            });
        }
        let mut column =
            Column::from(Row::from_fn(count, |index| prefixes[taken(index)]).settled());
        if let Some(first) = own.taint.entries().iter().position(|&taint| taint != 0) {
            column.spoil(
                &Row::from_fn(count, |index| (taken(index) > first).into()),
                ty.mask(),
                own.cause,
            );
        }
        // The order in which a device rounds is its own choice.
        if self.launch.is_proof() && ty.is_float() {
            column.spoil(&Row::Same(1), ty.mask(), Cause::Unknown);
        }
        column
    }
}

/// What an exclusive scan gives the first lane.
fn identity(combiner: Combiner, ty: Type) -> u64 {
    match combiner {
        Combiner::FMin => eval::float_bits(ty, f64::INFINITY),
        Combiner::FMax => eval::float_bits(ty, f64::NEG_INFINITY),
        Combiner::Binary(BinaryOp::Mul | BinaryOp::SMul) => 1,
        Combiner::Binary(BinaryOp::FMul) => eval::float_bits(ty, 1.0),
        Combiner::Binary(BinaryOp::And | BinaryOp::UMin) => ty.mask(),
        Combiner::Binary(BinaryOp::SMin) => ty.mask() >> 1,
        Combiner::Binary(BinaryOp::SMax) => (ty.mask() >> 1) + 1,
        Combiner::Binary(_) => 0,
    }
}
