//! The prover's results, kept under a kernel's own IR, so that an edit costs only the kernels that
//! it changes.

use std::time::Instant;

use kp_cache::{Cache, digest};
use kp_ir::Module;
use kp_ir::analysis::Essence;
use kp_report::{Outcome, Verdict};

use crate::judge::Subject;
use crate::memo::is_repeatable;

/// The result of `prove`, which depends on nothing but `module`, of one kernel, and `subject`.
pub fn recall_or(
    cache: Option<&Cache>,
    module: &Module,
    subject: &Subject,
    prove: impl FnOnce() -> Option<Outcome>,
) -> Option<Outcome> {
    let Some(cache) = cache else { return prove() };
    let Subject { name, launch, host, setup, settings, .. } = subject;
    let Essence { code, places } = Essence::of(module, &module.kernels[0]);
    let host = host.map(|host| (host.gaps, host.call.is_some()));
    // A proof holds wherever the kernel has moved. The other verdicts name places, and flags.
    let anywhere = cache.key((code, setup, settings.checks, host, &launch.known, &launch.buffers));
    let here = digest((anywhere, places, name, launch, settings.timeout));
    if let Some(mut outcome) = cache.get::<Outcome>(anywhere).or_else(|| cache.get(here)) {
        outcome.details.insert("reused_proof".into(), outcome.seconds.into());
        return Some(outcome);
    }
    let (start, outcome) = (Instant::now(), prove()?);
    let outcome = Outcome { seconds: start.elapsed().as_secs_f64(), ..outcome };
    if is_repeatable(&outcome, settings.timeout) {
        cache.put(if outcome.verdict == Verdict::Pass { anywhere } else { here }, &outcome);
    }
    Some(outcome)
}
