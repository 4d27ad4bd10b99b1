//! What a load returns.
//!
//! An object's contents are an unknown function of the offset, a *version*, with the thread's own
//! later writes laid over it. A barrier starts a new version of each shared object that is written.
//!
//! All threads that see an object share its versions, which is sound if there is no race. Two
//! threads that read one byte at one version are in the same phase or in different groups, so a
//! write that could make their values differ races with one of them. The first race of an
//! execution happens while the model is still right, so the race obligations do find it.

use std::rc::Rc;

use kp_ir::{ImageQuery, Space, Type};

use super::object::{ObjectId, Source};
use super::pointer::Objects;
use super::recorder::Recorder;
use super::state::{Ordered, State};
use super::word::{Pointer, Val, Word};
use crate::term::{self, Cond, Interval, Level, Map, Rewriter, Role, Set, Symbol, Table, Term};

/// Contents with more writes than this are forgotten.
const MAX_WRITES: usize = 2048;
/// The most writes that one load chooses between.
const MAX_CHOICES: usize = 32;
const MAX_TABLE_BYTES: u64 = 1 << 20;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Contents {
    version: Version,
    writes: Rc<Vec<Write>>,
}

/// Number zero is the contents at the launch.
#[derive(Clone, Default, PartialEq)]
struct Version {
    number: u32,
    counters: Vec<Term>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Write {
    guard: Cond,
    /// The offset is `base + shift`, so that neighbouring cells compare at once.
    base: Term,
    shift: i128,
    data: Data,
}

#[derive(Clone, PartialEq)]
pub(super) enum Data {
    Value(Val, u64),
    Fill { byte: Term, bytes: Term },
    Copy { object: ObjectId, contents: Contents, offset: Term, bytes: Term },
    Unknown { bytes: Term },
}

/// What the walk has learned of memory, on all paths.
#[derive(Default)]
pub(super) struct History {
    /// The shared objects that the walk has seen written.
    pub written: Set<ObjectId>,
    /// Every write, in order, from which a loop learns what it changes.
    pub log: Vec<ObjectId>,
    pub loaded: Set<ObjectId>,
    /// Loaded as if never written, at a point where another thread's write would have mattered.
    presumed_unwritten: Set<ObjectId>,
    /// Not known to be written when some barrier was walked, so their contents were kept.
    kept_at_barrier: Set<ObjectId>,
    versions: u32,
    functions: Map<(ObjectId, u32, u64), Symbol>,
    tables: Map<(ObjectId, u64), Symbol>,
    pub image_queries: Map<ImageQuery, Symbol>,
}

impl History {
    pub fn new(written: Set<ObjectId>) -> Self {
        Self { written, ..Self::default() }
    }

    pub fn note_barrier(&mut self, objects: usize) {
        self.kept_at_barrier
            .extend((0..objects).map(ObjectId).filter(|object| !self.written.contains(object)));
    }

    pub fn has_stale_loads(&self) -> bool {
        !self.presumed_unwritten.is_disjoint(&self.written)
    }
}

impl Contents {
    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Copies of copies are not followed, since their nesting can grow exponentially.
    pub fn has_copies(&self) -> bool {
        self.writes.iter().any(|write| matches!(&write.data, Data::Copy { contents, .. } if !contents.writes.is_empty()))
    }

    pub fn rewrite(&self, rewriter: &mut Rewriter) -> Self {
        let counters =
            self.version.counters.iter().map(|&counter| rewriter.term(counter)).collect();
        let writes = self.writes.iter().map(|write| {
            let data = match &write.data {
                Data::Value(value, size) => Data::Value(value.rewrite(rewriter), *size),
                Data::Fill { byte, bytes } => {
                    Data::Fill { byte: rewriter.term(*byte), bytes: rewriter.term(*bytes) }
                }
                Data::Copy { object, contents, offset, bytes } => Data::Copy {
                    object: *object,
                    contents: contents.rewrite(rewriter),
                    offset: rewriter.term(*offset),
                    bytes: rewriter.term(*bytes),
                },
                Data::Unknown { bytes } => Data::Unknown { bytes: rewriter.term(*bytes) },
            };
            let (base, shift) = rewriter.term(write.base).split_constant();
            Write { guard: rewriter.cond(write.guard), base, shift: write.shift + shift, data }
        });
        Self {
            version: Version { number: self.version.number, counters },
            writes: Rc::new(writes.collect()),
        }
    }
}

impl Data {
    fn bytes(&self) -> Term {
        match *self {
            Self::Value(_, size) => size.into(),
            Self::Fill { bytes, .. } | Self::Copy { bytes, .. } | Self::Unknown { bytes } => bytes,
        }
    }
}

fn integer_of_size(size: u64) -> Type {
    [Type::I8, Type::I16, Type::I32, Type::I64][size.ilog2() as usize]
}

/// The contents of the objects, as the thread on the present path sees them.
pub(super) struct Memory<'w, 'a> {
    pub recorder: &'w Recorder<'a>,
    pub objects: &'w mut Objects<'a>,
    pub history: &'w mut History,
    pub contents: &'w mut Map<ObjectId, Contents>,
}

impl Memory<'_, '_> {
    fn fresh_contents(&mut self) -> Contents {
        self.history.versions += 1;
        Contents {
            version: Version { number: self.history.versions, counters: self.recorder.counters() },
            writes: Rc::default(),
        }
    }

    /// The object may now hold anything.
    pub(super) fn forget(&mut self, object: ObjectId) {
        let contents = self.fresh_contents();
        self.contents.insert(object, contents);
    }

    pub(super) fn note_write(&mut self, object: ObjectId) {
        term::charge(2 * size_of::<Write>());
        self.history.log.push(object);
        if self.objects[object].space != Space::Private {
            self.history.written.insert(object);
        }
    }

    pub(super) fn write(&mut self, object: ObjectId, guard: Cond, offset: Term, data: Data) {
        self.note_write(object);
        let (base, shift) = offset.split_constant();
        let writes = Rc::make_mut(&mut self.contents.entry(object).or_default().writes);
        writes.push(Write { guard, base, shift, data });
        if writes.len() > MAX_WRITES {
            self.forget(object);
        }
    }

    pub(super) fn join(&mut self, conds: &[Cond], states: &[&State]) -> Map<ObjectId, Contents> {
        let mut objects: Vec<ObjectId> =
            states.iter().flat_map(|state| state.memory.keys().copied()).collect();
        objects.sort_unstable();
        objects.dedup();
        let join = |object| {
            let all: Vec<Contents> =
                states.iter().map(|s| s.memory.get(&object).cloned().unwrap_or_default()).collect();
            if all.iter().any(|contents| contents.version != all[0].version) {
                return (object, self.fresh_contents());
            }
            if all.iter().all(|contents| Rc::ptr_eq(&contents.writes, &all[0].writes)) {
                return (object, all[0].clone());
            }
            let agree = |index: &usize| {
                all.iter().all(|each| each.writes.get(*index) == all[0].writes.get(*index))
            };
            let shared = (0..all[0].writes.len()).take_while(agree).count();
            let mut writes = all[0].writes[..shared].to_vec();
            for (&cond, each) in conds.iter().zip(&all) {
                writes.extend(
                    each.writes[shared..]
                        .iter()
                        .map(|write| Write { guard: cond & write.guard, ..write.clone() }),
                );
            }
            if writes.len() > MAX_WRITES {
                return (object, self.fresh_contents());
            }
            term::charge(size_of_val(&writes[shared..]));
            (object, Contents { version: all[0].version.clone(), writes: Rc::new(writes) })
        };
        objects.into_iter().map(join).collect()
    }

    /// The object as this thread sees it now; `None` if other threads may be changing it.
    pub(super) fn contents(&mut self, object: ObjectId) -> Option<Contents> {
        if self.objects[object].space != Space::Private {
            let is_undisturbed = self.recorder.strategy.presume_race_freedom
                && self.recorder.subject.semantics.lockstep.is_none();
            self.history.loaded.insert(object);
            let is_written = self.history.written.contains(&object);
            if self.history.kept_at_barrier.contains(&object) || !(is_undisturbed || is_written) {
                self.history.presumed_unwritten.insert(object);
            }
            (is_undisturbed || !is_written).then_some(())?;
        }
        Some(self.contents.get(&object).cloned().unwrap_or_default())
    }

    /// True if the object is not known to be written, which the caller may then rely on.
    pub(super) fn presume_unwritten(&mut self, object: ObjectId) -> bool {
        !self.history.written.contains(&object) && {
            self.history.loaded.insert(object);
            self.history.presumed_unwritten.insert(object);
            true
        }
    }

    pub(super) fn load(&mut self, object: ObjectId, offset: Term, ty: Type) -> Val {
        match self.contents(object) {
            Some(contents) => self.look_up(object, &contents, offset, ty),
            None => self.unknown_contents(object, offset, ty),
        }
    }

    /// What the object holds at the launch.
    pub(super) fn initial(&mut self, object: ObjectId, offset: Term, ty: Type) -> Val {
        self.version_at(object, &Version::default(), offset, ty)
    }

    /// The threads that agree on what a load from the object returns.
    fn agreement(&self, object: ObjectId) -> Level {
        let level = self.objects[object].level();
        match self.history.written.contains(&object) {
            _ if object <= ObjectId::UNKNOWN => Level::Thread,
            true if !self.recorder.strategy.presume_race_freedom => Level::Thread,
            true if self.recorder.subject.semantics.only_intra_group => level.max(Level::Group),
            _ => level,
        }
    }

    /// Threads that execute one load together and use one address still get one value.
    fn unknown_contents(&mut self, object: ObjectId, offset: Term, ty: Type) -> Val {
        let contents = self.fresh_contents();
        self.look_up(object, &contents, offset, ty)
    }

    fn look_up(&mut self, object: ObjectId, contents: &Contents, offset: Term, ty: Type) -> Val {
        let size = ty.size(self.recorder.subject.module.target.pointer_bits);
        let (base, shift) = offset.split_constant();
        let mut choices = Vec::new();
        let mut writes = contents.writes.iter().rev();
        let last = loop {
            let Some(write) = writes.next() else {
                break self.version_at(object, &contents.version, offset, ty);
            };
            if let Data::Value(_, other) = write.data
                && write.base == base
                && (shift >= write.shift + i128::from(other)
                    || write.shift >= shift + i128::from(size))
            {
                continue;
            }
            let (at, bytes) = (offset - write.base - write.shift, write.data.bytes());
            let overlaps = at.below(bytes) & (at + size).at_least(1);
            if write.guard & overlaps == Cond::FALSE {
                continue;
            }
            let is_whole = overlaps == at.at_least(0) & (at + size).at_most(bytes);
            let is_plain = at.as_constant().is_some();
            let value = match &write.data {
                _ if !is_whole && is_plain && size > 1 => {
                    break self.in_halves(object, contents, offset, ty);
                }
                _ if !is_whole || choices.len() >= MAX_CHOICES || (ty.is_float() && !is_plain) => {
                    None
                }
                Data::Value(value, other) if *other == size => {
                    Some(self.objects.convert(*value, ty))
                }
                Data::Value(value, _) => at.as_constant().map(|at| {
                    let bits = self
                        .objects
                        .convert(*value, Type::I64)
                        .word()
                        .term
                        .quotient(1i128 << (8 * at));
                    self.objects.convert(Val::Word(Word::from(bits).settle(ty)), ty)
                }),
                Data::Fill { byte, .. } => Some(self.objects.convert(
                    Val::Word((*byte * ((u64::MAX / 255) >> (64 - 8 * size))).into()),
                    ty,
                )),
                Data::Copy { object, contents, offset, .. } => {
                    Some(self.look_up(*object, contents, *offset + at, ty))
                }
                Data::Unknown { .. } => None,
            };
            match (write.guard & overlaps, value) {
                (Cond::TRUE, Some(value)) => break value,
                (cond, Some(value)) => choices.push((cond, value)),
                (_, None) => break self.unknown_contents(object, offset, ty),
            }
        };
        choices.into_iter().rfold(last, |rest, (cond, value)| Val::choose(cond, value, rest))
    }

    fn in_halves(&mut self, object: ObjectId, contents: &Contents, offset: Term, ty: Type) -> Val {
        let half = ty.size(self.recorder.subject.module.target.pointer_bits) / 2;
        let half_type = integer_of_size(half);
        let [low, high] =
            [offset, offset + half].map(|at| self.look_up(object, contents, at, half_type).word());
        let bits = low.read(half_type, false).term + high.term * (1i128 << (8 * half));
        self.objects.convert(Val::Word(bits.into()), ty)
    }

    fn version_at(&mut self, id: ObjectId, version: &Version, offset: Term, ty: Type) -> Val {
        let size = ty.size(self.recorder.subject.module.target.pointer_bits);
        let level = self.agreement(id);
        let object = &self.objects[id];
        let range = Interval::of_type(integer_of_size(size), object.scalar.signed);
        let symbol =
            *self.history.functions.entry((id, version.number, size)).or_insert_with(|| {
                let is_shared = object.space != Space::Private && id > ObjectId::UNKNOWN;
                let role = if is_shared {
                    Role::Contents {
                        object: id.0,
                        size: size as u8,
                        is_initial: version.number == 0,
                    }
                } else {
                    Role::Opaque
                };
                Symbol::new(&object.name, range, level, role)
            });
        let unknown = symbol.apply(&[&[offset], &version.counters[..]].concat());
        let unknown = self.objects.convert(Val::Word(unknown.into()), ty);
        if version.number == 0 {
            self.known_contents(id, offset, ty, unknown).unwrap_or(unknown)
        } else {
            unknown
        }
    }

    /// Reads an initialiser or a given buffer. Outside it, the result is `unknown`.
    fn known_contents(
        &mut self,
        id: ObjectId,
        offset: Term,
        ty: Type,
        unknown: Val,
    ) -> Option<Val> {
        let size = ty.size(self.recorder.subject.module.target.pointer_bits);
        let object = &self.objects[id];
        let (bytes, length) = (object.known.clone()?, object.size.bytes()?);
        let range = Interval::of_type(integer_of_size(size), object.scalar.signed);
        let read = |at: u64| {
            let bits = (0..size).rev().fold(0, |high, byte| {
                high << 8 | bytes.get((at + byte) as usize).map_or(0, |&b| i128::from(b))
            });
            if bits > range.high { bits - range.count() } else { bits }
        };
        let inside = offset.at_least(0) & (offset + size).at_most(length);
        if !object.pointers.is_empty() {
            let mut value = unknown;
            for pointer in object.pointers.clone().into_iter().filter(|_| ty == Type::Ptr) {
                let target = Pointer::to(
                    self.objects.object(Source::Global(pointer.target)),
                    i128::from(pointer.offset),
                );
                value = Val::choose(offset.equals(pointer.at), Val::Pointer(target), value);
            }
            return Some(value);
        }
        let known = match offset.as_constant() {
            Some(at) => (inside == Cond::TRUE).then(|| Term::from(read(at as u64)))?,
            None if length > MAX_TABLE_BYTES
                || length < size
                || offset.modulo(size) != Term::ZERO =>
            {
                return None;
            }
            None => {
                let table = self.history.tables.entry((id, size)).or_insert_with(|| {
                    let values: Vec<i128> =
                        (0..length / size).map(|index| read(index * size)).collect();
                    let range = values
                        .iter()
                        .map(|&value| Interval::point(value))
                        .reduce(Interval::hull)
                        .unwrap_or(range);
                    Symbol::new(
                        &object.name,
                        range,
                        Level::Launch,
                        Role::Table(Rc::new(Table { values })),
                    )
                });
                table.apply(&[offset.quotient(size)])
            }
        };
        let known = self.objects.convert(Val::Word(known.into()), ty);
        Some(Val::choose(inside, known, unknown))
    }

    /// What other threads wrote before a barrier is visible after it.
    pub fn forget_ordered(&mut self, which: Ordered) {
        self.history.note_barrier(self.objects.all.len());
        let mut written: Vec<ObjectId> = self.history.written.iter().copied().collect();
        written.retain(|&object| {
            which == Ordered::Launch
                || self.objects.ordering_of(object).in_warp() == which.in_warp()
        });
        written.sort_unstable();
        written.into_iter().for_each(|object| self.forget(object));
    }
}
