//! Which launches of each kernel to verify: those of the host code, under what `kernelproof.toml`
//! and then the flags say.

use std::sync::atomic::AtomicU32;

use kp_compile::Variant;
use kp_host::{Found, HostLaunch, Wanted};
use kp_ir::analysis::slice;
use kp_ir::{Language, Module};
use kp_launch::{Launch, Positional, precondition};
use kp_project::{Guidance, Rule};
use kp_report::{Assumption, Outcome, Reason, Verdict, contain};

use crate::sources::Membership;
use crate::{Job, Request};

const NOT_REACHED: &str =
    "no path launches this kernel with tensors that are contiguous and not empty";

/// A kernel, and a launch that the user gives it.
pub struct Plan<'a> {
    pub variant: &'a Variant<'a>,
    /// The kernel alone.
    pub module: Module,
    pub launch: Launch,
    pub guidance: &'a Guidance,
    rule: Option<&'a Rule>,
    /// What the host code makes of `launch`. If there is nothing, it is verified as it is.
    pub from_host: Found,
    /// Why the host code was of no help.
    host_error: Option<String>,
    /// How many proofs have used most of their time in vain.
    pub timeouts: AtomicU32,
}

impl Job<'_> {
    /// The programs that the source is part of, if any may launch a kernel.
    pub(crate) fn programs(&self) -> &[Membership] {
        self.programs.get_or_init(|| {
            let (Some((linker, file)), Some(first)) = (self.linker, self.builds.compiled.first())
            else {
                return Vec::new();
            };
            // A library's header launches its own kernels.
            let may_launch = match first.source.language() {
                Language::OpenCl => false,
                Language::Cuda | Language::Hip => {
                    first.module.kernels.iter().any(|kernel| kernel.in_library)
                        || linker.have_launch()
                }
            };
            if may_launch { linker.memberships(file) } else { Vec::new() }
        })
    }
}

/// A list of all arguments, as a launch file has, leaves nothing to the host code.
pub fn asks_the_host(launch: &Launch) -> bool {
    !launch.ignores_host && launch.positional == Positional::None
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
            launch.large |= guidance.large || job.verifier.settings.semantics.large;
            let (module, from_host) = (slice(&variant.compiled.module, kernel), Found::default());
            let mut plan = Plan {
                variant,
                module,
                launch,
                guidance,
                rule,
                from_host,
                host_error: None,
                timeouts: 0.into(),
            };
            if asks_the_host(&plan.launch) && variant.has_body() {
                job.programs().iter().for_each(|it| plan.follow(it, plan.launch.large));
            }
            // A library's kernel is written for the launches that the library makes.
            if kernel.in_library && rule.is_none() && given.kernel.is_none() {
                plan.from_host.launches.retain(|host| host.call.at.line.is_some());
                plan.from_host.excesses.clear();
                if plan.from_host.launches.is_empty() {
                    continue;
                }
            }
            plans.push(plan);
        }
    }
    plans
}

/// A result for each kernel that the source launches, and that none of the sources defines.
pub fn foreign_launches(job: &Job, Request { launch, guidance }: Request) -> Vec<Outcome> {
    let Some(first) = job.builds.compiled.first().filter(|_| asks_the_host(launch)) else {
        return Vec::new();
    };
    let unknown = |name: &str, reason| Outcome::new("", name, Verdict::Unknown(reason));
    let is_wanted = |name: &String| {
        launch.kernel.iter().all(|kernel| kp_launch::is_named(name, kernel))
            && !guidance.rules.iter().any(|rule| rule.is_for(name))
    };
    let has_launch = || job.verifier.toolchain.any_own_file(&first.source, kp_host::may_launch);
    match job.programs().first().map(|it| it.with(|program| program.foreign_kernels(it.file))) {
        Some(Ok(foreign)) => {
            let wanted = foreign.into_iter().filter(is_wanted);
            wanted.map(|name| unknown(&name, Reason::DefinedElsewhere)).collect()
        }
        // There is no other result to say so.
        Some(Err(why)) if first.module.kernels.is_empty() && has_launch() => {
            vec![unknown("", Reason::HostNotFollowed(why))]
        }
        Some(Err(_)) | None => Vec::new(),
    }
}

impl Plan<'_> {
    fn follow(&mut self, membership: &Membership, large: bool) {
        let (whole, file) = (&self.variant.compiled.module, membership.file);
        let wanted = Wanted { file, whole, module: &self.module, given: &self.launch, large };
        let mut describe =
            || membership.with(|program| program.launches(wanted, &mut self.from_host));
        let outcome =
            contain(|| Ok(describe())).map_err(|bug| bug.reason().unwrap_or_default().into_owned());
        self.host_error = outcome.and_then(|inner| inner).err().or(self.host_error.take());
        let symbol = &self.module.kernels[0].symbol;
        if self.from_host.launches.is_empty()
            && membership.with(|it| it.may_launch_unseen(symbol)) == Ok(true)
        {
            self.host_error.get_or_insert(NOT_REACHED.to_owned());
        }
    }

    /// Why the launches are not known, if the host code may make some and the user gives none.
    pub fn missed_launches(&self) -> Option<&str> {
        self.host_error
            .as_deref()
            .filter(|_| self.launch.sizes.local.is_none() && self.launch.sizes.span.is_none())
    }

    /// Whether the kernel has each argument that the `[[kernel]]` entry names.
    pub fn check(&self) -> Result<(), Verdict> {
        let module = &self.variant.compiled.module;
        let selected = self.rule.map(|rule| kp_launch::select(&rule.launch, module));
        selected.transpose().map(drop).map_err(Verdict::unusable)
    }

    /// Says in a result where its launch comes from.
    pub fn label(&self, mut outcome: Outcome, host: Option<&HostLaunch>) -> Outcome {
        let call = host.map(|host| &host.call);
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
