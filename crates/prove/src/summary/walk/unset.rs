//! Follows unset values through instructions and along edges, as the executor does.

use kp_ir::analysis::LoopId;
use kp_ir::{
    AtomicOp, BinaryOp, Collective, Edge, FENCE_LOCAL, Inst, Op, Scope, Space, Type, Value,
};
use kp_report::Defect;
use smallvec::SmallVec;

use super::{Frame, Walker};
use crate::summary::Site;
use crate::summary::access::ADDRESSABLE;
use crate::summary::marks::{Mark, Marks};
use crate::summary::object::{self, ObjectId};
use crate::summary::state::{Arrival, Path};
use crate::summary::unset::{Origin, Source, Span, Write};
use crate::summary::word::{Pointer, Val};
use crate::term::{Cond, Interval, Level, Rewriter, Role, Symbol, Term};

/// The bytes behind a pointer that one access covers.
#[derive(Clone, Copy)]
struct Extent {
    pointer: Pointer,
    bytes: Term,
    is_atomic: bool,
}

impl Extent {
    fn plain(pointer: Pointer, bytes: impl Into<Term>) -> Self {
        Self { pointer, bytes: bytes.into(), is_atomic: false }
    }

    /// The value of this number among those of `size` bytes.
    fn part(pointer: Pointer, number: usize, size: u64) -> Self {
        Self::plain(pointer.moved(Term::from(number as u64 * size).into()), size)
    }
}

impl Walker<'_> {
    fn tracks_unset(&self) -> bool {
        let subject = self.recorder.subject;
        self.recorder.probing == 0
            && subject.survey.suspects.exist
            && subject.checks.contains(Defect::Uninitialized)
    }

    fn unset(&self, frame: &Frame<'_>, value: Value) -> Cond {
        self.state.marks.get(Mark::Unset(frame.id, value))
    }

    /// It is a defect to get here with `unset` true.
    fn use_value(&mut self, unset: Cond) {
        if unset != Cond::FALSE {
            let site = self.recorder.site();
            self.recorder.summary.unset.uses.push((site, unset));
        }
    }

    pub(super) fn track_branch(&mut self, frame: &Frame<'_>, condition: Value) {
        if self.tracks_unset() {
            self.use_value(self.unset(frame, condition));
        }
    }

    /// To be called before the instruction takes effect.
    pub(super) fn track(&mut self, frame: &Frame<'_>, inst: &Inst, args: &[Val]) {
        if !self.tracks_unset() {
            return;
        }
        let (function, steers) = (frame.function, self.recorder.steers);
        let given: SmallVec<[Cond; 4]> =
            inst.op.operands().iter().map(|&operand| self.unset(frame, operand)).collect();
        let any = |some: &[Cond]| Cond::any(some.iter().copied());
        let bits = self.recorder.subject.module.target.pointer_bits;
        let size_of = |value: Value| function.type_of(value).size(bits);
        let result = match inst.op {
            Op::Uninitialized(_) => Cond::TRUE,
            Op::Select(..) => {
                let cond = args[0].cond();
                given[0]
                    | if given[1] == given[2] {
                        given[1]
                    } else {
                        (cond & given[1]) | (!cond & given[2])
                    }
            }
            // One operand may settle the result.
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, _)
                if function.type_of(a) == Type::I1 =>
            {
                let passes = |at: usize| {
                    given[at] | if op == BinaryOp::And { args[at].cond() } else { !args[at].cond() }
                };
                (given[0] & passes(1)) | (given[1] & passes(0))
            }
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Compare(..)
            | Op::Cast(..)
            | Op::Math(..)
            | Op::Query(..)
            | Op::Offset(..)
            | Op::InSpace(..)
            | Op::TextureRead(_)
            | Op::Other(_)
            | Op::Premise(_)
            | Op::Clock
            | Op::Exit
            | Op::Unmodelled { .. }
            | Op::Load { ghost: true, .. } => any(&given),
            Op::Load { ghost: false, .. } => {
                self.use_value(given[0]);
                for (number, &result) in inst.results.iter().enumerate() {
                    let part = Extent::part(self.objects.pointer(args[0]), number, size_of(result));
                    let unset = self.track_read(part, None);
                    self.state.marks.set(Mark::Unset(frame.id, result), unset);
                }
                self.recorder.steers = steers;
                return;
            }
            Op::Store { ref values, .. } => {
                self.use_value(given[0]);
                for (number, &unset) in given[1..].iter().enumerate() {
                    let part =
                        Extent::part(self.objects.pointer(args[0]), number, size_of(values[0]));
                    self.track_write(part, true, unset, None);
                }
                Cond::FALSE
            }
            Op::Atomic { op, ref operands, .. } => {
                self.use_value(given[0]);
                let size = inst.results.iter().chain(operands).next().map_or(0, |&it| size_of(it));
                let cell = Extent {
                    is_atomic: true,
                    ..Extent::plain(self.objects.pointer(args[0]), size)
                };
                let old =
                    if inst.results.is_empty() { Cond::FALSE } else { self.track_read(cell, None) };
                if op != AtomicOp::Load {
                    let replaces = matches!(op, AtomicOp::Store | AtomicOp::Exchange);
                    self.track_write(cell, replaces, any(&given[1..]), None);
                }
                old
            }
            Op::Fill { .. } => {
                self.use_value(given[0] | given[2]);
                let bytes = self.recorder.read(args[2].word(), Type::I64, false).term;
                self.track_write(
                    Extent::plain(self.objects.pointer(args[0]), bytes),
                    true,
                    given[1],
                    None,
                );
                Cond::FALSE
            }
            Op::Copy { .. } | Op::CpAsync { .. } => {
                self.use_value(any(&given));
                let read = self.recorder.read(args[2].word(), Type::I64, false).term;
                let written =
                    if let Op::CpAsync { bytes, .. } = inst.op { bytes.into() } else { read };
                self.track_copy(args, [written, read], true);
                Cond::FALSE
            }
            Op::AsyncCopy(ref copy) => {
                self.use_value(any(&given));
                let [count, to, from] =
                    [2, 3, 4].map(|at| args[at].word().read(Type::I64, false).term);
                let extents =
                    [to, from].map(|stride| ((count - 1) * stride + 1) * copy.element_size);
                self.track_copy(args, extents, to == Term::ONE);
                Cond::FALSE
            }
            Op::Collective { op, mask, .. } => {
                let (own, given) = given.split_at(usize::from(mask.is_some()));
                self.use_value(any(own));
                self.track_exchange(op, mask.map(|_| args[0]), &args[own.len()..], given)
            }
            Op::Tile(ref tile, _) => self.track_tile(tile, args, &given),
            Op::Call(callee, _) => {
                let params = self.recorder.subject.module.functions[callee].params();
                for (&param, &unset) in params.iter().zip(&given) {
                    self.state.marks.set(Mark::Unset(callee, param), unset);
                }
                return;
            }
            Op::Declare(slot) => {
                let object = self.objects.object(object::Source::Slot(frame.id, slot));
                self.track_declaration(object);
                Cond::FALSE
            }
            Op::Barrier { scope, flags } => {
                self.use_value(any(&given));
                if scope >= Scope::Group
                    && function.constant(flags).is_some_and(|it| it & FENCE_LOCAL != 0)
                {
                    let site = self.recorder.site();
                    self.recorder.summary.unset.fences.push(site);
                }
                Cond::FALSE
            }
            Op::CheckMember { .. }
            | Op::Release(_)
            | Op::WarpBarrier { .. }
            | Op::NamedBarrier { .. }
            | Op::Fence { .. }
            | Op::AsyncWait { .. }
            | Op::CpAsyncCommit
            | Op::Pipeline(..)
            | Op::CpAsyncWait(_)
            | Op::ImageRead { .. }
            | Op::ImageWrite { .. }
            | Op::ImageQuery(..)
            | Op::Printf { .. }
            | Op::Assert(_)
            | Op::Assume(_) => {
                self.use_value(any(&given));
                Cond::FALSE
            }
        };
        inst.results.iter().for_each(|&it| self.state.marks.set(Mark::Unset(frame.id, it), result));
        self.recorder.steers = steers;
    }

    pub(super) fn track_declaration(&mut self, object: ObjectId) {
        if self.tracks_unset() {
            let site = self.recorder.site();
            self.recorder.summary.unset.declarations.push((object, site));
        }
    }

    pub(super) fn source(
        &mut self,
        name: &str,
        site: Site,
        origin: Origin,
        position: Option<Term>,
    ) -> Cond {
        let symbol = Symbol::new(name, Interval::BIT, Level::Thread, Role::Opaque);
        self.recorder.summary.unset.sources.push(Source { symbol, site, origin });
        let args: Vec<Term> = self.recorder.counters().into_iter().chain(position).collect();
        symbol.apply(&args).at_least(1)
    }

    /// The site of an access that happens if `guard` holds, and its bytes.
    fn span(&mut self, extent: Extent, guard: Cond, object: ObjectId) -> (Site, Span) {
        self.recorder.steers = true;
        let (Extent { pointer, bytes, is_atomic }, site) = (extent, self.recorder.site());
        let span = Span { object, offset: self.recorder.offset_of(pointer), bytes, is_atomic };
        (Site { path: site.path & guard, ..site }, span)
    }

    fn is_variable(&self, object: ObjectId) -> bool {
        let space = self.objects[object].space;
        matches!(space, Space::Local | Space::Private) && !self.recorder.leaves_to_runs(space)
    }

    fn track_read(&mut self, extent: Extent, position: Option<Term>) -> Cond {
        let mut cases = Vec::new();
        for (guard, object) in self.objects.targets(extent.pointer) {
            if self.is_variable(object) {
                let (site, span) = self.span(extent, guard, object);
                let name = format!("what {} holds", self.objects[object].name);
                cases.push(
                    guard & self.source(&name, site, Origin::Read { span, position }, position),
                );
            }
        }
        Cond::any(cases)
    }

    fn track_write(&mut self, extent: Extent, replaces: bool, unset: Cond, position: Option<Term>) {
        for (guard, object) in self.objects.targets(extent.pointer) {
            if self.is_variable(object) {
                let (site, span) = self.span(extent, guard, object);
                let write = Write { site, span, replaces, unset, position };
                self.recorder.summary.unset.writes.push(write);
                continue;
            }
            // Padding may be copied to the result, so the first member speaks for such a struct.
            let used = position.map_or(unset, |position| {
                let at = match self.objects[object].may_have_padding {
                    true => Term::ZERO,
                    false => self.recorder.any_below(extent.bytes.into()).0.term,
                };
                Rewriter::replacing([(position, at)]).cond(unset)
            });
            self.use_value(guard & used);
        }
    }

    /// The first two operands are the destination and the source, which have these `bytes`.
    fn track_copy(&mut self, args: &[Val], bytes: [Term; 2], replaces: bool) {
        let [to, from] = [0, 1].map(|at| Extent::plain(self.objects.pointer(args[at]), bytes[at]));
        let range = Interval::new(0, ADDRESSABLE.high);
        let position = (bytes[0] == bytes[1])
            .then(|| Symbol::new("position", range, Level::Launch, Role::Choice).term());
        let unset = self.track_read(from, position);
        self.track_write(to, replaces, unset, position.filter(|_| unset != Cond::FALSE));
    }

    fn track_exchange(
        &mut self,
        op: Collective,
        mask: Option<Val>,
        args: &[Val],
        given: &[Cond],
    ) -> Cond {
        let (site, any) = (self.recorder.site(), Cond::any(given.iter().copied()));
        let name = "a value that threads exchange";
        match op {
            Collective::Shuffle => {
                let lane = args[1].word().read(Type::I32, false).term;
                let origin = match mask {
                    Some(mask) => {
                        self.synchronisation().shuffle_origin(mask.word(), lane, given[0])
                    }
                    None => Origin::Shuffle {
                        from: lane,
                        named: Cond::TRUE,
                        member: Cond::TRUE,
                        given: given[0],
                    },
                };
                given[1] | self.source(name, site, origin, None)
            }
            Collective::Agree => {
                self.use_value(any);
                Cond::FALSE
            }
            _ if any == Cond::FALSE => any,
            Collective::Ballot
            | Collective::ActiveMask
            | Collective::Match
            | Collective::Ldmatrix { .. }
            | Collective::Stmatrix { .. }
            | Collective::Mma(_)
            | Collective::Reduce(_)
            | Collective::InclusiveScan(_)
            | Collective::ExclusiveScan(_) => self.source(
                name,
                site,
                Origin::Mixture { in_warp: mask.is_some(), given: any },
                None,
            ),
        }
    }

    /// The marks with which the thread takes an edge. Those of values that are not used again stay.
    pub(super) fn marks_on(&self, frame: &Frame<'_>, edge: &Edge) -> Marks {
        let mut marks = self.state.marks.clone();
        if self.tracks_unset() {
            let suspects = &self.recorder.subject.survey.suspects;
            marks.retain(|mark| match mark {
                Mark::Unset(id, value) if id == frame.id => {
                    suspects.home(id, value).is_some_and(|home| frame.flow.dominates(home, edge.to))
                }
                Mark::Alive(_) | Mark::Unset(..) | Mark::UnsetResult(_) => true,
            });
            for (&param, &arg) in frame.function.blocks[edge.to].params.iter().zip(&edge.args) {
                marks.set(Mark::Unset(frame.id, param), self.unset(frame, arg));
            }
        }
        marks
    }

    pub(super) fn track_return(&mut self, frame: &Frame<'_>, values: &[Value]) {
        let unset: Vec<Cond> = values.iter().map(|&value| self.unset(frame, value)).collect();
        self.state.marks.retain(|mark| !matches!(mark, Mark::Unset(id, _) if id == frame.id));
        for (index, unset) in unset.into_iter().enumerate() {
            self.state.marks.set(Mark::UnsetResult(index), unset);
        }
    }

    /// To be called when a call has returned.
    pub(super) fn track_results(&mut self, frame: &Frame<'_>, results: &[Value]) {
        let marks = &mut self.state.marks;
        for (index, &result) in results.iter().enumerate() {
            marks.set(Mark::Unset(frame.id, result), marks.get(Mark::UnsetResult(index)));
            marks.set(Mark::UnsetResult(index), Cond::FALSE);
        }
    }

    /// Makes a source of each suspect that a loop carries, and returns those with their indices.
    pub(super) fn track_header(&mut self, frame: &Frame<'_>, id: LoopId) -> Vec<(Value, usize)> {
        let suspects = &self.recorder.subject.survey.suspects;
        let mut carried = Vec::new();
        for &param in &frame.function.blocks[frame.flow.loops[id].header].params {
            if self.tracks_unset() && suspects.contains(frame.id, param) {
                let origin = Origin::Carried { first: self.unset(frame, param), next: Cond::TRUE };
                let site = self.recorder.site();
                carried.push((param, self.recorder.summary.unset.sources.len()));
                let unset = self.source("a loop variable", site, origin, None);
                self.state.marks.set(Mark::Unset(frame.id, param), unset);
            }
        }
        carried
    }

    /// Completes those sources with the threads that come back to the header.
    pub(super) fn track_repeats(
        &mut self,
        frame: &Frame<'_>,
        carried: &[(Value, usize)],
        header: &Path,
        repeats: &[Arrival],
    ) {
        for &(param, index) in carried {
            if let Origin::Carried { next, .. } =
                &mut self.recorder.summary.unset.sources[index].origin
            {
                *next = Cond::any(repeats.iter().map(|Arrival { state, .. }| {
                    state.path.since(header.steps.len())
                        & state.marks.get(Mark::Unset(frame.id, param))
                }));
            }
        }
    }
}
