//! The functions of NVIDIA's libdevice, by their names after `__nv_`.

use kp_build::Builder;
use kp_ir::{BinaryOp, Cast, Comparison, MathFn, Rounding, Type, UnaryOp, Value};

/// The inline assembly that stands for one of them.
const INSTRUCTIONS: [(&str, &str); 8] = [
    ("tanh.approx", "tanhf"),
    ("ex2.approx", "exp2f"),
    ("lg2.approx", "log2f"),
    ("sin.approx", "sinf"),
    ("cos.approx", "cosf"),
    ("sqrt.approx", "sqrtf"),
    ("rsqrt.approx", "rsqrtf"),
    ("rcp.approx", "frcp_rn"),
];

pub fn of_instruction(assembly: &str) -> Option<&'static str> {
    let text = assembly.replace("\\0A", "").replace(".ftz", "").replace(' ', "");
    let name = text.strip_suffix(".f32$0,$1;")?;
    INSTRUCTIONS.iter().find(|it| it.0 == name).map(|it| it.1)
}

pub fn math_function(name: &str) -> Option<MathFn> {
    MathFn::ALL.iter().copied().find(|it| it.name() == name)
}

/// `None` if it takes other operands.
pub fn apply(b: &mut Builder, function: MathFn, operands: &[Value]) -> Option<Value> {
    let types = Vec::from_iter(operands.iter().map(|&it| b.type_of(it)));
    let first = *types.first().filter(|it| it.is_float())?;
    (function.operand_types(first) == types).then(|| b.math(function, operands))
}

pub fn absolute(b: &mut Builder, value: Value) -> Value {
    let (is_negative, negated) =
        (b.compare(Comparison::SLt, value, 0), b.binary_from(BinaryOp::Sub, 0, value));
    b.select(is_negative, negated, value)
}

/// `None` for a function that has no model. The result should have the type `to`.
pub fn call(b: &mut Builder, name: &str, operands: &[Value], to: Type) -> Option<Value> {
    let ty = b.type_of(*operands.first()?);
    let name = name.trim_start_matches("fast_");
    let (name, rounding) = match name.rsplit_once('_') {
        Some((name, "rn")) => (name, Rounding::NearestEven),
        Some((name, "rz")) => (name, Rounding::TowardZero),
        Some((name, "ru")) => (name, Rounding::Up),
        Some((name, "rd")) => (name, Rounding::Down),
        _ => (name, Rounding::NearestEven),
    };
    let is_alike = operands.iter().all(|&it| b.type_of(it) == ty);
    match (name.split_once('2'), operands) {
        _ if ty == Type::Ptr || to == Type::Ptr => None,
        (_, &[x]) if name.contains("_as_") => Some(b.reinterpret(x, to)),
        (Some((from @ ("float" | "double" | "int" | "uint" | "ll" | "ull"), into)), &[x]) => {
            convert(b, x, to, [from, into], rounding)
        }
        _ if rounding != Rounding::NearestEven => None,
        _ if ty.is_integer() => on_integers(b, name, operands, to).filter(|_| is_alike),
        _ => [name, name.strip_suffix(['f', 'd']).unwrap_or(name)].into_iter().find_map(|name| {
            let name = match name {
                "powi" => "pown",
                "scalbn" => "ldexp",
                "nearbyint" => "rint",
                "fsqrt" | "dsqrt" => "sqrt",
                "frsqrt" => "rsqrt",
                _ => name,
            };
            match math_function(name) {
                Some(function) => apply(b, function, operands),
                None => is_alike.then(|| on_floats(b, name, operands, to))?,
            }
        }),
    }
}

fn convert(
    b: &mut Builder,
    x: Value,
    to: Type,
    [from, into]: [&str; 2],
    rounding: Rounding,
) -> Option<Value> {
    let signed = !from.starts_with('u') && !into.starts_with('u');
    match (b.type_of(x).is_float(), to.is_float()) {
        _ if into.ends_with("oint") || into.ends_with("iint") => None,
        (true, true) => Some(b.cast(Cast::FloatToFloat(rounding), x, to)),
        (false, true) => Some(b.cast(Cast::IntToFloat { signed, rounding }, x, to)),
        (true, false) => {
            let whole = match rounding {
                Rounding::NearestEven => MathFn::Rint,
                Rounding::TowardZero => MathFn::Trunc,
                Rounding::Up => MathFn::Ceil,
                Rounding::Down => MathFn::Floor,
            };
            let whole = b.math(whole, &[x]);
            Some(b.cast(Cast::FloatToInt { signed, saturate: true }, whole, to))
        }
        (false, false) => None,
    }
}

fn on_integers(b: &mut Builder, name: &str, operands: &[Value], to: Type) -> Option<Value> {
    let is_alike = operands.iter().all(|&it| b.type_of(it) == b.type_of(operands[0]));
    let result = match (name, operands) {
        _ if !is_alike || !to.is_integer() => return None,
        ("abs" | "llabs", &[x]) => absolute(b, x),
        ("popc" | "popcll", &[x]) => b.unary(UnaryOp::CountOnes, x),
        ("clz" | "clzll", &[x]) => b.unary(UnaryOp::LeadingZeros, x),
        ("brev" | "brevll", &[x]) => b.unary(UnaryOp::ReverseBits, x),
        ("ffs" | "ffsll", &[x]) => {
            let (zeros, is_zero) =
                (b.unary(UnaryOp::TrailingZeros, x), b.compare(Comparison::Eq, x, 0));
            let place = b.binary(BinaryOp::Add, zeros, 1);
            b.select(is_zero, 0, place)
        }
        ("mulhi" | "mul64hi", &[x, y]) => b.binary(BinaryOp::SMulHigh, x, y),
        ("umulhi" | "umul64hi", &[x, y]) => b.binary(BinaryOp::UMulHigh, x, y),
        _ => return None,
    };
    Some(b.resize(result, to, false))
}

fn on_floats(b: &mut Builder, name: &str, operands: &[Value], to: Type) -> Option<Value> {
    let test = |b: &mut Builder, holds: Value| to.is_integer().then(|| b.resize(holds, to, false));
    Some(match (name, operands) {
        ("fadd" | "dadd", &[x, y]) => b.binary(BinaryOp::FAdd, x, y),
        ("fsub" | "dsub", &[x, y]) => b.binary(BinaryOp::FSub, x, y),
        ("fmul" | "dmul", &[x, y]) => b.binary(BinaryOp::FMul, x, y),
        ("fdiv" | "ddiv" | "fdivide", &[x, y]) => b.binary(BinaryOp::FDiv, x, y),
        ("frcp" | "drcp", &[x]) => b.binary_from(BinaryOp::FDiv, 1.0, x),
        ("fabs", &[x]) => b.unary(UnaryOp::FAbs, x),
        ("rcbrt" | "rhypot", _) => {
            let plain = apply(b, math_function(&name[1..])?, operands)?;
            b.binary_from(BinaryOp::FDiv, 1.0, plain)
        }
        ("normcdf", &[x]) => {
            let scaled = b.binary(BinaryOp::FMul, x, -std::f64::consts::FRAC_1_SQRT_2);
            let twice = b.math(MathFn::Erfc, &[scaled]);
            b.binary(BinaryOp::FMul, twice, 0.5)
        }
        ("saturate", &[x]) => {
            let [zero, one] = [0.0, 1.0].map(|it| kp_build::Operand::value(it, b, b.type_of(x)));
            let raised = b.math(MathFn::FMax, &[x, zero]);
            b.math(MathFn::FMin, &[raised, one])
        }
        ("llrint" | "llround", &[x]) if to.is_integer() => {
            let whole = apply(b, math_function(&name[2..])?, &[x])?;
            b.cast(Cast::FloatToInt { signed: true, saturate: true }, whole, to)
        }
        ("isnan", &[x]) => {
            let holds = b.compare(Comparison::FNe, x, x);
            test(b, holds)?
        }
        ("isinf" | "finite" | "isfinite", &[x]) => {
            let size = b.unary(UnaryOp::FAbs, x);
            let comparison = if name == "isinf" { Comparison::FEq } else { Comparison::FLt };
            let holds = b.compare(comparison, size, f64::INFINITY);
            test(b, holds)?
        }
        ("signbit", &[x]) => {
            let bits = b.reinterpret(x, Type::integer(b.type_of(x).bits().into()));
            let holds = b.compare(Comparison::SLt, bits, 0);
            test(b, holds)?
        }
        _ => return None,
    })
}
