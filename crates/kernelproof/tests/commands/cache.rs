//! The cache of results, and tools that fail.

use crate::{Project, STRIDED, repeat, strided_launches};

const SOURCE: &str = "#include <step.h>\nkernel void k(global int *out) {\n\
                      \x20 out[get_global_id(0) * STEP] = get_global_id(0);\n}\n";
const VERIFY: &str = "verify k.cl -I first -I second --local-size 8 --num-groups 2";

/// The verdict, and whether it came from the cache.
fn ask(project: &Project, flags: &str) -> (&'static str, bool) {
    let result = project.results(&format!("{VERIFY} {flags}")).remove(0);
    (result.verdict.word(), result.cached)
}

fn project() -> Project {
    Project::new(&[("k.cl", SOURCE), ("second/step.h", "#ifndef STEP\n#define STEP 1\n#endif\n")])
}

#[test]
fn no_change_is_answered_from_the_cache() {
    let project = project();
    assert_eq!(ask(&project, ""), ("pass", false));
    assert_eq!(ask(&project, ""), ("pass", true));
    assert_eq!(ask(&project, "--no-cache"), ("pass", false));
    assert_eq!(ask(&project, "-DSTEP=0"), ("fail", false));
    assert_eq!(ask(&project, "--buffer out=4"), ("fail", false));
    assert_eq!(ask(&project, "--strict"), ("pass", false));
    project.write("second/step.h", "#define STEP 0");
    assert_eq!(ask(&project, ""), ("fail", false));
    project.write("first/step.h", "#define STEP 2");
    assert_eq!(ask(&project, ""), ("pass", false));
    project.write("k.cl", SOURCE.replace("* STEP", "/ STEP"));
    assert_eq!(ask(&project, ""), ("fail", false));
    assert_eq!(ask(&project, ""), ("fail", true));
}

#[test]
fn a_header_that_appears_or_is_named_by_a_macro_is_noticed() {
    let project = project();
    let probe = "#if __has_include(\"zero.h\")\n#define STEP 0\n#else\n#define STEP 1\n#endif\n";
    project.write("second/step.h", probe);
    assert_eq!(ask(&project, ""), ("pass", false));
    project.write("second/zero.h", "#define STEP 1");
    assert_eq!(ask(&project, ""), ("fail", false));
    project.write("second/step.h", "#define NAME \"zero.h\"\n#include NAME\n");
    assert_eq!(ask(&project, ""), ("pass", false));
    project.write("second/zero.h", "#define STEP 0");
    assert_eq!(ask(&project, ""), ("fail", false));
}

#[test]
fn a_damaged_or_unusable_cache_costs_only_time() {
    let project = project();
    assert_eq!(ask(&project, ""), ("pass", false));
    project.shell("sed -i s/pass/skip/ cache/kernelproof/results/*/*").exits(0);
    assert_eq!(ask(&project, ""), ("pass", false));
    assert_eq!(ask(&project, ""), ("pass", true));
    assert_eq!(ask(&project, "--cache k.cl"), ("pass", false));
}

#[test]
fn a_cached_failure_can_still_be_repeated() {
    let project = Project::new(&[("k.cl", STRIDED)]);
    let verify = "verify k.cl --local-size 256 --num-groups 4096";
    project.run(verify).exits(1);
    project.shell("rm -r cache/kernelproof/witnesses").exits(0);
    let again = project.results(verify).remove(0);
    assert!(again.cached);
    project.shell(repeat(&again)).exits(1);
}

#[test]
fn launches_are_cached_together_and_one_by_one() {
    let project = Project::new(&[("strided.cl", STRIDED), ("all.json", &strided_launches(0..10))]);
    let ask = || {
        project
            .results("verify all.json")
            .iter()
            .map(|r| (r.verdict.word(), r.cached))
            .collect::<Vec<_>>()
    };
    let expect = |cached| [vec![("fail", cached)], vec![("pass", cached); 9]].concat();
    assert_eq!(ask(), expect(false));
    assert_eq!(ask(), expect(true));
    project.write("all.json", strided_launches(0..11));
    assert_eq!(ask(), [expect(true), vec![("pass", false)]].concat());
}

#[test]
fn the_failure_of_a_tool_costs_one_result_and_is_not_kept() {
    let project = project();
    project.write("other.cl", STRIDED);
    project.script("clang", "case \"$*\" in *k.cl*) sh ./trouble;; esac && exec clang-19 \"$@\"");
    let ask = || {
        project.shell(&format!("KERNELPROOF_CLANG=$PWD/clang kernelproof {VERIFY} other.cl --check divergence --timeout 5"))
    };
    project.write("trouble", "echo $$ > pid; exec sleep 100");
    ask().exits(3).says("1 pass, 1 unknown");
    project.assert_process_ends();
    project.write("trouble", "kill -SEGV $PPID");
    ask().exits(2).says("clang crashed").says("1 pass, 1 error");
    project.write("trouble", "");
    ask().exits(0);
}

#[test]
fn a_hit_starts_no_process() {
    let project = project();
    project.script("clang", "echo >> calls; exec clang-19 \"$@\"");
    let calls = || {
        project.shell(&format!("KERNELPROOF_CLANG=$PWD/clang kernelproof {VERIFY}")).exits(0);
        std::fs::read(project.path("calls")).unwrap().len()
    };
    assert_eq!(calls(), calls());
}

#[test]
fn an_edit_costs_only_the_kernels_that_it_changes() {
    let source = |lead: &str, step: u32| {
        format!(
            "{lead}constant int stride = {step};\nvoid put(global int *out) {{ out[get_global_id(0) * stride] = get_global_id(0); }}\n\
             kernel void edited(global int *out) {{ put(out); }}\n\
             kernel void right(global int *out) {{ out[get_global_id(0)] = 1; }}\n\
             kernel void wrong(global int *out) {{ *out = get_global_id(0); }}\n"
        )
    };
    let project = Project::new(&[]);
    let ask = |text: String| {
        project.write("k.cl", text);
        let results = project.results("verify k.cl --local-size 8 --num-groups 2").into_iter();
        results
            .map(|it| (it.verdict.word(), it.details.contains_key("reused_proof")))
            .collect::<Vec<_>>()
    };
    assert_eq!(ask(source("", 1)), [("pass", false), ("pass", false), ("fail", false)]);
    assert_eq!(ask(source("", 0)), [("fail", false), ("pass", true), ("fail", true)]);
    // A finding names its lines, so it is found again where they have moved.
    assert_eq!(ask(source("\n", 1)), [("pass", true), ("pass", true), ("fail", false)]);
}

/// A toolkit's runtime header, which borrows ours.
const RUNTIME: &str = "#include <../kernelproof/vectors.h>\n#define cudaConfigureCall unused\n\
                       #include <../kernelproof/runtime.h>\n#undef cudaConfigureCall\n\
                       #include <base.h>\n#define CUDART_VERSION 12060\n";

#[test]
fn a_change_to_the_toolkit_counts_for_a_source_that_includes_nothing() {
    let source = "__global__ void k(int *out) { out[threadIdx.x * BASE] = threadIdx.x; }";
    let project = Project::new(&[("k.cu", source), ("kit/include/cuda_runtime.h", RUNTIME)]);
    for (base, verdict) in [(1, "pass"), (0, "fail")] {
        project.write("kit/include/base.h", format!("#define BASE {base}\n"));
        let verify = "verify k.cu --cuda-path kit --local-size 8 --num-groups 1";
        assert_eq!(project.verdicts(verify), verdict);
    }
}

#[test]
fn precompiled_headers_follow_every_change() {
    let source = "#include <lib/step.h>\n#include \"own.h\"\n\
                  __global__ void k(int *out) { out[threadIdx.x * STEP * BASE] = threadIdx.x; }\n";
    let project = Project::new(&[
        ("k.cu", source),
        ("own.h", "#include <lib/step.h>\n"),
        ("kit/include/cuda_runtime.h", RUNTIME),
        ("kit/include/base.h", "#define BASE 1\n"),
        ("kit/include/lib/step.h", "#pragma once\nconstexpr int STEP = 1;\n"),
        ("first/lib/other.h", ""),
    ]);
    let ask = || {
        // Files that have only just changed are not trusted to stay as they are.
        std::thread::sleep(std::time::Duration::from_millis(50));
        let flags = "--cuda-path kit -I first --local-size 8 --num-groups 1 --no-cache";
        let verdict = project.results(&format!("verify k.cu {flags}")).remove(0).verdict;
        assert_eq!(verdict.reason(), None);
        verdict.word()
    };
    let count = |expected: usize| {
        let command = format!("test $(find cache -name '*.pch' -newer stamp | wc -l) = {expected}");
        project.shell(&command).exits(0);
        project.write("stamp", expected.to_string());
    };
    project.write("stamp", "");
    assert_eq!(ask(), "pass");
    count(2);
    project.write("k.cu", format!("// An edit.\n{source}"));
    assert_eq!(ask(), "pass");
    count(0);
    project.write("kit/include/lib/step.h", "#pragma once\nconstexpr int STEP = 0;\n");
    assert_eq!(ask(), "fail");
    project.write("first/lib/step.h", "#pragma once\nconstexpr int STEP = 2;\n");
    assert_eq!(ask(), "pass");
    // Only the source itself looks in its folder.
    project.write("first/lib/step.h", "#include \"lib/next.h\"\n");
    project.write("lib/next.h", "#pragma once\nconstexpr int STEP = 0;\n");
    project.write("first/lib/next.h", "#pragma once\nconstexpr int STEP = 3;\n");
    assert_eq!(ask(), "pass");
    project.write("kit/include/base.h", "#define BASE 0\n");
    assert_eq!(ask(), "fail");
}
