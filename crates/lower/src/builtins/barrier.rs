//! The barriers of a work-group, a sub-group, a warp and a grid.

use std::cmp::Ordering;

use kp_build::Builder;
use kp_ir::BinaryOp::{Add, And, Or};
use kp_ir::{Op, Order, Scope, Type, Values};

use super::Rule::Whole;
use super::collective::{all_lanes, vote};
use super::{Call, Expansion, Table, one};
use crate::Unsupported;

pub const TABLE: Table = &[
    (
        "barrier work_group_barrier",
        Whole(1, |b, call| {
            let barrier = Op::Barrier { scope: Scope::Group, flags: call.scalar(0) };
            scoped_barrier(b, call, Scope::Group, barrier)
        }),
    ),
    ("sync_block llvm.nvvm.barrier0", Whole(0, |b, _| Ok(full_barrier(b, Scope::Group)))),
    (
        "llvm.nvvm.bar.sync llvm.nvvm.barrier.sync llvm.nvvm.barrier.cta.sync",
        Whole(1, |b, call| {
            let (name, whole) = (call.scalar(0), b.constant(Type::I32, 0));
            Ok(match call.optional(1) {
                // Since clang 21, this is `__syncthreads`.
                None if b.known(name) == Some(0) && call.has("aligned") => {
                    full_barrier(b, Scope::Group)
                }
                threads => b.effect(Op::NamedBarrier {
                    name,
                    threads: threads.unwrap_or(whole),
                    waits: true,
                }),
            })
        }),
    ),
    ("sync_grid", Whole(0, |b, _| Ok(full_barrier(b, Scope::Device)))),
    (
        "llvm.nvvm.barrier0.popc llvm.nvvm.barrier.cta.red.popc",
        Whole(1, |b, call| counting_barrier(b, call, Add)),
    ),
    (
        "llvm.nvvm.barrier0.and llvm.nvvm.barrier.cta.red.and",
        Whole(1, |b, call| counting_barrier(b, call, And)),
    ),
    (
        "llvm.nvvm.barrier0.or llvm.nvvm.barrier.cta.red.or",
        Whole(1, |b, call| counting_barrier(b, call, Or)),
    ),
    (
        "sub_group_barrier",
        Whole(1, |b, call| {
            let mask = all_lanes(b, call);
            scoped_barrier(b, call, Scope::Warp, Op::WarpBarrier { mask, flags: call.scalar(0) })
        }),
    ),
    // This takes the mask of lanes as its argument.
    (
        "warp_barrier llvm.nvvm.bar.warp.sync",
        Whole(1, |b, call| {
            let (mask, flags) = (b.resize(call.scalar(0), Type::I64, false), b.all_memory());
            Ok(b.effect(Op::WarpBarrier { mask, flags }))
        }),
    ),
];

fn full_barrier(b: &mut Builder, scope: Scope) -> Values {
    let flags = b.all_memory();
    b.effect(Op::Barrier { scope, flags })
}

/// An OpenCL barrier for the threads of `own`. It may name a wider memory scope, and is then also a
/// fence at that scope: for what other groups released before it, and for what is released after it.
fn scoped_barrier(b: &mut Builder, call: &Call, own: Scope, barrier: Op) -> Expansion {
    let scope =
        call.optional(1).map_or(Ok(own), |given| super::atomic::scope(b, call, Some(given)))?;
    let fence = Op::Fence { scope, order: Order::AcquireRelease, flags: call.scalar(0) };
    let steps = match scope.cmp(&own) {
        Ordering::Less => {
            return Err(Unsupported("a group's barrier that fences only a sub-group".into()));
        }
        Ordering::Equal => vec![barrier],
        Ordering::Greater => vec![fence.clone(), barrier, fence],
    };
    Ok(steps.into_iter().flat_map(|op| b.effect(op)).collect())
}

fn counting_barrier(b: &mut Builder, call: &Call, join: kp_ir::BinaryOp) -> Expansion {
    // Since clang 22, the name of the barrier comes first.
    let predicate = match call.arguments.len() {
        1 => call.scalar(0),
        2 if b.known(call.scalar(0)) == Some(0) => call.scalar(1),
        _ => return Err(call.unsupported()),
    };
    full_barrier(b, Scope::Group);
    one(vote(b, join, None, predicate))
}
