//! The arithmetic of `wgmma`, to the bit as a Hopper device does it. The PTX manual leaves it open.
//!
//! The products of one instruction and the old sum are cut off at a fixed distance below the largest
//! exponent among them, and then added exactly. The total is rounded once.

use kp_ir::eval::float_bits;
use kp_ir::{Element, Type, WarpgroupProduct};

use crate::value::{Cause, vectorised};

/// Less than the exponent of any product of two numbers that are not zero.
const EXPONENT_OF_ZERO: i32 = -400;

/// The rows of `a` or the columns of `b`, which are its *lines*.
pub struct Matrix {
    pub element: Element,
    lines: usize,
    /// By depth, and then by line.
    values: Vec<f64>,
    exponents: Vec<i32>,
    /// The lines that have an element which means nothing, and why.
    spoilt: Vec<bool>,
    pub cause: Cause,
}

/// A subnormal number has the least exponent of its type.
#[inline(always)]
fn exponent(value: f64, element: Element) -> i32 {
    let least = match element {
        Element::E4M3 => -6,
        Element::E5M2 | Element::F16 => -14,
        Element::BF16 | Element::TF32 | Element::F32 => -126,
        Element::S8 | Element::U8 | Element::S32 => 0,
    };
    let own = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    if value == 0.0 { EXPONENT_OF_ZERO } else { own.clamp(least, 128) }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The bits below the largest exponent that a sum keeps.
fn kept_bits(element: Element) -> i32 {
    if matches!(element, Element::E4M3 | Element::E5M2) { 13 } else { 25 }
}

impl Matrix {
    pub fn new(element: Element, lines: usize) -> Self {
        let count = 8 * element.in_a_word() * lines;
        let (values, exponents) = (vec![0.0; count], vec![EXPONENT_OF_ZERO; count]);
        Self { element, lines, values, exponents, spoilt: vec![false; lines], cause: Cause::None }
    }

    /// Takes the lowest element of `bits`.
    #[inline]
    pub fn set(&mut self, line: usize, depth: usize, bits: u64) {
        let (at, value) = (depth * self.lines + line, self.element.read(bits, 0));
        (self.values[at], self.exponents[at]) = (value, exponent(value, self.element));
    }

    pub fn spoil(&mut self, line: usize, cause: Cause) {
        (self.spoilt[line], self.cause) = (true, self.cause.max(cause));
    }

    pub fn is_spoilt(&self, line: usize) -> bool {
        self.spoilt[line]
    }
}

/// Adds `a * b` to `sums`, which is in rows. [`rounded`] completes the work.
pub fn multiply_add(product: WarpgroupProduct, a: &Matrix, b: &Matrix, sums: &mut [f64]) {
    let kept = if product.sum == Element::S32 { 64 } else { kept_bits(a.element) };
    let sign = if product.is_negated { -1.0 } else { 1.0 };
    let (mut largest, mut scales) = (vec![0; b.lines], vec![0.0; b.lines]);
    vectorised(
        #[inline(always)]
        || {
            for (row, sums) in sums.chunks_exact_mut(b.lines).enumerate() {
                largest
                    .iter_mut()
                    .zip(&*sums)
                    .for_each(|(it, &sum)| *it = exponent(sum, product.sum));
                for (own, others) in a.exponents[row..]
                    .iter()
                    .step_by(a.lines)
                    .zip(b.exponents.chunks_exact(b.lines))
                {
                    largest
                        .iter_mut()
                        .zip(others)
                        .for_each(|(it, other)| *it = (*it).max(own + other));
                }
                for ((scale, sum), largest) in scales.iter_mut().zip(&mut *sums).zip(&largest) {
                    *scale = power_of_two(kept - largest);
                    *sum = (*sum * *scale).trunc();
                }
                for (own, others) in
                    a.values[row..].iter().step_by(a.lines).zip(b.values.chunks_exact(b.lines))
                {
                    let own = sign * own;
                    for ((sum, other), scale) in sums.iter_mut().zip(others).zip(&scales) {
                        *sum += (own * other * scale).trunc();
                    }
                }
                sums.iter_mut().zip(&scales).for_each(|(sum, scale)| *sum /= scale);
            }
        },
    );
}

/// The bits of an accumulator. A `float` is rounded toward zero, and a `half` to the nearest.
#[inline]
pub fn rounded(product: WarpgroupProduct, sum: f64) -> u64 {
    if product.sum == Element::S32 {
        return u64::from(if product.saturates { sum as i32 } else { sum as i64 as i32 } as u32);
    } else if product.sum == Element::F16 {
        return float_bits(Type::F16, sum);
    }
    let dropped = 52 - kept_bits(product.a).min(23);
    (f64::from_bits(sum.to_bits() >> dropped << dropped) as f32).to_bits().into()
}
