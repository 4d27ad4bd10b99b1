//! Simple preconditions that the prover tries on its own, as terms and as expressions.

use kp_ir::expr::{Expr, Operator};
use kp_ir::{Scalar, Type};

use super::{InputKind, Inputs};
use crate::term::{Cond, Interval, Term};

const MAX_SCALE: i128 = 1 << 30;

/// A simple precondition on the entries of [`Inputs::free`] with these indices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    AtLeast(usize, i128),
    AtMost(usize, i128),
    Equals(usize, i128),
    PowerOfTwo(usize),
    MultipleOf(usize, i128),
    /// The first is at least the second.
    Covers(usize, usize),
    /// The first is at least the product of the rest.
    Spans(usize, i128, [Option<usize>; 2]),
}

/// A positive constant times the entries of [`Inputs::free`] with these indices.
pub struct Monomial {
    pub scale: i128,
    pub factors: Vec<usize>,
}

impl Monomial {
    #[must_use]
    pub fn times(&self, other: &Self) -> Self {
        let factors = [&self.factors[..], &other.factors].concat();
        Self { scale: self.scale.saturating_mul(other.scale), factors }
    }

    /// What is left once the factors in common are cancelled, with the constant rounded up.
    #[must_use]
    pub fn over(&self, other: &Self) -> Self {
        let mut factors = self.factors.clone();
        for factor in &other.factors {
            factors.iter().position(|own| own == factor).map(|at| factors.remove(at));
        }
        Self { scale: (self.scale - 1) / other.scale + 1, factors }
    }
}

impl Condition {
    /// That `stride` is at least `span`, if C can say so in 64 bits.
    pub fn spanning(stride: usize, span: &Monomial) -> Option<Self> {
        match (span.scale, &span.factors[..]) {
            (least, []) => Some(Self::AtLeast(stride, least)),
            (1, &[only]) => Some(Self::Covers(stride, only)),
            (1, &[a, b]) => Some(Self::Spans(stride, 1, [Some(a), Some(b)])),
            (scale @ ..MAX_SCALE, &[only]) => Some(Self::Spans(stride, scale, [Some(only), None])),
            _ => None,
        }
    }

    pub fn cond(self, inputs: &Inputs) -> Cond {
        let term = |index: usize| inputs.free[index].term;
        match self {
            Self::AtLeast(index, limit) => term(index).at_least(limit),
            Self::AtMost(index, limit) => term(index).at_most(limit),
            Self::Equals(index, value) => term(index).equals(value),
            Self::PowerOfTwo(index) => {
                term(index).at_least(1)
                    & Cond::any((0..64).map(|power| term(index).equals(1i128 << power)))
            }
            Self::MultipleOf(index, factor) => term(index).modulo(factor).equals(0),
            Self::Covers(large, small) => term(large).at_least(term(small)),
            Self::Spans(large, scale, factors) => {
                let factors = factors.into_iter().flatten().map(term);
                term(large).at_least(factors.fold(Term::from(scale), |all, factor| all * factor))
            }
        }
    }

    /// Whether this, found later, makes an earlier condition needless.
    pub fn supersedes(self, earlier: Self) -> bool {
        use Condition::{AtLeast, AtMost, Equals, MultipleOf, PowerOfTwo};
        match (self, earlier) {
            (AtLeast(a, _), AtLeast(b, _))
            | (AtMost(a, _), AtMost(b, _))
            | (MultipleOf(a, _), MultipleOf(b, _))
            | (Equals(a, _), AtLeast(b, _) | AtMost(b, _) | MultipleOf(b, _) | PowerOfTwo(b)) => {
                a == b
            }
            _ => self == earlier,
        }
    }

    /// Expressions that together imply the condition, under C's rules of conversion. `None` if it
    /// speaks of an input that has no expression.
    pub fn exprs(self, inputs: &Inputs) -> Option<Vec<Expr>> {
        use Operator::{AtLeast, AtMost, BitAnd, Equal, Greater, Multiply, Remainder, Subtract};
        let input = |index: usize| inputs.free[index].expr.clone();
        let with = |left: Expr, op, number| left.binary(op, Expr::integer(number));
        let mut parts = Vec::new();
        match self {
            Self::AtLeast(index, limit) => parts.push(with(input(index)?, AtLeast, limit)),
            Self::AtMost(index, limit) => parts.push(with(input(index)?, AtMost, limit)),
            Self::Equals(index, value) => parts.push(with(input(index)?, Equal, value)),
            Self::PowerOfTwo(index) => {
                if inputs.free[index].kind != InputKind::LocalSize {
                    parts.push(with(input(index)?, Greater, 0));
                }
                let less_one = with(input(index)?, Subtract, 1);
                parts.push(with(input(index)?.binary(BitAnd, less_one), Equal, 0));
            }
            Self::MultipleOf(index, factor) => {
                parts.push(with(with(input(index)?, Remainder, factor), Equal, 0));
            }
            Self::Covers(large, small) => {
                let (large, small) = (input(large)?, input(small)?);
                // C compares a signed number with an unsigned one as unsigned.
                if large.scalar().signed && !small.scalar().signed {
                    parts.push(with(large.clone(), AtLeast, 0));
                }
                parts.push(large.binary(AtLeast, small));
            }
            Self::Spans(large, scale, factors) => {
                let factors = factors.into_iter().flatten();
                let ranges = factors.clone().map(|index| inputs.free[index].term.range());
                let range = ranges.fold(Interval::point(scale), |all, range| all * range);
                // The product is taken in `long`, which it must fit.
                let may_overflow = !range.within(Interval::of_type(Type::I64, true));
                let mut product = Vec::new();
                for index in factors {
                    let factor = input(index)?;
                    if may_overflow {
                        parts.extend(
                            factor.scalar().signed.then(|| with(factor.clone(), AtLeast, 0)),
                        );
                        parts.push(with(factor.clone(), AtMost, i32::MAX.into()));
                    }
                    product.push(factor.cast(Scalar::LONG));
                }
                product.extend((scale != 1).then(|| Expr::integer(scale)));
                let product = product.into_iter().reduce(|all, next| all.binary(Multiply, next))?;
                parts.push(input(large)?.binary(AtLeast, product));
            }
        }
        Some(parts)
    }
}
