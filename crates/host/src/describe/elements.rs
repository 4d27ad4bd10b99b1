//! Bounds on the elements of an array that a long loop has filled, as with `ids[i] = rand() % n`.

use kp_ir::BinaryOp::{And, SAdd, SMax, SMin, SMul, SRem, SSub, URem};
use kp_ir::{Cast, Comparison, Type};
use rustc_hash::FxHashMap;

use super::range::Ranges;
use crate::memory::{Elements, Written};
use crate::term::{Node, Term, Terms};

/// How far from a value's root a bound is looked for.
const MAX_DEPTH: u32 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Low,
    High,
}

impl Side {
    fn opposite(self) -> Self {
        if self == Self::Low { Self::High } else { Self::Low }
    }

    /// The one of two bounds that covers both.
    fn outer(self, terms: &mut Terms, a: Term, b: Term) -> Term {
        if a == b { a } else { terms.binary(if self == Self::Low { SMin } else { SMax }, a, b) }
    }
}

/// The least and the most that an element can be, as signed numbers of 64 bits.
pub fn bounds(terms: &mut Terms, elements: &Elements) -> Option<[Term; 2]> {
    let mut all = elements.has_zeros.then(|| [terms.constant(Type::I64, 0); 2]);
    for Written { value, facts, since } in &elements.values {
        let mut done = FxHashMap::default();
        let value = terms.rebuild(*value, &mut done);
        let mut facts = Vec::from_iter(facts.iter().map(|&it| terms.rebuild(it, &mut done)));
        let leaves = terms.leaves(facts.iter().copied().chain([value]));
        let mut axioms =
            Vec::from_iter(leaves.iter().filter_map(|it| terms.axioms.get(it)).flatten());
        axioms.sort_unstable();
        facts.extend(axioms);
        let search = Search { ranges: Ranges::under(terms, &facts), facts, since: *since };
        let low = search.bound(terms, value, Side::Low, MAX_DEPTH)?;
        let high = search.bound(terms, value, Side::High, MAX_DEPTH)?;
        let [least, most] = all.unwrap_or([low, high]);
        all = Some([Side::Low.outer(terms, least, low), Side::High.outer(terms, most, high)]);
    }
    all
}

struct Search {
    ranges: Ranges,
    facts: Vec<Term>,
    since: Term,
}

impl Search {
    /// A bound that is the same for every element.
    fn bound(&self, terms: &mut Terms, value: Term, side: Side, depth: u32) -> Option<Term> {
        if terms.predates(value, self.since) {
            return Some(terms.cast(Cast::Signed, value, Type::I64));
        }
        let (ty, depth) = (Type::I64, depth.checked_sub(1)?);
        let is_natural = |terms: &Terms, term| self.ranges.of(terms, term).low >= 0;
        let below = |terms: &mut Terms, limit| {
            let (limit, one) =
                (self.bound(terms, limit, Side::High, depth)?, terms.constant(ty, 1));
            Some(terms.binary(SSub, limit, one))
        };
        let guard = self.facts.iter().find_map(|&fact| match *terms.node(fact) {
            Node::Compare(Comparison::SLt, less, limit) if less == value => Some(limit),
            _ => None,
        });
        match (terms.node(value).clone(), side, guard) {
            (_, Side::High, Some(limit)) if terms.predates(limit, self.since) => {
                below(terms, limit)
            }
            // A modulus is a size, and so is neither zero nor so large as to be negative.
            (Node::Binary(op @ (SRem | URem), a, modulus), ..)
                if op == URem || is_natural(terms, a) =>
            {
                if side == Side::Low {
                    Some(terms.constant(ty, 0))
                } else {
                    below(terms, modulus)
                }
            }
            (Node::Binary(And, _, mask), ..) if terms.signed(mask).is_some_and(|it| it >= 0) => {
                if side == Side::Low {
                    Some(terms.constant(ty, 0))
                } else {
                    self.bound(terms, mask, side, depth)
                }
            }
            (Node::Binary(SMul, a, b), ..) if terms.signed(b).is_some_and(|it| it > 0) => {
                let (a, b) =
                    (self.bound(terms, a, side, depth)?, self.bound(terms, b, side, depth)?);
                Some(terms.binary(SMul, a, b))
            }
            (Node::Binary(op @ (SAdd | SSub), a, b), ..) => {
                let other = if op == SAdd { side } else { side.opposite() };
                let parts =
                    self.bound(terms, a, side, depth).zip(self.bound(terms, b, other, depth));
                parts.map(|(a, b)| terms.binary(op, a, b))
            }
            (Node::Select(_, a, b), ..) => {
                let (a, b) =
                    (self.bound(terms, a, side, depth)?, self.bound(terms, b, side, depth)?);
                Some(side.outer(terms, a, b))
            }
            (Node::Cast(Cast::Signed, inner), ..) => self.bound(terms, inner, side, depth),
            _ if terms.is_leaf(value) => self.constant(terms, value, side),
            _ => None,
        }
    }

    /// Only a lower bound: one that is as far off as the type's would be of no use.
    fn constant(&self, terms: &mut Terms, value: Term, side: Side) -> Option<Term> {
        let low =
            i32::try_from(self.ranges.of(terms, value).low).ok().filter(|_| side == Side::Low)?;
        Some(terms.constant(Type::I64, i64::from(low).cast_unsigned()))
    }
}
