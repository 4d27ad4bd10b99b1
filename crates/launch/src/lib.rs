//! Launches: how a user describes one, and the form in which the prover and executor take it.

mod setup;
mod witness;

pub use setup::*;
pub use witness::*;
