//! Processors and their features, as ELF flags and as target ids such as `gfx90a:xnack+`.

use crate::audit::{Audit, fault};
use crate::bytes::Name;
use crate::elf::Elf;
use crate::metadata::Node;

/// The processors by `EF_AMDGPU_MACH`, from 0x20 on. A dash stands for a value that is not known.
const PROCESSORS: &str = "\
    gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704 - \
    gfx801 gfx802 gfx803 gfx810 gfx900 gfx902 gfx904 gfx906 \
    gfx908 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 \
    gfx1032 gfx1033 gfx602 gfx705 gfx805 gfx1035 gfx1034 gfx90a \
    gfx940 gfx1100 gfx1013 gfx1150 gfx1103 gfx1036 gfx1101 gfx1102 \
    gfx1200 gfx1250 gfx1151 gfx941 gfx942 - gfx1201 gfx950 \
    gfx1310 gfx9-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx1152 - gfx1154 \
    gfx1153 gfx12-generic gfx1251 gfx12-5-generic gfx1172 gfx1170 gfx1171 gfx9-4-generic \
    - - gfx11-7-generic gfx13-generic";

/// Each feature, and where its two bits lie in the flags.
const FEATURES: [(&str, u32); 2] = [("sramecc", 10), ("xnack", 8)];

#[derive(Clone, Copy)]
pub struct Target {
    processor: Option<&'static str>,
    /// Each feature as on, off or either. Version 3 cannot say "either", so it says nothing.
    features: [Option<bool>; 2],
}

impl Target {
    pub fn of(elf: &Elf<'_>, version: u8, audit: &mut Audit<'_>) -> Self {
        let machine = elf.flags as usize & 0xff;
        let processor = machine.checked_sub(0x20).and_then(|row| PROCESSORS.split(' ').nth(row));
        let processor = processor.filter(|&name| name != "-");
        if processor.is_none() {
            fault!(audit, AmdNewer, elf.flags_place(), "processor {machine:#x} is not a known one");
        }
        let feature = |(_, shift): (_, u32)| {
            let bits = elf.flags >> shift & 3;
            (version > 3 && bits >= 2).then_some(bits == 3)
        };
        Self { processor, features: FEATURES.map(feature) }
    }

    pub fn id(self) -> Option<String> {
        let mut id = self.processor?.to_owned();
        for ((name, _), setting) in FEATURES.iter().zip(self.features) {
            id.extend(setting.into_iter().flat_map(|on| [":", name, if on { "+" } else { "-" }]));
        }
        Some(id)
    }

    /// The major version of the instruction set: 9 for `gfx90a`, 11 for `gfx11-generic`.
    pub fn generation(self) -> Option<u32> {
        let digits = self.processor?.strip_prefix("gfx")?;
        digits.get(..if digits.starts_with('1') { 2 } else { 1 })?.parse().ok()
    }

    /// How many vector registers one unit of a descriptor's count stands for.
    pub fn vector_granule(self, is_wave32: bool) -> Option<u64> {
        let name = self.processor?;
        let is_unified = ["gfx90a", "gfx94", "gfx95", "gfx9-4"].iter().any(|p| name.starts_with(p));
        let has_wide_granule = name.starts_with("gfx125") || name.starts_with("gfx12-5");
        let granule = if is_unified || is_wave32 { 8 } else { 4 };
        (self.generation()? <= 12 && !has_wide_granule).then_some(granule)
    }

    pub fn check_metadata(self, root: Node<'_>, audit: &mut Audit<'_>) {
        let place = root.place_of("amdhsa.target");
        let Some(stated) = root.text("amdhsa.target") else { return };
        let (_, id) = split_triple(stated).unwrap_or_default();
        let is_same = match self.id() {
            Some(own) => is_same_id(id, &own),
            // With no `-mcpu`, LLVM leaves the flags empty and describes its default processor.
            None if id == "gfx700" => true,
            None => !PROCESSORS.split(' ').any(|name| id.split(':').next() == Some(name)),
        };
        if !is_same || !stated.starts_with("amdgcn-") {
            let (stated, own) = (Name(stated), self.id().unwrap_or_else(|| "another".to_owned()));
            fault!(
                audit,
                AmdTarget,
                place,
                "the metadata is for `{stated}`, but the ELF flags say {own}"
            );
        }
    }
}

/// Splits `ARCH-VENDOR-OS[-ENVIRONMENT][-ID]` into its architecture and its target id.
pub fn split_triple(text: &str) -> Option<(&str, &str)> {
    let mut parts = text.splitn(4, '-');
    let (architecture, _vendor, _system) = (parts.next()?, parts.next()?, parts.next()?);
    let rest = parts.next().unwrap_or_default();
    let id = match rest.split_once('-') {
        _ if rest.starts_with("gfx") => rest,
        Some((_environment, id)) => id,
        None => "",
    };
    Some((architecture, id))
}

/// Whether two target ids are equal but for the order of their features.
pub fn is_same_id(one: &str, other: &str) -> bool {
    let parts = |id| str::split(id, ':').collect::<std::collections::BTreeSet<_>>();
    parts(one) == parts(other)
}
