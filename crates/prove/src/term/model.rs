//! Values for symbols, and the meaning of terms under them.

use smallvec::SmallVec;

use super::{Atom, AtomNode, Cond, CondNode, Map, Symbol, Term};

/// A symbol of one of the two threads, at some arguments.
pub type Point = (Symbol, bool, SmallVec<[i128; 2]>);

/// Evaluation gives each symbol that it meets a value: the one chosen for its atom, or else the
/// one nearest to zero. A function keeps the first value that it got at a point.
#[derive(Clone, Default)]
pub struct Model {
    chosen: Map<Atom, i128>,
    /// The atom that set each point, and the value.
    points: Map<Point, (Atom, i128)>,
    atoms: Map<Atom, i128>,
    conds: Map<Cond, bool>,
    /// A number was too large to evaluate, so results mean nothing.
    pub overflowed: bool,
}

impl Model {
    pub fn new(chosen: impl IntoIterator<Item = (Atom, i128)>) -> Self {
        let mut model = Self { chosen: chosen.into_iter().collect(), ..Self::default() };
        // Chosen values take their points before any default can. Inner atoms are older.
        let mut applications: Vec<Atom> =
            model.chosen.keys().copied().filter(|a| a.symbol().is_some()).collect();
        applications.sort_unstable();
        for atom in applications {
            model.atom(atom);
        }
        model
    }

    /// Every point that has a value so far.
    pub fn points(&self) -> impl Iterator<Item = (&Point, i128)> {
        self.points.iter().map(|(point, set)| (point, set.1))
    }

    /// The application that gave this one its value, by having equal arguments.
    pub fn representative(&mut self, atom: Atom) -> Option<Atom> {
        let AtomNode::Apply { symbol, mirrored, args } = &*atom.node() else { return None };
        let point = (*symbol, *mirrored, args.iter().map(|&arg| self.value(arg)).collect());
        self.points.get(&point).map(|set| set.0)
    }

    pub fn value(&mut self, term: Term) -> i128 {
        let sum = term.sum();
        let total = sum.parts.iter().try_fold(sum.constant, |total, &(atom, coefficient)| {
            total.checked_add(self.atom(atom).checked_mul(coefficient)?)
        });
        self.checked(total)
    }

    fn checked(&mut self, value: Option<i128>) -> i128 {
        self.overflowed |= value.is_none();
        value.unwrap_or(0)
    }

    pub fn atom(&mut self, atom: Atom) -> i128 {
        if let Some(&known) = self.atoms.get(&atom) {
            return known;
        }
        let value = match &*atom.node() {
            AtomNode::Apply { symbol, mirrored, args } => {
                let args: SmallVec<[i128; 2]> = args.iter().map(|&arg| self.value(arg)).collect();
                let chosen = self.chosen.get(&atom).copied().or_else(|| symbol.evaluate(&args));
                let value = chosen.unwrap_or_else(|| symbol.range().nearest_to(0));
                self.points.entry((*symbol, *mirrored, args)).or_insert((atom, value)).1
            }
            AtomNode::Product(factors) => {
                let product = factors
                    .iter()
                    .try_fold(1i128, |all, &factor| all.checked_mul(self.atom(factor)));
                self.checked(product)
            }
            AtomNode::Div(x, d) => match (self.value(*x), self.value(*d)) {
                (x, d @ 1..) => x.div_euclid(d),
                _ => 0,
            },
            AtomNode::Mod(x, d) => match (self.value(*x), self.value(*d)) {
                (x, d @ 1..) => x.rem_euclid(d),
                (x, _) => x,
            },
            AtomNode::Ite(cond, a, b) => {
                let arm = if self.holds(*cond) { a } else { b };
                self.value(*arm)
            }
            AtomNode::Pow2(exponent) => 1 << self.value(*exponent).clamp(0, 64),
            AtomNode::Bits(op, width, a, b) => op.evaluate(*width, self.value(*a), self.value(*b)),
        };
        self.atoms.insert(atom, value);
        value
    }

    pub fn holds(&mut self, cond: Cond) -> bool {
        if let Some(&known) = self.conds.get(&cond) {
            return known;
        }
        let truth = match &*cond.node() {
            CondNode::NonNegative(term) => self.value(*term) >= 0,
            CondNode::Zero(term) => self.value(*term) == 0,
            CondNode::NonZero(term) => self.value(*term) != 0,
            CondNode::All(members) => members.iter().all(|&member| self.holds(member)),
            CondNode::Any(members) => members.iter().any(|&member| self.holds(member)),
        };
        self.conds.insert(cond, truth);
        truth
    }
}
