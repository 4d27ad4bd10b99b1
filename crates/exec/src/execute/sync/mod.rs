//! Pipelines: `mbarrier`s, the asynchronous agents that threads wait for, and clusters.
//!
//! A copy or a product takes effect at the moment that it is started, which is one of the ways in
//! which a device may run it. How long it could have lasted is left to happens-before: its accesses
//! are those of an [`Agent`], and only a wait orders them before anything else.

mod bulk;
mod cluster;
mod deadlock;
mod explain;
mod mbarrier;
mod queues;
mod registers;
mod tensor;
mod wgmma;

use kp_ir::{Inst, PipelineOp, Value};
use kp_report::{Undetermined, ValueUse};

pub use self::cluster::Cluster;
use super::access::Target;
use super::detector::AgentAccess;
use super::group::Path;
use super::{Executor, Flow};
use crate::End;
use crate::code::Pc;
use crate::lanes::Mask;
use crate::race::{Aspect, Kind, Knowledge, Start};
use crate::value::Row;

/// What one block keeps of its pipelines.
#[derive(Default)]
pub struct Block<'a> {
    pub rank: usize,
    /// Lanes that wait at an `mbarrier` or for the cluster. They try again when anything completes.
    pub blocked: Vec<Path<'a>>,
    /// Lanes at a `wgmma`, which wait for the rest of their warpgroup.
    pub gathering: Vec<Path<'a>>,
    /// Lanes that have arrived at the cluster's barrier: since it last opened, and before that but
    /// without having waited.
    arrived: Mask,
    admitted: Mask,
    queues: queues::Queues,
    pub registers: registers::Registers,
    pub has_finished: bool,
}

impl Block<'_> {
    pub fn new(rank: usize, width: usize) -> Self {
        Self { rank, arrived: Mask::none(width), admitted: Mask::none(width), ..Self::default() }
    }
}

impl<'a> Executor<'a> {
    pub(super) fn pipeline(
        &mut self,
        inst: &'a Inst,
        op: PipelineOp,
        operands: &'a [Value],
    ) -> Flow {
        if inst.op.effects().synchronisation.is_some() {
            self.require_certainty()?;
        }
        let results = &inst.results[..];
        match op {
            PipelineOp::Init => self.init_barrier(operands[0], operands[1]),
            PipelineOp::Invalidate => self.invalidate_barrier(operands[0]),
            PipelineOp::Arrive { order, scope, drops } => {
                self.arrive_at(operands, (order, scope, drops), results[0])
            }
            PipelineOp::ArriveAfterCopies { counts } => {
                self.arrive_after_copies(operands[0], counts)
            }
            PipelineOp::Test { order } => {
                self.test_barrier(operands[0], operands[1], order, results[0])
            }
            PipelineOp::BulkCopy { completion, update } => {
                self.for_each_lane(|it| it.bulk_copy(operands, completion, update))
            }
            PipelineOp::TensorCopy { completion, rank, update } => {
                self.for_each_lane(|it| it.tensor_copy(operands, completion, rank, update))
            }
            PipelineOp::StoreAsync { update } => {
                self.for_each_lane(|it| it.store_async(operands, update))
            }
            PipelineOp::Wgmma(product) => self.meet_for_product(product, operands),
            PipelineOp::WgmmaFence => {
                self.group.block.registers.fence(&self.group.active.lanes);
                Ok(())
            }
            PipelineOp::Commit(queue) => {
                self.commit(queue.into());
                Ok(())
            }
            PipelineOp::Wait { queue, only_reads } => {
                self.await_groups(queue.into(), operands[0], only_reads)
            }
            PipelineOp::ProxyFence { shared, global } => {
                let aspects = [(shared, Aspect::SharedProxy), (global, Aspect::GlobalProxy)];
                let aspects = Vec::from_iter(aspects.iter().filter(|it| it.0).map(|it| it.1));
                self.group.clocks.proxy_fence(&self.group.active.lanes, &aspects);
                Ok(())
            }
            PipelineOp::ClusterArrive { order } => self.arrive_in_cluster(order),
            PipelineOp::ClusterWait => self.await_cluster(),
            PipelineOp::ClusterSize(axis) => {
                let size = self.cluster_size()?[usize::from(axis)];
                self.group.write(results[0], Row::Same(size).into());
                Ok(())
            }
            PipelineOp::MapShared => self.map_shared(operands[0], operands[1], results[0]),
            PipelineOp::RankOf => self.rank_of(operands[0], results[0]),
        }
    }

    fn for_each_lane(&mut self, mut body: impl FnMut(&mut Self) -> Flow) -> Flow {
        let lanes = Row::from_fn(self.group.active.count(), |index| index as u64);
        self.for_each_class(&lanes, |executor, _| body(executor))
    }

    /// The packed bits of an operand that must mean something.
    fn known(&mut self, operand: Value, usage: ValueUse) -> Flow<Row> {
        let column = self.group.read(operand);
        self.require(&column, usage).map(|()| column.bits)
    }

    /// Lets `lanes`, which are active, try this step again later. The others go on.
    fn block(&mut self, lanes: Mask) -> Flow {
        if lanes.is_empty() {
            return Ok(());
        }
        let group = &mut self.group;
        let rest = Path { mask: group.active.mask.without(&lanes), ..group.path_at(group.pc + 1) };
        group.block.blocked.push(Path { mask: lanes, ..group.path_at(group.pc) });
        self.start_waiting()?;
        self.group.make_ready(rest);
        Ok(())
    }

    /// A phase has completed, so all that wait try again.
    fn wake(&mut self) {
        self.group.wake();
        self.group.cluster.peers.iter_mut().for_each(|peer| peer.wake());
        let patience = &mut self.group.patience;
        (patience.changed_for_lanes, patience.changed_for_groups) = (true, true);
    }

    /// Notes that this run does not speak for every schedule. It goes on, since a defect may follow.
    fn doubt(&mut self, pc: Pc, what: Undetermined) -> Flow {
        let end = End::Undetermined { loc: self.launch.code.site(pc).loc, what };
        if self.launch.is_proof() {
            return Err(end.into());
        }
        self.first_doubt.get_or_insert(end);
        Ok(())
    }

    /// Shows the detector what the agent of lane number `agent` accesses, `bytes` at each offset.
    fn observe_agent(
        &mut self,
        target: &Target,
        kind: Kind,
        bytes: u64,
        agent: u32,
        pasts: &[Knowledge],
    ) -> Flow {
        let start = &Start::new(pasts);
        self.detector.show_agent(
            &mut self.group,
            target,
            &AgentAccess { kind, bytes, agent, start },
        );
        self.report_races()?;
        self.group.steps += target.offsets.entries().len() as u64;
        self.note_visit(target.object, &[agent])
    }
}
