//! What a summary leaves to the executor in a kernel with pipelines: shared memory, the registers of
//! `wgmma`, and all that threads wait for. It notes just what those steps depend on.

use kp_ir::{AXIS_OPERANDS, Completion, PipelineOp, Scope, Space, TensorFormat, Type};
use kp_report::Construct;

use super::access::{Accesses, Region};
use super::object::ObjectId;
use super::recorder::Recorder;
use super::word::{Pointer, Val, Word};
use super::{AccessKind, Requirement, Site};
use crate::term::{Cond, Term};

/// In a summary, the shared memory of the block of each rank lies this much further on.
const BLOCK_BYTES: u64 = 1 << 24;

pub struct Step {
    pub site: Site,
    /// All of its operands that are not mere data.
    pub terms: Vec<Term>,
    /// It only reads, so leaving it out can cause no defect.
    pub is_optional: bool,
}

impl Recorder<'_> {
    pub fn leaves_to_runs(&self, space: Space) -> bool {
        self.summary.has_pipelines
            && (space == Space::Local || space == Space::Private && self.subject.survey.uses.wgmma)
    }

    pub fn step(&mut self, guard: Cond, terms: Vec<Term>, is_optional: bool) {
        if self.summary.has_pipelines && self.probing == 0 {
            let site = self.site();
            let site = Site { path: site.path & guard, ..site };
            self.summary.steps.push(Step { site, terms, is_optional });
        }
    }
}

fn terms_of(values: &[Val]) -> Vec<Term> {
    crate::summary::walk::loops::flatten(values).into_iter().map(|word| word.term).collect()
}

fn written(is_update: bool) -> AccessKind {
    if is_update {
        AccessKind::Atomic { scope: Scope::Device, writes: true }
    } else {
        AccessKind::Write
    }
}

impl Accesses<'_, '_> {
    /// `is_wait` tells that a test is repeated until it succeeds.
    pub fn run_pipeline(&mut self, op: PipelineOp, args: &[Val], is_wait: bool) -> Vec<Val> {
        let (mut terms, mut results) = (terms_of(args), Vec::new());
        match op {
            // A program can only hand the state back to a test, and the runs follow that.
            PipelineOp::Arrive { .. } => results.push(Val::Word(Term::ZERO.into())),
            PipelineOp::Test { .. } if is_wait => results.push(Val::Bool(Cond::TRUE)),
            PipelineOp::Test { .. } | PipelineOp::RankOf => {
                results = self
                    .recorder
                    .arbitrary_results("a test or a rank", op.result_type().as_slice());
            }
            PipelineOp::BulkCopy { update, .. } => {
                let bytes = self.recorder.read(args[2].word(), Type::I32, false);
                terms = terms_of(&args[2..]);
                for (end, kind) in
                    [(args[1], AccessKind::Read), (args[0], written(update.is_some()))]
                {
                    let (pointer, (index, guard)) =
                        (self.objects.pointer(end), self.recorder.any_below(bytes));
                    match self.is_shared(pointer) {
                        true => terms.extend(terms_of(&[end])),
                        false => {
                            self.require_aligned(pointer, 16, Cond::TRUE);
                            self.lasting(
                                Region { pointer: pointer.moved(index), bytes: 1, guard },
                                kind,
                            );
                        }
                    }
                }
            }
            PipelineOp::TensorCopy { completion, rank, update } => {
                let (axes, rest) = args[3..].split_at(AXIS_OPERANDS * usize::from(rank));
                let boxes = axes.chunks(AXIS_OPERANDS).flat_map(|axis| &axis[3..]);
                terms = terms_of(&Vec::from_iter(
                    [&args[0], &args[2]].into_iter().chain(boxes).chain(rest).copied(),
                ));
                let is_load = completion == Completion::Barrier;
                self.access_box(
                    args[1],
                    args[2].word(),
                    axes,
                    if is_load { AccessKind::Read } else { written(update.is_some()) },
                );
            }
            PipelineOp::StoreAsync { .. } => terms = terms_of(&args[..2]),
            PipelineOp::Wgmma(product) => {
                let words = if product.a_in_registers { 2..6 } else { 2..2 };
                terms = terms_of(&[&args[..words.start], &args[words.end..]].concat());
                let accumulators = args[product.first_accumulator()..].iter();
                let objects = accumulators
                    .flat_map(|&it| self.objects.objects_of(self.objects.pointer(it).object));
                for object in std::collections::BTreeSet::from_iter(objects) {
                    self.memory().note_write(object);
                    self.memory().forget(object);
                }
            }
            PipelineOp::ClusterSize(axis) => {
                let size = self.recorder.subject.cluster_size();
                self.recorder.require(
                    size.is_some().into(),
                    Requirement::Unreached(Construct::ClusterOfUnknownSize),
                );
                return vec![Val::Word(
                    Term::from(size.map_or(1, |it| it[usize::from(axis)])).into(),
                )];
            }
            PipelineOp::MapShared => {
                let rank = self.recorder.read(args[1].word(), Type::I32, false).term;
                return vec![Val::Pointer(
                    self.objects.pointer(args[0]).moved(((rank + 1) * BLOCK_BYTES).into()),
                )];
            }
            PipelineOp::Init
            | PipelineOp::Invalidate
            | PipelineOp::ArriveAfterCopies { .. }
            | PipelineOp::WgmmaFence
            | PipelineOp::Commit(_)
            | PipelineOp::Wait { .. }
            | PipelineOp::ProxyFence { .. }
            | PipelineOp::ClusterArrive { .. }
            | PipelineOp::ClusterWait => {}
        }
        self.recorder.step(Cond::TRUE, terms, false);
        results
    }

    fn is_shared(&self, pointer: Pointer) -> bool {
        let targets = self.objects.targets(pointer);
        targets
            .iter()
            .all(|&(_, id)| id > ObjectId::UNKNOWN && self.objects[id].space == Space::Local)
    }

    /// An access of a bulk copy, which no barrier is taken to order.
    fn lasting(&mut self, region: Region, kind: AccessKind) {
        let first = self.recorder.summary.accesses.len();
        self.access(region, kind, &[], None);
        self.recorder.summary.accesses[first..].iter_mut().for_each(|access| access.lasts = true);
        if kind.writes() {
            for object in self.objects.objects_of(region.pointer.object) {
                self.memory().note_write(object);
                self.memory().forget(object);
            }
        }
    }

    /// Any one element of the box that lies inside the tensor.
    fn access_box(&mut self, start: Val, format: Word, axes: &[Val], kind: AccessKind) {
        let format = format
            .read(Type::I32, false)
            .term
            .as_constant()
            .and_then(|it| TensorFormat::of(it as u64));
        let Some(format) = format else {
            return self
                .recorder
                .require(Cond::FALSE, Requirement::Unreached(Construct::UnknownTensorMap));
        };
        let (mut pointer, mut guard) = (self.objects.pointer(start), Cond::TRUE);
        self.require_aligned(pointer, 16, Cond::TRUE);
        for axis in axes.chunks(AXIS_OPERANDS) {
            let [first, extent, stride, size, step] =
                [0, 1, 2, 3, 4].map(|at| self.recorder.read(axis[at].word(), Type::I64, true));
            let (index, _) = self.recorder.any_below(size);
            let at = first.term + index.term * step.term;
            guard = guard
                & (index.term * step.term).below(size.term)
                & at.at_least(0)
                & at.below(extent.term);
            pointer = pointer.moved((at * stride.term).into());
        }
        self.lasting(Region { pointer, bytes: format.element_bytes(), guard }, kind);
    }
}
