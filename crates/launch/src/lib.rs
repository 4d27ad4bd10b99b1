//! Launches: how a user describes one, and the form in which the prover and executor take it.
//!
//! Flags, a file or the host code give a [`Launch`]. Once the program is compiled, [`bind`] joins it
//! to one of the kernels, which gives a [`Setup`] and the [`Output`]s that a run must print or compare.

mod bind;
mod error;
pub mod image;
mod launch;
pub mod npy;
pub mod number;
mod origin;
mod output;
pub mod precondition;
mod setup;
pub mod sim;
pub mod stored;
#[cfg(any(test, feature = "testing"))]
pub mod testing;

pub use bind::{Bound, Purpose, bind, is_named, left_unchecked, pointer_assumption, select};
pub use error::*;
pub use launch::*;
pub use number::{BYTE, from_bytes, parse_scalar, show_scalar};
pub use origin::{Length, Origin};
pub use output::*;
pub use setup::*;
pub use stored::{Cell, Fill, Garbage, Memory, Witness};
