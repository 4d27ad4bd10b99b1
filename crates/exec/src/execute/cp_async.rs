//! The asynchronous copies of single threads.
//!
//! A copy may happen at any time from its start until its thread has waited for it. So its accesses
//! are made at both moments, as that thread's own. Any access that runs between them is unordered
//! with the copy, even one of that same thread, or one that a chain of flags leads to and back from.
//!
//! That needs no clocks, so the screen can clear such a kernel in one pass. In a kernel with pipelines
//! the clocks are kept anyway, and the copies are those of an [`Agent`](crate::race::Agent).

use std::collections::VecDeque;

use kp_ir::{Space, Value};
use kp_report::{Defect, ValueUse};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::access::{Request, Target};
use super::detector::{Access, By};
use super::verdicts::Draft;
use super::{Executor, Flow};
use crate::code::Pc;
use crate::memory::ObjectId;
use crate::race::Kind;
use crate::schedule::Watch;
use crate::value::{Column, Row, pointer};

/// No copy is longer than two to this power bytes, and none crosses a multiple of that.
const LINE_BITS: u32 = 4;

/// The source or the destination of a copy that has not been waited for.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Side {
    object: ObjectId,
    offset: i64,
    bytes: u64,
    writes: bool,
    /// The place of its group in the order of the run.
    group: u64,
    lane: u32,
    pc: Pc,
    /// How many batches its thread had made before.
    batch: u64,
}

#[derive(Default)]
struct Pipeline {
    /// Oldest first.
    sides: VecDeque<Side>,
    batches: u64,
}

impl Pipeline {
    /// Takes the oldest side, unless it is in one of the `newest` batches or in none.
    fn complete(&mut self, newest: u64) -> Option<Side> {
        self.sides.front().filter(|side| side.batch + newest < self.batches)?;
        self.sides.pop_front()
    }
}

/// Those of one group, by lane.
#[derive(Default)]
pub struct Pipelines(Vec<Pipeline>);

impl Pipelines {
    fn of(&mut self, lane: u32) -> &mut Pipeline {
        if self.0.len() <= lane as usize {
            self.0.resize_with(lane as usize + 1, Pipeline::default);
        }
        &mut self.0[lane as usize]
    }
}

/// The sides in the pipelines, for each line of each object.
#[derive(Default)]
pub struct Pending(FxHashMap<ObjectId, FxHashMap<i64, SmallVec<[Side; 1]>>>);

impl Pending {
    pub fn is_unused(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, side: Side) {
        let lines = self.0.entry(side.object).or_default();
        lines.entry(side.offset >> LINE_BITS).or_default().push(side);
    }

    fn remove(&mut self, side: Side) -> Option<()> {
        let lines = self.0.get_mut(&side.object)?;
        let line = lines.get_mut(&(side.offset >> LINE_BITS))?;
        line.remove(line.iter().position(|other| *other == side)?);
        if line.is_empty() {
            lines.remove(&(side.offset >> LINE_BITS));
        }
        Some(())
    }

    /// With `only`, the copies of other groups do not count.
    fn conflict(
        &self,
        object: ObjectId,
        start: i64,
        access: &Access,
        only: Option<u64>,
    ) -> Option<Side> {
        let (lines, end) = (self.0.get(&object)?, start + access.bytes as i64);
        let near =
            (start >> LINE_BITS..=(end - 1) >> LINE_BITS).filter_map(|line| lines.get(&line));
        near.flatten().copied().find(|side| {
            (side.writes || access.kind.writes())
                && only.is_none_or(|group| group == side.group)
                && side.offset < end
                && start < side.offset + side.bytes as i64
        })
    }
}

impl Executor<'_> {
    pub(super) fn start_copy(&mut self, to: Value, from: Value, read: Value, bytes: u64) -> Flow {
        self.require_certainty()?;
        let (read, by) = (
            self.group.read(read),
            if self.launch.code.is_pipelined { By::CpAsync } else { By::Lanes },
        );
        self.require(&read, ValueUse::Address)?;
        self.for_each_class(&read.bits.map(|read| read.min(bytes)), |executor, read| {
            executor.access(to, Request::new(Kind::Write, bytes, bytes), |executor, target| {
                if read > 0 {
                    executor.access(
                        from,
                        Request::new(Kind::Read, read, bytes),
                        |executor, source| {
                            let offsets = executor
                                .group
                                .read(to)
                                .bits
                                .map(|bits| pointer::offset(bits) as u64);
                            executor.move_bytes(
                                &Target { offsets, ..target.clone() },
                                source,
                                read,
                                by,
                            )?;
                            executor.keep_pending(source, read, false);
                            Ok(())
                        },
                    )?;
                }
                let zero = [Column::same(0)];
                for skip in read as i64..bytes as i64 {
                    executor.observe(target, Access { skip, by, ..Access::storing(&zero, 1) })?;
                    executor.put(target, skip, 1, Column::same(0))?;
                }
                executor.keep_pending(target, bytes, true);
                Ok(())
            })
        })
    }

    /// The groups that wait for each other share a worker, and so see each other's sides.
    fn pending_in(&mut self, object: ObjectId) -> &mut Pending {
        match self.launch.blueprint(object).space {
            Space::Local | Space::Private => &mut self.group.pending,
            Space::Global | Space::Constant => &mut self.detector.pending,
        }
    }

    fn keep_pending(&mut self, target: &Target, bytes: u64, writes: bool) {
        let (object, group, pc) = (target.object, self.group.place, self.group.pc);
        if target.is_valid
            && !self.launch.code.is_pipelined
            && !matches!(self.pass.watch, Watch::Nothing)
            && object.index() < self.launch.first_private
        {
            for (index, &lane) in self.group.active.lanes.clone().iter().enumerate() {
                let pipeline = self.group.pipelines.of(lane);
                let (offset, batch) = (target.offsets.get(index) as i64, pipeline.batches);
                let side = Side { object, offset, bytes, writes, group, lane, pc, batch };
                pipeline.sides.push_back(side);
                self.pending_in(object).add(side);
            }
        }
    }

    /// Nothing can see what the copies of a finished group bring.
    pub(super) fn abandon_copies(&mut self) {
        let Pipelines(lanes) = std::mem::take(&mut self.group.pipelines);
        for side in lanes.into_iter().flat_map(|pipeline| pipeline.sides) {
            self.pending_in(side.object).remove(side);
        }
    }

    pub(super) fn commit_copies(&mut self) -> Flow {
        self.require_certainty()?;
        if self.launch.code.is_pipelined {
            self.commit_agent_copies();
            return Ok(());
        }
        let group = &mut self.group;
        group.active.lanes.iter().for_each(|&lane| group.pipelines.of(lane).batches += 1);
        Ok(())
    }

    pub(super) fn await_copies(&mut self, newest: Value) -> Flow {
        self.require_certainty()?;
        if self.launch.code.is_pipelined {
            return self.await_agent_copies(newest);
        }
        let (newest, lanes) = (self.group.read(newest), self.group.active.lanes.clone());
        self.require(&newest, ValueUse::Synchronisation)?;
        loop {
            let mut due = vec![None; self.group.width];
            for (index, &lane) in lanes.iter().enumerate() {
                let side = self.group.pipelines.of(lane).complete(newest.bits.get(index));
                due[lane as usize] =
                    side.inspect(|&side| _ = self.pending_in(side.object).remove(side));
            }
            if due.iter().all(Option::is_none) {
                return Ok(());
            }
            let class = |side: Side| {
                u64::from(side.object.0) << 8 | side.bytes << 1 | u64::from(side.writes)
            };
            let classes =
                Row::from_fn(lanes.len(), |index| due[lanes[index] as usize].map_or(0, class));
            self.for_each_class(&classes, |executor, _| {
                let lanes = executor.group.active.lanes.iter();
                executor.finish_copies(
                    &lanes.filter_map(|&lane| due[lane as usize]).collect::<Vec<_>>(),
                )
            })?;
        }
    }

    /// `sides` are alike but for their offsets, and are those of the active lanes if there are any.
    fn finish_copies(&mut self, sides: &[Side]) -> Flow {
        let Some(&Side { object, bytes, writes, .. }) = sides.first() else { return Ok(()) };
        let target =
            Target::valid(object, Row::from_fn(sides.len(), |index| sides[index].offset as u64));
        if !writes {
            return self.show_to_detector(&target, Access::new(Kind::Read, bytes));
        }
        let size = bytes.min(8) as usize;
        let values: Vec<Column> =
            (0..bytes as i64).step_by(size).map(|skip| self.fetch(&target, skip, size)).collect();
        self.show_to_detector(&target, Access::storing(&values, size))
    }

    /// Reports each active lane whose access meets a copy that is under way.
    pub(super) fn check_pending_copies(&mut self, target: &Target, access: &Access) -> Flow {
        let only =
            Some(self.group.place).filter(|_| self.launch.options.semantics.only_intra_group);
        for (index, &lane) in self.group.active.lanes.clone().iter().enumerate() {
            let start = target.offsets.get(index) as i64 + access.skip;
            let found = self.pending_in(target.object).conflict(target.object, start, access, only);
            let Some(side) = found else {
                continue;
            };
            if side.writes && self.stores_the_same(target, access, index) {
                continue;
            }
            self.record(Defect::Race, [self.group.pc, side.pc], 1, |executor| {
                let words = |writes| if writes { ("write", "writes") } else { ("read", "reads") };
                let (own, other) = (words(access.kind.writes()), words(side.writes));
                let name = executor.names.object_name(side.object);
                let element = executor.names.element_name(side.object, start.max(side.offset));
                let group = executor.launch.group_id(side.group);
                let owner = executor.names.thread_name(group, side.lane);
                let locations = vec![
                    executor.names.location(
                        executor.group.pc,
                        executor.group.label(lane, &format!("{} {element}", own.1)),
                    ),
                    executor.names.location(side.pc, format!("a copy of {owner} {} it", other.1)),
                ];
                let mut draft = Draft::new(
                    format!("data race on {name}: {} after {}", own.0, other.0),
                    locations,
                );
                draft.notes.push("the copy lasts until its thread has waited for it".into());
                Draft { object: Some(side.object), other_group: Some(group), ..draft }
            })?;
        }
        Ok(())
    }

    /// Whether the lane at `index` is tolerated, as it writes just what a copy has put there.
    fn stores_the_same(&mut self, target: &Target, access: &Access, index: usize) -> bool {
        let is_tolerant = !self.launch.options.semantics.same_value_writes_race;
        let mut values = access.values.iter().zip((access.skip..).step_by(access.size));
        is_tolerant
            && !access.values.is_empty()
            && values.all(|(new, skip)| {
                let old = self.fetch(target, skip, access.size);
                old.bits.get(index) == new.bits.get(index)
                    && old.taint.get(index) | new.taint.get(index) == 0
            })
    }
}
