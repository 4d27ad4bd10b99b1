//! Makes a copy of a module in which instructions have others around them.

use kp_ir::analysis::reachable_functions;
use kp_ir::eval::float_bits;
use kp_ir::{
    BinaryOp, Comparison, Function, FunctionId, Inst, Kernel, Loc, Module, Op, Origin, Type, Value,
    ValueData, Values,
};

/// Appends instructions to the block that is being rebuilt.
pub struct Emitter<'e> {
    pub function: &'e mut Function,
    insts: Vec<Inst>,
    loc: Loc,
}

/// Hands each instruction that the kernel can reach to `replace`, which emits what stands for it.
pub fn rewrite(
    module: &Module,
    kernel: &Kernel,
    mut replace: impl FnMut(&mut Emitter, FunctionId, Inst),
) -> Module {
    let mut copy = module.clone();
    for id in reachable_functions(module, kernel.function) {
        for (block, original) in &module.functions[id].blocks {
            let function = &mut copy.functions[id];
            let old = std::mem::take(&mut function.blocks[block].insts);
            let mut emitter = Emitter { function, insts: Vec::new(), loc: original.loc };
            for inst in old {
                emitter.loc = inst.loc;
                replace(&mut emitter, id, inst);
            }
            emitter.function.blocks[block].insts = emitter.insts;
        }
    }
    copy
}

impl Emitter<'_> {
    pub fn keep(&mut self, inst: Inst) {
        self.insts.push(inst);
    }

    /// A value that no instruction has as its result yet.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.function.values.push(ValueData { ty, origin: Origin::Result })
    }

    pub fn define(&mut self, result: Value, op: Op) {
        self.keep(Inst { op, results: Values::from_slice(&[result]), loc: self.loc });
    }

    pub fn emit(&mut self, ty: Type, op: Op) -> Value {
        let result = self.fresh(ty);
        self.define(result, op);
        result
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.values.push(ValueData { ty, origin: Origin::Constant(bits & ty.mask()) })
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, float_bits(ty, value))
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(self.type_of(left), Op::Binary(op, left, right))
    }

    /// With a right operand that has these bits.
    pub fn with_bits(&mut self, op: BinaryOp, left: Value, bits: u64) -> Value {
        let right = self.constant(self.type_of(left), bits);
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, comparison: Comparison, left: Value, right: Value) -> Value {
        self.emit(Type::I1, Op::Compare(comparison, left, right))
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.emit(self.type_of(then), Op::Select(condition, then, otherwise))
    }
}
