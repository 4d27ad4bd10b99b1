//! Facts derived from the IR, as side tables.

mod definitions;
mod flow;
mod steering;

pub use definitions::Definitions;
pub use flow::{Flow, Loop, LoopId};
pub use steering::Steering;

use crate::{FunctionId, Module, Op};

/// `root` and every function that it can call, each once, `root` first.
pub fn reachable_functions(module: &Module, root: FunctionId) -> Vec<FunctionId> {
    let mut found = vec![root];
    let mut seen = crate::EntitySet::new();
    seen.insert(root);
    let mut next = 0;
    while let Some(&function) = found.get(next) {
        next += 1;
        for inst in module.functions[function].insts() {
            if let Op::Call(callee, _) = inst.op
                && seen.insert(callee)
            {
                found.push(callee);
            }
        }
    }
    found
}
