//! Intel's zebin: an ELF file with one section of code for each kernel, described by `.ze_info`.
//!
//! The rules come from the specification (`IGC/ZEBinWriter/zebin/spec` in intel-graphics-compiler)
//! and from what the loader in compute-runtime refuses or would misread.

pub mod archive;
mod arguments;
mod bindings;
mod fields;
mod kernel;
mod notes;
mod sections;
mod zeinfo;

use std::collections::HashSet;

use object::elf as gabi;

use crate::audit::{Audit, Place, fault};
use crate::bytes::Name;
use crate::elf::{Dialect, Elf};
use crate::format::{BITCODE, Format};
use crate::spirv;
use crate::statistics::Statistics;

pub const MACHINE: gabi::Machine = gabi::Machine(205);

/// The type of early zebins, which keep their device in `e_machine` and need no notes.
const ET_ZEBIN_EXE: gabi::FileType = gabi::FileType(0xff12);

/// The pseudo-kernel that holds the functions that kernels call.
const FUNCTIONS: &str = "Intel_Symbol_Table_Void_Program";

const DIALECT: Dialect = Dialect {
    is_virtual: |_| false,
    is_alias: |_| false,
    places_symbols: |section| !sections::DATA.iter().any(|data| section.is_named(data.initialised)),
    relocation_width: |kind| [0, 8, 4, 4, 4, 4, 4, 2].get(kind as usize).copied(),
};

pub fn check(bytes: &[u8], audit: &mut Audit<'_>, statistics: &mut Statistics) {
    let Some(elf) = Elf::read(bytes, &DIALECT, audit) else { return };
    if !matches!(elf.kind, gabi::ET_REL | ET_ZEBIN_EXE) {
        let kind = elf.kind.0;
        fault!(audit, ZebinHeader, Place::file(16), "the ELF type is {kind:#x}, not 1 or 0xff12");
    }
    if elf.machine != MACHINE && elf.kind != ET_ZEBIN_EXE {
        let machine = elf.machine.0;
        fault!(audit, ZebinHeader, Place::file(18), "the machine is {machine}, not 205 (Intel GT)");
    }
    sections::check(&elf, audit, statistics);
    let device = notes::check(&elf, audit);
    statistics.target = device.name();
    check_symbols(&elf, audit);
    zeinfo::check(&elf, &device, audit, statistics);
    check_spirv(&elf, audit);
}

fn check_symbols(elf: &Elf<'_>, audit: &mut Audit<'_>) {
    let rooms = sections::DATA.map(|data| (data.initialised, data.room(elf)));
    let mut defined = HashSet::new();
    for symbol in elf.symbols(gabi::SHT_SYMTAB) {
        let is_in = |name| elf.locate(symbol).is_some_and(|(section, _)| section.is_named(name));
        if let Some(&(_, room)) = rooms.iter().find(|(name, _)| is_in(name)) {
            elf.check_extent(symbol, room, audit);
        }
        let is_exported = symbol.is_global && symbol.section.is_some() && !symbol.name.is_empty();
        if is_exported && !defined.insert(symbol.name) {
            let name = Name(symbol.name);
            fault!(audit, ZebinSymbolRepeated, symbol.place, "symbol `{name}` is defined twice");
        }
    }
}

/// The driver needs the embedded module only when the code is for another device.
fn check_spirv(elf: &Elf<'_>, audit: &mut Audit<'_>) {
    let Some(section) = elf.sections_of(sections::SPIRV).next() else { return };
    let Some(data) = section.data.filter(|data| !data.is_empty()) else { return };
    let name = section.shown();
    match Format::of_member(data) {
        Ok(Format::Spirv) => {
            audit.exclude("embedded SPIR-V is only checked to be whole");
            audit.within(name, |audit| spirv::check_framing(data, audit));
        }
        Err(BITCODE) => audit.exclude("LLVM bitcode is not checked"),
        _ => fault!(audit, SpirvHeader, section.place(0), "`{name}` does not start like SPIR-V"),
    }
}
