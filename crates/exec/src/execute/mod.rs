//! Runs one group at a time. This file holds the executor's state and its dispatch; each family of
//! instructions, and each check, is in a file of its own.

mod access;
mod arithmetic;
mod atomic;
mod barrier;
mod collective;
mod compute;
mod control;
mod describe;
mod group;
mod named;
mod objects;
mod pipeline;
mod pixels;
mod printf;
mod races;
mod registers;
mod transfer;
mod verdicts;
mod warp;

use kp_ir::{Inst, Op};

pub use group::Group;

use crate::End;
use crate::launch::Launch;
use crate::log::Log;
use crate::memory::Object;
use crate::schedule::Pass;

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
}

/// One worker's machine.
pub struct Executor<'a> {
    launch: &'a Launch<'a>,
    pass: &'a Pass<'a>,
    worker: usize,
    pub group: Group<'a>,
    /// By object: those in global and constant memory, once touched.
    pub shared: Vec<Option<Object<'a>>>,
    pub races: races::Races<'a>,
    pub log: Log,
    pub printed: Vec<(u64, Vec<u8>)>,
    printed_bytes: usize,
    provenance: objects::Provenance,
    budget: verdicts::Budget,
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
            races: races::Races::default(),
            log: Log::default(),
            printed: Vec::new(),
            printed_bytes: 0,
            provenance: objects::Provenance::new(launch),
            budget: verdicts::Budget::new(&launch.options),
        }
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
            &Op::Load { pointer, align, ghost } => self.load(pointer, align, ghost, results)?,
            Op::Store { pointer, values, align } => self.store(*pointer, values, *align)?,
            &Op::Copy { to, from, bytes } => self.copy(to, from, bytes)?,
            &Op::Fill { to, byte, bytes } => self.fill(to, byte, bytes)?,
            &Op::Atomic { op, pointer, ref operands, scope, order } => {
                self.atomic(atomic::Atomic { op, scope, order }, pointer, operands, results)?;
            }
            Op::CheckMember { at, bytes, size, member } => {
                self.check_member(*at, *bytes, *size, member)?
            }
            &Op::Declare(slot) => self.declare(slot),
            &Op::Release(slot) => self.release(slot),
            Op::Barrier { .. }
            | Op::Collective { mask: None, .. }
            | Op::AsyncCopy(_)
            | Op::AsyncWait { .. } => self.meet(inst)?,
            &Op::WarpBarrier { mask, .. } | &Op::Collective { mask: Some(mask), .. } => {
                self.meet_warp(inst, mask)?;
            }
            &Op::NamedBarrier { name, threads, waits } => {
                self.meet_by_name(name, threads, waits)?
            }
            &Op::CpAsync { to, from, read, bytes } => self.start_copy(to, from, read, bytes)?,
            Op::CpAsyncCommit => self.commit_copies()?,
            &Op::CpAsyncWait(newest) => self.await_copies(newest)?,
            &Op::Fence { scope, order, flags } => self.fence(scope, order, flags),
            Op::ImageRead { image, geometry, sampler, coordinates } => {
                self.read_image(*image, *geometry, *sampler, coordinates, results)?;
            }
            Op::ImageWrite { image, coordinates, channels, signed } => {
                self.write_image(*image, coordinates, channels, *signed)?;
            }
            &Op::ImageQuery(query, image) => self.query_image(query, image, results[0])?,
            Op::TextureRead(operands) => self.read_texture(operands, results),
            Op::Call(callee, arguments) => self.call(*callee, arguments)?,
            Op::Printf { format, arguments } => self.printf(*format, arguments, results)?,
            &Op::Assert(condition) => self.assert(condition)?,
            &Op::Assume(condition) => self.assume(condition)?,
            Op::Premise(_) => {}
            &Op::Other(value) => self.other(value, results[0]),
            Op::Unmodelled { what, has_effects } => self.unmodelled(what, *has_effects, results)?,
        }
        Ok(())
    }
}
