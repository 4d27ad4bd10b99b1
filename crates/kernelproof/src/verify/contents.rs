//! Keeps a size that was read from the host code from raising a false alarm.
//!
//! In `table[ids[i]]`, the host's size for `table` is known, but not what it put in `ids`. Any size
//! is exceeded by some contents, so such an access is left unchecked, as it is without the size.

use kp_exec::Program;
use kp_launch::{Launch, NamedBuffer, Witness};
use kp_report::{Checks, Defect, Finding, Kind};

use super::repeat::Subject;

const MAX_REPLAY_STEPS: u64 = 20_000_000;

/// The buffers whose sizes are to be forgotten. `given` is the part of the launch that the user gave.
pub fn unjudged(findings: &[Finding], subject: &Subject, given: &Launch) -> Vec<String> {
    let is_inferred = |entry: &&(String, NamedBuffer)| {
        matches!(entry.1, NamedBuffer::Bytes(_)) && !given.buffers.contains(entry)
    };
    let inferred =
        || subject.launch.buffers.iter().filter(is_inferred).map(|entry| entry.0.clone());
    let bounds = findings.iter().find(|finding| finding.kind == Kind::Defect(Defect::Bounds));
    let Some(finding) =
        bounds.filter(|bounds| inferred().count() > 0 && needs_contents(bounds, subject))
    else {
        return Vec::new();
    };
    let named: Vec<_> =
        inferred().filter(|name| finding.message.contains(&format!("`{name}`"))).collect();
    if named.is_empty() { inferred().collect() } else { named }
}

/// Whether the witness stays in bounds once all its memory holds zeros.
fn needs_contents(finding: &Finding, subject: &Subject) -> bool {
    let witness = finding.witness.clone().and_then(|json| serde_json::from_value(json).ok());
    let Some(mut witness) = witness.filter(|witness: &Witness| !witness.memory.is_empty()) else {
        return false;
    };
    witness.memory.clear();
    let (checks, semantics) = (Checks::NONE.with(Defect::Bounds), subject.semantics);
    let max_steps = Some(MAX_REPLAY_STEPS);
    let options = kp_exec::Options { checks, semantics, deadline: None, max_steps, jobs: 1 };
    let run =
        Program::new(subject.module, subject.kernel).replay(subject.setup, &witness, &options);
    run.findings.is_empty()
}
