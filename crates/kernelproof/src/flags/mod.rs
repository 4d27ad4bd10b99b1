//! The flags that `verify`, `run` and `reduce` share.

mod checks;
mod compile;
mod ignored;
mod launch;
mod project;
mod work;

pub use checks::CheckFlags;
pub use compile::{CompileFlags, language_flag};
pub use ignored::IgnoredFlags;
pub use launch::LaunchFlags;
pub use project::ProjectFlags;
pub use work::{Share, WorkFlags, seconds};

/// Splits `NAME=VALUE`.
pub fn assignment<T>(text: &str) -> Result<(String, T), String>
where
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => {
            Ok((name.trim().to_owned(), value.trim().parse().map_err(|why| format!("{why}"))?))
        }
        _ => Err("expected a name, `=` and a value".to_owned()),
    }
}
