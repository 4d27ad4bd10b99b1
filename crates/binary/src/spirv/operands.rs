//! Matches the words of a SPIR-V instruction with the operands that the grammar gives it.

use rspirv::dr::Operand;
use rspirv::grammar::{self, ExtInstOp, InstructionTable};
use rspirv::grammar::{LogicalOperand, OperandKind as Kind, OperandQuantifier as Quantifier};
use rspirv::spirv::{self, Op};

use super::ids::{Expected, Ids};
use super::{Instruction, VENDOR_RANGE, grammar_of};
use crate::audit::{Audit, fault};

/// Why the rest of an instruction cannot be read.
enum Stop {
    TooFewWords,
    TooManyWords,
    Unterminated,
    NoSuchValue(Kind, u32),
    /// The rest is in a form that the grammar does not give.
    Unreadable,
}

struct Walk<'a, 'w, 'f> {
    instruction: Instruction<'a>,
    /// The index of the next operand word.
    next: usize,
    ids: &'w mut Ids<'a>,
    audit: &'w mut Audit<'f>,
}

pub fn check<'a>(
    instruction: Instruction<'a>,
    operands: &[LogicalOperand],
    ids: &mut Ids<'a>,
    audit: &mut Audit<'_>,
) {
    let mut walk = Walk { instruction, next: 0, ids, audit };
    let result = walk.all_operands(operands);
    let mut refuse = |problem: std::fmt::Arguments<'_>| {
        fault!(audit, SpirvOperands, instruction.place(), "{instruction} {problem}");
    };
    match result {
        Err(Stop::TooManyWords) => refuse(format_args!("has more words than its operands take")),
        Err(Stop::TooFewWords) => refuse(format_args!("lacks an operand")),
        Err(Stop::Unterminated) => refuse(format_args!("has a string with no end")),
        Err(Stop::NoSuchValue(kind, value)) => {
            refuse(format_args!("has {value} for its {kind:?}, which does not exist"))
        }
        Ok(()) | Err(Stop::Unreadable) => {}
    }
}

/// The grammar of the set that `import` names. Compilers stray from those of the debug sets.
fn extended_set(import: Instruction<'_>) -> Option<&'static InstructionTable<ExtInstOp>> {
    let operands = import.operands.get(..5).unwrap_or(import.operands);
    match (Instruction { operands, ..import }).string(1)?.0 {
        b"OpenCL.std" => Some(&grammar::OPENCL_STD_100_INSTRUCTION_TABLE),
        b"GLSL.std.450" => Some(&grammar::GLSL_STD_450_INSTRUCTION_TABLE),
        _ => None,
    }
}

/// What the id in operand word `index` of `op` must be.
fn expected(op: Op, index: usize) -> Expected {
    match (op, index) {
        (Op::Branch, 0) | (Op::BranchConditional, 1 | 2) | (Op::Switch, 1..) => {
            Expected::Made(Op::Label)
        }
        (Op::SelectionMerge, 0) | (Op::LoopMerge, 0 | 1) => Expected::Made(Op::Label),
        (Op::Phi, _) if index % 2 == 1 => Expected::Made(Op::Label),
        (Op::FunctionCall, 2) => Expected::Made(Op::Function),
        (Op::Function, 3) => Expected::Made(Op::TypeFunction),
        (Op::ExtInst, 2) => Expected::Made(Op::ExtInstImport),
        (Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray, 1) => {
            Expected::Type
        }
        (Op::TypePointer, 2) | (Op::TypeStruct | Op::TypeFunction, 1..) => Expected::Type,
        _ => Expected::Anything,
    }
}

impl Walk<'_, '_, '_> {
    fn left(&self) -> usize {
        self.instruction.operands.len() - self.next
    }

    fn take(&mut self, count: usize) -> Result<u32, Stop> {
        if self.left() < count {
            return Err(Stop::TooFewWords);
        }
        self.next += count;
        Ok(self.instruction.word(self.next - count))
    }

    fn id(&mut self, expected: Expected) -> Result<(), Stop> {
        let id = self.take(1)?;
        self.ids.refer(id, expected, &self.instruction, self.audit);
        Ok(())
    }

    /// Operands that end the instruction.
    fn all_operands(&mut self, operands: &[LogicalOperand]) -> Result<(), Stop> {
        self.operands(operands)?;
        if self.left() > 0 { Err(Stop::TooManyWords) } else { Ok(()) }
    }

    fn operands(&mut self, operands: &[LogicalOperand]) -> Result<(), Stop> {
        for &LogicalOperand { kind, quantifier } in operands {
            match quantifier {
                Quantifier::One => self.operand(kind)?,
                Quantifier::ZeroOrOne if self.left() > 0 => self.operand(kind)?,
                Quantifier::ZeroOrOne => {}
                Quantifier::ZeroOrMore => {
                    while self.left() > 0 {
                        self.operand(kind)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn operand(&mut self, kind: Kind) -> Result<(), Stop> {
        let instruction = self.instruction;
        let id = |walk: &mut Self| walk.id(expected(instruction.op, walk.next));
        match kind {
            Kind::IdResult => {
                let result = self.take(1)?;
                self.ids.define(result, &instruction, self.audit);
                Ok(())
            }
            Kind::IdResultType => self.id(Expected::Type),
            Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => id(self),
            Kind::PairIdRefIdRef => id(self).and_then(|()| id(self)),
            Kind::PairIdRefLiteralInteger => id(self).and_then(|()| self.take(1)).map(drop),
            Kind::PairLiteralIntegerIdRef => {
                let selector = self.ids.definition(instruction.word(0)).ok_or(Stop::Unreadable)?;
                self.number(selector.word(0)).and_then(|()| id(self))
            }
            Kind::LiteralContextDependentNumber => self.number(instruction.word(0)),
            Kind::LiteralString => {
                self.next = instruction.string(self.next).ok_or(Stop::Unterminated)?.1;
                Ok(())
            }
            Kind::LiteralExtInstInteger => {
                let number = self.take(1)?;
                let set = self.ids.definition(instruction.word(2)).and_then(extended_set);
                let inner = set.ok_or(Stop::Unreadable)?.lookup_opcode(number);
                self.all_operands(inner.ok_or(Stop::NoSuchValue(kind, number))?.operands)
            }
            Kind::LiteralSpecConstantOpInteger => {
                let opcode = self.take(1)?;
                let inner = grammar_of(opcode).filter(|inner| inner.opcode != Op::SpecConstantOp);
                let operands = inner.map(|inner| inner.operands).and_then(|all| all.get(2..));
                self.operands(operands.ok_or(Stop::NoSuchValue(kind, opcode))?)
            }
            _ => self.enumerant(kind),
        }
    }

    /// A literal that is as wide as the numeric type `type_id`.
    fn number(&mut self, type_id: u32) -> Result<(), Stop> {
        let numeric =
            self.ids.definition(type_id).filter(|t| matches!(t.op, Op::TypeInt | Op::TypeFloat));
        let width = numeric.ok_or(Stop::Unreadable)?.word(1);
        self.take(width.div_ceil(32).max(1) as usize).map(drop)
    }

    /// A value of an enumeration or a mask, and the operands that the value calls for.
    fn enumerant(&mut self, kind: Kind) -> Result<(), Stop> {
        let value = self.take(1)?;
        let operand = match kind {
            Kind::AddressingModel => spirv::AddressingModel::from_u32(value).map(Operand::from),
            Kind::BuiltIn => spirv::BuiltIn::from_u32(value).map(Operand::from),
            Kind::Capability => spirv::Capability::from_u32(value).map(Operand::from),
            Kind::Decoration => spirv::Decoration::from_u32(value).map(Operand::from),
            Kind::ExecutionMode => spirv::ExecutionMode::from_u32(value).map(Operand::from),
            Kind::ExecutionModel => spirv::ExecutionModel::from_u32(value).map(Operand::from),
            Kind::MemoryModel => spirv::MemoryModel::from_u32(value).map(Operand::from),
            Kind::StorageClass => spirv::StorageClass::from_u32(value).map(Operand::from),
            // The operands of a mask's bits are left to spirv-val.
            Kind::ImageOperands
            | Kind::LoopControl
            | Kind::MemoryAccess
            | Kind::TensorAddressingOperands
            | Kind::TensorOperands
                if value != 0 =>
            {
                return Err(Stop::Unreadable);
            }
            _ => return Ok(()),
        };
        match operand {
            Some(operand) => self.operands(&operand.additional_operands()),
            None if VENDOR_RANGE.contains(&value) => Err(Stop::Unreadable),
            None => Err(Stop::NoSuchValue(kind, value)),
        }
    }
}
