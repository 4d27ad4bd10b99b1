//! Conversions between the kinds of float. Arithmetic on the narrow ones is done in `F32` and
//! rounded, which gives what a single rounding would.

use kp_ir::BinaryOp::{Add, And, FMul, LShr, Or, Shl, Sub};
use kp_ir::{Cast, Comparison, MathFn, Rounding, Type, UnaryOp, Value};

use crate::Builder;

/// A kind of float. Those that the IR has no type for are held as integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    E4M3,
    E5M2,
    BF16,
    F16,
    F32,
    F64,
}

const SINGLE_FRACTION_BITS: u64 = 23;
const SINGLE_BIAS: u64 = 127;
/// Both kinds of 8-bit float have this among their NaNs.
const BYTE_NAN: u64 = 0x7f;

/// An 8-bit float.
struct Byte {
    fraction_bits: u64,
    bias: u64,
    largest: f64,
}

const E4M3: Byte = Byte { fraction_bits: 3, bias: 7, largest: 448.0 };
const E5M2: Byte = Byte { fraction_bits: 2, bias: 15, largest: 57344.0 };

/// The value as an `F32`, or as an `F64` if it is one.
pub fn widen(b: &mut Builder, value: Value, format: Format) -> Value {
    let mut raised = |to: Type, by: u64| {
        let bits = b.resize(value, Type::integer(to.bits().into()), true);
        b.binary(Shl, bits, by)
    };
    match format {
        Format::F32 | Format::F64 => value,
        Format::F16 => b.cast(Cast::FloatToFloat(Rounding::NearestEven), value, Type::F32),
        Format::BF16 => {
            let bits = raised(Type::F32, 16);
            b.cast(Cast::Bits, bits, Type::F32)
        }
        Format::E5M2 => {
            let bits = raised(Type::F16, 8);
            let half = b.cast(Cast::Bits, bits, Type::F16);
            widen(b, half, Format::F16)
        }
        Format::E4M3 => {
            // The same fields in a half, whose exponent has one more bit and a bias that is 8 more.
            let bits = raised(Type::F16, 7);
            let bits = b.binary(And, bits, 0xbfff);
            let half = b.cast(Cast::Bits, bits, Type::F16);
            let small = widen(b, half, Format::F16);
            let (number, size) = (b.binary(FMul, small, 256.0), b.binary(And, value, BYTE_NAN));
            let is_nan = b.compare(Comparison::Eq, size, BYTE_NAN);
            b.select(is_nan, f64::NAN, number)
        }
    }
}

/// An `F32` or `F64` in this format.
pub fn narrow(b: &mut Builder, value: Value, format: Format, rounding: Rounding) -> Value {
    let mut to = |ty| b.cast(Cast::FloatToFloat(rounding), value, ty);
    let single = match format {
        Format::F16 => return to(Type::F16),
        Format::F32 => return to(Type::F32),
        Format::F64 => return to(Type::F64),
        Format::BF16 | Format::E4M3 | Format::E5M2 => to(Type::F32),
    };
    let (number, nan, ty) = match format {
        Format::E4M3 => (to_byte(b, single, E4M3, rounding), BYTE_NAN, Type::I8),
        Format::E5M2 => (to_byte(b, single, E5M2, rounding), BYTE_NAN, Type::I8),
        _ => (without_bits(b, single, 16, rounding), 0x7fff, Type::I16),
    };
    let is_nan = b.compare(Comparison::FNe, single, single);
    let bits = b.select(is_nan, nan, number);
    b.resize(bits, ty, false)
}

/// The bits of an `F32`, with the last `count` rounded away.
fn without_bits(b: &mut Builder, single: Value, count: u64, rounding: Rounding) -> Value {
    let mut bits = b.cast(Cast::Bits, single, Type::I32);
    if rounding == Rounding::NearestEven {
        let kept = b.binary(LShr, bits, count);
        let is_odd = b.binary(And, kept, 1);
        bits = b.binary(Add, bits, is_odd);
        bits = b.binary(Add, bits, (1 << (count - 1)) - 1);
    }
    b.binary(LShr, bits, count)
}

/// What is too large becomes the largest number, as with PTX's `cvt.satfinite`.
fn to_byte(b: &mut Builder, single: Value, byte: Byte, rounding: Rounding) -> Value {
    let Byte { fraction_bits, bias, largest } = byte;
    let size = b.unary(UnaryOp::FAbs, single);
    let largest = b.constant(Type::F32, kp_ir::eval::float_bits(Type::F32, largest));
    let size = b.math(MathFn::FMin, &[size, largest]);
    let normal = without_bits(b, size, SINGLE_FRACTION_BITS - fraction_bits, rounding);
    let normal = b.binary(Sub, normal, (SINGLE_BIAS - bias) << fraction_bits);
    let units = b.binary(FMul, size, f64::from(1 << (bias - 1 + fraction_bits)));
    let whole = if rounding == Rounding::NearestEven { MathFn::Rint } else { MathFn::Trunc };
    let units = b.math(whole, &[units]);
    let subnormal = b.cast(Cast::FloatToInt { signed: true, saturate: true }, units, Type::I32);
    let is_subnormal = b.compare(Comparison::FLt, size, 1.0 / f64::from(1 << (bias - 1)));
    let number = b.select(is_subnormal, subnormal, normal);
    let bits = b.cast(Cast::Bits, single, Type::I32);
    let sign = b.binary(LShr, bits, 31);
    let sign = b.binary(Shl, sign, 7);
    b.binary(Or, sign, number)
}

#[cfg(test)]
mod tests {
    use kp_ir::eval::{float_bits, float_value};

    use super::*;

    fn builder() -> Builder {
        Builder::new("constants".into(), Vec::new(), crate::UNPLACED, 64)
    }

    fn value_of(bits: u64, ty: Type, format: Format) -> f64 {
        let mut b = builder();
        let narrow = b.constant(ty, bits);
        let wide = widen(&mut b, narrow, format);
        float_value(Type::F32, b.known(wide).unwrap())
    }

    fn bits_of(value: f64, format: Format, rounding: Rounding) -> u64 {
        let mut b = builder();
        let wide = b.constant(Type::F32, float_bits(Type::F32, value));
        let narrow = narrow(&mut b, wide, format, rounding);
        b.known(narrow).unwrap()
    }

    #[test]
    fn each_narrow_float_is_the_nearest_to_what_lies_around_it() {
        for (format, ty, first, last) in [
            (Format::E4M3, Type::I8, 0, 0x7e),
            (Format::E5M2, Type::I8, 0, 0x7b),
            // The builder folds nothing on a subnormal `F32`, which a device may flush.
            (Format::BF16, Type::I16, 0x80, 0x7f7f),
        ] {
            for bits in (first..last).step_by(last as usize / 256 * 2 + 1) {
                let [low, high] = [bits, bits + 1].map(|it| value_of(it, ty, format));
                let nearest =
                    |share: f64| bits_of(low + (high - low) * share, format, Rounding::NearestEven);
                assert_eq!(
                    [0.0, 0.25, 0.5, 0.75].map(nearest),
                    [bits, bits, bits + bits % 2, bits + 1]
                );
                assert_eq!(bits_of(low + (high - low) * 0.75, format, Rounding::TowardZero), bits);
                let negative = bits_of(-high, format, Rounding::NearestEven);
                assert_eq!(value_of(negative, ty, format), -high);
            }
            assert!(
                value_of(bits_of(f64::NAN, format, Rounding::NearestEven), ty, format).is_nan()
            );
        }
    }

    #[test]
    fn bytes_have_their_documented_ends() {
        assert_eq!(
            [1, 0x38, 0x7e].map(|it| value_of(it, Type::I8, Format::E4M3)),
            [1.0 / 512.0, 1.0, 448.0]
        );
        assert_eq!([0x3c, 0x7b].map(|it| value_of(it, Type::I8, Format::E5M2)), [1.0, 57344.0]);
        assert_eq!(bits_of(f64::INFINITY, Format::E4M3, Rounding::NearestEven), 0x7e);
    }
}
