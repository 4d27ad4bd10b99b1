//! The built-in functions of OpenCL C, in the order of the specification's sections.

use super::operators::summand;
use super::{ANY_WIDTH, Choice, Operation, Row, SCALAR};
use crate::types::*;
use crate::values::Domain::{self, NotNan, Range};

const GEOMETRIC: &[usize] = &[1, 2, 3, 4];
const WORDS: &[Type] = &[INT, UINT];
/// Sums of squares of numbers up to this size do not overflow.
const MODERATE: f64 = 1e6;

pub const TABLE: &[Row] = &[
    (
        "get_global_size get_global_id get_local_size get_local_id get_num_groups get_group_id get_global_offset",
        &[UINT],
        SCALAR,
        |c| c.call(UINT, &[UINT.within(Range(0, 2))]),
    ),
    (
        "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erf erfc exp exp2 \
         exp10 expm1 fabs floor log log2 log10 log1p logb rint round rsqrt sin sinh sinpi sqrt tan tanh \
         tanpi tgamma trunc",
        FLOATS,
        ANY_WIDTH,
        |c| c.plain(1),
    ),
    (
        "atan2 atan2pi fdim fmod hypot maxmag minmag nextafter pow powr remainder",
        FLOATS,
        ANY_WIDTH,
        |c| c.plain(2),
    ),
    ("copysign", FLOATS, ANY_WIDTH, |c| c.call(c.ty, &[c.ty.any(), c.ty.within(NotNan)])),
    ("fma", FLOATS, ANY_WIDTH, |c| c.plain(3)),
    ("mad", FLOATS, ANY_WIDTH, |c| c.call(c.ty, &[c.ty.between(-MODERATE, MODERATE); 3])),
    ("fmin fmax", FLOATS, ANY_WIDTH, |c| {
        let second = c.or_element();
        c.call(c.ty, &[c.ty.any(), second.any()])
    }),
    ("ilogb", FLOATS, ANY_WIDTH, |c| c.call(c.ty.integer(32, true), &[c.ty.any()])),
    ("ldexp", FLOATS, ANY_WIDTH, |c| {
        let exponent = c.or_element().integer(32, true);
        c.call(c.ty, &[c.ty.any(), exponent.below(9)])
    }),
    ("pown rootn", FLOATS, ANY_WIDTH, |c| {
        c.call(c.ty, &[c.ty.any(), c.ty.integer(32, true).below(5)])
    }),
    ("fract modf sincos", FLOATS, ANY_WIDTH, |c| with_second_result(c, c.ty)),
    ("frexp", FLOATS, ANY_WIDTH, |c| with_second_result(c, c.ty.integer(32, true))),
    ("remquo", FLOATS, ANY_WIDTH, |c| {
        let code = format!("{} q; @ = remquo(#0, #1, &q);", c.ty.integer(32, true));
        Operation::new(c.ty, code, &[c.ty.any(); 2])
    }),
    (
        "half_cos half_sin half_tan half_exp half_exp2 half_exp10 half_log half_log2 half_log10 half_recip \
         half_rsqrt half_sqrt native_cos native_exp native_log native_sqrt",
        &[FLOAT],
        ANY_WIDTH,
        |c| c.call(c.ty, &[c.ty.between(0.125, 16.0)]),
    ),
    ("half_divide half_powr", &[FLOAT], ANY_WIDTH, |c| {
        c.call(c.ty, &[c.ty.between(0.125, 16.0); 2])
    }),
    ("abs", INTEGERS, ANY_WIDTH, |c| {
        // OpenCL C 3.0 leaves the absolute value of the least number undefined.
        c.call(c.ty.unsigned(), &[c.ty.within(Range(-c.ty.range().1, i128::MAX))])
    }),
    ("abs_diff", INTEGERS, ANY_WIDTH, |c| c.call(c.ty.unsigned(), &[summand(c.ty); 2])),
    ("clz popcount", INTEGERS, ANY_WIDTH, |c| c.plain(1)),
    ("add_sat sub_sat hadd rhadd mul_hi rotate", INTEGERS, ANY_WIDTH, |c| c.plain(2)),
    ("mad_sat", INTEGERS, ANY_WIDTH, |c| c.plain(3)),
    ("mad_hi", INTEGERS, ANY_WIDTH, |c| c.call(c.ty, &[c.ty.any(), c.ty.any(), summand(c.ty)])),
    ("min max", INTEGERS, ANY_WIDTH, |c| {
        let second = c.or_element();
        c.call(c.ty, &[c.ty.any(), second.any()])
    }),
    ("clamp", INTEGERS, ANY_WIDTH, |c| {
        let (bound, (least, most)) = (c.or_element(), c.ty.range());
        let middle = c.pick(&[4, least / 2 + most / 2, most / 2]);
        c.call(
            c.ty,
            &[c.ty.any(), bound.within(Range(least, middle)), bound.within(Range(middle, most))],
        )
    }),
    ("upsample", &[CHAR, UCHAR, SHORT, USHORT, INT, UINT], ANY_WIDTH, |c| {
        let half = Some(c.ty).filter(|ty| ty.bits() < 32 || c.profile.has_long);
        let half = half.unwrap_or(c.ty.integer(16, c.ty.is_signed()));
        c.call(
            half.integer(2 * half.bits(), half.is_signed()),
            &[half.any(), half.unsigned().any()],
        )
    }),
    ("mul24 mad24", WORDS, ANY_WIDTH, |c| {
        let factors =
            if c.ty.is_signed() { [c.ty.below(23), c.ty.below(7)] } else { [c.ty.below(24); 2] };
        c.call(
            c.ty,
            &[factors[0], factors[1], summand(c.ty)][..if c.name == "mul24" { 2 } else { 3 }],
        )
    }),
    ("min max", FLOATS, ANY_WIDTH, |c| {
        let second = c.or_element();
        c.call(c.ty, &[c.ty.finite(), second.finite()])
    }),
    ("clamp", FLOATS, ANY_WIDTH, |c| {
        let bound = c.or_element();
        c.call(c.ty, &[c.ty.finite(), bound.between(-1e38, 2.0), bound.between(2.0, 1e38)])
    }),
    ("degrees radians", FLOATS, ANY_WIDTH, |c| c.call(c.ty, &[c.ty.between(-1e30, 1e30)])),
    ("sign", FLOATS, ANY_WIDTH, |c| c.plain(1)),
    ("mix", FLOATS, ANY_WIDTH, |c| {
        let (end, share) = (c.ty.between(-100.0, 100.0), c.or_element());
        c.call(c.ty, &[end, end, share.between(0.0, 1.0)])
    }),
    ("step", FLOATS, ANY_WIDTH, |c| {
        let edge = c.or_element();
        c.call(c.ty, &[edge.finite(), c.ty.finite()])
    }),
    ("smoothstep", FLOATS, ANY_WIDTH, |c| {
        let edge = c.or_element();
        c.call(c.ty, &[edge.between(-9.0, 1.0), edge.between(2.0, 9.0), c.ty.between(-20.0, 20.0)])
    }),
    ("cross", FLOATS, &[3, 4], |c| c.call(c.ty, &[c.ty.between(-MODERATE, MODERATE); 2])),
    ("dot distance", FLOATS, GEOMETRIC, |c| geometric(c, c.ty.element(), 2)),
    ("length", FLOATS, GEOMETRIC, |c| geometric(c, c.ty.element(), 1)),
    ("normalize", FLOATS, GEOMETRIC, |c| geometric(c, c.ty, 1)),
    ("fast_distance", &[FLOAT], GEOMETRIC, |c| geometric(c, FLOAT, 2)),
    ("fast_length", &[FLOAT], GEOMETRIC, |c| geometric(c, FLOAT, 1)),
    ("fast_normalize", &[FLOAT], GEOMETRIC, |c| geometric(c, c.ty, 1)),
    (
        "isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isordered isunordered",
        FLOATS,
        ANY_WIDTH,
        |c| c.call(c.ty.truth(), &[c.ty.any(); 2]),
    ),
    ("isfinite isinf isnan isnormal", FLOATS, ANY_WIDTH, |c| c.call(c.ty.truth(), &[c.ty.any()])),
    ("signbit", FLOATS, ANY_WIDTH, |c| c.call(c.ty.truth(), &[c.ty.within(NotNan)])),
    ("any all", &[CHAR, SHORT, INT, LONG], ANY_WIDTH, |c| c.call(INT, &[c.ty.any()])),
    ("bitselect", NUMBERS, ANY_WIDTH, |c| c.call(c.ty, &[c.ty.within(NotNan); 3])),
    ("select select", NUMBERS, ANY_WIDTH, |c| {
        let condition = c.pick(&[c.ty.signed(), c.ty.unsigned()]);
        c.call(c.ty, &[c.ty.any(), c.ty.any(), condition.any()])
    }),
    (
        "atomic_add atomic_sub atomic_xchg atomic_inc atomic_dec atomic_cmpxchg atomic_min atomic_max \
         atomic_and atomic_or atomic_xor",
        WORDS,
        SCALAR,
        atomic,
    ),
];

pub const OPENCL_2: &[Row] = &[("ctz", INTEGERS, ANY_WIDTH, |c| c.plain(1))];

pub const LONG_ATOMICS: &[Row] = &[(
    "atom_add atom_sub atom_xchg atom_inc atom_dec atom_cmpxchg",
    &[LONG, ULONG],
    SCALAR,
    atomic,
)];

/// A function that stores through its last argument. Either of its results is the test's.
fn with_second_result(c: &mut Choice, second: Type) -> Operation {
    let (name, first) = (c.name, c.ty);
    match c.rng.bool() {
        true => Operation::new(first, format!("{second} w; @ = {name}(#0, &w);"), &[first.any()]),
        false => Operation::new(second, format!("{name}(#0, &@);"), &[first.any()]),
    }
}

/// The operands keep clear of overflow and underflow, which the specification does not settle here.
fn geometric(c: &mut Choice, result: Type, arity: usize) -> Operation {
    let (low, high) = c.pick(&[(1e-3, MODERATE), (-MODERATE, -1e-3)]);
    c.call(result, &[c.ty.between(low, high), c.ty.between(1e-3, MODERATE)][..arity])
}

/// Each thread has an object of its own, so the result is the same in any order. It is what the
/// operation leaves, or what it returns.
pub fn atomic(c: &mut Choice) -> Operation {
    let (name, ty) = (c.name, c.ty);
    let (rest, operands) = match name {
        _ if name.ends_with("_inc") || name.ends_with("_dec") => ("", vec![summand(ty)]),
        _ if name.ends_with("cmpxchg") || name.ends_with("CAS") => {
            let few = ty.within(Domain::Range(0, 2));
            (", #1, #2", vec![few, few, ty.any()])
        }
        _ => (", #1", vec![summand(ty); 2]),
    };
    let call = format!("{name}(&@{rest})");
    let code =
        c.pick(&[format!("@ = #0; {call};"), format!("@ = #0; {ty} old = {call}; @ = old;")]);
    Operation::new(ty, code, &operands)
}
