//! Runs one group at a time.
//!
//! The [`Executor`] dispatches instructions, with a file for each family of them and for each check.
//! The state is kept by objects that know nothing of it: the `Group` (paths, registers, variables),
//! the `Detector` of races, the `Provenance` of pointers, the `Budget`, the `Output` and the `Log`.

mod access;
mod arithmetic;
mod atomic;
mod barrier;
mod collective;
mod compute;
mod control;
mod cp_async;
mod detector;
mod group;
mod named;
mod objects;
mod pixels;
mod printf;
mod races;
mod signals;
mod sync;
mod textures;
mod tiles;
mod transfer;
mod unset;
mod verdicts;
mod warp;

use kp_ir::{Inst, Op};
use rustc_hash::FxHashMap;

pub use group::Group;

pub use self::access::OPEN_LEAD;
use crate::budget::Budget;
use crate::code::{GroupOp, WarpOp};
use crate::lanes::Mask;
use crate::launch::Launch;
use crate::log::Log;
use crate::memory::{Object, ObjectId, Provenance};
use crate::names::Names;
use crate::output::Output;
use crate::schedule::Pass;
use crate::value::Row;
use crate::{BarrierCounts, End, Footprint};

/// Why a pass cannot go on.
#[derive(Debug)]
pub enum Stop {
    End(End),
    Restart(Restart),
}

/// What must change for the pass to be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Restart {
    /// Only what some worker has recorded, such as a finer screen.
    Refined,
    /// The result may depend on the order of the groups.
    InOrder,
    /// A replay has a suspect. It is small, so it goes on to keep the history of all it writes.
    WithHistory,
    /// A replay has reached a barrier of the whole grid.
    WithAllGroups,
}

pub type Flow<T = ()> = Result<T, Box<Stop>>;

impl From<End> for Box<Stop> {
    fn from(end: End) -> Self {
        Self::new(Stop::End(end))
    }
}

impl From<Restart> for Box<Stop> {
    fn from(restart: Restart) -> Self {
        Self::new(Stop::Restart(restart))
    }
}

/// Why a group has stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Finished,
    /// It seems to wait for another group.
    Stalled,
    AtGridBarrier,
    /// It waits for an `mbarrier` or for its cluster.
    Blocked,
    /// It has stopped before a [`Signal`](crate::Signal).
    AtSignal,
}

/// One worker's machine.
pub struct Executor<'a> {
    launch: &'a Launch<'a>,
    pass: &'a Pass<'a>,
    worker: usize,
    pub group: Group<'a>,
    /// By object: those in global and constant memory, once touched.
    pub shared: Vec<Option<Object<'a>>>,
    pub detector: detector::Detector<'a>,
    pub footprints: FxHashMap<ObjectId, Footprint>,
    pub log: Log,
    pub output: Output,
    /// How the run ends if nothing stops it: it does not speak for every schedule.
    pub first_doubt: Option<End>,
    pub final_counts: BarrierCounts,
    names: Names<'a>,
    provenance: Provenance<'a>,
    wild_reads: objects::WildReads,
    budget: Budget<'a>,
}

impl<'a> Executor<'a> {
    pub fn new(pass: &'a Pass<'a>, worker: usize) -> Self {
        let launch = pass.launch;
        Self {
            launch,
            pass,
            worker,
            group: Group::new(launch),
            shared: std::iter::repeat_with(|| None).take(launch.first_private).collect(),
            detector: detector::Detector::new(pass),
            footprints: FxHashMap::default(),
            log: Log::default(),
            output: Output::default(),
            first_doubt: None,
            final_counts: BarrierCounts::default(),
            names: Names(launch),
            provenance: Provenance::new(launch),
            wild_reads: objects::WildReads::default(),
            budget: Budget::new(&launch.options, launch.device.map(|it| it.is_interrupted)),
        }
    }

    /// Runs `body` once for each value in the packed `keys`, with only the lanes that have it.
    fn for_each_class(&mut self, keys: &Row, mut body: impl FnMut(&mut Self, u64) -> Flow) -> Flow {
        if let Row::Same(key) = keys.clone().settled() {
            return body(self, key);
        }
        let (active, horizon) = (self.group.active.clone(), self.group.horizon);
        let mut sorted: Vec<_> =
            keys.entries().iter().copied().zip(active.lanes.iter().copied()).collect();
        sorted.sort_unstable();
        self.group.horizon = 0;
        let result = sorted.chunk_by(|a, b| a.0 == b.0).try_for_each(|class| {
            self.group.activate(Mask::of(self.group.width, class.iter().map(|&(_, lane)| lane)));
            body(self, class[0].0)
        });
        (self.group.active, self.group.horizon) = (active, horizon);
        result
    }

    /// Runs an instruction in the active lanes. One that makes them wait leaves none active.
    #[inline(always)]
    fn perform(&mut self, inst: &'a Inst) -> Flow {
        let results = &inst.results[..];
        match &inst.op {
            &Op::Unary(op, a) => self.unary(op, a, results[0]),
            &Op::Binary(op, a, b) => self.binary(op, a, b, results[0])?,
            &Op::Compare(op, a, b) => self.compare(op, a, b, results[0]),
            &Op::Cast(op, a) => self.cast(op, a, results[0])?,
            &Op::Select(condition, a, b) => self.select(condition, a, b, results[0]),
            Op::Math(function, operands) => self.math(*function, operands, results[0]),
            &Op::Query(query, axis) => self.query(query, axis.into(), results[0]),
            Op::Uninitialized(_) => self.uninitialized(results),
            &Op::Offset(base, bytes) => self.offset(base, bytes, results[0]),
            &Op::InSpace(space, pointer) => self.in_space(space, pointer, results[0]),
            &Op::Load { pointer, align, ghost, .. } => self.load(pointer, align, ghost, results)?,
            Op::Store { pointer, values, align } => self.store(*pointer, values, *align)?,
            &Op::Copy { to, from, bytes, align } => self.copy(to, from, bytes, align.into())?,
            &Op::Fill { to, byte, bytes } => self.fill(to, byte, bytes)?,
            &Op::Atomic { op, pointer, ref operands, scope, order, on_failure } => {
                self.atomic(
                    atomic::Atomic { op, scope, order, on_failure },
                    pointer,
                    operands,
                    results,
                )?;
            }
            Op::CheckMember { at, bytes, size, member } => {
                self.check_member(*at, *bytes, *size, member)?
            }
            &Op::Declare(slot) => self.group.declare(slot),
            &Op::Release(slot) => self.group.release(slot),
            &Op::Barrier { scope, flags } => self.meet(inst, GroupOp::Barrier { scope, flags })?,
            Op::Collective { op, mask: None, operands } => {
                self.meet(inst, GroupOp::Collective(*op, operands))?
            }
            Op::AsyncCopy(copy) => self.meet(inst, GroupOp::AsyncCopy(copy))?,
            &Op::AsyncWait { count, events } => {
                self.meet(inst, GroupOp::AsyncWait { count, events })?
            }
            &Op::WarpBarrier { mask, flags } => {
                self.meet_warp(inst, mask, WarpOp::Barrier { flags })?
            }
            Op::Collective { op, mask: Some(mask), operands } => {
                self.meet_warp(inst, *mask, WarpOp::Collective(*op, operands))?
            }
            &Op::NamedBarrier { name, threads, waits } => {
                self.meet_by_name(name, threads, waits)?
            }
            &Op::CpAsync { to, from, read, bytes } => self.start_copy(to, from, read, bytes)?,
            Op::CpAsyncCommit => self.commit_copies()?,
            &Op::CpAsyncWait(newest) => self.await_copies(newest)?,
            Op::Pipeline(op, operands) => self.pipeline(inst, *op, operands)?,
            &Op::Fence { scope, order, flags } => self.fence(scope, order, flags)?,
            Op::ImageRead { image, geometry, sampler, coordinates } => {
                self.read_image(*image, *geometry, *sampler, coordinates, results)?;
            }
            Op::ImageWrite { image, coordinates, channels, signed } => {
                self.write_image(*image, coordinates, channels, *signed)?;
            }
            &Op::ImageQuery(query, image) => self.query_image(query, image, results[0])?,
            Op::TextureRead(operands) => match self.launch.device {
                Some(device) => self.sample_texture(device.textures, operands, results)?,
                None => self.read_texture(operands, results),
            },
            Op::Tile(tile, operands) => self.tile(tile, operands, results)?,
            Op::Call(callee, arguments) => self.call(*callee, arguments)?,
            Op::Printf { format, arguments } => self.printf(*format, arguments, results)?,
            &Op::Assert(condition) => self.assert(condition)?,
            &Op::Assume(condition) => self.assume(condition)?,
            Op::Premise(_) => {}
            &Op::Other(value) => self.other(value, results[0]),
            Op::Exit if self.launch.is_proof() => self.unmodelled(Op::EXIT, true, results)?,
            Op::Exit => self.group.exit(),
            Op::Clock => self.clock(results[0]),
            Op::Unmodelled { what, has_effects } => self.unmodelled(what, *has_effects, results)?,
        }
        Ok(())
    }
}
