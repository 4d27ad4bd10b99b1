//! One run through the groups of a launch, and what its workers share.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use kp_ir::{BinaryOp, Space, Type};
use rustc_hash::FxHashSet;

use super::worker::{self, Remains, Share};
use crate::execute::{Restart, Stop};
use crate::launch::{Launch, Mode};
use crate::log::Log;
use crate::memory::{Block, Object, ObjectId, Piece, Plane};
use crate::race::Suspects;
use crate::{BarrierCounts, Effect, End, Footprint, Turn};

/// A worker takes groups in runs of about this many threads, so that two rarely share a cache line.
const THREADS_AT_A_TIME: u64 = 1 << 13;

/// How a pass looks for races.
pub enum Watch {
    Nothing,
    Screen,
    /// Keeps the history of these words, which lie in these objects.
    Only(Suspects, FxHashSet<ObjectId>),
    /// Keeps the history of each object that is written.
    Everything,
}

impl Watch {
    pub fn only(suspects: Suspects) -> Self {
        let objects = suspects.objects().collect();
        Self::Only(suspects, objects)
    }

    pub fn keeps_history(&self) -> bool {
        matches!(self, Self::Only(..) | Self::Everything)
    }
}

/// What earlier passes have learnt.
pub struct Plan {
    pub workers: usize,
    /// By object: the grain that its screen is known to need.
    grains: Vec<Option<u32>>,
}

impl Plan {
    pub fn new(launch: &Launch) -> Self {
        let mut shared =
            launch.blueprints.iter().filter(|o| matches!(o.space, Space::Global | Space::Constant));
        let is_parallel = matches!(launch.mode, Mode::Run)
            && launch.options.max_steps.is_none()
            && !launch.code.is_pipelined
            && shared.all(|object| object.is_dense);
        let jobs = (launch.options.jobs.max(1) as u64).min(launch.group_count());
        let workers = if is_parallel { jobs as usize } else { 1 };
        Self { workers, grains: vec![None; launch.first_private] }
    }
}

/// An atomic operation whose order among its like changes nothing.
pub type Commuting = (BinaryOp, Type);

/// What the workers share of one object. The first to need a part decides it.
#[derive(Default)]
pub struct Common {
    /// The values and the taint, if several workers use them.
    pub planes: OnceLock<(Arc<Block>, Option<Arc<Block>>)>,
    /// The grain of its screen; `None` if its first access was a read, so that it has none.
    pub grain: OnceLock<Option<u32>>,
    pub cells: OnceLock<Arc<Block>>,
    /// The one operation that groups may apply to it in any order; `None` if they take turns.
    pub atomics: OnceLock<Option<Commuting>>,
}

pub struct Pass<'a> {
    pub launch: &'a Launch<'a>,
    pub watch: &'a Watch,
    pub objects: Vec<Common>,
    /// The place of the first group that no worker has taken.
    next: AtomicU64,
    /// For each worker, a place before which it has no unfinished group.
    progress: Vec<AtomicU64>,
    takes_turns: AtomicBool,
    is_abandoned: AtomicBool,
}

/// The result of a pass.
pub struct Yield {
    pub end: End,
    pub log: Log,
    pub suspects: Suspects,
    pub output: String,
    pub buffers: Vec<Option<Vec<u8>>>,
    pub effects: Vec<Effect>,
    pub final_counts: BarrierCounts,
    pub turns: Vec<Turn>,
}

impl Pass<'_> {
    pub fn workers(&self) -> usize {
        self.progress.len()
    }

    pub fn is_parallel(&self) -> bool {
        self.workers() > 1
    }

    /// The places of the groups that `worker` is to run next; none when all are taken.
    pub fn take_groups(&self, worker: usize) -> std::ops::Range<u64> {
        let total = self.launch.group_count();
        let spread = total / (16 * self.workers() as u64);
        let wanted = (THREADS_AT_A_TIME / self.launch.geometry.width() as u64).min(spread);
        let count = if self.takes_turns.load(Relaxed) { 1 } else { wanted.max(1) };
        let first = self.next.fetch_add(count, Relaxed);
        self.progress[worker].store(first, Release);
        first.min(total)..(first + count).min(total)
    }

    /// Waits until no other worker has an unfinished group before those of `worker`.
    pub fn await_turn(&self, worker: usize) -> Result<(), Restart> {
        if !self.takes_turns.load(Relaxed) {
            self.takes_turns.store(true, Relaxed);
        }
        let own = self.progress[worker].load(Relaxed);
        while self.progress.iter().any(|other| other.load(Acquire) < own) {
            if self.is_abandoned() {
                return Err(Restart::Refined);
            }
            std::thread::yield_now();
        }
        Ok(())
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }
}

pub fn make(launch: &Launch, plan: &mut Plan, watch: &Watch) -> Result<Yield, Restart> {
    let common = |grain: &Option<u32>| Common {
        grain: grain.map_or_else(OnceLock::new, |grain| Some(grain).into()),
        ..Common::default()
    };
    let pass = Pass {
        launch,
        watch,
        objects: plan.grains.iter().map(common).collect(),
        next: AtomicU64::new(0),
        progress: (0..plan.workers).map(|_| AtomicU64::new(0)).collect(),
        takes_turns: AtomicBool::new(false),
        is_abandoned: AtomicBool::new(false),
    };
    let shares: Vec<Share> = std::thread::scope(|scope| {
        let pass = &pass;
        let helpers: Vec<_> =
            (1..plan.workers).map(|index| scope.spawn(move || worker::work(pass, index))).collect();
        let own = worker::work(pass, 0);
        let others = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        std::iter::once(own).chain(others).collect()
    });
    for &(object, grain) in shares.iter().flat_map(|share| &share.finer_grains) {
        let known = &mut plan.grains[object.index()];
        *known = Some(known.map_or(grain, |known| known.min(grain)));
    }
    let end = joint_end(&shares, pass.is_parallel())?;
    drop(pass);
    Ok(gather(launch, end, shares))
}

fn joint_end(shares: &[Share], is_parallel: bool) -> Result<End, Restart> {
    let stops = || shares.iter().filter_map(|share| share.stop.as_ref());
    let ends =
        || stops().filter_map(|stop| if let Stop::End(end) = stop { Some(end) } else { None });
    if let Some(end) = ends().find(|end| matches!(end, End::OutOfTime(_))) {
        return Ok(end.clone());
    }
    // Which group stops a parallel pass first is a matter of chance.
    if is_parallel && ends().next().is_some() {
        return Err(Restart::InOrder);
    }
    let asked =
        stops().filter_map(|stop| if let Stop::Restart(why) = stop { Some(*why) } else { None });
    let refined =
        shares.iter().any(|share| !share.finer_grains.is_empty()).then_some(Restart::Refined);
    match asked.chain(refined).max() {
        Some(restart) => Err(restart),
        None => Ok(ends().next().cloned().unwrap_or(End::Finished)),
    }
}

fn gather(launch: &Launch, end: End, shares: Vec<Share>) -> Yield {
    let (mut log, mut suspects) = (Log::default(), Suspects::default());
    let mut printed = Vec::new();
    let mut blocks = vec![None; launch.setup.buffers.len()];
    let turns = shares[0].turns.clone();
    let (mut remains, final_counts) = (Vec::new(), shares[0].final_counts.clone());
    for share in shares {
        remains.extend(share.remains);
        log.add(share.log, |_| true);
        suspects.add(share.suspects);
        printed.extend(share.printed);
        for (block, own) in blocks.iter_mut().zip(share.buffers) {
            *block = block.take().or(own);
        }
    }
    printed.sort_by_key(|(place, _)| *place);
    let buffers =
        blocks.into_iter().zip(&launch.blueprints[launch.first_buffer..]).map(|(block, object)| {
            let is_wanted =
                object.is_dense && object.space != Space::Local && launch.device.is_none();
            let size = object.size.filter(|_| is_wanted)?;
            let block = block.or_else(|| Plane::shared(&Object::new(object).values))?;
            Some(Arc::into_inner(block)?.into_bytes(size as usize))
        });
    let output: Vec<u8> = printed.into_iter().flat_map(|(_, text)| text).collect();
    let output = String::from_utf8_lossy(&output).into_owned();
    Yield {
        end,
        log,
        suspects,
        output,
        buffers: buffers.collect(),
        effects: effects(remains),
        final_counts,
        turns,
    }
}

/// Workers that touch one resident share its planes, so the last to let go of a piece gives it.
fn effects(remains: Vec<Remains>) -> Vec<Effect> {
    let patches = |pieces: Vec<Piece>| {
        let own = pieces.into_iter().filter_map(|(at, block)| Some((at, Arc::into_inner(block)?)));
        own.map(|(at, block)| (at, 8 * block.words().len(), block))
            .map(|(at, size, block)| (at, block.into_bytes(size)))
    };
    let mut all = BTreeMap::new();
    for Remains { storage, values, unset, footprint } in remains {
        let blank =
            || Effect { storage, values: vec![], unset: vec![], footprint: Footprint::default() };
        let effect = all.entry(storage).or_insert_with(blank);
        effect.values.extend(patches(values));
        effect.unset.extend(patches(unset));
        effect.footprint.add(footprint);
    }
    all.into_values().collect()
}
