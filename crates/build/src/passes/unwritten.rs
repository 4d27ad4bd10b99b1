//! Finds the variables of an OpenCL program that keep their initial value.
//!
//! The host cannot write to them, so one that no kernel writes either is as good as a constant.

use kp_ir::analysis::Flow;
use kp_ir::{EntitySet, Function, GlobalId, Inst, Module, Op, Origin, SecondaryMap, Value};

use crate::UNPLACED;

pub fn settle(module: &mut Module) {
    let is_opaque = |inst: &Inst| inst.op.effects().is_opaque && !matches!(inst.op, Op::Call(..));
    if !module.globals.values().any(|global| global.host_writable)
        || module.functions.values().flat_map(Function::insts).any(is_opaque)
    {
        return;
    }
    let mut written = EntitySet::new();
    module.functions.values().for_each(|function| find_writes(function, &mut written));
    let initializers = module.globals.values().filter_map(|global| global.initializer.as_ref());
    for pointer in initializers.flat_map(|initializer| &initializer.pointers) {
        written.insert(pointer.target);
    }
    for (id, global) in &mut module.globals {
        // One that is defined elsewhere has no place in this source, and an unknown value.
        global.host_writable &= written.contains(id) || global.loc == UNPLACED;
    }
}

/// An address that goes anywhere but into a read counts as written to.
fn find_writes(function: &Function, written: &mut EntitySet<GlobalId>) {
    let mut objects: SecondaryMap<Value, Option<GlobalId>> = SecondaryMap::new();
    for (value, data) in &function.values {
        if let Origin::Global(id) = data.origin {
            objects[value] = Some(id);
        }
    }
    let mut escaping: Vec<Value> = Vec::new();
    for block in Flow::of(function).order.into_iter().map(|id| &function.blocks[id]) {
        for inst in &block.insts {
            match inst.op {
                Op::Offset(base, _) => objects[inst.results[0]] = objects[base],
                Op::Load { .. } => {}
                Op::Copy { to, .. } => escaping.push(to),
                ref op => escaping.extend(op.operands()),
            }
        }
        escaping.extend(block.terminator.operands());
        escaping.extend(block.terminator.edges().iter().flat_map(|edge| &edge.args));
    }
    escaping.into_iter().filter_map(|value| objects[value]).for_each(|id| _ = written.insert(id));
}
