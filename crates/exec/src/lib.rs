//! Runs a launch on the CPU, a group at a time, with checks as observers.

use std::time::Instant;

use kp_ir::{Kernel, Loc, Module};
use kp_launch::{Semantics, Setup, Witness};
use kp_report::{Checks, Finding};

/// A kernel prepared for running, on any number of launches.
pub struct Program<'m> {
    pub module: &'m Module,
    pub kernel: &'m Kernel,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub checks: Checks,
    pub semantics: Semantics,
    pub deadline: Option<Instant>,
    /// A bound on the work that does not depend on the machine: instructions times threads.
    pub max_steps: Option<u64>,
    /// Threads to run groups on.
    pub jobs: usize,
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Finished,
    /// The deadline or `max_steps` was reached.
    OutOfTime(Loc),
    /// The launch is not one that the verdict speaks of: an assumption is false or, in a replay, a
    /// signed operation that feeds an address or a branch overflowed.
    Excluded(Loc),
    /// What happens next depends on something that has no model or no known value.
    Undetermined {
        loc: Loc,
        what: String,
    },
    /// The launch cannot be run, for this reason.
    Refused(String),
}

#[derive(Clone, Debug)]
pub struct Run {
    pub end: End,
    /// Each stands on its own, however the run ended, unless it ended as `Excluded`.
    pub findings: Vec<Finding>,
    /// What the kernel printed.
    pub output: String,
    /// The final contents of each buffer of known size.
    pub buffers: Vec<Option<Vec<u8>>>,
}

impl<'m> Program<'m> {
    pub fn new(module: &'m Module, kernel: &'m Kernel) -> Self {
        Self { module, kernel }
    }

    /// Runs a whole concrete launch.
    pub fn run(&self, _setup: &Setup, _options: &Options) -> Run {
        refused()
    }

    /// Runs the groups that `witness` names, on `setup` as the witness completes it.
    pub fn replay(&self, _setup: &Setup, _witness: &Witness, _options: &Options) -> Run {
        refused()
    }

    /// Runs a concrete grid with free scalars and arbitrary memory left unknown. If it finishes
    /// with no finding, no value of those can cause a defect of the kinds checked.
    pub fn run_with_unknowns(&self, _setup: &Setup, _options: &Options) -> Run {
        refused()
    }
}

fn refused() -> Run {
    let end = End::Refused("the executor is not built yet".into());
    Run { end, findings: Vec::new(), output: String::new(), buffers: Vec::new() }
}
