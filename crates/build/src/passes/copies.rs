//! Turns the copies and fills of slots that can live in registers into loads and stores.

use kp_ir::{Inst, Op, Type, Value, Values};

use super::survey::{Plan, Plans};
use crate::{Body, Builder, align_at};

/// The widest access that a split makes.
const MAX_LANES: usize = 16;

/// Neighbouring pieces of one type, which one access covers.
struct Run {
    /// From the start of the copy.
    offset: u64,
    ty: Type,
    count: usize,
}

pub fn has_any(plans: &Plans) -> bool {
    plans.slots.values().flatten().any(|plan| !plan.spans.is_empty())
}

pub fn split(body: Body, plans: &Plans, pointer_bits: u32) -> Body {
    let mut builder = Builder::over(body, pointer_bits);
    for block in builder.function.blocks.keys() {
        builder.block = block;
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            if split_one(&mut builder, plans, &inst).is_none() {
                builder.function.blocks[block].insts.push(inst);
            }
        }
    }
    builder.finish()
}

/// A copy reads all before it writes.
fn split_one(builder: &mut Builder, plans: &Plans, inst: &Inst) -> Option<()> {
    builder.loc = inst.loc;
    let (to, align, parts): (Value, u64, Vec<(u64, Values)>) = match inst.op {
        Op::Copy { to, from, bytes, align } => {
            // The side with more pieces knows of bytes that the other takes for padding.
            let sides = [from, to].into_iter().filter_map(|pointer| plans.locate(pointer));
            let bytes = builder.known(bytes)?;
            let splits = sides.map(|(_, start, plan)| runs(plans, plan, start, bytes));
            let covered = |run: &Run| plans.size_of(run.ty) * run.count as u64;
            let runs = splits.max_by_key(|runs| runs.iter().map(covered).sum::<u64>())?;
            let read = |run: Run| {
                let pointer = builder.offset(from, run.offset);
                (
                    run.offset,
                    builder.load(pointer, run.ty, run.count, align_at(align.into(), run.offset)),
                )
            };
            (to, align.into(), runs.into_iter().map(read).collect())
        }
        Op::Fill { to, byte, bytes } => {
            let (_, start, plan) = plans.locate(to)?;
            let pattern = u64::from_le_bytes([builder.known(byte)? as u8; 8]);
            let runs = runs(plans, plan, start, builder.known(bytes)?);
            let repeat = |run: Run| {
                (run.offset, Values::from_elem(builder.constant(run.ty, pattern), run.count))
            };
            (to, 1, runs.into_iter().map(repeat).collect())
        }
        _ => return None,
    };
    for (offset, values) in parts {
        let pointer = builder.offset(to, offset);
        builder.store(pointer, &values, align_at(align, offset));
    }
    Some(())
}

fn runs(plans: &Plans, plan: &Plan, start: u64, bytes: u64) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (&at, &ty) in plan.pieces.range(start..start + bytes) {
        let offset = at - start;
        match runs.last_mut() {
            Some(run)
                if run.ty == ty
                    && run.count < MAX_LANES
                    && run.offset + plans.size_of(ty) * run.count as u64 == offset =>
            {
                run.count += 1;
            }
            _ => runs.push(Run { offset, ty, count: 1 }),
        }
    }
    runs
}
