//! Gives each value a register, by linear scan.
//!
//! A value's span of steps holds every step at which any lane can need it. A span that crosses the
//! edge of a loop takes in the whole loop: lanes that have left keep their values while others
//! repeat. So a write may ignore the inactive lanes if none of them waits inside the span.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use kp_ir::{BlockId, EntityRef, SecondaryMap, Value};

use super::{Code, Home, Pc, Routine, Step};

/// Completes the places of `routine`, whose steps are the last of `code`.
pub fn allocate(
    code: &Code,
    routine: &mut Routine,
    starts: &SecondaryMap<BlockId, Pc>,
    reducible: bool,
) {
    let leave = code.steps.len() as Pc - 1;
    let mut spans = Vec::new();
    for (index, span) in mentions(code, routine).into_iter().enumerate() {
        let place = &mut routine.places[index];
        let (Some((first, last)), Home::Register(_)) = (span, place.home) else { continue };
        // A cycle that is no loop may carry any value anywhere.
        let (start, until) = if reducible {
            let left = code.loops_around(first).take_while(|around| around.repeat < last);
            let entered = code.loops_around(last).take_while(|around| around.header > first);
            let start = left.last().map_or(first, |around| around.header);
            (start, entered.last().map_or(last, |around| around.repeat))
        } else {
            (routine.entry, leave)
        };
        (place.from, place.until) = (if reducible { first + 1 } else { start }, until);
        spans.push((start, until, index));
    }
    if reducible {
        for (id, block) in &routine.function.blocks {
            block.params.iter().for_each(|param| routine.places[param.index()].from = starts[id]);
        }
        routine.results.iter().for_each(|result| routine.places[result.index()].from = leave);
    }

    spans.sort_unstable();
    let mut taken: BinaryHeap<Reverse<(Pc, u32)>> = BinaryHeap::new();
    for (start, until, index) in spans {
        let mut register = taken.len() as u32;
        if let Some(&Reverse((busy_until, free))) = taken.peek()
            && busy_until < start
        {
            taken.pop();
            register = free;
        }
        taken.push(Reverse((until, register)));
        routine.places[index].home = Home::Register(register);
    }
    routine.registers = taken.len();
}

/// The first and the last step that mention each value.
fn mentions(code: &Code, routine: &Routine) -> Vec<Option<(Pc, Pc)>> {
    let mut spans = vec![None; routine.places.len()];
    for pc in routine.entry..code.steps.len() as Pc {
        let mut mention = |values: &[Value]| {
            for value in values {
                spans[value.index()].get_or_insert((pc, pc)).1 = pc;
            }
        };
        match code.steps[pc as usize] {
            Step::Enter => {
                mention(routine.function.params());
                routine.slot_addresses.iter().for_each(|&(value, _)| mention(&[value]));
            }
            Step::Inst(inst) => {
                mention(&inst.op.operands());
                mention(&inst.results);
            }
            Step::Move { to, from } => mention(&[to, from]),
            Step::StartCount(value) | Step::Branch { condition: value, .. } => mention(&[value]),
            Step::Repeat(index) => {
                mention(code.loops[index].counter.as_slice());
                code.loops[index].variables.iter().for_each(|&(value, _)| mention(&[value]));
            }
            Step::Leave => mention(&routine.results),
            Step::Jump(_) | Step::Trap => {}
        }
    }
    spans
}
