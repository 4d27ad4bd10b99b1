//! What the preloaded library and the `capture` command say to each other.
//!
//! Both come from one build, so nothing here is stored or has a version.

use std::io::{self, Read, Write};

/// The variable that names the folder with the socket and the journals.
pub const SPOOL_VARIABLE: &str = "KERNELPROOF_CAPTURE";
/// It holds the name of a [`Contents`].
pub const CONTENTS_VARIABLE: &str = "KERNELPROOF_CAPTURE_CONTENTS";
/// With [`Contents::All`]: the kernels whose memory is recorded, with commas between, or nothing for all.
pub const KERNELS_VARIABLE: &str = "KERNELPROOF_CAPTURE_KERNELS";
pub const SOCKET: &str = "socket";
pub const JOURNAL_EXTENSION: &str = "journal";

/// The memory whose contents are recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contents {
    None,
    /// Small buffers, as [`Snapshot`]s, for which the program does not wait.
    Small,
    All,
}

impl Contents {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Small => "small",
            Self::All => "all",
        }
    }
}

/// A request is a list of byte strings, the first of which is one of these. The reply is an id.
pub mod request {
    /// The names of the probe's kernels, the working directory, options, source, and then the name and
    /// text of each embedded header.
    pub const COMPILE: &[u8] = b"compile";
    /// Likewise. The id is that of a [`probe_file`](super::probe_file), if the source tests the device's macros.
    pub const PROBE: &[u8] = b"probe";
    /// The id of a program, and the binary that the driver has given for it.
    pub const BINARY: &[u8] = b"binary";
    /// A binary. The id is that of its program.
    pub const SOURCE: &[u8] = b"source";
    /// The size of a buffer. There is an id if its contents are still wanted.
    pub const ROOM: &[u8] = b"room";
    /// The id of a kernel, and the error of a launch.
    pub const REFUSED: &[u8] = b"refused";
    /// The id of each program.
    pub const LINK: &[u8] = b"link";
    /// The id of a program, and a name.
    pub const KERNEL: &[u8] = b"kernel";
    /// The contents of a buffer.
    pub const DATA: &[u8] = b"data";
    /// Nothing. There was no room to record a launch.
    pub const LOST: &[u8] = b"lost";
}

/// In the spool: a program whose kernels are named for the macros that the device defines.
pub fn probe_file(id: u64) -> String {
    format!("probe-{id}.cl")
}

/// The id of a program without source, and of contents that were not recorded.
pub const NO_ID: u64 = 0;

pub fn write_request(to: &mut impl Write, fields: &[&[u8]]) -> io::Result<()> {
    to.write_all(&(fields.len() as u64).to_ne_bytes())?;
    fields.iter().try_for_each(|field| {
        to.write_all(&(field.len() as u64).to_ne_bytes())?;
        to.write_all(field)
    })
}

pub fn read_request(from: &mut impl Read) -> io::Result<Vec<Vec<u8>>> {
    let mut fields = Vec::new();
    for _ in 0..read_word(from)? {
        let (length, mut field) = (read_word(from)?, Vec::new());
        if from.take(length).read_to_end(&mut field)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        fields.push(field);
    }
    Ok(fields)
}

pub fn read_word(from: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Range {
    pub dimensions: u64,
    pub global: [u64; 3],
    /// Zeros if the driver picks it.
    pub local: [u64; 3],
    pub offset: [u64; 3],
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Argument {
    #[default]
    Unset,
    Value(Vec<u8>),
    Local(u64),
    /// `size` bytes at `offset` of an allocation; a size of 0 is unknown.
    Buffer {
        size: u64,
        allocation: u64,
        offset: u64,
        data: u64,
    },
    Image {
        extent: [u64; 3],
        order: u64,
        channel_type: u64,
        data: u64,
        /// If it is made on a buffer: the size, allocation and offset of that. Otherwise zeros.
        within: [u64; 3],
    },
    /// OpenCL C's `CLK_*` flags.
    Sampler(u64),
}

/// The number in at most 8 bytes.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

/// Appends a launch to `words`. In a journal it follows its length and its count.
pub fn encode(kernel: u64, range: &Range, arguments: &[Argument], words: &mut Vec<u64>) {
    words.extend([kernel, range.dimensions]);
    for axis in 0..range.dimensions as usize {
        words.extend([range.global[axis], range.local[axis], range.offset[axis]]);
    }
    for argument in arguments {
        match *argument {
            Argument::Unset => words.push(0),
            Argument::Value(ref bytes) => {
                words.extend([1, bytes.len() as u64]);
                words.extend(bytes.chunks(8).map(little_endian));
            }
            Argument::Local(size) => words.extend([2, size]),
            Argument::Buffer { size, allocation, offset, data } => {
                words.extend([3, size, allocation, offset, data]);
            }
            Argument::Image { extent: [x, y, z], order, channel_type, data, within } => {
                words.extend([4, x, y, z, order, channel_type, data].into_iter().chain(within));
            }
            Argument::Sampler(flags) => words.extend([5, flags]),
        }
    }
}

/// `None` if the program has written over the record.
pub fn decode(words: &[u64]) -> Option<(u64, Range, Vec<Argument>)> {
    let (&[kernel, dimensions], words) = words.split_first_chunk()?;
    let axes = matches!(dimensions, 1..=3).then_some(dimensions as usize)?;
    let (sizes, mut words) = words.split_at_checked(3 * axes)?;
    let [global, local, offset] =
        [0, 1, 2].map(|at| [0, 1, 2].map(|axis| sizes.get(3 * axis + at).copied().unwrap_or(0)));
    let mut arguments = Vec::with_capacity(words.len() / 2);
    while !words.is_empty() {
        let (argument, length) = match *words {
            [0, ..] => (Argument::Unset, 1),
            [1, size, ref rest @ ..] => {
                let parts = rest.get(..size.div_ceil(8) as usize)?;
                let bytes = parts.iter().flat_map(|word| word.to_le_bytes()).take(size as usize);
                (Argument::Value(bytes.collect()), 2 + parts.len())
            }
            [2, size, ..] => (Argument::Local(size), 2),
            [3, size, allocation, offset, data, ..] => {
                (Argument::Buffer { size, allocation, offset, data }, 5)
            }
            [4, x, y, z, order, channel_type, data, size, allocation, offset, ..] => {
                let within = [size, allocation, offset];
                (Argument::Image { extent: [x, y, z], order, channel_type, data, within }, 10)
            }
            [5, flags, ..] => (Argument::Sampler(flags), 2),
            _ => return None,
        };
        arguments.push(argument);
        words = &words[length..];
    }
    Some((kernel, Range { dimensions, global, local, offset }, arguments))
}

/// Stands in a record in place of a kernel's id. The launch follows, after its length, and then
/// each snapshot.
const WITH_SNAPSHOTS: u64 = u64::MAX;

/// What a small buffer held when a launch began.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub argument: usize,
    /// It differs for each buffer, and changes when the host writes to the buffer.
    pub version: u64,
    pub bytes: Vec<u8>,
}

/// Starts a record of `launch` that snapshots can be appended to.
pub fn with_snapshots(launch: &[u64]) -> Vec<u64> {
    [&[WITH_SNAPSHOTS, launch.len() as u64], launch].concat()
}

/// Appends room for a snapshot, and returns where that is: a word that becomes 1 when the bytes have
/// arrived, and then the bytes.
pub fn reserve_snapshot(
    argument: usize,
    version: u64,
    size: usize,
    words: &mut Vec<u64>,
) -> std::ops::Range<usize> {
    words.extend([argument as u64, version, size as u64]);
    let room = words.len()..words.len() + 1 + size.div_ceil(8);
    words.resize(room.end, 0);
    room
}

/// The launch in a record, and those of its snapshots that have arrived.
pub fn split_record(words: &[u64]) -> Option<(&[u64], Vec<Snapshot>)> {
    let [WITH_SNAPSHOTS, length, ref rest @ ..] = *words else { return Some((words, Vec::new())) };
    let ((launch, mut rest), mut snapshots) = (rest.split_at_checked(length as usize)?, Vec::new());
    while let [argument, version, size, has_arrived, ref data @ ..] = *rest {
        let parts;
        (parts, rest) = data.split_at_checked(size.div_ceil(8) as usize)?;
        let bytes = parts.iter().flat_map(|word| word.to_le_bytes()).take(size as usize).collect();
        snapshots.extend((has_arrived == 1).then_some(Snapshot {
            argument: argument as usize,
            version,
            bytes,
        }));
    }
    Some((launch, snapshots))
}
