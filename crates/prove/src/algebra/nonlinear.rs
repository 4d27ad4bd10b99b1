//! The refinements for products and for divisions by a variable.

use super::refine::{Attempt, Case, Refiner, Step, split};
use super::{Why, product};
use crate::term::{Atom, AtomNode, Cond, CondNode, Term};

const MAX_LEMMA_ROUNDS: usize = 6;

const MAX_PRODUCT_SPLITS: usize = 12;

impl Refiner<'_> {
    /// An index that was split into digits and put together again is the index.
    pub(super) fn recombine(&mut self) -> Option<Step> {
        let changed = self.branch.rewrite(0, |cond| match *cond.node() {
            // The definition of a remainder would fold away, and is needed.
            CondNode::Zero(_) => Some(cond.map_comparison(product::recombined))
                .filter(|&new| new != Cond::TRUE)
                .unwrap_or(cond),
            _ => cond,
        });
        changed.then_some(Step::Changed)
    }

    /// Once one division by a variable is wrong, defines all whose divisor is positive.
    pub(super) fn divisions(&mut self, wrong: &[Atom]) -> Option<Step> {
        let divisor = |atom: Atom| match *atom.node() {
            AtomNode::Div(_, d) | AtomNode::Mod(_, d) if d.as_constant().is_none() => {
                Some(self.system.bounds(d))
            }
            _ => None,
        };
        wrong.iter().find_map(|&atom| divisor(atom))?;
        let proper: Vec<_> = self
            .system
            .atoms
            .iter()
            .filter_map(|&atom| Some((atom, divisor(atom).filter(|d| d.range.low >= 1)?)))
            .collect();
        let mut step = None;
        for (atom, divisor) in proper {
            if self.may_try(Attempt::Definition(atom), 1) {
                self.branch.add(product::division_cases(atom)[0], divisor.why_low);
                for (limit, why) in self.limits_of(atom.node().operands()[0]) {
                    self.branch.add(
                        product::quotient_bound(atom, limit).unwrap_or(Cond::TRUE),
                        why | divisor.why_low,
                    );
                }
                step = Some(Step::Changed);
            }
        }
        step
    }

    /// Terms that `x` is known to stay below.
    fn limits_of(&self, x: Term) -> Vec<(Term, Why)> {
        let from_facts = self.branch.facts.iter().filter_map(|fact| match *fact.cond.node() {
            CondNode::NonNegative(slack) => Some((slack + x + 1, fact.why)),
            _ => None,
        });
        let from_modulus = x.as_atom().and_then(|atom| match *atom.node() {
            AtomNode::Mod(_, m) => Some((m, self.system.bounds(m)))
                .filter(|m| m.1.range.low >= 1)
                .map(|m| (m.0, m.1.why_low)),
            _ => None,
        });
        from_facts.chain(from_modulus).collect()
    }

    /// Splits on how often a word with a product in it wraps, if that is only a few times.
    pub(super) fn unwrap_product(&mut self) -> Option<Step> {
        self.system.atoms.iter().find_map(|&atom| {
            let AtomNode::Mod(x, d) = *atom.node() else { return None };
            d.as_constant()
                .filter(|_| x.sum().parts.iter().any(|part| part.0.factors().len() > 1))?;
            let turns = self.system.bounds(x.quotient(d));
            let cases = (turns.range.low..=turns.range.high).rev().map(|turns| {
                let unwrapped = x - d * turns;
                Case {
                    cond: unwrapped.at_least(0) & unwrapped.below(d),
                    replacement: Some((atom.into(), unwrapped)),
                }
            });
            (2..=3)
                .contains(&turns.range.count())
                .then(|| Step::Split(cases.collect(), turns.why()))
        })
    }

    /// The value of a term in the linear solution.
    fn linear_value(&mut self, term: Term) -> Option<i128> {
        let sum = term.sum();
        sum.parts.iter().try_fold(sum.constant, |total, &(atom, c)| {
            let value = self.values.get(&atom).copied().unwrap_or_else(|| self.model.atom(atom));
            total.checked_add(value.checked_mul(c)?)
        })
    }

    fn signs(&mut self, a: Term, b: Term) -> Option<Vec<Cond>> {
        let made =
            self.branch.tried.iter().filter(|tried| matches!(tried, Attempt::Signs(..))).count();
        let allowed = made < MAX_PRODUCT_SPLITS && self.may_try(Attempt::Signs(a, b), 1);
        allowed.then(|| product::sign_cases(a, b))
    }

    /// Peels the lowest digit off an equation between mixed-radix numbers.
    pub(super) fn radix(&mut self) -> Option<Step> {
        for fact in self.branch.facts.clone() {
            let CondNode::Zero(term) = *fact.cond.node() else { continue };
            let readings = if self.model.holds(fact.cond) {
                Vec::new()
            } else {
                product::radix_readings(term)
            };
            for (radix, digits) in readings.into_iter().take(2) {
                let Some(mut cases) = self.signs(radix, digits) else { continue };
                // Where a factor is zero, the equation is just that the rest is.
                let rest = (term - radix * digits).equals(0);
                cases.splice(..2, [digits.equals(0) & rest, radix.equals(0) & rest]);
                cases[2..].iter_mut().for_each(|case| *case = *case & fact.cond);
                self.branch.facts.retain(|other| other.cond != fact.cond);
                return Some(split(cases, fact.why));
            }
        }
        None
    }

    /// The product of two things that are not negative is not negative. Multiplies a factor's
    /// bounds with the bounds and facts of its cofactor, and keeps what the solution violates.
    pub(super) fn lemmas(&mut self, wrong: &[Atom]) -> Option<Step> {
        if !self.may_try(Attempt::Lemmas, MAX_LEMMA_ROUNDS) {
            return None;
        }
        let facts = self.branch.facts.clone();
        for &atom in wrong.iter().filter(|atom| atom.factors().len() > 1) {
            for (factor, cofactor) in product::factorings(atom) {
                let (own, other) = (self.system.bounds(factor), self.system.bounds(cofactor));
                let mut rights: Vec<_> =
                    product::slacks(cofactor, other.range).map(|s| (s, other.why())).collect();
                let mentions = |term: Term| {
                    cofactor.as_atom().is_some_and(|atom| term.sum().coefficient(atom) != 0)
                };
                for fact in &facts {
                    match *fact.cond.node() {
                        CondNode::NonNegative(term) if mentions(term) => {
                            rights.push((term, fact.why))
                        }
                        CondNode::Zero(term) if mentions(term) => {
                            rights.extend([(term, fact.why), (-term, fact.why)])
                        }
                        _ => {}
                    }
                }
                for left in product::slacks(factor, own.range) {
                    for &(right, why) in &rights {
                        let lemma = left * right;
                        let sum = lemma.sum();
                        let fresh = sum
                            .parts
                            .iter()
                            .filter(|part| !self.values.contains_key(&part.0))
                            .count();
                        if fresh <= 1 && self.linear_value(lemma).is_some_and(|value| value < 0) {
                            self.branch.add(lemma.at_least(0), why | own.why());
                        }
                    }
                }
            }
        }
        (self.branch.facts.len() > facts.len()).then_some(Step::Changed)
    }

    /// Compares two products with a factor in common through their other factors.
    pub(super) fn monotonicity(&mut self, wrong: &[Atom]) -> Option<Step> {
        let is_product = |atom: &&Atom| atom.factors().len() > 1;
        for &atom in wrong.iter().filter(is_product) {
            for (factor, cofactor) in product::factorings(atom) {
                for &other in
                    self.system.atoms.iter().filter(is_product).filter(|&&other| other != atom)
                {
                    let (other_cofactor, rest) = Term::from(other).factor_out(factor.as_atom()?);
                    if rest != Term::ZERO {
                        continue;
                    }
                    let gap = cofactor - other_cofactor;
                    let (a, b) = (self.linear_value(factor)?, self.linear_value(gap)?);
                    let claimed = self.linear_value(factor * gap)?;
                    let plausible = claimed.signum() == a.signum() * b.signum()
                        && (claimed == 0 || claimed.abs() >= a.abs().saturating_add(b.abs() - 1));
                    if !plausible && let Some(cases) = self.signs(factor, gap) {
                        return Some(split(cases, 0));
                    }
                }
            }
        }
        None
    }
}
