//! The device code of a program: its kernels and its variables.

use std::cell::OnceCell;
use std::io;
use std::rc::Rc;

use kp_exec::Program;
use kp_ir::analysis::reachable_insts;
use kp_ir::{Cast, GlobalId, Kernel, Module, Op, Space, Target, Type};
use rustc_hash::FxHashMap;
use typed_arena::Arena;

use crate::memory::{Kind, Memory};
use crate::places::Place;
use crate::process::Process;

/// A module as an object file holds it: a mark of this build of kernelproof, a length, and the IR.
pub fn embed(module: &Module) -> Vec<u8> {
    let code = postcard::to_stdvec(module).expect("the IR can be serialised");
    [bytemuck::cast_slice(&[MARK, code.len() as u64]), &code[..]].concat()
}

/// To be changed whenever the serialised IR or the protocol does.
const MARK: u64 = u64::from_le_bytes(*b"kp-ir-01");

/// The device code of one source.
pub struct File<'m> {
    pub module: &'m Module,
    /// Those of its variables.
    pub addresses: FxHashMap<GlobalId, u64>,
}

pub struct DeviceKernel<'m> {
    pub file: usize,
    pub module: &'m Module,
    pub kernel: &'m Kernel,
    pub name: Rc<str>,
    prepared: OnceCell<Prepared<'m>>,
}

pub struct Prepared<'m> {
    pub program: Program<'m>,
    /// It may reach buffers that no argument points into.
    pub finds_pointers: bool,
    pub waits_for_grid: bool,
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
            let waits_for_grid = reachable_insts(module, kernel.function)
                .any(|inst| matches!(inst.op, Op::Barrier { scope: kp_ir::Scope::Device, .. }));
            let program = Program::new(module, kernel);
            let shared = program
                .globals()
                .iter()
                .map(|&id| &module.globals[id])
                .filter(|it| it.space == Space::Local);
            let static_shared_bytes = shared.filter_map(|it| it.size).sum();
            Prepared { program, finds_pointers, waits_for_grid, static_shared_bytes }
        })
    }
}

/// What clang's code says of a kernel or a variable when the program starts.
pub struct Registration {
    /// The address of what [`embed`] gave.
    pub file: u64,
    /// The address by which the host code names it.
    pub handle: u64,
    pub symbol: String,
}

pub struct Code<'m> {
    arena: &'m Arena<Module>,
    pub files: Vec<File<'m>>,
    by_address: FxHashMap<u64, usize>,
    /// These two by the host's handles.
    pub kernels: FxHashMap<u64, Rc<DeviceKernel<'m>>>,
    pub variables: FxHashMap<u64, u64>,
}

impl<'m> Code<'m> {
    pub fn new(arena: &'m Arena<Module>) -> Self {
        let (files, by_address, kernels, variables) = Default::default();
        Self { arena, files, by_address, kernels, variables }
    }

    /// The device is the one that the program was built for.
    pub fn target(&self) -> Target {
        let built = self.files.iter().map(|file| file.module.target).max_by_key(|it| it.arch);
        built.unwrap_or(Target::new(kp_ir::Arch::default_for(kp_ir::Language::Cuda)))
    }

    fn load(&mut self, address: u64, process: Process, memory: &mut Memory) -> io::Result<usize> {
        if let Some(&index) = self.by_address.get(&address) {
            return Ok(index);
        }
        let [mark, length] = process.get::<[u64; 2]>(address)?;
        let stale = || io::Error::other("another version of kernelproof built it; build it again");
        let bytes =
            process.bytes(address + 16, if mark == MARK { length } else { Err(stale())? })?;
        let module = &*self.arena.alloc(postcard::from_bytes(&bytes).map_err(|_| stale())?);
        let mut addresses = FxHashMap::default();
        for (id, variable) in module.globals.iter().filter(|it| it.1.space != Space::Local) {
            let place = Place::new(kp_compile::place_of(module, variable.loc));
            let allocation = memory.allocate(variable.size.unwrap_or(0), Kind::Variable, &place);
            let allocation = allocation.ok_or(io::ErrorKind::OutOfMemory)?;
            allocation.name = Some(variable.name.clone());
            addresses.insert(id, allocation.address);
        }
        for (&id, &address) in &addresses {
            let Some(start) = &module.globals[id].initializer else { continue };
            let bytes = &mut memory[address].bytes;
            crate::memory::patch(bytes, (0, start.bytes.clone()));
            for pointer in &start.pointers {
                let target = addresses
                    .get(&pointer.target)
                    .map_or(0, |it| it.wrapping_add_signed(pointer.offset));
                crate::memory::patch(bytes, (pointer.at as usize, target.to_le_bytes().into()));
            }
        }
        self.files.push(File { module, addresses });
        self.by_address.insert(address, self.files.len() - 1);
        Ok(self.files.len() - 1)
    }

    pub fn add_kernel(
        &mut self,
        new: &Registration,
        process: Process,
        memory: &mut Memory,
    ) -> io::Result<()> {
        let file = self.load(new.file, process, memory)?;
        let module = self.files[file].module;
        if let Some(kernel) = module.kernels.iter().find(|it| it.symbol == new.symbol) {
            let (name, prepared) = (kernel.name.as_str().into(), OnceCell::new());
            let kernel = DeviceKernel { file, module, kernel, name, prepared };
            self.kernels.entry(new.handle).or_insert(Rc::new(kernel));
        }
        Ok(())
    }

    /// A managed variable moves to the host's stand-in for it.
    pub fn add_variable(
        &mut self,
        new: &Registration,
        is_managed: bool,
        process: Process,
        memory: &mut Memory,
    ) -> io::Result<()> {
        let index = self.load(new.file, process, memory)?;
        let File { module, addresses } = &mut self.files[index];
        let Some((_, address)) =
            addresses.iter_mut().find(|it| module.globals[*it.0].symbol == new.symbol)
        else {
            return Ok(());
        };
        if is_managed {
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
