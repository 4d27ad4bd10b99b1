//! Python scripts under `run`, with the PyTorch that `scripts/setup.sh --tests` installs.

use std::collections::BTreeSet;

use crate::{Project, Ran};

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs `kernelproof` with these arguments in `tests/python`. All such runs share one cache, since the
/// first takes a minute to compile PyTorch's headers.
pub fn with_python(arguments: &str) -> Ran {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/python");
    let settings = format!("PATH='{TOP}/.venv/bin':$PATH XDG_CACHE_HOME='{cache}'");
    Project::new(&[])
        .shell(&format!("cd '{TOP}/tests/python' && {settings} kernelproof {arguments}"))
}

#[test]
fn pytorch_s_own_operators_work_on_the_device() {
    let ran = with_python("run -- pytest -q -p no:cacheprovider idioms.py");
    ran.says("12 passed").says("launched no kernel").exits(2);
}

#[test]
fn a_defect_fails_the_test_that_launched_it() {
    let ran = with_python("run -- pytest -rA -p no:cacheprovider extension.py").exits(1);
    let named = |word| BTreeSet::from_iter(ran.stdout.lines().filter(|it| it.starts_with(word)));
    let (passed, failed) = (named("PASSED"), named("FAILED"));
    assert_eq!((passed.len(), failed.len()), (2, 5), "{ran:#?}");
    assert!(failed.iter().all(|it| it.contains("test_defect_")), "{ran:#?}");
    ran.says("extension.py:13:").says("if (i < n) y[i] += x[i];");
}

const ADD: &str = include_str!("../../../../examples/torch_add.py");

#[test]
fn a_finding_in_a_string_has_the_line_of_its_python_file() {
    let saved = format!("\u{feff}{}", ADD.replace('\n', "\r\n"));
    let project = Project::new(&[("my ops/add.py", &saved), ("my ops/other.py", "import torch\n")]);
    let results = project.results("verify 'my ops'");
    assert_eq!(results.len(), 1);
    project.run("verify 'my ops'").exits(1).says("add.py:9:").says("if (i <= n) sum[i]");
    let repeat = results[0].findings().next().unwrap().repeat.clone().unwrap();
    project.shell(&repeat).exits(1).says("out of bounds");
}

#[test]
fn a_pass_says_what_it_requires_in_pytorch_s_words() {
    let project = Project::new(&[("add.py", &ADD.replace("i <= n", "i < n"))]);
    let ran = project.run("verify add.py").exits(0);
    ran.says("requires: a, b are contiguous").says("requires: b.numel() >= a.numel()");
}

#[test]
fn a_python_file_with_no_source_to_verify_never_passes() {
    let project = Project::new(&[
        ("computed.py", "import cupy\ntext = make()\ncupy.RawKernel(text, 'k')\n"),
        ("plain.py", "print(1)\n"),
        ("broken.py", "cupy.RawKernel(\n"),
    ]);
    project.run("verify computed.py").exits(3).says("line 2");
    project.run("verify plain.py").exits(2).says("no CUDA source");
    project.run("verify broken.py").exits(2).says("line 1 is not valid Python");
}
