//! The meaning of each instruction for the summary.

use kp_ir::{AtomicOp, BinaryOp, ImageQuery, Inst, Op, Scope, Space, Type, Value};

use super::memory::Data;
use super::object::{ObjectId, Source};
use super::state::Ordered;
use super::walk::{Frame, Stop, Walker};
use super::word::{Pointer, Val, Word};
use super::{Access, AccessKind, AccessPhases, ClaimKind, Site, Ticket};
use crate::term::{Cond, Function, Interval, Level, Rewriter, Role, Symbol, Term};

/// The distance between the rows of an image. No two pixels with 32-bit coordinates share an offset.
const IMAGE_PITCH: i128 = 1 << 32;

/// No buffer is larger than this, so an offset beyond it counts as an overflow. That is what keeps
/// a 64-bit index from wrapping.
pub(super) const ADDRESSABLE: Interval = Interval { low: -(1 << 52), high: 1 << 52 };

/// Some bytes behind a pointer.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub pointer: Pointer,
    pub bytes: u64,
    /// The access happens only if this holds.
    pub guard: Cond,
}

impl Region {
    fn at(pointer: Pointer, bytes: u64) -> Self {
        Self { pointer, bytes, guard: Cond::TRUE }
    }
}

impl<'a> Walker<'a> {
    /// Returns false if no thread gets past the instruction.
    pub(super) fn run_inst(&mut self, frame: &mut Frame<'a>, inst: &Inst) -> Result<bool, Stop> {
        self.loc = inst.loc;
        self.steers = inst.results.iter().all(|&result| self.steering.contains(frame.id, result));
        let function = frame.function;
        let types: Vec<Type> =
            inst.results.iter().map(|&result| function.type_of(result)).collect();
        let operands = inst.op.operands();
        let args = self.values(frame, &operands);
        let ty = operands.first().map_or(Type::I64, |&first| function.type_of(first));
        let word = |index: usize| args[index].word();
        let terms = || args.iter().map(|arg| arg.word().term).collect::<Vec<_>>();
        let one = |word: Word| vec![Val::of(word, types[0])];
        let results = match &inst.op {
            Op::Unary(op, _) => one(Function::Unary(*op, ty).apply(&terms()).into()),
            Op::Binary(BinaryOp::And, ..) if ty == Type::I1 => {
                vec![Val::Bool(args[0].cond() & args[1].cond())]
            }
            Op::Binary(BinaryOp::Or, ..) if ty == Type::I1 => {
                vec![Val::Bool(args[0].cond() | args[1].cond())]
            }
            Op::Binary(op, ..) if ty == Type::I1 => {
                one(self.binary(*op, ty, word(0).read(ty, false), word(1).read(ty, false)))
            }
            Op::Binary(op, ..) => one(self.binary(*op, ty, word(0), word(1))),
            Op::Compare(op, ..) if ty == Type::Ptr => {
                vec![Val::Bool(self.compare_pointers(
                    *op,
                    self.pointer(args[0]),
                    self.pointer(args[1]),
                ))]
            }
            Op::Compare(op, ..) => vec![Val::Bool(self.compare(*op, ty, word(0), word(1)))],
            Op::Cast(op, _) => vec![self.cast(*op, ty, types[0], args[0])],
            Op::Select(..) => vec![Val::choose(args[0].cond(), args[1], args[2])],
            Op::Math(math, _) => one(Function::Math(*math, ty, types[0]).apply(&terms()).into()),
            Op::Query(query, dimension) => match self.summary.inputs.query(*query, *dimension) {
                Some(word) => one(word),
                None => vec![self.arbitrary("the size of shared memory", Type::I64, Level::Launch)],
            },
            Op::Uninitialized(name) => {
                self.arbitrary_results(&format!("uninitialised {name}"), &types)
            }
            Op::Offset(..) => {
                let bytes = self.read(word(1), self.address_type(), true);
                vec![Val::Pointer(self.pointer(args[0]).moved(bytes))]
            }
            Op::InSpace(space, _) => vec![Val::Bool(self.in_space(*space, self.pointer(args[0])))],
            Op::Load { .. }
                if frame.swap_seeds.contains(inst.results[0])
                    && !self.subject.semantics.same_value_writes_race =>
            {
                types
                    .iter()
                    .zip(0..)
                    .map(|(&ty, index)| {
                        let at = Term::from(index * ty.size(self.subject.module.pointer_bits));
                        self.run_atomic(
                            AtomicOp::Load,
                            Scope::Device,
                            self.pointer(args[0]).moved(at.into()),
                            ty,
                            None,
                        )
                    })
                    .collect()
            }
            Op::Load { ghost, .. } => self.run_load(self.pointer(args[0]), &types, *ghost),
            Op::Store { values, .. } => {
                self.run_store(self.pointer(args[0]), &args[1..], function.type_of(values[0]))
            }
            Op::Copy { .. } => self.run_copy(self.pointer(args[0]), self.pointer(args[1]), word(2)),
            Op::Fill { .. } => self.run_fill(self.pointer(args[0]), word(1), word(2)),
            Op::Atomic { op, scope, operands, .. } => {
                let ty = types.first().copied().unwrap_or_else(|| function.type_of(operands[0]));
                let old =
                    self.run_atomic(*op, *scope, self.pointer(args[0]), ty, args.get(1).copied());
                types.iter().map(|_| old).collect()
            }
            Op::CheckMember { bytes, size, member, .. } => {
                let at = self.read(word(0), Type::I64, true).term;
                self.claim(
                    at.at_least(0) & (at + *bytes).at_most(*size),
                    ClaimKind::InBounds(member.clone()),
                );
                Vec::new()
            }
            Op::Declare(slot) => {
                let object = self.object(Source::Slot(frame.id, *slot));
                self.note_write(object);
                self.forget(object);
                Vec::new()
            }
            // Fences only add order, so a proof that ignores them holds with them.
            Op::Release(_) | Op::Fence { .. } => Vec::new(),
            Op::Barrier { scope, .. } => self.run_barrier(*scope, word(0)),
            Op::WarpBarrier { fences, .. } => self.run_warp_barrier(word(0), *fences),
            Op::Collective { op, mask, .. } => {
                let (mask, operands) = args.split_at(usize::from(mask.is_some()));
                types
                    .iter()
                    .map(|&ty| {
                        self.run_collective(*op, mask.first().map(|mask| mask.word()), operands, ty)
                    })
                    .collect()
            }
            Op::AsyncCopy(copy) => one(self.start_copy(&args, copy.element_size)),
            Op::AsyncWait { .. } => self.await_copies(word(0), self.pointer(args[1])),
            Op::ImageRead { coordinates, sampler, .. } => {
                let is_exact = sampler.is_none() && function.type_of(coordinates[0]) == Type::I32;
                let at = is_exact.then(|| &args[1..]);
                self.access_image(self.pointer(args[0]), at, AccessKind::Read, Vec::new());
                self.sample(self.pointer(args[0]), &terms(), &types)
            }
            Op::ImageWrite { coordinates, .. } => {
                let (at, channels) = args[1..].split_at(coordinates.len());
                let channels = channels.iter().map(|channel| channel.word().term).collect();
                self.access_image(self.pointer(args[0]), Some(at), AccessKind::Write, channels);
                Vec::new()
            }
            Op::ImageQuery(query, _) => one(self.image_query(*query, self.pointer(args[0])).into()),
            Op::TextureRead(_) => {
                let args: Vec<Term> =
                    args.iter().map(|&arg| self.convert(arg, Type::I64).word().term).collect();
                types
                    .iter()
                    .map(|&ty| self.function_of("a texture", ty, Level::Launch, &args))
                    .collect()
            }
            Op::Call(callee, _) => match self.call(*callee, args)? {
                Some(results) => results,
                None => return Ok(false),
            },
            Op::Printf { .. } => {
                args.iter().for_each(|&arg| self.read_string(arg));
                self.arbitrary_results("printf", &types)
            }
            Op::Assert(_) if self.only_preamble => return Err(Stop::EndOfPreamble),
            Op::Assert(_) => {
                self.claim(args[0].cond(), ClaimKind::Assertion);
                Vec::new()
            }
            Op::Assume(_) => {
                self.assume(args[0].cond());
                Vec::new()
            }
            Op::Other(_) => vec![args[0].rewrite(&mut Rewriter::mirror(Level::Group, false))],
            Op::Unmodelled { what, has_effects } => {
                if *has_effects {
                    self.claim(Cond::FALSE, ClaimKind::Unmodelled(what.clone()));
                }
                self.arbitrary_results(what, &types)
            }
        };
        self.define(frame, &inst.results, results);
        Ok(true)
    }

    fn define(&mut self, frame: &mut Frame<'_>, names: &[Value], values: Vec<Val>) {
        for (&name, value) in names.iter().zip(values) {
            frame.values[name] = Some(self.limit_size(value, frame.function.type_of(name)));
        }
    }

    fn arbitrary_results(&mut self, name: &str, types: &[Type]) -> Vec<Val> {
        types.iter().map(|&ty| self.arbitrary(name, ty, Level::Thread)).collect()
    }

    /// A new unknown function, at these arguments.
    pub(super) fn function_of(&mut self, name: &str, ty: Type, level: Level, args: &[Term]) -> Val {
        let symbol = Symbol::new(name, Interval::of_type(ty, ty != Type::I1), level, Role::Opaque);
        self.convert(Val::of(symbol.apply(args).into(), ty), ty)
    }

    fn in_space(&mut self, space: Space, pointer: Pointer) -> Cond {
        let mut cases = Vec::new();
        for (cond, object) in self.targets(pointer) {
            let inside = match object {
                ObjectId::NULL | ObjectId::UNKNOWN => {
                    self.arbitrary("an address space", Type::I1, Level::Thread).cond()
                }
                _ => (self.summary.objects[object.0].space == space).into(),
            };
            cases.push(cond & inside);
        }
        Cond::any(cases)
    }

    /// Records an access to each object that the pointer can name, and that it must be in bounds.
    pub(super) fn access(
        &mut self,
        region: Region,
        kind: AccessKind,
        values: &[Term],
        copy: Option<&Site>,
    ) {
        self.steers = true;
        let Word { term: offset, range } =
            self.read(region.pointer.offset, self.address_type(), true);
        for (cond, id) in self.targets(region.pointer) {
            let (object, guard) = (&self.summary.objects[id.0], region.guard & cond);
            let is_shared =
                object.space != Space::Private && id != ObjectId::NULL && self.probing == 0;
            if let Some(size) = object.size {
                let inside = offset.at_least(0) & (offset + region.bytes).at_most(size);
                self.claim(guard.implies(inside), ClaimKind::InBounds(object.name.clone()));
            } else if id != ObjectId::UNKNOWN && !range.within(ADDRESSABLE) {
                self.assume_no_overflow(guard.implies(offset.lies_in(ADDRESSABLE)));
            }
            if is_shared {
                let access = self.plain_access(id, guard, kind, offset, region.bytes);
                self.summary.accesses.push(Access {
                    values: values.to_vec(),
                    copy: copy.cloned(),
                    ..access
                });
            }
        }
    }

    pub(super) fn ordering_of(&self, object: ObjectId) -> Ordered {
        match &self.summary.objects[object.0] {
            object if object.image.is_some() => Ordered::Image,
            object if object.space == Space::Local => Ordered::Local,
            _ => Ordered::Global,
        }
    }

    fn plain_access(
        &mut self,
        object: ObjectId,
        guard: Cond,
        kind: AccessKind,
        offset: Term,
        bytes: u64,
    ) -> Access {
        let site = self.site();
        let [warp, group, launch] = [Ordered::Warp, self.ordering_of(object), Ordered::Launch]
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
        }
    }

    pub(super) fn load_through(&mut self, pointer: Pointer, ty: Type) -> Val {
        let offset = self.offset_of(pointer);
        let values: Vec<_> = self
            .targets(pointer)
            .into_iter()
            .map(|(cond, id)| (cond, self.load(id, offset, ty)))
            .collect();
        Val::first_of(values.into_iter())
            .unwrap_or_else(|| self.arbitrary("a load", ty, Level::Thread))
    }

    fn run_load(&mut self, pointer: Pointer, types: &[Type], ghost: bool) -> Vec<Val> {
        self.steers = true;
        let size = types[0].size(self.subject.module.pointer_bits);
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

    fn write_through(&mut self, pointer: Pointer, data: &Data) {
        self.steers = true;
        let offset = self.offset_of(pointer);
        for (cond, object) in self.targets(pointer) {
            self.write(object, cond, offset, data.clone());
        }
    }

    fn run_store(&mut self, pointer: Pointer, values: &[Val], ty: Type) -> Vec<Val> {
        let size = ty.size(self.subject.module.pointer_bits);
        let bits: Vec<Term> =
            values.iter().map(|&value| self.convert(value, Type::I64).word().term).collect();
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

    /// Any one of `count` positions, and the condition that it is one of them. An access at that
    /// position stands for the accesses at all.
    pub(super) fn any_below(&mut self, count: Word) -> (Word, Cond) {
        let index = Symbol::new(
            "element",
            Interval::new(0, (count.range.high - 1).max(0)),
            Level::Thread,
            Role::Choice,
        )
        .apply(&self.counters());
        (index.into(), index.below(count.term))
    }

    fn run_copy(&mut self, to: Pointer, from: Pointer, bytes: Word) -> Vec<Val> {
        let bytes = self.read(bytes, Type::I64, false);
        let (index, guard) = self.any_below(bytes);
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
        let (offset, bytes) = (self.offset_of(from), bytes.term);
        let source = match self.targets(from)[..] {
            [(_, object)] => self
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

    fn run_fill(&mut self, to: Pointer, byte: Word, bytes: Word) -> Vec<Val> {
        let (byte, bytes) = (byte.read(Type::I8, false).term, self.read(bytes, Type::I64, false));
        let (index, guard) = self.any_below(bytes);
        self.access(
            Region { pointer: to.moved(index), bytes: 1, guard },
            AccessKind::Write,
            &[byte],
            None,
        );
        self.write_through(to, &Data::Fill { byte, bytes: bytes.term });
        Vec::new()
    }

    fn run_atomic(
        &mut self,
        op: AtomicOp,
        scope: Scope,
        pointer: Pointer,
        ty: Type,
        operand: Option<Val>,
    ) -> Val {
        let (size, writes) = (ty.size(self.subject.module.pointer_bits), op != AtomicOp::Load);
        let first = self.summary.accesses.len();
        self.access(Region::at(pointer, size), AccessKind::Atomic { scope, writes }, &[], None);
        if writes {
            self.write_through(pointer, &Data::Unknown { bytes: size.into() });
        }
        let old = self.arbitrary("an atomic's result", ty, Level::Thread);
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
            let accesses = first..self.summary.accesses.len();
            self.summary.tickets.extend(accesses.map(|access| Ticket {
                access,
                value: old.word().term,
                step,
            }));
        }
        old
    }

    /// A pointer that is printed may be a string, of any length.
    fn read_string(&mut self, argument: Val) {
        let Val::Pointer(pointer) = argument else { return };
        let (index, _) = self.any_below(Term::from(ADDRESSABLE.high).into());
        let offset = self.offset_of(pointer.moved(index));
        for (guard, id) in self.targets(pointer) {
            if self.probing == 0
                && id > ObjectId::UNKNOWN
                && self.summary.objects[id.0].space != Space::Private
            {
                let access = self.plain_access(id, guard, AccessKind::Read, offset, 1);
                self.summary.accesses.push(access);
            }
        }
    }

    /// Accesses one pixel: the one at these coordinates, or else any.
    fn access_image(
        &mut self,
        image: Pointer,
        at: Option<&[Val]>,
        kind: AccessKind,
        channels: Vec<Term>,
    ) {
        let coordinates: Vec<Term> = match at {
            Some(at) => at
                .iter()
                .map(|coordinate| self.read(coordinate.word(), Type::I32, true).term)
                .collect(),
            None => (0..3)
                .map(|_| self.arbitrary("a pixel", Type::I32, Level::Thread).word().term)
                .collect(),
        };
        let bytes = 4 * channels.len().max(4) as u64;
        let offset = coordinates
            .iter()
            .rfold(Term::ZERO, |outer, &coordinate| outer * IMAGE_PITCH + coordinate)
            * bytes;
        for (guard, id) in self.targets(image) {
            if kind.writes() {
                self.note_write(id);
            }
            let object = &self.summary.objects[id.0];
            if let Some(layout) = object.image.flatten().filter(|_| at.is_some()) {
                let extents = coordinates.iter().zip(layout.extent);
                let inside = Cond::all(
                    extents.map(|(x, extent)| x.at_least(0) & x.below(u64::from(extent))),
                );
                self.claim(guard.implies(inside), ClaimKind::InBounds(object.name.clone()));
            }
            if self.probing == 0 {
                let access = self.plain_access(id, guard, kind, offset, bytes);
                self.summary.accesses.push(Access { values: channels.clone(), ..access });
            }
        }
    }

    fn sample(&mut self, image: Pointer, operands: &[Term], types: &[Type]) -> Vec<Val> {
        let mut is_constant = true;
        for (_, id) in self.targets(image) {
            is_constant &= self.presume_unwritten(id);
        }
        let operands = [operands, &[image.object]].concat();
        let channel = |&ty| match is_constant {
            true => self.function_of("an image", ty, Level::Launch, &operands),
            false => self.arbitrary("an image", ty, Level::Thread),
        };
        types.iter().map(channel).collect()
    }

    fn image_query(&mut self, query: ImageQuery, image: Pointer) -> Term {
        let layout = match self.targets(image)[..] {
            [(_, object)] => self.summary.objects[object.0].image.flatten(),
            _ => None,
        };
        match (query, layout) {
            (ImageQuery::Width, Some(layout)) => u64::from(layout.extent[0]).into(),
            (ImageQuery::Height, Some(layout)) => u64::from(layout.extent[1]).into(),
            _ => {
                let range = Interval::new(1, i32::MAX.into());
                let declare =
                    || Symbol::new(format!("image {query:?}"), range, Level::Launch, Role::Opaque);
                self.memory
                    .image_queries
                    .entry(query)
                    .or_insert_with(declare)
                    .apply(&[image.object])
            }
        }
    }
}
