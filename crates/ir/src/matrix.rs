//! The product of matrices that a warp computes together: PTX's `mma`, for 8 columns of results.
//!
//! Every operand and result is an `I32` of packed elements. The operands are those of `a`, of `b`
//! and of `c`, and the results are `a * b + c`. Four neighbouring lanes share a row of `a` and `c`
//! and a column of `b`.

use serde::{Deserialize, Serialize};

use crate::Type;
use crate::eval::{float_bits, float_value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    S8,
    U8,
    S32,
    /// The 8-bit floats, by their bits of exponent and of fraction.
    E4M3,
    E5M2,
    F16,
    BF16,
    /// An `F32` whose low 13 bits are ignored.
    TF32,
    F32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MatrixProduct {
    /// The rows of `a`, in eights: 1 or 2.
    pub height: u8,
    /// The words in a row of `a`, in fours: 1 or 2.
    pub depth: u8,
    pub a: Element,
    pub b: Element,
    /// Of `c` and of the results.
    pub sum: Element,
}

impl Element {
    pub fn in_a_word(self) -> usize {
        match self {
            Self::S8 | Self::U8 | Self::E4M3 | Self::E5M2 => 4,
            Self::F16 | Self::BF16 => 2,
            Self::S32 | Self::TF32 | Self::F32 => 1,
        }
    }

    /// The element of this index in a word.
    pub fn read(self, word: u64, index: usize) -> f64 {
        let bits = word >> (index * 32 / self.in_a_word());
        match self {
            Self::S8 => (bits as i8).into(),
            Self::U8 => (bits as u8).into(),
            Self::S32 => (bits as i32).into(),
            // It has no infinity, and is otherwise an `F16` with one bit less of exponent.
            Self::E4M3 if bits & 0x7f == 0x7f => f64::NAN,
            Self::E4M3 => 256.0 * float_value(Type::F16, (bits & 0x80) << 8 | (bits & 0x7f) << 7),
            Self::E5M2 => float_value(Type::F16, (bits & 0xff) << 8),
            Self::F16 => float_value(Type::F16, bits),
            Self::BF16 => float_value(Type::F32, bits << 16),
            Self::TF32 => float_value(Type::F32, bits & !0x1fff),
            Self::F32 => float_value(Type::F32, bits),
        }
    }
}

impl MatrixProduct {
    /// How many operands `a`, `b` and `c` each have.
    pub fn words(self) -> [usize; 3] {
        let (height, depth) = (usize::from(self.height), usize::from(self.depth));
        [height * depth, depth, 2 * height / self.sum.in_a_word()]
    }

    /// A result of a lane, from `operand(lane, number)`. A sum of floats is rounded once.
    pub fn result(
        self,
        lane: usize,
        number: usize,
        mut operand: impl FnMut(usize, usize) -> u64,
    ) -> u64 {
        let ([of_a, of_b, _], packed) = (self.words(), self.sum.in_a_word());
        let mut word = 0;
        for part in 0..packed {
            let cell = number * packed + part;
            let (half, column) = (cell / 2, lane % 4 * 2 + cell % 2);
            let mut sum = self.sum.read(operand(lane, of_a + of_b + number), part);
            for (step, peer) in (0..of_b).flat_map(|step| (0..4).map(move |peer| (step, peer))) {
                let x = operand(lane / 4 * 4 + peer, step * usize::from(self.height) + half);
                let y = operand(column * 4 + peer, of_a + step);
                sum += (0..self.a.in_a_word())
                    .map(|at| self.a.read(x, at) * self.b.read(y, at))
                    .sum::<f64>();
            }
            word |= match self.sum {
                Element::S32 => u64::from(sum as i64 as u32),
                Element::F16 => float_bits(Type::F16, sum) << (16 * part),
                _ => float_bits(Type::F32, sum),
            };
        }
        word
    }
}
