//! Lowers a Triton kernel from Triton's first IR, TTIR, to the kernel IR.
//!
//! A program becomes a group of threads, and a tile one value: [`kp_ir::TileOp`] says how.
//!
//! | Module | Its job |
//! |---|---|
//! | `syntax` | Reads TTIR's text into operations, whatever they mean |
//! | `flow` | Finds the integers that make addresses, and the tensor that each pointer leads into |
//! | `lower` | Gives each operation its meaning |

mod flow;
mod lower;
mod syntax;

use std::time::Instant;

use kp_ir::{Arch, Module, Shape};

/// The most bytes of TTIR.
pub const MAX_BYTES: usize = 64 << 20;

/// One of the values that a kernel is passed. TTIR has no parameter for a `tl.constexpr`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub name: String,
    /// For a tensor, its number of dimensions.
    pub rank: usize,
    /// For a tensor that lacks some bytes of its buffer: how many levels describe its cells, as
    /// [`kp_ir::TileOp::CheckCell`] takes them.
    pub levels: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("line {line} of the kernel's TTIR: {cause}")]
    Malformed { line: u32, cause: String },
    /// It is at this line of this Python file.
    #[error("{file}:{line}: {what} has no model")]
    Unmodelled { file: String, line: u32, what: String },
    #[error("the kernel's TTIR has more than {limit} {of}")]
    TooLarge { limit: usize, of: &'static str },
    #[error("the kernel's TTIR could not be lowered: {0}")]
    Unfinished(String),
}

/// The module has one kernel, whose `required_local_size` is the size of a program.
///
/// The kernel's parameters are first `parameters`. Then, for each of those in turn, come pairs of
/// an `I64` size and stride: one pair for each dimension, and one for each level.
pub fn lower(
    ttir: &str,
    parameters: &[Parameter],
    arch: Arch,
    deadline: Instant,
) -> Result<Module, Error> {
    if ttir.len() > MAX_BYTES {
        return Err(Error::TooLarge { limit: MAX_BYTES, of: "bytes" });
    }
    let program = lower::program(&syntax::parse(ttir)?, parameters, arch)?;
    program.finish(&|_| None, deadline).map_err(|error| Error::Unfinished(error.to_string()))
}

/// Whether a pointer parameter is to integers or booleans. Some floats are held as integers too,
/// but those have no sign.
pub fn holds_integers(shape: &Shape) -> bool {
    shape.scalar.is_some_and(|it| it.signed)
}

/// The number of the kernel's parameters in `ttir`.
pub fn parameter_count(ttir: &str) -> Result<usize, Error> {
    Ok(syntax::parse(ttir)?.kernel()?.entry_params().len())
}
