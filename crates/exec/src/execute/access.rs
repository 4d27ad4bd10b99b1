//! The way from pointers to bytes, which every access takes, and the checks along it: `bounds`,
//! `dangling`, `launch` and `misaligned`.

use std::ops::Range;

use kp_ir::{Space, Value};
use kp_launch::BufferState;
use kp_report::{Defect, Undetermined, ValueUse};

use super::{Executor, Flow};
use crate::launch::Mode;
use crate::memory::{ObjectId, all_bits};
use crate::race::Kind;
use crate::value::{Cause, Column, Row, pointer};

/// An object of unknown size is taken to reach this far in both directions.
const OPEN_REACH: u64 = pointer::REACH as u64 / 2;

/// A witness may say that no object of unknown size starts further than this before its pointer.
/// An `int` index that has wrapped around leads further back.
pub const OPEN_LEAD: u64 = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub kind: Kind,
    pub bytes: u64,
    pub align: u64,
    /// It is no access, so nothing about it is a defect.
    pub ghost: bool,
}

impl Request {
    pub fn new(kind: Kind, bytes: u64, align: u64) -> Self {
        Self { kind, bytes, align, ghost: false }
    }

    fn verb(&self) -> &'static str {
        if self.kind.writes() { "writes" } else { "reads" }
    }
}

/// Where the active lanes go in one object.
#[derive(Clone, Debug)]
pub struct Target {
    pub object: ObjectId,
    /// Packed.
    pub offsets: Row,
    /// Otherwise loads yield nothing and stores are dropped.
    pub is_valid: bool,
    /// Race detection is to see the access.
    pub is_observed: bool,
}

impl Target {
    pub fn valid(object: ObjectId, offsets: Row) -> Self {
        Self { object, offsets, is_valid: true, is_observed: true }
    }

    /// The pointers to the bytes `skip` further on.
    pub fn pointers(&self, skip: i64) -> Row {
        let base = pointer::new(self.object, skip);
        self.offsets.map(move |offset| base.wrapping_add(offset))
    }
}

/// What is wrong with one lane's pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    None,
    NoObject,
    Outside,
    /// Too far from its object for its offset to be known.
    Lost,
    Dangling,
    OnHost,
    /// Its offset is tainted.
    Wild,
    /// So is its object.
    Meaningless,
}

impl Fault {
    const ALL: [Self; 8] = [
        Self::None,
        Self::NoObject,
        Self::Outside,
        Self::Lost,
        Self::Dangling,
        Self::OnHost,
        Self::Wild,
        Self::Meaningless,
    ];
}

impl Executor<'_> {
    /// Checks an access through `address`, and runs `body` for each set of lanes that fare alike.
    #[inline]
    pub(super) fn access(
        &mut self,
        address: Value,
        request: Request,
        mut body: impl FnMut(&mut Self, &Target) -> Flow,
    ) -> Flow {
        let pointers = self.pointers(address);
        if pointers.is_clean()
            && let Some(target) = self.target_of(&pointers.bits, request.bytes)
        {
            self.check_alignment(&target, &request)?;
            self.note_resident(&target, &request)?;
            return body(self, &target);
        }
        self.access_by_class(address, &pointers, request, &mut body)
    }

    /// Checks an access that one pointer stands for in all active lanes. Returns whether it is valid.
    pub(super) fn span(&mut self, bits: u64, request: Request) -> Flow<bool> {
        let fault = self.fault(self.group.active.lanes[0], bits, request.bytes);
        let offsets = Row::Same(pointer::offset(bits) as u64);
        let is_valid = fault == Fault::None;
        let target =
            Target { object: pointer::object(bits), offsets, is_valid, is_observed: is_valid };
        self.judge(fault, &target, &request, &Column::same(bits))?;
        match !is_valid && self.launch.is_proof() {
            true => Err(self.undetermined(Undetermined::Possible(Defect::Bounds))),
            false => Ok(is_valid),
        }
    }

    /// What only a whole program needs of an access: its footprint, and whether the API allows it.
    #[inline]
    pub(super) fn note_resident(&mut self, target: &Target, request: &Request) -> Flow {
        let Some(device) = &self.launch.device else { return Ok(()) };
        let blueprint = self.launch.blueprint(target.object);
        let is_resident = matches!(blueprint.space, Space::Global | Space::Constant);
        if !is_resident || !target.is_valid || request.ghost {
            return Ok(());
        }
        if device.keeps_footprints {
            let footprint = self.footprints.entry(target.object).or_default();
            let extents = match request.kind {
                Kind::Read => &mut footprint.read,
                Kind::Write => &mut footprint.written,
                Kind::Atomic { .. } => &mut footprint.updated,
            };
            target.offsets.entries().iter().for_each(|&at| extents.push(at..at + request.bytes));
        }
        let (reads, writes) = (request.kind != Kind::Write, request.kind.writes());
        for ban in blueprint.bans.iter().filter(|it| it.on_reads && reads || it.on_writes && writes)
        {
            let (Range { start, end }, bytes) = (ban.bytes.clone(), request.bytes);
            let flags = target.offsets.map(move |at| u64::from(at < end && start < at + bytes));
            self.report_on(Some(target.object), Defect::Api, &flags, |executor, index| {
                let verb = if ban.on_writes && writes { "writes" } else { "reads" };
                let (names, at) = (&executor.names, target.offsets.get(index) as i64);
                let message =
                    format!("the kernel {verb} {}, {}", names.object_name(target.object), ban.why);
                (message, format!("{verb} {}", names.element_name(target.object, at)))
            })?;
        }
        Ok(())
    }

    /// The target of packed pointers that are all valid, and into one object.
    #[inline]
    pub(super) fn target_of(&self, pointers: &Row, bytes: u64) -> Option<Target> {
        let object = pointer::object(pointers.get(0));
        let blueprint = self.launch.blueprint(object);
        if blueprint.state != BufferState::Live
            || blueprint.space == Space::Private
                && !self.group.scope_of(object)?.covers(&self.group.active.mask)
        {
            return None;
        }
        let (below, size) =
            blueprint.size.map_or((OPEN_LEAD, OPEN_LEAD + OPEN_REACH), |size| (0, size));
        let (base, last) = (pointer::new(object, 0), size.checked_sub(bytes)?);
        let (offsets, outside) = pointers.map_flagged(move |bits| {
            let offset = bits.wrapping_sub(base);
            (offset, offset.wrapping_add(below) > last)
        });
        (!outside).then(|| Target::valid(object, offsets))
    }

    fn fault(&self, lane: u32, bits: u64, bytes: u64) -> Fault {
        let (object, offset) = (pointer::object(bits), pointer::offset(bits));
        let blueprint = self.launch.blueprint(object);
        let scope = self.group.scope_of(object).filter(|_| blueprint.space == Space::Private);
        let end = i128::from(offset) + i128::from(bytes);
        match (blueprint.size, scope) {
            (_, None)
                if object == ObjectId::NONE || object.index() >= self.launch.first_private =>
            {
                Fault::NoObject
            }
            (_, Some(alive)) if !alive.contains(lane) => Fault::Dangling,
            _ if blueprint.state == BufferState::Freed => Fault::Dangling,
            _ if blueprint.state == BufferState::Host => Fault::OnHost,
            _ if offset == pointer::LOST => Fault::Lost,
            (Some(size), _) if offset < 0 || end > size.into() => Fault::Outside,
            (None, _)
                if offset < -(OPEN_LEAD as i64)
                    && self.launch.witness().is_some_and(|it| it.buffers_start_near) =>
            {
                Fault::Outside
            }
            (None, _) if offset < -(OPEN_REACH as i64) || end > OPEN_REACH.into() => Fault::Lost,
            _ => Fault::None,
        }
    }

    #[cold]
    fn access_by_class(
        &mut self,
        address: Value,
        pointers: &Column,
        request: Request,
        body: &mut dyn FnMut(&mut Self, &Target) -> Flow,
    ) -> Flow {
        let is_garbage = pointers.cause.is_unset();
        if is_garbage && !request.ghost {
            self.require(pointers, ValueUse::Address)?;
        }
        // In a replay, garbage is an address like any other.
        let counts_taint = !(is_garbage && self.launch.witness().is_some());
        let lanes = self.group.active.lanes.clone();
        let classes = Row::from_fn(lanes.len(), |index| {
            let (bits, taint) = (pointers.bits.get(index), pointers.taint.get(index));
            let fault = match taint {
                1..=pointer::OFFSET_TAINT if counts_taint => Fault::Wild,
                1.. if counts_taint => Fault::Meaningless,
                _ => self.fault(lanes[index], bits, request.bytes),
            };
            u64::from(pointer::object(bits).0) << 8 | fault as u64
        });
        self.for_each_class(&classes, |executor, class| {
            let (pointers, fault) = (executor.pointers(address), Fault::ALL[class as usize & 0xff]);
            let target = Target {
                object: ObjectId((class >> 8) as u32),
                offsets: pointers.bits.map(|bits| pointer::offset(bits) as u64),
                is_valid: fault == Fault::None,
                is_observed: fault == Fault::None
                    || fault == Fault::Outside && executor.launch.witness().is_some(),
            };
            if !request.ghost {
                executor.judge(fault, &target, &request, &pointers)?;
            }
            executor.note_resident(&target, &request)?;
            body(executor, &target)
        })
    }

    /// Reports the fault that all active lanes have, or stops where it leaves too little known.
    fn judge(
        &mut self,
        fault: Fault,
        target: &Target,
        request: &Request,
        pointers: &Column,
    ) -> Flow {
        let (object, verb, all) = (target.object, request.verb(), Row::Same(1));
        let size = self.launch.blueprint(object).size;
        let is_bounded = size.is_some() && self.launch.checks(Defect::Bounds);
        match fault {
            Fault::None => return self.check_alignment(target, request),
            Fault::Wild
                if self.launch.is_proof()
                    && request.kind == Kind::Read
                    && !is_bounded
                    && self.launch.blueprint(object).state == BufferState::Live
                    && (request.align < 2 || !self.launch.checks(Defect::Misaligned))
                    && (1..self.launch.blueprints.len()).contains(&object.index()) =>
            {
                return self.note_wild_read(object);
            }
            Fault::Wild | Fault::Meaningless if pointers.cause.is_unset() => return Ok(()),
            Fault::Wild | Fault::Meaningless => return self.require(pointers, ValueUse::Address),
            Fault::Lost if size.is_none() => {
                return Err(self.undetermined(Undetermined::AddressTooFar));
            }
            Fault::NoObject => self.report(Defect::Bounds, &all, |_, _| {
                let what = if object == ObjectId::NONE {
                    "a null pointer"
                } else {
                    "a pointer to no object"
                };
                (format!("access through {what}"), format!("{verb} through it"))
            })?,
            Fault::Outside | Fault::Lost => {
                self.report_on(Some(object), Defect::Bounds, &all, |executor, index| {
                    let element = match fault {
                        Fault::Lost => "far outside it".to_owned(),
                        _ => executor.names.element_name(object, target.offsets.get(index) as i64),
                    };
                    let name = executor.names.object_name(object);
                    let message = match size {
                        Some(size) => {
                            format!("access out of bounds of {name}, which has {size} bytes")
                        }
                        None => format!("access more than 1 GiB before the start of {name}"),
                    };
                    (message, format!("{verb} {element} ({} bytes)", request.bytes))
                })?
            }
            Fault::Dangling => {
                self.report_on(Some(object), Defect::Dangling, &all, |executor, _| {
                    let name = executor.names.object_name(object);
                    let message = match executor.launch.blueprint(object).state {
                        BufferState::Freed => format!("access to {name} after it was freed"),
                        BufferState::Live | BufferState::Host => {
                            format!("access to {name} after the end of its life")
                        }
                    };
                    (message, format!("{verb} it"))
                })?
            }
            Fault::OnHost => self.report(Defect::Launch, &all, |executor, _| {
                let name = executor.launch.blueprint(object).name;
                (
                    format!("`{name}` points to host memory, which the device cannot reach"),
                    format!("{verb} it"),
                )
            })?,
        }
        // Such an access may still overlap another, and a proof cannot see where.
        if self.launch.is_proof() {
            if fault == Fault::Outside && request.kind == Kind::Read {
                self.check_alignment(target, request)?;
                return self.note_wild_read(object);
            }
            return Err(self.undetermined(Undetermined::Possible(Defect::Bounds)));
        }
        Ok(())
    }

    #[inline]
    fn check_alignment(&mut self, target: &Target, request: &Request) -> Flow {
        let low = request.align.saturating_sub(1);
        if request.ghost || !self.launch.checks(Defect::Misaligned) {
            return Ok(());
        }
        // A run puts each variable where it suits, but a device need not.
        let is_loose = |own| own < request.align;
        if self.launch.is_proof()
            && self.launch.blueprint(target.object).alignment.is_some_and(is_loose)
        {
            return Err(self.undetermined(Undetermined::Possible(Defect::Misaligned)));
        }
        if target.offsets.union_of(|at| at) & low == 0 {
            return Ok(());
        }
        self.report_on(
            Some(target.object),
            Defect::Misaligned,
            &target.offsets.map(|at| at & low),
            |executor, index| {
                let (name, at) =
                    (executor.names.object_name(target.object), target.offsets.get(index) as i64);
                let action = format!(
                    "{} at byte {at}, which is no multiple of {}",
                    request.verb(),
                    request.align
                );
                (format!("misaligned access to {name}"), action)
            },
        )
    }

    pub(super) fn check_member(&mut self, at: Value, bytes: u64, size: u64, member: &str) -> Flow {
        if !self.launch.checks(Defect::Bounds) {
            return Ok(());
        }
        let (at, last) = (self.group.read(at), size.checked_sub(bytes));
        let (outside, any) = at.bits.map_flagged(move |at| {
            let outside = last.is_none_or(|last| at > last);
            (outside.into(), outside)
        });
        if any {
            self.report(Defect::Bounds, &self.credible(outside, &[&at]), |_, index| {
                let message = format!(
                    "access out of bounds of the member `{member}`, which has {size} bytes"
                );
                (message, format!("accesses {bytes} bytes at byte {}", at.bits.get(index) as i64))
            })?;
        }
        // The access itself reports an uninitialised address.
        if at.cause.is_unset() { Ok(()) } else { self.require(&at, ValueUse::Address) }
    }

    /// The numbers of `size` bytes that lie `skip` bytes into the target.
    #[inline]
    pub(super) fn fetch(&mut self, target: &Target, skip: i64, size: usize) -> Column {
        let mut column = self.fetch_bits(target, skip, size);
        if self.marks_writes(target.object) {
            let unwritten = self.unwritten(target, skip, size);
            if !unwritten.is_zero() {
                column.spoil(&unwritten, all_bits(size), Cause::MaybeUnset);
            }
        }
        column
    }

    #[inline]
    fn fetch_bits(&mut self, target: &Target, skip: i64, size: usize) -> Column {
        if !target.is_valid {
            return Column::tainted(all_bits(size), self.undefined());
        }
        if self.launch.is_proof() && self.may_be_raced_on(target.object) {
            return Column::tainted(all_bits(size), Cause::Unknown);
        }
        let lanes = self.group.active.lanes.clone();
        let object = self.object(target.object);
        object.read(&object.locate(&target.offsets, &lanes), skip, size)
    }

    /// Whether a race that nobody looks for could change what a proof reads from an object.
    fn may_be_raced_on(&self, object: ObjectId) -> bool {
        let unchecked = !self.launch.checks(Defect::Race);
        match self.launch.blueprint(object).space {
            Space::Private | Space::Constant => false,
            Space::Local => unchecked,
            Space::Global => unchecked || self.launch.options.semantics.only_intra_group,
        }
    }

    /// Stores the packed numbers of `size` bytes `skip` bytes into the target.
    #[inline]
    pub(super) fn put(&mut self, target: &Target, skip: i64, size: usize, value: Column) -> Flow {
        self.refuse_unset(&value)?;
        if target.is_valid && self.marks_writes(target.object) {
            self.mark_written(target, skip, size);
        }
        self.put_bits(target, skip, size, value)
    }

    #[inline]
    pub(super) fn put_bits(
        &mut self,
        target: &Target,
        skip: i64,
        size: usize,
        mut value: Column,
    ) -> Flow {
        if !target.is_valid {
            return Ok(());
        }
        let (id, width) = (target.object, self.group.width);
        let blueprint = self.launch.blueprint(id);
        if let Some(doubtful) = self.group.doubtful.clone() {
            let old = self.fetch_bits(target, skip, size);
            value = self.group.weaken(&doubtful, value, &old);
        }
        match blueprint.space {
            Space::Private => {
                let is_same = |row: &Row| matches!(row, Row::Same(_));
                if !(is_same(&target.offsets)
                    && is_same(&value.bits)
                    && is_same(&value.taint)
                    && self.group.owns(id))
                {
                    self.object(id).separate(blueprint.size.unwrap_or(0), width);
                }
            }
            Space::Local => self.note_local_change(),
            Space::Global | Space::Constant => {
                self.note_global_change();
                value = self.deliver(id, value)?;
            }
        }
        let lanes = self.group.active.lanes.clone();
        let object = self.object(id);
        object.write(&object.locate(&target.offsets, &lanes), skip, size, &value);
        Ok(())
    }

    pub(super) fn note_local_change(&mut self) {
        (self.group.patience.changed_for_lanes, self.group.patience.has_changed) = (true, true);
    }

    pub(super) fn note_global_change(&mut self) {
        self.note_local_change();
        self.group.patience.changed_for_groups = true;
    }

    /// What a run stores in global memory is its result, so it must have a model. Taint stays only
    /// where it means that nothing was stored.
    #[inline]
    pub(super) fn deliver(&mut self, id: ObjectId, value: Column) -> Flow<Column> {
        if value.is_clean() || !matches!(self.launch.mode, Mode::Run) {
            return Ok(value);
        }
        if !value.cause.is_unset() {
            self.require(&value, ValueUse::Output)?;
        } else if self.launch.blueprint(id).taint != Cause::None {
            return Ok(value);
        }
        Ok(value.bits.into())
    }

    /// Storing a value in global memory uses it. Returns the value, so that it is reported once.
    #[inline]
    pub(super) fn use_as_result(&mut self, target: &Target, value: Column) -> Flow<Column> {
        let is_result = value.cause.is_unset()
            && self.launch.checks(Defect::Uninitialized)
            && self.launch.blueprint(target.object).space == Space::Global;
        if !is_result {
            return Ok(value);
        }
        self.require(&value, ValueUse::Output)?;
        Ok(value.bits.into())
    }
}
