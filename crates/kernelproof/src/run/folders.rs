//! Finds the files in a folder that `run` can take.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use walkdir::WalkDir;

/// Replaces each folder by the files under it that give a launch. With `takes_sources`, flags give
/// one, so every kernel source counts.
pub fn expand(paths: &[PathBuf], takes_sources: bool) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown) {
            let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
            files.extend(
                Some(entry.into_path()).filter(|it| it.is_file() && is_wanted(it, takes_sources)),
            );
        }
        ensure!(
            files.len() > before,
            "{} holds no launch: no capture, .sim file, piglit test or CLSmith kernel; for plain \
             kernels, give the launch with flags",
            path.display()
        );
    }
    Ok(files)
}

fn is_wanted(path: &Path, takes_sources: bool) -> bool {
    let is_launch_file = path.file_name().is_some_and(|name| name == kp_capture::LAUNCH_FILE)
        || path.extension().is_some_and(|it| it == "sim" || it == "program_test");
    is_launch_file
        || kp_formats::language_of(path).is_some()
            && (takes_sources || kp_formats::holds_launch(path))
}
