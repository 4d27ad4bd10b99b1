//! Static libraries, wheels and other zip files: each member that is or holds device code is checked.

use std::io::{Cursor, Read};

use object::read::archive::ArchiveFile;
use zip::ZipArchive;

use crate::audit::Audit;
use crate::bytes::Name;
use crate::format::Format;
use crate::statistics::Statistics;
use crate::{MAX_FILE_BYTES, has_device_extension};

/// A static library in a wheel lies two deep.
const MAX_DEPTH: usize = 4;
/// Enough of a member to tell whether the rest is worth unpacking.
const HEAD_BYTES: u64 = 64;
/// About what it costs to look at a member, counted against the allowance.
const MEMBER_BYTES: u64 = 1024;

type Member = Option<(String, Statistics)>;

pub fn check_library(bytes: &[u8], audit: &mut Audit<'_>, statistics: &mut Statistics) {
    let mut members = Vec::new();
    let mut walk = || -> object::Result<()> {
        for member in ArchiveFile::parse(bytes)?.members() {
            let member = member?;
            members.push((member.name(), member.data(bytes)?));
        }
        Ok(())
    };
    if let Err(error) = walk() {
        let count = members.len();
        return audit.refuse(format_args!(
            "the archive is cut short or damaged after {count} members: {error}"
        ));
    }
    check_all(&members, audit, statistics, |&(name, data), audit| check_member(name, data, audit));
}

pub fn check_zip(bytes: &[u8], audit: &mut Audit<'_>, statistics: &mut Statistics) {
    match ZipArchive::new(Cursor::new(bytes)) {
        Ok(archive) => {
            let positions: Vec<usize> = (0..archive.len()).collect();
            check_all(&positions, audit, statistics, |&position, audit| {
                unpack(archive.clone(), position, audit).unwrap_or_else(|error| {
                    let name =
                        archive.name_for_index(position).and_then(Result::ok).unwrap_or_default();
                    audit.refuse(format_args!(
                        "`{}` cannot be unpacked: {error}",
                        Name(name.as_bytes())
                    ));
                    None
                })
            });
        }
        Err(error) => audit.refuse(format_args!("the zip file is cut short or damaged: {error}")),
    }
}

fn check_all<P: Sync>(
    members: &[P],
    audit: &mut Audit<'_>,
    statistics: &mut Statistics,
    check: impl Fn(&P, &mut Audit<'_>) -> Member + Sync,
) {
    if audit.depth == MAX_DEPTH {
        return audit
            .refuse(format_args!("archives are nested deeper than the limit of {MAX_DEPTH}"));
    }
    audit.depth += 1;
    let checked = audit.each(members, |member, audit| {
        audit.spend(MEMBER_BYTES).and_then(|()| check(member, audit))
    });
    audit.depth -= 1;
    checked.into_iter().flatten().for_each(|(name, member)| statistics.member(name, member, audit));
}

fn unpack(
    mut archive: ZipArchive<Cursor<&[u8]>>,
    position: usize,
    audit: &mut Audit<'_>,
) -> std::io::Result<Member> {
    let mut file = archive.by_index(position)?;
    let (name, size, mut bytes) = (file.name_raw().to_vec(), file.size(), Vec::<u8>::new());
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    if Format::of(&bytes).is_ok() {
        if size > MAX_FILE_BYTES {
            return Err(std::io::Error::other(format!(
                "it is larger than the limit of {} GiB",
                MAX_FILE_BYTES >> 30
            )));
        }
        if audit.spend(size).is_none() {
            return Ok(None);
        }
        bytes.try_reserve_exact(size as usize)?;
        // Reading past the stated end makes the library compare the checksum.
        file.take(size.saturating_sub(bytes.len() as u64) + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 != size {
            return Err(std::io::Error::other(format!("it does not have the stated {size} bytes")));
        }
    }
    Ok(check_member(&name, &bytes, audit))
}

/// `None` if the member has nothing to do with a device.
fn check_member(name: &[u8], data: &[u8], audit: &mut Audit<'_>) -> Member {
    let name = Name(name).to_string();
    match Format::of(data) {
        Ok(format) => {
            let checked = audit.within(&name, |audit| format.check(data, audit));
            (checked.has_members() || format.when_empty().is_none()).then_some((name, checked))
        }
        Err(foreign) => {
            if has_device_extension(name.as_ref()) {
                audit.refuse(format_args!("`{name}` is {foreign}"));
            } else if foreign.is_unchecked() {
                audit.give_up(format_args!("`{name}` is {foreign}"));
            }
            None
        }
    }
}
