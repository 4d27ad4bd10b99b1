//! Loads, stores, copies and fills.

use std::sync::Arc;

use kp_ir::{Comparison, Type};

use super::{Elements, Object, Rest, State, World};
use crate::origin::{Gap, Source};
use crate::term::{Node, Term};

/// An access through a choice of pointers is a choice of accesses, down to this depth.
const MAX_CHOICES: u32 = 4;
/// A load from a table of at most this many cells, at an index that is not known, is a choice.
const MAX_TABLE: usize = 32;
/// The most bytes in one scalar.
const MAX_CELL: i64 = 8;
/// Longer stretches of an object's rest are not made into cells.
const MAX_SPELLED_BYTES: u64 = 2048;

impl World {
    fn end(&self, start: i64, value: Term) -> i64 {
        start.saturating_add_unsigned(self.terms.size(self.terms.ty(value)))
    }

    /// The cells that share a byte with a range.
    pub(super) fn touching(&self, object: &Object, at: i64, bytes: u64) -> Vec<(i64, Term)> {
        let near =
            object.cells.range(at.saturating_sub(MAX_CELL)..at.saturating_add_unsigned(bytes));
        let cells = near.map(|(&start, &value)| (start, value));
        cells.filter(|&(start, value)| self.end(start, value) > at).collect()
    }

    /// An object as the host finds it, which does not know what kernels do.
    fn seen_by_host(&mut self, state: &mut State, base: Term) -> Arc<Object> {
        let object = self.object(state, base);
        let kernel = match object.passings.first() {
            Some(passing) => Some(passing.kernel),
            None => {
                state.launched.first().copied().filter(|_| self.device_variables.contains(&base))
            }
        };
        let Some(kernel) = kernel else { return object };
        let rest = self.unknown_rest(Source::Lost(self.terms.loss(Gap::Kernel(kernel))));
        object.cells.values().for_each(|&value| self.expose(state, value));
        Arc::new(Object { rest, ..Object::default() })
    }

    fn rest_at(&mut self, rest: Rest, pointer: Term, ty: Type) -> Option<Term> {
        match rest {
            Rest::Unset => None,
            Rest::Filled(byte) => Some(self.terms.constant(ty, u64::from_le_bytes([byte; 8]))),
            Rest::Initializer => Some(self.terms.lost(ty, Gap::Memory)),
            Rest::Unknown(memory) => Some(self.terms.make(Node::Read(memory, pointer), ty)),
        }
    }

    /// Scalars that cover `bytes` bytes from `at` on, by their offsets from there. What nothing
    /// wrote is left out.
    fn pieces(&mut self, object: &Object, base: Term, at: i64, bytes: u64) -> Vec<(u64, Term)> {
        let (mut pieces, mut next, end) = (Vec::new(), at, at.saturating_add_unsigned(bytes));
        let mut cells = self.touching(object, at, bytes).into_iter().peekable();
        while next < end {
            let cell = cells.peek().copied().filter(|cell| cell.0 <= next);
            let stop = end.min(match cell {
                Some((start, value)) => self.end(start, value),
                None => cells.peek().map_or(end, |cell| cell.0),
            });
            let size = match cell {
                Some((start, value)) if start == next && stop == self.end(start, value) => {
                    pieces.push((next.abs_diff(at), value));
                    stop - next
                }
                None if object.rest == Rest::Unset => stop - next,
                _ => {
                    let size: i64 = 1 << (stop - next).ilog2().min(next.trailing_zeros()).min(3);
                    let (ty, pointer) =
                        (Type::integer(8 << size.ilog2()), self.terms.offset_by(base, next));
                    let piece = match cell {
                        Some((start, value)) => {
                            Some(self.terms.part(value, next.abs_diff(start), ty))
                        }
                        None => self.rest_at(object.rest, pointer, ty),
                    };
                    pieces.extend(piece.map(|piece| (next.abs_diff(at), piece)));
                    size
                }
            };
            next += size;
            cells.next_if(|_| cell.is_some_and(|(start, value)| self.end(start, value) <= next));
        }
        pieces
    }

    /// `None` if nothing has written it.
    pub(super) fn value_at(
        &mut self,
        object: &Object,
        base: Term,
        at: i64,
        ty: Type,
    ) -> Option<Term> {
        let bytes = self.terms.size(ty);
        match self.touching(object, at, bytes)[..] {
            [] => {
                let pointer = self.terms.offset_by(base, at);
                self.rest_at(object.rest, pointer, ty)
            }
            [(start, value)]
                if start <= at && at.saturating_add_unsigned(bytes) <= self.end(start, value) =>
            {
                Some(self.terms.part(value, at.abs_diff(start), ty))
            }
            _ => {
                let pieces = self.pieces(object, base, at, bytes);
                Some(self.terms.joined(pieces, ty))
            }
        }
    }

    /// The condition and the two pointers, if `pointer` is a choice.
    pub fn choice(&mut self, pointer: Term) -> Option<(Term, [Term; 2])> {
        let Node::Select(condition, a, b) = *self.terms.node(self.terms.split(pointer).0) else {
            return None;
        };
        let bytes = self.terms.distance(pointer);
        Some((condition, [a, b].map(|base| self.terms.offset(base, bytes))))
    }

    pub fn load(&mut self, state: &mut State, pointer: Term, ty: Type) -> Term {
        self.load_within(state, pointer, ty, MAX_CHOICES)
    }

    fn load_within(&mut self, state: &mut State, pointer: Term, ty: Type, choices: u32) -> Term {
        if let Some((condition, sides)) = self.choice(pointer).filter(|_| choices > 0) {
            // The program does not load through a null pointer.
            let is_real = |side: &Term| self.terms.bits(self.terms.split(*side).0).is_none();
            let [a, b] =
                sides.map(|side| Some(side).filter(is_real).or(sides.into_iter().find(is_real)));
            let [a, b] =
                [a, b].map(|it| self.load_within(state, it.unwrap_or(sides[0]), ty, choices - 1));
            return self.terms.select(condition, a, b);
        }
        let (base, at) = self.terms.split(pointer);
        if !self.is_resolved(base) {
            self.expose(state, base);
        }
        let object = self.seen_by_host(state, base);
        let value = match at {
            Some(at) => self.value_at(&object, base, at, ty),
            None if object.cells.is_empty() => self.rest_at(object.rest, pointer, ty),
            None => self.table_entry(&object, pointer, ty).or_else(|| {
                object.cells.values().for_each(|&value| self.expose(state, value));
                let elements = self.elements_of_object(state, base, &object);
                let rest = self.summarized_rest(self.source_of_contents(&object), elements);
                self.rest_at(rest, pointer, ty)
            }),
        };
        value.unwrap_or_else(|| self.terms.lost(ty, Gap::Memory))
    }

    /// A load at an offset that is not known, from a small object that is all cells of its type.
    fn table_entry(&mut self, object: &Object, pointer: Term, ty: Type) -> Option<Term> {
        let size = self
            .allocations
            .get(&self.terms.split(pointer).0)
            .and_then(|it| self.terms.bits(it.bytes));
        let is_full = size == Some(object.cells.len() as u64 * self.terms.size(ty));
        let is_table = (object.rest == Rest::Unset || is_full)
            && object.cells.len() <= MAX_TABLE
            && object.cells.values().all(|&value| self.terms.ty(value) == ty);
        let (offset, mut cells) = (self.terms.distance(pointer), object.cells.iter().rev());
        let last = *cells.next().filter(|_| is_table)?.1;
        Some(cells.fold(last, |later, (&at, &value)| {
            let at = self.terms.constant(Type::I64, at.cast_unsigned());
            let is_here = self.terms.compare(Comparison::Eq, offset, at);
            self.terms.select(is_here, value, later)
        }))
    }

    /// The scalars in the `bytes` bytes at `pointer`, by their offsets from it.
    pub fn read(&mut self, state: &mut State, pointer: Term, bytes: u64) -> Vec<(u64, Term)> {
        let (base, at) = self.terms.split(pointer);
        if let (Some(at), None) = (at, self.choice(pointer)) {
            let object = self.seen_by_host(state, base);
            return self.pieces(&object, base, at, bytes);
        }
        let ty = if bytes.is_multiple_of(8) {
            Type::I64
        } else {
            Type::integer(8 << bytes.trailing_zeros())
        };
        let piece = |at: u64| {
            let pointer = self.terms.offset_by(pointer, at.cast_signed());
            (at, self.load(state, pointer, ty))
        };
        (0..bytes.min(MAX_SPELLED_BYTES)).step_by(ty.size(64) as usize).map(piece).collect()
    }

    /// Writes `bytes` bytes. Those outside the `parts` are padding, or were never set.
    pub fn write(&mut self, state: &mut State, pointer: Term, bytes: u64, parts: &[(u64, Term)]) {
        self.write_within(state, pointer, bytes, parts, MAX_CHOICES);
    }

    fn write_within(
        &mut self,
        state: &mut State,
        pointer: Term,
        bytes: u64,
        parts: &[(u64, Term)],
        choices: u32,
    ) {
        if let Some((condition, sides)) = self.choice(pointer).filter(|_| choices > 0) {
            let mut other = state.clone();
            self.write_within(state, sides[0], bytes, parts, choices - 1);
            self.write_within(&mut other, sides[1], bytes, parts, choices - 1);
            return self.merge_memory(state, &other, condition);
        }
        let (base, at) = self.terms.split(pointer);
        if self.terms.bits(base).is_some() {
            return;
        }
        if at.is_none() || self.is_exposed(base) {
            parts.iter().for_each(|&(_, part)| self.expose(state, part));
        }
        let is_float = parts.iter().all(|part| self.terms.ty(part.1).is_float());
        self.forget_aliases(state, base, is_float);
        let Some(at) = at else {
            let sources = parts.iter().map(|part| self.source_as_contents(part.1));
            let source = sources.fold(Source::Fixed, Source::join);
            let elements = self.elements(state, base, parts.iter().map(|part| part.1));
            return self.blur_with(state, pointer, source, elements);
        };
        let end = at.saturating_add_unsigned(bytes);
        let old = self.object(state, base);
        let (overwritten, mut kept) = (self.touching(&old, at, bytes), Vec::new());
        for &(start, value) in &overwritten {
            for (from, to) in [(start, at), (end, self.end(start, value))] {
                let pieces = self.pieces(&old, base, from, (to - from).max(0).cast_unsigned());
                kept.extend(pieces.into_iter().map(|(at, piece)| (from + at.cast_signed(), piece)));
            }
        }
        drop(old);
        let cells = &mut self.object_mut(state, base).cells;
        overwritten.iter().for_each(|(start, _)| _ = cells.remove(start));
        cells.extend(parts.iter().map(|&(offset, part)| (at.wrapping_add_unsigned(offset), part)));
        cells.extend(kept);
    }

    pub fn store(&mut self, state: &mut State, pointer: Term, value: Term) {
        self.write(state, pointer, self.terms.size(self.terms.ty(value)), &[(0, value)]);
    }

    /// Whether `bytes` bytes at `pointer` are all of an allocation.
    fn is_whole(&self, pointer: Term, bytes: Term) -> bool {
        self.allocations.get(&pointer).is_some_and(|allocation| {
            let [all, given] = [allocation.bytes, bytes].map(|it| self.terms.factors(it));
            all.0 <= given.0 && all.1 == given.1
        })
    }

    /// `memmove` of an `I64` number of bytes.
    pub fn copy(&mut self, state: &mut State, to: Term, from: Term, bytes: Term) {
        self.copy_within(state, [to, from], bytes, MAX_CHOICES);
    }

    fn copy_within(&mut self, state: &mut State, ends: [Term; 2], bytes: Term, choices: u32) {
        let choice = (0..2).find_map(|end| Some((end, self.choice(ends[end])?)));
        if let Some((end, (condition, sides))) = choice.filter(|_| choices > 0) {
            let [a, b] = sides.map(|side| if end == 0 { [side, ends[1]] } else { [ends[0], side] });
            // The program does not copy through a null pointer.
            let [is_a_null, is_b_null] =
                sides.map(|it| self.terms.bits(self.terms.split(it).0).is_some());
            if is_a_null || is_b_null {
                return self.copy_within(state, if is_a_null { b } else { a }, bytes, choices - 1);
            }
            let mut other = state.clone();
            self.copy_within(state, a, bytes, choices - 1);
            self.copy_within(&mut other, b, bytes, choices - 1);
            return self.merge_memory(state, &other, condition);
        }
        let [to, from] = ends;
        if self.choice(from).is_some() {
            self.expose_contents(state, from);
            return self.forget(state, to, None, Source::Lost(self.terms.loss(Gap::Memory)));
        }
        let (base, at) = self.terms.split(from);
        let (source, count) = (self.seen_by_host(state, base), self.terms.bits(bytes));
        let is_spelled = |count: &u64| {
            *count <= MAX_SPELLED_BYTES
                || at.is_some() && source.rest == Rest::Unset && !source.cells.is_empty()
        };
        if self.is_whole(to, bytes)
            && at == Some(0)
            && self.is_resolved(base)
            && count.is_none_or(|it| it > MAX_SPELLED_BYTES || source.cells.is_empty())
        {
            self.replace(state, to, source.rest);
            self.object_mut(state, to).cells.clone_from(&source.cells);
        } else if let Some(count) = count.filter(is_spelled) {
            let parts = self.read(state, from, count);
            if self.is_whole(to, bytes) {
                self.replace(state, to, Rest::Unset);
            }
            self.write(state, to, count, &parts);
        } else {
            self.expose_contents(state, from);
            let origin = self.source_of_contents(&source).join(self.terms.source(base));
            if self.is_whole(to, bytes) {
                self.replace(state, to, Rest::Unset);
            }
            let elements = self.elements_of_object(state, base, &source);
            match self.terms.split(to).0 {
                target if self.allocations.contains_key(&target) => {
                    self.forget_aliases(state, target, false);
                    self.blur_with(state, to, origin, elements);
                }
                _ => self.forget(state, to, None, origin),
            }
        }
    }

    /// `memset` of an `I64` number of bytes.
    pub fn fill(&mut self, state: &mut State, to: Term, byte: Term, bytes: Term) {
        match (self.terms.bits(byte).map(|byte| Rest::Filled(byte as u8)), self.terms.bits(bytes)) {
            (Some(rest), _) if self.is_whole(to, bytes) => self.replace(state, to, rest),
            (Some(rest), Some(count @ ..=MAX_SPELLED_BYTES)) => {
                let at = self.terms.split(to).1.unwrap_or(0);
                let parts = self.pieces(&Object { rest, ..Object::default() }, to, at, count);
                self.write(state, to, count, &parts);
            }
            _ => self.forget(state, to, None, Source::Lost(self.terms.loss(Gap::Memory))),
        }
    }

    /// Writes an `I64` number of bytes that come from outside.
    pub fn receive(&mut self, state: &mut State, to: Term, bytes: Term) {
        if let Some((condition, sides)) = self.choice(to) {
            let mut other = state.clone();
            self.receive(state, sides[0], bytes);
            self.receive(&mut other, sides[1], bytes);
            return self.merge_memory(state, &other, condition);
        }
        if self.is_whole(to, bytes) {
            self.replace(state, to, Rest::Unset);
        }
        self.forget(state, to, self.terms.bits(bytes), Source::Open);
    }

    /// Overwrites a whole object.
    fn replace(&mut self, state: &mut State, base: Term, rest: Rest) {
        self.forget_aliases(state, base, false);
        let object = self.object_mut(state, base);
        (object.rest, object.is_newer_than_kernels) = (rest, self.device_variables.contains(&base));
        object.cells.clear();
        object.passings.clear();
    }

    /// The effect of code that writes values of this origin at `pointer`: `extent` bytes, or else
    /// anywhere in its object.
    pub fn forget(
        &mut self,
        state: &mut State,
        pointer: Term,
        extent: Option<u64>,
        source: Source,
    ) {
        if let Some((_, sides)) = self.choice(pointer) {
            return sides.into_iter().for_each(|side| self.forget(state, side, None, source));
        }
        let (base, at) = self.terms.split(pointer);
        let is_kept = self.read_only.contains(&base) || self.command_line_behind(base).is_some();
        if is_kept || self.terms.bits(base).is_some() {
            return;
        }
        match (at, extent) {
            (Some(at), Some(bytes @ ..=MAX_SPELLED_BYTES)) => {
                let old = self.touching(&self.object(state, base), at, bytes);
                old.into_iter().for_each(|(_, value)| self.expose(state, value));
                let new = Object { rest: self.unknown_rest(source), ..Object::default() };
                let parts = self.pieces(&new, base, at, bytes);
                self.write(state, pointer, bytes, &parts);
            }
            _ => {
                self.forget_aliases(state, base, false);
                self.blur(state, pointer, source);
            }
        }
    }

    /// Some bytes of an object have got values of this origin, and it is not known which.
    pub(super) fn blur(&mut self, state: &mut State, pointer: Term, source: Source) {
        self.blur_with(state, pointer, source, Elements::unknown());
    }

    /// Likewise, where the new values are among `elements`.
    fn blur_with(&mut self, state: &mut State, pointer: Term, source: Source, elements: Elements) {
        let (base, _) = self.terms.split(pointer);
        let (from, to) = self.spans.get(&pointer).copied().unwrap_or((i64::MIN, i64::MAX));
        let old = self.object(state, base);
        let mut source = self.written_over(source, old.rest);
        for (_, &value) in old.cells.range(from..to) {
            source = source.join(self.source_as_contents(value));
            self.expose(state, value);
        }
        let elements = elements.and(self.elements_of_object(state, base, &old));
        let rest =
            if source == Source::Fixed { old.rest } else { self.summarized_rest(source, elements) };
        drop(old);
        let object = self.object_mut(state, base);
        object.cells.retain(|at, _| !(from..to).contains(at));
        object.rest = rest;
    }
}
