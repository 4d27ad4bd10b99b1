//! Runs `kernelproof verify` on each kernel of a corpus, and scores and times it.

mod labels;
mod summary;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use kp_bench::{Answer, Header, Label, Score};
use kp_report::Report;
use rayon::prelude::*;

use crate::measure::{self, Times};

/// The yardstick is taken once in so many kernels, so that it meets the same load as they do.
const KERNELS_PER_YARDSTICK: usize = 8;

#[derive(clap::Args)]
#[command(next_help_heading = "With a corpus")]
#[group(skip)]
pub struct Args {
    /// A table with the columns `path`, `expect` and perhaps `kind` [default: `// expect:` lines]
    labels: Option<PathBuf>,
    /// Kernels to verify at once
    #[arg(short, long, default_value_t = 1)]
    jobs: usize,
    /// Write a row for each kernel to this file
    #[arg(long, value_name = "FILE")]
    tsv: Option<PathBuf>,
    /// The compiler of the yardstick
    #[arg(long, default_value = "clang-19")]
    clang: PathBuf,
    /// Further flags for `kernelproof verify`
    #[arg(last = true)]
    flags: Vec<String>,
}

struct Row {
    path: PathBuf,
    label: Label,
    answer: Answer,
    times: Times,
}

/// `folder` is for scratch files, and holds the executable.
pub fn run(
    corpus: &Path,
    args: &Args,
    is_wanted: impl Fn(&str) -> bool,
    folder: &Path,
) -> anyhow::Result<ExitCode> {
    let mut kernels = labels::read(corpus, args.labels.as_deref())?;
    kernels.retain(|(path, _)| is_wanted(&path.to_string_lossy()));
    ensure!(!kernels.is_empty(), "no labelled kernel was found");
    labels::copy(corpus, &folder.join("corpus"))?;
    std::fs::write(folder.join("empty.cl"), "kernel void empty(void) {}\n")?;

    rayon::ThreadPoolBuilder::new().num_threads(args.jobs).build_global()?;
    let progress = ProgressBar::new(kernels.len() as u64);
    let each = |(index, (path, label)): (usize, (PathBuf, Label))| {
        let due = index.is_multiple_of(KERNELS_PER_YARDSTICK);
        let yardstick = due.then(|| yardstick(&args.clang, folder)).transpose()?;
        let (answer, times) = verify(&path, &args.flags, folder)?;
        progress.inc(1);
        Ok((Row { path, label, answer, times }, yardstick))
    };
    let measured = kernels.into_par_iter().enumerate().with_max_len(1).map(each);
    let (rows, yardsticks): (Vec<_>, Vec<_>) =
        measured.collect::<anyhow::Result<Vec<_>>>()?.into_iter().unzip();
    progress.finish_and_clear();

    if let Some(path) = &args.tsv {
        std::fs::write(path, summary::table(&rows)).with_context(|| path.display().to_string())?;
    }
    summary::print(&rows, &yardsticks.into_iter().flatten().collect::<Vec<_>>(), args.jobs == 1);
    let any_wrong = rows.iter().any(|row| row.label.score(&row.answer) == Score::Wrong);
    Ok(ExitCode::from(u8::from(any_wrong)))
}

/// The time that clang takes on an empty kernel.
fn yardstick(clang: &Path, folder: &Path) -> anyhow::Result<Times> {
    let flags = "-O1 -Xclang -disable-llvm-passes -g -emit-llvm -c empty.cl -o -".split(' ');
    let (output, times) = measure::run(Command::new(clang).args(flags).current_dir(folder))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(times)
}

fn verify(path: &Path, flags: &[String], folder: &Path) -> anyhow::Result<(Answer, Times)> {
    let corpus = folder.join("corpus");
    let mut command = Command::new(folder.join("kernelproof"));
    command.args(["verify", "--format=json", "--no-cache", "--cache"]).arg(folder.join("cache"));
    command.args(Header::read(&corpus.join(path))?.flags).args(flags).arg("--").arg(path);
    let (output, times) = measure::run(command.current_dir(corpus))?;
    let answer = match Report::from_json(&String::from_utf8_lossy(&output.stdout)) {
        Ok(report) => Answer::of(&report),
        Err(_) => {
            let reason = format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
            Answer { verdict: "error", causes: Vec::new(), kinds: Vec::new(), reason }
        }
    };
    Ok((answer, times))
}
