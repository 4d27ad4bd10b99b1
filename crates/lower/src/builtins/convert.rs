//! `convert_T`, with its modifiers for saturation and rounding.

use kp_build::Builder;
use kp_ir::BinaryOp::{SMax, SMin, UMin};
use kp_ir::eval::integer_range;
use kp_ir::{Cast, MathFn, Rounding, Type, Value};

use super::Rule::One;
use super::{Call, Table};

pub const TABLE: Table = &[("convert_*", One(convert))];

/// The rounding that the name asks for, if it does.
pub fn rounding(call: &Call) -> Option<Rounding> {
    use Rounding::*;
    let modes = [("rte", NearestEven), ("rtz", TowardZero), ("rtp", Up), ("rtn", Down)];
    modes.into_iter().find(|(name, _)| call.has(name)).map(|(_, rounding)| rounding)
}

fn convert(b: &mut Builder, call: &Call, x: Value) -> Value {
    let (from, to) = (b.type_of(x), call.results[0]);
    let (signed, saturate) = (!call.modifiers.starts_with('u'), call.has("sat"));
    let nearest = rounding(call).unwrap_or(Rounding::NearestEven);
    match (from.is_float(), to.is_float()) {
        (true, true) => b.cast(Cast::FloatToFloat(nearest), x, to),
        (false, true) => {
            b.cast(Cast::IntToFloat { signed: call.is_signed(), rounding: nearest }, x, to)
        }
        (true, false) => {
            let whole = match rounding(call) {
                None | Some(Rounding::TowardZero) => x,
                Some(Rounding::NearestEven) => b.math(MathFn::Rint, &[x]),
                Some(Rounding::Up) => b.math(MathFn::Ceil, &[x]),
                Some(Rounding::Down) => b.math(MathFn::Floor, &[x]),
            };
            b.cast(Cast::FloatToInt { signed, saturate }, whole, to)
        }
        (false, false) => {
            let x = if saturate { clamp_to(b, call, x, to, signed) } else { x };
            b.resize(x, to, call.is_signed())
        }
    }
}

fn clamp_to(b: &mut Builder, call: &Call, mut x: Value, to: Type, signed: bool) -> Value {
    let (least, greatest) = integer_range(b.type_of(x), call.is_signed());
    let (low, high) = integer_range(to, signed);
    if least < low {
        x = b.binary(SMax, x, low as u64);
    }
    if greatest > high {
        x = b.binary(call.by_sign(SMin, UMin), x, high as u64);
    }
    x
}
