//! Results and findings, and their renderings.

mod excerpt;
mod finding;
mod json;
mod result;
mod text;

pub use finding::*;
pub use json::ReadError;
pub use result::*;
pub use text::Text;
