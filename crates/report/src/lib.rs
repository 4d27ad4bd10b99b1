//! Results and findings, and their renderings.

mod finding;
mod result;

pub use finding::*;
pub use result::*;
