//! Compares the verdict on generated programs with native runs of them on every input.

mod generate;

use std::ops::Range;
use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use kp_compile::Unit;
use kp_front::{Source, Toolchain};
use kp_ir::Language;
use kp_launch::Semantics;
use kp_report::{Checks, Verdict};
use kp_verify::{Request, Verifier};

use crate::trial::{Tally, settings};
use generate::MAX_INPUTS;

/// Programs in one file.
pub const BATCH: u64 = 25;

/// One file, whose first argument picks the program.
fn file(seeds: Range<u64>) -> String {
    let each = |line: fn(u64) -> String| String::from_iter(seeds.clone().map(line));
    let [a, b] = MAX_INPUTS;
    format!(
        "#define MAX_A {a}\n#define MAX_B {b}\n{}{}
int main(int argc, char **argv) {{
#ifdef __CUDACC__
int a = atoi(argv[2]), b = atoi(argv[3]);
if (a < 1 || a > MAX_A || b < 1 || b > MAX_B) return 1;
switch (atoi(argv[1])) {{\n{}}}
#else\n{}#endif\n}}\n",
        include_str!("prelude.h"),
        each(generate::program),
        each(|seed| format!("case {seed}: return p{seed}(a, b);\n")),
        each(|seed| format!("run_all(p{seed});\n")),
    )
}

/// The file of one program, as `verify` takes it.
pub fn source(seed: u64) -> String {
    file(seed..seed + 1)
}

fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub fn batch(toolchain: &Toolchain, seeds: Range<u64>, timeout: Duration) -> anyhow::Result<Tally> {
    let folder = tempfile::tempdir()?;
    let [path, native] = ["programs.cu", "programs"].map(|name| folder.path().join(name));
    std::fs::write(&path, file(seeds.clone()))?;
    let mut clang = Command::new(&toolchain.clang);
    output(clang.args(["--driver-mode=g++", "-w", "-xc++"]).arg(&path).arg("-o").arg(&native))?;
    let runs = output(&mut Command::new(&native))?;
    ensure!(runs.lines().count() == seeds.clone().count(), "programs were lost in running");

    let verifier =
        Verifier::new(toolchain, settings(Checks::PROVABLE, Semantics::default(), timeout))?;
    let unit = Unit { source: Source::new(&path, Language::Cuda), archs: Vec::new() };
    let request = Request { launch: &Default::default(), guidance: &Default::default() };
    let outcomes = verifier.verify(&unit, &[request], &()).remove(0);
    let mut tally = Tally::default();
    for (seed, run) in seeds.zip(runs.lines()).filter(|(_, run)| *run != "idle") {
        let own = outcomes.iter().filter(|outcome| outcome.name == format!("k{seed}"));
        let verdict = own.map(|outcome| &outcome.verdict).max_by_key(|verdict| match verdict {
            Verdict::Pass => 0,
            Verdict::Unknown(_) => 1,
            Verdict::Fail(_) => 2,
            Verdict::Skip(_) | Verdict::Error(_) => 3,
        });
        let verdict = verdict.unwrap_or(&outcomes[0].verdict);
        let is_defective = run != "clean";
        let disagreement = match verdict {
            Verdict::Pass if is_defective => Some(format!("passed, but has {run}")),
            Verdict::Fail(evidence) if !is_defective => {
                Some(format!("runs clean, but failed with {}", evidence.findings()[0].message))
            }
            Verdict::Skip(_) | Verdict::Error(_) => verdict.reason().map(Into::into),
            Verdict::Pass | Verdict::Fail(_) | Verdict::Unknown(_) => None,
        };
        let describe = |what: &str| format!("// {what}\n{}", generate::program(seed));
        tally.add(verdict, is_defective, disagreement.as_deref(), describe);
    }
    Ok(tally)
}
