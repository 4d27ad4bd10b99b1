//! The meaning of each instruction for the summary.

use kp_ir::analysis::Poll;
use kp_ir::{AtomicOp, BinaryOp, Inst, Op, Scope, Type, Value};
use kp_report::Construct;
use smallvec::SmallVec;

use super::{Frame, Stop, Walker};
use crate::summary::object::Source;
use crate::summary::word::{Pointer, Val, Word};
use crate::summary::{AccessKind, Requirement};
use crate::term::{Cond, Function, Level, Rewriter, Term};

impl<'a> Walker<'a> {
    /// Returns false if no thread gets past the instruction.
    pub fn run_inst(&mut self, frame: &mut Frame<'a>, inst: &Inst) -> Result<bool, Stop> {
        self.recorder.loc = inst.loc;
        let subject = self.recorder.subject;
        let steers = |&result: &Value| subject.survey.steering.contains(frame.id, result);
        let steers_at_all = inst.results.iter().any(steers);
        self.recorder.steers = inst.results.iter().all(steers);
        self.recorder.addresses =
            inst.results.iter().any(|&it| subject.survey.addressing.contains(frame.id, it));
        let function = frame.function;
        let types: Vec<Type> =
            inst.results.iter().map(|&result| function.type_of(result)).collect();
        let operands = inst.op.operands();
        let args = self.values(frame, &operands);
        let ty = operands.first().map_or(Type::I64, |&first| function.type_of(first));
        let pointers = operands.iter().zip(&args).map(|(&operand, &arg)| {
            (function.type_of(operand) == Type::Ptr).then(|| self.objects.pointer(arg))
        });
        let pointers: SmallVec<[Option<Pointer>; 4]> = pointers.collect();
        let pointer = |index: usize| pointers[index].expect("valid IR has a pointer here");
        let word = |index: usize| args[index].word();
        let terms = || args.iter().map(|arg| arg.word().term).collect::<Vec<_>>();
        let one = |word: Word| vec![Val::of(word, types[0])];
        self.track(frame, inst, &args);
        if let Some(joined) = self.synchronisation().butterfly(&inst.op, &args, ty) {
            self.define(frame, &inst.results, vec![joined]);
            return Ok(true);
        }
        if let Op::Load { align, ghost: false, .. } | Op::Store { align, .. } = inst.op {
            self.accesses().require_aligned(pointer(0), align.into(), Cond::TRUE);
        }
        if matches!(
            inst.op,
            Op::Barrier { .. }
                | Op::WarpBarrier { .. }
                | Op::NamedBarrier { .. }
                | Op::Fence { .. }
                | Op::CpAsyncCommit
                | Op::CpAsyncWait(_)
        ) {
            self.recorder.step(Cond::TRUE, terms(), false);
        }
        let results = match &inst.op {
            Op::Unary(op, _) => one(Function::Unary(*op, ty).apply(&terms()).into()),
            Op::Binary(BinaryOp::And, ..) if ty == Type::I1 => {
                vec![Val::Bool(args[0].cond() & args[1].cond())]
            }
            Op::Binary(BinaryOp::Or, ..) if ty == Type::I1 => {
                vec![Val::Bool(args[0].cond() | args[1].cond())]
            }
            Op::Binary(op, ..) if ty == Type::I1 => one(self.arithmetic().binary(
                *op,
                ty,
                word(0).read(ty, false),
                word(1).read(ty, false),
            )),
            // An offset of 2^63 bytes is an overflow, not a way back into the buffer.
            Op::Binary(BinaryOp::Mul, ..)
                if ty == Type::I64
                    && word(0).fits(ty, true)
                    && frame.scaled_indices.contains(inst.results[0]) =>
            {
                one(self.arithmetic().scaled_index(word(0), word(1)))
            }
            Op::Binary(op, ..) => one(self.arithmetic().binary(*op, ty, word(0), word(1))),
            Op::Compare(op, ..) if ty == Type::Ptr => {
                vec![Val::Bool(self.arithmetic().compare_pointers(*op, pointer(0), pointer(1)))]
            }
            Op::Compare(op, ..) => {
                vec![Val::Bool(self.arithmetic().compare(*op, ty, word(0), word(1)))]
            }
            Op::Cast(op, _) => vec![self.arithmetic().cast(*op, ty, types[0], args[0])],
            Op::Select(..) => vec![Val::choose(args[0].cond(), args[1], args[2])],
            Op::Math(math, _) => one(Function::Math(*math, ty, types[0]).apply(&terms()).into()),
            Op::Query(query, dimension) => {
                match self.recorder.summary.inputs.query(*query, *dimension) {
                    Some(word) => one(word),
                    None => vec![self.recorder.arbitrary(
                        "the size of shared memory",
                        Type::I64,
                        Level::Launch,
                    )],
                }
            }
            Op::Uninitialized(name) => {
                self.recorder.arbitrary_results(&format!("uninitialised {name}"), &types)
            }
            Op::Offset(..) => {
                let bytes = self.recorder.read(word(1), subject.address_type(), true);
                vec![Val::Pointer(pointer(0).moved(bytes))]
            }
            Op::InSpace(space, _) => {
                vec![Val::Bool(self.arithmetic().in_space(*space, pointer(0)))]
            }
            // The swap fails if the seed is stale, so the read counts as atomic and may give anything.
            Op::Load { .. }
                if frame.swap_seeds.contains(inst.results[0])
                    && !subject.semantics.same_value_writes_race =>
            {
                types
                    .iter()
                    .zip(0..)
                    .map(|(&ty, index)| {
                        let at = Term::from(index * ty.size(subject.module.target.pointer_bits));
                        self.accesses().run_atomic(
                            AtomicOp::Load,
                            Scope::Device,
                            pointer(0).moved(at.into()),
                            ty,
                            None,
                        )
                    })
                    .collect()
            }
            Op::Load { ghost, .. } => {
                self.accesses().run_load(pointer(0), &types, *ghost, steers_at_all)
            }
            Op::Store { values, .. } => {
                self.accesses().run_store(pointer(0), &args[1..], function.type_of(values[0]))
            }
            Op::Copy { align, .. } => {
                let moves = !word(2).term.equals(0);
                for end in [pointer(0), pointer(1)] {
                    self.accesses().require_aligned(end, (*align).into(), moves);
                }
                self.accesses().run_copy(pointer(0), pointer(1), word(2))
            }
            Op::Fill { .. } => self.accesses().run_fill(pointer(0), word(1), word(2)),
            Op::Atomic { op, scope, operands, .. } => {
                let ty = types.first().copied().unwrap_or_else(|| function.type_of(operands[0]));
                let size = ty.size(subject.module.target.pointer_bits);
                if frame.poll(inst).is_some_and(Poll::is_unbounded) {
                    self.recorder.require(Cond::FALSE, Requirement::WaitEnds);
                }
                self.accesses().require_aligned(pointer(0), size, Cond::TRUE);
                let old =
                    self.accesses().run_atomic(*op, *scope, pointer(0), ty, args.get(1).copied());
                types.iter().map(|_| old).collect()
            }
            Op::CheckMember { bytes, size, member, .. } => {
                let at = self.recorder.read(word(0), Type::I64, true).term;
                self.recorder.require(
                    at.at_least(0) & (at + *bytes).at_most(*size),
                    Requirement::InBounds(member.clone()),
                );
                Vec::new()
            }
            Op::Declare(slot) => {
                let object = self.objects.object(Source::Slot(frame.id, *slot));
                self.memory().note_write(object);
                self.memory().forget(object);
                self.set_alive(frame.id, *slot, true);
                Vec::new()
            }
            Op::Release(slot) => {
                self.set_alive(frame.id, *slot, false);
                Vec::new()
            }
            // Fences only add order, so a proof that ignores them holds with them.
            Op::Fence { .. } => Vec::new(),
            Op::Barrier { scope, .. } => self.synchronisation().run_barrier(*scope, word(0)),
            Op::WarpBarrier { .. } => self.synchronisation().run_warp_barrier(word(0), word(1)),
            Op::Collective { op, mask, .. } => {
                let (mask, operands) = args.split_at(usize::from(mask.is_some()));
                self.synchronisation().run_collective(
                    *op,
                    mask.first().map(|mask| mask.word()),
                    operands,
                    &types,
                )
            }
            Op::NamedBarrier { .. } if self.recorder.summary.has_pipelines => Vec::new(),
            Op::NamedBarrier { waits, .. } => {
                self.synchronisation().run_named_barrier(word(0), word(1), *waits)
            }
            Op::CpAsync { bytes, .. } => {
                self.copies().start_thread_copy(pointer(0), pointer(1), word(2), *bytes)
            }
            Op::Pipeline(op, _) => {
                let is_wait = frame.poll(inst).is_some_and(Poll::is_barrier_wait);
                self.accesses().run_pipeline(*op, &args, is_wait)
            }
            Op::CpAsyncCommit => self.copies().commit_copies(),
            Op::CpAsyncWait(_) => self.copies().await_thread_copies(word(0)),
            Op::AsyncCopy(copy) => one(self.copies().start_copy(&args, copy.element_size)),
            Op::AsyncWait { .. } => self.copies().await_copies(word(0), pointer(1)),
            Op::ImageRead { coordinates, sampler, .. } => {
                let is_exact = sampler.is_none() && function.type_of(coordinates[0]) == Type::I32;
                let at = is_exact.then(|| &args[1..]);
                self.accesses().access_image(pointer(0), at, AccessKind::Read, Vec::new());
                self.accesses().sample(pointer(0), &terms(), &types)
            }
            Op::ImageWrite { coordinates, .. } => {
                let (at, channels) = args[1..].split_at(coordinates.len());
                let channels = channels.iter().map(|channel| channel.word().term).collect();
                self.accesses().access_image(pointer(0), Some(at), AccessKind::Write, channels);
                Vec::new()
            }
            Op::ImageQuery(query, _) => one(self.accesses().image_query(*query, pointer(0)).into()),
            Op::TextureRead(_) => {
                let args: Vec<Term> = args
                    .iter()
                    .map(|&arg| self.objects.convert(arg, Type::I64).word().term)
                    .collect();
                types
                    .iter()
                    .map(|&ty| self.recorder.function_of("a texture", ty, Level::Launch, &args))
                    .collect()
            }
            Op::Tile(tile, _) => self.run_tile(frame, (tile, &operands), &args, &types),
            Op::Call(callee, _) => match self.call(*callee, args)? {
                Some(results) => {
                    self.track_results(frame, &inst.results);
                    results
                }
                None => return Ok(false),
            },
            Op::Printf { arguments, .. } => {
                self.accesses().read_strings(&args, arguments);
                self.recorder.arbitrary_results("printf", &types)
            }
            Op::Assert(_) if self.only_preamble => return Err(Stop::EndOfPreamble),
            Op::Assert(_) => {
                self.recorder.require(args[0].cond(), Requirement::Assertion);
                Vec::new()
            }
            Op::Assume(_) => {
                self.recorder.assume(args[0].cond());
                Vec::new()
            }
            Op::Premise(_) => Vec::new(),
            Op::Other(_) => vec![args[0].rewrite(&mut Rewriter::mirror(Level::Group, false))],
            Op::Exit => {
                let construct = Construct::Other(Op::EXIT.to_owned());
                self.recorder.require(Cond::FALSE, Requirement::Unreached(construct));
                Vec::new()
            }
            Op::Clock => self.recorder.arbitrary_results(Op::CLOCK, &types),
            Op::Unmodelled { what, has_effects } => {
                if *has_effects {
                    self.recorder.require(
                        Cond::FALSE,
                        Requirement::Unreached(Construct::Other(what.clone())),
                    );
                }
                self.recorder.arbitrary_results(what, &types)
            }
        };
        self.define(frame, &inst.results, results);
        Ok(true)
    }

    fn define(&mut self, frame: &mut Frame<'_>, names: &[Value], values: Vec<Val>) {
        for (&name, value) in names.iter().zip(values) {
            frame.values[name] =
                Some(self.recorder.limit_size(value, frame.function.type_of(name)));
        }
    }
}
