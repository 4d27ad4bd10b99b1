//! Runs each kernel under `tests/kernels` through the real command.
//!
//! Line 1 is `// expect:` with `pass`, `unknown`, `error`, or kinds of defect such as `race|bounds`
//! of which one must be found. Line 2 may be `// flags:`. A kernel under `run/` goes through `run`,
//! by its `.sim` file if it has one, and what it prints must equal its `.out` file if it has one.
//! Every other kernel goes through `verify`, and each command that repeats a defect must do so.

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use kp_bench::{Answer, Header, Score};
use kp_report::Report;
use libtest_mimic::{Arguments, Trial};

fn main() -> anyhow::Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/kernels").canonicalize()?;
    let mut trials = Vec::new();
    for path in kp_bench::sources(&root)? {
        let name = path.strip_prefix(&root)?.display().to_string();
        let runs = name.starts_with("run/");
        trials.push(Trial::test(name, move || {
            check(&path, runs).map_err(|e| format!("{e:#}").into())
        }));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn check(path: &Path, runs: bool) -> anyhow::Result<()> {
    let Header { label, flags } = Header::read(path)?;
    let label = label.context("line 1 is not `// expect: ...`")?;
    let cache = tempfile::tempdir()?;
    let sim = Some(path.with_extension("sim")).filter(|sim| runs && sim.exists());
    let input = sim.as_deref().unwrap_or(path).display().to_string();
    let command = if runs {
        vec!["run".to_owned(), input]
    } else {
        vec!["verify".to_owned(), input, format!("--cache={}", cache.path().display())]
    };
    let report = kernelproof(path, &[command, flags].concat())?;
    let right = label.score(&Answer::of(&report)) == Score::Right;
    ensure!(right, "expected {label}, but got {}", report.to_json());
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
