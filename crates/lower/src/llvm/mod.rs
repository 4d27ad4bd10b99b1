//! A reader for the part of LLVM's assembly language that clang 19 to 22 emits for kernels.
//!
//! The text is indexed by lines once. Types, variables, functions and metadata are parsed when
//! they are asked for, so the thousands that a header brings in cost almost nothing.

mod cursor;
mod function;
mod instruction;
mod metadata;
mod module;
mod operand;
mod syntax;
mod types;

pub use cursor::unescape;
pub use kp_build::Field;
pub use metadata::{Node, NodeId};
pub use module::{Item, Linkage, Module, Purity, symbols};
pub use syntax::*;
pub use types::{Struct, Ty, container};
