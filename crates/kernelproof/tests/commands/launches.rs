//! Launch files, their entries and their shards.

use kp_report::Outcome;

use crate::{Project, STRIDED, repeat, strided_launches};

fn project(strides: impl IntoIterator<Item = i32>) -> Project {
    Project::new(&[("in/strided.cl", STRIDED), ("in/launches.json", &strided_launches(strides))])
}

#[test]
fn entries_can_be_listed_and_picked() {
    let project = project([1, 0, 2]);
    let listing = project.run("verify in/launches.json --json --list-intercepted").exits(0);
    listing.says("[2] strided in in/strided.cl").says("local size 8, global size 64");
    assert_eq!(
        project.verdicts("verify in/launches.json --verify-all-intercepted"),
        "pass fail pass"
    );
    assert_eq!(project.verdicts("run in/launches.json"), "pass fail pass");
    let second = project.results("verify in/launches.json --verify-intercepted=1").remove(0);
    project.shell(repeat(&second)).exits(1).says("entry 1");
    project.run("verify in/launches.json --verify-intercepted 3").exits(2).says("no entry 3");
}

#[test]
fn a_bad_entry_spoils_no_other() {
    let project = project([]);
    let mut entries: serde_json::Value = serde_json::from_str(&strided_launches([1; 5])).unwrap();
    entries[0]["kernel_file"] = "gone.cl".into();
    entries[1]["kernel_arguments"][0] = entries[1]["kernel_arguments"][1].clone();
    entries[2]["global_size"] = "wide".into();
    entries[3]["entry_point"] = "other".into();
    project.write("in/launches.json", format!("\u{feff}{entries:#}").replace('\n', "\r\n"));
    let results = project.results("verify in/launches.json");
    for (index, result) in results[..4].iter().enumerate() {
        assert_eq!(result.verdict.word(), "error");
        assert!(
            result
                .verdict
                .reason()
                .unwrap()
                .starts_with(&format!("entry {index} of in/launches.json"))
        );
    }
    assert_eq!(results[4].verdict.word(), "pass");
}

#[test]
fn a_local_size_left_to_the_driver_may_be_any() {
    let source =
        "kernel void strided(global int *out, int n) { local int a[16]; a[get_local_id(0)] = n; }";
    let project = project([1]);
    project.write("in/strided.cl", source);
    assert_eq!(project.verdicts("verify in/launches.json"), "pass");
    project.write("in/launches.json", strided_launches([1]).replace(",\"local_size\":[8]", ""));
    assert_eq!(project.verdicts("verify in/launches.json"), "fail");
}

#[test]
fn a_general_proof_changes_no_verdict() {
    let shared = |result: &Outcome| result.details.contains_key("shared_proof");
    let results = project(1..=40).results("verify in/launches.json");
    assert!(results.iter().all(|result| result.verdict.word() == "pass" && shared(result)));

    // Stride 0 races, and 261 is the first that leaves the buffer.
    let strides = || (0..20).chain(250..270);
    let results = project(strides()).results("verify in/launches.json");
    for (stride, result) in strides().zip(results) {
        assert_eq!(result.verdict.word() == "pass", (1..261).contains(&stride), "{stride}");
    }
}

#[test]
fn a_general_proof_hides_no_broken_precondition_or_overflow() {
    for body in
        ["__requires(n != 7);", "out[get_global_id(0) + ((n == 7) + INT_MAX) / INT_MAX - 1] = 1;"]
    {
        let project = project(1..=20);
        project.write(
            "in/strided.cl",
            format!("kernel void strided(global int *out, int n) {{ {body} }}"),
        );
        let results = project.results("verify in/launches.json");
        assert!(
            results[5].verdict.word() == "pass" && results[6].verdict.word() != "pass",
            "{body}"
        );
    }
}

#[test]
fn shards_merge_into_the_report_of_one_run() {
    let project = project([1, 0, 2, 3, 0, 4]);
    let verify = "verify in/launches.json in/strided.cl missing.cl --no-cache";
    for index in 0..4 {
        project.run(&format!("{verify} --shard {index}/4 --format json > {index}.json"));
    }
    let timeless = |results: Vec<Outcome>| -> Vec<_> {
        results.into_iter().map(|r| (r.title(), r.verdict, r.assumptions)).collect()
    };
    let merged = project.results("merge 3.json 1.json 0.json 2.json");
    assert_eq!(timeless(merged), timeless(project.results(verify)));
    project.run("merge 0.json 1.json 3.json").exits(2).says("shard 2/4 is missing");
    project.run("merge [0-3].json 1.json").exits(2).says("shard 1/4 is there twice");
    project.run(&format!("{verify} --shard 2/4 --check race --format json > 2.json"));
    project.run("merge [0-3].json").exits(2).says("not shards of one run");
    project.run("merge in/launches.json").exits(2).says("not a kernelproof report");
    project.run("verify in/strided.cl --shard 1/2").exits(0);
    project.run("verify in/strided.cl --shard 2/2").exits(2);
}
