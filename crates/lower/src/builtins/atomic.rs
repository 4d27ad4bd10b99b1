//! Atomic functions, of OpenCL 1.x and CUDA and of C11, and fences.

use kp_build::Builder;
use kp_ir::BinaryOp::*;
use kp_ir::{AtomicOp, Comparison, MathFn, Op, Order, Scope, Type, Value, Values};

use super::Rule::Whole;
use super::{Call, Expansion, Table, one};
use crate::Unsupported;
use crate::llvm::container;

pub const TABLE: Table = &[
    ("atomic_* atom_*", Whole(1, relaxed)),
    ("atomic_fetch_*", Whole(2, fetch)),
    (
        "atomic_exchange atomic_exchange_explicit",
        Whole(2, |b, call| {
            ordered(b, call, AtomicOp::Exchange, &call.arguments[1], 2, call.results)
        }),
    ),
    (
        "atomic_load atomic_load_explicit",
        Whole(1, |b, call| ordered(b, call, AtomicOp::Load, &[], 1, call.results)),
    ),
    (
        "atomic_store atomic_store_explicit",
        Whole(2, |b, call| ordered(b, call, AtomicOp::Store, &call.arguments[1], 2, &[])),
    ),
    ("atomic_compare_exchange_*", Whole(3, compare_exchange)),
    (
        "atomic_init",
        Whole(2, |b, call| {
            Ok(b.store(call.scalar(0), &call.arguments[1], b.size_of(b.type_of(call.scalar(1)))))
        }),
    ),
    (
        "atomic_flag_test_and_set*",
        Whole(1, |b, call| {
            let set = b.constant(Type::I32, 1);
            let old = ordered(b, call, AtomicOp::Exchange, &[set], 1, &[Type::I32])?;
            one(b.truth(old[0]))
        }),
    ),
    (
        "atomic_flag_clear*",
        Whole(1, |b, call| {
            let clear = b.constant(Type::I32, 0);
            ordered(b, call, AtomicOp::Store, &[clear], 1, &[])
        }),
    ),
    (
        "atomic_work_item_fence",
        Whole(3, |b, call| {
            let (order, scope) =
                (order(b, call, call.optional(1))?, scope(b, call, call.optional(2))?);
            fence(b, call, scope, order)
        }),
    ),
    (
        "mem_fence llvm.nvvm.membar.cta",
        Whole(0, |b, call| fence(b, call, Scope::Group, Order::AcquireRelease)),
    ),
    ("read_mem_fence", Whole(0, |b, call| fence(b, call, Scope::Group, Order::Acquire))),
    ("write_mem_fence", Whole(0, |b, call| fence(b, call, Scope::Group, Order::Release))),
    (
        "llvm.nvvm.membar.gl llvm.nvvm.membar.sys",
        Whole(0, |b, call| fence(b, call, Scope::Device, Order::AcquireRelease)),
    ),
];

/// OpenCL's fences take their flags first.
fn fence(b: &mut Builder, call: &Call, scope: Scope, order: Order) -> Expansion {
    let flags = call.optional(0).unwrap_or_else(|| b.all_memory());
    Ok(b.effect(Op::Fence { scope, order, flags }))
}

/// The operation that the start of the modifiers names.
fn operation(call: &Call, ty: Type) -> Result<AtomicOp, Unsupported> {
    use AtomicOp::{Update, UpdateFloat};
    Ok(match (call.modifiers.split(['.', '_']).next().unwrap_or_default(), ty.is_float()) {
        ("xchg", _) => AtomicOp::Exchange,
        ("cmpxchg", _) => AtomicOp::CompareExchange,
        ("add", true) => Update(FAdd),
        ("sub", true) => Update(FSub),
        ("min", true) => UpdateFloat(MathFn::FMin),
        ("max", true) => UpdateFloat(MathFn::FMax),
        ("add" | "inc", false) => Update(Add),
        ("sub" | "dec", false) => Update(Sub),
        ("min", false) => Update(call.by_sign(SMin, UMin)),
        ("max", false) => Update(call.by_sign(SMax, UMax)),
        ("and", false) => Update(And),
        ("or", false) => Update(Or),
        ("xor", false) => Update(Xor),
        ("wrapinc", false) => AtomicOp::WrappingIncrement,
        ("wrapdec", false) => AtomicOp::WrappingDecrement,
        _ => return Err(call.unsupported()),
    })
}

fn relaxed(b: &mut Builder, call: &Call) -> Expansion {
    let ty = call.result()?;
    let mut operands: Values = call.arguments[1..].iter().flatten().copied().collect();
    if operands.is_empty() {
        operands.push(b.constant(ty, 1));
    }
    let scope = if call.has("block") { Scope::Group } else { Scope::Device };
    let (op, pointer) = (operation(call, ty)?, call.scalar(0));
    Ok(b.emit(
        Op::Atomic { op, pointer, operands, scope, order: Order::Relaxed, on_failure: None },
        &[ty],
    ))
}

fn fetch(b: &mut Builder, call: &Call) -> Expansion {
    ordered(b, call, operation(call, call.result()?)?, &call.arguments[1], 2, call.results)
}

/// `memory_order`, which is sequentially consistent unless given.
fn order(b: &Builder, call: &Call, given: Option<Value>) -> Result<Order, Unsupported> {
    match given.map_or(Some(5), |value| b.known(value)) {
        Some(0) => Ok(Order::Relaxed),
        Some(1 | 2) => Ok(Order::Acquire),
        Some(3) => Ok(Order::Release),
        Some(4) => Ok(Order::AcquireRelease),
        Some(5) => Ok(Order::Sequential),
        _ => Err(Unsupported(format!("`{}` with a variable memory order", call.symbol.name))),
    }
}

/// `memory_scope`, as clang numbers it; the device unless given.
pub(super) fn scope(b: &Builder, call: &Call, given: Option<Value>) -> Result<Scope, Unsupported> {
    match given.map_or(Some(2), |value| b.known(value)) {
        Some(1) => Ok(Scope::Group),
        Some(2 | 3) => Ok(Scope::Device),
        Some(4) => Ok(Scope::Warp),
        _ => Err(Unsupported(format!("`{}` with this memory scope", call.symbol.name))),
    }
}

/// An operation of C11, whose order may be argument `order_at`. The scope comes last.
fn ordered(
    b: &mut Builder,
    call: &Call,
    op: AtomicOp,
    operands: &[Value],
    order_at: usize,
    results: &[Type],
) -> Expansion {
    let orders = if op == AtomicOp::CompareExchange { 2 } else { 1 };
    let second = call.optional(order_at + 1).filter(|_| orders == 2);
    let on_failure = second.map(|given| order(b, call, Some(given))).transpose()?;
    let order = order(b, call, call.optional(order_at))?;
    let scope = scope(b, call, call.optional(order_at + orders))?;
    let (pointer, operands) = (call.scalar(0), operands.into());
    Ok(b.emit(Op::Atomic { op, pointer, operands, scope, order, on_failure }, results))
}

/// The expected value is written only where the exchange fails.
fn compare_exchange(b: &mut Builder, call: &Call) -> Expansion {
    let (expectation, ty) = (call.scalar(1), container(b.type_of(call.scalar(2)).bits().into()));
    let size = b.size_of(ty);
    let operands = [b.load(expectation, ty, 1, size)[0], b.reinterpret(call.scalar(2), ty)];
    let old = ordered(b, call, AtomicOp::CompareExchange, &operands, 3, &[ty])?;
    let failed = b.compare(Comparison::Ne, old[0], operands[0]);
    b.when(failed, &[], |b| b.store(expectation, &old, size));
    one(b.not(failed))
}
