//! Turns the LLVM assembly that clang emits, before any optimisation, into the kernel IR.
//!
//! - [`llvm`] reads the text, and only the parts that a kernel reaches.
//! - [`translate`] turns each function into scalar IR, with every variable still in memory.
//!   [`builtins`] and [`ptx`] expand library calls and inline assembly on the way.
//! - [`kp_build`] then inlines calls, moves variables into registers, and checks array members.
//!
//! LLVM's own passes are of no use here: they may delete or invent the very accesses, overflows
//! and uninitialised reads that the tools look for. Loading its library would also cost about as
//! much as running clang does.

mod builtins;
mod debug;
pub mod llvm;
mod ptx;
mod translate;

use std::sync::Arc;
use std::time::Instant;

use kp_ir::{Module, Target};

/// Gives the contents of a file that the debug information names.
pub type SourceText = Arc<dyn Fn(&str) -> Option<Vec<u8>> + Send + Sync>;

/// What the assembly does not say about itself.
#[derive(Clone)]
pub struct Options {
    /// Its size of warp holds unless a kernel requires another size of sub-group.
    pub target: Target,
    /// Code from files under these folders is reported at the line that uses it.
    pub library_folders: Vec<String>,
    pub source_text: SourceText,
    pub deadline: Instant,
    /// Also the `__device__` and `__constant__` variables that no kernel uses.
    pub keeps_variables: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read clang's output: {0}")]
    Malformed(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("ran out of time")]
    Timeout,
    #[error(transparent)]
    Invalid(#[from] kp_ir::Invalid),
}

impl From<kp_build::Error> for Error {
    fn from(error: kp_build::Error) -> Self {
        match error {
            kp_build::Error::Timeout => Self::Timeout,
            kp_build::Error::Invalid(invalid) => Self::Invalid(invalid),
        }
    }
}

/// Why a construct has no model, in words for a report. It becomes an `Op::Unmodelled`.
#[derive(Debug)]
struct Unsupported(String);

/// Recurses as deeply as types nest and as functions call each other, within fixed limits.
pub fn lower(assembly: &str, options: &Options) -> Result<Module, Error> {
    let source = llvm::Module::index(assembly, options.target.pointer_bits)?;
    let required = source.kernels().filter_map(|kernel| source.required_sub_group_size(kernel));
    let mut usable = required.filter(|&size| size.is_power_of_two() && size <= 64);
    let warp_size = usable.next().unwrap_or(options.target.warp_size);
    let options = &Options { target: Target { warp_size, ..options.target }, ..options.clone() };
    let (program, types) = translate::program(&source, options)?;
    Ok(program.finish(&|member| types.member_name(member), options.deadline)?)
}
