//! Asks a script as C-Reduce does: in a folder of its own, with the candidate under the input's name.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use kp_files::includes::Headers;
use kp_files::{folder_of, under};
use kp_formats::clsmith::Header;

use super::signature::Signature;
use super::{NoBug, Sighting};
use crate::{Candidate, Job, Sizes};

/// Of a script that fails, this many of its last lines are shown.
const LINES_SHOWN: usize = 5;

/// A shell's exit status for a command that cannot be executed, and for one that is not found.
const CANNOT_RUN: [i32; 2] = [126, 127];

/// Makes the candidate's folder under `top`, with a copy of each of the user's headers that it
/// includes. They lie as they do around the input, so `#include "../a.h"` works too.
fn furnish(top: &Path, job: &Job, candidate: &Candidate) -> std::io::Result<PathBuf> {
    let mirror = |path: &Path| Ok::<_, std::io::Error>(under(top, &path.canonicalize()?));
    let home = folder_of(&job.source.path);
    let folders: Vec<PathBuf> = std::iter::once(home.to_owned())
        .chain(kp_formats::include_folders(&job.source.flags))
        .collect();
    for (path, bytes) in Headers::of(&candidate.code, home, &folders).found {
        let folder = mirror(folder_of(&path))?;
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(path.file_name().unwrap_or_default()), bytes)?;
    }
    let folder = mirror(home)?;
    std::fs::create_dir_all(&folder).map(|()| folder)
}

pub fn run(job: &Job, command: &str, candidate: &Candidate) -> Result<Sighting, NoBug> {
    let cannot = |error: &dyn std::error::Error| NoBug::CannotRun(error.to_string());
    let top = tempfile::Builder::new().prefix("kernelproof-").tempdir().map_err(|e| cannot(&e))?;
    let folder = furnish(top.path(), job, candidate).map_err(|error| cannot(&error))?;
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
    std::fs::write(folder.join(name), text).map_err(|error| cannot(&error))?;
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
            let ending = format!("ends with {}{saying}", output.status);
            Err(match output.status.code() {
                Some(code) if CANNOT_RUN.contains(&code) => {
                    NoBug::CannotRun(format!("it {ending}"))
                }
                _ => NoBug::Seen(format!("the test {ending}")),
            })
        }
        Err(kp_child::Error::Timeout) => Err(NoBug::Seen(format!(
            "the test is still running after {:?}; see --timeout",
            job.limit
        ))),
        Err(error) => Err(cannot(&error)),
    }
}
