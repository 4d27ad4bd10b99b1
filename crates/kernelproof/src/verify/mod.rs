//! Takes a batch of launches from source to verdicts: compile, bind, prove, and say how to repeat.

pub mod cache;
mod doubts;
mod general;
mod memo;
pub mod plan;
mod proofs;
pub mod repeat;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use indicatif::ProgressBar;
use kp_front::Toolchain;
use kp_host::HostLaunch;
use kp_ir::{Kernel, Module};
use kp_launch::{Bound, BufferId, Error, Launch, Purpose, Semantics};
use kp_project::Acceptance;
use kp_prove::{Conclusion, Decision, Options, Solver};
use kp_report::{Checks, Defect, Evidence, Kind, Outcome, Premise, Verdict};
use rayon::prelude::*;

use crate::input::{Batch, Item, Placed};
use crate::schedule::{self, Compiled, unusable};
use crate::{memory, output};
use cache::Cache;
use memo::{Known, Memo};
use plan::Plan;
use repeat::Repeater;

/// A general proof is only a short cut, so it gets a small part of the time for one result.
const GENERAL_TIME_DIVISOR: u32 = 10;

/// The reason of the `error` for a setup that no launch meets.
const CONTRADICTION: &str = "the preconditions contradict each other or the launch";

thread_local! {
    /// Each worker keeps its Z3 from one kernel to the next.
    static SOLVER: RefCell<Option<Solver>> = const { RefCell::new(None) };
}

/// `KERNELPROOF_Z3`, or else `z3` on the `PATH`.
pub fn find_z3() -> anyhow::Result<PathBuf> {
    let name = std::env::var_os("KERNELPROOF_Z3").unwrap_or("z3".into());
    which::which(&name).ok().with_context(|| {
        format!(
            "cannot find the solver `{}`; install it with `apt install z3`, or set KERNELPROOF_Z3",
            name.display()
        )
    })
}

pub struct Verifier {
    pub toolchain: Toolchain,
    pub z3: PathBuf,
    pub checks: Checks,
    pub semantics: Semantics,
    /// What every verdict rests on.
    pub assumptions: Vec<String>,
    pub timeout: Duration,
    pub print_ir: bool,
    pub explain: bool,
    pub repeater: Repeater,
    pub cache: Option<Cache>,
}

/// One call of the prover.
#[derive(Clone, Copy)]
struct Task<'a> {
    launch: &'a Launch,
    /// The part of `launch` that does not come from the host code.
    given: &'a Launch,
    kernel: &'a Kernel,
    host: Option<&'a HostLaunch>,
    checks: Checks,
    /// As [`kp_launch::Setup::trusted`].
    trusted: &'a [BufferId],
}

impl Verifier {
    pub fn batch(&self, batch: &Batch, progress: &ProgressBar) -> Vec<Placed> {
        let memo = Memo::new(self.cache.as_ref(), batch, self.timeout);
        let mut results = memo.recall();
        progress.inc(results.iter().flatten().count() as u64);
        if results.contains(&None) {
            self.settle(batch, &memo, &mut results, progress);
            memo.keep_all(&results);
        }
        let mut placed = Vec::new();
        for (item, outcomes) in batch.items.iter().zip(results) {
            for mut outcome in outcomes.into_iter().flatten() {
                let acceptances = acceptances(item, &outcome.name);
                kp_project::accept_unknown(&mut outcome, &acceptances);
                self.repeater.complete(&mut outcome, &item.origin);
                placed.push(item.place(outcome));
            }
        }
        placed
    }

    /// Fills in the results that the cache did not have.
    fn settle(&self, batch: &Batch, memo: &Memo, results: &mut [Known], progress: &ProgressBar) {
        let compiled = schedule::compile(&self.toolchain, &batch.source, self.timeout);
        memo.check_source();
        if let Some(compiled) = compiled.as_ref().ok().filter(|_| self.print_ir) {
            progress.suspend(|| output::log(&compiled.module));
        }
        let open = batch.items.iter().zip(&*results).filter(|(_, known)| known.is_none());
        let open = open.map(|(item, _)| item);
        let shared =
            compiled.as_ref().map(|compiled| self.together(open, compiled)).unwrap_or_default();
        let slots = results.par_iter_mut().enumerate().with_max_len(1);
        slots.filter(|(_, known)| known.is_none()).for_each(|(index, known)| {
            let item = &batch.items[index];
            let outcomes = match (&compiled, shared.get(&item.origin.position)) {
                (_, Some(outcome)) => vec![outcome.clone()],
                (Ok(compiled), None) => self.item(item, compiled),
                (Err(verdict), None) => vec![item.outcome(verdict.clone())],
            };
            memo.keep(index, known.insert(outcomes));
            progress.inc(1);
        });
    }

    /// The results, by position, of the launches that a general proof settles.
    fn together<'i>(
        &self,
        items: impl Iterator<Item = &'i Item>,
        compiled: &Compiled,
    ) -> HashMap<usize, Outcome> {
        let mut by_kernel: HashMap<&str, Vec<&Item>> = HashMap::new();
        for item in items.filter(|_| !self.explain) {
            let launch = &item.case.launch;
            let is_plain = launch.assumptions.is_empty() && launch.data_files().is_empty();
            if let (true, Ok([kernel])) =
                (is_plain, kp_launch::select(launch, &compiled.module).as_deref())
            {
                by_kernel.entry(&kernel.symbol).or_default().push(item);
            }
        }
        let each = |kernel: &Kernel| {
            let items =
                by_kernel.get(&*kernel.symbol).filter(|items| items.len() >= general::FEWEST)?;
            schedule::contain(|| Ok(self.generally(items, compiled, kernel))).ok()
        };
        compiled.module.kernels.par_iter().with_max_len(1).filter_map(each).flatten_iter().collect()
    }

    fn generally(&self, items: &[&Item], compiled: &Compiled, kernel: &Kernel) -> Vec<Placed> {
        let (module, start) = (&compiled.module, Instant::now());
        let bind = |item: &&Item| {
            Some((item.origin.position, bind(&item.case.launch, module, kernel).ok()?))
        };
        let bound: Vec<_> = items.iter().filter_map(bind).collect();
        let setups: Vec<_> = bound.iter().map(|(_, bound)| &bound.setup).collect();
        let proofs = general::cover(module, kernel, &setups, self.checks, |(setup, ranges)| {
            let module = kp_launch::assume(module, kernel, ranges).ok()?;
            self.with_solver(self.timeout / GENERAL_TIME_DIVISOR, |options, solver| {
                kp_prove::prove_each(&module, kernel, setup, options, solver)
            })
        });
        let seconds = (compiled.time + start.elapsed()).as_secs_f64() / items.len() as f64;
        let each = |((position, bound), proof): ((usize, Bound), Option<Vec<Premise>>)| {
            let mut outcome = Outcome::new("", &kernel.name, Verdict::Pass);
            outcome.assumptions =
                [bound.assumptions, self.assumptions.clone(), texts(&proof?)].concat();
            outcome.details.insert("shared_proof".into(), true.into());
            Some((position, Outcome { seconds, ..outcome }))
        };
        bound.into_iter().zip(proofs).filter_map(each).collect()
    }

    fn item(&self, item: &Item, compiled: &Compiled) -> Vec<Outcome> {
        let kernels = match kp_launch::select(&item.case.launch, &compiled.module) {
            Ok(kernels) => kernels,
            // In a folder, a file need not have what the flags name.
            Err(Error::NoKernel | Error::UnknownName { what: "kernel", .. })
                if item.origin.input.guidance.is_optional =>
            {
                Vec::new()
            }
            Err(error) => return vec![item.outcome(unusable(error))],
        };
        let deadline = Instant::now() + self.timeout;
        let (plans, foreign) = plan::plans(item, &kernels, compiled, &self.toolchain, deadline);
        let each = |plan: &Plan| self.plan(item, plan, compiled);
        plans.par_iter().with_max_len(1).flat_map_iter(each).chain(foreign).collect()
    }

    fn plan(&self, item: &Item, plan: &Plan, compiled: &Compiled) -> Vec<Outcome> {
        let acceptances = acceptances(item, &plan.kernel.name);
        let verify = |host: Option<&HostLaunch>| {
            let launch = host.map_or(&plan.launch, |host| &host.launch);
            let task = Task {
                launch,
                given: &plan.launch,
                kernel: plan.kernel,
                host,
                checks: self.checks,
                trusted: &[],
            };
            let outcome = compiled.timed(plan.kernel, "prove", || {
                plan.check(compiled)?;
                self.accepting(task, compiled, &acceptances)
            });
            plan.label(outcome, host)
        };
        let is_void = |outcome: &Outcome| outcome.verdict.reason() == Some(CONTRADICTION);
        let judge = |host: &HostLaunch| {
            let outcome = verify(Some(host));
            if is_void(&outcome) && !host.launch.assumptions.is_empty() {
                // Only if the certain facts contradict each other is the path never taken.
                let mut wider = host.clone();
                wider.launch.assumptions.retain(|fact| !host.tentative.contains(fact));
                let outcome = Some(verify(Some(&wider))).filter(|outcome| !is_void(outcome))?;
                doubts::conjectured(outcome, doubts::BEYOND_LIMITS)
            } else if host.is_conjectured {
                doubts::conjectured(outcome, doubts::FROM_OTHER_FILES)
            } else {
                Some(outcome)
            }
        };
        let outcomes: Vec<_> =
            plan.from_host.par_iter().with_max_len(1).filter_map(judge).collect();
        if outcomes.is_empty() { vec![verify(None)] } else { outcomes }
    }

    /// If all that is found is accepted, the other kinds of defect are still to be proved absent.
    fn accepting(
        &self,
        task: Task,
        compiled: &Compiled,
        acceptances: &[&Acceptance],
    ) -> Result<Outcome, Verdict> {
        let mut outcome = self.kernel(task, compiled)?;
        kp_project::demote(&mut outcome, acceptances);
        let is_found =
            |defect| outcome.warnings.iter().any(|finding| finding.kind == Kind::Defect(defect));
        let others =
            Defect::NAMES.into_iter().map(|(defect, _)| defect).filter(|&defect| !is_found(defect));
        let checks = others.fold(Checks::NONE, Checks::with).and(task.checks);
        if matches!(outcome.verdict, Verdict::Skip(_))
            && ![Checks::NONE, task.checks].contains(&checks)
        {
            let rest = self.accepting(Task { checks, ..task }, compiled, acceptances)?;
            outcome.warnings.extend(rest.warnings);
            (outcome.assumptions, outcome.safe_if) = (rest.assumptions, rest.safe_if);
            if rest.verdict != Verdict::Pass {
                outcome.verdict = rest.verdict;
            }
        }
        Ok(outcome)
    }

    fn kernel(&self, task: Task, compiled: &Compiled) -> Result<Outcome, Verdict> {
        let (module, Task { launch, given, kernel, host, checks, trusted }) =
            (&compiled.module, task);
        let Bound { mut setup, assumptions, preconditions, .. } = bind(launch, module, kernel)?;
        setup.grid.local_size_is_guessed |= host.is_some_and(|host| host.is_guessed);
        setup.trusted = trusted.to_vec();
        let narrowed = kp_launch::assume(module, kernel, &preconditions).map_err(unusable)?;
        let time = self.timeout.saturating_sub(compiled.time);
        let semantics = self.semantics;
        let subject = repeat::Subject { module, kernel, launch, setup: &setup, semantics };
        let mut outcome = proofs::recall_or(
            self.cache.as_ref(),
            (&narrowed, kernel),
            (&setup, checks),
            self.timeout,
            || {
                let conclusion = self.with_solver(time, |options, solver| {
                    kp_prove::verify(
                        &narrowed,
                        kernel,
                        &setup,
                        &Options { checks, ..*options },
                        solver,
                    )
                });
                if self.explain {
                    output::log(format_args!("{}:\n{}", kernel.name, conclusion.explanation));
                }
                outcome_of(conclusion, &subject)
            },
        );
        outcome.assumptions.splice(0..0, [assumptions, self.assumptions.clone()].concat());
        let inferred = doubts::inferred_sizes(launch, given, &setup);
        if let Verdict::Fail(evidence) = &outcome.verdict
            && trusted != inferred
            && doubts::needs_contents(evidence.findings(), &subject)
        {
            return self.kernel(Task { trusted: &inferred, ..task }, compiled);
        }
        if let Some(host) = host {
            doubts::weigh(&mut outcome.verdict, host, &subject, !inferred.is_empty());
        }
        if let Verdict::Fail(evidence) = &mut outcome.verdict {
            evidence.findings_mut().iter_mut().for_each(|each| repeat::prepare(each, &subject));
        }
        Ok(outcome)
    }

    fn with_solver<T>(&self, time: Duration, prove: impl FnOnce(&Options, &mut Solver) -> T) -> T {
        let Self { checks, semantics, explain, .. } = *self;
        let memory = memory::available() / rayon::current_num_threads() as u64;
        let options = Options {
            checks,
            semantics,
            deadline: Instant::now() + time,
            memory,
            explain,
            advise: true,
        };
        // Taken out for the call, so that a panic drops a solver whose state is in doubt.
        let mut solver = SOLVER.take().unwrap_or_else(|| Solver::new(self.z3.clone()));
        let result = prove(&options, &mut solver);
        SOLVER.set(Some(solver));
        result
    }
}

fn outcome_of(conclusion: Conclusion, subject: &repeat::Subject) -> Outcome {
    let Conclusion { decision, safe_if, .. } = conclusion;
    let (verdict, premises) = match decision {
        Decision::Proved(premises) => (Verdict::Pass, premises),
        Decision::Refuted { counterexamples, premises } => {
            let findings = counterexamples.into_iter().map(|each| repeat::saved(each, subject));
            let evidence = Evidence::new(findings.collect());
            (Verdict::Fail(evidence.expect("a counterexample is an error")), premises)
        }
        Decision::Open(reason) => (Verdict::Unknown(reason.to_string()), Vec::new()),
        Decision::Contradiction => (Verdict::Error(CONTRADICTION.into()), Vec::new()),
    };
    let outcome = Outcome::new("", &subject.kernel.name, verdict);
    Outcome { assumptions: texts(&premises), safe_if, ..outcome }
}

fn texts(premises: &[Premise]) -> Vec<String> {
    premises.iter().map(Premise::to_string).collect()
}

/// The entries of `kernelproof.toml` that accept something of this kernel.
fn acceptances<'i>(item: &'i Item, kernel: &str) -> Vec<&'i Acceptance> {
    let all = item.origin.input.guidance.acceptances.iter();
    all.filter(|acceptance| kp_launch::is_named(kernel, &acceptance.kernel)).collect()
}

fn bind(launch: &Launch, module: &Module, kernel: &Kernel) -> Result<Bound, Verdict> {
    kp_launch::bind(launch, module, kernel, Purpose::Prove, memory::available()).map_err(unusable)
}
