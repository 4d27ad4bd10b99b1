//! `kernelproof fuzz`: finds a compiler's bugs with generated kernels.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kp_child::shell;
use kp_driver::Backend;
use kp_front::Toolchain;
use kp_hunt::{Campaign, Summary, Tally};
use kp_reduce::Bug;
use kp_report::{
    Assumption, Defect, Evidence, Finding, Kind, Outcome, Reason, Report, Severity, Verdict,
};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::flags::{Share, seconds};
use crate::output::Output;
use crate::progress::Progress;

/// The status of a process that a second Ctrl-C ends.
const INTERRUPTED: i32 = 130;

#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof fuzz --device pocl --time 600 -o bugs")]
pub struct Args {
    /// The device to test: part of an OpenCL device's or platform's name, PLATFORM:DEVICE, or
    /// `nvrtc` for CUDA
    #[arg(long, value_name = "NAME")]
    device: String,
    /// The folder for the bugs. A later run with the same folder goes on where this one ends
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    folder: PathBuf,
    /// Picks the sequence of kernels
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Seconds to go on for, or 0 until Ctrl-C
    #[arg(long, value_name = "S", default_value = "300", value_parser = seconds)]
    time: Duration,
    /// Stop after this many batches of tests, if the time is not up before
    #[arg(long, value_name = "N")]
    batches: Option<NonZeroU64>,
    /// Options for the device's compiler; builds take several in turn [default: a list that suits it]
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    build_options: Vec<String>,
    /// Seconds after which a build or a launch is a hang
    #[arg(long, value_name = "S", default_value = "20", value_parser = seconds)]
    timeout: Duration,
    /// Do share I (from 0) of N of the seed's kernels
    #[arg(long, value_name = "I/N")]
    shard: Option<Share>,
    /// Batches to test at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let start = Instant::now();
    let cores = args.jobs.or_else(|| std::thread::available_parallelism().ok());
    let campaign = Campaign {
        toolchain: Toolchain::find()?.into(),
        device: Backend::find(&args.device, None)?,
        device_flags: vec!["--device".to_owned(), args.device],
        options: args.build_options,
        folder: args.folder,
        seed: args.seed,
        shard: args.shard.map_or((0, 1), |share| (share.index as u64, share.count as u64)),
        deadline: start + args.time,
        max_batches: args.batches.map_or(u64::MAX, NonZeroU64::get),
        interrupt: Arc::new(AtomicBool::new(false)),
        limit: args.timeout,
        jobs: cores.map_or(1, NonZeroUsize::get),
    };
    for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&it| !kp_child::is_ignored(it)) {
        let interrupt = || Arc::clone(&campaign.interrupt);
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED, interrupt())?;
        signal_hook::flag::register(signal, interrupt())?;
    }
    let watcher = Watcher { folder: &campaign.folder, progress: Mutex::new(Progress::new(false)) };
    let summary = kp_child::surviving_signals(|| kp_hunt::hunt(&campaign, &watcher))?;
    drop(watcher);
    let mut results: Vec<Outcome> =
        summary.findings.iter().map(|it| bug(&campaign.folder, it)).collect();
    let words = describe(&summary);
    if results.is_empty() {
        results.push(Outcome {
            seconds: start.elapsed().as_secs_f64(),
            ..no_bug(&campaign, &summary)
        });
    }
    let status = args.output.finish(&Report { results });
    crate::output::log(words);
    status
}

fn bug(folder: &Path, found: &kp_hunt::Finding) -> Outcome {
    let file = folder.join(&found.file).display().to_string();
    let kind = match found.kind() {
        Bug::WrongCode => Kind::Defect(Defect::Mismatch),
        other => Kind::Rule(other.name().into()),
    };
    let command = [
        vec!["kernelproof".to_owned(), "run".to_owned(), shell::operand(&file)],
        found.flags.clone(),
    ];
    let finding = Finding {
        notes: found.evidence.clone(),
        repeat: Some(shell::hint(&command.concat())),
        ..Finding::new(kind, Severity::Error, found.title(), Vec::new())
    };
    let evidence = Evidence::new(vec![finding]).expect("the finding is an error");
    let mut outcome = Outcome::new(file, "", Verdict::Fail(evidence));
    outcome.details.extend([
        ("device".into(), json!(found.device)),
        ("bug".into(), json!(found.kind().name())),
    ]);
    outcome
}

fn no_bug(campaign: &Campaign, summary: &Summary) -> Outcome {
    let Tally { tests, unconfirmed, .. } = summary.tally;
    let verdict = match (tests, unconfirmed) {
        (0, _) => Verdict::Unknown(Reason::Inconclusive(
            "no test has run; it may need a larger --time".into(),
        )),
        (_, 0) => Verdict::Pass,
        (_, count) => Verdict::Unknown(Reason::Inconclusive(format!(
            "{count} failures did not show again in a fresh process, so the driver may be unreliable"
        ))),
    };
    let mut outcome = Outcome::new("", campaign.device.to_string(), verdict);
    outcome
        .assumptions
        .push(Assumption::Stated(format!("only the {tests} tests that have run matter")));
    outcome.details.insert("tests".into(), json!(tests));
    outcome
}

fn describe(summary: &Summary) -> String {
    let Tally { tests, avoided, void, unconfirmed } = summary.tally;
    let counts = [
        (avoided, "left out for known bugs"),
        (void, "not fit to run"),
        (unconfirmed, "failed only once"),
    ];
    let others =
        counts.iter().filter(|it| it.0 > 0).map(|(count, what)| format!(", {count} {what}"));
    let end = if summary.is_exhausted { "; every further test would show a known bug" } else { "" };
    format!("{}{}{end}", counted(tests, summary.findings.len()), others.collect::<String>())
}

fn counted(tests: u64, bugs: usize) -> String {
    format!("{bugs} distinct {} in {tests} tests", if bugs == 1 { "bug" } else { "bugs" })
}

struct Watcher<'w> {
    folder: &'w Path,
    progress: Mutex<Progress>,
}

impl kp_hunt::Observer for Watcher<'_> {
    fn progress(&self, tally: Tally, bugs: usize, doing: &str) {
        if let Ok(mut progress) = self.progress.lock() {
            progress.show(&format!("{}; {doing}", counted(tally.tests, bugs)), false);
        }
    }

    fn found(&self, finding: &kp_hunt::Finding) {
        if let Ok(progress) = self.progress.lock() {
            progress.log(&format!(
                "{}: {}",
                self.folder.join(&finding.file).display(),
                finding.title()
            ));
        }
    }
}
