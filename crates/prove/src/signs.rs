//! Proof by cases on the signs of the arguments that a kernel divides by.
//!
//! C's division rounds toward zero, so each quotient is a choice between several terms. With the
//! signs fixed, the choices fold away while the summary is made.

use crate::attempt::{Attempts, Outcome};
use crate::ladder::Rungs;
use crate::summary::{Condition, Inputs, Subject};
use crate::term::{AtomNode, Cond, Term, atoms_of};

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
/// left, whose findings `rungs` gets. The case in which all are positive comes first.
pub fn settle_by_cases(rungs: &mut Rungs<'_, '_>, inputs: &[usize]) -> Outcome {
    let (subject, mut assumptions) = (rungs.subject, None::<Vec<kp_report::Premise>>);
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
        let mut attempts = Attempts::new(subject, rungs.checks, rungs.solver, rungs.aim);
        attempts.witnesses().log = rungs.witnesses.log.take();
        let outcome = attempts.run();
        rungs.witnesses.log = attempts.witnesses().log.take();
        rungs.witnesses.shown.append(&mut attempts.witnesses().shown);
        match outcome {
            Outcome::Proved(more) => {
                let all = assumptions.get_or_insert_default();
                all.extend(more.into_iter().filter(|each| !all.contains(each)).collect::<Vec<_>>());
            }
            Outcome::Contradiction => {}
            Outcome::Vacuous(reason) => return Outcome::Open(Some(reason)),
            open @ Outcome::Open(_) => return open,
        }
    }
    assumptions.map_or(Outcome::Contradiction, Outcome::Proved)
}
