//! Proof by execution: a clean run of a concrete launch, with all else unknown, is a proof.
//!
//! A scalar that the preconditions confine to a few values can be given each in turn. The kinds
//! that a run is poor at are left to the summary, where it has proved them.

use kp_exec::{End, Run};
use kp_ir::Op;
use kp_ir::analysis::reachable_insts;
use kp_launch::{Binding, Length, ParamId};
use kp_report::{Checks, Defect};

use crate::explain::Explanation;
use crate::obligation::Obligation;
use crate::runner::Runner;
use crate::subject::Subject;
use crate::summary::{ObjectId, Summary};
use crate::term::{Interval, atoms_of};

/// The most launches that one proof runs.
const MAX_CASES: i128 = 1024;
/// The least that a thread is taken to cost.
const STEPS_PER_THREAD: u64 = 16;

pub struct Execution<'a> {
    subject: Subject<'a>,
    runner: &'a Runner<'a>,
    explanation: &'a Explanation,
    /// Parameters to enumerate, each with every value that the preconditions allow.
    cases: Vec<(usize, Interval)>,
    /// The most steps that it has had; `None` if more would not help.
    spent: Option<u64>,
    /// The kinds that it has to rule out.
    checks: Checks,
}

impl<'a> Execution<'a> {
    pub fn new(subject: Subject<'a>, runner: &'a Runner<'a>, explanation: &'a Explanation) -> Self {
        let (spent, checks) = (is_possible(subject).then_some(0), subject.checks);
        Self { subject, runner, explanation, cases: Vec::new(), spent, checks }
    }

    /// Leaves out the kinds of which `summary` has refuted each obligation.
    ///
    /// That is sound if the run shows the summary to be right: it finds no race, and nothing but
    /// barriers of the group orders accesses, so that the summary's phases are the true ones.
    pub fn spare(&mut self, summary: &Summary, proved: Checks) {
        let Subject { module, kernel, checks, .. } = self.subject;
        if !is_possible(self.subject) || self.checks.without(proved) == self.checks {
            return;
        }
        let has_true_phases = checks.contains(Defect::Race)
            && checks.contains(Defect::Divergence)
            && !reachable_insts(module, kernel.function).any(|inst| {
                matches!(
                    inst.op,
                    Op::WarpBarrier { .. } | Op::NamedBarrier { .. } | Op::Pipeline(..)
                )
            });
        if (has_true_phases || !summary.presumes_race_freedom)
            && summary.accesses.iter().all(|access| access.object != ObjectId::UNKNOWN)
        {
            (self.checks, self.spent) = (self.checks.without(proved), Some(0));
        }
    }

    /// Chooses the scalars to enumerate: those with one value, and the few that matter.
    pub fn enumerate<'o>(&mut self, summary: &Summary, open: impl Iterator<Item = &'o Obligation>) {
        if self.spent != Some(0) {
            return;
        }
        let goals: Vec<_> = open.flat_map(|obligation| obligation.query.goal.clone()).collect();
        let atoms = atoms_of(&goals, &[]);
        let scalars = summary.inputs.scalars.iter().enumerate().filter_map(|(param, term)| {
            let term = (*term)?;
            let is_length =
                self.subject.setup.lengths().any(|it| it == Length::Param(ParamId(param)));
            let matters = is_length || term.as_atom().is_none_or(|atom| atoms.contains(&atom));
            matters.then(|| (param, term.range()))
        });
        self.cases = scalars.collect();
        self.cases.sort_by_key(|case| case.1.count());
        let mut total = 1i128;
        self.cases.retain(|case| {
            total = total.saturating_mul(case.1.count());
            total <= MAX_CASES
        });
    }

    /// `steps` bounds instructions times threads.
    pub fn proves(&mut self, steps: u64) -> bool {
        let count: i128 = self.cases.iter().map(|case| case.1.count()).product();
        let each = steps / count as u64;
        let sizes = self.subject.setup.grid.axes.map(|axis| axis.global_size().unwrap_or(u64::MAX));
        if sizes.into_iter().fold(STEPS_PER_THREAD, u64::saturating_mul) > each
            || self.spent.is_none_or(|spent| spent >= steps)
        {
            return false;
        }
        let mut setup = self.subject.setup.clone();
        let function = &self.subject.module.functions[self.subject.kernel.function];
        let mut has_finished = false;
        self.spent = None;
        for mut index in 0..count {
            for &(param, range) in &self.cases {
                let bits = (range.low + index % range.count()) as u64;
                setup.bindings[param] =
                    Binding::Bits(bits & function.type_of(function.params()[param]).mask());
                index /= range.count();
            }
            let Some(Run { end, .. }) = self.runner.run_with_unknowns(&setup, self.checks, each)
            else {
                return false;
            };
            self.explanation.note(|| format!("executed with unknown values: {end:?}"));
            match end {
                End::Finished => has_finished = true,
                // The verdict does not speak of these values.
                End::Excluded(_) => {}
                End::OutOfTime(_) => {
                    self.spent = Some(steps);
                    return false;
                }
                End::Undetermined { .. } | End::Refused(_) => return false,
            }
        }
        has_finished
    }
}

fn is_possible(subject: Subject<'_>) -> bool {
    subject.conditions.is_empty() && subject.setup.grid.is_concrete()
}
