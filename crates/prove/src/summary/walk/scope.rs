//! The lifetimes of private variables.
//!
//! A variable lives from its `Declare` to its `Release`, or for its whole call if it has none.

use kp_ir::analysis::LoopId;
use kp_ir::{FunctionId, Op, SlotId};

use super::{Frame, Walker};
use crate::summary::marks::Mark;
use crate::summary::object::Source;

impl Walker<'_> {
    pub(super) fn set_alive(&mut self, function: FunctionId, slot: SlotId, is_alive: bool) {
        let object = self.objects.object(Source::Slot(function, slot));
        self.state.marks.set(Mark::Alive(object), is_alive.into());
    }

    pub(super) fn open_scopes(&mut self, id: FunctionId) {
        let function = &self.recorder.subject.module.functions[id];
        function.slots.keys().for_each(|slot| self.set_alive(id, slot, true));
        for inst in function.insts().take_while(|_| !function.slots.is_empty()) {
            if let Op::Declare(slot) = inst.op {
                self.set_alive(id, slot, false);
            }
        }
    }

    pub(super) fn close_scopes(&mut self, id: FunctionId) {
        let slots = &self.recorder.subject.module.functions[id].slots;
        slots.keys().for_each(|slot| self.set_alive(id, slot, false));
    }

    /// At a loop's header, an earlier iteration may have ended any life that the loop can end.
    pub(super) fn close_scopes_in(&mut self, frame: &Frame<'_>, id: LoopId) {
        let blocks = &frame.flow.order[frame.flow.loops[id].span.clone()];
        let insts = blocks.iter().flat_map(|&block| &frame.function.blocks[block].insts);
        for inst in insts.take_while(|_| !frame.function.slots.is_empty()) {
            if let Op::Release(slot) = inst.op {
                self.set_alive(frame.id, slot, false);
            }
        }
    }
}
