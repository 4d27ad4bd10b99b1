//! Takes scalars out of structs and out of wider scalars.

use kp_ir::{Cast, Type};

use super::{Node, Term, Terms};
use crate::origin::Gap;

/// A part of a choice is a choice of parts up to this height, which bounds their number.
const MAX_SPLIT_HEIGHT: u32 = 16;

impl Terms {
    /// The scalar at byte `at` of `whole`, which is little-endian.
    pub fn part(&mut self, whole: Term, at: u64, ty: Type) -> Term {
        match self.node(whole).clone() {
            Node::Pack(parts) => {
                let end = at + self.size(ty);
                let end_of = |&(start, part): &(u64, Term)| start + self.size(self.ty(part));
                if let Some(&(start, part)) =
                    parts.iter().find(|it| it.0 <= at && end <= end_of(it))
                {
                    return self.part(part, at - start, ty);
                }
                let inside = parts.iter().filter(|it| at <= it.0 && end_of(it) <= end);
                self.joined(inside.map(|&(start, part)| (start - at, part)).collect(), ty)
            }
            _ if at == 0 && self.ty(whole) == ty => whole,
            Node::Select(condition, a, b) if self.entry(whole).height < MAX_SPLIT_HEIGHT => {
                let [a, b] = [a, b].map(|choice| self.part(choice, at, ty));
                self.select(condition, a, b)
            }
            Node::Constant(bits) if at < 8 => self.constant(ty, bits >> (8 * at)),
            Node::Read(memory, pointer) => {
                let pointer = self.offset_by(pointer, at.cast_signed());
                self.make(Node::Read(memory, pointer), ty)
            }
            Node::Part(outer, start) => self.part(outer, start + at, ty),
            Node::Address(pointer) if at == 0 && ty == Type::Ptr => pointer,
            Node::Unknown(_) => self.make(Node::Part(whole, at), ty),
            _ if at == 0 && self.ty(whole) == Type::Ptr && ty == Type::I64 => {
                self.make(Node::Address(whole), ty)
            }
            _ if at == 0 && self.ty(whole).is_integer() && ty.is_integer() => {
                self.cast(Cast::Unsigned, whole, ty)
            }
            _ => self.make(Node::Part(whole, at), ty),
        }
    }

    /// A scalar that is made of `parts`, in order, which may leave gaps.
    pub fn joined(&mut self, parts: Vec<(u64, Term)>, ty: Type) -> Term {
        let filled: u64 = parts.iter().map(|part| self.size(self.ty(part.1))).sum();
        let with = |bits, &(at, part): &(u64, Term)| Some(bits | self.bits(part)? << (8 * at));
        match parts.iter().try_fold(0, with) {
            _ if parts.is_empty() => self.lost(ty, Gap::Memory),
            Some(bits) if filled == self.size(ty) => self.constant(ty, bits),
            _ => self.make(Node::Pack(parts), ty),
        }
    }
}
