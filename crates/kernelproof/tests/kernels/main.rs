//! Runs each kernel under `tests/kernels` through the real command.
//!
//! Line 1 is `// expect:` with `pass`, `error`, `unknown` and its cause, or kinds of defect such as
//! `race|bounds` of which one must be found. Line 2 may be `// flags:`. A kernel under `run/` goes through `run`,
//! by its `.sim` file if it has one, and what it prints must equal its `.out` file if it has one.
//! Every other kernel goes through `verify`, and each command that repeats a defect must do so.
//! Each kernel is tried twice more under other names.

mod rename;

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use kp_bench::{Answer, Header, Label, Score};
use kp_report::Report;
use libtest_mimic::{Arguments, Trial};
use rename::{Renaming, Style};

fn main() -> anyhow::Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/kernels").canonicalize()?;
    let mut trials = Vec::new();
    for path in kp_bench::sources(&root)? {
        let name = path.strip_prefix(&root)?.display().to_string();
        let runs = name.starts_with("run/");
        for style in [Style::Long, Style::Repeating] {
            let path = path.clone();
            trials.push(Trial::test(format!("{name} renamed {style:?}"), move || {
                check_renamed(&path, runs, style).map_err(|e| format!("{e:#}").into())
            }));
        }
        trials.push(Trial::test(name, move || {
            check(&path, runs).map_err(|e| format!("{e:#}").into())
        }));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// Fails unless the report for `source`, which `path` labels, is as expected.
fn decide(
    path: &Path,
    source: &Path,
    runs: bool,
    flags: Vec<String>,
    cache: &Path,
) -> anyhow::Result<Report> {
    let label = Header::read(path)?.label.context("line 1 is not `// expect: ...`")?;
    let sim = Some(source.with_extension("sim")).filter(|sim| runs && sim.exists());
    let input = sim.as_deref().unwrap_or(source).display().to_string();
    let command = if runs {
        vec!["run".to_owned(), input]
    } else {
        vec!["verify".to_owned(), input, format!("--cache={}", cache.display())]
    };
    let report = kernelproof(path, &[command, flags].concat())?;
    let answer = Answer::of(&report);
    ensure!(
        label != Label::Unknown(None),
        "line 1 must name the cause: `unknown ({})`",
        answer.causes.join("|")
    );
    ensure!(label.score(&answer) == Score::Right, "expected {label}, but got {}", report.to_json());
    Ok(report)
}

fn check_renamed(path: &Path, runs: bool, style: Style) -> anyhow::Result<()> {
    let (Header { label, flags }, text) = (Header::read(path)?, std::fs::read_to_string(path)?);
    let Some(renaming) = Renaming::of(path, &text, &flags, style) else {
        ensure!(label == Some(Label::Error), "it does not compile");
        return Ok(());
    };
    let folder = tempfile::tempdir()?;
    let (source, renamed) = (folder.path().join(path.file_name().unwrap()), renaming.apply(&text));
    ensure!(renamed != text, "nothing was renamed");
    std::fs::write(&source, &renamed)?;
    if let Ok(sim) = std::fs::read_to_string(path.with_extension("sim")) {
        std::fs::write(source.with_extension("sim"), renaming.apply_to_sim(&sim))?;
    }
    let mut flags = [renaming.apply_to_flags(&flags), vec!["-I.".to_owned()]].concat();
    if let Ok(witness) = std::fs::read_to_string(path.with_extension("json")) {
        let file = source.with_extension("json");
        std::fs::write(&file, renaming.apply_to_witness(&witness)?)?;
        flags.push(format!("--witness={}", file.display()));
    }
    decide(path, &source, runs, flags, folder.path()).map(drop).context(renamed)
}

fn check(path: &Path, runs: bool) -> anyhow::Result<()> {
    let cache = tempfile::tempdir()?;
    let report = decide(path, path, runs, Header::read(path)?.flags, cache.path())?;
    if let Ok(expected) = std::fs::read_to_string(path.with_extension("out")) {
        let printed: String = report.results.iter().filter_map(|r| r.output.as_deref()).collect();
        ensure!(printed == expected, "expected\n{expected}\nbut it printed\n{printed}");
    }
    for finding in report.results.iter().filter(|_| !runs).flat_map(|outcome| outcome.findings()) {
        let repeat = finding.repeat.as_ref().context("a finding does not say how to repeat it")?;
        let words = shlex::split(repeat).context("the command has an open quote")?;
        let again = kernelproof(path, &words[1..])?;
        let shows = Answer::of(&again).kinds.iter().any(|kind| kind == finding.kind.name());
        ensure!(shows, "`{repeat}` does not repeat the defect: {}", again.to_json());
    }
    Ok(())
}

/// Runs the command in the kernel's folder.
fn kernelproof(kernel: &Path, arguments: &[String]) -> anyhow::Result<Report> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernelproof"));
    command.args(arguments).arg("--format=json").current_dir(kernel.with_file_name(""));
    let output = command.output()?;
    let report =
        Report::from_json(&String::from_utf8_lossy(&output.stdout)).with_context(|| {
            format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr))
        })?;
    ensure!(output.status.code() == Some(report.exit_status().into()), "{}", output.status);
    Ok(report)
}
