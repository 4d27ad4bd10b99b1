//! Pointers: the objects that they can name, and their addresses.

use std::ops::Index;

use kp_ir::analysis::{reachable_functions, reachable_globals};
use kp_ir::{BinaryOp, GlobalId, Space, Type};
use kp_launch::Length;

use super::object::{Object, ObjectId, Source};
use super::scalar::ring;
use super::state::Ordered;
use super::word::{Pointer, Val, Word, modulus};
use crate::subject::Subject;
use crate::term::{Atom, AtomNode, Cond, Interval, Map, Role, Symbol, Term, Uses};

const MAX_ALIGNMENT: i128 = 4096;

/// The objects that the walk has met, and their addresses.
pub(super) struct Objects<'a> {
    subject: Subject<'a>,
    pub all: Vec<Object>,
    /// The variables that the kernel uses.
    variables: Vec<GlobalId>,
    by_source: Map<Source, ObjectId>,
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

impl Index<ObjectId> for Objects<'_> {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.all[id.0]
    }
}

impl<'a> Objects<'a> {
    /// Shared objects come first, so that they get the same numbers in every walk.
    pub fn new(subject: Subject<'a>) -> Self {
        let all = vec![
            Object::new("a null pointer", Space::Global, Length::Bytes(0), None),
            Object::new("an unknown pointer", Space::Global, Length::Unknown, None),
        ];
        let (by_source, bases, candidates) = Default::default();
        let Subject { module, kernel, .. } = subject;
        let variables = reachable_globals(module, &reachable_functions(module, kernel.function));
        let mut objects = Self { subject, all, variables, by_source, bases, candidates };
        let buffers = (0..subject.setup.buffers.len()).map(Source::Buffer);
        for source in buffers.chain(subject.module.globals.keys().map(Source::Global)) {
            objects.object(source);
        }
        objects
    }

    pub fn object(&mut self, source: Source) -> ObjectId {
        *self.by_source.entry(source).or_insert_with(|| {
            self.all.push(Object::of(source, self.subject, &self.variables));
            ObjectId(self.all.len() - 1)
        })
    }

    pub(super) fn pointer(&self, value: Val) -> Pointer {
        match value {
            Val::Pointer(pointer) => pointer,
            Val::Bool(_) | Val::Word(_) => {
                self.pointer_at(value.word(), self.subject.address_type())
            }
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
                    if self.candidates.contains_key(symbol) =>
                {
                    found.extend(&self.candidates[symbol]);
                }
                _ => found.extend((0..self.all.len()).map(ObjectId)),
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

    pub(super) fn base(&mut self, object: ObjectId) -> Term {
        if object == ObjectId::NULL || object == ObjectId::UNKNOWN {
            return Term::ZERO;
        }
        if let Some(known) = self.bases.iter().find(|base| base.0 == object) {
            return known.1.into();
        }
        let Object { name, .. } = &self[object];
        let level = self[object].level();
        let range = Interval::new(1, (modulus(self.subject.address_type()) - 1).min(1 << 62));
        let base = Symbol::new(format!("&{name}"), range, level, Role::Address).term();
        self.bases.extend(base.as_atom().map(|atom| (object, atom)));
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
        let mut bases = self.bases.iter().filter(|base| sum.coefficient(base.1) != 0);
        let (object, offset) = match (bases.next(), bases.next()) {
            (Some(&(object, base)), None) if sum.coefficient(base) == 1 => (object, term - base),
            _ if term == Term::ZERO => (ObjectId::NULL, term),
            _ => (ObjectId::UNKNOWN, term),
        };
        Pointer { object: object.term(), offset: Word::from(offset).read(ty, true) }
    }

    /// The same bits as another type of the same size.
    pub fn convert(&mut self, value: Val, ty: Type) -> Val {
        match value {
            _ if ty == Type::Ptr => Val::Pointer(self.pointer(value)),
            Val::Pointer(pointer) => Val::Word(self.address(pointer)),
            Val::Bool(_) | Val::Word(_) => value,
        }
    }

    pub fn ordering_of(&self, object: ObjectId) -> Ordered {
        match &self[object] {
            object if object.image.is_some() => Ordered::Image,
            object if object.space == Space::Local => Ordered::Local,
            _ => Ordered::Global,
        }
    }
}
