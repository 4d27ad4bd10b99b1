//! Proves a kernel free of races, barrier divergence, bad accesses and failing assertions, or
//! finds a launch on which the executor shows one.
//!
//! [`summary`] describes one generic thread in the [`term`] language. [`obligation`] turns that
//! into many small queries, which the [`ladder`] gives to our own [`algebra`] and then to Z3
//! ([`smt`]). A query with a solution goes to [`witness`] for replay. [`attempt`] decides what to
//! try in which order, and [`advice`] finds what a user could add when nothing settles the kernel.

mod advice;
mod algebra;
mod attempt;
mod execution;
mod ladder;
mod layout;
mod obligation;
mod premises;
mod remedy;
mod signs;
mod sizes;
mod smt;
mod summary;
mod term;
mod witness;

use std::time::Instant;

use kp_ir::{Kernel, Loc, Module};
use kp_launch::{Semantics, Setup, Witness};
use kp_report::{Checks, Finding, Location, Premise, Unproved};

pub use smt::Solver;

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
    /// Conditions under which the kernel is proved.
    pub safe_if: Vec<String>,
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
    let conclusion = attempt::conclude(subject(module, kernel, setup, options), options, solver);
    term::clear();
    conclusion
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
    let proof =
        attempt::prove_each(subject(module, kernel, setup, options), options.checks, solver);
    term::clear();
    proof
}

fn subject<'a>(
    module: &'a Module,
    kernel: &'a Kernel,
    setup: &'a Setup,
    options: &Options,
) -> summary::Subject<'a> {
    let Options { semantics, deadline, .. } = *options;
    summary::Subject { module, kernel, setup, semantics, deadline, conditions: &[] }
}

fn place(module: &Module, loc: Loc) -> Location {
    let location = &module.locations[loc];
    let known = |number: u32| (number != 0).then_some(number);
    Location {
        file: module.files[location.file as usize].clone(),
        line: known(location.line),
        column: known(location.column),
        ..Location::default()
    }
}
