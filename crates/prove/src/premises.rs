//! What a verdict assumes, because of the instructions that the kernel has and the sizes that it lacks.

use std::collections::BTreeSet;

use kp_ir::analysis::{reachable_functions, reachable_globals};
use kp_ir::{Global, Language, Space};
use kp_launch::{Length, Storage};
use kp_report::{Defect, Premise};

use crate::subject::Subject;
use crate::summary::{Assumption, ClaimKind, Summary};

/// Without a summary the proof is by execution, and nothing is known of which premises it needs.
pub fn of_proof(subject: Subject<'_>, summary: Option<&Summary>) -> Vec<Premise> {
    let uses = &subject.survey.uses;
    let may = |test: fn(&Summary) -> bool| summary.is_none_or(test);
    let may_overflow = may(|summary| {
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
    if subject.checks.contains(Defect::Bounds) {
        premises.extend(of_unknown_sizes(subject, summary));
        let trusted = summary.iter().flat_map(|summary| &summary.trust.used);
        let names = trusted.map(|buffer| subject.setup.buffers[buffer.0].name.clone());
        premises.extend(names.map(Premise::IndicesInRange));
    }
    premises.into_iter().collect()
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

fn of_unknown_sizes(subject: Subject<'_>, summary: Option<&Summary>) -> Option<Premise> {
    let Subject { module, setup, .. } = subject;
    let buffers =
        setup.each_buffer().filter(|(_, it)| it.size == Length::Unknown && it.image.is_none());
    let dynamic = module.globals.iter().filter(|(_, it)| {
        it.size.map_or(setup.shared_bytes == Length::Unknown, |size| size == Global::UNSIZED)
    });
    let buffers = buffers.map(|(id, _)| Storage::Buffer(id));
    let objects = buffers.chain(dynamic.map(|(id, _)| Storage::Variable(id)));
    let used = objects.filter(|&storage| summary.is_none_or(|summary| summary.touches(storage)));
    let names: Vec<_> = used.map(|storage| setup.name_of(storage, module).to_owned()).collect();
    (!names.is_empty()).then_some(Premise::UnknownSizes(names))
}

fn of_warps(Subject { module, survey, .. }: Subject<'_>) -> Option<Premise> {
    let differs_by_device = match module.target.language() {
        Language::Cuda => false,
        Language::OpenCl | Language::Hip => true,
    };
    (survey.uses.warps && differs_by_device).then_some(Premise::WarpSize(module.target.warp_size))
}
