//! The list of commands. Each has a file with its `Args` and its `run`.
//!
//! A command returns `Err` only when it cannot start at all, which exits with status 2. An input
//! that cannot be used is an `error` result in its report.

mod merge;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Merge(merge::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Merge(args) => merge::run(args),
        }
    }
}
