//! Finds the freedoms of a device that each buffer's final contents may depend on.
//!
//! It follows values through arithmetic, calls, memory and branches, in no order, and treats an
//! object as a whole. So it may name too many freedoms, which can make a difference undecided, but
//! never too few, which would make an allowed difference a mismatch.

use std::collections::BTreeSet;
use std::ops::BitOr;

use kp_ir::analysis::{Flow, reachable_functions};
use kp_ir::{
    AtomicOp, BinaryOp, BlockId, Cast, Collective, EntitySet, Function, FunctionId, GlobalId, Inst,
    MathFn, Module, Op, Order, Origin, SecondaryMap, SlotId, Terminator, Type, Value,
};
use kp_launch::Binding;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::accuracy::{Error, error_of, is_arithmetic};
use crate::{Freedom, Leeway, Reference};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Freedoms {
    set: u16,
    /// A rounded value went into further arithmetic or a branch, which can magnify its error.
    pub is_compounded: bool,
}

impl Freedoms {
    pub fn of(freedom: Freedom) -> Self {
        Self { set: 1 << freedom as u16, is_compounded: false }
    }

    pub fn has(self, freedom: Freedom) -> bool {
        self.set & Self::of(freedom).set != 0
    }

    pub fn without(self, freedom: Freedom) -> Self {
        Self { set: self.set & !Self::of(freedom).set, ..self }
    }

    fn compounded(self) -> Self {
        Self { is_compounded: self.is_compounded || self.has(Freedom::Rounding), ..self }
    }
}

impl BitOr for Freedoms {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { set: self.set | other.set, is_compounded: self.is_compounded | other.is_compounded }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Buffer(usize),
    Variable(GlobalId),
    Slot(FunctionId, SlotId),
    /// What a pointer made from an integer points to.
    Any,
    Printed,
}

/// What is known of a value, or of all that an object holds.
#[derive(Clone, Default)]
struct Fact {
    freedoms: Freedoms,
    targets: SmallVec<[Object; 2]>,
}

impl Fact {
    /// Returns whether it grew.
    fn absorb(&mut self, other: &Self) -> bool {
        let before = (self.freedoms, self.targets.len());
        self.freedoms = self.freedoms | other.freedoms;
        for target in &other.targets {
            if !self.targets.contains(target) {
                self.targets.push(*target);
            }
        }
        before != (self.freedoms, self.targets.len())
    }

    fn pointing_to(object: Object) -> Self {
        Self { freedoms: Freedoms::default(), targets: SmallVec::from_slice(&[object]) }
    }
}

impl From<Freedoms> for Fact {
    fn from(freedoms: Freedoms) -> Self {
        Self { freedoms, targets: SmallVec::new() }
    }
}

#[derive(Clone, Default)]
struct Facts {
    values: SecondaryMap<Value, Fact>,
    /// What decides whether, and how often, a block runs.
    control: SecondaryMap<BlockId, Freedoms>,
    /// The same for the whole function.
    calls: Freedoms,
    result: Fact,
    used: EntitySet<Value>,
    /// The integers that are addresses.
    addresses: EntitySet<Value>,
}

pub struct Dependence<'d> {
    module: &'d Module,
    leeway: &'d Leeway,
    functions: SecondaryMap<FunctionId, Facts>,
    memory: FxHashMap<Object, Fact>,
    /// For each object, the update that all atomic operations on it make, if they all make one.
    updates: FxHashMap<Object, Option<BinaryOp>>,
    /// Atomic operations can order other accesses, as a lock does.
    has_locks: bool,
    has_grown: bool,
}

impl<'d> Dependence<'d> {
    pub fn of(reference: &Reference<'d>, leeway: &'d Leeway) -> Self {
        let Reference { module, kernel, setup, .. } = *reference;
        let (functions, memory, updates) = Default::default();
        let mut this =
            Self { module, leeway, functions, memory, updates, has_locks: false, has_grown: true };
        let functions = reachable_functions(module, kernel.function);
        functions.iter().for_each(|&id| this.start(id));
        let params = module.functions[kernel.function].params();
        for (&param, binding) in params.iter().zip(&setup.bindings) {
            if let Binding::Buffer { index, .. } = *binding {
                this.add(kernel.function, param, &Fact::pointing_to(Object::Buffer(index)));
            }
        }
        for (id, global) in &module.globals {
            for pointer in global.initializer.iter().flat_map(|start| &start.pointers) {
                this.write(
                    Object::Variable(id),
                    &Fact::pointing_to(Object::Variable(pointer.target)),
                );
            }
        }
        let ops = || functions.iter().flat_map(|&id| module.functions[id].insts()).map(|it| &it.op);
        this.has_locks = ops().any(|op| matches!(op, Op::Atomic { .. }))
            && ops().any(|op| match op {
                Op::Atomic { order, .. } => *order != Order::Relaxed,
                op => matches!(op, Op::Fence { .. }),
            });
        let flows: Vec<Flow> =
            functions.iter().map(|&id| Flow::of(&module.functions[id])).collect();
        while std::mem::take(&mut this.has_grown) {
            functions.iter().zip(&flows).for_each(|(&id, flow)| this.sweep(id, flow));
        }
        this
    }

    pub fn of_object(&self, object: Object) -> Freedoms {
        self.read(object).freedoms
    }

    /// Whether an atomic operation gives or leaves another value if it swaps places with another.
    pub fn order_matters(&self, function: FunctionId, inst: &Inst) -> bool {
        let Op::Atomic { pointer, .. } = inst.op else { return false };
        let facts = &self.functions[function];
        let is_mixed = |object| !matches!(self.updates.get(object), Some(Some(_)));
        inst.results.iter().any(|&result| facts.used.contains(result))
            || facts.values[pointer].targets.iter().any(is_mixed)
    }

    fn start(&mut self, id: FunctionId) {
        let (function, facts) = (&self.module.functions[id], &mut self.functions[id]);
        for (value, data) in &function.values {
            match data.origin {
                Origin::Global(it) => facts.values[value] = Fact::pointing_to(Object::Variable(it)),
                Origin::Slot(it) => facts.values[value] = Fact::pointing_to(Object::Slot(id, it)),
                Origin::Constant(_) | Origin::Param | Origin::Result => {}
            }
        }
        for block in function.blocks.values() {
            let operands = block.insts.iter().flat_map(|inst| inst.op.operands());
            let passed = block.terminator.edges().iter().flat_map(|edge| &edge.args);
            let used = operands.chain(passed.chain(block.terminator.operands()).copied());
            used.for_each(|value| _ = facts.used.insert(value));
        }
        let casts = function.insts().filter(|inst| matches!(inst.op, Op::Cast(Cast::PtrToInt, _)));
        casts.for_each(|inst| _ = facts.addresses.insert(inst.results[0]));
    }

    fn add(&mut self, function: FunctionId, value: Value, fact: &Fact) {
        self.has_grown |= self.functions[function].values[value].absorb(fact);
    }

    fn write(&mut self, object: Object, fact: &Fact) {
        self.has_grown |= self.memory.entry(object).or_default().absorb(fact);
    }

    fn read(&self, object: Object) -> Fact {
        let mut fact = Fact::default();
        let mut absorb = |held| _ = fact.absorb(held);
        match object {
            Object::Any => self.memory.values().for_each(&mut absorb),
            _ => [object, Object::Any].iter().filter_map(|it| self.memory.get(it)).for_each(absorb),
        }
        fact
    }

    fn of_all(&self, function: FunctionId, values: &[Value]) -> Fact {
        let mut fact = Fact::default();
        values.iter().for_each(|&value| _ = fact.absorb(&self.functions[function].values[value]));
        fact
    }

    fn sweep(&mut self, id: FunctionId, flow: &Flow) {
        let function = &self.module.functions[id];
        for &from in &flow.order {
            let (block, facts) = (&function.blocks[from], &self.functions[id]);
            let control = facts.control[from] | facts.calls;
            block.insts.iter().for_each(|inst| self.step(id, inst, control));
            let mut deciding = self.of_all(id, block.terminator.operands());
            deciding.freedoms = deciding.freedoms | control;
            let taken = Fact::from(deciding.freedoms.compounded());
            for edge in block.terminator.edges() {
                for (&argument, &param) in edge.args.iter().zip(&function.blocks[edge.to].params) {
                    self.add(id, param, &self.of_all(id, &[argument]));
                    self.add(id, param, &taken);
                }
            }
            match block.terminator {
                Terminator::Return(_) => {
                    self.has_grown |= self.functions[id].result.absorb(&deciding)
                }
                Terminator::Branch(condition, _) => {
                    let freedoms = self.functions[id].values[condition].freedoms.compounded();
                    let decided =
                        (freedoms != Freedoms::default()).then(|| decided_by(function, flow, from));
                    for block in decided.into_iter().flatten() {
                        let control = &mut self.functions[id].control[block];
                        self.has_grown |=
                            std::mem::replace(control, *control | freedoms) != *control;
                    }
                }
                Terminator::Jump(_) | Terminator::Unreachable => {}
            }
        }
    }

    fn step(&mut self, id: FunctionId, inst: &Inst, control: Freedoms) {
        let (function, effects) = (&self.module.functions[id], inst.op.effects());
        let mut fact = self.of_all(id, &inst.op.operands());
        fact.freedoms = self.computed(id, inst, fact.freedoms) | control;
        match &inst.op {
            Op::Call(callee, arguments) => {
                for (&argument, &param) in
                    arguments.iter().zip(self.module.functions[*callee].params())
                {
                    self.add(*callee, param, &self.of_all(id, &[argument]));
                }
                let calls = &mut self.functions[*callee].calls;
                self.has_grown |= std::mem::replace(calls, *calls | control) != *calls;
                fact = self.functions[*callee].result.clone();
            }
            Op::Cast(Cast::IntToPtr | Cast::SharedToPtr, _) => fact.targets.push(Object::Any),
            Op::Store { values, .. } => fact.targets = self.of_all(id, values).targets,
            _ if !effects.accesses.is_empty() => fact.targets.clear(),
            _ => {}
        }
        for pointer in effects.reads() {
            for object in self.functions[id].values[pointer].targets.clone() {
                fact.absorb(&self.read(object));
            }
        }
        if effects.prints {
            self.write(Object::Printed, &fact.freedoms.into());
        }
        for pointer in effects.writes() {
            for object in self.functions[id].values[pointer].targets.clone() {
                let freedoms = fact.freedoms | self.left_in(object, function, inst, &fact);
                self.write(object, &Fact { freedoms, ..fact.clone() });
            }
        }
        if let Op::Atomic { .. } = inst.op {
            fact.freedoms = fact.freedoms | Freedoms::of(Freedom::AtomicOrder);
        }
        let plain = Fact::from(fact.freedoms);
        for &result in &inst.results {
            self.add(
                id,
                result,
                if function.type_of(result) == Type::Ptr { &fact } else { &plain },
            );
        }
    }

    /// The freedoms of an instruction's results, given those of its operands.
    fn computed(&self, id: FunctionId, inst: &Inst, operands: Freedoms) -> Freedoms {
        use Freedom::*;
        let function = &self.module.functions[id];
        let is_float = |value: &Value| function.type_of(*value).is_float();
        let is_address = |value| self.functions[id].addresses.contains(value);
        let mut all = match inst.op {
            // The distance between two pointers does not depend on where their object is.
            Op::Binary(BinaryOp::Sub | BinaryOp::SSub, a, b) if is_address(a) && is_address(b) => {
                operands.without(Addresses).compounded()
            }
            Op::Store { .. }
            | Op::Copy { .. }
            | Op::Cast(Cast::Bits, _)
            | Op::Math(MathFn::WithinUlps, _) => operands,
            _ => operands.compounded(),
        };
        let mut add = |freedom| all = all | Freedoms::of(freedom);
        if is_arithmetic(&inst.op, function) {
            add(if self.leeway.relaxes_math { Accuracy } else { SpecialValues });
        }
        let float = inst.results.iter().copied().find(is_float).map(|it| function.type_of(it));
        match float.map(|ty| error_of(&inst.op, ty, function, self.module.target.language())) {
            None | Some(Error::None) => {}
            Some(Error::Unrounded | Error::Ulps(_) | Error::Absolute(_)) => add(Rounding),
            Some(Error::Unbounded) => add(Accuracy),
        }
        match &inst.op {
            Op::Cast(Cast::PtrToInt | Cast::PtrToShared, _) => add(Addresses),
            Op::Collective { op: Collective::ActiveMask, .. } => add(ActiveThreads),
            Op::Collective { op: Collective::Mma(_), .. } | Op::Math(MathFn::LGammaSign, _) => {
                add(Accuracy)
            }
            Op::ImageRead { coordinates: given, .. } | Op::ImageWrite { channels: given, .. }
                if given.iter().any(is_float) =>
            {
                add(Images)
            }
            Op::TextureRead(_) => add(Images),
            Op::Printf { arguments, .. } => {
                for &argument in arguments.iter().flatten() {
                    match function.values[argument] {
                        data if data.ty.is_float() => add(SpecialValues),
                        data if data.ty == Type::Ptr
                            && !matches!(data.origin, Origin::Global(_)) =>
                        {
                            add(Addresses)
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        all
    }

    /// What a write adds to the freedoms of the object, beside those of the value.
    fn left_in(
        &mut self,
        object: Object,
        function: &Function,
        inst: &Inst,
        value: &Fact,
    ) -> Freedoms {
        let is_shared = !matches!(object, Object::Slot(..));
        let is_in_order = match inst.op {
            Op::Atomic { op, .. } => {
                let update = commuting_update(op);
                let common = self.updates.entry(object).or_insert(update);
                *common = common.filter(|_| *common == update);
                common.is_none()
            }
            _ => self.has_locks && is_shared,
        };
        let stores_pointer = matches!(object, Object::Buffer(_))
            && (!value.targets.is_empty()
                || matches!(&inst.op, Op::Store { values, .. } if function.type_of(values[0]) == Type::Ptr));
        let left = [(is_in_order, Freedom::AtomicOrder), (stores_pointer, Freedom::Addresses)];
        left.into_iter()
            .filter(|it| it.0)
            .fold(Freedoms::default(), |all, it| all | Freedoms::of(it.1))
    }
}

/// The operation, if any number of such updates leave one value in any order.
fn commuting_update(op: AtomicOp) -> Option<BinaryOp> {
    use BinaryOp::*;
    match op {
        AtomicOp::Update(Add | Sub) => Some(Add),
        AtomicOp::Update(op @ (And | Or | Xor | UMin | UMax | SMin | SMax)) => Some(op),
        _ => None,
    }
}

/// The blocks between the branch that ends `from` and the one at which all its paths meet again.
fn decided_by(function: &Function, flow: &Flow, from: BlockId) -> Vec<BlockId> {
    let successors = |block: BlockId| {
        function.blocks[block].terminator.edges().iter().map(|edge| flow.position[edge.to])
    };
    let mut frontier: BTreeSet<usize> = successors(from).collect();
    let (mut seen, mut decided, mut has_returned) = (frontier.clone(), Vec::new(), false);
    while (frontier.len() > 1 || has_returned)
        && let Some(position) = frontier.pop_first()
    {
        let block = flow.order[position];
        decided.push(block);
        has_returned |= match &function.blocks[block] {
            kp_ir::Block { terminator: Terminator::Return(_), .. } => true,
            block => block.insts.iter().any(|inst| matches!(inst.op, Op::Exit)),
        };
        frontier.extend(successors(block).filter(|&next| seen.insert(next)));
    }
    decided
}
