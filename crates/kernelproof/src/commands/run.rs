//! `kernelproof run`: runs programs and launches on the CPU, with every check on.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use kp_driver::Backend;
use kp_front::Toolchain;
use kp_reduce::Target;
use kp_report::{Checks, Outcome, Verdict};

use crate::flags::{CheckFlags, IgnoredFlags, assignment};
use crate::input::InputFlags;
use crate::output::{self, Format, Output};
use crate::program::{self, ProgramFlags};
use crate::run::device::OnDevice;
use crate::run::witnesses::Witnesses;
use crate::run::{Runner, folders, save};
use crate::schedule;

pub const DEFAULT_SECONDS: u64 = 300;

#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof run scale.cl --global-size 1024 --local-size 64 \
                         --arg factor=2 --buffer data=in.npy --save data=out.npy")]
#[command(args_override_self = true)]
#[command(mut_arg("files", |files| files.required(false).required_unless_present("program")))]
// That has moved the files to the end, where these words belong.
#[command(mut_arg("program", |words| words.last(true)))]
pub struct Args {
    #[command(flatten)]
    input: InputFlags,
    /// Repeat a saved witness, or those of a JSON report: its groups, scalars and memory
    #[arg(long, value_name = "FILE", help_heading = "Launch")]
    witness: Option<PathBuf>,
    /// Run on this device, with no check but of expected outputs: part of an OpenCL device's or
    /// platform's name, PLATFORM:DEVICE, or `nvrtc` for CUDA
    #[arg(long, value_name = "NAME", conflicts_with = "witness", help_heading = "Device")]
    device: Option<String>,
    /// Run on the executor too; a difference that the language does not allow is a mismatch
    #[arg(long, requires = "device", conflicts_with = "kinds", help_heading = "Device")]
    compare: bool,
    /// Options for that device's compiler
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, requires = "device")]
    #[arg(help_heading = "Device")]
    build_options: Option<String>,
    #[command(flatten)]
    checks: CheckFlags,
    #[command(flatten)]
    output: Output,
    /// Write a buffer's final contents to a NumPy file
    #[arg(long, value_name = "NAME=FILE.npy", value_parser = assignment::<PathBuf>)]
    #[arg(conflicts_with = "witness")]
    save: Vec<(String, PathBuf)>,
    /// Print each source's IR on standard error
    #[arg(long)]
    print_ir: bool,
    #[command(flatten)]
    ignored: IgnoredFlags,
    #[command(flatten)]
    program: ProgramFlags,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.ignored.note();
    args.program.give_back_files(&mut args.input, true);
    let build_options = args.build_options.take().unwrap_or_default();
    args.input.compile.follow(&build_options);
    let work = &args.input.work;
    schedule::start_workers(work)?;
    let is_launch = args.witness.is_some()
        || args.device.is_some()
        || args.input.files.iter().any(|file| kp_formats::holds_launch(file));
    if !is_launch && program::is_program(&args.input) {
        ensure!(args.save.is_empty(), "--save is for a launch, not for a program");
        let settings = kp_runtime::Settings {
            checks: args.checks.checks(),
            semantics: args.checks.semantics(),
            timeout: work.timeout(DEFAULT_SECONDS),
            jobs: work.jobs(),
            recorded_bytes: None,
        };
        let results = args.program.run(&args.input, settings, None)?.results;
        return args
            .output
            .finish_aside(&kp_report::Report { results }, args.program.report.as_deref());
    }
    ensure!(
        args.program.words.is_empty() && args.program.report.is_none(),
        "--report and the words after `--` are for a program, which takes no launch flags, --device or --witness"
    );
    let has_launch = args.input.launch.launches().iter().any(|it| it.sizes != Default::default());
    args.input.files = folders::expand(&args.input.files, has_launch)?;
    let inputs = args.input.load()?;
    if work.list_intercepted {
        return schedule::list(&inputs);
    }
    save::check(&args.save, &inputs)?;
    let device = args.device.map(|name| Backend::find(&name, None)).transpose()?;
    let target = device.map(|device| Target { device, options: build_options });
    let device = target.map(|target| OnDevice { target, compares: args.compare });
    let runner = Runner {
        toolchain: Toolchain::find()?,
        checks: args.checks.checks(),
        semantics: args.checks.semantics(),
        assumptions: match &device {
            Some(device) if !device.compares => vec![device.assumption()],
            _ => kp_launch::left_unchecked(
                args.checks.checks(),
                Checks::ALL,
                args.checks.semantics(),
            ),
        },
        device,
        timeout: work.timeout(DEFAULT_SECONDS),
        jobs: work.jobs().div_ceil(inputs.items().count().max(1)),
        print_ir: args.print_ir,
        witnesses: args.witness.as_deref().map(Witnesses::read).transpose()?,
        save: args.save,
    };
    let part =
        schedule::gather(&args.input, &args.checks, &inputs, |batch, bar| runner.batch(batch, bar));
    let unmatched = runner.witnesses.is_some() && part.report.results.is_empty();
    ensure!(!unmatched || part.shard.is_some(), "the witness is for another file, kernel or entry");
    let is_drop_in =
        |format| matches!(format, kp_formats::Format::Sim | kp_formats::Format::Clsmith);
    match (part.report.results.as_slice(), args.output.format) {
        // Scripts compare this with what Oclgrind or CLSmith's launcher prints, byte for byte.
        ([only @ Outcome { verdict: Verdict::Pass, output: Some(printed), .. }], Format::Text)
            if inputs.items().all(|item| is_drop_in(item.origin.format)) =>
        {
            output::print(printed)?;
            let verdict = Outcome { output: None, ..only.clone() };
            let line = args.output.text(&std::io::stderr()).outcome(&verdict);
            let gap = if printed.ends_with('\n') { "" } else { "\n" };
            output::log_styled(format_args!("{gap}{}", line.trim_end()));
            Ok(ExitCode::SUCCESS)
        }
        _ => args.output.finish_part(&part),
    }
}
