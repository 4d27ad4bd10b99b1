//! `kernelproof validate`: checks compiled device binaries.

use std::ffi::OsString;
use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::ensure;
use kp_binary::Detail;
use kp_report::{Outcome, Report, Verdict, contain};
use memmap2::Mmap;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::output::{Format, Output};

const MAX_JOBS: usize = 1024;

#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof validate kernels.zebin libblas.so dist/")]
pub struct Args {
    /// Device binaries, libraries, executables and wheels, or folders to search for them
    #[arg(value_name = "FILE", required_unless_present = "file")]
    paths: Vec<PathBuf>,
    /// One more binary; `-file`, as ocloc spells it, works too
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    file: Vec<PathBuf>,
    /// Cores to use [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    output: Output,
}

/// Turns ocloc's `validate -file` into `--file`. clap has no long flags with one dash.
pub fn respell(arguments: &mut [OsString]) {
    if let [_program, command, flags @ ..] = arguments
        && command == "validate"
    {
        let flags = flags.iter_mut().take_while(|flag| *flag != "--");
        flags.filter(|flag| *flag == "-file").for_each(|flag| *flag = "--file".into());
    }
}

enum Input {
    Named(PathBuf),
    /// A file in a folder, where other things than binaries are to be expected.
    Found(PathBuf),
    Unreadable(PathBuf, String),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let inputs: Vec<_> =
        args.paths.iter().chain(&args.file).flat_map(|path| inputs(path)).collect();
    let detail = match args.output.format {
        Format::Json => Detail::Json,
        _ if args.output.verbose => Detail::Text,
        _ => Detail::Summary,
    };
    if let Some(jobs) = args.jobs {
        rayon::ThreadPoolBuilder::new().num_threads(jobs.get().min(MAX_JOBS)).build_global()?;
    }
    let check = |input| check(input, detail);
    let results = match inputs.as_slice() {
        // Starting threads takes longer than checking a small file.
        [input] => vec![check(input)],
        inputs => inputs.par_iter().with_max_len(1).map(check).collect(),
    };
    let is_checked = |outcome: &Outcome| !matches!(outcome.verdict, Verdict::Skip(_));
    ensure!(results.iter().any(is_checked), "the given folders hold no device binary");
    args.output.finish_digest(&Report { results }, is_checked)
}

fn inputs(path: &Path) -> Vec<Input> {
    if !path.is_dir() {
        return vec![Input::Named(path.to_owned())];
    }
    let input = |entry: walkdir::Result<walkdir::DirEntry>| match entry {
        Ok(entry) => {
            let is_file =
                entry.file_type().is_file() || entry.path_is_symlink() && entry.path().is_file();
            let is_claimed = kp_binary::has_device_extension(entry.path());
            if is_claimed && !entry.file_type().is_dir() {
                return Some(Input::Named(entry.into_path()));
            }
            is_file.then(|| Input::Found(entry.into_path()))
        }
        Err(error) => {
            Some(Input::Unreadable(error.path().unwrap_or(path).to_owned(), error.to_string()))
        }
    };
    WalkDir::new(path).sort_by_file_name().into_iter().filter_map(input).collect()
}

fn check(input: &Input, detail: Detail) -> Outcome {
    let start = Instant::now();
    let (Input::Named(path) | Input::Found(path) | Input::Unreadable(path, _)) = input;
    let file = path.to_string_lossy();
    let checked = contain(|| {
        if let Input::Unreadable(_, reason) = input {
            return Err(Verdict::unusable(reason));
        }
        let bytes = map(path)
            .map_err(|error| Verdict::unusable(format_args!("cannot read it: {error}")))?;
        kp_binary::validate(&file, &bytes, detail).map_err(|foreign| match input {
            Input::Found(_) if !foreign.is_unchecked() => Verdict::Skip(foreign.to_string()),
            _ => Verdict::unusable(foreign),
        })
    });
    let mut outcome = checked.unwrap_or_else(|verdict| Outcome::new(file, "", verdict));
    outcome.seconds = start.elapsed().as_secs_f64();
    outcome
}

/// Maps the file, so that its machine code, which is most of it, is never read.
fn map(path: &Path) -> anyhow::Result<Mmap> {
    let metadata = fs::metadata(path)?;
    // Opening a pipe may wait for ever.
    ensure!(metadata.is_file(), "it is not a regular file");
    let limit = kp_binary::MAX_FILE_BYTES;
    ensure!(metadata.len() <= limit, "it is larger than the limit of {} GiB", limit >> 30);
    // SAFETY: the mapping is only read. As a linker does, this trusts that no other program
    // rewrites an input while it is in use.
    Ok(unsafe { Mmap::map(&File::open(path)?) }?)
}
