//! CUDA's integer intrinsics and conversions, and those of its mathematical functions that are exact.

use super::library::atomic;
use super::operators::{fitting, summand};
use super::{Choice, Operation, Row, SCALAR};
use crate::types::*;
use crate::values::Domain::{NotNan, Range};

pub const TABLE: &[Row] = &[
    ("min max", &[INT, UINT, LONG, ULONG], SCALAR, |c| c.plain(2)),
    ("abs", &[INT, LONG], SCALAR, |c| c.call(c.ty, &[summand(c.ty)])),
    ("__clz __ffs", &[INT], SCALAR, |c| c.plain(1)),
    ("__popc __brev", &[UINT], SCALAR, |c| c.plain(1)),
    ("__clzll __ffsll", &[LONG], SCALAR, |c| c.plain(1)),
    ("__popcll __brevll", &[ULONG], SCALAR, |c| c.plain(1)),
    ("__mulhi __hadd __rhadd", &[INT], SCALAR, |c| c.plain(2)),
    ("__umulhi __uhadd __urhadd", &[UINT], SCALAR, |c| c.plain(2)),
    ("__mul64hi", &[LONG], SCALAR, |c| c.plain(2)),
    ("__umul64hi", &[ULONG], SCALAR, |c| c.plain(2)),
    ("__mul24", &[INT], SCALAR, |c| c.call(INT, &[INT.below(23), INT.below(8)])),
    ("__umul24", &[UINT], SCALAR, |c| c.call(UINT, &[UINT.below(24); 2])),
    ("__sad", &[INT], SCALAR, |c| c.call(UINT, &[INT.any(), INT.any(), UINT.any()])),
    (
        "__usad __funnelshift_l __funnelshift_r __funnelshift_lc __funnelshift_rc",
        &[UINT],
        SCALAR,
        |c| c.plain(3),
    ),
    ("__byte_perm", &[UINT], SCALAR, |c| {
        Operation::of_expression(UINT, "__byte_perm(#0, #1, #2 & 0x7777)", &[c.ty.any(); 3])
    }),
    ("ceilf floorf truncf rintf roundf fabsf logbf", &[FLOAT], SCALAR, |c| c.plain(1)),
    ("ceil floor trunc rint round fabs logb sqrt", &[DOUBLE], SCALAR, |c| c.plain(1)),
    ("fminf fmaxf fmodf fdimf remainderf nextafterf", &[FLOAT], SCALAR, |c| c.plain(2)),
    ("fmin fmax fmod fdim remainder nextafter", &[DOUBLE], SCALAR, |c| c.plain(2)),
    ("copysign", FLOATS, SCALAR, |c| c.call(c.ty, &[c.ty.any(), c.ty.within(NotNan)])),
    ("fma", FLOATS, SCALAR, |c| c.plain(3)),
    ("ldexp", FLOATS, SCALAR, |c| c.call(c.ty, &[c.ty.any(), INT.within(Range(-300, 300))])),
    ("__float2int", &[FLOAT], SCALAR, |c| conversion(c, INT)),
    ("__float2uint", &[FLOAT], SCALAR, |c| conversion(c, UINT)),
    ("__float2ll", &[FLOAT], SCALAR, |c| conversion(c, LONG)),
    ("__double2int", &[DOUBLE], SCALAR, |c| conversion(c, INT)),
    ("__double2ll", &[DOUBLE], SCALAR, |c| conversion(c, LONG)),
    ("__double2float", &[DOUBLE], SCALAR, |c| conversion(c, FLOAT)),
    ("__int2float", &[INT], SCALAR, |c| conversion(c, FLOAT)),
    ("__uint2float", &[UINT], SCALAR, |c| conversion(c, FLOAT)),
    ("__ll2float", &[LONG], SCALAR, |c| conversion(c, FLOAT)),
    ("__ll2double", &[LONG], SCALAR, |c| conversion(c, DOUBLE)),
    (
        "atomicAdd atomicSub atomicExch atomicMin atomicMax atomicAnd atomicOr atomicXor atomicCAS",
        &[INT, UINT],
        SCALAR,
        atomic,
    ),
    ("atomicInc atomicDec", &[UINT], SCALAR, atomic),
];

fn conversion(c: &mut Choice, to: Type) -> Operation {
    let rounding = c.pick(&["rn", "rz", "ru", "rd"]);
    let name = format!("{}_{rounding}", c.name);
    Operation::call(&name, to, &[fitting(c.ty, to)])
}
