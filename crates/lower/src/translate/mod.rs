//! Translates the kernels of an LLVM module, and all that they reach, into scalar IR.

mod address;
mod call;
mod components;
mod control;
mod first_member;
mod function;
mod globals;
mod kernel;
mod memory;
mod scalar;
mod wide;

use std::time::Instant;

use kp_build::Program;
use kp_ir::{FunctionId, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::debug::{Places, SourceTypes};
use crate::{Error, Options, llvm};

/// A kernel that another calls is a plain function there, so it is translated once for each role.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    /// What a launch starts: it takes the kernel's flattened parameters.
    Entry,
    /// The body that clang 21 splits from an OpenCL kernel, as its entry calls it.
    KernelBody,
    Callee,
    /// What a library's own kernel calls.
    LibraryCallee,
}

/// What the functions of a module share while they are translated.
struct Unit<'m, 't> {
    source: &'m llvm::Module<'t>,
    options: &'m Options,
    types: SourceTypes<'m, 't>,
    places: Places,
    functions: PrimaryMap<FunctionId, (&'t str, Role)>,
    function_ids: FxHashMap<(&'t str, Role), FunctionId>,
    /// The possible targets of indirect calls, once one was met.
    indirect_targets: Option<Vec<call::Target<'t>>>,
    globals: globals::Globals<'t>,
}

pub fn program<'m, 't>(
    source: &'m llvm::Module<'t>,
    options: &'m Options,
) -> Result<(Program, SourceTypes<'m, 't>), Error> {
    let mut unit = Unit {
        source,
        options,
        types: SourceTypes::new(source),
        places: Places::new(&options.library_folders),
        functions: PrimaryMap::new(),
        function_ids: FxHashMap::default(),
        indirect_targets: None,
        globals: globals::Globals::default(),
    };
    source.kernels().for_each(|symbol| _ = unit.function(symbol, Role::Entry));
    let (mut bodies, mut kernels) = (PrimaryMap::new(), Vec::new());
    while let Some(&(symbol, role)) = unit.functions.get(bodies.next_key()) {
        if Instant::now() >= options.deadline {
            return Err(Error::Timeout);
        }
        let parsed = source.function(symbol)?;
        let mut translator = function::Translator::new(&mut unit, symbol, &parsed, role)?;
        if role == Role::Entry {
            kernels.push(translator.kernel(symbol, bodies.next_key())?);
        } else {
            translator.receive_arguments();
        }
        bodies.push(translator.body()?);
    }
    let variables = source.items().filter(|it| options.keeps_variables && !it.is_function);
    for name in std::collections::BTreeSet::from_iter(variables.map(|it| it.name)) {
        if source.variable(name).is_some_and(|it| it.is_ok_and(|it| matches!(it.space, 1 | 4))) {
            unit.address_of(name)?;
        }
    }
    unit.initialize_globals()?;
    let member_pointers = unit.member_pointers();
    let Unit { globals, places, types, .. } = unit;
    let (target, globals, places) = (options.target, globals.defined, places.table);
    Ok((Program { target, bodies, globals, member_pointers, kernels, places }, types))
}

impl<'t> Unit<'_, 't> {
    /// Queues the function, if it is new.
    fn function(&mut self, symbol: &'t str, role: Role) -> FunctionId {
        let key = (symbol, role);
        *self.function_ids.entry(key).or_insert_with(|| self.functions.push(key))
    }
}

/// Why an instruction was not translated.
enum Failure {
    /// It becomes an `Op::Unmodelled`.
    Unsupported(crate::Unsupported),
    Fatal(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<crate::Unsupported> for Failure {
    fn from(reason: crate::Unsupported) -> Self {
        Self::Unsupported(reason)
    }
}

fn unsupported<T>(what: impl Into<String>) -> Result<T, Failure> {
    Err(crate::Unsupported(what.into()).into())
}

fn malformed(what: &str) -> Error {
    Error::Malformed(what.into())
}
