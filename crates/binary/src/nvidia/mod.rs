//! NVIDIA's cubins: an ELF file with sections of code, attributes and constants for each function.
//!
//! There is no specification. The rules hold what NVIDIA's compilers write and `cuobjdump` shows.

mod attributes;
pub mod fatbin;

use std::collections::HashMap;

use object::elf::{self as gabi, SectionType};

use crate::audit::{Audit, Place, fault};
use crate::bytes::Name;
use crate::elf::{Dialect, Elf, Section, Symbol};
use crate::statistics::Statistics;

const INFO: SectionType = SectionType(0x7000_0000);
const GLOBAL: SectionType = SectionType(0x7000_0007);
const LOCAL: SectionType = SectionType(0x7000_0009);
const SHARED: SectionType = SectionType(0x7000_000a);
const RESERVED_SHARED: SectionType = SectionType(0x7000_0015);

/// Marks the sections of a second, portable copy of the program, which shares data with the first.
const SHF_MERCURY: u64 = 0x1000_0000;
/// Marks the symbol of a kernel, in `st_other`.
const STO_ENTRY: u8 = 0x10;
const CONSTANT_BANK_SIZE: u64 = 64 << 10;

const DIALECT: Dialect = Dialect {
    is_virtual: |section| matches!(section.kind, GLOBAL | LOCAL | SHARED | RESERVED_SHARED),
    is_alias: |section| section.flags & SHF_MERCURY != 0 && section.kind != INFO,
    // Until the linker has placed a shared or local variable, its value is its alignment. A debug
    // build gives each `extern __shared__` array its address in a block, which lies past all sections.
    places_symbols: |section| {
        let is_shared =
            [".nv.shared", ".nv_debug.shared"].iter().any(|it| section.name_after(it).is_some());
        !matches!(section.kind, LOCAL | SHARED) && !is_shared
    },
    // The types are not published. Each patches at least a byte.
    relocation_width: |_| Some(1),
};

pub fn check(bytes: &[u8], audit: &mut Audit<'_>, statistics: &mut Statistics) {
    let Some(elf) = Elf::read(bytes, &DIALECT, audit) else { return };
    audit.exclude("the types of a cubin's relocations, and its `.nv.merc` copy, are not checked");
    let architecture = check_header(&elf, audit);
    statistics.target = architecture.map(|number| format!("sm_{number}"));
    // Instructions take 8 bytes before Volta, and 16 from then on.
    let instruction_size = if architecture >= Some(70) { 16 } else { 8 };
    let symbols = elf.symbols(gabi::SHT_SYMTAB);
    for section in &elf.sections {
        if section.name_after(".text.").is_some() {
            check_code(&elf, section, symbols, instruction_size, audit);
        } else if section.name_after(".nv.constant").is_some() && section.size > CONSTANT_BANK_SIZE
        {
            let (name, size) = (section.shown(), section.size);
            fault!(
                audit,
                CubinConstantBank,
                section.header,
                "`{name}` has {size} bytes, more than 64 KiB"
            );
        }
    }

    let mut registers = HashMap::new();
    let mut functions = HashMap::new();
    for section in elf.sections_of(INFO) {
        let code = section
            .name_after(".nv.info.")
            .and_then(|name| described_code(&elf, section, name, audit));
        let scope = attributes::Scope { elf: &elf, symbols, code, instruction_size };
        let summary = scope.check(section, audit);
        registers.extend(summary.registers.iter().copied());
        functions.extend(section.name_after(".nv.info.").map(|name| (name, summary)));
    }
    let shared: HashMap<_, _> = elf
        .sections
        .iter()
        .filter_map(|section| Some((section.name_after(".nv.shared.")?, section.size)))
        .collect();
    for (index, symbol) in symbols.iter().enumerate() {
        if symbol.kind != gabi::STT_FUNC || symbol.other & STO_ENTRY == 0 {
            continue;
        }
        let Some((section, _)) = elf.locate(symbol) else { continue };
        let name = Name(symbol.name);
        if !section.is_code() {
            fault!(
                audit,
                CubinFunction,
                symbol.place,
                "kernel `{name}` is in no executable section"
            );
        }
        let Some(summary) = functions.get(symbol.name) else {
            fault!(audit, CubinFunction, symbol.place, "kernel `{name}` has no `.nv.info.{name}`");
            continue;
        };
        let facts = vec![
            ("parameters", summary.parameters.into()),
            ("parameter_size", summary.parameter_size.into()),
            ("shared_size", shared.get(symbol.name).copied().unwrap_or(0).into()),
            ("registers", registers.get(&index).copied().into()),
        ];
        statistics.kernel(symbol.name, facts, audit);
    }
}

/// Gives the number of the architecture: 90 for `sm_90`.
fn check_header(elf: &Elf<'_>, audit: &mut Audit<'_>) -> Option<u32> {
    let mut refuse =
        |place, problem: std::fmt::Arguments<'_>| fault!(audit, CubinHeader, place, "{problem}");
    if elf.machine != gabi::EM_CUDA {
        refuse(Place::file(18), format_args!("the machine is {}, not 190 (CUDA)", elf.machine.0));
    }
    if !matches!(elf.kind, gabi::ET_REL | gabi::ET_EXEC | gabi::ET_DYN) {
        refuse(
            Place::file(16),
            format_args!("the ELF type is {}, not code to link or run", elf.kind.0),
        );
    }
    let architecture = match elf.os_abi.0 {
        0x33 => elf.flags & 0xff,
        0x41 => elf.flags >> 8 & 0xff,
        other => {
            refuse(Place::file(7), format_args!("the OS ABI is {other:#x}, not 0x33 or 0x41"));
            return None;
        }
    };
    if architecture < 10 {
        refuse(elf.flags_place(), format_args!("there is no architecture sm_{architecture}"));
        return None;
    }
    Some(architecture)
}

fn check_code(
    elf: &Elf<'_>,
    code: &Section<'_>,
    symbols: &[Symbol<'_>],
    instruction_size: u64,
    audit: &mut Audit<'_>,
) {
    let Section { size, header, .. } = *code;
    let name = code.shown();
    if size == 0 || size % instruction_size != 0 {
        let problem = format_args!("has {size} bytes, in instructions of {instruction_size}");
        fault!(audit, CubinFunction, header, "`{name}` {problem}");
    }
    // The top byte holds the number of registers, in the older layout.
    let index = code.info as usize & 0xff_ffff;
    let function = symbols.get(index).filter(|symbol| symbol.kind == gabi::STT_FUNC);
    if !function
        .and_then(|symbol| elf.locate(symbol))
        .is_some_and(|(home, _)| std::ptr::eq(home, code))
    {
        fault!(
            audit,
            CubinFunction,
            header,
            "`{name}` names symbol {index}, which is no function in it"
        );
    }
}

/// The code that the attribute section of function `name` describes.
fn described_code<'a>(
    elf: &'a Elf<'a>,
    info: &Section<'_>,
    name: &[u8],
    audit: &mut Audit<'_>,
) -> Option<&'a Section<'a>> {
    let code =
        elf.sections.get(info.info as usize).filter(|code| code.name_after(".text.") == Some(name));
    if code.is_none() {
        let (name, index) = (info.shown(), info.info);
        fault!(
            audit,
            CubinFunction,
            info.header,
            "`{name}` describes section {index}, which is not its code"
        );
    }
    code
}
