//! The folder of a campaign: the bugs in it, and how far each seed and shard has come.
//!
//! Each bug and each campaign has a record of its own under `state`, and every write replaces a whole
//! file. So a kill at any time loses only the work in hand, and shards can share the folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kp_files::write_whole;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::exhibit::Exhibit;
use crate::identity::{Constructs, Identity};
use crate::{Campaign, Error, Summary, bench};

const STATE: &str = "state";
const BUG_PREFIX: &str = "bug-";
/// After so many batches in a row with nothing to test, no more will have anything.
const MAX_IDLE_BATCHES: u32 = 200;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Those that ran on the device.
    pub tests: u64,
    /// Those that would have shown a known bug, and were left out.
    pub avoided: u64,
    /// Those that the executor did not accept, or that did not fit the device.
    pub void: u64,
    /// Failures that did not show again in a fresh process.
    pub unconfirmed: u64,
}

/// A distinct bug.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The kernel, by its name in the folder.
    pub file: String,
    pub device: String,
    /// Lines that say what was expected, and what was observed.
    pub evidence: Vec<String>,
    /// The flags that `run` needs to show it, after the file.
    pub flags: Vec<String>,
    identity: Identity,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    device: String,
    /// All of the shard's batches before this one are done.
    next: u64,
    tally: Tally,
}

pub struct Ledger {
    folder: PathBuf,
    progress_file: PathBuf,
    progress: Progress,
    /// The rounds that workers have in hand, and the next to give out. A shard has one batch in each round.
    in_hand: BTreeSet<u64>,
    next: u64,
    last: u64,
    idle_batches: u32,
    findings: Vec<Finding>,
}

impl Finding {
    /// As `reduce --bug` takes it.
    pub fn kind(&self) -> kp_reduce::Bug {
        self.identity.bug
    }

    pub fn title(&self) -> String {
        self.identity.title()
    }

    fn record_file(&self) -> String {
        format!("{BUG_PREFIX}{}.json", self.file)
    }
}

fn fault(path: &Path) -> impl Fn(&dyn std::fmt::Display) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause: cause.to_string() }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let bytes =
        kp_files::read_bytes(path, kp_files::MAX_TEXT_BYTES).map_err(|it| fault(path)(&it))?;
    serde_json::from_slice(&bytes)
        .map_err(|it| fault(path)(&format_args!("{it}; remove the file to go on")))
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    write_whole(path, bytes).map_err(|it| fault(path)(&it))
}

fn store(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    write(path, &serde_json::to_vec_pretty(value).map_err(|it| fault(path)(&it))?)
}

impl Ledger {
    pub fn open(campaign: &Campaign) -> Result<Self, Error> {
        let Campaign { folder, seed, shard: (index, count), .. } = campaign;
        let state = folder.join(STATE);
        std::fs::create_dir_all(&state).map_err(|it| fault(folder)(&it))?;
        let progress_file = state.join(format!("seed-{seed}-shard-{index}-of-{count}.json"));
        let progress = match progress_file.exists() {
            true => read(&progress_file)?,
            false => Progress { device: campaign.device.to_string(), ..Progress::default() },
        };
        let mut ledger = Self {
            folder: folder.clone(),
            progress_file,
            in_hand: BTreeSet::new(),
            next: progress.next,
            last: progress.next.saturating_add(campaign.max_batches),
            progress,
            idle_batches: 0,
            findings: Vec::new(),
        };
        ledger.refresh()?;
        let known = ledger.findings.iter().map(|it| &it.device);
        let is_other = |device: &&String| **device != campaign.device.to_string();
        let other = known.chain([&ledger.progress.device]).find(is_other).cloned();
        match other {
            Some(device) => Err(Error::OtherDevice { folder: folder.clone(), device }),
            None => Ok(ledger),
        }
    }

    /// Reads the bugs again, since another shard may have added some. One whose kernel the user has
    /// removed is forgotten, and so is looked for anew.
    fn refresh(&mut self) -> Result<(), Error> {
        let state = self.folder.join(STATE);
        let entries = std::fs::read_dir(&state).map_err(|it| fault(&state)(&it))?.flatten();
        let records =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(BUG_PREFIX));
        self.findings = records.map(|entry| read(&entry.path())).collect::<Result<_, _>>()?;
        self.findings.retain(|finding| self.folder.join(&finding.file).is_file());
        self.findings.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(())
    }

    /// The round of the next batch to test, if any is left.
    pub fn take_round(&mut self) -> Result<Option<u64>, Error> {
        if self.next >= self.last || self.idle_batches >= MAX_IDLE_BATCHES {
            return Ok(None);
        }
        self.refresh()?;
        self.in_hand.insert(self.next);
        self.next += 1;
        Ok(Some(self.next - 1))
    }

    /// Counts what a worker did. A round that is not `done` is taken again by the next run.
    pub fn close_round(&mut self, round: u64, done: bool, counted: Tally) -> Result<(), Error> {
        if done {
            self.in_hand.remove(&round);
        }
        self.idle_batches =
            if counted.tests + counted.void == 0 { self.idle_batches + 1 } else { 0 };
        let Progress { next, tally, .. } = &mut self.progress;
        *next = self.in_hand.first().copied().unwrap_or(self.next);
        tally.tests += counted.tests;
        tally.avoided += counted.avoided;
        tally.void += counted.void;
        tally.unconfirmed += counted.unconfirmed;
        store(&self.progress_file, &self.progress)
    }

    pub fn avoids(&self, test: &Constructs) -> bool {
        self.findings.iter().any(|finding| finding.identity.is_triggered_by(test))
    }

    /// Adds what shows `identity` to the known bug that it is. Returns whether there is one.
    pub fn recognises(&mut self, identity: &Identity) -> Result<bool, Error> {
        self.refresh()?;
        let Some(known) = self.findings.iter_mut().find(|it| it.identity.covers(identity)) else {
            return Ok(false);
        };
        known.identity.absorb(identity.clone());
        store(&self.folder.join(STATE).join(known.record_file()), known).map(|()| true)
    }

    /// Saves a bug under a name that no file has, unless it is a known one.
    pub fn add(
        &mut self,
        campaign: &Campaign,
        identity: Identity,
        exhibit: &Exhibit,
    ) -> Result<Option<Finding>, Error> {
        if self.recognises(&identity)? {
            return Ok(None);
        }
        let (stem, extension) =
            (identity.file_stem(), bench::extension(campaign.device.language()));
        let stems =
            std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let mut names = stems.map(|stem| [extension, "md"].map(|end| format!("{stem}.{end}")));
        let is_free = |names: &[String; 2]| {
            names.iter().all(|it| self.folder.join(it).symlink_metadata().is_err())
        };
        let [file, report] = names.find(is_free).unwrap_or_default();
        let (device, evidence) = (self.progress.device.clone(), exhibit.evidence.clone());
        let finding = Finding { file, device, evidence, flags: exhibit.flags(campaign), identity };
        // A record counts only once its kernel is there, so the kernel comes last.
        store(&self.folder.join(STATE).join(finding.record_file()), &finding)?;
        write(&self.folder.join(report), exhibit.report(campaign, &finding).as_bytes())?;
        write(&self.folder.join(&finding.file), exhibit.text.as_bytes())?;
        self.findings.push(finding.clone());
        Ok(Some(finding))
    }

    pub fn counts(&self) -> (Tally, usize) {
        (self.progress.tally, self.findings.len())
    }

    pub fn summary(&mut self) -> Result<Summary, Error> {
        self.refresh()?;
        let is_exhausted = self.idle_batches >= MAX_IDLE_BATCHES;
        Ok(Summary { findings: self.findings.clone(), tally: self.progress.tally, is_exhausted })
    }
}
