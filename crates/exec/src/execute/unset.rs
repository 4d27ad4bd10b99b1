//! The `uninitialized` check of a proof, in which an unset value cannot be told from an open input
//! by its bits.
//!
//! Each variable has a second object, which marks the bytes that are sure to have been written. What
//! comes from any other gets a cause of its own, and the proof gives up when that is stored or used.

use kp_ir::{Collective, Inst, Op, Space};
use kp_report::{Defect, Undetermined};

use super::access::Target;
use super::{Executor, Flow};
use crate::memory::{Background, Blueprint, Object, ObjectId, Pattern, all_bits};
use crate::value::{Cause, Column, Row};

impl<'a> Executor<'a> {
    #[inline]
    pub(super) fn marks_writes(&self, object: ObjectId) -> bool {
        self.launch.proves_initialized()
            && matches!(self.launch.blueprint(object).space, Space::Local | Space::Private)
    }

    fn written(&mut self, id: ObjectId) -> &mut Object<'a> {
        let (blueprint, width) = (self.launch.blueprint(id), self.group.width);
        self.group.variable(id).written.get_or_insert_with(|| {
            let pattern = Pattern::of(Background::Byte(0));
            let mut marks =
                Object::new(&Blueprint { pattern, taint: Cause::None, ..blueprint.clone() });
            if blueprint.space == Space::Private {
                marks.separate(blueprint.size.unwrap_or(0), width);
            }
            marks
        })
    }

    /// A lane that may be on another path may not have written.
    pub(super) fn mark_written(&mut self, target: &Target, skip: i64, size: usize) {
        let doubtful = self.group.doubtful.as_ref().map_or(Row::ZERO, |it| self.group.flags_of(it));
        let lanes = self.group.active.lanes.clone();
        let marks = self.written(target.object);
        let places = marks.locate(&target.offsets, &lanes);
        let old = marks.read(&places, skip, size).bits;
        let new = old.zip(&doubtful, |old, flag| if flag == 0 { all_bits(size) } else { old });
        marks.write(&places, skip, size, &new.into());
    }

    /// For each active lane, whether some of the bytes may not have been written.
    pub(super) fn unwritten(&mut self, target: &Target, skip: i64, size: usize) -> Row {
        if !target.is_valid {
            return Row::Same(1);
        }
        let lanes = self.group.active.lanes.clone();
        let marks = self.written(target.object);
        let bits = marks.read(&marks.locate(&target.offsets, &lanes), skip, size).bits;
        bits.map(|bits| u64::from(bits != all_bits(size))).settled()
    }

    pub(super) fn refuse_unset(&self, column: &Column) -> Flow {
        if column.cause == Cause::MaybeUnset {
            return Err(self.undetermined(Undetermined::Possible(Defect::Uninitialized)));
        }
        Ok(())
    }

    /// Only what passes the cause on to its result may have such an operand.
    pub(super) fn refuse_unset_operands(&self, inst: &Inst) -> Flow {
        let passes_on = matches!(
            inst.op,
            Op::Unary(..)
                | Op::Binary(..)
                | Op::Compare(..)
                | Op::Cast(..)
                | Op::Select(..)
                | Op::Math(..)
                | Op::Offset(..)
                | Op::Tile(..)
                | Op::Call(..)
                | Op::Collective { op: Collective::Shuffle, .. }
        );
        let mut operands =
            if passes_on { Default::default() } else { inst.op.operands() }.into_iter();
        operands.try_for_each(|operand| match self.group.whole(operand).cause {
            Cause::MaybeUnset => self.refuse_unset(&self.group.read(operand)),
            _ => Ok(()),
        })
    }
}
