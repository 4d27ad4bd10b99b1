//! A function under construction, and what a front end may tell the passes about its slots.

use std::rc::Rc;

use kp_ir::{Function, SecondaryMap, SlotId, Type, Value};

use crate::Member;

/// By their results, the offsets that step to a member. No fold looks through one.
pub(crate) type Steps = SecondaryMap<Value, Option<Rc<Member>>>;

/// A function, with what the passes need to know beyond the IR.
#[derive(Clone)]
pub struct Body {
    pub function: Function,
    pub(crate) layouts: SecondaryMap<SlotId, Option<Rc<Layout>>>,
    pub(crate) steps: Steps,
}

impl Body {
    pub(crate) fn size(&self) -> usize {
        let all: usize = self.function.blocks.values().map(|block| block.insts.len() + 1).sum();
        all - self.step_count()
    }

    pub(crate) fn step_count(&self) -> usize {
        self.steps.values().flatten().count()
    }
}

/// One scalar of a type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    pub offset: u64,
    pub ty: Type,
}

/// The scalars of a slot's type. Without them, a slot that is copied or filled stays in memory.
pub struct Layout {
    pub fields: Vec<Field>,
    /// The bytes between the fields may hold data too, as those of a union do.
    pub uses_padding: bool,
}

impl Layout {
    /// A copy is split into at most this many scalars, so the layout of a larger type is of no use.
    pub const MAX_FIELDS: u64 = 512;
}
