//! Keeps what is not known of the host code from deciding a verdict.

use kp_ir::analysis::reachable_insts;
use kp_ir::{Op, Scope};
use kp_launch::{Binding, BufferId, KnownArgument};
use kp_prove::Counterexample;
use kp_report::{Defect, Doubt, Kind, Outcome, Reason, Verdict};

use crate::judge::Subject;

/// A program that sizes its grid by the device stays far below this.
const MAX_LIKELY_GROUPS: u64 = 65_535;

/// The buffers whose sizes come from the host code, and not from the user.
fn inferred_sizes(Subject { launch, kernel, setup, .. }: &Subject) -> Vec<BufferId> {
    let sized = launch.known.arguments.iter().filter_map(|&(param, known)| {
        let is_given = launch.buffers.iter().any(|(name, _)| kernel.param(name) == Some(param));
        let Binding::Buffer { index, .. } = setup.bindings[param.0] else { return None };
        (matches!(known, KnownArgument::Buffer(_)) && !is_given).then_some(BufferId(index))
    });
    sized.collect()
}

fn is_overrun(found: &Counterexample) -> bool {
    found.finding.kind == Kind::Defect(Defect::Bounds)
}

/// The defects that the program can show. If there are none, why the first may not be one.
pub fn sift(found: Vec<Counterexample>, subject: &Subject) -> Result<Vec<Counterexample>, Reason> {
    let (mut certain, mut reason) = (Vec::new(), None);
    for each in found {
        match doubt(&each, subject) {
            Some(doubt) => _ = reason.get_or_insert(Reason::Doubted(doubt, Box::new(each.finding))),
            None => certain.push(each),
        }
    }
    reason.filter(|_| certain.is_empty()).map_or(Ok(certain), Err)
}

fn doubt(found: &Counterexample, subject: &Subject) -> Option<Doubt> {
    let gaps = subject.host?.gaps;
    let lost_groups =
        if gaps.is_grid_lost { found.witness.num_groups().iter().product() } else { 1 };
    let needs_lost_value = gaps.is_value_lost || lost_groups > 1;
    if lost_groups > MAX_LIKELY_GROUPS {
        Some(Doubt::HugeGrid(MAX_LIKELY_GROUPS))
    } else if needs_lost_value && is_overrun(found) && !inferred_sizes(subject).is_empty() {
        Some(Doubt::LostValue)
    } else {
        gaps.has_long_fact.then_some(Doubt::LongFact)
    }
}

/// The verdict on a kernel that is proved. The proof takes a barrier for the whole grid to work.
pub fn of_proof(Subject { module, kernel, host, .. }: &Subject) -> Verdict {
    let mut insts = reachable_insts(module, kernel.function);
    let is_plain_launch = host.is_some_and(|host| host.call.is_some());
    match is_plain_launch
        && insts.any(|it| matches!(it.op, Op::Barrier { scope: Scope::Device, .. }))
    {
        true => Verdict::Unknown(Reason::NotCooperative),
        false => Verdict::Pass,
    }
}

/// The result of a launch that may never be made: none if it is safe.
pub fn conjectured(mut outcome: Outcome, doubt: Doubt) -> Option<Outcome> {
    outcome.verdict = match outcome.verdict {
        Verdict::Pass => return None,
        Verdict::Fail(evidence) => {
            Verdict::Unknown(Reason::Doubted(doubt, Box::new(evidence.findings()[0].clone())))
        }
        Verdict::Unknown(reason) => {
            Verdict::Unknown(Reason::DoubtedAndOpen(doubt, Box::new(reason)))
        }
        other @ (Verdict::Skip(_) | Verdict::Error(_)) => other,
    };
    Some(outcome)
}
