//! `kernelproof verify` and its flags.

use crate::{Project, STRIDED, repeat};

const COPY: &str = "kernel void copy(global const int *in, global int *out) {\n\
                    \x20 out[get_global_id(0)] = in[get_global_id(0) + 1];\n}\n";
const INDIRECT: &str = "kernel void indirect(global const int *key, global int *out) {\n\
                        \x20 if (key[get_global_id(0)] == 12345) out[0] = get_global_id(0);\n}\n";
const SIZES: &str = "--local-size 8 --num-groups 2";

#[test]
fn flags_narrow_the_launch() {
    let project = Project::new(&[("k.cl", STRIDED), ("copy.cl", COPY)]);
    for (flags, verdict) in [
        ("k.cl", "fail"),
        ("k.cl --arg stride=2", "pass"),
        ("k.cl --assume 'stride > 0 && stride <= get_local_size(0)'", "pass"),
        ("k.cl --assume 'stride >= 0'", "fail"),
        ("k.cl --assume 'stride > 0' --assume 'stride < 0'", "error"),
        ("k.cl --arg stride=2 --buffer out=124", "pass"),
        ("k.cl --arg stride=2 --buffer out=123", "fail"),
        ("k.cl --arg stride=2 --buffer out=123 --check race", "pass"),
        ("k.cl --arg stride=2 --buffer out=null", "fail"),
        ("k.cl --kernel-args=strided,0x2 --kernel-arrays=strided,124", "pass"),
        ("k.cl --kernel-args=strided,0x2 --kernel-arrays=strided,120", "fail"),
        ("k.cl --only-divergence", "pass"),
        ("copy.cl", "pass"),
        ("copy.cl --alias in=out", "fail"),
        ("copy.cl k.cl missing.cl", "pass fail error"),
    ] {
        assert_eq!(project.verdicts(&format!("verify {flags} {SIZES}")), verdict, "{flags}");
    }
}

#[test]
fn gpuverifys_command_lines_work() {
    let project = Project::new(&[("copy.cl", COPY)]);
    let ran = project
        .run("verify --local_size=[8,1] --num_groups='*' --no-inline --loop-unwind=2 copy.cl");
    assert_eq!(ran.exits(0).says("--loop-unwind, --no-inline").stderr.lines().count(), 1);
    project.run("verify --json copy.cl").exits(2).says("--format json");
}

#[test]
fn a_pass_lists_what_it_rests_on() {
    let project = Project::new(&[("k.cl", STRIDED)]);
    let ran = project.run("verify k.cl --assume 'stride == 1' --warp-sync 4").exits(0);
    ran.says("stride == 1")
        .says("lockstep")
        .says("1,024")
        .says("non-null")
        .says("out has at least");
}

#[test]
fn the_kernels_attribute_gives_the_local_size() {
    let source = "__attribute__((reqd_work_group_size(4, 1, 1))) kernel void k(void) {\n\
                  local int a[4]; a[get_local_id(0)] = 1; }";
    let project = Project::new(&[("k.cl", source)]);
    project.run("verify k.cl").exits(0).says("reqd_work_group_size");
    project.run("verify k.cl --local-size 8").exits(2).says("must be 4,1,1");
}

#[test]
fn bad_input_exits_2_and_says_why() {
    let project = Project::new(&[
        ("k.cl", STRIDED),
        ("bad.cl", "kernel void k() { oops; }"),
        ("none.cl", ""),
        ("k.txt", ""),
    ]);
    for (flags, message) in [
        ("bad.cl", "undeclared identifier 'oops'"),
        ("none.cl", "has no kernel"),
        ("k.txt", "--language"),
        ("<(cat k.cl) --language opencl", "not a pipe"),
        ("k.cl --kernel other", "the choices are `strided`"),
        ("k.cl --arg n=1", "the choices are `stride`"),
        ("k.cl --buffer in=4", "the choices are `out`"),
        ("k.cl --buffer stride=4", "use --arg"),
        ("k.cl --arg stride=4294967296", "does not fit in int"),
        ("k.cl --assume 'strid > 0'", "`strid` is no scalar"),
        ("k.cl --local-size 8 --global-size 12", "does not divide"),
        ("k.cl --local-size 0", "no thread"),
        ("k.cl --local-size 1,1,1,1", "1 to 3 dimensions"),
        ("k.cl --check division", "only `run`"),
        ("k.cl --check none", "nothing to prove"),
    ] {
        project.run(&format!("verify {flags}")).exits(2).says(message);
    }
    project
        .shell("KERNELPROOF_Z3=/nowhere kernelproof verify k.cl")
        .exits(2)
        .says("apt install z3");
    project.shell("KERNELPROOF_Z3=/nowhere kernelproof doctor").exits(2).says("apt install z3");
    project.run("doctor").exits(0).says("clang version");
}

#[test]
fn a_name_or_precondition_may_belong_to_one_kernel_of_several() {
    let project = Project::new(&[("k.cl", &[STRIDED, COPY].concat())]);
    let flags = format!("verify k.cl {SIZES} --assume 'stride == 3' --buffer in=68");
    assert_eq!(project.verdicts(&flags), "pass pass");
    assert_eq!(project.verdicts(&format!("{flags} --kernel strided")), "error");
}

#[test]
fn a_failure_is_repeated_by_flags_a_witness_or_its_report() {
    let project = Project::new(&[("k.cl", STRIDED), ("-it's é.CL", INDIRECT)]);
    let simple = &project
        .results(&format!("verify k.cl {SIZES} --buffer out=64 --check race --arg stride=0"))[0];
    assert!(!repeat(simple).contains("--witness"), "{}", repeat(simple));
    project.shell(repeat(simple)).exits(1).says("data race");

    let ran = project.run(&format!("verify {SIZES} --format json -- \"-it's é.CL\"")).exits(1);
    assert!(repeat(&ran.results()[0]).contains("--witness"));
    project.shell(repeat(&ran.results()[0])).exits(1).says("data race");
    project.write("report.json", &ran.stdout);
    project.run("run ./-it*.CL --witness report.json").exits(1).says("data race");
    project.write("fixed.cl", INDIRECT.replace("out[0]", "out[get_global_id(0)]"));
    project.run("run fixed.cl --witness report.json").exits(0);
}

#[test]
fn a_proof_says_where_a_member_has_only_its_structs_bounds() {
    let says_so = |body: &str| {
        let source = format!(
            "struct S {{ int a[4], b[4]; }};\n#define FIRST(s) s.a
            __device__ void set(int *p) {{ p[threadIdx.x] = 1; }}
            __global__ void k(S *in, int **out) {{ __shared__ S s; {body} }}"
        );
        let project = Project::new(&[("k.cu", &source)]);
        let ran = project.run("verify k.cu --local-size 4 --num-groups 1").exits(0);
        ran.stdout.contains("has the struct's bounds")
    };
    assert!(says_so("set(FIRST(s));"));
    assert!(says_so("out[threadIdx.x] = in[threadIdx.x].b;"));
    assert!(!says_so("set(s.a); set(in->b);"));
}

#[test]
fn a_finding_shows_the_values_and_cells_that_it_needs() {
    let notes = |body: &str| {
        let source = format!(
            "kernel void k(global int *at, global int *idle, global int *out, int n, int spare) {{
                local int t[8];\nint i = get_global_id(0);\n{body}\n}}"
        );
        let project = Project::new(&[("k.cl", &source)]);
        let results = project.results("verify k.cl --local-size 4 --num-groups 1");
        results[0].findings().next().unwrap().notes.join("; ")
    };
    assert_eq!(
        notes("if (n == 70 && i == 2 && at[5] == 900) t[8] = idle[i] + spare;"),
        "it shows with 1 group of 4 threads, n = 70; the input that shows it has at[5] = 900"
    );
    assert!(notes("out[at[i]] = i;").ends_with("the input that shows it has zeros in `at`"));
    assert!(!notes("t[i + 5] = at[i];").contains("input"));
}
