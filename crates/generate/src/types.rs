//! Scalar and vector types, and their literals.

use std::fmt;

use itertools::Itertools;
use kp_ir::Type::{F32, F64, I8, I16, I32, I64};
use kp_ir::{Language, Scalar, eval};
use kp_launch::number::{integer_value, scalar_name};

use crate::Profile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    /// 1 for a scalar.
    pub lanes: usize,
}

const fn scalar(ty: kp_ir::Type, signed: bool) -> Type {
    Type { scalar: Scalar { ty, signed }, lanes: 1 }
}

pub const CHAR: Type = scalar(I8, true);
pub const UCHAR: Type = scalar(I8, false);
pub const SHORT: Type = scalar(I16, true);
pub const USHORT: Type = scalar(I16, false);
pub const INT: Type = scalar(I32, true);
pub const UINT: Type = scalar(I32, false);
pub const LONG: Type = scalar(I64, true);
pub const ULONG: Type = scalar(I64, false);
pub const FLOAT: Type = scalar(F32, true);
pub const DOUBLE: Type = scalar(F64, true);

pub const INTEGERS: &[Type] = &[CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG];
pub const FLOATS: &[Type] = &[FLOAT, DOUBLE];
pub const NUMBERS: &[Type] = &[CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG, FLOAT, DOUBLE];

/// Gives CUDA the names that OpenCL C has for its types.
pub const CUDA_TYPEDEFS: &str = "typedef unsigned char uchar;\ntypedef unsigned short ushort;\n\
                                 typedef unsigned int uint;\ntypedef unsigned long ulong;\n";

impl Profile {
    pub(crate) fn has(&self, ty: Type) -> bool {
        // CUDA's `char` is unsigned on some hosts, and its vectors have no operators.
        let is_foreign = self.language != Language::OpenCl && (ty.lanes > 1 || ty == CHAR);
        !is_foreign
            && match ty.scalar.ty {
                I64 => self.has_long,
                F64 => self.has_double && self.has_long,
                _ => true,
            }
    }
}

impl Type {
    pub fn is_float(self) -> bool {
        self.scalar.ty.is_float()
    }

    pub fn is_signed(self) -> bool {
        self.scalar.signed
    }

    /// Of one lane.
    pub fn bits(self) -> u32 {
        self.scalar.ty.bits()
    }

    /// A vector of three takes the room of four.
    pub fn size(self) -> usize {
        self.lanes.next_power_of_two() * self.bits() as usize / 8
    }

    pub(crate) fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub(crate) fn element(self) -> Self {
        self.with_lanes(1)
    }

    /// The integer type with as many lanes, of so many bits each.
    pub(crate) fn integer(self, bits: u32, signed: bool) -> Self {
        scalar(kp_ir::Type::integer(bits.into()), signed).with_lanes(self.lanes)
    }

    pub(crate) fn unsigned(self) -> Self {
        self.integer(self.bits(), false)
    }

    pub(crate) fn signed(self) -> Self {
        self.integer(self.bits(), true)
    }

    /// What a comparison gives.
    pub(crate) fn truth(self) -> Self {
        if self.lanes == 1 { INT } else { self.signed() }
    }

    pub(crate) fn range(self) -> (i128, i128) {
        eval::integer_range(self.scalar.ty, self.is_signed())
    }

    /// An expression of exactly this type, with these bits in its lanes.
    pub(crate) fn literal(self, lanes: &[u64], language: Language) -> String {
        let mut numbers = lanes.iter().map(|&bits| self.number(bits, language));
        match (self.lanes, self.bits()) {
            (1, ..32) => format!("({self}){}", numbers.join("")),
            (1, _) => numbers.join(""),
            _ => format!("({self})({})", numbers.join(", ")),
        }
    }

    fn number(self, bits: u64, language: Language) -> String {
        let text = if self.is_float() { self.float(bits, language) } else { self.whole(bits) };
        if text.starts_with('-') && self.lanes == 1 { format!("({text})") } else { text }
    }

    fn whole(self, bits: u64) -> String {
        let value = integer_value(self.scalar, bits);
        let suffix = match (self.bits(), self.is_signed()) {
            _ if self.lanes > 1 && value.abs() < 1 << 31 => "",
            (64, true) => "L",
            (64, false) => "UL",
            (32, false) => "U",
            _ => "",
        };
        match value {
            // The least value has no literal, since its negation does not fit.
            _ if self.bits() >= 32 && self.is_signed() && value == self.range().0 => {
                format!("{}{suffix} - 1", value + 1)
            }
            0x10000.. => format!("{value:#x}{suffix}"),
            _ => format!("{value}{suffix}"),
        }
    }

    fn float(self, bits: u64, language: Language) -> String {
        let (value, is_double) = (eval::float_value(self.scalar.ty, bits), self.bits() == 64);
        let (sign, cast) =
            (if value < 0.0 { "-" } else { "" }, if is_double { "(double)" } else { "" });
        match (value.is_finite(), language) {
            (true, _) if is_double => format!("{value:?}"),
            (true, _) => format!("{:?}f", value as f32),
            (false, Language::OpenCl) => {
                format!("{sign}{cast}{}", if value.is_nan() { "NAN" } else { "INFINITY" })
            }
            (false, Language::Cuda | Language::Hip) => {
                format!("{sign}{cast}__int_as_float({:#x})", (value.abs() as f32).to_bits())
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(scalar_name(self.scalar))?;
        if self.lanes > 1 { write!(f, "{}", self.lanes) } else { Ok(()) }
    }
}
