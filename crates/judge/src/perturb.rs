//! Makes a copy of a kernel whose floating-point operations err as a device's may.
//!
//! Each inexact result moves by one to two times its bound. A NaN gets other bits, the zeros of
//! `fmin` and `fmax` change places, and denormals become zero where the device may flush them.

use fastrand::Rng;
use kp_ir::BinaryOp::{self, And, FAdd, FMul, FSub, LShr, Mul, Or, Xor};
use kp_ir::Comparison::{Eq, FEq, FLt, FNe};
use kp_ir::eval::float_bits;
use kp_ir::{Cast, Inst, Kernel, Language, MathFn, Module, Op, Type, UnaryOp, Value};

use crate::Leeway;
use crate::accuracy::{Error, error_of, is_arithmetic};
use crate::rewrite::{Emitter, rewrite};

/// The error, relative and absolute, that stands for one with no bound. The `native_` functions of
/// GPUs stay within it on usual arguments.
const ROUGH: f64 = 1.0 / 2048.0;

/// One way to err.
#[derive(Clone, Copy)]
pub struct Sample {
    pub number: u64,
    /// Multiplies each error.
    pub scale: f64,
    /// Sums err too, because their terms may come in another order.
    pub reorders_sums: bool,
}

/// A device's errors may all lean one way, and then add up faster than random ones.
#[derive(Clone, Copy)]
enum Lean {
    Up,
    Down,
    Outward,
    Inward,
    Random,
}

struct Perturber<'p> {
    sample: Sample,
    leeway: &'p Leeway,
    language: Language,
    rng: Rng,
}

pub fn perturb(module: &Module, kernel: &Kernel, leeway: &Leeway, sample: Sample) -> Module {
    let (language, rng) = (module.target.language(), Rng::with_seed(sample.number));
    let mut perturber = Perturber { sample, leeway, language, rng };
    rewrite(module, kernel, |emitter, _, inst| perturber.instruction(emitter, inst))
}

impl Perturber<'_> {
    fn instruction(&mut self, e: &mut Emitter, mut inst: Inst) {
        let computes = is_arithmetic(&inst.op, e.function);
        if computes {
            inst.op.map_operands(|operand| self.flushed(e, operand));
        } else if !matches!(
            inst.op,
            Op::Collective { .. } | Op::ImageRead { .. } | Op::Atomic { .. }
        ) {
            return e.keep(inst);
        }
        if let Op::Atomic { op: kp_ir::AtomicOp::Update(FAdd), operands, .. } = &mut inst.op {
            let error = ulps(e, operands[0], 16.0);
            operands[0] = self.moved(e, operands[0], error);
            return e.keep(inst);
        }
        let (op, results) = (inst.op.clone(), inst.results.clone());
        inst.results.iter_mut().for_each(|result| *result = e.fresh(e.type_of(*result)));
        let exact = inst.results.clone();
        e.keep(inst);
        for (result, exact) in results.into_iter().zip(exact) {
            let value = match e.type_of(exact).is_float() {
                true => self.float_result(e, &op, exact, computes),
                false => self.integer_result(e, &op, exact),
            };
            let always = e.constant(Type::I1, 1);
            e.define(result, Op::Select(always, value, value));
        }
    }

    fn float_result(&mut self, e: &mut Emitter, op: &Op, exact: Value, computes: bool) -> Value {
        let mut value = match self.error(e, op, exact) {
            Some(error) => self.moved(e, exact, error),
            None => exact,
        };
        if !computes {
            return value;
        }
        let ty = e.type_of(value);
        if let Op::Math(MathFn::FMin | MathFn::FMax, operands) = op {
            let is_tie = e.compare(FEq, operands[0], operands[1]);
            value = e.select(is_tie, operands[self.rng.usize(..2)], value);
        }
        if matches!(op, Op::Math(MathFn::NextAfter, _))
            && self.leeway.flushes(ty)
            && self.rng.bool()
        {
            // Without denormals, the next number after zero is the least normal one.
            let least = e.constant(ty, least_normal(ty));
            let size = e.emit(ty, Op::Unary(UnaryOp::FAbs, value));
            let next = e.emit(ty, Op::Math(MathFn::CopySign, [least, value].into_iter().collect()));
            let is_small = e.compare(FLt, size, least);
            value = e.select(is_small, next, value);
        }
        let quiet = float_bits(ty, f64::NAN);
        let other_nan = e.constant(ty, quiet | self.rng.u64(..));
        let is_nan = e.compare(FNe, value, value);
        value = e.select(is_nan, other_nan, value);
        self.flushed(e, value)
    }

    fn integer_result(&mut self, e: &mut Emitter, op: &Op, exact: Value) -> Value {
        match op {
            // `remquo` gives at least seven bits of the quotient.
            Op::Math(MathFn::Quotient, _) => e.with_bits(BinaryOp::Add, exact, 128),
            // `FP_ILOGB0` and `FP_ILOGBNAN` have two values each.
            Op::Math(MathFn::ILogb, _) if self.rng.bool() => {
                let others = [(i32::MIN, -i32::MAX), (i32::MAX, i32::MIN)];
                others.into_iter().fold(exact, |value, (ours, other)| {
                    let [ours, other] = [ours, other].map(|it| e.constant(Type::I32, it as u64));
                    let is_special = e.compare(Eq, exact, ours);
                    e.select(is_special, other, value)
                })
            }
            _ => exact,
        }
    }

    /// The bound on the error of `exact`, as a value of its type.
    fn error(&mut self, e: &mut Emitter, op: &Op, exact: Value) -> Option<Value> {
        let ty = e.type_of(exact);
        let is_sum = matches!(op, Op::Binary(FAdd | FSub, ..));
        Some(match (error_of(op, ty, e.function, self.language), op) {
            (Error::None, _) if is_sum && self.sample.reorders_sums => ulps(e, exact, 1.0),
            (Error::None, _) => return None,
            (Error::Unrounded, &Op::Binary(_, left, right)) => {
                let negated = e.emit(ty, Op::Unary(UnaryOp::FNeg, exact));
                let lost =
                    e.emit(ty, Op::Math(MathFn::Fma, [left, right, negated].into_iter().collect()));
                let (zero, ulp) = (e.float(ty, 0.0), ulps(e, exact, 1.0));
                // What a tiny product loses is itself too small to compute, unless a factor is zero.
                let tiny =
                    e.constant(ty, least_normal(ty) * u64::from(least_normal(ty).ilog2() + 2));
                let size = e.emit(ty, Op::Unary(UnaryOp::FAbs, exact));
                let (is_large, is_whole) = (e.compare(FLt, tiny, size), e.compare(FEq, lost, zero));
                let is_exact = [left, right].into_iter().fold(
                    e.binary(And, is_large, is_whole),
                    |any, factor| {
                        let is_zero = e.compare(FEq, factor, zero);
                        e.binary(Or, any, is_zero)
                    },
                );
                e.select(is_exact, zero, ulp)
            }
            (Error::Unrounded, _) => ulps(e, exact, 1.0),
            (Error::Absolute(bound), _) => bound,
            (Error::Ulps(count), _) if !self.leeway.relaxes_math => ulps(e, exact, count + 0.5),
            (Error::Ulps(_) | Error::Unbounded, _) => {
                let (size, one) = (e.emit(ty, Op::Unary(UnaryOp::FAbs, exact)), e.float(ty, 1.0));
                let is_periodic =
                    matches!(op, Op::Math(MathFn::Sin | MathFn::Cos | MathFn::WithinUlps, _));
                let size = if is_periodic { e.binary(FAdd, size, one) } else { size };
                e.with_bits(FMul, size, float_bits(ty, ROUGH))
            }
        })
    }

    /// `exact`, one to two times `error` away. An infinity, and a result with no error, stay.
    fn moved(&mut self, e: &mut Emitter, exact: Value, error: Value) -> Value {
        let ty = e.type_of(exact);
        let factor = self.factor(e, exact);
        let step = e.binary(FMul, error, factor);
        let step = e.with_bits(FMul, step, float_bits(ty, self.sample.scale));
        let moved = e.binary(FAdd, exact, step);
        let (zero, infinity) = (e.float(ty, 0.0), e.float(ty, f64::INFINITY));
        let (has_error, is_finite) = (e.compare(FLt, zero, error), e.compare(FLt, error, infinity));
        let moves = e.binary(And, has_error, is_finite);
        e.select(moves, moved, exact)
    }

    /// From 1 to 2, or from -1 to -2. A random one is a hash of the value, so that it differs
    /// between threads and between a loop's iterations.
    fn factor(&mut self, e: &mut Emitter, exact: Value) -> Value {
        let ty = e.type_of(exact);
        let (integer, sign) = (Type::integer(ty.bits().into()), float_bits(ty, -0.0));
        let leans = [Lean::Up, Lean::Down, Lean::Outward, Lean::Inward];
        let lean = leans.get(self.sample.number as usize).copied().unwrap_or(Lean::Random);
        let bits = e.emit(integer, Op::Cast(Cast::Bits, exact));
        let free = match lean {
            Lean::Up => return e.float(ty, 1.0),
            Lean::Down => return e.float(ty, -1.0),
            Lean::Outward => e.with_bits(And, bits, sign),
            Lean::Inward => {
                let flipped = e.with_bits(Xor, bits, sign);
                e.with_bits(And, flipped, sign)
            }
            Lean::Random => {
                let salted = e.with_bits(Xor, bits, self.rng.u64(..));
                let mixed = e.with_bits(Mul, salted, self.rng.u64(..) | 1);
                let high = e.with_bits(LShr, mixed, u64::from(ty.bits() / 2));
                let mixed = e.binary(Xor, mixed, high);
                let mixed = e.with_bits(Mul, mixed, self.rng.u64(..) | 1);
                e.with_bits(And, mixed, !float_bits(ty, f64::INFINITY))
            }
        };
        let factor = e.with_bits(Or, free, float_bits(ty, 1.0));
        e.emit(ty, Op::Cast(Cast::Bits, factor))
    }

    /// A device may flush at one place and not at the next, and to either zero.
    fn flushed(&mut self, e: &mut Emitter, value: Value) -> Value {
        let ty = e.type_of(value);
        let flushes = match self.sample.number % 4 {
            0 => true,
            1 => false,
            _ => self.rng.bool(),
        };
        if !(flushes && ty.is_float() && self.leeway.flushes(ty)) {
            return value;
        }
        let (zero, least) = (e.float(ty, 0.0), e.constant(ty, least_normal(ty)));
        let size = e.emit(ty, Op::Unary(UnaryOp::FAbs, value));
        let (is_small, is_nonzero) = (e.compare(FLt, size, least), e.compare(FNe, size, zero));
        let is_denormal = e.binary(And, is_small, is_nonzero);
        let keeps_sign = self.sample.number == 0 || self.rng.bool();
        let flushed = if keeps_sign { e.binary(FMul, value, zero) } else { zero };
        e.select(is_denormal, flushed, value)
    }
}

/// The bits of the least normal number, whose value as an integer is also the number of fractions.
pub fn least_normal(ty: Type) -> u64 {
    1 << float_bits(ty, f64::INFINITY).trailing_zeros()
}

/// So many units in the last place of `value`.
fn ulps(e: &mut Emitter, value: Value, count: f64) -> Value {
    let ty = e.type_of(value);
    let bits = e.emit(Type::integer(ty.bits().into()), Op::Cast(Cast::Bits, value));
    let exponent = e.with_bits(And, bits, float_bits(ty, f64::INFINITY));
    let exponent = e.with_bits(BinaryOp::UMax, exponent, least_normal(ty));
    let power = e.emit(ty, Op::Cast(Cast::Bits, exponent));
    e.with_bits(FMul, power, float_bits(ty, count / least_normal(ty) as f64))
}
