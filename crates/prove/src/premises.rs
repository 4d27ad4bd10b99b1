//! What a verdict assumes, because of the instructions that the kernel has, and what it requires.

use std::collections::BTreeSet;

use kp_ir::analysis::{reachable_functions, reachable_globals};
use kp_ir::{Language, Space};
use kp_launch::Storage;
use kp_report::Premise;

use crate::requires;
use crate::subject::Subject;
use crate::summary::{Assumption, ClaimKind, Summary};

/// Without a summary the proof is by execution, and nothing is known of which premises it needs.
pub fn of_proof(subject: Subject<'_>, summary: Option<&Summary>) -> Vec<Premise> {
    let uses = &subject.survey.uses;
    let may = |test: fn(&Summary) -> bool| summary.is_none_or(test);
    let may_overflow = !subject.sizes.checks_overflow
        && may(|summary| {
            summary.claims.iter().any(|it| it.kind == ClaimKind::Assumed(Assumption::NoOverflow))
        });
    // `Steering` does not follow values through memory.
    let may_round = uses.inexact_steering
        || (uses.inexact_floats && may(|summary| summary.steers_by_own_writes));
    let mut premises = of_every_verdict(subject);
    premises.extend(uses.premises.iter().cloned());
    let has_free_offset = subject.setup.grid.axes.iter().any(|axis| axis.offset.is_none());
    premises.extend(has_free_offset.then_some(Premise::SmallOffset));
    premises.extend(may_overflow.then_some(Premise::NoSignedOverflow));
    premises.extend(may_round.then_some(Premise::SameRounding));
    // A summary leaves the addresses of variables open, but the executor chooses them.
    premises
        .extend((uses.shared_addresses && summary.is_none()).then_some(Premise::AnySharedLayout));
    premises.extend(of_aliases(subject, summary));
    premises
        .into_iter()
        .chain(requires::list(subject, summary).into_iter().map(Premise::Requires))
        .collect()
}

/// What a defect rests on too.
pub fn of_witness(subject: Subject<'_>) -> Vec<Premise> {
    let uses = &subject.survey.uses;
    let mut premises = of_every_verdict(subject);
    premises.extend(uses.inexact_steering.then_some(Premise::SameRounding));
    premises.extend(uses.active_mask.then_some(Premise::ConvergedActiveMask));
    premises.into_iter().collect()
}

fn of_every_verdict(subject: Subject<'_>) -> BTreeSet<Premise> {
    subject.survey.uses.models.iter().cloned().chain(of_warps(subject)).collect()
}

/// The launch says which arguments share a buffer, but not whether a texture or an argument is
/// another way to some memory. That matters only if the kernel writes global memory.
fn of_aliases(subject: Subject<'_>, summary: Option<&Summary>) -> Vec<Premise> {
    let Subject { module, kernel, setup, survey, .. } = subject;
    let writes = summary.is_none_or(|summary| {
        let mut writes = summary.accesses.iter().filter(|access| access.kind.writes());
        writes.any(|access| summary.objects[access.object.0].space == Space::Global)
    });
    if !writes {
        return Vec::new();
    }
    let is_used = |storage| summary.is_none_or(|summary| summary.touches(storage));
    let has_buffers = setup.each_buffer().any(|(id, _)| is_used(Storage::Buffer(id)));
    let mut variables = reachable_globals(module, &reachable_functions(module, kernel.function));
    variables.retain(|&id| {
        let variable = &module.globals[id];
        variable.space == Space::Global && variable.host_writable && is_used(Storage::Variable(id))
    });
    let names: Vec<_> = variables.iter().map(|&id| module.globals[id].name.clone()).collect();
    let apart = (has_buffers && !names.is_empty()).then_some(Premise::ArgumentsApartFrom(names));
    apart.into_iter().chain(survey.uses.textures.then_some(Premise::TexturesUnwritten)).collect()
}

fn of_warps(Subject { module, survey, .. }: Subject<'_>) -> Option<Premise> {
    let differs_by_device = match module.target.language() {
        Language::Cuda => false,
        Language::OpenCl | Language::Hip => true,
    };
    (survey.uses.warps && differs_by_device).then_some(Premise::WarpSize(module.target.warp_size))
}
