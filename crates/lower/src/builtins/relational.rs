//! Relational functions, selections and shuffles of lanes.

use kp_build::Builder;
use kp_ir::BinaryOp::{And, Or, Xor};
use kp_ir::Comparison::{self, Eq, FEq, FLe, FLt, FNe, SLt, ULt};
use kp_ir::UnaryOp::FAbs;
use kp_ir::{BinaryOp, Type, Value, Values};

use super::Rule::{One, Three, Two, Whole};
use super::{Call, Expansion, Table, one};
use crate::llvm::container;

/// The classes of floats, as `llvm.is.fpclass` numbers them.
const NAN: u64 = 0x3;
const INFINITE: u64 = 0x204;
const NORMAL: u64 = 0x108;
const FINITE: u64 = 0x1f8;

pub const TABLE: Table = &[
    ("isequal", Two(|b, call, x, y| relate(b, call, FEq, x, y))),
    ("isnotequal", Two(|b, call, x, y| relate(b, call, FNe, x, y))),
    ("isless", Two(|b, call, x, y| relate(b, call, FLt, x, y))),
    ("islessequal", Two(|b, call, x, y| relate(b, call, FLe, x, y))),
    ("isgreater", Two(|b, call, x, y| relate(b, call, FLt, y, x))),
    ("isgreaterequal", Two(|b, call, x, y| relate(b, call, FLe, y, x))),
    ("islessgreater", Two(|b, call, x, y| answer(b, call, |b| b.either_way(FLt, x, y)))),
    ("isordered", Two(|b, call, x, y| answer(b, call, |b| b.either_way(FLe, x, y)))),
    (
        "isunordered",
        Two(|b, call, x, y| {
            let is_ordered = b.either_way(FLe, x, y);
            answer(b, call, |b| b.not(is_ordered))
        }),
    ),
    ("isnan", One(|b, call, x| answer(b, call, |b| is_in_classes(b, x, NAN)))),
    ("isinf", One(|b, call, x| answer(b, call, |b| is_in_classes(b, x, INFINITE)))),
    ("isnormal", One(|b, call, x| answer(b, call, |b| is_in_classes(b, x, NORMAL)))),
    ("isfinite", One(|b, call, x| answer(b, call, |b| is_in_classes(b, x, FINITE)))),
    ("llvm.is.fpclass", Two(|b, _, x, classes| is_in_classes(b, x, b.known(classes).unwrap_or(0)))),
    ("signbit", One(|b, call, x| answer(b, call, |b| top_bit(b, x)))),
    ("any", Whole(1, |b, call| of_top_bits(b, call, Or))),
    ("all", Whole(1, |b, call| of_top_bits(b, call, And))),
    (
        "select",
        Three(|b, call, no, yes, condition| {
            let holds =
                if call.results.len() > 1 { top_bit(b, condition) } else { b.truth(condition) };
            b.select(holds, yes, no)
        }),
    ),
    (
        "bitselect",
        Three(|b, _, no, yes, mask| {
            let [no, yes, mask] = [no, yes, mask].map(|x| bits(b, x));
            let different = b.binary(Xor, no, yes);
            let flipped = b.binary(And, different, mask);
            b.binary(Xor, no, flipped)
        }),
    ),
    ("shuffle", Whole(2, shuffle)),
    ("shuffle2", Whole(3, shuffle)),
];

fn bits(b: &mut Builder, x: Value) -> Value {
    b.reinterpret(x, container(b.type_of(x).bits().into()))
}

fn top_bit(b: &mut Builder, x: Value) -> Value {
    let bits = bits(b, x);
    b.compare(SLt, bits, 0)
}

/// True is 1 for scalars and -1 in a vector.
fn answer(b: &mut Builder, call: &Call, test: impl FnOnce(&mut Builder) -> Value) -> Value {
    let holds = test(b);
    b.resize(holds, call.results[0], call.results.len() > 1)
}

fn relate(b: &mut Builder, call: &Call, op: Comparison, x: Value, y: Value) -> Value {
    answer(b, call, |b| b.compare(op, x, y))
}

fn of_top_bits(b: &mut Builder, call: &Call, join: BinaryOp) -> Expansion {
    let lanes = &call.arguments[0];
    let joined = lanes[1..].iter().fold(lanes[0], |all, &lane| b.binary(join, all, lane));
    one(top_bit(b, joined))
}

/// From bit 2 to bit 9 the classes run from negative infinity over the zeros to positive infinity.
fn is_in_classes(b: &mut Builder, x: Value, classes: u64) -> Value {
    let ty = b.type_of(x);
    let least_normal: u64 = match ty {
        Type::F16 => 1 << 10,
        Type::F32 => 1 << 23,
        _ => 1 << 52,
    };
    let infinity = (ty.mask() >> 1) & !(least_normal - 1);
    let size = b.unary(FAbs, x);
    let (size, is_negative) = (bits(b, size), top_bit(b, x));
    let ranges = [(0, 1), (1, least_normal), (least_normal, infinity), (infinity, infinity + 1)];
    let mut found = if classes & NAN != 0 { b.compare(FNe, x, x) } else { b.constant(Type::I1, 0) };
    for (step, (start, end)) in ranges.into_iter().enumerate() {
        let (negative, positive) = (classes >> (5 - step) & 1, classes >> (6 + step) & 1);
        if negative | positive != 0 {
            let above = b.binary(BinaryOp::Sub, size, start);
            let mut holds = b.compare(ULt, above, end - start);
            if negative != positive {
                let has_sign = b.compare(Eq, is_negative, negative);
                holds = b.binary(And, holds, has_sign);
            }
            found = b.binary(Or, found, holds);
        }
    }
    found
}

/// Only as many bits of each index count as it takes to number the lanes.
fn shuffle(b: &mut Builder, call: &Call) -> Expansion {
    let (sources, mask) = call.arguments.split_at(call.arguments.len() - 1);
    let lanes: Values = sources.iter().flatten().copied().collect();
    let pick = |&index: &Value| {
        let index = b.binary(And, index, lanes.len() as u64 - 1);
        b.pick(&lanes, index)
    };
    Ok(mask[0].iter().map(pick).collect())
}
