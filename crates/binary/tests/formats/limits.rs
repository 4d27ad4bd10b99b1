//! Small files that ask for much work or memory.

use crate::elf::{LOCAL_FUNCTION, STRTAB};
use crate::zebin::{ZE_INFO, zebin};
use crate::{amd, nvidia, patched, rules, validate, words};

#[test]
fn aliases_are_not_expanded() {
    let level = |n: usize| format!("l{n}: &l{n} [*l{0}, *l{0}, *l{0}, *l{0}]\n", n - 1);
    let text: String = (1..40).map(level).collect();
    assert_eq!(rules(&validate(&zebin(&text).bytes())), ["zeinfo-syntax"; 39]);
}

#[test]
fn deep_nesting_is_refused() {
    let text: String = (0..1000).map(|depth| format!("{:depth$}a:\n", "")).collect();
    assert_eq!(rules(&validate(&zebin(&text).bytes())), ["zeinfo-syntax"]);
    assert_eq!(rules(&validate(&amd::object(&[0x91; 100_000]).bytes())), ["amd-metadata-syntax"]);
}

#[test]
fn a_stated_length_reserves_no_memory() {
    let outcome = validate(&amd::object(b"\xdd\xff\xff\xff\xff").bytes());
    assert_eq!(rules(&outcome), ["amd-metadata-syntax"]);
}

#[test]
fn unpacking_stops_at_the_limit() {
    // A zstd frame with a window of 128 KiB, then blocks that each repeat one byte to fill it.
    let mut frame = b"\x28\xb5\x2f\xfd\x00\x38".to_vec();
    frame.extend([2, 0, 0x10, 0].repeat(8191).into_iter().chain([3, 0, 0x10, 0]));
    let entry = patched(&nvidia::entry(2, 86, 0, &frame), 16, &words(&[frame.len() as u32]));
    let entry = patched(&entry, 40, &words(&[nvidia::ZSTD, 0, 0, 0, 1 << 30]));
    let outcome = validate(&nvidia::fatbin(&[entry]));
    assert_eq!(outcome.verdict.word(), "unknown");
    assert!(outcome.verdict.reason().unwrap().contains("limit"));
}

#[test]
fn what_unpacked_data_expands_to_counts_towards_the_limit() {
    let empty_lists = [&b"\xdd\x00\x20\x00\x00"[..], &vec![0x90; 2 << 20]].concat();
    let bundle = amd::bundle(&[(amd::GFX942, &amd::object(&empty_lists).bytes())]);
    assert_eq!(validate(&amd::compressed(&bundle, false)).verdict.word(), "unknown");
}

#[test]
fn symbols_that_share_one_long_name_stop_at_the_limit() {
    let elf = zebin(ZE_INFO).symbol(&"x".repeat(100_000), [LOCAL_FUNCTION, 0], ".text.copy", 0, 0);
    let elf = elf.with(".symtab", |table| {
        table.data.extend(table.data[table.data.len() - 24..].repeat(1000))
    });
    assert_eq!(validate(&elf.bytes()).verdict.word(), "unknown");
}

#[test]
fn a_flood_of_faults_is_counted_but_not_listed() {
    let elf = (0..1500).fold(zebin(ZE_INFO), |elf, _| elf.section("strings", STRTAB, *b"x"));
    let outcome = validate(&elf.bytes());
    assert_eq!(outcome.findings().count(), 1000);
    assert_eq!(outcome.findings().map(|finding| finding.count).sum::<u64>(), 1500);
}
