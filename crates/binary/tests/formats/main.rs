//! For each format, a well-formed binary and a list of single faults, each with the rule it breaks.
//!
//! With `KP_SEEDS=DIR`, every binary is also written to `DIR/binary`: for the fuzzer, and to
//! compare other validators.

mod amd;
mod containers;
mod elf;
mod limits;
mod nvidia;
mod spirv;
mod zebin;

use std::collections::HashSet;

use kp_binary::{Detail, Rule};
use kp_report::{Kind, Outcome, Severity, Verdict};

/// A binary with one fault, and the rule that it breaks.
type Case = (Rule, Vec<u8>);

fn validate(bytes: &[u8]) -> Outcome {
    kp_binary::validate("test", bytes, Detail::Json).expect("the format is recognised")
}

fn rules(outcome: &Outcome) -> Vec<&str> {
    let names = outcome.findings().map(|finding| match &finding.kind {
        Kind::Rule(name) => name.as_str(),
        Kind::Defect(defect) => panic!("{defect:?} is no rule"),
    });
    names.collect()
}

#[track_caller]
fn assert_clean(bytes: &[u8]) -> Outcome {
    let outcome = validate(bytes);
    assert_eq!((&outcome.verdict, &outcome.warnings), (&Verdict::Pass, &Vec::new()));
    outcome
}

/// `bytes` with `new` written at `offset`.
fn patched(bytes: &[u8], offset: usize, new: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[offset..offset + new.len()].copy_from_slice(new);
    bytes
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).unwrap()
}

/// Each format's name, well-formed binary and faulty ones.
fn formats() -> [(&'static str, Vec<u8>, Vec<Case>); 7] {
    [
        ("zebin", zebin::valid(), zebin::faults()),
        ("archive", zebin::valid_archive(), zebin::archive_faults()),
        ("amd", amd::valid(), amd::faults()),
        ("bundle", amd::valid_bundle(), amd::bundle_faults()),
        ("cubin", nvidia::valid(), nvidia::faults()),
        ("fatbin", nvidia::valid_fatbin(), nvidia::fatbin_faults()),
        ("spirv", spirv::valid(), spirv::faults()),
    ]
}

fn save(name: &str, bytes: &[u8]) {
    if let Some(all) = std::env::var_os("KP_SEEDS") {
        let folder = std::path::Path::new(&all).join("binary");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(name), bytes).unwrap();
    }
}

#[test]
fn each_fault_is_first_reported_under_its_rule() {
    save("wheel.valid", &containers::wheel(nvidia::valid_fatbin()));
    let mut wrong = Vec::new();
    for (format, valid, cases) in formats() {
        assert_clean(&valid);
        save(&format!("{format}.valid"), &valid);
        for (index, (rule, bytes)) in cases.iter().enumerate() {
            let outcome = validate(bytes);
            let verdict = if rule.severity() == Severity::Error { "fail" } else { "pass" };
            let name = format!("{format}.{verdict}.{index}.{}", rule.name());
            save(&name, bytes);
            if outcome.verdict.word() != verdict || rules(&outcome).first() != Some(&rule.name()) {
                wrong.push(format!("{name}: {} {:?}", outcome.verdict.word(), rules(&outcome)));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_rule_has_a_case_and_a_row_in_the_manual() {
    let tested: HashSet<_> =
        formats().into_iter().flat_map(|(.., cases)| cases).map(|(rule, _)| rule).collect();
    let manual = include_str!("../../../../docs/validate-rules.md");
    for rule in Rule::ALL {
        assert!(tested.contains(rule), "{rule:?} has no case");
        let severity = format!("{:?}", rule.severity()).to_lowercase();
        let row = format!("| `{}` | {severity} | {} |", rule.name(), rule.demand());
        assert!(manual.contains(&row), "docs/validate-rules.md lacks\n{row}");
    }
}

#[test]
fn a_binary_that_is_cut_short_never_passes() {
    // An archive has no count, so one that ends between two members is well formed.
    for (format, valid, _) in formats().into_iter().filter(|(format, ..)| *format != "archive") {
        for length in (0..valid.len()).step_by(7) {
            let outcome = kp_binary::validate("test", &valid[..length], Detail::Json);
            assert!(
                !outcome.is_ok_and(|outcome| outcome.verdict == Verdict::Pass),
                "{format} at {length}"
            );
        }
    }
}

#[test]
fn random_damage_gives_findings_with_places() {
    let mut random = fastrand::Rng::with_seed(1);
    for (_, valid, _) in formats() {
        for _ in 0..1000 {
            let mut bytes = valid.clone();
            for _ in 0..random.usize(1..4) {
                bytes[random.usize(..valid.len())] = [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            let Ok(outcome) = kp_binary::validate("test", &bytes, Detail::Json) else { continue };
            for finding in outcome.findings() {
                assert!(
                    finding.locations[0].section.is_some() && finding.locations[0].offset.is_some()
                );
                assert!(!finding.message.contains(char::is_control), "{:?}", finding.message);
            }
        }
    }
}

#[test]
fn other_files_are_named_for_what_they_seem() {
    let host = elf::Elf::new(62, 2).section(".text", elf::PROGBITS, [0xc3]);
    for (bytes, words) in [
        (Vec::new(), "empty"),
        (b"kernel void k() {}\r\n".to_vec(), "text file"),
        (b"\xff\xfek\0e\0".to_vec(), "text file"),
        (b"\0\x01\x02".to_vec(), "no known magic"),
        (b"BC\xc0\xde".to_vec(), "LLVM bitcode"),
        (host.bytes(), "for the host"),
        (zebin::archive(&[("main.o", &host.bytes())]), "archive with no device code"),
        (zebin::archive(&[]), "archive with no device code"),
        (zebin::archive(&[("debian-binary", b"2.0\n")]), "archive with no device code"),
        (zebin::archive(&[("lto.o", b"BC\xc0\xde")]), "archive with no device code"),
        (b"!<thin>\n".to_vec(), "thin archive"),
        (elf::Elf::new(0, 0xff04).bytes(), "--format zebin"),
    ] {
        let reason = kp_binary::validate("test", &bytes, Detail::Json).unwrap_err().to_string();
        assert!(reason.contains(words), "{reason}");
    }
}
