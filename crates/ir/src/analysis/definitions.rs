//! Where values come from, and the idioms that this lets the prover and the executor both recognise.

use crate::AtomicOp::CompareExchange;
use crate::{
    BinaryOp, Collective, EntitySet, Function, Inst, Op, Origin, SecondaryMap, SlotId, Value,
};

/// The instruction that defines each value of one function.
pub struct Definitions<'m> {
    pub(super) function: &'m Function,
    insts: SecondaryMap<Value, Option<&'m Inst>>,
}

impl<'m> Definitions<'m> {
    pub fn of(function: &'m Function) -> Self {
        let mut insts = SecondaryMap::new();
        for inst in function.insts() {
            inst.results.iter().for_each(|&result| insts[result] = Some(inst));
        }
        Self { function, insts }
    }

    /// `None` for a parameter, a constant or the address of a variable.
    pub fn op(&self, value: Value) -> Option<&'m Op> {
        self.insts[value].map(|inst| &inst.op)
    }

    fn uncast(&self, mut value: Value) -> Value {
        while let Some(&Op::Cast(_, operand)) = self.op(value) {
            value = operand;
        }
        value
    }

    pub fn is_active_mask(&self, value: Value) -> bool {
        let op = self.op(self.uncast(value));
        matches!(op, Some(Op::Collective { op: Collective::ActiveMask, .. }))
    }

    /// The results of the loads from `pointer`, and of the swaps on it, that `value` can be a plain
    /// copy of; and so on for what those swaps expect.
    pub(super) fn reads_behind(&self, value: Value, pointer: Value) -> (Vec<Value>, Vec<Value>) {
        let (mut loads, mut swaps) = (Vec::new(), Vec::new());
        let (mut seen, mut pending) = (EntitySet::new(), vec![value]);
        let is_alike = |other| self.are_alike(other, pointer, 16);
        while let Some(value) = pending.pop().map(|value| self.uncast(value)) {
            match (seen.insert(value), self.insts[value].map(|inst| (&inst.op, &inst.results))) {
                (false, _) => {}
                (_, Some((&Op::Load { pointer: read, .. }, results))) => {
                    loads.extend(is_alike(read).then_some(results[0]));
                    pending.extend(self.stored_in_slot(read));
                }
                (_, Some((Op::Atomic { op: CompareExchange, pointer, operands, .. }, _)))
                    if is_alike(*pointer) =>
                {
                    swaps.push(value);
                    pending.push(operands[0]);
                }
                _ => pending.extend(self.arguments_for(value)),
            }
        }
        (loads, swaps)
    }

    /// The products of an index and a constant that move a pointer, as a subscript does.
    pub fn scaled_indices(&self) -> EntitySet<Value> {
        let mut scaled = EntitySet::new();
        for inst in self.function.insts() {
            if let Op::Offset(_, bytes) = inst.op
                && let Some(&Op::Binary(BinaryOp::Mul, _, size)) = self.op(bytes)
                && matches!(self.function.values[size].origin, Origin::Constant(_))
            {
                scaled.insert(bytes);
            }
        }
        scaled
    }

    /// The variable that `pointer` plainly points into.
    pub(super) fn slot_of(&self, mut pointer: Value) -> Option<SlotId> {
        while let Some(&Op::Offset(base, _)) = self.op(pointer) {
            pointer = base;
        }
        if let Origin::Slot(slot) = self.function.values[pointer].origin {
            Some(slot)
        } else {
            None
        }
    }

    /// The values that are stored in that variable. One that is read as two types stays in memory.
    fn stored_in_slot(&self, pointer: Value) -> Vec<Value> {
        let Some(slot) = self.slot_of(pointer) else { return Vec::new() };
        let stores = self.function.insts().filter_map(|inst| match &inst.op {
            Op::Store { pointer, values, .. } if self.slot_of(*pointer) == Some(slot) => {
                Some(values)
            }
            _ => None,
        });
        stores.flatten().copied().collect()
    }

    /// What the edges pass to a block parameter.
    fn arguments_for(&self, param: Value) -> impl Iterator<Item = Value> {
        let edges = self.function.blocks.values().flat_map(|block| block.terminator.edges());
        let pairs =
            edges.flat_map(|edge| self.function.blocks[edge.to].params.iter().zip(&edge.args));
        pairs.filter(move |(to, _)| **to == param).map(|(_, argument)| *argument)
    }

    /// Whether two values are written as the same expression, looking `depth` operations deep.
    fn are_alike(&self, a: Value, b: Value, depth: u32) -> bool {
        if a == b {
            return true;
        }
        let (Some(x), Some(y)) = (self.op(a), self.op(b)) else {
            let data = self.function.values[a];
            return data == self.function.values[b] && data.origin != Origin::Param;
        };
        let same_operation = matches!((x, y), (Op::Offset(..), Op::Offset(..)))
            || matches!((x, y), (Op::Load { .. }, Op::Load { .. }))
            || matches!((x, y), (Op::Binary(p, ..), Op::Binary(q, ..)) if p == q)
            || matches!((x, y), (Op::Cast(p, _), Op::Cast(q, _)) if p == q)
            || matches!((x, y), (Op::Query(p, i), Op::Query(q, j)) if (p, i) == (q, j));
        same_operation
            && depth > 0
            && x.operands().iter().zip(y.operands()).all(|(&a, b)| self.are_alike(a, b, depth - 1))
    }
}
