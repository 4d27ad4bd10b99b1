//! Whether a word stays inside its type, and what follows if it may not.

use kp_ir::Type;

use super::Requirement;
use super::recorder::Recorder;
use super::word::Word;
use crate::algebra::bound::Bounder;
use crate::requires::limit::{ADDRESS_BITS, Excess, Limit};
use crate::term::{Cond, Interval, Term};

/// How one end of a word is kept inside its type.
#[derive(Clone, Copy)]
enum End {
    /// It reaches no further than this.
    Proved(i128),
    Limited(Limit, i128),
}

impl Recorder<'_> {
    /// The word with a range inside the type, if its bounds and the limits on sizes keep it there.
    pub fn confine(&mut self, word: Word, ty: Type, signed: bool, excess: Excess) -> Option<Word> {
        let range = Interval::of_type(ty, signed);
        let is_hopeless = word.range.meet(range).is_empty() || ty.bits() < 32;
        (self.subject.sizes.checks_overflow && !is_hopeless).then_some(())?;
        let high = self.end(word.term, word.range.high, range.high, excess)?;
        let low = self.end(-word.term, -word.range.low, -range.low, excess).or_else(|| {
            let is_worth_a_proof = matches!(high, End::Limited(..));
            (is_worth_a_proof && self.is_impossible(word.term.below(range.low)))
                .then_some(End::Proved(-range.low))
        })?;
        let [low, high] = [low, high].map(|end| match end {
            End::Proved(most) => most,
            End::Limited(limit, most) => {
                self.summary.limits.add(limit);
                most
            }
        });
        Some(Word::new(word.term, word.range.meet(Interval::new(-low, high))))
    }

    /// Keeps `term`, which is at most `known`, at most `most`.
    fn end(&mut self, term: Term, known: i128, most: i128, excess: Excess) -> Option<End> {
        if known <= most {
            return Some(End::Proved(known));
        }
        // An unsigned word that is below zero is so for small sizes too.
        let bits = (most + 1).ilog2().min(ADDRESS_BITS);
        let ((varying, constant), path) = (term.split_constant(), self.path);
        self.refresh_context();
        let context = self.context.as_ref()?.2.as_ref()?;
        let inputs = &self.summary.inputs;
        let bound = *self.bounds.entry((varying, path)).or_insert_with(|| {
            Bounder::new(context, [path].into_iter().chain(inputs.constraints.iter().copied()))
                .upper(varying)
        });
        let bound = bound? + constant;
        match context.range(bound).high {
            highest if highest <= most => Some(End::Proved(highest)),
            _ if most == 0
                || self.sets_no_limits
                || (self.subject.semantics.large && bits < ADDRESS_BITS) =>
            {
                None
            }
            _ => Some(End::Limited(
                Limit::on(bound, bits, excess, inputs, context)?,
                (1 << bits) - 1,
            )),
        }
    }

    /// The result of a signed operation that feeds an address or a branch, given its exact value.
    pub fn signed_result(&mut self, exact: Word, ty: Type) -> Word {
        if exact.fits(ty, true) {
            return exact;
        }
        let range = Interval::of_type(ty, true);
        let (fits, inside) =
            (exact.term.lies_in(range), Word::new(exact.term, exact.range.meet(range)));
        // A precondition speaks of the launches in which it can be evaluated.
        let is_precondition = self.loc == self.subject.kernel.loc;
        if !self.subject.sizes.checks_overflow {
            self.assume_no_overflow(fits);
            return inside;
        }
        // The walk after a probe makes the claim, and so covers each iteration by induction.
        if self.probing > 0 && self.addresses {
            self.learn(fits);
            return inside;
        }
        let exact = self.narrow(exact);
        if let Some(confined) = self.confine(exact, ty, true, Excess::Overflows) {
            self.learn(if exact.fits(ty, true) { Cond::TRUE } else { fits });
            return confined;
        }
        if is_precondition {
            self.learn(fits);
        } else if self.addresses {
            // What follows may take it to fit: the first overflow of a run breaks its own claim.
            self.require(fits, Requirement::NoOverflow);
            self.learn(fits);
        } else if !self.is_impossible(!fits) {
            return exact.settle(ty);
        }
        inside
    }
}
