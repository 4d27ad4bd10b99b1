//! Finds the device code in an executable, a shared library or an object file of the host.
//!
//! The host's own code is not checked: its linker and its loader do that.

use object::Endianness;
use object::elf::{self as gabi, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};

use crate::audit::Audit;
use crate::bytes::Name;
use crate::format::{BITCODE, Format, OFFLOAD_PACKAGE};
use crate::nvidia::fatbin;
use crate::statistics::Statistics;

/// The sections in which nvcc, hipcc and clang put whole rows of containers.
const CONTAINERS: [(&[u8], Format); 3] = [
    (b".nv_fatbin", Format::Fatbin),
    (b"__nv_relfatbin", Format::Fatbin),
    (b".hip_fatbin", Format::Bundle),
];
/// Starts the name of a section that holds one target's code, in an object that is not linked yet.
const BUNDLE_ENTRY: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const PACKAGE: &[u8] = b".llvm.offloading";

/// Device code, its format, and where it is in words.
type Part<'a> = (&'a [u8], Format, String);

pub fn check(bytes: &[u8], audit: &mut Audit<'_>, statistics: &mut Statistics) {
    let sections = match bytes.get(4).copied().map(gabi::FileClass) {
        Some(gabi::ELFCLASS32) => data_sections::<FileHeader32<Endianness>>(bytes),
        _ => data_sections::<FileHeader64<Endianness>>(bytes),
    };
    let sections = match sections {
        Ok(sections) => sections,
        Err(error) => {
            return audit.refuse(format_args!(
                "the ELF file is cut short or damaged, so its device code cannot be found: {error}"
            ));
        }
    };
    let mut parts = Vec::new();
    for (name, data) in sections {
        // Sections may overlap, and so stand for more than the file.
        if audit.spend(data.len() as u64).is_some() {
            parts.extend(parts_of(name, data, audit));
        }
    }
    let checked = audit.each(&parts, |(data, format, name), audit| {
        audit.within(name, |audit| format.check(data, audit))
    });
    for ((.., name), member) in parts.into_iter().zip(checked) {
        statistics.member(name, member, audit);
    }
}

/// The name and contents of each section that may hold device code. A file that was stripped of
/// its section table is one such section.
fn data_sections<H: FileHeader<Endian = Endianness>>(
    bytes: &[u8],
) -> object::Result<Vec<(&[u8], &[u8])>> {
    let header = H::parse(bytes)?;
    let endian = header.endian()?;
    let table = header.sections(endian, bytes)?;
    if table.is_empty() {
        return Ok(vec![(b"(file)", bytes)]);
    }
    let is_data = |section: &&H::SectionHeader| {
        section.sh_type(endian) != gabi::SHT_NOBITS
            && section.sh_flags(endian).0 & gabi::SHF_EXECINSTR.0 == 0
    };
    let read = |section| {
        Ok((table.section_name(endian, section)?, H::SectionHeader::data(section, endian, bytes)?))
    };
    table.iter().filter(is_data).map(read).collect()
}

fn parts_of<'a>(name: &[u8], data: &'a [u8], audit: &mut Audit<'_>) -> Vec<Part<'a>> {
    let section = || format!("section {}", Name(name));
    if let Some(&(_, format)) = CONTAINERS.iter().find(|row| row.0 == name) {
        return if data.is_empty() { Vec::new() } else { vec![(data, format, section())] };
    }
    if name == PACKAGE {
        audit.give_up(format_args!("{} is {OFFLOAD_PACKAGE}", section()));
    }
    if name.strip_prefix(BUNDLE_ENTRY).is_some_and(|id| !id.starts_with(b"host-")) {
        match Format::of_member(data) {
            Ok(format) => return vec![(data, format, section())],
            Err(BITCODE) => {
                audit.give_up(format_args!("{} is LLVM bitcode, which is not checked", section()))
            }
            Err(foreign) => audit.give_up(format_args!("{} is {foreign}", section())),
        }
    }
    // A library that loads its kernels by itself keeps them in arrays.
    let found = fatbin::find_in(data).into_iter();
    found
        .map(|(at, data)| (data, Format::Fatbin, format!("offset {at:#x} of {}", section())))
        .collect()
}
