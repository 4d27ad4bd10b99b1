//! Scalars as text and as bytes.

use std::ffi::CString;

use kp_ir::{Scalar, Type, eval};

/// OpenCL C's scalar types.
const TYPES: [(&str, Type, bool); 11] = [
    ("char", Type::I8, true),
    ("uchar", Type::I8, false),
    ("short", Type::I16, true),
    ("ushort", Type::I16, false),
    ("int", Type::I32, true),
    ("uint", Type::I32, false),
    ("long", Type::I64, true),
    ("ulong", Type::I64, false),
    ("half", Type::F16, true),
    ("float", Type::F32, true),
    ("double", Type::F64, true),
];

/// What memory of no known type is taken to hold.
pub const BYTE: Scalar = Scalar { ty: Type::I8, signed: false };

pub fn scalar_named(name: &str) -> Option<Scalar> {
    TYPES.iter().find(|row| row.0 == name).map(|&(_, ty, signed)| Scalar { ty, signed })
}

pub fn scalar_name(scalar: Scalar) -> &'static str {
    let fits = |ty: Type, signed| ty == scalar.ty && (ty.is_float() || signed == scalar.signed);
    TYPES.iter().find(|row| fits(row.1, row.2)).map_or("bool", |row| row.0)
}

pub fn size_of(scalar: Scalar) -> usize {
    scalar.ty.size(64) as usize
}

/// A little-endian number of at most 8 bytes.
pub fn from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub fn push_bytes(bytes: &mut Vec<u8>, scalar: Scalar, bits: u64) {
    bytes.extend_from_slice(&bits.to_le_bytes()[..size_of(scalar)]);
}

pub fn integer_value(scalar: Scalar, bits: u64) -> i128 {
    if scalar.signed && scalar.ty != Type::I1 { scalar.ty.signed(bits).into() } else { bits.into() }
}

/// A number with an optional sign, in base 16 after `0x` and otherwise in base `radix`.
pub fn parse_integer(text: &str, radix: u32) -> Option<i128> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(digits, radix),
    };
    let magnitude = i128::from(magnitude.ok()?);
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// Whatever C's `strtod` reads, hexadecimal floats included.
pub fn parse_float(text: &str) -> Option<f64> {
    let terminated = CString::new(text).ok().filter(|_| !text.is_empty())?;
    let mut end = std::ptr::null_mut();
    // SAFETY: the string ends in a zero byte, and `end` is a place for the pointer to be stored.
    let value = unsafe { libc::strtod(terminated.as_ptr(), &mut end) };
    (end.addr() == terminated.as_ptr().addr() + text.len()).then_some(value)
}

/// The bits of a value that the user wrote. Hex digits may spell a signed integer's bits.
pub fn parse_scalar(scalar: Scalar, text: &str) -> Result<u64, String> {
    let (ty, name) = (scalar.ty, scalar_name(scalar));
    let malformed = || format!("`{text}` is not a value of type {name}");
    if ty.is_float() {
        let value = parse_float(text).or_else(|| parse_float(text.strip_suffix(['f', 'F'])?));
        return value.map(|value| eval::float_bits(ty, value)).ok_or_else(malformed);
    }
    let value = match text {
        "true" => 1,
        "false" => 0,
        _ => {
            parse_integer(text.trim_end_matches(['u', 'U', 'l', 'L']), 10).ok_or_else(malformed)?
        }
    };
    let (low, high) = eval::integer_range(ty, scalar.signed && ty != Type::I1);
    let spells_bits = text.starts_with("0x") && value <= ty.mask().into();
    if (low..=high).contains(&value) || spells_bits {
        Ok(value as u64 & ty.mask())
    } else {
        Err(format!("{text} does not fit in {name}, which holds {low} to {high}"))
    }
}

/// Text that [`parse_scalar`] reads as these bits, a NaN's payload aside.
pub fn show_scalar(scalar: Scalar, bits: u64) -> String {
    match scalar.ty {
        Type::F64 => format!("{:?}", f64::from_bits(bits)),
        Type::F16 | Type::F32 => format!("{:?}", eval::float_value(scalar.ty, bits) as f32),
        _ => integer_value(scalar, bits).to_string(),
    }
}

/// A float as C's `%g` and C++'s streams print it.
pub fn show_general(value: f64) -> String {
    let mut text = [0u8; 32];
    // SAFETY: the size is the buffer's, and the format takes the one `double` that is passed.
    let length =
        unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), c"%g".as_ptr(), value) };
    String::from_utf8_lossy(&text[..length as usize]).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(ty: &str, text: &str) -> Result<u64, String> {
        parse_scalar(scalar_named(ty).unwrap(), text)
    }

    #[test]
    fn values_must_fit_their_type() {
        assert_eq!(parse("int", "-1"), Ok(0xffff_ffff));
        assert_eq!(parse("int", "0xffffffff"), Ok(0xffff_ffff));
        assert_eq!(parse("ulong", "18446744073709551615ul"), Ok(u64::MAX));
        assert_eq!(parse("float", "0x1.8p1"), Ok(3f32.to_bits().into()));
        assert_eq!(parse("float", "0.5f"), Ok(0.5f32.to_bits().into()));
        assert_eq!(parse("float", "-inf"), Ok(f32::NEG_INFINITY.to_bits().into()));
        for (ty, text) in [("uint", "-1"), ("char", "128"), ("int", "1.5"), ("float", "")] {
            assert!(parse(ty, text).is_err(), "{text} as {ty}");
        }
    }

    #[test]
    fn shown_values_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for (_, ty, signed) in TYPES {
            let scalar = Scalar { ty, signed };
            for bits in std::iter::repeat_with(|| random.u64(..) & ty.mask()).take(2000) {
                if !(ty.is_float() && eval::float_value(ty, bits).is_nan()) {
                    assert_eq!(parse_scalar(scalar, &show_scalar(scalar, bits)), Ok(bits));
                }
            }
        }
    }
}
