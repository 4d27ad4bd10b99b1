//! Conditions, in negation normal form.

use std::ops::{BitAnd, BitOr, Not};

use smallvec::SmallVec;

use super::store::STORE;
use super::{AtomNode, BitOp, Interval, Sum, Term, Uses};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cond(pub(super) u32);

/// The coefficients of a comparison have no common factor. In `Zero` and `NonZero` the first is
/// positive. The members of `All` and `Any` are in order, and not of the same kind.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum CondNode {
    NonNegative(Term),
    Zero(Term),
    NonZero(Term),
    All(Box<[Cond]>),
    Any(Box<[Cond]>),
}

impl Term {
    pub fn at_least(self, other: impl Into<Self>) -> Cond {
        Cond::non_negative(self - other)
    }

    pub fn at_most(self, other: impl Into<Self>) -> Cond {
        Cond::non_negative(other.into() - self)
    }

    pub fn below(self, other: impl Into<Self>) -> Cond {
        Cond::non_negative(Self::combine(-1, [(other.into(), 1), (self, -1)]))
    }

    pub fn equals(self, other: impl Into<Self>) -> Cond {
        Cond::zero(self - other)
    }

    pub fn lies_in(self, range: Interval) -> Cond {
        let ends = [
            range.lower().map(|low| self.at_least(low)),
            range.upper().map(|high| self.at_most(high)),
        ];
        Cond::all(ends.into_iter().flatten())
    }
}

impl From<Cond> for Term {
    fn from(cond: Cond) -> Self {
        Self::ite(cond, Self::ONE, Self::ZERO)
    }
}

impl From<bool> for Cond {
    fn from(truth: bool) -> Self {
        if truth { Self::TRUE } else { Self::FALSE }
    }
}

impl Cond {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    pub fn uses(self) -> Uses {
        self.traits().uses
    }

    pub fn height(self) -> u32 {
        self.traits().height
    }

    /// True for exactly one of a condition and its negation.
    pub(super) fn is_positive(self) -> bool {
        match &*self.node() {
            CondNode::NonNegative(term) => term.sum().parts[0].1 > 0,
            CondNode::Zero(_) | CondNode::All(_) => true,
            CondNode::NonZero(_) | CondNode::Any(_) => false,
        }
    }

    pub(super) fn non_negative(term: Term) -> Self {
        let range = term.range();
        if range.low >= 0 || range.high < 0 {
            return (range.low >= 0).into();
        }
        let sum = term.sum();
        Self::lift_choice(&sum, Self::non_negative)
            .or_else(|| Self::lift_power_test(&sum))
            .unwrap_or_else(|| {
                Self::intern(CondNode::NonNegative(Self::scale_down(term, sum.content())))
            })
    }

    pub(super) fn zero(term: Term) -> Self {
        let (range, sum) = (term.range(), term.sum());
        if !range.contains(0) || range.as_point().is_some() {
            return range.contains(0).into();
        }
        let content = sum.content();
        if sum.constant % content != 0 {
            return Self::FALSE;
        }
        if let Some(lifted) = Self::lift_choice(&sum, Self::zero) {
            return lifted;
        }
        // At the end of a single atom's range, an equation is a bound, and so is its negation.
        match sum.parts[..] {
            [_] if range.low == 0 => Self::non_negative(-term),
            [_] if range.high == 0 => Self::non_negative(term),
            _ => Self::intern(CondNode::Zero(Self::scale_down(
                term,
                content * sum.parts[0].1.signum(),
            ))),
        }
    }

    fn scale_down(term: Term, divisor: i128) -> Term {
        if divisor == 1 {
            return term;
        }
        let sum = term.sum();
        let parts = sum.parts.iter().map(|&(atom, c)| (atom, c / divisor)).collect();
        Term::intern(Sum { constant: sum.constant.div_euclid(divisor), parts })
    }

    /// Comparing a choice that has a constant arm with a constant is a choice of comparisons.
    /// This gives back the condition that C turned into an `int`.
    fn lift_choice(sum: &Sum, compare: fn(Term) -> Self) -> Option<Self> {
        let [(atom, scale)] = sum.parts[..] else { return None };
        let AtomNode::Ite(cond, a, b) = *atom.node() else { return None };
        a.as_constant().or(b.as_constant())?;
        let [a, b] = [a, b].map(|arm| compare(Term::combine(sum.constant, [(arm, scale)])));
        Some(Self::ite(cond, a, b))
    }

    /// `x & (x - 1)` is zero if `x` is zero or a power of two, which a linear solver can use.
    fn lift_power_test(sum: &Sum) -> Option<Self> {
        let [(atom, sign)] = sum.parts[..] else { return None };
        let AtomNode::Bits(BitOp::And, width, a, b) = *atom.node() else { return None };
        let x = match ((a - b).as_constant()?, sign, sum.constant) {
            (1, -1, 0) | (1, 1, -1) => a,
            (-1, -1, 0) | (-1, 1, -1) => b,
            _ => return None,
        };
        let x = x.modulo(1i128 << width);
        let is_zero = Self::any((0..=width).map(|bits| x.equals((1i128 << bits) / 2)));
        Some(if sign < 0 { is_zero } else { !is_zero })
    }

    /// The range of a choice between two terms. The condition may bound its arms, as in a minimum.
    pub fn range_of_choice(
        self,
        (a, a_range): (Term, Interval),
        (b, b_range): (Term, Interval),
    ) -> Interval {
        let arms = [a_range.meet(self.bound_on(a, true)), b_range.meet(self.bound_on(b, false))];
        arms.into_iter().filter(|arm| !arm.is_empty()).reduce(Interval::hull).unwrap_or(a_range)
    }

    /// What an inequality, true or false, says of a term that is a multiple of its own plus a constant.
    fn bound_on(self, term: Term, truth: bool) -> Interval {
        let CondNode::NonNegative(test) = *self.node() else { return Interval::ALL };
        let (test, sum) = (test.sum(), term.sum());
        let factor = sum.parts.first().map_or(0, |part| part.1 / test.parts[0].1);
        let scaled = test.parts.iter().map(|&(atom, c)| (atom, c.saturating_mul(factor)));
        if !scaled.eq(sum.parts.iter().copied()) {
            return Interval::ALL;
        }
        let tested = if truth { Interval::at_least(0) } else { Interval::at_most(-1) };
        (tested - Interval::point(test.constant)) * Interval::point(factor)
            + Interval::point(sum.constant)
    }

    pub fn all(conds: impl IntoIterator<Item = Self>) -> Self {
        Self::connect(conds, true)
    }

    pub fn any(conds: impl IntoIterator<Item = Self>) -> Self {
        Self::connect(conds, false)
    }

    pub fn implies(self, other: Self) -> Self {
        !self | other
    }

    pub fn ite(cond: Self, a: Self, b: Self) -> Self {
        match (a, b) {
            _ if a == b => a,
            (Self::TRUE, _) => cond | b,
            (_, Self::TRUE) => !cond | a,
            _ => (cond & a) | (!cond & b),
        }
    }

    /// The conditions whose conjunction this is.
    pub fn conjuncts(self) -> SmallVec<[Self; 8]> {
        self.members(true)
    }

    fn members(self, conjunction: bool) -> SmallVec<[Self; 8]> {
        match (&*self.node(), conjunction) {
            (CondNode::All(members), true) | (CondNode::Any(members), false) => {
                SmallVec::from_slice(members)
            }
            _ => SmallVec::from_slice(&[self]),
        }
    }

    fn connect(conds: impl IntoIterator<Item = Self>, conjunction: bool) -> Self {
        let absorbing = Self::from(!conjunction);
        let mut members = SmallVec::<[Self; 8]>::new();
        for cond in conds {
            if cond == absorbing {
                return absorbing;
            }
            members.extend(cond.members(conjunction));
        }
        members.sort_unstable();
        members.dedup();
        if let [only] = members[..] {
            return only;
        }
        // Only negations that exist already can be members.
        let has_opposites = STORE.with_borrow(|store| {
            let mut negations = members.iter().filter_map(|member| store.negations.get(member));
            negations.any(|negation| members.binary_search(negation).is_ok())
        });
        if has_opposites {
            return absorbing;
        }
        let members = members[..].into();
        Self::intern(if conjunction { CondNode::All(members) } else { CondNode::Any(members) })
    }
}

impl Not for Cond {
    type Output = Self;

    fn not(self) -> Self {
        if let Some(known) = STORE.with_borrow(|store| store.negations.get(&self).copied()) {
            return known;
        }
        let negate_each = |members: &[Self]| {
            let mut negated: Box<[Self]> = members.iter().map(|&member| !member).collect();
            negated.sort_unstable();
            negated
        };
        let negation = Self::intern(match &*self.node() {
            CondNode::NonNegative(term) => CondNode::NonNegative(Term::combine(-1, [(*term, -1)])),
            CondNode::Zero(term) => CondNode::NonZero(*term),
            CondNode::NonZero(term) => CondNode::Zero(*term),
            CondNode::All(members) => CondNode::Any(negate_each(members)),
            CondNode::Any(members) => CondNode::All(negate_each(members)),
        });
        STORE.with_borrow_mut(|store| store.negations.extend([(self, negation), (negation, self)]));
        negation
    }
}

impl BitAnd for Cond {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self::all([self, other])
    }
}

impl BitOr for Cond {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self::any([self, other])
    }
}
