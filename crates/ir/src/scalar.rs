//! Scalar types and the names of the operations on them. [`crate::eval`] gives their meaning.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Type {
    I1,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    Ptr,
}

impl Type {
    /// The smallest integer type that holds this many bits, or the largest.
    pub fn integer(bits: u64) -> Self {
        let fits = |ty: &Self| u64::from(ty.bits()) >= bits;
        [Self::I1, Self::I8, Self::I16, Self::I32].into_iter().find(fits).unwrap_or(Self::I64)
    }

    /// Bits in a register.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::Ptr => 64,
        }
    }

    /// Bytes in memory.
    #[inline]
    pub const fn size(self, pointer_bits: u32) -> u64 {
        let bits = if matches!(self, Self::Ptr) { pointer_bits } else { self.bits() };
        bits.div_ceil(8) as u64
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    #[inline]
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Self::Ptr)
    }

    /// The bits that a value of this type may have set.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Reads `bits` as a two's complement number of this width.
    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        ((bits << unused) as i64) >> unused
    }
}

/// An operation whose operand and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    ReverseBits,
    FNeg,
    FAbs,
}

/// An operation whose operands and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// As `Add`, but a signed overflow is undefined. So for `SSub` and `SMul`.
    SAdd,
    SSub,
    SMul,
    /// As `Mul`, but the result is left to the device unless both operands fit in 24 bits.
    UMul24,
    SMul24,
    /// The upper half of the double-width product.
    UMulHigh,
    SMulHigh,
    UDiv,
    SDiv,
    URem,
    SRem,
    /// A count of the width or more shifts every bit out, as PTX does. OpenCL C takes counts
    /// modulo the width, and clang emits that masking itself.
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
}

/// A comparison with an `I1` result. Pointers compare as unsigned addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    /// False if either side is NaN, as are `FLt` and `FLe`.
    FEq,
    FLt,
    FLe,
    /// True if either side is NaN.
    FNe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

/// A conversion from the operand's type to the result's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cast {
    /// Between integers: truncates or extends with zeros.
    Unsigned,
    /// To a wider integer: extends the sign.
    Signed,
    /// Between an integer and a float of one width.
    Bits,
    /// Rounds toward zero. Unless it saturates, a value out of range is a `conversion` defect.
    FloatToInt {
        signed: bool,
        saturate: bool,
    },
    IntToFloat {
        signed: bool,
        rounding: Rounding,
    },
    FloatToFloat(Rounding),
    /// To `I64`. The address of an object is unspecified, but aligned and not zero.
    PtrToInt,
    /// From `I64`.
    IntToPtr,
    /// As `PtrToInt`, to the address within shared memory, which fits in 32 bits.
    PtrToShared,
    /// The inverse. It also takes what `PtrToInt` gives for shared memory.
    SharedToPtr,
}
