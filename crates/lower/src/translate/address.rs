//! Address arithmetic, and the checks that an index stays inside a struct's array member.
//!
//! Before optimisation, `s.a[i]` is one `getelementptr` to the member and another into it. What the
//! chain has passed through travels with the pointer, and is checked if the pointer is accessed.
//! Once the pointer is stored in a variable it may go anywhere in its object, as C programs expect.

use std::rc::Rc;

use kp_ir::{BinaryOp, Op, Type, Value};

use super::function::Translator;
use super::{Failure, malformed};
use crate::llvm::{Expr, Kind, Operand, Struct, Ty};

#[derive(Clone)]
struct Array {
    owner: Rc<Struct>,
    offset: u64,
    size: u64,
    /// Bytes from the array's start.
    at: Value,
}

#[derive(Clone, Default)]
pub(super) struct Member {
    /// The array member that the pointer is in. Its dimensions count as one.
    inside: Option<Array>,
    /// Those in whose elements it is, each with the size of an element.
    around: Vec<(Array, u64)>,
}

impl<'t> Translator<'_, '_, 't> {
    pub fn address(
        &mut self,
        through: &Ty,
        operands: &[Operand<'t>],
    ) -> Result<(Value, Option<Member>), Failure> {
        let (mut pointer, mut member) = self.pointer(&operands[0])?;
        if member.inside.is_none() {
            member.inside = self.leading_array(&operands[0], through)?;
        }
        let mut ty = through;
        for (position, index) in operands[1..].iter().enumerate() {
            let bytes = match ty {
                Ty::Struct(owner) if position > 0 => {
                    let found = index.bits().and_then(|index| ty.member(index));
                    let (offset, inner) = found.ok_or_else(|| malformed("a lost member"))?;
                    member.around.extend(member.inside.take().map(|array| (array, ty.size())));
                    member.inside = self.array(owner, offset, inner);
                    ty = inner;
                    self.builder.constant(Type::I64, offset)
                }
                _ => {
                    if let (Ty::Array(_, inner) | Ty::Vector(_, inner), 1..) = (ty, position) {
                        ty = inner;
                    }
                    let index = self.single(index)?;
                    let index = self.builder.resize(index, Type::I64, true);
                    let bytes = self.builder.binary(BinaryOp::Mul, index, ty.size());
                    if let Some(array) = &mut member.inside {
                        array.at = self.builder.binary(BinaryOp::Add, array.at, bytes);
                    }
                    bytes
                }
            };
            pointer = self.builder.offset(pointer, bytes);
        }
        let matters = member.inside.is_some() || !member.around.is_empty();
        Ok((pointer, matters.then_some(member)))
    }

    /// An array of no length is the start of whatever follows its struct.
    fn array(&mut self, owner: &Rc<Struct>, offset: u64, ty: &Ty) -> Option<Array> {
        let is_bounded = matches!(ty, Ty::Array(..)) && ty.size() > 0;
        is_bounded.then(|| {
            let at = self.builder.constant(Type::I64, 0);
            Array { owner: owner.clone(), offset, size: ty.size(), at }
        })
    }

    /// For a variable outside functions, clang leaves out the step to a first member.
    fn leading_array(
        &mut self,
        base: &Operand<'t>,
        through: &Ty,
    ) -> Result<Option<Array>, Failure> {
        let mut ty = match &base.expr {
            Expr::Global(symbol) if matches!(through, Ty::Array(..)) => {
                self.unit.layout_of(symbol)?
            }
            Expr::Computed(cast) if matches!(cast.kind, Kind::Convert("addrspacecast", _)) => {
                return self.leading_array(&cast.operands[0], through);
            }
            _ => None,
        };
        while let Some(outer) = ty {
            ty = outer.member(0).map(|(_, first)| first.clone());
            if let Ty::Struct(owner) = &outer
                && ty.as_ref() == Some(through)
                && !owner.name.starts_with("union.")
            {
                return Ok(self.array(owner, 0, through));
            }
        }
        Ok(None)
    }

    fn pointer(&mut self, operand: &Operand<'t>) -> Result<(Value, Member), Failure> {
        let (pointer, member) = match &operand.expr {
            Expr::Local(local) => (self.single(operand)?, self.members.get(local).cloned()),
            Expr::Computed(operation) => match &operation.kind {
                Kind::Address(through) => self.address(through, &operation.operands)?,
                _ => (self.single(operand)?, None),
            },
            _ => (self.single(operand)?, None),
        };
        Ok((pointer, member.unwrap_or_default()))
    }

    /// The pointer for an access of `bytes` bytes, checked against the members that it indexes.
    /// An access that starts at the start of a member may mean to cover its neighbours too.
    pub fn accessed(&mut self, operand: &Operand<'t>, bytes: u64) -> Result<Value, Failure> {
        let (pointer, member) = self.pointer(operand)?;
        for (array, bytes) in member.around.into_iter().chain(member.inside.map(|a| (a, bytes))) {
            let Array { owner, offset, size, at } = array;
            let known = self.builder.known(at);
            if !known.is_some_and(|at| at == 0 || at.saturating_add(bytes) <= size) {
                let member = self.unit.types.member_name(&owner, offset, size);
                self.builder.effect(Op::CheckMember { at, bytes, size, member });
            }
        }
        Ok(pointer)
    }
}
