//! The groups in which a thread waits for its own copies and products ("Async-group mechanism").

use std::collections::VecDeque;

use kp_ir::{Value, WarpgroupProduct};
use kp_report::ValueUse;

use crate::execute::{Executor, Flow};
use crate::race::{Agent, Knowledge};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Copies,
    Bulk,
    Wgmma,
}

impl From<kp_ir::Queue> for Queue {
    fn from(queue: kp_ir::Queue) -> Self {
        match queue {
            kp_ir::Queue::Bulk => Self::Bulk,
            kp_ir::Queue::Wgmma => Self::Wgmma,
        }
    }
}

/// One thread's groups in one queue.
#[derive(Clone, Default)]
struct Groups {
    /// What the latest work that it started came after, if other threads had a part in that.
    after: Knowledge,
    /// For each group that may not be complete, oldest first: its time, and `after` at that time.
    committed: VecDeque<(u64, Knowledge)>,
}

/// By lane.
#[derive(Default)]
pub struct Queues(Vec<[Groups; 3]>);

impl Queues {
    fn of(&mut self, lane: u32, queue: Queue) -> &mut Groups {
        if self.0.len() <= lane as usize {
            self.0.resize_with(lane as usize + 1, Default::default);
        }
        &mut self.0[lane as usize][queue as usize]
    }

    /// A product is complete only if all four warps have started it, so its wait tells of their `past`.
    pub fn start_product(&mut self, lanes: &[u32], past: &Knowledge) {
        lanes.iter().for_each(|&lane| self.of(lane, Queue::Wgmma).after = past.clone());
    }
}

impl Executor<'_> {
    pub(super) fn commit(&mut self, queue: Queue) {
        let (time, group) = (self.group.clocks.tick(), &mut self.group);
        for &lane in group.active.lanes.iter() {
            let groups = group.block.queues.of(lane, queue);
            groups.committed.push_back((time, groups.after.clone()));
        }
    }

    pub(super) fn await_groups(&mut self, queue: Queue, newest: Value, only_reads: bool) -> Flow {
        let (newest, group) = (self.known(newest, ValueUse::Synchronisation)?, &mut self.group);
        // Neighbouring lanes mostly learn the same.
        let mut last: Option<((u64, u32), Knowledge)> = None;
        for (index, &lane) in group.active.lanes.iter().enumerate() {
            let committed = &mut group.block.queues.of(lane, queue).committed;
            let count = committed.len().saturating_sub(newest.get(index) as usize);
            let Some((time, after)) = count.checked_sub(1).map(|it| committed[it].clone()) else {
                continue;
            };
            // The last group is kept for a later wait, which may be for its writes too.
            committed.drain(..count - 1);
            let (agents, index): (&[Agent], _) = match queue {
                Queue::Copies => (&[Agent::Copies], lane),
                Queue::Bulk if only_reads => (&[Agent::BulkReads], lane),
                Queue::Bulk => (&[Agent::BulkReads, Agent::BulkWrites], lane),
                Queue::Wgmma => {
                    group.block.registers.complete(lane, time);
                    (&[Agent::Products], lane / WarpgroupProduct::THREADS)
                }
            };
            let (_, learnt) =
                last.insert(last.clone().filter(|it| it.0 == (time, index)).unwrap_or_else(|| {
                    let lanes = agents.iter().map(|agent| agent.lane(index));
                    ((time, index), Knowledge::of(group.clocks.group, 0, lanes, time).join(&after))
                }));
            group.clocks.learn(lane, learnt);
        }
        Ok(())
    }

    pub(in crate::execute) fn commit_agent_copies(&mut self) {
        self.commit(Queue::Copies);
    }

    pub(in crate::execute) fn await_agent_copies(&mut self, newest: Value) -> Flow {
        self.await_groups(Queue::Copies, newest, false)
    }
}
