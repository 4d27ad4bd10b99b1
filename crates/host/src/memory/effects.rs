//! What code and pointers that are not followed can do to memory.

use std::collections::BTreeSet;

use kp_ir::Type;
use rustc_hash::FxHashSet;

use super::{State, World};
use crate::origin::{Gap, Source};
use crate::term::{Node, Term};

impl World {
    pub fn expose(&mut self, state: &State, value: Term) {
        if !self.terms.holds_address(value) {
            return;
        }
        let mut open = vec![value];
        while let Some(term) = open.pop() {
            if self.terms.holds_address(term) && self.exposed.insert(term) {
                if let Node::Symbol(symbol) = *self.terms.node(term) {
                    self.exposed_symbols.push(symbol);
                }
                open.extend(self.terms.node(term).operands());
                open.extend(self.object(state, term).cells.values());
            }
        }
    }

    /// The effect of code that copies from the object that `pointer` points into.
    pub fn expose_contents(&mut self, state: &State, pointer: Term) {
        for base in self.bases(pointer) {
            self.object(state, base).cells.values().for_each(|&value| self.expose(state, value));
        }
    }

    /// How many of the terms older than `limit` are exposed.
    pub fn exposed_before(&self, limit: Term) -> usize {
        self.exposed.iter().filter(|&&term| term < limit).count()
    }

    pub(super) fn is_exposed(&self, base: Term) -> bool {
        !self.is_resolved(base) || self.exposed.contains(&base)
    }

    /// The bases of the pointers that `value` may be or hold.
    pub fn bases(&self, value: Term) -> Vec<Term> {
        let (mut found, mut seen, mut open) = (Vec::new(), FxHashSet::default(), vec![value]);
        while let Some(term) = open.pop() {
            match *self.terms.node(term) {
                _ if !seen.insert(term) => {}
                Node::Constant(_) => {}
                Node::Offset(base, _) => open.push(base),
                Node::Select(_, a, b) => open.extend([a, b]),
                _ if self.terms.is_leaf(term) || self.is_resolved(term) => {
                    found.extend((self.terms.ty(term) == Type::Ptr).then_some(term));
                }
                ref node => open.extend(node.operands()),
            }
        }
        found
    }

    /// The objects that can be reached from `values`.
    pub fn reachable(&self, state: &State, values: &[Term]) -> Vec<Term> {
        let (mut seen, mut next) = (FxHashSet::default(), 0);
        let mut found: Vec<_> = values.iter().flat_map(|&value| self.bases(value)).collect();
        found.retain(|&base| seen.insert(base));
        while let Some(&base) = found.get(next) {
            next += 1;
            let object = self.object(state, base);
            let pointers = object.cells.values().filter(|&&value| {
                self.terms.holds_address(value) || self.terms.ty(value) == Type::Ptr
            });
            found.extend(
                pointers.flat_map(|&value| self.bases(value)).filter(|&it| seen.insert(it)),
            );
        }
        found
    }

    /// The effect of code that may write whatever is exposed.
    pub fn clobber(&mut self, state: &mut State, source: Source) {
        self.forget_outside(state, None, source);
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, self.exposed.len()) != count {
            let changeable =
                |base: &Term| self.is_resolved(*base) && !self.read_only.contains(base);
            let live = state.objects.keys().chain(self.initial.keys()).copied();
            let bases =
                BTreeSet::from_iter(live.filter(|it| self.exposed.contains(it)).filter(changeable));
            bases.into_iter().for_each(|base| self.blur(state, base, source));
        }
    }

    /// Drops what is known of memory behind unresolved pointers, but for that at `kept`.
    fn forget_outside(&mut self, state: &mut State, kept: Option<Term>, source: Source) {
        if let Some(kept) = kept {
            self.object_mut(state, kept);
        }
        let others =
            state.objects.keys().filter(|&&base| Some(base) != kept && !self.is_resolved(base));
        for base in Vec::from_iter(others.copied()) {
            let object = self.object_mut(state, base);
            let cells = std::mem::take(&mut object.cells);
            if object.passings.is_empty() {
                state.objects.remove(&base);
            }
            cells.into_values().for_each(|value| self.expose(state, value));
        }
        let loss = source.loss().unwrap_or(self.terms.loss(Gap::Memory));
        state.outside = self.terms.unknown(Type::I8, Source::Derived(loss));
    }

    /// Drops what a write through `base` may change under another name. In C, a float that is
    /// stored changes no integer and no pointer, and floats behind such pointers matter to no launch.
    pub(super) fn forget_aliases(&mut self, state: &mut State, base: Term, is_float: bool) {
        if is_float || !self.is_exposed(base) {
            return;
        }
        let source = Source::Lost(self.terms.loss(Gap::Memory));
        match self.terms.source(base) {
            _ if self.is_resolved(base) => {
                // Only a pointer that was lost can point into an object of the program's own.
                let is_lost = |other: &Term| self.terms.source(*other).loss().is_some();
                for other in Vec::from_iter(state.objects.keys().copied().filter(is_lost)) {
                    self.blur(state, other, source);
                }
            }
            Source::Open => self.forget_outside(state, Some(base), source),
            Source::Fixed | Source::Derived(_) | Source::Lost(_) => {
                self.expose(state, base);
                let own = self.object(state, base);
                self.clobber(state, source);
                state.objects.insert(base, own);
            }
        }
    }
}
