//! What a kernel's instructions call for, found in one pass before it is summarised.
//!
//! Beside the walk that makes the summary, this is the one place that tells operations apart. It
//! names each of them, so that a new one cannot go without its premise.

use std::collections::BTreeSet;

use kp_ir::analysis::{Flow, Steering, polls, reachable_functions};
use kp_ir::{BinaryOp, Cast, Collective, Function, Inst, Kernel, Module, Op, Query, Scope, TileOp};
use kp_ir::{Loc, PipelineOp, Value};
use kp_report::Premise;

use crate::suspects::Suspects;

/// The batches that a `cp.async.wait_group` is taken to leave pending if its operand is no constant.
const GUESSED_PENDING_BATCHES: u64 = 3;

pub struct Survey {
    /// The values that feed an address or a branch.
    pub steering: Steering,
    /// Those of them that feed an address or a loop's bound.
    pub addressing: Steering,
    pub suspects: Suspects,
    pub uses: Features,
}

/// What the kernel, or a function that it calls, has somewhere.
#[derive(Default)]
pub struct Features {
    /// What every verdict rests on, since the executor too takes it for granted.
    pub models: BTreeSet<Premise>,
    /// What only a proof rests on.
    pub premises: BTreeSet<Premise>,
    /// A floating-point result that a device may round otherwise, and one that also steers.
    pub inexact_floats: bool,
    pub inexact_steering: bool,
    /// An operation whose meaning depends on the size of a warp.
    pub warps: bool,
    /// The 32-bit address of a variable in shared memory.
    pub shared_addresses: bool,
    pub active_mask: bool,
    pub textures: bool,
    pub grid_barrier: bool,
    pub preconditions: bool,
    /// A precondition that speaks of a second thread.
    pub other_thread: bool,
    pub cp_async: bool,
    pub named_barriers: bool,
    /// An `mbarrier`, a bulk copy, `wgmma` or a cluster.
    pub pipelines: bool,
    pub wgmma: bool,
    /// A loop that may repeat an atomic operation until a flag changes.
    pub polls: bool,
    /// The places of the atomic operations whose results are used.
    pub observed_atomics: BTreeSet<Loc>,
    /// The most batches of copies or products that a wait leaves pending.
    pub pending_batches: u64,
    /// What it asks about the launch, each with its dimension.
    queries: Vec<(Query, u8)>,
}

impl Survey {
    pub fn of(module: &Module, kernel: &Kernel) -> Self {
        let (steering, mut uses) = (Steering::of(module, kernel.function), Features::default());
        for id in reachable_functions(module, kernel.function) {
            let function = &module.functions[id];
            uses.add_signals(function);
            for inst in function.insts() {
                uses.add(kernel, function, inst, || steering.contains(id, inst.results[0]));
            }
        }
        Self {
            steering,
            suspects: Suspects::of(module, kernel),
            addressing: Steering::of_addresses(module, kernel.function),
            uses,
        }
    }

    /// The dimensions, beyond the first, in which the kernel takes a group to be flat: it does not
    /// ask where a thread is in its group there. A global id tells that too, to a kernel that has no
    /// use for groups.
    pub fn unread_axes(&self) -> impl Iterator<Item = usize> {
        let reads = |query, axis: usize| self.uses.queries.contains(&(query, axis as u8));
        (1..3).filter(move |&axis| {
            !reads(Query::LocalId, axis)
                && (reads(Query::LocalId, 0) || !reads(Query::GlobalId, axis))
        })
    }
}

impl Features {
    /// `steers` tells whether the instruction's result feeds an address or a branch.
    fn add(
        &mut self,
        kernel: &Kernel,
        function: &Function,
        inst: &Inst,
        steers: impl FnOnce() -> bool,
    ) {
        let mut is_inexact = false;
        match inst.op {
            Op::Binary(op, ..) => is_inexact = self.add_binary(op),
            Op::Math(function, _) => is_inexact = !function.is_exact(),
            Op::Cast(cast, _) => self.shared_addresses |= cast == Cast::PtrToShared,
            Op::Query(query, axis) => {
                self.warps |= query == Query::LinearLocalId;
                if !self.queries.contains(&(query, axis)) {
                    self.queries.push((query, axis));
                }
            }
            Op::Barrier { scope: Scope::Device, .. } => {
                self.grid_barrier = true;
                self.premises.insert(Premise::CooperativeLaunch);
            }
            Op::WarpBarrier { .. } => self.warps = true,
            Op::Collective { op, mask, .. } => {
                self.warps |= mask.is_some();
                self.active_mask |= op == Collective::ActiveMask;
            }
            Op::NamedBarrier { .. } => self.named_barriers = true,
            Op::Pipeline(op, ref operands) => {
                self.pipelines = true;
                self.wgmma |= matches!(op, PipelineOp::Wgmma(_));
                self.premises
                    .extend(matches!(op, PipelineOp::Test { .. }).then_some(Premise::LanesKeepUp));
                if let PipelineOp::Wait { .. } = op {
                    self.leave_pending(function, operands[0]);
                }
            }
            Op::TextureRead(_) => self.textures = true,
            Op::CpAsync { .. } => self.cp_async = true,
            Op::CpAsyncWait(count) => self.leave_pending(function, count),
            Op::Assume(_) => {
                self.preconditions = true;
                // The launch's preconditions stand at the kernel's own place, and it lists them itself.
                self.premises
                    .extend((inst.loc != kernel.loc).then_some(Premise::SourcePreconditions));
            }
            Op::Other(_) => self.other_thread = true,
            Op::Premise(premise) => self.models.extend(match premise {
                kp_ir::Premise::WmmaLayout => Some(Premise::WmmaLayout),
                kp_ir::Premise::MemcpyAsyncSplit => Some(Premise::MemcpyAsyncSplit),
                kp_ir::Premise::WholeStruct => {
                    self.premises.insert(Premise::WholeStruct);
                    None
                }
                kp_ir::Premise::TileOrder => {
                    self.premises.insert(Premise::TileOrder);
                    None
                }
                // The call itself is listed.
                kp_ir::Premise::ExternalCall => None,
            }),
            Op::Unmodelled { ref what, has_effects: false } => {
                self.models.insert(Premise::NoEffects(what.clone()));
            }
            Op::Tile(ref tile, _) => {
                let adds =
                    matches!(**tile, TileOp::Reduce(..) | TileOp::Scan { .. } | TileOp::Dot(_));
                is_inexact = adds && function.type_of(inst.results[0]).is_float();
            }
            Op::Clock => {}
            // The summary claims that no thread gets there.
            Op::Exit | Op::Unmodelled { has_effects: true, .. } => {}
            Op::Unary(..)
            | Op::Compare(..)
            | Op::Select(..)
            | Op::Uninitialized(_)
            | Op::Offset(..)
            | Op::InSpace(..)
            | Op::Load { .. }
            | Op::Store { .. }
            | Op::Copy { .. }
            | Op::Fill { .. }
            | Op::Atomic { .. }
            | Op::CheckMember { .. }
            | Op::Declare(_)
            | Op::Release(_)
            | Op::Barrier { scope: Scope::Warp | Scope::Group | Scope::Cluster, .. }
            | Op::Fence { .. }
            | Op::AsyncCopy(_)
            | Op::AsyncWait { .. }
            | Op::CpAsyncCommit
            | Op::ImageRead { .. }
            | Op::ImageWrite { .. }
            | Op::ImageQuery(..)
            | Op::Call(..)
            | Op::Printf { .. }
            | Op::Assert(_) => {}
        }
        self.inexact_floats |= is_inexact;
        self.inexact_steering |= is_inexact && steers();
    }

    fn leave_pending(&mut self, function: &Function, count: Value) {
        let count = function.constant(count).unwrap_or(GUESSED_PENDING_BATCHES);
        self.pending_batches = self.pending_batches.max(count);
    }

    fn add_signals(&mut self, function: &Function) {
        let atomics =
            Vec::from_iter(function.insts().filter(|it| matches!(it.op, Op::Atomic { .. })));
        if !atomics.is_empty() {
            let used = function.used_values();
            let observed =
                atomics.iter().filter(|it| it.results.iter().any(|&it| used.contains(it)));
            self.observed_atomics.extend(observed.map(|it| it.loc));
            self.polls |= !polls(function, &Flow::of(function)).is_empty();
        }
    }

    /// Returns whether a device may round the result otherwise.
    fn add_binary(&mut self, op: BinaryOp) -> bool {
        use BinaryOp::*;
        match op {
            // A compiler may fuse a product with a sum, and OpenCL lets a quotient be inexact.
            FMul | FDiv => return true,
            UMul24 | SMul24 => _ = self.premises.insert(Premise::NarrowFactors),
            Add | Sub | Mul | SAdd | SSub | SMul | UMulHigh | SMulHigh | UDiv | SDiv | URem
            | SRem | Shl | LShr | AShr | And | Or | Xor | UMin | UMax | SMin | SMax | FAdd
            | FSub => {}
        }
        false
    }
}
