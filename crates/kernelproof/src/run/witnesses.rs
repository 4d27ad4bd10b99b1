//! Reads the value of `--witness`: a saved witness, or a JSON report that holds some.

use std::path::Path;

use anyhow::{Context, ensure};
use kp_files::{MAX_LAUNCH_FILE_BYTES, read_text};
use kp_report::{Report, Reproducer, SavedWitness};
use serde_json::Value;

use crate::input::Item;

/// Each witness, with the file that its report names.
pub struct Witnesses(Vec<(Option<String>, SavedWitness)>);

impl Witnesses {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = read_text(path, MAX_LAUNCH_FILE_BYTES)?;
        Self::parse(&text).with_context(|| format!("{} is no witness or report", path.display()))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        let json: Value = serde_json::from_str(text)?;
        let mut found = Vec::new();
        if json.get("results").is_some() {
            for outcome in Report::from_json(text)?.results {
                for finding in outcome.findings() {
                    if let Some(Reproducer::Launch(saved)) = &finding.witness {
                        found.push((Some(outcome.file.clone()), (**saved).clone()));
                    }
                }
            }
        } else {
            found.push((None, serde_json::from_value(json)?));
        }
        ensure!(!found.is_empty(), "none of its findings has a witness");
        for (_, SavedWitness { format, .. }) in &found {
            ensure!(*format <= SavedWitness::FORMAT, "format {format} needs a later release");
        }
        Ok(Self(found))
    }

    /// The witnesses for `item`. A report about one file serves that file under any name.
    pub fn of<'w>(&'w self, item: &Item) -> Vec<&'w SavedWitness> {
        let one_file = self.0.iter().all(|(file, _)| *file == self.0[0].0);
        let names = [Path::new(&item.origin.file), &item.case.program.path];
        let fits = |(file, saved): &&(Option<String>, SavedWitness)| {
            let kernels = saved.kernel.as_ref().zip(item.case.launch.kernel.as_ref());
            (one_file || file.as_ref().is_some_and(|file| names.contains(&Path::new(file))))
                && saved.entry.zip(item.origin.entry).is_none_or(|(saved, given)| saved == given)
                && (self.0.len() == 1 || kernels.is_none_or(|(saved, given)| saved == given))
        };
        self.0.iter().filter(fits).map(|(_, saved)| saved).collect()
    }
}
