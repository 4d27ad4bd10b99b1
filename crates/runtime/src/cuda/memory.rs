//! The calls that allocate, copy and fill.

use kp_exec::Footprint;
use kp_report::Defect;

use super::errors::Error;
use super::{Failure, Runtime, Status, Table, succeed};
use crate::context::{Misuse, Origin, Work};
use crate::copy::{Copy, Fill, Region};
use crate::guard::page_bytes;
use crate::memory::Kind;
use crate::order::Use;
use crate::places::Place;
use crate::serve::{Call, int};

const PITCH_ALIGNMENT: u64 = 512;
/// The values of `cudaMemcpyKind`.
const KINDS: [&str; 5] =
    ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default"];
const ANY_DIRECTION: u64 = 4;

pub const CALLS: Table = &[
    ("Malloc", |it, call| it.allocate(call, call.words(), Kind::Device)),
    ("MallocAsync", |it, call| it.allocate_in_stream(call, call.word(2))),
    ("MallocFromPoolAsync", |it, call| it.allocate_in_stream(call, call.word(3))),
    ("MallocHost HostAlloc HostMalloc", |it, call| it.allocate(call, call.words(), Kind::Pinned)),
    ("MallocManaged", |it, call| it.allocate(call, call.words(), Kind::Managed)),
    ("MallocPitch", |it, call| {
        let [slot, pitch_slot, width, rows] = call.words();
        it.allocate_rows(call, [slot, pitch_slot], [width, rows])
    }),
    ("Malloc3D", |it, call| {
        let [volume, extent] = call.words();
        let [width, height, depth] = it.context.process.get::<[u64; 3]>(extent)?;
        it.allocate_rows(call, [volume, volume + 8], [width, height.saturating_mul(depth)])?;
        it.put(volume + 16, [width, height])
    }),
    ("Free", |it, call| it.free(call, &[Kind::Device, Kind::Managed], true)),
    ("FreeAsync", free_in_stream),
    ("FreeHost HostFree", |it, call| it.free(call, &[Kind::Pinned], true)),
    ("HostRegister", register),
    ("HostUnregister", |it, call| match it.context.memory.get(call.word(0)) {
        Some(_) => it.free(call, &[Kind::Registered], true),
        None => Err(misuse(Error::HostMemoryNotRegistered, "this pointer was not registered")),
    }),
    ("HostGetDevicePointer", |it, call| {
        let [slot, pointer] = call.words();
        let is_mapped =
            it.context.memory.find(pointer).is_some_and(|it| !it.kind.is_device_memory());
        if is_mapped {
            it.put(slot, pointer)
        } else {
            Err(misuse(Error::InvalidValue, "this memory is neither pinned nor registered"))
        }
    }),
    ("PointerGetAttributes", describe_pointer),
    ("GetSymbolAddress", |it, call| it.put(call.word(0), it.symbol(call.word(1))?)),
    ("GetSymbolSize", |it, call| {
        it.put(call.word(0), it.context.memory[it.symbol(call.word(1))?].size)
    }),
    ("MemPrefetchAsync MemAdvise StreamAttachMemAsync MemPoolSetAttribute MemPoolTrimTo", succeed),
    ("DeviceGetDefaultMemPool DeviceGetMemPool", |it, call| it.new_handle(call.word(0)).map(drop)),
    ("Memcpy", |it, call| it.copy_flat(call, call.words(), None)),
    ("MemcpyAsync", |it, call| it.copy_flat(call, call.words(), Some(call.word(4)))),
    ("MemcpyToSymbol", |it, call| it.copy_symbol(call, 0, None)),
    ("MemcpyFromSymbol", |it, call| it.copy_symbol(call, 1, None)),
    ("MemcpyToSymbolAsync", |it, call| it.copy_symbol(call, 0, Some(call.word(5)))),
    ("MemcpyFromSymbolAsync", |it, call| it.copy_symbol(call, 1, Some(call.word(5)))),
    ("Memcpy2D", |it, call| it.copy_rows(call, None)),
    ("Memcpy2DAsync", |it, call| it.copy_rows(call, Some(call.word(7)))),
    ("Memcpy3D", |it, call| it.copy_volume(call, None)),
    ("Memcpy3DAsync", |it, call| it.copy_volume(call, Some(call.word(1)))),
    ("Memset", |it, call| {
        let [to, byte, bytes] = call.words();
        it.fill(call, Region::flat(to, bytes), byte, None)
    }),
    ("MemsetAsync", |it, call| {
        let [to, byte, bytes, stream] = call.words();
        it.fill(call, Region::flat(to, bytes), byte, Some(stream))
    }),
    ("Memset2D", |it, call| it.fill_rows(call, None)),
    ("Memset2DAsync", |it, call| it.fill_rows(call, Some(call.word(5)))),
    ("Memset3D", |it, call| it.fill_volume(call, None)),
    ("Memset3DAsync", |it, call| it.fill_volume(call, Some(call.word(3)))),
];

pub fn misuse(error: Error, message: impl Into<String>) -> Failure {
    Failure::Misuse(error, Misuse::new(Defect::Api, message))
}

fn register(runtime: &mut Runtime, call: &Call) -> Status {
    let ([address, size], memory) = (call.words(), &mut runtime.context.memory);
    let end = address.saturating_add(size);
    if memory.iter().any(|it| it.address < end && address < it.address + it.size) {
        return Err(Failure::Plain(Error::HostMemoryAlreadyRegistered));
    }
    runtime.context.process.get::<u8>(end.wrapping_sub(1))?;
    memory.add(address, size, Kind::Registered, &call.origin.at);
    Ok(())
}

/// It counts as a write of the whole buffer, so it races with other streams' use of that.
fn free_in_stream(runtime: &mut Runtime, call: &Call) -> Status {
    let [address, stream] = call.words();
    // A graph keeps its buffers from one launch to the next.
    if runtime.is_capturing(stream) {
        return Ok(());
    }
    if let Some(size) =
        runtime.context.memory.get(address).filter(|it| it.freed.is_none()).map(|it| it.size)
    {
        runtime.fill(call, Region::flat(address, size), 0, Some(stream))?;
    }
    runtime.free(call, &[Kind::Device], false)
}

fn describe_pointer(runtime: &mut Runtime, call: &Call) -> Status {
    let [slot, pointer] = call.words();
    // The type and the device, and the pointers for the device and for the host.
    let attributes = match runtime
        .context
        .memory
        .find(pointer)
        .filter(|it| it.freed.is_none())
        .map(|it| it.kind)
    {
        None => [u64::from((-2i32).cast_unsigned()) << 32, 0, pointer],
        Some(Kind::Pinned | Kind::Registered) => [1, pointer, pointer],
        Some(Kind::Device | Kind::Variable | Kind::Tensor) => [2, pointer, 0],
        Some(Kind::Managed | Kind::ManagedVariable) => [3, pointer, pointer],
    };
    runtime.put(slot, attributes)
}

/// The part of a `cudaPitchedPtr` that starts at a `cudaPos`.
pub fn volume(
    [pointer, pitch, _, rows]: [u64; 4],
    [x, y, z]: [u64; 3],
    extent: [u64; 3],
) -> Region {
    let slice = pitch.wrapping_mul(rows);
    let address = [x, y.wrapping_mul(pitch), z.wrapping_mul(slice)]
        .into_iter()
        .fold(pointer, u64::wrapping_add);
    Region { address, extent, pitches: [pitch, slice] }
}

impl Runtime<'_> {
    fn allocate(&mut self, call: &Call, [slot, size]: [u64; 2], kind: Kind) -> Status {
        let (context, at) = (&mut self.context, &call.origin.at);
        let address = match size {
            0 => Some(0),
            // One byte more keeps a pointer to the end out of the next mapping.
            _ if kind.is_on_host() => context
                .client
                .map(size.saturating_add(1))
                .map(|it| context.memory.add(it, size, kind, at).address),
            _ => context.memory.allocate(size, kind, at).map(|it| it.address),
        };
        self.put(slot, address.unwrap_or(0))?;
        address.map(drop).ok_or(Failure::Plain(Error::MemoryAllocation))
    }

    /// It counts as a write of the whole buffer, so it races with other streams' use of that.
    fn allocate_in_stream(&mut self, call: &Call, stream: u64) -> Status {
        let ([slot, size], id) = (call.words(), self.stream(stream)?);
        self.allocate(call, [slot, size], Kind::Device)?;
        if size > 0 && !self.is_capturing(stream) {
            let (address, Origin { name, at }) =
                (self.context.process.get(slot)?, call.origin.clone());
            let footprint =
                Footprint { written: std::iter::once(0..size).collect(), ..Footprint::default() };
            self.context.order.submit(id);
            self.context.order.note(
                id,
                address,
                Use {
                    name,
                    at,
                    footprint: Some(footprint),
                    is_called_back: false,
                    may_signal: false,
                },
            );
        }
        Ok(())
    }

    fn allocate_rows(
        &mut self,
        call: &Call,
        [slot, pitch_slot]: [u64; 2],
        [width, rows]: [u64; 2],
    ) -> Status {
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(u64::MAX);
        self.allocate(call, [slot, pitch.saturating_mul(rows)], Kind::Device)?;
        self.put(pitch_slot, pitch)
    }

    fn free(&mut self, call: &Call, kinds: &[Kind], waits: bool) -> Status {
        let [address] = call.words();
        let (defect, message) = match self.context.memory.find(address) {
            _ if address == 0 => return Ok(()),
            None => (Defect::Api, "this pointer is to nothing that the runtime has allocated"),
            Some(it) if it.freed.is_some() => (Defect::Dangling, "the buffer is freed twice"),
            Some(it) if it.address != address => {
                (Defect::Api, "this pointer is not to the start of its buffer")
            }
            Some(it) if !kinds.contains(&it.kind) => {
                (Defect::Api, "this kind of memory is freed by another call")
            }
            Some(_) => {
                if waits {
                    self.context.order.wait_for_device();
                }
                self.release(address, &call.origin.at);
                return Ok(());
            }
        };
        let allocation = self.context.memory.find(address);
        Err(allocation.into_iter().fold(Misuse::new(defect, message), Misuse::of).into())
    }

    pub(super) fn release(&mut self, address: u64, at: &Place) {
        let allocation = &self.context.memory[address];
        if allocation.kind.has_own_pages() {
            self.context
                .client
                .release(address..address + allocation.size.next_multiple_of(page_bytes()));
        }
        self.context.memory.free(address, at);
    }

    pub(super) fn free_all(&mut self, at: &Place) {
        self.context.order.wait_for_device();
        let live = self.context.memory.iter().filter(|it| it.freed.is_none() && it.name.is_none());
        Vec::from_iter(live.map(|it| it.address))
            .into_iter()
            .for_each(|address| self.release(address, at));
    }

    fn symbol(&self, handle: u64) -> Result<u64, Failure> {
        let address = self.context.code.variables.get(&handle).copied();
        address.ok_or_else(|| misuse(Error::InvalidSymbol, "this is no `__device__` or `__constant__` variable; pass the variable itself, not its name or address"))
    }

    /// A call with no `stream` is not `Async`.
    pub(super) fn copy(
        &mut self,
        call: &Call,
        copy: Copy,
        direction: u64,
        stream: Option<u64>,
    ) -> Status {
        let Some(name) = usize::try_from(int(direction)).ok().and_then(|it| KINDS.get(it)) else {
            return Err(misuse(
                Error::InvalidMemcpyDirection,
                "the direction is no `cudaMemcpyKind`",
            ));
        };
        let kinds =
            [copy.to, copy.from].map(|it| self.context.memory.find(it.address).map(|it| it.kind));
        for (bit, (region, side)) in
            [(copy.to, "destination"), (copy.from, "source")].into_iter().enumerate()
        {
            let is_wrong = match kinds[bit] {
                _ if *name == KINDS[ANY_DIRECTION as usize] || region.extent.contains(&0) => false,
                None => {
                    direction >> bit & 1 == 1
                        && region.address != 0
                        && !self.context.memory.is_of_device(region.address)
                }
                Some(kind) => direction >> bit & 1 == 0 && kind.is_device_memory(),
            };
            if is_wrong {
                let place = if kinds[bit].is_some() { "device" } else { "host" };
                return Err(misuse(
                    Error::InvalidValue,
                    format!("the {side} of a copy {name} is in the {place}'s memory"),
                ));
            }
        }
        if copy.to.address != copy.from.address
            && kinds[0].is_some()
            && self.context.check(copy.to, "writes").is_ok()
            && self.context.check(copy.from, "reads").is_ok()
            && copy.to.overlaps(copy.from)
        {
            self.context.report(
                Misuse::new(Defect::Api, "the source and the destination overlap"),
                &call.origin,
            );
        }
        // As in "API synchronization behavior" of the runtime's manual.
        let is_on_device = |kind: Option<Kind>| kind.is_some_and(Kind::is_device_memory);
        let waits = match stream {
            None => !kinds.into_iter().all(is_on_device),
            Some(_) => {
                kinds[0].is_none()
                    || !kinds.into_iter().any(is_on_device) && !kinds.contains(&Some(Kind::Managed))
            }
        };
        self.submit(Work::Copy(copy), stream.unwrap_or(0), &call.origin, waits)?;
        if waits { self.after_wait() } else { Ok(()) }
    }

    fn copy_flat(
        &mut self,
        call: &Call,
        [to, from, bytes, direction]: [u64; 4],
        stream: Option<u64>,
    ) -> Status {
        self.copy(
            call,
            Copy { to: Region::flat(to, bytes), from: Region::flat(from, bytes) },
            direction,
            stream,
        )
    }

    /// The variable is the argument at `side`.
    fn copy_symbol(&mut self, call: &Call, side: usize, stream: Option<u64>) -> Status {
        let mut words: [u64; 4] = call.words();
        if int(call.word(4)) == [2, 1][side] {
            return Err(misuse(
                Error::InvalidMemcpyDirection,
                "the direction is the opposite of this call's",
            ));
        }
        words[side] =
            self.symbol(words[side])?.wrapping_add(std::mem::replace(&mut words[3], ANY_DIRECTION));
        self.copy_flat(call, words, stream)
    }

    fn copy_rows(&mut self, call: &Call, stream: Option<u64>) -> Status {
        let [to, to_pitch, from, from_pitch, width, rows, direction] = call.words();
        let region =
            |address, pitch| Region { address, extent: [width, rows, 1], pitches: [pitch, 0] };
        self.copy(
            call,
            Copy { to: region(to, to_pitch), from: region(from, from_pitch) },
            direction,
            stream,
        )
    }

    fn copy_volume(&mut self, call: &Call, stream: Option<u64>) -> Status {
        let (copy, direction) = self.volumes(call.word(0))?;
        self.copy(call, copy, direction, stream)
    }

    /// A `cudaMemcpy3DParms`: an array, a position and a pointer for each side, an extent and a kind.
    pub(super) fn volumes(&self, address: u64) -> Result<(Copy, u64), Failure> {
        let sides = self.context.process.get::<[[u64; 8]; 2]>(address)?;
        let [mut width, height, depth, direction] =
            self.context.process.get::<[u64; 4]>(address + 128)?;
        // Where an array takes part, widths count its elements.
        if let Some(side) = sides.iter().find(|side| side[0] != 0) {
            width = width.saturating_mul(self.array(side[0])?.element_bytes());
        }
        let [from, to] = sides.map(|[array, x, y, z, pointer @ ..]| {
            let (pointer, x) = match array {
                0 => (pointer, x),
                _ => self
                    .array(array)
                    .map(|it| (it.pitched(), x.wrapping_mul(it.element_bytes())))?,
            };
            Ok::<_, Failure>(volume(pointer, [x, y, z], [width, height, depth]))
        });
        Ok((Copy { to: to?, from: from? }, direction))
    }

    fn fill(&mut self, call: &Call, to: Region, byte: u64, stream: Option<u64>) -> Status {
        let waits = stream.is_none()
            && self.context.memory.find(to.address).is_some_and(|it| !it.kind.is_device_memory());
        self.submit(
            Work::Fill(Fill { to, pattern: vec![byte as u8] }),
            stream.unwrap_or(0),
            &call.origin,
            waits,
        )
    }

    fn fill_rows(&mut self, call: &Call, stream: Option<u64>) -> Status {
        let [address, pitch, byte, width, rows] = call.words();
        self.fill(
            call,
            Region { address, extent: [width, rows, 1], pitches: [pitch, 0] },
            byte,
            stream,
        )
    }

    fn fill_volume(&mut self, call: &Call, stream: Option<u64>) -> Status {
        let ([pointer, byte, extent], process) = (call.words(), self.context.process);
        self.fill(call, volume(process.get(pointer)?, [0; 3], process.get(extent)?), byte, stream)
    }
}
