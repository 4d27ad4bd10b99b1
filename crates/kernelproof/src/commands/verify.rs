//! `kernelproof verify`: proves kernels free of defects for every input, or shows a witness.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::ProgressBar;
use kp_front::Toolchain;
use kp_project::Search;
use kp_report::{Outcome, Verdict};
use kp_verify::{Observer, Request, Settings, Verifier};

use crate::flags::{CheckFlags, IgnoredFlags, ProjectFlags};
use crate::input::{Batch, InputFlags, Item, Placed};
use crate::output::{self, Output};
use crate::repeat::Repeater;
use crate::{memory, schedule};

const DEFAULT_SECONDS: u64 = 30;
const FILES_HELP: &str = "OpenCL, CUDA or HIP sources, folders of them, or launch files [default: those of kernelproof.toml]";

#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof verify scan.cu --local-size 256 --num-groups 64")]
#[command(args_override_self = true)]
#[command(mut_arg("files", |files| files.required(false).help(FILES_HELP)))]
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
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let checks = args.checks.provable()?;
    args.ignored.note();
    schedule::start_workers(&args.input.work)?;
    let mut search = args.project.search();
    let find = if args.project.changed { Search::changed } else { Search::inputs };
    let files = find(&mut search, &args.input.files)?;
    let sources = args.input.host_sources(&files, &search.host_files);
    let inputs = args.input.load_all(files)?;
    if args.input.work.list_intercepted {
        return schedule::list(&inputs);
    }
    let (folder, toolchain) = (args.cache.or_else(kp_cache::user_folder), Toolchain::find()?);
    let settings = Settings {
        checks,
        semantics: args.checks.semantics(),
        timeout: args.input.work.timeout(DEFAULT_SECONDS),
        memory: memory::available(),
        advise: true,
        print_ir: args.print_ir,
        explain: args.explain,
    };
    let mut verifier = Verifier::new(&toolchain, settings)?.with_sources(sources);
    if let (Some(folder), false) = (&folder, args.no_cache || args.print_ir || args.explain) {
        verifier = verifier.with_cache(folder, u64::from(args.cache_size) << 20);
    }
    let repeater =
        Repeater::new([args.input.compile.words(), args.checks.words()].concat(), folder);
    let mut part = schedule::gather(&args.input, &args.checks, &inputs, |batch, bar| {
        verify_batch(&verifier, &repeater, batch, bar)
    });
    // For shards, `merge` does this.
    if part.shard.is_none() {
        part.report.drop_instantiated();
    }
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
    repeater.finish();
    verifier.finish();
    args.output.finish_part(&part)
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
