//! What a verdict assumes, because of the instructions that the kernel has and the sizes that it lacks.

use kp_ir::Language;
use kp_launch::Storage;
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
    let mut premises = uses.premises.clone();
    premises.extend(may_overflow.then_some(Premise::NoSignedOverflow));
    premises.extend(may_round.then_some(Premise::SameRounding));
    // A summary leaves the addresses of variables open, but the executor chooses them.
    premises
        .extend((uses.shared_addresses && summary.is_none()).then_some(Premise::AnySharedLayout));
    premises.extend(of_warps(subject));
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
    of_warps(subject).into_iter().collect()
}

fn of_unknown_sizes(subject: Subject<'_>, summary: Option<&Summary>) -> Option<Premise> {
    let Subject { module, setup, .. } = subject;
    let buffers = setup.each_buffer().filter(|(_, it)| it.size.is_none() && it.image.is_none());
    let dynamic = module.globals.iter().filter(|(_, it)| it.size.or(setup.shared_bytes).is_none());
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
