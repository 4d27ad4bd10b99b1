//! Whether a kernel may read or write the memory behind one of its pointers, or a variable.

use super::reachable_functions;
use crate::{EntitySet, Function, GlobalId, Kernel, Module, Op, Origin, ParamId, Value};

/// An address that goes anywhere but into an access or a comparison counts as both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    pub reads: bool,
    pub writes: bool,
}

impl Uses {
    pub const BOTH: Self = Self { reads: true, writes: true };

    pub fn of_param(module: &Module, kernel: &Kernel, ParamId(index): ParamId) -> Self {
        let function = &module.functions[kernel.function];
        Self::in_function(function, [function.params()[index]])
    }

    pub fn of_variable(module: &Module, kernel: &Kernel, variable: GlobalId) -> Self {
        let initializers = module.globals.values().filter_map(|it| it.initializer.as_ref());
        if initializers.flat_map(|it| &it.pointers).any(|pointer| pointer.target == variable) {
            return Self::BOTH;
        }
        let each = reachable_functions(module, kernel.function).into_iter().map(|id| {
            let function = &module.functions[id];
            let addresses =
                function.values.iter().filter(|it| it.1.origin == Origin::Global(variable));
            Self::in_function(function, addresses.map(|(value, _)| value))
        });
        each.fold(Self::default(), Self::or)
    }

    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self { reads: self.reads || other.reads, writes: self.writes || other.writes }
    }

    fn in_function(function: &Function, roots: impl IntoIterator<Item = Value>) -> Self {
        let (mut derived, mut uses) = (EntitySet::new(), Self::default());
        let mut has_grown = roots.into_iter().fold(false, |any, root| derived.insert(root) | any);
        while std::mem::take(&mut has_grown) {
            for block in function.blocks.values() {
                for inst in &block.insts {
                    let count =
                        inst.op.operands().into_iter().filter(|&it| derived.contains(it)).count();
                    match inst.op {
                        _ if count == 0 => {}
                        Op::Offset(..) | Op::Select(..) => {
                            has_grown |= derived.insert(inst.results[0])
                        }
                        Op::Compare(..) | Op::InSpace(..) => {}
                        ref op => {
                            let effects = op.effects();
                            let is_own = |pointer| derived.contains(pointer);
                            let accesses = effects.accesses.iter().filter(|it| is_own(it.pointer));
                            let escapes = accesses.count() < count;
                            uses.reads |= escapes || effects.reads().any(is_own);
                            uses.writes |= escapes || effects.writes().any(is_own);
                        }
                    }
                }
                if block.terminator.operands().iter().any(|&it| derived.contains(it)) {
                    return Self::BOTH;
                }
                for edge in block.terminator.edges() {
                    for (&argument, &param) in
                        edge.args.iter().zip(&function.blocks[edge.to].params)
                    {
                        has_grown |= derived.contains(argument) && derived.insert(param);
                    }
                }
            }
        }
        uses
    }
}
