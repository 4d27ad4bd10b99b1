//! Turns the journals of all processes into the entries of a launch file.

use std::io;
use std::path::Path;

use indexmap::IndexMap;
use kp_formats::launches::{self, Array, Entry};
use kp_launch::ImageLayout;
use rustc_hash::FxBuildHasher;

use crate::archive::Archive;
use crate::contents::Repeats;
use crate::protocol::{self, Argument, JOURNAL_EXTENSION, Range};

/// The count of each distinct launch, in the order of first appearance.
#[derive(Default)]
pub struct Counts(IndexMap<Box<[u64]>, Repeats, FxBuildHasher>);

impl Counts {
    pub(crate) fn read(spool: &Path) -> io::Result<Self> {
        let mut journals: Vec<_> = spool.read_dir()?.flatten().map(|file| file.path()).collect();
        journals.retain(|path| path.extension().is_some_and(|end| end == JOURNAL_EXTENSION));
        journals.sort();
        let mut counts = Self::default();
        for journal in journals {
            counts.add_journal(&std::fs::read(journal)?);
        }
        Ok(counts)
    }

    /// A journal is in the program's own memory, so any part of it may have been written over.
    pub fn add_journal(&mut self, journal: &[u8]) {
        let (mut rest, mut words) = (journal.as_chunks().0, Vec::new());
        while let Some(length @ 2..) = rest.first().copied().map(u64::from_ne_bytes)
            && let Some(record) = rest.split_off(..length as usize)
        {
            words.clear();
            words.extend(record[1..].iter().copied().map(u64::from_ne_bytes));
            if let [count @ 1..=u64::MAX, record @ ..] = &words[..]
                && let Some((launch, snapshots)) = protocol::split_record(record)
                && let Some(launch) = normalized(launch)
            {
                self.0.entry(launch).or_default().add(*count, snapshots);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A launch that differs from the one before only in some arguments, as most of a long list
    /// do, is made by changing that one.
    pub(crate) fn for_each_entry(
        &self,
        archive: &mut Archive,
        mut visit: impl FnMut(&Entry) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut head, mut before, mut current) = (None, Vec::new(), None);
        let launches = self.0.iter().flat_map(|(words, repeats)| {
            repeats.fillings().into_iter().map(move |(filling, count)| (words, filling, count))
        });
        for (words, filling, count) in launches {
            let Some((kernel, range, mut arguments)) = protocol::decode(words) else { continue };
            for (index, bytes) in filling {
                if let Some(Argument::Buffer { data, .. }) = arguments.get_mut(index) {
                    *data = archive.store_data(bytes);
                }
            }
            let own_head = Some((kernel, range, arguments.len()));
            if std::mem::replace(&mut head, own_head) != own_head {
                before = vec![Argument::Unset; arguments.len()];
                current = blank_entry(kernel, &range, arguments.len(), archive);
            }
            let Some(entry) = &mut current else { continue };
            let slots = entry.kernel_arguments.iter_mut().flatten().zip(&before);
            for ((slot, _), own) in slots.zip(&arguments).filter(|((_, old), own)| old != own) {
                *slot = argument(own, archive);
            }
            (entry.count, before) = (Some(count), arguments);
            visit(entry)?;
        }
        for (&(kernel, error), &count) in &archive.refused {
            let range = Range { dimensions: 1, global: [1; 3], ..Range::default() };
            if let Some(entry) = blank_entry(kernel, &range, 0, archive) {
                visit(&Entry {
                    refused: Some(error),
                    count: Some(count),
                    kernel_arguments: None,
                    ..entry
                })?;
            }
        }
        Ok(())
    }
}

/// The launch without what depends on where the driver put its memory. Buffers that overlap no
/// other are in allocation 0, and the rest in one that is named for an argument.
fn normalized(words: &[u64]) -> Option<Box<[u64]>> {
    let (kernel, range, mut arguments) = protocol::decode(words)?;
    let shares: Vec<_> = arguments.iter().map(|own| sharing(own, &arguments)).collect();
    for (own, share) in arguments.iter_mut().zip(shares) {
        if let Argument::Buffer { allocation, offset, .. }
        | Argument::Image { within: [_, allocation, offset], .. } = own
        {
            (*allocation, *offset) =
                share.map_or((0, 0), |(first, start)| (first + 1, offset.saturating_sub(start)));
        }
    }
    let mut normal = Vec::with_capacity(words.len());
    protocol::encode(kernel, &range, &arguments, &mut normal);
    Some(normal.into())
}

/// An entry whose arguments are all unset.
fn blank_entry(kernel: u64, range: &Range, arguments: usize, archive: &Archive) -> Option<Entry> {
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
        kernel_arguments: Some(vec![argument(&Argument::Unset, archive); arguments]),
        count: None,
        skip,
        ..Entry::default()
    })
}

fn argument(own: &Argument, archive: &Archive) -> launches::Argument {
    match *own {
        Argument::Unset => launches::Argument::Unknown,
        Argument::Value(ref bytes) => {
            let digits = bytes.iter().rev().flat_map(|byte| [byte >> 4, byte & 15]);
            let digits = digits.filter_map(|digit| char::from_digit(digit.into(), 16));
            let mut value = String::with_capacity(2 + 2 * bytes.len());
            value.extend("0x".chars().chain(digits));
            launches::Argument::Scalar { value: Some(value) }
        }
        Argument::Local(size) => launches::Argument::Array(Array {
            size: Some(size),
            address_space: Some("local".to_owned()),
            ..Array::default()
        }),
        Argument::Buffer { size, allocation, offset, data } => launches::Argument::Array(Array {
            size: Some(size).filter(|&size| size > 0),
            address_space: Some("global".to_owned()),
            data: archive.data_file(data),
            buffer: allocation.checked_sub(1),
            offset: (allocation > 0).then_some(offset),
            pointer_at: None,
        }),
        Argument::Image { extent, order, channel_type, data, within: [_, allocation, offset] } => {
            let extent = extent.map(|length| length as u32);
            let layout = ImageLayout {
                extent,
                channel_order: order as u32,
                channel_type: channel_type as u32,
            };
            let (buffer, offset) = (allocation.checked_sub(1), (allocation > 0).then_some(offset));
            launches::Argument::Image {
                layout: Some(layout),
                data: archive.data_file(data),
                buffer,
                offset,
            }
        }
        Argument::Sampler(flags) => launches::Argument::Sampler { clk_flags: Some(flags as u32) },
    }
}

/// If `own` overlaps another argument: the index of the first argument in their allocation that
/// does so, and the lowest offset of those.
fn sharing(own: &Argument, all: &[Argument]) -> Option<(u64, u64)> {
    let span = |argument: &Argument| match *argument {
        Argument::Buffer { size: 0, allocation, .. } => Some((allocation, 0, u64::MAX)),
        Argument::Buffer { size, allocation, offset, .. }
        | Argument::Image { within: [size @ 1..=u64::MAX, allocation, offset], .. } => {
            Some((allocation, offset, offset.saturating_add(size)))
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
