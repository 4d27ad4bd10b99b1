//! Buffers and sub-buffers, and what images have in common with them.

use std::ops::Range;

use kp_exec::Ban;

use super::errors::{Error, Failure};
use super::images::Image;
use super::platform::{ALIGNMENT, BUFFER_BYTES, Properties};
use super::transfers::Mapping;
use super::{Info, Made, Makers, Runtime, Status, Table};
use crate::copy::{Copy, Region};
use crate::launch::Window;
use crate::memory::Kind;
use crate::serve::{Call, unsigned};

/// `cl_mem_flags`.
const READ_WRITE: u64 = 1;
const WRITE_ONLY: u64 = 2;
const READ_ONLY: u64 = 4;
pub const USE_HOST_PTR: u64 = 8;
const ALLOC_HOST_PTR: u64 = 0x10;
const COPY_HOST_PTR: u64 = 0x20;
const HOST_WRITE_ONLY: u64 = 0x80;
const HOST_READ_ONLY: u64 = 0x100;
const HOST_NO_ACCESS: u64 = 0x200;
const KERNEL_ACCESS: u64 = READ_WRITE | WRITE_ONLY | READ_ONLY;
const HOST_ACCESS: u64 = HOST_WRITE_ONLY | HOST_READ_ONLY | HOST_NO_ACCESS;
const HOST_POINTER: u64 = USE_HOST_PTR | ALLOC_HOST_PTR | COPY_HOST_PTR;
const BUFFER: u64 = 0x10F0;
const REGION: u64 = 0x1220;

pub const CALLS: Table = &[
    ("RetainMemObject", |it, call| it.retain::<Buffer>(call)),
    ("ReleaseMemObject", |it, call| it.release::<Buffer>(call)),
    ("SetMemObjectDestructorCallback", |it, call| it.add_destructor::<Buffer>(call)),
    ("GetMemObjectInfo", |it, call| {
        let (buffer, object) = it.objects.entry::<Buffer>(call.word(0))?;
        let info = match unsigned(call.word(1)) {
            0x1100 => Info::uint(buffer.image.map_or(BUFFER, |it| it.kind)),
            0x1101 => Info::word(buffer.flags),
            0x1102 => Info::word(buffer.size()),
            0x1103 => Info::word(buffer.host.map_or(0, |it| it.address)),
            0x1104 => Info::uint(buffer.mappings.len() as u64),
            0x1105 => Info::uint(object.references),
            0x1106 => Info::word(object.context),
            0x1107 => Info::word(buffer.whole),
            0x1108 => Info::word(if buffer.image.is_some() { 0 } else { buffer.bytes.start }),
            0x1109 => Info::uint(0),
            0x110A => Info::words(&[]),
            _ => return Err(Error::InvalidValue.into()),
        };
        it.give(call, 2, info)
    }),
];

pub const MAKERS: Makers = &[
    ("CreateBuffer", (4, |it, call| it.add_buffer(call, 1))),
    (
        "CreateBufferWithProperties",
        (5, |it, call| {
            it.refuse_properties(call.word(1))?;
            it.add_buffer(call, 2)
        }),
    ),
    (
        "CreateSubBuffer",
        (4, |it, call| {
            let [whole, flags, kind, region] = call.words();
            let parent = it.objects.get::<Buffer>(whole)?;
            Error::InvalidMemory.unless(
                parent.whole == 0 && parent.image.is_none(),
                "it is a sub-buffer itself, or an image",
            )?;
            Error::InvalidValue
                .unless(unsigned(kind) == REGION && region != 0, "no region is given")?;
            let [start, size] = it.context.process.get::<[u64; 2]>(region)?;
            let part = parent.part(whole, flags, start, size)?;
            Error::InvalidBufferSize.unless(size > 0, "the size is 0")?;
            // Many devices take less, so a program may try it.
            if !start.is_multiple_of(ALIGNMENT) {
                return Err(Error::MisalignedSubBuffer.into());
            }
            it.add(whole, part)
        }),
    ),
];

/// A buffer, a sub-buffer or an image.
pub struct Buffer {
    pub allocation: u64,
    pub bytes: Range<u64>,
    pub flags: u64,
    /// The memory of `CL_MEM_USE_HOST_PTR`. It is brought up to date when it is mapped.
    pub host: Option<Region>,
    /// The buffer that it is part of, or null.
    pub whole: u64,
    pub image: Option<Image>,
    pub mappings: Vec<Mapping>,
}

pub fn check_flags(flags: u64) -> Status {
    let are_valid = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER) == 0
        && [KERNEL_ACCESS, HOST_ACCESS].iter().all(|group| (flags & group).count_ones() <= 1)
        && (flags & USE_HOST_PTR == 0 || flags & HOST_POINTER == USE_HOST_PTR);
    Error::InvalidValue.unless(are_valid, "the flags are unknown, or exclude each other")
}

impl Buffer {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn address(&self) -> u64 {
        self.allocation + self.bytes.start
    }

    /// A sub-buffer, or the memory of an image. `handle` is this buffer's.
    pub fn part(&self, handle: u64, flags: u64, start: u64, size: u64) -> Result<Self, Failure> {
        check_flags(flags)?;
        let (own, inherited) =
            (self.flags, |group: u64| if flags & group == 0 { self.flags & group } else { 0 });
        let widens = |group: u64, open: u64, closed: u64| {
            flags & group & !closed != 0 && own & group & !open & !flags != 0
        };
        let is_allowed = flags & HOST_POINTER == 0
            && !widens(KERNEL_ACCESS, READ_WRITE, 0)
            && !widens(HOST_ACCESS, 0, HOST_NO_ACCESS);
        Error::InvalidValue
            .unless(is_allowed, "the flags allow more than those of the whole buffer")?;
        let fits = start.checked_add(size).is_some_and(|end| end <= self.size());
        Error::InvalidValue.unless(fits, "the region reaches past the end of the buffer")?;
        Ok(Self {
            allocation: self.allocation,
            bytes: self.bytes.start + start..self.bytes.start + start + size,
            flags: flags | inherited(KERNEL_ACCESS) | inherited(HOST_ACCESS) | own & HOST_POINTER,
            host: self.host.map(|it| Region::flat(it.address + start, size)),
            whole: handle,
            image: None,
            mappings: Vec::new(),
        })
    }

    pub fn check_host_access(&self, reads: bool, writes: bool) -> Status {
        let banned =
            |is_used: bool, only: u64| is_used && self.flags & (only | HOST_NO_ACCESS) != 0;
        Error::InvalidOperation.unless(
            !banned(reads, HOST_WRITE_ONLY),
            "the buffer's flags keep the host from reading it",
        )?;
        Error::InvalidOperation.unless(
            !banned(writes, HOST_READ_ONLY),
            "the buffer's flags keep the host from writing it",
        )
    }

    /// As a kernel's argument.
    pub fn window(&self) -> Window {
        let ban = |on_reads: bool, why| Ban {
            bytes: self.bytes.clone(),
            on_reads,
            on_writes: !on_reads,
            why,
        };
        let ban = match self.flags & KERNEL_ACCESS {
            READ_ONLY => Some(ban(false, "which was created with CL_MEM_READ_ONLY")),
            WRITE_ONLY => Some(ban(true, "which was created with CL_MEM_WRITE_ONLY")),
            _ => None,
        };
        Window {
            allocation: self.allocation,
            bytes: self.bytes.clone(),
            image: self.image.map(|it| it.layout),
            ban,
        }
    }
}

impl Runtime<'_> {
    pub(super) fn refuse_properties(&self, address: u64) -> Status {
        if self.properties(address)?.len() > 1 {
            Err(Error::InvalidProperty.into())
        } else {
            Ok(())
        }
    }

    /// The flags are the argument at `at`.
    fn add_buffer(&mut self, call: &Call, at: usize) -> Made {
        let [flags, size, host] = [0, 1, 2].map(|index| call.word(at + index));
        self.objects.get::<Properties>(call.word(0))?;
        check_flags(flags)?;
        Error::InvalidBufferSize.unless(size > 0, "the size is 0")?;
        self.add_memory(call, flags, Region::flat(host, size), None)
    }

    /// `host` gives the size too.
    pub(super) fn add_memory(
        &mut self,
        call: &Call,
        flags: u64,
        host: Region,
        image: Option<Image>,
    ) -> Made {
        let [width, rows, _] = host.extent;
        let size = host.extent.into_iter().fold(1, u64::saturating_mul);
        if size > BUFFER_BYTES {
            return Err(Error::InvalidBufferSize.into());
        }
        let has_contents = flags & (USE_HOST_PTR | COPY_HOST_PTR) != 0;
        Error::InvalidHostPointer.unless(
            has_contents == (host.address != 0),
            "the host's pointer and the flags disagree",
        )?;
        let allocation = self.context.memory.allocate(size, Kind::Device, &call.origin.at);
        let allocation = allocation.ok_or(Error::AllocationFailure)?.address;
        if has_contents {
            let to = Region { address: allocation, pitches: [width, width * rows], ..host };
            self.context.copy(&Copy { to, from: host }, None)?;
        }
        let flags = if flags == 0 { READ_WRITE } else { flags };
        let (host, mappings) = (Some(host).filter(|_| flags & USE_HOST_PTR != 0), Vec::new());
        self.add(
            call.word(0),
            Buffer { allocation, bytes: 0..size, flags, host, whole: 0, image, mappings },
        )
    }
}
