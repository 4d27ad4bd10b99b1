//! Which values may be computed from the contents of some buffers and variables.
//!
//! It follows data through arithmetic, calls and memory, in no order, and does not follow branches.

use super::reachable_functions;
use crate::{
    Function, FunctionId, GlobalId, Inst, Kernel, Module, Op, Origin, ParamId, SecondaryMap,
    Terminator, Type, Value,
};

/// A set of objects. All private variables are one, and so are objects whose numbers collide.
type Objects = u128;

const PRIVATE: Objects = 1;

fn of_param(ParamId(index): ParamId) -> Objects {
    2 << (index % 63)
}

fn of_variable(id: GlobalId) -> Objects {
    1 << (64 + id.as_u32() % 64)
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Fact {
    is_tainted: bool,
    points_to: Objects,
}

impl Fact {
    fn or(self, other: Self) -> Self {
        let points_to = self.points_to | other.points_to;
        Self { is_tainted: self.is_tainted | other.is_tainted, points_to }
    }
}

#[derive(Default)]
pub struct Taint {
    facts: SecondaryMap<FunctionId, SecondaryMap<Value, Fact>>,
    results: SecondaryMap<FunctionId, Fact>,
    memory: Objects,
    has_grown: bool,
}

impl Taint {
    /// From what lies behind `pointers`, and in `variables`.
    pub fn of(
        module: &Module,
        kernel: &Kernel,
        pointers: &[ParamId],
        variables: &[GlobalId],
    ) -> Self {
        let sources = pointers.iter().map(|&it| of_param(it));
        let sources = sources.chain(variables.iter().map(|&it| of_variable(it)));
        let memory = sources.fold(0, |all, it| all | it);
        let mut taint = Self { memory, has_grown: true, ..Self::default() };
        let functions = reachable_functions(module, kernel.function);
        for &id in &functions {
            for (value, data) in &module.functions[id].values {
                taint.facts[id][value].points_to = match data.origin {
                    Origin::Global(variable) => of_variable(variable),
                    Origin::Slot(_) => PRIVATE,
                    Origin::Constant(_) | Origin::Param | Origin::Result => 0,
                };
            }
        }
        let root = &module.functions[kernel.function];
        for (index, &value) in root.params().iter().enumerate() {
            let is_pointer = root.values[value].ty == Type::Ptr;
            taint.facts[kernel.function][value].points_to =
                if is_pointer { of_param(ParamId(index)) } else { 0 };
        }
        while std::mem::take(&mut taint.has_grown) {
            functions.iter().for_each(|&id| taint.sweep(module, id));
        }
        taint
    }

    pub fn reaches(&self, function: FunctionId, value: Value) -> bool {
        self.facts[function][value].is_tainted
    }

    fn add(&mut self, function: FunctionId, value: Value, fact: Fact) {
        let known = &mut self.facts[function][value];
        self.has_grown |= std::mem::replace(known, known.or(fact)) != *known;
    }

    fn of_all(&self, function: FunctionId, values: &[Value]) -> Fact {
        values.iter().fold(Fact::default(), |all, &it| all.or(self.facts[function][it]))
    }

    fn sweep(&mut self, module: &Module, id: FunctionId) {
        let function: &Function = &module.functions[id];
        for block in function.blocks.values() {
            block.insts.iter().for_each(|inst| self.step(module, id, inst));
            for edge in block.terminator.edges() {
                for (&argument, &param) in edge.args.iter().zip(&function.blocks[edge.to].params) {
                    self.add(id, param, self.facts[id][argument]);
                }
            }
            if let Terminator::Return(values) = &block.terminator {
                let result = self.results[id].or(self.of_all(id, values));
                self.has_grown |= std::mem::replace(&mut self.results[id], result) != result;
            }
        }
    }

    fn step(&mut self, module: &Module, id: FunctionId, inst: &Inst) {
        let (mut fact, effects) = (self.of_all(id, &inst.op.operands()), inst.op.effects());
        if let Op::Call(callee, arguments) = &inst.op {
            for (&argument, &param) in arguments.iter().zip(module.functions[*callee].params()) {
                self.add(*callee, param, self.facts[id][argument]);
            }
            fact = self.results[*callee];
        }
        for pointer in effects.reads() {
            fact.is_tainted |= self.facts[id][pointer].points_to & self.memory != 0;
            // A pointer that is loaded may point anywhere.
            fact.points_to = Objects::MAX;
        }
        for pointer in effects.writes().filter(|_| fact.is_tainted) {
            let memory = self.memory | self.facts[id][pointer].points_to;
            self.has_grown |= std::mem::replace(&mut self.memory, memory) != memory;
        }
        for &result in &inst.results {
            let is_pointer = module.functions[id].values[result].ty == Type::Ptr;
            self.add(
                id,
                result,
                Fact { points_to: if is_pointer { fact.points_to } else { 0 }, ..fact },
            );
        }
    }
}
