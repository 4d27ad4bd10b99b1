//! Integer intervals. Every operation gives a superset of the true results.

use std::ops::{Add, Mul, Neg, Sub};

use kp_ir::Type;

/// Both ends are included. An end at `∓INFINITY` is no bound at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

const INFINITY: i128 = 1 << 120;

impl Interval {
    pub const ALL: Self = Self { low: -INFINITY, high: INFINITY };
    pub const BIT: Self = Self { low: 0, high: 1 };

    /// An end that is too large to keep is weakened.
    pub fn new(low: i128, high: i128) -> Self {
        Self { low: low.clamp(-INFINITY, INFINITY - 1), high: high.clamp(1 - INFINITY, INFINITY) }
    }

    pub fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    pub fn at_least(low: i128) -> Self {
        Self::new(low, INFINITY)
    }

    pub fn at_most(high: i128) -> Self {
        Self::new(-INFINITY, high)
    }

    pub fn of_type(ty: Type, signed: bool) -> Self {
        let (low, high) = kp_ir::eval::integer_range(ty, signed);
        Self { low, high }
    }

    pub fn lower(self) -> Option<i128> {
        (self.low > -INFINITY).then_some(self.low)
    }

    pub fn upper(self) -> Option<i128> {
        (self.high < INFINITY).then_some(self.high)
    }

    pub fn is_finite(self) -> bool {
        self.lower().and(self.upper()).is_some()
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn as_point(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    /// How many values there are; very large if an end is open.
    pub fn count(self) -> i128 {
        if self.is_finite() { self.high - self.low + 1 } else { INFINITY }
    }

    pub fn contains(self, value: i128) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn within(self, outer: Self) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    pub fn meet(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn nearest_to(self, value: i128) -> i128 {
        value.min(self.high).max(self.low)
    }

    /// As [`super::AtomNode::Div`].
    pub fn quotient(self, divisor: Self) -> Self {
        if divisor.high < 1 {
            return Self::point(0);
        }
        let (least, most) = (divisor.low.max(1), divisor.high);
        let low =
            self.lower().map_or(-INFINITY, |x| x.div_euclid(if x < 0 { least } else { most }));
        let high =
            self.upper().map_or(INFINITY, |x| x.div_euclid(if x < 0 { most } else { least }));
        let range = Self::new(low, high);
        if divisor.low < 1 { range.hull(Self::point(0)) } else { range }
    }

    /// As [`super::AtomNode::Mod`].
    pub fn remainder(self, divisor: Self) -> Self {
        let mut range = Self::new(0, divisor.upper().map_or(INFINITY, |d| d.max(1) - 1));
        if self.low >= 0 {
            range.high = range.high.min(self.high);
        }
        if divisor.low < 1 { range.hull(self) } else { range }
    }

    /// As [`super::AtomNode::Pow2`].
    pub fn pow2(self) -> Self {
        Self::new(1 << self.low.clamp(0, 64), 1 << self.high.clamp(0, 64))
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let low = self.lower().zip(other.lower()).map_or(-INFINITY, |(a, b)| a + b);
        let high = self.upper().zip(other.upper()).map_or(INFINITY, |(a, b)| a + b);
        Self::new(low, high)
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl Sub for Interval {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Interval {
    type Output = Self;

    /// An open end times anything but zero is at least `INFINITY` in size, so it stays open.
    fn mul(self, other: Self) -> Self {
        let ends = [
            self.low.saturating_mul(other.low),
            self.low.saturating_mul(other.high),
            self.high.saturating_mul(other.low),
            self.high.saturating_mul(other.high),
        ];
        Self::new(
            ends.into_iter().fold(i128::MAX, i128::min),
            ends.into_iter().fold(i128::MIN, i128::max),
        )
    }
}
