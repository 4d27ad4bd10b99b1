//! The pure operations, over columns: [`kp_ir::eval`] in each lane, and how taint spreads.
//!
//! Each operation is instantiated with itself and its commonest type as constants, so that the
//! lane loop holds just that case and can be vectorised.

use kp_ir::{BinaryOp, Cast, Comparison, MathFn, Rounding, Type, UnaryOp, eval};
use smallvec::SmallVec;

use super::{Cause, Column, Row, pointer, tile};

/// Evaluates `$body` with `$name` bound to `$value`, as a constant if it is one of `$variant`.
macro_rules! specialise {
    ($name:ident = $value:expr, $enum:ident[$($variant:ident)*], $body:expr) => {
        match $value {
            $($enum::$variant => {
                let $name = || $enum::$variant;
                $body
            })*
            #[allow(unreachable_patterns)]
            other => {
                let $name = move || other;
                $body
            }
        }
    };
}

pub fn unary(op: UnaryOp, ty: Type, a: &Column) -> Column {
    let bits =
        specialise!(op = op, UnaryOp[FNeg FAbs], a.bits.map(move |a| eval::unary(op(), ty, a)));
    Column::smeared(bits, ty.mask(), [a])
}

/// The result, and whether the operation is undefined in some lane.
pub fn binary(op: BinaryOp, ty: Type, a: &Column, b: &Column) -> (Column, bool) {
    let (bits, undefined) = binary_bits(op, ty, &a.bits, &b.bits);
    if a.is_clean() && b.is_clean() {
        return (bits.into(), undefined);
    }
    let rows = [&a.bits, &a.taint, &b.bits, &b.taint];
    let taint = if op == BinaryOp::And {
        Row::combine(rows, |[a, in_a, b, in_b]| (in_a | in_b) & (a | in_a) & (b | in_b))
    } else if op == BinaryOp::Or {
        Row::combine(rows, |[a, in_a, b, in_b]| (in_a | in_b) & (!a | in_a) & (!b | in_b))
    } else if op == BinaryOp::Xor {
        a.taint.zip(&b.taint, |in_a, in_b| in_a | in_b)
    } else if matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr) && b.is_clean() {
        binary_bits(op, ty, &a.taint, &b.bits).0
    } else {
        return (Column::smeared(bits, ty.mask(), [a, b]), undefined);
    };
    (Column::new(bits, taint, a.cause.max(b.cause)), undefined)
}

fn binary_bits(op: BinaryOp, ty: Type, a: &Row, b: &Row) -> (Row, bool) {
    #[inline(always)]
    fn one(op: BinaryOp, ty: Type, a: u64, b: u64) -> (u64, bool) {
        (eval::binary(op, ty, a, b), !eval::binary_is_defined(op, ty, a, b))
    }
    #[inline(never)]
    fn all(op: impl Fn() -> BinaryOp, ty: impl Fn() -> Type, a: &Row, b: &Row) -> (Row, bool) {
        a.zip_flagged(
            b,
            #[inline(always)]
            move |a, b| one(op(), ty(), a, b),
        )
    }
    // Vector units do not divide integers, but most divisors are powers of two.
    if let Row::Same(divisor) = *b
        && matches!(op, BinaryOp::UDiv | BinaryOp::URem | BinaryOp::SDiv | BinaryOp::SRem)
        && divisor.is_power_of_two()
        && (matches!(op, BinaryOp::UDiv | BinaryOp::URem)
            || ty.signed(a.union_of(|a| a) | divisor) >= 0)
    {
        let is_quotient = matches!(op, BinaryOp::UDiv | BinaryOp::SDiv);
        let (shift, mask) =
            if is_quotient { (divisor.ilog2(), ty.mask()) } else { (0, divisor - 1) };
        return (a.map(move |a| a >> shift & mask), false);
    }
    match ty {
        Type::F32 => {
            specialise!(op = op, BinaryOp[FAdd FSub FMul FDiv], all(op, || Type::F32, a, b))
        }
        Type::F64 => {
            specialise!(op = op, BinaryOp[FAdd FSub FMul FDiv], all(op, || Type::F64, a, b))
        }
        Type::I32 => specialise!(
            op = op,
            BinaryOp[Add Sub Mul SAdd SSub SMul UDiv SDiv URem SRem Shl LShr AShr And Or Xor SMin SMax],
            all(op, || Type::I32, a, b)
        ),
        Type::I1 | Type::I8 | Type::I16 | Type::I64 | Type::F16 | Type::Ptr => specialise!(
            op = op,
            BinaryOp[Add Sub Mul SAdd SSub SMul Shl LShr AShr And Or Xor],
            all(op, move || ty, a, b)
        ),
    }
}

pub fn compare(op: Comparison, ty: Type, a: &Column, b: &Column) -> Column {
    #[inline(never)]
    fn all(op: impl Fn() -> Comparison, ty: impl Fn() -> Type, a: &Row, b: &Row) -> Row {
        a.zip(
            b,
            #[inline(always)]
            move |a, b| u64::from(eval::compare(op(), ty(), a, b)),
        )
    }
    let (x, y) = (&a.bits, &b.bits);
    let bits = match ty {
        Type::F32 => specialise!(op = op, Comparison[FLt FLe], all(op, || Type::F32, x, y)),
        Type::I32 => {
            specialise!(op = op, Comparison[Eq Ne ULt SLt SLe], all(op, || Type::I32, x, y))
        }
        Type::I1 | Type::I8 | Type::I16 | Type::I64 | Type::F16 | Type::F64 | Type::Ptr => {
            specialise!(op = op, Comparison[Eq Ne ULt SLt], all(op, move || ty, x, y))
        }
    };
    let is_equality = matches!(op, Comparison::Eq | Comparison::Ne) && ty != Type::Ptr;
    if !is_equality || a.is_clean() && b.is_clean() {
        return Column::smeared(bits, 1, [a, b]);
    }
    // One known bit that differs settles an equality.
    let open =
        |[a, b, in_a, in_b]: [u64; 4]| u64::from(in_a | in_b != 0 && (a ^ b) & !(in_a | in_b) == 0);
    Column::new(bits, Row::combine([x, y, &a.taint, &b.taint], open), a.cause.max(b.cause))
}

/// The result, and whether the conversion is undefined in some lane.
pub fn cast(op: Cast, from: Type, to: Type, a: &Column) -> (Column, bool) {
    #[inline(never)]
    fn all(a: &Row, what: impl Fn() -> (Cast, Type, Type)) -> (Row, bool) {
        a.map_flagged(
            #[inline(always)]
            move |a| {
                let (op, from, to) = what();
                (eval::cast(op, from, to, a), !eval::cast_is_defined(op, from, to, a))
            },
        )
    }
    const TO_FLOAT: Cast = Cast::IntToFloat { signed: true, rounding: Rounding::NearestEven };
    const TO_INT: Cast = Cast::FloatToInt { signed: true, saturate: false };
    let convert = |row: &Row| match (op, from, to) {
        (Cast::Unsigned | Cast::Bits, ..) if to.bits() >= from.bits() => (row.clone(), false),
        (Cast::Unsigned, ..) => all(row, move || (Cast::Unsigned, from, to)),
        (Cast::Signed, Type::I32, Type::I64) => all(row, || (Cast::Signed, Type::I32, Type::I64)),
        (Cast::Signed, ..) => all(row, move || (Cast::Signed, from, to)),
        (TO_FLOAT, Type::I32, Type::F32) => all(row, || (TO_FLOAT, Type::I32, Type::F32)),
        (TO_INT, Type::F32, Type::I32) => all(row, || (TO_INT, Type::F32, Type::I32)),
        (Cast::FloatToFloat(_), Type::F16, Type::F32) => (row.map(tile::widen_half), false),
        (Cast::FloatToFloat(Rounding::NearestEven), Type::F32, Type::F16) => {
            (row.map(tile::narrow_to_half), false)
        }
        _ => all(row, move || (op, from, to)),
    };
    let (bits, undefined) = convert(&a.bits);
    if !a.is_clean() && matches!(op, Cast::Unsigned | Cast::Signed | Cast::Bits) {
        return (Column::new(bits, convert(&a.taint).0, a.cause), undefined);
    }
    (Column::smeared(bits, to.mask(), [a]), undefined)
}

pub fn select(condition: &Column, a: &Column, b: &Column) -> Column {
    let pick = |a: &Row, b: &Row| match condition.bits {
        Row::Same(0) => b.clone(),
        Row::Same(_) => a.clone(),
        Row::Each(_) => {
            Row::combine([&condition.bits, a, b], |[c, a, b]| if c != 0 { a } else { b })
        }
    };
    let bits = pick(&a.bits, &b.bits);
    if condition.is_clean() && a.is_clean() && b.is_clean() {
        return bits.into();
    }
    let mut taint = pick(&a.taint, &b.taint);
    if !condition.is_clean() {
        let rows = [&condition.taint, &a.either(b).taint, &taint];
        taint = Row::combine(rows, |[open, either, one]| if open != 0 { either } else { one });
    }
    Column::new(bits, taint, condition.cause.max(a.cause).max(b.cause))
}

/// `ty` is the type of the first operand.
pub fn math(function: MathFn, ty: Type, result: Type, operands: &[Column]) -> Column {
    #[inline(never)]
    fn one(what: impl Fn() -> (MathFn, Type), a: &Row) -> Row {
        a.map(
            #[inline(always)]
            move |a| what().0.apply(what().1, &[a]),
        )
    }
    #[inline(never)]
    fn two(what: impl Fn() -> (MathFn, Type), a: &Row, b: &Row) -> Row {
        a.zip(
            b,
            #[inline(always)]
            move |a, b| what().0.apply(what().1, &[a, b]),
        )
    }
    let bits = match (operands, ty) {
        ([a], Type::F32) => {
            specialise!(f = function, MathFn[Sqrt Rsqrt Floor], one(move || (f(), Type::F32), &a.bits))
        }
        ([a], _) => one(move || (function, ty), &a.bits),
        ([a, b], Type::F32) => {
            specialise!(f = function, MathFn[FMin FMax], two(move || (f(), Type::F32), &a.bits, &b.bits))
        }
        _ => Row::derive(operands.iter().map(|operand| &operand.bits), |index| {
            let bits: SmallVec<[u64; 4]> = operands.iter().map(|a| a.bits.get(index)).collect();
            function.apply(ty, &bits)
        }),
    };
    Column::smeared(bits, result.mask(), operands)
}

/// The one built-in that is common enough to need a lane loop of its own.
pub fn fused_multiply_add(ty: Type, operands: [&Column; 3]) -> Column {
    let rows = operands.map(|operand| &operand.bits);
    let bits = if ty == Type::F32 {
        Row::combine(rows, |bits| {
            let [a, b, c] = bits.map(|bits| f32::from_bits(bits as u32));
            a.mul_add(b, c).to_bits().into()
        })
    } else if ty == Type::F64 {
        Row::combine(rows, |bits| {
            let [a, b, c] = bits.map(f64::from_bits);
            a.mul_add(b, c).to_bits()
        })
    } else {
        Row::combine(rows, |bits| MathFn::Fma.apply(ty, &bits))
    };
    Column::smeared(bits, ty.mask(), operands)
}

pub fn offset(base: &Column, bytes: &Column, pointer_bits: u32) -> Column {
    // An unknown distance is left out, so that the bits still name the object.
    let distance = match bytes.cause {
        Cause::Unknown | Cause::MaybeUnset | Cause::NoModel(_) => {
            &bytes.bits.zip(&bytes.taint, |bits, taint| if taint == 0 { bits } else { 0 })
        }
        Cause::None
        | Cause::UnsetMemory(_)
        | Cause::Unset(_)
        | Cause::Unspecified(..)
        | Cause::Excused => &bytes.bits,
    };
    let bits = if pointer_bits == 32 {
        base.bits.zip(distance, pointer::moved_narrow)
    } else {
        base.bits.zip(distance, pointer::moved)
    };
    if base.is_clean() && bytes.is_clean() {
        return bits.into();
    }
    let taint = base.taint.zip(&bytes.taint, |in_base, in_bytes| match in_base | in_bytes {
        0 => 0,
        _ => in_base | pointer::OFFSET_TAINT,
    });
    Column::new(bits, taint, base.cause.max(bytes.cause))
}
