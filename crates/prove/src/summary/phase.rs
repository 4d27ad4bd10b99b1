//! Barrier phases.
//!
//! A phase is the last barrier passed, with its loop counters. Threads that do not diverge pass
//! the same barriers in the same order, so two accesses are unordered exactly if their phases are
//! equal. This holds across back edges and loops that never run.

use std::rc::Rc;

use crate::term::{Cond, Rewriter, Term};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Point {
    Start,
    /// The barrier whose site has this order.
    Barrier(u32),
    /// Whatever the phase was at the header of this loop, which is known once its body is.
    Header(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Alternative {
    /// Holds if this is the phase. It may hold otherwise too.
    pub guard: Cond,
    pub point: Point,
    pub counters: Vec<Term>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Phase(Rc<[Alternative]>);

impl Phase {
    pub(super) fn at(point: Point, counters: &[Term]) -> Self {
        Self(Rc::new([Alternative { guard: Cond::TRUE, point, counters: counters.to_vec() }]))
    }

    pub fn alternatives(&self) -> &[Alternative] {
        &self.0
    }

    /// One of several phases, each under its condition.
    pub(super) fn one_of<'p>(cases: impl IntoIterator<Item = (Cond, &'p Self)>) -> Self {
        let mut all: Vec<Alternative> = Vec::new();
        for (cond, phase) in cases {
            for alternative in phase.alternatives() {
                let guard = cond & alternative.guard;
                let key = (alternative.point, &alternative.counters);
                match all.iter_mut().find(|known| (known.point, &known.counters) == key) {
                    _ if guard == Cond::FALSE => {}
                    Some(known) => known.guard = known.guard | guard,
                    None => all.push(Alternative { guard, ..alternative.clone() }),
                }
            }
        }
        Self(all.into())
    }

    /// The condition under which the phase is `point`, and the other alternatives.
    pub(super) fn split_off(&self, point: Point) -> (Cond, Self) {
        let (found, rest): (Vec<_>, Vec<_>) =
            self.0.iter().cloned().partition(|each| each.point == point);
        (Cond::any(found.into_iter().map(|each| each.guard)), Self(rest.into()))
    }

    /// Puts `phase` in the place of `point`.
    pub(super) fn resolve(&mut self, point: Point, phase: &Self) {
        if self.0.iter().any(|each| each.point == point) {
            let (guard, rest) = self.split_off(point);
            *self = Self::one_of([(Cond::TRUE, &rest), (guard, phase)]);
        }
    }

    pub fn rewrite(&self, rewriter: &mut Rewriter) -> Self {
        let rewritten = self.0.iter().map(|each| Alternative {
            guard: rewriter.cond(each.guard),
            point: each.point,
            counters: each.counters.iter().map(|&counter| rewriter.term(counter)).collect(),
        });
        Self(rewritten.filter(|each| each.guard != Cond::FALSE).collect())
    }

    pub fn may_equal(&self, other: &Self) -> bool {
        self.0.iter().any(|a| other.0.iter().any(|b| a.point == b.point))
    }

    /// Holds if the phases are equal.
    pub fn equals(&self, other: &Self) -> Cond {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        Cond::any(pairs.filter(|(a, b)| a.point == b.point).map(|(a, b)| {
            let counters = a.counters.iter().zip(&b.counters).map(|(&x, &y)| x.equals(y));
            Cond::all(counters.chain([a.guard, b.guard]))
        }))
    }
}
