//! Cheap inductive facts about loop variables that have no closed form.
//!
//! Candidates are bounds and orderings. Those that fail on entry are dropped; then those that an
//! iteration does not preserve, given all that remain, until none is. The rest hold by induction.

use super::Recurrences;
use crate::algebra::bound::slacks_of;
use crate::summary::walk::probe::{Probe, Variable};
use crate::summary::word::Word;
use crate::term::{Cond, CondNode, Rewriter, Term, Uses};

const MAX_VARIABLES: usize = 8;

/// The last values that the exit tests let through: `n - 1` for `i < n`. A variable that picks one
/// of the iterations, as in a search for the largest element, stays below them.
fn loop_ends(probe: &Probe) -> Vec<Term> {
    let end = |slack: Term| {
        let sum = slack.sum();
        let fixed = sum.parts.iter().filter(|part| !part.0.uses().any(Uses::LOOPS | Uses::THREAD));
        Term::combine(sum.constant, fixed.map(|&(atom, factor)| (atom.into(), factor)))
    };
    slacks_of(probe.continues).into_iter().map(end).collect()
}

impl Recurrences<'_, '_> {
    /// Facts over the placeholders that hold in every iteration, given the known `facts`.
    pub fn invariants(
        &mut self,
        probe: &Probe,
        forms: &[Option<Word>],
        facts: &[Cond],
    ) -> Vec<Cond> {
        let is_number = |each: &&Variable| each.steers && !each.is_object && each.ty.is_integer();
        let numbers: Vec<&Variable> =
            probe.variables.iter().filter(is_number).take(MAX_VARIABLES).collect();
        let unsolved = probe
            .variables
            .iter()
            .zip(forms)
            .filter(|(_, form)| form.is_none())
            .map(|(each, _)| each);
        let (mut candidates, ends) = (Vec::new(), loop_ends(probe));
        for own in unsolved.filter(is_number).take(MAX_VARIABLES) {
            let limits = numbers.iter().flat_map(|other| [other.first.term, other.current]);
            for limit in limits.chain(ends.iter().copied()).chain([
                Term::ZERO,
                Term::ONE,
                own.first.range.low.into(),
                own.first.range.high.into(),
            ]) {
                candidates.extend([own.current.at_least(limit), own.current.at_most(limit)]);
            }
            candidates.extend(numbers.iter().map(|other| own.current.at_most(other.current + 1)));
        }
        // The exit test, weakened by one step, often holds throughout.
        for cond in probe.continues.conjuncts() {
            if let CondNode::NonNegative(term) = *cond.node()
                && term.sum().parts.iter().all(|part| {
                    !probe.varies(part.0.uses())
                        || numbers.iter().any(|each| each.current == part.0.into())
                })
            {
                candidates.push(term.at_least(-1));
            }
        }
        candidates.sort_unstable();
        candidates.dedup();
        let substituting = |value: fn(&Variable) -> Term| {
            let varying = probe.variables.iter().filter(|each| probe.varies(each.current.uses()));
            Rewriter::replacing(varying.map(|each| (each.current, value(each))))
        };
        let (mut first, mut next) =
            (substituting(|each| each.first.term), substituting(|each| each.next.term));
        candidates
            .retain(|&cond| cond != Cond::TRUE && self.recorder.is_impossible(!first.cond(cond)));
        loop {
            let hypotheses = [facts, &candidates].concat();
            candidates.retain(|&cond| {
                self.holds_when_continuing(probe, forms, &hypotheses, next.cond(cond))
            });
            if candidates.len() + facts.len() == hypotheses.len() {
                self.recorder.loop_limits.extend(ends);
                return candidates;
            }
        }
    }
}
