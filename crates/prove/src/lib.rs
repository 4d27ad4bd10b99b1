//! Proves a kernel free of races, barrier divergence, bad accesses and failing assertions.

use std::path::PathBuf;
use std::time::Instant;

use kp_ir::{Kernel, Module};
use kp_launch::{Semantics, Setup};
use kp_report::{Checks, Verdict};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub checks: Checks,
    pub semantics: Semantics,
    pub deadline: Instant,
    /// Fill [`Conclusion::explanation`].
    pub explain: bool,
}

pub struct Conclusion {
    /// The `witness` of each finding of a `Fail` is a [`kp_launch::Witness`].
    pub verdict: Verdict,
    pub assumptions: Vec<String>,
    pub safe_if: Vec<String>,
    /// The access summary, and each obligation with the rung that settled it.
    pub explanation: String,
}

/// A Z3 process, started when first needed and kept from one kernel to the next.
pub struct Solver {
    pub program: PathBuf,
}

impl Solver {
    pub fn new(program: PathBuf) -> Self {
        Self { program }
    }
}

/// The stack that a thread needs to call [`verify`].
pub const STACK_BYTES: usize = 256 << 20;

pub fn verify(
    _module: &Module,
    _kernel: &Kernel,
    _setup: &Setup,
    _options: &Options,
    _solver: &mut Solver,
) -> Conclusion {
    let verdict = Verdict::Unknown("the prover is not built yet".into());
    Conclusion { verdict, assumptions: Vec::new(), safe_if: Vec::new(), explanation: String::new() }
}
