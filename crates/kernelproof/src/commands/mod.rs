//! The list of commands. Each has a file with its `Args` and its `run`.
//!
//! A command returns `Err` only when it cannot start at all, which exits with status 2. An input
//! that cannot be used is an `error` result in its report.

mod capture;
mod completions;
mod conform;
mod doctor;
mod manual;
mod merge;
mod reduce;
mod run;
pub mod validate;
mod verify;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Verify(verify::Args),
    Run(run::Args),
    Reduce(reduce::Args),
    Validate(validate::Args),
    Conform(conform::Args),
    Capture(capture::Args),
    Merge(merge::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Manual(manual::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Verify(args) => verify::run(args),
            Self::Run(args) => run::run(args),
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
