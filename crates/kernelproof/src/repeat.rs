//! The whole `kernelproof run` command that shows a defect again.
//!
//! A finding brings the flags of its launch. This adds what depends on the invocation: the input's
//! name, its compiler flags and the witness file.

use std::path::PathBuf;

use kp_cache::{Store, digest};
use kp_child::shell;
use kp_project::Input;
use kp_report::{Outcome, Replay, Reproducer, SavedWitness, Verdict};

use crate::flags::language_flag;
use crate::input::Origin;

const MAX_WITNESS_BYTES: u64 = 64 << 20;

pub struct Repeater {
    /// The flags that are the same for all results.
    shared: Vec<String>,
    witnesses: Option<Store>,
}

impl Repeater {
    pub fn new(shared: Vec<String>, cache_folder: Option<PathBuf>) -> Self {
        let store = |folder: PathBuf| Store::new(folder.join("witnesses"), MAX_WITNESS_BYTES);
        Self { shared, witnesses: cache_folder.map(store) }
    }

    /// Turns each finding's `replay` into its `repeat`.
    pub fn complete(&self, outcome: &mut Outcome, origin: &Origin) {
        let Verdict::Fail(evidence) = &mut outcome.verdict else { return };
        let mut start = vec![shell::operand(&origin.file)];
        start.extend(origin.entry.map(|entry| format!("--entry={entry}")));
        let Input { flags, language, .. } = &*origin.input;
        start.extend((!flags.is_empty()).then(|| format!("--clang-opt={}", shell::join(flags))));
        // The user's own `--language` comes later, and wins.
        start.extend(language.map(language_flag));
        start.extend_from_slice(&self.shared);
        for finding in evidence.findings_mut() {
            let Some(Replay { flags, needs_witness }) = finding.replay.take() else { continue };
            let Some(Reproducer::Launch(witness)) = &mut finding.witness else { continue };
            witness.entry = origin.entry;
            let mut words = [start.clone(), flags].concat();
            if needs_witness {
                let file = self.save(witness).unwrap_or_else(|error| {
                    finding.notes.push(format!(
                        "the witness could not be saved ({error}); write the report to REPORT with \
                         --format json"
                    ));
                    "REPORT".to_owned()
                });
                words.extend(["--witness".to_owned(), shell::operand(&file)]);
            }
            finding.repeat = Some(format!("kernelproof run {}", shell::hint(&words)));
        }
    }

    fn save(&self, witness: &SavedWitness) -> std::io::Result<String> {
        let store = self.witnesses.as_ref().ok_or(std::io::Error::other("no cache folder"))?;
        let text = serde_json::to_string_pretty(witness)? + "\n";
        Ok(store.write(digest(&text), &text)?.display().to_string())
    }

    pub fn finish(&self) {
        self.witnesses.iter().for_each(Store::trim);
    }
}
