//! Annotations, printing, address spaces, and what LLVM's hints come to.

use kp_build::Builder;
use kp_ir::{Cast, Op, Premise, Space, Type, Value};

use super::Rule::{Nothing, One, Whole};
use super::{Call, Expansion, Table, one};

pub const TABLE: Table = &[
    (
        "assert",
        Whole(1, |b, call| {
            let holds = b.truth(call.scalar(0));
            Ok(b.effect(Op::Assert(holds)))
        }),
    ),
    (
        "assume",
        Whole(1, |b, call| {
            let holds = b.truth(call.scalar(0));
            Ok(b.effect(Op::Assume(holds)))
        }),
    ),
    (
        "fail llvm.trap llvm.debugtrap",
        Whole(0, |b, _| {
            let never = b.constant(Type::I1, 0);
            Ok(b.effect(Op::Assert(never)))
        }),
    ),
    ("other", One(|b, _, x| b.value(Op::Other(x), b.type_of(x)))),
    ("read_clock", Whole(0, |b, _| Ok(b.emit(Op::Clock, &[Type::I64])))),
    // The modifiers of these two are the words for a report, with dots for spaces.
    ("arbitrary", Whole(0, |b, call| Ok(b.unmodelled(words(call), false, call.results)))),
    ("unmodelled", Whole(0, |b, call| Ok(b.unmodelled(words(call), true, call.results)))),
    ("premise.wmma_layout", Whole(0, |b, _| Ok(b.effect(Op::Premise(Premise::WmmaLayout))))),
    (
        "premise.memcpy_async_split",
        Whole(0, |b, _| Ok(b.effect(Op::Premise(Premise::MemcpyAsyncSplit)))),
    ),
    (
        "printf",
        Whole(1, |b, call| {
            let op = Op::Printf { format: call.scalar(0), arguments: call.arguments[1..].to_vec() };
            Ok(b.emit(op, &[Type::I32]))
        }),
    ),
    ("__to_global", One(|b, _, pointer| if_in(b, Space::Global, pointer))),
    ("__to_local", One(|b, _, pointer| if_in(b, Space::Local, pointer))),
    ("__to_private", One(|b, _, pointer| if_in(b, Space::Private, pointer))),
    (
        "get_fence",
        One(|b, _, pointer| {
            let (is_local, global) =
                (is_in(b, Space::Local, pointer), b.constant(Type::I32, kp_ir::FENCE_GLOBAL));
            b.select(is_local, kp_ir::FENCE_LOCAL, global)
        }),
    ),
    ("llvm.nvvm.isspacep.global", One(|b, _, pointer| is_in(b, Space::Global, pointer))),
    ("llvm.nvvm.isspacep.shared", One(|b, _, pointer| is_in(b, Space::Local, pointer))),
    ("llvm.nvvm.isspacep.const", One(|b, _, pointer| is_in(b, Space::Constant, pointer))),
    ("llvm.nvvm.isspacep.local", One(|b, _, pointer| is_in(b, Space::Private, pointer))),
    (
        "reinterpret llvm.expect llvm.launder.invariant.group llvm.arithmetic.fence",
        One(|_, _, x| x),
    ),
    ("to_shared", One(|b, _, pointer| b.cast(Cast::PtrToShared, pointer, Type::I64))),
    ("from_shared", One(|b, _, address| shared_pointer(b, address))),
    ("llvm.is.constant", Whole(1, constant_zero)),
    ("llvm.invariant.start", Whole(0, constant_zero)),
    // A promise to the optimiser is not a precondition: a proof must not rest on it.
    ("llvm.assume llvm.invariant.end llvm.donothing llvm.sideeffect llvm.fake.use", Nothing),
    ("llvm.experimental.noalias.scope.decl llvm.var.annotation llvm.nvvm.nanosleep", Nothing),
];

/// The pointer for an address within shared memory, of any width.
pub fn shared_pointer(b: &mut Builder, address: Value) -> Value {
    if b.type_of(address) == Type::Ptr {
        return address;
    }
    let address = b.reinterpret(address, Type::I64);
    b.cast(Cast::SharedToPtr, address, Type::Ptr)
}

fn words(call: &Call) -> String {
    call.modifiers.trim_start_matches('.').replace('.', " ")
}

fn constant_zero(b: &mut Builder, call: &Call) -> Expansion {
    one(b.constant(call.result()?, 0))
}

fn is_in(b: &mut Builder, space: Space, pointer: Value) -> Value {
    b.value(Op::InSpace(space, pointer), Type::I1)
}

fn if_in(b: &mut Builder, space: Space, pointer: Value) -> Value {
    let (is_there, null) = (is_in(b, space, pointer), b.constant(Type::Ptr, 0));
    b.select(is_there, pointer, null)
}
