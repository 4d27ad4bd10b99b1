//! Finds the places that the work-items of an OpenCL sub-group are sure to reach together.
//!
//! Ballots and shuffles concern the active work-items, of which a proof knows nothing in general.
//! But OpenCL calls a work-item inactive only if its control flow differs from that of the others.
//! Where it cannot differ, the active mask is the whole sub-group, and the results are known.

use kp_ir::analysis::Flow;
use kp_ir::{BlockId, Collective, EntitySet, Function, Inst, Op, Query, Terminator, Value};

use super::prune::Aliases;

/// The values that may differ between the work-items, and the blocks that only some may run.
#[derive(Default)]
struct Divergence {
    values: EntitySet<Value>,
    blocks: EntitySet<BlockId>,
    /// The outermost blocks whose branches go both ways, and those where the ways meet again.
    forks: EntitySet<BlockId>,
    joins: EntitySet<BlockId>,
}

/// `kernel` must be a kernel's own function. An exchange among its active lanes gets the mask of all.
pub fn settle_masks(kernel: &mut Function) {
    if kernel.insts().all(|inst| active_mask(inst).is_none()) {
        return;
    }
    let (divergence, mut masks) = (Divergence::of(kernel), Aliases::default());
    for (_, block) in kernel.blocks.iter().filter(|(id, _)| !divergence.blocks.contains(*id)) {
        for inst in &block.insts {
            active_mask(inst).into_iter().for_each(|all| masks.add(inst.results[0], all));
        }
    }
    masks.apply(kernel);
}

/// The mask of all lanes, if the instruction asks which of them are active.
fn active_mask(inst: &Inst) -> Option<Value> {
    if let Op::Collective { op: Collective::ActiveMask, mask, .. } = inst.op { mask } else { None }
}

impl Divergence {
    fn of(function: &Function) -> Self {
        let (flow, mut found, mut changed) = (Flow::of(function), Self::default(), true);
        while std::mem::take(&mut changed) {
            for &id in &flow.order {
                let block = &function.blocks[id];
                for inst in &block.insts {
                    if found.blocks.contains(id) || found.varies(&inst.op) {
                        inst.results.iter().for_each(|&it| changed |= found.values.insert(it));
                    }
                }
                for edge in block.terminator.edges() {
                    let is_mixed = found.blocks.contains(edge.to) || found.joins.contains(edge.to);
                    for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.to].params) {
                        changed |=
                            (is_mixed || found.values.contains(arg)) && found.values.insert(param);
                    }
                }
                if let Terminator::Branch(condition, _) = block.terminator
                    && found.values.contains(condition)
                    && !found.blocks.contains(id)
                    && found.forks.insert(id)
                {
                    found.mark_until_join(function, &flow, id);
                    changed = true;
                }
            }
        }
        found
    }

    fn varies(&self, op: &Op) -> bool {
        let effects = op.effects();
        let is_own = matches!(
            op,
            Op::Query(Query::LocalId | Query::GlobalId | Query::LinearLocalId, _)
                | Op::Uninitialized(_)
                | Op::Clock
                | Op::Unmodelled { .. }
        );
        is_own
            || effects.is_opaque
            || effects.synchronisation.is_some()
            || !effects.accesses.is_empty()
            || op.operands().iter().any(|&operand| self.values.contains(operand))
    }

    /// Marks the blocks that can be reached from `fork` before the first that all its ways lead to.
    fn mark_until_join(&mut self, function: &Function, flow: &Flow, fork: BlockId) {
        let ends = |block: &BlockId| function.blocks[*block].terminator.edges().is_empty();
        // In a loop, the ways meet only for a block that none of them can go round again without.
        let is_join = |&join: &BlockId| {
            let before = reachable(function, fork, Some(join));
            let is_inside = |id| flow.contains(id, join);
            !before.iter().any(ends)
                && (!before.contains(&fork) || !flow.innermost_loop[fork].is_some_and(is_inside))
        };
        let later = &flow.order[flow.position[fork] + 1..];
        let join = later.iter().copied().find(is_join).filter(|_| flow.reducible);
        join.into_iter().for_each(|join| _ = self.joins.insert(join));
        reachable(function, fork, join).into_iter().for_each(|it| _ = self.blocks.insert(it));
    }
}

/// The blocks after `start`, without passing through `stop`.
fn reachable(function: &Function, start: BlockId, stop: Option<BlockId>) -> Vec<BlockId> {
    let (mut found, mut seen, mut pending) = (Vec::new(), EntitySet::new(), vec![start]);
    while let Some(block) = pending.pop() {
        for edge in function.blocks[block].terminator.edges() {
            if Some(edge.to) != stop && seen.insert(edge.to) {
                found.push(edge.to);
                pending.push(edge.to);
            }
        }
    }
    found
}
