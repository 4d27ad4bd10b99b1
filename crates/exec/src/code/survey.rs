//! What the layout needs to know about instructions beyond their own text.

use kp_ir::analysis::{Flow, LoopId};
use kp_ir::{
    AtomicOp, Collective, EntitySet, Function, FunctionId, GlobalId, Inst, Module, Op, Origin,
    SecondaryMap, Value,
};

pub struct Survey {
    /// The variables that the functions name, directly or through initialisers.
    pub globals: Vec<GlobalId>,
    /// Functions in which, or in whose callees, the whole group meets.
    meeting: EntitySet<FunctionId>,
    /// Functions that, or whose callees, use the result of an atomic operation.
    polling: EntitySet<FunctionId>,
    used: SecondaryMap<FunctionId, EntitySet<Value>>,
}

impl Survey {
    pub fn of(module: &Module, functions: &[FunctionId]) -> Self {
        let mut survey = Self {
            globals: reachable_globals(module, functions),
            meeting: EntitySet::new(),
            polling: EntitySet::new(),
            used: SecondaryMap::new(),
        };
        for &id in functions {
            survey.used[id] = used_values(&module.functions[id]);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in functions.iter().rev() {
                let function = &module.functions[id];
                if function.insts().any(|inst| survey.meets(inst)) {
                    changed |= survey.meeting.insert(id);
                }
                if function.insts().any(|inst| survey.polls(id, inst)) {
                    changed |= survey.polling.insert(id);
                }
            }
        }
        survey
    }

    /// Whether every thread of a group must reach the same execution of `inst`.
    pub fn meets(&self, inst: &Inst) -> bool {
        if let Op::Call(callee, _) = inst.op {
            return self.meeting.contains(callee);
        }
        matches!(
            inst.op,
            Op::Barrier { .. }
                | Op::Collective { mask: None, .. }
                | Op::AsyncCopy(_)
                | Op::AsyncWait { .. }
        )
    }

    pub fn polls(&self, function: FunctionId, inst: &Inst) -> bool {
        matches!(inst.op, Op::Call(callee, _) if self.polling.contains(callee))
            || self.is_observed(function, inst)
    }

    pub fn is_observed(&self, function: FunctionId, inst: &Inst) -> bool {
        matches!(inst.op, Op::Atomic { .. })
            && inst.results.iter().any(|&result| self.used[function].contains(result))
    }
}

fn reachable_globals(module: &Module, functions: &[FunctionId]) -> Vec<GlobalId> {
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

fn used_values(function: &Function) -> EntitySet<Value> {
    let mut used = EntitySet::new();
    let mut add = |values: &[Value]| values.iter().for_each(|&value| _ = used.insert(value));
    for block in function.blocks.values() {
        block.insts.iter().for_each(|inst| add(&inst.op.operands()));
        block.terminator.edges().iter().for_each(|edge| add(&edge.args));
        add(block.terminator.operands());
    }
    used
}

/// Whether neighbouring instructions look like one operation on two elements of a vector.
pub fn are_elements(first: &Inst, second: &Inst) -> bool {
    let ops = (&first.op, &second.op);
    let is_repeated = matches!(ops, (Op::Binary(a, ..), Op::Binary(b, ..)) if a == b)
        || matches!(ops, (Op::Cast(a, _), Op::Cast(b, _)) if a == b);
    is_repeated && first.loc == second.loc && !second.op.operands().contains(&first.results[0])
}

/// The instructions of a loop.
pub fn body<'m>(function: &'m Function, flow: &Flow, id: LoopId) -> impl Iterator<Item = &'m Inst> {
    flow.order[flow.loops[id].span.clone()].iter().flat_map(|&block| &function.blocks[block].insts)
}

/// The instruction that defines each value of one function.
pub struct Definitions<'m> {
    function: &'m Function,
    insts: SecondaryMap<Value, Option<&'m Inst>>,
}

impl<'m> Definitions<'m> {
    pub fn of(function: &'m Function) -> Self {
        let mut insts = SecondaryMap::new();
        for inst in function.insts() {
            inst.results.iter().for_each(|&result| insts[result] = Some(inst));
        }
        Self { function, insts }
    }

    fn op(&self, value: Value) -> Option<&'m Op> {
        self.insts[value].map(|inst| &inst.op)
    }

    fn uncast(&self, mut value: Value) -> Value {
        while let Some(&Op::Cast(_, operand)) = self.op(value) {
            value = operand;
        }
        value
    }

    pub fn is_active_mask(&self, value: Value) -> bool {
        let op = self.op(self.uncast(value));
        matches!(op, Some(Op::Collective { op: Collective::ActiveMask, .. }))
    }

    /// The results of the loads that give a compare-and-swap in a loop, on the address that they
    /// read, the value that it expects.
    pub fn swap_seeds(&self, flow: &Flow) -> EntitySet<Value> {
        let mut seeds = EntitySet::new();
        let outermost = flow.loops.iter().filter(|(_, found)| found.parent.is_none());
        for inst in outermost.flat_map(|(id, _)| body(self.function, flow, id)) {
            let Op::Atomic { op: AtomicOp::CompareExchange, pointer, operands, .. } = &inst.op
            else {
                continue;
            };
            let mut seen = EntitySet::new();
            let mut pending = vec![operands[0]];
            while let Some(value) = pending.pop().map(|value| self.uncast(value)) {
                if let Some(Op::Load { pointer: read, .. }) = self.op(value) {
                    if self.are_alike(*read, *pointer, 16) {
                        seeds.insert(value);
                    }
                } else if seen.insert(value) {
                    pending.extend(self.arguments_for(value));
                }
            }
        }
        seeds
    }

    /// What the edges pass to a block parameter.
    fn arguments_for(&self, param: Value) -> impl Iterator<Item = Value> {
        let edges = self.function.blocks.values().flat_map(|block| block.terminator.edges());
        let pairs =
            edges.flat_map(|edge| self.function.blocks[edge.to].params.iter().zip(&edge.args));
        pairs.filter(move |(to, _)| **to == param).map(|(_, argument)| *argument)
    }

    /// Whether two values are written as the same expression, looking `depth` operations deep.
    fn are_alike(&self, a: Value, b: Value, depth: u32) -> bool {
        if a == b {
            return true;
        }
        let (Some(x), Some(y)) = (self.op(a), self.op(b)) else {
            let data = self.function.values[a];
            return data == self.function.values[b] && data.origin != Origin::Param;
        };
        let same_operation = matches!((x, y), (Op::Offset(..), Op::Offset(..)))
            || matches!((x, y), (Op::Load { .. }, Op::Load { .. }))
            || matches!((x, y), (Op::Binary(p, ..), Op::Binary(q, ..)) if p == q)
            || matches!((x, y), (Op::Cast(p, _), Op::Cast(q, _)) if p == q)
            || matches!((x, y), (Op::Query(p, i), Op::Query(q, j)) if (p, i) == (q, j));
        same_operation
            && depth > 0
            && x.operands().iter().zip(y.operands()).all(|(&a, b)| self.are_alike(a, b, depth - 1))
    }
}
