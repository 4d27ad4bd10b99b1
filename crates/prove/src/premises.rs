//! What a verdict assumes, because of the instructions that the kernel has and the sizes that it lacks.

use std::collections::BTreeSet;

use kp_ir::analysis::{Steering, reachable_functions, reachable_insts};
use kp_ir::{BinaryOp, Cast, Inst, Language, Module, Op, Premise, Query, Scope};
use kp_report::{Checks, Defect};

use crate::summary::{ClaimKind, Subject, Summary};

const ROUNDING: &str = "where floating-point results decide an address or a branch, \
    the device rounds them as kernelproof does";

/// Without a summary the proof is by execution, and nothing is known of which premises it needs.
pub fn of_proof(subject: Subject<'_>, checks: Checks, summary: Option<&Summary>) -> Vec<String> {
    let may_overflow = summary
        .is_none_or(|summary| summary.claims.iter().any(|it| it.kind == ClaimKind::NoOverflow));
    let overflow = "no signed overflow in operations that feed an address or a branch";
    let mut premises = Vec::from_iter(may_overflow.then(|| overflow.to_owned()));
    premises.extend(of_code(subject, summary));
    if checks.contains(Defect::Bounds) {
        premises.extend(of_unknown_sizes(subject, summary));
        premises.extend(summary.iter().flat_map(|summary| &summary.trust.used).map(|name| {
            format!("the indices into {name} that values in memory give or bound are in range")
        }));
    }
    premises
}

fn of_unknown_sizes(subject: Subject<'_>, summary: Option<&Summary>) -> Option<String> {
    let Subject { module, setup, .. } = subject;
    let buffers = setup.buffers.iter().filter(|it| it.size.is_none() && it.image.is_none());
    let dynamic = module.globals.values().filter(|it| it.size.or(setup.shared_bytes).is_none());
    let is_used = |name: &&str| {
        summary.is_none_or(|summary| {
            summary.accesses.iter().any(|access| summary.objects[access.object.0].name == *name)
        })
    };
    let names = buffers.map(|buffer| &*buffer.name).chain(dynamic.map(|global| &*global.name));
    let names: Vec<_> = names.filter(is_used).collect();
    (!names.is_empty())
        .then(|| format!("bounds are not checked where no size is known: {}", names.join(", ")))
}

fn of_code(
    Subject { module, kernel, .. }: Subject<'_>,
    summary: Option<&Summary>,
) -> BTreeSet<String> {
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
                premises.insert(ROUNDING.into());
            }
            if summary.is_none() && matches!(inst.op, Op::Cast(Cast::PtrToShared, _)) {
                premises.insert("nothing depends on where variables lie in shared memory".into());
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

fn of_instruction(module: &Module, inst: &Inst) -> Option<String> {
    if let Op::Unmodelled { what, has_effects: false } = &inst.op {
        return Some(format!("no memory is touched, and no thread waits, in {what}"));
    }
    if let Op::Premise(premise) = inst.op {
        return Some(match premise {
            Premise::WmmaLayout => "the lanes share a `wmma` fragment as on an H100".into(),
            Premise::MemcpyAsyncSplit => {
                "a group shares out a `memcpy_async` as NVIDIA's headers do".into()
            }
        });
    }
    if let Op::Binary(BinaryOp::UMul24 | BinaryOp::SMul24, ..) = inst.op {
        return Some("the factors of `mul24` and `mad24` fit in 24 bits".into());
    }
    if let Op::Barrier { scope: Scope::Device, .. } = inst.op {
        return Some("the launch is cooperative, as a barrier for the whole grid needs".into());
    }
    of_warps(module, inst)
}

/// What a defect rests on too.
pub fn of_witness(Subject { module, kernel, .. }: Subject<'_>) -> Option<String> {
    reachable_insts(module, kernel.function).find_map(|inst| of_warps(module, inst))
}

/// Only CUDA has one size of warp on every device.
fn of_warps(module: &Module, inst: &Inst) -> Option<String> {
    let is_about_warps = matches!(
        inst.op,
        Op::WarpBarrier { .. }
            | Op::Collective { mask: Some(_), .. }
            | Op::Query(Query::LinearLocalId, _)
    );
    (is_about_warps && module.target.language() != Language::Cuda)
        .then(|| format!("a sub-group or wavefront has {} threads", module.target.warp_size))
}
