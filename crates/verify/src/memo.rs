//! What the cache holds for one source, and which of its new results are worth keeping.
//!
//! Each request has an entry, written as soon as it is settled. Many requests also have one entry
//! together, so that a second run reads one file and not a thousand.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kp_cache::{Cache, Key, digest, digest_file};
use kp_compile::{Unit, includes};
use kp_files::{MAX_TEXT_BYTES, read_bytes};
use kp_front::Source;
use kp_report::{Assumption, Outcome, Reason, STAGES, Verdict};

use crate::{Request, Verifier};

const MANY_REQUESTS: usize = 8;

/// The results of one request, if they are known.
type Known = Option<Vec<Outcome>>;

pub struct Memo<'a> {
    verifier: &'a Verifier<'a>,
    unit: &'a Unit,
    requests: &'a [Request<'a>],
    /// With the key of the source; `None` if nothing of this source is cached.
    cache: Option<(&'a Cache, Key)>,
    keys: Vec<Option<Key>>,
    whole: Option<Key>,
    /// An input changed after its key was taken, so it may have been read in either state.
    is_stale: AtomicBool,
}

impl<'a> Memo<'a> {
    pub fn new(verifier: &'a Verifier, unit: &'a Unit, requests: &'a [Request]) -> Self {
        let cache = verifier.cache.as_ref().zip(source_key(verifier, unit));
        let keys: Vec<_> = requests.iter().map(|&request| request_key(cache?.1, request)).collect();
        let whole = (keys.len() >= MANY_REQUESTS && !keys.contains(&None)).then(|| digest(&keys));
        Self { verifier, unit, requests, cache, keys, whole, is_stale: AtomicBool::new(false) }
    }

    /// One element for each request.
    pub fn recall(&self) -> Vec<Known> {
        let Some((cache, _)) = self.cache else { return vec![None; self.keys.len()] };
        let start = Instant::now();
        let each = || self.keys.iter().map(|&key| cache.get(key?)).collect();
        let mut results: Vec<Known> =
            self.whole.and_then(|key| cache.get(key)).unwrap_or_else(each);
        let seconds = start.elapsed().as_secs_f64() / self.keys.len() as f64;
        for outcome in results.iter_mut().flatten().flatten() {
            (outcome.cached, outcome.seconds) = (true, seconds);
            outcome.details.remove(STAGES);
        }
        results
    }

    /// To be called once the compiler has read the source.
    pub fn check_source(&self) {
        if self.cache.is_some_and(|(_, key)| source_key(self.verifier, self.unit) != Some(key)) {
            self.is_stale.store(true, Ordering::Relaxed);
        }
    }

    pub fn keep(&self, index: usize, outcomes: &[Outcome]) {
        let Some(((cache, source), key)) = self.cache.zip(self.keys[index]) else { return };
        if request_key(source, self.requests[index]) != Some(key) {
            self.is_stale.store(true, Ordering::Relaxed);
        }
        if self.will_last(outcomes) {
            cache.put(key, outcomes);
        }
    }

    pub fn keep_all(&self, results: &[Known]) {
        if let Some(((cache, _), key)) = self.cache.zip(self.whole)
            && results.iter().flatten().all(|outcomes| self.will_last(outcomes))
        {
            cache.put(key, results);
        }
    }

    /// Whether another run would give the same.
    fn will_last(&self, outcomes: &[Outcome]) -> bool {
        let lasts = |outcome| is_repeatable(outcome, self.verifier.settings.timeout);
        !self.is_stale.load(Ordering::Relaxed) && outcomes.iter().all(lasts)
    }
}

/// `None` if there is no cache, or if it is not known what the compile reads.
pub fn file_key(verifier: &Verifier, source: &Source) -> Option<Key> {
    let cache = verifier.cache.as_ref()?;
    let text = source.text.clone().or_else(|| read_bytes(&source.path, MAX_TEXT_BYTES).ok())?;
    let headers = includes::of(verifier.toolchain, source, &text);
    (!headers.incomplete).then(|| cache.key((source, text, headers.found)))
}

/// Of the source, and of the other files of its programs.
fn source_key(verifier: &Verifier, unit: &Unit) -> Option<Key> {
    let own = file_key(verifier, &unit.source)?;
    let neighbours =
        verifier.linker(&unit.source).map_or(Some(Vec::new()), |(it, file)| it.neighbours(file))?;
    Some(digest((own, &unit.archs, neighbours, verifier.settings.timeout)))
}

fn request_key(source: Key, Request { launch, guidance }: Request) -> Option<Key> {
    let launches = guidance.rules.iter().map(|rule| &rule.launch).chain([launch]);
    let files: Option<Vec<_>> =
        launches.flat_map(|launch| launch.data_files()).map(digest_file).collect();
    Some(digest((source, launch, guidance, files?)))
}

/// Whether another try with this `timeout` would give the same result.
pub fn is_repeatable(outcome: &Outcome, timeout: Duration) -> bool {
    // The host code may have been left out for lack of time.
    let lacks_host = |assumption| matches!(assumption, &Assumption::HostNotFollowed(_));
    !outcome.assumptions.iter().any(lacks_host)
        && match &outcome.verdict {
            Verdict::Pass | Verdict::Fail(_) | Verdict::Skip(_) => true,
            Verdict::Unknown(Reason::HostNotFollowed(_)) | Verdict::Error(_) => false,
            // The prover shares its time out among its steps, so one may run out before the end.
            Verdict::Unknown(reason) => {
                !reason.cause().is_transient() && outcome.seconds < timeout.as_secs_f64() / 2.0
            }
        }
}
