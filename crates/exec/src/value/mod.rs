//! Values over the lanes of a group, and the operations on them that need nothing else.

mod arithmetic;
pub mod pointer;
mod row;
mod taint;
pub mod tile;
mod undefined;

pub use arithmetic::{binary, cast, compare, fused_multiply_add, math, offset, select, unary};
pub use row::{Row, vectorised};
pub use taint::{Cause, Column};
pub use undefined::Undefined;
