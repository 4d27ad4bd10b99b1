//! What a result asks of a launch's tensors.

use kp_host::{HostLaunch, Shape, TensorBuffer};
use kp_ir::Kernel;
use kp_launch::{Length, Origin};
use kp_report::{
    Assumption, Checks, Defect, Kind, Outcome, Premise, Reach, Requirement, Unit, Verdict,
};

use crate::Job;
use crate::plan::Plan;

fn overruns(outcome: &Outcome) -> bool {
    let Verdict::Fail(evidence) = &outcome.verdict else { return false };
    evidence.findings().iter().any(|it| it.kind == Kind::Defect(Defect::Bounds))
}

/// What the prover calls a buffer.
fn name_of<'k>(tensor: &TensorBuffer, shape: &Shape, kernel: &'k Kernel) -> &'k str {
    &kernel.params[shape.buffers[tensor.buffer].pointers[0].0.0].name
}

impl Job<'_> {
    /// Code that asks a square weight for only one of its sizes overruns a weight that has no further
    /// dimension. That is no defect if the kernel needs a whole product of sizes, which a caller can
    /// provide. An index that is off by one needs something else.
    pub(crate) fn with_longer_tensors(
        &self,
        plan: &Plan,
        launch: &HostLaunch,
        checks: Checks,
        outcome: Outcome,
    ) -> Outcome {
        let all = Vec::from_iter(launch.tensors.iter().filter(|it| it.may_be_longer));
        if all.is_empty() || !overruns(&outcome) {
            return outcome;
        }
        let retry = |longer: &[&TensorBuffer]| {
            let mut launch = launch.clone();
            for tensor in longer {
                let buffer = &mut launch.shape.buffers[tensor.buffer];
                buffer.origin = Origin::Open;
                if let Length::Param(length) =
                    std::mem::replace(&mut buffer.length, Length::Unknown)
                {
                    launch
                        .paths
                        .iter_mut()
                        .chain([&mut launch.shape.values])
                        .for_each(|it| it.drop_length(length));
                }
            }
            let next = self.hosted(plan, &launch, checks).ok()?;
            let is_whole = |tensor: &&TensorBuffer| {
                let name = name_of(tensor, &launch.shape, &plan.module.kernels[0]);
                next.assumptions.iter().any(|it| {
                    matches!(it, Assumption::Premise(Premise::Requires(Requirement::Extent { buffer, reach: Reach::Product(_), .. })) if buffer == name)
                })
            };
            (next.verdict == Verdict::Pass && longer.iter().all(is_whole)).then_some(next)
        };
        let alone = all.chunks(1).filter(|_| all.len() > 1);
        alone.chain([&all[..]]).find_map(retry).unwrap_or(outcome)
    }
}

/// Says the lengths that a result requires of tensors in PyTorch's words.
pub fn reword(outcome: &mut Outcome, launch: &HostLaunch, kernel: &Kernel) {
    for assumption in &mut outcome.assumptions {
        let Assumption::Premise(Premise::Requires(requirement)) = assumption else { continue };
        if let Requirement::Extent { buffer, unit: Unit::Elements, reach } = requirement
            && let Reach::Count(count) | Reach::Product(count) = reach
            && let Some(own) =
                launch.tensors.iter().find(|it| name_of(it, &launch.shape, kernel) == buffer)
            && let Some(tensor) = &own.counted_by
        {
            *requirement = Requirement::Numel(tensor.clone(), count.clone());
        }
    }
}
