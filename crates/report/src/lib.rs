//! Results and findings, and their renderings.

mod excerpt;
mod finding;
mod json;
mod junit;
mod result;
mod sarif;
mod shard;
mod text;
mod undetermined;

pub use finding::*;
pub use json::{ReadError, rounded};
pub use result::*;
pub use shard::*;
pub use text::{Text, one_line, printable};
pub use undetermined::*;
