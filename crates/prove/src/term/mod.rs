//! Terms over the mathematical integers, and conditions on them.
//!
//! A [`Term`] is a linear combination of [`Atom`]s, and an atom is anything that is not linear: a
//! symbol, a product, a quotient, a choice. Terms fold as they are built and are hash-consed, so
//! equal handles mean equal terms and most questions never reach a solver. Folding uses only the
//! ranges that symbols were declared with, so it is valid in every context.
//!
//! The nodes live in a [`Store`]. While one is open, the thread's terms are made in it, which lets
//! handles be `Copy` and lets formulas be written with operators. They end when it is dropped.

mod arithmetic;
mod bits;
mod cond;
mod division;
mod interval;
mod model;
mod print;
mod rewrite;
mod store;
mod symbol;
#[cfg(test)]
pub(crate) mod tests;

use smallvec::SmallVec;

pub use arithmetic::gcd;
pub use bits::BitOp;
pub use cond::{Cond, CondNode};
pub use interval::Interval;
pub use model::Model;
pub use rewrite::{Rewriter, atoms_of};
pub use store::{Store, charge, shortage, shortage_with};
pub use symbol::{Function, Level, Role, Symbol, Table, Uses};

pub type Map<K, V> = rustc_hash::FxHashMap<K, V>;
pub type Set<K> = rustc_hash::FxHashSet<K>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(u32);

/// `constant + Σ coefficient * atom`, with the atoms in order and no coefficient zero.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    pub constant: i128,
    pub parts: Parts,
}

pub type Parts = SmallVec<[(Atom, i128); 3]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum AtomNode {
    /// A variable, or an unknown function at some arguments. With `mirrored` it is the copy that
    /// belongs to the second of two threads.
    Apply {
        symbol: Symbol,
        mirrored: bool,
        args: Box<[Term]>,
    },
    /// At least two factors, in order, none of them a product.
    Product(Box<[Atom]>),
    /// Rounds down. Zero if the divisor is not positive.
    Div(Term, Term),
    /// `x - d * Div(x, d)`.
    Mod(Term, Term),
    Ite(Cond, Term, Term),
    /// Two to the power of the exponent, which is clamped to `0..=64`.
    Pow2(Term),
    /// On the low bits of both operands, as many as given. The result is not negative.
    Bits(BitOp, u32, Term, Term),
}

/// What is known of a node without looking at its context.
#[derive(Clone, Copy)]
struct Traits {
    range: Interval,
    uses: Uses,
    height: u32,
}

impl Term {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    pub fn as_constant(self) -> Option<i128> {
        let sum = self.sum();
        sum.parts.is_empty().then_some(sum.constant)
    }

    pub fn as_atom(self) -> Option<Atom> {
        let sum = self.sum();
        match sum.parts[..] {
            [(atom, 1)] if sum.constant == 0 => Some(atom),
            _ => None,
        }
    }

    pub fn range(self) -> Interval {
        self.traits().range
    }

    pub fn uses(self) -> Uses {
        self.traits().uses
    }

    /// The longest chain of nested atoms.
    pub fn height(self) -> u32 {
        self.traits().height
    }

    /// The term without its constant, and the constant.
    pub fn split_constant(self) -> (Self, i128) {
        let constant = self.sum().constant;
        (self - constant, constant)
    }
}

impl Atom {
    pub fn range(self) -> Interval {
        self.traits().range
    }

    pub fn uses(self) -> Uses {
        self.traits().uses
    }

    pub fn symbol(self) -> Option<Symbol> {
        match *self.node() {
            AtomNode::Apply { symbol, .. } => Some(symbol),
            _ => None,
        }
    }

    /// Whether it is a machine word's wrapping around, and not a remainder in the source.
    pub fn is_wrap(self) -> bool {
        matches!(*self.node(), AtomNode::Mod(_, modulus) if modulus.range().low >= 1 << 26)
    }

    /// For a word's wrapping around, the exact value and the range of the type that it is read as.
    /// The atom is the word less the low end of that range. Folding may have taken the low bits out
    /// of both, as those of a thread within a group.
    pub fn unwrapped(self) -> Option<(Term, Interval)> {
        let AtomNode::Mod(dividend, modulus) = *self.node() else { return None };
        let modulus = modulus.as_constant().filter(|&it| it >= 1 << 22 && it.count_ones() == 1)?;
        // The dividend's constant was made positive, and is small in the source.
        let halves = (2 * dividend.sum().constant + modulus / 2) / modulus;
        let low = -(halves % 2) * modulus / 2;
        Some((dividend - halves * modulus / 2, Interval::new(low, low + modulus - 1)))
    }

    pub fn factors(self) -> SmallVec<[Atom; 4]> {
        match &*self.node() {
            AtomNode::Product(factors) => SmallVec::from_slice(factors),
            _ => SmallVec::from_slice(&[self]),
        }
    }
}

impl AtomNode {
    /// The terms directly inside, apart from a choice's condition.
    pub fn operands(&self) -> SmallVec<[Term; 4]> {
        match self {
            Self::Apply { args, .. } => SmallVec::from_slice(args),
            Self::Product(factors) => factors.iter().map(|&factor| factor.into()).collect(),
            Self::Div(a, b) | Self::Mod(a, b) | Self::Ite(_, a, b) | Self::Bits(_, _, a, b) => {
                SmallVec::from_slice(&[*a, *b])
            }
            Self::Pow2(exponent) => SmallVec::from_slice(&[*exponent]),
        }
    }

    /// The values that the atom can take, given those of the terms inside it.
    pub fn range_given(&self, mut range_of: impl FnMut(Term) -> Interval) -> Interval {
        match self {
            Self::Apply { symbol, .. } => symbol.range(),
            Self::Product(factors) => factors
                .iter()
                .fold(Interval::point(1), |all, &factor| all * range_of(factor.into())),
            Self::Div(x, d) => range_of(*x).quotient(range_of(*d)),
            Self::Mod(x, d) => range_of(*x).remainder(range_of(*d)),
            Self::Ite(cond, a, b) => cond.range_of_choice((*a, range_of(*a)), (*b, range_of(*b))),
            Self::Pow2(exponent) => range_of(*exponent).pow2(),
            Self::Bits(op, width, a, b) => op.range(*width, range_of(*a), range_of(*b)),
        }
    }

    fn into_term(self) -> Term {
        Atom::intern(self).into()
    }
}

impl Sum {
    pub fn range_given(&self, mut range_of: impl FnMut(Atom) -> Interval) -> Interval {
        let scaled = self.parts.iter().map(|&(atom, c)| range_of(atom) * Interval::point(c));
        scaled.fold(Interval::point(self.constant), |all, part| all + part)
    }

    pub fn coefficient(&self, atom: Atom) -> i128 {
        self.parts.iter().find(|part| part.0 == atom).map_or(0, |part| part.1)
    }

    /// The greatest common divisor of the coefficients; zero for a constant.
    pub fn content(&self) -> i128 {
        self.parts.iter().fold(0, |all, part| gcd(all, part.1))
    }
}

impl From<i128> for Term {
    fn from(constant: i128) -> Self {
        Self::intern(Sum { constant, parts: Parts::new() })
    }
}

impl From<u64> for Term {
    fn from(constant: u64) -> Self {
        i128::from(constant).into()
    }
}

impl From<i32> for Term {
    fn from(constant: i32) -> Self {
        i128::from(constant).into()
    }
}
