//! Makes a failing test small, and checks that the file which results shows the bug by itself.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use kp_generate::{Program, Test};
use kp_reduce::{Best, Bug, Job, OnDevice, Signature};

use crate::bench::{self, Bench, Symptom, Verdict};
use crate::exhibit::Exhibit;
use crate::identity::{Identity, constructs};
use crate::{Error, Hunt};

/// Tests of one operation that are tried, in one build, for a simpler case of its bug.
const RELATIVES: u64 = 16;
const TIME_TO_REDUCE: Duration = Duration::from_secs(180);
/// The reduction in hand may go on for so long after the campaign's time is up.
const GRACE: Duration = Duration::from_secs(10);
/// A bug that reads memory which nothing wrote does not show every time.
const TRIES_TO_CONFIRM: usize = 4;

pub struct Shrinker<'s, 'b> {
    pub hunt: &'s Hunt<'s>,
    pub bench: &'s mut Bench<'b>,
    pub options: String,
    pub bug: Bug,
}

pub enum Shrunk {
    Bug(Identity, Box<Exhibit>),
    /// What seemed to hang ends within the campaign's limit.
    OnlySlow,
    /// The failure does not show again.
    Gone,
}

/// Keeps each improvement, in case the last does not hold up in a fresh process.
struct History<'h> {
    hunt: &'h Hunt<'h>,
    bug: Bug,
    bests: Vec<Best>,
}

impl Shrinker<'_, '_> {
    /// `tests` are as few as show the bug.
    pub fn shrink(&mut self, mut tests: Vec<Test>, element: usize) -> Result<Shrunk, Error> {
        let language = self.hunt.campaign.device.language();
        if self.bug == Bug::Hang {
            // So far it has only missed a short limit.
            let alone = Program::of(&tests, language);
            let verdict =
                self.bench.confirm(&alone.source, &alone.kernels[0].launch(), &self.options)?;
            if verdict.bug() != Some(Bug::Hang) {
                return Ok(Shrunk::OnlySlow);
            }
        } else if !self.options.is_empty() {
            let options = std::mem::take(&mut self.options);
            if self.symptom(&tests)?.is_none() {
                self.options = options;
            }
        }
        if let [only] = &tests[..]
            && only.is_operation()
            && self.bug != Bug::Hang
        {
            tests = vec![self.simplest(only, element)?];
        }
        let program = Program::of(&tests, language);
        let [kernel] = &program.kernels[..] else { return Ok(Shrunk::Gone) };
        let bests = self.reduce(&program)?;
        let count = bests.len();
        let fallbacks = [count.saturating_sub(1), count / 2, 0];
        for best in
            itertools::Itertools::dedup(fallbacks.into_iter()).filter_map(|it| bests.get(it))
        {
            let Some(exhibit) = Exhibit::of(self.bench, best, kernel, &self.options, self.bug)?
            else {
                continue;
            };
            if let Some(identity) = self.confirm(&exhibit)? {
                return Ok(Shrunk::Bug(identity, Box::new(exhibit)));
            }
        }
        Ok(Shrunk::Gone)
    }

    fn symptom(&mut self, tests: &[Test]) -> Result<Option<Symptom>, Error> {
        let symptom = self.bench.test(tests, &self.options)?.unwrap_or_default();
        Ok(symptom.filter(|symptom| symptom.bug == self.bug))
    }

    /// The shortest test of the same operation that has the bug, if possible with one thread.
    fn simplest(&mut self, test: &Test, element: usize) -> Result<Test, Error> {
        let profile = &self.hunt.plan.profile(&self.options);
        let mut candidates = test.singles(profile, element);
        if self.bug == Bug::WrongCode {
            let relatives = test.relatives(profile, RELATIVES);
            let wrong = self.symptom(&relatives)?.into_iter().flat_map(|it| it.suspects);
            candidates.extend(
                wrong.flat_map(|(position, element)| relatives[position].singles(profile, element)),
            );
            let wrong = self.symptom(&candidates)?.into_iter().flat_map(|it| it.suspects);
            candidates = wrong.map(|(position, _)| candidates[position].clone()).collect();
        }
        candidates.sort_by_cached_key(Test::weight);
        for candidate in candidates.into_iter().take(3) {
            if self.symptom(std::slice::from_ref(&candidate))?.is_some() {
                return Ok(candidate);
            }
        }
        Ok(test.clone())
    }

    fn reduce(&mut self, program: &Program) -> Result<Vec<Best>, Error> {
        let (campaign, source) =
            (self.hunt.campaign, self.bench.source(&program.source, &self.options));
        let (deadline, interrupt) = (
            (Instant::now() + TIME_TO_REDUCE).min(campaign.deadline + GRACE),
            Arc::clone(&campaign.interrupt),
        );
        let target = self.bench.target(&self.options);
        let test = OnDevice {
            bug: self.bug,
            target,
            reference: None,
            tolerance: 0.0,
            keeps_process: true,
        };
        let job = Job {
            toolchain: Arc::clone(&campaign.toolchain),
            source,
            code: program.source.clone().into_bytes(),
            launch: program.kernels[0].launch(),
            header: None,
            test: kp_reduce::Test::Device(Box::new(test)),
            only_launch: false,
            limit: self.bench.short_limit(),
            is_overdue: Box::new(move || {
                Instant::now() > deadline || interrupt.load(Ordering::Relaxed)
            }),
            jobs: 1,
            memory: bench::MEMORY,
        };
        let mut history = History { hunt: self.hunt, bug: self.bug, bests: Vec::new() };
        // However it ends, the history holds what showed the bug.
        let _ = kp_reduce::reduce(&job, &mut history);
        Ok(if self.hunt.is_interrupted() { Vec::new() } else { history.bests })
    }

    /// Runs the file as `run` would read it.
    fn confirm(&mut self, exhibit: &Exhibit) -> Result<Option<Identity>, Error> {
        let language = self.hunt.campaign.device.language();
        let contents = kp_formats::parse(Path::new("exhibit"), &exhibit.text, Some(language));
        let Some(Ok(case)) = contents.ok().and_then(|it| it.entries.into_iter().next()) else {
            return Ok(None);
        };
        for _ in 0..if self.bug == Bug::Hang { 1 } else { TRIES_TO_CONFIRM } {
            let verdict = self.bench.confirm(&exhibit.text, &case.launch, &self.options)?;
            if verdict.bug() == Some(self.bug) {
                let signature = if let Verdict::Failed(_, failure, _) = &verdict {
                    Some(Signature::of(failure))
                } else {
                    None
                };
                return Ok(Some(Identity::new(self.bug, signature, &constructs(&exhibit.code))));
            }
        }
        Ok(None)
    }
}

impl kp_reduce::Observer for History<'_> {
    fn improved(&mut self, best: &Best) -> std::io::Result<()> {
        self.bests.push(best.clone());
        Ok(())
    }

    fn progress(&mut self, _doing: &str, _tally: kp_reduce::Tally) {
        let bytes = self
            .bests
            .last()
            .map_or(String::new(), |it| format!(", at {} bytes", it.candidate.code.len()));
        self.hunt.show(&format!("reducing a case of {}{bytes}", self.bug.name()));
    }

    fn note(&mut self, _text: &str) {}
}
