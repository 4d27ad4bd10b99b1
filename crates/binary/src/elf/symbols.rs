//! Reads and checks the tables of symbols and of relocations.

use object::elf as gabi;
use object::read::elf::{FileHeader, Rela, Sym};
use object::{LittleEndian as Le, Pod};

use super::{Dialect, Elf, Relocation, Section, Symbol, string};
use crate::audit::{Audit, fault};
use crate::bytes::{Bytes, Name, fits};

/// `None` if the allowance runs out.
pub fn read<H: FileHeader<Endian = Le>>(
    elf: &mut Elf<'_>,
    dialect: &Dialect,
    audit: &mut Audit<'_>,
) -> Option<()> {
    // Files with 65,280 sections or more keep their symbols' section indices in a table apart.
    let wide = elf.sections.iter().position(|section| section.kind == gabi::SHT_SYMTAB_SHNDX);
    for index in 0..elf.sections.len() {
        if is_symbol_table(&elf.sections[index]) {
            let wide = wide.map(|wide| &elf.sections[wide]);
            elf.sections[index].symbols = symbols::<H>(elf, index, wide, dialect, audit)?;
        }
    }
    for index in 0..elf.sections.len() {
        let table = &elf.sections[index];
        elf.sections[index].relocations = match table.kind {
            gabi::SHT_REL => relocations::<H, H::Rel>(elf, table, dialect, audit),
            gabi::SHT_RELA => relocations::<H, H::Rela>(elf, table, dialect, audit),
            _ => continue,
        };
    }
    Some(())
}

fn is_symbol_table(section: &Section<'_>) -> bool {
    matches!(section.kind, gabi::SHT_SYMTAB | gabi::SHT_DYNSYM)
}

/// The whole entries of a table.
fn entries<'a, T: Pod>(table: &Section<'a>, audit: &mut Audit<'_>) -> &'a [T] {
    let Some(data) = table.data else { return &[] };
    let (name, size) = (table.shown(), size_of::<T>());
    if table.entry_size != size as u64 {
        let stated = table.entry_size;
        fault!(
            audit,
            ElfEntrySize,
            table.header,
            "`{name}` has entries of {stated} bytes, not {size}"
        );
    }
    if !data.len().is_multiple_of(size) {
        let total = data.len();
        fault!(
            audit,
            ElfEntrySize,
            table.header,
            "`{name}` has {total} bytes, in entries of {size}"
        );
    }
    object::pod::slice_from_bytes(data, data.len() / size).map_or(&[], |(entries, _)| entries)
}

fn symbols<'a, H: FileHeader<Endian = Le>>(
    elf: &Elf<'a>,
    index: usize,
    wide_indices: Option<&Section<'_>>,
    dialect: &Dialect,
    audit: &mut Audit<'_>,
) -> Option<Vec<Symbol<'a>>> {
    let table = &elf.sections[index];
    let entries = entries::<H::Sym>(table, audit);
    let Section { link, info, header, .. } = *table;
    let title = table.shown();
    let strings = elf.sections.get(link as usize).filter(|link| link.kind == gabi::SHT_STRTAB);
    if strings.is_none() {
        fault!(
            audit,
            ElfSectionLink,
            header,
            "`{title}` links to section {link}, not a string table"
        );
    }
    if table.data.is_some() && info as usize > entries.len() {
        let count = entries.len();
        fault!(
            audit,
            ElfSectionLink,
            header,
            "`{title}` has {info} local symbols, of {count} in all"
        );
    }
    let wide_indices =
        wide_indices.filter(|wide| wide.link as usize == index).and_then(|wide| wide.data);

    let mut symbols = Vec::with_capacity(entries.len());
    for (number, entry) in entries.iter().enumerate() {
        let place = table.place((number * size_of::<H::Sym>()) as u64);
        let mut name = None;
        if let Some(strings) = strings.and_then(|strings| strings.data) {
            let offset = entry.st_name(Le);
            name = string(strings, offset, audit)?;
            if name.is_none() {
                fault!(
                    audit,
                    ElfSymbolName,
                    place,
                    "the name of symbol {number} is at offset {offset} of a table of {} bytes",
                    strings.len()
                );
            }
        }
        let section = match entry.st_shndx(Le) {
            gabi::SHN_UNDEF | gabi::SHN_ABS | gabi::SHN_COMMON => None,
            gabi::SHN_XINDEX => {
                Some(wide_indices.and_then(|wide| wide.u32_at(4 * number as u64)).unwrap_or(!0))
            }
            // AMD's `SHN_AMDGPU_LDS`.
            gabi::SymbolSection(0xff00) if elf.machine == gabi::EM_AMDGPU => None,
            section => Some(section.0.into()),
        };
        let mut symbol = Symbol {
            name: name.unwrap_or_default(),
            kind: entry.st_type(),
            is_global: entry.st_bind() == gabi::STB_GLOBAL,
            other: entry.st_other().0,
            section: section.map(|section| section as usize),
            value: entry.st_value(Le).into(),
            size: entry.st_size(Le).into(),
            place,
        };
        check_symbol(elf, &mut symbol, entry.st_bind().0, dialect, audit);
        symbols.push(symbol);
    }
    Some(symbols)
}

fn check_symbol(
    elf: &Elf<'_>,
    symbol: &mut Symbol<'_>,
    binding: u8,
    dialect: &Dialect,
    audit: &mut Audit<'_>,
) {
    let place = symbol.place;
    let (name, kind) = (Name(symbol.name), symbol.kind.0);
    // From 10 on, both fields belong to the system and the processor.
    if (7..10).contains(&kind) || (3..10).contains(&binding) {
        fault!(
            audit,
            ElfSymbolKind,
            place,
            "symbol `{name}` has type {kind} and binding {binding}"
        );
    }
    let count = elf.sections.len();
    if let Some(index) = symbol.section.take_if(|index| *index >= count) {
        fault!(audit, ElfSymbolSection, place, "symbol `{name}` is in section {index}, of {count}");
    }
    if let Some((section, _)) =
        elf.locate(symbol).filter(|(home, _)| (dialect.places_symbols)(home))
    {
        elf.check_extent(symbol, section.size, audit);
    }
}

impl Elf<'_> {
    /// Checks that `symbol` lies in the `room` bytes from the start of its section.
    pub fn check_extent(&self, symbol: &Symbol<'_>, room: u64, audit: &mut Audit<'_>) {
        let Symbol { name, size, place, .. } = *symbol;
        if let Some((section, offset)) =
            self.locate(symbol).filter(|&(_, at)| !fits(at, size, room))
        {
            let extent = format_args!("{size} bytes at offset {offset} of `{}`", section.shown());
            fault!(
                audit,
                ElfSymbolBounds,
                place,
                "symbol `{}` has {extent}, which has {room}",
                Name(name)
            );
        }
    }
}

fn relocations<H: FileHeader<Endian = Le>, R: Pod + Into<H::Rela>>(
    elf: &Elf<'_>,
    table: &Section<'_>,
    dialect: &Dialect,
    audit: &mut Audit<'_>,
) -> Vec<Relocation> {
    let Section { link, info, header, .. } = *table;
    let title = table.shown();
    // NVIDIA ships cubins that lost sections and kept their old links.
    let only = || elf.sections_of(gabi::SHT_SYMTAB).next().filter(|_| elf.machine == gabi::EM_CUDA);
    let symbols =
        elf.sections.get(link as usize).filter(|link| is_symbol_table(link)).or_else(only);
    if symbols.is_none() {
        fault!(
            audit,
            ElfSectionLink,
            header,
            "`{title}` links to section {link}, not a symbol table"
        );
    }
    let symbols = symbols.filter(|table| table.data.is_some()).map(|table| table.symbols.len());
    let is_dynamic = elf.kind == gabi::ET_DYN && info == 0;
    let target = elf.sections.get(info as usize).filter(|target| target.kind != gabi::SHT_NULL);
    if target.is_none() && !is_dynamic {
        fault!(
            audit,
            ElfSectionLink,
            header,
            "`{title}` patches section {info}, which does not exist"
        );
    }

    let entries = entries::<R>(table, audit);
    let relocation = |(number, &entry): (usize, &R)| {
        let entry: H::Rela = entry.into();
        let place = table.place((number * size_of::<R>()) as u64);
        let (offset, kind) = (entry.r_offset(Le).into(), entry.r_type(Le, false).0);
        let symbol = entry.r_sym(Le, false) as usize;
        if let Some(count) = symbols.filter(|&count| symbol >= count) {
            fault!(
                audit,
                ElfRelocationSymbol,
                place,
                "a relocation names symbol {symbol}, of {count}"
            );
        }
        let width = (dialect.relocation_width)(kind).unwrap_or_else(|| {
            fault!(audit, ElfRelocationType, place, "a relocation has the unknown type {kind}");
            0
        });
        if let Some(target) = target {
            let base = if elf.kind == gabi::ET_REL { 0 } else { target.address };
            if !fits(u64::wrapping_sub(offset, base), width, target.size) {
                fault!(
                    audit,
                    ElfRelocationBounds,
                    place,
                    "a relocation patches offset {offset} of `{}`, which has {} bytes",
                    target.shown(),
                    target.size
                );
            }
        } else if is_dynamic && !elf.is_loaded(offset, width) {
            let problem = "which is in no loaded segment";
            fault!(
                audit,
                ElfRelocationBounds,
                place,
                "a relocation patches {offset:#x}, {problem}"
            );
        }
        Relocation { offset, symbol, addend: entry.r_addend(Le).into() }
    };
    entries.iter().enumerate().map(relocation).collect()
}
