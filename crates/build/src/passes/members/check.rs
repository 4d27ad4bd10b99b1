//! The checks that go with an instruction which accesses memory or stores a pointer.

use kp_ir::BinaryOp::{Add, And, Mul, Or, Sub};
use kp_ir::Comparison::{Eq, Ne, SLt, ULe};
use kp_ir::{Access, AccessKind, AtomicOp, Extent, Inst, Op, Origin, Premise, Type, Value, format};

use super::Array;
use super::memory::Room;
use super::positions::Rewriter;
use super::trace::{Fact, given_away};
use crate::{Bound, Builder, Member};

/// The end of a string is sought in members of up to this many bytes.
const MAX_STRING: u64 = 1024;

/// What an instruction accesses: `bytes` bytes at `pointer`, and as many that lie `reach` further on.
struct Span {
    pointer: Value,
    bytes: u64,
    reach: Option<Value>,
    /// False if it accesses nothing.
    happens: Value,
}

impl Span {
    fn fixed(b: &mut Builder, pointer: Value, bytes: u64) -> Self {
        Self { pointer, bytes, reach: None, happens: b.constant(Type::I1, 1) }
    }

    fn row(b: &mut Builder, pointer: Value, count: Value, bytes: u64, stride: Value) -> Self {
        let (last, step) = (b.binary(Sub, count, 1), b.binary(Mul, stride, bytes));
        Self { pointer, bytes, reach: Some(b.binary(Mul, last, step)), happens: b.truth(count) }
    }

    /// `None` if it has no fixed end: a string, a box, or the pixels of an image.
    fn of(b: &mut Builder, inst: &Inst, Access { pointer, extent, .. }: Access) -> Option<Self> {
        let size =
            |b: &Builder, like: Value, count: usize| b.size_of(b.type_of(like)) * count as u64;
        let dense = b.constant(Type::I64, 1);
        Some(match extent {
            Extent::Results => {
                Self::fixed(b, pointer, size(b, *inst.results.first()?, inst.results.len()))
            }
            Extent::Values { like, count } => Self::fixed(b, pointer, size(b, like, count)),
            Extent::Fixed(bytes) => Self::fixed(b, pointer, bytes),
            Extent::Bytes(bytes) => match b.known(bytes) {
                Some(bytes @ 1..) => Self::fixed(b, pointer, bytes),
                _ => {
                    let bytes = b.resize(bytes, Type::I64, false);
                    Self::row(b, pointer, bytes, 1, dense)
                }
            },
            Extent::Elements { count, size, stride } => Self::row(b, pointer, count, size, stride),
            Extent::Events(count) => {
                let count = b.resize(count, Type::I64, true);
                Self::row(b, pointer, count, b.size_of(Type::Ptr), dense)
            }
            Extent::String | Extent::Box | Extent::Pixels => return None,
        })
    }
}

fn is_firm(array: &Array) -> bool {
    matches!(array, Array::Taken(member) if member.bound == Some(Bound::Firm))
}

impl Rewriter<'_> {
    pub fn append_checked(&mut self, inst: &Inst) {
        let mut spans = Vec::new();
        for access in inst.op.effects().accesses {
            if access.kind != AccessKind::Ghost && !self.facts[access.pointer].is_empty() {
                spans.extend(Span::of(&mut self.b, inst, access));
            }
        }
        spans.iter().for_each(|span| self.check(span, true));
        self.b.function.blocks[self.b.block].insts.push(inst.clone());
        // A doubt ends a run, so the access first gets to show that it leaves its object.
        spans.iter().for_each(|span| self.check(span, false));
        self.check_strings(&inst.op);
        if self.trace.uses_reloaded {
            self.check_stored(inst);
        }
        // It may be copied on in pieces, or come back for an access that is wider than its room.
        if given_away(&inst.op).iter().any(|&value| !self.facts[value].is_empty()) {
            self.b.effect(Op::Premise(Premise::WholeStruct));
        }
    }

    /// Checks against the arrays whose bounds are firm, or else against the others.
    fn check(&mut self, span: &Span, firm: bool) {
        for (fact, position) in
            self.facts[span.pointer].iter().zip(self.positions[span.pointer].clone())
        {
            // What a stored pointer itself points to was inside the member when it was stored.
            let is_as_stored =
                fact.array == Array::Lost && fact.at == Some(0) && span.reach.is_none();
            if firm != is_firm(&fact.array) || is_as_stored {
                continue;
            }
            let (mut at, mut bytes) = (position.at, span.bytes);
            let (b, counts) = (&mut self.b, position.applies);
            let counts = b.binary(And, counts, span.happens);
            let size = match (fact.array.member(), self.trace.memory.room) {
                (Some(member), _) => member.size,
                (None, room) => {
                    let Room { before, after } = room.unwrap_or(Room { before: 0, after: 0 });
                    at = b.binary(Add, at, before);
                    before + after
                }
            };
            // What starts where the member does may mean to cover its neighbours too.
            if fact.array != Array::Lost
                && (fact.at == Some(0) || b.known(at) == Some(0) || b.known(counts) != Some(1))
            {
                bytes = bytes.min(size);
            }
            let last = span.reach.map(|reach| b.binary(Add, at, reach));
            for at in [at].into_iter().chain(last) {
                self.check_at(&fact.array, counts, at, bytes, size);
            }
        }
    }

    fn name(&self, member: &Member) -> String {
        (self.names)(member).unwrap_or_else(|| "an array member".into())
    }

    fn check_at(&mut self, array: &Array, counts: Value, at: Value, bytes: u64, size: u64) {
        if self.b.known(at).is_some_and(|at| at.saturating_add(bytes) <= size) {
            return;
        }
        let name = array.member().map(|member| self.name(member)).unwrap_or_default();
        let either = |other| format!("a pointer that either leaves the member `{name}` or {other}");
        let what = match array {
            Array::Taken(member) => match member.bound {
                Some(Bound::MayBeCast) => either("is a cast of its struct"),
                Some(Bound::MayBeFlexible) => {
                    either("takes it to be flexible (declare it with `[]` then)")
                }
                Some(Bound::Firm) | None => {
                    let zero = self.b.constant(Type::I64, 0);
                    let at = self.b.select(counts, at, zero);
                    return drop(self.b.effect(Op::CheckMember { at, bytes, size, member: name }));
                }
            },
            Array::Computed(_) => either("is meant to, by arithmetic on its address"),
            Array::Reloaded(..) => format!("a pointer from memory that leaves the member `{name}`"),
            Array::Lost => {
                "a pointer from memory that may leave the array member that it was taken from"
                    .into()
            }
        };
        let b = &mut self.b;
        let last = b.constant(Type::I64, size.wrapping_sub(bytes));
        let (is_before, is_after) = (b.compare(SLt, at, 0), b.compare(SLt, last, at));
        let leaves = b.binary(Or, is_before, is_after);
        self.doubt(counts, leaves, what);
    }

    fn doubt(&mut self, applies: Value, condition: Value, what: String) {
        let both = self.b.binary(And, applies, condition);
        self.b.when(both, &[], |b| b.unmodelled(what, true, &[]));
    }

    /// A pointer that goes into memory must be where those that come out are taken to be.
    fn check_stored(&mut self, inst: &Inst) {
        for value in given_away(&inst.op) {
            for (fact, position) in self.facts[value].iter().zip(self.positions[value].clone()) {
                let Fact { array, at: known, .. } = fact;
                let is_inside = match array {
                    Array::Taken(member) | Array::Computed(member) => {
                        known.is_some_and(|at| at < member.size)
                    }
                    Array::Reloaded(..) | Array::Lost => *known == Some(0),
                };
                if is_inside {
                    continue;
                }
                let at = position.at;
                let (strays, what) = match array.member() {
                    Some(member) => {
                        let size = self.b.constant(Type::I64, member.size);
                        let what = format!(
                            "storing a pointer that is outside its member `{}`",
                            self.name(member)
                        );
                        (self.b.compare(ULe, size, at), what)
                    }
                    None => {
                        let what = "moving a pointer to an array member that is kept in memory";
                        (self.b.compare(Ne, at, 0), what.into())
                    }
                };
                self.doubt(position.applies, strays, what);
            }
        }
        if let Op::Atomic { op, .. } = inst.op
            && !matches!(
                op,
                AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange | AtomicOp::CompareExchange
            )
            && let [old] = inst.results[..]
            && self.b.type_of(old).bits() == self.b.pointer_bits
            && !self.facts[old].is_empty()
        {
            let what = "atomic arithmetic on what may be a pointer to an array member";
            self.b.unmodelled(what.into(), true, &[]);
        }
    }

    /// A string that `printf` prints must end inside its member.
    fn check_strings(&mut self, op: &Op) {
        let Op::Printf { format, arguments } = op else { return };
        let initializer = match self.b.origin(*format) {
            Origin::Global(id) => self.program.globals[id].initializer.as_ref(),
            _ => None,
        };
        let strings = match initializer {
            Some(text) => format::strings(&text.bytes),
            None => (0..arguments.len()).map(|number| (number, None)).collect(),
        };
        for (number, limit) in strings {
            let Some(&[string]) = arguments.get(number).map(|it| &it[..]) else { continue };
            if self.b.type_of(string) == Type::Ptr && limit != Some(0) {
                self.check_string(string, limit, initializer.is_some());
            }
        }
    }

    /// Unless the format `is_known`, the pointer may not be printed as a string at all.
    fn check_string(&mut self, string: Value, limit: Option<u64>, is_known: bool) {
        for (fact, position) in self.facts[string].iter().zip(self.positions[string].clone()) {
            let Some(member) = fact.array.member().filter(|it| is_known && it.size <= MAX_STRING)
            else {
                let always = self.b.constant(Type::I1, 1);
                self.doubt(
                    position.applies,
                    always,
                    "printing what may be a string in an array member".into(),
                );
                continue;
            };
            let (at, size) = (position.at, member.size);
            let b = &mut self.b;
            let never = b.constant(Type::I1, 0);
            let ends = b.when(position.applies, &[never], |b| {
                let back = b.binary_from(Sub, 0, at);
                let pointer = b.offset(string, back);
                let bytes = b.emit(
                    Op::Load { pointer, align: 1, ghost: true, volatile: false },
                    &vec![Type::I8; size as usize],
                );
                let room = limit.and_then(|limit| size.checked_sub(limit));
                let mut ends = room.map_or(never, |room| b.compare(ULe, at, room));
                for (index, byte) in (0u64..).zip(bytes) {
                    let (is_after, is_zero) = (b.compare(ULe, at, index), b.compare(Eq, byte, 0));
                    let ends_here = b.binary(And, is_after, is_zero);
                    ends = b.binary(Or, ends, ends_here);
                }
                [ends].into_iter().collect()
            });
            let beyond = b.constant(Type::I64, size);
            let last = b.select(ends[0], at, beyond);
            self.check_at(&fact.array, position.applies, last, 1, size);
        }
    }
}
