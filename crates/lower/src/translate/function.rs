//! Translates one function, instruction by instruction. Each LLVM value becomes its scalars.

use std::rc::Rc;

use kp_build::{Body, Builder, UNPLACED};
use kp_ir::{BlockId, Op, Origin, SecondaryMap, Slot, SlotId, Type, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::components::Components;
use super::{Failure, Role, Unit, malformed, unsupported};
use crate::Error;
use crate::debug::shape_of_layout;
use crate::llvm::{self, Expr, Instruction, Kind, Local, NodeId, Operand, Operation, Ty};

/// A value that LLVM keeps in one register has at most this many scalars.
const MAX_SCALARS: u64 = 1 << 16;

pub(super) struct Translator<'f, 'm, 't> {
    pub unit: &'f mut Unit<'m, 't>,
    pub source: &'f llvm::Function<'t>,
    pub role: Role,
    pub callee_role: Role,
    pub builder: Builder,
    pub values: Vec<Option<Values>>,
    /// How often each value is an operand.
    pub uses: Vec<u32>,
    pub blocks: FxHashMap<Local, (&'f llvm::Block<'t>, BlockId)>,
    pub slot_types: SecondaryMap<SlotId, Option<Ty>>,
    pub components: Components,
    /// The instructions being translated compute a precondition.
    pub in_precondition: bool,
}

/// Refuses a type that would flood the function with scalars.
pub(super) fn check_size(ty: &Ty) -> Result<&Ty, Error> {
    if ty.scalar_count() <= MAX_SCALARS {
        return Ok(ty);
    }
    Err(Error::TooLarge(format!("a value passed as a whole has more than {MAX_SCALARS} scalars")))
}

impl<'f, 'm, 't> Translator<'f, 'm, 't> {
    pub fn new(
        unit: &'f mut Unit<'m, 't>,
        symbol: &str,
        source: &'f llvm::Function<'t>,
        role: Role,
    ) -> Result<Self, Error> {
        let description = source.attachment("dbg");
        let name = description.and_then(|id| unit.types.qualified_name(unit.source.node(id)));
        let loc = match role {
            Role::Entry => unit.places.of_kernel(unit.source, description),
            _ => description.map_or(UNPLACED, |id| unit.places.of(unit.source, id)),
        };
        let serves_library =
            role == Role::LibraryCallee || role == Role::Entry && unit.places.is_in_library(loc);
        source.parameters.iter().try_for_each(|parameter| check_size(&parameter.ty).map(drop))?;
        let results = check_size(&source.result)?.scalars().to_vec();
        let name = name.unwrap_or_else(|| symbol.to_owned());
        let builder = Builder::new(name, results, loc, unit.options.target.pointer_bits);
        let mut uses = vec![0; source.local_count];
        for instruction in source.blocks.iter().flat_map(|block| &block.instructions) {
            let operands = instruction.operation.operands.iter();
            operands.filter_map(Operand::local).for_each(|local| uses[local] += 1);
        }
        Ok(Self {
            unit,
            source,
            role,
            callee_role: if serves_library { Role::LibraryCallee } else { Role::Callee },
            builder,
            values: vec![None; source.local_count],
            components: Components::of(source, &uses),
            uses,
            blocks: FxHashMap::default(),
            slot_types: SecondaryMap::new(),
            in_precondition: false,
        })
    }

    /// Gives a function that is called, and not launched, its parameters.
    pub fn receive_arguments(&mut self) {
        let entry = self.builder.block;
        for parameter in &self.source.parameters {
            let scalars = parameter.ty.scalars().into_iter();
            let mut values: Values = scalars.map(|ty| self.builder.new_param(entry, ty)).collect();
            if let (Some(ty), [from]) = (&parameter.by_value, &mut values[..]) {
                let (to, bytes) = (self.slot(ty, 1), self.builder.constant(Type::I64, ty.size()));
                // The copy is the caller's doing, so it gets the place of the call.
                self.builder.loc = UNPLACED;
                self.builder.effect(Op::Copy { to, from: *from, bytes, align: 1 });
                *from = to;
            }
            self.values[parameter.local] = Some(values);
        }
    }

    pub fn body(mut self) -> Result<Body, Error> {
        self.builder.loc = self.builder.function.loc;
        self.create_blocks()?;
        for block in &self.source.blocks {
            self.builder.block = self.blocks[&block.label].1;
            for instruction in &block.instructions {
                if let Some(place) = instruction.place {
                    let loc = self.unit.places.of(self.unit.source, place);
                    self.builder.loc = if loc == UNPLACED { self.builder.loc } else { loc };
                }
                match self.instruction(block, instruction) {
                    Ok(()) => {}
                    Err(Failure::Fatal(error)) => return Err(error),
                    Err(Failure::Unsupported(reason)) => self.give_up(instruction, reason.0)?,
                }
            }
        }
        Ok(self.builder.finish())
    }

    fn give_up(&mut self, instruction: &Instruction, what: String) -> Result<(), Error> {
        let Operation { kind, operands } = &instruction.operation;
        let (mut types, has_effects) = match kind {
            Kind::Call(ty) | Kind::Assembly(ty, _) | Kind::Load(ty, _) => (ty.scalars(), true),
            Kind::Convert(_, ty) => (check_size(ty)?.scalars(), false),
            Kind::Compare(_) => (smallvec![Type::I1; operands[0].ty.lane_count()], false),
            Kind::Arithmetic { .. } => (operands[0].ty.scalars(), false),
            Kind::AtomicUpdate(..) | Kind::CompareExchange(_) => (operands[1].ty.scalars(), true),
            _ => (smallvec![], true),
        };
        if let Kind::CompareExchange(_) = kind {
            types.push(Type::I1);
        }
        let results = self.builder.unmodelled(what, has_effects, &types);
        instruction.result.into_iter().for_each(|local| self.values[local] = Some(results.clone()));
        Ok(())
    }

    fn instruction(
        &mut self,
        block: &'f llvm::Block<'t>,
        instruction: &'f Instruction<'t>,
    ) -> Result<(), Failure> {
        let operands = &instruction.operation.operands[..];
        let results = match &instruction.operation.kind {
            Kind::Phi(..) => return Ok(()),
            Kind::Return | Kind::Branch(_) | Kind::Switch(_) | Kind::Unreachable => {
                return self.terminator(block, &instruction.operation);
            }
            Kind::Describe(variable) => return self.describe(&operands[0], *variable),
            Kind::Alloca(ty) => {
                let align = instruction.align.map_or(1, u64::from);
                smallvec![self.alloca(ty, operands.first(), align)]
            }
            Kind::Load(ty, atomicity) => self.load(instruction, check_size(ty)?, *atomicity)?,
            Kind::Store(atomicity) => self.store(instruction, *atomicity)?,
            Kind::AtomicUpdate(update, atomicity) => self.update(update, *atomicity, operands)?,
            Kind::CompareExchange(atomicity) => self.compare_exchange(*atomicity, operands)?,
            Kind::Fence(atomicity) => self.fence(*atomicity)?,
            Kind::Call(result) => self.call(check_size(result)?, instruction)?,
            Kind::Assembly(result, assembly) => {
                let (arguments, results) =
                    (self.operands(operands)?, check_size(result)?.scalars());
                let signals = self.may_signal();
                crate::ptx::expand(&mut self.builder, *assembly, &arguments, &results, signals)?
            }
            _ => self.pure(&instruction.operation)?,
        };
        instruction.result.into_iter().for_each(|local| self.values[local] = Some(results.clone()));
        Ok(())
    }

    fn alloca(&mut self, ty: &Ty, count: Option<&Operand>, align: u64) -> Value {
        match count.map(Operand::bits) {
            None => self.slot(ty, align),
            Some(Some(count)) => self.slot(&Ty::Array(count, Rc::new(ty.clone())), align),
            Some(None) => {
                self.builder.unmodelled("an array of variable length".into(), true, &[Type::Ptr])[0]
            }
        }
    }

    /// The address of a new private variable.
    pub fn slot(&mut self, ty: &Ty, align: u64) -> Value {
        let slot = Slot {
            name: "a temporary".into(),
            size: ty.size(),
            align: align.max(ty.align()),
            shape: shape_of_layout(ty),
            loc: self.builder.loc,
        };
        let id = self.builder.new_slot(slot, ty.layout().map(Rc::new));
        self.slot_types[id] = Some(ty.clone());
        self.builder.fixed(Type::Ptr, Origin::Slot(id))
    }

    fn describe(&mut self, address: &Operand<'t>, variable: NodeId) -> Result<(), Failure> {
        let known = address.local().and_then(|local| self.values[local].as_ref()?.first());
        if let Some(Origin::Slot(slot)) = known.map(|&address| self.builder.origin(address)) {
            let node = self.unit.source.node(variable);
            let slot = &mut self.builder.function.slots[slot];
            slot.name = node.text("name").unwrap_or_else(|| slot.name.clone());
            slot.shape = self.unit.types.shape(node.link("type"));
            slot.loc = self.builder.loc;
        }
        Ok(())
    }

    pub fn operands(&mut self, operands: &[Operand<'t>]) -> Result<Vec<Values>, Failure> {
        operands.iter().map(|operand| self.operand(operand)).collect()
    }

    /// An operand that is one scalar.
    pub fn single(&mut self, operand: &Operand<'t>) -> Result<Value, Failure> {
        match self.operand(operand)?[..] {
            [value] => Ok(value),
            _ => unsupported("a vector or wide integer in place of a scalar"),
        }
    }

    pub fn operand(&mut self, operand: &Operand<'t>) -> Result<Values, Failure> {
        let ty = check_size(&operand.ty)?;
        let builder = &mut self.builder;
        let values: Values = match &operand.expr {
            _ if *ty == Ty::Void => Values::new(),
            // Clang prints each value before its uses, except those in a phi.
            Expr::Local(local) => {
                self.values[*local].clone().ok_or_else(|| malformed("a use before a definition"))?
            }
            Expr::Global(symbol) => {
                let origin = self.unit.address_of(symbol)?;
                smallvec![builder.fixed(Type::Ptr, origin)]
            }
            Expr::Bits(bits) => {
                let words = [*bits as u64 & ty.bit_mask(), (bits >> 64) as u64];
                ty.scalars().into_iter().zip(words).map(|(ty, x)| builder.constant(ty, x)).collect()
            }
            Expr::Zero => ty.scalars().into_iter().map(|ty| builder.constant(ty, 0)).collect(),
            Expr::Undefined => ty.scalars().into_iter().map(|ty| self.undefined(ty)).collect(),
            Expr::Aggregate(members) => self.operands(members)?.into_iter().flatten().collect(),
            Expr::Bytes(text) => {
                let bytes = llvm::unescape(text).into_iter();
                bytes.map(|byte| builder.constant(Type::I8, byte.into())).collect()
            }
            Expr::Splat(lane) => Values::from_elem(self.single(lane)?, ty.lane_count()),
            Expr::Computed(operation) => self.pure(operation)?,
        };
        if values.len() as u64 != ty.scalar_count() {
            return Err(malformed("an operand that does not have its type").into());
        }
        Ok(values)
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.builder.value(Op::Uninitialized("a temporary".into()), ty)
    }
}
