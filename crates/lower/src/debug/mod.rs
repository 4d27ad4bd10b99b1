//! What clang's debug information says about the source: places, names and types.

mod places;
mod types;

pub use places::Places;
pub use types::{Leaf, SourceTypes, shape_of_layout};
