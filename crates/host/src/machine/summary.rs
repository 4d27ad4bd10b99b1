//! One pass that stands for all further iterations of a loop.
//!
//! Each cell that an iteration may change gets an unknown. Afterwards, those that move by a fixed
//! step are defined as `first + step * k`, with one counter `k` for the loop. The others are lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kp_ir::BinaryOp::{Add, Mul, SAdd, SDiv, SMul, SSub, Sub};
use kp_ir::{Cast, Comparison, Type};
use rustc_hash::FxHashMap;

use super::{Frame, Machine, Stop};
use crate::memory::{Elements, Object, Rest, State, differing};
use crate::origin::{Gap, Source};
use crate::term::{Node, Term, Terms};

/// Buffers that take turns are back in their places after at most this many iterations.
const MAX_PERIOD: usize = 3;

/// A cell that changes. For a pointer that stays in its object, these are offsets.
#[derive(Clone, Copy)]
struct Variable {
    first: Term,
    unknown: Term,
}

/// The number of an iteration.
#[derive(Clone, Copy)]
struct Counter {
    any: Term,
    /// That of the one in which the loop's test fails, if it is known.
    last: Option<Term>,
}

/// By object and offset.
type Variables = BTreeMap<(Term, i64), Variable>;

impl<'t> Machine<'_, 't> {
    pub(super) fn summarize(
        &mut self,
        frame: &mut Frame<'_, 't>,
        header: usize,
        end: usize,
    ) -> Result<(), Stop> {
        let Some(mut head) = frame.waiting.remove(&header) else { return Ok(()) };
        let (earlier, sites) = (std::mem::take(&mut frame.waiting), self.sites.len());
        std::mem::take(&mut head.passed).into_iter().for_each(|it| self.world.expose(&head, it));
        let (older, mut variables) = (self.world.terms.next(), Variables::new());
        let (mut period, mut counter) = (None, None);
        loop {
            self.sites.truncate(sites);
            let exposed = self.world.exposed_before(older);
            let backs = self.passes(frame, header, end, &head, period.unwrap_or(1))?;
            let Some(back) = backs.last().filter(|_| backs.len() == period.unwrap_or(1)) else {
                break;
            };
            if period.is_none() && self.takes_turns(&head, back, older) {
                let backs = self.passes(frame, header, end, &head, MAX_PERIOD)?;
                let changes = backs.iter().map(|back| self.changes(&head, back).len());
                period = Some(changes.zip(1..).min().map_or(1, |(_, period)| period));
                continue;
            }
            period.get_or_insert(1);
            if !self.widen(&mut head, back, older, &mut variables)
                && exposed == self.world.exposed_before(older)
            {
                counter = self.solve(&head, back, older, &variables);
                self.sites[sites..]
                    .iter_mut()
                    .for_each(|site| site.counters.extend(counter.map(|it| it.any)));
                break;
            }
        }
        let exits = std::mem::replace(&mut frame.waiting, earlier);
        let (mut left, mut others) = (exits.len(), Vec::new());
        for (position, mut state) in exits {
            // What held in the last iteration says nothing that a later launch could use.
            let own = state.facts.split_off(head.facts.len().min(state.facts.len()));
            if let (Some(Counter { any, last: Some(last) }), [_], Some(1)) =
                (counter, &own[..], period)
            {
                self.leave_at(&mut state, &variables, [any, last]);
            }
            let terms = &mut self.world.terms;
            state.facts.extend(&others);
            left -= 1;
            if left > 0 {
                let source = match source_of_test(terms, &own) {
                    Source::Lost(loss) => {
                        let solved =
                            own.iter().map(|&it| terms.rebuild(it, &mut FxHashMap::default()));
                        let solved = Vec::from_iter(solved);
                        let follows_input = source_of_test(terms, &solved).is_from_outside();
                        if follows_input { Source::Derived(loss) } else { Source::Lost(loss) }
                    }
                    source => source,
                };
                let is_taken = terms.unknown(Type::I1, source);
                state.facts.push(is_taken);
                others.push(terms.not(is_taken));
            }
            self.arrive(frame, position, state);
        }
        Ok(())
    }

    /// Gives the variables the values that they have where the counter `any` is `last`.
    fn leave_at(&mut self, state: &mut State, variables: &Variables, [any, last]: [Term; 2]) {
        let mut done = FxHashMap::from_iter([(any, last)]);
        for &(base, at) in variables.keys() {
            if let Some(value) = self.world.object_mut(state, base).cells.get_mut(&at) {
                *value = self.world.terms.rebuild(*value, &mut done);
            }
        }
    }

    /// The state after each of `count` iterations from `head`, for as long as one goes on.
    fn passes(
        &mut self,
        frame: &mut Frame<'_, 't>,
        header: usize,
        end: usize,
        head: &State,
        count: usize,
    ) -> Result<Vec<State>, Stop> {
        let mut backs: Vec<State> = Vec::new();
        frame.waiting.clear();
        while backs.len() < count {
            frame.waiting.insert(header, backs.last().unwrap_or(head).clone());
            self.iterate(frame, header, end)?;
            let Some(back) = frame.waiting.remove(&header) else { break };
            backs.push(back);
        }
        Ok(backs)
    }

    /// The old and the new value of each cell that has another.
    fn changes(&self, head: &State, back: &State) -> Vec<(Term, Term)> {
        let mut changes = Vec::new();
        for base in differing(head, back) {
            let (old, new) = (self.world.object(head, base), self.world.object(back, base));
            let pairs = old.cells.iter().filter_map(|(at, &old)| Some((old, *new.cells.get(at)?)));
            changes.extend(pairs.filter(|(old, new)| old != new));
        }
        changes
    }

    /// Whether values have changed places, as the buffers of a stencil or their indices do.
    fn takes_turns(&self, head: &State, back: &State, older: Term) -> bool {
        let (terms, changes) = (&self.world.terms, self.changes(head, back));
        changes.iter().any(|&(old, new)| match terms.ty(old) {
            Type::Ptr => terms.split(old).0 != terms.split(new).0 && terms.predates(new, older),
            _ => {
                terms.bits(old).is_some() && terms.bits(new) == Some(0)
                    || changes.contains(&(new, old))
                    || terms.bits(old) == Some(0) && terms.bits(new) == Some(1)
            }
        })
    }

    /// Makes `head` cover `back`, and says whether that changed it.
    fn widen(
        &mut self,
        head: &mut State,
        back: &State,
        older: Term,
        variables: &mut Variables,
    ) -> bool {
        let mut has_changed = false;
        // An object that an iteration makes is another in the next.
        let lasts = |base: &Term| self.world.terms.predates(*base, older);
        for base in Vec::from_iter(differing(head, back).into_iter().filter(lasts)) {
            let (old, new) = (self.world.object(head, base), self.world.object(back, base));
            let mut object = Object::clone(&old);
            for at in BTreeSet::from_iter(old.cells.keys().chain(new.cells.keys()).copied()) {
                let (before, after) = (old.cells.get(&at).copied(), new.cells.get(&at).copied());
                if before == after {
                    continue;
                }
                let widened = self.widen_cell(&old, (base, at), after, variables);
                [before, after].iter().flatten().for_each(|&value| {
                    let stays = widened.is_some_and(|it| {
                        self.world.terms.split(it).0 == self.world.terms.split(value).0
                    });
                    if !stays {
                        self.world.expose(back, value);
                    }
                });
                match widened {
                    Some(value) => object.cells.insert(at, value),
                    None => object.cells.remove(&at),
                };
            }
            let dropped = old
                .cells
                .iter()
                .chain(&new.cells)
                .filter(|cell| !object.cells.contains_key(cell.0));
            let dropped = Vec::from_iter(dropped.map(|(_, &value)| value));
            let elements = (self.world.elements(back, base, dropped.iter().copied()))
                .and(Elements::of_rest(old.rest))
                .and(Elements::of_rest(new.rest));
            let sources = dropped.iter().map(|&value| self.world.source_as_contents(value));
            let source = sources.fold(self.world.source_of_rest(new.rest), Source::join);
            let is_covered = match old.rest {
                Rest::Unknown(memory) => {
                    memory >= older && self.world.terms.source(memory).rank() >= source.rank()
                }
                Rest::Unset | Rest::Filled(_) | Rest::Initializer => false,
            };
            let is_same =
                old.rest == new.rest && new.cells.keys().all(|at| object.cells.contains_key(at));
            match old.rest {
                _ if is_same => {}
                Rest::Unknown(memory) if is_covered => {
                    self.world
                        .summaries
                        .entry(memory)
                        .and_modify(|it| *it = it.clone().and(elements));
                }
                _ => {
                    let source = self.world.written_over(source, old.rest);
                    object.rest = self.world.summarized_rest(source, elements);
                }
            }
            if old.freed != new.freed
                && old.freed.is_none_or(|it| self.world.terms.predates(it, older))
            {
                let is_certain = new.freed.is_some_and(|it| self.world.terms.bits(it) == Some(1));
                object.freed = if is_certain {
                    new.freed
                } else {
                    Some(self.world.terms.lost(Type::I1, Gap::Loop))
                };
            }
            object.passings.extend(&new.passings);
            object.is_registered |= new.is_registered;
            object.is_newer_than_kernels &= new.is_newer_than_kernels;
            if object != *old {
                head.objects.insert(base, Arc::new(object));
                has_changed = true;
            }
        }
        if head.outside != back.outside && head.outside < older {
            head.outside =
                self.world.terms.unknown(Type::I8, self.world.terms.source(back.outside));
            has_changed = true;
        }
        back.passed.iter().for_each(|&value| self.world.expose(back, value));
        has_changed |= back.is_deferred && !std::mem::replace(&mut head.is_deferred, true);
        has_changed |= !back.launched.is_subset(&head.launched);
        Arc::make_mut(&mut head.launched).extend(back.launched.iter());
        has_changed
    }

    /// A value for the cell that covers what it holds in `old` and `after`. `None` drops it.
    fn widen_cell(
        &mut self,
        old: &Object,
        key: (Term, i64),
        after: Option<Term>,
        variables: &mut Variables,
    ) -> Option<Term> {
        let (after, known) = (after?, variables.get(&key).copied());
        let terms = &mut self.world.terms;
        let ty = terms.ty(after);
        let before = match old.cells.get(&key.1) {
            Some(&before) => Some(before).filter(|&it| terms.ty(it) == ty)?,
            // The cells of an array that is being filled are not followed one by one.
            None if old.rest != Rest::Unset
                || self.world.allocations.contains_key(&key.0) && !old.cells.is_empty() =>
            {
                return None;
            }
            None => after,
        };
        let offsets = (ty == Type::Ptr).then(|| terms.distances(before, after)).flatten();
        if known.is_some_and(|known| known.unknown == before || offsets.is_some()) {
            return Some(before);
        }
        let first = offsets.map_or(before, |[first, _]| first);
        let unknown = terms.lost(terms.ty(first), Gap::Loop);
        variables.insert(key, Variable { first, unknown });
        Some(offsets.map_or(unknown, |_| terms.offset(terms.split(before).0, unknown)))
    }

    /// Defines the variables that have a closed form. Gives the loop's counter if it takes each value
    /// that the loop's test allows.
    fn solve(
        &mut self,
        head: &State,
        back: &State,
        older: Term,
        variables: &Variables,
    ) -> Option<Counter> {
        let (mut moving, mut others) = (Vec::new(), Vec::new());
        for (&(base, at), &Variable { first, unknown }) in variables {
            let Some(mut next) = self.world.object(back, base).cells.get(&at).copied() else {
                continue;
            };
            let terms = &mut self.world.terms;
            if terms.ty(next) != terms.ty(unknown) {
                next = terms.distance(next);
            }
            if let Some(step) =
                step(terms, next, unknown, older).filter(|_| terms.ty(unknown).is_integer())
            {
                moving.push((Variable { first, unknown }, step, is_signed(terms, next)));
            } else if let Some(choice) = choice(terms, next, unknown, first, older) {
                terms.definitions.insert(unknown, choice);
            } else if terms.ty(unknown).is_integer() {
                others.push(unknown);
            }
        }
        let terms = &mut self.world.terms;
        let is_wide = moving.iter().all(|(variable, ..)| terms.ty(variable.unknown) == Type::I64);
        let is_bound = |&fact: &Term| {
            let fact = if let Node::Not(inner) = *terms.node(fact) { inner } else { fact };
            let is_order =
                matches!(terms.node(fact), Node::Compare(op, ..) if *op != Comparison::Eq);
            let leaves = terms.leaves([fact]);
            is_order && moving.iter().any(|(variable, ..)| leaves.contains(&variable.unknown))
        };
        let tests = &back.facts[head.facts.len().min(back.facts.len())..];
        let is_bounded = tests.iter().any(is_bound);
        // The loop goes on until a file ends, so it counts what comes from outside.
        let reads_to_end = !is_bounded
            && terms
                .leaves(tests.iter().copied())
                .iter()
                .any(|&it| !terms.predates(it, older) && terms.source(it).is_from_outside());
        let loss = terms.loss(Gap::Loop);
        let source = if reads_to_end { Source::Derived(loss) } else { Source::Lost(loss) };
        for unknown in others.into_iter().filter(|_| reads_to_end) {
            let count = terms.unknown(terms.ty(unknown), source);
            terms.definitions.insert(unknown, count);
        }
        let counter = terms.unknown(if is_wide { Type::I64 } else { Type::I32 }, source);
        terms.confine(counter, 0, if is_wide { 1 << 40 } else { i64::MAX });
        for &(Variable { first, unknown }, step, is_signed) in &moving {
            let [add, multiply] = if is_signed { [SAdd, SMul] } else { [Add, Mul] };
            let count = terms.cast(Cast::Unsigned, counter, terms.ty(unknown));
            let distance = terms.binary(multiply, count, step);
            let value = terms.binary(add, first, distance);
            terms.definitions.insert(unknown, value);
        }
        let last =
            trips(terms, tests, &moving, older).filter(|it| terms.ty(*it) == terms.ty(counter));
        is_bounded.then_some(Counter { any: counter, last })
    }
}

/// How often a loop goes round whose only test is `i < n`, where `i` grows by a constant.
fn trips(
    terms: &mut Terms,
    tests: &[Term],
    moving: &[(Variable, Term, bool)],
    older: Term,
) -> Option<Term> {
    let &[test] = tests else { return None };
    let Node::Compare(op @ (Comparison::SLt | Comparison::SLe), index, limit) = *terms.node(test)
    else {
        return None;
    };
    let &(Variable { first, .. }, step, _) =
        moving.iter().find(|it| it.0.unknown == index && it.2)?;
    let size = terms.signed(step).filter(|&size| size > 0 && terms.predates(limit, older))?;
    let slack = size - i64::from(op == Comparison::SLt);
    let [zero, slack] = [0, slack].map(|it| terms.constant(terms.ty(index), it.cast_unsigned()));
    let distance = terms.binary(SSub, limit, first);
    let padded = terms.binary(SAdd, distance, slack);
    let (count, goes_round) = (terms.binary(SDiv, padded, step), terms.compare(op, first, limit));
    Some(terms.select(goes_round, count, zero))
}

fn is_signed(terms: &Terms, sum: Term) -> bool {
    matches!(terms.node(sum), Node::Binary(SAdd | SSub, ..))
}

/// What is added to `variable` to give `next`, if that is the same in every iteration.
fn step(terms: &mut Terms, next: Term, variable: Term, older: Term) -> Option<Term> {
    match *terms.node(next) {
        _ if next == variable => Some(terms.constant(terms.ty(next), 0)),
        Node::Binary(op @ (Add | SAdd | Sub | SSub), a, b) if terms.predates(b, older) => {
            let inner = step(terms, a, variable, older)?;
            Some(terms.binary(op, inner, b))
        }
        Node::Binary(op @ (Add | SAdd), a, b) if terms.predates(a, older) => {
            let inner = step(terms, b, variable, older)?;
            Some(terms.binary(op, inner, a))
        }
        _ => None,
    }
}

/// The values of a variable that an iteration keeps or sets anew, as the loop over a program's
/// options does: to an input, or to something that the loop does not change.
fn choice(terms: &mut Terms, next: Term, variable: Term, first: Term, older: Term) -> Option<Term> {
    let (mut open, mut values, mut chooser) = (vec![next], BTreeSet::new(), Source::Open);
    while let Some(term) = open.pop() {
        match *terms.node(term) {
            _ if term == variable => {}
            Node::Select(condition, a, b) if !terms.predates(term, older) => {
                chooser = chooser.join(source_of_test(terms, &[condition]));
                open.extend([a, b]);
            }
            _ if terms.predates(term, older) => _ = values.insert(term),
            _ => {
                let input = terms.unconverted(term);
                let is_free = chooser == Source::Open && terms.is_leaf(input);
                terms
                    .leaves([input])
                    .iter()
                    .any(|&it| terms.source(it).is_from_outside())
                    .then_some(())?;
                let source = if is_free {
                    terms.source(input)
                } else {
                    Source::Derived(terms.loss(Gap::Loop))
                };
                let value = terms.unknown(terms.ty(variable), source);
                let has_default = source == Source::Open
                    && terms.bits(first).is_some()
                    && terms.ty(first).is_integer();
                let is_set = terms.unknown(Type::I1, source);
                return Some(if has_default { terms.select(is_set, value, first) } else { value });
            }
        }
    }
    Some(values.into_iter().fold(first, |others, value| {
        let is_set = terms.unknown(Type::I1, chooser);
        terms.select(is_set, value, others)
    }))
}

/// The origin of whether `conditions` hold in some iteration. An input among them can make it so.
fn source_of_test(terms: &Terms, conditions: &[Term]) -> Source {
    let sources = terms.leaves(conditions.iter().copied()).into_iter().map(|it| terms.source(it));
    match sources.filter(|it| it.is_from_outside()).min_by_key(|it| it.rank()) {
        Some(Source::Open) => Source::Open,
        Some(_) => Source::Derived(terms.loss(Gap::Loop)),
        None => Source::Lost(terms.loss(Gap::Loop)),
    }
}
