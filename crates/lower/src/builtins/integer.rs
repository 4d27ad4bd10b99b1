//! Integer functions, spelled out so that the prover sees their arithmetic.

use kp_build::Builder;
use kp_ir::BinaryOp::*;
use kp_ir::Comparison::{Eq, Ne, SLt, ULt};
use kp_ir::eval::integer_range;
use kp_ir::{BinaryOp, MathFn, Type, UnaryOp, Value};
use smallvec::smallvec;

use super::Rule::{Binary, One, Three, Two, Unary, Whole};
use super::{Call, Expansion, Table};
use crate::llvm::{Ty, container};

pub const TABLE: Table = &[
    ("abs llvm.abs", One(|b, call, x| if call.is_signed() { magnitude(b, x) } else { x })),
    (
        "abs_diff",
        Two(|b, call, x, y| {
            let (high, low) = (greatest(b, call, x, y), least(b, call, x, y));
            b.binary(Sub, high, low)
        }),
    ),
    ("add_sat", Two(|b, call, x, y| add_saturated(b, call.is_signed(), x, y))),
    ("sub_sat", Two(|b, call, x, y| subtract_saturated(b, call.is_signed(), x, y))),
    ("hadd", Two(|b, call, x, y| average(b, call, x, y, And, Add))),
    ("rhadd", Two(|b, call, x, y| average(b, call, x, y, Or, Sub))),
    ("min", Two(least)),
    ("max", Two(greatest)),
    (
        "clamp",
        Three(|b, call, x, low, high| {
            let raised = greatest(b, call, x, low);
            least(b, call, raised, high)
        }),
    ),
    ("llvm.smin", Binary(SMin, SMin)),
    ("llvm.smax", Binary(SMax, SMax)),
    ("llvm.umin", Binary(UMin, UMin)),
    ("llvm.umax", Binary(UMax, UMax)),
    ("clz llvm.ctlz", Unary(UnaryOp::LeadingZeros)),
    ("ctz llvm.cttz", Unary(UnaryOp::TrailingZeros)),
    ("popcount llvm.ctpop", Unary(UnaryOp::CountOnes)),
    ("bit_reverse llvm.bitreverse", Unary(UnaryOp::ReverseBits)),
    (
        "llvm.bswap",
        One(|b, _, x| {
            let ty = b.type_of(x);
            let mut bytes = b.repack(&[x], &vec![Type::I8; ty.bits() as usize / 8]);
            bytes.reverse();
            b.repack(&bytes, &[ty])[0]
        }),
    ),
    ("mul_hi", Binary(SMulHigh, UMulHigh)),
    (
        "mad_hi",
        Three(|b, call, x, y, z| {
            let high = b.binary(call.by_sign(SMulHigh, UMulHigh), x, y);
            b.binary(Add, high, z)
        }),
    ),
    ("mad_sat", Three(multiply_add_saturated)),
    ("mul24", Binary(SMul24, UMul24)),
    (
        "mad24",
        Three(|b, call, x, y, z| {
            let product = b.binary(call.by_sign(SMul24, UMul24), x, y);
            b.binary(Add, product, z)
        }),
    ),
    (
        "mul_low24",
        Two(|b, call, x, y| {
            let [x, y] = [x, y].map(|factor| low_24_bits(b, call, factor));
            b.binary(Mul, x, y)
        }),
    ),
    (
        "dot_bytes",
        Three(|b, call, x, y, sum| {
            let product = dot_words(b, [x, y], [call.is_signed(); 2]);
            b.binary(Add, sum, product)
        }),
    ),
    ("dot_4x8packed_*", Two(|b, call, x, y| dot_words(b, [x, y], packed_signs(call)))),
    (
        "dot_acc_sat_4x8packed_*",
        Three(|b, call, x, y, sum| {
            let product = dot_words(b, [x, y], packed_signs(call));
            add_saturated(b, packed_signs(call).contains(&true), sum, product)
        }),
    ),
    ("permute_bytes", Three(|b, _, x, y, selector| permute_bytes(b, x, y, selector))),
    ("rotate", Two(|b, _, x, by| funnel(b, x, x, by, true))),
    ("llvm.fshl", Three(|b, _, high, low, by| funnel(b, high, low, by, true))),
    ("llvm.fshr", Three(|b, _, high, low, by| funnel(b, high, low, by, false))),
    (
        "upsample",
        Two(|b, _, high, low| {
            let wide = container(2 * u64::from(b.type_of(low).bits()));
            b.repack(&[low, high], &[wide])[0]
        }),
    ),
    ("llvm.uadd.with.overflow", Whole(2, |b, call| with_overflow(b, call, Add, false))),
    ("llvm.sadd.with.overflow", Whole(2, |b, call| with_overflow(b, call, Add, true))),
    ("llvm.usub.with.overflow", Whole(2, |b, call| with_overflow(b, call, Sub, false))),
    ("llvm.ssub.with.overflow", Whole(2, |b, call| with_overflow(b, call, Sub, true))),
    ("llvm.umul.with.overflow", Whole(2, |b, call| with_overflow(b, call, Mul, false))),
    ("llvm.smul.with.overflow", Whole(2, |b, call| with_overflow(b, call, Mul, true))),
];

fn least(b: &mut Builder, call: &Call, x: Value, y: Value) -> Value {
    match b.type_of(x).is_float() {
        true => b.math(MathFn::FMin, &[x, y]),
        false => b.binary(call.by_sign(SMin, UMin), x, y),
    }
}

fn greatest(b: &mut Builder, call: &Call, x: Value, y: Value) -> Value {
    match b.type_of(x).is_float() {
        true => b.math(MathFn::FMax, &[x, y]),
        false => b.binary(call.by_sign(SMax, UMax), x, y),
    }
}

fn magnitude(b: &mut Builder, x: Value) -> Value {
    let (is_negative, negated) = (b.compare(SLt, x, 0), b.binary_from(Sub, 0, x));
    b.select(is_negative, negated, x)
}

fn low_24_bits(b: &mut Builder, call: &Call, x: Value) -> Value {
    if !call.is_signed() {
        return b.binary(And, x, 0xff_ffff);
    }
    let raised = b.binary(Shl, x, 8);
    b.binary(AShr, raised, 8)
}

/// What `ss`, `su`, `us` or `uu` in the name says of the two operands.
fn packed_signs(call: &Call) -> [bool; 2] {
    [0, 1].map(|at| call.modifiers.as_bytes().get(at) == Some(&b's'))
}

/// The dot product of the bytes of two words.
fn dot_words(b: &mut Builder, words: [Value; 2], signed: [bool; 2]) -> Value {
    let bytes = words.map(|word| b.repack(&[word], &[Type::I8; 4]));
    let zero = b.constant(Type::I32, 0);
    (0..4).fold(zero, |sum, lane| {
        let [x, y] = [0, 1].map(|side| b.resize(bytes[side][lane], Type::I32, signed[side]));
        let product = b.binary(Mul, x, y);
        b.binary(Add, sum, product)
    })
}

/// Each of the selector's low four nibbles picks one of the eight bytes by its low three bits.
fn permute_bytes(b: &mut Builder, x: Value, y: Value, selector: Value) -> Value {
    let bytes = b.repack(&[x, y], &[Type::I8; 8]);
    let picked = [0, 4, 8, 12].map(|shift: u64| {
        let nibble = b.binary(LShr, selector, shift);
        let index = b.binary(And, nibble, 7);
        b.pick(&bytes, index)
    });
    b.repack(&picked, &[Type::I32])[0]
}

/// `x + y` is `2 * (x & y) + (x ^ y)`, and also `2 * (x | y) - (x ^ y)`.
fn average(
    b: &mut Builder,
    call: &Call,
    x: Value,
    y: Value,
    common: BinaryOp,
    join: BinaryOp,
) -> Value {
    let (common, different) = (b.binary(common, x, y), b.binary(Xor, x, y));
    let half = b.binary(call.by_sign(AShr, LShr), different, 1);
    b.binary(join, common, half)
}

/// The wrapped result, and whether it differs from the exact one.
fn wrapping(b: &mut Builder, op: BinaryOp, signed: bool, x: Value, y: Value) -> (Value, Value) {
    let result = b.binary(op, x, y);
    let wraps = match (op, signed) {
        (Add, false) => b.compare(ULt, result, x),
        (Sub, false) => b.compare(ULt, x, y),
        (Add | Sub, true) => {
            let (low, high) = if op == Add { (result, x) } else { (x, result) };
            let (moved_down, should) = (b.compare(SLt, low, high), b.compare(SLt, y, 0));
            b.binary(Xor, moved_down, should)
        }
        _ => {
            let high = b.binary(if signed { SMulHigh } else { UMulHigh }, x, y);
            let expected = extension(b, signed, result);
            b.compare(Ne, high, expected)
        }
    };
    (result, wraps)
}

/// The upper half that a value has in twice its width.
fn extension(b: &mut Builder, signed: bool, x: Value) -> Value {
    let ty = b.type_of(x);
    if signed { b.binary(AShr, x, u64::from(ty.bits() - 1)) } else { b.constant(ty, 0) }
}

/// The greatest value of the type, or the least if `x` is signed and negative.
fn limit(b: &mut Builder, signed: bool, x: Value) -> Value {
    let (_, greatest) = integer_range(b.type_of(x), signed);
    let sign = extension(b, signed, x);
    b.binary(Xor, sign, greatest as u64)
}

fn add_saturated(b: &mut Builder, signed: bool, x: Value, y: Value) -> Value {
    let ((sum, wraps), limit) = (wrapping(b, Add, signed, x, y), limit(b, signed, x));
    b.select(wraps, limit, sum)
}

fn subtract_saturated(b: &mut Builder, signed: bool, x: Value, y: Value) -> Value {
    let (difference, wraps) = wrapping(b, Sub, signed, x, y);
    let limit = if signed { limit(b, true, x) } else { extension(b, false, x) };
    b.select(wraps, limit, difference)
}

/// Works in twice the width, as a high and a low half.
fn multiply_add_saturated(b: &mut Builder, call: &Call, x: Value, y: Value, z: Value) -> Value {
    let signed = call.is_signed();
    let (high, low) = (b.binary(call.by_sign(SMulHigh, UMulHigh), x, y), b.binary(Mul, x, y));
    let (low, carry) = wrapping(b, Add, false, low, z);
    let rest = [b.resize(carry, b.type_of(x), false), extension(b, signed, z)];
    let high = rest.into_iter().fold(high, |sum, term| b.binary(Add, sum, term));
    let (expected, limit) = (extension(b, signed, low), limit(b, signed, high));
    let fits = b.compare(Eq, high, expected);
    b.select(fits, low, limit)
}

/// Shifts `high:low`, and keeps the half that the bits move into.
fn funnel(b: &mut Builder, high: Value, low: Value, by: Value, leftward: bool) -> Value {
    let width = u64::from(b.type_of(high).bits());
    let by = b.binary(And, by, width - 1);
    let rest = b.binary_from(Sub, width, by);
    let (up, down) = if leftward { (by, rest) } else { (rest, by) };
    let (upper, lower) = (b.binary(Shl, high, up), b.binary(LShr, low, down));
    b.binary(Or, upper, lower)
}

fn with_overflow(b: &mut Builder, call: &Call, op: BinaryOp, signed: bool) -> Expansion {
    if !matches!(call.first_type, Ty::Int(8 | 16 | 32 | 64)) {
        return Err(call.unsupported());
    }
    let (result, wraps) = wrapping(b, op, signed, call.scalar(0), call.scalar(1));
    Ok(smallvec![result, wraps])
}
