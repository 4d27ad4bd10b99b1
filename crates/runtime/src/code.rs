//! The device code of a program: its kernels and its variables.

use std::cell::OnceCell;
use std::io;
use std::rc::Rc;

use kp_exec::Program;
use kp_ir::analysis::reachable_insts;
use kp_ir::{Cast, GlobalId, Kernel, Module, Op, Space, Target, Type};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use typed_arena::Arena;

use crate::embedded::{self, Built, DeviceCode, HEAD_BYTES, Linked};
use crate::memory::{Kind, Memory};
use crate::places::Place;
use crate::process::Process;

/// The device code of one source, or of those that were linked.
pub struct File<'m> {
    pub module: &'m Module,
    /// Those of its variables.
    pub addresses: FxHashMap<GlobalId, u64>,
}

impl File<'_> {
    /// Gives its variables on the device their first values.
    pub fn initialise(&self, memory: &mut Memory) {
        let Self { module, addresses } = self;
        for (&id, &address) in addresses {
            let Some(start) = &module.globals[id].initializer else { continue };
            let bytes = &mut memory[address].bytes;
            bytes.fill(0);
            crate::memory::patch(bytes, (0, start.bytes.clone()));
            for pointer in &start.pointers {
                let target = addresses
                    .get(&pointer.target)
                    .map_or(0, |it| it.wrapping_add_signed(pointer.offset));
                crate::memory::patch(bytes, (pointer.at as usize, target.to_le_bytes().into()));
            }
        }
    }
}

pub struct DeviceKernel<'m> {
    pub file: usize,
    pub module: &'m Module,
    pub kernel: &'m Kernel,
    pub name: Rc<str>,
    /// An OpenCL kernel has none.
    pub built: Option<Built>,
    /// Those of a Triton kernel, such as "BLOCK=256".
    pub constants: String,
    prepared: OnceCell<Prepared<'m>>,
}

pub struct Prepared<'m> {
    pub program: Program<'m>,
    /// It may reach buffers that no argument points into.
    pub finds_pointers: bool,
    pub waits_for_grid: bool,
    pub reads_textures: bool,
    pub reads_clock: bool,
    /// With it, the kernel may hand data to the host through a flag.
    pub has_fence: bool,
    pub static_shared_bytes: u64,
}

impl<'m> DeviceKernel<'m> {
    pub fn prepared(&self) -> &Prepared<'m> {
        let Self { module, kernel, .. } = *self;
        self.prepared.get_or_init(|| {
            let functions = kp_ir::analysis::reachable_functions(module, kernel.function);
            let finds_pointers =
                functions.iter().map(|&id| &module.functions[id]).any(|function| {
                    function.insts().any(|inst| {
                        matches!(
                            inst.op,
                            Op::Load { .. } | Op::Atomic { .. } | Op::Cast(Cast::IntToPtr, _)
                        ) && inst.results.iter().any(|&it| function.type_of(it) == Type::Ptr)
                    })
                });
            let has = |test: fn(&Op) -> bool| {
                reachable_insts(module, kernel.function).any(|it| test(&it.op))
            };
            let program = Program::new(module, kernel);
            let shared = program
                .globals()
                .iter()
                .map(|&id| &module.globals[id])
                .filter(|it| it.space == Space::Local);
            let static_shared_bytes = shared.filter_map(|it| it.size).sum();
            Prepared {
                program,
                finds_pointers,
                waits_for_grid: has(|op| {
                    matches!(op, Op::Barrier { scope: kp_ir::Scope::Device, .. })
                }),
                reads_textures: has(|op| matches!(op, Op::TextureRead(_))),
                has_fence: has(|op| matches!(op, Op::Fence { scope: kp_ir::Scope::Device, .. })),
                reads_clock: has(|op| matches!(op, Op::Clock)),
                static_shared_bytes,
            }
        })
    }
}

/// What clang's code says of a kernel or a variable when the program starts.
pub struct Registration {
    /// The addresses of the source's [`DeviceCode`], and of the program's [`Linked`] if it has one.
    pub code: u64,
    pub linked: u64,
    /// The address by which the host code names it.
    pub handle: u64,
    pub symbol: String,
}

/// A source whose code is loaded.
struct Part {
    file: usize,
    built: Built,
    /// Its place among the parts of a linked file.
    number: Option<usize>,
}

impl Part {
    /// What its file may call `symbol`, with the likelier first.
    fn spellings(&self, symbol: &str) -> Vec<String> {
        let own = self.number.map(|number| Linked::own_symbol(symbol, number));
        own.into_iter().chain([symbol.to_owned()]).collect()
    }
}

pub struct Code<'m> {
    arena: &'m Arena<Module>,
    pub files: Vec<File<'m>>,
    /// These two by the addresses of what is embedded.
    parts: FxHashMap<u64, Rc<Part>>,
    linked: FxHashMap<u64, (usize, Vec<Built>)>,
    /// These two by the host's handles.
    pub kernels: FxHashMap<u64, Rc<DeviceKernel<'m>>>,
    pub variables: FxHashMap<u64, u64>,
}

fn read<T: DeserializeOwned>(process: Process, address: u64) -> io::Result<T> {
    let length = embedded::length(&process.bytes(address, HEAD_BYTES as u64)?)?;
    embedded::extract(&process.bytes(address, length.saturating_add(HEAD_BYTES as u64))?)
}

impl<'m> Code<'m> {
    pub fn new(arena: &'m Arena<Module>) -> Self {
        let (files, parts, linked, kernels, variables) = Default::default();
        Self { arena, files, parts, linked, kernels, variables }
    }

    /// The device is the one that the program was built for.
    pub fn target(&self) -> Target {
        let built = self.files.iter().map(|file| file.module.target).max_by_key(|it| it.arch);
        built.unwrap_or(Target::new(kp_ir::Arch::default_for(kp_ir::Language::Cuda)))
    }

    /// Whether some source was built with `--default-stream per-thread`.
    pub fn has_per_thread_default(&self) -> bool {
        let mut flags = self.parts.values().flat_map(|part| &part.built.flags);
        flags.any(|it| it.starts_with(crate::PER_THREAD_FLAG))
    }

    /// Gives the index of its file.
    pub fn add_module(&mut self, module: Module, memory: &mut Memory) -> io::Result<usize> {
        let (module, mut addresses) = (&*self.arena.alloc(module), FxHashMap::default());
        for (id, variable) in module.globals.iter().filter(|it| it.1.space != Space::Local) {
            let place = Place::new(kp_compile::place_of(module, variable.loc));
            let allocation = memory.allocate(variable.size.unwrap_or(0), Kind::Variable, &place);
            let allocation = allocation.ok_or(io::ErrorKind::OutOfMemory)?;
            allocation.name = Some(variable.name.clone());
            addresses.insert(id, allocation.address);
        }
        let file = File { module, addresses };
        file.initialise(memory);
        self.files.push(file);
        Ok(self.files.len() - 1)
    }

    fn load(
        &mut self,
        new: &Registration,
        process: Process,
        memory: &mut Memory,
    ) -> io::Result<Rc<Part>> {
        if let Some(part) = self.parts.get(&new.code) {
            return Ok(part.clone());
        }
        if new.linked != 0 && !self.linked.contains_key(&new.linked) {
            let Linked { parts, module } = read(process, new.linked)?;
            let file = self.add_module(module, memory)?;
            self.linked.insert(new.linked, (file, parts));
        }
        let DeviceCode { built, module, .. } = read(process, new.code)?;
        let linked = self.linked.get(&new.linked).and_then(|(file, parts)| {
            Some((*file, Some(parts.iter().position(|it| *it == built)?)))
        });
        let (file, number) = match linked {
            Some(linked) => linked,
            None => (self.add_module(module, memory)?, None),
        };
        Ok(self.parts.entry(new.code).or_insert(Rc::new(Part { file, built, number })).clone())
    }

    pub fn kernel(
        &self,
        file: usize,
        kernel: &'m Kernel,
        built: Option<Built>,
    ) -> Rc<DeviceKernel<'m>> {
        let (module, name) = (self.files[file].module, kernel.name.as_str().into());
        Rc::new(DeviceKernel {
            file,
            module,
            kernel,
            name,
            built,
            constants: String::new(),
            prepared: OnceCell::new(),
        })
    }

    pub fn add_kernel(
        &mut self,
        new: &Registration,
        process: Process,
        memory: &mut Memory,
    ) -> io::Result<()> {
        let part = self.load(new, process, memory)?;
        let kernels = &self.files[part.file].module.kernels;
        let find = |symbol: String| kernels.iter().find(|it| it.symbol == symbol);
        if let Some(kernel) = part.spellings(&new.symbol).into_iter().find_map(find) {
            let kernel = self.kernel(part.file, kernel, Some(part.built.clone()));
            self.kernels.entry(new.handle).or_insert(kernel);
        }
        Ok(())
    }

    /// The file that has a variable or a texture reference, and its id there.
    pub fn find_variable(
        &mut self,
        new: &Registration,
        process: Process,
        memory: &mut Memory,
    ) -> io::Result<Option<(usize, GlobalId)>> {
        let part = self.load(new, process, memory)?;
        let globals = &self.files[part.file].module.globals;
        let find = |symbol: String| globals.iter().find(|it| it.1.symbol == symbol);
        Ok(part.spellings(&new.symbol).into_iter().find_map(find).map(|(id, _)| (part.file, id)))
    }

    /// A managed variable moves to the host's stand-in for it.
    pub fn add_variable(
        &mut self,
        new: &Registration,
        is_managed: bool,
        process: Process,
        memory: &mut Memory,
    ) -> io::Result<()> {
        let found = self.find_variable(new, process, memory)?;
        let Some(address) = found.and_then(|(file, id)| self.files[file].addresses.get_mut(&id))
        else {
            return Ok(());
        };
        if is_managed && *address != new.handle {
            let old = &memory[*address];
            process.write(new.handle, &old.bytes)?;
            let (size, name, made) = (old.size, old.name.clone(), old.made.clone());
            memory.add(new.handle, size, Kind::ManagedVariable, &made).name = name;
            *address = new.handle;
        }
        self.variables.entry(new.handle).or_insert(*address);
        Ok(())
    }
}
