//! Which sections a zebin may have, and how many of each.

use std::collections::HashSet;

use object::elf::{self as gabi, SectionType};

use crate::audit::{Audit, fault};
use crate::elf::{Elf, Section};
use crate::statistics::Statistics;

pub const SPIRV: SectionType = SectionType(0xff00_0009);
pub const ZEINFO: SectionType = SectionType(0xff00_0011);
const GTPIN: SectionType = SectionType(0xff00_0012);
const VISA: SectionType = SectionType(0xff00_0013);
const MISC: SectionType = SectionType(0xff00_0014);
const PISA: SectionType = SectionType(0xff00_0015);

const MISSPELLED_CONSTANTS: &str = ".data.global_const";
const SPEC_IDS: &str = ".misc.specConstantsIds";
const SPEC_VALUES: &str = ".misc.specConstantsValues";

#[derive(Clone, Copy, PartialEq)]
enum Count {
    Once,
    OncePerName,
    Many,
}

/// Type, name (a final `*` stands for any rest) and how often the loader allows it.
const KNOWN: &[(SectionType, &str, Count)] = &[
    (gabi::SHT_PROGBITS, ".text.*", Count::OncePerName),
    (gabi::SHT_PROGBITS, ".text", Count::Once),
    (gabi::SHT_PROGBITS, ".data.const", Count::Once),
    (gabi::SHT_PROGBITS, ".data.const.string", Count::Once),
    (gabi::SHT_PROGBITS, ".data.global", Count::Once),
    (gabi::SHT_PROGBITS, MISSPELLED_CONSTANTS, Count::Once),
    (gabi::SHT_PROGBITS, ".debug_*", Count::Many),
    (gabi::SHT_NOBITS, ".bss.const", Count::Once),
    (gabi::SHT_NOBITS, ".bss.global", Count::Once),
    (gabi::SHT_NOTE, ".note.intelgt.compat", Count::Once),
    (gabi::SHT_NOTE, ".note.intelgt.metrics", Count::Many),
    (gabi::SHT_SYMTAB, "*", Count::Once),
    (gabi::SHT_STRTAB, "*", Count::Many),
    (gabi::SHT_REL, "*", Count::Many),
    (gabi::SHT_RELA, "*", Count::Many),
    (gabi::SHT_NULL, "*", Count::Many),
    (ZEINFO, "*", Count::Once),
    (SPIRV, "*", Count::Once),
    (PISA, "*", Count::Once),
    (VISA, "*", Count::Many),
    (GTPIN, ".gtpin_info*", Count::Many),
    (MISC, ".misc.buildOptions", Count::Many),
    (MISC, SPEC_IDS, Count::Once),
    (MISC, SPEC_VALUES, Count::Once),
];

/// Two sections that the loader joins into one buffer. IGC counts the symbols of both from the
/// start of the first.
#[derive(Clone, Copy)]
pub struct Data {
    pub initialised: &'static str,
    misspelled: Option<&'static str>,
    zeroed: &'static str,
    fact: &'static str,
}

pub const DATA: [Data; 2] = [
    Data {
        initialised: ".data.global",
        misspelled: None,
        zeroed: ".bss.global",
        fact: "global_variables_size",
    },
    Data {
        initialised: ".data.const",
        misspelled: Some(MISSPELLED_CONSTANTS),
        zeroed: ".bss.const",
        fact: "global_constants_size",
    },
];

impl Data {
    /// The size of the initialised part, padded to the alignment of the zeroed part.
    fn size(self, elf: &Elf<'_>) -> u64 {
        let size =
            size(elf, self.initialised).max(self.misspelled.map_or(0, |name| size(elf, name)));
        let alignment = elf.section(self.zeroed).map_or(0, |zeroed| zeroed.alignment);
        size.checked_next_multiple_of(alignment).unwrap_or(size)
    }

    pub fn room(self, elf: &Elf<'_>) -> u64 {
        self.size(elf).saturating_add(size(elf, self.zeroed))
    }
}

fn size(elf: &Elf<'_>, name: &str) -> u64 {
    elf.section(name).map_or(0, |section| section.size)
}

pub fn check(elf: &Elf<'_>, audit: &mut Audit<'_>, statistics: &mut Statistics) {
    let mut seen = HashSet::with_capacity(elf.sections.len());
    for section in &elf.sections {
        let Some(name) = section.name else { continue };
        let Section { kind, header, .. } = *section;
        let shown = section.shown();
        let is_match = |pattern: &str| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix.as_bytes()),
            None => name == pattern.as_bytes(),
        };
        match KNOWN.iter().position(|&(known, pattern, _)| known == kind && is_match(pattern)) {
            Some(row) => {
                let count = KNOWN[row].2;
                let identity = (row, (count == Count::OncePerName).then_some(name));
                if count != Count::Many && !seen.insert(identity) {
                    fault!(audit, ZebinSectionRepeated, header, "there is a second `{shown}`");
                }
            }
            None if matches!(kind, gabi::SHT_NOBITS | gabi::SHT_NOTE | GTPIN | MISC) => {
                fault!(audit, ZebinSectionIgnored, header, "the loader ignores `{shown}`");
            }
            None => {
                let kind = kind.0;
                fault!(
                    audit,
                    ZebinSection,
                    header,
                    "the loader knows no `{shown}` of type {kind:#x}"
                );
            }
        }
        if section.is_named(MISSPELLED_CONSTANTS) {
            fault!(audit, ZebinSectionIgnored, header, "`{shown}` should be `.data.const`");
        }
    }

    let (ids, values) = (size(elf, SPEC_IDS), size(elf, SPEC_VALUES));
    if let Some(section) = elf.section(SPEC_IDS).or(elf.section(SPEC_VALUES))
        && (ids % 4 != 0 || ids.checked_mul(2) != Some(values))
    {
        fault!(
            audit,
            ZebinSpecConstants,
            section.header,
            "there are {ids} bytes of 4-byte ids for {values} bytes of 8-byte values"
        );
    }

    for data in DATA {
        statistics.fact(data.fact, data.size(elf));
    }
}
