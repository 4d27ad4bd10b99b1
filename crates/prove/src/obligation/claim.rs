//! Obligations on one thread: bounds, assertions, its masks, and that nothing unmodelled is reached.

use std::ops::ControlFlow;

use kp_report::{Defect, Goal};

use super::length::Lengths;
use super::ticket::Ceilings;
use super::{Obligation, Sink, differ, kinds, pair_background};
use crate::algebra::Query;
use crate::requires::limit;
use crate::subject::Subject;
use crate::summary::{Claim, ClaimKind, ObjectId, Summary};
use crate::term::{Cond, Level, Rewriter, Set, Uses};

/// Asks for a thread, or a pair of threads if the claim speaks of two, that violates a claim.
pub fn violation(summary: &Summary, claim: &Claim) -> Query {
    if !(claim.holds.uses() | claim.site.path.uses()).any(Uses::MIRRORED) {
        return summary.reaching(&claim.site, !claim.holds);
    }
    let distinct = differ(&summary.inputs, Level::Thread) | differ(&summary.inputs, Level::Group);
    let (own, mut mirror) =
        (summary.background(&claim.site), Rewriter::mirror(Level::Group, false));
    // The other thread need not be in the same iteration of a loop.
    let other: Vec<Cond> =
        own.iter().copied().filter(|cond| !cond.uses().any(Uses::LOOPS)).collect();
    let background = pair_background(summary, &own, &other, &mut mirror, false);
    Query { goal: vec![!claim.holds, claim.site.path, distinct], background }
}

/// The obligations about `defect`; with `None`, those about unmodelled constructs.
pub fn generate(
    summary: &Summary,
    subject: Subject<'_>,
    defect: Option<Defect>,
    sink: &mut dyn Sink,
) -> ControlFlow<()> {
    let (mut seen, mut ceilings) = (Set::default(), Ceilings::default());
    let lengths = (defect == Some(Defect::Bounds)).then(|| Lengths::of(summary));
    for claim in &summary.claims {
        let ClaimKind::Required(requirement) = &claim.kind else { continue };
        let (kind, goal) = kinds::requirement(requirement, subject.place(claim.site.loc));
        if kind != defect {
            continue;
        }
        // An equal claim further on only has more facts to go by.
        if seen.insert((claim.holds, claim.site.path, claim.site.loops.clone())) {
            let holds = lengths.as_ref().map_or(claim.holds, |it| it.left_of(summary, claim));
            let mut query = match holds == claim.holds {
                true => violation(summary, claim),
                false => summary.reaching(&claim.site, !holds),
            };
            query.background.extend(ceilings.lemmas(summary, subject, claim, sink));
            if kind == Some(Defect::Overflow) && limit::spares(summary, subject, &query, sink) {
                continue;
            }
            let spans_groups = query.goal.len() > 2;
            sink.settle(Obligation {
                spans_groups,
                ..Obligation::new(
                    defect,
                    goal,
                    if defect.is_some() { claim.site.path } else { Cond::TRUE },
                    query,
                )
            })?;
        }
    }
    let strays = summary.accesses.iter().filter(|access| access.object == ObjectId::UNKNOWN);
    for access in strays.filter(|_| defect.is_none()) {
        let goal = Goal::KnownPointer { at: subject.place(access.site.loc) };
        sink.settle(Obligation::new(
            None,
            goal,
            Cond::TRUE,
            summary.reaching(&access.site, Cond::TRUE),
        ))?;
    }
    ControlFlow::Continue(())
}
