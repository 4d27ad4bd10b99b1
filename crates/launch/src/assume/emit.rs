//! Gives a precondition C's types, and turns it into straight-line IR.
//!
//! Both sides of `&&`, `||` and `?:` are computed. Where C would not evaluate an operation that can
//! be undefined, its operand is replaced by a harmless one, so that it rules out no launch.

use kp_ir::{
    BinaryOp, Cast, Comparison, Function, Inst, Kernel, Module, Op, Origin, ParamKind, Query,
    Rounding, Scalar, Type, UnaryOp, Value, ValueData, Values, eval,
};

use super::Fault;
use super::names::{self, BOOL, INT, UINT, ULONG};
use super::parse::{Node, Tree};
use crate::error::choices;

/// Each operator on signed integers, on unsigned ones and on floats.
const ARITHMETIC: [(&str, BinaryOp, BinaryOp, Option<BinaryOp>); 12] = [
    ("+", BinaryOp::SAdd, BinaryOp::Add, Some(BinaryOp::FAdd)),
    ("-", BinaryOp::SSub, BinaryOp::Sub, Some(BinaryOp::FSub)),
    ("*", BinaryOp::SMul, BinaryOp::Mul, Some(BinaryOp::FMul)),
    ("/", BinaryOp::SDiv, BinaryOp::UDiv, Some(BinaryOp::FDiv)),
    ("%", BinaryOp::SRem, BinaryOp::URem, None),
    ("&", BinaryOp::And, BinaryOp::And, None),
    ("|", BinaryOp::Or, BinaryOp::Or, None),
    ("^", BinaryOp::Xor, BinaryOp::Xor, None),
    ("<<", BinaryOp::Shl, BinaryOp::Shl, None),
    (">>", BinaryOp::AShr, BinaryOp::LShr, None),
    ("min", BinaryOp::SMin, BinaryOp::UMin, None),
    ("max", BinaryOp::SMax, BinaryOp::UMax, None),
];

/// Likewise, and whether the operands change places.
const COMPARISONS: [(&str, [Comparison; 3], bool); 6] = [
    ("==", [Comparison::Eq, Comparison::Eq, Comparison::FEq], false),
    ("!=", [Comparison::Ne, Comparison::Ne, Comparison::FNe], false),
    ("<", [Comparison::SLt, Comparison::ULt, Comparison::FLt], false),
    ("<=", [Comparison::SLe, Comparison::ULe, Comparison::FLe], false),
    (">", [Comparison::SLt, Comparison::ULt, Comparison::FLt], true),
    (">=", [Comparison::SLe, Comparison::ULe, Comparison::FLe], true),
];

#[derive(Clone, Copy)]
struct Typed {
    value: Value,
    scalar: Scalar,
}

pub(super) struct Emitter<'a> {
    function: &'a mut Function,
    module: &'a Module,
    kernel: &'a Kernel,
    insts: Vec<Inst>,
    /// True where C evaluates the current operand; `None` if it always does.
    guard: Option<Typed>,
}

impl<'a> Emitter<'a> {
    pub fn new(function: &'a mut Function, module: &'a Module, kernel: &'a Kernel) -> Self {
        Self { function, module, kernel, insts: Vec::new(), guard: None }
    }

    /// One `Assume` for each conjunct, which gives the prover the simplest facts.
    pub fn assume(&mut self, tree: &Tree) -> Result<(), Fault> {
        if tree.node == Node::Binary("&&") {
            return tree.operands.iter().try_for_each(|conjunct| self.assume(conjunct));
        }
        let condition = self.condition(tree)?;
        self.require(condition);
        Ok(())
    }

    pub fn finish(self) {
        let entry = self.function.entry();
        self.function.blocks[entry].insts.splice(0..0, self.insts);
    }

    fn condition(&mut self, tree: &Tree) -> Result<Typed, Fault> {
        let value = self.expression(tree)?;
        Ok(self.convert(value, BOOL))
    }

    /// Evaluates `tree` as C does only if `condition` has the value `when`.
    fn guarded(&mut self, condition: Typed, when: bool, tree: &Tree) -> Result<Typed, Fault> {
        let outer = self.guard;
        let inner = if when { condition } else { self.not(condition) };
        self.guard = Some(outer.map_or(inner, |outer| self.binary(BinaryOp::And, outer, inner)));
        let value = self.expression(tree);
        self.guard = outer;
        value
    }

    fn expression(&mut self, tree: &Tree) -> Result<Typed, Fault> {
        let fault = |message: String| Fault::new(tree.at, message);
        let size_type = self.size_type();
        let type_named = |words: &[&str]| {
            let unknown = || fault(format!("`{}` is not a type", words.join(" ")));
            names::type_named(words, size_type).ok_or_else(unknown)
        };
        match (&tree.node, tree.operands.as_slice()) {
            (Node::Number(text), _) => {
                let unknown = || fault(format!("`{text}` is not a number"));
                names::literal(text).ok_or_else(unknown).map(|(ty, bits)| self.constant(ty, bits))
            }
            (Node::Name(name), _) => self.name(name).map_err(fault),
            (Node::SizeOf(words), _) => {
                Ok(self.constant(size_type, type_named(words)?.ty.size(64)))
            }
            (Node::Cast(words), [operand]) => {
                let value = self.expression(operand)?;
                Ok(self.convert(value, type_named(words)?))
            }
            (Node::Unary(op), [operand]) => {
                let value = self.expression(operand)?;
                self.unary(op, value).map_err(fault)
            }
            (Node::Binary(op @ ("&&" | "||")) | Node::Call(op @ "__implies"), [left, right]) => {
                let left = self.condition(left)?;
                let left = if *op == "__implies" { self.not(left) } else { left };
                let right = self.guarded(left, *op == "&&", right)?;
                let right = self.convert(right, BOOL);
                Ok(self.binary(if *op == "&&" { BinaryOp::And } else { BinaryOp::Or }, left, right))
            }
            (Node::Binary(op) | Node::Call(op @ ("min" | "max")), [left, right]) => {
                let (left, right) = (self.expression(left)?, self.expression(right)?);
                self.operator(op, left, right).map_err(fault)
            }
            (Node::Conditional | Node::Call("__ite"), [condition, then, otherwise]) => {
                let condition = self.condition(condition)?;
                let then = self.guarded(condition, true, then)?;
                let otherwise = self.guarded(condition, false, otherwise)?;
                let (then, otherwise) = self.balance(then, otherwise);
                Ok(self.select(condition, then, otherwise))
            }
            (Node::Call(name), operands) => {
                let values = operands.iter().map(|operand| self.expression(operand));
                let values = values.collect::<Result<Vec<_>, _>>()?;
                self.call(name, &values).map_err(fault)
            }
            _ => unreachable!("the parser gives each operator its operands"),
        }
    }

    fn name(&mut self, name: &str) -> Result<Typed, String> {
        let params = self.kernel.params.iter().zip(self.function.params());
        let scalars = params.filter_map(|(param, &value)| match param.kind {
            ParamKind::Scalar(scalar) => Some((&param.name, Typed { value, scalar })),
            ParamKind::Pointer { .. } | ParamKind::Image { .. } | ParamKind::Sampler => None,
        });
        let (known, values): (Vec<String>, Vec<Typed>) =
            scalars.map(|(name, value)| (name.clone(), value)).unzip();
        if let Some(index) = known.iter().position(|known| known == name) {
            Ok(values[index])
        } else if let Some((query, dimension)) = names::size_variable(name) {
            Ok(self.query(query, dimension, UINT))
        } else if let Some((scalar, bits)) = names::constant(name) {
            Ok(self.constant(scalar, bits))
        } else if name == names::WARP_SIZE {
            Ok(self.constant(INT, self.module.target.warp_size.into()))
        } else {
            Err(format!("`{name}` is no scalar argument or launch size; {}", choices(&known)))
        }
    }

    fn call(&mut self, name: &str, values: &[Typed]) -> Result<Typed, String> {
        match (name, values, names::size_function(name)) {
            (_, [dimension], Some(query)) => match self.function.constant(dimension.value) {
                Some(d @ 0..3) => Ok(self.query(query, d as u8, self.size_type())),
                _ => Err(format!("`{name}` takes the number 0, 1 or 2")),
            },
            ("get_work_dim", [], _) => Ok(self.query(Query::Dimensions, 0, UINT)),
            ("abs", &[value], _) => {
                let (zero, negated) = (self.constant(INT, 0), self.unary("-", value)?);
                let negative = self.operator("<", value, zero)?;
                let value = self.convert(value, negated.scalar);
                Ok(self.select(negative, negated, value))
            }
            ("__is_pow2", &[value], _) if !value.scalar.ty.is_float() => {
                let value = self.convert(value, promoted(value.scalar));
                let (zero, one) = (self.constant(value.scalar, 0), self.constant(value.scalar, 1));
                let below = self.binary(BinaryOp::Sub, value, one);
                let shared = self.binary(BinaryOp::And, value, below);
                let single = self.operator("==", shared, zero)?;
                let positive = self.operator(">", value, zero)?;
                Ok(self.binary(BinaryOp::And, positive, single))
            }
            ("__mod_pow2", &[value, modulus], _) => {
                let one = self.constant(INT, 1);
                let mask = self.operator("-", modulus, one)?;
                self.operator("&", value, mask)
            }
            _ => Err(format!(
                "`{name}` with these {} arguments is not known; the functions are min, max, abs, \
                 __is_pow2, __mod_pow2, __implies, __ite and OpenCL's sizes of the launch",
                values.len()
            )),
        }
    }

    fn unary(&mut self, op: &str, value: Typed) -> Result<Typed, String> {
        let scalar = promoted(value.scalar);
        match op {
            "!" => {
                let truth = self.convert(value, BOOL);
                Ok(self.not(truth))
            }
            "-" if scalar.ty.is_float() => {
                Ok(self.push(Op::Unary(UnaryOp::FNeg, value.value), scalar))
            }
            "-" | "+" => {
                let zero = self.constant(scalar, 0);
                self.operator(op, zero, value)
            }
            _ => {
                let ones = self.constant(scalar, scalar.ty.mask());
                self.operator("^", value, ones).map_err(|_| "`~` needs an integer".to_owned())
            }
        }
    }

    fn operator(&mut self, op: &str, left: Typed, right: Typed) -> Result<Typed, String> {
        let (mut a, mut b) = self.balance(left, right);
        let class = if a.scalar.ty.is_float() { 2 } else { usize::from(!a.scalar.signed) };
        if let Some(&(_, comparisons, swap)) = COMPARISONS.iter().find(|row| row.0 == op) {
            let (a, b) = if swap { (b, a) } else { (a, b) };
            return Ok(self.push(Op::Compare(comparisons[class], a.value, b.value), BOOL));
        }
        let row = ARITHMETIC.iter().find(|row| row.0 == op);
        let pick = |class: usize| row.and_then(|row| [Some(row.1), Some(row.2), row.3][class]);
        let mut chosen = pick(class).ok_or_else(|| format!("`{op}` needs integers"))?;
        if matches!(op, "<<" | ">>") {
            let scalar = promoted(left.scalar);
            (a, b) = (self.convert(left, scalar), self.convert(right, scalar));
            chosen = pick(usize::from(!scalar.signed)).unwrap_or(chosen);
        }
        let divides = class != 2 && matches!(op, "/" | "%");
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
        Ok(self.binary(chosen, a, b))
    }

    /// C's usual arithmetic conversions.
    fn balance(&mut self, a: Typed, b: Typed) -> (Typed, Typed) {
        let rank = |scalar: &Scalar| (scalar.ty.is_float(), scalar.ty.bits(), !scalar.signed);
        let common = std::cmp::max_by_key(promoted(a.scalar), promoted(b.scalar), rank);
        (self.convert(a, common), self.convert(b, common))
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

    fn size_type(&self) -> Scalar {
        if self.module.target.pointer_bits == 32 { UINT } else { ULONG }
    }

    fn query(&mut self, query: Query, dimension: u8, scalar: Scalar) -> Typed {
        let wide = self.push(Op::Query(query, dimension), ULONG);
        self.convert(wide, scalar)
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
        let (op, loc) = (Op::Assume(condition.value), self.kernel.loc);
        self.insts.push(Inst { op, results: Values::new(), loc });
    }

    fn constant(&mut self, scalar: Scalar, bits: u64) -> Typed {
        self.value(scalar, Origin::Constant(bits))
    }

    fn push(&mut self, op: Op, scalar: Scalar) -> Typed {
        let result = self.value(scalar, Origin::Result);
        let results = Values::from_slice(&[result.value]);
        self.insts.push(Inst { op, results, loc: self.kernel.loc });
        result
    }

    fn value(&mut self, scalar: Scalar, origin: Origin) -> Typed {
        Typed { value: self.function.values.push(ValueData { ty: scalar.ty, origin }), scalar }
    }
}

/// C's integer promotions.
fn promoted(scalar: Scalar) -> Scalar {
    if scalar.ty.is_integer() && scalar.ty.bits() < 32 { INT } else { scalar }
}
