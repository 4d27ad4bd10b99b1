//! `kernelproof reduce`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Fault, assert_says, kernel, kernelproof, results};

const ROTATE_IS_WRONG: Fault = &[("FAULT_FROM", r"rotate\("), ("FAULT_TO", "1 + rotate(")];

struct Reduction {
    folder: tempfile::TempDir,
    input: PathBuf,
}

impl Reduction {
    fn of(name: &str) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), input: kernel(name) }
    }

    fn of_text(name: &str, text: &[u8]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let input = folder.path().join(name);
        std::fs::write(&input, text).unwrap();
        Self { folder, input }
    }

    fn out(&self) -> PathBuf {
        self.folder.path().join(Path::new("out").with_extension(self.input.extension().unwrap()))
    }

    fn command(&self, fault: Fault, words: &[&str]) -> Command {
        let mut command = kernelproof(fault);
        command.arg("reduce").arg(&self.input).arg("-o").arg(self.out()).args(words);
        command.current_dir(&self.folder);
        command
    }

    /// The reduced file.
    #[track_caller]
    fn result(&self, fault: Fault, words: &[&str]) -> String {
        let before = std::fs::read(&self.input).unwrap();
        let output = self.command(fault, words).arg("--format=json").output().unwrap();
        assert!(output.status.success(), "{:#?}", results(&output));
        assert_eq!(results(&output)[0]["findings"], serde_json::json!([]));
        assert_eq!(std::fs::read(&self.input).unwrap(), before);
        String::from_utf8_lossy(&std::fs::read(self.out()).unwrap()).into_owned()
    }

    #[track_caller]
    fn assert_refused(&self, fault: Fault, words: &[&str], status: i32, reason: &str) {
        assert_says(&mut self.command(fault, words), status, reason);
        assert!(!self.out().exists());
    }

    /// Runs the result as its first line says, in a folder with no header.
    fn rerun(&self, fault: Fault, more: &[&str]) -> std::process::Output {
        let text = std::fs::read_to_string(self.out()).unwrap();
        let line =
            text.lines().next().unwrap().strip_prefix("// kernelproof ").unwrap_or("run out.cl");
        let mut command = kernelproof(fault);
        command
            .args(shlex::split(line).unwrap())
            .args(more)
            .current_dir(&self.folder)
            .output()
            .unwrap()
    }
}

#[track_caller]
fn assert_small(result: &str, bytes: usize, parts: &[&str]) {
    let code: usize =
        result.lines().filter(|line| !line.starts_with("//")).map(|line| line.len() + 1).sum();
    assert!(code <= bytes && parts.iter().all(|part| result.contains(part)), "{result}");
}

#[test]
fn wrong_code_shrinks_to_its_expression_and_stands_alone() {
    let reduction = Reduction::of("tangle.cl");
    let result = reduction.result(ROTATE_IS_WRONG, &["--device=pocl"]);
    assert!(
        result.starts_with("// ---fake_divergence -g 1,1,1 -l 1,1,1\n// expected: result[0] = "),
        "{result}"
    );
    assert_small(&result, 150, &["// observed: result[0] = ", "rotate("]);
    let clean = reduction.rerun(&[], &[]);
    assert!(clean.status.success());
    assert_eq!(reduction.rerun(&[], &["--device=pocl"]).stdout, clean.stdout);
    assert_ne!(reduction.rerun(ROTATE_IS_WRONG, &["--device=pocl"]).stdout, clean.stdout);
}

#[test]
fn a_crash_stays_the_same_crash() {
    let reduction = Reduction::of("tangle.cl");
    let fault = [("FAULT_CRASH", "popcount")];
    let result = reduction.result(&fault, &["--device=pocl", "--bug=crash"]);
    assert_small(&result, 120, &["SIGABRT", "// message: planted assertion failed", "popcount("]);
}

#[test]
fn a_build_failure_needs_no_launch() {
    let fault = [("FAULT_REFUSE", "barrier")];
    let result =
        Reduction::of("exchange.cl").result(&fault, &["--device=pocl", "--bug=build-failure"]);
    assert_small(&result, 80, &["planted internal error", "barrier("]);
}

#[test]
fn a_hang_and_a_bug_that_comes_and_goes_are_recognised() {
    let only_launch = ["--device=pocl", "--only=launch"];
    let hang = [&only_launch[..], &["--bug=hang", "--timeout=3"]].concat();
    assert!(
        Reduction::of("tangle.cl").result(&[("FAULT_HANG", "rotate")], &hang).contains("-g 1,1,1")
    );
    let reduction = Reduction::of("tangle.cl");
    let every_other = "echo >> \"$COUNT\"; [ $(($(wc -l < \"$COUNT\") % 2)) = 0 ]";
    let mut command = reduction.command(&[], &["--only=launch", "--test", every_other]);
    assert_says(
        command.env("COUNT", reduction.folder.path().join("count")),
        0,
        "only sometimes, in 6 of 12",
    );
    assert!(std::fs::read_to_string(reduction.out()).unwrap().contains("-g 1,1,1"));
}

#[test]
fn other_build_options_can_be_the_reference() {
    let fault = [
        ROTATE_IS_WRONG,
        &[("FAULT_UNLESS", "-cl-opt-disable"), ("CREDUCE_TEST_PLATFORM", "pocl")],
    ]
    .concat();
    let reduction = Reduction::of("tangle.cl");
    reduction.assert_refused(&fault, &["--reference", "-w"], 1, "gives the same results as");
    assert!(
        reduction
            .result(&fault, &["--only=launch", "--reference", "-cl-opt-disable"])
            .contains("-g 1,1,1")
    );
}

#[test]
fn a_bug_between_work_items_ends_at_its_smallest_launch() {
    let source = std::fs::read_to_string(kernel("exchange.cl")).unwrap();
    let reduction = Reduction::of_text("exchange.sim", b"exchange.cl\nexchange\n16 1 1\n8 1 1\n<size=64 fill=0>\n<size=64 range=0:8:120>\n<size=4> 5\n");
    std::fs::write(reduction.folder.path().join("exchange.cl"), source).unwrap();
    let fault = [("FAULT_FROM", r"here \+ 2"), ("FAULT_TO", "here")];
    let mut command = kernelproof(&fault);
    command.args(["reduce", "exchange.sim", "-o", "out.cl", "--device=pocl", "--only=launch"]);
    assert_says(
        command.current_dir(&reduction.folder),
        0,
        "global size [3, 1, 1], local size [3, 1, 1]",
    );
    let reduction = Reduction { input: "exchange.cl".into(), ..reduction };
    let saved = |fault, name: &str| {
        assert!(
            reduction
                .rerun(fault, &["--device=pocl", "--save", &format!("out={name}")])
                .status
                .success()
        );
        std::fs::read(reduction.folder.path().join(name)).unwrap()
    };
    assert_ne!(saved(&[], "right.npy"), saved(&fault, "wrong.npy"));
}

#[test]
fn a_script_serves_cuda_and_sees_no_miss_twice() {
    let reduction = Reduction::of("scale.cu");
    let log = reduction.folder.path().join("log");
    let script = format!("grep -q __popc \"$1\" || ! cksum < scale.cu >> '{}'", log.display());
    assert_small(&reduction.result(&[], &["--test", &script]), 70, &["__global__", "__popc("]);
    let log = std::fs::read_to_string(log).unwrap();
    let sums: Vec<&str> = log.lines().collect();
    assert_eq!(sums.iter().collect::<std::collections::BTreeSet<_>>().len(), sums.len());
}

#[test]
fn templates_classes_and_namespaces_go_and_local_headers_come_along() {
    let source = b"#include \"inner/width.h\"
        namespace outer { template <class T, int N> struct Base { static constexpr int bits = WIDTH * N; };
        template <class T> class Mask : public Base<T, 8> { T all; public:
          __device__ explicit Mask(T start) : all(start) {}
          __device__ T low() const { return all & (1 << Base<T, 8>::bits); } }; }
        __global__ void k(int *o) { outer::Mask<int> mask(*o); *o = mask.low(); }";
    let reduction = Reduction::of_text("in.cu", source);
    std::fs::create_dir(reduction.folder.path().join("inner")).unwrap();
    std::fs::write(reduction.folder.path().join("inner/width.h"), "#define WIDTH 4\n").unwrap();
    let script = "clang++-19 -xc++ -D__device__= -D__global__= -fsyntax-only $1 2>&1 | grep -q 'shift count'";
    let result = reduction.result(&[], &["--test", script]);
    assert_small(&result, 50, &["<<"]);
    assert!(
        ["template", "namespace", "class"].iter().all(|word| !result.contains(word)),
        "{result}"
    );
}

#[test]
fn an_order_of_atomics_is_no_wrong_code() {
    let source =
        b"kernel void k(global int *o, global int *n) { o[atomic_inc(n)] = 1 + get_global_id(0); }";
    let reversed = [("FAULT_FROM", r"1 \+ get"), ("FAULT_TO", "4 - get")];
    let launch = ["--device=pocl", "--global-size=4", "--buffer=o=16", "--buffer=n=4"];
    Reduction::of_text("in.cl", source).assert_refused(
        &reversed,
        &launch,
        1,
        "only by the order of atomic",
    );
}

#[test]
fn headers_that_clsmith_has_not_made_are_named_with_their_command() {
    let reduction = Reduction::of_text("in.cl", b"// -g 1 -l 1\n#include \"CLSmith.h\"\n");
    reduction.assert_refused(&[], &["--device=pocl"], 2, "`runtime` folder of CLSmith");
    for name in ["CLSmith.h", "safe_math_macros.m4"] {
        std::fs::write(reduction.folder.path().join(name), "").unwrap();
    }
    reduction.assert_refused(&[], &["--device=pocl"], 2, "safe_math_macros.m4 > ");
}

#[test]
fn a_call_with_no_model_lets_no_undefined_behaviour_in() {
    let source = b"int absent(void);\nkernel void k(global int *o) {\n  int i = get_global_id(0);\n  if (i < 1) o[i] = 7;\n  if (absent()) o[0] = 1;\n}\n";
    let script =
        r#"[ $KERNELPROOF_GLOBAL_SIZE = 2 ] && grep -q '] = 7' "$1" && grep -q get_global_id "$1""#;
    let launch = ["--global-size=2", "--local-size=1", "--buffer=o=4", "--test", script];
    let reduction = Reduction::of_text("in.cl", source);
    let result = reduction.result(&[], &launch);
    assert!(reduction.rerun(&[], &[]).status.success(), "{result}");
}

#[test]
fn wrong_code_shows_in_each_byte_of_a_struct() {
    let source = b"typedef struct { uchar a, b, c, d; } S3;\nkernel void k(global S3 *o) { o->d = rotate(2, 1); }\n";
    let words = ["--device=pocl", "--only=launch", "--global-size=1", "--buffer=o=4"];
    assert_says(
        &mut Reduction::of_text("in.cl", source).command(ROTATE_IS_WRONG, &words),
        0,
        "bytes of code",
    );
}

#[test]
fn a_test_that_stops_working_is_reported() {
    let reduction = Reduction::of("scale.cu");
    let script = "echo >> \"$COUNT\"; [ $(wc -l < \"$COUNT\") -le 7 ] || ! echo the device is lost";
    let mut command = reduction.command(&[], &["--test", script, "--format=json"]);
    let output = command.env("COUNT", reduction.folder.path().join("count")).output().unwrap();
    let warning = &results(&output)[0]["findings"][0];
    assert_eq!(warning["kind"], "stopped-early");
    assert!(warning["message"].as_str().unwrap().ends_with("the device is lost"));
    assert!(output.status.success() && reduction.out().exists());
}

#[test]
fn a_script_that_minds_the_layout_gets_it() {
    let source = b"#define N 4\nkernel void k(global int*o){\n#pragma unroll\n for(int i=0;i<N;i++) o[i]=i;\n o[0]=o[1]*7;\n if(o[0]>99) o[2]=1;\n}\n";
    let launch = ["--global-size=1", "--buffer=o=16", "--test", r"grep -qF '=o[1]*7' in.cl"];
    assert_small(&Reduction::of_text("in.cl", source).result(&[], &launch), 50, &["=o[1]*7"]);
}

#[test]
fn only_the_header_changes_when_only_the_launch_is_reduced() {
    let body: &[u8] = b"// caf\xe9\r\n#include \"absent.h\"\r\n";
    let reduction =
        Reduction::of_text("in.cl", &[b"// --atomics 4 -g 14,4,70 -l 1,2,35\r\n", body].concat());
    let file = || std::fs::read(reduction.out()).unwrap();
    reduction.result(&[], &["--unchecked"]);
    assert_eq!(file(), [b"// --atomics 4 -g 1,1,1 -l 1,1,1\n", body].concat());
    reduction.result(
        &[],
        &["--only=launch", "--test", "head -n1 in.cl | grep -Eq -- '-l .*,([5-9]|..)$'"],
    );
    assert_eq!(file(), [b"// --atomics 4 -g 1,1,5 -l 1,1,5\n", body].concat());
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let tangle = Reduction::of("tangle.cl");
    tangle.assert_refused(&[], &["--device=pocl", "--bug=build-failure"], 1, "it builds on");
    tangle.assert_refused(
        &[("FAULT_CRASH", "rotate")],
        &["--device=pocl"],
        1,
        "which is --bug crash",
    );
    tangle.assert_refused(&[], &["--test", "echo no luck; exit 3"], 1, "no luck");
    tangle.assert_refused(&[], &["--test", "./absent.sh"], 2, "the test cannot be run");
    tangle.assert_refused(&[], &[], 2, "--device or --test");
    let undefined =
        b"// -g 2,1,1 -l 1,1,1\nkernel void entry(global ulong *result) {\n  result[2] = 1;\n}\n";
    Reduction::of_text("in.cl", undefined).assert_refused(&[], &["--test=true"], 2, "in.cl:3:");
    Reduction::of_text("in.cl", b"// -g 2,x -l 1,1\n").assert_refused(
        &[],
        &["--unchecked"],
        2,
        "`2,x`",
    );
    Reduction::of("exchange.cl").assert_refused(&[], &["--device=pocl"], 2, "--global-size");
    let own = Reduction::of_text("out.cl", undefined);
    assert_says(&mut own.command(&[], &["--unchecked"]), 2, "would overwrite the input");
    for (source, test) in [("#include \"out.cl\"", "--test=true"), ("", "--test=sh ./out.cl")] {
        let reduction = Reduction::of_text("in.cl", source.as_bytes());
        std::fs::write(reduction.out(), "").unwrap();
        assert_says(&mut reduction.command(&[], &[test]), 2, "would overwrite the input");
    }
}
