//! Triton kernels under `run` and `verify`. The scripts say in their functions' names what is expected.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::python::with_python;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/python/triton_kernels");
const PYTEST: &str = "pytest -q -p no:cacheprovider";

/// The results of a command on a script, by the script's function that has the launch.
fn by_function(flags: &str, program: &str, script: &str) -> BTreeMap<String, Vec<Value>> {
    let report = tempfile::NamedTempFile::new().unwrap();
    let flags = format!("{flags} --format json --report {}", report.path().display());
    with_python(&format!("{flags} -- {program} triton_kernels/{script}")).exits(1);
    let report: Value = serde_json::from_reader(report).unwrap();
    let text = std::fs::read_to_string(format!("{FOLDER}/{script}")).unwrap();
    let mut results = BTreeMap::<String, Vec<Value>>::new();
    for result in report["results"].as_array().unwrap() {
        let Some(launch) = result["details"]["launch"].as_str() else { continue };
        let line = launch.rsplit(' ').next().unwrap().parse().unwrap();
        let function = text.lines().take(line).filter_map(|it| it.strip_prefix("def ")).last();
        let name = function.unwrap().split('(').next().unwrap();
        results.entry(name.to_owned()).or_default().push(result.clone());
    }
    results
}

/// The kinds of defect, or else `all` or `seen` for the shapes that are proved.
fn summary(results: &[Value]) -> String {
    let findings = results.iter().flat_map(|it| it["findings"].as_array().unwrap());
    let errors = findings.filter(|it| it["severity"] == "error");
    let kinds = BTreeSet::from_iter(errors.map(|it| it["kind"].as_str().unwrap()));
    let is_for_all =
        |it: &Value| it["details"]["launch"].as_str().unwrap().starts_with("all shapes");
    match (kinds.is_empty(), results.iter().all(|it| it["verdict"] == "pass")) {
        (false, _) => Vec::from_iter(kinds).join(" "),
        (true, false) => "undecided".into(),
        (true, true) => if results.iter().any(is_for_all) { "all" } else { "seen" }.into(),
    }
}

fn assert_as_named(results: &BTreeMap<String, Vec<Value>>, count: usize) {
    for (function, results) in results {
        assert_eq!(
            summary(results),
            function.rsplit('_').next().unwrap(),
            "{function}: {results:#?}"
        );
    }
    assert_eq!(results.len(), count, "{:?}", results.keys());
}

fn assert_says(results: &[Value], words: &str) {
    let text = serde_json::to_string(results).unwrap();
    assert!(text.contains(words), "`{words}` is not in {text}");
}

#[test]
fn correct_kernels_give_pytorch_s_values() {
    with_python(&format!("run -- {PYTEST} triton_kernels/values.py")).says("17 passed").exits(0);
}

#[test]
fn a_run_finds_each_defect_and_names_it_in_triton_s_words() {
    let results = by_function("run", PYTEST, "defects.py");
    assert_as_named(&results, 11);
    assert_says(&results["test_missing_mask_bounds"], "lane 10 of program 2 reads x[3, 0]");
    assert_says(&results["test_gap_of_a_view_bounds"], "shape (3, 10) and strides (20, 1)");
    assert_says(&results["test_empty_tensor_uninitialized"], "value from `x`");
    assert_says(&results["test_no_other_uninitialized"], "has a mask and no `other`");
    assert_says(&results["test_lanes_of_one_store_race"], "lane (1, 0) of program 0 writes y[4]");
    assert_says(&results["test_configuration_on_a_later_shape_bounds"], "grid (2,), BLOCK=32");
}

#[test]
fn verify_goes_beyond_the_shapes_and_contents_that_ran() {
    let results = by_function("verify", "python", "proofs.py");
    assert_as_named(&results, 13);
    assert_says(&results["other_way_bounds"], "`x` of shape (1, 1000)");
    assert_says(&results["masked_all"], "x is contiguous");
    assert_says(&results["indices_all"], "the indices that ids gives are in range for table");
    assert_says(&results["distinct_indices_seen"], "`places` are those that the program had");
    assert_says(&results["given_stride_seen"], "unless `stride` rules them out");
    assert_says(&results["data_decides_seen"], "depends on what a tensor holds");
}

#[test]
fn large_tensors_overflow_a_32_bit_offset() {
    let results = by_function("verify --large", "python", "large.py");
    assert_as_named(&results, 2);
    assert_says(&results["narrow_overflow"], "`x` of shape (33554433, 64)");
}
