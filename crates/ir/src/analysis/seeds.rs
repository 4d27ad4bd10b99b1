//! The plain reads that only seed a compare-and-swap loop.
//!
//! Such a read is a guess, which the swap checks and the loop corrects, so a stale value does no
//! harm. That takes a loop that ends by what the swap returns, and a guess that has no effect
//! other than through that loop.

use std::collections::BTreeMap;

use super::{Definitions, Flow, LoopId};
use crate::{AtomicOp, BlockId, Claim, EntitySet, Inst, Op, SlotId, Terminator, Value};

/// What checks one guess.
#[derive(Default)]
struct Retry {
    loops: Vec<LoopId>,
    /// The results of swaps that lead into them, as when the first round stands before the loop.
    swaps: Vec<Value>,
}

/// What depends on one value, within some of a function's blocks.
#[derive(Default)]
struct Influence {
    values: EntitySet<Value>,
    slots: EntitySet<SlotId>,
    /// The blocks that are run or not, depending on it.
    blocks: EntitySet<BlockId>,
}

impl Definitions<'_> {
    /// The results of those reads.
    pub fn swap_seeds(&self, flow: &Flow) -> EntitySet<Value> {
        let mut seeded: BTreeMap<Value, Retry> = BTreeMap::new();
        for (id, block) in &self.function.blocks {
            for inst in &block.insts {
                if let Op::Atomic { op: AtomicOp::CompareExchange, pointer, operands, .. } =
                    &inst.op
                    && let Some(around) = (flow.loops_around(id))
                        .find(|&around| self.decides_end(flow, inst.results[0], around))
                {
                    let (loads, swaps) = self.reads_behind(operands[0], *pointer);
                    for load in loads {
                        let retry = seeded.entry(load).or_default();
                        retry.loops.push(around);
                        retry.swaps.extend(&swaps);
                    }
                }
            }
        }
        let mut seeds = EntitySet::new();
        for (load, retry) in seeded {
            if !self.acts_outside(flow, load, &retry) {
                seeds.insert(load);
            }
        }
        seeds
    }

    fn decides_end(&self, flow: &Flow, value: Value, id: LoopId) -> bool {
        let blocks = &flow.order[flow.loops[id].span.clone()];
        let influence = self.influence(flow, value, blocks, &Retry::default());
        blocks.iter().any(|&block| {
            let end = &self.function.blocks[block].terminator;
            influence.decides(block, end)
                && end.edges().iter().any(|edge| !flow.contains(id, edge.to))
        })
    }

    /// Whether a value has an effect that passes through none of the loops. What is read in one
    /// has passed through it.
    fn acts_outside(&self, flow: &Flow, value: Value, retry: &Retry) -> bool {
        let mut inside = retry.loops.iter().flat_map(|&id| flow.body(self.function, id));
        if inside.any(|inst| inst.results.contains(&value)) {
            return false;
        }
        let mut blocks = flow.order.clone();
        blocks.retain(|&block| !retry.contains(flow, block));
        let influence = self.influence(flow, value, &blocks, retry);
        blocks.iter().any(|&block| {
            let mut insts = self.unchecked(block, retry);
            insts.any(|inst| self.has_effect(inst) && self.depends(&influence, block, inst))
        })
    }

    fn unchecked(&self, block: BlockId, retry: &Retry) -> impl Iterator<Item = &Inst> {
        let insts = self.function.blocks[block].insts.iter();
        insts.filter(|inst| !retry.swaps.iter().any(|swap| inst.results.contains(swap)))
    }

    /// Follows `start` through `blocks`. It is not followed into the loops and swaps of `retry`,
    /// through the variables that the loops write, or through a choice of whether to run them.
    fn influence(&self, flow: &Flow, start: Value, blocks: &[BlockId], retry: &Retry) -> Influence {
        let bodies = retry.loops.iter().flat_map(|&id| flow.body(self.function, id));
        let renewed: Vec<SlotId> = bodies.filter_map(|inst| self.written_slot(inst)).collect();
        let leads_in =
            |block| retry.loops.iter().any(|&id| flow.dominates(block, flow.loops[id].header));
        let mut found = Influence::default();
        let mut changed = found.values.insert(start);
        while std::mem::take(&mut changed) {
            for &id in blocks {
                let block = &self.function.blocks[id];
                if flow.dominator[id].is_some_and(|above| found.blocks.contains(above)) {
                    changed |= found.blocks.insert(id);
                }
                for inst in self.unchecked(id, retry) {
                    if self.depends(&found, id, inst) || inst.results.contains(&start) {
                        inst.results
                            .iter()
                            .for_each(|&value| changed |= found.values.insert(value));
                        let slot = self.written_slot(inst).filter(|slot| !renewed.contains(slot));
                        changed |= slot.is_some_and(|slot| found.slots.insert(slot));
                    }
                }
                let decides = found.decides(id, &block.terminator);
                for edge in
                    block.terminator.edges().iter().filter(|edge| !retry.contains(flow, edge.to))
                {
                    if decides && self.is_optional(flow, id, edge.to) && !leads_in(edge.to) {
                        changed |= found.blocks.insert(edge.to);
                    }
                    for (&param, &arg) in
                        self.function.blocks[edge.to].params.iter().zip(&edge.args)
                    {
                        changed |=
                            (decides || found.values.contains(arg)) && found.values.insert(param);
                    }
                }
            }
        }
        found
    }

    /// Whether `to` is run only by a choice in `from`. The one way out of a loop is no choice.
    fn is_optional(&self, flow: &Flow, from: BlockId, to: BlockId) -> bool {
        let is_only_exit = |id: LoopId| {
            let blocks = flow.order[flow.loops[id].span.clone()].iter();
            let mut edges =
                blocks.flat_map(|&block| self.function.blocks[block].terminator.edges());
            !flow.contains(id, to) && edges.all(|edge| edge.to == to || flow.contains(id, edge.to))
        };
        flow.predecessors[to].len() == 1 && !flow.innermost_loop[from].is_some_and(is_only_exit)
    }

    fn depends(&self, influence: &Influence, block: BlockId, inst: &Inst) -> bool {
        let is_influenced =
            |pointer| self.slot_of(pointer).is_some_and(|it| influence.slots.contains(it));
        influence.blocks.contains(block)
            || inst.op.effects().reads().any(is_influenced)
            || inst.op.operands().iter().any(|&value| influence.values.contains(value))
    }

    fn written_slot(&self, inst: &Inst) -> Option<SlotId> {
        inst.op.effects().writes().find_map(|pointer| self.slot_of(pointer))
    }

    /// Whether something outside the thread's own variables can show that it ran.
    fn has_effect(&self, inst: &Inst) -> bool {
        let effects = inst.op.effects();
        effects.is_opaque
            || effects.prints
            || effects.synchronisation.is_some()
            || effects.claim == Some(Claim::Assertion)
            || effects.writes().any(|pointer| self.slot_of(pointer).is_none())
    }
}

impl Retry {
    fn contains(&self, flow: &Flow, block: BlockId) -> bool {
        self.loops.iter().any(|&id| flow.contains(id, block))
    }
}

impl Influence {
    /// Whether it has a say in which edge is taken from a block.
    fn decides(&self, block: BlockId, end: &Terminator) -> bool {
        self.blocks.contains(block)
            || matches!(end, Terminator::Branch(condition, _) if self.values.contains(*condition))
    }
}
