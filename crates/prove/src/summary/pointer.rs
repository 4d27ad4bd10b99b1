//! Pointers: the objects that they can name, and their addresses.

use kp_ir::{BinaryOp, Comparison, Type};

use super::object::{Object, ObjectId, Source};
use super::scalar::ring;
use super::walk::Walker;
use super::word::{Pointer, Val, Word, modulus};
use crate::term::{Atom, AtomNode, Cond, Interval, Map, Role, Symbol, Term, Uses};

const MAX_ALIGNMENT: i128 = 4096;

#[derive(Default)]
pub(super) struct Pointers {
    objects: Map<Source, ObjectId>,
    /// The symbol for the address of each object whose address is taken as a number.
    bases: Vec<(ObjectId, Atom)>,
    /// The objects that a symbol for an unknown object can stand for.
    pub candidates: Map<Symbol, Vec<ObjectId>>,
}

impl Pointer {
    pub(super) fn to(object: ObjectId, offset: impl Into<Term>) -> Self {
        Self { object: object.term(), offset: offset.into().into() }
    }

    pub(super) fn moved(self, bytes: Word) -> Self {
        let offset = ring(BinaryOp::Add, self.offset, bytes);
        Self {
            offset: Word::new(offset.term, offset.range.meet(Interval::of_type(Type::I64, true))),
            ..self
        }
    }
}

impl Walker<'_> {
    pub(super) fn object(&mut self, source: Source) -> ObjectId {
        *self.pointers.objects.entry(source).or_insert_with(|| {
            self.summary.objects.push(Object::of(source, self.subject));
            ObjectId(self.summary.objects.len() - 1)
        })
    }

    pub(super) fn pointer(&self, value: Val) -> Pointer {
        match value {
            Val::Pointer(pointer) => pointer,
            Val::Bool(_) | Val::Word(_) => self.pointer_at(value.word(), self.address_type()),
        }
    }

    /// The objects that the term can name, in order.
    pub(super) fn objects_of(&self, object: Term) -> Vec<ObjectId> {
        let mut found = Vec::new();
        let (mut pending, mut seen) = (vec![object], Vec::new());
        while let Some(term) = pending.pop() {
            if seen.contains(&term) {
                continue;
            }
            seen.push(term);
            match (term.as_constant(), term.as_atom().map(Atom::node).as_deref()) {
                (Some(index), _) => found.push(ObjectId(index as usize)),
                (_, Some(AtomNode::Ite(_, a, b))) => pending.extend([a, b]),
                (_, Some(AtomNode::Apply { symbol, .. }))
                    if self.pointers.candidates.contains_key(symbol) =>
                {
                    found.extend(&self.pointers.candidates[symbol]);
                }
                _ => found.extend((0..self.summary.objects.len()).map(ObjectId)),
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Each object that the pointer can name, with the condition that it does.
    pub(super) fn targets(&self, pointer: Pointer) -> Vec<(Cond, ObjectId)> {
        // An offset that is made of addresses, other than by their alignment, may lead anywhere.
        let is_distance =
            |atom: Atom| atom.uses().any(Uses::ADDRESS) && atom.range().count() > MAX_ALIGNMENT;
        if pointer.offset.term.sum().parts.iter().any(|part| is_distance(part.0)) {
            return vec![(Cond::TRUE, ObjectId::UNKNOWN)];
        }
        match self.objects_of(pointer.object)[..] {
            [only] => vec![(Cond::TRUE, only)],
            ref several => {
                several.iter().map(|&id| (pointer.object.equals(id.term()), id)).collect()
            }
        }
    }

    /// The offset that an access uses.
    pub(super) fn offset_of(&mut self, pointer: Pointer) -> Term {
        self.read(pointer.offset, self.address_type(), true).term
    }

    pub(super) fn address_type(&self) -> Type {
        if self.subject.module.target.pointer_bits == 32 { Type::I32 } else { Type::I64 }
    }

    fn base(&mut self, object: ObjectId) -> Term {
        if object == ObjectId::NULL || object == ObjectId::UNKNOWN {
            return Term::ZERO;
        }
        if let Some(known) = self.pointers.bases.iter().find(|base| base.0 == object) {
            return known.1.into();
        }
        let Object { name, .. } = &self.summary.objects[object.0];
        let level = self.summary.objects[object.0].level();
        let range = Interval::new(1, (modulus(self.address_type()) - 1).min(1 << 62));
        let base = Symbol::new(format!("&{name}"), range, level, Role::Address).term();
        self.pointers.bases.extend(base.as_atom().map(|atom| (object, atom)));
        base
    }

    pub(super) fn address(&mut self, pointer: Pointer) -> Word {
        let bases: Vec<_> =
            self.targets(pointer).into_iter().map(|(cond, id)| (cond, self.base(id))).collect();
        let base =
            Val::first_of(bases.into_iter().map(|(cond, base)| (cond, Val::Word(base.into()))));
        base.map_or(pointer.offset, |base| ring(BinaryOp::Add, base.word(), pointer.offset))
    }

    /// An address points into an object if it is that object's base plus something, in the bits
    /// of `ty`.
    pub(super) fn pointer_at(&self, address: Word, ty: Type) -> Pointer {
        let mut term = address.term.reduce(modulus(ty));
        // Rounding an address down, `d * (x / d)`, hides the base in `x` that `x - x % d` shows.
        for &(atom, coefficient) in &term.sum().parts {
            if let AtomNode::Div(x, d) = *atom.node()
                && d.as_constant() == Some(coefficient)
            {
                term = term - d * atom + x - x.modulo(d);
            }
        }
        let sum = term.sum();
        let mut bases = self.pointers.bases.iter().filter(|base| sum.coefficient(base.1) != 0);
        let (object, offset) = match (bases.next(), bases.next()) {
            (Some(&(object, base)), None) if sum.coefficient(base) == 1 => (object, term - base),
            _ if term == Term::ZERO => (ObjectId::NULL, term),
            _ => (ObjectId::UNKNOWN, term),
        };
        Pointer { object: object.term(), offset: Word::from(offset).read(ty, true) }
    }

    pub(super) fn compare_pointers(&mut self, op: Comparison, a: Pointer, b: Pointer) -> Cond {
        let is_equality = matches!(op, Comparison::Eq | Comparison::Ne);
        let is_known =
            |pointer: Pointer| !self.objects_of(pointer.object).contains(&ObjectId::UNKNOWN);
        let is_null = |pointer: Pointer| pointer.object == ObjectId::NULL.term();
        let at_starts = a.offset.term == Term::ZERO && b.offset.term == Term::ZERO;
        let ty = self.address_type();
        if is_equality && is_known(a) && is_known(b) && (is_null(a) || is_null(b) || at_starts) {
            let equal = a.object.equals(b.object) & a.offset.same_bits(b.offset, ty);
            return if op == Comparison::Eq { equal } else { !equal };
        }
        if a.object == b.object && is_known(a) {
            // No object straddles the end of the address space, so offsets order as addresses do.
            let signed = match op {
                Comparison::ULt => Comparison::SLt,
                Comparison::ULe => Comparison::SLe,
                other => other,
            };
            return self.compare(signed, ty, a.offset, b.offset);
        }
        let (a, b) = (self.address(a), self.address(b));
        self.compare(op, ty, a, b)
    }
}
