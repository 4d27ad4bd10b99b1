//! Turns the journals of all processes into the entries of a launch file.

use std::io;
use std::path::Path;

use indexmap::IndexMap;
use kp_launch::ImageLayout;
use kp_launch::formats::launches::{self, Array, Entry};

use crate::archive::Archive;
use crate::protocol::{self, Argument, JOURNAL_EXTENSION};

/// Each distinct launch once, in the order of first appearance.
pub fn read(spool: &Path, archive: &Archive) -> io::Result<Vec<Entry>> {
    let mut journals: Vec<_> = spool.read_dir()?.flatten().map(|file| file.path()).collect();
    journals.retain(|path| path.extension().is_some_and(|end| end == JOURNAL_EXTENSION));
    journals.sort();
    let mut counts: IndexMap<Entry, u64> = IndexMap::new();
    for journal in journals {
        let bytes = std::fs::read(journal)?;
        let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
        let mut rest = &words[..];
        while let Some(([_, count, launch @ ..], later)) =
            rest.first().and_then(|&length| rest.split_at_checked(length as usize))
        {
            if let Some(entry) = entry(launch, archive).filter(|_| *count > 0) {
                *counts.entry(entry).or_default() += count;
            }
            rest = later;
        }
    }
    Ok(counts.into_iter().map(|(entry, count)| Entry { count: Some(count), ..entry }).collect())
}

fn entry(words: &[u64], archive: &Archive) -> Option<Entry> {
    let (kernel, range, arguments) = protocol::decode(words)?;
    let (name, stored) = archive.kernel(kernel)?;
    let sizes = |sizes: [u64; 3]| sizes[..range.dimensions as usize].to_vec();
    let global_size = sizes(range.global);
    let is_empty = global_size.contains(&0).then(|| "the launch has no work-item".to_owned());
    let skip = stored.as_ref().err().cloned().or(is_empty);
    let (kernel_file, compiler_flags) = stored.unwrap_or_default();
    Some(Entry {
        format: launches::FORMAT,
        language: "OpenCL".to_owned(),
        endianness: Some("little".to_owned()),
        kernel_file,
        entry_point: name.to_owned(),
        global_size,
        local_size: (range.local != [0; 3]).then(|| sizes(range.local)),
        global_offset: (range.offset != [0; 3]).then(|| sizes(range.offset)),
        compiler_flags,
        kernel_arguments: Some(
            arguments.iter().map(|own| argument(own, &arguments, archive)).collect(),
        ),
        count: None,
        skip,
    })
}

fn argument(own: &Argument, all: &[Argument], archive: &Archive) -> launches::Argument {
    match *own {
        Argument::Unset => launches::Argument::Unknown,
        Argument::Value(ref bytes) => {
            let digits = bytes.iter().rev().flat_map(|byte| [byte >> 4, byte & 15]);
            let digits = digits.filter_map(|digit| char::from_digit(digit.into(), 16));
            launches::Argument::Scalar { value: Some("0x".chars().chain(digits).collect()) }
        }
        Argument::Local(size) => launches::Argument::Array(Array {
            size: Some(size),
            address_space: Some("local".to_owned()),
            ..Array::default()
        }),
        Argument::Buffer { size, offset, data, .. } => {
            let shared = sharing(own, all);
            launches::Argument::Array(Array {
                size: Some(size).filter(|&size| size > 0),
                address_space: Some("global".to_owned()),
                data: archive.data_file(data),
                buffer: shared.map(|(first, _)| first),
                offset: shared.map(|(_, start)| offset - start),
            })
        }
        Argument::Image { extent, order, channel_type, data } => {
            let extent = extent.map(|length| length as u32);
            let layout = ImageLayout {
                extent,
                channel_order: order as u32,
                channel_type: channel_type as u32,
            };
            launches::Argument::Image { layout: Some(layout), data: archive.data_file(data) }
        }
        Argument::Sampler(flags) => launches::Argument::Sampler { clk_flags: Some(flags as u32) },
    }
}

/// If `own` overlaps another argument: the index of the first argument in their allocation that
/// does so, and the lowest offset of those. Neither depends on where the driver put the memory, so
/// launches that differ only in that are equal.
fn sharing(own: &Argument, all: &[Argument]) -> Option<(u64, u64)> {
    let span = |argument: &Argument| match *argument {
        Argument::Buffer { size: 0, allocation, .. } => Some((allocation, 0, u64::MAX)),
        Argument::Buffer { size, allocation, offset, .. } => {
            Some((allocation, offset, offset + size))
        }
        _ => None,
    };
    let overlaps = |&(allocation, start, end): &(u64, u64, u64)| {
        let mut others =
            all.iter().filter_map(span).filter(|o| o.0 == allocation && o.1 < end && start < o.2);
        others.nth(1).is_some()
    };
    let (allocation, ..) = span(own).filter(overlaps)?;
    let members = (0..).zip(all).filter_map(|(index, argument)| {
        let (_, start, _) = span(argument).filter(|span| span.0 == allocation && overlaps(span))?;
        Some((index, start))
    });
    members.reduce(|(first, lowest), (_, start)| (first, lowest.min(start)))
}
