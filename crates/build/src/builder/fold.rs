//! The instructions that are not worth appending, and what stands for them.
//!
//! A fold never removes a defect: an operation that overflows or divides by zero is left for the
//! executor to report.

use kp_ir::{BinaryOp, Cast, Comparison, MathFn, Op, Origin, Type, Value, eval};

use super::{Builder, Definition};

impl Builder {
    pub(super) fn has_no_effect(&self, op: &Op) -> bool {
        match *op {
            Op::CheckMember { at, bytes, size, .. } => {
                self.known(at).is_some_and(|at| at.saturating_add(bytes) <= size)
            }
            Op::Copy { bytes, .. } | Op::Fill { bytes, .. } => self.known(bytes) == Some(0),
            Op::Assert(condition) | Op::Assume(condition) => self.known(condition) == Some(1),
            _ => false,
        }
    }

    /// Whether a device may compute `op` otherwise than we do, on these constants. A proof that rests
    /// on our result, and a comparison with a device, must be able to see that.
    fn is_left_to_device(&self, op: &Op) -> bool {
        let operands = op.operands();
        let is_float = |&value: &Value| self.type_of(value).is_float();
        let number = |&it: &Value| Some(eval::float_value(self.type_of(it), self.known(it)?));
        let Some(ty) = operands.first().filter(|it| is_float(it)).map(|&it| self.type_of(it))
        else {
            return false;
        };
        let numbers = operands.iter().filter(|it| is_float(it)).map(number);
        let Some(x) = numbers.collect::<Option<Vec<f64>>>() else { return false };
        let rounded = |value| eval::float_value(ty, eval::float_bits(ty, value));
        let least_normal = 1 << eval::float_bits(ty, f64::INFINITY).trailing_zeros();
        let is_denormal = |it: &f64| *it != 0.0 && it.abs() < eval::float_value(ty, least_normal);
        x.iter().any(is_denormal)
            || match *op {
                // A product may be fused with a sum, and a quotient may be inexact.
                Op::Binary(BinaryOp::FMul, ..) => {
                    x[0].mul_add(x[1], -rounded(x[0] * x[1])).abs() > 0.0
                }
                Op::Binary(BinaryOp::FDiv, ..) => {
                    rounded(x[0] / x[1]).mul_add(x[1], -x[0]).abs() > 0.0
                }
                Op::Math(MathFn::FMin | MathFn::FMax, _) => x == [0.0; 2],
                Op::Math(MathFn::ILogb, _) => x[0] == 0.0 || x[0].is_nan(),
                Op::Math(MathFn::Quotient | MathFn::NextAfter, _) => true,
                _ => false,
            }
    }

    pub(super) fn fold(&mut self, op: &Op, ty: Type) -> Option<Value> {
        if matches!(op, Op::Binary(..) | Op::Compare(..) | Op::Math(..))
            && self.is_left_to_device(op)
        {
            return None;
        }
        let bits = match *op {
            Op::Unary(op, a) => eval::unary(op, ty, self.known(a)?),
            Op::Binary(op, a, b) => return self.fold_binary(op, a, b),
            Op::Compare(op, a, b) => return self.fold_comparison(op, a, b),
            Op::Select(_, a, b) if a == b && self.known(a).is_some() => return Some(a),
            Op::Select(condition, a, b) => {
                return Some(if self.known(condition)? != 0 { a } else { b });
            }
            // A proof that rests on our rounding must be able to see that it does.
            Op::Math(function, ref operands) if function.is_exact() => {
                let known: Option<Vec<u64>> = operands.iter().map(|&a| self.known(a)).collect();
                function.apply(self.type_of(operands[0]), &known?)
            }
            Op::Other(a) => self.known(a)?,
            _ => return None,
        };
        Some(self.constant(ty, bits))
    }

    fn fold_binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        use BinaryOp::*;
        let ty = self.type_of(a);
        match (self.known(a), op, self.known(b)) {
            (Some(a), _, Some(b)) => eval::binary_is_defined(op, ty, a, b)
                .then(|| self.constant(ty, eval::binary(op, ty, a, b))),
            (_, Add | SAdd | Sub | SSub | Or | Xor | Shl | LShr | AShr, Some(0))
            | (_, Mul | SMul | UDiv | SDiv, Some(1)) => Some(a),
            (Some(0), Add | SAdd | Or | Xor, _) | (Some(1), Mul | SMul, _) => Some(b),
            (_, And, Some(mask)) if mask == ty.mask() => Some(a),
            (Some(mask), And, _) if mask == ty.mask() => Some(b),
            _ => None,
        }
    }

    fn fold_comparison(&mut self, op: Comparison, a: Value, b: Value) -> Option<Value> {
        let truth = match (self.origin(a), op, self.known(b)?) {
            (Origin::Constant(x), _, y) => eval::compare(op, self.type_of(a), x, y),
            (Origin::Slot(_) | Origin::Global(_), Comparison::Eq | Comparison::Ne, 0) => {
                op == Comparison::Ne
            }
            (_, Comparison::Ne, 0) => {
                let Definition::Cast(Cast::Unsigned, inner) = self.definitions[a]? else {
                    return None;
                };
                return Some(inner).filter(|&inner| self.type_of(inner) == Type::I1);
            }
            _ => return None,
        };
        Some(self.constant(Type::I1, truth.into()))
    }

    pub fn cast(&mut self, cast: Cast, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        if from == to {
            return value;
        }
        if let Some(bits) = self.known(value)
            && eval::cast_is_defined(cast, from, to, bits)
        {
            return self.constant(to, eval::cast(cast, from, to, bits));
        }
        if let Some(Definition::Cast(first, source)) = self.definitions[value] {
            let width = self.type_of(source).bits();
            match (first, cast) {
                (Cast::PtrToInt, Cast::IntToPtr)
                | (Cast::PtrToShared, Cast::SharedToPtr)
                | (Cast::Bits, Cast::Bits) => return source,
                (Cast::Signed, Cast::Signed) => return self.cast(first, source, to),
                (Cast::Unsigned | Cast::Signed, Cast::Unsigned) if to.bits() <= from.bits() => {
                    return self.resize(source, to, first == Cast::Signed);
                }
                (Cast::Unsigned, Cast::Unsigned | Cast::Signed) if width < from.bits() => {
                    return self.cast(first, source, to);
                }
                _ => {}
            }
        }
        let result = self.push(Op::Cast(cast, value), &[to])[0];
        self.definitions[result] = Some(Definition::Cast(cast, value));
        result
    }
}
