//! Sums, products and choices in normal form.

use std::ops::{Add, Mul, Neg, Sub};

use smallvec::SmallVec;

use super::{Atom, AtomNode, Cond, Function, Parts, Sum, Term};

/// Coefficients stay below this, so that adding a few of them cannot overflow.
const MAX_COEFFICIENT: i128 = 1 << 100;
/// A product that would expand to more monomials, or to a higher degree, is left unexpanded.
const MAX_MONOMIALS: usize = 256;
const MAX_DEGREE: usize = 6;

pub fn gcd(a: i128, b: i128) -> i128 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        // Division of 128 bits is several times slower.
        (a, b) = (b, if (a | b) >> 64 == 0 { u128::from(a as u64 % b as u64) } else { a % b });
    }
    a as i128
}

impl Sum {
    /// Adds `factor * other`, leaving the parts out of order. `None` if a number grows too large.
    pub(super) fn accumulate(&mut self, other: &Self, factor: i128) -> Option<()> {
        let scaled =
            |c: i128| c.checked_mul(factor).filter(|c| c.unsigned_abs() < MAX_COEFFICIENT as u128);
        self.constant += scaled(other.constant)?;
        for &(atom, coefficient) in &other.parts {
            self.parts.push((atom, scaled(coefficient)?));
        }
        Some(())
    }

    /// Orders the parts and joins those with the same atom.
    pub fn into_term(mut self) -> Term {
        self.parts.sort_unstable_by_key(|part| part.0);
        self.parts.dedup_by(|later, earlier| {
            let same = later.0 == earlier.0;
            if same {
                earlier.1 += later.1;
            }
            same
        });
        self.parts.retain(|part| part.1 != 0);
        Term::intern(self)
    }
}

impl Term {
    /// `constant + Σ factor * term`.
    pub fn combine(constant: i128, terms: impl IntoIterator<Item = (Self, i128)>) -> Self {
        let mut total = Sum { constant, parts: Parts::new() };
        for (term, factor) in terms {
            let mut scaled = Sum::default();
            if scaled.accumulate(&term.sum(), factor).is_none() {
                scaled = Sum::clone(&Function::Product.apply(&[term, factor.into()]).sum());
            }
            total.constant += scaled.constant;
            total.parts.extend_from_slice(&scaled.parts);
        }
        total.into_term()
    }

    /// The product of atoms; one if there are none.
    pub fn monomial(factors: &[Atom]) -> Self {
        match factors {
            [] => Self::ONE,
            [only] => (*only).into(),
            _ => {
                let mut sorted: Box<[Atom]> = factors.into();
                sorted.sort_unstable();
                AtomNode::Product(sorted).into_term()
            }
        }
    }

    fn expand_product(a: &Sum, b: &Sum) -> Option<Self> {
        if a.parts.len() * b.parts.len() > MAX_MONOMIALS {
            return None;
        }
        let mut total = Sum::default();
        total.accumulate(b, a.constant)?;
        for &(left, coefficient) in &a.parts {
            let mut row = Sum { constant: 0, parts: Parts::from_slice(&[(left, b.constant)]) };
            for &(right, other) in &b.parts {
                let mut factors = left.factors();
                factors.extend(right.factors());
                if factors.len() > MAX_DEGREE {
                    return None;
                }
                row.parts.push((Self::monomial(&factors).as_atom()?, other));
            }
            total.accumulate(&row, coefficient)?;
        }
        Some(total.into_term())
    }

    /// `a` if the condition holds, else `b`. What the two have in common is moved outside, so that
    /// a conditional step `c ? x + 1 : x` shows as `x` plus something.
    pub fn ite(cond: Cond, a: Self, b: Self) -> Self {
        if cond == Cond::TRUE || a == b {
            return a;
        }
        if cond == Cond::FALSE {
            return b;
        }
        let (left, right) = (a.sum(), b.sum());
        let shared: Parts =
            left.parts.iter().filter(|part| right.parts.contains(part)).copied().collect();
        let common = Self::intern(Sum { constant: 0, parts: shared });
        let (a, b) = if common == Self::ZERO { (a, b) } else { (a - common, b - common) };
        let node =
            if cond.is_positive() { AtomNode::Ite(cond, a, b) } else { AtomNode::Ite(!cond, b, a) };
        common + node.into_term()
    }

    pub fn least(self, other: Self) -> Self {
        Self::ite(self.at_most(other), self, other)
    }

    pub fn greatest(self, other: Self) -> Self {
        Self::ite(self.at_least(other), self, other)
    }

    pub fn pow2(self) -> Self {
        self.range().pow2().as_point().map_or_else(|| AtomNode::Pow2(self).into_term(), Self::from)
    }

    /// Splits off the monomials that have `factor` in them: `self = factor * quotient + rest`.
    pub fn factor_out(self, factor: Atom) -> (Self, Self) {
        let sum = self.sum();
        let mut quotient = SmallVec::<[(Self, i128); 4]>::new();
        let mut rest = Sum { constant: sum.constant, parts: Parts::new() };
        for &(atom, coefficient) in &sum.parts {
            let mut factors = atom.factors();
            match factors.iter().position(|&other| other == factor) {
                Some(at) => {
                    factors.remove(at);
                    quotient.push((Self::monomial(&factors), coefficient));
                }
                None => rest.parts.push((atom, coefficient)),
            }
        }
        (Self::combine(0, quotient), Self::intern(rest))
    }

    /// Some `(quotient, rest)` with `self = divisor * quotient + rest`, where the rest has lost
    /// the multiples of the divisor's leading monomial.
    pub fn divide_polynomial(self, divisor: Self) -> (Self, Self) {
        let leading =
            divisor.sum().parts.iter().copied().max_by_key(|part| (part.0.factors().len(), part.0));
        let Some((leading, scale)) = leading else { return (Self::ZERO, self) };
        let multiples = leading
            .factors()
            .into_iter()
            .fold(self, |term, factor| term.factor_out(factor).0)
            .sum();
        let exact = |c: i128| if c % scale == 0 { c / scale } else { 0 };
        let parts = multiples.parts.iter().map(|&(atom, c)| (atom, exact(c))).collect();
        let quotient = Sum { constant: exact(multiples.constant), parts }.into_term();
        (quotient, self - divisor * quotient)
    }

    /// `(g, t)` with `self = g * t` and `g` as large as possible.
    pub fn primitive(self) -> (i128, Self) {
        let sum = self.sum();
        let common = gcd(sum.content(), sum.constant).max(1);
        let parts = sum.parts.iter().map(|&(atom, c)| (atom, c / common)).collect();
        (common, Self::intern(Sum { constant: sum.constant / common, parts }))
    }
}

impl<T: Into<Term>> Add<T> for Term {
    type Output = Self;

    fn add(self, other: T) -> Self {
        match (self, other.into()) {
            (Self::ZERO, only) | (only, Self::ZERO) => only,
            (a, b) => Self::combine(0, [(a, 1), (b, 1)]),
        }
    }
}

impl<T: Into<Term>> Sub<T> for Term {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        match other.into() {
            Self::ZERO => self,
            other => Self::combine(0, [(self, 1), (other, -1)]),
        }
    }
}

impl Neg for Term {
    type Output = Self;

    fn neg(self) -> Self {
        Self::combine(0, [(self, -1)])
    }
}

impl<T: Into<Term>> Mul<T> for Term {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        let (a, b) = (self.sum(), other.sum());
        if b.parts.is_empty() {
            Self::combine(0, [(self, b.constant)])
        } else if a.parts.is_empty() {
            Self::combine(0, [(other, a.constant)])
        } else {
            Self::expand_product(&a, &b)
                .unwrap_or_else(|| Function::Product.apply(&[self.min(other), self.max(other)]))
        }
    }
}
