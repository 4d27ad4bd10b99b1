//! Puts a kernel into the surroundings that a program's host code gives it.
//!
//! The host's values become further scalar parameters, which preconditions then tie to the kernel's
//! own. So neither the prover nor the executor knows of host code.

use crate::{
    Argument, Cast, Comparison, Function, GlobalId, Inst, Kernel, Loc, Module, Op, Origin, Param,
    ParamId, ParamKind, Scalar, Type, Value, ValueData, Values,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prelude {
    /// They follow the kernel's own.
    pub params: Vec<(String, Scalar)>,
    /// Pointer parameters that stand for the address of a variable.
    pub variables: Vec<(ParamId, GlobalId)>,
    /// Pointer parameters that are moved by the number of bytes in another parameter.
    pub shifts: Vec<(ParamId, ParamId)>,
    pub cells: Vec<Cell>,
    pub bounds: Vec<Bounds>,
}

/// Each element behind a pointer lies between two `long` parameters. The kernel writes none of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    pub pointer: ParamId,
    pub ty: Type,
    pub low: ParamId,
    pub high: ParamId,
}

/// Memory that holds the value of a parameter when the kernel starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub base: Base,
    pub offset: i64,
    pub value: ParamId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// Before it is moved.
    Pointer(ParamId),
    Variable(GlobalId),
}

impl Prelude {
    /// `kernel` with the further parameters in its signature.
    pub fn signature(&self, kernel: &Kernel) -> Kernel {
        let mut kernel = kernel.clone();
        for (name, scalar) in self.params.iter().cloned() {
            let (argument, kind) = (kernel.arguments.len(), ParamKind::Scalar(scalar));
            let size = scalar.ty.size(64);
            kernel.arguments.push(Argument { name: name.clone(), type_name: String::new(), size });
            kernel.params.push(Param { name, argument, offset: 0, kind, range: None });
        }
        kernel
    }

    /// `module` has one kernel.
    pub fn apply(&self, module: &mut Module) {
        module.kernels[0] = self.signature(&module.kernels[0]);
        let Kernel { function, loc, .. } = module.kernels[0];
        let mut start = Start { function: &mut module.functions[function], loc, insts: Vec::new() };
        let entry = start.function.entry();
        for (_, scalar) in &self.params {
            let value = start.value(scalar.ty, Origin::Param);
            start.function.blocks[entry].params.push(value);
        }
        let given = start.function.params().to_vec();
        self.bounds.iter().for_each(|bounds| start.assume_bounds(bounds, &given));
        let mut now = given.clone();
        for &(ParamId(pointer), variable) in &self.variables {
            now[pointer] = start.value(Type::Ptr, Origin::Global(variable));
        }
        for &Cell { base, offset, value: ParamId(value) } in &self.cells {
            let base = match base {
                Base::Pointer(ParamId(pointer)) => now[pointer],
                Base::Variable(variable) => start.value(Type::Ptr, Origin::Global(variable)),
            };
            start.assume_cell(base, offset, given[value]);
        }
        for &(ParamId(pointer), ParamId(bytes)) in &self.shifts {
            now[pointer] = start.push(Op::Offset(now[pointer], given[bytes]), Type::Ptr);
        }
        let Start { function, insts, .. } = start;
        let replace = |value| given.iter().position(|&it| it == value).map_or(value, |at| now[at]);
        for block in function.blocks.values_mut().filter(|_| now != given) {
            block.insts.iter_mut().for_each(|inst| inst.op.map_operands(replace));
            block.terminator.map_operands(replace);
        }
        function.blocks[entry].insts.splice(0..0, insts);
    }
}

/// The instructions that come before a kernel's own.
struct Start<'a> {
    function: &'a mut Function,
    loc: Loc,
    insts: Vec<Inst>,
}

impl Start<'_> {
    fn assume_cell(&mut self, base: Value, offset: i64, value: Value) {
        let offset = self.value(Type::I64, Origin::Constant(offset.cast_unsigned()));
        let pointer = self.push(Op::Offset(base, offset), Type::Ptr);
        let held = self.push(
            Op::Load { pointer, align: 1, ghost: true, volatile: false },
            self.function.type_of(value),
        );
        let is_equal = self.push(Op::Compare(Comparison::Eq, held, value), Type::I1);
        self.assume(is_equal);
    }

    /// Puts the claim after each load whose address is plainly an offset from the pointer.
    fn assume_bounds(&mut self, &Bounds { pointer, ty, low, high }: &Bounds, params: &[Value]) {
        let mut derived = vec![params[pointer.0]];
        for id in Vec::from_iter(self.function.blocks.keys()) {
            for inst in std::mem::take(&mut self.function.blocks[id].insts) {
                let loaded = match inst.op {
                    Op::Offset(base, _) if derived.contains(&base) => {
                        derived.push(inst.results[0]);
                        Values::new()
                    }
                    Op::Load { pointer, .. } if derived.contains(&pointer) => inst.results.clone(),
                    _ => Values::new(),
                };
                self.insts.push(inst);
                for &element in &loaded {
                    if self.function.type_of(element) == ty {
                        self.assume_between(element, params[low.0], params[high.0]);
                    }
                }
            }
            self.function.blocks[id].insts = std::mem::take(&mut self.insts);
        }
    }

    fn assume_between(&mut self, value: Value, low: Value, high: Value) {
        let wide = match self.function.type_of(value) {
            Type::I64 => value,
            _ => self.push(Op::Cast(Cast::Signed, value), Type::I64),
        };
        for (less, more) in [(low, wide), (wide, high)] {
            let holds = self.push(Op::Compare(Comparison::SLe, less, more), Type::I1);
            self.assume(holds);
        }
    }

    fn assume(&mut self, condition: Value) {
        self.insts.push(Inst { op: Op::Assume(condition), results: Values::new(), loc: self.loc });
    }

    fn push(&mut self, op: Op, ty: Type) -> Value {
        let result = self.value(ty, Origin::Result);
        self.insts.push(Inst { op, results: Values::from_slice(&[result]), loc: self.loc });
        result
    }

    fn value(&mut self, ty: Type, origin: Origin) -> Value {
        self.function.values.push(ValueData { ty, origin })
    }
}
