//! Keeps the best candidate, and decides what to try next.

mod groups;
mod pool;

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::oracle::{Miss, Oracle};
use crate::passes::{Odds, PASSES};
use crate::syntax::{self, Class};
use crate::{Best, Candidate, Error, Observer, Sizes, Tally, expand, grid};
use pool::Pool;

/// In a source above this weight, a large cut is worth a fresh start with the cheapest passes.
const LARGE: usize = 4000;
/// After this many runs in a row without the bug, the driver or the script is in doubt.
const LONG_DROUGHT: u64 = 32;
const TIME_TO_EXPAND: Duration = Duration::from_secs(60);

pub struct Search<'s> {
    oracle: Oracle<'s>,
    record: Record<'s>,
    /// Whether candidates are laid out afresh.
    formats: bool,
}

/// All that changes as candidates are tested.
struct Record<'s> {
    observer: &'s mut dyn Observer,
    best: Best,
    /// Counts the improvements.
    version: u64,
    /// Each candidate tested, by its hash. What showed the bug and was not taken may be later.
    tested: FxHashMap<blake3::Hash, Result<Best, Miss>>,
    /// The edits that failed alone, by their fingerprints.
    failed: FxHashSet<u64>,
    /// Whether those get another try, because much may have changed around them.
    is_thorough: bool,
}

/// What the reduction makes small. A name weighs more than a number, because it ties code together.
fn weight(code: &[u8]) -> (usize, usize) {
    let text = String::from_utf8_lossy(code);
    let weigh = |token: syntax::Token| match token.class {
        Class::Punctuation | Class::Angle => 1,
        Class::Number => 2,
        Class::Word | Class::Quoted | Class::Directive => 6,
    };
    (syntax::lex(&text).into_iter().map(weigh).sum(), text.split_whitespace().map(str::len).sum())
}

impl<'s> Search<'s> {
    /// Fails unless the original shows the bug.
    pub fn start(
        mut oracle: Oracle<'s>,
        original: Candidate,
        observer: &'s mut dyn Observer,
    ) -> Result<Self, Error> {
        let best = oracle.calibrate(&original, observer)?;
        observer.improved(&best)?;
        let tested = FxHashMap::from_iter([(pool::key(&original), Ok(best.clone()))]);
        let record = Record {
            observer,
            best,
            version: 0,
            tested,
            failed: FxHashSet::default(),
            is_thorough: false,
        };
        Ok(Self { oracle, record, formats: false })
    }

    pub fn tally(&self) -> Tally {
        Tally { candidates: self.record.tested.len() as u64, runs: self.oracle.runs() }
    }

    /// A driver that has stopped working makes every candidate look free of the bug, and so the
    /// best one look minimal. That one tells the difference, once more than `drought` runs have missed.
    pub fn confirm(&self, drought: u64) -> Result<(), Error> {
        if self.oracle.drought() <= drought {
            return Ok(());
        }
        let lost = |seen| Error::Lost { seen, tally: self.tally() };
        self.oracle.confirm(&self.record.best.candidate).map_err(lost)
    }

    pub fn shrink_launch(&mut self, budget: usize) -> Result<(), Error> {
        let Some(start) = self.record.best.candidate.sizes.clone() else { return Ok(()) };
        grid::shrink(&start, budget, &mut |launches: &[Sizes]| {
            let like = &self.record.best.candidate;
            let with = |sizes: &Sizes| Candidate { sizes: Some(sizes.clone()), ..like.clone() };
            self.take_first("launch", launches.iter().map(with).collect())
        })
    }

    pub fn shrink_source(&mut self) -> Result<(), Error> {
        // A test that was too slow to sample well at first is quicker on the smaller launch.
        let current = self.record.best.candidate.clone();
        if self.record.version > 0 && !self.oracle.is_well_sampled {
            // If it fails to show just now, what is known so far stands.
            let _ = self.oracle.calibrate(&current, self.record.observer);
        }
        self.normalise(&current)?;
        self.oracle.harness.tighten(&self.record.best.candidate);
        loop {
            self.record.is_thorough = false;
            self.run_passes()?;
            let version = self.record.version;
            self.shrink_launch(grid::THOROUGH)?;
            self.record.is_thorough = true;
            self.run_round(&mut [None; PASSES.len()])?;
            if self.record.version == version {
                return Ok(());
            }
        }
    }

    /// Preprocesses and formats the source, as far as the bug allows: a test may look at the text.
    fn normalise(&mut self, original: &Candidate) -> Result<(), Error> {
        let expanded = expand::expand(self.oracle.job, Instant::now() + TIME_TO_EXPAND);
        let own = String::from_utf8_lossy(&original.code).into_owned();
        let texts = expanded.map(|text| (text, true)).into_iter().chain([(own, false)]);
        let layouts = texts.flat_map(|(text, is_expanded)| {
            [(syntax::format(&text), is_expanded, true), (text, is_expanded, false)]
        });
        for (text, is_expanded, is_formatted) in layouts {
            let candidate =
                Candidate { code: text.as_bytes().into(), is_expanded, ..original.clone() };
            if self.take_first("preprocessing", vec![candidate])?.is_some() {
                self.formats = is_formatted;
                break;
            }
        }
        let Record { observer, best, .. } = &mut self.record;
        if !best.candidate.is_expanded {
            observer
                .note("the bug does not survive preprocessing, so the result may need its headers");
        }
        if !self.formats {
            observer.note("the bug does not survive formatting, so the layout is kept");
        }
        Ok(())
    }

    fn run_passes(&mut self) -> Result<(), Error> {
        let mut last_run = [None; PASSES.len()];
        loop {
            let version = self.record.version;
            self.run_round(&mut last_run)?;
            if self.record.version == version {
                return Ok(());
            }
        }
    }

    /// Runs each pass that has not seen the current version. It stops early where the first passes
    /// have become the better bet.
    fn run_round(&mut self, last_run: &mut [Option<u64>; PASSES.len()]) -> Result<(), Error> {
        let (version, (start, _)) = (self.record.version, weight(&self.record.best.candidate.code));
        for (pass, last_run) in PASSES.iter().zip(last_run) {
            let is_early = self.record.version > version && !self.record.is_thorough;
            if pass.odds == Odds::Poor && is_early || (self.oracle.job.is_overdue)() {
                break;
            }
            if last_run.replace(self.record.version) != Some(self.record.version) {
                self.apply(pass)?;
                self.confirm(LONG_DROUGHT)?;
            }
            if is_great_cut(start, weight(&self.record.best.candidate.code).0) {
                break;
            }
        }
        Ok(())
    }

    /// Takes the first of `candidates` that shows the bug, and returns its position.
    fn take_first(
        &mut self,
        doing: &str,
        candidates: Vec<Candidate>,
    ) -> Result<Option<usize>, Error> {
        let (oracle, record) = (&self.oracle, &mut self.record);
        let found = std::thread::scope(|scope| {
            let mut pool = Pool::new(scope, oracle, doing);
            let mut waiting = candidates.into_iter().enumerate();
            let mut found: Option<(usize, Best)> = None;
            loop {
                while let Some((position, next)) =
                    (found.is_none() && pool.has_room()).then(|| waiting.next()).flatten()
                {
                    pool.submit(record, next, position);
                }
                match pool.next(record) {
                    None => return found,
                    Some((position, Ok(best)))
                        if found.as_ref().is_none_or(|(first, _)| position < *first) =>
                    {
                        found = Some((position, best));
                    }
                    Some(_) => {}
                }
            }
        });
        found.map(|(position, best)| record.accept(best).map(|()| position)).transpose()
    }
}

fn is_great_cut(before: usize, after: usize) -> bool {
    before > LARGE && after < before / 2
}

impl Record<'_> {
    fn accept(&mut self, best: Best) -> Result<(), Error> {
        self.observer.improved(&best)?;
        (self.best, self.version) = (best, self.version + 1);
        Ok(())
    }
}
