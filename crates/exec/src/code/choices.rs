//! What a run of a kernel settles in one way, where a device may settle it in another.

use std::collections::BTreeSet;

use kp_ir::analysis::Steering;
use kp_ir::{
    BinaryOp, Collective, Language, Module, Op, Order, PipelineOp, Query, Scope, Synchronisation,
};
use kp_report::{Choice, Premise};

use super::{Code, Meeting, Site, Step};

pub fn choices(module: &Module, code: &Code, steering: &Steering) -> Vec<Choice> {
    let mut choices = BTreeSet::new();
    let has_fence = code.ops().any(|op| matches!(op, Op::Fence { .. }));
    for (step, site) in code.steps.iter().zip(&code.sites) {
        let Step::Inst(inst) = step else { continue };
        choices.extend(of_instruction(&inst.op, site, has_fence));
        if depends_on_warp_size(&inst.op) {
            choices.extend(match module.target.language() {
                Language::Cuda => None,
                Language::OpenCl | Language::Hip => {
                    Some(Choice::Premise(Premise::WarpSize(module.target.warp_size)))
                }
            });
        }
    }
    if rounding_may_steer(code, steering) {
        choices.insert(Choice::Premise(Premise::SameRounding));
    }
    choices.into_iter().collect()
}

fn of_instruction(op: &Op, site: &Site, has_fence: bool) -> Option<Choice> {
    Some(match *op {
        Op::Collective { op: Collective::ActiveMask, .. } => Choice::ActiveMask,
        Op::Atomic { order, .. } if site.is_observed || has_fence || order != Order::Relaxed => {
            Choice::AtomicOrder
        }
        Op::Pipeline(PipelineOp::Test { .. }, _) => Choice::Premise(Premise::LanesKeepUp),
        Op::TextureRead(_) => Choice::Texels,
        Op::Barrier { scope: Scope::Device, .. } => Choice::Premise(Premise::CooperativeLaunch),
        Op::Premise(kp_ir::Premise::WmmaLayout) => Choice::Premise(Premise::WmmaLayout),
        Op::Premise(kp_ir::Premise::MemcpyAsyncSplit) => Choice::Premise(Premise::MemcpyAsyncSplit),
        Op::Premise(kp_ir::Premise::WholeStruct) => Choice::Premise(Premise::WholeStruct),
        Op::Premise(kp_ir::Premise::TileOrder) => Choice::Premise(Premise::TileOrder),
        Op::Unmodelled { ref what, has_effects: false } => {
            Choice::Premise(Premise::NoEffects(what.clone()))
        }
        // The call itself is listed.
        Op::Premise(kp_ir::Premise::ExternalCall)
        | Op::Unary(..)
        | Op::Binary(..)
        | Op::Compare(..)
        | Op::Cast(..)
        | Op::Select(..)
        | Op::Math(..)
        | Op::Query(..)
        | Op::Uninitialized(_)
        | Op::Offset(..)
        | Op::InSpace(..)
        | Op::Load { .. }
        | Op::Store { .. }
        | Op::Copy { .. }
        | Op::Fill { .. }
        | Op::Atomic { .. }
        | Op::CheckMember { .. }
        | Op::Declare(_)
        | Op::Release(_)
        | Op::Fence { .. }
        | Op::Barrier { .. }
        | Op::WarpBarrier { .. }
        | Op::NamedBarrier { .. }
        | Op::Collective { .. }
        | Op::AsyncCopy(_)
        | Op::AsyncWait { .. }
        | Op::CpAsync { .. }
        | Op::CpAsyncCommit
        | Op::CpAsyncWait(_)
        | Op::Pipeline(..)
        | Op::ImageRead { .. }
        | Op::ImageWrite { .. }
        | Op::ImageQuery(..)
        | Op::Tile(..)
        | Op::Call(..)
        | Op::Printf { .. }
        | Op::Assert(_)
        | Op::Assume(_)
        | Op::Other(_)
        | Op::Clock
        | Op::Exit
        | Op::Unmodelled { has_effects: true, .. } => return None,
    })
}

fn depends_on_warp_size(op: &Op) -> bool {
    Meeting::of_warp(op).is_some() || matches!(op, Op::Query(Query::LinearLocalId, _))
}

/// Whether a float that a device may round otherwise can reach an address or a branch.
fn rounding_may_steer(code: &Code, steering: &Steering) -> bool {
    let (mut rounds, mut may_steer) = (false, false);
    for routine in &code.routines {
        for inst in routine.function.insts() {
            let effects = inst.op.effects();
            let is_float = |&value: &_| routine.function.type_of(value).is_float();
            let steers = inst.results.iter().any(|&result| steering.contains(routine.id, result));
            // A compiler may fuse a product with a sum, and OpenCL lets a quotient be inexact.
            let is_inexact = matches!(inst.op, Op::Binary(BinaryOp::FMul | BinaryOp::FDiv, ..))
                || matches!(inst.op, Op::Math(function, _) if !function.is_exact())
                || effects.synchronisation == Some(Synchronisation::Exchange)
                    && inst.results.iter().any(is_float);
            rounds |= is_inexact;
            // `Steering` does not follow values through memory, so what is read may be any of them.
            may_steer |= steers && (is_inexact || effects.reads().next().is_some());
        }
    }
    rounds && may_steer
}
