//! `kernelproof conform`: tests a driver or a runtime compiler.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use kp_child::shell;
use kp_conform::Settings;
use kp_conform::options::{Plan, Subject};
use kp_driver::opencl::{Device, Inventory};
use kp_driver::rtc::Vendor;
use kp_report::{Outcome, Report, Verdict};

use crate::flags::seconds;
use crate::output::{self, Output};

#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof conform arg-info --device pocl")]
pub struct Args {
    #[command(subcommand)]
    suite: Suite,
}

#[derive(clap::Subcommand)]
enum Suite {
    /// Check what clGetKernelArgInfo says about hundreds of argument declarations
    #[command(before_help = "Example: kernelproof conform arg-info --device pocl")]
    ArgInfo(Shared),
    /// Check that each compiler option does what it says, alone and with others
    #[command(before_help = "Example: kernelproof conform options --compiler hiprtc --arch gfx90a")]
    Options(OptionArgs),
}

#[derive(clap::Args)]
struct Shared {
    /// An OpenCL device: part of its or its platform's name, or PLATFORM:DEVICE [default: all]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// The library to load in place of the system's
    #[arg(long, value_name = "PATH")]
    library: Option<PathBuf>,
    /// Run only the checks whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Seconds that one request may take before the driver counts as hung
    #[arg(long, value_name = "S", default_value = "30", value_parser = seconds)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Compiler {
    Hiprtc,
    Nvrtc,
    Opencl,
}

#[derive(clap::Args)]
struct OptionArgs {
    /// The compiler to test
    #[arg(long, value_enum)]
    compiler: Compiler,
    /// The GPU architecture, such as gfx90a or sm_80 [default: this machine's GPU, if any]
    #[arg(long, value_name = "A")]
    arch: Option<String>,
    /// Cover every compatible set of N options; with 1, each is only tried alone
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=4))]
    strength: u8,
    /// Try these options together, in place of the covering array
    #[arg(long, value_name = "NAME,...", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["strength", "only"])]
    combination: Vec<String>,
    /// List the compiler's options and their evidence, and test nothing
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.suite {
        Suite::ArgInfo(shared) => shared.on_each_device(&["arg-info"], |device, settings| {
            kp_conform::arg_info::check(&device, settings);
            Ok(())
        }),
        Suite::Options(args) => check_options(args),
    }
}

fn check_options(args: OptionArgs) -> anyhow::Result<ExitCode> {
    let (word, vendor) = match args.compiler {
        Compiler::Hiprtc => ("hiprtc", Some(Vendor::Hiprtc)),
        Compiler::Nvrtc => ("nvrtc", Some(Vendor::Nvrtc)),
        Compiler::Opencl => ("opencl", None),
    };
    if args.list {
        return list(vendor);
    }
    let split = |list: &String| list.split(',').map(|word| word.trim().to_owned()).collect();
    let plan = match args.combination.as_slice() {
        [] => Plan::Cover(args.strength.into()),
        lists => Plan::Own(lists.iter().map(split).collect()),
    };
    let mut words = vec!["options", "--compiler", word];
    let shared = &args.shared;
    let Some(vendor) = vendor else {
        if args.arch.is_some() {
            bail!("--arch is for HIPRTC and NVRTC; name an OpenCL device with --device");
        }
        return shared.on_each_device(&words, |device, settings| {
            Ok(kp_conform::options::check(Subject::OpenCl(device), &plan, settings)?)
        });
    };
    if shared.device.is_some() {
        bail!("--device is for OpenCL; {vendor} uses the machine's first GPU");
    }
    words.extend(args.arch.iter().flat_map(|arch| ["--arch", arch]));
    let subject = Subject::Rtc { vendor, library: shared.library.clone(), arch: args.arch.clone() };
    let mut report = Report::default();
    shared.examine(&words, &mut report, |settings| {
        Ok(kp_conform::options::check(subject, &plan, settings)?)
    })?;
    shared.finish(&report)
}

fn list(vendor: Option<Vendor>) -> anyhow::Result<ExitCode> {
    for entry in kp_conform::options::list(vendor) {
        let alone = if entry.combines { "" } else { " (never combined)" };
        let evidence: String = entry.evidence.iter().map(|each| format!("    {each}\n")).collect();
        output::print(&format!("{}: {}{alone}\n{evidence}", entry.name, entry.flags))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Shared {
    fn on_each_device(
        &self,
        words: &[&str],
        check: impl Fn(Device, &mut Settings) -> anyhow::Result<()>,
    ) -> anyhow::Result<ExitCode> {
        let inventory = Inventory::take(self.library.as_deref(), self.timeout)
            .context("cannot list the OpenCL devices")?;
        let mut report = Report::default();
        for device in inventory.select(self.device.as_deref())? {
            let numbers = device.numbers();
            let words = [words, &["--device", &numbers]].concat();
            self.examine(&words, &mut report, |settings| check(device, settings))?;
        }
        // "Every device" must not pass if some could not even be found.
        for (platform, fault) in inventory.faults().filter(|_| self.device.is_none()) {
            report.results.push(Outcome::new(
                platform,
                "devices",
                Verdict::Error(fault.to_string()),
            ));
        }
        self.finish(&report)
    }

    /// Runs one driver's checks into `report`, and shows their progress.
    fn examine(
        &self,
        words: &[&str],
        report: &mut Report,
        check: impl FnOnce(&mut Settings) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let words = ["kernelproof", "conform"].iter().chain(words);
        let mut command: Vec<String> = words.map(|&word| word.to_owned()).collect();
        if let Some(library) = &self.library {
            command.extend(["--library".to_owned(), library.display().to_string()]);
        }
        let command = shell::hint(&command);
        let progress = indicatif::ProgressBar::new_spinner();
        let report = &mut |outcome: Outcome| {
            progress.set_message(format!(
                "{} checks, on {}",
                report.results.len() + 1,
                outcome.file
            ));
            report.results.push(outcome);
        };
        let done = check(&mut Settings { limit: self.timeout, only: &self.only, command, report });
        progress.finish_and_clear();
        done
    }

    fn finish(&self, report: &Report) -> anyhow::Result<ExitCode> {
        if report.results.is_empty() {
            bail!("no check has `{}` in its name", self.only.join("` or `"));
        }
        self.output.finish_digest(report, |outcome| outcome.verdict != Verdict::Pass)
    }
}
