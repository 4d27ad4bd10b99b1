//! What a verdict assumes, because of the instructions that the kernel has and the sizes that it lacks.

use std::collections::BTreeSet;

use kp_ir::analysis::{Steering, reachable_functions, reachable_insts};
use kp_ir::{BinaryOp, Cast, Inst, Language, Module, Op, Query, Scope};
use kp_launch::Storage;
use kp_report::{Checks, Defect, Premise};

use crate::summary::{ClaimKind, Subject, Summary};

/// Without a summary the proof is by execution, and nothing is known of which premises it needs.
pub fn of_proof(subject: Subject<'_>, checks: Checks, summary: Option<&Summary>) -> Vec<Premise> {
    let may_overflow = summary
        .is_none_or(|summary| summary.claims.iter().any(|it| it.kind == ClaimKind::NoOverflow));
    let mut premises = Vec::from_iter(may_overflow.then_some(Premise::NoSignedOverflow));
    premises.extend(of_code(subject, summary));
    if checks.contains(Defect::Bounds) {
        premises.extend(of_unknown_sizes(subject, summary));
        premises.extend(
            summary.iter().flat_map(|summary| &summary.trust.used).map(|buffer| {
                Premise::IndicesInRange(subject.setup.buffers[buffer.0].name.clone())
            }),
        );
    }
    premises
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

fn of_code(
    Subject { module, kernel, .. }: Subject<'_>,
    summary: Option<&Summary>,
) -> BTreeSet<Premise> {
    let mut premises = BTreeSet::new();
    let steering = std::cell::LazyCell::new(|| Steering::of(module, kernel.function));
    // `Steering` does not follow values through memory.
    let may_all_steer = summary.is_none_or(|summary| summary.steers_by_own_writes);
    for id in reachable_functions(module, kernel.function) {
        for inst in module.functions[id].insts() {
            premises.extend(of_instruction(module, inst));
            if may_round_otherwise(&inst.op)
                && (may_all_steer || steering.contains(id, inst.results[0]))
            {
                premises.insert(Premise::SameRounding);
            }
            if summary.is_none() && matches!(inst.op, Op::Cast(Cast::PtrToShared, _)) {
                premises.insert(Premise::AnySharedLayout);
            }
        }
    }
    premises
}

/// A compiler may fuse a product with a sum, and OpenCL lets a quotient be inexact.
fn may_round_otherwise(op: &Op) -> bool {
    matches!(op, Op::Binary(BinaryOp::FMul | BinaryOp::FDiv, ..))
        || matches!(op, Op::Math(function, _) if !function.is_exact())
}

fn of_instruction(module: &Module, inst: &Inst) -> Option<Premise> {
    if let Op::Unmodelled { what, has_effects: false } = &inst.op {
        return Some(Premise::NoEffects(what.clone()));
    }
    if let Op::Premise(premise) = inst.op {
        return Some(match premise {
            kp_ir::Premise::WmmaLayout => Premise::WmmaLayout,
            kp_ir::Premise::MemcpyAsyncSplit => Premise::MemcpyAsyncSplit,
        });
    }
    if let Op::Binary(BinaryOp::UMul24 | BinaryOp::SMul24, ..) = inst.op {
        return Some(Premise::NarrowFactors);
    }
    if let Op::Barrier { scope: Scope::Device, .. } = inst.op {
        return Some(Premise::CooperativeLaunch);
    }
    of_warps(module, inst)
}

/// What a defect rests on too.
pub fn of_witness(Subject { module, kernel, .. }: Subject<'_>) -> Option<Premise> {
    reachable_insts(module, kernel.function).find_map(|inst| of_warps(module, inst))
}

/// Only CUDA has one size of warp on every device.
fn of_warps(module: &Module, inst: &Inst) -> Option<Premise> {
    let is_about_warps = matches!(
        inst.op,
        Op::WarpBarrier { .. }
            | Op::Collective { mask: Some(_), .. }
            | Op::Query(Query::LinearLocalId, _)
    );
    (is_about_warps && module.target.language() != Language::Cuda)
        .then_some(Premise::WarpSize(module.target.warp_size))
}
