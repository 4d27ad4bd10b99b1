//! Puts one kernel and launch before the prover, and makes a result of what that decides.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use kp_host::HostLaunch;
use kp_ir::{Kernel, Module};
use kp_launch::{Bound, Launch, Origin, Purpose, Semantics, Setup};
use kp_project::Acceptance;
use kp_prove::{Conclusion, Decision, Options, Solver};
use kp_report::{Assumption, Checks, Defect, Doubt, Evidence, Kind, Outcome, Verdict};

use crate::plan::Plan;
use crate::subject::{self, Hosted, Subject};
use crate::{Job, Settings, Verifier, acceptances, doubts, proofs, replay};

const SEARCH_TIME_DIVISOR: u32 = 5;
/// Each time-out leaves the kernel's other launches a quarter of the time, but only so often. The
/// kernel is `unknown` by then, and a defect seldom takes long to find.
const MAX_QUARTERINGS: u32 = 3;

thread_local! {
    /// Each worker keeps its Z3 from one kernel to the next.
    static SOLVER: RefCell<Option<Solver>> = const { RefCell::new(None) };
}

/// Why a launch gets no result of the prover's.
pub enum NoResult {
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
        let outcomes = self.host_results(plan);
        if !outcomes.is_empty() {
            return outcomes;
        }
        let (outcome, _) = self.launch(plan, None);
        vec![match plan.missed_launches() {
            Some(why) => doubts::doubted(outcome, Doubt::HostNotFollowed(why.to_owned())),
            None => outcome,
        }]
    }

    /// The result, and whether it only says that no input meets the preconditions.
    pub(crate) fn launch(&self, plan: &Plan, host: Option<&HostLaunch>) -> (Outcome, bool) {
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
        let mut outcome = match host {
            Some(host) => {
                let outcome = self.hosted(plan, host, checks)?;
                let mut outcome = self.with_longer_tensors(plan, host, checks, outcome);
                crate::tensors::reword(&mut outcome, host, &plan.module.kernels[0]);
                outcome
            }
            None => self.kernel(plan, None, checks)?,
        };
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

    pub(crate) fn kernel(
        &self,
        plan: &Plan,
        host: Option<Hosted>,
        checks: Checks,
    ) -> Result<Outcome, NoResult> {
        let (whole, own, plain) =
            (&plan.variant.compiled.module, plan.variant.kernel, &plan.module);
        let launch = host.map_or(&plan.launch, |host| &host.launch.shape.launch);
        let mut bound = self.verifier.bind(launch, plain, &plain.kernels[0])?;
        if plan.missed_launches().is_some() {
            bound.setup.origins.fill(Origin::Lost);
        }
        let module = &subject::narrow(plain, host, &mut bound);
        let name = if plan.variant.is_overloaded { &own.symbol } else { &own.name };
        let (name, settings) = ((&**name, whole.kernels.len() > 1), self.verifier.settings);
        let (start, time) = (Instant::now(), settings.timeout.saturating_sub(self.builds.time));
        // A library launches many kernels for one call, and few of the hard ones are ever proved.
        let quarterings = plan.timeouts.load(Relaxed) + u32::from(own.in_library);
        let timeout = time / 4u32.pow(quarterings.min(MAX_QUARTERINGS));
        let semantics = Semantics { large: plan.launch.large, ..settings.semantics };
        let settings = Settings { checks, semantics, timeout, ..settings };
        let subject = Subject { plain, module, name, launch, host, setup: &bound.setup, settings };
        let decided = proofs::recall_or(self.verifier, &subject, || self.decide(&subject));
        let mut outcome = decided.ok_or(NoResult::Void)?;
        if matches!(outcome.verdict, Verdict::Unknown(_)) && start.elapsed() > timeout / 2 {
            plan.timeouts.fetch_add(1, Relaxed);
        }
        outcome.assumptions.splice(0..0, bound.assumptions);
        Ok(outcome)
    }

    /// `None` if no input meets the preconditions.
    fn decide(&self, subject: &Subject) -> Option<Outcome> {
        // What the host passes is no caller's to choose.
        let advise = subject.settings.advise
            && subject.host.is_none_or(|host| !host.launch.call.is_from_main);
        let conclusion =
            self.prove(subject.module, subject.setup, Settings { advise, ..subject.settings });
        let (verdict, premises) = match conclusion.decision {
            Decision::Proved(premises) => (doubts::of_proof(subject), premises),
            Decision::Refuted { counterexamples, premises } => {
                let verdict = self.sift(counterexamples, subject).map(|certain| {
                    let findings = certain.into_iter().map(|each| replay::prepare(each, subject));
                    Evidence::new(findings.collect()).expect("a counterexample is an error")
                });
                (verdict.map_or_else(Verdict::Unknown, Verdict::Fail), premises)
            }
            Decision::Open(why) => (Verdict::Unknown(doubts::of_open(why, subject)), Vec::new()),
            Decision::Contradiction => return None,
        };
        let assumptions = premises.into_iter().map(Assumption::Premise).collect();
        let show = |condition: &kp_ir::expr::Expr| {
            condition.display(subject.kernel(), &subject.module.target).to_string()
        };
        let safe_if = conclusion.safe_if.iter().map(show).collect();
        Some(Outcome { assumptions, safe_if, ..Outcome::new("", &subject.kernel().name, verdict) })
    }

    /// A question on the side, which gets a part of the time for one result.
    pub(crate) fn search(
        &self,
        module: &Module,
        setup: &Setup,
        defect: Defect,
        settings: Settings,
    ) -> Decision {
        let (checks, timeout) = (Checks::NONE.with(defect), settings.timeout / SEARCH_TIME_DIVISOR);
        self.prove(module, setup, Settings { checks, timeout, advise: false, ..settings }).decision
    }

    /// `module` has one kernel.
    fn prove(&self, module: &Module, setup: &Setup, settings: Settings) -> Conclusion {
        let (kernel, Settings { checks, semantics, advise, timeout, .. }) =
            (&module.kernels[0], settings);
        let conclusion = self.verifier.with_solver(timeout, |options, solver| {
            kp_prove::verify(
                module,
                kernel,
                setup,
                &Options { checks, semantics, advise, ..*options },
                solver,
            )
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
