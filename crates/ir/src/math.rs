//! The table of pure built-in functions that no sequence of simpler instructions expresses.
//!
//! Integer built-ins such as `clamp` and `mad_hi` are not here: lowering expands them, so that the
//! prover sees their arithmetic. Each function is computed in double precision and rounded to its
//! type, which is well within what OpenCL and CUDA ask of a device.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::Type;
use crate::eval::{float_bits, float_value};

/// How a function is computed, which also gives its operand and result types.
#[derive(Clone, Copy)]
enum Rule {
    One(fn(f64) -> f64),
    Two(fn(f64, f64) -> f64),
    /// The second operand is an `I32`.
    WithInt(fn(f64, i32) -> f64),
    /// The result is an `I32`.
    ToInt(fn(f64) -> i32),
    TwoToInt(fn(f64, f64) -> i32),
    /// Depends on the precision, so it works on the bits of this many operands.
    Exact(usize, fn(Type, &[u64]) -> u64),
}

macro_rules! table {
    ($($(#[$doc:meta])* $function:ident $name:literal $rule:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum MathFn {
            $($(#[$doc])* $function,)*
        }

        impl MathFn {
            pub const ALL: &[Self] = &[$(Self::$function,)*];

            /// What C or OpenCL C calls it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$function => $name,)*
                }
            }

            #[inline(always)]
            fn rule(self) -> Rule {
                use Rule::*;
                match self {
                    $(Self::$function => $rule,)*
                }
            }
        }
    };
}

table! {
    Acos "acos" One(libm::acos);
    Acosh "acosh" One(|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) });
    Asin "asin" One(libm::asin);
    Asinh "asinh" One(libm::asinh);
    Atan "atan" One(libm::atan);
    Atan2 "atan2" Two(libm::atan2);
    Atanh "atanh" One(libm::atanh);
    Cbrt "cbrt" One(libm::cbrt);
    Ceil "ceil" One(f64::ceil);
    CopySign "copysign" Two(f64::copysign);
    Cos "cos" One(libm::cos);
    Cosh "cosh" One(libm::cosh);
    CosPi "cospi" One(cos_pi);
    Erf "erf" One(libm::erf);
    Erfc "erfc" One(libm::erfc);
    Exp "exp" One(libm::exp);
    Exp10 "exp10" One(libm::exp10);
    Exp2 "exp2" One(libm::exp2);
    Expm1 "expm1" One(libm::expm1);
    /// The power of two that `frexp` stores.
    Exponent "frexp_exponent" ToInt(|x| libm::frexp(x).1);
    FDim "fdim" Two(libm::fdim);
    Floor "floor" One(f64::floor);
    Fma "fma" Exact(3, fused_multiply_add);
    FMax "fmax" Two(f64::max);
    FMin "fmin" Two(f64::min);
    FMod "fmod" Two(libm::fmod);
    Hypot "hypot" Two(libm::hypot);
    ILogb "ilogb" ToInt(|x| if x.is_nan() { i32::MAX } else { libm::ilogb(x) });
    J0 "j0" One(libm::j0);
    J1 "j1" One(libm::j1);
    Ldexp "ldexp" WithInt(libm::ldexp);
    LGamma "lgamma" One(libm::lgamma);
    /// The sign that `lgamma_r` stores.
    LGammaSign "lgamma_sign" ToInt(|x| libm::lgamma_r(x).1);
    Log "log" One(libm::log);
    Log10 "log10" One(libm::log10);
    Log1p "log1p" One(libm::log1p);
    Log2 "log2" One(libm::log2);
    Logb "logb" One(logb);
    /// What `frexp` returns.
    Mantissa "frexp_mantissa" One(|x| libm::frexp(x).0);
    NextAfter "nextafter" Exact(2, next_after);
    Pow "pow" Two(libm::pow);
    PowN "pown" WithInt(|x, n| libm::pow(x, f64::from(n)));
    PowR "powr" Two(pow_of_positive);
    /// The low bits of the quotient, which `remquo` stores.
    Quotient "remquo_quotient" TwoToInt(|x, y| libm::remquo(x, y).1 % 128);
    Remainder "remainder" Two(libm::remainder);
    Rint "rint" One(f64::round_ties_even);
    RootN "rootn" WithInt(root);
    Round "round" One(f64::round);
    Rsqrt "rsqrt" One(|x| 1.0 / x.sqrt());
    Sin "sin" One(libm::sin);
    Sinh "sinh" One(libm::sinh);
    SinPi "sinpi" One(sin_pi);
    Sqrt "sqrt" One(f64::sqrt);
    Tan "tan" One(libm::tan);
    Tanh "tanh" One(libm::tanh);
    TanPi "tanpi" One(|x| sin_pi(x) / cos_pi(x));
    TGamma "tgamma" One(libm::tgamma);
    Trunc "trunc" One(f64::trunc);
    /// The first operand, which a device may miss by as much as the second.
    WithinError "within an error" Two(|x, _| x);
    /// The first operand, which a device may miss by as many units in the last place as the second
    /// says, or by any amount if that is [`MathFn::ANY_ULPS`].
    WithinUlps "within ulps" WithInt(|x, _| x);
    Y0 "y0" One(libm::y0);
    Y1 "y1" One(libm::y1);
}

impl MathFn {
    /// The accuracy of a function for which the language sets none, such as `native_sin`.
    pub const ANY_ULPS: u64 = i32::MAX as u64;

    /// The result's bits. `ty` is the type of the first operand.
    #[inline(always)]
    pub fn apply(self, ty: Type, operands: &[u64]) -> u64 {
        let x = |index: usize| float_value(ty, operands[index]);
        match self.rule() {
            Rule::One(function) => float_bits(ty, function(x(0))),
            Rule::Two(function) => float_bits(ty, function(x(0), x(1))),
            Rule::WithInt(function) => float_bits(ty, function(x(0), operands[1] as i32)),
            Rule::ToInt(function) => u64::from(function(x(0)) as u32),
            Rule::TwoToInt(function) => u64::from(function(x(0), x(1)) as u32),
            Rule::Exact(_, function) => function(ty, operands),
        }
    }

    /// Whether every device must give the same result.
    pub fn is_exact(self) -> bool {
        use MathFn::*;
        [Ceil, CopySign, Exponent, FDim, Floor, Fma, FMax, FMin, FMod, ILogb, Ldexp, Logb, Mantissa]
            .iter()
            .chain(&[NextAfter, Quotient, Remainder, Rint, Round, Trunc])
            .any(|&exact| exact == self)
    }

    /// The types of the operands, given that of the first.
    pub fn operand_types(self, ty: Type) -> Vec<Type> {
        match self.rule() {
            Rule::One(_) | Rule::ToInt(_) => vec![ty],
            Rule::Two(_) | Rule::TwoToInt(_) => vec![ty, ty],
            Rule::WithInt(_) => vec![ty, Type::I32],
            Rule::Exact(count, _) => vec![ty; count],
        }
    }

    /// The type of the result, given that of the first operand.
    pub fn result_type(self, ty: Type) -> Type {
        match self.rule() {
            Rule::ToInt(_) | Rule::TwoToInt(_) => Type::I32,
            Rule::One(_) | Rule::Two(_) | Rule::WithInt(_) | Rule::Exact(..) => ty,
        }
    }
}

#[inline]
fn fused_multiply_add(ty: Type, operands: &[u64]) -> u64 {
    let [a, b, c] = [0, 1, 2].map(|index| float_value(ty, operands[index]));
    if ty == Type::F32 {
        u64::from((a as f32).mul_add(b as f32, c as f32).to_bits())
    } else {
        float_bits(ty, a.mul_add(b, c))
    }
}

fn next_after(ty: Type, operands: &[u64]) -> u64 {
    let (from, to) = (float_value(ty, operands[0]), float_value(ty, operands[1]));
    if from.is_nan() || to.is_nan() {
        float_bits(ty, f64::NAN)
    } else if from == to {
        operands[1]
    } else if from == 0.0 {
        float_bits(ty, 0f64.copysign(to)) + 1
    } else if (from < to) == (from > 0.0) {
        operands[0] + 1
    } else {
        operands[0] - 1
    }
}

/// Reduces the argument before it is scaled, so that whole numbers give exact zeros.
fn sin_pi(x: f64) -> f64 {
    let whole = x.round_ties_even();
    let sine = libm::sin(PI * (x - whole));
    if sine == 0.0 {
        sine.copysign(x)
    } else if whole % 2.0 == 0.0 {
        sine
    } else {
        -sine
    }
}

fn cos_pi(x: f64) -> f64 {
    let distance = libm::remainder(x, 2.0).abs();
    if distance < 0.25 { libm::cos(PI * distance) } else { libm::sin(PI * (0.5 - distance)) }
}

fn logb(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { x.abs().log2() } else { f64::from(libm::ilogb(x)) }
}

/// `exp(y * log(x))`, which has no value in some cases where `pow` has one.
fn pow_of_positive(x: f64, y: f64) -> f64 {
    if (y * libm::log(x)).is_nan() { f64::NAN } else { libm::pow(x.abs(), y) }
}

fn root(x: f64, n: i32) -> f64 {
    let odd = n % 2 != 0;
    if n == 0 || (x < 0.0 && !odd) {
        return f64::NAN;
    }
    let guess = libm::pow(x.abs(), 1.0 / f64::from(n));
    // One step of Newton's method removes the error that rounding `1 / n` brought in.
    let error = (libm::pow(guess, f64::from(n)) / x.abs() - 1.0) / f64::from(n);
    let size = if error.is_finite() && x.is_normal() { guess - guess * error } else { guess };
    if odd { size.copysign(x) } else { size }
}
