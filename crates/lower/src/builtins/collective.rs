//! The functions by which the threads of a work-group, a sub-group or a warp exchange values.

use kp_build::Builder;
use kp_ir::BinaryOp::*;
use kp_ir::Comparison::{Eq, ULe, ULt};
use kp_ir::{Collective, Combiner, Op, Query, Type, UnaryOp, Value, Values};
use smallvec::smallvec;

use super::Rule::Whole;
use super::launch::lane;
use super::{Call, Expansion, Table, one};
use crate::Unsupported;

pub const TABLE: Table = &[
    (
        "work_group_*",
        Whole(1, |b, call| collective(b, call, function_name(call), None, call.arguments)),
    ),
    ("sub_group_* intel_sub_group_*", Whole(0, sub_group_function)),
    ("agree_in_warp", Whole(0, |b, call| Ok(agree(b, call, call.arguments)))),
    // These two take the mask of lanes as their first argument.
    (
        "warp_*",
        Whole(2, |b, call| {
            let mask = b.resize(call.scalar(0), Type::I64, false);
            collective(b, call, function_name(call), Some(mask), &call.arguments[1..])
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
    ("active_mask llvm.nvvm.activemask", Whole(0, |b, call| one(active_lanes(b, call)))),
];

pub fn all_lanes(b: &mut Builder, call: &Call) -> Value {
    b.constant(Type::I64, u64::MAX >> (64 - call.warp_size))
}

/// The whole warp must be here, with the same arguments.
fn agree(b: &mut Builder, call: &Call, arguments: &[Values]) -> Values {
    let (mask, operands) =
        (Some(all_lanes(b, call)), arguments.iter().flatten().copied().collect());
    b.effect(Op::Collective { op: Collective::Agree, mask, operands })
}

fn active_lanes(b: &mut Builder, call: &Call) -> Value {
    let mask = Some(all_lanes(b, call));
    b.value(Op::Collective { op: Collective::ActiveMask, mask, operands: Values::new() }, Type::I64)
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

/// The name of the function, without its family's prefix and our own modifiers.
fn function_name<'c>(call: &Call<'c>) -> &'c str {
    call.modifiers.split('.').next().unwrap_or_default()
}

/// The whole sub-group must reach the functions of `cl_khr_subgroups`. Those of the later
/// extensions (ballots, shuffles, `non_uniform`) concern the work-items that happen to be active.
fn sub_group_function(b: &mut Builder, call: &Call) -> Expansion {
    let name = function_name(call);
    let needs_all = matches!(name, "all" | "any" | "broadcast")
        || name.starts_with("reduce_")
        || name.starts_with("scan_");
    let mask = if needs_all { all_lanes(b, call) } else { active_lanes(b, call) };
    match (name.trim_start_matches("non_uniform_"), call.arguments) {
        ("elect", []) => {
            let (first, own) = (first_lane(b, mask), lane(b, call.warp_size));
            one(b.compare(Eq, first, own))
        }
        ("broadcast", [_, source]) if needs_all => {
            agree(b, call, std::slice::from_ref(source));
            collective(b, call, name, Some(mask), call.arguments)
        }
        ("broadcast_first", [values]) => {
            let first = first_lane(b, mask);
            Ok(shuffle(b, Some(mask), values, first))
        }
        // Intel's forms shift the values of two sub-groups that lie side by side.
        (name @ ("shuffle_up" | "shuffle_down"), [low, high, distance]) => {
            let (own, size) = (lane(b, call.warp_size), call.warp_size);
            let distance = integer(b, call, distance)?;
            let distance = b.binary(UMin, distance, 2 * size);
            let place = if name == "shuffle_up" {
                let start = b.binary(Add, own, size);
                b.binary(Sub, start, distance)
            } else {
                b.binary(Add, own, distance)
            };
            let (is_low, beyond) = (b.compare(ULt, place, size), b.binary(Sub, place, size));
            let source = b.select(is_low, place, beyond);
            let [low, high] = [low, high].map(|values| shuffle(b, Some(mask), values, source));
            Ok(low.into_iter().zip(high).map(|(low, high)| b.select(is_low, low, high)).collect())
        }
        (name, arguments) => collective(b, call, name, Some(mask), arguments),
    }
}

fn first_lane(b: &mut Builder, mask: Value) -> Value {
    let first = b.unary(UnaryOp::TrailingZeros, mask);
    b.resize(first, Type::I32, false)
}

/// An argument that names a lane or a distance, as an `I32`.
fn integer(b: &mut Builder, call: &Call, argument: &[Value]) -> Result<Value, Unsupported> {
    match *argument {
        [number] if b.type_of(number).is_integer() => Ok(b.resize(number, Type::I32, false)),
        _ => Err(call.unsupported()),
    }
}

fn shuffle(b: &mut Builder, mask: Option<Value>, values: &[Value], source: Value) -> Values {
    values.iter().map(|&x| exchange(b, Collective::Shuffle, mask, smallvec![x, source])).collect()
}

/// The function of this name, over the lanes of `mask` or else the whole group.
fn collective(
    b: &mut Builder,
    call: &Call,
    name: &str,
    mask: Option<Value>,
    arguments: &[Values],
) -> Expansion {
    let (values, others) = arguments.split_first().ok_or_else(|| call.unsupported())?;
    let x = *values.first().ok_or_else(|| call.unsupported())?;
    let others: Values = others.iter().map(|it| integer(b, call, it)).collect::<Result<_, _>>()?;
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
        // These do not wrap around. A source outside the sub-group is a lane that takes no part,
        // whose value is undefined.
        ("shuffle_xor", &[distance]) => relative_lane(b, call, Xor, distance),
        ("shuffle_up", &[distance]) => relative_lane(b, call, Sub, distance),
        ("shuffle_down", &[distance]) => relative_lane(b, call, Add, distance),
        (_, []) => {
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
        _ => return Err(call.unsupported()),
    };
    Ok(shuffle(b, mask, values, source))
}

fn relative_lane(b: &mut Builder, call: &Call, op: kp_ir::BinaryOp, distance: Value) -> Value {
    let (own, distance) = (lane(b, call.warp_size), b.binary(UMin, distance, call.warp_size));
    b.binary(op, own, distance)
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
