//! Builds the preloaded library, so that the executable can carry it.

use std::env;
use std::process::Command;

fn main() {
    let variable = |name| env::var(name).expect("cargo sets it");
    println!("cargo::rerun-if-changed=../preload/src");
    let status = Command::new(variable("RUSTC"))
        .args(["../preload/src/lib.rs", "--crate-name=kp_preload", "--crate-type=cdylib"])
        .args(["--edition=2024", "-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"])
        .args(["--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .status()
        .expect("rustc runs");
    assert!(status.success(), "the preloaded library does not compile");
}
