//! Tells whether a candidate shows the bug: the same one, and on a valid program.

mod device;
mod script;
mod signature;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::harness::{Harness, Valid};
use crate::{Best, Candidate, Error, Job, Observer};
pub use device::{Bug, OnDevice, Target};
pub use signature::{Signature, key_line};

/// A bug that shows in this many runs of as many is taken to show always.
const SAMPLES_IF_STEADY: usize = 5;
const SAMPLES: usize = 12;
/// A slow test is sampled less: for so long once the bug has shown, and for so long before.
const TIME_FOR_STEADY: Duration = Duration::from_secs(4);
const TIME_FOR_SHOWING: Duration = Duration::from_secs(20);
/// The chance of missing the bug in a candidate that has it.
const MISS_RATE: f64 = 0.02;
const MAX_TRIES: usize = 16;
/// A bug counts as gone when it fails to show in this many times a candidate's tries.
const TRIES_TO_BE_SURE: usize = 3;

pub enum Test {
    Device(Box<OnDevice>),
    /// A shell command that succeeds if the bug shows.
    Script(String),
}

/// One showing of a bug.
struct Sighting {
    signature: Signature,
    evidence: Vec<String>,
}

/// Why a run gave no sighting.
#[derive(Debug, thiserror::Error)]
enum NoBug {
    #[error("{0}")]
    Seen(String),
    #[error("the test cannot be run: {0}")]
    CannotRun(String),
}

/// Why a candidate is no good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Invalid,
    NotShown,
}

pub struct Oracle<'j> {
    pub job: &'j Job,
    pub harness: Harness<'j>,
    /// What each sighting must match; `None` before the first.
    signature: Option<Signature>,
    /// Runs of one candidate before it counts as free of the bug.
    tries: usize,
    runs: AtomicU64,
    /// Runs since the bug last showed.
    drought: AtomicU64,
    /// Whether the last calibration had time for all its samples.
    pub is_well_sampled: bool,
}

impl<'j> Oracle<'j> {
    pub fn new(job: &'j Job, harness: Harness<'j>) -> Self {
        Self {
            job,
            harness,
            signature: None,
            tries: 1,
            runs: AtomicU64::new(0),
            drought: AtomicU64::new(0),
            is_well_sampled: false,
        }
    }

    pub fn runs(&self) -> u64 {
        self.runs.load(Ordering::Relaxed)
    }

    pub fn drought(&self) -> u64 {
        self.drought.load(Ordering::Relaxed)
    }

    /// Runs a candidate several times, to learn what the bug looks like and how often it shows.
    pub fn calibrate(
        &mut self,
        candidate: &Candidate,
        observer: &mut dyn Observer,
    ) -> Result<Best, Error> {
        let invalid =
            || Error::Unusable("the original does not compile and run twice alike".into());
        let valid = self.harness.check(candidate).ok_or_else(invalid)?;
        let (start, mut sightings, mut misses) = (Instant::now(), Vec::new(), Vec::new());
        loop {
            match self.run(candidate, &valid) {
                Ok(sighting) => sightings.push(sighting),
                Err(why @ NoBug::CannotRun(_)) if sightings.is_empty() => {
                    return Err(Error::Unusable(why.to_string()));
                }
                Err(seen) => misses.push(seen),
            }
            let (samples, time) = match (sightings.is_empty(), misses.is_empty()) {
                (false, true) => (SAMPLES_IF_STEADY, TIME_FOR_STEADY),
                _ => (SAMPLES, TIME_FOR_SHOWING),
            };
            self.is_well_sampled = sightings.len() + misses.len() >= samples;
            if self.is_well_sampled || start.elapsed() > time {
                break;
            }
        }
        let (shown, total) = (sightings.len(), sightings.len() + misses.len());
        let Some(first) = sightings.first() else {
            let runs = if total > 1 { format!(" (tried {total} times)") } else { String::new() };
            return Err(Error::NotShown(format!("{}{runs}", misses.swap_remove(0))));
        };
        let common = self.signature.take().unwrap_or_else(|| first.signature.clone());
        self.signature =
            Some(sightings.iter().fold(common, |common, each| common.and(&each.signature)));
        let tries = (MISS_RATE.ln() / (misses.len() as f64 / total as f64).ln()).ceil() as usize;
        if tries.min(MAX_TRIES) > self.tries {
            self.tries = tries.min(MAX_TRIES);
            observer.note(&format!(
                "the bug shows only sometimes, in {shown} of {total} runs; each candidate gets up to {} tries",
                self.tries
            ));
        }
        Ok(self.best(candidate, valid, sightings.swap_remove(0)))
    }

    pub fn test(&self, candidate: &Candidate) -> Result<Best, Miss> {
        let valid = self.harness.check(candidate).ok_or(Miss::Invalid)?;
        let sighting = self.look(candidate, &valid, self.tries).map_err(|_| Miss::NotShown)?;
        Ok(self.best(candidate, valid, sighting))
    }

    /// Checks that a candidate that has shown the bug still does. If not, says what was seen.
    pub fn confirm(&self, candidate: &Candidate) -> Result<(), String> {
        let valid = self.harness.check(candidate).ok_or("it no longer compiles and runs here")?;
        self.look(candidate, &valid, TRIES_TO_BE_SURE * self.tries).map(drop)
    }

    /// The first sighting of the known bug in so many runs, or else what was seen last.
    fn look(&self, candidate: &Candidate, valid: &Valid, tries: usize) -> Result<Sighting, String> {
        let mut seen = String::new();
        for _ in 0..tries {
            seen = match self.run(candidate, valid) {
                Ok(sighting) if self.signature.iter().any(|s| s.admits(&sighting.signature)) => {
                    self.drought.store(0, Ordering::Relaxed);
                    return Ok(sighting);
                }
                Ok(other) => other.evidence.join("; "),
                Err(seen) => seen.to_string(),
            };
            self.drought.fetch_add(1, Ordering::Relaxed);
        }
        Err(seen)
    }

    /// A sighting, or else what was seen.
    fn run(&self, candidate: &Candidate, valid: &Valid) -> Result<Sighting, NoBug> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        match &self.job.test {
            Test::Script(command) => script::run(self.job, command, candidate),
            Test::Device(test) => test
                .run(self.job, candidate, &self.harness.flags(candidate), valid)
                .map_err(NoBug::Seen),
        }
    }

    fn best(&self, candidate: &Candidate, valid: Valid, sighting: Sighting) -> Best {
        let flags = self.harness.flags(candidate);
        Best {
            candidate: candidate.clone(),
            flags,
            launch: valid.launch,
            evidence: sighting.evidence,
        }
    }
}
