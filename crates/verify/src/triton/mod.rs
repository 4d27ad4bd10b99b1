//! Proves the Triton launches of a program: each for all contents, and then for all shapes.
//!
//! | Module | Its job |
//! |---|---|
//! | [`subject`] | Puts a launch, which may have symbols, before the prover |
//! | [`contents`] | Decides a launch that was made, for any contents of its tensors |
//! | [`indices`] | Finds the tensors whose integers decide an address or a branch |
//! | [`shapes`] | Decides a family of launches, and finds its smallest shapes that fail |

mod contents;
mod indices;
mod shapes;
mod subject;

use std::time::{Duration, Instant};

use indexmap::IndexMap;
use itertools::Itertools;
use kp_ir::Arch;
use kp_report::{Assumption, Checks, Evidence, Outcome, Verdict, contain, launch_label};
use kp_triton::{Family, Launch, Observed, Seen};
use rayon::prelude::*;

use self::shapes::Finding;
use crate::{Observer, Verifier};

/// Once a place has a launch that is not decided, its others get this part of the time.
const LATER_TIME_DIVISOR: u32 = 16;

/// What one line of Python launches of one kernel.
#[derive(Default)]
struct Site<'o> {
    launches: Vec<&'o Seen>,
    ways: IndexMap<usize, Vec<&'o Family>>,
}

struct Prover<'a> {
    verifier: &'a Verifier<'a>,
    arch: Arch,
    observer: &'a dyn Observer,
}

impl Verifier<'_> {
    /// For each place: a result for the shapes that it launched with, and one for each way through
    /// its function that is decided for all shapes.
    pub fn verify_triton(
        &self,
        observed: &Observed,
        arch: Arch,
        observer: &dyn Observer,
    ) -> Vec<Outcome> {
        let key = |it: &Launch| (it.kernel.name.clone(), it.place());
        let mut sites: IndexMap<_, Site> = IndexMap::new();
        for seen in &observed.launches {
            sites.entry(key(&seen.launch)).or_default().launches.push(seen);
        }
        for (way, families) in observed.ways.iter().enumerate() {
            for family in families.iter().unique() {
                if let Some(site) = sites.get_mut(&key(&family.launch)) {
                    site.ways.entry(way).or_default().push(family);
                }
            }
        }
        let (prover, sites) =
            (Prover { verifier: self, arch, observer }, Vec::from_iter(sites.values()));
        sites.par_iter().with_max_len(1).flat_map_iter(|site| prover.site(site)).collect()
    }
}

/// The result for all of two sets of launches.
fn join(mut all: Outcome, next: Outcome) -> Outcome {
    all.seconds += next.seconds;
    let new = next.assumptions.into_iter().filter(|it| !all.assumptions.contains(it));
    all.assumptions.extend(Vec::from_iter(new));
    all.verdict = match (all.verdict, next.verdict) {
        (Verdict::Fail(first), Verdict::Fail(second)) => {
            let mut findings = first.findings().to_vec();
            let is_new =
                |new: &&kp_report::Finding| first.findings().iter().all(|it| it.kind != new.kind);
            findings.extend(second.findings().iter().filter(is_new).cloned());
            Verdict::Fail(Evidence::new(findings).unwrap_or(first))
        }
        (Verdict::Pass, verdict) | (_, verdict @ Verdict::Fail(_)) | (verdict, _) => verdict,
    };
    all
}

impl Prover<'_> {
    /// Times `decide`, and names what it decides.
    fn result(
        &self,
        launch: &Launch,
        label: &str,
        decide: impl FnOnce() -> Result<Outcome, Verdict>,
    ) -> Outcome {
        let (start, at) = (Instant::now(), launch.place());
        let failed = |verdict| Outcome::new(&at.file, &launch.kernel.name, verdict);
        let mut outcome = contain(decide).unwrap_or_else(failed);
        outcome.details.insert("launch".into(), launch_label(label, &at).into());
        let crate::Settings { checks, semantics, .. } = self.verifier.settings;
        outcome.assumptions.extend(kp_launch::left_unchecked(checks, Checks::PROVABLE, semantics));
        Outcome {
            seconds: start.elapsed().as_secs_f64(),
            target: Some(self.arch.to_string()),
            ..outcome
        }
    }

    fn site(&self, site: &Site) -> Vec<Outcome> {
        let mut seen = self.launches(&site.launches);
        if seen.verdict != Verdict::Pass {
            return vec![seen];
        }
        let (mut results, mut obstacle) = (Vec::new(), site.launches[0].obstacle.clone());
        for families in site.ways.values() {
            match self.way(families) {
                Finding::Decided(outcome) if outcome.verdict != Verdict::Pass => {
                    return vec![seen, *outcome];
                }
                Finding::Decided(outcome) => {
                    let is_known = |it: &Outcome| it.assumptions == outcome.assumptions;
                    results.extend((!results.iter().any(is_known)).then_some(*outcome));
                }
                Finding::Fixed => {}
                Finding::Open { why, warnings } => {
                    (seen.warnings, obstacle) = (warnings, Some(why));
                    break;
                }
            }
        }
        let fixed =
            || results.is_empty().then(|| "the kernel is compiled for just these sizes".to_owned());
        seen.assumptions.insert(0, Assumption::ShapesSeen(obstacle.or_else(fixed)));
        [seen].into_iter().chain(results).collect()
    }

    fn launches(&self, all: &[&Seen]) -> Outcome {
        let (mut time, mut decided): (Duration, u64) = (self.verifier.settings.timeout, 0);
        let each = all.iter().map(|seen| {
            let outcome =
                self.result(&seen.launch, "the shapes seen", || self.for_all_contents(seen, time));
            match outcome.verdict {
                Verdict::Pass | Verdict::Fail(_) => decided += 1,
                Verdict::Unknown(_) | Verdict::Skip(_) | Verdict::Error(_) => {
                    time = self.verifier.settings.timeout / LATER_TIME_DIVISOR;
                }
            }
            outcome
        });
        let mut outcome = each.reduce(join).expect("a place has a launch");
        outcome.details.insert("count".into(), all.len().into());
        outcome.details.insert("decided".into(), decided.into());
        outcome
    }
}
