//! The types, literals, constants and launch sizes that a precondition can name.

use kp_ir::expr::Size;
use kp_ir::{Scalar, Type, eval};

use crate::number::{parse_float, parse_integer, scalar_named};

const CONSTANTS: [(&str, Scalar, i128); 13] = [
    ("true", Scalar::INT, 1),
    ("false", Scalar::INT, 0),
    ("CHAR_MAX", Scalar::INT, i8::MAX as i128),
    ("UCHAR_MAX", Scalar::INT, u8::MAX as i128),
    ("SHRT_MIN", Scalar::INT, i16::MIN as i128),
    ("SHRT_MAX", Scalar::INT, i16::MAX as i128),
    ("USHRT_MAX", Scalar::INT, u16::MAX as i128),
    ("INT_MIN", Scalar::INT, i32::MIN as i128),
    ("INT_MAX", Scalar::INT, i32::MAX as i128),
    ("UINT_MAX", Scalar::UINT, u32::MAX as i128),
    ("LONG_MIN", Scalar::LONG, i64::MIN as i128),
    ("LONG_MAX", Scalar::LONG, i64::MAX as i128),
    ("ULONG_MAX", Scalar::ULONG, u64::MAX as i128),
];

type InDimension = fn(u8) -> Size;

/// OpenCL's functions of a dimension. The local size is the launch's, not a partial group's.
const SIZE_FUNCTIONS: [(&str, InDimension); 5] = [
    ("get_local_size", Size::Local),
    ("get_enqueued_local_size", Size::Local),
    ("get_num_groups", Size::Groups),
    ("get_global_size", Size::Global),
    ("get_global_offset", Size::Offset),
];

/// CUDA's and HIP's variables, without the letter of the dimension.
const SIZE_VARIABLES: [(&str, InDimension); 4] = [
    ("blockDim.", Size::Local),
    ("gridDim.", Size::Groups),
    ("hipBlockDim_", Size::Local),
    ("hipGridDim_", Size::Groups),
];

pub(super) const WARP_SIZE: &str = "warpSize";

pub(super) fn constant(name: &str) -> Option<(Scalar, u64)> {
    let &(_, scalar, value) = CONSTANTS.iter().find(|row| row.0 == name)?;
    Some((scalar, value as u64 & scalar.ty.mask()))
}

pub(super) fn size_function(name: &str) -> Option<InDimension> {
    SIZE_FUNCTIONS.iter().find(|row| row.0 == name).map(|row| row.1)
}

pub(super) fn size_variable(name: &str) -> Option<Size> {
    SIZE_VARIABLES.iter().find_map(|&(prefix, size)| {
        let letter = name.strip_prefix(prefix)?;
        Some(size(["x", "y", "z"].iter().position(|&known| known == letter)? as u8))
    })
}

pub(super) fn is_type_word(word: &str) -> bool {
    type_named(&[word], Scalar::ULONG).is_some()
}

/// The type that these words spell, where `size` is `size_t`.
pub(super) fn type_named(words: &[&str], size: Scalar) -> Option<Scalar> {
    let is_sign = |word: &&str| matches!(*word, "signed" | "unsigned");
    let rest: Vec<&str> = words.iter().copied().filter(|word| !is_sign(word)).collect();
    let scalar = match rest[..] {
        [] => Scalar::INT,
        ["bool"] => Scalar::BOOL,
        ["size_t" | "uintptr_t"] => size,
        ["ptrdiff_t" | "intptr_t"] => Scalar { signed: true, ..size },
        ["long", "long"] | ["long", "long", "int"] | ["long", "int"] => Scalar::LONG,
        ["short", "int"] => scalar_named("short")?,
        [word] => scalar_named(word).or_else(|| fixed_width(word))?,
        _ => return None,
    };
    Some(Scalar { signed: scalar.signed && !words.contains(&"unsigned"), ..scalar })
}

/// `uint32_t` and its kin.
fn fixed_width(word: &str) -> Option<Scalar> {
    let rest = word.strip_prefix('u').unwrap_or(word);
    let bits: u32 = rest.strip_prefix("int")?.strip_suffix("_t")?.parse().ok()?;
    let ty =
        [Type::I8, Type::I16, Type::I32, Type::I64].into_iter().find(|ty| ty.bits() == bits)?;
    Some(Scalar { ty, signed: rest == word })
}

/// A literal has the first type that holds it, of those that its base and suffix allow.
pub(super) fn literal(text: &str) -> Option<(Scalar, u64)> {
    let text = text.to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    let is_decimal = !digits.starts_with('0');
    let Some(value) = parse_integer(digits, if is_decimal { 10 } else { 8 }) else {
        let is_float = text.contains(if text.starts_with("0x") { &['p'][..] } else { &['.', 'e'] });
        let (ty, digits) = text.strip_suffix('f').map_or((Type::F64, &*text), |d| (Type::F32, d));
        let value = parse_float(digits).filter(|_| is_float)?;
        return Some((Scalar { ty, signed: true }, eval::float_bits(ty, value)));
    };
    let allowed = |scalar: &Scalar| {
        let sign = if suffix.contains('u') { !scalar.signed } else { scalar.signed || !is_decimal };
        sign && (scalar.ty == Type::I64 || !suffix.contains('l'))
    };
    let holds = |scalar: &Scalar| value <= eval::integer_range(scalar.ty, scalar.signed).1;
    let scalar = [Scalar::INT, Scalar::UINT, Scalar::LONG]
        .into_iter()
        .filter(allowed)
        .find(holds)
        .unwrap_or(Scalar::ULONG);
    Some((scalar, value as u64))
}
