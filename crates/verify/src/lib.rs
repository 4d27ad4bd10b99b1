//! From a source and its launches to verdicts. Every caller of the prover comes through here.
//!
//! | Step | Module |
//! |---|---|
//! | What is known from an earlier run is not done again | [`memo`], and for each kernel [`proofs`] |
//! | The source is compiled for its targets | `kp_compile` |
//! | Launches that differ only in their numbers may share one proof | [`general`] |
//! | The host code of the programs that it is part of is followed | [`sources`] |
//! | Each kernel gets its launches, from the host code, `kernelproof.toml` and flags | [`plan`], [`hosted`] |
//! | A launch that the runtime refuses is found | [`refusal`] |
//! | The prover decides one kernel and launch | [`judge`], [`subject`] |
//! | A defect that needs a value that was lost is taken back | [`doubts`] |
//! | A defect gets the flags with which `run` shows it again, and notes on its input | [`ground`], [`replay`], [`needs`] |
//! | Templates that have no instance are listed | [`templates`] |
//! | A Python program's Triton launches are proved | [`triton`] |

mod doubts;
mod general;
mod ground;
mod hosted;
mod judge;
mod memo;
mod needs;
mod plan;
mod proofs;
mod refusal;
pub mod replay;
mod sources;
mod subject;
mod templates;
mod tensors;
mod triton;

use std::fmt::Display;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use kp_cache::Cache;
use kp_compile::{Builds, Unit};
use kp_front::{Source, Toolchain};
use kp_launch::{Error, Launch, Semantics};
use kp_project::{Acceptance, Guidance};
use kp_report::{Checks, Outcome, Verdict};
use rayon::prelude::*;

pub use kp_prove::STACK_BYTES;
use memo::Memo;
use sources::{Linker, Membership, Sources};
use templates::Templates;

/// What counts as a defect, and what finding out may cost.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub checks: Checks,
    pub semantics: Semantics,
    /// For each result.
    pub timeout: Duration,
    /// The bytes that the process can have, for all jobs together.
    pub memory: u64,
    /// Look for the conditions under which a kernel that is not proved would be.
    pub advise: bool,
    pub print_ir: bool,
    pub explain: bool,
}

/// A launch to verify, as far as the user gives it, and what the source's project says.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub launch: &'a Launch,
    pub guidance: &'a Guidance,
}

/// Hears of the work as it goes on.
pub trait Observer: Sync {
    /// So many more requests have their results.
    fn advance(&self, _requests: usize) {}

    /// What [`Settings::print_ir`] or [`Settings::explain`] asks for.
    fn log(&self, _text: &dyn Display) {}
}

impl Observer for () {}

#[derive(Debug, thiserror::Error)]
#[error("cannot find the solver `{0}`; install it with `apt install z3`, or set KERNELPROOF_Z3")]
pub struct NoSolver(String);

/// `KERNELPROOF_Z3`, or else `z3` on the `PATH`.
pub fn find_z3() -> Result<PathBuf, NoSolver> {
    let name = std::env::var_os("KERNELPROOF_Z3").unwrap_or("z3".into());
    which::which(&name).map_err(|_| NoSolver(name.display().to_string()))
}

/// It works on rayon's threads, whose stacks must have [`STACK_BYTES`].
pub struct Verifier<'t> {
    toolchain: &'t Toolchain,
    z3: PathBuf,
    settings: Settings,
    cache: Option<Cache>,
    sources: Sources,
}

impl<'t> Verifier<'t> {
    pub fn new(toolchain: &'t Toolchain, settings: Settings) -> Result<Self, NoSolver> {
        Ok(Self { toolchain, z3: find_z3()?, settings, cache: None, sources: Sources::default() })
    }

    /// These files are verified together, so launches and callers in one count for the others.
    #[must_use]
    pub fn with_sources(self, sources: impl IntoIterator<Item = Source>) -> Self {
        Self { sources: Sources::new(sources), ..self }
    }

    /// With the index of `source`, if it is among those that are verified together.
    fn linker(&self, source: &Source) -> Option<(Linker<'_>, usize)> {
        Some((Linker { verifier: self, sources: &self.sources }, self.sources.position(source)?))
    }

    /// Keeps up to `max_bytes` of results in `folder`, and uses those that are there.
    #[must_use]
    pub fn with_cache(self, folder: &Path, max_bytes: u64) -> Self {
        let cache = self.surroundings().and_then(|all| Cache::new(folder, max_bytes, all));
        Self { cache, ..self }
    }

    /// What every result depends on. `None` if the builds of clang and Z3 cannot be told.
    fn surroundings(&self) -> Option<impl Hash + use<>> {
        let Settings { checks, semantics, advise, .. } = self.settings;
        let programs = (kp_cache::stamp(&self.toolchain.clang)?, kp_cache::stamp(&self.z3)?);
        Some((programs, kp_compile::includes::surroundings(), checks, semantics, advise))
    }

    /// The results of each request. A result does not yet name its file.
    pub fn verify(
        &self,
        unit: &Unit,
        requests: &[Request],
        observer: &dyn Observer,
    ) -> Vec<Vec<Outcome>> {
        let memo = Memo::new(self, unit, requests);
        let mut results = memo.recall();
        observer.advance(results.iter().flatten().count());
        if results.contains(&None) {
            let builds = Builds::compile(self.toolchain, unit, self.settings.timeout);
            memo.check_source();
            let alone = Sources::new([unit.source.clone()]);
            let linker =
                self.linker(&unit.source).or(Some((Linker { verifier: self, sources: &alone }, 0)));
            let job =
                Job { linker, ..Job::new(self, &builds, Templates::of(self, &builds), observer) };
            job.settle(requests, &mut results, |index, outcomes| memo.keep(index, outcomes));
            memo.keep_all(&results);
        }
        accepted(requests, results)
    }

    /// As [`Self::verify`], for the kernels of a module that is at hand.
    pub fn verify_builds(&self, builds: &Builds, requests: &[Request]) -> Vec<Vec<Outcome>> {
        let mut results = vec![None; requests.len()];
        Job::new(self, builds, Templates::NONE, &()).settle(requests, &mut results, |_, _| {});
        accepted(requests, results)
    }

    /// Brings the cache back within its size.
    pub fn finish(&self) {
        self.cache.iter().for_each(Cache::finish);
    }
}

/// The work on one compiled source.
struct Job<'a> {
    verifier: &'a Verifier<'a>,
    builds: &'a Builds,
    templates: Templates,
    /// With the index of the source. `None` if there is no host code to follow.
    linker: Option<(Linker<'a>, usize)>,
    programs: OnceLock<Vec<Membership>>,
    observer: &'a dyn Observer,
}

impl<'a> Job<'a> {
    fn new(
        verifier: &'a Verifier,
        builds: &'a Builds,
        templates: Templates,
        observer: &'a dyn Observer,
    ) -> Self {
        Self { verifier, builds, templates, linker: None, programs: OnceLock::new(), observer }
    }

    /// Fills in the results that are missing, and hands each to `keep` with its index.
    fn settle(
        &self,
        requests: &[Request],
        results: &mut [Option<Vec<Outcome>>],
        keep: impl Fn(usize, &[Outcome]) + Sync,
    ) {
        for compiled in self.builds.compiled.iter().filter(|_| self.verifier.settings.print_ir) {
            self.observer.log(&compiled.module);
        }
        let open = requests.iter().enumerate().filter(|&(index, _)| results[index].is_none());
        let shared = general::shared_proofs(self, open);
        let slots = results.par_iter_mut().enumerate().with_max_len(1);
        slots.filter(|(_, known)| known.is_none()).for_each(|(index, known)| {
            let outcomes = match shared.get(&index) {
                Some(outcome) => vec![outcome.clone()],
                None => self.request(requests[index]),
            };
            keep(index, known.insert(outcomes));
            self.observer.advance(1);
        });
    }

    fn request(&self, request: Request) -> Vec<Outcome> {
        let Request { launch, guidance } = request;
        let mut others = self.templates.results(self.builds, request);
        let (variants, absent) = match self.builds.variants(launch) {
            Ok(variants) => (variants, None),
            Err(error @ (Error::NoKernel | Error::UnknownName { what: "kernel", .. })) => {
                (Vec::new(), Some(error))
            }
            Err(error) => return vec![refusal(launch, error)],
        };
        others.extend(plan::foreign_launches(self, request));
        others.extend(self.builds.failures(launch));
        let plans = plan::plans(self, request, &variants);
        let judged = plans.par_iter().with_max_len(1).flat_map_iter(|plan| self.judge(plan));
        let outcomes: Vec<_> = judged.chain(others).collect();
        // In a folder, a file need not have what the flags name.
        if outcomes.is_empty() && !guidance.is_optional {
            return vec![refusal(launch, absent.unwrap_or(Error::NoKernel))];
        }
        outcomes
    }
}

fn refusal(launch: &Launch, error: Error) -> Outcome {
    Outcome::new("", launch.kernel.as_deref().unwrap_or_default(), Verdict::unusable(error))
}

/// Turns each `unknown` that the project accepts into `skip`.
fn accepted(requests: &[Request], results: Vec<Option<Vec<Outcome>>>) -> Vec<Vec<Outcome>> {
    let each = |(request, outcomes): (&Request, Option<Vec<Outcome>>)| {
        let mut outcomes = outcomes.unwrap_or_default();
        for outcome in &mut outcomes {
            kp_project::accept_unknown(outcome, &acceptances(request.guidance, &outcome.name));
        }
        outcomes
    };
    requests.iter().zip(results).map(each).collect()
}

/// The entries of `kernelproof.toml` that accept something of this kernel.
fn acceptances<'g>(guidance: &'g Guidance, kernel: &str) -> Vec<&'g Acceptance> {
    let all = guidance.acceptances.iter();
    all.filter(|acceptance| kp_launch::is_named(kernel, &acceptance.kernel)).collect()
}
