//! The objects of a running launch: their birth, the scope of private variables, and the passage of
//! pointers to and from integers and memory.

use std::sync::Arc;

use kp_ir::{EntityRef, SlotId, Space};
use kp_report::{Defect, Undetermined};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Executor, Flow};
use crate::End;
use crate::code::Pc;
use crate::lanes::Mask;
use crate::launch::Launch;
use crate::memory::{Background, Block, Object, ObjectId, Pattern, Plane, Taint};
use crate::value::{Cause, Column, Row, pointer};

/// An object of which each group, or each lane, has its own.
#[derive(Default)]
pub struct Variable<'a> {
    /// `None` until it is touched.
    object: Option<Object<'a>>,
    /// The lanes in which a private variable is in scope.
    alive: Mask,
}

#[derive(Default)]
pub struct Provenance {
    /// The objects whose addresses a replay has seen as data, and where it has stored null. Any
    /// other pointer that comes out of data was made up by whoever filled the memory.
    exposed: FxHashSet<ObjectId>,
    nulls: FxHashSet<u64>,
    /// The objects that a proof has read at unknown offsets, with a step that did.
    wild_reads: FxHashMap<ObjectId, Pc>,
    written_locals: FxHashSet<ObjectId>,
}

impl Provenance {
    pub fn new(launch: &Launch) -> Self {
        let initializers = launch
            .code
            .globals
            .iter()
            .filter_map(|&id| launch.module.globals[id].initializer.as_ref());
        let pointers = initializers.flat_map(|initializer| &initializer.pointers);
        let exposed = pointers.map(|initial| launch.code.object_of(initial.target)).collect();
        Self { exposed, ..Self::default() }
    }
}

impl<'a> Executor<'a> {
    #[inline]
    pub(super) fn object(&mut self, id: ObjectId) -> &mut Object<'a> {
        let (launch, pass) = (self.launch, self.pass);
        let blueprint = launch.blueprint(id);
        if matches!(blueprint.space, Space::Global | Space::Constant) {
            return self.shared[id.index()].get_or_insert_with(|| {
                if !pass.is_parallel() {
                    return Object::new(blueprint);
                }
                let (values, taint) = pass.objects[id.index()].planes.get_or_init(|| {
                    let bytes = blueprint.size.unwrap_or(0) as usize;
                    let paint =
                        |pattern| Arc::new(Block::painted_by(pass.workers(), pattern, bytes));
                    let unset = Pattern::of(Background::Byte(u8::MAX));
                    (
                        paint(&blueprint.pattern),
                        (blueprint.taint != Cause::None).then(|| paint(&unset)),
                    )
                });
                let mut object = Object::over(Plane::Dense(values.clone()), blueprint);
                object.taint =
                    taint.clone().map_or(Taint::None, |bits| Taint::Some(Plane::Dense(bits)));
                object
            });
        }
        let (place, width) = (self.group.place, self.group.width);
        self.variable(id).object.get_or_insert_with(|| {
            let mut object = if let Background::Garbage(seed) = blueprint.pattern.background {
                let mut own = blueprint.clone();
                own.pattern.background = Background::Garbage(seed ^ place << 20);
                Object::new(&own)
            } else {
                Object::new(blueprint)
            };
            if blueprint.space == Space::Private && !blueprint.is_dense {
                object.separate(blueprint.size.unwrap_or(0), width);
            }
            object
        })
    }

    #[inline]
    fn variable(&mut self, id: ObjectId) -> &mut Variable<'a> {
        if self.group.variables.len() <= id.index() {
            self.group.variables.resize_with(id.index() + 1, Variable::default);
        }
        &mut self.group.variables[id.index()]
    }

    pub(super) fn slot_object(&self, slot: SlotId) -> ObjectId {
        let frame = &self.group.frame;
        let first = self.launch.first_private + frame.recursion * self.launch.code.slots.len();
        ObjectId((first + frame.routine.first_slot + slot.index()) as u32)
    }

    /// The lanes in which a private variable is in scope; `None` if it has never been.
    #[inline]
    pub(super) fn scope_of(&self, id: ObjectId) -> Option<&Mask> {
        let alive = &self.group.variables.get(id.index())?.alive;
        alive.has_room().then_some(alive)
    }

    /// Whether what the active lanes do to a private variable is all that can be seen of it.
    pub(super) fn owns(&self, id: ObjectId) -> bool {
        self.group.is_whole()
            || self
                .scope_of(id)
                .is_none_or(|alive| self.group.active.mask.covers(&alive.within(&self.group.live)))
    }

    pub(super) fn declare(&mut self, slot: SlotId) {
        let id = self.slot_object(slot);
        let (active, width) = (self.group.active.clone(), self.group.width);
        let (is_owned, blueprint) = (self.owns(id), self.launch.blueprint(id));
        let variable = self.variable(id);
        if is_owned {
            *variable = Variable { object: None, alive: active.mask };
            return;
        }
        variable.alive.add(&active.mask);
        if let Some(object) = variable.object.as_mut().filter(|_| blueprint.taint != Cause::None) {
            object.separate(blueprint.size.unwrap_or(0), width);
            object.forget(&active.lanes);
        }
    }

    pub(super) fn release(&mut self, slot: SlotId) {
        let id = self.slot_object(slot);
        let group = &mut self.group;
        // A lane that is also on another path of this call still needs the variable there.
        let mut leaving = group.active.mask.clone();
        group.doubtful.iter().for_each(|elsewhere| leaving.remove(elsewhere));
        group.variables[id.index()].alive.remove(&leaving);
    }

    /// Turns packed pointers into the numbers that memory and integers hold.
    pub(super) fn address_of(&mut self, pointers: Column) -> Column {
        if self.launch.witness().is_some() {
            let objects = pointers.bits.entries().iter().map(|&bits| pointer::object(bits));
            self.provenance.exposed.extend(objects.filter(|&object| object != ObjectId::NONE));
        }
        let Some(narrow) = &self.launch.narrow else {
            return Column::smeared(pointers.bits.clone(), u64::MAX, [&pointers]);
        };
        let addresses = pointers.bits.map(|bits| narrow.address(bits).unwrap_or(u64::MAX));
        let mask = u64::from(u32::MAX);
        let mut column =
            Column::smeared(addresses.map(|address| address & mask), mask, [&pointers]);
        column.spoil(&addresses.map(|address| address >> 32), mask, self.no_model());
        column
    }

    /// Notes that the packed `pointers` are stored at the packed `places`.
    pub(super) fn note_stored_pointers(&mut self, pointers: &Row, places: &Row) {
        if self.launch.witness().is_some() {
            let nulls = (0..self.group.active.count()).filter(|&index| pointers.get(index) == 0);
            self.provenance.nulls.extend(nulls.map(|index| places.get(index)));
        }
    }

    /// Turns packed numbers, read from `places` if from memory, into pointers.
    pub(super) fn pointer_at(&self, addresses: Column, places: Option<&Row>) -> Column {
        let bits = match &self.launch.narrow {
            Some(narrow) => addresses.bits.map(|address| narrow.pointer(address)),
            None => addresses.bits.clone(),
        };
        let mut column = Column::smeared(bits, u64::MAX, [&addresses]);
        if self.launch.witness().is_some() {
            let Provenance { exposed, nulls, .. } = &self.provenance;
            let made_up = column.bits.zip(places.unwrap_or(&Row::ZERO), |bits, place| {
                let is_stored_null = bits == 0 && nulls.contains(&place);
                u64::from(!is_stored_null && !exposed.contains(&pointer::object(bits)))
            });
            column.spoil(&made_up, u64::MAX, self.no_model());
        }
        column
    }

    /// Turns packed pointers into addresses within shared memory, where each object has a window.
    pub(super) fn shared_address_of(&mut self, pointers: Column) -> Column {
        let mut column = self.address_of(pointers.clone());
        if self.launch.narrow.is_none() {
            column.bits = pointers.bits.map(pointer::to_shared);
            let lost = column.bits.zip(&pointers.bits, |address, bits| {
                u64::from(pointer::from_shared(address) != bits)
            });
            column.spoil(&lost, u64::MAX, self.no_model());
        }
        column
    }

    pub(super) fn shared_pointer_at(&self, mut addresses: Column) -> Column {
        if self.launch.narrow.is_none() {
            addresses.bits = addresses.bits.map(pointer::from_shared);
        }
        let mut column = self.pointer_at(addresses, None);
        let is_shared = |object: ObjectId| {
            object != ObjectId::NONE && self.launch.blueprint(object).space == Space::Local
        };
        column.spoil(
            &column.bits.map(|bits| u64::from(!is_shared(pointer::object(bits)))),
            u64::MAX,
            self.no_model(),
        );
        column
    }

    /// A proof reads `id` at an unknown offset, which is harmless unless something writes to it.
    pub(super) fn note_wild_read(&mut self, id: ObjectId) -> Flow {
        if self.launch.checks(Defect::Race) && self.launch.blueprint(id).space != Space::Private {
            self.provenance.wild_reads.entry(id).or_insert(self.group.pc);
            return self.check_wild_reads();
        }
        Ok(())
    }

    pub(super) fn check_wild_reads(&mut self) -> Flow {
        if !self.launch.is_proof() {
            return Ok(());
        }
        let is_written = |object: &Option<Object>| object.as_ref().is_some_and(|o| o.is_written);
        let locals = self.group.variables.iter().take(self.launch.first_private).zip(0..);
        let written =
            locals.filter(|(local, _)| is_written(&local.object)).map(|(_, id)| ObjectId(id));
        self.provenance.written_locals.extend(written);
        for (id, &pc) in &self.provenance.wild_reads {
            if is_written(&self.shared[id.index()]) || self.provenance.written_locals.contains(id) {
                let name = self.launch.blueprint(*id).name;
                let what = Undetermined::OpenRead(name.to_owned());
                return Err(End::Undetermined { loc: self.launch.code.site(pc).loc, what }.into());
            }
        }
        Ok(())
    }

    pub(super) fn paged_bytes(&self) -> u64 {
        let variables = self.group.variables.iter().map(|variable| &variable.object);
        self.shared.iter().chain(variables).flatten().map(Object::paged_bytes).sum()
    }
}
