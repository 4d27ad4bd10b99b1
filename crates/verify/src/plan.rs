//! Which launches of each kernel to verify: those of the flags, of `kernelproof.toml`, or of the
//! host code, in this order.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Instant;

use kp_compile::{Builds, Compiled, Variant};
use kp_files::{MAX_TEXT_BYTES, read_text};
use kp_host::{Found, HostLaunch};
use kp_ir::Language;
use kp_launch::{Launch, Positional, Sizes, precondition};
use kp_project::{Guidance, Rule};
use kp_report::{Assumption, Outcome, Reason, Verdict, contain};

use crate::{Job, Request};

/// A kernel, and a launch that the user gives it.
pub struct Plan<'a> {
    pub variant: &'a Variant<'a>,
    pub launch: Launch,
    pub guidance: &'a Guidance,
    rule: Option<&'a Rule>,
    /// What the host code makes of `launch`. If there are none, it is verified as it is.
    pub from_host: Vec<HostLaunch>,
    /// Why the host code was of no help.
    host_error: Option<String>,
}

/// The host code of a source, which is compiled and followed when it is first needed.
pub struct Host {
    /// It is the same for every target. The error is the compiler's.
    assembly: OnceLock<Result<String, String>>,
    /// One for each of [`Builds::compiled`].
    found: Vec<OnceLock<Result<Found, String>>>,
}

impl Host {
    pub fn new(builds: &Builds) -> Self {
        let found = builds.compiled.iter().map(|_| OnceLock::new()).collect();
        Self { assembly: OnceLock::new(), found }
    }
}

impl Job<'_> {
    fn host_launches(&self, build: usize) -> &Result<Found, String> {
        let compiled @ Compiled { source, module, .. } = &self.builds.compiled[build];
        self.host.found[build].get_or_init(|| {
            if !may_launch(compiled) {
                return Ok(Found::default());
            }
            let deadline = Instant::now() + self.verifier.settings.timeout;
            let compile = || {
                let assembly = self.verifier.toolchain.host_assembly(source, deadline);
                assembly.map_err(|error| summary(&error))
            };
            let follow = || {
                let assembly = self.host.assembly.get_or_init(compile).as_ref()?;
                kp_host::launches(assembly, module, deadline).map_err(|error| error.to_string())
            };
            contain(|| Ok(follow())).map_err(|bug| bug.reason().unwrap_or_default().into_owned())?
        })
    }
}

/// The first of clang's errors, or else the whole message.
fn summary(error: &kp_front::Error) -> String {
    let text = error.to_string();
    text.lines().find(|line| line.contains("error: ")).unwrap_or(&text).to_owned()
}

/// Whether the source, or a header with device code, has a launch.
fn may_launch(Compiled { source, module, .. }: &Compiled) -> bool {
    let mut files = [&*source.path].into_iter().chain(module.files.iter().map(Path::new));
    let has_launch = |path: &Path| {
        path.is_file()
            && read_text(path, MAX_TEXT_BYTES).is_ok_and(|text| kp_host::may_launch(&text))
    };
    match source.language() {
        Language::OpenCl => false,
        Language::Cuda | Language::Hip => files.any(has_launch),
    }
}

fn leaves_it_to_the_host(launch: &Launch) -> bool {
    launch.sizes == Sizes::default()
        && launch.values.is_empty()
        && launch.positional == Positional::None
}

/// The plans for `variants`, which the request's launch selects.
pub fn plans<'a>(job: &Job, request: Request<'a>, variants: &'a [Variant<'a>]) -> Vec<Plan<'a>> {
    let (Request { launch: given, guidance }, mut plans) = (request, Vec::new());
    let kernels: Vec<_> = variants.iter().map(|variant| variant.kernel).collect();
    for variant in variants {
        let (kernel, target) = (variant.kernel, &variant.compiled.module.target);
        let assumptions = precondition::applicable(&given.assumptions, kernel, &kernels, target);
        let flags = Launch { assumptions, ..given.clone() };
        let own = guidance.rules.iter().filter(|rule| rule.is_for(&kernel.name));
        let own: Vec<_> = own.map(Some).collect();
        for rule in if own.is_empty() { vec![None] } else { own } {
            let mut launch = rule.map_or_else(Launch::default, |rule| rule.launch.clone());
            launch.overlay(&flags);
            let mut plan =
                Plan { variant, launch, guidance, rule, from_host: Vec::new(), host_error: None };
            if leaves_it_to_the_host(&plan.launch) && variant.has_body() {
                plan.follow(job.host_launches(variant.build));
            }
            // A library's kernel is written for the launches that the library makes.
            if kernel.in_library && rule.is_none() && given.kernel.is_none() {
                plan.from_host.retain(|host| host.call.is_some());
                if plan.from_host.is_empty() {
                    continue;
                }
            }
            plans.push(plan);
        }
    }
    plans
}

/// A result for each kernel that the source launches without defining it.
pub fn foreign_launches(job: &Job, Request { launch, guidance }: Request) -> Vec<Outcome> {
    let Some(first) = job.builds.compiled.first().filter(|_| leaves_it_to_the_host(launch)) else {
        return Vec::new();
    };
    let unknown = |name: &str, reason| Outcome::new("", name, Verdict::Unknown(reason));
    let is_wanted = |name: &&String| {
        launch.kernel.iter().all(|kernel| kp_launch::is_named(name, kernel))
            && !guidance.rules.iter().any(|rule| rule.is_for(name))
    };
    match job.host_launches(0) {
        Ok(Found { foreign, .. }) => {
            let wanted = foreign.iter().filter(is_wanted);
            wanted.map(|name| unknown(name, Reason::DefinedElsewhere)).collect()
        }
        // There is no other result to say so.
        Err(why) if first.module.kernels.is_empty() => {
            vec![unknown("", Reason::HostNotFollowed(why.clone()))]
        }
        Err(_) => Vec::new(),
    }
}

impl Plan<'_> {
    fn follow(&mut self, found: &Result<Found, String>) {
        match found {
            Ok(found) => {
                let own = found.launches.get(&self.variant.kernel.symbol);
                self.from_host = own.cloned().unwrap_or_default();
                self.from_host.iter_mut().for_each(|host| host.launch.overlay(&self.launch));
            }
            Err(why) => self.host_error = Some(why.clone()),
        }
    }

    /// Whether the kernel has each argument that the `[[kernel]]` entry names.
    pub fn check(&self) -> Result<(), Verdict> {
        let module = &self.variant.compiled.module;
        let selected = self.rule.map(|rule| kp_launch::select(&rule.launch, module));
        selected.transpose().map(drop).map_err(Verdict::unusable)
    }

    /// Says in a result where its launch comes from.
    pub fn label(&self, mut outcome: Outcome, host: Option<&HostLaunch>) -> Outcome {
        let call = host.and_then(|host| host.call.as_ref());
        let configured = self.rule.map(|rule| format!("as at {}", rule.place));
        let titles: Vec<_> = call.map(|call| call.title()).into_iter().chain(configured).collect();
        if !titles.is_empty() {
            outcome.details.insert("launch".into(), titles.join(", ").into());
        }
        if let Some(Rule { place, .. }) = self.rule {
            outcome.details.insert("configured_at".into(), place.as_str().into());
            if let Verdict::Error(message) = &mut outcome.verdict {
                *message = format!("{place}: {message}");
            }
        }
        let origin = call.map(|call| Assumption::HostLaunch(Box::new(call.clone())));
        let further = host.iter().flat_map(|host| host.assumptions.clone());
        let missed = self.host_error.clone().map(Assumption::HostNotFollowed);
        outcome.assumptions.splice(0..0, origin.into_iter().chain(further).chain(missed));
        outcome
    }
}
