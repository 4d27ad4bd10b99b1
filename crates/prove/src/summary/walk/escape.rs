//! Values that are defined in a loop and used after it. They leave with the exit that a thread takes.

use std::rc::Rc;

use kp_ir::analysis::LoopId;
use kp_ir::{BlockId, Terminator, Value};

use super::{Frame, Transfer, Walker};
use crate::summary::state::distinguish;
use crate::summary::word::Val;

impl Walker<'_> {
    /// Makes an exit carry, after its arguments, the loop's values that later code can use.
    pub fn pack_escaping(&mut self, frame: &Frame<'_>, id: LoopId, exit: &mut Transfer) {
        for &(value, block) in self.hints[&(frame.id, id)].escaping.clone().iter() {
            if frame.flow.dominates(block, exit.from) {
                exit.arrival.values.push(self.value(frame, value));
            }
        }
    }

    pub fn unpack_escaping(&mut self, frame: &mut Frame<'_>, id: LoopId, exits: &mut [Transfer]) {
        let (_, conds) =
            distinguish(&exits.iter().map(|exit| &exit.arrival.state.path).collect::<Vec<_>>());
        for &(value, block) in self.hints[&(frame.id, id)].escaping.iter().rev() {
            let carrying = conds
                .iter()
                .zip(exits.iter_mut())
                .filter(|(_, exit)| frame.flow.dominates(block, exit.from));
            let arms: Vec<_> = carrying
                .filter_map(|(&cond, exit)| Some((cond, exit.arrival.values.pop()?)))
                .collect();
            frame.values[value] = Val::first_of(arms.into_iter());
        }
    }
}

pub fn escaping_values(frame: &Frame<'_>, id: LoopId) -> Rc<[(Value, BlockId)]> {
    let blocks = &frame.function.blocks;
    let mut used_outside = kp_ir::EntitySet::new();
    for (_, block) in blocks.iter().filter(|(block, _)| !frame.flow.contains(id, *block)) {
        let at_end = match &block.terminator {
            Terminator::Branch(condition, _) => std::slice::from_ref(condition),
            Terminator::Return(values) => values,
            Terminator::Jump(_) | Terminator::Unreachable => &[],
        };
        let passed =
            block.terminator.edges().iter().flat_map(|edge| &edge.args).chain(at_end).copied();
        block
            .insts
            .iter()
            .flat_map(|inst| inst.op.operands())
            .chain(passed)
            .for_each(|value| _ = used_outside.insert(value));
    }
    let defined = frame.flow.order[frame.flow.loops[id].span.clone()].iter().flat_map(|&block| {
        let results = blocks[block].insts.iter().flat_map(|inst| &inst.results);
        blocks[block].params.iter().chain(results).map(move |&value| (value, block))
    });
    defined.filter(|(value, _)| used_outside.contains(*value)).collect()
}
