//! One thread's share of a pass. It runs each group to its end, unless the group waits for others:
//! then it stays resident while more groups start.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use kp_launch::Storage;

use super::Pass;
use crate::execute::{Executor, Flow, Group, Pause, Restart, Stop};
use crate::log::Log;
use crate::memory::{Block, Object, ObjectId, Piece, Taint};
use crate::race::Suspects;
use crate::{BarrierCounts, Footprint, Turn};

/// The most threads that may be resident at once.
const MAX_RESIDENT_THREADS: usize = 1 << 20;

/// What a worker hands back.
pub struct Share {
    pub stop: Option<Stop>,
    pub log: Log,
    pub suspects: Suspects,
    /// Objects whose screens must be this fine in the next pass.
    pub finer_grains: Vec<(ObjectId, u32)>,
    /// The text of each group that printed, with its place in the order of the run.
    pub printed: Vec<(u64, Vec<u8>)>,
    /// The dense buffers that it touched.
    pub buffers: Vec<Option<Arc<Block>>>,
    /// In their place, on a device.
    pub remains: Vec<Remains>,
    pub final_counts: BarrierCounts,
    pub turns: Vec<Turn>,
}

/// What a worker has of a resident that it touched.
pub struct Remains {
    pub storage: Storage,
    pub values: Vec<Piece>,
    pub unset: Vec<Piece>,
    pub footprint: Footprint,
}

struct Worker<'a> {
    pass: &'a Pass<'a>,
    index: usize,
    executor: Executor<'a>,
    taken: Range<u64>,
    /// Groups that may be waiting for something that another group does.
    stalled: VecDeque<Group<'a>>,
    at_grid_barrier: Vec<Group<'a>>,
}

pub fn work<'a>(pass: &'a Pass<'a>, index: usize) -> Share {
    let executor = Executor::new(pass, index);
    let mut worker = Worker {
        pass,
        index,
        executor,
        taken: 0..0,
        stalled: VecDeque::new(),
        at_grid_barrier: vec![],
    };
    let mut turns = Vec::new();
    let flow = match pass.launch.hand_over() {
        Some(order) => super::signals::run(&mut worker.executor, order, &mut turns),
        None => worker.run(),
    };
    let stop = flow.err().map(|stop| *stop);
    let stop = stop.or(worker.executor.first_doubt.take().map(Stop::End));
    if stop.is_some() {
        pass.abandon();
    }
    let Worker { mut executor, .. } = worker;
    let launch = pass.launch;
    let remains = launch.device.iter().flat_map(|it| it.residents).filter_map(|resident| {
        let id = launch.object_of(resident.storage);
        let Object { values, taint, .. } = executor.shared[id.index()].take()?;
        let unset = if let Taint::Some(plane) = taint { plane.into_pieces() } else { Vec::new() };
        let footprint = executor.footprints.remove(&id).unwrap_or_default();
        Some(Remains { storage: resident.storage, values: values.into_pieces(), unset, footprint })
    });
    let remains = remains.collect();
    let buffers = executor.shared[launch.first_buffer..].iter();
    let buffers = buffers.map(|object| object.as_ref()?.values.shared()).collect();
    Share {
        stop,
        buffers,
        remains,
        turns,
        final_counts: std::mem::take(&mut executor.final_counts),
        log: std::mem::take(&mut executor.log),
        suspects: std::mem::take(&mut executor.detector.suspects),
        finer_grains: std::mem::take(&mut executor.detector.finer_grains),
        printed: std::mem::take(&mut executor.output.texts),
    }
}

impl<'a> Worker<'a> {
    /// Each round starts a group and gives each stalled group a turn, so none is starved.
    fn run(&mut self) -> Flow {
        loop {
            let residents = self.stalled.len() + self.at_grid_barrier.len();
            let has_room = residents * self.pass.launch.geometry.width() < MAX_RESIDENT_THREADS;
            let place = has_room.then(|| self.next_place()).flatten();
            if let Some(place) = place {
                self.executor.start(place);
                self.resume()?;
            } else if self.stalled.is_empty() {
                if self.at_grid_barrier.is_empty() {
                    return Ok(());
                }
                let all_started = has_room || self.next_place().is_none();
                self.executor.pass_grid_barrier(&mut self.at_grid_barrier, all_started)?;
                self.stalled.extend(self.at_grid_barrier.drain(..));
            }
            let count = self.stalled.len();
            for _ in 0..count {
                let Some(mut group) = self.stalled.pop_front() else { break };
                (group.patience.has_changed, group.signals.futile) = (false, None);
                self.executor.group = group;
                self.resume()?;
            }
            if has_room
                && place.is_none()
                && self.stalled.len() == count
                && self.stalled.iter().all(Group::spins_in_vain)
                && let Some(first) = self.stalled.pop_front()
            {
                self.executor.group = first;
                return self.executor.report_spin(count);
            }
        }
    }

    /// The first block of a cluster stands for all.
    fn next_place(&mut self) -> Option<u64> {
        loop {
            if self.taken.is_empty() {
                self.taken = self.pass.take_groups(self.index);
            }
            let place = self.taken.next()?;
            if place.is_multiple_of(self.pass.launch.blocks_together()) {
                return Some(place);
            }
        }
    }

    fn resume(&mut self) -> Flow {
        match self.executor.resume()? {
            Pause::Finished => {}
            Pause::Stalled | Pause::Blocked | Pause::AtSignal | Pause::AtGridBarrier
                if self.pass.is_parallel() =>
            {
                return Err(Restart::InOrder.into());
            }
            Pause::Stalled | Pause::Blocked | Pause::AtSignal => {
                self.stalled.push_back(self.executor.set_group_aside())
            }
            Pause::AtGridBarrier => self.at_grid_barrier.push(self.executor.set_group_aside()),
        }
        Ok(())
    }
}
