//! How far a device's floating-point results may lie from the executor's.
//!
//! The bounds are those of the full profile in "Relative Error as ULPs" of the OpenCL C specification.

use kp_driver::Backend;
use kp_ir::{BinaryOp, Collective, Function, Language, MathFn, Op, Type, Value};

/// What one device may do, with one set of build options.
#[derive(Clone, Copy, Debug, Default)]
pub struct Leeway {
    pub flushes_floats: bool,
    pub flushes_doubles: bool,
    /// The options let the compiler change floating-point results by any amount.
    pub relaxes_math: bool,
    pub has_sub_groups: bool,
    /// Floats this close, relatively or absolutely, are the same, whatever computed them.
    pub tolerance: f64,
}

const RELAXING: [&str; 6] = [
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "--use_fast_math",
    "-use_fast_math",
];
const FLUSHING: [&str; 3] = ["-cl-denorms-are-zero", "--ftz=true", "-ftz=true"];

impl Leeway {
    pub fn of(backend: &Backend, options: &[String]) -> Self {
        let has = |flags: &[&str]| options.iter().any(|option| flags.contains(&option.as_str()));
        let (relaxes_math, flushes) = (has(&RELAXING), has(&FLUSHING) || has(&RELAXING));
        Self {
            flushes_floats: flushes || !backend.has_denormals(),
            flushes_doubles: flushes,
            relaxes_math,
            has_sub_groups: backend.has_sub_groups(),
            tolerance: 0.0,
        }
    }

    /// What either of two devices may do.
    pub fn or(self, other: Self) -> Self {
        Self {
            flushes_floats: self.flushes_floats || other.flushes_floats,
            flushes_doubles: self.flushes_doubles || other.flushes_doubles,
            relaxes_math: self.relaxes_math || other.relaxes_math,
            has_sub_groups: self.has_sub_groups || other.has_sub_groups,
            tolerance: self.tolerance.max(other.tolerance),
        }
    }

    pub(crate) fn flushes(&self, ty: Type) -> bool {
        if ty == Type::F64 { self.flushes_doubles } else { ty == Type::F16 || self.flushes_floats }
    }
}

/// The error that an instruction's floating-point results may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    None,
    /// A product, which a compiler may fuse with a sum and so not round at all.
    Unrounded,
    Ulps(f64),
    /// At most this value of the function.
    Absolute(Value),
    /// The language sets no bound.
    Unbounded,
}

/// The error of `op`, whose results have type `ty`.
pub fn error_of(op: &Op, ty: Type, function: &Function, language: Language) -> Error {
    let error = match op {
        Op::Binary(BinaryOp::FMul, ..) => return Error::Unrounded,
        Op::Binary(BinaryOp::FDiv, ..) | Op::Math(MathFn::Sqrt, _) if ty == Type::F64 => {
            return Error::None;
        }
        Op::Binary(BinaryOp::FDiv, ..) => Error::Ulps(2.5),
        Op::Math(MathFn::WithinError, operands) => Error::Absolute(operands[1]),
        Op::Math(MathFn::WithinUlps, operands) => match function.constant(operands[1]) {
            Some(MathFn::ANY_ULPS) | None => Error::Unbounded,
            Some(ulps) => Error::Ulps(ulps as f64),
        },
        Op::Math(math, _) if math.is_exact() => return Error::None,
        // The executor's own doubles are not correctly rounded either.
        Op::Math(math, _) => ulps(*math).map_or(Error::Unbounded, |ulps| {
            Error::Ulps(if ty == Type::F64 { 2.0 * ulps } else { ulps })
        }),
        Op::Collective { op, .. } if accumulates(op) => Error::Unbounded,
        Op::ImageRead { .. } => Error::Ulps(3.0),
        _ => return Error::None,
    };
    // The IR does not tell CUDA's `sinf` from `__sinf`, or `/` from `__fdividef`.
    if language == Language::OpenCl { error } else { Error::Unbounded }
}

/// Whether a collective operation on floats adds or multiplies them, in an order of its own.
fn accumulates(op: &Collective) -> bool {
    use Collective::{ExclusiveScan, InclusiveScan, Mma, Reduce};
    use kp_ir::Combiner::Binary;
    matches!(op, Reduce(Binary(_)) | InclusiveScan(Binary(_)) | ExclusiveScan(Binary(_)) | Mma(_))
}

fn ulps(function: MathFn) -> Option<f64> {
    use MathFn::*;
    let bounds: [(f64, &[MathFn]); 6] = [
        (2.0, &[Cbrt, Log1p, Rsqrt]),
        (3.0, &[Exp, Exp2, Exp10, Expm1, Log, Log2, Log10, Sqrt]),
        (4.0, &[Acos, Acosh, Asin, Asinh, Cos, Cosh, CosPi, Hypot, Sin, Sinh, SinPi]),
        (5.0, &[Atan, Atanh, Tan, Tanh]),
        (6.0, &[Atan2, TanPi]),
        (16.0, &[Erf, Erfc, Pow, PowN, PowR, RootN, TGamma]),
    ];
    bounds.into_iter().find(|(_, functions)| functions.contains(&function)).map(|(ulps, _)| ulps)
}

/// Whether `op` computes with floats, as opposed to moving their bits.
pub fn is_arithmetic(op: &Op, function: &Function) -> bool {
    let has_float = || op.operands().iter().any(|&operand| function.type_of(operand).is_float());
    match op {
        Op::Cast(kp_ir::Cast::Bits, _) => false,
        Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::Cast(..) | Op::Math(..) => {
            has_float()
        }
        _ => false,
    }
}
