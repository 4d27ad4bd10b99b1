//! The stored form of a report, and its renderings.

use serde_json::Value;

use crate::{Project, STRIDED};

/// What the first release wrote. It must open in every later one.
const FIRST_FORMAT: &str = r#"{"format": 1, "results": [
    {"file": "a <b> & \"c\"\u001b.cl", "name": "k<{0}>", "verdict": "fail", "findings": [
        {"kind": "race", "severity": "error", "message": "race on `a[0](x)`", "witness": {},
         "locations": [{"file": "a b.cl", "line": 9, "column": 5}, {"file": "/h.h", "line": 8}]}],
     "assumptions": [], "reason": null, "safe_if": [], "output": null, "seconds": 0.08, "cached": false},
    {"file": "b.cl", "name": "k", "verdict": "unknown", "findings": [], "reason": "out of time"},
    {"file": "c.cl", "name": "k", "verdict": "skip", "findings": [], "reason": "no source"},
    {"file": "d.cl", "name": "k", "verdict": "pass", "findings": []}]}"#;

fn stored() -> Project {
    Project::new(&[("report.json", FIRST_FORMAT)])
}

#[test]
fn a_report_survives_being_read_and_written() {
    let project = Project::new(&[("k.cl", STRIDED)]);
    let first = project.run("verify k.cl missing.cl --local-size 4 --format json").exits(1).stdout;
    project.write("report.json", &first);
    assert_eq!(project.run("merge report.json --format json").exits(1).stdout, first);
    project.write("report.json", first.replace("\"format\": 1", "\"format\": 2"));
    project.run("merge report.json").exits(2).says("format 2");
}

#[test]
fn text_shows_no_control_character() {
    let ran = stored().run("merge report.json").exits(1).says("1 pass, 1 fail, 1 unknown, 1 skip");
    assert!(!ran.stdout.contains('\x1b'));
}

#[test]
fn sarif_has_each_finding_and_each_doubt() {
    let sarif = stored().run("merge report.json --format sarif").exits(1).stdout;
    let sarif: Value = serde_json::from_str(&sarif).unwrap();
    let [race, unknown] = &sarif["runs"][0]["results"].as_array().unwrap()[..] else {
        panic!("{sarif}")
    };
    assert_eq!((&race["ruleId"], &unknown["ruleId"]), (&"race".into(), &"unknown".into()));
    let place = &race["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a%20b.cl");
    assert_eq!(place["region"]["startLine"], 9);
    assert_eq!(
        race["relatedLocations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "file:///h.h"
    );
    assert!(race["message"]["text"].as_str().unwrap().contains("k<{{0}}>"));
}

#[test]
fn sarif_gives_every_result_a_line_and_counts_columns_in_characters() {
    let racy = "kernel void k(global int *p) { /* é€ */ *p = get_global_id(0); }";
    let idle = "\n\ntemplate <class T> __global__ void k(T *p) {}";
    let project = Project::new(&[("a.cl", racy), ("b.cu", idle), ("c.cl", "?")]);
    let sarif = project.run("verify a.cl b.cu c.cl --local-size 2 --format sarif").exits(1).stdout;
    let run = &serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0];
    let region =
        |index: usize| &run["results"][index]["locations"][0]["physicalLocation"]["region"];
    assert_eq!(run["columnKind"], "unicodeCodePoints");
    assert_eq!(region(0)["startColumn"], racy.chars().position(|c| c == '=').unwrap() + 1);
    assert_eq!([0, 1, 2].map(|index| region(index)["startLine"].clone()), [1, 3, 1]);
}

#[test]
fn an_unknown_keeps_its_cause_and_one_of_a_later_release_opens() {
    let project = Project::new(&[("k.cu", "template <class T> __global__ void k(T *p) {}")]);
    let report =
        project.run("verify k.cu --format json").exits(3).says("\"cause\": \"uninstantiated\"");
    project.write("report.json", &report.stdout);
    assert_eq!(project.run("merge report.json --format json").exits(3).stdout, report.stdout);
    project.write("report.json", report.stdout.replace("uninstantiated", "new-cause"));
    project.run("merge report.json").exits(3).says("never instantiated");
}

#[test]
fn junit_counts_unknown_as_an_error() {
    let ran = stored().run("merge report.json --format junit").exits(1);
    let ran = ran.says("tests=\"4\"").says("failures=\"1\"").says("errors=\"1\"").says("<skipped");
    assert!(!ran.says("a &lt;b&gt; &amp; &quot;c&quot;").stdout.contains('\x1b'));
}
