//! The kinds of `unknown`, by names that scripts and tests can rely on.

use serde::{Deserialize, Serialize};

/// The kind of obstacle behind an `unknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The time limit was reached.
    Timeout,
    /// The memory budget was used up.
    Memory,
    /// Z3 crashed, or gave an answer that could not be read.
    SolverFault,
    /// The kernel has more steps or obligations than the prover takes on.
    TooLarge,
    /// A thread may reach a construct that has no model.
    Unmodelled,
    /// The answer depends on a value that the prover does not follow.
    Untracked,
    /// No solver decides the arithmetic.
    Arithmetic,
    /// A solver proposes a defect, but the executor does not show it.
    NoReplay,
    /// No group size was given, and only some show a defect.
    GroupSize,
    /// Some thread of the launch overflows, whatever the input.
    Overflow,
    /// A guard is missing, unless the caller pads a buffer to whole blocks.
    Padding,
    /// No input was found on which every thread meets the preconditions.
    Precondition,
    /// The answer depends on a launch in the host code that was not followed.
    HostCode,
    /// A kernel template has no instance.
    Uninstantiated,
    /// A check of a binary or a driver cannot tell.
    Inconclusive,
    /// kernelproof itself failed.
    Bug,
    /// A stored report gives none, or one of a later release.
    #[serde(other)]
    Unstated,
}

impl Cause {
    /// The name in reports and tests. It does not change from one release to the next.
    pub fn name(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Memory => "memory",
            Self::SolverFault => "solver-fault",
            Self::TooLarge => "too-large",
            Self::Unmodelled => "unmodelled",
            Self::Untracked => "untracked",
            Self::Arithmetic => "arithmetic",
            Self::NoReplay => "no-replay",
            Self::GroupSize => "group-size",
            Self::Overflow => "overflow",
            Self::Padding => "padding",
            Self::Precondition => "precondition",
            Self::HostCode => "host-code",
            Self::Uninstantiated => "uninstantiated",
            Self::Inconclusive => "inconclusive",
            Self::Bug => "bug",
            Self::Unstated => "unstated",
        }
    }

    /// Whether another try on the same input could end otherwise.
    pub fn is_transient(self) -> bool {
        match self {
            Self::Timeout | Self::Memory | Self::SolverFault | Self::Bug => true,
            Self::TooLarge
            | Self::Unmodelled
            | Self::Untracked
            | Self::Arithmetic
            | Self::NoReplay
            | Self::GroupSize
            | Self::Overflow
            | Self::Padding
            | Self::Precondition
            | Self::HostCode
            | Self::Uninstantiated
            | Self::Inconclusive
            | Self::Unstated => false,
        }
    }
}
