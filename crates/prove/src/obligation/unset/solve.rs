//! Guesses the thread and the iterations in which a write goes to a given place, by reading that
//! place as a number whose digits are the parts of the write's index.
//!
//! Nothing here needs to be right: the guess goes into a condition that says all that it must meet.

use crate::term::{Atom, AtomNode, Cond, CondNode, Map, Term, atoms_of};

pub struct Guess<'a> {
    unknowns: &'a [Atom],
    /// The least values that the write's conditions leave for digits.
    least: Map<Atom, Term>,
    pub values: Map<Atom, Term>,
}

impl<'a> Guess<'a> {
    /// Values for which `place` is at or a little after `offset`, and `cond` is likely to hold.
    pub fn of(offset: Term, place: Term, cond: Cond, unknowns: &'a [Atom]) -> Self {
        let mut guess = Self { unknowns, least: Map::default(), values: Map::default() };
        let mut equations = Vec::new();
        for conjunct in cond.conjuncts() {
            let (CondNode::Zero(term) | CondNode::NonNegative(term)) = *conjunct.node() else {
                continue;
            };
            let is_equation = matches!(*conjunct.node(), CondNode::Zero(_));
            let Some((digits, rest)) = guess.digits(term) else { continue };
            match digits[..] {
                [(digit, Term::ONE)] => _ = guess.least.insert(digit, (-rest).greatest(Term::ZERO)),
                [(digit, weight)] if is_equation && weight == -Term::ONE => {
                    _ = guess.least.insert(digit, rest)
                }
                _ => {}
            }
            equations.extend((is_equation && !digits.is_empty()).then_some(term));
        }
        guess.solve(offset, place);
        equations.into_iter().for_each(|term| guess.solve(term, Term::ZERO));
        let mut bounds: Vec<(Atom, Term)> = guess.least.iter().map(|(&a, &b)| (a, b)).collect();
        bounds.sort_unstable();
        bounds.into_iter().for_each(|(digit, value)| guess.assign(digit, value, &Map::default()));
        guess
    }

    fn is_open(&self, atom: Atom) -> bool {
        let is_open = |it: &Atom| self.unknowns.contains(it) && !self.values.contains_key(it);
        atoms_of(&[], &[atom.into()]).iter().any(is_open)
    }

    /// The parts of `term` that have unknowns, each with its weight, and the rest.
    fn digits(&self, term: Term) -> Option<(Vec<(Atom, Term)>, Term)> {
        let term =
            crate::term::Rewriter::replacing(self.values.iter().map(|(&a, &b)| (a.into(), b)))
                .term(term);
        let (mut digits, mut rest) = (Vec::new(), term);
        for &(atom, _) in &term.sum().parts {
            let mut open = atom.factors().into_iter().filter(|&factor| self.is_open(factor));
            let Some(digit) = open.next() else { continue };
            open.next().is_none().then_some(())?;
            let (weight, others) = rest.factor_out(digit);
            digits.extend((weight != Term::ZERO).then_some((digit, weight)));
            rest = others;
        }
        Some((digits, rest))
    }

    fn solve(&mut self, term: Term, place: Term) {
        let Some((mut digits, rest)) = self.digits(term) else { return };
        let is_falling = |weight: Term| weight.range().high <= 0;
        let magnitude = |weight: Term| if is_falling(weight) { -weight } else { weight };
        digits.sort_by_key(|&(_, weight)| -magnitude(weight).range().high);
        // Each digit counts from the end of its range at which the sum is least. The leading digit
        // needs no such start.
        let start = |index: usize, (digit, weight): (Atom, Term)| match is_falling(weight) {
            _ if index == 0 => Term::ZERO,
            true => digit.range().high.into(),
            false => self.least.get(&digit).copied().unwrap_or(digit.range().low.max(0).into()),
        };
        let starts: Vec<Term> = digits.iter().enumerate().map(|(at, &it)| start(at, it)).collect();
        let mut left =
            digits.iter().zip(&starts).fold(place - rest, |left, (it, &start)| left - it.1 * start);
        let mut values = Map::default();
        for (&(digit, weight), start) in digits.iter().zip(starts) {
            let steps = left.quotient(magnitude(weight));
            values.insert(digit, if is_falling(weight) { start - steps } else { start + steps });
            left = left.modulo(magnitude(weight));
        }
        digits.into_iter().for_each(|(digit, _)| self.assign(digit, values[&digit], &values));
    }

    /// A quotient and a remainder make up their dividend. `others` are the digits beside this one.
    fn assign(&mut self, digit: Atom, value: Term, others: &Map<Atom, Term>) {
        let partner = |wanted: Term| {
            let known = |atom| others.get(&atom).or(self.least.get(&atom)).copied();
            wanted.as_atom().and_then(known).unwrap_or(Term::ZERO)
        };
        match *digit.node() {
            _ if !self.is_open(digit) => {}
            _ if self.unknowns.contains(&digit) => _ = self.values.insert(digit, value),
            AtomNode::Div(x, d) => self.solve(x, value * d + partner(x.modulo(d))),
            AtomNode::Mod(x, d) => self.solve(x, partner(x.quotient(d)) * d + value),
            AtomNode::Apply { .. }
            | AtomNode::Product(_)
            | AtomNode::Ite(..)
            | AtomNode::Pow2(_)
            | AtomNode::Bits(..) => {}
        }
    }
}
