//! What the instructions of one function do with addresses.

use kp_ir::analysis::{Definitions, Flow};
use kp_ir::{BinaryOp, BlockId, Cast, Function, FunctionId, Inst, Op, Origin, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::memory::Region;
use super::{Anchor, Base};
use crate::{Body, Program};

/// What an instruction does to an address that it passes on.
#[derive(Clone, Copy)]
pub enum Change {
    /// It adds a number of bytes, which may be known.
    Moves(Option<u64>),
    /// Any other arithmetic.
    Computes,
}

/// One function, as the trace reads it.
pub struct View<'p> {
    pub id: FunctionId,
    pub body: &'p Body,
    pub order: Vec<BlockId>,
    definitions: Definitions<'p>,
    /// A kernel that calls nothing has each slot and parameter once, so those make anchors too.
    is_alone: bool,
}

impl<'p> View<'p> {
    pub fn new(program: &'p Program, id: FunctionId, is_alone: bool) -> Self {
        let body = &program.bodies[id];
        let (order, definitions) =
            (Flow::of(&body.function).order, Definitions::of(&body.function));
        Self { id, body, order, definitions, is_alone }
    }

    fn function(&self) -> &'p Function {
        &self.body.function
    }

    /// The operands that the result takes its address from. An instruction that is not listed gives
    /// no address, or gives one that comes from memory or from a call.
    pub fn carriers(&self, inst: &Inst) -> SmallVec<[(Value, Change); 2]> {
        use BinaryOp::*;
        use Change::{Computes, Moves};
        let signed = |value| {
            self.function().constant(value).map(|it| self.function().type_of(value).signed(it))
        };
        let plus = |value| Moves(signed(value).map(|it| it as u64));
        match inst.op {
            Op::Offset(base, bytes) => smallvec![(base, plus(bytes))],
            Op::Select(_, a, b) => smallvec![(a, Moves(Some(0))), (b, Moves(Some(0)))],
            Op::Cast(
                Cast::IntToFloat { .. } | Cast::FloatToInt { .. } | Cast::FloatToFloat(_),
                _,
            ) => smallvec![],
            Op::Cast(_, a) => smallvec![(a, Moves(Some(0)))],
            Op::Binary(op, a, b) => match op {
                // The distance between two addresses, or the low bits of one, is no address.
                Sub | SSub if self.is_address(b) => smallvec![],
                URem | SRem | FAdd | FSub | FMul | FDiv => smallvec![],
                And if [a, b]
                    .into_iter()
                    .filter_map(signed)
                    .any(|mask| (0..0x1_0000).contains(&mask)) =>
                {
                    smallvec![]
                }
                Add | SAdd if !(self.is_address(a) && self.is_address(b)) => {
                    smallvec![(a, plus(b)), (b, plus(a))]
                }
                Sub | SSub if signed(b).is_some() => {
                    smallvec![(a, Moves(signed(b).map(|it| it.wrapping_neg() as u64)))]
                }
                _ => smallvec![(a, Computes), (b, Computes)],
            },
            _ => smallvec![],
        }
    }

    /// Whether an integer is plainly the cast of a pointer.
    fn is_address(&self, mut value: Value) -> bool {
        while let Some(&Op::Cast(_, operand)) = self.definitions.op(value) {
            value = operand;
        }
        self.function().type_of(value) == Type::Ptr
    }

    /// The pointer that offsets start from, and their sum if they are constants.
    fn root(&self, mut pointer: Value) -> (Value, Option<u64>) {
        let mut sum = Some(0u64);
        while let Some(&Op::Offset(base, bytes)) = self.definitions.op(pointer) {
            sum = sum.zip(self.function().constant(bytes)).map(|(a, b)| a.wrapping_add(b));
            pointer = base;
        }
        (pointer, sum)
    }

    pub fn anchor(&self, pointer: Value) -> Option<Anchor> {
        let (root, offset) = self.root(pointer);
        let base = match self.function().values[root].origin {
            origin @ Origin::Global(_) => Base::Variable(origin),
            origin @ Origin::Slot(_) if self.is_alone => Base::Variable(origin),
            _ if self.is_buffer(root) => Base::Param(root),
            _ => return None,
        };
        Some(Anchor { base, offset: offset? })
    }

    fn is_buffer(&self, pointer: Value) -> bool {
        self.is_alone && self.function().params().contains(&pointer)
    }

    pub fn region(&self, pointer: Value) -> Region {
        let (root, _) = self.root(pointer);
        match self.function().values[root].origin {
            Origin::Global(id) => Region::Global(id),
            Origin::Slot(slot) => Region::Slot(self.id, slot),
            _ if self.is_buffer(root) => Region::Buffers,
            _ => Region::Anywhere,
        }
    }
}
