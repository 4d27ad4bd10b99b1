//! `kernelproof reduce`: shrinks a kernel that shows a compiler's bug.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use kp_child::shell;
use kp_driver::Backend;
use kp_front::Toolchain;
use kp_reduce::{Bug, Error, Job, OnDevice, Tally, Target, Test};
use kp_report::{Evidence, Finding, Kind, Outcome, Report, Severity, Verdict};

use crate::flags::{CompileFlags, LaunchFlags, seconds};
use crate::memory;
use crate::output::Output;
use crate::reduce::{Input, Writer};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// Each candidate that keeps a hang costs this long.
const DEFAULT_HANG_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum BugName {
    /// The results differ from the executor's, or the reference's
    WrongCode,
    /// The driver dies
    Crash,
    /// The driver refuses a valid program
    BuildFailure,
    /// The driver returns an error for a valid launch
    LaunchFailure,
    /// The driver does not finish within --timeout
    Hang,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Launch,
}

#[derive(clap::Args)]
#[command(
    before_help = "Example: kernelproof reduce big.cl --device rusticl --bug crash -o small.cl"
)]
pub struct Args {
    /// A source, a CLSmith kernel, or a launch file of any format that `run` takes
    file: PathBuf,
    /// Where the best result so far is kept
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    target: PathBuf,
    /// The OpenCL device with the bug: part of its or its platform's name, or PLATFORM:DEVICE
    /// [default: CREDUCE_TEST_PLATFORM and CREDUCE_TEST_DEVICE]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// What goes wrong there
    #[arg(long, value_enum, default_value_t = BugName::WrongCode)]
    bug: BugName,
    /// Options for that device's compiler
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, default_value = "")]
    build_options: String,
    /// What gives the right results: another device, or other build options; or, given twice, both
    #[arg(long, value_name = "NAME|FLAGS", allow_hyphen_values = true)]
    reference: Vec<String>,
    /// Floating-point results this close are the same, as are those within the specification's error
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    tolerance: f64,
    /// In place of a device: a command that succeeds if the file in its folder shows the bug
    #[arg(long, value_name = "CMD")]
    #[arg(conflicts_with_all = ["device", "bug", "build_options", "reference", "tolerance"])]
    test: Option<String>,
    /// Leave the source as it is
    #[arg(long, value_enum)]
    only: Option<Part>,
    /// Write a launch of one work-item, and test nothing
    #[arg(long)]
    unchecked: bool,
    /// The launch (from 0) to take from a file that has several
    #[arg(long, value_name = "N")]
    entry: Option<usize>,
    /// Seconds for one run of the driver or the test [default: 10 for a hang, else 300]
    #[arg(long, value_name = "S", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Candidates to test at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    compile: CompileFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let start = Instant::now();
    args.compile.follow(&args.build_options);
    let file = args.file.display().to_string();
    let mut outcome = match Input::read(&args.file, args.entry, &args.launch, &args.compile) {
        Ok(input) => args.reduce(input)?,
        Err(error) => Outcome::new("", "", Verdict::Error(format!("{error:#}"))),
    };
    (outcome.file, outcome.seconds) = (file, start.elapsed().as_secs_f64());
    args.output.finish(&Report { results: vec![outcome] })
}

impl Args {
    fn reduce(&self, mut input: Input) -> anyhow::Result<Outcome> {
        // The test's script, however it is called.
        let words = self.test.iter().flat_map(|test| shlex::split(test)).flatten();
        input.files.extend(words.chain(self.test.clone()).map(PathBuf::from));
        let only_launch = self.only.is_some() || self.unchecked;
        let mut writer = Writer::new(&input, &self.target, only_launch, self.output.verbose)?;
        if self.unchecked {
            writer.write_unit_launch()?;
            return Ok(writer.conclude(None));
        }
        if let Some(advice) =
            crate::run::missing_headers(&input.source).filter(|_| self.test.is_none())
        {
            return Ok(Outcome::new("", "", Verdict::Error(advice)));
        }
        let is_hang = self.bug == BugName::Hang;
        let cores = self.jobs.or_else(|| std::thread::available_parallelism().ok());
        let job = Job {
            test: self.test()?,
            toolchain: Toolchain::find()?.into(),
            source: input.source.clone(),
            code: input.code.clone(),
            launch: input.launch.clone(),
            header: input.header.clone(),
            only_launch,
            limit: self.timeout.unwrap_or(if is_hang {
                DEFAULT_HANG_TIMEOUT
            } else {
                DEFAULT_TIMEOUT
            }),
            is_overdue: Box::new(|| false),
            jobs: cores.map_or(1, NonZeroUsize::get),
            memory: memory::available(),
        };
        let result = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(kp_reduce::STACK_BYTES);
            let reduction = thread.spawn_scoped(scope, || kp_reduce::reduce(&job, &mut writer))?;
            anyhow::Ok(reduction.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        Ok(conclude(writer, result?))
    }

    fn test(&self) -> anyhow::Result<Test> {
        if let Some(command) = &self.test {
            return Ok(Test::Script(anchored(command)?));
        }
        let name = self.device.clone().or_else(device_of_environment);
        let device = Backend::find(
            &name.context("say where the bug shows, with --device or --test")?,
            None,
        )?;
        let target = Target { device, options: self.build_options.clone() };
        let mut reference = None;
        for value in &self.reference {
            ensure!(self.bug == BugName::WrongCode, "--reference is for --bug wrong-code");
            let reference = reference.get_or_insert_with(|| target.clone());
            if value.is_empty() || value.starts_with('-') {
                reference.options.clone_from(value);
            } else {
                reference.device = Backend::find(value, None)?;
            }
        }
        ensure!(self.tolerance >= 0.0, "--tolerance cannot be negative");
        let bug = match self.bug {
            BugName::WrongCode => Bug::WrongCode,
            BugName::Crash => Bug::Crash,
            BugName::BuildFailure => Bug::BuildFailure,
            BugName::LaunchFailure => Bug::LaunchFailure,
            BugName::Hang => Bug::Hang,
        };
        let tolerance = self.tolerance;
        Ok(Test::Device(Box::new(OnDevice {
            bug,
            target,
            reference,
            tolerance,
            keeps_process: false,
        })))
    }
}

/// CLreduce's variables, which hold the numbers of a platform and of its device.
fn device_of_environment() -> Option<String> {
    let read = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let is_number = |value: &String| value.parse::<usize>().is_ok();
    match [read("CREDUCE_TEST_PLATFORM"), read("CREDUCE_TEST_DEVICE")] {
        [None, None] => None,
        both if both.iter().flatten().all(is_number) => {
            Some(both.map(|number| number.unwrap_or_else(|| "0".into())).join(":"))
        }
        both => both.into_iter().flatten().rfind(|value| !is_number(value)),
    }
}

/// A test runs in another folder, so a script that is named from this one needs its whole path.
fn anchored(command: &str) -> anyhow::Result<String> {
    let (first, rest) = match command.split_once(' ') {
        Some(words) if !Path::new(command).is_file() => words,
        _ => (command, "\"$1\""),
    };
    if command.trim().is_empty() {
        bail!("--test needs a command");
    }
    if !Path::new(first).is_file() {
        return Ok(command.to_owned());
    }
    let script = std::path::absolute(first)?.display().to_string();
    Ok(format!("{} {rest}", shell::join(&[script])))
}

fn conclude(writer: Writer, result: Result<Tally, Error>) -> Outcome {
    let error = match result {
        Ok(tally) => return writer.conclude(Some(tally)),
        Err(error) => error,
    };
    let reason = error.to_string();
    let finding = |rule: &str, severity| {
        vec![Finding::new(Kind::Rule(rule.into()), severity, reason.clone(), Vec::new())]
    };
    match error {
        Error::NotShown(_) => {
            let evidence = Evidence::new(finding("not-shown", Severity::Error));
            Outcome::new("", "", Verdict::Fail(evidence.expect("the finding is an error")))
        }
        Error::Lost { tally, .. } => {
            let warnings = finding("stopped-early", Severity::Warning);
            Outcome { warnings, ..writer.conclude(Some(tally)) }
        }
        Error::Undefined(findings) => {
            Outcome { warnings: findings, ..Outcome::new("", "", Verdict::Error(reason)) }
        }
        Error::Unusable(_) | Error::Save(_) => Outcome::new("", "", Verdict::Error(reason)),
    }
}
