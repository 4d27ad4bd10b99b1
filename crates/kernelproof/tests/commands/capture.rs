//! `kernelproof capture`, on the program `host.c`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{Project, Ran, repeat};

static HOST: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/commands/host.c");
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("host");
    let mut cc = Command::new("cc");
    assert!(
        cc.arg(source)
            .arg("-o")
            .arg(&program)
            .args(["-lOpenCL", "-pthread"])
            .status()
            .unwrap()
            .success()
    );
    program
});

const VERIFY: &str = "verify out/launches.json";

fn capture(project: &Project, flags: &str, mode: &str) -> Ran {
    project.run(&format!("capture -o out {flags} -- '{}' {mode}", HOST.display()))
}

#[test]
fn aliases_and_sub_buffers_are_verified_as_launched() {
    let project = Project::new(&[]);
    assert_eq!(
        capture(&project, "", "aliases").exits(42).says("8 launches, 5 distinct").stdout,
        "done\n"
    );
    assert_eq!(project.verdicts(VERIFY), "pass fail pass fail fail");
    assert_eq!(project.results(VERIFY)[0].details["count"], 4);
    assert_eq!(project.verdicts(&format!("{VERIFY} --entry 1 --buffer out=65536")), "fail");
}

#[test]
fn contents_are_recorded_on_request() {
    let project = Project::new(&[]);
    capture(&project, "--contents", "many 1").exits(42);
    project.run("run out/launches.json --save out=out.npy").exits(0);
    let saved = kp_launch::npy::read(&project.path("out.npy"), u64::MAX).unwrap();
    assert_eq!(saved.bytes[..8], [8, 9].map(i32::to_le_bytes).concat());
}

#[test]
fn a_small_buffer_is_recorded_without_waiting_and_a_proof_for_it_says_so() {
    let project = Project::new(&[]);
    capture(&project, "", "counts 1 8 8 9").exits(42).says("3 launches, 2 distinct");
    assert_eq!(project.verdicts(VERIFY), "pass fail");
    project.run(&format!("{VERIFY} --entry 0")).says("holds the given contents: `count`");
    project.shell(repeat(&project.results(VERIFY)[1])).exits(1);
}

#[test]
fn a_proof_for_any_contents_does_not_name_the_recorded_ones() {
    let project = Project::new(&[]);
    capture(&project, "", "many 1").exits(42);
    project.shell("grep -q data/ out/launches.json").exits(0);
    assert!(!project.run(VERIFY).exits(0).stdout.contains("contents"));
}

#[test]
fn a_defect_that_needs_contents_which_were_not_recorded_is_unknown() {
    for (flags, mode) in [("", "counts 2000 8"), ("--no-contents", "counts 1 8")] {
        let project = Project::new(&[]);
        capture(&project, flags, mode).exits(42);
        assert_eq!(project.verdicts(VERIFY), "unknown");
    }
}

#[test]
fn headers_are_kept_as_they_were_at_the_build() {
    let header = "#include \"../index.h\"\nkernel void NAME(global int *a, global int *b, int c) { b[INDEX] = c; }";
    let project = Project::new(&[
        ("include/kernel.h", header),
        ("index.h", "#define INDEX get_global_id(0)"),
    ]);
    capture(&project, "", "header").exits(42);
    project.shell("rm -r include index.h && mv out moved").exits(0);
    assert_eq!(project.verdicts("verify moved/launches.json"), "pass");
}

#[test]
fn linked_units_keep_their_own_macros() {
    let project = Project::new(&[]);
    capture(&project, "", "link").exits(42);
    project.run(VERIFY).exits(1).says("data race");
}

#[test]
fn a_kernel_without_source_is_skipped() {
    let project = Project::new(&[]);
    capture(&project, "", "binary").exits(42);
    project.run(VERIFY).exits(0).says("pass");
    capture(&project, "", "binary").exits(42);
    project.run(VERIFY).exits(2).says("skip").says("a binary that this run did not make");
    project.run("run out/launches.json").exits(2);
}

#[test]
fn threads_and_child_processes_are_counted_together() {
    capture(&Project::new(&[]), "", "threads").exits(42).says("200 launches, 1 distinct");
}

#[test]
fn launches_with_other_scalars_are_distinct() {
    capture(&Project::new(&[]), "", "many 3000 1").exits(42).says("3000 launches, 3000 distinct");
}

#[test]
fn a_crash_loses_nothing_and_is_passed_on() {
    let project = Project::new(&[]);
    capture(&project, "", "crash; exit $?").exits(128 + 9).says("5 launches");
    assert_eq!(project.verdicts(VERIFY), "pass");
}

#[test]
fn a_signal_goes_to_the_program_and_the_launches_are_still_written() {
    let project = Project::new(&[]);
    let program = format!("'{}' many 3; kill -TERM $PPID; exec sleep 100", HOST.display());
    project.script("app", &program);
    project.run("capture -o out -- ./app; exit $?").exits(128 + 15).says("3 launches");
}

#[test]
fn an_empty_capture_says_why() {
    let project = Project::new(&[]);
    project.run("capture -o out -- true").exits(0).says("no launch was captured");
    project.run(VERIFY).exits(2).says("no launch");
    project.run("capture -o out -- ./absent").exits(2).says("cannot run ./absent");
}

#[test]
fn a_capture_that_runs_out_of_room_says_so() {
    let project = Project::new(&[]);
    let program = format!("trap '' XFSZ; ulimit -f 4000; exec '{}' many 30000 1", HOST.display());
    project.script("app", &program);
    project.run("capture -o out -- ./app").exits(42).says("the capture is incomplete");
}
