//! `kernelproof merge`: joins JSON reports into one.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use kp_report::Report;

use crate::output::Output;

/// Join the JSON reports of shards
#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof merge shard-*.json --format sarif")]
pub struct Args {
    /// Reports written with `--format json`
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut merged = Report::default();
    for path in &args.reports {
        let name = || path.display().to_string();
        let text = std::fs::read_to_string(path).with_context(name)?;
        merged.results.extend(Report::from_json(&text).with_context(name)?.results);
    }
    args.output.finish(&merged)
}
