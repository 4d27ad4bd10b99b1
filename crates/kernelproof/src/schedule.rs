//! Spreads the launches of a command over threads, and gathers their results into a report.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use kp_report::{EXIT_ERROR, Part, Report, Shard, Verdict};
use rayon::prelude::*;

use crate::flags::{CheckFlags, WorkFlags};
use crate::input::{Batch, InputFlags, Inputs, Placed};
use crate::{memory, output};

/// Sets up the threads that all parallel work runs on. They last as long as the process, and so
/// may the children that they start.
pub fn start_workers(work: &WorkFlags) -> anyhow::Result<()> {
    let builder = rayon::ThreadPoolBuilder::new().stack_size(kp_verify::STACK_BYTES);
    // Stacks take address space even where they are not used, so under `ulimit -v` they get a part.
    let room = memory::address_space()
        .map_or(usize::MAX, |bytes| bytes as usize / 4 / kp_verify::STACK_BYTES);
    builder
        .num_threads(work.jobs().min(room.max(1)))
        .build_global()
        .context("cannot start threads; try --jobs 1")
}

/// Prints the launches, and gives the exit status of `--list-intercepted`.
pub fn list(inputs: &Inputs) -> anyhow::Result<ExitCode> {
    output::print(&inputs.listing())?;
    let faulty =
        inputs.settled.iter().any(|(_, outcome)| matches!(outcome.verdict, Verdict::Error(_)));
    Ok(ExitCode::from(if faulty { EXIT_ERROR } else { 0 }))
}

/// Runs `check` on each batch. It counts each finished item on the progress bar.
pub fn gather(
    flags: &InputFlags,
    checks: &CheckFlags,
    inputs: &Inputs,
    check: impl Fn(&Batch, &ProgressBar) -> Vec<Placed> + Sync,
) -> Part {
    let template = "{bar:40} {pos}/{len} launches, {elapsed}";
    let style = ProgressStyle::with_template(template).expect("the template is well formed");
    let progress = ProgressBar::new(inputs.items().count() as u64).with_style(style);
    if !progress.is_hidden() {
        progress.enable_steady_tick(Duration::from_millis(200));
    }
    let batches = inputs.batches.par_iter().with_max_len(1);
    let mut placed: Vec<Placed> = batches.flat_map_iter(|batch| check(batch, &progress)).collect();
    progress.finish_and_clear();
    placed.extend_from_slice(&inputs.settled);
    placed.sort_by_key(|(position, _)| *position);
    let (positions, results) = placed.into_iter().unzip();
    let shard = flags.work.shard.map(|share| {
        let InputFlags { files, launch, compile, .. } = flags;
        let run = format!("{files:?} {launch:?} {compile:?} {checks:?} {}", inputs.total);
        let run = blake3::hash(run.as_bytes()).to_hex()[..16].to_owned();
        Shard { index: share.index, count: share.count, run, positions }
    });
    Part { shard, report: Report { results } }
}
