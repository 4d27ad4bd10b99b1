//! What to tell a user whose kernel is not proved: the obstacle, and conditions that remove it.

use std::time::{Duration, Instant};

use kp_report::{Advice, Checks, Obstacle, Unproved};

use crate::Decision;
use crate::attempt::{Attempts, Outcome};
use crate::ladder::{Aim, Open};
use crate::obligation::Obligation;
use crate::remedy::Hints;
use crate::smt::Solver;
use crate::summary::{Condition, Subject};
use crate::term::{Role, atoms_of};

/// The most proofs that are tried in search of sufficient conditions, and the time for all of them.
const MAX_PROOFS: usize = 10;
const PATIENCE: Duration = Duration::from_secs(2);
/// More sets of conditions than this are no advice.
const MAX_REMEDIES: usize = 5;

/// Says what could not be shown, and what stood in the way.
pub fn reason(open: &Open) -> Unproved {
    let Obligation { goal, query, concern, .. } = &open.obligation;
    let mut symbols = atoms_of(&query.goal, &[]).into_iter().filter_map(|atom| atom.symbol());
    let untracked = symbols.find(|symbol| {
        matches!(symbol.role(), Role::Opaque | Role::Contents { is_initial: false, .. })
    });
    let obstacle = match untracked {
        _ if concern.is_none() => Obstacle::Unmodelled,
        _ if !open.is_satisfiable => Obstacle::Arithmetic,
        Some(symbol) => Obstacle::Untracked(symbol.name()),
        None if open.obligation.wrapping().next().is_some() => Obstacle::WrapAround,
        None => Obstacle::NoReplay,
    };
    Unproved::Open { goal: goal.clone(), obstacle }
}

/// Adds conditions one by one, each for the first obligation that those before it leave open.
struct Search<'a, 's> {
    subject: Subject<'a>,
    checks: Checks,
    solver: &'s mut Solver,
    proofs: usize,
    /// The free scalars that the first obstacle depends on.
    scalars: Option<Vec<String>>,
}

impl Search<'_, '_> {
    /// Conditions beyond `given` under which the kernel is proved, as text.
    fn extend(&mut self, given: &[(Condition, String)], remedies: usize) -> Option<String> {
        self.proofs += 1;
        if self.proofs > MAX_PROOFS
            || remedies > MAX_REMEDIES
            || Instant::now() >= self.subject.deadline
        {
            return None;
        }
        let conditions: Vec<Condition> = given.iter().map(|each| each.0).collect();
        let mut attempts = Attempts::new(
            Subject { conditions: &conditions, ..self.subject },
            self.checks,
            self.solver,
            Aim::Proof,
        );
        attempts.hints = Some(Hints::default());
        if let Outcome::Proved(_) = attempts.run() {
            let texts: Vec<&str> = given.iter().map(|each| each.1.as_str()).collect();
            return (!given.is_empty()).then(|| texts.join(" && "));
        }
        let hints = attempts.hints?;
        self.scalars.get_or_insert(hints.scalars);
        hints.remedies.into_iter().find_map(|remedy| {
            let is_kept =
                |old: &&(Condition, String)| !remedy.iter().any(|new| new.0.supersedes(old.0));
            let kept: Vec<_> = given.iter().filter(is_kept).cloned().collect();
            self.extend(&[kept, remedy].concat(), remedies + 1)
        })
    }
}

/// Returns a condition under which the kernel is proved, and adds it to an `unknown`'s reason.
pub fn advise(
    subject: Subject<'_>,
    checks: Checks,
    solver: &mut Solver,
    decision: &mut Decision,
) -> Option<String> {
    let is_open = !subject.setup.grid.is_concrete()
        || subject.setup.bindings.contains(&kp_launch::Binding::Free);
    (is_open && matches!(decision, Decision::Open(_) | Decision::Refuted { .. })).then_some(())?;
    let subject = Subject { deadline: subject.deadline.min(Instant::now() + PATIENCE), ..subject };
    let mut search = Search { subject, checks, solver, proofs: 0, scalars: None };
    let sufficient = search.extend(&[], 0);
    let scalars = search.scalars.filter(|scalars| !scalars.is_empty());
    let advice = sufficient.clone().map(Advice::Assume).or(scalars.map(Advice::Constrain));
    if let (Decision::Open(reason), Some(advice)) = (decision, advice) {
        *reason = Unproved::Advised { reason: Box::new(reason.clone()), advice };
    }
    sufficient
}
