//! Checks that a compiled device binary is well formed.
//!
//! [`validate`] takes the bytes of a file. `format` says what they are, the module of that format
//! checks them against the [`Rule`]s, and an `Audit` gathers the faults. No check stops at a fault:
//! it leaves out only what the fault makes unreadable. The crate does no I/O.

mod amd;
mod audit;
mod bytes;
mod compression;
mod elf;
mod format;
mod host;
mod metadata;
mod nvidia;
mod package;
mod rules;
mod spirv;
mod statistics;
mod zebin;

use std::path::Path;

use kp_report::{Outcome, Verdict};

pub use rules::Rule;

use crate::audit::Audit;
use crate::format::Format;

/// The size of the largest file that is checked.
pub const MAX_FILE_BYTES: u64 = 8 << 30;

/// What a file seems to be, when it is no device binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Foreign(&'static str);

impl std::fmt::Display for Foreign {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Foreign {}

/// How much of the statistics an outcome has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Its `output` has a line for each target.
    Summary,
    /// That has a line for each member and kernel.
    Text,
    /// Its `details` have them, and its `output` the summary.
    Json,
}

/// Whether a file of this name is meant as a device binary, however damaged it is.
pub fn has_device_extension(path: &Path) -> bool {
    const EXTENSIONS: [&str; 7] = ["zebin", "hsaco", "co", "hipfb", "cubin", "fatbin", "spv"];
    path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

/// Checks `bytes`, the contents of `file`. The outcome is named for the format.
pub fn validate(file: &str, bytes: &[u8], detail: Detail) -> Result<Outcome, Foreign> {
    let format = Format::of(bytes)?;
    let mut audit = Audit::new(file, bytes.len());
    let statistics = format.check(bytes, &mut audit);
    if let Some(foreign) =
        format.when_empty().filter(|_| !statistics.has_members() && audit.is_blank())
    {
        return Err(foreign);
    }
    let mut outcome = audit.into_outcome(format.name());
    let validity = match outcome.verdict {
        Verdict::Pass => "valid",
        Verdict::Fail(_) => "invalid",
        _ => "not fully checked",
    };
    let heading = format!("{}: {validity} ", kp_report::one_line(file));
    outcome.output = Some(match detail {
        Detail::Text => heading + &statistics.to_text(),
        Detail::Summary | Detail::Json => heading + &statistics.to_summary(),
    });
    if detail == Detail::Json {
        outcome.details = statistics.into_json();
    }
    Ok(outcome)
}
