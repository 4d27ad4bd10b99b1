//! Device code inside host binaries, static libraries and wheels.

use std::io::{Cursor, Write};

use kp_binary::Detail;
use kp_report::Verdict;

use crate::elf::{Elf, PROGBITS};
use crate::zebin::archive;
use crate::{amd, assert_clean, nvidia, patched, rules, validate};

fn host(section: &'static str, data: Vec<u8>) -> Vec<u8> {
    Elf::new(62, 3).section(".text", PROGBITS, [0xc3]).section(section, PROGBITS, data).bytes()
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn library(fatbin: Vec<u8>) -> Vec<u8> {
    archive(&[("plain.o", &host(".data", vec![1])), ("gpu.o", &host(".nv_fatbin", fatbin))])
}

pub fn wheel(fatbin: Vec<u8>) -> Vec<u8> {
    let hip = host(".hip_fatbin", amd::valid_bundle());
    zip(&[("p/__init__.py", b"pass\n"), ("p/libhip.so", &hip), ("p/libcuda.a", &library(fatbin))])
}

#[track_caller]
fn assert_refused(bytes: &[u8], words: &str) {
    let verdict = validate(bytes).verdict;
    assert!(matches!(&verdict, Verdict::Error(reason) if reason.contains(words)), "{verdict:?}");
}

#[test]
fn a_wheel_is_summed_up_by_target() {
    let summary = assert_clean(&wheel(nvidia::valid_fatbin())).output.unwrap();
    assert!(
        summary.contains("\n  code object for gfx942") && summary.contains("\n  cubin for sm_"),
        "{summary}"
    );
    assert!(summary.lines().count() < 10, "{summary}");
}

#[test]
fn a_fault_is_found_at_any_depth_and_names_its_way_there() {
    for (rule, fatbin) in nvidia::fatbin_faults() {
        let outcome = validate(&wheel(fatbin));
        assert_eq!(rules(&outcome).first(), Some(&rule.name()));
        let label = outcome.findings().next().unwrap().locations[0].label.clone().unwrap();
        assert!(label.ends_with("section .nv_fatbin of gpu.o of p/libcuda.a"), "{label}");
    }
}

#[test]
fn a_fatbin_in_an_array_is_found_but_its_bare_magic_number_is_not() {
    let fatbin = nvidia::valid_fatbin();
    assert_clean(&host(".rodata", [b"text", &fatbin[..], b"more"].concat()));
    let magic = host(".rodata", [&fatbin[..8], &[0; 100]].concat());
    assert!(kp_binary::validate("test", &magic, Detail::Summary).is_err());
}

#[test]
fn device_code_that_cannot_be_checked_is_no_pass() {
    let bitcode =
        host("__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa-gfx942", b"BC\xc0\xde".into());
    for bytes in [bitcode, host(".llvm.offloading", b"\x10\xff\x10\xad".into())] {
        assert_eq!(validate(&bytes).verdict.word(), "unknown");
    }
    assert_refused(&zip(&[("kernel.cubin", b"")]), "`kernel.cubin` is not a device binary");
}

#[test]
fn a_container_that_is_cut_short_or_damaged_is_an_error() {
    let fatbin = nvidia::valid_fatbin;
    for whole in [host(".nv_fatbin", fatbin()), library(fatbin()), wheel(fatbin())] {
        let cut = &whole[..whole.len() - 40];
        assert_refused(cut, "cut short");
        assert_refused(&zip(&[("inner", cut)]), "in inner: ");
    }
    let whole = zip(&[("a.so", &host(".nv_fatbin", fatbin()))]);
    assert_refused(&patched(&whole, 200, &[0xff; 8]), "`a.so` cannot be unpacked");
}

#[test]
fn nesting_and_unpacking_stop_at_their_limits() {
    let nested = |depth| (0..depth).fold(nvidia::valid(), |inner, _| zip(&[("inner", &inner)]));
    assert_clean(&nested(4));
    assert_refused(&nested(5), "deeper than the limit of 4");
    let bomb = zip(&[("zeros.so", &host(".data", vec![0; 48 << 20]))]);
    assert!(validate(&bomb).verdict.reason().unwrap().contains("limit"));
}
