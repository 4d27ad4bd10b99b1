//! Work-item functions: a thread's place in the launch.

use kp_build::Builder;
use kp_ir::BinaryOp::{Add, Mul, Sub, UDiv, UMin, URem};
use kp_ir::{Comparison, Op, PipelineOp, Query, Type, Value};

use super::Rule::Whole;
use super::{Call, Expansion, Table, one};

pub const TABLE: Table = &[
    ("get_work_dim", Whole(0, |b, _| one(b.query(Query::Dimensions, 0)))),
    ("get_local_id", Whole(1, |b, call| along(b, call, Query::LocalId, 0))),
    ("get_group_id", Whole(1, |b, call| along(b, call, Query::GroupId, 0))),
    ("get_global_id", Whole(1, |b, call| along(b, call, Query::GlobalId, 0))),
    ("get_global_offset", Whole(1, |b, call| along(b, call, Query::GlobalOffset, 0))),
    ("get_local_size", Whole(1, |b, call| along(b, call, Query::LocalSize, 1))),
    ("get_enqueued_local_size", Whole(1, |b, call| along(b, call, Query::EnqueuedLocalSize, 1))),
    ("get_num_groups", Whole(1, |b, call| along(b, call, Query::NumGroups, 1))),
    ("get_global_size", Whole(1, |b, call| along(b, call, Query::GlobalSize, 1))),
    ("get_local_linear_id", Whole(0, |b, _| one(b.query(Query::LinearLocalId, 0)))),
    ("get_local_linear_size", Whole(0, |b, _| one(b.query(Query::LinearLocalSize, 0)))),
    ("get_global_linear_id", Whole(0, global_linear_id)),
    ("get_max_sub_group_size", Whole(0, |b, call| one(b.constant(Type::I32, call.warp_size)))),
    ("get_sub_group_local_id", Whole(0, |b, call| one(lane(b, call.warp_size)))),
    ("get_sub_group_id", Whole(0, |b, call| one(warp(b, call)))),
    ("get_sub_group_size", Whole(0, sub_group_size)),
    ("get_num_sub_groups", Whole(0, sub_group_count)),
    (
        "llvm.nvvm.read.ptx.sreg.*",
        Whole(0, |b, call| {
            one(special_register(b, call.modifiers, call.warp_size)
                .ok_or_else(|| call.unsupported())?)
        }),
    ),
];

/// A dimension past the third has the value `beyond`.
fn along(b: &mut Builder, call: &Call, query: Query, beyond: u64) -> Expansion {
    let dimension = call.scalar(0);
    if let Some(known @ ..3) = b.known(dimension) {
        return one(b.query(query, known as u8));
    }
    let beyond = b.constant(Type::I64, beyond);
    one((0..3).fold(beyond, |otherwise, axis: u8| {
        let (is_asked, value) =
            (b.compare(Comparison::Eq, dimension, u64::from(axis)), b.query(query, axis));
        b.select(is_asked, value, otherwise)
    }))
}

fn global_linear_id(b: &mut Builder, _: &Call) -> Expansion {
    let zero = b.constant(Type::I64, 0);
    one((0..3).rev().fold(zero, |outer, axis| {
        let [id, offset, size] =
            [Query::GlobalId, Query::GlobalOffset, Query::GlobalSize].map(|q| b.query(q, axis));
        let (start, own) = (b.binary(Mul, outer, size), b.binary(Sub, id, offset));
        b.binary(Add, start, own)
    }))
}

fn narrow_query(b: &mut Builder, query: Query, axis: u8) -> Value {
    let wide = b.query(query, axis);
    b.resize(wide, Type::I32, false)
}

/// The thread's lane in its warp, as an `I32`.
pub fn lane(b: &mut Builder, warp_size: u64) -> Value {
    let rank = narrow_query(b, Query::LinearLocalId, 0);
    b.binary(URem, rank, warp_size)
}

fn warp(b: &mut Builder, call: &Call) -> Value {
    let rank = narrow_query(b, Query::LinearLocalId, 0);
    b.binary(UDiv, rank, call.warp_size)
}

fn sub_group_size(b: &mut Builder, call: &Call) -> Expansion {
    let (threads, warp) = (narrow_query(b, Query::LinearLocalSize, 0), warp(b, call));
    let before = b.binary(Mul, warp, call.warp_size);
    let left = b.binary(Sub, threads, before);
    one(b.binary(UMin, left, call.warp_size))
}

fn sub_group_count(b: &mut Builder, call: &Call) -> Expansion {
    let threads = narrow_query(b, Query::LinearLocalSize, 0);
    let padded = b.binary(Add, threads, call.warp_size - 1);
    one(b.binary(UDiv, padded, call.warp_size))
}

/// One of PTX's special registers, as an `I32`. Those that the launch does not fix are arbitrary.
pub fn special_register(b: &mut Builder, name: &str, warp_size: u64) -> Option<Value> {
    let (name, axis) = name.split_once('.').unwrap_or((name, "x"));
    let query = match name {
        "tid" => Query::LocalId,
        "ntid" => Query::LocalSize,
        "ctaid" => Query::GroupId,
        "nctaid" => Query::NumGroups,
        "dynamic_smem_size" => Query::SharedBytes,
        "laneid" => return Some(lane(b, warp_size)),
        "clusterid" | "nclusterid" | "cluster_ctaid" | "cluster_nctaid" => {
            return Some(of_cluster(b, name, "xyz".find(axis)? as u8));
        }
        "cluster_ctarank" | "cluster_nctarank" => {
            let is_rank = name == "cluster_ctarank";
            let start = b.constant(Type::I32, (!is_rank).into());
            return Some((0..3).rev().fold(start, |outer, axis| {
                let [size, id] =
                    ["cluster_nctaid", "cluster_ctaid"].map(|it| of_cluster(b, it, axis));
                let before = b.binary(Mul, outer, size);
                if is_rank { b.binary(Add, before, id) } else { before }
            }));
        }
        "warpsize" => return Some(b.constant(Type::I32, warp_size)),
        "clock" | "clock64" | "globaltimer" => return Some(b.value(Op::Clock, Type::I64)),
        "smid" | "nsmid" | "warpid" | "nwarpid" => {
            return Some(b.unmodelled(format!("the register `%{name}`"), false, &[Type::I64])[0]);
        }
        _ => return lane_mask(b, name.strip_prefix("lanemask")?, axis, warp_size),
    };
    Some(narrow_query(b, query, "xyz".find(axis)? as u8))
}

/// A register that tells of clusters along an axis.
fn of_cluster(b: &mut Builder, name: &str, axis: u8) -> Value {
    let size = b.value(Op::Pipeline(PipelineOp::ClusterSize(axis), Default::default()), Type::I32);
    let (op, query) = match name {
        "clusterid" => (UDiv, Query::GroupId),
        "nclusterid" => (UDiv, Query::NumGroups),
        "cluster_ctaid" => (URem, Query::GroupId),
        _ => return size,
    };
    let blocks = narrow_query(b, query, axis);
    b.binary(op, blocks, size)
}

/// PTX writes `lanemask_lt`, and LLVM `lanemask.lt`.
fn lane_mask(b: &mut Builder, suffix: &str, axis: &str, warp_size: u64) -> Option<Value> {
    let relation = suffix.strip_prefix('_').unwrap_or(axis);
    let (_, pattern, inverted) = [
        ("eq", 1, false),
        ("ge", !0, false),
        ("lt", !0, true),
        ("gt", !1, false),
        ("le", !1, true),
    ]
    .into_iter()
    .find(|(name, ..): &(_, u64, _)| *name == relation)?;
    let lane = lane(b, warp_size);
    let mask = b.binary_from(kp_ir::BinaryOp::Shl, pattern, lane);
    Some(if inverted { b.not(mask) } else { mask })
}
