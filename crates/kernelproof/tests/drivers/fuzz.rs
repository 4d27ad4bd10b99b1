//! `kernelproof fuzz`. The wrapper's planted faults are the bugs.

use std::path::Path;
use std::process::Command;

use crate::{Fault, assert_says, kernelproof, results, with_oclgrind};

const CRASH: Fault = &[("FAULT_CRASH", r"get_global_id")];

fn on_device(fault: Fault, folder: &Path, verb: &str) -> Command {
    let mut command = with_oclgrind(fault);
    command.current_dir(folder).args([verb, "--device=oclgrind"]);
    command
}

fn fuzz(fault: Fault, folder: &Path, words: &[&str]) -> Command {
    let mut command = on_device(fault, folder, "fuzz");
    command
        .args(["-o", "bugs", "--jobs=1", "--time=0", "--build-options=-cl-opt-disable"])
        .args(words);
    command
}

fn kernels(folder: &Path) -> Vec<String> {
    let names = std::fs::read_dir(folder.join("bugs"))
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".cl")).collect()
}

#[test]
fn a_wrong_function_is_saved_once_as_a_small_file_that_stands_alone() {
    let (top, fault) =
        (tempfile::tempdir().unwrap(), &[("FAULT_FROM", r"rotate\("), ("FAULT_TO", "~rotate(")]);
    let folder = top.path();
    let output = fuzz(fault, folder, &["--batches=1", "--format=json"]).output().unwrap();
    // The driver may have bugs of its own too.
    let planted = kernels(folder).into_iter().filter(|name| name.contains("rotate")).count();
    assert_eq!((output.status.code(), planted), (Some(1), 1), "{output:?}");
    assert_eq!(results(&output)[0]["findings"][0]["kind"], "mismatch");
    let file = "bugs/wrong-code-rotate.cl";
    assert!(std::fs::metadata(folder.join(file)).unwrap().len() < 500);
    let report = std::fs::read_to_string(folder.join("bugs/wrong-code-rotate.md")).unwrap();
    assert!(
        report.starts_with("# Wrong result with `rotate` on ") && report.contains("- Expected: "),
        "{report}"
    );
    assert_says(kernelproof(&[]).current_dir(folder).args(["run", file]), 0, "pass");
    assert_says(on_device(&[], folder, "run").args([file, "--compare"]), 0, "pass");
    assert_says(on_device(fault, folder, "run").args([file, "--compare"]), 1, "on the device");
}

#[test]
fn a_crash_in_every_test_ends_the_campaign_and_a_later_run_remembers_it() {
    let top = tempfile::tempdir().unwrap();
    std::fs::create_dir(top.path().join("bugs")).unwrap();
    let taken = top.path().join("bugs/crash-get_global_id.md");
    std::fs::write(&taken, "mine").unwrap();
    assert_says(&mut fuzz(CRASH, top.path(), &["--batches=1"]), 1, "planted assertion failed");
    assert_eq!(
        (kernels(top.path()), std::fs::read(taken).unwrap()),
        (vec!["crash-get_global_id-2.cl".into()], b"mine".into())
    );
    assert_says(
        &mut fuzz(CRASH, top.path(), &["--batches=1"]),
        1,
        "1 distinct bug in 72 tests, 72 left out",
    );
}

#[test]
fn what_cannot_be_tested_is_a_usage_error() {
    let top = tempfile::tempdir().unwrap();
    assert_says(
        &mut fuzz(&[], top.path(), &["--build-options=-no-such-option"]),
        2,
        "even for an empty kernel",
    );
    std::fs::write(top.path().join("bugs/state/seed-0-shard-0-of-1.json"), "{").unwrap();
    assert_says(&mut fuzz(&[], top.path(), &[]), 2, "seed-0-shard-0-of-1.json: EOF");
    assert_says(&mut fuzz(&[], top.path(), &["--shard=2/2"]), 2, "I from 0 to N-1");
}
