//! Which launches of each kernel to verify: those of the flags, of `kernelproof.toml`, or of the
//! host code, in this order.

use std::cell::LazyCell;
use std::path::Path;
use std::time::Instant;

use kp_front::Toolchain;
use kp_host::{Found, HostLaunch};
use kp_ir::{Kernel, Language};
use kp_launch::formats::{Format, MAX_TEXT_BYTES, read_text};
use kp_launch::{Launch, Positional, Sizes};
use kp_project::{Config, Rule};
use kp_report::{Outcome, Verdict};

use crate::input::Item;
use crate::schedule::{self, Compiled, unusable};

/// The detail of a result that holds the place of its `[[kernel]]` entry.
const CONFIGURED_AT: &str = "configured_at";

/// How an assumption starts that says why the host code was of no help.
pub const NO_HOST: &str = "the host code's launches are not used";

const FOREIGN: &str = "it is launched here but defined in another file, so this launch is not \
    followed; give the launch with flags or in kernelproof.toml";

/// A kernel, and a launch that the user gives it.
pub struct Plan<'a> {
    pub kernel: &'a Kernel,
    pub launch: Launch,
    rule: Option<&'a Rule>,
    /// What the host code makes of `launch`. If there are none, it is verified as it is.
    pub from_host: Vec<HostLaunch>,
    /// Why the host code was of no help.
    note: Option<String>,
}

/// The plans for `kernels`, which the item's launch selects, and a result for each kernel that the
/// source launches without defining it.
pub fn plans<'a>(
    item: &'a Item,
    kernels: &[&'a Kernel],
    compiled: &Compiled,
    toolchain: &Toolchain,
    deadline: Instant,
) -> (Vec<Plan<'a>>, Vec<Outcome>) {
    let host = LazyCell::new(|| host_launches(compiled, toolchain, deadline));
    let (given, mut plans) = (&item.case.launch, Vec::new());
    let rules =
        item.origin.input.guidance.rules.iter().filter(|_| item.origin.format == Format::Source);
    for &kernel in kernels {
        let assumptions = kp_launch::applicable(&given.assumptions, kernel, kernels);
        let flags = Launch { assumptions, ..given.clone() };
        let is_own = |rule: &&Rule| {
            rule.launch.kernel.as_ref().is_some_and(|name| kp_launch::is_named(&kernel.name, name))
        };
        let own: Vec<_> = rules.clone().filter(is_own).map(Some).collect();
        for rule in if own.is_empty() { vec![None] } else { own } {
            let mut plan =
                Plan { kernel, launch: flags.clone(), rule, from_host: Vec::new(), note: None };
            if let Some(rule) = rule {
                plan.launch = rule.launch.clone();
                plan.launch.overlay(&flags);
            }
            if leaves_it_to_the_host(&plan.launch) {
                match &*host {
                    Ok(found) => plan.follow(&found.launches),
                    Err(reason) => plan.note = Some(format!("{NO_HOST}: {reason}")),
                }
            }
            plans.push(plan);
        }
    }
    let unknown = |name: &str, reason: String| Outcome::new("", name, Verdict::Unknown(reason));
    let is_wanted = |name: &&String| {
        let fits = |kernel: &String| kp_launch::is_named(name, kernel);
        given.kernel.iter().all(fits)
            && !rules.clone().any(|rule| rule.launch.kernel.iter().any(fits))
    };
    let foreign = match leaves_it_to_the_host(given).then(|| &*host) {
        Some(Ok(Found { foreign, .. })) => {
            foreign.iter().filter(is_wanted).map(|name| unknown(name, FOREIGN.into())).collect()
        }
        // There is no other result to say so.
        Some(Err(reason)) if compiled.module.kernels.is_empty() => {
            vec![unknown("", format!("{NO_HOST}: {reason}"))]
        }
        Some(Err(_)) | None => Vec::new(),
    };
    (plans, foreign)
}

fn leaves_it_to_the_host(launch: &Launch) -> bool {
    launch.sizes == Sizes::default()
        && launch.values.is_empty()
        && launch.positional == Positional::None
}

/// Compiles for the host only if the source, or a header with device code, has a launch.
fn host_launches(
    compiled: &Compiled,
    toolchain: &Toolchain,
    deadline: Instant,
) -> Result<Found, String> {
    let Compiled { source, module, .. } = compiled;
    let mut files = [&*source.path].into_iter().chain(module.files.iter().map(Path::new));
    let has_launch = |path: &Path| {
        path.is_file()
            && read_text(path, MAX_TEXT_BYTES).is_ok_and(|text| kp_host::may_launch(&text))
    };
    if source.language() == Language::OpenCl || !files.any(has_launch) {
        return Ok(Found::default());
    }
    let found = schedule::contain(|| {
        let assembly = toolchain.host_assembly(source, deadline).map_err(unusable)?;
        kp_host::launches(&assembly, module, deadline).map_err(unusable)
    });
    found.map_err(|verdict| {
        let reason = verdict.reason().unwrap_or_default();
        reason.lines().find(|line| line.contains("error: ")).unwrap_or(reason).to_owned()
    })
}

impl Plan<'_> {
    fn follow(&mut self, found: &[HostLaunch]) {
        for host in
            found.iter().filter(|host| host.launch.kernel.as_ref() == Some(&self.kernel.symbol))
        {
            let mut host = host.clone();
            // What the user says of a buffer stands, even against the host code.
            let is_open = |name: &str| self.launch.buffers.iter().all(|(given, _)| given != name);
            host.launch.buffers.retain(|(name, _)| is_open(name));
            host.launch.overlay(&self.launch);
            self.from_host.push(host);
        }
    }

    /// Whether the kernel has each argument that the `[[kernel]]` entry names.
    pub fn check(&self, compiled: &Compiled) -> Result<(), Verdict> {
        let selected = self.rule.map(|rule| kp_launch::select(&rule.launch, &compiled.module));
        selected.transpose().map(drop).map_err(unusable)
    }

    /// Says in a result where its launch comes from.
    pub fn label(&self, mut outcome: Outcome, host: Option<&HostLaunch>) -> Outcome {
        let configured = self.rule.map(|rule| format!("as at {}", rule.place));
        let titles: Vec<_> =
            host.and_then(|host| host.title.clone()).into_iter().chain(configured).collect();
        if !titles.is_empty() {
            outcome.details.insert("launch".into(), titles.join(", ").into());
        }
        if let Some(Rule { place, .. }) = self.rule {
            outcome.details.insert(CONFIGURED_AT.into(), place.as_str().into());
            if let Verdict::Error(reason) = &mut outcome.verdict {
                *reason = format!("{place}: {reason}");
            }
        }
        let notes = host.iter().flat_map(|host| &host.assumptions).chain(&self.note);
        outcome.assumptions.splice(0..0, notes.cloned());
        outcome
    }
}

/// An error for each `[[kernel]]` entry that none of a whole project's `results` is for.
pub fn unused_rules(config: &Config, results: &[Outcome]) -> Vec<Outcome> {
    let is_used = |rule: &&Rule| {
        results
            .iter()
            .any(|outcome| outcome.details.get(CONFIGURED_AT).is_some_and(|at| *at == *rule.place))
    };
    let refuse = |rule: &Rule| {
        let name = rule.launch.kernel.as_deref().unwrap_or_default();
        let reason = format!("{}: no kernel that was compiled is named `{name}`", rule.place);
        Outcome::new(kp_project::CONFIG_NAME, name, Verdict::Error(reason))
    };
    config.rules().filter(|rule| !is_used(rule)).map(refuse).collect()
}
