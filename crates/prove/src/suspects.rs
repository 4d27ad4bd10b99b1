//! The values that may be unset, whatever the branches do. The walk follows only those.

use kp_ir::analysis::{reachable_functions, reachable_globals};
use kp_ir::{
    BlockId, Collective, EntitySet, FunctionId, Kernel, Module, Op, ParamKind, SecondaryMap, Space,
    Terminator, Value,
};

#[derive(Default)]
pub struct Suspects {
    /// The kernel has shared or private memory.
    pub has_variables: bool,
    /// That, or some value is a suspect.
    pub exist: bool,
    values: SecondaryMap<FunctionId, EntitySet<Value>>,
    /// The functions that may return one.
    returning: EntitySet<FunctionId>,
    /// For each that another block uses, the block that defines it.
    homes: SecondaryMap<FunctionId, SecondaryMap<Value, Option<BlockId>>>,
}

impl Suspects {
    pub fn of(module: &Module, kernel: &Kernel) -> Self {
        let functions = reachable_functions(module, kernel.function);
        let is_local = |kind: &_| matches!(kind, ParamKind::Pointer { space: Space::Local, .. });
        let has_variables = functions.iter().any(|&id| !module.functions[id].slots.is_empty())
            || kernel.params.iter().any(|param| is_local(&param.kind))
            || (reachable_globals(module, &functions).into_iter())
                .any(|id| module.globals[id].space == Space::Local);
        let mut suspects = Self { has_variables, exist: has_variables, ..Self::default() };
        while functions.iter().fold(false, |changed, &id| suspects.sweep(module, id) | changed) {
            suspects.exist = true;
        }
        if suspects.exist {
            functions.into_iter().for_each(|id| suspects.find_homes(module, id));
        }
        suspects
    }

    pub fn contains(&self, function: FunctionId, value: Value) -> bool {
        self.values[function].contains(value)
    }

    /// The block that defines a suspect, if another block uses it.
    pub fn home(&self, function: FunctionId, value: Value) -> Option<BlockId> {
        self.homes[function][value]
    }

    /// One forward pass over a function. Returns whether it found more.
    fn sweep(&mut self, module: &Module, id: FunctionId) -> bool {
        let (function, mut changed) = (&module.functions[id], false);
        for block in function.blocks.values() {
            for inst in &block.insts {
                let is_source = if let Op::Call(callee, args) = &inst.op {
                    changed |= self.pass(id, args, *callee, module.functions[*callee].params());
                    self.returning.contains(*callee)
                } else if matches!(inst.op, Op::Load { .. } | Op::Atomic { .. }) {
                    self.has_variables
                } else {
                    matches!(
                        inst.op,
                        Op::Uninitialized(_) | Op::Collective { op: Collective::Shuffle, .. }
                    )
                };
                if is_source || inst.op.operands().iter().any(|&it| self.contains(id, it)) {
                    inst.results.iter().for_each(|&it| changed |= self.values[id].insert(it));
                }
            }
            for edge in block.terminator.edges() {
                changed |= self.pass(id, &edge.args, id, &function.blocks[edge.to].params);
            }
            if let Terminator::Return(values) = &block.terminator
                && values.iter().any(|&value| self.contains(id, value))
            {
                changed |= self.returning.insert(id);
            }
        }
        changed
    }

    fn pass(&mut self, from: FunctionId, args: &[Value], to: FunctionId, params: &[Value]) -> bool {
        args.iter().zip(params).fold(false, |changed, (&arg, &param)| {
            (self.contains(from, arg) && self.values[to].insert(param)) | changed
        })
    }

    fn find_homes(&mut self, module: &Module, id: FunctionId) {
        let blocks = &module.functions[id].blocks;
        let mut defined: SecondaryMap<Value, Option<BlockId>> = SecondaryMap::new();
        for (at, block) in blocks {
            let results = block.insts.iter().flat_map(|inst| &inst.results);
            block.params.iter().chain(results).for_each(|&value| defined[value] = Some(at));
        }
        for (at, block) in blocks {
            let passed = block.terminator.edges().iter().flat_map(|edge| &edge.args);
            let at_end = block.terminator.operands().iter().chain(passed).copied();
            for value in block.insts.iter().flat_map(|inst| inst.op.operands()).chain(at_end) {
                if defined[value] != Some(at) && self.contains(id, value) {
                    self.homes[id][value] = defined[value];
                }
            }
        }
    }
}
