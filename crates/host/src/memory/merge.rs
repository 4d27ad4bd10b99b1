//! The state where two paths meet.

use std::collections::BTreeSet;
use std::sync::Arc;

use kp_ir::{BinaryOp, Type};

use super::{Elements, Object, Rest, State, World};
use crate::origin::Gap;
use crate::term::Term;

impl World {
    pub fn merge(&mut self, mut a: State, b: State) -> State {
        let shared = a.facts.iter().zip(&b.facts).take_while(|(x, y)| x == y).count();
        let (own, other) = (self.terms.all(&a.facts[shared..]), self.terms.all(&b.facts[shared..]));
        let is_a = match (a.facts.get(shared), b.facts.get(shared)) {
            (Some(&x), Some(&y)) if self.terms.not(x) == y => x,
            (Some(_), Some(_)) => own.min(other),
            _ => self.terms.lost(Type::I1, Gap::Loop),
        };
        let is_a = if is_a == other && is_a != own { self.terms.not(other) } else { is_a };
        let either = self.terms.binary(BinaryOp::Or, own, other);
        a.facts.truncate(shared);
        a.facts.extend((!self.terms.is_tautology(either)).then_some(either));
        self.merge_memory(&mut a, &b, is_a);
        for (x, &y) in a.passed.iter_mut().zip(&b.passed) {
            *x = self.terms.select(is_a, *x, y);
        }
        a.is_deferred |= b.is_deferred;
        a.guesses |= b.guesses;
        if a.configured != b.configured {
            a.configured.clear();
        }
        a
    }

    /// Makes `a` hold what `b` does where `is_a` is false.
    pub(super) fn merge_memory(&mut self, a: &mut State, b: &State, is_a: Term) {
        let mut merged = Vec::new();
        for base in differing(a, b) {
            let exists = |state: &State| {
                state.objects.contains_key(&base)
                    || self.initial.contains_key(&base)
                    || !self.is_resolved(base)
            };
            let object = match (exists(a), exists(b)) {
                (true, true) => self.either(a, b, base, is_a),
                (true, false) => continue,
                (false, _) => self.object(b, base),
            };
            merged.push((base, object));
        }
        a.objects.extend(merged);
        if a.outside != b.outside {
            let source = self.terms.source(a.outside).join(self.terms.source(b.outside));
            a.outside = self.terms.unknown(Type::I8, source);
        }
        if !b.launched.is_subset(&a.launched) {
            Arc::make_mut(&mut a.launched).extend(b.launched.iter());
        }
    }

    fn either(&mut self, a: &State, b: &State, base: Term, is_a: Term) -> Arc<Object> {
        let (x, y) = (self.object(a, base), self.object(b, base));
        if x == y {
            return x;
        }
        let mut object = Object::clone(&x);
        for (&at, value) in &mut object.cells {
            if y.cells.get(&at) != Some(value)
                && let Some(other) = self.value_at(&y, base, at, self.terms.ty(*value))
            {
                *value = self.terms.select(is_a, *value, other);
            }
        }
        for (&at, &other) in &y.cells {
            let ty = self.terms.ty(other);
            if self.touching(&x, at, self.terms.size(ty)).is_empty() {
                let own = self.value_at(&x, base, at, ty).unwrap_or(other);
                object.cells.insert(at, self.terms.select(is_a, own, other));
            } else if x.cells.get(&at).is_none_or(|&own| self.terms.ty(own) != ty) {
                self.expose(b, other);
                self.keep_remainder(&mut object, [&x, &y], base, at, is_a);
            }
        }
        object.rest = match (x.rest, y.rest) {
            (rest, Rest::Unset) | (Rest::Unset, rest) => rest,
            (rest, same) if rest == same => rest,
            (x, y) => {
                let source = self.source_of_rest(x).join(self.source_of_rest(y));
                self.summarized_rest(source, Elements::of_rest(x).and(Elements::of_rest(y)))
            }
        };
        object.passings.extend(&y.passings);
        object.is_registered |= y.is_registered;
        object.is_newer_than_kernels &= y.is_newer_than_kernels;
        if x.freed != y.freed {
            let [x, y] = [x.freed, y.freed].map(|it| it.unwrap_or_else(|| self.terms.truth(false)));
            object.freed = Some(self.terms.select(is_a, x, y));
        }
        Arc::new(object)
    }

    /// Gives `object` the bytes of the second side's cell at `at` that none of its own cells covers.
    fn keep_remainder(
        &mut self,
        object: &mut Object,
        sides: [&Object; 2],
        base: Term,
        at: i64,
        is_a: Term,
    ) {
        let size = self.terms.size(self.terms.ty(sides[1].cells[&at]));
        for ty in [Type::I32, Type::I16, Type::I8] {
            let step = self.terms.size(ty);
            for at in (0..size / step).map(|index| at + (index * step).cast_signed()) {
                if self.touching(object, at, step).is_empty()
                    && let [own, Some(other)] = sides.map(|side| self.value_at(side, base, at, ty))
                {
                    object.cells.insert(at, self.terms.select(is_a, own.unwrap_or(other), other));
                }
            }
        }
    }
}

/// The objects that two states do not share.
pub fn differing(a: &State, b: &State) -> BTreeSet<Term> {
    let lacks = |state: &State, base: &Term, object: &Arc<Object>| {
        state.objects.get(base).is_none_or(|own| !Arc::ptr_eq(own, object))
    };
    let of_a = a.objects.iter().filter(|(base, object)| lacks(b, base, object));
    let of_b = b.objects.iter().filter(|(base, _)| !a.objects.contains_key(base));
    of_a.chain(of_b).map(|(&base, _)| base).collect()
}
