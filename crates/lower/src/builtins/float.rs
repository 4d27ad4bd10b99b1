//! Mathematical, common and geometric functions, beyond those that are one [`MathFn`].

use std::f64::consts::PI;

use kp_build::Builder;
use kp_ir::BinaryOp::{FAdd, FDiv, FMul, FSub};
use kp_ir::Comparison::{FEq, FLt, FNe};
use kp_ir::MathFn::{self, *};
use kp_ir::UnaryOp::FAbs;
use kp_ir::eval::float_bits;
use kp_ir::{Cast, Rounding, Type, Value, Values};

use super::Rule::{Math, One, Three, Two, Unary, Whole};
use super::{Call, Expansion, Table, one};

pub const TABLE: Table = &[
    ("fabs llvm.fabs", Unary(FAbs)),
    ("llvm.minnum", Math(FMin)),
    ("llvm.maxnum", Math(FMax)),
    ("llvm.powi", Math(PowN)),
    ("nearbyint llvm.roundeven llvm.nearbyint", Math(Rint)),
    ("half_cos native_cos", One(|b, call, x| rough_math(b, call, Cos, &[x]))),
    ("half_sin native_sin", One(|b, call, x| rough_math(b, call, Sin, &[x]))),
    ("half_tan native_tan", One(|b, call, x| rough_math(b, call, Tan, &[x]))),
    ("half_exp native_exp", One(|b, call, x| rough_math(b, call, Exp, &[x]))),
    ("half_exp2 native_exp2", One(|b, call, x| rough_math(b, call, Exp2, &[x]))),
    ("half_exp10 native_exp10", One(|b, call, x| rough_math(b, call, Exp10, &[x]))),
    ("half_log native_log", One(|b, call, x| rough_math(b, call, Log, &[x]))),
    ("half_log2 native_log2", One(|b, call, x| rough_math(b, call, Log2, &[x]))),
    ("half_log10 native_log10", One(|b, call, x| rough_math(b, call, Log10, &[x]))),
    ("half_sqrt native_sqrt", One(|b, call, x| rough_math(b, call, Sqrt, &[x]))),
    ("half_rsqrt native_rsqrt", One(|b, call, x| rough_math(b, call, Rsqrt, &[x]))),
    ("half_powr native_powr", Two(|b, call, x, y| rough_math(b, call, PowR, &[x, y]))),
    ("half_divide native_divide", Two(rough_quotient)),
    (
        "half_recip native_recip",
        One(|b, call, x| {
            let one = kp_build::Operand::value(1.0, b, b.type_of(x));
            rough_quotient(b, call, one, x)
        }),
    ),
    ("acospi", One(|b, _, x| in_half_turns(b, Acos, &[x]))),
    ("asinpi", One(|b, _, x| in_half_turns(b, Asin, &[x]))),
    ("atanpi", One(|b, _, x| in_half_turns(b, Atan, &[x]))),
    ("atan2pi", Two(|b, _, y, x| in_half_turns(b, Atan2, &[y, x]))),
    ("mad llvm.fmuladd", Three(|b, _, x, y, z| multiply_add(b, x, y, z))),
    ("maxmag", Two(|b, _, x, y| by_magnitude(b, FMax, x, y))),
    ("minmag", Two(|b, _, x, y| by_magnitude(b, FMin, x, y))),
    ("nan", One(|b, call, _| b.constant(call.results[0], float_bits(call.results[0], f64::NAN)))),
    ("fract", Whole(2, |b, call| with_output(b, call, fraction))),
    ("modf", Whole(2, |b, call| with_output(b, call, split_whole))),
    ("frexp", Whole(2, |b, call| with_output(b, call, |b, x| both(b, Mantissa, Exponent, x)))),
    ("sincos", Whole(2, |b, call| with_output(b, call, |b, x| both(b, Sin, Cos, x)))),
    ("lgamma_r", Whole(2, |b, call| with_output(b, call, |b, x| both(b, LGamma, LGammaSign, x)))),
    ("remquo", Whole(3, |b, call| with_output(b, call, |b, x| both(b, Remainder, Quotient, x)))),
    ("llvm.frexp", Whole(1, |b, call| Ok(pair(both(b, Mantissa, Exponent, &[call.scalar(0)]))))),
    ("llvm.sincos", Whole(1, |b, call| Ok(pair(both(b, Sin, Cos, &[call.scalar(0)]))))),
    ("llvm.modf", Whole(1, |b, call| Ok(pair(split_whole(b, &[call.scalar(0)]))))),
    ("llvm.lround llvm.llround", One(|b, call, x| to_integer(b, call, Round, x))),
    ("llvm.lrint llvm.llrint", One(|b, call, x| to_integer(b, call, Rint, x))),
    ("degrees", One(|b, _, x| scaled(b, x, 180.0 / PI))),
    ("radians", One(|b, _, x| scaled(b, x, PI / 180.0))),
    (
        "mix",
        Three(|b, _, x, y, share| {
            let (x, y) = (within_ulps(b, x, 2), within_ulps(b, y, 2));
            let span = b.binary(FSub, y, x);
            let mixed = multiply_add(b, span, share, x);
            within_error(b, mixed, 1e-3)
        }),
    ),
    (
        "step",
        Two(|b, _, edge, x| {
            let is_below = b.compare(FLt, x, edge);
            let one = kp_build::Operand::value(1.0, b, b.type_of(x));
            b.select(is_below, 0.0, one)
        }),
    ),
    ("smoothstep", Three(smooth_step)),
    ("sign", One(sign)),
    (
        "dot",
        Whole(2, |b, call| match call.result()?.is_float() {
            true => {
                let sum = dot(b, &call.arguments[0], &call.arguments[1]);
                let error = product_error(b, call, 2 * call.arguments[0].len() - 1);
                one(b.math(WithinError, &[sum, error]))
            }
            false => Err(call.unsupported()),
        }),
    ),
    ("cross", Whole(2, cross)),
    ("length fast_length", Whole(1, |b, call| one(length(b, call, &call.arguments[0])))),
    (
        "distance fast_distance",
        Whole(2, |b, call| {
            let pairs = call.arguments[0].iter().zip(&call.arguments[1]);
            let apart: Values = pairs.map(|(&x, &y)| b.binary(FSub, x, y)).collect();
            one(length(b, call, &apart))
        }),
    ),
    ("normalize fast_normalize", Whole(1, normalize)),
];

fn convert(b: &mut Builder, x: Value, to: Type) -> Value {
    b.cast(Cast::FloatToFloat(Rounding::NearestEven), x, to)
}

fn pair((first, second): (Value, Value)) -> Values {
    Values::from_slice(&[first, second])
}

fn to_integer(b: &mut Builder, call: &Call, rounding: MathFn, x: Value) -> Value {
    let whole = b.math(rounding, &[x]);
    b.cast(Cast::FloatToInt { signed: true, saturate: true }, whole, call.results[0])
}

fn in_half_turns(b: &mut Builder, function: MathFn, operands: &[Value]) -> Value {
    let angle = b.math(function, operands);
    let turns = b.binary(FDiv, angle, PI);
    within_ulps(b, turns, 2)
}

fn scaled(b: &mut Builder, x: Value, factor: f64) -> Value {
    let product = b.binary(FMul, x, factor);
    within_ulps(b, product, 3)
}

/// Marks how far a device may be off, where the instructions of an expansion do not show that.
fn within_ulps(b: &mut Builder, x: Value, ulps: u64) -> Value {
    let ulps = b.constant(Type::I32, ulps);
    b.math(WithinUlps, &[x, ulps])
}

fn within_error(b: &mut Builder, x: Value, error: f64) -> Value {
    let error = kp_build::Operand::value(error, b, b.type_of(x));
    b.math(WithinError, &[x, error])
}

/// The result of a function whose name starts with `half_`, `fast_` or `native_`.
fn rough(b: &mut Builder, call: &Call, x: Value) -> Value {
    let is_native = call.symbol.name.starts_with("native_");
    within_ulps(b, x, if is_native { MathFn::ANY_ULPS } else { 8192 })
}

fn rough_math(b: &mut Builder, call: &Call, function: MathFn, operands: &[Value]) -> Value {
    let result = b.math(function, operands);
    rough(b, call, result)
}

fn rough_quotient(b: &mut Builder, call: &Call, x: Value, y: Value) -> Value {
    let quotient = b.binary(FDiv, x, y);
    rough(b, call, quotient)
}

/// The result of `length`, `distance` or `normalize` on so many lanes, or of its `fast_` form.
fn geometric(b: &mut Builder, call: &Call, x: Value, lanes: usize) -> Value {
    let x = within_ulps(b, x, 3 + 2 * lanes as u64);
    if call.symbol.name.starts_with("fast_") { rough(b, call, x) } else { x }
}

fn multiply_add(b: &mut Builder, x: Value, y: Value, z: Value) -> Value {
    let product = b.binary(FMul, x, y);
    b.binary(FAdd, product, z)
}

fn by_magnitude(b: &mut Builder, choose: MathFn, x: Value, y: Value) -> Value {
    let (size_x, size_y, tie) = (b.unary(FAbs, x), b.unary(FAbs, y), b.math(choose, &[x, y]));
    let (if_smaller, if_larger) = if choose == FMin { (x, y) } else { (y, x) };
    let (is_smaller, is_larger) = (b.compare(FLt, size_x, size_y), b.compare(FLt, size_y, size_x));
    let otherwise = b.select(is_larger, if_larger, tie);
    b.select(is_smaller, if_smaller, otherwise)
}

/// A function that returns one result, and stores another through its last argument.
fn with_output(
    b: &mut Builder,
    call: &Call,
    lane: fn(&mut Builder, &[Value]) -> (Value, Value),
) -> Expansion {
    let (inputs, pointer) = call.arguments.split_at(call.arguments.len() - 1);
    let (returned, stored): (Values, Values) = (0..inputs[0].len())
        .map(|at| lane(b, &inputs.iter().map(|all| all[at % all.len()]).collect::<Values>()))
        .unzip();
    b.store(pointer[0][0], &stored, b.size_of(b.type_of(stored[0])));
    Ok(returned)
}

fn both(b: &mut Builder, first: MathFn, second: MathFn, x: &[Value]) -> (Value, Value) {
    (b.math(first, x), b.math(second, x))
}

/// `x - whole`, which is a zero for an infinity.
fn remainder(b: &mut Builder, x: Value, whole: Value) -> Value {
    let (rest, is_whole) = (b.binary(FSub, x, whole), b.compare(FEq, x, whole));
    b.select(is_whole, 0.0, rest)
}

fn split_whole(b: &mut Builder, x: &[Value]) -> (Value, Value) {
    let whole = b.math(Trunc, x);
    let rest = remainder(b, x[0], whole);
    (b.math(CopySign, &[rest, x[0]]), whole)
}

/// The fraction stays below one, even where rounding would reach it.
fn fraction(b: &mut Builder, x: &[Value]) -> (Value, Value) {
    let (whole, ty) = (b.math(Floor, x), b.type_of(x[0]));
    let rest = remainder(b, x[0], whole);
    let (is_one, almost) = (b.compare(FEq, rest, 1.0), b.constant(ty, float_bits(ty, 1.0) - 1));
    // A zero and an infinity give a zero of their own sign.
    let (twice, signed) = (b.binary(FAdd, x[0], x[0]), b.math(CopySign, &[rest, x[0]]));
    let keeps_sign = b.compare(FEq, twice, x[0]);
    let rest = b.select(keeps_sign, signed, rest);
    (b.select(is_one, almost, rest), whole)
}

fn smooth_step(b: &mut Builder, _: &Call, low: Value, high: Value, x: Value) -> Value {
    let (along, span) = (b.binary(FSub, x, low), b.binary(FSub, high, low));
    let mut t = b.binary(FDiv, along, span);
    for (function, bound) in [(FMax, 0.0), (FMin, 1.0)] {
        let bound = b.constant(b.type_of(t), float_bits(b.type_of(t), bound));
        t = b.math(function, &[t, bound]);
    }
    let (square, twice) = (b.binary(FMul, t, t), b.binary(FMul, t, 2.0));
    let factor = b.binary_from(FSub, 3.0, twice);
    let smooth = b.binary(FMul, square, factor);
    within_error(b, smooth, 1e-5)
}

fn sign(b: &mut Builder, _: &Call, x: Value) -> Value {
    let (is_nan, is_positive) = (b.compare(FNe, x, x), {
        let zero = b.constant(b.type_of(x), 0);
        b.compare(FLt, zero, x)
    });
    let is_negative = b.compare(FLt, x, 0.0);
    let cases = [(is_nan, 0.0), (is_positive, 1.0), (is_negative, -1.0)];
    cases.into_iter().fold(x, |otherwise, (holds, value)| b.select(holds, value, otherwise))
}

fn dot(b: &mut Builder, x: &[Value], y: &[Value]) -> Value {
    let first = b.binary(FMul, x[0], y[0]);
    x.iter().zip(y).skip(1).fold(first, |sum, (&x, &y)| multiply_add(b, x, y, sum))
}

/// The error that OpenCL C allows `dot` and `cross`: the square of the largest component of the
/// operands, times so many epsilons.
fn product_error(b: &mut Builder, call: &Call, epsilons: usize) -> Value {
    let sizes: Values = call.arguments[..2].iter().flatten().map(|&it| b.unary(FAbs, it)).collect();
    let largest = sizes[1..].iter().fold(sizes[0], |most, &size| b.math(FMax, &[most, size]));
    let fraction_bits = float_bits(b.type_of(largest), f64::INFINITY).trailing_zeros();
    let scaled = b.binary(FMul, largest, epsilons as f64 / 2f64.powi(fraction_bits as i32));
    b.binary(FMul, scaled, largest)
}

fn cross(b: &mut Builder, call: &Call) -> Expansion {
    let (x, y) = (&call.arguments[0], &call.arguments[1]);
    if x.len() < 3 || y.len() < 3 {
        return Err(call.unsupported());
    }
    let (mut lanes, error) = (Values::new(), product_error(b, call, 3));
    for (i, j) in [(1, 2), (2, 0), (0, 1)] {
        let (forward, backward) = (b.binary(FMul, x[i], y[j]), b.binary(FMul, x[j], y[i]));
        let lane = b.binary(FSub, forward, backward);
        lanes.push(b.math(WithinError, &[lane, error]));
    }
    lanes.push(b.constant(b.type_of(x[0]), 0));
    Ok(lanes)
}

/// In double precision, where the squares of narrower floats neither overflow nor vanish.
fn wide_length(b: &mut Builder, x: &[Value]) -> Value {
    if b.type_of(x[0]) == Type::F64 {
        let first = b.unary(FAbs, x[0]);
        return x[1..].iter().fold(first, |sum, &lane| b.math(Hypot, &[sum, lane]));
    }
    let wide: Values = x.iter().map(|&lane| convert(b, lane, Type::F64)).collect();
    let square = dot(b, &wide, &wide);
    b.math(Sqrt, &[square])
}

fn length(b: &mut Builder, call: &Call, x: &[Value]) -> Value {
    let wide = wide_length(b, x);
    let length = convert(b, wide, b.type_of(x[0]));
    geometric(b, call, length, x.len())
}

fn normalize(b: &mut Builder, call: &Call) -> Expansion {
    let length = wide_length(b, &call.arguments[0]);
    let is_zero = b.compare(FEq, length, 0.0);
    let scale = |&lane: &Value| {
        let wide = convert(b, lane, Type::F64);
        let scaled = b.binary(FDiv, wide, length);
        let scaled = convert(b, scaled, b.type_of(lane));
        let scaled = geometric(b, call, scaled, call.arguments[0].len());
        b.select(is_zero, lane, scaled)
    };
    Ok(call.arguments[0].iter().map(scale).collect())
}
