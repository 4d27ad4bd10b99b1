//! Proof by cases on the signs of the arguments that a kernel divides by.
//!
//! C's division rounds toward zero, so each quotient is a choice between several terms. With the
//! signs fixed, the choices fold away while the summary is made.

use std::collections::BTreeSet;

use super::{Doubt, Outcome, Yield, climb, plan};
use crate::explain::Explanation;
use crate::smt::Solver;
use crate::subject::Subject;
use crate::summary::{Condition, Inputs};
use crate::term::{AtomNode, Cond, Term, atoms_of};
use crate::witness::Sought;

/// With more, there are too many cases.
pub const MAX_DIVISORS: usize = 6;

/// The free inputs of either sign that the conditions divide by.
pub fn divisors(inputs: &Inputs, conds: &[Cond]) -> Vec<usize> {
    let divisors = atoms_of(conds, &[]).into_iter().filter_map(|atom| match *atom.node() {
        AtomNode::Div(_, divisor) | AtomNode::Mod(_, divisor) => Some(divisor),
        _ => None,
    });
    let atoms = atoms_of(&[], &divisors.collect::<Vec<Term>>());
    let is_signed_divisor = |term: Term| {
        term.range().low < 0 && term.as_atom().is_some_and(|atom| atoms.contains(&atom))
    };
    (0..inputs.free.len()).filter(|&index| is_signed_divisor(inputs.free[index].term)).collect()
}

/// A proof, if each case has one or has no input. Otherwise the outcome of the first case that is
/// left, with its findings. The case in which all are positive comes first.
pub fn by_cases(
    subject: Subject<'_>,
    inputs: &[usize],
    solver: &mut Solver,
    explanation: &Explanation,
) -> Yield {
    let mut premises = None::<BTreeSet<_>>;
    for case in 0..3usize.pow(inputs.len() as u32) {
        let signs = inputs.iter().zip(0..).map(|(&input, digit)| {
            [
                Condition::AtLeast(input, 1),
                Condition::Equals(input, 0),
                Condition::AtMost(input, -1),
            ][case / 3usize.pow(digit) % 3]
        });
        let conditions: Vec<Condition> = subject.conditions.iter().copied().chain(signs).collect();
        let subject = Subject { conditions: &conditions, ..subject };
        let found = climb(subject, &plan::SIGN_CASE, Sought::Any, solver, explanation);
        match found.outcome {
            Outcome::Open(_) => return found,
            _ if !found.shown.is_empty() => return found,
            Outcome::Proved(more) => premises.get_or_insert_default().extend(more),
            Outcome::Contradiction => {}
            Outcome::Vacuous(reason) => {
                let outcome = Outcome::Open(Doubt { reason: Some(reason), shortage: None });
                return Yield { outcome, ..found };
            }
        }
    }
    let proof = premises.map(|premises| Outcome::Proved(premises.into_iter().collect()));
    Yield {
        outcome: proof.unwrap_or(Outcome::Contradiction),
        shown: Vec::new(),
        hints: Default::default(),
    }
}
