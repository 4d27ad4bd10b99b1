//! Turns a precondition into `Assume` instructions at the start of a kernel, so that the prover and
//! the executor treat it as they treat one in the source.
//!
//! Both sides of `&&`, `||` and `?:` are computed. Where C would not evaluate an operation that can
//! be undefined, its operand is replaced by a harmless one, so that it rules out no launch.

use std::borrow::Cow;

use super::{Expr, Node, Operator, Prefix};
use crate::{
    BinaryOp, Cast, Comparison, Function, Inst, Kernel, Loc, Module, Op, Origin, Rounding, Scalar,
    Type, UnaryOp, Value, ValueData, Values, eval,
};

const BOOL: Scalar = Scalar::BOOL;

/// `module` with `preconditions` added to `kernel`.
pub fn assume<'m>(module: &'m Module, kernel: &Kernel, preconditions: &[Expr]) -> Cow<'m, Module> {
    if preconditions.is_empty() {
        return Cow::Borrowed(module);
    }
    let mut extended = module.clone();
    let function = &mut extended.functions[kernel.function];
    let mut emitter = Emitter { function, loc: kernel.loc, insts: Vec::new(), guard: None };
    preconditions.iter().for_each(|precondition| emitter.assume(precondition));
    let Emitter { function, insts, .. } = emitter;
    let entry = function.entry();
    function.blocks[entry].insts.splice(0..0, insts);
    Cow::Owned(extended)
}

/// What an operator is on signed integers, on unsigned ones and on floats.
enum Meaning {
    Arithmetic(BinaryOp, BinaryOp, Option<BinaryOp>),
    /// And whether the operands change places.
    Comparison([Comparison; 3], bool),
}

fn meaning(op: Operator) -> Meaning {
    use BinaryOp::*;
    use Comparison::*;
    use Meaning::Arithmetic;
    match op {
        Operator::Add => Arithmetic(SAdd, Add, Some(FAdd)),
        Operator::Subtract => Arithmetic(SSub, Sub, Some(FSub)),
        Operator::Multiply => Arithmetic(SMul, Mul, Some(FMul)),
        Operator::Divide => Arithmetic(SDiv, UDiv, Some(FDiv)),
        Operator::Remainder => Arithmetic(SRem, URem, None),
        Operator::And | Operator::BitAnd => Arithmetic(And, And, None),
        Operator::Or | Operator::BitOr => Arithmetic(Or, Or, None),
        Operator::BitXor => Arithmetic(Xor, Xor, None),
        Operator::ShiftLeft => Arithmetic(Shl, Shl, None),
        Operator::ShiftRight => Arithmetic(AShr, LShr, None),
        Operator::Min => Arithmetic(SMin, UMin, None),
        Operator::Max => Arithmetic(SMax, UMax, None),
        Operator::Equal => Meaning::Comparison([Eq, Eq, FEq], false),
        Operator::NotEqual => Meaning::Comparison([Ne, Ne, FNe], false),
        Operator::Less => Meaning::Comparison([SLt, ULt, FLt], false),
        Operator::AtMost => Meaning::Comparison([SLe, ULe, FLe], false),
        Operator::Greater => Meaning::Comparison([SLt, ULt, FLt], true),
        Operator::AtLeast => Meaning::Comparison([SLe, ULe, FLe], true),
    }
}

#[derive(Clone, Copy)]
struct Typed {
    value: Value,
    scalar: Scalar,
}

struct Emitter<'a> {
    function: &'a mut Function,
    loc: Loc,
    insts: Vec<Inst>,
    /// True where C evaluates the current operand; `None` if it always does.
    guard: Option<Typed>,
}

impl Emitter<'_> {
    /// One `Assume` for each conjunct, which gives the prover the simplest facts.
    fn assume(&mut self, expr: &Expr) {
        if let Node::Binary(Operator::And, left, right) = expr.node() {
            self.assume(left);
            return self.assume(right);
        }
        let condition = self.expression_as(expr, BOOL);
        self.require(condition);
    }

    fn expression_as(&mut self, expr: &Expr, scalar: Scalar) -> Typed {
        let value = self.expression(expr);
        self.convert(value, scalar)
    }

    /// Evaluates `expr` as C does only if `condition` has the value `when`.
    fn guarded(&mut self, condition: Typed, when: bool, expr: &Expr, scalar: Scalar) -> Typed {
        let outer = self.guard;
        let inner = if when { condition } else { self.not(condition) };
        self.guard = Some(outer.map_or(inner, |outer| self.binary(BinaryOp::And, outer, inner)));
        let value = self.expression_as(expr, scalar);
        self.guard = outer;
        value
    }

    fn expression(&mut self, expr: &Expr) -> Typed {
        let scalar = expr.scalar();
        match *expr.node() {
            Node::Constant(bits) => self.constant(scalar, bits),
            Node::Param(id) => Typed { value: self.function.params()[id.0], scalar },
            Node::Size(size) => {
                let (query, dimension) = size.query();
                let wide = self.push(Op::Query(query, dimension), Scalar::ULONG);
                self.convert(wide, scalar)
            }
            Node::Cast(ref operand) => self.expression_as(operand, scalar),
            Node::Unary(op, ref operand) => {
                let value = self.expression_as(operand, operand.scalar().promoted());
                self.unary(op, value)
            }
            Node::Binary(op @ (Operator::And | Operator::Or), ref left, ref right) => {
                let left = self.expression_as(left, BOOL);
                let right = self.guarded(left, op == Operator::And, right, BOOL);
                self.operator(op, left, right)
            }
            Node::Binary(op, ref left, ref right) => {
                let common =
                    if op.is_shift() { scalar } else { left.scalar().common(right.scalar()) };
                let [left, right] = [left, right].map(|each| self.expression_as(each, common));
                self.operator(op, left, right)
            }
            Node::Choice(ref condition, ref then, ref otherwise) => {
                let condition = self.expression_as(condition, BOOL);
                let then = self.guarded(condition, true, then, scalar);
                let otherwise = self.guarded(condition, false, otherwise, scalar);
                self.select(condition, then, otherwise)
            }
        }
    }

    /// `value` is promoted already.
    fn unary(&mut self, op: Prefix, value: Typed) -> Typed {
        let (scalar, zero) = (value.scalar, self.constant(value.scalar, 0));
        match op {
            Prefix::Not => {
                let truth = self.convert(value, BOOL);
                self.not(truth)
            }
            Prefix::Negate if scalar.ty.is_float() => {
                self.push(Op::Unary(UnaryOp::FNeg, value.value), scalar)
            }
            Prefix::Negate => self.operator(Operator::Subtract, zero, value),
            Prefix::Complement => {
                let ones = self.constant(scalar, scalar.ty.mask());
                self.binary(BinaryOp::Xor, value, ones)
            }
            Prefix::Abs => {
                let negated = self.unary(Prefix::Negate, value);
                let is_negative = self.operator(Operator::Less, value, zero);
                self.select(is_negative, negated, value)
            }
            Prefix::IsPowerOfTwo => {
                let one = self.constant(scalar, 1);
                let below = self.binary(BinaryOp::Sub, value, one);
                let shared = self.binary(BinaryOp::And, value, below);
                let single = self.operator(Operator::Equal, shared, zero);
                let positive = self.operator(Operator::Greater, value, zero);
                self.binary(BinaryOp::And, positive, single)
            }
        }
    }

    /// The operands have one type.
    fn operator(&mut self, op: Operator, a: Typed, mut b: Typed) -> Typed {
        let class = if a.scalar.ty.is_float() { 2 } else { usize::from(!a.scalar.signed) };
        let chosen = match meaning(op) {
            Meaning::Comparison(comparisons, swap) => {
                let (a, b) = if swap { (b, a) } else { (a, b) };
                return self.push(Op::Compare(comparisons[class], a.value, b.value), BOOL);
            }
            Meaning::Arithmetic(signed, unsigned, float) => [Some(signed), Some(unsigned), float]
                [class]
                .expect("an expression gives no float to an operator that needs integers"),
        };
        let divides = class != 2 && matches!(op, Operator::Divide | Operator::Remainder);
        let overflows = matches!(chosen, BinaryOp::SAdd | BinaryOp::SSub | BinaryOp::SMul);
        let divisor_is_harmless = |bits| bits != 0 && bits != a.scalar.ty.mask();
        let harmless = divides && self.function.constant(b.value).is_some_and(divisor_is_harmless);
        if let Some(guard) = self.guard.filter(|_| (divides || overflows) && !harmless) {
            let neutral = self.constant(b.scalar, divides.into());
            b = self.select(guard, b, neutral);
        }
        if divides && !harmless {
            let defined = self.convert(b, BOOL);
            self.require(defined);
        }
        self.binary(chosen, a, b)
    }

    fn convert(&mut self, from: Typed, to: Scalar) -> Typed {
        let (ty, signed) = (from.scalar.ty, from.scalar.signed && from.scalar.ty != Type::I1);
        let cast = match (ty.is_float(), to.ty.is_float()) {
            _ if ty == to.ty => return Typed { scalar: to, ..from },
            (is_float, _) if to.ty == Type::I1 => {
                let zero = self.constant(from.scalar, 0);
                let differs = if is_float { Comparison::FNe } else { Comparison::Ne };
                return self.push(Op::Compare(differs, from.value, zero.value), BOOL);
            }
            (true, true) => Cast::FloatToFloat(Rounding::NearestEven),
            (true, false) => Cast::FloatToInt { signed: to.signed, saturate: true },
            (false, true) => Cast::IntToFloat { signed, rounding: Rounding::NearestEven },
            (false, false) if signed && to.ty.bits() > ty.bits() => Cast::Signed,
            (false, false) => Cast::Unsigned,
        };
        match self.function.constant(from.value) {
            Some(bits) => self.constant(to, eval::cast(cast, ty, to.ty, bits)),
            None => self.push(Op::Cast(cast, from.value), to),
        }
    }

    fn not(&mut self, truth: Typed) -> Typed {
        let one = self.constant(BOOL, 1);
        self.binary(BinaryOp::Xor, truth, one)
    }

    fn binary(&mut self, op: BinaryOp, a: Typed, b: Typed) -> Typed {
        self.push(Op::Binary(op, a.value, b.value), a.scalar)
    }

    fn select(&mut self, condition: Typed, a: Typed, b: Typed) -> Typed {
        self.push(Op::Select(condition.value, a.value, b.value), a.scalar)
    }

    fn require(&mut self, condition: Typed) {
        let (op, loc) = (Op::Assume(condition.value), self.loc);
        self.insts.push(Inst { op, results: Values::new(), loc });
    }

    fn constant(&mut self, scalar: Scalar, bits: u64) -> Typed {
        self.value(scalar, Origin::Constant(bits))
    }

    fn push(&mut self, op: Op, scalar: Scalar) -> Typed {
        let result = self.value(scalar, Origin::Result);
        let results = Values::from_slice(&[result.value]);
        self.insts.push(Inst { op, results, loc: self.loc });
        result
    }

    fn value(&mut self, scalar: Scalar, origin: Origin) -> Typed {
        Typed { value: self.function.values.push(ValueData { ty: scalar.ty, origin }), scalar }
    }
}
