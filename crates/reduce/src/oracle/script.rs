//! Asks a script as C-Reduce does: in a folder of its own, with the candidate under the input's name.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use kp_formats::clsmith::Header;

use super::Sighting;
use super::signature::Signature;
use crate::{Candidate, Job, Sizes};

/// Of a script that fails, this many of its last lines are shown.
const LINES_SHOWN: usize = 5;

pub fn run(job: &Job, command: &str, candidate: &Candidate) -> Result<Sighting, String> {
    let cannot = |error: &dyn std::error::Error| format!("the test cannot be run: {error}");
    let folder =
        tempfile::Builder::new().prefix("kernelproof-").tempdir().map_err(|e| cannot(&e))?;
    let name = Path::new(".").join(job.source.path.file_name().unwrap_or_default());
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(command).arg("sh").arg(&name).current_dir(&folder);
    let mut first_line = String::new();
    if let Some(Sizes { global, local }) = candidate.sizes.clone() {
        let list = |sizes: &[u64]| sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
        shell
            .env("KERNELPROOF_GLOBAL_SIZE", list(&global))
            .env("KERNELPROOF_LOCAL_SIZE", list(&local));
        if let Some(header) = &job.header {
            first_line = format!("{}\n", Header { global, local, ..header.clone() });
        }
    }
    let text = [first_line.as_bytes(), &candidate.code].concat();
    std::fs::write(folder.path().join(name), text).map_err(|error| cannot(&error))?;
    match kp_child::run(&mut shell, &[], Instant::now() + job.limit) {
        Ok(output) if output.status.success() => {
            Ok(Sighting { signature: Signature::default(), evidence: Vec::new() })
        }
        Ok(output) => {
            let said =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let lines: Vec<&str> = said.lines().collect();
            let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
            let saying = if last.is_empty() { last } else { format!(", saying: {last}") };
            Err(format!("the test ends with {}{saying}", output.status))
        }
        Err(kp_child::Error::Timeout) => {
            Err(format!("the test is still running after {:?}; see --timeout", job.limit))
        }
        Err(error) => Err(cannot(&error)),
    }
}
