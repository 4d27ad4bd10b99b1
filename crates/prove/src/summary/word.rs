//! Machine values as terms.

use kp_ir::Type;

use crate::term::{Cond, Interval, Rewriter, Term};

/// The bits of an integer or a float. The term is only congruent to them, modulo the width of the
/// type: wrapping is put off until an operation needs the signed or the unsigned reading, so
/// integers stand in for words exactly where that loses nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word {
    pub term: Term,
    /// Holds the term's value wherever the word is used, which may be less than its own range.
    pub range: Interval,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pointer {
    /// The index of an object.
    pub object: Term,
    /// Exact: pointer arithmetic is assumed not to overflow 64 bits.
    pub offset: Word,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Val {
    Bool(Cond),
    Word(Word),
    Pointer(Pointer),
}

impl From<Term> for Word {
    fn from(term: Term) -> Self {
        Self { term, range: term.range() }
    }
}

pub fn modulus(ty: Type) -> i128 {
    1 << ty.bits()
}

impl Word {
    /// If the ranges share nothing, no execution gets here, and either would do.
    pub fn new(term: Term, range: Interval) -> Self {
        let both = range.meet(term.range());
        let term = both.as_point().map_or(term, Term::from);
        Self { term, range: if both.is_empty() { term.range() } else { both } }
    }

    pub fn fits(self, ty: Type, signed: bool) -> bool {
        self.range.within(Interval::of_type(ty, signed))
    }

    /// The word whose term is exactly the signed or unsigned reading of the bits.
    pub fn read(self, ty: Type, signed: bool) -> Self {
        let target = Interval::of_type(ty, signed);
        let turns =
            (self.range - Interval::point(target.low)).quotient(Interval::point(modulus(ty)));
        match turns.as_point() {
            Some(0) => self,
            Some(turns) => Self::new(
                self.term - turns * modulus(ty),
                self.range - Interval::point(turns * modulus(ty)),
            ),
            None => Self::new(self.term.wrap(target), target),
        }
    }

    /// The same bits with a simpler term, if the word has outgrown its type.
    pub fn settle(self, ty: Type) -> Self {
        if self.fits(ty, true) || self.fits(ty, false) {
            return self;
        }
        let reduced = self.term.reduce(modulus(ty));
        if reduced == self.term { self } else { reduced.into() }
    }

    pub fn choose(cond: Cond, a: Self, b: Self) -> Self {
        Self::new(
            Term::ite(cond, a.term, b.term),
            cond.range_of_choice((a.term, a.range), (b.term, b.range)),
        )
    }

    pub fn rewrite(self, rewriter: &mut Rewriter) -> Self {
        Self::new(rewriter.term(self.term), self.range)
    }

    /// True if the two have the same bits.
    pub fn same_bits(self, other: Self, ty: Type) -> Cond {
        if (self.range - other.range).within(Interval::new(1 - modulus(ty), modulus(ty) - 1)) {
            return self.term.equals(other.term);
        }
        match [true, false]
            .into_iter()
            .find(|&signed| self.fits(ty, signed) || other.fits(ty, signed))
        {
            Some(signed) => self.read(ty, signed).term.equals(other.read(ty, signed).term),
            None => (self.term - other.term).modulo(modulus(ty)).equals(0),
        }
    }
}

impl Val {
    /// The value of type `ty`, which is not a pointer, with these bits.
    pub fn of(word: Word, ty: Type) -> Self {
        if ty == Type::I1 {
            Self::Bool(word.read(ty, false).term.at_least(1))
        } else {
            Self::Word(word)
        }
    }

    /// The bits of anything but a pointer, for which this is the offset.
    pub fn word(self) -> Word {
        match self {
            Self::Bool(cond) => Term::from(cond).into(),
            Self::Word(word) => word,
            Self::Pointer(pointer) => pointer.offset,
        }
    }

    pub fn cond(self) -> Cond {
        match self {
            Self::Bool(cond) => cond,
            Self::Word(_) | Self::Pointer(_) => !self.word().term.equals(0),
        }
    }

    /// Both values have one type.
    pub fn choose(cond: Cond, a: Self, b: Self) -> Self {
        match (a, b) {
            _ if a == b || cond == Cond::TRUE => a,
            _ if cond == Cond::FALSE => b,
            (Self::Bool(a), Self::Bool(b)) => Self::Bool(Cond::ite(cond, a, b)),
            (Self::Pointer(a), Self::Pointer(b)) => Self::Pointer(Pointer {
                object: Term::ite(cond, a.object, b.object),
                offset: Word::choose(cond, a.offset, b.offset),
            }),
            _ => Self::Word(Word::choose(cond, a.word(), b.word())),
        }
    }

    /// The value whose condition holds; the last if no other's does.
    pub fn first_of(arms: impl DoubleEndedIterator<Item = (Cond, Self)>) -> Option<Self> {
        arms.rfold(None, |rest, (cond, value)| {
            Some(rest.map_or(value, |rest| Self::choose(cond, value, rest)))
        })
    }

    pub fn rewrite(self, rewriter: &mut Rewriter) -> Self {
        match self {
            Self::Bool(cond) => Self::Bool(rewriter.cond(cond)),
            Self::Word(word) => Self::Word(word.rewrite(rewriter)),
            Self::Pointer(Pointer { object, offset }) => Self::Pointer(Pointer {
                object: rewriter.term(object),
                offset: offset.rewrite(rewriter),
            }),
        }
    }
}
