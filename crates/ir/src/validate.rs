//! Checks what all other code takes for granted: types agree, and definitions dominate uses.

use std::collections::HashSet;

use smallvec::SmallVec;

use crate::Type::{F32, I1, I8, I32, I64, Ptr};
use crate::analysis::Flow;
use crate::{
    AtomicOp, BinaryOp, BlockId, Cast, Collective, Comparison, Function, Inst, Kernel, Module, Op,
    Origin, SecondaryMap, Terminator, Type, UnaryOp, Value,
};

/// A fault of whatever produced the module, never of the user's source.
#[derive(Debug, thiserror::Error)]
#[error("invalid IR in {function}: {problem}")]
pub struct Invalid {
    pub function: String,
    pub problem: String,
}

type Types = SmallVec<[Type; 8]>;

pub fn validate(module: &Module) -> Result<(), Invalid> {
    for function in module.functions.values() {
        let invalid = |problem| Invalid { function: function.name.clone(), problem };
        check_definitions(module, function).map_err(invalid)?;
        check_types(module, function).map_err(invalid)?;
    }
    if let Some(kernel) = module.kernels.iter().find(|kernel| !has_distinct_names(kernel)) {
        let problem = "two of the kernel's parameters have one name".into();
        return Err(Invalid { function: kernel.name.clone(), problem });
    }
    match module.kernels.iter().find(|kernel| !takes_its_params(module, kernel)) {
        Some(kernel) => Err(Invalid {
            function: kernel.name.clone(),
            problem: "the kernel's parameters are not its function's".into(),
        }),
        None => Ok(()),
    }
}

/// Launches, preconditions and witnesses refer to them by name.
fn has_distinct_names(Kernel { arguments, params, .. }: &Kernel) -> bool {
    let [mut of_arguments, mut of_params] = [HashSet::new(), HashSet::new()];
    arguments.iter().all(|argument| of_arguments.insert(&argument.name))
        && params.iter().all(|param| of_params.insert(&param.name))
}

fn types(function: &Function, values: &[Value]) -> Types {
    values.iter().map(|&value| function.type_of(value)).collect()
}

fn takes_its_params(module: &Module, kernel: &Kernel) -> bool {
    let function = &module.functions[kernel.function];
    let declared = kernel.params.iter().map(|param| param.kind.ty());
    declared.eq(types(function, function.params()))
}

fn check_definitions(module: &Module, function: &Function) -> Result<(), String> {
    let flow = Flow::of(function);
    if flow.order.len() != function.blocks.len() {
        return Err("a block is unreachable".into());
    }
    if !flow.predecessors[function.entry()].is_empty() {
        return Err("an edge leads to the entry".into());
    }
    // The order puts a block after its dominators, so a use never precedes its definition.
    let mut homes: SecondaryMap<Value, Option<BlockId>> = SecondaryMap::new();
    for &id in &flow.order {
        let define = |homes: &mut SecondaryMap<_, Option<_>>, values: &[Value]| {
            let again = values.iter().find(|&&value| homes[value].replace(id).is_some());
            again.map_or(Ok(()), |value| Err(format!("{value} is defined twice")))
        };
        let read = |homes: &SecondaryMap<_, Option<_>>, values: &[Value]| {
            let available = |value: Value| match function.values[value].origin {
                Origin::Constant(bits) => bits & !function.type_of(value).mask() == 0,
                Origin::Global(global) => module.globals.is_valid(global),
                Origin::Slot(slot) => function.slots.is_valid(slot),
                Origin::Param | Origin::Result => {
                    homes[value].is_some_and(|home| flow.dominates(home, id))
                }
            };
            let missing = values.iter().find(|&&value| !available(value));
            missing.map_or(Ok(()), |value| Err(format!("{value} has no value in {id}")))
        };
        let block = &function.blocks[id];
        define(&mut homes, &block.params)?;
        for inst in &block.insts {
            read(&homes, &inst.op.operands())?;
            define(&mut homes, &inst.results)?;
        }
        read(&homes, block.terminator.operands())?;
        block.terminator.edges().iter().try_for_each(|edge| read(&homes, &edge.args))?;
    }
    Ok(())
}

fn check_types(module: &Module, function: &Function) -> Result<(), String> {
    for (id, block) in &function.blocks {
        if let Some(inst) = block.insts.iter().find(|inst| !is_well_typed(module, function, inst)) {
            let (from, to) = (types(function, &inst.op.operands()), types(function, &inst.results));
            return Err(format!("{:?} cannot take {from:?} to {to:?}", inst.op));
        }
        let ends_well = match &block.terminator {
            Terminator::Branch(condition, _) => function.type_of(*condition) == I1,
            Terminator::Return(values) => types(function, values)[..] == function.results,
            Terminator::Jump(_) | Terminator::Unreachable => true,
        };
        let passes_well = block.terminator.edges().iter().all(|edge| {
            types(function, &edge.args) == types(function, &function.blocks[edge.to].params)
        });
        if !ends_well || !passes_well {
            return Err(format!("the end of {id} has operands of the wrong types"));
        }
    }
    Ok(())
}

fn is_well_typed(module: &Module, function: &Function, inst: &Inst) -> bool {
    let (from, to) = (types(function, &inst.op.operands()), types(function, &inst.results));
    let is = |operands: &[Type], results: &[Type]| from[..] == *operands && to[..] == *results;
    let storable = |lanes: &[Type]| {
        lanes.first().is_some_and(|&ty| ty != I1 && lanes.iter().all(|&other| other == ty))
    };
    let first = from.first().copied().unwrap_or(Ptr);
    match &inst.op {
        Op::Unary(UnaryOp::FNeg | UnaryOp::FAbs, _) => first.is_float() && is(&[first], &[first]),
        Op::Unary(..) => first.is_integer() && is(&[first], &[first]),
        Op::Binary(op, ..) => binary_takes(*op, first) && is(&[first, first], &[first]),
        Op::Compare(op, ..) => {
            use Comparison::{FEq, FLe, FLt, FNe};
            matches!(op, FEq | FLt | FLe | FNe) == first.is_float() && is(&[first, first], &[I1])
        }
        Op::Cast(op, _) => to.len() == 1 && cast_takes(*op, first, to[0]),
        Op::Select(..) => is(&[I1, from[1], from[1]], &[from[1]]),
        Op::Math(math, _) => {
            first.is_float() && is(&math.operand_types(first), &[math.result_type(first)])
        }
        Op::Query(_, dimension) => *dimension < 3 && is(&[], &[I64]),
        Op::Uninitialized(_) => to.len() == 1,
        Op::Offset(..) => is(&[Ptr, I64], &[Ptr]),
        Op::InSpace(..) => is(&[Ptr], &[I1]),
        Op::Load { align, .. } => first == Ptr && storable(&to) && align.is_power_of_two(),
        Op::Store { align, .. } => {
            first == Ptr && storable(&from[1..]) && to.is_empty() && align.is_power_of_two()
        }
        Op::Copy { .. } | Op::CpAsync { .. } => is(&[Ptr, Ptr, I64], &[]),
        Op::Fill { .. } => is(&[Ptr, I8, I64], &[]),
        Op::Atomic { op, .. } => {
            let ty = to.first().or(from.get(1)).copied().unwrap_or(I1);
            ty != I1
                && match op {
                    AtomicOp::Load => is(&[Ptr], &[ty]),
                    AtomicOp::Store => is(&[Ptr, ty], &[]),
                    AtomicOp::CompareExchange => is(&[Ptr, ty, ty], &[ty]),
                    AtomicOp::Update(op) => binary_takes(*op, ty) && is(&[Ptr, ty], &[ty]),
                    AtomicOp::Exchange
                    | AtomicOp::UpdateFloat(_)
                    | AtomicOp::WrappingIncrement
                    | AtomicOp::WrappingDecrement => is(&[Ptr, ty], &[ty]),
                }
        }
        Op::CheckMember { .. } => is(&[I64], &[]),
        Op::WarpBarrier { .. } => is(&[I64, I32], &[]),
        Op::Declare(slot) | Op::Release(slot) => function.slots.is_valid(*slot) && to.is_empty(),
        Op::Barrier { .. } | Op::Fence { .. } | Op::CpAsyncWait(_) => is(&[I32], &[]),
        Op::NamedBarrier { .. } => is(&[I32, I32], &[]),
        Op::CpAsyncCommit | Op::Premise(_) => to.is_empty(),
        Op::Collective { op, mask, operands } => {
            let operands = types(function, operands);
            let are_words = |types: &[Type]| types.iter().all(|&ty| ty == I32);
            (mask.is_none() || first == I64)
                && match op {
                    Collective::Shuffle => to.len() == 1 && operands[..] == [to[0], I32],
                    Collective::Ballot => operands[..] == [I1] && to[..] == [I64],
                    Collective::ActiveMask => operands.is_empty() && to[..] == [I64],
                    Collective::Agree => mask.is_some() && to.is_empty(),
                    Collective::Match => operands.len() == 1 && to[..] == [I64],
                    Collective::Ldmatrix { .. } => {
                        operands[..] == [I32; 4] && to.len() <= 4 && are_words(&to)
                    }
                    Collective::Stmatrix { .. } => {
                        to[..] == [I32; 4] && operands.len() <= 4 && are_words(&operands)
                    }
                    Collective::Mma(product) => {
                        let [a, b, c] = product.words();
                        (operands.len(), to.len()) == (a + b + c, c)
                            && are_words(&operands)
                            && are_words(&to)
                    }
                    Collective::Reduce(_)
                    | Collective::InclusiveScan(_)
                    | Collective::ExclusiveScan(_) => to.len() == 1 && operands == to,
                }
        }
        Op::Pipeline(op, _) => {
            is(&op.operand_types(from.get(2..).unwrap_or_default()), op.result_type().as_slice())
        }
        Op::AsyncCopy(_) => is(&[Ptr, Ptr, I64, I64, I64, I64], &[I64]),
        Op::AsyncWait { .. } => is(&[I32, Ptr], &[]),
        Op::ImageRead { .. } => {
            first == Ptr && to.len() == 4 && from[1..].iter().all(|ty| matches!(ty, I32 | F32))
        }
        Op::ImageWrite { channels, .. } => first == Ptr && channels.len() == 4 && to.is_empty(),
        Op::ImageQuery(..) => is(&[Ptr], &[I32]),
        Op::TextureRead(operands) => !operands.is_empty(),
        Op::Tile(tile, _) => tile.takes(&from, &to),
        Op::Call(callee, _) => module
            .functions
            .get(*callee)
            .is_some_and(|callee| is(&types(callee, callee.params()), &callee.results)),
        Op::Printf { .. } => first == Ptr && to[..] == [I32],
        Op::Assert(_) | Op::Assume(_) => is(&[I1], &[]),
        Op::Other(_) => is(&[first], &[first]),
        Op::Clock | Op::Exit | Op::Unmodelled { .. } => true,
    }
}

fn binary_takes(op: BinaryOp, ty: Type) -> bool {
    use BinaryOp::{FAdd, FDiv, FMul, FSub};
    if matches!(op, FAdd | FSub | FMul | FDiv) { ty.is_float() } else { ty.is_integer() }
}

fn cast_takes(op: Cast, from: Type, to: Type) -> bool {
    match op {
        Cast::Unsigned => from.is_integer() && to.is_integer(),
        Cast::Signed => from.is_integer() && to.is_integer() && from.bits() < to.bits(),
        Cast::Bits => from.bits() == to.bits() && from != Ptr && to != Ptr,
        Cast::FloatToInt { .. } => from.is_float() && to.is_integer(),
        Cast::IntToFloat { .. } => from.is_integer() && to.is_float(),
        Cast::FloatToFloat(_) => from.is_float() && to.is_float(),
        Cast::PtrToInt | Cast::PtrToShared => (from, to) == (Ptr, I64),
        Cast::IntToPtr | Cast::SharedToPtr => (from, to) == (I64, Ptr),
    }
}
