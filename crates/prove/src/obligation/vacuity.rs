//! Checks that what a proof assumes leaves something to prove.
//!
//! Preconditions, and the assumption that signed operations which steer do not overflow, may rule
//! out inputs but not threads: there must be an input for which every thread meets them.

use kp_report::Unproved;

use crate::algebra::{Answer, Query};
use crate::smt::{Solver, Theory};
use crate::subject::Subject;
use crate::summary::{Assumption, Claim, ClaimKind, Summary};
use crate::term::{Atom, Cond, Level, Model, Rewriter, Role, Term, Uses, atoms_of};

const FUEL: u64 = 100_000;
const SOLVER_EFFORT: u64 = 20_000_000;
const ROUNDS: usize = 6;

/// An assumption, and the condition on which a thread violates it.
type Violation<'s> = (&'s Claim, Cond);

/// Asks for an input that satisfies the preconditions in some thread. `None` if there is certainly none.
pub fn allowed_inputs(summary: &Summary) -> Option<Query> {
    let single = summary.preconditions.iter().filter(|cond| !cond.uses().any(Uses::MIRRORED));
    let goal = single.chain(&summary.inputs.tight_limits).copied().collect();
    let query = Query { goal, background: summary.inputs.constraints.clone() };
    (query.goal.is_empty() || !query.is_refuted(FUEL)).then_some(query)
}

/// Why a proof may say nothing.
pub enum Vacuity {
    Contradiction,
    Suspected(Unproved),
}

/// `inputs` is from [`allowed_inputs`].
pub fn check(
    summary: &Summary,
    subject: Subject<'_>,
    inputs: Query,
    solver: &mut Solver,
) -> Option<Vacuity> {
    if !inputs.goal.is_empty()
        && matches!(inputs.solve(FUEL), Answer::Undecided)
        && inputs.sample(FUEL).is_none()
    {
        match solver.solve(&inputs, Theory::BitVectors, SOLVER_EFFORT, subject.budget) {
            Answer::Satisfiable(_) => {}
            Answer::Unsatisfiable => return Some(Vacuity::Contradiction),
            Answer::Undecided => return Some(Vacuity::Suspected(Unproved::NoInput)),
        }
    }
    let claim = unavoidable(summary, inputs)?;
    let at = subject.place(claim.site.loc);
    Some(Vacuity::Suspected(match claim.assumption()? {
        Assumption::Precondition => Unproved::BrokenPrecondition { at },
        Assumption::NarrowFactor => Unproved::WideFactor { at },
        Assumption::NoOverflow => Unproved::Overflow { at },
    }))
}

fn violations(summary: &Summary) -> Vec<Violation<'_>> {
    let reached = |claim: &Claim| {
        Cond::all(claim.site.loops.iter().flat_map(|&index| summary.loops[index].reached.clone()))
    };
    let assumed = summary.claims.iter().filter(|claim| claim.assumption().is_some());
    let violations =
        assumed.map(|claim| (claim, Cond::all([!claim.holds, claim.site.path, reached(claim)])));
    violations.filter(|violation| !violation.1.uses().any(Uses::MIRRORED)).collect()
}

/// Whether the condition depends only on coordinates, counters and what all threads share.
fn is_determined(cond: Cond) -> bool {
    let is_shared = |atom: &Atom| {
        atom.symbol().is_none_or(|symbol| {
            symbol.level() == Level::Launch || matches!(symbol.role(), Role::Id)
        })
    };
    !cond.uses().any(Uses::OPAQUE) || atoms_of(&[cond], &[]).iter().all(is_shared)
}

/// Whether no overflow rules out any of `inputs`, which is from [`allowed_inputs`].
pub fn spares_all(summary: &Summary, inputs: &Query) -> bool {
    let overflows = violations(summary)
        .into_iter()
        .filter(|(claim, _)| claim.kind != ClaimKind::Assumed(Assumption::Precondition));
    overflows
        .filter(|each| is_determined(each.1))
        .all(|(_, violation)| inputs.and([violation]).is_refuted(FUEL))
}

/// An assumption that some thread violates whatever the input. `inputs` is from [`allowed_inputs`].
fn unavoidable(summary: &Summary, mut inputs: Query) -> Option<&Claim> {
    let mut violations = violations(summary);
    for &(claim, violation) in violations
        .iter()
        .filter(|(claim, _)| claim.kind == ClaimKind::Assumed(Assumption::NoOverflow))
    {
        // The thread's coordinates alone overflow, at once, so only a guard could spare it.
        let mut at_first = Rewriter::replacing(
            summary.counters(&claim.site).into_iter().map(|counter| (counter, Term::ZERO)),
        );
        let (uses, violation) = (at_first.cond(claim.holds).uses(), at_first.cond(violation));
        let is_closed =
            uses.any(Uses::THREAD | Uses::GROUP) && !uses.any(Uses::INPUT | Uses::OPAQUE);
        if is_closed && matches!(inputs.and([violation]).solve(FUEL), Answer::Satisfiable(_)) {
            return Some(claim);
        }
    }
    // Where a thread has unknown values of its own, some choice of them is taken to spare it.
    violations.retain(|violation| is_determined(violation.1));
    let mut spared = at_corners(summary, &violations);
    inputs.background.extend(spared.iter().map(|each| each.1));
    violations.retain(|violation| !violation.1.uses().any(Uses::OPAQUE));
    // Proposes an input, finds a thread that violates something, and asks for an input that spares it.
    for _ in 0..if violations.is_empty() && spared.is_empty() { 0 } else { ROUNDS } {
        let mut model = match inputs.solve(FUEL) {
            Answer::Satisfiable(model) => model,
            Answer::Unsatisfiable => return culprit(inputs, &spared),
            Answer::Undecided => return None,
        };
        let (claim, violation, mut thread) = violated(summary, &violations, &mut model)?;
        let exists = Cond::all(summary.inputs.constraints.iter().copied());
        spared.push((claim, !for_thread(violation & exists, |own| thread.value(own).into())));
        inputs.background.extend(spared.last().map(|each| each.1));
    }
    None
}

/// What it takes to spare the launch's first thread and its last, in the first iteration of each loop.
fn at_corners<'s>(summary: &Summary, violations: &[Violation<'s>]) -> Vec<(&'s Claim, Cond)> {
    let last = |own: Term| {
        let ends = summary.inputs.dimensions.iter().flat_map(|each| {
            let group = each.num_groups - 1;
            [
                (each.group_id, group),
                (each.local_id, each.global_size - group * each.local_size - 1),
            ]
        });
        ends.filter(|end| end.0 == own).fold(Term::ZERO, |_, end| end.1)
    };
    let corners = violations.iter().flat_map(|&(claim, cond)| {
        [for_thread(cond, |_| Term::ZERO), for_thread(cond, last)].map(|cond| (claim, !cond))
    });
    corners.filter(|each| each.1 != Cond::TRUE).collect()
}

/// The assumption whose instance first makes the inputs impossible. The instances end its background.
fn culprit<'s>(mut inputs: Query, spared: &[(&'s Claim, Cond)]) -> Option<&'s Claim> {
    inputs.background.truncate(inputs.background.len() - spared.len());
    let first = spared.iter().find(|each| {
        inputs.background.push(each.1);
        inputs.is_refuted(FUEL)
    });
    first.or(spared.last()).map(|each| each.0)
}

/// A thread that violates something on the model's input.
fn violated<'s>(
    summary: &Summary,
    violations: &[Violation<'s>],
    input: &mut Model,
) -> Option<(&'s Claim, Cond, Box<Model>)> {
    let mut fixed = Rewriter::replacing(
        summary.inputs.free.iter().map(|each| (each.term, input.value(each.term).into())),
    );
    let constraints: Vec<Cond> =
        summary.inputs.constraints.iter().map(|&cond| fixed.cond(cond)).collect();
    violations.iter().find_map(|&(claim, violation)| {
        let goal = vec![Some(fixed.cond(violation)).filter(|&cond| cond != Cond::FALSE)?];
        match (Query { goal, background: constraints.clone() }).solve(FUEL) {
            Answer::Satisfiable(thread) => Some((claim, violation, thread)),
            Answer::Unsatisfiable | Answer::Undecided => None,
        }
    })
}

/// The condition with each coordinate and counter replaced.
fn for_thread(cond: Cond, mut value: impl FnMut(Term) -> Term) -> Cond {
    let is_own = |atom: &Atom| {
        atom.symbol().is_some_and(|symbol| matches!(symbol.role(), Role::Id | Role::Counter(_)))
    };
    let own = atoms_of(&[cond], &[]).into_iter().filter(is_own).map(Term::from);
    Rewriter::replacing(own.map(|term| (term, value(term)))).cond(cond)
}
