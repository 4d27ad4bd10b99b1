//! The prover's way to the executor.

use std::cell::OnceCell;

use kp_exec::{Program, Run};
use kp_launch::{Setup, Witness};
use kp_report::Checks;

use crate::subject::Subject;

/// Lays the kernel out when it is first run, which most proofs never need.
pub struct Runner<'a> {
    subject: Subject<'a>,
    program: OnceCell<Program<'a>>,
}

impl<'a> Runner<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        Self { subject, program: OnceCell::new() }
    }

    /// `steps` bounds instructions times threads.
    pub fn replay(&self, witness: &Witness, checks: Checks, steps: u64) -> Run {
        self.program().replay(self.subject.setup, witness, &self.options(checks, steps))
    }

    /// Runs all of `setup`, with what it leaves open unknown.
    pub fn run_with_unknowns(&self, setup: &Setup, steps: u64) -> Run {
        self.program().run_with_unknowns(setup, &self.options(self.subject.checks, steps))
    }

    fn program(&self) -> &Program<'a> {
        self.program.get_or_init(|| Program::new(self.subject.module, self.subject.kernel))
    }

    fn options(&self, checks: Checks, steps: u64) -> kp_exec::Options {
        let Subject { semantics, budget, .. } = self.subject;
        let (deadline, max_steps) = (Some(budget.deadline), Some(steps));
        kp_exec::Options { checks, semantics, deadline, max_steps, jobs: 1 }
    }
}
