//! Proves a kernel free of races, barrier divergence, bad accesses and failing assertions, or
//! finds a launch on which the executor shows one.
//!
//! `summary` describes one generic thread in the `term` language. `obligation` turns that into many
//! small queries, which the `ladder` gives to our own `algebra` and then to Z3 (`smt`). A query with
//! a solution goes to `witness` for replay.
//!
//! [`verify`] has three stages, and each follows one of the plans in `ladder/plan.rs`: it seeks a
//! verdict, confirms a defect with the usual `group_sizes`, and looks for `advice`.

mod advice;
mod algebra;
mod budget;
mod explain;
mod group_sizes;
mod ladder;
mod obligation;
mod pipeline;
mod premises;
mod requires;
mod runner;
mod smt;
mod subject;
mod summary;
mod survey;
mod suspects;
mod term;
mod witness;

use std::time::Instant;

use kp_ir::expr::Expr;
use kp_ir::{Kernel, Limits, Module};
use kp_launch::{Semantics, Setup, Witness};
use kp_report::{Checks, Finding, Premise, Unproved};

use budget::{Budget, Shortage};
use explain::Explanation;
use ladder::{Doubt, Outcome, Yield, plan};
use obligation::{kinds, vacuity};
use requires::sizes::Sizes;
pub use smt::Solver;
use subject::Subject;
use summary::Summary;
use survey::Survey;
use witness::Sought;

/// The stack that a thread needs to call [`verify`].
pub const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub checks: Checks,
    pub semantics: Semantics,
    pub deadline: Instant,
    /// The bytes that the proof may take, with its Z3.
    pub memory: u64,
    /// Fill [`Conclusion::explanation`].
    pub explain: bool,
    /// Look for [`Conclusion::safe_if`], which takes further proofs.
    pub advise: bool,
}

/// What the prover says of one kernel and launch.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// No launch that the setup covers has a defect of the kinds checked, given these premises.
    Proved(Vec<Premise>),
    /// The executor showed each of these, of which there is at least one.
    Refuted {
        counterexamples: Vec<Counterexample>,
        premises: Vec<Premise>,
    },
    Open(Unproved),
    /// The preconditions contradict each other or the launch.
    Contradiction,
}

/// A defect, and the launch whose replay showed it.
#[derive(Clone, Debug, PartialEq)]
pub struct Counterexample {
    /// An error. Its own `witness`, which is for the stored form, is not set.
    pub finding: Finding,
    pub witness: Witness,
}

#[derive(Clone, Debug)]
pub struct Conclusion {
    pub decision: Decision,
    /// A condition under which the kernel is proved.
    pub safe_if: Option<Expr>,
    /// The access summary, and each obligation with the rung that settled it.
    pub explanation: String,
}

pub fn verify(
    module: &Module,
    kernel: &Kernel,
    setup: &Setup,
    options: &Options,
    solver: &mut Solver,
) -> Conclusion {
    let (survey, limits) = (Survey::of(module, kernel), module.target.limits());
    let none = Sizes::none(options.checks);
    let subject = subject(module, kernel, &survey, setup, (&limits, &none), options);
    let sizes = &Sizes::of(subject);
    let subject = Subject { sizes, ..subject };
    let explanation = Explanation::new(options.explain);
    // Advice matters most when time runs out, so it keeps a share.
    let first = Subject { budget: subject.budget.share(14, 15), ..subject };
    let (outcome, shown) = seek_verdict(first, solver, &explanation);
    let counterexamples = match setup.grid.local_size_is_guessed {
        true => group_sizes::confirm(subject, solver, shown),
        false => Ok(shown.into_iter().map(|shown| shown.example).collect()),
    };
    let mut decision = match counterexamples {
        Ok(counterexamples) if counterexamples.is_empty() => outcome,
        Ok(counterexamples) => {
            Decision::Refuted { counterexamples, premises: premises::of_witness(subject) }
        }
        Err(reason) => Decision::Open(*reason),
    };
    let safe_if = options.advise.then(|| advice::advise(subject, solver, &mut decision));
    Conclusion { decision, safe_if: safe_if.flatten(), explanation: explanation.into_text() }
}

/// The decision if no defect shows, and those that do.
fn seek_verdict(
    subject: Subject<'_>,
    solver: &mut Solver,
    explanation: &Explanation,
) -> (Decision, Vec<witness::Shown>) {
    if let Some(defect) = undecidable(subject.checks) {
        return (Decision::Open(Unproved::NoMethod(defect)), Vec::new());
    }
    solver.fault = None;
    let Yield { outcome, shown, .. } =
        ladder::climb(subject, &plan::VERDICT, Sought::Any, solver, explanation);
    let decision = match outcome {
        Outcome::Proved(premises) => {
            let fewer = with_fewer_signs(subject, solver)
                .filter(|fewer| fewer.iter().all(|it| premises.contains(it)));
            Decision::Proved(fewer.unwrap_or(premises))
        }
        Outcome::Contradiction => Decision::Contradiction,
        Outcome::Vacuous(reason) => Decision::Open(reason),
        Outcome::Open(Doubt { reason, shortage }) => {
            let open = reason.map(Box::new);
            Decision::Open(match (shortage, solver.fault.take(), open) {
                (Some(Shortage::Time), _, open) => Unproved::OutOfTime(open),
                (Some(Shortage::Memory), _, open) | (None, Some(smt::Fault::OutOfMemory), open) => {
                    Unproved::OutOfMemory { bytes: subject.budget.bytes, open }
                }
                (None, Some(smt::Fault::Other(fault)), Some(open)) => {
                    Unproved::SolverFault { fault, open }
                }
                (None, None, Some(open)) => *open,
                (None, _, None) => Unproved::TooLarge,
            })
        }
    };
    (decision, shown)
}

/// The premises of a proof that does not need mere counts to be positive, if one is quickly found.
fn with_fewer_signs(subject: Subject<'_>, solver: &mut Solver) -> Option<Vec<Premise>> {
    const MAX_INSTRUCTIONS: usize = 300;
    let insts = kp_ir::analysis::reachable_insts(subject.module, subject.kernel.function);
    let sizes =
        &subject.sizes.without_mere_counts().filter(|_| insts.count() <= MAX_INSTRUCTIONS)?;
    let subject = Subject { sizes, ..subject };
    match ladder::climb(subject, &plan::QUICK, Sought::Any, solver, &Explanation::default()).outcome
    {
        Outcome::Proved(premises) => Some(premises),
        Outcome::Contradiction | Outcome::Vacuous(_) | Outcome::Open(_) => None,
    }
}

/// A kind among `checks` that the prover has no method for.
fn undecidable(checks: Checks) -> Option<kp_report::Defect> {
    kinds::each(checks).find(|&defect| kinds::method(defect).is_none())
}

/// Looks only for a proof, and only for one in which the assumption of no overflow rules out no
/// input. Each launch that `setup` covers then passes, under the premises returned.
pub fn prove_each(
    module: &Module,
    kernel: &Kernel,
    setup: &Setup,
    options: &Options,
    solver: &mut Solver,
) -> Option<Vec<Premise>> {
    // The target's limits bound only free sizes, and the launches that are covered were given.
    let limits = Limits {
        group_threads: u64::MAX,
        local_size: [u64::MAX; 3],
        num_groups: [u64::MAX; 3],
        global_size: [u64::MAX; 3],
    };
    let (survey, none) = (Survey::of(module, kernel), Sizes::none(options.checks));
    let subject = subject(module, kernel, &survey, setup, (&limits, &none), options);
    let spares_all = |summary: Summary| {
        vacuity::allowed_inputs(&summary).is_some_and(|it| vacuity::spares_all(&summary, &it))
    };
    if undecidable(options.checks).is_some()
        || !Summary::of(subject, plan::FIRST_STRATEGY).is_ok_and(spares_all)
    {
        return None;
    }
    match ladder::climb(subject, &plan::PROOF, Sought::Any, solver, &Explanation::default()).outcome
    {
        Outcome::Proved(premises) => Some(premises),
        Outcome::Contradiction | Outcome::Vacuous(_) | Outcome::Open(_) => None,
    }
}

fn subject<'a>(
    module: &'a Module,
    kernel: &'a Kernel,
    survey: &'a Survey,
    setup: &'a Setup,
    (limits, sizes): (&'a Limits, &'a Sizes),
    options: &Options,
) -> Subject<'a> {
    let Options { checks, semantics, deadline, memory, .. } = *options;
    let (stated_grid, budget) = (&setup.grid, Budget { deadline, bytes: memory });
    Subject {
        module,
        kernel,
        survey,
        setup,
        stated_grid,
        limits,
        sizes,
        conditions: &[],
        checks,
        semantics,
        budget,
    }
}
