//! Reductions by exchange: `v += __shfl_xor_sync(all, v, bit)` for each bit leaves one value in
//! every lane.
//!
//! With a commutative operation, the two lanes that differ in that bit get the same result. If `v`
//! was already the same across some other bits, so is the result. It is therefore an unknown function
//! of the thread's index with all those bits cleared. That holds only if every lane of the warp
//! exists and takes part, which the divergence obligations then have to show.
//!
//! Then any shuffle also keeps the bounds that hold in every lane, such as those of an argmax.

use itertools::Itertools;
use kp_ir::{BinaryOp, MathFn, Op, Query, Type};

use super::Synchronisation;
use crate::summary::word::Val;
use crate::term::{BitOp, Cond, Level, Map, Term, Uses};

/// So many arguments, and so many ends of loops, are tried as bounds on a shuffled index.
const MAX_LIMITS: usize = 6;

#[derive(Default)]
pub struct Butterflies {
    /// For the result of a shuffle: what this thread gave, the bit in which its partner differs, and
    /// the width of what they trade.
    exchanges: Map<Term, (Term, u32, u32)>,
    /// The bits of the lane that a value does not depend on.
    symmetries: Map<Term, u64>,
    /// The bound on the first index that was shuffled. Later rounds hide it behind their choices.
    highest: Option<Term>,
}

/// False is always safe: the result is then a value like any other.
fn commutes(op: &Op) -> bool {
    use BinaryOp::*;
    if let Op::Math(function, _) = *op {
        return [MathFn::FMin, MathFn::FMax].contains(&function);
    }
    let Op::Binary(op, ..) = *op else { return false };
    match op {
        Add | SAdd | Mul | SMul | And | Or | Xor | UMin | UMax | SMin | SMax | FAdd | FMul => true,
        Sub | SSub | UMul24 | SMul24 | UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem | Shl
        | LShr | AShr | FSub | FDiv => false,
    }
}

impl Synchronisation<'_, '_> {
    /// Notes a shuffle of a whole warp, the last barrier so far.
    pub fn note_exchange(&mut self, given: Val, source: Term, result: Val, ty: Type) {
        let (inputs, size) =
            (&self.recorder.summary.inputs, self.recorder.subject.module.target.warp_size);
        let lane = inputs.linear_id().modulo(u64::from(size));
        let threads = inputs.query(Query::LinearLocalSize, 0);
        self.recorder.summary.has_shuffles = true;
        let Some(threads) = threads.filter(|_| self.recorder.strategy.follow_butterflies) else {
            return;
        };
        let bit = (0..size.ilog2()).find(|bit| {
            let partner = Term::bitwise(BitOp::Xor, 32, lane, Term::from(1 << bit));
            self.recorder.is_impossible(!source.equals(partner))
        });
        let bounds = self.shared_bounds(given, source, result, ty);
        if (bit.is_some() || bounds != Cond::TRUE)
            && self.recorder.is_impossible(!threads.term.modulo(u64::from(size)).equals(0))
            && let Some(barrier) = self.recorder.summary.barriers.last_mut()
        {
            barrier.tolerates_exit = false;
            self.recorder.summary.presumes_race_freedom = true;
            self.recorder.learn(bounds);
            let exchange = bit.map(|bit| (result.word().term, (given.word().term, bit, ty.bits())));
            self.exchanges.butterflies.exchanges.extend(exchange);
        }
    }

    /// What holds of the index that every lane gives, said of the one that this lane gets.
    fn shared_bounds(&mut self, given: Val, source: Term, result: Val, ty: Type) -> Cond {
        let size = self.recorder.subject.module.target.warp_size;
        if !(self.recorder.addresses
            && ty.is_integer()
            && self.recorder.is_impossible(source.at_least(u64::from(size))))
        {
            return Cond::TRUE;
        }
        let [given, result] =
            [given, result].map(|it| self.recorder.narrow(it.word()).read(ty, true));
        let scalars = self.recorder.summary.inputs.free.iter().filter(|it| it.is_scalar());
        let mut limits = Vec::from_iter(scalars.map(|it| it.term - 1).take(MAX_LIMITS));
        limits.extend(self.recorder.loop_limits.iter().rev().take(MAX_LIMITS));
        limits.extend(&self.exchanges.butterflies.highest);
        let limits = limits.into_iter().sorted().dedup().filter(|it| !it.uses().any(Uses::THREAD));
        let mut bounds = vec![result.term.lies_in(given.range)];
        for limit in limits.collect_vec() {
            bounds.extend(
                self.recorder
                    .is_impossible(limit.below(given.term))
                    .then(|| result.term.at_most(limit)),
            );
        }
        let least =
            [0, -1].into_iter().find(|&it| self.recorder.is_impossible(given.term.below(it)));
        bounds.extend(least.map(|least| result.term.at_least(least)));
        self.exchanges.butterflies.highest.get_or_insert(given.range.high.into());
        Cond::all(bounds)
    }

    /// The result of `op`, if it joins a value with the partner's.
    pub fn butterfly(&mut self, op: &Op, operands: &[Val], ty: Type) -> Option<Val> {
        let &[Val::Word(a), Val::Word(b)] = operands else { return None };
        let Butterflies { exchanges, symmetries, .. } = &self.exchanges.butterflies;
        // A term is the same after a cast, so only as many bits are equal as were traded.
        let &(own, bit, _) = [(a.term, b.term), (b.term, a.term)]
            .into_iter()
            .find_map(|(own, other)| exchanges.get(&other).filter(|found| found.0 == own))
            .filter(|&&(.., width)| commutes(op) && ty.bits() <= width)?;
        let bits = symmetries.get(&own).copied().unwrap_or(0) | 1 << bit;
        let args = [
            self.recorder.counters(),
            vec![without(self.recorder.summary.inputs.linear_id(), bits)],
        ]
        .concat();
        let result =
            self.recorder.function_of("a value that threads exchange", ty, Level::Group, &args);
        self.exchanges.butterflies.symmetries.insert(result.word().term, bits);
        Some(result)
    }
}

/// `index` with `bits` cleared.
fn without(index: Term, mut bits: u64) -> Term {
    let mut rest = index;
    while bits != 0 {
        let low = 1 << bits.trailing_zeros();
        let run = 1u64 << (bits / low).trailing_ones();
        rest = rest - index.quotient(low).modulo(run) * low;
        bits -= (run - 1) * low;
    }
    rest
}
