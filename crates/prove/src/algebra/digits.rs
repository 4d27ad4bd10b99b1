//! Takes an equation between mixed-radix numbers apart, digit by digit, without a case split.
//!
//! If `radix * digits + rest = 0` and `-radix < rest < radix`, then `digits` and `rest` are both zero.
//! The two bounds are linear questions, so an index of any depth costs a few of those for each digit.

use super::linear::Failure;
use super::refine::Attempt;
use super::system::System;
use super::{Branch, Fact, Search, Why, product};
use crate::term::{Atom, AtomNode, Cond, CondNode, Set, Term, Uses};

const MAX_READINGS: usize = 8;
/// The most facts that a bound is sought among.
const MAX_FACTS: usize = 48;
const BOUND_FUEL: u64 = 6_000;
/// The upper end of a wider range is that of a type, and bounds nothing.
const WIDE: i128 = 1 << 16;

impl Search<'_> {
    /// Returns whether some equation was replaced by simpler ones.
    pub(super) fn peel_digit(&mut self, branch: &mut Branch) -> bool {
        for index in 0..branch.facts.len() {
            let Fact { cond, why } = branch.facts[index];
            let CondNode::Zero(term) = *cond.node() else { continue };
            let is_index =
                !is_input(term) && term.sum().parts.iter().any(|part| part.0.factors().len() > 1);
            if !is_index || branch.tried.contains(&Attempt::Digits(term)) {
                continue;
            }
            branch.tried.push(Attempt::Digits(term));
            // Digits that were split off one number are better put together again.
            let whole = product::recombined(term);
            if whole != term && whole != Term::ZERO {
                branch.facts.remove(index);
                branch.add(whole.equals(0), why);
                return true;
            }
            for (radix, digits) in product::radix_readings(term).into_iter().take(MAX_READINGS) {
                let rest = term - radix * digits;
                if let Some(reason) = self.stays_below(branch, rest, radix) {
                    branch.facts.remove(index);
                    branch.add(digits.equals(0) & rest.equals(0), why | reason);
                    return true;
                }
            }
        }
        false
    }

    /// What `-radix < rest < radix` rests on, if it follows from the linear part.
    fn stays_below(&mut self, branch: &Branch, rest: Term, radix: Term) -> Option<Why> {
        let background = self.background.iter().map(|&cond| Fact { cond, why: 0 });
        let mut facts = nearby(branch.facts.iter().copied().chain(background), [rest, radix]);
        self.fuel = self.fuel.checked_sub(50 + 20 * facts.len() as u64)?;
        match System::new(&facts) {
            Ok(system) => facts.extend(lemmas(&system, &facts, rest)),
            Err(Failure::Infeasible(why)) => return Some(why),
            Err(Failure::GaveUp) => return None,
        }
        [rest, -rest].into_iter().try_fold(0, |all, side| {
            let facts = [&facts[..], &[Fact { cond: side.at_least(radix), why: 0 }]].concat();
            match System::new(&facts).and_then(|system| self.solve_linear(&system, BOUND_FUEL)) {
                Err(Failure::Infeasible(why)) => Some(all | why),
                Ok(_) | Err(Failure::GaveUp) => None,
            }
        })
    }
}

fn is_input(term: Term) -> bool {
    !term.uses().any(Uses::THREAD | Uses::GROUP | Uses::LOOPS)
}

fn compared(cond: Cond) -> Option<Term> {
    match *cond.node() {
        CondNode::NonNegative(term) | CondNode::Zero(term) => Some(term),
        CondNode::NonZero(_) | CondNode::All(_) | CondNode::Any(_) => None,
    }
}

/// The atoms of a sum, and the factors of those that are products.
fn variables(term: Term) -> Vec<Atom> {
    term.sum().parts.iter().flat_map(|part| part.0.factors().into_iter().chain([part.0])).collect()
}

/// The comparisons that speak of `terms`' variables and otherwise only of the launch's inputs. The
/// other digits of the index are left out so, and with them the equation itself.
fn nearby(facts: impl Iterator<Item = Fact>, terms: [Term; 2]) -> Vec<Fact> {
    let mut known: Set<Atom> = terms.into_iter().flat_map(variables).collect();
    let mut open: Vec<(Fact, Vec<Atom>)> = facts
        .filter_map(|fact| Some((fact, variables(compared(fact.cond)?))))
        .filter(|(_, atoms)| {
            atoms.iter().all(|atom| {
                atom.factors().len() > 1 || is_input((*atom).into()) || known.contains(atom)
            })
        })
        .collect();
    let mut found = Vec::new();
    while found.len() < MAX_FACTS {
        let near: Vec<_> = open
            .extract_if(.., |(_, atoms)| atoms.iter().any(|atom| known.contains(atom)))
            .collect();
        if near.is_empty() {
            break;
        }
        for (fact, atoms) in near {
            known.extend(atoms);
            found.push(fact);
        }
    }
    found.truncate(MAX_FACTS);
    found
}

/// Bounds on the parts of `rest` that are not linear: a remainder is below its divisor, and a
/// digit's bounds still hold when multiplied by a stride that is not negative.
fn lemmas(system: &System, facts: &[Fact], rest: Term) -> Vec<Fact> {
    let mut bounds = facts.to_vec();
    for atom in variables(rest) {
        if let AtomNode::Mod(_, divisor) = *atom.node()
            && let known = system.bounds(divisor)
            && known.range.low >= 1
        {
            let conds = [Term::from(atom).at_least(0), Term::from(atom).below(divisor)];
            bounds.extend(conds.map(|cond| Fact { cond, why: known.why_low }));
        }
    }
    // A remainder by `d * e`, divided by `d`, is below `e`.
    for atom in variables(rest) {
        if let AtomNode::Div(x, divisor) = *atom.node()
            && let Some(&AtomNode::Mod(_, modulus)) = x.as_atom().map(Atom::node).as_deref()
            && let [d, m] = [divisor, modulus].map(|it| system.bounds(it))
            && d.range.low >= 1
            && m.range.low >= 1
        {
            let cond = product::quotient_bound(atom, modulus);
            bounds.extend(cond.map(|cond| Fact { cond, why: d.why_low | m.why_low }));
        }
    }
    let mut lemmas = bounds[facts.len()..].to_vec();
    for stride in strides(rest) {
        let scale = system.bounds(Term::monomial(&stride));
        let digit = stride.iter().fold(rest, |term, &factor| term.factor_out(factor).0).sum();
        let own = || digit.parts.iter().map(|part| part.0).filter(|&atom| !is_input(atom.into()));
        let stated = bounds.iter().filter_map(|fact| Some((compared(fact.cond)?, fact.why)));
        let stated = stated.filter(|(slack, _)| {
            let mut varying = slack.sum().parts.clone();
            varying.retain(|part| !is_input(part.0.into()));
            !varying.is_empty() && varying.iter().all(|part| digit.coefficient(part.0) != 0)
        });
        let ranges = own().flat_map(|atom| {
            let known = system.bounds(atom.into());
            let ends = if known.range.count() > WIDE { 1 } else { 2 };
            product::slacks(atom.into(), known.range).take(ends).map(move |end| (end, known.why()))
        });
        for (slack, why) in stated.chain(ranges).filter(|_| scale.range.low >= 0) {
            let cond = (slack * Term::monomial(&stride)).at_least(0);
            lemmas.push(Fact { cond, why: why | scale.why_low });
        }
    }
    lemmas
}

/// The inputs that scale something else in `term`: each alone, and all of one product together.
fn strides(term: Term) -> Vec<Vec<Atom>> {
    let mut found = Vec::new();
    for &(atom, _) in term.sum().parts.iter().filter(|part| !is_input(part.0.into())) {
        let inputs: Vec<Atom> =
            atom.factors().into_iter().filter(|&factor| is_input(factor.into())).collect();
        found.extend(inputs.iter().map(|&factor| vec![factor]));
        found.extend((inputs.len() > 1).then_some(inputs));
    }
    found.sort_unstable();
    found.dedup();
    found
}
