//! The operators and casts that OpenCL C and CUDA share.

use kp_ir::Language;

use super::{ANY_WIDTH, Choice, Operand, Operation, Row, SCALAR};
use crate::Type;
use crate::types::{FLOATS, INTEGERS, NUMBERS, USHORT};
use crate::values::Domain;

pub const TABLE: &[Row] = &[
    ("+ - + -", INTEGERS, ANY_WIDTH, |c| arithmetic(c, summand, summand)),
    ("* *", INTEGERS, ANY_WIDTH, |c| arithmetic(c, factor, factor)),
    ("/ % / % / %", INTEGERS, ANY_WIDTH, |c| {
        arithmetic(c, Type::any, |ty| ty.within(Domain::Divisor))
    }),
    ("& | ^ & | ^", INTEGERS, ANY_WIDTH, |c| arithmetic(c, Type::any, Type::any)),
    ("+ - * /", FLOATS, ANY_WIDTH, |c| arithmetic(c, Type::any, Type::any)),
    ("<< >> << >> << >>", INTEGERS, ANY_WIDTH, shift),
    ("== != < <= > >= && ||", INTEGERS, ANY_WIDTH, comparison),
    ("== != < <= > >= && ||", FLOATS, ANY_WIDTH, comparison),
    ("-", NUMBERS, ANY_WIDTH, |c| prefix(c, c.ty, summand(c.ty))),
    ("~", INTEGERS, ANY_WIDTH, |c| prefix(c, c.ty, c.ty.any())),
    ("!", INTEGERS, ANY_WIDTH, |c| prefix(c, c.ty.truth(), c.ty.any())),
    ("++ --", INTEGERS, ANY_WIDTH, |c| {
        let step = c.pick(&[format!("v{}", c.name), format!("{}v", c.name)]);
        let kept = c.pick(&["v", "w"]);
        let code = format!("{} v = #0, w = {step}; @ = {kept};", c.ty);
        Operation::new(c.ty, code, &[summand(c.ty)])
    }),
    ("?: ?:", NUMBERS, ANY_WIDTH, |c| {
        let condition = c.pick(&[c.ty.truth(), crate::types::INT]);
        Operation::of_expression(
            c.ty,
            "#2 ? #0 : #1",
            &[c.ty.any(), c.ty.any(), condition.below(2)],
        )
    }),
    ("cast cast cast cast cast cast", NUMBERS, SCALAR, |c| {
        let to = c.other(NUMBERS);
        Operation::of_expression(to, &format!("({to})#0"), &[fitting(c.ty, to)])
    }),
];

/// Two of these can be added without a signed overflow.
pub fn summand(ty: Type) -> Operand {
    if ty.is_signed() && !ty.is_float() { ty.below(ty.bits() - 2) } else { ty.any() }
}

/// Likewise multiplied. A scalar `ushort` is promoted to `int` first.
fn factor(ty: Type) -> Operand {
    if ty.is_signed() || ty == USHORT { ty.below(ty.bits() / 2 - 1) } else { ty.any() }
}

/// The values of `from` whose conversion to `to` is defined, however it rounds.
pub fn fitting(from: Type, to: Type) -> Operand {
    if !from.is_float() || to.is_float() {
        return from.any();
    }
    let (least, most) = to.range();
    let inward = |end: i128| (end as f64 * (1.0 - 1e-6)).trunc();
    from.between(inward(least), inward(most))
}

fn infix(c: &mut Choice, left: Operand, right: Operand) -> Operation {
    if left.ty == c.ty && c.rng.u8(..4) == 0 {
        let code = format!("{} v = #0; v {}= #1; @ = v;", c.ty, c.name);
        return Operation::new(c.ty, code, &[left, right]);
    }
    Operation::of_expression(c.ty, &format!("#0 {} #1", c.name), &[left, right])
}

/// A vector may have a scalar on either side.
fn arithmetic(c: &mut Choice, left: fn(Type) -> Operand, right: fn(Type) -> Operand) -> Operation {
    let (ty, element) = (c.ty, c.ty.element());
    let (first, second) = c.pick(&[(ty, ty), (ty, ty), (ty, element), (element, ty)]);
    infix(c, left(first), right(second))
}

/// OpenCL C takes a count modulo the width. A left shift of a signed value must not overflow.
fn shift(c: &mut Choice) -> Operation {
    let (ty, count, half) = (c.ty, c.or_element(), i128::from(c.ty.bits() / 2));
    let is_promoted = ty.lanes == 1 && ty.bits() < 32;
    if c.name == "<<" && (ty.is_signed() || is_promoted) {
        let value = ty.within(Domain::Range(0, (1 << (half - 1)) - 1));
        return infix(c, value, count.within(Domain::Range(0, half)));
    }
    let is_masked = c.profile.language == Language::OpenCl;
    infix(
        c,
        ty.any(),
        if is_masked { count.any() } else { count.within(Domain::Range(0, 2 * half - 1)) },
    )
}

fn comparison(c: &mut Choice) -> Operation {
    let operands = [c.ty.any(), c.pick(&[c.ty, c.ty, c.ty.element()]).any()];
    Operation::of_expression(c.ty.truth(), &format!("#0 {} #1", c.name), &operands)
}

fn prefix(c: &Choice, result: Type, operand: Operand) -> Operation {
    Operation::of_expression(result, &format!("{}#0", c.name), &[operand])
}
