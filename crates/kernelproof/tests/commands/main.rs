//! What the commands do around the analysis: flags, files, caching, reports and failure.

mod cache;
mod capture;
mod docs;
mod host_code;
mod launches;
mod limits;
mod names;
mod opencl;
mod programs;
mod projects;
mod python;
mod reports;
mod run;
mod snapshots;
mod surroundings;
mod targets;
mod triton;
mod verify;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use kp_report::{Outcome, Report};
use tempfile::TempDir;

/// Races unless `stride` is not zero.
const STRIDED: &str = "kernel void strided(global int *out, int stride) {\n\
                       \x20 out[get_global_id(0) * stride] = get_global_id(0);\n}\n";

/// A folder to work in, with a cache of its own.
struct Project {
    folder: TempDir,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap() };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        self.shell(&format!("chmod +x {name}")).exits(0);
    }

    /// Runs a shell command with `kernelproof` on the `PATH`.
    fn shell(&self, line: &str) -> Ran {
        let built = Path::new(env!("CARGO_BIN_EXE_kernelproof")).parent().unwrap();
        let mut command = Command::new("bash");
        command.args(["-c", line]).current_dir(self.folder.path());
        command.env("PATH", format!("{}:{}", built.display(), std::env::var("PATH").unwrap()));
        let Output { status, stdout, stderr } =
            command.env("XDG_CACHE_HOME", self.path("cache")).output().unwrap();
        let [stdout, stderr] =
            [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { line: line.to_owned(), status: status.code(), stdout, stderr }
    }

    /// The process is the one whose number is in the file `pid`.
    #[track_caller]
    fn assert_process_ends(&self) {
        let poll = "grep -qs . /proc/$(cat pid)/cmdline || exit 0; sleep 0.1";
        self.shell(&format!("for i in $(seq 600); do {poll}; done; exit 1")).exits(0);
    }

    fn run(&self, arguments: &str) -> Ran {
        self.shell(&format!("kernelproof {arguments}"))
    }

    fn results(&self, arguments: &str) -> Vec<Outcome> {
        self.run(&format!("{arguments} --format json")).results()
    }

    /// The verdicts, such as "pass fail".
    fn verdicts(&self, arguments: &str) -> String {
        let words: Vec<_> =
            self.results(arguments).iter().map(|result| result.verdict.word()).collect();
        words.join(" ")
    }
}

#[derive(Debug)]
struct Ran {
    line: String,
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ran {
    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "`{}` does not say `{text}`:\n{}{}", self.line, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn results(&self) -> Vec<Outcome> {
        Report::from_json(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}")).results
    }
}

/// The command that repeats the first finding.
fn repeat(outcome: &Outcome) -> &str {
    outcome.findings().next().unwrap().repeat.as_ref().unwrap()
}

/// A launch file with an entry for `strided.cl` for each stride.
fn strided_launches(strides: impl IntoIterator<Item = i32>) -> String {
    let entry = |stride: i32| {
        serde_json::json!({
            "language": "OpenCL", "kernel_file": "strided.cl", "entry_point": "strided",
            "global_size": [64], "local_size": [8],
            "kernel_arguments": [
                {"type": "array", "size": 65536},
                {"type": "scalar", "value": format!("{stride:#010x}")},
            ],
        })
    };
    serde_json::Value::from_iter(strides.into_iter().map(entry)).to_string()
}
