//! How each kind of defect is proved absent.
//!
//! To decide a new kind, let the walk record a [`Requirement`] wherever a thread can cause it, give
//! that its row in [`requirement`], and give the kind its row in [`method`].

use std::ops::ControlFlow;

use kp_report::{Checks, Defect, Goal, Location};

use super::{Sink, divergence, race, unset};
use crate::subject::Subject;
use crate::summary::{Requirement, Summary};

/// Generates the obligations on pairs of threads for one kind.
pub type Pairs = fn(&Summary, Subject<'_>, &mut dyn Sink) -> ControlFlow<()>;

/// A kind is absent if each of its requirements holds in every thread, and this holds too.
pub struct Method {
    pub pairs: Option<Pairs>,
    /// The kinds whose `pairs` must be proved too, even if the user has not asked for them.
    pub rests_on: &'static [Defect],
}

/// A run with unknown values loses track of these more easily than a summary does.
pub const HARD_TO_EXECUTE: Checks =
    Checks::NONE.with(Defect::Uninitialized).with(Defect::Misaligned);

/// `None` if the prover does not decide the kind.
pub fn method(defect: Defect) -> Option<Method> {
    match defect {
        // Phases order accesses only if all threads pass the same barriers.
        Defect::Race => {
            Some(Method { pairs: Some(race::generate), rests_on: &[Defect::Divergence] })
        }
        // The summary tells whether that rests on there being no race.
        Defect::Uninitialized => Some(Method { pairs: Some(unset::generate), rests_on: &[] }),
        Defect::Divergence => Some(Method { pairs: Some(divergence::generate), rests_on: &[] }),
        Defect::Bounds
        | Defect::Assert
        | Defect::Overflow
        | Defect::Misaligned
        | Defect::Dangling
        | Defect::Deadlock
        | Defect::Launch => Some(Method { pairs: None, rests_on: &[] }),
        Defect::Division | Defect::Conversion | Defect::Mismatch | Defect::Api => None,
    }
}

/// The defect that breaks a requirement, or `None` if breaking it only voids the proof; and the
/// requirement as a user reads it.
pub fn requirement(requirement: &Requirement, at: Location) -> (Option<Defect>, Goal) {
    match requirement.clone() {
        Requirement::Assertion => (Some(Defect::Assert), Goal::Assertion { at }),
        Requirement::InBounds(object) => (Some(Defect::Bounds), Goal::InBounds { object, at }),
        Requirement::Sized(object) => (Some(Defect::Bounds), Goal::InLostBounds { object, at }),
        Requirement::NoOverflow => (Some(Defect::Overflow), Goal::NoOverflow { at }),
        Requirement::Aligned(object, bytes) => {
            (Some(Defect::Misaligned), Goal::Aligned { object, bytes, at })
        }
        // No run shows this, since the executor aligns every variable.
        Requirement::StartAligned(object, bytes) => {
            (Some(Defect::Misaligned), Goal::StartAligned { object, bytes, at })
        }
        Requirement::Alive(object) => (Some(Defect::Dangling), Goal::Alive { object, at }),
        Requirement::OnDevice(object) => (Some(Defect::Launch), Goal::OnDevice { object, at }),
        Requirement::InOwnMask => (Some(Defect::Divergence), Goal::InOwnMask { at }),
        Requirement::WaitEnds => (Some(Defect::Deadlock), Goal::WaitEnds { at }),
        Requirement::Unreached(construct) => (None, Goal::Unreached { construct, at }),
    }
}

pub fn each(checks: Checks) -> impl Iterator<Item = Defect> {
    Defect::NAMES.into_iter().map(|(defect, _)| defect).filter(move |&it| checks.contains(it))
}

/// The generators that `checks` needs, each once and after those that it rests on.
pub fn pairs(checks: Checks) -> Vec<(Defect, Pairs)> {
    fn add(defect: Defect, all: &mut Vec<(Defect, Pairs)>) {
        let Some(Method { pairs, rests_on }) = method(defect) else { return };
        rests_on.iter().for_each(|&other| add(other, all));
        let is_new = all.iter().all(|known| known.0 != defect);
        all.extend(pairs.filter(|_| is_new).map(|pairs| (defect, pairs)));
    }

    let mut all = Vec::new();
    each(checks).for_each(|defect| add(defect, &mut all));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kinds_with_a_method_are_those_that_verify_offers() {
        for defect in each(Checks::ALL) {
            assert_eq!(method(defect).is_some(), Checks::PROVABLE.contains(defect), "{defect:?}");
        }
    }

    #[test]
    fn races_are_proved_after_divergence_even_if_that_is_not_checked() {
        for checks in [Checks::NONE.with(Defect::Race), Checks::PROVABLE.without(HARD_TO_EXECUTE)] {
            let kinds: Vec<_> = pairs(checks).into_iter().map(|(defect, _)| defect).collect();
            assert_eq!(kinds, [Defect::Divergence, Defect::Race]);
        }
    }
}
