//! Copies a function through the builder. That folds constants, drops what cannot be reached,
//! joins blocks that follow each other, and inlines the calls that it is asked to.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use kp_ir::{
    BlockId, Edge, EntitySet, FunctionId, Inst, Loc, Op, Origin, SecondaryMap, SlotId, Space,
    Terminator, Type, Value, Values,
};
use smallvec::{SmallVec, smallvec};

use super::Context;
use crate::{Body, Builder, UNPLACED};

pub(super) fn rebuild(
    context: &mut Context,
    body: &Body,
    inlines: &dyn Fn(FunctionId) -> bool,
) -> Body {
    let source = &body.function;
    let bits = context.pointer_bits;
    let mut builder = Builder::new(source.name.clone(), source.results.clone(), source.loc, bits);
    let entry = builder.block;
    let params = source.params().iter();
    let args: Values =
        params.map(|&param| builder.new_param(entry, source.type_of(param))).collect();
    Copier::new(context, &mut builder, body, inlines, UNPLACED).copy(&args, None);
    builder.finish()
}

/// Copies one body, or one inlined instance of it.
struct Copier<'c, 'p> {
    context: &'c mut Context<'p>,
    builder: &'c mut Builder,
    body: &'c Body,
    inlines: &'c dyn Fn(FunctionId) -> bool,
    call: Loc,
    values: SecondaryMap<Value, Option<Value>>,
    slots: SecondaryMap<SlotId, Option<SlotId>>,
    blocks: SecondaryMap<BlockId, Option<BlockId>>,
    entering_edges: SecondaryMap<BlockId, u32>,
    /// A block is copied after one that leads to it, and so after all that dominate it.
    pending: BinaryHeap<Reverse<(BlockId, BlockId)>>,
}

impl<'c, 'p> Copier<'c, 'p> {
    fn new(
        context: &'c mut Context<'p>,
        builder: &'c mut Builder,
        body: &'c Body,
        inlines: &'c dyn Fn(FunctionId) -> bool,
        call: Loc,
    ) -> Self {
        let mut entering_edges = SecondaryMap::new();
        for edge in body.function.blocks.values().flat_map(|block| block.terminator.edges()) {
            entering_edges[edge.to] += 1;
        }
        Self {
            context,
            builder,
            body,
            inlines,
            call,
            values: SecondaryMap::with_capacity(body.function.values.len()),
            slots: SecondaryMap::new(),
            blocks: SecondaryMap::new(),
            entering_edges,
            pending: BinaryHeap::new(),
        }
    }

    /// Starts in the builder's block. With an `exit`, returns become jumps to it.
    fn copy(&mut self, args: &[Value], exit: Option<BlockId>) {
        let source = &self.body.function;
        self.bind(source.params(), args);
        self.pending.push(Reverse((source.entry(), self.builder.block)));
        while let Some(Reverse((from, to))) = self.pending.pop() {
            self.builder.block = to;
            let mut next = Some(from);
            while let Some(block) = next {
                source.blocks[block].insts.iter().for_each(|inst| self.inst(inst));
                self.place(source.blocks[block].loc);
                next = self.terminator(&source.blocks[block].terminator, exit);
            }
        }
        for (old, name) in &source.variable_names {
            let is_own = |&new: &Value| self.builder.origin(new) == Origin::Param;
            let new = self.values[*old].filter(is_own);
            self.builder.function.variable_names.extend(new.map(|new| (new, name.clone())));
        }
    }

    fn bind(&mut self, old: &[Value], new: &[Value]) {
        old.iter().zip(new).for_each(|(&old, &new)| self.values[old] = Some(new));
    }

    fn place(&mut self, loc: Loc) {
        self.builder.loc = self.context.places.inlined(loc, self.call);
    }

    fn value(&mut self, old: Value) -> Value {
        if let Some(new) = self.values[old] {
            return new;
        }
        let data = self.body.function.values[old];
        let origin = match data.origin {
            Origin::Slot(slot) => Origin::Slot(self.slot(slot)),
            // Validation rejects a parameter or result that is used without its definition.
            other => other,
        };
        let new = self.builder.fixed(data.ty, origin);
        self.values[old] = Some(new);
        new
    }

    fn slot(&mut self, old: SlotId) -> SlotId {
        *self.slots[old].get_or_insert_with(|| {
            let mut slot = self.body.function.slots[old].clone();
            slot.loc = self.context.places.inlined(slot.loc, self.call);
            self.builder.new_slot(slot, self.body.layouts[old].clone())
        })
    }

    fn types(&self, values: &[Value]) -> SmallVec<[Type; 16]> {
        values.iter().map(|&value| self.body.function.type_of(value)).collect()
    }

    fn inst(&mut self, inst: &Inst) {
        self.place(inst.loc);
        let types = self.types(&inst.results);
        let mut op = inst.op.clone();
        op.map_operands(|value| self.value(value));
        if let Op::Declare(slot) | Op::Release(slot) = &mut op {
            *slot = self.slot(*slot);
        }
        let results = match op {
            Op::Call(callee, args) if (self.inlines)(callee) => self.inline(callee, &args, &types),
            Op::Offset(base, bytes) => smallvec![match self.body.steps[inst.results[0]].clone() {
                Some(member) => self.builder.step(base, member),
                None => self.builder.offset(base, bytes),
            }],
            Op::Load { pointer, align, .. } => self
                .read_constant(pointer, align, &types)
                .unwrap_or_else(|| self.builder.emit(op, &types)),
            op => self.builder.emit(op, &types),
        };
        self.bind(&inst.results, &results);
    }

    /// What a load gives, if it is aligned and within a constant that is fixed for good.
    fn read_constant(&mut self, pointer: Value, align: u32, types: &[Type]) -> Option<Values> {
        let (base, offset) = self.builder.base_of(pointer);
        let Origin::Global(global) = self.builder.origin(base) else { return None };
        let global = &self.context.globals[global];
        let initializer = global.initializer.as_ref()?;
        let size = self.builder.size_of(types[0]);
        let is_fixed = global.space == Space::Constant && !global.host_writable;
        let is_inside = offset.checked_add(size * types.len() as u64)? <= global.size?;
        let is_aligned = offset.is_multiple_of(align.into());
        if !(is_fixed && is_inside && is_aligned && initializer.pointers.is_empty()) {
            return None;
        }
        let byte = |at: u64| u64::from(initializer.bytes.get(at as usize).copied().unwrap_or(0));
        let lanes = (0..).map(|lane| offset + lane * size).zip(types).map(|(start, &ty)| {
            self.builder.constant(ty, (0..size).map(|at| byte(start + at) << (8 * at)).sum())
        });
        Some(lanes.collect())
    }

    fn inline(&mut self, callee: FunctionId, args: &[Value], results: &[Type]) -> Values {
        let body = &self.context.bodies[callee];
        let call = self.builder.loc;
        let mut inner = Copier::new(self.context, self.builder, body, self.inlines, call);

        // Slots that have no scope of their own live for as long as the call.
        let mut scoped = EntitySet::new();
        for inst in body.function.insts() {
            if let Op::Declare(slot) = inst.op {
                scoped.insert(slot);
            }
        }
        let unscoped = body.function.slots.keys().filter(|&slot| !scoped.contains(slot));
        let slots: Vec<SlotId> = unscoped.map(|slot| inner.slot(slot)).collect();
        slots.iter().for_each(|&slot| drop(inner.builder.effect(Op::Declare(slot))));
        let exit = inner.builder.new_block(results);
        inner.copy(args, Some(exit));
        let results = self.builder.enter(exit);
        self.builder.loc = call;
        slots.iter().for_each(|&slot| drop(self.builder.effect(Op::Release(slot))));
        results
    }

    /// Returns the block to go on with, if it can be joined to this one.
    fn terminator(&mut self, terminator: &Terminator, exit: Option<BlockId>) -> Option<BlockId> {
        let only = match terminator {
            Terminator::Jump(edge) => edge,
            Terminator::Branch(condition, [yes, no]) => {
                let condition = self.value(*condition);
                match self.builder.known(condition) {
                    Some(0) => no,
                    Some(_) => yes,
                    None => {
                        let edges = [self.edge(yes), self.edge(no)];
                        self.builder.terminate(Terminator::Branch(condition, edges));
                        return None;
                    }
                }
            }
            Terminator::Return(values) => {
                let values = self.values(values);
                match exit {
                    Some(exit) => self.builder.jump(exit, &values),
                    None => self.builder.terminate(Terminator::Return(values)),
                }
                return None;
            }
            Terminator::Unreachable => {
                self.builder.terminate(Terminator::Unreachable);
                return None;
            }
        };
        if self.entering_edges[only.to] > 1 {
            let edge = self.edge(only);
            self.builder.terminate(Terminator::Jump(edge));
            return None;
        }
        let args = self.values(&only.args);
        self.bind(&self.body.function.blocks[only.to].params, &args);
        Some(only.to)
    }

    fn values(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.value(value)).collect()
    }

    fn edge(&mut self, edge: &Edge) -> Edge {
        let to = self.blocks[edge.to].unwrap_or_else(|| {
            let params = &self.body.function.blocks[edge.to].params;
            let to = self.builder.new_block(&self.types(params));
            let new_params = self.builder.function.blocks[to].params.clone();
            self.bind(params, &new_params);
            self.blocks[edge.to] = Some(to);
            self.pending.push(Reverse((edge.to, to)));
            to
        });
        Edge { to, args: self.values(&edge.args) }
    }
}
