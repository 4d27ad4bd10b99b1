//! Checks that what a proof assumes leaves something to prove.
//!
//! Signed operations that steer are assumed not to overflow. That may rule out values of the
//! arguments, but not threads: there must be an input for which no thread of the launch overflows.

use kp_ir::Loc;

use crate::algebra::{Answer, Query};
use crate::summary::{Claim, ClaimKind, Summary};
use crate::term::{Cond, Model, Rewriter, Role, Term, Uses, atoms_of};

const FUEL: u64 = 100_000;
const ROUNDS: usize = 6;

/// Asks for an input that satisfies the preconditions. `None` if there is certainly none.
pub fn allowed_inputs(summary: &Summary) -> Option<Query> {
    let single = summary.preconditions.iter().filter(|cond| !cond.uses().any(Uses::MIRRORED));
    let query =
        Query { goal: single.copied().collect(), background: summary.inputs.constraints.clone() };
    (query.goal.is_empty() || !query.is_refuted(FUEL)).then_some(query)
}

/// Each operation that may overflow, with the condition on which it does.
fn violations(summary: &Summary) -> Vec<(&Claim, Cond)> {
    let reached = |claim: &Claim| {
        Cond::all(claim.site.loops.iter().flat_map(|&index| summary.loops[index].reached.clone()))
    };
    // Where unknown values are involved, some choice of them is taken to avoid the overflow.
    let claims = summary.claims.iter().filter(|claim| claim.kind == ClaimKind::NoOverflow);
    let mut violations: Vec<(&Claim, Cond)> = claims
        .map(|claim| (claim, Cond::all([!claim.holds, claim.site.path, reached(claim)])))
        .collect();
    violations.retain(|(_, violation)| !violation.uses().any(Uses::OPAQUE | Uses::MIRRORED));
    violations
}

/// Whether the assumption rules out none of `inputs`, which is from [`allowed_inputs`].
pub fn spares_all(summary: &Summary, inputs: &Query) -> bool {
    let is_refuted =
        |&(_, violation): &(_, Cond)| inputs.clone().and(vec![violation]).is_refuted(FUEL);
    violations(summary).iter().all(is_refuted)
}

/// The place of an overflow that some thread meets whatever the input. `inputs` is from [`allowed_inputs`].
pub fn unavoidable(summary: &Summary, mut inputs: Query) -> Option<Loc> {
    let violations = violations(summary);
    let asking = |violation: Cond| Query {
        goal: vec![violation],
        background: summary.inputs.constraints.clone(),
    };
    for &(claim, violation) in &violations {
        // The thread's coordinates alone overflow, so only a guard could spare it.
        let uses = claim.holds.uses();
        let is_closed =
            uses.any(Uses::THREAD | Uses::GROUP) && !uses.any(Uses::INPUT | Uses::LOOPS);
        if is_closed
            && matches!(
                asking(violation).and(inputs.goal.clone()).solve(FUEL),
                Answer::Satisfiable(_)
            )
        {
            return Some(claim.site.loc);
        }
    }
    // Proposes an input, finds a thread that overflows on it, and asks for an input that spares it.
    let mut culprit = None;
    for _ in 0..if violations.is_empty() { 0 } else { ROUNDS } {
        let mut model = match inputs.solve(FUEL) {
            Answer::Satisfiable(model) => model,
            Answer::Unsatisfiable => return culprit,
            Answer::Undecided => return None,
        };
        let mut fixed = Rewriter::replacing(
            summary.inputs.free.iter().map(|input| (input.term, model.value(input.term).into())),
        );
        let constraints: Vec<Cond> =
            summary.inputs.constraints.iter().map(|&cond| fixed.cond(cond)).collect();
        let (claim, violation, mut thread) =
            violations.iter().find_map(|&(claim, violation)| {
                let goal = vec![Some(fixed.cond(violation)).filter(|&cond| cond != Cond::FALSE)?];
                match (Query { goal, background: constraints.clone() }).solve(FUEL) {
                    Answer::Satisfiable(thread) => Some((claim, violation, thread)),
                    Answer::Unsatisfiable | Answer::Undecided => None,
                }
            })?;
        culprit = Some(claim.site.loc);
        let exists = Cond::all(summary.inputs.constraints.iter().copied());
        inputs.goal.push(!for_thread(violation & exists, &mut thread));
    }
    None
}

/// The condition for the thread and the iterations that the model names.
fn for_thread(cond: Cond, thread: &mut Model) -> Cond {
    let is_own = |term: &Term| {
        term.as_atom()
            .and_then(|atom| atom.symbol())
            .is_some_and(|symbol| matches!(symbol.role(), Role::Id | Role::Counter(_)))
    };
    let own = atoms_of(&[cond], &[]).into_iter().map(Term::from).filter(is_own);
    Rewriter::replacing(own.map(|term| (term, thread.value(term).into()))).cond(cond)
}
