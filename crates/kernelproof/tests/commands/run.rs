//! `kernelproof run`.

use kp_ir::{Scalar, Type};
use kp_launch::npy;

use crate::Project;

const SCALE: &str = include_str!("../../../../examples/scale.cl");
const LAUNCH: &str = "run scale.cl --global-size 4 --local-size 2 --arg factor=0.5 --arg n=3";

fn floats(values: [f32; 4]) -> Vec<u8> {
    values.map(f32::to_le_bytes).concat()
}

#[test]
fn buffers_come_from_and_go_to_npy_files() {
    let project = Project::new(&[("scale.cl", SCALE)]);
    let array = |name, ty, shape: &[u64]| {
        let file = std::fs::File::create(project.path(name)).unwrap();
        npy::write(file, Scalar { ty, signed: true }, shape, &floats([2.0, 4.0, 6.0, 8.0]))
            .unwrap();
    };
    array("in.npy", Type::F32, &[2, 2]);
    array("doubles.npy", Type::F64, &[2]);
    project.run(&format!("{LAUNCH} --buffer data=in.npy --save data=out.npy")).exits(0);
    let saved = npy::read(&project.path("out.npy"), u64::MAX).unwrap();
    assert_eq!((saved.shape, saved.bytes), (vec![2, 2], floats([1.0, 2.0, 3.0, 8.0])));

    project.shell("ln in.npy link.npy; head -c -1 in.npy > short.npy").exits(0);
    for (flags, message) in [
        ("data=in.npy --save data=link.npy", "would overwrite the input"),
        ("data=in.npy --save dta=out.npy", "the choices are `data`"),
        ("data=doubles.npy", "it points to float, but the array holds double"),
        ("data=short.npy", "ends before the array does"),
    ] {
        project.run(&format!("{LAUNCH} --buffer {flags}")).exits(2).says(message);
    }
}

#[test]
fn a_run_needs_a_whole_launch_that_fits_in_memory() {
    let project = Project::new(&[("scale.cl", SCALE)]);
    project.run("run scale.cl").exits(2).says("--local-size");
    project
        .run("run scale.cl --global-size 4")
        .exits(2)
        .says("--buffer data=BYTES --arg factor=VALUE");
    project
        .run(&format!("{LAUNCH} --buffer data=16 --assume 'n > 3'"))
        .exits(2)
        .says("preconditions");
    project
        .run(&format!("{LAUNCH} --buffer data=1000000000000000"))
        .exits(2)
        .says("1000000000000000 bytes");
    project.run(&format!("{LAUNCH} --buffer data=8")).exits(1).says("scale.cl:5");
}

#[test]
fn an_endless_loop_is_unknown() {
    let project =
        Project::new(&[("k.cl", "kernel void k(global volatile int *p) { while (!*p) {} }")]);
    project.run("run k.cl --global-size 1 --buffer p=4 --timeout 2").exits(3).says("--timeout");
}

#[test]
fn a_dump_is_what_oclgrind_prints() {
    let kernel = "kernel void k(global float *a, global char *b, global short *c, global double *d) {\n\
                  a[0] = 1e-7f; a[1] = 1234567; a[2] = -INFINITY; b[0] = -2; }";
    let sim = "k.cl k 1 1 1 1 1 1\n<size=16 fill=0.1 dump>\n<size=2 hex dump> 7 a\n\
               <size=6 range=-1:2:3 dump>\n<size=8 ulong hex fill=ff dump>\n";
    let project = Project::new(&[("k.cl", kernel), ("k.sim", sim)]);
    let ours = project.run("run k.sim").exits(0).stdout;
    assert_eq!(ours, project.shell("oclgrind-kernel k.sim").exits(0).stdout);
}

#[test]
fn piglit_tests_have_a_result_each() {
    let test = |name, last: &str| {
        format!(
            "[test]\nname: {name}\narg_in: 0 buffer float[2] 2 4\narg_in: 1 float 0.5\narg_in: 2 int 2\n{last}\n"
        )
    };
    let tests = [
        test("right", "arg_out: 0 buffer float[2] 1 2"),
        test("close", "arg_out: 0 buffer float[2] 1 2.0000002 tolerance 1 ulp"),
        test("wrong", "arg_out: 0 buffer float[2] 1 2.0000002"),
        test("exotic", "require_device_extensions: cl_acme_teleport"),
    ];
    let config =
        "[config]\nprogram_source_file: scale.cl\nkernel_name: scale\nglobal_size: 2 0 0\n";
    let project = Project::new(&[
        ("scale.cl", SCALE),
        ("t.program_test", &(config.to_owned() + &tests.concat())),
    ]);
    assert_eq!(project.verdicts("run t.program_test --check none"), "pass pass fail skip");
    project.run("run t.program_test").exits(1).says("`data[1]` is 2.0, but 2.0000002 is expected");
    for size in ["'*'", "4"] {
        let ran = project.run(&format!("run t.program_test --entry 2 --buffer data={size}"));
        ran.exits(2).says("the test expects 8 bytes");
    }
}

#[test]
fn a_piglit_test_may_hold_its_source_and_repeat_its_values() {
    let test = "[config]\nkernel_name: k\n[program source]\nkernel void k(global int3 *o) {\n\
                o[2].y = 9; }\n[test]\narg_in: 0 buffer int3[3] repeat 1 2\n\
                arg_out: 0 buffer int3[3] repeat 1 2 1 2 1 2\n";
    let project = Project::new(&[("t.program_test", test)]);
    let ran = project.run("run t.program_test").exits(1).says("`o[9]` is 9, but 2 is expected");
    assert!(!ran.says("t.program_test:4:").stdout.contains("seen"));
}

#[test]
fn a_clsmith_kernel_prints_what_its_launcher_does() {
    let kernel = "// ---fake_divergence -g 3,1,1 -l 1,1,1\n\
                  kernel void entry(global ulong *result, global int *sequence) {\n\
                  result[get_global_id(0)] = get_global_id(0) * sequence[get_global_id(0)]; }";
    let project = Project::new(&[("k.cl", kernel)]);
    assert_eq!(project.run("run k.cl").exits(0).stdout, "0,0xb,0x18,");
}

#[test]
fn the_one_outcome_of_an_active_mask_is_an_assumption() {
    let kernel = |vote| format!("__global__ void k(int *out) {{ out[threadIdx.x] = {vote}; }}");
    for (vote, is_listed) in [("__ballot(1)", true), ("__ballot_sync(~0u, 1)", false)] {
        let project = Project::new(&[("k.cu", &kernel(vote))]);
        let results = project.results("run k.cu --local-size 32 --buffer out=128");
        let mut assumptions = results[0].assumptions.iter();
        assert_eq!(assumptions.any(|it| it.to_string().contains("__activemask")), is_listed);
    }
}

#[test]
fn an_array_of_complex_numbers_or_strings_is_no_array_of_floats() {
    let source = "kernel void k(global float *one, global float2 *two) { one[0] = two[0].y; }";
    let project = Project::new(&[("k.cl", source)]);
    for (dtype, pointer, refusal) in [
        ("<c8", "one", Some("it points to float, but the array holds complex64")),
        ("<c8", "two", None),
        ("<c16", "two", Some("the array holds complex128")),
        ("<U2", "one", Some("the array holds strings")),
        ("|S8", "two", Some("the array holds strings")),
        ("<M8[s]", "two", Some("the array holds NumPy's type")),
    ] {
        let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': (1,), }}");
        let header = format!("{header:117}\n");
        project
            .write("a.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[0; 16]].concat());
        let launch = "run k.cl --global-size 1 --buffer one=8 --buffer two=8";
        let ran = project.run(&format!("{launch} --buffer {pointer}=a.npy"));
        ran.exits(if refusal.is_some() { 2 } else { 0 }).says(refusal.unwrap_or("pass"));
    }
}
