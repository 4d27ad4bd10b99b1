//! Reads the section table, and checks each section's name and extent.

use object::LittleEndian as Le;
use object::elf as gabi;
use object::read::elf::{FileHeader, SectionHeader};

use super::{Dialect, Section, string};
use crate::audit::{Audit, Place, fault};
use crate::bytes::{Bytes, overlaps};

pub fn read<'a, H: FileHeader<Endian = Le>>(
    header: &H,
    bytes: &'a [u8],
    dialect: &Dialect,
    audit: &mut Audit<'_>,
) -> Option<Vec<Section<'a>>> {
    let table: u64 = header.e_shoff(Le).into();
    let headers = match header.section_headers(Le, bytes) {
        Ok(headers) if !headers.is_empty() => headers,
        Ok(_) => {
            fault!(audit, ElfSectionTable, Place::file(0), "there is no section table");
            return None;
        }
        Err(error) => {
            let (count, size) = (header.e_shnum(Le), header.e_shentsize(Le));
            fault!(
                audit,
                ElfSectionTable,
                Place::file(table),
                "cannot read {count} section headers of {size} bytes from a file of {}: {error}",
                bytes.len()
            );
            return None;
        }
    };
    let mut sections: Vec<_> = headers.iter().enumerate().map(model).collect();
    if sections[0].kind != gabi::SHT_NULL {
        fault!(audit, ElfSectionTable, sections[0].header, "section 0 is not a null section");
        sections[0].kind = gabi::SHT_NULL;
    }

    let names = header.shstrndx(Le, bytes).ok().and_then(|index| sections.get(index as usize));
    let names = names.filter(|names| names.kind == gabi::SHT_STRTAB);
    let Some(names) = names.and_then(|names| bytes.part(names.offset, names.size)) else {
        let (place, index) = (Place::file(size_of::<H>() as u64 - 2), header.e_shstrndx(Le).0);
        let problem = "which is no string table within the file";
        fault!(audit, ElfSectionTable, place, "section names are in section {index}, {problem}");
        return None;
    };
    for (index, (section, header)) in sections.iter_mut().zip(headers).enumerate() {
        let offset = header.sh_name(Le);
        section.name = string(names, offset, audit)?;
        if section.name.is_none() {
            fault!(
                audit,
                ElfSectionName,
                section.header,
                "the name of section {index} is at offset {offset} of a table of {} bytes",
                names.len()
            );
        }
        attach_data(section, bytes, dialect, audit);
    }
    let tables = [0..size_of::<H>() as u64, table..table + size_of_val(headers) as u64];
    detach_overlaps(&mut sections, tables, dialect, audit);
    Some(sections)
}

fn model<'a, S: SectionHeader<Endian = Le>>((index, header): (usize, &S)) -> Section<'a> {
    Section {
        name: None,
        kind: header.sh_type(Le),
        flags: header.sh_flags(Le).0,
        address: header.sh_addr(Le).into(),
        offset: header.sh_offset(Le).into(),
        size: header.sh_size(Le).into(),
        link: header.sh_link(Le),
        info: header.sh_info(Le),
        alignment: header.sh_addralign(Le).into(),
        entry_size: header.sh_entsize(Le).into(),
        data: None,
        header: Place::new(b"(section headers)", (index * size_of::<S>()) as u64),
        symbols: Vec::new(),
        relocations: Vec::new(),
    }
}

fn attach_data<'a>(
    section: &mut Section<'a>,
    bytes: &'a [u8],
    dialect: &Dialect,
    audit: &mut Audit<'_>,
) {
    let Section { offset, size, alignment, header, .. } = *section;
    let name = section.shown();
    if section.kind == gabi::SHT_NULL {
        return;
    }
    if alignment != 0 && !alignment.is_power_of_two() {
        fault!(audit, ElfSectionAlignment, header, "`{name}` has an alignment of {alignment}");
    }
    if section.kind == gabi::SHT_NOBITS || (dialect.is_virtual)(section) {
        return;
    }
    section.data = bytes.part(offset, size);
    match section.data {
        None => fault!(
            audit,
            ElfSectionBounds,
            header,
            "`{name}` has {size} bytes at offset {offset}, but the file has {}",
            bytes.len()
        ),
        Some([.., last]) if section.kind == gabi::SHT_STRTAB && *last != 0 => {
            fault!(
                audit,
                ElfStringTable,
                section.place(size - 1),
                "`{name}` does not end with a NUL"
            );
        }
        Some(_) => {}
    }
}

/// Leaves each byte of the file to one section at most, which also bounds the later work.
fn detach_overlaps(
    sections: &mut [Section<'_>],
    [file_header, section_table]: [std::ops::Range<u64>; 2],
    dialect: &Dialect,
    audit: &mut Audit<'_>,
) {
    let mut ranges = vec![(file_header, None), (section_table, None)];
    for (index, section) in sections.iter_mut().enumerate() {
        if (dialect.is_alias)(section) {
            section.data = None;
        } else if section.data.is_some() {
            ranges.push((section.offset..section.offset + section.size, Some(index)));
        }
    }
    for pair in overlaps(ranges) {
        match pair {
            (Some(index), Some(other)) => {
                let (name, other) = (sections[index].shown(), sections[other].shown());
                fault!(
                    audit,
                    ElfSectionOverlap,
                    sections[index].header,
                    "`{name}` overlaps `{other}`"
                );
                sections[index].data = None;
            }
            (Some(index), None) | (None, Some(index)) => {
                let Section { header, .. } = sections[index];
                let name = sections[index].shown();
                fault!(audit, ElfSectionOverlap, header, "`{name}` overlaps the ELF headers");
                sections[index].data = None;
            }
            (None, None) => {
                fault!(
                    audit,
                    ElfSectionTable,
                    Place::file(0),
                    "the section table overlaps the header"
                );
            }
        }
    }
}
