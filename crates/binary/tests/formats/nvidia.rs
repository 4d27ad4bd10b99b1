//! Cubins, and fatbins of them.

use kp_binary::Rule::*;
use serde_json::json;

use crate::elf::*;
use crate::{Case, assert_clean, patched, rules, validate, words, zstd};

const INFO: u32 = 0x7000_0000;
const PTX: &[u8] = b".version 8.0\n.target sm_86\n.address_size 64\n\0";
pub const LZ4: u32 = 0x2000;
pub const ZSTD: u32 = 0x8000;

fn attribute(code: u8, value: &[u32]) -> Vec<u8> {
    [vec![4, code, 4 * value.len() as u8, 0], words(value)].concat()
}

fn parameter(ordinal: u32, offset: u32, size: u32) -> Vec<u8> {
    attribute(0x17, &[0, ordinal | offset << 16, size << 18 | 0x1f000])
}

/// A cubin for `sm_86` in the older layout. Symbol 1 is the constant bank and symbol 2 the kernel.
fn base() -> Elf {
    let attributes = [
        attribute(0x0a, &[1, 0x160 | 12 << 16]),
        vec![3, 0x19, 12, 0],
        parameter(1, 8, 4),
        parameter(0, 0, 8),
        attribute(0x1c, &[0x70]),
    ];
    Elf { os_abi: [0x33, 7], flags: 0x56_0556, loaded: Some(64), ..Elf::new(190, 2) }
        .section(".text.scale", PROGBITS, [0; 128])
        .with(".text.scale", |section| (section.flags, section.info) = (CODE, 2 | 8 << 24))
        .section(".nv.constant0.scale", PROGBITS, [0; 0x16c])
        .section(".nv.shared.scale", 0x7000_000a, [])
        .with(".nv.shared.scale", |section| section.size = Some(0x8000))
        .section(".nv.info", INFO, attribute(0x2f, &[2, 8]))
        .section(".nv.info.scale", INFO, attributes.concat())
        .with(".nv.info.scale", |section| section.info = 3)
        .symbols(SYMTAB)
        .symbol("", [LOCAL_SECTION, 0], ".nv.constant0.scale", 0, 0)
        .symbol("scale", [GLOBAL_FUNCTION, 0x10], ".text.scale", 0, 128)
}

pub fn valid() -> Vec<u8> {
    base().bytes()
}

pub fn faults() -> Vec<Case> {
    let own = |offset, new: &[u8]| base().patch(".nv.info.scale", offset, new);
    let more = |bytes: Vec<u8>| base().with(".nv.info.scale", |section| section.data.extend(bytes));
    let cases = [
        (CubinHeader, Elf { machine: 62, ..base() }),
        (CubinHeader, Elf { kind: 4, ..base() }),
        (CubinHeader, Elf { os_abi: [0, 0], ..base() }),
        (CubinHeader, Elf { flags: 0x500, ..base() }),
        (ElfSegment, Elf { loaded: Some(8), ..base() }),
        (ElfSectionBounds, base().with(".text.scale", |section| section.size = Some(1 << 20))),
        (ElfSymbolBounds, base().patch(".symtab", 48 + 16, &[0xff])),
        (ElfRelocationBounds, base().relocations(".text.scale", relocation(128, 2, 1, 0))),
        (CubinFunction, base().with(".text.scale", |section| section.data.extend([0; 8]))),
        (CubinFunction, base().with(".text.scale", |section| section.info = 1)),
        (CubinFunction, base().with(".text.scale", |section| section.flags = 0)),
        (CubinFunction, base().with(".nv.info.scale", |section| section.info = 4)),
        (CubinFunction, base().without(".nv.info.scale")),
        (CubinFunction, base().with(".text.scale", |section| section.kind = NOBITS)),
        (CubinAttribute, own(0, &[9])),
        (CubinAttribute, own(0, &[9]).with(".nv.info.scale", |section| section.flags = 1 << 28)),
        (CubinAttribute, own(2, &[0xff, 0xff])),
        (CubinAttribute, more(attribute(0x11, &[2]))),
        (CubinAttribute, more(attribute(0x05, &[0, 1, 1]))),
        (CubinAttribute, base().patch(".nv.info", 8, &words(&[300]))),
        (CubinAttributeSymbol, base().patch(".nv.info", 4, &[99])),
        (CubinAttributeSymbol, base().patch(".nv.info", 4, &[1])),
        (CubinAttributeSymbol, own(4, &[2])),
        (CubinCodeOffset, more(attribute(0x1c, &[0x80]))),
        (CubinCodeOffset, more(attribute(0x1c, &[0x18]))),
        (CubinParameter, own(14, &[16])),
        (CubinParameter, own(16, &parameter(1, 8, 8))),
        (CubinParameter, own(16, &parameter(1, 4, 4))),
        (CubinParameter, own(16, &parameter(2, 8, 4))),
        (
            CubinConstantBank,
            base().with(".nv.constant0.scale", |section| section.size = Some(0x160)),
        ),
        (CubinConstantBank, base().section(".nv.constant3", PROGBITS, vec![0; 65540])),
        (CubinConstantBank, own(1, &[0xee])),
    ];
    cases.map(|(rule, elf)| (rule, elf.bytes())).into()
}

pub fn entry(kind: u32, architecture: u32, flags: u32, plain: &[u8]) -> Vec<u8> {
    let mut payload = match flags {
        LZ4 => lz4_flex::block::compress(plain),
        ZSTD => zstd(plain),
        _ => plain.to_vec(),
    };
    let [packed, unpacked] =
        if flags == 0 { [0; 2] } else { [payload.len() as u32, plain.len() as u32] };
    payload.resize(payload.len().next_multiple_of(8), 0);
    let sizes =
        [kind | 0x0101 << 16, 64, payload.len() as u32, 0, packed, 0, 0x1_0007, architecture];
    [words(&sizes), words(&[0, 0, flags | 0x11, 0, 0, 0, unpacked, 0]), payload].concat()
}

pub fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [words(&[0xba55_ed50, 1 | 16 << 16, entries.len() as u32, 0]), entries].concat()
}

pub fn valid_fatbin() -> Vec<u8> {
    fatbin(&[entry(2, 86, 0, &valid()), entry(2, 86, ZSTD, &valid()), entry(1, 86, LZ4, PTX)])
}

pub fn fatbin_faults() -> Vec<Case> {
    let (cubin, whole) = (valid(), valid_fatbin());
    let one = |kind, architecture, flags, plain: &[u8]| {
        fatbin(&[entry(kind, architecture, flags, plain)])
    };
    let (lz4, zstd) = (one(2, 86, LZ4, &cubin), one(2, 86, ZSTD, &cubin));
    vec![
        (FatbinHeader, fatbin(&[])),
        (FatbinHeader, whole[..10].to_vec()),
        (FatbinHeader, whole[..whole.len() - 8].to_vec()),
        (FatbinHeader, [&whole, &b"junk"[..]].concat()),
        (FatbinHeader, patched(&whole, 4, &[2])),
        (FatbinHeader, patched(&whole, 6, &[8])),
        (FatbinEntry, patched(&whole, 16, &[0x77])),
        (FatbinEntry, patched(&whole, 16 + 4, &[0])),
        (FatbinEntry, patched(&whole, 16 + 8, &[0xff; 8])),
        (FatbinEntry, patched(&whole, 16 + 36, &[65])),
        (FatbinContent, one(2, 90, 0, &cubin)),
        (FatbinContent, one(2, 86, 0, PTX)),
        (FatbinContent, one(1, 86, 0, &cubin)),
        (FatbinContent, one(1, 70, ZSTD, PTX)),
        (FatbinCompression, patched(&lz4, 16 + 16, &[0xff; 4])),
        (FatbinCompression, patched(&lz4, 16 + 56, &[0xff; 8])),
        (FatbinCompression, patched(&lz4, 16 + 56, &words(&[100]))),
        (FatbinCompression, patched(&zstd, 16 + 56, &[0xff; 8])),
        (FatbinCompression, patched(&zstd, 16 + 64, b"junk")),
        (CubinFunction, one(2, 86, LZ4, &base().without(".nv.info.scale").bytes())),
    ]
}

#[test]
fn both_layouts_give_the_same_statistics() {
    let kernel = json!({"name": "scale", "parameters": 2, "parameter_size": 12, "shared_size": 0x8000, "registers": 8});
    for elf in [base(), Elf { os_abi: [0x41, 8], flags: 0x600_5604, ..base() }] {
        let details = assert_clean(&elf.bytes()).details;
        assert_eq!((&details["target"], &details["kernels"][0]), (&json!("sm_86"), &kernel));
    }
}

#[test]
fn linked_fatbins_are_all_checked() {
    let outcome = assert_clean(&[valid_fatbin(), vec![0; 24], valid_fatbin()].concat());
    assert_eq!(outcome.details["members"].as_array().unwrap().len(), 6);
    let broken = patched(&valid_fatbin(), 16 + 4, &[0]);
    let outcome = validate(&[broken, fatbin(&[entry(2, 90, 0, &valid())])].concat());
    assert_eq!(rules(&outcome), ["fatbin-entry", "fatbin-content"]);
}

#[test]
fn an_entry_of_a_newer_kind_is_unknown() {
    assert_eq!(validate(&fatbin(&[entry(0x400, 86, 0, b"code")])).verdict.word(), "unknown");
}

#[test]
fn dynamic_shared_memory_of_a_debug_build_lies_past_its_section() {
    let debug = base().section(".nv_debug.shared", NOBITS, []);
    assert_clean(&debug.symbol("sized", [GLOBAL_OBJECT, 0], ".nv_debug.shared", 512, 0).bytes());
}

#[test]
fn what_nvidias_own_libraries_hold_is_valid() {
    let named = base().symbol(".nv.constant0.scale", [0x10, 0], ".text.scale", 0, 0);
    let undefined = named.patch(".symtab", 3 * 24 + 6, &[0, 0]);
    assert_clean(&undefined.patch(".nv.info.scale", 4, &[3]).bytes());
    let patching = base().relocations(".text.scale", relocation(0, 2, 1, 0));
    assert_clean(&patching.with(".rela", |table| table.link = 5).bytes());
}
