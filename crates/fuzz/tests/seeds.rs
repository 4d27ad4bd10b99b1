//! Each target accepts its seeds, and survives them cut short.
//!
//! With `KP_SEEDS=DIR`, each seed is also written to its target's folder there, for libFuzzer.

use std::path::Path;
use std::time::{Duration, Instant};

use kp_capture::protocol::{self, Argument, Range};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
/// How many shorter copies of a seed are tried.
const CUTS: usize = 100;

/// Those of `tests/kernels` whose assembly is short, and has between them most kinds of line.
const KERNELS: [&str; 9] = [
    "lowering/callee_precondition.bad.cl",
    "lowering/components.good.cl",
    "lowering/constant_index.bad.cl",
    "lowering/first_member.good.cu",
    "lowering/ptx_load.good.cu",
    "lowering/ptx_unknown.cu",
    "run/library/integers.cl",
    "run/lowering/aggregates.cu",
    "run/lowering/loop_variable.cl",
];

fn check(name: &str, target: fn(&[u8]) -> bool, seeds: impl IntoIterator<Item = Vec<u8>>) {
    for (index, seed) in seeds.into_iter().enumerate() {
        assert!(target(&seed), "it refuses {}", String::from_utf8_lossy(&seed));
        for length in (0..seed.len()).step_by(seed.len().div_ceil(CUTS)) {
            target(&seed[..length]);
        }
        if let Some(all) = std::env::var_os("KP_SEEDS") {
            let folder = Path::new(&all).join(name);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(format!("seed{index}")), seed).unwrap();
        }
    }
}

fn check_files(name: &str, target: fn(&[u8]) -> bool) {
    let files = std::fs::read_dir(format!("{CRATE}/seeds/{name}")).unwrap();
    check(name, target, files.map(|file| std::fs::read(file.unwrap().path()).unwrap()));
}

#[test]
fn launch() {
    check_files("launch", kp_fuzz::launch);
}

#[test]
fn ttir() {
    check_files("ttir", kp_fuzz::ttir);
}

#[test]
fn printf() {
    check_files("printf", kp_fuzz::printf);
}

#[test]
fn project() {
    check_files("project", kp_fuzz::project);
}

#[test]
fn reduce() {
    check_files("reduce", kp_fuzz::reduce);
}

#[test]
fn lowering() {
    let toolchain = kp_front::Toolchain::find().unwrap();
    let assembly = |name| {
        let source = kp_fuzz::source(format!("{CRATE}/../../tests/kernels/{name}").as_ref());
        let deadline = Instant::now() + Duration::from_secs(600);
        toolchain.device_assembly(&source, deadline).unwrap().into_bytes()
    };
    check("lowering", kp_fuzz::lowering, KERNELS.map(assembly));
}

#[test]
fn a_value_that_is_defined_twice_is_refused() {
    let kernel = |first| {
        format!(
            "define spir_kernel void @k(ptr addrspace(1) %p, i32 %i) {{
  %{first} = add i32 %i, 1
  %old = load <2 x i32>, ptr addrspace(1) %p, align 8
  %new = insertelement <2 x i32> %old, i32 7, i32 %i
  store <2 x i32> %new, ptr addrspace(1) %p, align 8
  ret void\n}}\n"
        )
    };
    assert!(kp_fuzz::lowering(kernel("other").as_bytes()));
    assert!(!kp_fuzz::lowering(kernel("new").as_bytes()));
}

#[test]
fn capture() {
    let buffer = |offset| Argument::Buffer { size: 64, allocation: 1, offset, data: 0 };
    let image = Argument::Image {
        within: [64, 1, 0],
        extent: [2, 2, 1],
        order: 1,
        channel_type: 1,
        data: 0,
    };
    let arguments = [buffer(0), buffer(u64::MAX), buffer(8), Argument::Value(vec![1; 12]), image];
    let range = Range { dimensions: 1, global: [8, 1, 1], ..Range::default() };
    let mut words = vec![0, u64::MAX];
    protocol::encode(1, &range, &arguments, &mut words);
    words[0] = words.len() as u64;
    let journal = words.repeat(2).into_iter().flat_map(u64::to_ne_bytes).collect();
    let mut request = Vec::new();
    protocol::write_request(&mut request, &[protocol::request::DATA, b"bytes"]).unwrap();
    check("capture", kp_fuzz::capture, [journal, request]);
}
