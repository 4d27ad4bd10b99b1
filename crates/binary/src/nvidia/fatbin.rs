//! NVIDIA's fatbins: cubins and PTX for several architectures, each perhaps compressed.
//!
//! The linker puts the fatbins of several sources one after the other, with zeros between them.

use std::borrow::Cow;

use crate::audit::{Audit, Place, fault};
use crate::bytes::{Bytes, c_string, fits, skip_padding};
use crate::compression::{Method, Packed};
use crate::format::Format;
use crate::rules::Rule;
use crate::statistics::Statistics;

pub const MAGIC: u32 = 0xba55_ed50;
const HEADER_SIZE: u64 = 16;
const ENTRY_HEADER_SIZE: u64 = 64;

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LTO_IR: u16 = 8;

const COMPRESSION_FLAGS: [(u64, Method); 3] =
    [(0x1000, Method::Zlib), (0x2000, Method::Lz4), (0x8000, Method::Zstd)];

struct Entry<'a> {
    kind: u16,
    architecture: u32,
    flags: u64,
    packed_size: u64,
    unpacked_size: u64,
    is_obfuscated: bool,
    payload: &'a [u8],
    /// The size of the header and the payload.
    size: u64,
    place: Place<'static>,
}

pub fn check(bytes: &[u8], audit: &mut Audit<'_>, statistics: &mut Statistics) {
    let entries = read_entries(bytes, audit);
    let checked = audit.each(&entries, |(name, entry), audit| entry.check(name, audit));
    for ((name, _), member) in entries.into_iter().zip(checked) {
        statistics.member(name, member, audit);
    }
}

/// The entries of all the fatbins in a row, each with its name.
fn read_entries<'a>(bytes: &'a [u8], audit: &mut Audit<'_>) -> Vec<(String, Entry<'a>)> {
    let (mut entries, mut count, mut next) = (Vec::new(), 0, Some(0));
    while let Some(start) = next {
        let Some((mut at, end)) = read_header(bytes, start, audit) else { return entries };
        while at < end {
            count += 1;
            let (name, place) = (format!("entry {}", count - 1), Place::file(at));
            match Entry::read(&bytes[at as usize..end as usize], place) {
                Ok(entry) => {
                    at += entry.size;
                    entries.push((name, entry));
                }
                Err(problem) => {
                    fault!(audit, FatbinEntry, place, "{name} {problem}");
                    break;
                }
            }
        }
        next = skip_padding(bytes, end);
    }
    if count == 0 {
        fault!(audit, FatbinHeader, Place::file(0), "the fatbin has no entry");
    }
    entries
}

/// The fatbins that lie among other data, with their offsets. Only a whole header counts, with a
/// first entry of a known kind, so that a program which merely mentions the magic number has none.
pub fn find_in(data: &[u8]) -> Vec<(usize, &[u8])> {
    let start = [&MAGIC.to_le_bytes()[..], &[1, 0, HEADER_SIZE as u8, 0]].concat();
    let mut end = 0;
    let whole = |at: usize| {
        let size = data.u64_at(at as u64 + 8).filter(|_| at >= end)?;
        let fatbin = data.part(at as u64, size.checked_add(HEADER_SIZE)?)?;
        let first = Entry::read(&fatbin[HEADER_SIZE as usize..], Place::file(0)).ok()?;
        end = at + fatbin.len();
        matches!(first.kind, PTX | CUBIN | LTO_IR).then_some((at, fatbin))
    };
    memchr::memmem::find_iter(data, &start).filter_map(whole).collect()
}

/// Where the entries of the fatbin at `start` begin and end.
fn read_header(bytes: &[u8], start: u64, audit: &mut Audit<'_>) -> Option<(u64, u64)> {
    let place = Place::file(start);
    let header =
        || Some((bytes.u16_at(start + 4)?, bytes.u16_at(start + 6)?, bytes.u64_at(start + 8)?));
    let Some((version, header_size, size)) =
        header().filter(|_| bytes.u32_at(start) == Some(MAGIC))
    else {
        fault!(
            audit,
            FatbinHeader,
            place,
            "expected the header of a fatbin, or the end of the file"
        );
        return None;
    };
    if version != 1 {
        fault!(audit, FatbinHeader, place, "the fatbin has version {version}, not 1");
    }
    if u64::from(header_size) != HEADER_SIZE {
        fault!(audit, FatbinHeader, place, "the fatbin's header has {header_size} bytes, not 16");
    }
    let first = start + HEADER_SIZE;
    let left = bytes.len() as u64 - first;
    if size > left {
        fault!(
            audit,
            FatbinHeader,
            place,
            "the fatbin has {size} bytes of entries, but {left} follow"
        );
    }
    Some((first, first + size.min(left)))
}

impl<'a> Entry<'a> {
    fn read(bytes: &'a [u8], place: Place<'static>) -> Result<Self, &'static str> {
        let fixed = bytes.part(0, ENTRY_HEADER_SIZE).ok_or("has no whole header")?;
        let word = |offset| u64::from(fixed.u32_at(offset).unwrap_or(0));
        let long = |offset| fixed.u64_at(offset).unwrap_or(0);
        let header_size = word(4);
        if header_size < ENTRY_HEADER_SIZE {
            return Err("states a header of less than 64 bytes");
        }
        let payload = bytes.part(header_size, long(8)).ok_or("runs past the end of the fatbin")?;
        let (name_offset, name_size) = (word(32), word(36));
        if name_size > 0 && !fits(name_offset, name_size, header_size) {
            return Err("has a name that runs past the end of its header");
        }
        Ok(Self {
            kind: word(0) as u16,
            architecture: word(28) as u32,
            flags: long(40),
            packed_size: word(16),
            unpacked_size: long(56),
            is_obfuscated: long(48) != 0,
            payload,
            size: header_size + long(8),
            place,
        })
    }

    fn check(&self, name: &str, audit: &mut Audit<'_>) -> Statistics {
        let Self { kind, place, .. } = *self;
        let checked = match kind {
            LTO_IR => {
                audit.exclude("NVVM IR is not checked");
                Some(Statistics::opaque("NVVM IR", self.payload))
            }
            PTX | CUBIN if self.is_obfuscated => {
                audit.give_up(format_args!("{name} is obfuscated"));
                None
            }
            PTX => self.unpack(audit).map(|text| self.check_ptx(name, &text, audit)),
            CUBIN => self.unpack(audit).and_then(|data| self.check_cubin(name, &data, audit)),
            // Each kind is a bit of its own.
            _ if kind.is_power_of_two() => {
                audit.give_up(format_args!("{name} is of kind {kind}, which is not known"));
                None
            }
            _ => {
                fault!(audit, FatbinEntry, place, "{name} is of kind {kind}, which does not exist");
                None
            }
        };
        checked.unwrap_or_else(|| Statistics::opaque("data", self.payload))
    }

    fn unpack(&self, audit: &mut Audit<'_>) -> Option<Cow<'a, [u8]>> {
        let Some(&(_, method)) = COMPRESSION_FLAGS.iter().find(|(flag, _)| self.flags & flag != 0)
        else {
            return Some(self.payload.into());
        };
        let Some(data) = self.payload.part(0, self.packed_size) else {
            let (packed, room) = (self.packed_size, self.payload.len());
            fault!(
                audit,
                FatbinCompression,
                self.place,
                "{packed} compressed bytes lie in a payload of {room}"
            );
            return None;
        };
        let packed = Packed { method, data, stated_size: self.unpacked_size };
        packed.unpack(audit, Rule::FatbinCompression, self.place).map(|plain| plain.bytes.into())
    }

    fn check_cubin(&self, name: &str, data: &[u8], audit: &mut Audit<'_>) -> Option<Statistics> {
        if Format::of_member(data) != Ok(Format::Cubin) {
            fault!(audit, FatbinContent, self.place, "{name} is marked as a cubin, but is none");
            return None;
        }
        let cubin = audit.within(name, |audit| Format::Cubin.check(data, audit));
        let stated = format!("sm_{}", self.architecture);
        if let Some(own) = cubin.target.as_ref().filter(|own| **own != stated) {
            fault!(
                audit,
                FatbinContent,
                self.place,
                "{name} is marked as {stated}, but holds code for {own}"
            );
        }
        Some(cubin)
    }

    fn check_ptx(&self, name: &str, data: &[u8], audit: &mut Audit<'_>) -> Statistics {
        audit.exclude("PTX is not checked beyond its `.version` and `.target`");
        let mut statistics = Statistics::opaque("PTX", data);
        let text = String::from_utf8_lossy(c_string(data).unwrap_or(data));
        let directive = |name| text.lines().find_map(|line| line.trim_start().strip_prefix(name));
        let target = directive(".version").and(directive(".target")).and_then(|targets| {
            let (_, number) =
                targets.split_once("sm_").or_else(|| targets.split_once("compute_"))?;
            number.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
        });
        let Self { architecture, place, .. } = *self;
        match target {
            None => fault!(
                audit,
                FatbinContent,
                place,
                "{name} is marked as PTX, but has no `.version` and `.target`"
            ),
            Some(target) if target > architecture => {
                fault!(
                    audit,
                    FatbinContent,
                    place,
                    "{name} is marked as sm_{architecture}, but needs sm_{target}"
                );
            }
            Some(_) => {}
        }
        statistics.target = target.map(|target| format!("sm_{target}"));
        statistics
    }
}
