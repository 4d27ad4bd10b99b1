//! Puts terms in the place of others.

use kp_ir::{Cast, Comparison, Type};
use rustc_hash::FxHashMap;

use super::{MAX_HEIGHT, Node, Term, Terms};

impl Terms {
    /// `term` with each key of `done` replaced, and each unknown that has a definition. What is
    /// rebuilt is added to `done`.
    pub fn rebuild(&mut self, term: Term, done: &mut FxHashMap<Term, Term>) -> Term {
        if let Some(&rebuilt) = done.get(&term) {
            return rebuilt;
        }
        if let Some(&definition) = self.definitions.get(&term) {
            return self.rebuild(definition, done);
        }
        if self.entry(term).height > MAX_HEIGHT || self.is_leaf(term) {
            return term;
        }
        let (node, ty) = (self.node(term).clone(), self.ty(term));
        let old = node.operands();
        let new: Vec<_> = old.iter().map(|&old| self.rebuild(old, done)).collect();
        let rebuilt = match node {
            _ if new == old => term,
            Node::Offset(..) => self.offset(new[0], new[1]),
            Node::Address(_) => self.make(Node::Address(new[0]), ty),
            Node::Binary(op, ..) => self.binary(op, new[0], new[1]),
            Node::Compare(op, ..) => self.compare(op, new[0], new[1]),
            Node::Cast(op, _) => self.cast(op, new[0], ty),
            Node::Math(function, _) => self.math(function, new[0]),
            Node::Not(_) => self.not(new[0]),
            Node::Select(..) => self.select(new[0], new[1], new[2]),
            Node::Part(_, at) => self.part(new[0], at, ty),
            Node::Pack(parts) => {
                self.make(Node::Pack(parts.iter().map(|part| part.0).zip(new).collect()), ty)
            }
            Node::Constant(_)
            | Node::Unknown(_)
            | Node::Read(..)
            | Node::Object(_)
            | Node::Symbol(_) => term,
        };
        done.insert(term, rebuilt);
        rebuilt
    }

    /// The term that `fact` fixes, and its value: a constant, or for a pointer also another.
    pub fn fixed_by(&mut self, fact: Term) -> Option<(Term, Term)> {
        let Node::Compare(Comparison::Eq, a, b) = *self.node(fact) else { return None };
        let is_fixed = |&(term, value): &(Term, Term)| match self.ty(term) {
            Type::Ptr => !self.holds_address(term) && self.bits(term).is_none(),
            _ => self.bits(value).is_some(),
        };
        let (mut term, value) =
            [(a.max(b), a.min(b)), (a.min(b), a.max(b))].into_iter().find(is_fixed)?;
        while let Node::Cast(Cast::Signed | Cast::Unsigned, inner) = *self.node(term)
            && self.ty(inner).bits() < self.ty(term).bits()
            && self.bits(value).is_some()
        {
            term = inner;
        }
        Some((term, self.cast(Cast::Unsigned, value, self.ty(term))))
    }
}
