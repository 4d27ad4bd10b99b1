//! Bounds on a thread's values that speak only of the launch: `row * cols + col` is at most
//! `rows * cols - 1`, if `row < rows` and `col < cols`.
//!
//! Each step adds to the term a product of two things that are not negative, or replaces an atom
//! by a bound on it. So the result is at least the term wherever the facts hold. It need not be tight.

use super::Context;
use crate::term::{Atom, AtomNode, Cond, CondNode, Interval, Rewriter, Term, Uses, gcd};

/// The most steps for one bound.
const FUEL: u32 = 120;
/// An end of a range beyond this is that of a type, and bounds nothing.
const WIDE: i128 = 1 << 24;

pub struct Bounder<'c> {
    context: &'c Context,
    /// Terms that are not negative, the most telling first.
    slacks: Vec<Term>,
    /// The atoms that were taken out on the way here, and must not come back.
    removed: Vec<Atom>,
    fuel: u32,
}

/// Whether all threads agree on it, and a caller can work it out.
pub fn is_of_launch(uses: Uses) -> bool {
    !uses.any(Uses::THREAD | Uses::GROUP | Uses::LOOPS | Uses::OPAQUE | Uses::MIRRORED)
}

/// The part of a term that [`is_of_launch`], and the rest.
pub fn split_by_launch(term: Term) -> (Term, Term) {
    let sum = term.sum();
    let fixed = sum.parts.iter().filter(|part| is_of_launch(part.0.uses()));
    let fixed = Term::combine(sum.constant, fixed.map(|&(atom, c)| (atom.into(), c)));
    (fixed, term - fixed)
}

/// The terms that a condition says are not negative.
pub fn slacks_of(cond: Cond) -> Vec<Term> {
    let each = |cond: Cond| match *cond.node() {
        CondNode::NonNegative(term) => vec![term],
        CondNode::Zero(term) => vec![term, -term],
        CondNode::NonZero(_) | CondNode::All(_) | CondNode::Any(_) => Vec::new(),
    };
    cond.conjuncts().into_iter().flat_map(each).collect()
}

/// Whether `large >= small` for all inputs. It holds if the difference has no negative coefficient
/// once each factor is counted from its least value.
pub fn dominates(large: Term, small: Term) -> bool {
    let gap = large - small;
    if gap.range().low >= 0 {
        return true;
    }
    let sum = gap.sum();
    let mut shifted = Term::from(sum.constant);
    for &(atom, coefficient) in &sum.parts {
        let factors = atom.factors();
        if factors.iter().any(|factor| factor.range().low < 0) {
            return false;
        }
        let from_least = factors.into_iter().map(|it| Term::from(it) + it.range().low);
        shifted = shifted + from_least.fold(Term::from(coefficient), |all, factor| all * factor);
    }
    let sum = shifted.sum();
    sum.constant >= 0 && sum.parts.iter().all(|part| part.1 > 0 && part.0.range().low >= 0)
}

/// The greater of two bounds, as a choice only where neither dominates.
pub fn greater(a: Term, b: Term) -> Term {
    if dominates(a, b) {
        a
    } else if dominates(b, a) {
        b
    } else {
        a.greatest(b)
    }
}

impl<'c> Bounder<'c> {
    /// `context` and `facts` must hold wherever the bounds are used.
    pub fn new(context: &'c Context, facts: impl IntoIterator<Item = Cond>) -> Self {
        let slacks = facts.into_iter().flat_map(slacks_of);
        let slacks = slacks.filter(|it| !is_of_launch(it.uses()) && !it.uses().any(Uses::MIRRORED));
        Self { context, slacks: slacks.collect(), removed: Vec::new(), fuel: FUEL }
    }

    /// Rounds each guard to the steps of what it guards: `4 * i < n` is `i < (n + 3) / 4`.
    #[must_use]
    pub fn in_whole_steps(mut self) -> Self {
        for slack in &mut self.slacks {
            let (fixed, varying) = split_by_launch(*slack);
            let (step, steps) = varying.primitive();
            *slack = steps + fixed.quotient(step);
        }
        self
    }

    pub fn upper(&mut self, term: Term) -> Option<Term> {
        self.fuel = FUEL;
        self.bound(term)
    }

    pub fn lower(&mut self, term: Term) -> Option<Term> {
        self.upper(-term).map(|bound| -bound)
    }

    fn bound(&mut self, term: Term) -> Option<Term> {
        let term = rejoined(term);
        // The newest atom is outermost, or belongs to the innermost loop.
        let Some(atom) = varying_factors(term).max() else { return Some(term) };
        self.fuel = self.fuel.checked_sub(1)?;
        let (scale, rest) = term.factor_out(atom);
        let is_linear = scale.factor_out(atom).0 == Term::ZERO;
        self.removed.extend(is_linear.then_some(atom));
        let found = self
            .by_slacks(term, atom, scale)
            .or_else(|| self.by_arms(term, atom))
            .or_else(|| self.by_magnitudes(atom, scale, rest));
        self.removed.retain(|&other| other != atom);
        found
    }

    fn is_not_negative(&self, term: Term) -> bool {
        self.context.range(term).low >= 0
    }

    /// Cancels `scale * atom` against a multiple of a slack. Those that leave the least come first.
    fn by_slacks(&mut self, term: Term, atom: Atom, scale: Term) -> Option<Term> {
        let (mut exact, mut uneven) = (Vec::new(), Vec::new());
        for slack in self.slacks.iter().copied().chain(self.own_slacks(atom)) {
            let (own, others) = slack.factor_out(atom);
            if own == Term::ZERO || varying_factors(others).any(|it| self.removed.contains(&it)) {
                continue;
            }
            match exact_quotient(scale, -own) {
                Some(times) if self.is_not_negative(times) => exact.push(term + times * slack),
                Some(_) => {}
                None => uneven.push((others, -own)),
            }
        }
        // A quotient is at most that of its dividend's bound, which is tighter than its multiple is.
        if let AtomNode::Div(x, d) = *atom.node() {
            let by_dividend = exact_quotient(scale, d).map(|times| term + times * (x - d * atom));
            if is_of_launch(d.uses()) && by_dividend.is_some_and(|it| exact.contains(&it)) {
                exact.retain(|&it| Some(it) != by_dividend);
                uneven.push((x, d));
            }
        }
        exact.sort_by_key(|&left| split_by_launch(left).1.sum().parts.len());
        // From `step * atom <= others`, with a positive step.
        let by_division = |this: &mut Self, (others, step): (Term, Term)| {
            let applies = is_of_launch(step.uses())
                && this.context.range(step).low >= 1
                && this.is_not_negative(scale);
            let most = floor(applies.then(|| this.bound(others))??, step);
            this.bound(term + scale * (most - atom))
        };
        // A guard tells more than the range of a type does.
        let (wide, narrow): (Vec<_>, Vec<_>) = exact
            .into_iter()
            .partition(|left| left.sum().content().max(left.sum().constant) > WIDE << 4);
        narrow
            .into_iter()
            .find_map(|left| self.bound(left))
            .or_else(|| uneven.into_iter().find_map(|each| by_division(self, each)))
            .or_else(|| wide.into_iter().find_map(|left| self.bound(left)))
    }

    /// What an atom's meaning and range say of it.
    fn own_slacks(&self, atom: Atom) -> Vec<Term> {
        let (own, mut slacks) = (Term::from(atom), Vec::new());
        let is_positive = |divisor| self.context.range(divisor).low >= 1;
        let mut range = atom.range();
        match *atom.node() {
            AtomNode::Mod(x, d) if is_positive(d) => {
                slacks.extend((!atom.is_wrap()).then(|| d - 1 - own));
                let x = atom.unwrapped().map_or(x, |(exact, range)| exact - range.low);
                slacks.extend(self.is_not_negative(x).then(|| x - own));
                range = Interval::at_least(0);
            }
            AtomNode::Div(x, d) if is_positive(d) => {
                slacks.extend([x - d * own, d * own + d - 1 - x]);
                range = Interval::at_least(self.context.range(own).low);
            }
            // Its arms tell more.
            AtomNode::Ite(..) if range.count() > 2 => range = Interval::ALL,
            AtomNode::Apply { .. } if !atom.uses().any(Uses::OPAQUE | Uses::LOOPS) => {
                // The launch's own constraints bound a coordinate, unless they have folded.
                let is_stated = |slack: &Term| split_by_launch(*slack).1 == -own;
                if !self.slacks.iter().any(is_stated) {
                    slacks.push(Term::from(range.high) - own);
                }
                range = Interval::at_least(range.low);
            }
            _ => range = range.meet(self.context.range(own)),
        }
        slacks.extend((range.high < WIDE).then(|| Term::from(range.high) - own));
        slacks.extend((range.low > -WIDE).then(|| own - range.low));
        slacks
    }

    /// The greater of the bounds with either arm of a choice, each under its condition.
    fn by_arms(&mut self, term: Term, atom: Atom) -> Option<Term> {
        let AtomNode::Ite(cond, a, b) = *atom.node() else { return None };
        let mut with = |cond: Cond, arm: Term| {
            let known = self.slacks.clone();
            self.slacks.splice(0..0, slacks_of(cond));
            let found = self.bound(Rewriter::replacing([(atom.into(), arm)]).term(term));
            self.slacks = known;
            found
        };
        Some(greater(with(cond, a)?, with(!cond, b)?))
    }

    /// Where the sign of `scale` is not known, `scale * atom <= |scale| * |atom|`.
    fn by_magnitudes(&mut self, atom: Atom, scale: Term, rest: Term) -> Option<Term> {
        let range = self.context.range(scale);
        (range.low < 0 && range.high > 0 && self.is_not_negative(atom.into())).then_some(())?;
        let sum = scale.sum();
        let mut most = Term::from(sum.constant.max(0));
        for &(part, coefficient) in &sum.parts {
            if self.is_not_negative(part.into()) {
                most = most + Term::from(part) * coefficient.max(0);
                continue;
            }
            let size = |factor: Atom| match Term::from(factor) {
                factor if self.is_not_negative(factor) => factor,
                factor => Term::ite(factor.at_least(0), factor, -factor),
            };
            let sizes = part.factors().into_iter().map(size);
            most = most + sizes.fold(Term::from(coefficient.abs()), |all, size| all * size);
        }
        self.removed.retain(|&other| other != atom);
        self.bound(rest + most * atom)
    }
}

fn varying_factors(term: Term) -> impl Iterator<Item = Atom> {
    let parts = term.sum().parts.clone();
    parts.into_iter().flat_map(|part| part.0.factors()).filter(|it| !is_of_launch(it.uses()))
}

/// `None` unless the division leaves nothing.
pub fn exact_quotient(term: Term, divisor: Term) -> Option<Term> {
    let Some(constant) = divisor.as_constant() else {
        return Some(term.divide_polynomial(divisor))
            .filter(|it| it.1 == Term::ZERO)
            .map(|it| it.0);
    };
    let sum = term.sum();
    let divides = constant != 0 && gcd(sum.content(), sum.constant) % constant == 0;
    let parts = sum.parts.iter().map(|&(atom, c)| (atom.into(), c / constant));
    divides.then(|| Term::combine(sum.constant / constant, parts))
}

/// `term / divisor` for a positive divisor. If `term + 1` is `divisor * times`, that is `times - 1`.
fn floor(term: Term, divisor: Term) -> Term {
    exact_quotient(term + 1, divisor).map_or_else(|| term.quotient(divisor), |times| times - 1)
}

/// The same value, with `x` in place of each `d * (x / d) + x % d`.
fn rejoined(term: Term) -> Term {
    let joined = varying_factors(term).find_map(|atom| {
        let AtomNode::Mod(x, d) = *atom.node() else { return None };
        let (quotient, times) = (x.quotient(d), term.factor_out(atom).0);
        let (whole, joined) = (quotient.as_atom()?, term + times * (x - d * quotient - atom));
        [whole, atom].iter().all(|&it| joined.factor_out(it).0 == Term::ZERO).then_some(joined)
    });
    joined.map_or(term, rejoined)
}
