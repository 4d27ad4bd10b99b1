//! Shows that a polynomial is not negative, as `rows * cols - 2 * rows * (cols / 2)` is not.
//!
//! Each step cancels one product: it multiplies the polynomial by a positive number, and subtracts a
//! product of things that are not negative. So if what is left is not negative, nor was the polynomial.

use super::Context;
use super::bound::slacks_of;
use crate::term::{Atom, AtomNode, Rewriter, Set, Term, gcd};

/// Polynomials that one question looks at.
const FUEL: u32 = 150;
const MAX_DEPTH: u32 = 8;
/// No coefficient grows past this, so none overflows.
const MAX_COEFFICIENT: i128 = 1 << 40;

pub struct Signs<'c> {
    context: &'c Context,
    /// Terms that are not negative.
    slacks: Vec<Term>,
    seen: Set<Term>,
    fuel: u32,
}

/// `whole` without the factors of `part`, if it has them all.
fn cofactors(whole: Atom, part: Atom) -> Option<Vec<Atom>> {
    part.factors().into_iter().try_fold(whole.factors().to_vec(), |mut left, factor| {
        left.remove(left.iter().position(|&it| it == factor)?);
        Some(left)
    })
}

fn is_small(term: Term) -> bool {
    let sum = term.sum();
    sum.parts.iter().map(|it| it.1).chain([sum.constant]).all(|it| it.abs() < MAX_COEFFICIENT)
}

impl<'c> Signs<'c> {
    /// `context` and `slacks` must hold wherever the answers are used.
    pub fn new(context: &'c Context, mut slacks: Vec<Term>) -> Self {
        slacks.retain(|&it| is_small(it));
        Self { context, slacks, seen: Set::default(), fuel: 0 }
    }

    pub fn is_not_negative(&mut self, term: Term) -> bool {
        // Short derivations come first.
        [2, 4, MAX_DEPTH].into_iter().any(|depth| {
            (self.fuel, self.seen) = (FUEL, Set::default());
            self.holds(term, depth)
        })
    }

    fn least(&self, atom: Atom) -> i128 {
        let known = self.context.range(atom.into()).low;
        match *atom.node() {
            AtomNode::Div(x, _) | AtomNode::Mod(x, _)
                if known < 0 && self.context.range(x).low >= 0 =>
            {
                0
            }
            _ => known,
        }
    }

    /// Whether no coefficient is negative once each factor is counted from its least value.
    pub fn is_plain(&self, term: Term) -> bool {
        let sum = term.sum();
        let mut shifted = Term::from(sum.constant);
        for &(atom, coefficient) in &sum.parts {
            let factors = atom.factors();
            if factors.iter().any(|&it| self.least(it) < 0) {
                return false;
            }
            let each = factors.into_iter().map(|it| Term::from(it) + self.least(it).min(1 << 8));
            shifted = shifted + each.fold(Term::from(coefficient), |all, it| all * it);
        }
        shifted.sum().constant >= 0 && shifted.sum().parts.iter().all(|part| part.1 > 0)
    }

    /// What a quotient or a remainder says of itself.
    fn own_slacks(&self, atom: Atom) -> Vec<Term> {
        let (own, is_positive) = (Term::from(atom), |it| self.context.range(it).low >= 1);
        match *atom.node() {
            AtomNode::Div(x, d) if is_positive(d) => {
                vec![x - d * own, d * own + x.modulo(d) - x, d * own + d - 1 - x]
            }
            AtomNode::Mod(_, d) if is_positive(d) && !atom.is_wrap() => vec![d - 1 - own],
            _ => Vec::new(),
        }
    }

    fn holds(&mut self, term: Term, depth: u32) -> bool {
        if !is_small(term) || self.fuel == 0 {
            return false;
        }
        self.fuel -= 1;
        if self.context.range(term).low >= 0 || self.is_plain(term) {
            return true;
        }
        if depth == 0 || !self.seen.insert(term) {
            return false;
        }
        let parts = term.sum().parts.clone();
        let factors = Vec::from_iter(parts.iter().flat_map(|part| part.0.factors()));
        let by_arms = |this: &mut Self, atom: Atom| {
            let AtomNode::Ite(cond, a, b) = *atom.node() else { return None };
            Some([(cond, a), (!cond, b)].into_iter().all(|(cond, arm)| {
                let count = this.slacks.len();
                this.slacks.extend(slacks_of(cond).into_iter().filter(|&it| is_small(it)));
                let holds = this.holds(Rewriter::replacing([(atom.into(), arm)]).term(term), depth);
                this.slacks.truncate(count);
                holds
            }))
        };
        if let Some(holds) = factors.iter().find_map(|&atom| by_arms(self, atom)) {
            return holds;
        }
        let own = factors.iter().flat_map(|&atom| self.own_slacks(atom)).filter(|&it| is_small(it));
        let mut next = Vec::new();
        for slack in own.chain(self.slacks.iter().copied()) {
            for &(part, own) in &slack.sum().parts {
                let alike = parts.iter().filter(|it| (it.1 < 0) == (own < 0));
                for (others, scale) in alike.filter_map(|it| Some((cofactors(it.0, part)?, it.1))) {
                    if others.iter().all(|&it| self.least(it) >= 0) {
                        let common = gcd(own, scale).abs();
                        let times = Term::monomial(&others) * (scale.abs() / common);
                        next.push(term * (own.abs() / common) - times * slack);
                    }
                }
            }
        }
        let weight = |term: &Term| {
            let parts = term.sum().parts.clone();
            let negative = parts.iter().filter(|part| part.1 < 0);
            (negative.map(|part| part.0.factors().len()).sum::<usize>(), parts.len())
        };
        next.sort_by_cached_key(weight);
        next.into_iter().take(4).any(|left| self.holds(left, depth - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::term::{Cond, Interval, Level, Model, Role, Store, Symbol};

    #[test]
    fn what_is_shown_holds_at_every_point() {
        let (mut rng, mut shown) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..1500 {
            let _store = Store::open(crate::term::tests::ample_budget());
            let inputs: [Term; 3] = ["a", "b", "c"].map(|it| {
                Symbol::new(it, Interval::new(rng.i128(-1..2), 1 << 30), Level::Launch, Role::Input)
                    .term()
            });
            let mut atoms = inputs.to_vec();
            let [a, b, c] = inputs;
            atoms.extend([
                a.quotient(rng.i128(2..4)),
                (a + b - 1).quotient(b.greatest(1.into())),
                c.modulo(3),
                a.least(c),
            ]);
            let mut polynomial = |count| {
                let mut each = || {
                    Term::from(rng.i128(-2..4))
                        * atoms[rng.usize(..7)]
                        * [Term::ONE, atoms[rng.usize(..7)]][rng.usize(..2)]
                };
                (0..count).fold(Term::ZERO, |all, _| all + each())
            };
            let (slack, term) = (polynomial(2), polynomial(3));
            let context = Context::new([Cond::TRUE]).unwrap();
            if !Signs::new(&context, vec![slack]).is_not_negative(term) {
                continue;
            }
            shown += 1;
            for point in 0..6 * 6 * 6 {
                let values = inputs
                    .iter()
                    .zip([1, 6, 36])
                    .map(|(it, step)| (it.as_atom().unwrap(), it.range().low + point / step % 6));
                let mut model = Model::new(values);
                assert!(model.value(slack) < 0 || model.value(term) >= 0, "{term} under {slack}");
            }
        }
        assert!(shown > 100, "{shown}");
    }
}
