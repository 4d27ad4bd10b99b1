//! Values that tend to show faults: small ones, the ends of ranges, powers of two and their
//! neighbours, ties of rounding, and the special floats.

use fastrand::Rng;
use kp_ir::eval::{float_bits, float_value};

use crate::Type;
use crate::draft::pick;

/// The values for which an operation is defined on one operand, whatever the others are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Domain {
    Any,
    /// The bits of a NaN differ between compilers.
    NotNan,
    /// Integers, with both ends included.
    Range(i128, i128),
    /// Any integer but 0 and -1.
    Divisor,
    /// Floats, with both ends included.
    Between(f64, f64),
}

/// The bits of one lane. A `small` value is short to write down.
pub fn draw(rng: &mut Rng, ty: Type, domain: Domain, is_small: bool) -> u64 {
    if ty.is_float() {
        return float_bits(ty.scalar.ty, float(rng, ty, domain, is_small));
    }
    let (least, most) = ty.range();
    let (low, high) = match domain {
        Domain::Range(low, high) => (low.max(least), high.min(most)),
        _ => (least, most),
    };
    let power = 1i128 << rng.u32(..ty.bits());
    let value = match rng.u8(..8) {
        _ if is_small && rng.u8(..8) > 0 => rng.i128(-9..=9),
        0 | 1 => rng.i128(-9..=70),
        2 => low + i128::from(rng.bool()),
        3 => high - i128::from(rng.bool()),
        4 => pick(rng, &[power, -power]) + rng.i128(-1..=1),
        5 => rng.i128(-power..=power),
        _ => rng.i128(low..=high),
    };
    let fitting = [value, -value].into_iter().find(|value| (low..=high).contains(value));
    match fitting.unwrap_or_else(|| rng.i128(low..=high)) {
        0 | -1 if domain == Domain::Divisor => rng.u64(1..8),
        value => value as u64 & ty.scalar.ty.mask(),
    }
}

fn float(rng: &mut Rng, ty: Type, domain: Domain, is_small: bool) -> f64 {
    let format = ty.scalar.ty;
    let infinity = float_bits(format, f64::INFINITY);
    let least_normal = 1 << infinity.trailing_zeros();
    let size = match rng.u8(..12) {
        _ if is_small && rng.u8(..8) > 0 => f64::from(rng.u8(..40)) / 4.0,
        0 | 1 => f64::from(rng.u8(..40)) / 4.0,
        2 => pick(rng, &[0.0, 1.0, f64::INFINITY, f64::NAN]),
        3 => float_value(format, pick(rng, &[1, least_normal - 1, least_normal, infinity - 1])),
        4 | 5 => {
            let power = float_bits(format, 2f64.powi(rng.i32(-3..=65)));
            float_value(format, power + rng.u64(..3) - 1)
        }
        6 => float_value(format, rng.u64(..infinity)),
        7 => f64::from(rng.u32(..1 << 17)) + 0.5,
        8 => rng.f64(),
        _ => (1.0 + rng.f64()) * 2f64.powi(rng.i32(-8..12)),
    };
    let value = if rng.u8(..3) == 0 && !size.is_nan() { -size } else { size };
    let rounded = |value| float_value(format, float_bits(format, value));
    match domain {
        Domain::NotNan if value.is_nan() => 0.5,
        Domain::Between(low, high) => {
            let share = rng.f64();
            let choices = [value, -value, low * (1.0 - share) + high * share].map(rounded);
            let fitting = choices.into_iter().find(|value| (low..=high).contains(value));
            fitting.unwrap_or(rounded(low / 2.0 + high / 2.0))
        }
        _ => value,
    }
}
