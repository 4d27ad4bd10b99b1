//! Results and findings, and their renderings.

mod assumption;
mod cause;
mod excerpt;
mod finding;
mod host;
mod json;
mod junit;
mod premise;
mod python;
mod reason;
mod requirement;
mod result;
mod sarif;
mod shard;
mod text;
mod undetermined;
mod unproved;
mod witness;

pub use assumption::*;
pub use cause::Cause;
pub use finding::*;
pub use host::{Gap, Limit, Loss};
pub use json::{ReadError, rounded};
pub use premise::Premise;
pub use python::python_tuple;
pub use reason::*;
pub use requirement::{Reach, Requirement, Unit};
pub use result::*;
pub use shard::*;
pub use text::{Text, one_line, printable};
pub use undetermined::*;
pub use unproved::*;
pub use witness::*;
