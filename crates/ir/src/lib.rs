//! The kernel IR: what the front end produces, and the prover and the executor consume.
//!
//! A [`Module`] holds functions, the variables that live outside them, and the [`Kernel`]s that
//! can be launched. Everything is addressed by typed handles into arenas, and analyses are side
//! tables keyed by those handles.
//!
//! **Values are scalars.** Vectors and structs are split into their elements on the way in, so an
//! instruction, a function or a block may have several results or parameters. A memory access
//! keeps its width: loading a `float4` is one [`Op::Load`] with four results. The bits of a value
//! are kept zero-extended in a `u64`, and [`eval`] is the one definition of each operation on them.
//!
//! **Functions are in SSA form** with block parameters in place of phi nodes. Constants and the
//! addresses of variables are values that no instruction defines. Every block is reachable. The
//! control flow may be irreducible, and calls may be recursive.
//!
//! **A pointer is an object and a byte offset.** Objects are buffers, [`Global`]s and a function's
//! [`Slot`]s. The address space belongs to the object, so casts between spaces do not appear.
//! [`Op::Offset`] never changes the object. A pointer whose bits are zero is null.
//!
//! **Nothing is dropped.** What the IR cannot express is an [`Op::Unmodelled`], which says whether
//! it can touch memory or synchronise.
//!
//! [`validate`] checks a module once, after lowering; all other code trusts it.

pub mod analysis;
mod effects;
pub mod eval;
pub mod expr;
pub mod format;
mod function;
mod kernel;
mod math;
mod matrix;
mod module;
mod op;
mod pipeline;
mod print;
mod scalar;
mod target;
mod tile;
mod validate;

pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
pub use effects::*;
pub use function::*;
pub use kernel::*;
pub use math::*;
pub use matrix::*;
pub use module::*;
pub use op::*;
pub use pipeline::*;
pub use scalar::*;
pub use target::*;
pub use tile::*;
pub use validate::{Invalid, validate};

/// Declares a typed index into an arena, which prints with the given prefix.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    };
}
pub(crate) use handle;
