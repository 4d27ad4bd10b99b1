//! Conditions under which a kernel that is not proved would be.

mod layout;
mod remedy;

use std::time::{Duration, Instant};

use kp_ir::expr::Expr;
use kp_report::{Advice, Unproved};

use crate::Decision;
use crate::explain::Explanation;
use crate::ladder::{Outcome, Yield, climb, plan};
use crate::smt::Solver;
use crate::subject::Subject;
use crate::summary::Condition;
use crate::witness::Sought;
pub use remedy::Hints;

/// The most proofs that are tried in search of sufficient conditions, and the time for all of them.
const MAX_PROOFS: usize = 10;
const PATIENCE: Duration = Duration::from_secs(2);
/// More sets of conditions than this are no advice.
const MAX_REMEDIES: usize = 5;

/// Adds conditions one by one, each for the first obligation that those before it leave open.
struct Search<'a, 's> {
    subject: Subject<'a>,
    solver: &'s mut Solver,
    proofs: usize,
    /// The free scalars that the first obstacle depends on.
    scalars: Option<Vec<Expr>>,
}

impl Search<'_, '_> {
    /// Conditions beyond `given` under which the kernel is proved, with those given.
    fn extend(&mut self, given: &[(Condition, Vec<Expr>)], remedies: usize) -> Option<Expr> {
        self.proofs += 1;
        if self.proofs > MAX_PROOFS || remedies > MAX_REMEDIES || self.subject.budget.is_late() {
            return None;
        }
        let conditions: Vec<Condition> = given.iter().map(|each| each.0).collect();
        let subject = Subject { conditions: &conditions, ..self.subject };
        let Yield { outcome, hints, .. } =
            climb(subject, &plan::ADVICE, Sought::Any, self.solver, &Explanation::default());
        if let Outcome::Proved(_) = outcome {
            return Expr::all(given.iter().flat_map(|each| each.1.clone()));
        }
        self.scalars.get_or_insert(hints.scalars);
        hints.remedies.into_iter().find_map(|remedy| {
            let is_kept =
                |old: &&(Condition, Vec<Expr>)| !remedy.iter().any(|new| new.0.supersedes(old.0));
            let kept: Vec<_> = given.iter().filter(is_kept).cloned().collect();
            self.extend(&[kept, remedy].concat(), remedies + 1)
        })
    }
}

/// Returns a condition under which the kernel is proved, and adds it to an `unknown`'s reason.
pub fn advise(
    mut subject: Subject<'_>,
    solver: &mut Solver,
    decision: &mut Decision,
) -> Option<Expr> {
    let is_open = !subject.setup.grid.is_concrete()
        || subject.setup.bindings.contains(&kp_launch::Binding::Free);
    (is_open && matches!(decision, Decision::Open(_) | Decision::Refuted { .. })).then_some(())?;
    subject.budget.deadline = subject.budget.deadline.min(Instant::now() + PATIENCE);
    let mut search = Search { subject, solver, proofs: 0, scalars: None };
    let sufficient = search.extend(&[], 0);
    let show = |expr: &Expr| expr.display(subject.kernel, &subject.module.target).to_string();
    let advice = match (&sufficient, &search.scalars.unwrap_or_default()[..]) {
        (Some(condition), _) => Some(Advice::Assume(show(condition))),
        (None, []) => None,
        (None, scalars) => Some(Advice::Constrain(scalars.iter().map(show).collect())),
    };
    if let (Decision::Open(reason), Some(advice)) = (decision, advice) {
        *reason = Unproved::Advised { reason: Box::new(reason.clone()), advice };
    }
    sufficient
}
