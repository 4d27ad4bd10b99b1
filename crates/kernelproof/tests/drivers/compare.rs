//! `kernelproof run --device --compare`. The wrapper rewrites the source, and so stands for a device
//! that chooses otherwise than the executor, or that is wrong.

use std::process::Command;

use crate::{assert_says, with_oclgrind};

const PASS: i32 = 0;
const FAIL: i32 = 1;
const UNKNOWN: i32 = 3;

fn command(folder: &tempfile::TempDir, from: &str, to: &str) -> Command {
    let mut command = with_oclgrind(&[("FAULT_FROM", from), ("FAULT_TO", to)]);
    command.current_dir(folder).args(["run", "--device=oclgrind", "--compare"]);
    command
}

/// Runs 16 threads with the buffers `o`, of this type, and `n`, with `from` replaced on the device.
#[track_caller]
fn check(ty: &str, body: &str, [from, to]: [&str; 2], status: i32, words: &str) {
    let folder = tempfile::tempdir().unwrap();
    let source = format!(
        "typedef struct {{ char c; float f; }} S;\n\
         kernel void k(global {ty} *o, global int *n) {{ int i = get_global_id(0); {body} }}"
    );
    std::fs::write(folder.path().join("k.cl"), source).unwrap();
    let launch = ["k.cl", "--global-size=16", "--local-size=4", "--buffer=o=256", "--buffer=n=64"];
    assert_says(command(&folder, from, to).args(launch), status, words);
}

#[test]
fn a_wrong_value_is_a_mismatch_that_names_its_element() {
    let words = "o[0].s1 = 1 on the device, but o[0].s1 = 3 on the executor";
    check("int2", "o[i] = (int2)(0, max(i + 1, 3));", ["max", "min"], FAIL, words);
}

#[test]
fn the_order_of_atomics_is_free_but_their_sum_is_not() {
    let append = "o[atomic_inc(n)] = i + 1;";
    check("int", append, [r"i \+ 1", "16 - i"], PASS, "may differ by the order of atomic");
    check("int", append, [r"i \+ 1", "99"], UNKNOWN, "may come from the order of atomic");
    check("int", append, [r"atomic_inc\(n\)", "atomic_add(n, 2)"], FAIL, "n[0] = 32");
    // No other thread has a part in this object.
    check("int", "o[i] = atomic_inc(n + i);", ["= atomic", "= 1 + atomic"], FAIL, "o[0] = 1");
}

#[test]
fn floats_may_err_as_far_as_the_specification_says() {
    let exp = "o[i] = exp(i * 0.25f + 0.5f) /**/;";
    check("float", exp, [r"/\*\*/", "* 1.0000001f"], PASS, "within the specification's bounds");
    check("float", exp, [r"/\*\*/", "* 1.0001f"], FAIL, "on the device");
    check("float", "o[i] = (i + 0.1f) /**/;", [r"/\*\*/", "* 1.0000002f"], FAIL, "on the device");
    let native = "o[i] = native_exp(i * 0.25f) /**/;";
    check("float", native, [r"/\*\*/", "* 1.1f"], UNKNOWN, "whose accuracy is up to the device");
}

#[test]
fn an_error_that_cancellation_or_a_branch_magnifies_is_allowed() {
    let fused = "float x = 1.1f + i, y = x * x; o[i] = x * x - y;";
    check("float", fused, [r"x \* x - y", "fma(x, x, -y)"], PASS, "may differ");
    let constant = "float x = 1.1f, y = x * x; o[i] = x * x - y;";
    check("float", constant, [r"x \* x - y", "fma(x, x, -y)"], PASS, "may differ");
    let tiny = "o[i] = mad(-5.5 + n[0], -5e-324, -2.225073858507201e-308);";
    check("double", tiny, ["mad", "fma"], PASS, "may differ");
    let steered = "o[i] = 0; if (cbrt(i * i * i * 1.0f) /**/ >= i) o[i] = 7;";
    check("int", steered, [r"/\*\*/", "* 0.9999999f"], PASS, "may differ");
}

#[test]
fn a_struct_is_compared_by_its_members() {
    let body = "o[i].c = 1; o[i].f = sqrt(i + 2.0f) /**/; ; ;";
    check(
        "S",
        body,
        [r"/\*\*/; ; ;", "* 1.0000001f; ((global char *)(o + i))[2] = 9;"],
        PASS,
        "may differ",
    );
    check("S", body, ["c = 1", "c = 2"], FAIL, "((uint *)o)[0] = 2");
}

#[test]
fn a_kernel_with_no_defined_result_blames_no_driver() {
    check("int", "o[0] = i;", ["= i;", "= 5;"], FAIL, "data race");
    check(
        "int",
        "o[i] = clamp(i, 9, n[0]);",
        [r"clamp\(i, 9, n.0.\)", "9"],
        UNKNOWN,
        "bounds reversed",
    );
    check("ulong", "o[i] = (ulong)n;", ["nothing", ""], UNKNOWN, "addresses");
}

#[test]
fn each_launch_of_a_folder_is_compared() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["min", "max"] {
        let source = format!(
            "// -g 2 -l 1\nkernel void entry(global ulong *r) {{ r[get_global_id(0)] = {name}(1, 2); }}"
        );
        std::fs::write(folder.path().join(format!("{name}.cl")), source).unwrap();
    }
    assert_says(command(&folder, "max", "min").arg("."), FAIL, "1 pass, 1 fail");
}
