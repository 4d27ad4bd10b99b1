//! Pointers, as a base and a distance from it.

use kp_ir::BinaryOp::{Add, Sub};
use kp_ir::Type;

use super::{Node, Term, Terms};
use crate::origin::Gap;

/// The difference of two pointers is split on at most so many choices between their bases.
const MAX_CHOICES: u32 = 4;

impl Terms {
    pub fn offset(&mut self, pointer: Term, bytes: Term) -> Term {
        match *self.node(pointer) {
            _ if self.bits(bytes) == Some(0) => pointer,
            Node::Offset(base, first) => {
                let sum = self.binary(Add, first, bytes);
                self.offset(base, sum)
            }
            _ => self.make(Node::Offset(pointer, bytes), Type::Ptr),
        }
    }

    pub fn offset_by(&mut self, pointer: Term, bytes: i64) -> Term {
        let bytes = self.constant(Type::I64, bytes.cast_unsigned());
        self.offset(pointer, bytes)
    }

    /// A pointer's base, and its distance from that if it is a constant.
    pub fn split(&self, pointer: Term) -> (Term, Option<i64>) {
        match *self.node(pointer) {
            Node::Offset(base, bytes) => (base, self.signed(bytes)),
            _ => (pointer, Some(0)),
        }
    }

    /// A pointer's distance from its base.
    pub fn distance(&mut self, pointer: Term) -> Term {
        match *self.node(pointer) {
            Node::Offset(_, bytes) => bytes,
            _ => self.constant(Type::I64, 0),
        }
    }

    /// The distances of two pointers from their base, if they have the same.
    pub fn distances(&mut self, a: Term, b: Term) -> Option<[Term; 2]> {
        (self.split(a).0 == self.split(b).0).then(|| [a, b].map(|pointer| self.distance(pointer)))
    }

    /// `end - start`, if both integers are addresses, as in `std::vector::size`.
    pub(super) fn difference(&mut self, end: Term, start: Term) -> Option<Term> {
        (self.holds_address(end) || matches!(self.node(end), Node::Address(_))).then_some(())?;
        let ends = [self.as_pointer(end, MAX_CHOICES)?, self.as_pointer(start, MAX_CHOICES)?];
        Some(self.bytes_between(ends, MAX_CHOICES))
    }

    fn as_pointer(&mut self, address: Term, choices: u32) -> Option<Term> {
        match *self.node(address) {
            Node::Address(pointer) => Some(pointer),
            Node::Constant(0) => Some(self.constant(Type::Ptr, 0)),
            Node::Select(condition, a, b) => {
                let choices = choices.checked_sub(1)?;
                let (a, b) = (self.as_pointer(a, choices)?, self.as_pointer(b, choices)?);
                Some(self.select(condition, a, b))
            }
            _ => None,
        }
    }

    fn bytes_between(&mut self, ends: [Term; 2], choices: u32) -> Term {
        if let Some([end, start]) = self.distances(ends[0], ends[1]) {
            return match *self.node(end) {
                Node::Binary(Add, first, rest) if first == start => rest,
                _ => self.binary(Sub, end, start),
            };
        }
        let choice = ends.iter().find_map(|&end| match *self.node(self.split(end).0) {
            Node::Select(condition, ..) if choices > 0 => Some(condition),
            _ => None,
        });
        let Some(condition) = choice else {
            return self.obscure(Type::I64, Gap::Arithmetic, &ends);
        };
        let sides = [true, false].map(|holds| {
            let mut done = [(condition, self.truth(holds))].into_iter().collect();
            let ends = ends.map(|end| self.rebuild(end, &mut done));
            // C does not let null be subtracted from a pointer into an object, or that from null.
            let [a, b] = ends.map(|end| self.bits(end) == Some(0));
            (a == b).then(|| self.bytes_between(ends, choices - 1))
        });
        match sides {
            [Some(a), Some(b)] => self.select(condition, a, b),
            [a, b] => a.or(b).unwrap_or_else(|| self.obscure(Type::I64, Gap::Arithmetic, &ends)),
        }
    }
}
