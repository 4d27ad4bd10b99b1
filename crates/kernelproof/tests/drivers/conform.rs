//! `kernelproof conform`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{Fault, assert_says, build_library, kernelproof, results};

static CLANG_RTC: LazyLock<PathBuf> = LazyLock::new(|| {
    let clang = kp_front::Toolchain::find().map_or("clang-19".into(), |toolchain| toolchain.clang);
    build_library("clang_rtc", &[format!("-DCLANG={clang:?}")])
});

fn conform(fault: Fault, words: &[&str], more: &[&str]) -> Vec<Value> {
    let mut command = kernelproof(fault);
    results(&command.arg("conform").args(words).args(more).arg("--format=json").output().unwrap())
}

fn arg_info(answer: &str, more: &[&str]) -> Vec<Value> {
    conform(&[("FAULT_ANSWER", answer)], &["arg-info", "--device=pocl"], more)
}

fn opencl(fault: Fault, more: &[&str]) -> Vec<Value> {
    conform(fault, &["options", "--compiler=opencl", "--device=Portable"], more)
}

fn hiprtc(fault: Fault, more: &[&str]) -> Vec<Value> {
    conform(
        fault,
        &["options", "--compiler=hiprtc", "--library", CLANG_RTC.to_str().unwrap()],
        more,
    )
}

fn named<'r>(results: &'r [Value], verdict: &str) -> Vec<&'r str> {
    let chosen = results.iter().filter(|result| result["verdict"] == verdict);
    chosen.map(|result| result["name"].as_str().unwrap()).collect()
}

fn findings(results: &[Value]) -> impl Iterator<Item = &Value> {
    results.iter().flat_map(|result| result["findings"].as_array().unwrap())
}

fn kinds(results: &[Value]) -> Vec<&str> {
    let kinds = findings(results).map(|finding| finding["kind"].as_str().unwrap());
    kinds.collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn a_truthful_driver_passes_hundreds_of_declarations() {
    let results = arg_info("", &[]);
    assert_eq!(named(&results, "fail"), [""; 0]);
    assert!(named(&results, "pass").len() > 300);
    assert!(named(&results, "skip").contains(&"pipes"));
}

#[test]
fn text_lists_only_what_does_not_pass() {
    let mut command = kernelproof(&[]);
    let output =
        command.args(["conform", "arg-info", "--device=pocl", "--only=image"]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!text.contains("pass: ") && text.lines().last().unwrap().contains(" pass"), "{text}");
}

#[test]
fn each_spoilt_answer_is_caught_as_its_own_kind() {
    let faults = [
        ("value:1196:2", "address-qualifier"),
        ("value:1197:0", "access-qualifier"),
        ("value:1198:6", "type-name"),
        ("value:1199:1", "type-qualifier"),
        ("value:119a:3", "argument-name"),
        ("value:1191:0", "argument-count"),
        ("size:1191:0", "returned-size"),
        ("size:1198:4", "returned-size"),
        ("size:1199:4", "returned-size"),
        ("overrun:119a:5", "overrun"),
    ];
    for (fault, kind) in faults {
        let results = arg_info(fault, &[]);
        assert!(kinds(&results).contains(&kind), "{fault}: {:?}", kinds(&results));
        assert!(named(&results, "pass").len() > 250, "{fault}");
    }
}

#[test]
fn each_wrong_error_code_is_caught() {
    let faults = [
        ("code:1196:1", "bad index: one past the last"),
        ("success:1198:4294967295", "bad index: the largest"),
        ("success:0:0", "bad parameter name"),
        ("success:119a:0", "short buffer: CL_KERNEL_ARG_NAME"),
        ("code:1197:0", "invalid kernel"),
        ("code:1198:0", "information not available: built without the option"),
        ("success:1198:0", "information not available: built without the option"),
    ];
    for (fault, check) in faults {
        assert_eq!(named(&arg_info(fault, &["--only", check]), "fail"), [check], "{fault}");
    }
}

#[test]
fn a_failure_cites_its_clause_and_its_command_repeats_it() {
    let results = arg_info("value:1199:6", &[]);
    let finding = findings(&results).next().unwrap();
    assert!(finding["notes"][0].as_str().unwrap().contains("specification, clGetKernelArgInfo"));
    assert!(finding["witness"]["source"].as_str().unwrap().contains("kernel void"));
    let words = shlex::split(finding["repeat"].as_str().unwrap()).unwrap();
    let mut again = kernelproof(&[("FAULT_ANSWER", "value:1199:6")]);
    assert_says(again.args(&words[1..]), 1, finding["message"].as_str().unwrap());
}

#[test]
fn a_crash_or_hang_fails_one_check_and_the_rest_go_on() {
    for (fault, kind) in [("crash:0:0", "crash"), ("hang:0:0", "hang")] {
        let results = arg_info(fault, &["--timeout=10", "--only=bad ", "--only=short buffer"]);
        assert_eq!(named(&results, "fail"), ["bad parameter name"]);
        assert_eq!(kinds(&results), [kind]);
        assert_eq!(named(&results, "pass").len(), 7);
    }
}

#[test]
fn a_crash_of_the_compiler_is_pinned_on_its_declaration() {
    let results =
        conform(&[("FAULT_CRASH", r"[( ]short3 a[0-9]")], &["arg-info"], &["--device=pocl"]);
    let failed = named(&results, "fail");
    assert!(
        matches!(failed[..], [count, one] if count.starts_with("number") && one.starts_with("short3 a"))
    );
}

#[test]
fn a_dropped_opencl_option_never_passes() {
    let options = [
        ("-D VALUED", "define"),
        ("-I", "header-folder"),
        ("-cl-std=CL1.1", "std-1.1"),
        ("-cl-single-precision-constant", "single-precision-constant"),
        ("-cl-fast-relaxed-math", "fast-relaxed-math"),
        ("-cl-finite-math-only", "finite-math-only"),
        ("-Werror", "warnings-as-errors"),
        ("-w", "no-warnings"),
    ];
    let only: Vec<&str> = options.iter().flat_map(|(_, name)| ["--only", name]).collect();
    let honest = opencl(&[], &only);
    for (flag, name) in options {
        assert!(named(&honest, "pass").contains(&name), "{name}");
        let results = opencl(&[("FAULT_DROP", flag)], &["--only", name]);
        assert!(!named(&results, "pass").contains(&name), "{name}");
    }
}

#[test]
fn units_are_linked_and_launched() {
    assert!(named(&opencl(&[], &["--only=link"]), "pass").starts_with(&["link", "link-library"]));
}

#[test]
fn hiprtc_is_covered_in_a_hundred_compiles() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let results = hiprtc(&[("FAULT_LOG", log.path().to_str().unwrap())], &[]);
    // Clang ignores this option for AMD's GPUs.
    assert_eq!(named(&results, "fail"), ["trapping-math-on"]);
    assert_eq!(named(&results, "unknown"), ["trapping-math-off"]);
    assert!(named(&results, "skip").iter().all(|name| name.ends_with("on the device")));
    assert!(std::fs::read_to_string(log.path()).unwrap().lines().count() <= 100);
}

#[test]
fn each_dropped_hiprtc_option_fails() {
    let list =
        kernelproof(&[]).args(["conform", "options", "--compiler=hiprtc", "--list"]).output();
    let list = String::from_utf8(list.unwrap().stdout).unwrap();
    let rows = list.lines().filter_map(|line| line.split_once(": "));
    let rows: Vec<_> =
        rows.filter(|(name, _)| !name.contains("link") && !name.contains("trapping")).collect();
    assert!(rows.len() > 35);
    for (name, flags) in rows {
        let flag = flags.split([' ', '{']).next().unwrap();
        let results = hiprtc(&[("FAULT_DROP", flag)], &["--only", name]);
        assert!(named(&results, "fail").contains(&name), "{name}: {results:?}");
    }
}

#[test]
fn a_failing_combination_shrinks_to_its_pair() {
    let fault = [("FAULT_DROP", "-fno-slp-vectorize"), ("FAULT_DROP_WITH", "-munsafe-fp-atomics")];
    let results = hiprtc(&fault, &[]);
    assert!(named(&results, "pass").contains(&"slp-vectorize-off"));
    let pairs: Vec<_> =
        findings(&results).filter(|finding| finding["kind"] == "combination").collect();
    let smallest = json!(["slp-vectorize-off", "unsafe-atomics-on"]);
    assert!(pairs.iter().any(|finding| finding["witness"]["options"] == smallest));
    assert!(
        pairs.iter().all(|finding| finding["witness"]["options"].as_array().unwrap().len() == 2)
    );
    let own = hiprtc(&fault, &["--combination", "-munsafe-fp-atomics,define,slp-vectorize-off"]);
    assert_eq!(
        findings(&own).map(|finding| &finding["witness"]["options"]).collect::<Vec<_>>(),
        [&smallest]
    );
}

#[test]
fn an_option_that_kills_the_compiler_spoils_no_combination() {
    let results = hiprtc(&[("FAULT_CRASH", "-Rpass")], &[]);
    assert_eq!(named(&results, "fail"), ["trapping-math-on", "inline-remarks"]);
}

#[test]
fn a_check_that_cannot_be_made_is_unknown() {
    let library = build_library("partial_rtc", &[]);
    let words = ["options", "--compiler=hiprtc", "--library", library.to_str().unwrap()];
    let results = conform(&[], &words, &["--only=undefine"]);
    assert_eq!(named(&results, "unknown"), ["undefine"]);
    assert_eq!(results[0]["reason"], "the library has no hiprtcCreateProgram");
}

#[test]
fn a_check_on_the_device_is_picked_by_its_whole_name() {
    let name = "denormals-off on the device";
    let results = hiprtc(&[], &["--only", name]);
    assert_eq!(Vec::from_iter(results.iter().map(|result| &result["name"])), [name]);
}

#[test]
fn what_is_missing_or_misspelt_is_named() {
    let conform = |words: &[&str], reason| {
        assert_says(kernelproof(&[]).arg("conform").args(words), 2, reason);
    };
    let hiprtc = ["options", "--compiler=hiprtc", "--library", CLANG_RTC.to_str().unwrap()];
    conform(&["arg-info", "--device=no such device"], "the devices are");
    conform(&["arg-info", "--library=/no/such/library.so"], "pocl-opencl-icd");
    conform(&["arg-info", "--device=pocl", "--only=no such check"], "no check has");
    conform(&["options", "--compiler=nvrtc", "--library=/no/such/library.so"], "pip install");
    conform(&[&hiprtc[..], &["--arch=gfx1"]].concat(), "cannot compile for `gfx1`");
    conform(&[&hiprtc[..], &["--combination=nans-on,nans-off"]].concat(), "exclude each other");
    conform(&[&hiprtc[..], &["--combination=define,nothing"]].concat(), "`nothing` is no option");
    let no_vendors = tempfile::tempdir().unwrap();
    let mut command = kernelproof(&[("OCL_ICD_VENDORS", no_vendors.path().to_str().unwrap())]);
    assert_says(command.args(["conform", "arg-info"]), 2, "pocl-opencl-icd");
}
