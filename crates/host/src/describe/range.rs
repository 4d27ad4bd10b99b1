//! The bounds that a program's own guards put on a value. The limits of a 32-bit or 64-bit type are
//! no such bounds.

use kp_ir::{BinaryOp, Cast, Comparison, Type};
use rustc_hash::FxHashMap;

use crate::term::{Node, Term, Terms};

/// Stands for no bound.
const INFINITE: i128 = 1 << 100;
/// The terms that one question may visit.
const FUEL: u32 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    const ALL: Self = Self { low: -INFINITE, high: INFINITE };

    pub fn has_upper_bound(self) -> bool {
        self.high < INFINITE
    }

    fn meet(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// That of `op` on two ranges, where it is monotonic in each.
    fn corners(self, other: Self, op: impl Fn(i128, i128) -> i128) -> Self {
        let all = [self.low, self.high].map(|a| [other.low, other.high].map(|b| op(a, b)));
        let each = || {
            all.iter().flatten().map(|&corner| match corner {
                corner if corner.unsigned_abs() > 1 << 64 => corner.signum() * INFINITE,
                corner => corner,
            })
        };
        Self { low: each().min().unwrap_or(0), high: each().max().unwrap_or(0) }
    }
}

#[derive(Clone)]
pub struct Ranges {
    guarded: FxHashMap<Term, Range>,
}

impl Ranges {
    pub fn under(terms: &Terms, facts: &[Term]) -> Self {
        let mut ranges = Self { guarded: FxHashMap::default() };
        // A bound may rest on one that comes later.
        for &fact in facts.iter().chain(facts) {
            ranges.learn(terms, fact, true, &mut { FUEL });
        }
        ranges
    }

    /// With the term read as a signed number.
    pub fn of(&self, terms: &Terms, term: Term) -> Range {
        self.find(terms, term, &mut { FUEL })
    }

    fn learn(&mut self, terms: &Terms, fact: Term, holds: bool, fuel: &mut u32) {
        match (terms.node(fact), holds) {
            (&Node::Not(inner), _) => self.learn(terms, inner, !holds, fuel),
            (&Node::Binary(BinaryOp::And, a, b), true)
            | (&Node::Binary(BinaryOp::Or, a, b), false) => {
                [a, b].into_iter().for_each(|part| self.learn(terms, part, holds, fuel));
            }
            (&Node::Compare(op, a, b), _) if terms.ty(a).is_integer() => {
                let (is_strict, is_signed) = match (op, holds) {
                    (Comparison::SLt | Comparison::ULt, _) => (holds, op == Comparison::SLt),
                    (Comparison::SLe | Comparison::ULe, _) => (!holds, op == Comparison::SLe),
                    _ => return,
                };
                let (less, more) = if holds { (a, b) } else { (b, a) };
                let [below, above] = [less, more].map(|side| self.find(terms, side, fuel));
                let slack = |bound: i128| i128::from(is_strict && bound.abs() < INFINITE);
                if is_signed || above.low >= 0 {
                    let low = if is_signed { -INFINITE } else { 0 };
                    self.narrow(terms, less, Range { low, high: above.high - slack(above.high) });
                }
                if is_signed {
                    self.narrow(
                        terms,
                        more,
                        Range { low: below.low + slack(below.low), high: INFINITE },
                    );
                }
            }
            _ => {}
        }
    }

    fn narrow(&mut self, terms: &Terms, term: Term, range: Range) {
        let known = self.guarded.entry(term).or_insert(Range::ALL);
        *known = known.meet(range);
        if let Node::Cast(Cast::Signed, inner) = *terms.node(term) {
            self.narrow(terms, inner, range);
        }
    }

    fn find(&self, terms: &Terms, term: Term, fuel: &mut u32) -> Range {
        let Some(left) = fuel.checked_sub(1) else { return Range::ALL };
        *fuel = left;
        let exactly = |number: i64| Range { low: number.into(), high: number.into() };
        let own = match *terms.node(term) {
            _ if terms.ty(term) == Type::I1 => Range { low: 0, high: 1 },
            Node::Constant(bits) => exactly(terms.ty(term).signed(bits)),
            Node::Cast(op @ (Cast::Signed | Cast::Unsigned), inner) => {
                let (from, to) = (terms.ty(inner), terms.ty(term));
                match self.find(terms, inner, fuel) {
                    range if op == Cast::Signed || range.low >= 0 || to < from => range,
                    _ if from.bits() < 32 => Range { low: 0, high: from.mask().into() },
                    // A size that is negative as an `int` is no launch that anybody means.
                    range => {
                        Range { low: 0, high: if range.high < 0 { INFINITE } else { range.high } }
                    }
                }
            }
            Node::Select(condition, a, b) => {
                let [a, b] = [(a, true), (b, false)].map(|(side, holds)| {
                    let mut narrower = self.clone();
                    narrower.learn(terms, condition, holds, fuel);
                    narrower.find(terms, side, fuel)
                });
                Range { low: a.low.min(b.low), high: a.high.max(b.high) }
            }
            Node::Binary(op, a, b) => {
                binary(op, self.find(terms, a, fuel), self.find(terms, b, fuel))
            }
            _ => Range::ALL,
        };
        self.guarded.get(&term).map_or(own, |&known| own.meet(known))
    }
}

fn binary(op: BinaryOp, a: Range, b: Range) -> Range {
    use BinaryOp::*;
    let shift = |count: i128| 1i128 << count.clamp(0, 64);
    let divide = |x: i128, y: i128| if x.abs() >= INFINITE && y < INFINITE { x } else { x / y };
    match op {
        Add | SAdd => a.corners(b, |x, y| x + y),
        Sub | SSub => a.corners(b, |x, y| x - y),
        Mul | SMul => a.corners(b, i128::saturating_mul),
        SDiv | UDiv if b.high >= 1 => a.corners(Range { low: b.low.max(1), ..b }, divide),
        Shl => a.corners(b, |x, y| x.saturating_mul(shift(y))),
        LShr | AShr => a.corners(b, |x, y| divide(x, shift(y))),
        SRem | URem => {
            Range { low: if a.low >= 0 || op == URem { 0 } else { -b.high }, high: b.high }
        }
        SMin => a.corners(b, i128::min),
        UMin => Range { low: 0, high: a.high.min(b.high) },
        SMax | UMax => a.corners(b, i128::max),
        And if b.low >= 0 => Range { low: 0, high: b.high },
        And => Range { low: a.low.min(0), high: a.high },
        _ => Range::ALL,
    }
}
