//! The parts of the program's memory that a launch can reach, as the executor takes them.

use std::ops::Range;

use kp_exec::{Ban, Patch, Texture};
use kp_ir::Space;
use kp_launch::{Binding, Buffer, BufferId, BufferState, Contents, Length, Origin, Setup, Storage};

use super::{Argument, Launch, Window};
use crate::code::DeviceKernel;
use crate::context::Context;

/// No process has memory below this, so a smaller pointer is a number.
const LOWEST_HOST_ADDRESS: u64 = 1 << 16;

pub struct Object {
    pub storage: Storage,
    pub allocation: u64,
    /// Those of the allocation that it has.
    pub bytes: Range<u64>,
    pub is_window: bool,
    /// In its own bytes.
    pub bans: Vec<Ban>,
    /// What it holds, if it is in the program's process.
    pub host_bytes: Option<Vec<u8>>,
}

impl Object {
    pub fn indices(&self) -> Range<usize> {
        self.bytes.start as usize..self.bytes.end as usize
    }

    pub fn in_allocation(&self, mut patches: Vec<Patch>) -> Vec<Patch> {
        for (at, bytes) in &mut patches {
            bytes.truncate(self.indices().len().saturating_sub(*at));
            *at += self.indices().start;
        }
        patches
    }
}

pub struct Bound {
    pub setup: Setup,
    pub objects: Vec<Object>,
    pub textures: Vec<(Texture, Storage)>,
    pub keeps_footprints: bool,
}

impl Bound {
    fn add_buffer(&mut self, name: &str, bytes: u64, state: BufferState) -> usize {
        let (name, size, origin) = (name.to_owned(), Length::Bytes(bytes), Origin::Fixed);
        let contents = Contents::Arbitrary;
        self.setup.buffers.push(Buffer { name, size, contents, origin, image: None, state });
        self.setup.buffers.len() - 1
    }

    pub fn object(&self, storage: Storage) -> Option<&Object> {
        self.objects.iter().find(|it| it.storage == storage)
    }
}

/// The bytes of `own`, and of all windows that overlap it or each other.
fn joined(own: &Window, all: &[&Window]) -> Range<u64> {
    all.iter().fold(own.bytes.clone(), |range, _| {
        all.iter().filter(|it| it.allocation == own.allocation).fold(range, |range, other| {
            let Range { start, end } = other.bytes;
            match start < range.end && range.start < end {
                true => range.start.min(start)..range.end.max(end),
                false => range,
            }
        })
    })
}

impl Context<'_> {
    pub(super) fn bind(&self, launch: &Launch) -> Bound {
        let (DeviceKernel { module, kernel, file, .. }, prepared) =
            (&*launch.kernel, launch.kernel.prepared());
        let setup = Setup {
            grid: launch.grid,
            bindings: Vec::new(),
            origins: vec![Origin::Fixed; kernel.params.len()],
            buffers: Vec::new(),
            shared_bytes: Length::Bytes(launch.shared_bytes),
        };
        let globals = prepared.program.globals().iter();
        let variables = globals.filter(|&&id| module.globals[id].space != Space::Local);
        let addresses = &self.code.files[*file].addresses;
        let objects = variables.map(|id| self.whole(Storage::Variable(*id), addresses[id]));
        let (objects, textures) = (objects.collect(), Vec::new());
        let mut bound = Bound { setup, objects, textures, keeps_footprints: false };
        for (param, argument) in kernel.params.iter().zip(&launch.arguments) {
            let binding = match *argument {
                Argument::Bits(bits) => Binding::Bits(bits),
                Argument::Pointer(0) => Binding::Null,
                Argument::Pointer(address) => self.bind_pointer(&mut bound, &param.name, address),
                Argument::Window(ref own) => self.bind_window(&mut bound, &param.name, own, launch),
                Argument::Local(bytes) => {
                    let index = bound.add_buffer(&param.name, bytes, BufferState::Live);
                    bound.setup.buffers[index].contents = Contents::Uninitialized;
                    Binding::Buffer { index, offset: 0 }
                }
            };
            bound.setup.bindings.push(binding);
        }
        for view in self.textures.values().take_while(|_| prepared.reads_textures) {
            let is_live = self.memory.get(view.allocation).is_some_and(|it| it.freed.is_none());
            if is_live && view.file.is_none_or(|own| own == *file) {
                let storage = self.storage_of(&mut bound, "texture", view.allocation);
                bound.textures.push((view.texture, storage));
            }
        }
        if prepared.finds_pointers {
            let named = Vec::from_iter(bound.objects.iter().map(|it| it.allocation));
            for other in self.memory.iter().filter(|it| !named.contains(&it.address)) {
                self.add_whole(
                    &mut bound,
                    other.name.as_deref().unwrap_or("buffer"),
                    other.address,
                );
            }
        }
        bound.keeps_footprints =
            self.order.has_streams() || bound.objects.iter().any(|it| it.host_bytes.is_some());
        bound
    }

    fn whole(&self, storage: Storage, allocation: u64) -> Object {
        let (bytes, bans) = (0..self.memory[allocation].size, Vec::new());
        let host_bytes = self.host_bytes(allocation, &bytes);
        Object { storage, allocation, bytes, is_window: false, bans, host_bytes }
    }

    fn host_bytes(&self, allocation: u64, Range { start, end }: &Range<u64>) -> Option<Vec<u8>> {
        let own = &self.memory[allocation];
        let is_on_host = own.kind.is_on_host() && own.freed.is_none();
        is_on_host.then(|| self.process.bytes(allocation + start, end - start).unwrap_or_default())
    }

    fn add_whole(&self, bound: &mut Bound, name: &str, allocation: u64) -> Storage {
        let own = &self.memory[allocation];
        let state = if own.freed.is_some() { BufferState::Freed } else { BufferState::Live };
        let storage = Storage::Buffer(BufferId(bound.add_buffer(name, own.size, state)));
        bound.objects.push(self.whole(storage, allocation));
        storage
    }

    fn storage_of(&self, bound: &mut Bound, name: &str, allocation: u64) -> Storage {
        let known =
            bound.objects.iter().find(|it| it.allocation == allocation).map(|it| it.storage);
        known.unwrap_or_else(|| self.add_whole(bound, name, allocation))
    }

    fn bind_pointer(&self, bound: &mut Bound, name: &str, address: u64) -> Binding {
        let Some(start) = self.memory.pointee(address).map(|it| it.address) else {
            return match self.memory.is_of_device(address) || address < LOWEST_HOST_ADDRESS {
                true => Binding::Bits(address),
                false => Binding::Buffer {
                    index: bound.add_buffer(name, 0, BufferState::Host),
                    offset: 0,
                },
            };
        };
        match self.storage_of(bound, name, start) {
            Storage::Buffer(BufferId(index)) => {
                Binding::Buffer { index, offset: address.wrapping_sub(start) }
            }
            Storage::Variable(_) => Binding::Bits(address),
        }
    }

    /// Windows that overlap are one object, so that a race between them shows.
    fn bind_window(&self, bound: &mut Bound, name: &str, own: &Window, launch: &Launch) -> Binding {
        let windows = Vec::from_iter(launch.arguments.iter().filter_map(|it| match it {
            Argument::Window(window) if window.allocation == own.allocation => Some(window),
            Argument::Window(_) | Argument::Bits(_) | Argument::Pointer(_) | Argument::Local(_) => {
                None
            }
        }));
        let (allocation, bytes) = (own.allocation, joined(own, &windows));
        let known =
            bound.objects.iter().find(|it| (it.allocation, &it.bytes) == (allocation, &bytes));
        let index = match known.map(|it| it.storage) {
            Some(Storage::Buffer(BufferId(index))) => index,
            Some(Storage::Variable(_)) | None => {
                let index = bound.add_buffer(name, bytes.end - bytes.start, BufferState::Live);
                // An access does not say through which of several windows it goes.
                let mut sharers = windows.iter().filter(|it| bytes.contains(&it.bytes.start));
                let ban = own.ban.as_ref().filter(|_| sharers.all(|it| it.ban == own.ban));
                let bans = ban.into_iter().chain(&self.memory[allocation].bans).map(|it| {
                    let [start, end] =
                        [it.bytes.start, it.bytes.end].map(|at| at.saturating_sub(bytes.start));
                    Ban { bytes: start..end, ..it.clone() }
                });
                let (storage, bans) = (Storage::Buffer(BufferId(index)), bans.collect());
                let (host_bytes, bytes) = (self.host_bytes(allocation, &bytes), bytes.clone());
                bound.objects.push(Object {
                    storage,
                    allocation,
                    bytes,
                    is_window: true,
                    bans,
                    host_bytes,
                });
                index
            }
        };
        let (buffer, offset) = (&mut bound.setup.buffers[index], own.bytes.start - bytes.start);
        buffer.image = buffer.image.or(own.image.filter(|_| offset == 0));
        Binding::Buffer { index, offset }
    }
}
