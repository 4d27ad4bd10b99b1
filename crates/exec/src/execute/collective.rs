//! The values that lanes get from shuffles, votes, reductions and scans.

use kp_ir::{BinaryOp, Collective, Combiner, Element, Type, eval};
use kp_report::Defect;

use crate::code::Pc;
use crate::launch::{Launch, Mode};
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
    pub operands: &'c [Column],
}

/// The step at which lanes exchange values.
pub struct Exchange<'a> {
    pub launch: &'a Launch<'a>,
    pub pc: Pc,
}

impl Exchange<'_> {
    /// The result of this number, with one entry for each lane of the party.
    pub fn result(&self, op: Collective, party: &Party, number: usize) -> Column {
        let own = party.operands.first().map(|first| first.pack(party.lanes)).unwrap_or_default();
        let bit_of = |lane: u32| 1u64.checked_shl(lane - party.first).unwrap_or(0);
        let ballot = |flags: &Row| {
            let voters = party.lanes.iter().enumerate().filter(|&(index, _)| flags.get(index) != 0);
            Row::Same(voters.fold(0, |bits, (_, &lane)| bits | bit_of(lane)))
        };
        match op {
            Collective::Agree => Column::default(),
            Collective::Shuffle => self.shuffle(party),
            Collective::ActiveMask if self.launch.is_proof() => {
                Column::tainted(u64::MAX, Cause::Unknown)
            }
            Collective::ActiveMask => ballot(&Row::Same(1)).into(),
            Collective::Ballot => Column::new(ballot(&own.bits), ballot(&own.taint), own.cause),
            Collective::Match => {
                let peers = |index| {
                    ballot(&own.bits.map(|bits| u64::from(bits == own.bits.get(index)))).get(0)
                };
                let mut column = Column::from(Row::from_fn(party.lanes.len(), peers));
                column.spoil(&Row::Same(own.taint.union_of(|taint| taint)), u64::MAX, own.cause);
                column
            }
            Collective::Ldmatrix { transposed } => self.mix(party, |lane, operand| {
                if !transposed {
                    return operand(8 * number + lane / 4, lane % 4);
                }
                let mut half =
                    |row| operand(8 * number + row, lane / 8) >> (lane / 4 % 2 * 16) & 0xffff;
                half(lane % 4 * 2) | half(lane % 4 * 2 + 1) << 16
            }),
            Collective::Stmatrix { transposed } => self.mix(party, |lane, operand| {
                let (matrix, row) = ((lane / 8).min(party.operands.len() - 1), lane % 8);
                if !transposed {
                    return operand(4 * row + number, matrix);
                }
                let mut half =
                    |column| operand(4 * column + row / 2, matrix) >> (row % 2 * 16) & 0xffff;
                half(2 * number) | half(2 * number + 1) << 16
            }),
            Collective::Mma(product) if self.launch.is_proof() && product.sum != Element::S32 => {
                Column::tainted(Type::I32.mask(), Cause::Unknown)
            }
            Collective::Mma(product) => {
                self.mix(party, |lane, operand| product.result(lane, number, operand))
            }
            Collective::Reduce(combiner) => self.scan(combiner, party, &own, |_| party.lanes.len()),
            Collective::InclusiveScan(combiner) => {
                self.scan(combiner, party, &own, |index| index + 1)
            }
            Collective::ExclusiveScan(combiner) => self.scan(combiner, party, &own, |index| index),
        }
    }

    /// Gives each lane the word that `make` computes from any lane's operands, by their numbers.
    fn mix(
        &self,
        party: &Party,
        make: impl Fn(usize, &mut dyn FnMut(usize, usize) -> u64) -> u64,
    ) -> Column {
        let is_short = party.lanes.len() < self.launch.module.target.warp_size as usize;
        if is_short {
            return Column::tainted(Type::I32.mask(), self.launch.no_model(self.pc));
        }
        let (mut cause, mut taints) = (Cause::None, vec![0; party.lanes.len()]);
        let bits = Row::from_fn(party.lanes.len(), |index| {
            make(index, &mut |lane, number| {
                let (operand, lane) = (&party.operands[number], party.first as usize + lane);
                if operand.taint.get(lane) != 0 {
                    (cause, taints[index]) = (cause.max(operand.cause), Type::I32.mask());
                }
                operand.bits.get(lane)
            })
        });
        Column::new(bits, Row::from_fn(taints.len(), |index| taints[index]), cause)
    }

    fn shuffle(&self, party: &Party) -> Column {
        let (values, sources) = (&party.operands[0], party.operands[1].pack(party.lanes));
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
            Mode::Replay(_) | Mode::Proof(_) if !self.launch.checks(Defect::Uninitialized) => {
                self.launch.no_model(self.pc)
            }
            Mode::Run | Mode::Replay(_) | Mode::Proof(_) => {
                self.launch.unset(Cause::Unset(self.pc))
            }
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
            prefixes.push(combiner.apply(ty, a, b));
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
    use BinaryOp::*;
    match combiner {
        Combiner::FMin => eval::float_bits(ty, f64::INFINITY),
        Combiner::FMax => eval::float_bits(ty, f64::NEG_INFINITY),
        Combiner::Binary(Mul | SMul) => 1,
        Combiner::Binary(FMul) => eval::float_bits(ty, 1.0),
        Combiner::Binary(And | UMin) => ty.mask(),
        Combiner::Binary(SMin) => ty.mask() >> 1,
        Combiner::Binary(SMax) => (ty.mask() >> 1) + 1,
        Combiner::Binary(Add | SAdd | FAdd | Or | Xor | UMax) => 0,
        // No scan is made of these.
        Combiner::Binary(
            Sub | SSub | FSub | UMul24 | SMul24 | UMulHigh | SMulHigh | UDiv | SDiv | FDiv | URem
            | SRem | Shl | LShr | AShr,
        ) => 0,
    }
}
