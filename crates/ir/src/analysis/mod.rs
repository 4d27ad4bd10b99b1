//! Facts derived from the IR, as side tables.

mod alignment;
mod definitions;
mod essence;
mod flow;
mod polls;
mod seeds;
mod slice;
mod steering;
mod taint;
mod uses;

pub use alignment::variable_alignment;
pub use definitions::Definitions;
pub use essence::Essence;
pub use flow::{Flow, Loop, LoopId};
pub use polls::{Poll, polls};
pub use slice::slice;
pub use steering::Steering;
pub use taint::Taint;
pub use uses::Uses;

use crate::{EntitySet, FunctionId, GlobalId, Inst, Module, Op, Origin};

/// `root` and every function that it can call, each once, `root` first.
pub fn reachable_functions(module: &Module, root: FunctionId) -> Vec<FunctionId> {
    let mut found = vec![root];
    let mut seen = EntitySet::new();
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

/// The instructions of [`reachable_functions`].
pub fn reachable_insts(module: &Module, root: FunctionId) -> impl Iterator<Item = &Inst> {
    reachable_functions(module, root).into_iter().flat_map(|id| module.functions[id].insts())
}

/// The variables that the functions name, directly or through initialisers.
pub fn reachable_globals(module: &Module, functions: &[FunctionId]) -> Vec<GlobalId> {
    let mut seen = EntitySet::new();
    let values = functions.iter().flat_map(|&id| module.functions[id].values.values());
    let mut found: Vec<GlobalId> = values
        .filter_map(|data| if let Origin::Global(id) = data.origin { Some(id) } else { None })
        .filter(|&id| seen.insert(id))
        .collect();
    let mut next = 0;
    while let Some(&id) = found.get(next) {
        next += 1;
        let pointers = module.globals[id].initializer.iter().flat_map(|start| &start.pointers);
        found.extend(pointers.map(|pointer| pointer.target).filter(|&id| seen.insert(id)));
    }
    found
}
