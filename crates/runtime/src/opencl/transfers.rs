//! The commands that read, write, copy, fill and map buffers and images.

use kp_exec::Ban;
use kp_report::Defect;

use super::buffers::Buffer;
use super::errors::{Error, Failure};
use super::images::Image;
use super::queues::{Queue, Task, events_at};
use super::{Made, Makers, Runtime, Status, Table};
use crate::context::{Misuse, Work};
use crate::copy::{Copy, Fill, Region};
use crate::guard::page_bytes;
use crate::serve::{Call, unsigned};

/// `cl_map_flags`.
const MAP_READ: u64 = 1;
const MAP_INVALIDATE: u64 = 4;

/// The numbers are those of `CL_COMMAND_*`.
pub const CALLS: Table = &[
    ("EnqueueReadBuffer", |it, call| it.move_flat(call, 0x11F3, Way::ToHost)),
    ("EnqueueWriteBuffer", |it, call| it.move_flat(call, 0x11F4, Way::FromHost)),
    ("EnqueueReadBufferRect", |it, call| it.move_rectangle(call, 0x1201, Way::ToHost)),
    ("EnqueueWriteBufferRect", |it, call| it.move_rectangle(call, 0x1202, Way::FromHost)),
    ("EnqueueReadImage", |it, call| it.move_pixels(call, 0x11F6, Way::ToHost)),
    ("EnqueueWriteImage", |it, call| it.move_pixels(call, 0x11F7, Way::FromHost)),
    ("EnqueueCopyBuffer", |it, call| {
        let [_, _, _, from, to, size] = call.words();
        let from = it.bytes(call, 1, Region::flat(from, size))?;
        it.copy(call, 0x11F5, 6, Copy { from, to: it.bytes(call, 2, Region::flat(to, size))? })
    }),
    ("EnqueueCopyBufferRect", |it, call| {
        let from = it.bytes(call, 1, it.rectangle(call, 0, [3, 5, 6])?)?;
        it.copy(
            call,
            0x1203,
            10,
            Copy { from, to: it.bytes(call, 2, it.rectangle(call, 0, [4, 5, 8])?)? },
        )
    }),
    ("EnqueueCopyImage", |it, call| {
        let ((from, source), (to, target)) =
            (it.pixels(call, [1, 3, 5])?, it.pixels(call, [2, 4, 5])?);
        Error::ImageFormatMismatch.unless(
            source.layout.names() == target.layout.names(),
            "the images have different formats",
        )?;
        it.copy(call, 0x11F8, 6, Copy { from, to })
    }),
    ("EnqueueCopyImageToBuffer", |it, call| {
        let (from, _) = it.pixels(call, [1, 3, 4])?;
        let to = it.bytes(call, 2, rectangle(call.word(5), [0; 3], from.extent, [0; 2])?)?;
        it.copy(call, 0x11F9, 6, Copy { from, to })
    }),
    ("EnqueueCopyBufferToImage", |it, call| {
        let (to, _) = it.pixels(call, [2, 4, 5])?;
        let from = it.bytes(call, 1, rectangle(call.word(3), [0; 3], to.extent, [0; 2])?)?;
        it.copy(call, 0x11FA, 6, Copy { from, to })
    }),
    ("EnqueueFillBuffer", |it, call| {
        let [_, _, pattern, length, start, size] = call.words();
        let to = it.bytes(call, 1, Region::flat(start, size))?;
        let fits = pattern != 0
            && length.is_power_of_two()
            && length <= 128
            && (start | size).is_multiple_of(length);
        Error::InvalidValue.unless(
            fits,
            "the pattern is missing, or its size does not divide the offset and the size",
        )?;
        it.fill(call, 0x1207, 6, Fill { to, pattern: it.context.process.bytes(pattern, length)? })
    }),
    ("EnqueueFillImage", |it, call| {
        let (to, image) = it.pixels(call, [1, 3, 4])?;
        let pattern = kp_exec::encode_pixel(image.layout, it.context.process.get(call.word(2))?);
        it.fill(call, 0x1208, 5, Fill { to, pattern: pattern.ok_or(Failure::Unmodelled)? })
    }),
    ("EnqueueUnmapMemObject", unmap),
    ("EnqueueMigrateMemObjects", |it, call| {
        let [queue, count, list, flags] = call.words();
        it.objects.get::<Queue>(queue)?;
        Error::InvalidValue.unless(
            unsigned(count) > 0 && list != 0 && flags < 4,
            "the list is empty, or a flag is unknown",
        )?;
        it.list(count, list)?
            .into_iter()
            .try_for_each(|own| it.objects.beside::<Buffer>(own, queue).map(drop))?;
        it.enqueue(call, &call.origin, events_at(call, 4), Task { kind: 0x1206, ..Task::default() })
    }),
];

pub const MAKERS: Makers = &[
    (
        "EnqueueMapBuffer",
        (9, |it, call| {
            let [_, handle, _, _, start, size] = call.words();
            let device = it.bytes(call, 1, Region::flat(start, size))?;
            Error::InvalidValue.unless(size > 0, "the size is 0")?;
            let host = it
                .objects
                .get::<Buffer>(handle)?
                .host
                .map(|it| Region::flat(it.address + start, size));
            it.map(call, 0x11FB, 6, device, host)
        }),
    ),
    (
        "EnqueueMapImage",
        (11, |it, call| {
            let ((device, image), [x, y, z]) =
                (it.pixels(call, [1, 4, 5])?, it.triple(call.word(4))?);
            let whole = it.objects.get::<Buffer>(call.word(1))?.host;
            let host = whole
                .map(|it| {
                    rectangle(it.address, [x * image.pixel_bytes, y, z], device.extent, it.pitches)
                })
                .transpose()?;
            let [row, slice] = host.unwrap_or(device).pitches;
            let slice = match image.geometry() {
                kp_ir::ImageGeometry::Line | kp_ir::ImageGeometry::Plane => 0,
                kp_ir::ImageGeometry::LineArray => row,
                kp_ir::ImageGeometry::PlaneArray | kp_ir::ImageGeometry::Volume => slice,
            };
            Error::InvalidValue.unless(
                call.word(6) != 0 && (slice == 0 || call.word(7) != 0),
                "there is no place for a pitch",
            )?;
            it.put(call.word(6), row).and(it.put(call.word(7), slice))?;
            it.map(call, 0x11FC, 8, device, host)
        }),
    ),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    ToHost,
    FromHost,
}

pub struct Mapping {
    device: Region,
    host: Region,
    /// The host's memory was made for it.
    has_own_pages: bool,
    ban: Ban,
}

/// A pitch of 0 leaves no gap.
pub fn rectangle(
    base: u64,
    [x, y, z]: [u64; 3],
    extent: [u64; 3],
    [row, slice]: [u64; 2],
) -> Result<Region, Failure> {
    Error::InvalidValue.unless(!extent.contains(&0), "the region is empty")?;
    let row = if row == 0 { extent[0] } else { row };
    let least = row.saturating_mul(extent[1]);
    let slice = if slice == 0 { least } else { slice };
    Error::InvalidValue
        .unless(row >= extent[0] && slice >= least, "a pitch is less than the region needs")?;
    let address = [x, y.saturating_mul(row), z.saturating_mul(slice)]
        .into_iter()
        .fold(base, u64::saturating_add);
    Ok(Region { address, extent, pitches: [row, slice] })
}

fn unmap(runtime: &mut Runtime, call: &Call) -> Status {
    let buffer = runtime.buffer(call, 1)?;
    let index = buffer.mappings.iter().rposition(|it| it.host.address == call.word(2));
    let index = index.ok_or_else(|| {
        Error::InvalidValue.because("no mapping of this buffer has given this pointer")
    })?;
    let (&Mapping { device, host, has_own_pages, ref ban }, allocation) =
        (&buffer.mappings[index], buffer.allocation);
    let task = Task {
        kind: 0x11FD,
        work: ban.on_reads.then_some(Work::Copy(Copy { to: device, from: host })),
        mapping: Some((allocation, ban.clone(), false)),
        pages: has_own_pages.then(|| {
            host.address..host.address + (host.span() as u64).next_multiple_of(page_bytes())
        }),
        held: vec![call.word(1)],
        blocks: false,
    };
    runtime.enqueue(call, &call.origin, events_at(call, 3), task)?;
    runtime.objects.get_mut::<Buffer>(call.word(1))?.mappings.remove(index);
    Ok(())
}

impl Runtime<'_> {
    /// Here and below, `at` is the index of an argument. The queue is the first.
    fn buffer(&self, call: &Call, at: usize) -> Result<&Buffer, Failure> {
        self.objects.get::<Queue>(call.word(0))?;
        self.objects.beside(call.word(at), call.word(0))
    }

    fn triple(&self, address: u64) -> Result<[u64; 3], Failure> {
        Error::InvalidValue.unless(address != 0, "an origin or a region is null")?;
        Ok(self.context.process.get(address)?)
    }

    fn rectangle(
        &self,
        call: &Call,
        base: u64,
        [origin, extent, pitches]: [usize; 3],
    ) -> Result<Region, Failure> {
        let [origin, extent] = [self.triple(call.word(origin))?, self.triple(call.word(extent))?];
        rectangle(base, origin, extent, [call.word(pitches), call.word(pitches + 1)])
    }

    /// `part` counts from the start of the buffer.
    fn bytes(&self, call: &Call, at: usize, part: Region) -> Result<Region, Failure> {
        let buffer = self.buffer(call, at)?;
        Error::InvalidMemory
            .unless(buffer.image.is_none(), "the call takes a buffer, and this is an image")?;
        let (start, span, size) = (part.address, part.span(), buffer.size());
        if span.saturating_add(start.into()) > size.into() {
            let message = format!(
                "access out of bounds: the call takes {span} bytes from byte {start} of a buffer of {size} bytes"
            );
            return Err(Misuse::new(Defect::Bounds, message)
                .of(&self.context.memory[buffer.allocation])
                .into());
        }
        Ok(Region { address: buffer.address() + start, ..part })
    }

    fn pixels(
        &self,
        call: &Call,
        [at, origin, extent]: [usize; 3],
    ) -> Result<(Region, Image), Failure> {
        let buffer = self.buffer(call, at)?;
        let image = buffer.image.ok_or_else(|| {
            Error::InvalidMemory.because("the call takes an image, and this is a buffer")
        })?;
        let [mut origin, mut extent] =
            [self.triple(call.word(origin))?, self.triple(call.word(extent))?];
        let whole @ [width, height, _] = image.layout.extent.map(u64::from);
        if (0..3).any(|axis| origin[axis].saturating_add(extent[axis]) > whole[axis]) {
            let message = format!(
                "access out of bounds: the call takes {extent:?} pixels from {origin:?} of an image of {whole:?}"
            );
            return Err(Misuse::new(Defect::Bounds, message).into());
        }
        (origin[0], extent[0]) = (origin[0] * image.pixel_bytes, extent[0] * image.pixel_bytes);
        let row = width * image.pixel_bytes;
        Ok((rectangle(buffer.address(), origin, extent, [row, row * height])?, image))
    }

    fn move_flat(&mut self, call: &Call, kind: u64, way: Way) -> Status {
        let [_, _, _, start, size, host] = call.words();
        let device = self.bytes(call, 1, Region::flat(start, size))?;
        self.transfer(call, kind, way, [device, Region::flat(host, size)], 5)
    }

    fn move_rectangle(&mut self, call: &Call, kind: u64, way: Way) -> Status {
        let device = self.bytes(call, 1, self.rectangle(call, 0, [3, 5, 6])?)?;
        self.transfer(
            call,
            kind,
            way,
            [device, self.rectangle(call, call.word(10), [4, 5, 8])?],
            10,
        )
    }

    fn move_pixels(&mut self, call: &Call, kind: u64, way: Way) -> Status {
        let (device, image) = self.pixels(call, [1, 3, 4])?;
        let host = image.on_host(call.word(7), device.extent, [call.word(5), call.word(6)])?;
        self.transfer(call, kind, way, [device, host], 7)
    }

    /// The host's pointer is the argument at `at`, and the events follow it.
    fn transfer(
        &mut self,
        call: &Call,
        kind: u64,
        way: Way,
        [device, host]: [Region; 2],
        at: usize,
    ) -> Status {
        Error::InvalidValue.unless(call.word(at) != 0, "the host's pointer is null")?;
        self.buffer(call, 1)?.check_host_access(way == Way::ToHost, way == Way::FromHost)?;
        let (to, from) = if way == Way::ToHost { (host, device) } else { (device, host) };
        let (work, blocks) = (Some(Work::Copy(Copy { to, from })), unsigned(call.word(2)) != 0);
        let task = Task { kind, work, blocks, held: vec![call.word(1)], ..Task::default() };
        self.enqueue(call, &call.origin, events_at(call, at + 1), task)
    }

    fn copy(&mut self, call: &Call, kind: u64, events: usize, copy: Copy) -> Status {
        Error::CopyOverlap
            .unless(!copy.to.overlaps(copy.from), "the source and the destination overlap")?;
        let task = Task {
            kind,
            work: Some(Work::Copy(copy)),
            held: vec![call.word(1), call.word(2)],
            ..Task::default()
        };
        self.enqueue(call, &call.origin, events_at(call, events), task)
    }

    fn fill(&mut self, call: &Call, kind: u64, events: usize, fill: Fill) -> Status {
        let task = Task {
            kind,
            work: Some(Work::Fill(fill)),
            held: vec![call.word(1)],
            ..Task::default()
        };
        self.enqueue(call, &call.origin, events_at(call, events), task)
    }

    /// With no `host`, it gets new pages.
    fn map(
        &mut self,
        call: &Call,
        kind: u64,
        events: usize,
        device: Region,
        host: Option<Region>,
    ) -> Made {
        let ([_, handle, blocks, flags], span) = (call.words(), device.span() as u64);
        Error::InvalidValue
            .unless(flags <= MAP_INVALIDATE, "the flags are unknown, or exclude each other")?;
        let (buffer, writes) = (self.buffer(call, 1)?, flags != MAP_READ);
        buffer.check_host_access(flags & MAP_READ != 0, flags > MAP_READ)?;
        let (allocation, has_own_pages) = (buffer.allocation, host.is_none());
        let host =
            host.or_else(|| Some(Region { address: self.context.client.map(span)?, ..device }));
        let (host, start) = (host.ok_or(Error::OutOfResources)?, device.address - allocation);
        // The rows between those of an image's region stay open.
        let bytes =
            start..start + if device.extent[1..] == [1, 1] { span } else { device.extent[0] };
        let ban =
            Ban { bytes, on_reads: writes, on_writes: true, why: "which the host has mapped" };
        let task = Task {
            kind,
            work: (flags != MAP_INVALIDATE).then_some(Work::Map(Copy { to: host, from: device })),
            mapping: Some((allocation, ban.clone(), true)),
            held: vec![handle],
            blocks: unsigned(blocks) != 0,
            pages: None,
        };
        self.enqueue(call, &call.origin, events_at(call, events), task)?;
        self.objects.get_mut::<Buffer>(handle)?.mappings.push(Mapping {
            device,
            host,
            has_own_pages,
            ban,
        });
        Ok(host.address)
    }
}
