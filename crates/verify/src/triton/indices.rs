//! The integers in tensors that decide an address or a branch: indices, lengths and offsets.

use std::collections::BTreeSet;

use kp_ir::analysis::Steering;
use kp_ir::{Function, Inst, Module, Op, ParamKind, SecondaryMap, Terminator, TileOp, Type, Value};
use kp_report::Location;

type Sets = SecondaryMap<Value, BTreeSet<usize>>;

pub struct Indices {
    /// The arguments that hold them.
    pub arguments: BTreeSet<usize>,
    /// Whether a float argument decides one too.
    pub is_steered_by_floats: bool,
    /// The accesses at an index that one load gives, where no other load decides whether they happen.
    lone: Vec<Location>,
}

/// Gives each value that `takes` accepts what the values that it is made of have.
fn spread(function: &Function, mut sets: Sets, takes: impl Fn(Value) -> bool) -> Sets {
    let mut pairs = Vec::new();
    for block in function.blocks.values() {
        for inst in &block.insts {
            let operands = inst.op.operands();
            pairs.extend(
                inst.results.iter().flat_map(|&to| operands.iter().map(move |&from| (from, to))),
            );
        }
        for edge in block.terminator.edges() {
            pairs.extend(
                edge.args.iter().copied().zip(function.blocks[edge.to].params.iter().copied()),
            );
        }
    }
    pairs.retain(|&(_, to)| takes(to));
    while let Some(&(from, to)) = pairs.iter().find(|&&(from, to)| !sets[from].is_subset(&sets[to]))
    {
        let more = sets[from].clone();
        sets[to].extend(more);
    }
    sets
}

fn pointer_of(inst: &Inst) -> Option<Value> {
    inst.op.effects().accesses.first().map(|it| it.pointer)
}

impl Indices {
    pub fn of(module: &Module) -> Self {
        let kernel = &module.kernels[0];
        let (function, mut bases) = (&module.functions[kernel.function], Sets::new());
        for (index, (param, &value)) in kernel.params.iter().zip(function.params()).enumerate() {
            if matches!(&param.kind, ParamKind::Pointer { shape, .. } if kp_triton::holds_integers(shape))
            {
                bases[value].insert(index);
            }
        }
        let bases = spread(function, bases, |it| function.type_of(it) == Type::Ptr);
        let (steering, mut loads, mut arguments) =
            (Steering::of(module, kernel.function), Sets::new(), BTreeSet::new());
        for (number, inst) in function.insts().enumerate() {
            if let (Some(pointer), &[result]) = (pointer_of(inst), &inst.results[..])
                && !bases[pointer].is_empty()
                && steering.contains(kernel.function, result)
            {
                loads[result].insert(number);
                arguments.extend(&bases[pointer]);
            }
        }
        let loads = spread(function, loads, |_| true);
        let tested = function.blocks.values().filter_map(|block| match block.terminator {
            Terminator::Branch(condition, _) => Some(&loads[condition]),
            Terminator::Jump(_) | Terminator::Return(_) | Terminator::Unreachable => None,
        });
        let tested = BTreeSet::from_iter(tested.flatten().copied());
        let has_views = function.insts().any(
            |it| matches!(&it.op, Op::Tile(op, _) if matches!(**op, TileOp::CheckCell { .. })),
        );
        let is_lone = |pointer: Value| {
            !has_views && loads[pointer].len() == 1 && tested.is_subset(&loads[pointer])
        };
        let lone = function.insts().filter(|it| pointer_of(it).is_some_and(is_lone));
        let steers =
            |&it: &Value| function.type_of(it).is_float() && steering.contains(kernel.function, it);
        Self {
            arguments,
            is_steered_by_floats: function.params().iter().any(steers),
            lone: lone.map(|it| kp_compile::place_of(module, it.loc)).collect(),
        }
    }

    /// The prover requires such an index to be in range, unless the kernel bounds it. So if the
    /// access here can overrun, the kernel's own bound is too wide, whatever the tensors hold.
    pub fn is_bounded_by_kernel(&self, at: &Location) -> bool {
        self.lone.iter().any(|it| (&it.file, it.line, it.column) == (&at.file, at.line, at.column))
    }
}
