//! Vector loads and stores, and the asynchronous copies of a group or a thread.

use kp_build::Builder;
use kp_ir::BinaryOp::Mul;
use kp_ir::{AsyncCopy, Cast, Op, Rounding, Type, Value, Values};

use super::Rule::{Nothing, Whole};
use super::convert::rounding;
use super::{Call, Expansion, Table};

pub const TABLE: Table = &[
    ("vload*", Whole(2, load)),
    ("vstore*", Whole(3, store)),
    ("async_work_group_copy", Whole(4, copy)),
    ("async_work_group_strided_copy", Whole(5, copy)),
    (
        "wait_group_events",
        Whole(2, |b, call| {
            Ok(b.effect(Op::AsyncWait { count: call.scalar(0), events: call.scalar(1) }))
        }),
    ),
    // The modifier is the number of bytes.
    (
        "start_copy",
        Whole(3, |b, call| {
            let bytes = call.modifiers[1..].parse().map_err(|_| call.unsupported())?;
            let read = b.resize(call.scalar(2), Type::I64, false);
            Ok(b.effect(Op::CpAsync { to: call.scalar(0), from: call.scalar(1), read, bytes }))
        }),
    ),
    (
        "commit_copies llvm.nvvm.cp.async.commit.group",
        Whole(0, |b, _| Ok(b.effect(Op::CpAsyncCommit))),
    ),
    (
        "await_copies llvm.nvvm.cp.async.wait.group",
        Whole(1, |b, call| Ok(b.effect(Op::CpAsyncWait(call.scalar(0))))),
    ),
    ("prefetch llvm.prefetch", Nothing),
];

/// Where a vector lies in memory.
struct Place {
    pointer: Value,
    stored: Type,
    lanes: usize,
    align: u64,
}

impl Place {
    /// Only `vloada_half` and `vstorea_half` ask for more than a scalar's alignment, and there three
    /// lanes take four places.
    fn of(b: &mut Builder, call: &Call) -> Option<Self> {
        let (pointer, ty, lanes) = match call.arguments {
            [_, _] => (1, *call.results.first()?, call.results.len()),
            [values, _, _] => (2, b.type_of(*values.first()?), values.len()),
            _ => return None,
        };
        let stored = if call.modifiers.contains("_half") { Type::F16 } else { ty };
        let is_aligned = call.modifiers.starts_with('a');
        let stride =
            b.size_of(stored) * if is_aligned { lanes.next_power_of_two() } else { lanes } as u64;
        // A `size_t` of 32 bits wraps with the pointer, so either extension gives the same address.
        let number = b.resize(call.optional(pointer - 1)?, Type::I64, true);
        let align = if is_aligned { stride } else { b.size_of(stored) };
        let skip = b.binary(Mul, number, stride);
        Some(Self { pointer: b.offset(call.optional(pointer)?, skip), stored, lanes, align })
    }
}

fn load(b: &mut Builder, call: &Call) -> Expansion {
    let Place { pointer, stored, lanes, align } =
        Place::of(b, call).ok_or_else(|| call.unsupported())?;
    let ty = call.result()?;
    let values = b.load(pointer, stored, lanes, align).into_iter();
    Ok(values.map(|lane| b.cast(Cast::FloatToFloat(Rounding::NearestEven), lane, ty)).collect())
}

fn store(b: &mut Builder, call: &Call) -> Expansion {
    let lanes = &call.arguments[0];
    let Place { pointer, stored, align, .. } =
        Place::of(b, call).ok_or_else(|| call.unsupported())?;

    let narrow = Cast::FloatToFloat(rounding(call).unwrap_or(Rounding::NearestEven));
    let values: Values = lanes.iter().map(|&lane| b.cast(narrow, lane, stored)).collect();
    Ok(b.store(pointer, &values, align))
}

/// A stride applies to the side in global memory.
fn copy(b: &mut Builder, call: &Call) -> Expansion {
    let numbers: Values =
        call.arguments[2..].iter().flatten().map(|&n| b.resize(n, Type::I64, false)).collect();
    let dense = b.constant(Type::I64, 1);
    let (count, stride, event) = match numbers[..] {
        [count, event] => (count, dense, event),
        [count, stride, event] => (count, stride, event),
        _ => return Err(call.unsupported()),
    };
    let (to_stride, from_stride) =
        if call.symbol.first.is_local { (dense, stride) } else { (stride, dense) };
    let (to, from, element_size) = (call.scalar(0), call.scalar(1), call.symbol.first.size);
    let copy = AsyncCopy { to, from, count, element_size, to_stride, from_stride, event };
    Ok(b.emit(Op::AsyncCopy(Box::new(copy)), &[Type::I64]))
}
