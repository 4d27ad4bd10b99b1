//! Values of the host code, as shared expressions that fold as they are built.

mod float;
mod fold;
mod parts;
mod pointer;
mod rewrite;

use kp_ir::{BinaryOp, Cast, Comparison, Type};
use rustc_hash::{FxHashMap, FxHashSet};

pub use float::Function;

use crate::origin::{Gap, Loss, Place, Source};
use crate::program::Symbol;

/// A taller expression is lost, which bounds each walk over one.
const MAX_HEIGHT: u32 = 96;

/// Equal terms have equal values. Terms are numbered in the order in which they are made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(u64),
    /// Equal only to itself.
    Unknown(u32),
    /// What memory that is not followed holds. The first term stands for one state of that memory,
    /// and the second is the address.
    Read(Term, Term),
    /// The address of a local variable or an allocation.
    Object(u32),
    /// The address of a function or a global variable.
    Symbol(Symbol),
    /// A pointer that is not itself an offset, moved by a number of bytes.
    Offset(Term, Term),
    /// A pointer as an integer.
    Address(Term),
    Binary(BinaryOp, Term, Term),
    Compare(Comparison, Term, Term),
    Cast(Cast, Term),
    Math(Function, Term),
    Not(Term),
    Select(Term, Term, Term),
    /// Scalars at their byte offsets: a struct, or a register that holds several members of one.
    Pack(Vec<(u64, Term)>),
    /// The bytes of a term from this offset on.
    Part(Term, u64),
}

impl Node {
    pub fn operands(&self) -> Vec<Term> {
        match *self {
            Self::Constant(_) | Self::Unknown(_) | Self::Object(_) | Self::Symbol(_) => Vec::new(),
            Self::Cast(_, a)
            | Self::Math(_, a)
            | Self::Not(a)
            | Self::Part(a, _)
            | Self::Address(a) => vec![a],
            Self::Offset(a, b)
            | Self::Read(a, b)
            | Self::Binary(_, a, b)
            | Self::Compare(_, a, b) => vec![a, b],
            Self::Select(a, b, c) => vec![a, b, c],
            Self::Pack(ref parts) => parts.iter().map(|&(_, part)| part).collect(),
        }
    }
}

struct Entry {
    node: Node,
    ty: Type,
    height: u32,
    holds_address: bool,
    source: Source,
    /// The youngest unknown that it is made of.
    youngest: Term,
}

pub struct Terms {
    entries: Vec<Entry>,
    known: FxHashMap<(Node, Type), Term>,
    pointer_bits: u32,
    /// The place that is being evaluated.
    pub here: Option<Place>,
    /// What an unknown has turned out to be.
    pub definitions: FxHashMap<Term, Term>,
    /// What holds of an unknown on every path.
    pub axioms: FxHashMap<Term, Vec<Term>>,
    /// What a lost value was computed from.
    pub inputs: FxHashMap<Term, Vec<Term>>,
    /// The buffers that the runtime has allocated, and so has aligned.
    pub aligned: FxHashSet<Term>,
}

impl Terms {
    pub fn new(pointer_bits: u32) -> Self {
        let (entries, known, definitions, axioms, inputs, aligned) = Default::default();
        Self { entries, known, pointer_bits, here: None, definitions, axioms, inputs, aligned }
    }

    fn entry(&self, term: Term) -> &Entry {
        &self.entries[term.0 as usize]
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.entry(term).node
    }

    pub fn ty(&self, term: Term) -> Type {
        self.entry(term).ty
    }

    pub fn source(&self, term: Term) -> Source {
        self.entry(term).source
    }

    pub fn size(&self, ty: Type) -> u64 {
        ty.size(self.pointer_bits)
    }

    /// Whether the address of an object or a symbol can be got from it.
    pub fn holds_address(&self, term: Term) -> bool {
        self.entry(term).holds_address
    }

    /// Whether it is made only of unknowns that are older than `limit`.
    pub fn predates(&self, term: Term, limit: Term) -> bool {
        self.entry(term).youngest < limit
    }

    pub fn bits(&self, term: Term) -> Option<u64> {
        if let Node::Constant(bits) = *self.node(term) { Some(bits) } else { None }
    }

    /// A constant, read as a signed number.
    pub fn signed(&self, term: Term) -> Option<i64> {
        Some(self.ty(term).signed(self.bits(term)?))
    }

    /// Whether it is a value of its own, which no other says anything about.
    pub fn is_leaf(&self, term: Term) -> bool {
        match *self.node(term) {
            Node::Unknown(_) | Node::Read(..) => true,
            Node::Part(whole, _) => self.is_leaf(whole),
            _ => false,
        }
    }

    /// Greater than each term so far.
    pub fn next(&self) -> Term {
        Term(self.entries.len() as u32)
    }

    /// Whether such a term has been made.
    pub fn has(&self, node: Node, ty: Type) -> bool {
        self.known.contains_key(&(node, ty))
    }

    pub fn make(&mut self, node: Node, ty: Type) -> Term {
        let key = (node, ty);
        if let Some(&term) = self.known.get(&key) {
            return term;
        }
        let (source, youngest) = (Source::Fixed, Term(0));
        let holds_address = matches!(key.0, Node::Symbol(_));
        let mut new = Entry { node: key.0.clone(), ty, height: 0, holds_address, source, youngest };
        for operand in key.0.operands().into_iter().map(|operand| self.entry(operand)) {
            new.height = new.height.max(operand.height + 1);
            new.holds_address |= operand.holds_address;
            new.source = new.source.join(operand.source);
            new.youngest = new.youngest.max(operand.youngest);
        }
        new.holds_address &= !matches!(key.0, Node::Compare(..) | Node::Read(..));
        if let Node::Read(memory, pointer) = key.0 {
            // Whichever element of an array from outside is read, it is from outside.
            new.source = self.source(memory).join(self.source(self.split(pointer).0));
        }
        let term = if new.height > MAX_HEIGHT && !new.holds_address {
            self.unknown(ty, new.source.obscured(self.loss(Gap::Arithmetic)))
        } else {
            self.entries.push(new);
            Term(self.entries.len() as u32 - 1)
        };
        self.known.insert(key, term);
        term
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Term {
        self.make(Node::Constant(bits & ty.mask()), ty)
    }

    pub fn truth(&mut self, holds: bool) -> Term {
        self.constant(Type::I1, holds.into())
    }

    fn fresh(&mut self, node: fn(u32) -> Node, ty: Type, source: Source) -> Term {
        let youngest = self.next();
        let node = node(youngest.0);
        let holds_address = matches!(node, Node::Object(_));
        self.entries.push(Entry { node, ty, height: 0, holds_address, source, youngest });
        youngest
    }

    pub fn unknown(&mut self, ty: Type, source: Source) -> Term {
        self.fresh(Node::Unknown, ty, source)
    }

    pub fn object(&mut self) -> Term {
        self.fresh(Node::Object, Type::Ptr, Source::Fixed)
    }

    pub fn loss(&self, gap: Gap) -> Loss {
        Loss { gap, at: self.here }
    }

    pub fn lost(&mut self, ty: Type, gap: Gap) -> Term {
        self.unknown(ty, Source::Lost(self.loss(gap)))
    }

    /// Where values were lost.
    pub fn places(&self) -> FxHashSet<Place> {
        self.entries.iter().filter_map(|entry| entry.source.loss()?.at).collect()
    }

    /// A value that follows from `inputs` in a way that is not followed.
    pub fn obscure(&mut self, ty: Type, gap: Gap, inputs: &[Term]) -> Term {
        let source = inputs.iter().fold(Source::Fixed, |all, &input| all.join(self.source(input)));
        let value = self.unknown(ty, source.obscured(self.loss(gap)));
        self.inputs.insert(value, inputs.to_vec());
        value
    }

    /// Makes it an axiom that `leaf` lies between two signed numbers.
    pub fn confine(&mut self, leaf: Term, low: i64, high: i64) {
        let ty = self.ty(leaf);
        let [least, most] = [low, high].map(|bound| self.constant(ty, bound.cast_unsigned()));
        let mut axioms = vec![self.compare(Comparison::SLe, least, leaf)];
        if high < (ty.mask() >> 1).cast_signed() {
            axioms.push(self.compare(Comparison::SLe, leaf, most));
        }
        self.axioms.insert(leaf, axioms);
    }

    /// `roots` and all that they are made of, down to the leaves.
    pub fn within(&self, roots: impl IntoIterator<Item = Term>) -> FxHashSet<Term> {
        let (mut found, mut open) = (FxHashSet::default(), Vec::from_iter(roots));
        while let Some(term) = open.pop() {
            if found.insert(term) && !self.is_leaf(term) {
                open.extend(self.node(term).operands());
            }
        }
        found
    }

    pub fn leaves(&self, roots: impl IntoIterator<Item = Term>) -> FxHashSet<Term> {
        let mut found = self.within(roots);
        found.retain(|&term| self.is_leaf(term));
        found
    }

    /// Whether it is an input that nothing bounds, but for constants that are added to it or that
    /// replace some of its values.
    pub fn is_shifted_input(&self, term: Term) -> bool {
        match *self.node(self.unconverted(term)) {
            Node::Binary(BinaryOp::Add | BinaryOp::SAdd | BinaryOp::Sub | BinaryOp::SSub, a, b) => {
                self.bits(b).is_some() && self.is_shifted_input(a)
            }
            Node::Select(condition, a, b) => {
                let is_sign = matches!(*self.node(condition), Node::Compare(_, x, y) if self.bits(x).or(self.bits(y)) == Some(0));
                let rest = if self.bits(a).is_some() { b } else { a };
                is_sign && self.bits(a).or(self.bits(b)).is_some() && self.is_shifted_input(rest)
            }
            Node::Read(..) => true,
            _ => false,
        }
    }

    /// The constant factor of a size, and its other factors in order. No size wraps around.
    pub fn factors(&self, size: Term) -> (u64, Vec<Term>) {
        match *self.node(size) {
            Node::Constant(bits) => (bits, Vec::new()),
            Node::Cast(Cast::Signed | Cast::Unsigned, inner) if self.ty(inner) < self.ty(size) => {
                self.factors(inner)
            }
            Node::Binary(BinaryOp::Mul | BinaryOp::SMul, a, b) if self.entry(size).height < 12 => {
                let ((x, mut all), (y, more)) = (self.factors(a), self.factors(b));
                all.extend(more);
                all.sort_unstable();
                (x.wrapping_mul(y), all)
            }
            _ => (1, vec![size]),
        }
    }

    /// `term` without the conversions between integers around it.
    pub fn unconverted(&self, term: Term) -> Term {
        match *self.node(term) {
            Node::Cast(Cast::Signed | Cast::Unsigned, inner) => self.unconverted(inner),
            _ => term,
        }
    }
}
