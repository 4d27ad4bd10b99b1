//! The list of commands. Each has a file with its `Args` and its `run`.
//!
//! A command returns `Err` only when it cannot start at all, which exits with status 2. An input
//! that cannot be used is an `error` result in its report.

mod capture;
pub mod compiler;
mod completions;
mod conform;
mod doctor;
mod fuzz;
mod manual;
mod merge;
mod reduce;
mod run;
pub mod validate;
mod verify;

use std::process::ExitCode;

// Only the chosen command's flags are built, which is a tenth of the time to start.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Prove kernels free of races, barrier divergence, bad accesses and failing assertions
    Verify(verify::Args),
    /// Run a program or a launch on the CPU, with every check on
    Run(run::Args),
    /// Build a CUDA program for `run`, with the flags of nvcc
    Nvcc(compiler::Args),
    /// Build a HIP program for `run`, with the flags of hipcc
    Hipcc(compiler::Args),
    /// Find a compiler's bugs with generated kernels
    Fuzz(fuzz::Args),
    /// Shrink a kernel that shows a compiler bug
    Reduce(reduce::Args),
    /// Check Intel, AMD, NVIDIA and SPIR-V device binaries
    Validate(validate::Args),
    /// Test an OpenCL driver or a runtime compiler
    Conform(conform::Args),
    /// Record the kernel launches of an OpenCL program
    Capture(capture::Args),
    /// Join the JSON reports of shards
    Merge(merge::Args),
    /// List the compilers, solvers and devices found, and how to install what is missing
    Doctor(doctor::Args),
    /// Print the completion script for a shell
    Completions(completions::Args),
    /// Install the man pages, and the completions for bash, fish and zsh
    Manual(manual::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Verify(args) => verify::run(args),
            Self::Run(args) => run::run(args),
            Self::Nvcc(args) => compiler::run(args, kp_ir::Language::Cuda),
            Self::Hipcc(args) => compiler::run(args, kp_ir::Language::Hip),
            Self::Fuzz(args) => fuzz::run(args),
            Self::Reduce(args) => reduce::run(args),
            Self::Validate(args) => validate::run(args),
            Self::Conform(args) => conform::run(args),
            Self::Capture(args) => capture::run(args),
            Self::Merge(args) => merge::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Manual(args) => manual::run(args),
        }
    }
}
