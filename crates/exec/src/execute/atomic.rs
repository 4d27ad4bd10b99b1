//! Atomic operations and fences.

use kp_ir::{AtomicOp, BinaryOp, FENCE_ALL, FENCE_LOCAL, Order, Scope, Space, Type, Value, eval};
use smallvec::SmallVec;

use super::access::{Request, Target};
use super::detector::Access;
use super::{Executor, Flow, Restart};
use crate::memory::{ObjectId, Taint, all_bits};
use crate::race::{AtomicAccess, Kind, Link};
use crate::schedule::Commuting;
use crate::value::{Cause, Column, Row};

#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub op: AtomicOp,
    pub scope: Scope,
    pub order: Order,
    pub on_failure: Option<Order>,
}

impl Atomic {
    /// Whether it reads, and whether it may write.
    fn accesses(self) -> (bool, bool) {
        match self.op {
            AtomicOp::Load => (true, false),
            AtomicOp::Store => (false, true),
            AtomicOp::Exchange
            | AtomicOp::CompareExchange
            | AtomicOp::Update(_)
            | AtomicOp::UpdateFloat(_)
            | AtomicOp::WrappingIncrement
            | AtomicOp::WrappingDecrement => (true, true),
        }
    }

    fn takes_ticket(self) -> bool {
        use AtomicOp::{Update, WrappingDecrement, WrappingIncrement};
        matches!(
            self.op,
            Update(BinaryOp::Add | BinaryOp::Sub) | WrappingIncrement | WrappingDecrement
        )
    }

    fn commuting(self, ty: Type) -> Option<Commuting> {
        use BinaryOp::{Add, And, Or, SMax, SMin, Sub, UMax, UMin, Xor};
        let AtomicOp::Update(op) = self.op else { return None };
        let op = if op == Sub { Add } else { op };
        [Add, And, Or, Xor, UMin, UMax, SMin, SMax].contains(&op).then_some((op, ty))
    }
}

impl Executor<'_> {
    pub(super) fn atomic(
        &mut self,
        atomic: Atomic,
        address: Value,
        operands: &[Value],
        results: &[Value],
    ) -> Flow {
        let Some(ty) =
            results.iter().chain(operands).next().map(|&value| self.group.type_of(value))
        else {
            return Ok(());
        };
        let size = ty.size(self.launch.module.target.pointer_bits);
        if atomic.scope == Scope::Cluster {
            self.cluster_size()?;
        }
        if self.launch.hand_over().is_some()
            && self.stops_for_signal(atomic.op, ty, address, operands)?
        {
            return Ok(());
        }
        let (_, writes) = atomic.accesses();
        let kind = Kind::Atomic { scope: atomic.scope, writes };
        self.access(address, Request::new(kind, size, size), |executor, target| {
            let mut columns: SmallVec<[Column; 2]> = SmallVec::new();
            for &operand in operands {
                let column = executor.use_as_result(target, executor.group.read(operand))?;
                columns.push(if ty == Type::Ptr {
                    executor.provenance.address_of(executor.group.pc, column)
                } else {
                    column
                });
            }
            // The access itself comes after what it acquires, whether or not it then writes.
            let on_failure = atomic.on_failure.filter(|_| atomic.order.acquires());
            executor.synchronise(Atomic { on_failure, ..atomic }, (target, size), |_| false);
            executor.observe(target, Access::new(kind, size))?;
            let mut old = executor.apply(atomic, target, (ty, size as usize), &mut columns)?;
            executor.synchronise(atomic, (target, size), |index| {
                let compares = atomic.op == AtomicOp::CompareExchange;
                writes && (!compares || old.bits.get(index) == columns[0].bits.get(index))
            });
            executor.note_futile_polls(atomic.op, ty, operands, target, &old);
            if ty == Type::Ptr {
                old = executor.provenance.pointer_at(executor.group.pc, old, None);
            }
            results.iter().for_each(|&result| executor.group.write(result, old.clone()));
            Ok(())
        })
    }

    /// Lets the lanes act in turn, and returns what each found.
    fn apply(
        &mut self,
        atomic: Atomic,
        target: &Target,
        (ty, size): (Type, usize),
        operands: &mut [Column],
    ) -> Flow<Column> {
        if !target.is_valid {
            return Ok(self.fetch(target, 0, size));
        }
        // Another thread's atomic write may come later in another schedule, so it marks nothing.
        if atomic.accesses().0 && self.marks_writes(target.object) {
            let found = self.fetch(target, 0, size);
            self.refuse_unset(&found)?;
        }
        // What a thread finds in shared or global memory depends on the schedule, and so does what is left in the end.
        let is_own = self.launch.blueprint(target.object).space == Space::Private;
        if self.launch.is_proof() && !is_own && !self.launch.is_flag(target.object) {
            let unknown = Column::tainted(all_bits(size), Cause::Unknown);
            if let (_, true) = atomic.accesses() {
                self.put_bits(target, 0, size, unknown.clone())?;
            }
            return Ok(unknown);
        }
        let (id, width, lanes) = (target.object, self.group.width, self.group.active.lanes.clone());
        let blueprint = self.launch.blueprint(id);
        match blueprint.space {
            Space::Private => self.object(id).separate(blueprint.size.unwrap_or(0), width),
            Space::Local => {
                self.group.patience.polled_groups |= !self.group.cluster.peers.is_empty()
            }
            Space::Global | Space::Constant => {
                self.take_turn(id, atomic, ty)?;
                self.group.patience.polled_groups = true;
                for operand in operands.iter_mut() {
                    *operand = self.deliver(id, std::mem::take(operand))?;
                }
            }
        }
        let is_contended = self.pass.is_parallel() && blueprint.space == Space::Global;
        let object = self.object(id);
        let places = object.locate(&target.offsets, &lanes);
        let entry =
            |which: usize, index| operands.get(which).map_or(0, |column| column.bits.get(index));
        let mut changed = false;
        let bits = Row::from_fn(lanes.len(), |index| {
            let operands = [entry(0, index), entry(1, index)];
            let update = |old| eval::atomic(atomic.op, ty, old, &operands);
            let old = object.values.update(places.get(index) as i64, size, is_contended, update);
            changed = changed || update(old) != old;
            old
        });
        let mut old = Column::from(bits);
        let operand_cause = operands.iter().map(|operand| operand.cause).max().unwrap_or_default();
        if !matches!(object.taint, Taint::None) || operand_cause != Cause::None {
            object.cause = object.cause.max(operand_cause);
            let replaces = matches!(atomic.op, AtomicOp::Store | AtomicOp::Exchange);
            let plane = object.taint_plane();
            let taint = Row::from_fn(lanes.len(), |index| {
                let given = operands.iter().any(|operand| operand.taint.get(index) != 0);
                let spread = |old| if given || old != 0 && !replaces { all_bits(size) } else { 0 };
                plane.update(places.get(index) as i64, size, false, spread)
            });
            old = Column::new(old.bits, taint, object.cause);
        }
        match blueprint.space {
            Space::Local if changed => self.note_local_change(),
            Space::Global | Space::Constant if changed => self.note_global_change(),
            Space::Local | Space::Global | Space::Constant | Space::Private => {}
        }
        Ok(old)
    }

    /// Groups that run in parallel reach an object in their order, unless the order cannot show.
    fn take_turn(&mut self, id: ObjectId, atomic: Atomic, ty: Type) -> Flow {
        if !self.pass.is_parallel() {
            return Ok(());
        }
        let is_observed = self.launch.code.site(self.group.pc).is_observed;
        let own = atomic.commuting(ty).filter(|_| !is_observed);
        match *self.pass.objects[id.index()].atomics.get_or_init(|| own) {
            None => Ok(self.pass.await_turn(self.worker)?),
            agreed if agreed == own => Ok(()),
            Some(_) => Err(Restart::InOrder.into()),
        }
    }

    /// Whether fences and atomics order accesses. A proof must hold for schedules in which a
    /// thread never sees the flag, unless it tries each order of the groups.
    fn follows_chains(&self) -> bool {
        self.pass.watch.keeps_history()
            && (!self.launch.is_proof() || self.launch.hand_over().is_some())
    }

    /// Lets each lane in turn acquire, and release if it `wrote`.
    fn synchronise(
        &mut self,
        atomic: Atomic,
        (target, bytes): (&Target, u64),
        wrote: impl Fn(usize) -> bool,
    ) {
        let space = self.launch.blueprint(target.object).space;
        let is_open = self.launch.is_proof() && !self.launch.is_flag(target.object);
        if !self.follows_chains() || is_open || !target.is_valid || space == Space::Private {
            return;
        }
        let (reads, _) = atomic.accesses();
        // The last-block idiom of NVIDIA's programming guide has no fence after the ticket. A thread
        // that ignores the result cannot know whom it came after, so it gets no such favour.
        let is_lenient = atomic.takes_ticket()
            && self.launch.code.site(self.group.pc).is_observed
            && !self.launch.options.semantics.same_value_writes_race;
        let (model, is_local) = (self.launch.module.target.memory_model(), space == Space::Local);
        let is_alone = self.group.cluster.peers.is_empty();
        let scope =
            if is_local && is_alone { atomic.scope.min(Scope::Group) } else { atomic.scope };
        let flags = match (model.orders_spaces_apart, is_local) {
            (true, true) => FENCE_LOCAL,
            (true, false) => FENCE_ALL & !FENCE_LOCAL,
            (false, _) => FENCE_ALL,
        };
        let (group, channels) = (&mut self.group, &self.launch.code.channels);
        let sequences = if is_local { &mut group.sequences } else { &mut self.detector.sequences };
        for (index, &lane) in group.active.lanes.iter().enumerate() {
            let address = (target.object, target.offsets.get(index) as i64);
            let order = atomic.on_failure.filter(|_| !wrote(index)).unwrap_or(atomic.order);
            let link = Link { scope, order, flags, is_fence: false };
            let access = AtomicAccess { lane, address, bytes, link, rule: model.release_sequence };
            if reads {
                group.clocks.acquire(access, is_lenient, channels, sequences);
            }
            if wrote(index) {
                group.clocks.release(access, !reads, channels, sequences);
            }
        }
    }

    /// A plain write ends the release sequences of the atomic objects that it covers.
    #[cold]
    pub(super) fn end_sequences(&mut self, target: &Target, access: &Access) {
        for &offset in target.offsets.entries() {
            for sequences in [&mut self.group.sequences, &mut self.detector.sequences] {
                let address = (target.object, offset as i64 + access.skip);
                sequences.overwrite(address, access.bytes, false);
            }
        }
    }

    pub(super) fn fence(&mut self, scope: Scope, order: Order, flags: Value) -> Flow {
        if scope == Scope::Cluster {
            self.cluster_size()?;
        }
        // A fence that may not happen orders nothing.
        if (self.follows_chains() || self.launch.code.is_pipelined) && self.group.doubtful.is_none()
        {
            let (flags, group) = (self.group.read(flags).bits, &mut self.group);
            for (index, &lane) in group.active.lanes.iter().enumerate() {
                let link = Link { scope, order, flags: flags.get(index), is_fence: true };
                group.clocks.fence(lane, link, &self.launch.code.channels);
            }
        }
        Ok(())
    }
}
