//! What the layout needs to know about instructions beyond their own text.

use kp_ir::analysis::reachable_globals;
use kp_ir::{
    EntitySet, FunctionId, GlobalId, Inst, Module, Op, SecondaryMap, Synchronisation, Value,
};

use super::Meeting;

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
            survey.used[id] = module.functions[id].used_values();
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
        Meeting::of_group(&inst.op).is_some()
    }

    pub fn polls(&self, function: FunctionId, inst: &Inst) -> bool {
        matches!(inst.op, Op::Call(callee, _) if self.polling.contains(callee))
            || self.is_observed(function, inst)
    }

    pub fn is_observed(&self, function: FunctionId, inst: &Inst) -> bool {
        inst.op.effects().synchronisation == Some(Synchronisation::Ordering)
            && inst.results.iter().any(|&result| self.used[function].contains(result))
    }
}

/// Whether neighbouring instructions look like one operation on two elements of a vector.
pub fn are_elements(first: &Inst, second: &Inst) -> bool {
    let ops = (&first.op, &second.op);
    let is_repeated = matches!(ops, (Op::Binary(a, ..), Op::Binary(b, ..)) if a == b)
        || matches!(ops, (Op::Cast(a, _), Op::Cast(b, _)) if a == b);
    is_repeated && first.loc == second.loc && !second.op.operands().contains(&first.results[0])
}
