//! The memory of a launch: objects, the bytes in them, and what those bytes start as.

mod addresses;
mod block;
mod object;
mod pattern;
mod plane;
mod provenance;
mod residence;
mod shared;

pub use addresses::NarrowAddresses;
pub use block::Block;
pub use object::{Blueprint, Object, ObjectId, Taint, all_bits};
pub use pattern::{Background, Pattern, garbage};
pub use plane::{Piece, Plane};
pub use provenance::Provenance;
pub use residence::Residence;
pub use shared::SharedMemory;
