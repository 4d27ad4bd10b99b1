//! Which targets a source is checked for: those of `--arch`, of the project, or each that differs.

use crate::{Project, repeat};

/// `mark` races from `sm_90` on, and `clear` is the same everywhere.
const BY_ARCH: &str = "__global__ void mark(int *out) {
#if __CUDA_ARCH__ >= 900
  out[0] = threadIdx.x;
#else
  out[threadIdx.x] = threadIdx.x;
#endif
}
__global__ void clear(int *out) { out[threadIdx.x] = 0; }
void launch(int *out) { mark<<<1, 64>>>(out); clear<<<1, 64>>>(out); }
";

/// Such as "mark sm_80 pass, mark sm_90 fail".
fn summary(project: &Project, arguments: &str) -> String {
    let each = |it: kp_report::Outcome| {
        format!("{} {} {}", it.name, it.target.unwrap_or_default(), it.verdict.word())
    };
    project.results(arguments).into_iter().map(each).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_kernel_has_a_result_for_each_distinct_code() {
    let project = Project::new(&[("k.cu", BY_ARCH)]);
    assert_eq!(
        summary(&project, "verify k.cu"),
        "mark sm_80 pass, mark sm_90 fail, clear sm_80,sm_90 pass"
    );
    project.shell(repeat(&project.results("verify k.cu")[1])).exits(1).says("sm_90");
    let named = "verify k.cu --kernel mark --arch sm_75 --arch sm_86";
    assert_eq!(summary(&project, named), "mark sm_75,sm_86 pass");
    let run = "run k.cu --kernel mark --local-size 64 --num-groups 1 --buffer out=256";
    assert_eq!(summary(&project, run), "mark sm_80 pass, mark sm_90 fail");
}

#[test]
fn a_flag_replaces_the_configuration_and_that_the_build() {
    let commands = r#"[{"directory": ".", "file": "k.cu", "command": "nvcc -arch=sm_75 -c k.cu -o a.o"},
        {"directory": ".", "file": "k.cu", "command": "nvcc -gencode arch=compute_90a,code=sm_90a -c k.cu"}]"#;
    let project = Project::new(&[("k.cu", BY_ARCH), ("compile_commands.json", commands)]);
    let verify = "verify . --kernel mark";
    assert_eq!(summary(&project, verify), "mark sm_75 pass, mark sm_90a fail");
    project.write("kernelproof.toml", "version = 1\narch = ['sm_86', 'gfx942']");
    assert_eq!(summary(&project, verify), "mark sm_86 pass");
    assert_eq!(summary(&project, &format!("{verify} --arch sm_100")), "mark sm_100 fail");
}

#[test]
fn a_target_that_does_not_exist_or_fit_is_refused() {
    let project = Project::new(&[("k.cu", BY_ARCH)]);
    project.run("verify k.cu --arch sm_81").exits(2).says("`sm_81` is no GPU architecture");
    project.run("verify k.cu --arch gfx942").exits(2).says("give --language=hip");
    project.write("kernelproof.toml", "version = 1\narch = 'hopper'");
    project.run("verify").exits(2).says("kernelproof.toml:2");
}

#[test]
fn a_body_that_is_compiled_out_is_never_proved() {
    for otherwise in ["", "assert(false);", "printf(\"too old\"); __trap();"] {
        let source = format!(
            "__device__ void work(int *out) {{\n#if __CUDA_ARCH__ >= 900\n out[threadIdx.x] = 1;\n\
             #else\n{otherwise}\n#endif\n}}\n__global__ void k(int *out) {{ work(out); }}"
        );
        let project = Project::new(&[("k.cu", &source)]);
        let verify = "verify k.cu --local-size 8 --num-groups 1";
        project.run(verify).exits(0).says("sm_90, ").says("not needed on sm_80");
        assert_eq!(summary(&project, &format!("{verify} --arch sm_80")), "k sm_80 skip");
    }
    let optional = "kernel void k(global int *out) {\n#ifdef FAST\n  *out = 1;\n#endif\n}";
    assert_eq!(Project::new(&[("k.cl", optional)]).verdicts("verify k.cl"), "skip");
}

#[test]
fn a_kernel_that_is_written_to_print_or_trap_is_checked() {
    let source = format!(
        "{BY_ARCH}__global__ void hello() {{ printf(\"%d\", __CUDA_ARCH__); }}
        __global__ void say(const char *text) {{ printf(\"%s\", text + 8); }}
        __global__ void stop() {{ assert(false); }}"
    );
    let project = Project::new(&[("k.cu", &source)]);
    for target in ["", "--arch sm_80"] {
        let verify = format!("verify k.cu --local-size 1 --num-groups 1 {target} --kernel");
        assert!(project.verdicts(&format!("{verify} hello")).starts_with("pass"));
        assert!(project.verdicts(&format!("{verify} say --buffer text=4")).starts_with("fail"));
        assert!(project.verdicts(&format!("{verify} stop")).starts_with("fail"));
    }
}

#[test]
fn a_named_target_that_the_source_refuses_is_an_error() {
    let source = "#if __CUDA_ARCH__ < 800\n#error\n#endif\n__global__ void k(int *p) { *p = 1; }";
    let project = Project::new(&[("k.cu", source)]);
    assert_eq!(summary(&project, "verify k.cu --arch sm_70,sm_80"), "k sm_80 pass,  sm_70 error");
}

#[test]
fn a_build_by_clang_has_none_of_nvccs_macros() {
    let source = "#include <cub/warp/warp_reduce.cuh>\n__global__ void k(int *out) {
        #if defined(__CUDA__) && !defined(__NVCC__) && !defined(__CUDACC_VER_MAJOR__)
        *out = threadIdx.x;\n#else\nout[threadIdx.x] = 1;\n#endif\n}";
    let command = |compiler| {
        format!(r#"{{"directory": ".", "file": "k.cu", "command": "{compiler} -c k.cu"}}"#)
    };
    let commands = format!("[{}, {}]", command("nvcc -ccbin clang++"), command("clang++-19"));
    let project = Project::new(&[("k.cu", source), ("compile_commands.json", &commands)]);
    let results = project.results("verify k.cu --local-size 8 --num-groups 1");
    assert_eq!(Vec::from_iter(results.iter().map(|it| it.verdict.word())), ["pass", "fail"]);
    project.shell(repeat(&results[1])).exits(1);
}

#[test]
fn only_an_older_target_may_fail_to_compile() {
    let source = |test| {
        format!("#if {test}\nint x = undeclared;\n#endif\n__global__ void k(int *p) {{ *p = 1; }}")
    };
    let project = Project::new(&[("k.cu", &source("__CUDA_ARCH__ < 800"))]);
    project.run("verify k.cu").exits(0).says("not built for sm_70");
    project.write("k.cu", source("__CUDA_ARCH__ >= 900"));
    assert_eq!(summary(&project, "verify k.cu"), "k sm_80 pass,  sm_90 error");
}

const STAGE: &str = "#include \"size.h\"
__global__ void stage(float *x) { __shared__ float tile[SIZE]; tile[threadIdx.x] = x[threadIdx.x]; }
void launch(float *x) { stage<<<1, THREADS>>>(x); }";

fn command(root: &str, file: &str, threads: u32) -> String {
    format!(
        r#"{{"directory": "{root}/build", "file": "{root}/{file}",
            "command": "nvcc -I{root}/include -DTHREADS={threads} -c {root}/{file} -o {threads}.o"}}"#
    )
}

#[test]
fn each_distinct_command_is_checked_wherever_the_database_was_made() {
    let files = [("src/k.cu", STAGE), ("include/size.h", "#define SIZE 64")];
    let (project, original) = (Project::new(&files), Project::new(&files[..1]));
    let here = project.path("").canonicalize().unwrap();
    for root in [here.to_str().unwrap(), "/gone/job", original.path("").to_str().unwrap()] {
        let commands = [64, 128, 64].map(|threads| command(root, "src/k.cu", threads));
        project.write("build/compile_commands.json", format!("[{}]", commands.join(",")));
        assert_eq!(project.verdicts("verify src"), "pass fail", "{root}");
    }
    project.run("verify src").says("command 2 (-o 128.o)");
}

#[test]
fn a_command_is_not_taken_for_another_file_of_its_name() {
    let project = Project::new(&[
        ("a/k.cu", STAGE),
        ("b/k.cu", "#include \"size.h\"\n__global__ void k(int *x) { *x = SIZE; }"),
        ("include/size.h", "#define SIZE 64"),
    ]);
    for root in [project.path("").to_str().unwrap(), "/gone"] {
        project.write("build/compile_commands.json", format!("[{}]", command(root, "a/k.cu", 64)));
        assert_eq!(project.verdicts("verify a b"), "pass error", "{root}");
    }
}

#[test]
fn a_template_is_unknown_unless_some_source_has_an_instance() {
    let header = "template <class T> __global__ void fill(T *x) { x[threadIdx.x] = 1; }";
    let plain = "#include \"fill.cuh\"\n__global__ void k(int *x) { *x = 1; }";
    let project = Project::new(&[("fill.cuh", header), ("a.cu", plain), ("b.cu", plain)]);
    assert_eq!(project.verdicts("verify a.cu"), "pass");
    assert_eq!(project.verdicts("verify fill.cuh"), "unknown");
    assert_eq!(project.verdicts("verify ."), "pass unknown pass");
    project.write("b.cu", "#include \"fill.cuh\"\nvoid f(int *x) { fill<<<1, 8>>>(x); }");
    assert_eq!(project.verdicts("verify ."), "pass pass");
    for shard in 0..2 {
        project.run(&format!("verify . --shard {shard}/2 --format json > {shard}.report"));
    }
    assert_eq!(project.verdicts("merge 0.report 1.report"), "pass pass");
}

#[test]
fn an_instance_stands_for_no_other_template_on_its_line() {
    let source = "#define FILL(name) template <class T> __global__ void name(T *x) { *x = 1; }
        FILL(used) FILL(unused)\ntemplate __global__ void used(int *);";
    assert_eq!(Project::new(&[("k.cu", source)]).verdicts("verify k.cu"), "pass unknown");
}
