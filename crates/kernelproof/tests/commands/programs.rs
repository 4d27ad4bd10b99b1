//! Whole CUDA and HIP programs: those of `tests/programs`, builds, and the ways that a program ends.

use std::collections::BTreeSet;
use std::path::Path;

use kp_report::{Report, Verdict};
use rayon::prelude::*;

use crate::Project;

const OVERRUN: &str = "#include <signal.h>\n#include <sys/wait.h>\n#include <unistd.h>
    __global__ void fill(int *x) { x[threadIdx.x] = 1; }
    __global__ void spin(volatile int *x) { for (long i = 0; i < 1l << 50; i++) *x = i; }
    int *overrun() { int *x; cudaMalloc(&x, 16); fill<<<1, 5>>>(x); return x; }\n";

const KERNELS: &str = "extern __device__ int offset;
    __device__ int twice(int);
    static __global__ void own(int *x) { x[threadIdx.x] = twice(threadIdx.x) + offset; }
    void fill(int *x, int n) { own<<<1, n>>>(x); }\n";
const HELPERS: &str = "__device__ int offset = 7;
    __device__ int twice(int x) { return 2 * x; }
    static __global__ void own(int *x) { x[threadIdx.x] += 100; }
    void fill(int *, int);
    extern \"C\" int compute(int n) {
      int *x, last;
      cudaMalloc(&x, 16);
      fill(x, n);
      own<<<1, 4>>>(x);
      cudaMemcpy(&last, x + 3, 4, cudaMemcpyDeviceToHost);
      return last;
    }\n";
const MAIN: &str = "#include <stdio.h>\nint compute(int);
    int main(int count, char **words) { printf(\"%d\\n\", compute(3 + count)); }\n";

/// The kinds of defect in a report, or else its worst verdict.
pub fn summary(report: &Report) -> String {
    let findings = report.results.iter().filter_map(|result| match &result.verdict {
        Verdict::Fail(evidence) => Some(evidence.findings()),
        _ => None,
    });
    let kinds = BTreeSet::from_iter(findings.flatten().map(|it| it.kind.name()));
    match report.exit_status() {
        1 => Vec::from_iter(kinds).join(" "),
        status => ["pass", "", "error", "unknown"][usize::from(status)].to_owned(),
    }
}

fn three_files() -> Project {
    Project::new(&[("kernels.cu", KERNELS), ("helpers.cu", HELPERS), ("main.c", MAIN)])
}

/// `app` is built from [`three_files`], and overruns its buffer if it has an argument.
fn check_app(project: &Project, app: &str) {
    assert_eq!(project.run(&format!("run -- {app}")).exits(0).stdout, "113\n");
    project.shell(&format!("{app} more")).exits(1).says("kernels.cu:3").says("allocated here");
}

#[test]
fn each_program_gets_the_verdict_of_its_first_line() {
    let (project, top) = (Project::new(&[]), Path::new(env!("CARGO_MANIFEST_DIR")));
    let files = Vec::from_iter(
        top.join("../../tests/programs").read_dir().unwrap().map(|it| it.unwrap().path()),
    );
    assert!(files.len() > 10);
    let wrong = files.par_iter().filter_map(|path| {
        let text = std::fs::read_to_string(path).unwrap();
        let expected = text.lines().next().unwrap().strip_prefix("// expect: ").unwrap();
        let ran = project.run(&format!("run '{}' --format json", path.display()));
        let report: Option<Report> = Report::from_json(&ran.stderr).ok();
        // Its own checks abort it. Only a program that touches the device's memory crashes.
        let is_right =
            report.is_some_and(|it| summary(&it) == expected) && !ran.stderr.contains("SIGABRT");
        (!is_right).then(|| format!("{}: {}", path.display(), ran.stderr))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn a_program_keeps_its_streams_and_arguments() {
    let text = "__global__ void greet(int n) { printf(\"device %d\\n\", n); }
        int main(int, char **words) { puts(words[1]); greet<<<1, 1>>>(getchar()); cudaDeviceSynchronize(); puts(\"end\"); }";
    let project = Project::new(&[("a b.cu", text)]);
    let ran = project
        .shell("echo A | kernelproof run 'a b.cu' --report out.json --format json -- --first")
        .exits(0);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("--first\ndevice 65\nend\n", ""));
    project.run("merge out.json").exits(0).says("pass: greet");
    project.run("run 'a b.cu' --report './a b.cu'").exits(2).says("own files");
}

#[test]
fn no_way_of_ending_loses_a_finding() {
    let endings = [
        "overrun(); abort();",
        "overrun(); _exit(0);",
        "overrun(); *(volatile int *)0 = 1;",
        "if (!fork()) overrun(), exit(0); wait(0);",
        "spin<<<1, 1>>>(overrun()); sleep(1); kill(getppid(), SIGINT); pause();",
    ];
    for body in endings {
        let project = Project::new(&[("main.cu", &format!("{OVERRUN}int main() {{ {body} }}"))]);
        project
            .shell("timeout -s KILL 120 kernelproof run main.cu")
            .exits(1)
            .says("out of bounds of `x`");
    }
}

#[test]
fn a_program_that_fails_or_launches_nothing_is_an_error() {
    let kernel = "__global__ void idle() {}\n";
    for (body, message) in [
        ("int main() {}", "launched no kernel"),
        ("int main() { idle<<<1, 1>>>(); return 3; }", "exit status: 3"),
        (
            "int main() { idle<<<1, 1>>>(missing); }",
            "main.cu:2:29: error: use of undeclared identifier 'missing'",
        ),
        ("", "undefined reference to `main'"),
    ] {
        Project::new(&[("main.cu", &[kernel, body].concat())])
            .run("run main.cu")
            .exits(2)
            .says(message);
    }
}

#[test]
fn device_code_is_linked_across_files() {
    let project = three_files();
    assert_eq!(project.run("run kernels.cu helpers.cu main.c").exits(0).stdout, "113\n");
    let build = "kernelproof nvcc -dc kernels.cu helpers.cu -O3 -arch=sm_90 -Xcompiler -Wall && cc -c main.c";
    project.shell(&format!("{build} && kernelproof nvcc -o app *.o -L/none -lcudart")).exits(0);
    check_app(&project, "./app");
    project
        .shell("kernelproof nvcc -dlink kernels.o helpers.o -o link.o && cc -o other *.o")
        .exits(0);
    check_app(&project, "./other");
    project.run("nvcc -c kernels.cu -o kernels.cu").exits(2).says("also an input");
}

#[test]
fn cmake_takes_it_for_nvcc() {
    let project = three_files();
    let lists = "cmake_minimum_required(VERSION 3.24)\nproject(p C CUDA)
        add_library(own STATIC kernels.cu helpers.cu)
        set_target_properties(own PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)
        add_executable(app main.c)\ntarget_link_libraries(app own)\n";
    project.write("CMakeLists.txt", lists);
    let compiler = "CUDACXX=$(kernelproof nvcc --print-toolkit)/bin/nvcc";
    project.shell(&format!("{compiler} cmake -B build && cmake --build build")).exits(0);
    check_app(&project, "build/app");
}

#[test]
fn verify_proves_what_a_program_launched_for_other_contents_and_sizes() {
    let text = "struct View { int *start; int count; };
        __constant__ int step;
        __global__ void count_down(View v) { v.start[-1 - (int)threadIdx.x * step] = v.count; }
        __global__ void fill(float *x) { x[blockIdx.x * 64 + threadIdx.x] = 0; }
        int main(int count, char **words) {
          int n = atoi(words[1]), one = 1, *y; float *x;
          if (n < 1 || n > 4096) return 1;
          cudaMalloc(&x, 4 * n), cudaMalloc(&y, 64), cudaMemcpyToSymbol(step, &one, 4);
          fill<<<(n + 63) / 64, 64>>>(x);
          count_down<<<1, 16>>>({y + 16, n});
        }";
    let project = Project::new(&[("main.cu", text)]);
    project.run("nvcc main.cu -o app").exits(0);
    project.run("run -- ./app 128").exits(0);
    let ran = project.run("verify -- ./app 128").exits(1).says("fail: fill").says("pass: fill");
    assert!(!ran.stderr.contains("fail: count_down"), "{ran:?}");
    project.run("capture -o out -- ./app 100").exits(0).says("2 launches");
    assert_eq!(project.verdicts("verify out/launches.json"), "fail unknown");
}
