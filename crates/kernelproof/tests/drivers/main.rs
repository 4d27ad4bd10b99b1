//! The commands that use a real driver, on PoCL and behind a wrapper that plants faults.

mod compare;
mod conform;
mod fuzz;
mod reduce;
mod run;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;

/// Environment variables that tell `faulty.c` what to do.
type Fault<'a> = &'a [(&'a str, &'a str)];

static FAULTY: LazyLock<PathBuf> = LazyLock::new(|| build_library("faulty", &[]));

fn build_library(name: &str, flags: &[String]) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/drivers/{name}.c"));
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("lib{name}.so"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"]).args([&library, &source]).args(flags);
    assert!(cc.status().unwrap().success());
    library
}

fn kernel(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/drivers/kernels").join(name)
}

/// The command, with the wrapper around its drivers.
fn kernelproof(fault: Fault) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernelproof"));
    command.env("LD_PRELOAD", &*FAULTY).envs(fault.iter().copied());
    command
}

/// Likewise, with Oclgrind as the only driver. It builds ten times as fast as PoCL.
fn with_oclgrind(fault: Fault) -> Command {
    let mut command = kernelproof(fault);
    command.env("OCL_ICD_VENDORS", "/usr/lib/oclgrind/liboclgrind-rt-icd.so");
    command
}

fn results(output: &Output) -> Vec<Value> {
    let report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    report["results"].as_array().unwrap().clone()
}

/// Asserts how the command ends, and something that it prints.
#[track_caller]
fn assert_says(command: &mut Command, status: i32, reason: &str) {
    let output = command.output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    assert!(
        output.status.code() == Some(status) && said.contains(reason),
        "{}: {said}",
        output.status
    );
}
