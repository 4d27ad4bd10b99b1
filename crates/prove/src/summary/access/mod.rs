//! Loads, stores, copies and atomics: what they record, and what they do to memory.

mod image;
mod strings;
pub mod trust;
mod validity;

use kp_ir::{AtomicOp, BinaryOp, Scope, Space, Type};

use super::memory::History;
use super::memory::{Contents, Data, Memory};
use super::object::ObjectId;
use super::pointer::Objects;
use super::recorder::Recorder;
use super::state::Ordered;
use super::state::State;
use super::word::{Pointer, Val, Word};
use super::{Access, AccessKind, AccessPhases, Requirement, Site, Ticket};
use crate::requires::definition::inputs_in;
use crate::requires::extent::Touch;
use crate::term::{Cond, Interval, Level, Term, Uses};

/// No buffer is larger than this, so an offset beyond it counts as an overflow. That is what keeps
/// a 64-bit index from wrapping.
pub const ADDRESSABLE: Interval = Interval { low: -(1 << 52), high: 1 << 52 };

/// Some bytes behind a pointer.
#[derive(Clone, Copy)]
pub struct Region {
    pub pointer: Pointer,
    pub bytes: u64,
    /// The access happens only if this holds.
    pub guard: Cond,
}

impl Region {
    pub fn at(pointer: Pointer, bytes: u64) -> Self {
        Self { pointer, bytes, guard: Cond::TRUE }
    }
}

/// Records what the thread reads and writes, and carries that out on its view of memory.
pub struct Accesses<'w, 'a> {
    pub recorder: &'w mut Recorder<'a>,
    pub objects: &'w mut Objects<'a>,
    pub history: &'w mut History,
    pub state: &'w mut State,
}

impl<'a> Accesses<'_, 'a> {
    pub fn memory(&mut self) -> Memory<'_, 'a> {
        let Self { recorder, objects, history, state } = self;
        Memory { recorder, objects, history, contents: &mut state.memory }
    }

    /// Records an access to each object that the pointer can name, and that it must be in bounds.
    pub fn access(
        &mut self,
        region: Region,
        kind: AccessKind,
        values: &[Term],
        copy: Option<&Site>,
    ) {
        self.recorder.steers = true;
        let Word { term: offset, range } =
            self.recorder.read(region.pointer.offset, self.recorder.subject.address_type(), true);
        for (cond, id) in self.objects.targets(region.pointer) {
            self.require_live(id, region.guard & cond);
            let (object, guard) = (&self.objects[id], region.guard & cond);
            if self.recorder.leaves_to_runs(object.space) {
                // The runs cover each byte of a copy or a fill, if they get its length.
                self.recorder.step(guard, vec![offset], kind == AccessKind::Read);
                continue;
            }
            let is_shared = object.space != Space::Private
                && id != ObjectId::NULL
                && self.recorder.probing == 0;
            if object.has_lost_size {
                self.recorder.require(!guard, Requirement::Sized(object.name.clone()));
            }
            let size = self.recorder.summary.inputs.length(object.size);
            let (name, is_from_outside) = (object.name.clone(), object.is_sized_by_caller());
            if let Some(size) = size {
                let ends = [offset.at_least(0), (offset + region.bytes).at_most(size)];
                let inside = if ends == [Cond::TRUE; 2] {
                    Cond::TRUE
                } else {
                    self.untrusted(id, offset, ends)
                };
                self.recorder.require(guard.implies(inside), Requirement::InBounds(name));
            } else if id != ObjectId::UNKNOWN {
                self.untrusted(id, offset, [Cond::TRUE; 2]);
                self.require_no_wrap_back(guard, offset, name);
                let is_addressable = guard.implies(offset.lies_in(ADDRESSABLE));
                match self.recorder.subject.sizes.checks_overflow {
                    _ if range.within(ADDRESSABLE) => {}
                    true => self.recorder.learn(is_addressable),
                    false => self.recorder.assume_no_overflow(is_addressable),
                }
            }
            if is_from_outside && id != ObjectId::UNKNOWN {
                self.touch(id, guard, offset, region.bytes);
            }
            if is_shared {
                let access = self.plain_access(id, guard, kind, offset, region.bytes);
                self.recorder.summary.accesses.push(Access {
                    values: values.to_vec(),
                    copy: copy.cloned(),
                    ..access
                });
            }
        }
    }

    /// A caller cannot make room for an index that has wrapped around to far below zero. Sizes
    /// with no upper bound are left out here, unless they may be large.
    fn require_no_wrap_back(&mut self, guard: Cond, offset: Term, name: String) {
        let Recorder { subject, summary, .. } = &*self.recorder;
        let counts = |exact: Term| {
            let mut inputs =
                inputs_in(summary, exact).into_iter().map(|at| &summary.inputs.free[at]);
            !exact.uses().any(Uses::OPAQUE)
                && (subject.semantics.large || inputs.all(|it| !it.reading.is_unbounded))
        };
        let factors =
            offset.sum().parts.iter().flat_map(|part| part.0.factors()).collect::<Vec<_>>();
        let wraps = factors.into_iter().filter_map(|it| it.unwrapped()).filter(|it| counts(it.0));
        let fits = Cond::all(wraps.map(|(exact, range)| exact.at_most(range.high)));
        if subject.sizes.checks_overflow {
            let is_near = offset.at_least(-i128::from(kp_exec::OPEN_LEAD));
            self.recorder.require(guard.implies(fits | is_near), Requirement::InBounds(name));
        }
    }

    /// Notes an access that the caller must make the object long enough for.
    fn touch(&mut self, object: ObjectId, guard: Cond, offset: Term, bytes: u64) {
        if self.recorder.probing == 0 {
            let site = self.recorder.site();
            let site = Site { path: site.path & guard, ..site };
            self.recorder.summary.touches.push(Touch { site, object, offset, bytes });
        }
    }

    pub fn plain_access(
        &mut self,
        object: ObjectId,
        guard: Cond,
        kind: AccessKind,
        offset: Term,
        bytes: u64,
    ) -> Access {
        let site = self.recorder.site();
        let ordering = self.objects.ordering_of(object);
        let [warp, group, launch] = [ordering.in_warp(), ordering, Ordered::Launch]
            .map(|which| self.state.phases[which as usize].clone());
        let pending = self.state.pending_copies.iter().map(|copy| copy.key().0).collect();
        let (site, phases) =
            (Site { path: site.path & guard, ..site }, AccessPhases { warp, group, launch });
        Access {
            site,
            object,
            kind,
            offset,
            bytes,
            values: Vec::new(),
            phases,
            copy: None,
            pending,
            progress: self.state.pipeline.progress(self.recorder.copies),
            lasts: false,
        }
    }

    pub fn load_through(&mut self, pointer: Pointer, ty: Type) -> Val {
        let offset = self.recorder.offset_of(pointer);
        let values: Vec<_> = self
            .objects
            .targets(pointer)
            .into_iter()
            .map(|(cond, id)| {
                match self.recorder.leaves_to_runs(self.objects[id].space)
                    && self.objects[id].space == Space::Local
                {
                    true => (
                        cond,
                        self.recorder.arbitrary(
                            "what a pipeline's shared memory holds",
                            ty,
                            Level::Thread,
                        ),
                    ),
                    false => (cond, self.memory().load(id, offset, ty)),
                }
            })
            .collect();
        Val::first_of(values.into_iter())
            .unwrap_or_else(|| self.recorder.arbitrary("a load", ty, Level::Thread))
    }

    pub fn run_load(
        &mut self,
        pointer: Pointer,
        types: &[Type],
        ghost: bool,
        steers: bool,
    ) -> Vec<Val> {
        if steers {
            let targets = self.objects.targets(pointer);
            let memory = &self.state.memory;
            self.recorder.summary.steers_by_own_writes |=
                targets.iter().any(|(_, id)| memory.get(id).is_some_and(Contents::has_writes));
        }
        self.recorder.steers = true;
        let size = types[0].size(self.recorder.subject.module.target.pointer_bits);
        if !ghost {
            self.access(
                Region::at(pointer, size * types.len() as u64),
                AccessKind::Read,
                &[],
                None,
            );
        }
        types
            .iter()
            .zip(0..)
            .map(|(&ty, index)| {
                self.load_through(pointer.moved(Term::from(index * size).into()), ty)
            })
            .collect()
    }

    pub fn write_through(&mut self, pointer: Pointer, data: &Data) {
        self.recorder.steers = true;
        let offset = self.recorder.offset_of(pointer);
        for (cond, object) in self.objects.targets(pointer) {
            self.memory().write(object, cond, offset, data.clone());
        }
    }

    pub fn run_store(&mut self, pointer: Pointer, values: &[Val], ty: Type) -> Vec<Val> {
        let size = ty.size(self.recorder.subject.module.target.pointer_bits);
        let bits: Vec<Term> = values
            .iter()
            .map(|&value| self.objects.convert(value, Type::I64).word().term)
            .collect();
        self.access(
            Region::at(pointer, size * values.len() as u64),
            AccessKind::Write,
            &bits,
            None,
        );
        for (&value, index) in values.iter().zip(0..) {
            self.write_through(
                pointer.moved(Term::from(index * size).into()),
                &Data::Value(value, size),
            );
        }
        Vec::new()
    }

    pub fn run_copy(&mut self, to: Pointer, from: Pointer, bytes: Word) -> Vec<Val> {
        let bytes = self.recorder.read(bytes, Type::I64, false);
        let (index, guard) = self.recorder.any_below(bytes);
        let byte = self.load_through(from.moved(index), Type::I8).word().term;
        self.access(
            Region { pointer: from.moved(index), bytes: 1, guard },
            AccessKind::Read,
            &[],
            None,
        );
        self.access(
            Region { pointer: to.moved(index), bytes: 1, guard },
            AccessKind::Write,
            &[byte],
            None,
        );
        let (offset, bytes) = (self.recorder.offset_of(from), bytes.term);
        let source = match self.objects.targets(from)[..] {
            [(_, object)] if !self.recorder.leaves_to_runs(self.objects[object].space) => self
                .memory()
                .contents(object)
                .filter(|contents| !contents.has_copies())
                .map(|contents| (object, contents)),
            _ => None,
        };
        let data = source.map_or(Data::Unknown { bytes }, |(object, contents)| Data::Copy {
            object,
            contents,
            offset,
            bytes,
        });
        self.write_through(to, &data);
        Vec::new()
    }

    pub fn run_fill(&mut self, to: Pointer, byte: Word, bytes: Word) -> Vec<Val> {
        let (byte, bytes) =
            (byte.read(Type::I8, false).term, self.recorder.read(bytes, Type::I64, false));
        let (index, guard) = self.recorder.any_below(bytes);
        self.access(
            Region { pointer: to.moved(index), bytes: 1, guard },
            AccessKind::Write,
            &[byte],
            None,
        );
        self.write_through(to, &Data::Fill { byte, bytes: bytes.term });
        Vec::new()
    }

    pub fn run_atomic(
        &mut self,
        op: AtomicOp,
        scope: Scope,
        pointer: Pointer,
        ty: Type,
        operand: Option<Val>,
    ) -> Val {
        let (size, writes) =
            (ty.size(self.recorder.subject.module.target.pointer_bits), op != AtomicOp::Load);
        let first = self.recorder.summary.accesses.len();
        self.access(Region::at(pointer, size), AccessKind::Atomic { scope, writes }, &[], None);
        if writes {
            self.write_through(pointer, &Data::Unknown { bytes: size.into() });
        }
        let old = self.recorder.arbitrary("an atomic's result", ty, Level::Thread);
        let step = match (op, operand.map(Val::word)) {
            (AtomicOp::Update(BinaryOp::Add | BinaryOp::SAdd), Some(step)) => {
                Some(step.read(ty, false).term)
            }
            // This wraps only from its operand, so with all ones it is a plain increment.
            (AtomicOp::WrappingIncrement, Some(limit))
                if limit.read(ty, true).term == Term::from(-1) =>
            {
                Some(Term::ONE)
            }
            _ => None,
        };
        if let Some(step) = step {
            for access in first..self.recorder.summary.accesses.len() {
                let Access { object, offset, .. } = self.recorder.summary.accesses[access];
                let initial = self.memory().initial(object, offset, ty).word().read(ty, true).term;
                let ticket = Ticket { access, value: old.word().term, step, initial };
                self.recorder.summary.tickets.push(ticket);
            }
        }
        old
    }
}
