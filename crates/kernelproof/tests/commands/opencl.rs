//! OpenCL programs on the executor: `run -- PROGRAM`, on the program `opencl.c`.

use crate::Project;
use crate::programs::summary;

fn project() -> Project {
    let project = Project::new(&[("app.c", include_str!("opencl.c"))]);
    project.shell("cc -g app.c -o app -lOpenCL -pthread").exits(0);
    project
}

#[test]
fn each_mode_gets_its_verdict() {
    let project = project();
    for (expected, modes) in [
        ("pass", "plain parts mapping images binary linked user_event ordered_queues"),
        ("api", "read_only write_only still_mapped host_no_access argument_size"),
        ("bounds", "read_past part_overrun"),
        ("launch", "uneven unset_argument"),
        ("dangling", "released"),
        ("uninitialized", "never_written"),
        ("race", "overlapping_parts two_queues out_of_order image_on_buffer"),
    ] {
        for mode in modes.split_whitespace() {
            let ran = project.run(&format!("run --format json -- ./app {mode}")).says("done");
            assert_eq!(
                summary(&kp_report::Report::from_json(&ran.stderr).unwrap()),
                expected,
                "{ran:#?}"
            );
        }
    }
}

#[test]
fn the_correct_modes_pass_their_own_checks_on_a_real_driver() {
    let project = project();
    for mode in
        "plain parts mapping images binary linked user_event ordered_queues".split_whitespace()
    {
        project.shell(&format!("./app {mode}")).exits(0);
    }
}

#[test]
fn verify_proves_the_launches_of_a_run() {
    let project = project();
    project.run("verify -- ./app plain").exits(0).says("pass: twice").says("entry 0");
    project.run("verify -- ./app read_only").exits(1).says("CL_MEM_READ_ONLY");
}

#[test]
fn capture_follows_binaries_images_on_buffers_and_refused_launches() {
    let project = project();
    for (mode, verdicts) in
        [("binary", "pass"), ("image_on_buffer", "fail"), ("uneven", "fail"), ("commands", "pass")]
    {
        project.run(&format!("capture -o {mode} -- ./app {mode}")).exits(0);
        assert_eq!(project.verdicts(&format!("verify {mode}/launches.json")), verdicts, "{mode}");
    }
    project.run("verify uneven/launches.json").says("CL_INVALID_WORK_GROUP_SIZE");
    assert_eq!(project.results("verify commands/launches.json")[0].details["count"], 2);
}

#[test]
fn capture_records_the_device_s_macros() {
    let project = project();
    project.run("capture -o out -- ./app macros").exits(0);
    project.run("verify out/launches.json").exits(1).says("data race");
}

#[test]
fn contents_can_be_filtered_and_capped() {
    let project = project();
    let has_data = |flags: &str| {
        let ran = project
            .shell(&format!("rm -rf out; kernelproof capture -o out {flags} -- ./app plain"))
            .exits(0);
        (project.path("out/data").exists(), ran.stderr.contains("--contents-limit"))
    };
    assert_eq!(has_data("--contents-of other,twice"), (true, false));
    assert_eq!(has_data("--contents-of other"), (false, false));
    assert_eq!(has_data("--contents --contents-limit 0"), (false, true));
}
