//! `kernelproof verify`: proves kernels free of defects for every input, or shows a witness.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use indicatif::ProgressBar;
use kp_capture::{Contents, LAUNCH_FILE};
use kp_front::{Source, Toolchain};
use kp_ir::Language;
use kp_project::{Input, Search};
use kp_report::{Outcome, Part, Report, Verdict};
use kp_verify::{Observer, Request, Settings, Verifier};

use crate::flags::{CheckFlags, IgnoredFlags, ProjectFlags};
use crate::input::{Batch, InputFlags, Inputs, Item, Placed};
use crate::output::{self, Output};
use crate::program::{DEFAULT_CONTENTS_MIB, Ended, ProgramFlags, Recording, is_program};
use crate::repeat::Repeater;
use crate::{memory, schedule};

const DEFAULT_SECONDS: u64 = 30;
const FILES_HELP: &str = "OpenCL, CUDA or HIP sources, folders of them, or launch files [default: those of kernelproof.toml]";

#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof verify scan.cu --local-size 256 --num-groups 64")]
#[command(args_override_self = true)]
#[command(mut_arg("files", |files| files.required(false).help(FILES_HELP)))]
// That has moved the files to the end, where these words belong.
#[command(mut_arg("program", |words| words.last(true).help("A program to run, and its arguments")))]
pub struct Args {
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    checks: CheckFlags,
    /// Keep results and witnesses here [default: the user's cache folder]
    #[arg(long, value_name = "DIR", help_heading = "Cache")]
    cache: Option<PathBuf>,
    /// Neither use nor store results
    #[arg(long, help_heading = "Cache")]
    no_cache: bool,
    /// The most that stored results may take up
    #[arg(long, value_name = "MIB", default_value_t = 256, help_heading = "Cache")]
    cache_size: u32,
    #[command(flatten)]
    output: Output,
    /// Print each source's IR on standard error
    #[arg(long)]
    print_ir: bool,
    /// Print the accesses, and how each obligation was settled, on standard error
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    ignored: IgnoredFlags,
    #[command(flatten)]
    program: ProgramFlags,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.checks.provable()?;
    args.ignored.note();
    args.program.give_back_files(&mut args.input, false);
    schedule::start_workers(&args.input.work)?;
    if !args.program.words.is_empty() {
        return verify_program(&args);
    }
    ensure!(args.program.report.is_none(), "--report is for a program, which follows `--`");
    let mut search = args.project.search();
    let find = if args.project.changed { Search::changed } else { Search::inputs };
    let files = find(&mut search, &args.input.files)?;
    let sources = args.input.host_sources(&files, &search.host_files);
    let inputs = args.input.load_all(files)?;
    if args.input.work.list_intercepted {
        return schedule::list(&inputs);
    }
    let mut part = prove(&args, &inputs, sources)?;
    let is_whole =
        part.shard.is_none() && inputs.items().all(|item| item.case.launch.kernel.is_none());
    if args.input.files.is_empty() && is_whole {
        let unused = search.config()?.unused_rules(&part.report.results);
        part.report.results.extend(unused);
    }
    if args.project.changed && part.report.results.is_empty() {
        let skip = Verdict::Skip("each is excluded, or has no kernel".to_owned());
        part.report.results.push(Outcome::new("", "the changed files", skip));
    }
    args.output.finish_part(&part)
}

fn proof_settings(args: &Args) -> anyhow::Result<Settings> {
    Ok(Settings {
        checks: args.checks.provable()?,
        semantics: args.checks.semantics(),
        timeout: args.input.work.timeout(DEFAULT_SECONDS),
        memory: memory::available(),
        advise: true,
        print_ir: args.print_ir,
        explain: args.explain,
    })
}

fn prove(args: &Args, inputs: &Inputs, sources: Vec<Source>) -> anyhow::Result<Part> {
    let (folder, toolchain) =
        (args.cache.clone().or_else(kp_cache::user_folder), Toolchain::find()?);
    let mut verifier = Verifier::new(&toolchain, proof_settings(args)?)?.with_sources(sources);
    if let (Some(folder), false) = (&folder, args.no_cache || args.print_ir || args.explain) {
        verifier = verifier.with_cache(folder, u64::from(args.cache_size) << 20);
    }
    let repeater =
        Repeater::new([args.input.compile.words(), args.checks.words()].concat(), folder);
    let mut part = schedule::gather(&args.input, &args.checks, inputs, |batch, bar| {
        verify_batch(&verifier, &repeater, batch, bar)
    });
    // For shards, `merge` does this.
    if part.shard.is_none() {
        part.report.drop_instantiated();
    }
    repeater.finish();
    verifier.finish();
    Ok(part)
}

/// Runs the program, proves each launch that it made for all contents, and then each of those kernels
/// for all the launches that its host code can make.
fn verify_program(args: &Args) -> anyhow::Result<ExitCode> {
    let Args { input, program, .. } = args;
    ensure!(is_program(input), "a program takes no launch flags");
    let settings = kp_runtime::Settings {
        checks: args.checks.checks(),
        semantics: args.checks.semantics(),
        timeout: input.work.timeout(super::run::DEFAULT_SECONDS),
        jobs: input.work.jobs(),
        recorded_bytes: None,
    };
    // The commands that repeat a finding name its launch file, so that is kept.
    let (cache, scratch) =
        (args.cache.clone().or_else(kp_cache::user_folder), tempfile::tempdir()?);
    let name = kp_cache::digest((std::env::current_dir().ok(), &program.words)).to_hex();
    let folder =
        cache.map_or(scratch.path().to_owned(), |it| it.join("captures").join(&name[..16]));
    _ = std::fs::remove_dir_all(&folder);
    let recording = Recording {
        folder: &folder,
        contents: Contents::Small,
        kernels: &[],
        contents_mib: DEFAULT_CONTENTS_MIB,
    };
    let Ended { mut results, summary, launched, triton, .. } =
        program.run(input, settings, Some(recording))?;
    let mut proved = Vec::new();
    if !triton.launches.is_empty() {
        let (toolchain, arch) = (Toolchain::find()?, input.compile.newest_arch(Language::Cuda));
        let verifier = Verifier::new(&toolchain, proof_settings(args)?)?;
        proved = verifier.verify_triton(&triton, arch, &Progress(&ProgressBar::hidden()));
    }
    if summary.distinct_launches > 0 {
        let inputs = input.load_all(vec![folder.join(LAUNCH_FILE).into()])?;
        // Each launch that passed is now a proof, or else has the reason why not.
        results.retain(|it| it.verdict != Verdict::Pass || !it.warnings.is_empty());
        let failed = HashSet::<String>::from_iter(
            results
                .iter()
                .filter(|it| matches!(it.verdict, Verdict::Fail(_)))
                .map(|it| it.name.clone()),
        );
        let mut proofs = prove(args, &inputs, Vec::new())?.report.results;
        let sources = BTreeMap::from_iter(launched.iter().map(|(built, arch, _)| {
            let own = Input {
                flags: built.flags.clone(),
                archs: vec![*arch],
                language: Some(arch.language()),
                ..built.path.clone().into()
            };
            (&built.path, own)
        }));
        let files = Vec::from_iter(sources.into_values());
        let (sources, inputs) = (input.host_sources(&files, &[]), input.load_all(files)?);
        // Where the host code cannot be followed, the recorded launches are all that is known.
        proofs.extend(prove(args, &inputs, sources)?.report.results.into_iter().filter(|it| {
            matches!(it.verdict, Verdict::Pass | Verdict::Fail(_))
                && launched.iter().any(|own| own.2 == it.name)
        }));
        results.extend(proofs.into_iter().filter(|it| !failed.contains(&it.name)));
    }
    results.extend(proved);
    args.output.finish_aside(&Report { results }, program.report.as_deref())
}

fn verify_batch(
    verifier: &Verifier,
    repeater: &Repeater,
    Batch { unit, items }: &Batch,
    bar: &ProgressBar,
) -> Vec<Placed> {
    fn request(item: &Item) -> Request<'_> {
        Request { launch: &item.case.launch, guidance: &item.origin.input.guidance }
    }
    let requests: Vec<_> = items.iter().map(request).collect();
    let mut placed = Vec::new();
    for (item, outcomes) in items.iter().zip(verifier.verify(unit, &requests, &Progress(bar))) {
        for mut outcome in outcomes {
            repeater.complete(&mut outcome, &item.origin);
            placed.push(item.place(outcome));
        }
    }
    placed
}

struct Progress<'b>(&'b ProgressBar);

impl Observer for Progress<'_> {
    fn advance(&self, requests: usize) {
        self.0.inc(requests as u64);
    }

    fn log(&self, text: &dyn Display) {
        self.0.suspend(|| output::log(text));
    }
}
