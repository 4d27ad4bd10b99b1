//! The ways in which arithmetic can lack a result.

use kp_report::Defect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Undefined {
    DivisionByZero,
    /// The least integer divided by -1.
    Quotient,
    /// Of a signed sum, difference or product.
    Overflow,
    /// Of `mul24` or `mad24`.
    WideFactor,
    Conversion,
}

impl Undefined {
    pub fn defect(self) -> Defect {
        match self {
            Self::DivisionByZero => Defect::Division,
            Self::Quotient | Self::Overflow | Self::WideFactor => Defect::Overflow,
            Self::Conversion => Defect::Conversion,
        }
    }

    pub fn message(self) -> &'static str {
        match self {
            Self::DivisionByZero => "division by zero",
            Self::Quotient | Self::Overflow => "signed integer overflow",
            Self::WideFactor => "a factor of `mul24` or `mad24` does not fit in 24 bits",
            Self::Conversion => "conversion of a value that its new type cannot hold",
        }
    }
}
