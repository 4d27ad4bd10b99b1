//! `kernelproof merge`: joins JSON reports into one.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use kp_files::read_text;
use kp_report::Part;

use crate::output::Output;

const MAX_REPORT_BYTES: u64 = 1 << 30;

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
    let read = |path: &PathBuf| {
        let name = path.display().to_string();
        let part = Part::from_json(&read_text(path, MAX_REPORT_BYTES)?).context(name.clone())?;
        Ok((name, part))
    };
    let parts = args.reports.iter().map(read).collect::<anyhow::Result<_>>()?;
    let mut report = kp_report::merge(parts)?;
    report.drop_instantiated();
    args.output.finish(&report)
}
