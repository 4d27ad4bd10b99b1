//! The table of pure built-in functions that no sequence of simpler instructions expresses.
//!
//! Integer built-ins such as `clamp` and `mad24` are not here: lowering expands them, so that the
//! prover sees their arithmetic.

use serde::{Deserialize, Serialize};

use crate::Type;
use crate::eval::{float_bits, float_value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MathFn {
    Sqrt,
    Floor,
    Ceil,
    FMin,
    FMax,
}

impl MathFn {
    /// The result's bits. `ty` is the type of the first operand.
    #[inline]
    pub fn apply(self, ty: Type, operands: &[u64]) -> u64 {
        let x = |index: usize| float_value(ty, operands[index]);
        let result = match self {
            Self::Sqrt => x(0).sqrt(),
            Self::Floor => x(0).floor(),
            Self::Ceil => x(0).ceil(),
            Self::FMin => x(0).min(x(1)),
            Self::FMax => x(0).max(x(1)),
        };
        float_bits(ty, result)
    }
}
