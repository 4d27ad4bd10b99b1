//! The scalar operations, against exact arithmetic and against values that the standards give.

use kp_ir::BinaryOp::*;
use kp_ir::Type::{F16, F32, F64, I8, I16, I32, I64};
use kp_ir::eval::{binary, binary_is_defined, cast, cast_is_defined, float_bits, float_value};
use kp_ir::{Cast, MathFn, Rounding, Type};

/// Bits that are often near the ends of the range.
fn bits(random: &mut fastrand::Rng, ty: Type) -> u64 {
    let centre = [0, ty.mask() / 2, random.u64(..), random.u64(..) >> random.u32(..64)];
    centre[random.usize(..4)].wrapping_add_signed(random.i64(-2..3)) & ty.mask()
}

#[test]
fn signed_operations_are_defined_just_where_the_exact_result_fits() {
    let mut random = fastrand::Rng::with_seed(1);
    for ty in [I8, I16, I32, I64].repeat(2000) {
        let (a, b) = (bits(&mut random, ty), bits(&mut random, ty));
        let (x, y) = (i128::from(ty.signed(a)), i128::from(ty.signed(b)));
        let high = Some((x * y) >> ty.bits());
        let cases = [(SAdd, Some(x + y)), (SSub, Some(x - y)), (SMul, Some(x * y))];
        for (op, exact) in cases.into_iter().chain([(SDiv, x.checked_div(y)), (SMulHigh, high)]) {
            let is_exact = exact == Some(ty.signed(binary(op, ty, a, b)).into());
            assert_eq!(binary_is_defined(op, ty, a, b), is_exact, "{op:?} {ty} {x} {y}");
        }
    }
}

#[test]
fn directed_roundings_enclose_the_exact_value() {
    let mut random = fastrand::Rng::with_seed(2);
    for to in [F32, F64].repeat(2000) {
        let a = bits(&mut random, I64);
        let [down, up, inward] = [Rounding::Down, Rounding::Up, Rounding::TowardZero]
            .map(|rounding| cast(Cast::IntToFloat { signed: true, rounding }, I64, to, a));
        let exact = i128::from(a as i64);
        assert!((float_value(to, down) as i128..=float_value(to, up) as i128).contains(&exact));
        assert_eq!(down.abs_diff(up), u64::from(float_value(to, down) as i128 != exact));
        assert_eq!(inward, if exact < 0 { up } else { down });
    }
}

#[test]
fn a_double_is_rounded_to_half_precision_once() {
    let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    assert_eq!(float_bits(F16, just_above_a_tie), 0x3c01);
    assert_eq!(cast(Cast::FloatToFloat(Rounding::TowardZero), F64, F16, 1e9f64.to_bits()), 0x7bff);
}

#[test]
fn a_conversion_is_defined_up_to_the_last_value_that_fits() {
    let fits = |x: f64, signed| {
        cast_is_defined(Cast::FloatToInt { signed, saturate: false }, F64, I32, x.to_bits())
    };
    assert!(fits(2147483647.9, true) && fits(-2147483648.9, true) && fits(-0.9, false));
    assert!(!fits(2147483648.0, true) && !fits(-1.0, false) && !fits(f64::NAN, true));
}

#[test]
fn shifts_past_the_width_lose_every_bit() {
    assert_eq!([Shl, LShr, AShr].map(|op| binary(op, I8, 0x81, 8)), [0, 0, 0xff]);
}

#[test]
fn math_functions_have_their_special_values() {
    let of = |function: MathFn, operands: &[f64]| {
        let bits: Vec<u64> = operands.iter().map(|&x| float_bits(F32, x)).collect();
        float_value(F32, function.apply(F32, &bits))
    };
    assert_eq!(of(MathFn::SinPi, &[-7.0]).to_bits(), (-0f64).to_bits());
    assert_eq!([of(MathFn::SinPi, &[1.5]), of(MathFn::CosPi, &[2.5])], [-1.0, 0.0]);
    assert_eq!(of(MathFn::Logb, &[0.0]), f64::NEG_INFINITY);
    assert!(of(MathFn::PowR, &[0.0, 0.0]).is_nan() && of(MathFn::PowR, &[-1.0, 2.0]).is_nan());
    assert_eq!(of(MathFn::NextAfter, &[0.0, -1.0]), -f64::from(f32::from_bits(1)));
    assert_eq!(of(MathFn::Fma, &[4097.0, 4097.0, -16785408.0]), 1.0);
    assert_eq!(MathFn::RootN.apply(F64, &[(-27f64).to_bits(), 3]), (-3f64).to_bits());
    assert_eq!(MathFn::Exponent.apply(F16, &[float_bits(F16, 8.0)]), 4);
}
