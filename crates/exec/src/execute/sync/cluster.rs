//! Clusters: blocks that run at the same time, share a barrier, and reach each other's shared memory.

use kp_ir::{Order, Scope, Space, Value};
use kp_report::{Defect, Undetermined, ValueUse};
use std::collections::BTreeMap;

use super::mbarrier::Barriers;
use crate::code::Pc;
use crate::execute::verdicts::Draft;
use crate::execute::{Executor, Flow, Group, Pause};
use crate::memory::ObjectId;
use crate::race::{Agent, Aspect, Knowledge, Moment};
use crate::value::{Column, Row, pointer};

/// What the blocks of a cluster have in common. The one that runs holds it, and so does a block that
/// is in no cluster.
#[derive(Default)]
pub struct Cluster<'a> {
    pub peers: Vec<Group<'a>>,
    pub barriers: Barriers,
    /// What the arrivals at the cluster's barrier have released: since it last opened, and until then.
    gathered: Knowledge,
    released: Knowledge,
    /// The latest access to a block's shared memory by each agent, and by each thread of another
    /// block. The key is the owner's rank, and the visitor's group and lane.
    visits: BTreeMap<(usize, u32, u32), (u64, Pc, ObjectId)>,
}

impl<'a> Executor<'a> {
    /// Starts the group that has this place in the order of the run, with the rest of its cluster.
    pub fn start(&mut self, place: u64) {
        let keeps_history = self.pass.watch.keeps_history();
        self.group.start(place, keeps_history);
        for other in place + 1..place + self.launch.blocks_together() {
            let mut peer = Group::new(self.launch);
            peer.start(other, keeps_history);
            self.group.cluster.peers.push(peer);
        }
    }

    /// Runs the cluster until it ends or has to wait for others.
    pub fn resume(&mut self) -> Flow<Pause> {
        if !self.launch.code.is_pipelined {
            let pause = self.resume_group()?;
            if self.launch.is_sample() {
                self.final_counts = self.group.final_counts();
            }
            return Ok(pause);
        }
        loop {
            let (mut has_moved, mut is_stalled, mut has_finished) = (false, false, true);
            for _ in 0..=self.group.cluster.peers.len() {
                if !self.group.block.has_finished {
                    let before = self.group.steps;
                    match self.resume_group()? {
                        Pause::Finished => self.leave_cluster()?,
                        Pause::AtGridBarrier if self.group.cluster.peers.is_empty() => {
                            return Ok(Pause::AtGridBarrier);
                        }
                        Pause::AtGridBarrier => {
                            let what = "a barrier of the grid among clusters".into();
                            return Err(self.undetermined(Undetermined::Unmodelled(what)));
                        }
                        Pause::Stalled => is_stalled = true,
                        Pause::Blocked | Pause::AtSignal => {}
                    }
                    has_moved |= self.group.steps != before || self.open_cluster_barrier();
                    has_finished &= self.group.block.has_finished;
                }
                self.switch_block();
            }
            if has_finished {
                self.final_counts = self.group.final_counts();
                return Ok(Pause::Finished);
            } else if is_stalled {
                return Ok(Pause::Stalled);
            } else if !has_moved {
                return self.report_deadlock().map(|()| Pause::Finished);
            }
        }
    }

    /// Hands what the cluster has in common to its next block.
    pub(super) fn switch_block(&mut self) {
        if self.group.cluster.peers.is_empty() {
            return;
        }
        let next = self.group.cluster.peers.remove(0);
        let (mut old, new) = (std::mem::replace(&mut self.group, next), &mut self.group);
        std::mem::swap(&mut old.history, &mut new.history);
        std::mem::swap(&mut old.sequences, &mut new.sequences);
        std::mem::swap(&mut old.cluster, &mut new.cluster);
        for id in self.launch.shared_memory.copies().map(|it| ObjectId(it as u32)) {
            std::mem::swap(old.variable(id), new.variable(id));
        }
        new.cluster.peers.push(old);
    }

    pub(in crate::execute) fn cluster_size(&self) -> Flow<[u64; 3]> {
        self.launch.cluster_size.ok_or_else(|| self.undetermined(Undetermined::UnknownClusterSize))
    }

    /// The rank of the block whose shared memory this is, if it is another.
    pub(in crate::execute) fn owner_of(&self, object: ObjectId) -> Option<usize> {
        let (_, rank) = self.launch.shared_memory.original(object)?;
        Some(rank).filter(|&rank| rank != self.group.block.rank)
    }

    pub(super) fn map_shared(&mut self, address: Value, rank: Value, result: Value) -> Flow {
        let blocks: u64 = self.cluster_size()?.iter().product();
        let (pointers, ranks) = (self.group.read(address), self.known(rank, ValueUse::Address)?);
        let bits = pointers.bits.zip(&ranks, |bits, rank| match rank < blocks {
            true => self.launch.shared_memory.in_block(bits, rank as usize),
            false => pointer::new(pointer::object(bits), pointer::LOST),
        });
        self.group.write(result, Column { bits, ..pointers });
        Ok(())
    }

    pub(super) fn rank_of(&mut self, address: Value, result: Value) -> Flow {
        self.cluster_size()?;
        let rank = |bits| self.owner_of(pointer::object(bits)).unwrap_or(self.group.block.rank);
        let pointers = self.group.read(address);
        let ranks = pointers.bits.map(|bits| rank(bits) as u64);
        self.group.write(result, Column::smeared(ranks, u32::MAX.into(), [&pointers]));
        Ok(())
    }

    pub(super) fn arrive_in_cluster(&mut self, order: Order) -> Flow {
        self.cluster_size()?;
        let (block, active) = (&self.group.block, &self.group.active.mask);
        if [&block.arrived, &block.admitted].iter().any(|it| !it.within(active).is_empty()) {
            self.diverge(|it| {
                it.divergence("a thread arrives twice at the cluster's barrier without a wait")
            })?;
        }
        let group = &mut self.group;
        let released =
            group.clocks.release_of(&group.active.lanes, order, Scope::Cluster, Scope::Cluster);
        group.cluster.gathered = group.cluster.gathered.join(&released);
        group.block.arrived.add(&group.active.mask);
        self.open_cluster_barrier();
        Ok(())
    }

    /// Threads that have exited count as arrived ("barrier.cluster"). Returns whether it opened.
    fn open_cluster_barrier(&mut self) -> bool {
        let blocks = || self.group.cluster.peers.iter().chain([&self.group]);
        if !blocks().all(|it| it.block.arrived.covers(&it.live))
            || blocks().all(|it| it.block.arrived.is_empty())
        {
            return false;
        }
        let mut cluster = std::mem::take(&mut self.group.cluster);
        for group in cluster.peers.iter_mut().chain([&mut self.group]) {
            let absent = Vec::from_iter(group.everyone.mask.without(&group.block.arrived).iter());
            cluster.gathered = cluster.gathered.join(&group.clocks.past_of_all(&absent));
            group.block.admitted = group.block.arrived.clone();
            group.block.arrived.remove(&group.block.admitted);
        }
        cluster.released = std::mem::take(&mut cluster.gathered);
        self.group.cluster = cluster;
        self.wake();
        true
    }

    pub(super) fn await_cluster(&mut self) -> Flow {
        let group = &mut self.group;
        let admitted = group.active.mask.within(&group.block.admitted);
        group.block.admitted.remove(&admitted);
        group.clocks.acquire_from(
            &Vec::from_iter(admitted.iter()),
            &group.cluster.released,
            Order::Acquire,
        );
        self.block(self.group.active.mask.without(&admitted))
    }

    /// A block's shared memory exists only while the block does ("Shared State Space"). This notes
    /// that `lanes`, of threads or agents, access `object` now.
    pub(in crate::execute) fn note_visit(&mut self, object: ObjectId, lanes: &[u32]) -> Flow {
        let (owner, is_agent) = (self.owner_of(object), Agent::of(lanes[0]).is_some());
        if self.launch.blueprint(object).space != Space::Local || owner.is_none() && !is_agent {
            return Ok(());
        }
        let Group { clocks, cluster, active, block, pc, .. } = &mut self.group;
        for &lane in lanes {
            cluster.visits.insert(
                (owner.unwrap_or(block.rank), clocks.group, lane),
                (clocks.time, *pc, object),
            );
        }
        let Some(peer) = cluster.peers.iter().find(|it| Some(it.block.rank) == owner) else {
            return Ok(());
        };
        let when =
            match active.lanes.iter().all(|&lane| clocks.has_heard_of(lane, peer.clocks.group)) {
                false => "before that block is known to have started",
                true if peer.block.has_finished => "after that block may have exited",
                true => return Ok(()),
            };
        let other_group = Some(peer.id);
        self.report_lifetime(self.group.pc, |executor| {
            let label = executor.group.label(executor.group.active.lanes[0], "accesses it");
            let draft = executor.visit_outside_life(object, executor.group.pc, label, when);
            Draft { other_group, ..draft }
        })
    }

    fn leave_cluster(&mut self) -> Flow {
        let group = &mut self.group;
        group.block.has_finished = true;
        let (past, rank) = (group.clocks.past_of_all(&group.everyone.lanes), group.block.rank);
        let visits = group.cluster.visits.range((rank, 0, 0)..(rank + 1, 0, 0));
        let late = visits.filter(|&(&(_, group, lane), &(time, ..))| {
            !past.covers(Moment { group, lane, time }, Aspect::Order)
        });
        for ((_, place, lane), (_, pc, object)) in
            Vec::from_iter(late.map(|(&key, &visit)| (key, visit)))
        {
            self.report_lifetime(pc, |executor| {
                let visitor = executor.launch.group_id(place.into());
                let label = format!("{} accesses it", executor.names.thread_name(visitor, lane));
                let mut draft = executor.visit_outside_life(
                    object,
                    pc,
                    label,
                    "after that block may have exited",
                );
                if let Some((agent, _)) = Agent::of(lane) {
                    draft.notes = vec![format!(
                        "{}, and the block exits without one",
                        executor.end_of(agent)
                    )];
                }
                Draft { other_group: Some(visitor), ..draft }
            })?;
        }
        Ok(())
    }

    fn report_lifetime(&mut self, pc: Pc, describe: impl FnOnce(&Self) -> Draft) -> Flow {
        match self.launch.checks(Defect::Dangling) {
            true => self.record(Defect::Dangling, [pc; 2], 1, describe),
            false => Ok(()),
        }
    }

    fn visit_outside_life(&self, object: ObjectId, pc: Pc, label: String, when: &str) -> Draft {
        let message = format!("access to a block's {} {when}", self.names.object_name(object));
        let notes =
            vec!["`cluster.sync()`, or a wait for an `mbarrier`, must lie between them".into()];
        Draft {
            object: Some(object),
            notes,
            ..Draft::new(message, vec![self.names.location(pc, label)])
        }
    }

    /// Packed pointers, in which shared memory is that of this block unless they name another.
    #[inline]
    pub(in crate::execute) fn pointers(&self, address: Value) -> Column {
        let (pointers, memory) = (self.group.read(address), &self.launch.shared_memory);
        if self.group.cluster.peers.is_empty() {
            return pointers;
        }
        let bits: Row = pointers.bits.map(|bits| memory.seen_from(bits, self.group.block.rank));
        Column { bits, ..pointers }
    }
}
