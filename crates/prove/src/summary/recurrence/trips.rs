//! Counts the iterations of a short loop that is worth unrolling, such as one whose stride doubles.

use super::Recurrences;
use crate::summary::walk::probe::{Probe, Variable};
use crate::term::{Cond, Rewriter, Term, Uses, atoms_of};

const MAX_TRIPS: u64 = 66;
const MAX_TRIPS_IF_THOROUGH: u64 = 260;
/// The most instructions that one loop is unrolled to.
const MAX_UNROLLED_STEPS: u64 = 40_000;
const MAX_HEIGHT: u32 = 24;

impl Recurrences<'_, '_> {
    /// If the loop is better unrolled, a bound on the times that its header is reached.
    pub fn unrolled_trips(
        &self,
        probe: &Probe,
        changes_memory: bool,
        steps_left: u64,
    ) -> Option<u64> {
        let has_irregular_variable =
            probe.variables.iter().any(|each| each.steers && probe.step(each).is_none());
        let wanted = has_irregular_variable || (self.recorder.strategy.thorough && changes_memory);
        let limit = if self.recorder.strategy.thorough { MAX_TRIPS_IF_THOROUGH } else { MAX_TRIPS };
        let room = MAX_UNROLLED_STEPS.min(steps_left / 8);
        wanted.then(|| self.simulate(probe, limit.min(room / probe.steps.max(1))))?
    }

    /// Follows just the variables that the exit depends on and that depend on nothing unknown,
    /// until going on is impossible. Leaving conditions out can only lengthen the loop.
    fn simulate(&self, probe: &Probe, limit: u64) -> Option<u64> {
        let mut followed: Vec<&Variable> =
            probe.variables.iter().filter(|each| each.steers && !each.is_object).collect();
        let is_followed = |followed: &[&Variable], conds: &[Cond], terms: &[Term]| {
            let mut varying = atoms_of(conds, terms)
                .into_iter()
                .filter(|atom| atom.symbol().is_some() && probe.varies(atom.uses()));
            varying.all(|atom| {
                followed.iter().any(|each| each.current == atom.into()) || is_pure(atom.into())
            })
        };
        while let Some(lost) =
            followed.iter().position(|each| !is_followed(&followed, &[], &[each.next.term]))
        {
            followed.remove(lost);
        }
        let mut conds = probe.continues.conjuncts().to_vec();
        conds.retain(|&cond| is_followed(&followed, &[cond], &[]));
        if !conds.iter().any(|cond| probe.varies(cond.uses())) {
            return (probe.continues == Cond::FALSE).then_some(1);
        }
        let exit_conds = conds.len();
        conds.extend(probe.facts.iter().filter(|&&fact| is_followed(&followed, &[fact], &[])));
        let mut values: Vec<Term> = followed.iter().map(|each| each.first.term).collect();
        let mut so_far = Vec::new();
        for trips in 1..=limit {
            let mut now = Rewriter::replacing(
                followed.iter().map(|each| each.current).zip(values.iter().copied()),
            );
            let rewritten: Vec<Cond> = conds.iter().map(|&cond| now.cond(cond)).collect();
            let is_decided = rewritten[..exit_conds].iter().all(|&cond| cond == Cond::TRUE);
            so_far.extend(rewritten.into_iter().filter(|&cond| cond != Cond::TRUE));
            if so_far.contains(&Cond::FALSE)
                || (!is_decided && self.recorder.context_with(so_far.iter().copied()).is_none())
            {
                return Some(trips);
            }
            values = followed.iter().map(|each| now.term(each.next.term)).collect();
            // While an outer loop is probed, only unrolling that folds is worth its cost.
            if (self.recorder.probing > 0 && !is_decided)
                || values.iter().any(|value| value.height() > MAX_HEIGHT)
            {
                return None;
            }
        }
        None
    }
}

/// An application whose value is fixed by its arguments, which are examined in their turn.
fn is_pure(term: Term) -> bool {
    use crate::term::Role;
    let role = term.as_atom().and_then(|atom| atom.symbol()).map(|symbol| symbol.role());
    matches!(role, Some(Role::Function(_) | Role::Table(_))) && term.uses().any(Uses::CARRIED)
}
