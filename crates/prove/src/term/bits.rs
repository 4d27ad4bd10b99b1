//! Bitwise operations. Wherever they amount to arithmetic, they become arithmetic.

use super::{AtomNode, Cond, Interval, Term, gcd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitOp {
    And,
    Or,
    Xor,
}

/// A mask with more runs of ones than this is left as a bitwise operation.
const MAX_RUNS: u32 = 4;

impl BitOp {
    pub fn evaluate(self, width: u32, a: i128, b: i128) -> i128 {
        let bits = match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        };
        bits & ((1 << width) - 1)
    }

    pub fn range(self, width: u32, a: Interval, b: Interval) -> Interval {
        let word = Interval::new(0, (1 << width) - 1);
        let [a, b] =
            [a, b].map(|range| if range.within(word) { range.high.max(0) } else { word.high });
        let filled = (1 << (128 - a.max(b).leading_zeros())) - 1;
        Interval::new(0, if self == Self::And { a.min(b) } else { filled })
    }

    /// How the result compares with operands that are not negative.
    pub fn bounds(self, result: Term, a: Term, b: Term) -> Vec<Cond> {
        match self {
            Self::And => vec![result.at_most(a), result.at_most(b)],
            Self::Or => vec![result.at_least(a), result.at_least(b), result.at_most(a + b)],
            Self::Xor => {
                vec![result.at_least(a - b), result.at_least(b - a), result.at_most(a + b)]
            }
        }
    }

    /// The operation, given the `and` of its operands.
    fn through_and(self, a: Term, b: Term, and: Term) -> Term {
        match self {
            Self::And => and,
            Self::Or => a + b - and,
            Self::Xor => a + b - and * 2,
        }
    }
}

impl Term {
    /// A term that is congruent, modulo `2^width`, to the bitwise operation on `a` and `b`.
    pub fn bitwise(op: BitOp, width: u32, a: Self, b: Self) -> Self {
        if a.range().within(Interval::BIT) && b.range().within(Interval::BIT) {
            let (a, b) = (a.at_least(1), b.at_least(1));
            return Self::from(match op {
                BitOp::And => a & b,
                BitOp::Or => a | b,
                BitOp::Xor => Cond::ite(a, !b, b),
            });
        }
        match a.and_as_arithmetic(b, width).or_else(|| b.and_as_arithmetic(a, width)) {
            Some(and) => op.through_and(a, b, and),
            None => AtomNode::Bits(op, width, a.min(b), a.max(b)).into_term(),
        }
    }

    /// `self & mask`, modulo `2^width`. The result is the exact one if both are not negative and
    /// fit the width.
    fn and_as_arithmetic(self, mask: Self, width: u32) -> Option<Self> {
        if self == mask {
            return Some(self);
        }
        if let Some(mask) = mask.as_constant() {
            return self.and_constant(mask & ((1 << width) - 1), width);
        }
        // Bits below the other's trailing zeros meet nothing.
        let sum = mask.sum();
        let zeros = gcd(sum.content(), sum.constant).trailing_zeros().min(width);
        if self.range().within(Interval::new(0, (1 << zeros) - 1)) {
            return Some(Self::ZERO);
        }
        let is_power = |term: Self| {
            term.as_atom().is_some_and(|atom| matches!(*atom.node(), AtomNode::Pow2(_)))
        };
        if is_power(mask + 1) {
            Some(self.modulo(mask + 1))
        } else if is_power(-mask) {
            Some(self - self.modulo(-mask))
        } else {
            None
        }
    }

    fn and_constant(self, mut mask: i128, width: u32) -> Option<Self> {
        if let Some(value) = self.as_constant() {
            return Some((value & mask).into());
        }
        if (mask & !(mask << 1)).count_ones() > MAX_RUNS {
            return None;
        }
        let mut total = Self::ZERO;
        while mask != 0 {
            let low = mask.trailing_zeros();
            let length = (mask >> low).trailing_ones();
            let above = self.quotient(1i128 << low);
            let run = if low + length == width { above } else { above.modulo(1i128 << length) };
            total = total + run * (1i128 << low);
            mask &= -1 << (low + length);
        }
        Some(total)
    }
}
