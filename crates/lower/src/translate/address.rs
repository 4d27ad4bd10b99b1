//! Address arithmetic: `getelementptr` as offsets, with each step to a member noted.

use kp_ir::{BinaryOp, Type, Value};

use super::function::Translator;
use super::{Failure, malformed};
use crate::llvm::{Operand, Ty};

impl<'t> Translator<'_, '_, 't> {
    pub fn address(&mut self, through: &Ty, operands: &[Operand<'t>]) -> Result<Value, Failure> {
        let base = self.single(&operands[0])?;
        let mut pointer = self.with_hidden_step(base, &operands[0], Some(through))?;
        let mut ty = through;
        for (position, index) in operands[1..].iter().enumerate() {
            pointer = match ty {
                Ty::Struct(owner) if position > 0 => {
                    let found = index
                        .bits()
                        .and_then(|index| owner.member(index as usize).zip(ty.inner(index)));
                    let member;
                    (member, ty) = found.ok_or_else(|| malformed("a lost member"))?;
                    match owner.has_array {
                        true => self.builder.step(pointer, member),
                        false => self.builder.offset(pointer, member.offset),
                    }
                }
                _ => {
                    if let (Ty::Array(_, inner) | Ty::Vector(_, inner), 1..) = (ty, position) {
                        ty = inner;
                    }
                    let index = self.single(index)?;
                    let index = self.builder.resize(index, Type::I64, true);
                    let bytes = self.builder.binary(BinaryOp::Mul, index, ty.size());
                    self.builder.offset(pointer, bytes)
                }
            };
        }
        Ok(pointer)
    }
}
