//! Moves the pieces of slots into SSA values, by the method of Cytron and others.

use kp_ir::analysis::Flow;
use kp_ir::{
    BlockId, Cast, Function, Inst, Loc, Op, Origin, SecondaryMap, SlotId, Type, Value, ValueData,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::prune::Aliases;
use super::survey::Plans;

/// One piece of one slot.
struct Variable {
    slot: SlotId,
    ty: Type,
    written_in: Vec<BlockId>,
    /// Its value at the place that the walk has reached, if anything was stored since it came
    /// into scope.
    value: Option<Value>,
}

struct Promotion<'f> {
    function: &'f mut Function,
    plans: &'f Plans,
    variables: Vec<Variable>,
    numbers: FxHashMap<(SlotId, u64), usize>,
    /// The variables that each block gets as new parameters.
    joined: SecondaryMap<BlockId, Vec<usize>>,
    /// Earlier values of variables, to go back to when the walk leaves a block.
    undo: Vec<(usize, Option<Value>)>,
    aliases: Aliases,
}

/// Returns whether any slot went.
pub fn promote(function: &mut Function, plans: &Plans) -> bool {
    if plans.slots.values().all(Option::is_none) {
        return false;
    }
    let flow = Flow::of(function);
    let mut promotion = Promotion {
        function,
        plans,
        variables: Vec::new(),
        numbers: FxHashMap::default(),
        joined: SecondaryMap::new(),
        undo: Vec::new(),
        aliases: Aliases::default(),
    };
    for (slot, plan) in plans.slots.iter() {
        for (&offset, &ty) in plan.iter().flat_map(|plan| &plan.pieces) {
            promotion.numbers.insert((slot, offset), promotion.variables.len());
            promotion.variables.push(Variable { slot, ty, written_in: Vec::new(), value: None });
        }
    }
    promotion.place_params(&flow);
    promotion.walk(&flow);
    promotion.aliases.apply(promotion.function);
    true
}

impl Promotion<'_> {
    /// The variables that an access of these lanes touches; `None` if they stay in memory.
    fn touched(&self, pointer: Value, lanes: &[Value]) -> Option<std::ops::Range<usize>> {
        let (slot, offset, _) = self.plans.locate(pointer)?;
        let first = self.numbers[&(slot, offset)];
        Some(first..first + lanes.len())
    }

    fn pieces_of(&self, slot: SlotId) -> Option<std::ops::Range<usize>> {
        let pieces = &self.plans.slots[slot].as_ref()?.pieces;
        let first = pieces.keys().next().map_or(0, |&offset| self.numbers[&(slot, offset)]);
        Some(first..first + pieces.len())
    }

    fn place_params(&mut self, flow: &Flow) {
        let mut declared_in: SecondaryMap<SlotId, Vec<BlockId>> = SecondaryMap::new();
        for (id, block) in &self.function.blocks {
            for inst in &block.insts {
                let written = match inst.op {
                    Op::Store { pointer, ref values, .. } => self.touched(pointer, values),
                    Op::Declare(slot) => {
                        declared_in[slot].push(id);
                        self.pieces_of(slot)
                    }
                    _ => None,
                };
                written.into_iter().flatten().for_each(|at| self.variables[at].written_in.push(id));
            }
        }
        let frontiers = frontiers(flow);
        for (number, variable) in self.variables.iter_mut().enumerate() {
            let is_in_scope = |block: BlockId| match declared_in[variable.slot][..] {
                [home] => block != home && flow.dominates(home, block),
                _ => true,
            };
            let mut seen = FxHashSet::default();
            while let Some(block) = variable.written_in.pop() {
                for &join in &frontiers[block] {
                    if seen.insert(join) && is_in_scope(join) {
                        self.joined[join].push(number);
                        variable.written_in.push(join);
                    }
                }
            }
        }
    }

    /// Visits the dominator tree from the top down.
    fn walk(&mut self, flow: &Flow) {
        enum Step {
            Enter(BlockId),
            Undo(usize),
        }
        let mut children: SecondaryMap<BlockId, Vec<BlockId>> = SecondaryMap::new();
        for &block in &flow.order {
            flow.dominator[block].into_iter().for_each(|parent| children[parent].push(block));
        }
        let mut steps = vec![Step::Enter(self.function.entry())];
        while let Some(step) = steps.pop() {
            match step {
                Step::Enter(block) => {
                    steps.push(Step::Undo(self.undo.len()));
                    steps.extend(children[block].iter().copied().map(Step::Enter));
                    self.rewrite(block);
                }
                Step::Undo(length) => {
                    for (number, value) in self.undo.drain(length..).rev() {
                        self.variables[number].value = value;
                    }
                }
            }
        }
    }

    fn rewrite(&mut self, block: BlockId) {
        for number in self.joined[block].clone() {
            let Variable { slot, ty, .. } = self.variables[number];
            let param = self.function.values.push(ValueData { ty, origin: Origin::Param });
            self.function.blocks[block].params.push(param);
            let source = &self.function.slots[slot];
            if self.plans.size_of(ty) == source.size && !source.name.contains(' ') {
                self.function.variable_names.push((param, source.name.clone()));
            }
            self.assign(number, Some(param));
        }
        for inst in std::mem::take(&mut self.function.blocks[block].insts) {
            if self.absorb(block, &inst).is_none() {
                self.function.blocks[block].insts.push(inst);
            }
        }
        let loc = self.function.blocks[block].loc;
        for index in 0..self.function.blocks[block].terminator.edges().len() {
            let to = self.function.blocks[block].terminator.edges()[index].to;
            for number in self.joined[to].clone() {
                let value = self.read(block, number, loc);
                self.function.blocks[block].terminator.edges_mut()[index].args.push(value);
            }
        }
    }

    /// `None` if the instruction has nothing to do with the variables.
    fn absorb(&mut self, block: BlockId, inst: &Inst) -> Option<()> {
        match inst.op {
            Op::Load { pointer, .. } => {
                for (number, &result) in self.touched(pointer, &inst.results)?.zip(&inst.results) {
                    let held = self.read(block, number, inst.loc);
                    let value = self.convert(block, held, self.function.type_of(result), inst.loc);
                    self.aliases.add(result, value);
                }
            }
            Op::Store { pointer, ref values, .. } => {
                for (number, &value) in self.touched(pointer, values)?.zip(values) {
                    let value = self.convert(block, value, self.variables[number].ty, inst.loc);
                    self.assign(number, Some(value));
                }
            }
            Op::Declare(slot) => self.pieces_of(slot)?.for_each(|number| self.assign(number, None)),
            Op::Release(slot) => _ = self.pieces_of(slot)?,
            Op::Offset(..) => drop(self.plans.locate(inst.results[0])?),
            _ => return None,
        }
        Some(())
    }

    fn assign(&mut self, number: usize, value: Option<Value>) {
        self.undo.push((number, std::mem::replace(&mut self.variables[number].value, value)));
    }

    /// A variable that nothing was stored to gets one arbitrary value, where it is first read.
    fn read(&mut self, block: BlockId, number: usize, loc: Loc) -> Value {
        let Variable { slot, ty, value, .. } = self.variables[number];
        value.unwrap_or_else(|| {
            let name = self.function.slots[slot].name.clone();
            let value = self.append(block, Op::Uninitialized(name), ty, loc);
            self.assign(number, Some(value));
            value
        })
    }

    /// The same bytes as another type of the same size in memory.
    fn convert(&mut self, block: BlockId, value: Value, to: Type, loc: Loc) -> Value {
        let from = self.function.type_of(value);
        let integer = Type::integer(self.plans.size_of(from) * 8);
        let (cast, ty) = match (from, to) {
            _ if from == to => return value,
            (Type::Ptr, _) => (Cast::PtrToInt, Type::I64),
            (Type::I64, Type::Ptr) => (Cast::IntToPtr, to),
            _ if from.is_float() => (Cast::Bits, integer),
            (_, Type::Ptr) => (Cast::Unsigned, Type::I64),
            _ if from.bits() != to.bits() => (Cast::Unsigned, Type::integer(to.bits().into())),
            _ => (Cast::Bits, to),
        };
        let step = self.append(block, Op::Cast(cast, value), ty, loc);
        self.convert(block, step, to, loc)
    }

    fn append(&mut self, block: BlockId, op: Op, ty: Type, loc: Loc) -> Value {
        let value = self.function.values.push(ValueData { ty, origin: Origin::Result });
        self.function.blocks[block].insts.push(Inst { op, results: smallvec![value], loc });
        value
    }
}

/// For each block, the joins that it reaches and does not strictly dominate.
fn frontiers(flow: &Flow) -> SecondaryMap<BlockId, Vec<BlockId>> {
    let mut frontiers: SecondaryMap<BlockId, Vec<BlockId>> = SecondaryMap::new();
    for &join in &flow.order {
        for &from in &flow.predecessors[join] {
            let mut runner = Some(from);
            while let Some(block) = runner.filter(|_| runner != flow.dominator[join])
                && frontiers[block].last() != Some(&join)
            {
                frontiers[block].push(join);
                runner = flow.dominator[block];
            }
        }
    }
    frontiers
}
