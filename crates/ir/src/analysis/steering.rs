//! Which values feed an address or a branch.
//!
//! `verify` lets signed operations on all other values wrap. It checks those that feed an address
//! or a loop's bound for overflow. The prover and the replay of its witnesses must agree on both
//! sets, so they are computed here.
//! A value that reaches an address only through memory is not in it.

use super::Flow;
use crate::{
    EntitySet, Function, FunctionId, Inst, Module, Op, SecondaryMap, Terminator, TileOp, Value,
    Values,
};

#[derive(Clone, Debug, Default)]
pub struct Steering {
    values: SecondaryMap<FunctionId, EntitySet<Value>>,
    /// If there are any, a branch counts only if it may leave a loop, and a claim does not count.
    flows: SecondaryMap<FunctionId, Option<Flow>>,
}

impl Steering {
    /// Analyses `root` and all that it calls.
    pub fn of(module: &Module, root: FunctionId) -> Self {
        Self::default().close(module, root)
    }

    /// Only the values that feed an address or a loop's bound.
    pub fn of_addresses(module: &Module, root: FunctionId) -> Self {
        let mut steering = Self::default();
        for id in super::reachable_functions(module, root) {
            steering.flows[id] = Some(Flow::of(&module.functions[id]));
        }
        steering.close(module, root)
    }

    fn close(mut self, module: &Module, root: FunctionId) -> Self {
        let functions = super::reachable_functions(module, root);
        let mut returns: SecondaryMap<FunctionId, Vec<usize>> = SecondaryMap::new();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in &functions {
                changed |= self.sweep(module, id, &mut returns);
            }
        }
        self
    }

    pub fn contains(&self, function: FunctionId, value: Value) -> bool {
        self.values[function].contains(value)
    }

    /// One backward pass over a function. `returns` lists the results that steer in some caller.
    fn sweep(
        &mut self,
        module: &Module,
        id: FunctionId,
        returns: &mut SecondaryMap<FunctionId, Vec<usize>>,
    ) -> bool {
        let function: &Function = &module.functions[id];
        let mut changed = false;
        for (from, block) in function.blocks.iter().rev() {
            let mut found = Values::new();
            match &block.terminator {
                Terminator::Branch(condition, edges) => {
                    let leaves_loop = |flow: &Flow| {
                        let within = flow.innermost_loop[from];
                        !flow.reducible
                            || within.is_some_and(|it| {
                                edges.iter().any(|edge| !flow.contains(it, edge.to))
                            })
                    };
                    found.extend(
                        self.flows[id].as_ref().is_none_or(leaves_loop).then_some(*condition),
                    );
                }
                Terminator::Return(values) => found.extend(returns[id].iter().map(|&i| values[i])),
                Terminator::Jump(_) | Terminator::Unreachable => {}
            }
            for edge in block.terminator.edges() {
                found.extend(self.passed_to(id, &function.blocks[edge.to].params, &edge.args));
            }
            changed |= self.add(id, found);
            for inst in block.insts.iter().rev() {
                let found = if let Op::Call(callee, args) = &inst.op {
                    for (index, &result) in inst.results.iter().enumerate() {
                        if self.contains(id, result) && !returns[*callee].contains(&index) {
                            returns[*callee].push(index);
                            changed = true;
                        }
                    }
                    self.passed_to(*callee, module.functions[*callee].params(), args)
                } else {
                    self.steering_operands(id, inst)
                };
                changed |= self.add(id, found);
            }
        }
        changed
    }

    fn add(&mut self, function: FunctionId, values: Values) -> bool {
        values.into_iter().fold(false, |any, value| self.values[function].insert(value) | any)
    }

    fn passed_to(&self, function: FunctionId, params: &[Value], args: &[Value]) -> Values {
        let pairs = params.iter().zip(args);
        pairs.filter(|(param, _)| self.contains(function, **param)).map(|(_, arg)| *arg).collect()
    }

    fn steering_operands(&self, function: FunctionId, inst: &Inst) -> Values {
        match &inst.op {
            Op::Store { pointer, .. } | Op::Atomic { pointer, .. } => {
                Values::from_slice(&[*pointer])
            }
            Op::Fill { to, bytes, .. } => Values::from_slice(&[*to, *bytes]),
            Op::ImageWrite { image, coordinates, .. } => {
                std::iter::once(image).chain(coordinates).copied().collect()
            }
            Op::Assert(_) | Op::Assume(_) | Op::Barrier { .. }
                if self.flows[function].is_some() =>
            {
                Values::new()
            }
            Op::Load { .. }
            | Op::Copy { .. }
            | Op::CheckMember { .. }
            | Op::Barrier { .. }
            | Op::WarpBarrier { .. }
            | Op::NamedBarrier { .. }
            | Op::CpAsync { .. }
            | Op::Pipeline(..)
            | Op::AsyncCopy(_)
            | Op::AsyncWait { .. }
            | Op::Assert(_)
            | Op::Assume(_) => inst.op.operands(),
            Op::Tile(tile, operands) if matches!(**tile, TileOp::CheckCell { .. }) => {
                operands.clone()
            }
            // These steer only through their results, if they have any.
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Compare(..)
            | Op::Cast(..)
            | Op::Select(..)
            | Op::Math(..)
            | Op::Query(..)
            | Op::Uninitialized(_)
            | Op::Offset(..)
            | Op::InSpace(..)
            | Op::Declare(_)
            | Op::Release(_)
            | Op::Fence { .. }
            | Op::Collective { .. }
            | Op::CpAsyncCommit
            | Op::CpAsyncWait(_)
            | Op::ImageRead { .. }
            | Op::ImageQuery(..)
            | Op::TextureRead(_)
            | Op::Tile(..)
            | Op::Call(..)
            | Op::Printf { .. }
            | Op::Premise(_)
            | Op::Other(_)
            | Op::Clock
            | Op::Exit
            | Op::Unmodelled { .. } => {
                let steers = inst.results.iter().any(|&result| self.contains(function, result));
                if steers { inst.op.operands() } else { Values::new() }
            }
        }
    }
}
