//! Writes 64-bit ELF files. Unlike a real writer, it lets every field be wrong.

use crate::words;

pub const PROGBITS: u32 = 1;
pub const SYMTAB: u32 = 2;
pub const STRTAB: u32 = 3;
pub const RELA: u32 = 4;
pub const NOTE: u32 = 7;
pub const NOBITS: u32 = 8;
pub const DYNSYM: u32 = 11;

pub const CODE: u64 = 6;
pub const LOCAL_FUNCTION: u8 = 0x02;
pub const LOCAL_SECTION: u8 = 0x03;
pub const GLOBAL_OBJECT: u8 = 0x11;
pub const GLOBAL_FUNCTION: u8 = 0x12;

/// A field that is `None` gets its right value.
#[derive(Clone, Default)]
pub struct Section {
    pub name: String,
    pub name_offset: Option<u32>,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: Option<u64>,
    pub size: Option<u64>,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_size: u64,
    pub data: Vec<u8>,
}

/// Section 1 holds the names of sections, and section 2 those of symbols.
#[derive(Clone)]
pub struct Elf {
    pub machine: u16,
    pub kind: u16,
    pub os_abi: [u8; 2],
    pub flags: u32,
    /// The size in memory of one loaded segment at address 0, which holds the ELF header.
    pub loaded: Option<u64>,
    pub sections: Vec<Section>,
}

fn longs(longs: &[u64]) -> Vec<u8> {
    longs.iter().flat_map(|long| long.to_le_bytes()).collect()
}

pub fn note(owner: &str, kind: u32, data: &[u8]) -> Vec<u8> {
    let mut bytes = words(&[owner.len() as u32 + 1, data.len() as u32, kind]);
    bytes.extend(owner.bytes());
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.extend(data);
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

pub fn relocation(offset: u64, symbol: u64, kind: u64, addend: u64) -> Vec<u8> {
    longs(&[offset, symbol << 32 | kind, addend])
}

impl Elf {
    pub fn new(machine: u16, kind: u16) -> Self {
        let sections = vec![Section::default()];
        let elf = Self { machine, kind, os_abi: [0, 0], flags: 0, loaded: None, sections };
        elf.section(".shstrtab", STRTAB, []).section(".strtab", STRTAB, [0])
    }

    pub fn section(mut self, name: &str, kind: u32, data: impl Into<Vec<u8>>) -> Self {
        self.sections.push(Section {
            name: name.into(),
            kind,
            data: data.into(),
            ..Section::default()
        });
        self
    }

    pub fn index(&self, name: &str) -> usize {
        self.sections.iter().position(|section| section.name == name).expect(name)
    }

    pub fn with(mut self, name: &str, edit: impl FnOnce(&mut Section)) -> Self {
        let index = self.index(name);
        edit(&mut self.sections[index]);
        self
    }

    pub fn patch(self, name: &str, offset: usize, new: &[u8]) -> Self {
        self.with(name, |section| section.data = crate::patched(&section.data, offset, new))
    }

    /// Makes a section inactive, which keeps the indices of the others.
    pub fn without(self, name: &str) -> Self {
        self.with(name, |section| *section = Section::default())
    }

    /// Adds the table `.symtab`, with its null symbol.
    pub fn symbols(self, kind: u32) -> Self {
        let table = self.section(".symtab", kind, [0; 24]);
        table.with(".symtab", |table| (table.link, table.info, table.entry_size) = (2, 1, 24))
    }

    pub fn symbol(
        self,
        name: &str,
        [info, other]: [u8; 2],
        section: &str,
        value: u64,
        size: u64,
    ) -> Self {
        let mut entry = words(&[self.sections[2].data.len() as u32]);
        entry.extend([info, other, self.index(section) as u8, 0]);
        entry.extend(longs(&[value, size]));
        self.with(".strtab", |strings| strings.data.extend(name.bytes().chain([0])))
            .with(".symtab", |table| table.data.extend(entry))
    }

    /// Adds the table `.rela`, for the section `target`.
    pub fn relocations(self, target: &str, entries: Vec<u8>) -> Self {
        let (link, info) = (self.index(".symtab") as u32, self.index(target) as u32);
        let table = self.section(".rela", RELA, entries);
        table.with(".rela", |table| (table.link, table.info, table.entry_size) = (link, info, 24))
    }

    pub fn bytes(&self) -> Vec<u8> {
        let names: Vec<u8> = self.sections.iter().flat_map(|s| s.name.bytes().chain([0])).collect();
        let mut body = match self.loaded {
            Some(size) => [words(&[1, 5]), longs(&[0, 0, 0, 64, size, 8])].concat(),
            None => Vec::new(),
        };
        let (mut table, mut name_offset) = (Vec::new(), 0);
        for (index, section) in self.sections.iter().enumerate() {
            let data = if index == 1 { &names } else { &section.data };
            let offset = section.offset.unwrap_or(64 + body.len() as u64);
            let size = section.size.unwrap_or(data.len() as u64);
            table.extend(words(&[section.name_offset.unwrap_or(name_offset), section.kind]));
            table.extend(longs(&[section.flags, section.address, offset, size]));
            table.extend(words(&[section.link, section.info]));
            table.extend(longs(&[section.alignment, section.entry_size]));
            name_offset += section.name.len() as u32 + 1;
            body.extend(data);
            body.resize(body.len().next_multiple_of(8), 0);
        }
        let (segments, sections) = (u32::from(self.loaded.is_some()), self.sections.len() as u32);
        let header = [
            [b"\x7fELF\x02\x01\x01", &self.os_abi[..], &[0; 7]].concat(),
            words(&[u32::from(self.kind) | u32::from(self.machine) << 16, 1]),
            longs(&[0, 64 * u64::from(segments), 64 + body.len() as u64]),
            words(&[self.flags, 64 | 56 << 16, segments | 64 << 16, sections | 1 << 16]),
        ];
        [header.concat(), body, table].concat()
    }
}
