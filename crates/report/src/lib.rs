//! Results and findings, and their renderings.

mod excerpt;
mod finding;
mod json;
mod junit;
mod premise;
mod result;
mod sarif;
mod shard;
mod text;
mod undetermined;
mod unproved;

pub use finding::*;
pub use json::{ReadError, rounded};
pub use premise::Premise;
pub use result::*;
pub use shard::*;
pub use text::{Text, one_line, printable};
pub use undetermined::*;
pub use unproved::*;
