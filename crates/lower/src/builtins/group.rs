//! Barriers, and the functions that a work-group, a sub-group or a warp carries out together.

use kp_build::Builder;
use kp_ir::BinaryOp::*;
use kp_ir::Comparison::ULe;
use kp_ir::{Collective, Combiner, Op, Query, Scope, Type, Value, Values};
use smallvec::smallvec;

use super::Rule::Whole;
use super::launch::lane;
use super::{Call, Expansion, Table, one};
use crate::Unsupported;

pub const TABLE: Table = &[
    (
        "barrier work_group_barrier",
        Whole(1, |b, call| {
            match super::atomic::scope(b, call, call.arguments.get(1).map(|scope| scope[0]))? {
                Scope::Warp => {
                    Err(Unsupported("a group's barrier that fences only a sub-group".into()))
                }
                Scope::Group | Scope::Device => {
                    Ok(b.effect(Op::Barrier { scope: Scope::Group, flags: call.scalar(0) }))
                }
            }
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
    ("work_group_*", Whole(1, |b, call| collective(b, call, None, call.arguments))),
    (
        "sub_group_barrier",
        Whole(1, |b, call| {
            let mask = all_lanes(b, call);
            Ok(b.effect(Op::WarpBarrier { mask, flags: call.scalar(0) }))
        }),
    ),
    (
        "sub_group_* intel_sub_group_*",
        Whole(1, |b, call| {
            let mask = all_lanes(b, call);
            collective(b, call, Some(mask), call.arguments)
        }),
    ),
    // These take the mask of lanes as their first argument.
    (
        "warp_barrier llvm.nvvm.bar.warp.sync",
        Whole(1, |b, call| {
            let (mask, flags) = (b.resize(call.scalar(0), Type::I64, false), b.all_memory());
            Ok(b.effect(Op::WarpBarrier { mask, flags }))
        }),
    ),
    (
        "warp_*",
        Whole(2, |b, call| {
            let mask = b.resize(call.scalar(0), Type::I64, false);
            collective(b, call, Some(mask), &call.arguments[1..])
        }),
    ),
    (
        "shuffle_lanes",
        Whole(4, |b, call| {
            let [mask, value, operand, width] = [0, 1, 2, 3].map(|index| call.scalar(index));
            let source = source_lane(b, &call.modifiers[1..], operand, width, call.warp_size);
            let mask = b.resize(mask, Type::I64, false);
            one(exchange(b, Collective::Shuffle, Some(mask), smallvec![value, source]))
        }),
    ),
    (
        "active_mask llvm.nvvm.activemask",
        Whole(0, |b, call| {
            let mask = Some(all_lanes(b, call));
            let op = Op::Collective { op: Collective::ActiveMask, mask, operands: Values::new() };
            Ok(b.emit(op, &[Type::I64]))
        }),
    ),
];

fn full_barrier(b: &mut Builder, scope: Scope) -> Values {
    let flags = b.all_memory();
    b.effect(Op::Barrier { scope, flags })
}

fn all_lanes(b: &mut Builder, call: &Call) -> Value {
    b.constant(Type::I64, u64::MAX >> (64 - call.warp_size))
}

pub fn exchange(b: &mut Builder, op: Collective, mask: Option<Value>, operands: Values) -> Value {
    let ty = if matches!(op, Collective::Ballot | Collective::Match) {
        Type::I64
    } else {
        b.type_of(operands[0])
    };
    b.value(Op::Collective { op, mask, operands }, ty)
}

/// The lane that a CUDA shuffle reads. The warp is split into segments of `width` lanes, and a lane
/// whose source lies outside its segment (for `bfly`, after it) reads itself.
fn source_lane(b: &mut Builder, mode: &str, operand: Value, width: Value, warp_size: u64) -> Value {
    let (own, last) = (lane(b, warp_size), b.binary(Sub, width, 1));
    let (place, operand) = (b.binary(URem, own, width), b.binary(And, operand, warp_size - 1));
    let start = b.binary(Sub, own, place);
    let (source, is_valid) = match mode {
        "up" => (b.binary(Sub, own, operand), b.compare(ULe, operand, place)),
        "down" | "bfly" => {
            let source = b.binary(if mode == "down" { Add } else { Xor }, own, operand);
            let end = b.binary(Add, start, last);
            (source, b.compare(ULe, source, end))
        }
        _ => {
            let chosen = b.binary(And, operand, last);
            return b.binary(Add, start, chosen);
        }
    };
    b.select(is_valid, source, own)
}

/// Joins the truth of `predicate` over the threads, as an `I32`.
pub fn vote(
    b: &mut Builder,
    join: kp_ir::BinaryOp,
    mask: Option<Value>,
    predicate: Value,
) -> Value {
    let truth = b.truth(predicate);
    let count = b.resize(truth, Type::I32, false);
    exchange(b, Collective::Reduce(Combiner::Binary(join)), mask, smallvec![count])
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

fn combiner(call: &Call, name: &str, ty: Type) -> Result<Combiner, Unsupported> {
    Ok(Combiner::Binary(match (name, ty.is_float()) {
        ("min", true) => return Ok(Combiner::FMin),
        ("max", true) => return Ok(Combiner::FMax),
        ("add", true) => FAdd,
        ("mul", true) => FMul,
        ("add", false) => Add,
        ("mul", false) => Mul,
        ("min", false) => call.by_sign(SMin, UMin),
        ("max", false) => call.by_sign(SMax, UMax),
        ("and", false) => And,
        ("or", false) => Or,
        ("xor", false) => Xor,
        _ => return Err(call.unsupported()),
    }))
}

/// The function that the modifiers name, over the lanes of `mask` or else the whole group.
fn collective(
    b: &mut Builder,
    call: &Call,
    mask: Option<Value>,
    arguments: &[Values],
) -> Expansion {
    let name = call.modifiers.split('.').next().unwrap_or_default();
    let (values, x) = (&arguments[0], arguments[0][0]);
    let others: Values =
        arguments[1..].iter().flatten().map(|&n| b.resize(n, Type::I32, false)).collect();
    let source = match (name, &others[..]) {
        ("all", []) => return one(vote(b, And, mask, x)),
        ("any", []) => return one(vote(b, Or, mask, x)),
        ("match", []) => return one(exchange(b, Collective::Match, mask, smallvec![x])),
        ("ballot", []) => {
            let truth = b.truth(x);
            let ballot = exchange(b, Collective::Ballot, mask, smallvec![truth]);
            return Ok(b.repack(&[ballot], call.results));
        }
        ("broadcast" | "shuffle", [first, outer @ ..]) => linear_id(b, *first, outer),
        ("shuffle_xor" | "shuffle_up" | "shuffle_down", &[distance]) => {
            let op = if name.ends_with("xor") {
                Xor
            } else if name.ends_with("up") {
                Sub
            } else {
                Add
            };
            let own = lane(b, call.warp_size);
            let other = b.binary(op, own, distance);
            b.binary(URem, other, call.warp_size)
        }
        _ => {
            let (kind, join) = name.rsplit_once('_').ok_or_else(|| call.unsupported())?;
            let join = combiner(call, join, b.type_of(x))?;
            let op = match kind {
                "reduce" => Collective::Reduce(join),
                "scan_inclusive" => Collective::InclusiveScan(join),
                "scan_exclusive" => Collective::ExclusiveScan(join),
                _ => return Err(call.unsupported()),
            };
            return Ok(values.iter().map(|&x| exchange(b, op, mask, smallvec![x])).collect());
        }
    };
    Ok(values
        .iter()
        .map(|&x| exchange(b, Collective::Shuffle, mask, smallvec![x, source]))
        .collect())
}

/// The rank of the thread that has these local ids.
fn linear_id(b: &mut Builder, first: Value, outer: &[Value]) -> Value {
    let mut stride = b.constant(Type::I32, 1);
    (0..2).zip(outer).fold(first, |rank, (axis, &id)| {
        let size = b.query(Query::LocalSize, axis);
        let size = b.resize(size, Type::I32, false);
        stride = b.binary(Mul, stride, size);
        let skipped = b.binary(Mul, id, stride);
        b.binary(Add, rank, skipped)
    })
}
