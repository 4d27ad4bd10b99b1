//! The kernels that a launch is for, each once for every distinct code that the targets give it.

use std::path::Path;
use std::time::Instant;

use indexmap::IndexMap;
use kp_cache::Key;
use kp_ir::{Arch, Kernel};
use kp_launch::{Error, Launch};
use kp_report::{Assumption, Location, Outcome, Verdict, contain, rounded};
use serde_json::json;

use crate::{Builds, Compiled, names};

/// A kernel as one or more targets have it.
pub struct Variant<'b> {
    builds: &'b Builds,
    pub compiled: &'b Compiled,
    /// Its place among [`Builds::compiled`].
    pub build: usize,
    pub kernel: &'b Kernel,
    archs: Vec<Arch>,
    /// The targets for which the kernel's body is compiled out.
    bodiless: Vec<Arch>,
    /// Another kernel of the source has its name.
    pub is_overloaded: bool,
}

impl Builds {
    /// It is an error only if `launch` fits no target's kernels.
    pub fn variants(&self, launch: &Launch) -> Result<Vec<Variant<'_>>, Error> {
        let fits = |compiled: &Compiled| kp_launch::select(launch, &compiled.module).map(drop);
        self.compiled.iter().map(fits).reduce(|first, next| next.or(first)).transpose()?;
        // An argument that one target's kernels lack may be meant for another's.
        let by_name = Launch { kernel: launch.kernel.clone(), ..Launch::default() };
        let mut by_symbol = IndexMap::<&str, Vec<Variant>>::new();
        for (build, compiled) in self.compiled.iter().enumerate() {
            for kernel in kp_launch::select(&by_name, &compiled.module).unwrap_or_default() {
                let (archs, bodiless) = (compiled.archs.clone(), Vec::new());
                let is_overloaded = compiled.overloaded.contains(&kernel.name);
                let variant = Variant {
                    builds: self,
                    compiled,
                    build,
                    kernel,
                    archs,
                    bodiless,
                    is_overloaded,
                };
                by_symbol.entry(&kernel.symbol).or_default().push(variant);
            }
        }
        Ok(by_symbol.into_values().flat_map(|all| self.distinct(all)).collect())
    }

    /// Of one kernel's variants, those with a body. If there are none, one stands for all.
    fn distinct<'b>(&self, all: Vec<Variant<'b>>) -> Vec<Variant<'b>> {
        let is_stub = |it: &Variant| self.is_compiled_out(it.compiled, it.kernel);
        let (mut stubs, real): (Vec<_>, Vec<_>) = all.into_iter().partition(is_stub);
        let bodiless: Vec<_> = stubs.iter().flat_map(|stub| stub.archs.clone()).collect();
        let (count, mut distinct) = (real.len(), IndexMap::<Option<Key>, Variant>::new());
        if count == 0 {
            return vec![Variant { archs: Vec::new(), bodiless, ..stubs.remove(0) }];
        }
        for variant in real {
            let (code, archs) =
                ((count > 1).then(|| variant.compiled.code(variant.kernel)), variant.archs.clone());
            let first = || Variant { archs: Vec::new(), bodiless: bodiless.clone(), ..variant };
            distinct.entry(code).or_insert_with(first).archs.extend(archs);
        }
        distinct.into_values().collect()
    }

    /// A result for each target that the source does not compile for.
    pub fn failures(&self, launch: &Launch) -> impl Iterator<Item = Outcome> {
        self.failed.iter().map(|(archs, verdict)| Outcome {
            target: (!archs.is_empty()).then(|| names(archs)),
            ..Outcome::new("", launch.kernel.as_deref().unwrap_or_default(), verdict.clone())
        })
    }
}

impl Variant<'_> {
    /// The result of `work`, with its target and the time of each stage. A kernel that has no body
    /// for any target is not worked on.
    pub fn check(&self, stage: &str, work: impl FnOnce() -> Result<Outcome, Verdict>) -> Outcome {
        let start = Instant::now();
        let reached = match self.has_body() {
            true => contain(work),
            false => Err(Verdict::Skip(format!(
                "its body is compiled out for {}; give the --arch or -D that it is built with",
                names(&self.bodiless)
            ))),
        };
        let mut outcome =
            self.label(reached.unwrap_or_else(|why| Outcome::new("", &self.kernel.name, why)));
        let [compile, own] = [self.builds.time, start.elapsed()].map(|t| rounded(t.as_secs_f64()));
        outcome.seconds = compile + own;
        outcome.details.insert(kp_report::STAGES.into(), json!({"compile": compile, stage: own}));
        outcome
    }

    pub fn has_body(&self) -> bool {
        !self.archs.is_empty()
    }

    /// Says in a result where the kernel is, and what it was compiled for.
    pub fn label(&self, mut outcome: Outcome) -> Outcome {
        let module = &self.compiled.module;
        let place = &module.locations[self.kernel.loc];
        outcome.location = Some(location(module.files[place.file as usize].as_ref(), place.line));
        outcome.target = Some(names(if self.has_body() { &self.archs } else { &self.bodiless }));
        outcome.assumptions.extend_from_slice(&self.builds.assumptions);
        if self.has_body() && !self.bodiless.is_empty() {
            outcome.assumptions.push(Assumption::NotLaunchedOn(names(&self.bodiless)));
        }
        outcome
    }
}

/// A line of a file, in the one spelling that the file has in every result.
pub fn location(file: &Path, line: u32) -> Location {
    let file = kp_files::from_here(file).display().to_string();
    Location { file, line: Some(line), ..Location::default() }
}
