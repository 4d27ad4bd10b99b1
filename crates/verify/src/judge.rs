//! Puts one kernel and launch before the prover, and makes a result of what that decides.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use kp_host::HostLaunch;
use kp_ir::analysis::slice;
use kp_ir::{Kernel, Module, expr};
use kp_launch::{Bound, Launch, Purpose, Setup};
use kp_project::Acceptance;
use kp_prove::{Conclusion, Decision, Options, Solver};
use kp_report::{Assumption, Checks, Defect, Doubt, Evidence, Kind, Outcome, Reason, Verdict};
use rayon::prelude::*;

use crate::plan::Plan;
use crate::{Job, Settings, Verifier, acceptances, doubts, proofs, replay};

thread_local! {
    /// Each worker keeps its Z3 from one kernel to the next.
    static SOLVER: RefCell<Option<Solver>> = const { RefCell::new(None) };
}

/// A kernel with a launch bound to it.
pub struct Subject<'a> {
    /// Only the kernel, and without the preconditions of the launch, as `run` will have it.
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    /// What picks the kernel out of its file, and whether the file has others.
    pub name: (&'a str, bool),
    pub launch: &'a Launch,
    pub host: Option<&'a HostLaunch>,
    pub setup: &'a Setup,
    pub settings: Settings,
}

/// Why a launch gets no result of the prover's.
enum NoResult {
    /// No input meets its preconditions.
    Void,
    Verdict(Verdict),
}

impl From<kp_launch::Error> for NoResult {
    fn from(error: kp_launch::Error) -> Self {
        Self::Verdict(Verdict::unusable(error))
    }
}

impl Job<'_> {
    /// A result for each of the plan's launches.
    pub(crate) fn judge(&self, plan: &Plan) -> Vec<Outcome> {
        let each = plan.from_host.par_iter().with_max_len(1);
        let outcomes: Vec<_> = each.filter_map(|host| self.host_launch(plan, host)).collect();
        if outcomes.is_empty() { vec![self.launch(plan, None).0] } else { outcomes }
    }

    /// `None` for a launch on a path that is never taken, or a safe one that may never be made.
    fn host_launch(&self, plan: &Plan, host: &HostLaunch) -> Option<Outcome> {
        let (outcome, is_void) = self.launch(plan, Some(host));
        if is_void && !host.launch.known.facts.is_empty() {
            // Only if the certain facts contradict each other is the path never taken.
            let mut wider = host.clone();
            wider.launch.known.facts.retain(|fact| !host.tentative.contains(fact));
            let (outcome, is_void) = self.launch(plan, Some(&wider));
            doubts::conjectured((!is_void).then_some(outcome)?, Doubt::BeyondLimits)
        } else if host.is_conjectured {
            doubts::conjectured(outcome, Doubt::OtherFiles)
        } else {
            Some(outcome)
        }
    }

    /// The result, and whether it only says that no input meets the preconditions.
    fn launch(&self, plan: &Plan, host: Option<&HostLaunch>) -> (Outcome, bool) {
        let is_void = Cell::new(false);
        let outcome = plan.variant.check("prove", || {
            plan.check()?;
            let accepted = acceptances(plan.guidance, &plan.variant.kernel.name);
            let checks = self.verifier.settings.checks;
            self.accepting(plan, host, checks, &accepted).map_err(|none| match none {
                NoResult::Verdict(verdict) => verdict,
                NoResult::Void => {
                    is_void.set(true);
                    Verdict::unusable(kp_launch::Error::Contradiction)
                }
            })
        });
        (plan.label(outcome, host), is_void.get())
    }

    /// If all that is found is accepted, the other kinds of defect are still to be proved absent.
    fn accepting(
        &self,
        plan: &Plan,
        host: Option<&HostLaunch>,
        checks: Checks,
        acceptances: &[&Acceptance],
    ) -> Result<Outcome, NoResult> {
        let mut outcome = self.kernel(plan, host, checks)?;
        kp_project::demote(&mut outcome, acceptances);
        let is_found =
            |defect| outcome.warnings.iter().any(|finding| finding.kind == Kind::Defect(defect));
        let others =
            Defect::NAMES.into_iter().map(|(defect, _)| defect).filter(|&defect| !is_found(defect));
        let left = others.fold(Checks::NONE, Checks::with).and(checks);
        if matches!(outcome.verdict, Verdict::Skip(_)) && ![Checks::NONE, checks].contains(&left) {
            let rest = self.accepting(plan, host, left, acceptances)?;
            outcome.warnings.extend(rest.warnings);
            (outcome.assumptions, outcome.safe_if) = (rest.assumptions, rest.safe_if);
            if rest.verdict != Verdict::Pass {
                outcome.verdict = rest.verdict;
            }
        }
        Ok(outcome)
    }

    fn kernel(
        &self,
        plan: &Plan,
        host: Option<&HostLaunch>,
        checks: Checks,
    ) -> Result<Outcome, NoResult> {
        let (whole, own) = (&plan.variant.compiled.module, plan.variant.kernel);
        let module = &slice(whole, own);
        let (kernel, launch) = (&module.kernels[0], host.map_or(&plan.launch, |host| &host.launch));
        let Bound { mut setup, assumptions, preconditions, .. } =
            self.verifier.bind(launch, module, kernel)?;
        setup.grid.local_size_is_guessed |= host.is_some_and(|host| host.gaps.is_guessed);
        if host.is_some() {
            setup.origins.fill(kp_launch::Origin::Open);
            setup.buffers.iter_mut().for_each(|buffer| buffer.origin = kp_launch::Origin::Open);
        }
        let narrowed = &*expr::assume(module, kernel, &preconditions);
        let name = if plan.variant.is_overloaded { &own.symbol } else { &own.name };
        let (name, settings) = ((&**name, whole.kernels.len() > 1), self.verifier.settings);
        let settings = Settings { checks, ..settings };
        let subject = Subject { module, kernel, name, launch, host, setup: &setup, settings };
        let cache = self.verifier.cache.as_ref();
        let decided =
            proofs::recall_or(cache, narrowed, &subject, || self.decide(narrowed, &subject));
        let mut outcome = decided.ok_or(NoResult::Void)?;
        outcome.assumptions.splice(0..0, assumptions);
        Ok(outcome)
    }

    /// `narrowed` is the subject's module with its preconditions. `None` if no input meets them.
    fn decide(&self, narrowed: &Module, subject: &Subject) -> Option<Outcome> {
        let conclusion = self.prove(narrowed, subject.setup, subject.settings.checks);
        let (verdict, premises) = match conclusion.decision {
            Decision::Proved(premises) => (doubts::of_proof(subject), premises),
            Decision::Refuted { counterexamples, premises } => {
                let verdict = doubts::sift(counterexamples, subject).map(|certain| {
                    let findings = certain.into_iter().map(|each| replay::prepare(each, subject));
                    Evidence::new(findings.collect()).expect("a counterexample is an error")
                });
                (verdict.map_or_else(Verdict::Unknown, Verdict::Fail), premises)
            }
            Decision::Open(why) => (Verdict::Unknown(Reason::Unproved(why.into())), Vec::new()),
            Decision::Contradiction => return None,
        };
        let assumptions = premises.into_iter().map(Assumption::Premise).collect();
        let show = |condition: &kp_ir::expr::Expr| {
            condition.display(subject.kernel, &subject.module.target).to_string()
        };
        let safe_if = conclusion.safe_if.iter().map(show).collect();
        Some(Outcome { assumptions, safe_if, ..Outcome::new("", &subject.kernel.name, verdict) })
    }

    /// `module` has one kernel.
    fn prove(&self, module: &Module, setup: &Setup, checks: Checks) -> Conclusion {
        let kernel = &module.kernels[0];
        let time = self.verifier.settings.timeout.saturating_sub(self.builds.time);
        let conclusion = self.verifier.with_solver(time, |options, solver| {
            kp_prove::verify(module, kernel, setup, &Options { checks, ..*options }, solver)
        });
        if self.verifier.settings.explain {
            self.observer.log(&format_args!("{}:\n{}", kernel.name, conclusion.explanation));
        }
        conclusion
    }
}

impl Verifier<'_> {
    /// Its assumptions include those of the settings.
    pub(crate) fn bind(
        &self,
        launch: &Launch,
        module: &Module,
        kernel: &Kernel,
    ) -> Result<Bound, kp_launch::Error> {
        let Settings { checks, semantics, memory, .. } = self.settings;
        let mut bound = kp_launch::bind(launch, module, kernel, Purpose::Prove, memory)?;
        bound.assumptions.extend(kp_launch::left_unchecked(checks, Checks::PROVABLE, semantics));
        Ok(bound)
    }

    pub(crate) fn with_solver<T>(
        &self,
        time: Duration,
        prove: impl FnOnce(&Options, &mut Solver) -> T,
    ) -> T {
        let Settings { checks, semantics, explain, advise, .. } = self.settings;
        let memory = self.settings.memory / rayon::current_num_threads() as u64;
        let options =
            Options { checks, semantics, deadline: Instant::now() + time, memory, explain, advise };
        // Taken out for the call, so that a panic drops a solver whose state is in doubt.
        let mut solver = SOLVER.take().unwrap_or_else(|| Solver::new(self.z3.clone()));
        let result = prove(&options, &mut solver);
        SOLVER.set(Some(solver));
        result
    }
}
