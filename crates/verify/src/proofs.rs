//! The prover's results, kept under a kernel's own IR, so that an edit costs only the kernels that
//! it changes.

use std::time::Instant;

use kp_cache::digest;
use kp_ir::analysis::Essence;
use kp_report::{Outcome, Verdict};

use crate::Verifier;
use crate::memo::is_repeatable;
use crate::subject::{Hosted, Subject};

/// The result of `prove`, which depends on nothing but `subject`.
pub fn recall_or(
    verifier: &Verifier,
    subject: &Subject,
    prove: impl FnOnce() -> Option<Outcome>,
) -> Option<Outcome> {
    let Some(cache) = &verifier.cache else { return prove() };
    let Subject { module, name, launch, host, setup, settings, .. } = subject;
    let Essence { code, places } = Essence::of(module, &module.kernels[0]);
    let is_cooperative = host.is_none_or(|host| host.launch.shape.may_be_cooperative);
    let losses = host.map(|Hosted { launch, memory, .. }| {
        (
            &launch.doubted,
            (&launch.lost_pointers, &launch.lost_lengths),
            &launch.variables,
            memory,
            launch.call.is_from_main,
        )
    });
    // A proof holds wherever the kernel has moved. The other verdicts name places, and flags.
    let anywhere = cache.key((code, setup, settings.checks, settings.semantics, is_cooperative));
    let here = digest((anywhere, places, name, launch, losses, verifier.settings.timeout));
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
