//! Terms over a launch's inputs, written for people.

use itertools::Itertools;

use super::definition::{self, Definition};
use crate::summary::{InputKind, Summary};
use crate::term::{Atom, AtomNode, Cond, CondNode, Term, atoms_of};

/// A formula with more atoms than this is not short.
const MAX_ATOMS: usize = 40;

pub struct Formulas<'s> {
    summary: &'s Summary,
    /// Those of the launch's sizes, which the host code knows by other names.
    sizes: Vec<Definition>,
}

impl<'s> Formulas<'s> {
    pub fn of(summary: &'s Summary) -> Self {
        let mut sizes = definition::all(summary);
        sizes.retain(|it| {
            !matches!(summary.inputs.free[it.input].kind, InputKind::Scalar(_))
                && is_short(it.value)
        });
        Self { summary, sizes }
    }

    /// The same value, over the names that [`Self::show`] uses.
    pub fn plain(&self, term: Term) -> Term {
        definition::expand(self.summary, &self.sizes, term)
    }

    pub fn show(&self, term: Term) -> String {
        sum(self.plain(term))
    }
}

/// Whether a person can take the term in.
pub fn is_short(term: Term) -> bool {
    let atoms = atoms_of(&[], &[term]);
    atoms.len() <= MAX_ATOMS && term.height() <= 7 && !atoms.iter().any(|atom| atom.is_wrap())
}

/// What is added comes first, and products before single factors.
fn sum(term: Term) -> String {
    let all = term.sum();
    let parts =
        all.parts.iter().sorted_by_key(|part| (part.1 < 0, -(part.0.factors().len() as i32)));
    let mut words: Vec<_> = parts.map(|&(atom, c)| (c < 0, product(atom, c.abs()))).collect();
    if all.constant != 0 || words.is_empty() {
        let leads = all.constant > 0 && words.iter().all(|word| word.0);
        words.insert(
            if leads { 0 } else { words.len() },
            (all.constant < 0, all.constant.abs().to_string()),
        );
    }
    let signed = words.into_iter().enumerate().map(|(index, (is_negative, word))| {
        [["", "-"], [" + ", " - "]][usize::from(index > 0)][usize::from(is_negative)].to_owned()
            + &word
    });
    signed.collect()
}

fn product(atom: Atom, scale: i128) -> String {
    if scale == 1 && atom.factors().len() == 1 {
        return bare(atom);
    }
    let factors = atom.factors().into_iter().map(|factor| operand(factor.into()));
    (scale != 1).then(|| scale.to_string()).into_iter().chain(factors).join(" * ")
}

/// In parentheses, unless it is a name, a number or a call.
fn operand(term: Term) -> String {
    let is_closed = |atom: Atom| matches!(*atom.node(), AtomNode::Apply { .. } | AtomNode::Ite(..));
    match term.as_constant().is_some() || term.as_atom().is_some_and(is_closed) {
        true => sum(term),
        false => format!("({})", sum(term)),
    }
}

fn bare(atom: Atom) -> String {
    match *atom.node() {
        AtomNode::Apply { symbol, .. } => symbol.name(),
        AtomNode::Product(_) => product(atom, 1),
        AtomNode::Div(x, d) => format!("{} / {}", operand(x), operand(d)),
        AtomNode::Mod(x, d) => format!("{} % {}", operand(x), operand(d)),
        AtomNode::Pow2(exponent) => format!("2^{}", operand(exponent)),
        AtomNode::Bits(op, _, a, b) => format!("{op:?}({}, {})", sum(a), sum(b)).to_lowercase(),
        AtomNode::Ite(cond, a, b) if a == -b && cond == a.at_least(0) => format!("abs({})", sum(a)),
        AtomNode::Ite(cond, a, b) if [a.at_least(b), b.below(a)].contains(&cond) => {
            format!("max({}, {})", sum(a), sum(b))
        }
        AtomNode::Ite(cond, a, b) if [a.at_most(b), a.below(b)].contains(&cond) => {
            format!("min({}, {})", sum(a), sum(b))
        }
        AtomNode::Ite(cond, a, b) => format!("({} ? {} : {})", condition(cond), sum(a), sum(b)),
    }
}

fn condition(cond: Cond) -> String {
    let sides = |term: Term, operator: &str| {
        let all = term.sum();
        let added = all.parts.iter().filter(|part| part.1 > 0);
        let left = Term::combine(0, added.map(|&(atom, c)| (atom.into(), c)));
        format!("{} {operator} {}", sum(left), sum(left - term))
    };
    let joined = |members: &[Cond], operator| {
        format!("({})", members.iter().map(|&member| condition(member)).join(operator))
    };
    match &*cond.node() {
        CondNode::NonNegative(term) => sides(*term, ">="),
        CondNode::Zero(term) => sides(*term, "=="),
        CondNode::NonZero(term) => sides(*term, "!="),
        CondNode::All(members) => joined(members, " && "),
        CondNode::Any(members) => joined(members, " || "),
    }
}
