//! Loads, stores, atomic operations and fences.

use std::ops::Range;

use kp_build::align_at;
use kp_ir::{AtomicOp, BinaryOp, Comparison, MathFn, Op, Order, Scope, Type, Value, Values};
use smallvec::smallvec;

use super::components::{LaneSet, Lanes};
use super::function::Translator;
use super::{Failure, unsupported};
use crate::llvm::{Atomicity, Field, Instruction, Kind, Operand, Operation, Ty};

/// How a value lies in memory. An integer of odd width is a row of bytes.
fn stored_fields(ty: &Ty) -> Result<Vec<Field>, Failure> {
    match *ty {
        Ty::Int(bits @ ..64) if bits < 8 || !bits.is_power_of_two() => {
            Ok((0..bits.div_ceil(8).into()).map(|offset| Field { offset, ty: Type::I8 }).collect())
        }
        Ty::Vector(..) if ty.bit_mask() == 1 => unsupported("a vector of bits in memory"),
        _ => Ok(ty.fields()),
    }
}

fn ordering(atomicity: Atomicity) -> Result<(Scope, Order), Failure> {
    let scope = match atomicity.scope {
        "" | "device" => Scope::Device,
        "block" => Scope::Group,
        other => return unsupported(format!("the atomic scope `{other}`")),
    };
    Ok((scope, order_named(atomicity.order)))
}

fn order_named(name: &str) -> Order {
    match name {
        "unordered" | "monotonic" => Order::Relaxed,
        "acquire" => Order::Acquire,
        "release" => Order::Release,
        "acq_rel" => Order::AcquireRelease,
        _ => Order::Sequential,
    }
}

impl<'t> Translator<'_, '_, 't> {
    /// The ranges of wanted fields that one access each can cover.
    fn runs(&self, fields: &[Field], lanes: Option<LaneSet>) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for at in (0..fields.len()).filter(|&at| lanes.is_none_or(|lanes| lanes >> at & 1 != 0)) {
            let follows = |before: Field| {
                let end = before.offset + self.builder.size_of(before.ty);
                before.ty == fields[at].ty && end == fields[at].offset
            };
            match runs.last_mut() {
                Some(run) if run.end == at && follows(fields[at - 1]) => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs
    }

    pub fn load(
        &mut self,
        instruction: &Instruction<'t>,
        ty: &Ty,
        atomicity: Option<Atomicity>,
    ) -> Result<Values, Failure> {
        let address = &instruction.operation.operands[0];
        if let Some(atomicity) = atomicity.or(self.signal(instruction, ty)) {
            return self.atomic(AtomicOp::Load, atomicity, address, &[], ty);
        }
        let align = self.needed_alignment(instruction);
        let pointer = self.single(address)?;
        let lanes = match instruction.result.map(|local| (local, self.components.loads.get(&local)))
        {
            Some((_, Some(&Lanes::Fixed(lanes)))) => Some(lanes),
            Some((local, Some(Lanes::Indexed))) => {
                self.components.postponed.insert(local, (pointer, align));
                Some(0)
            }
            _ => None,
        };
        self.read_as(pointer, ty, align, lanes, instruction.is_volatile)
    }

    /// Lanes that are not wanted come out undefined.
    pub fn read(
        &mut self,
        pointer: Value,
        ty: &Ty,
        align: u64,
        lanes: Option<LaneSet>,
    ) -> Result<Values, Failure> {
        self.read_as(pointer, ty, align, lanes, false)
    }

    fn read_as(
        &mut self,
        pointer: Value,
        ty: &Ty,
        align: u64,
        lanes: Option<LaneSet>,
        volatile: bool,
    ) -> Result<Values, Failure> {
        let fields = stored_fields(ty)?;
        let mut loaded = vec![None; fields.len()];
        for run in self.runs(&fields, lanes) {
            let Field { offset, ty } = fields[run.start];
            let pointer = self.builder.offset(pointer, offset);
            let (align, ghost) = (align_at(align, offset) as u32, self.in_precondition);
            let types: smallvec::SmallVec<[Type; 16]> = smallvec![ty.max(Type::I8); run.len()];
            let values = self.builder.emit(Op::Load { pointer, align, ghost, volatile }, &types);
            run.zip(values)
                .for_each(|(at, value)| loaded[at] = Some(self.builder.reinterpret(value, ty)));
        }
        let lanes = loaded.into_iter().zip(&fields);
        let values: Values =
            lanes.map(|(lane, field)| lane.unwrap_or_else(|| self.undefined(field.ty))).collect();
        Ok(if let Ty::Int(_) = ty { self.builder.repack(&values, &ty.scalars()) } else { values })
    }

    pub fn store(
        &mut self,
        instruction: &Instruction<'t>,
        atomicity: Option<Atomicity>,
    ) -> Result<Values, Failure> {
        let (value, address) =
            (&instruction.operation.operands[0], &instruction.operation.operands[1]);
        if let Some(atomicity) = atomicity.or(self.signal(instruction, &value.ty)) {
            let operands = std::slice::from_ref(value);
            return self.atomic(AtomicOp::Store, atomicity, address, operands, &value.ty);
        }
        let (mut values, fields) = (self.passed(value)?, stored_fields(&value.ty)?);
        let align = self.needed_alignment(instruction);
        let pointer = self.single(address)?;
        if let Ty::Int(_) = value.ty {
            let types: Vec<Type> = fields.iter().map(|field| field.ty).collect();
            values = self.builder.repack(&values, &types);
        }
        let lanes = match value.local().and_then(|local| self.components.stores.get(&local)) {
            Some(&Lanes::Fixed(lanes)) => Some(lanes),
            Some(Lanes::Indexed) => return self.store_indexed(pointer, value, align),
            None => None,
        };
        for run in self.runs(&fields, lanes) {
            let Field { offset, ty } = fields[run.start];
            let widen = |&value| self.builder.reinterpret(value, ty.max(Type::I8));
            let values: Values = values[run].iter().map(widen).collect();
            let pointer = self.builder.offset(pointer, offset);
            self.builder.store(pointer, &values, align_at(align, offset));
        }
        Ok(Values::new())
    }

    fn lane_address(
        &mut self,
        vector: Value,
        ty: &Ty,
        index: &Operand<'t>,
    ) -> Result<Value, Failure> {
        let index = self.single(index)?;
        let index = self.builder.resize(index, Type::I64, true);
        let bytes = self.builder.binary(BinaryOp::Mul, index, ty.lane().size());
        Ok(self.builder.offset(vector, bytes))
    }

    /// Stores the one lane that `v[k] = x` replaces.
    fn store_indexed(
        &mut self,
        vector: Value,
        value: &Operand<'t>,
        align: u64,
    ) -> Result<Values, Failure> {
        let mut instructions = self.source.blocks.iter().flat_map(|block| &block.instructions);
        let Some(insert) = instructions.find(|inst| inst.result == value.local()) else {
            return unsupported("a store to a component");
        };
        let operands = &insert.operation.operands;
        let (pointer, lane) =
            (self.lane_address(vector, &value.ty, &operands[2])?, self.single(&operands[1])?);
        Ok(self.builder.store(pointer, &[lane], align_at(align, value.ty.lane().size())))
    }

    /// Loads the one lane that `v[k]` reads, if that is what the operation is.
    pub fn indexed_component(
        &mut self,
        operation: &Operation<'t>,
    ) -> Result<Option<Values>, Failure> {
        let (Kind::ExtractLane, [vector, index]) = (&operation.kind, &operation.operands[..])
        else {
            return Ok(None);
        };
        let postponed = vector.local().and_then(|local| self.components.postponed.get(&local));
        let Some(&(start, align)) = postponed else { return Ok(None) };
        let (pointer, lane) = (self.lane_address(start, &vector.ty, index)?, vector.ty.lane());
        self.read(pointer, lane, align_at(align, lane.size()), None).map(Some)
    }

    fn atomic(
        &mut self,
        op: AtomicOp,
        atomicity: Atomicity,
        address: &Operand<'t>,
        operands: &[Operand<'t>],
        ty: &Ty,
    ) -> Result<Values, Failure> {
        let (scope, order) = ordering(atomicity)?;
        let types = ty.scalars();
        if types.len() != 1 || *ty == Ty::BFloat {
            return unsupported("an atomic operation on this type");
        }
        let pointer = self.single(address)?;
        let operands = self.operands(operands)?.into_iter().flatten().collect();
        let results = if op == AtomicOp::Store { &[] } else { &types[..] };
        let on_failure = atomicity.on_failure.map(order_named);
        Ok(self
            .builder
            .emit(Op::Atomic { op, pointer, operands, scope, order, on_failure }, results))
    }

    pub fn update(
        &mut self,
        update: &str,
        atomicity: Atomicity,
        operands: &[Operand<'t>],
    ) -> Result<Values, Failure> {
        use AtomicOp::{Update, UpdateFloat};
        let op = match update {
            "xchg" => AtomicOp::Exchange,
            "add" => Update(BinaryOp::Add),
            "sub" => Update(BinaryOp::Sub),
            "and" => Update(BinaryOp::And),
            "or" => Update(BinaryOp::Or),
            "xor" => Update(BinaryOp::Xor),
            "max" => Update(BinaryOp::SMax),
            "min" => Update(BinaryOp::SMin),
            "umax" => Update(BinaryOp::UMax),
            "umin" => Update(BinaryOp::UMin),
            "fadd" => Update(BinaryOp::FAdd),
            "fsub" => Update(BinaryOp::FSub),
            "fmax" => UpdateFloat(MathFn::FMax),
            "fmin" => UpdateFloat(MathFn::FMin),
            "uinc_wrap" => AtomicOp::WrappingIncrement,
            "udec_wrap" => AtomicOp::WrappingDecrement,
            _ => return unsupported(format!("the atomic operation `{update}`")),
        };
        self.atomic(op, atomicity, &operands[0], &operands[1..], &operands[1].ty)
    }

    pub fn compare_exchange(
        &mut self,
        atomicity: Atomicity,
        operands: &[Operand<'t>],
    ) -> Result<Values, Failure> {
        let (op, ty) = (AtomicOp::CompareExchange, &operands[1].ty);
        let old = self.atomic(op, atomicity, &operands[0], &operands[1..], ty)?[0];
        let expected = self.single(&operands[1])?;
        Ok(smallvec![old, self.builder.compare(Comparison::Eq, old, expected)])
    }

    pub fn fence(&mut self, atomicity: Atomicity) -> Result<Values, Failure> {
        let (scope, order) = ordering(atomicity)?;
        let flags = self.builder.all_memory();
        Ok(self.builder.effect(Op::Fence { scope, order, flags }))
    }

    /// The blocks of CUB's own kernels signal to each other by volatile accesses, and by those that pass
    /// by the L1 cache. Its users cannot change that, so there they count as relaxed atomic ones.
    pub fn may_signal(&self) -> bool {
        self.callee_role == super::Role::LibraryCallee && self.builder.loc == kp_build::UNPLACED
    }

    fn signal(&self, instruction: &Instruction, ty: &Ty) -> Option<Atomicity<'static>> {
        let is_signal =
            instruction.is_volatile && matches!(ty, Ty::Int(32 | 64)) && self.may_signal();
        is_signal.then_some(Atomicity { scope: "", order: "monotonic", on_failure: None })
    }

    /// A type may ask for more than an access of CUDA or HIP needs. OpenCL's wide vectors need it all.
    fn needed_alignment(&self, instruction: &Instruction) -> u64 {
        let is_opencl = self.unit.options.target.language() == kp_ir::Language::OpenCl;
        instruction
            .align
            .unwrap_or(1)
            .min(if is_opencl { u32::MAX } else { super::call::WIDEST_ACCESS })
            .into()
    }
}
