//! The `ar` archives in which ocloc packs one binary for each device.
//!
//! Members are named for the pointer size and the device (`64.12.55.8`). There may also be
//! `generic_ir`, for any other device, and `pad_N` fillers that align the next member.

use std::collections::HashSet;

use object::read::archive::ArchiveFile;

use crate::audit::{Audit, Place, fault};
use crate::bytes::Name;
use crate::format::{BITCODE, Format, PATCH_TOKENS};
use crate::statistics::Statistics;

const HEADER_SIZE: u64 = 60;

/// Whether an archive is one of these, and not a static library: it has no symbol table, and one of
/// its first few members has a name that ocloc gives, or is too damaged to tell.
pub fn is_oclocs(bytes: &[u8]) -> bool {
    const NAMES: [&[u8]; 4] = [b"32.", b"64.", b"generic_ir", b"pad_"];
    let first = &bytes[object::archive::MAGIC.len()..];
    let has_symbols = [&b"/ "[..], b"/SYM64/"].iter().any(|name| first.starts_with(name));
    let is_named =
        |name: &[u8]| NAMES.iter().any(|start| name.starts_with(start)) && !name.ends_with(b".o");
    !has_symbols
        && ArchiveFile::parse(bytes).map_or(true, |archive| {
            archive.members().take(8).any(|member| member.map_or(true, |it| is_named(it.name())))
        })
}

pub fn check(bytes: &[u8], audit: &mut Audit<'_>, statistics: &mut Statistics) {
    let mut next = object::archive::MAGIC.len() as u64;
    let mut names = HashSet::new();
    let mut walk = || -> object::Result<()> {
        for member in ArchiveFile::parse(bytes)?.members() {
            let member = member?;
            let (data, (offset, size)) = (member.data(bytes)?, member.file_range());
            next = (offset + size).next_multiple_of(2);
            let (name, place) = (member.name(), Place::file(offset.saturating_sub(HEADER_SIZE)));
            if audit.spend(name.len() as u64).is_none() {
                break;
            }
            if name.starts_with(b"pad_") {
                continue;
            }
            if !names.insert(name) {
                fault!(
                    audit,
                    ArchiveMemberRepeated,
                    place,
                    "the loader never sees the second `{}`",
                    Name(name)
                );
            }
            statistics.member(
                Name(name).to_string(),
                check_member(name, data, place, audit),
                audit,
            );
        }
        Ok(())
    };
    match walk() {
        Err(error) => {
            fault!(audit, ArchiveStructure, Place::file(next), "a member is unreadable: {error}")
        }
        Ok(()) if names.is_empty() => {
            fault!(audit, ArchiveStructure, Place::file(0), "the archive is empty")
        }
        Ok(()) => {}
    }
}

fn check_member(name: &[u8], data: &[u8], place: Place<'_>, audit: &mut Audit<'_>) -> Statistics {
    let shown = Name(name);
    let format = Format::of_member(data);
    let (is_32, is_64) = (name.starts_with(b"32."), name.starts_with(b"64."));
    let problem = match format {
        _ if name.is_empty() => Some("has no name"),
        Ok(Format::Zebin | Format::CodeObject | Format::Cubin) if name == b"generic_ir" => {
            Some("holds machine code")
        }
        Ok(Format::Zebin) if is_32 && data[4] == object::elf::ELFCLASS64.0 => {
            Some("has 64-bit pointers")
        }
        Ok(Format::Zebin) | Err(PATCH_TOKENS) => None,
        _ if is_32 || is_64 => Some("is named for an Intel device but is no zebin"),
        Ok(_) | Err(BITCODE) => None,
        Err(_) => Some("is no device binary"),
    };
    if let Some(problem) = problem {
        fault!(audit, ArchiveMember, place, "member `{shown}` {problem}");
    }
    match format {
        Ok(format) => {
            return audit.within(format_args!("member {shown}"), |audit| format.check(data, audit));
        }
        // ocloc wraps the generic IR in the older container even beside zebins.
        Err(BITCODE | PATCH_TOKENS) if name == b"generic_ir" => {
            audit.exclude("`generic_ir` is not checked")
        }
        Err(foreign) => audit.give_up(format_args!("member `{shown}` is {foreign}")),
    }
    Statistics::opaque("data", data)
}
