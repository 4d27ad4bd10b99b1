//! Appends instructions to a function, folding them on the way.

mod fold;
mod lanes;

use std::rc::Rc;

use kp_ir::{
    BinaryOp, Block, BlockId, Cast, Comparison, Edge, Function, Inst, Loc, MathFn, Op, Origin,
    PrimaryMap, Query, SecondaryMap, Slot, SlotId, Terminator, Type, UnaryOp, Value, ValueData,
    Values, eval,
};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::body::Steps;
use crate::{Body, Layout, Member};

/// A value, or a number that takes the type of the operand beside it.
pub trait Operand: Copy {
    fn value(self, builder: &mut Builder, ty: Type) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Builder, _: Type) -> Value {
        self
    }
}

impl Operand for u64 {
    fn value(self, builder: &mut Builder, ty: Type) -> Value {
        builder.constant(ty, self)
    }
}

impl Operand for f64 {
    fn value(self, builder: &mut Builder, ty: Type) -> Value {
        builder.constant(ty, eval::float_bits(ty, self))
    }
}

/// What a fold may look through.
#[derive(Clone, Copy)]
enum Definition {
    Cast(Cast, Value),
    Offset(Value, u64),
    Step(Value),
    /// It stands for what lies behind this pointer, which was left there.
    InPlace(Value),
}

pub struct Builder {
    pub function: Function,
    layouts: SecondaryMap<SlotId, Option<Rc<Layout>>>,
    steps: Steps,
    pub pointer_bits: u32,
    /// Where instructions go, and the place that they get.
    pub block: BlockId,
    pub loc: Loc,
    shared: FxHashMap<ValueData, Value>,
    definitions: SecondaryMap<Value, Option<Definition>>,
}

impl Builder {
    /// Starts in the entry block.
    pub fn new(name: String, results: Vec<Type>, loc: Loc, pointer_bits: u32) -> Self {
        let function = Function {
            name,
            results,
            values: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            variable_names: Vec::new(),
            loc,
        };
        let body = Body { function, layouts: SecondaryMap::new(), steps: Steps::new() };
        let mut builder = Self::over(body, pointer_bits);
        builder.new_block(&[]);
        builder
    }

    pub(crate) fn over(Body { function, layouts, steps }: Body, pointer_bits: u32) -> Self {
        Self {
            block: function.entry(),
            loc: function.loc,
            function,
            layouts,
            steps,
            pointer_bits,
            shared: FxHashMap::default(),
            definitions: SecondaryMap::new(),
        }
    }

    pub fn finish(self) -> Body {
        Body { function: self.function, layouts: self.layouts, steps: self.steps }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    pub fn known(&self, value: Value) -> Option<u64> {
        self.function.constant(value)
    }

    pub fn origin(&self, value: Value) -> Origin {
        self.function.values[value].origin
    }

    /// A constant or an address.
    pub fn fixed(&mut self, ty: Type, origin: Origin) -> Value {
        let data = ValueData { ty, origin };
        *self.shared.entry(data).or_insert_with(|| self.function.values.push(data))
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.fixed(ty, Origin::Constant(bits & ty.mask()))
    }

    pub fn new_slot(&mut self, slot: Slot, layout: Option<Rc<Layout>>) -> SlotId {
        let id = self.function.slots.push(slot);
        self.layouts[id] = layout;
        id
    }

    pub fn new_block(&mut self, params: &[Type]) -> BlockId {
        let (terminator, loc) = (Terminator::Unreachable, self.loc);
        let empty = Block { params: Vec::new(), insts: Vec::new(), terminator, loc };
        let block = self.function.blocks.push(empty);
        params.iter().for_each(|&ty| _ = self.new_param(block, ty));
        block
    }

    pub fn new_param(&mut self, block: BlockId, ty: Type) -> Value {
        let value = self.function.values.push(ValueData { ty, origin: Origin::Param });
        self.function.blocks[block].params.push(value);
        value
    }

    /// Continues in `block`, and returns its parameters.
    pub fn enter(&mut self, block: BlockId) -> Values {
        self.block = block;
        Values::from_slice(&self.function.blocks[block].params)
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        let block = &mut self.function.blocks[self.block];
        (block.terminator, block.loc) = (terminator, self.loc);
    }

    pub fn jump(&mut self, to: BlockId, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge { to, args: args.to_vec() }));
    }

    /// Leaves by `edge` if the condition holds, and else continues in a new block.
    pub fn leave_if(&mut self, condition: Value, edge: Edge) {
        let rest = self.new_block(&[]);
        self.terminate(Terminator::Branch(condition, [edge, Edge { to: rest, args: Vec::new() }]));
        self.block = rest;
    }

    /// Emits code that runs only if the condition holds. If not, the results are `otherwise`.
    pub fn when(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        then: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let types: Vec<Type> = otherwise.iter().map(|&value| self.type_of(value)).collect();
        let (inside, after) = (self.new_block(&[]), self.new_block(&types));
        let edges =
            [Edge { to: inside, args: Vec::new() }, Edge { to: after, args: otherwise.to_vec() }];
        self.terminate(Terminator::Branch(condition, edges));
        self.block = inside;
        let results = then(self);
        self.jump(after, &results);
        self.enter(after)
    }

    pub fn emit(&mut self, op: Op, types: &[Type]) -> Values {
        match (op, types) {
            (Op::Offset(pointer, bytes), _) => smallvec![self.offset(pointer, bytes)],
            (Op::Cast(cast, value), &[ty]) => smallvec![self.cast(cast, value, ty)],
            (op, []) if self.has_no_effect(&op) => Values::new(),
            // Clang copies and fills several members at once, from the start of the first.
            (mut op @ (Op::Copy { bytes, .. } | Op::Fill { bytes, .. }), _)
                if self.known(bytes).is_some() =>
            {
                op.map_operands(|operand| self.unbounded(operand));
                self.push(op, types)
            }
            (op, &[ty]) => match self.fold(&op, ty) {
                Some(value) => smallvec![value],
                None => self.push(op, types),
            },
            (op, _) => self.push(op, types),
        }
    }

    pub fn value(&mut self, op: Op, ty: Type) -> Value {
        self.emit(op, &[ty])[0]
    }

    /// Emits an instruction that has no result.
    pub fn effect(&mut self, op: Op) -> Values {
        self.emit(op, &[])
    }

    fn push(&mut self, op: Op, types: &[Type]) -> Values {
        let define = |&ty| self.function.values.push(ValueData { ty, origin: Origin::Result });
        let results: Values = types.iter().map(define).collect();
        let inst = Inst { op, results: results.clone(), loc: self.loc };
        self.function.blocks[self.block].insts.push(inst);
        results
    }

    /// An integer in another width.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let extends_sign = signed && to.bits() > self.type_of(value).bits();
        self.cast(if extends_sign { Cast::Signed } else { Cast::Unsigned }, value, to)
    }

    /// The bits of a scalar as one of another type, cut off or extended with zeros.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        let integer = |ty: Type| Type::integer(ty.bits().into());
        let from = self.type_of(value);
        if from == to {
            return value;
        }
        let (out, back) = match (from, to) {
            (Type::Ptr, _) => (Cast::PtrToInt, Cast::Bits),
            (_, Type::Ptr) => (Cast::Bits, Cast::IntToPtr),
            _ => (Cast::Bits, Cast::Bits),
        };
        let bits = self.cast(out, value, integer(from));
        let resized = self.resize(bits, integer(to), false);
        self.cast(back, resized, to)
    }

    pub fn offset(&mut self, pointer: Value, bytes: impl Operand) -> Value {
        let bytes = bytes.value(self, Type::I64);
        let Some(distance) = self.known(bytes) else {
            return self.push(Op::Offset(pointer, bytes), &[Type::Ptr])[0];
        };
        let (base, start) = self.base_of(pointer);
        let distance = start.wrapping_add(distance);
        if distance == 0 {
            return base;
        }
        let bytes = self.constant(Type::I64, distance);
        let result = self.push(Op::Offset(base, bytes), &[Type::Ptr])[0];
        self.definitions[result] = Some(Definition::Offset(base, distance));
        result
    }

    /// The pointer to a member of the struct at `pointer`.
    pub fn step(&mut self, pointer: Value, member: impl Into<Rc<Member>>) -> Value {
        let member = member.into();
        let bytes = self.constant(Type::I64, member.offset);
        let result = self.push(Op::Offset(pointer, bytes), &[Type::Ptr])[0];
        (self.definitions[result], self.steps[result]) =
            (Some(Definition::Step(pointer)), Some(member));
        result
    }

    /// The same address, but free to leave the member that it is the start of.
    fn unbounded(&mut self, pointer: Value) -> Value {
        match (self.definitions[pointer], self.steps[pointer].as_deref()) {
            (Some(Definition::Step(base)), Some(member)) if member.bound.is_some() => {
                self.step(base, Member { bound: None, ..member.clone() })
            }
            _ => pointer,
        }
    }

    /// A pointer as another and a constant distance from it.
    pub fn base_of(&self, pointer: Value) -> (Value, u64) {
        match self.definitions[pointer] {
            Some(Definition::Offset(base, distance)) => (base, distance),
            _ => (pointer, 0),
        }
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.value(Op::Unary(op, a), self.type_of(a))
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: impl Operand) -> Value {
        let ty = self.type_of(a);
        let b = b.value(self, ty);
        self.value(Op::Binary(op, a, b), ty)
    }

    /// As [`Self::binary`], where the left operand is the number.
    pub fn binary_from(&mut self, op: BinaryOp, a: impl Operand, b: Value) -> Value {
        let a = a.value(self, self.type_of(b));
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Comparison, a: Value, b: impl Operand) -> Value {
        let b = b.value(self, self.type_of(a));
        self.value(Op::Compare(op, a, b), Type::I1)
    }

    /// Whether an integer or pointer is other than zero.
    pub fn truth(&mut self, value: Value) -> Value {
        if self.type_of(value) == Type::I1 { value } else { self.compare(Comparison::Ne, value, 0) }
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.binary(BinaryOp::Xor, value, u64::MAX)
    }

    pub fn select(&mut self, condition: Value, a: impl Operand, b: Value) -> Value {
        let ty = self.type_of(b);
        let a = a.value(self, ty);
        self.value(Op::Select(condition, a, b), ty)
    }

    pub fn math(&mut self, function: MathFn, operands: &[Value]) -> Value {
        let ty = function.result_type(self.type_of(operands[0]));
        self.value(Op::Math(function, operands.into()), ty)
    }

    pub fn query(&mut self, query: Query, dimension: u8) -> Value {
        self.value(Op::Query(query, dimension), Type::I64)
    }

    pub fn size_of(&self, ty: Type) -> u64 {
        ty.size(self.pointer_bits)
    }

    pub fn load(&mut self, pointer: Value, ty: Type, count: usize, align: u64) -> Values {
        let types: smallvec::SmallVec<[Type; 16]> = smallvec![ty; count];
        self.emit(Op::Load { pointer, align: align as u32, ghost: false, volatile: false }, &types)
    }

    /// The pointer through which the current block has loaded `value` alone, if it has.
    pub fn source_of(&self, value: Value) -> Option<Value> {
        let mut insts = self.function.blocks[self.block].insts.iter().rev();
        let inst = insts.find(|inst| inst.results[..] == [value])?;
        if let Op::Load { pointer, .. } = inst.op { Some(pointer) } else { None }
    }

    /// As [`Self::source_of`], for an operand that an instruction works on where it lies. Neither the
    /// load is an access, nor a store that puts the value back.
    pub fn leave_in_place(&mut self, value: Value) -> Option<Value> {
        let pointer = self.source_of(value)?;
        let mut insts = self.function.blocks[self.block].insts.iter_mut().rev();
        insts.find(|inst| inst.results[..] == [value])?.op =
            Op::Load { pointer, align: 1, ghost: true, volatile: false };
        self.definitions[value] = Some(Definition::InPlace(pointer));
        Some(pointer)
    }

    pub fn store(&mut self, pointer: Value, values: &[Value], align: u64) -> Values {
        if let &[value] = values
            && let Some(Definition::InPlace(place)) = self.definitions[value]
            && self.base_of(place) == self.base_of(pointer)
        {
            return Values::new();
        }
        self.effect(Op::Store { pointer, values: values.into(), align: align as u32 })
    }

    /// The flags of a barrier or fence that concerns all memory.
    pub fn all_memory(&mut self) -> Value {
        self.constant(Type::I32, kp_ir::FENCE_ALL)
    }

    pub fn unmodelled(&mut self, what: String, has_effects: bool, types: &[Type]) -> Values {
        self.emit(Op::Unmodelled { what, has_effects }, types)
    }
}

/// The alignment of an address that lies `offset` bytes after one aligned to `align`.
pub fn align_at(align: u64, offset: u64) -> u64 {
    1 << (align | offset).trailing_zeros().min(31)
}
