//! The values that an array may hold, once it is no longer known which element holds which.

use kp_ir::Type;
use rustc_hash::FxHashSet;

use super::{Object, Rest, State, World};
use crate::term::{Node, Term};

/// An array with more different values is not summarised.
const MAX_VALUES: usize = 48;

/// An integer that some elements hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub value: Term,
    /// What held when it was written.
    pub facts: Vec<Term>,
    /// An unknown that is younger than this may have had another value for each element.
    pub since: Term,
}

/// All that the elements of an array can be.
#[derive(Clone, Debug, Default)]
pub struct Elements {
    pub values: Vec<Written>,
    /// Also whatever these states of memory hold.
    memories: Vec<Term>,
    pub has_zeros: bool,
    /// Also something that is not described here.
    has_others: bool,
}

impl Elements {
    pub fn unknown() -> Self {
        Self { has_others: true, ..Self::default() }
    }

    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        let new = other.values.into_iter().filter(|it| !self.values.contains(it));
        self.values.extend(Vec::from_iter(new));
        self.memories.extend(other.memories);
        self.has_zeros |= other.has_zeros;
        match self.has_others || other.has_others || self.values.len() > MAX_VALUES {
            true => Self::unknown(),
            false => self,
        }
    }

    pub fn of_rest(rest: Rest) -> Self {
        match rest {
            Rest::Unset => Self::default(),
            Rest::Filled(0) => Self { has_zeros: true, ..Self::default() },
            Rest::Filled(_) | Rest::Initializer => Self::unknown(),
            Rest::Unknown(memory) => Self { memories: vec![memory], ..Self::default() },
        }
    }
}

impl World {
    /// `values`, as they are written to the object at `base` in `state`.
    pub fn elements(
        &self,
        state: &State,
        base: Term,
        values: impl IntoIterator<Item = Term>,
    ) -> Elements {
        let (mut all, mut constants) = (Elements::default(), Vec::new());
        let written = |value, facts| Elements {
            values: vec![Written { value, facts, since: base }],
            ..Elements::default()
        };
        for value in values {
            all = match *self.terms.node(value) {
                _ if !self.terms.ty(value).is_integer() || all.has_others => {
                    return Elements::unknown();
                }
                Node::Constant(_) => {
                    constants.push(value);
                    continue;
                }
                Node::Read(memory, _) => all.and(Elements::of_rest(Rest::Unknown(memory))),
                _ => {
                    let own = state.facts.iter().filter(|&&it| !self.terms.predates(it, base));
                    all.and(written(value, own.copied().collect()))
                }
            };
        }
        constants.sort_unstable_by_key(|&it| (self.terms.ty(it), self.terms.signed(it)));
        let ends = constants.first().into_iter().chain(constants.last());
        ends.fold(all, |all, &end| all.and(written(end, Vec::new())))
    }

    pub fn elements_of_object(&self, state: &State, base: Term, object: &Object) -> Elements {
        self.elements(state, base, object.cells.values().copied())
            .and(Elements::of_rest(object.rest))
    }

    /// `elements` with the memories that it names looked up, if it is all of type `ty`.
    pub fn all_elements(&self, mut elements: Elements, ty: Type) -> Option<Elements> {
        let mut seen = FxHashSet::default();
        while let Some(memory) = elements.memories.pop() {
            if seen.insert(memory) {
                elements = elements.and(self.summaries.get(&memory)?.clone());
            }
        }
        let is_uniform = elements.values.iter().all(|it| self.terms.ty(it.value) == ty);
        (is_uniform && !elements.has_others).then_some(elements)
    }
}
