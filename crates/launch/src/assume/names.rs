//! The types, literals, constants and launch sizes that a precondition can name.

use kp_ir::{Query, Scalar, Type, eval};

use crate::number::{parse_float, parse_integer, scalar_named};

pub(super) const BOOL: Scalar = Scalar { ty: Type::I1, signed: false };
pub(super) const INT: Scalar = Scalar { ty: Type::I32, signed: true };
pub(super) const UINT: Scalar = Scalar { ty: Type::I32, signed: false };
pub(super) const LONG: Scalar = Scalar { ty: Type::I64, signed: true };
pub(super) const ULONG: Scalar = Scalar { ty: Type::I64, signed: false };

const CONSTANTS: [(&str, Scalar, i128); 13] = [
    ("true", INT, 1),
    ("false", INT, 0),
    ("CHAR_MAX", INT, i8::MAX as i128),
    ("UCHAR_MAX", INT, u8::MAX as i128),
    ("SHRT_MIN", INT, i16::MIN as i128),
    ("SHRT_MAX", INT, i16::MAX as i128),
    ("USHRT_MAX", INT, u16::MAX as i128),
    ("INT_MIN", INT, i32::MIN as i128),
    ("INT_MAX", INT, i32::MAX as i128),
    ("UINT_MAX", UINT, u32::MAX as i128),
    ("LONG_MIN", LONG, i64::MIN as i128),
    ("LONG_MAX", LONG, i64::MAX as i128),
    ("ULONG_MAX", ULONG, u64::MAX as i128),
];

/// OpenCL's functions of a dimension. The local size is the launch's, not a partial group's.
const SIZE_FUNCTIONS: [(&str, Query); 5] = [
    ("get_local_size", Query::EnqueuedLocalSize),
    ("get_enqueued_local_size", Query::EnqueuedLocalSize),
    ("get_num_groups", Query::NumGroups),
    ("get_global_size", Query::GlobalSize),
    ("get_global_offset", Query::GlobalOffset),
];

/// CUDA's and HIP's variables, without the letter of the dimension.
const SIZE_VARIABLES: [(&str, Query); 4] = [
    ("blockDim.", Query::EnqueuedLocalSize),
    ("gridDim.", Query::NumGroups),
    ("hipBlockDim_", Query::EnqueuedLocalSize),
    ("hipGridDim_", Query::NumGroups),
];

pub(super) const WARP_SIZE: &str = "warpSize";

pub(super) fn constant(name: &str) -> Option<(Scalar, u64)> {
    let &(_, scalar, value) = CONSTANTS.iter().find(|row| row.0 == name)?;
    Some((scalar, value as u64 & scalar.ty.mask()))
}

pub(super) fn size_function(name: &str) -> Option<Query> {
    SIZE_FUNCTIONS.iter().find(|row| row.0 == name).map(|row| row.1)
}

pub(super) fn size_variable(name: &str) -> Option<(Query, u8)> {
    SIZE_VARIABLES.iter().find_map(|&(prefix, query)| {
        let letter = name.strip_prefix(prefix)?;
        Some((query, ["x", "y", "z"].iter().position(|&known| known == letter)? as u8))
    })
}

pub(super) fn is_built_in(name: &str) -> bool {
    name == WARP_SIZE || constant(name).is_some() || size_variable(name).is_some()
}

pub(super) fn is_type_word(word: &str) -> bool {
    type_named(&[word], ULONG).is_some()
}

/// The type that these words spell, where `size` is `size_t`.
pub(super) fn type_named(words: &[&str], size: Scalar) -> Option<Scalar> {
    let is_sign = |word: &&str| matches!(*word, "signed" | "unsigned");
    let rest: Vec<&str> = words.iter().copied().filter(|word| !is_sign(word)).collect();
    let scalar = match rest[..] {
        [] => INT,
        ["bool"] => BOOL,
        ["size_t" | "uintptr_t"] => size,
        ["ptrdiff_t" | "intptr_t"] => Scalar { signed: true, ..size },
        ["long", "long"] | ["long", "long", "int"] | ["long", "int"] => LONG,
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
    let scalar = [INT, UINT, LONG].into_iter().filter(allowed).find(holds).unwrap_or(ULONG);
    Some((scalar, value as u64))
}
