//! A group's variables in local and private memory, and the lanes in which each is in scope.

use kp_ir::{EntityRef, SlotId};

use super::Group;
use crate::lanes::Mask;
use crate::memory::{Object, ObjectId};
use crate::value::Cause;

/// An object of which each group, or each lane, has its own.
#[derive(Default)]
pub struct Variable<'a> {
    /// `None` until it is touched.
    pub object: Option<Object<'a>>,
    /// In a proof: all ones in each byte that is sure to have been written.
    pub written: Option<Object<'a>>,
    /// The lanes in which a private variable is in scope.
    alive: Mask,
}

impl<'a> Group<'a> {
    #[inline]
    pub fn variable(&mut self, id: ObjectId) -> &mut Variable<'a> {
        if self.variables.len() <= id.index() {
            self.variables.resize_with(id.index() + 1, Variable::default);
        }
        &mut self.variables[id.index()]
    }

    pub fn slot_object(&self, slot: SlotId) -> ObjectId {
        let frame = &self.frame;
        let first = self.launch.first_private + frame.recursion * self.launch.code.slots.len();
        ObjectId((first + frame.routine.first_slot + slot.index()) as u32)
    }

    /// The lanes in which a private variable is in scope; `None` if it has never been.
    #[inline]
    pub fn scope_of(&self, id: ObjectId) -> Option<&Mask> {
        let alive = &self.variables.get(id.index())?.alive;
        alive.has_room().then_some(alive)
    }

    /// Whether what the active lanes do to a private variable is all that can be seen of it.
    pub fn owns(&self, id: ObjectId) -> bool {
        self.is_whole()
            || self
                .scope_of(id)
                .is_none_or(|alive| self.active.mask.covers(&alive.within(&self.live)))
    }

    pub fn declare(&mut self, slot: SlotId) {
        let id = self.slot_object(slot);
        let (active, width) = (self.active.clone(), self.width);
        self.block.registers.forget(id, &active.lanes);
        let (is_owned, blueprint) = (self.owns(id), self.launch.blueprint(id));
        let variable = self.variable(id);
        if is_owned {
            *variable = Variable { object: None, written: None, alive: active.mask };
            return;
        }
        variable.alive.add(&active.mask);
        variable.written.iter_mut().for_each(|marks| marks.clear(&active.lanes));
        if let Some(object) = variable.object.as_mut().filter(|_| blueprint.taint != Cause::None) {
            object.separate(blueprint.size.unwrap_or(0), width);
            object.forget(&active.lanes);
        }
    }

    pub fn release(&mut self, slot: SlotId) {
        let id = self.slot_object(slot);
        // A lane that is also on another path of this call still needs the variable there.
        let mut leaving = self.active.mask.clone();
        self.doubtful.iter().for_each(|elsewhere| leaving.remove(elsewhere));
        self.variables[id.index()].alive.remove(&leaving);
    }
}
