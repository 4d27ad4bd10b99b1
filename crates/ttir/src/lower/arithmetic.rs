//! Operations that compute each lane of their result from the same lane of their operands.

use kp_build::floats::{narrow, widen};
use kp_ir::{BinaryOp, Cast, Comparison, MathFn, Op, Rounding, Type, UnaryOp, Value, eval};

use super::{Lowered, Lowering, Tile, libdevice, wrong_operands};
use crate::Error;
use crate::syntax::{Element, Format, Operation};

/// With the operation that takes its place where an overflow is a defect.
const INTEGER: [(&str, BinaryOp, Option<BinaryOp>); 18] = [
    ("arith.addi", BinaryOp::Add, Some(BinaryOp::SAdd)),
    ("arith.subi", BinaryOp::Sub, Some(BinaryOp::SSub)),
    ("arith.muli", BinaryOp::Mul, Some(BinaryOp::SMul)),
    ("arith.divsi", BinaryOp::SDiv, None),
    ("arith.divui", BinaryOp::UDiv, None),
    ("arith.remsi", BinaryOp::SRem, None),
    ("arith.remui", BinaryOp::URem, None),
    ("arith.andi", BinaryOp::And, None),
    ("arith.ori", BinaryOp::Or, None),
    ("arith.xori", BinaryOp::Xor, None),
    ("arith.shli", BinaryOp::Shl, None),
    ("arith.shrsi", BinaryOp::AShr, None),
    ("arith.shrui", BinaryOp::LShr, None),
    ("arith.minsi", BinaryOp::SMin, None),
    ("arith.minui", BinaryOp::UMin, None),
    ("arith.maxsi", BinaryOp::SMax, None),
    ("arith.maxui", BinaryOp::UMax, None),
    ("tt.mulhiui", BinaryOp::UMulHigh, None),
];

/// The operation that wraps around.
pub fn integer_operation(name: &str) -> Option<BinaryOp> {
    INTEGER.iter().find(|it| it.0 == name).map(|it| it.1)
}

pub fn float_operation(name: &str) -> Option<BinaryOp> {
    Some(match name {
        "arith.addf" => BinaryOp::FAdd,
        "arith.subf" => BinaryOp::FSub,
        "arith.mulf" => BinaryOp::FMul,
        "arith.divf" | "tt.precise_divf" | "tt.approx_divf" => BinaryOp::FDiv,
        _ => return None,
    })
}

fn float_function(name: &str) -> Option<MathFn> {
    let plain = match name {
        "arith.remf" => "fmod",
        "arith.minnumf" | "arith.minimumf" => "fmin",
        "arith.maxnumf" | "arith.maximumf" => "fmax",
        "tt.precise_sqrt" => "sqrt",
        "math.powf" => "pow",
        "math.roundeven" => "rint",
        _ => name.strip_prefix("math.")?,
    };
    libdevice::math_function(plain)
}

impl Lowering<'_, '_> {
    pub(super) fn elementwise(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        if let ("arith.constant" | "ub.poison", []) = (op.name, operands) {
            let ty = if op.types.is_empty() { None } else { Some(self.result_type(op)?) };
            let (shape, element) =
                ty.map_or((Vec::new(), Element::BOOL), |it| (it.shape, it.element));
            let value = self.constant(op, &element)?;
            return Ok(vec![Tile { is_uniform: true, ..Tile::new(value, &shape, element) }]);
        }
        let shape = self.lane_by_lane(op, operands)?;
        let results = match op.name {
            "tt.extern_elementwise" | "tt.elementwise_inline_asm" => self.foreign(op, operands)?,
            _ => vec![self.scalar_operation(op, operands)?],
        };
        let is_uniform = operands.iter().all(|it| it.is_uniform);
        let tile = |(value, element)| Tile { is_uniform, ..Tile::new(value, &shape, element) };
        Ok(results.into_iter().map(tile).collect())
    }

    /// A poison value is one that no path uses, such as a variable's before a loop assigns it.
    fn constant(&mut self, op: &Operation, element: &Element) -> Result<Value, Error> {
        let word = op.words.first().copied().unwrap_or("0x0");
        let text = word.strip_prefix("dense<").and_then(|it| it.strip_suffix('>')).unwrap_or(word);
        let bits = match (text, text.strip_prefix("0x"), element) {
            ("true" | "false", _, Element::Integer(_)) => Some(u64::from(text == "true")),
            (_, Some(hex), _) => u64::from_str_radix(hex, 16).ok(),
            (_, None, Element::Integer(_)) => text.parse::<i128>().ok().map(|it| it as u64),
            (_, None, &Element::Float(format)) if text.parse::<f64>().is_ok() => {
                let bits = eval::float_bits(Type::F64, text.parse().unwrap_or_default());
                let exact = self.b.constant(Type::F64, bits);
                return Ok(narrow(&mut self.b, exact, format, Rounding::NearestEven));
            }
            _ => None,
        };
        let bits = bits.ok_or_else(|| self.unmodelled("a constant whose lanes differ".into()))?;
        Ok(self.b.constant(element.held_as(), bits))
    }

    fn scalar_operation(
        &mut self,
        op: &Operation,
        operands: &[Tile],
    ) -> Result<(Value, Element), Error> {
        let is_alike = |all: &[Tile]| all.iter().all(|it| it.ty.element == all[0].ty.element);
        let found = match (op.name, operands) {
            ("arith.select", [test, a, b])
                if test.ty.element == Element::BOOL && is_alike(&operands[1..]) =>
            {
                Some((self.b.select(test.value, a.value, b.value), a.ty.element.clone()))
            }
            ("tt.addptr", [pointer, offset]) => {
                Some((self.moved(op, pointer, offset)?, pointer.ty.element.clone()))
            }
            (_, [first, ..]) if is_alike(operands) => match first.ty.element {
                Element::Integer(_) => self.on_integers(op, operands),
                Element::Float(format) => self.on_floats(op, operands, format),
                Element::Pointer(_) | Element::Other(_) => None,
            },
            _ => None,
        };
        let converted = match (found, operands) {
            (None, [only]) if !op.types.is_empty() => {
                let to = self.result_type(op)?.element;
                self.converted(op, only, &to).map(|value| (value, to))
            }
            (found, _) => found,
        };
        converted.ok_or_else(|| self.unmodelled(format!("the operation `{}`", op.name)))
    }

    fn moved(&mut self, op: &Operation, pointer: &Tile, offset: &Tile) -> Result<Value, Error> {
        let (Element::Pointer(pointee), &Element::Integer(ty)) =
            (&pointer.ty.element, &offset.ty.element)
        else {
            return Err(wrong_operands(op));
        };
        let elements = self.b.resize(offset.value, Type::I64, ty != Type::I1);
        let bytes = self.b.binary(BinaryOp::Mul, elements, pointee.bytes());
        Ok(self.b.offset(pointer.value, bytes))
    }

    fn on_integers(&mut self, op: &Operation, operands: &[Tile]) -> Option<(Value, Element)> {
        let element = operands[0].ty.element.clone();
        let values = Vec::from_iter(operands.iter().map(|it| it.value));
        Some(match (op.name, &values[..]) {
            ("arith.cmpi", &[a, b]) => {
                let (comparison, a, b) = match *op.words.first()? {
                    "eq" => (Comparison::Eq, a, b),
                    "ne" => (Comparison::Ne, a, b),
                    "slt" => (Comparison::SLt, a, b),
                    "sle" => (Comparison::SLe, a, b),
                    "sgt" => (Comparison::SLt, b, a),
                    "sge" => (Comparison::SLe, b, a),
                    "ult" => (Comparison::ULt, a, b),
                    "ule" => (Comparison::ULe, a, b),
                    "ugt" => (Comparison::ULt, b, a),
                    "uge" => (Comparison::ULe, b, a),
                    _ => return None,
                };
                (self.b.compare(comparison, a, b), Element::BOOL)
            }
            ("math.absi", &[a]) => (libdevice::absolute(&mut self.b, a), element),
            (name, &[a, b]) => {
                let &(_, wrapping, exact) = INTEGER.iter().find(|it| it.0 == name)?;
                let counts =
                    op.results.iter().any(|&it| self.flow.counts[it]) && element != Element::BOOL;
                (self.b.binary(exact.filter(|_| counts).unwrap_or(wrapping), a, b), element)
            }
            _ => return None,
        })
    }

    fn on_floats(
        &mut self,
        op: &Operation,
        operands: &[Tile],
        format: Format,
    ) -> Option<(Value, Element)> {
        let b = &mut self.b;
        let values = Vec::from_iter(operands.iter().map(|it| widen(b, it.value, format)));
        let mut result = match (op.name, &values[..], float_operation(op.name)) {
            ("arith.cmpf", &[x, y], _) => {
                return Some((self.compare_floats(op.words.first()?, x, y)?, Element::BOOL));
            }
            (_, &[x, y], Some(operation)) => b.binary(operation, x, y),
            ("arith.negf", &[x], _) => b.unary(UnaryOp::FNeg, x),
            ("math.absf", &[x], _) => b.unary(UnaryOp::FAbs, x),
            ("tt.clampf", &[x, low, high], _) => {
                let raised = b.math(MathFn::FMax, &[x, low]);
                b.math(MathFn::FMin, &[raised, high])
            }
            (name, ..) => libdevice::apply(b, float_function(name)?, &values)
                .filter(|&it| b.type_of(it).is_float())?,
        };
        let keeps_nan = matches!(op.name, "arith.minimumf" | "arith.maximumf")
            || op.attribute("propagateNan") == Some("all");
        for &value in values.iter().filter(|_| keeps_nan) {
            let is_nan = b.compare(Comparison::FNe, value, value);
            result = b.select(is_nan, value, result);
        }
        Some((narrow(b, result, format, Rounding::NearestEven), Element::Float(format)))
    }

    /// A predicate that starts with `u` also holds if either side is NaN.
    fn compare_floats(&mut self, predicate: &str, x: Value, y: Value) -> Option<Value> {
        let (ordered, is_negated) = match predicate {
            "une" => ("oeq", true),
            "ueq" => ("one", true),
            "ult" => ("oge", true),
            "ule" => ("ogt", true),
            "ugt" => ("ole", true),
            "uge" => ("olt", true),
            "uno" => ("ord", true),
            _ => (predicate, false),
        };
        let holds = match ordered {
            "oeq" => self.b.compare(Comparison::FEq, x, y),
            "olt" => self.b.compare(Comparison::FLt, x, y),
            "ole" => self.b.compare(Comparison::FLe, x, y),
            "ogt" => self.b.compare(Comparison::FLt, y, x),
            "oge" => self.b.compare(Comparison::FLe, y, x),
            "one" => self.b.either_way(Comparison::FLt, x, y),
            "ord" => self.b.either_way(Comparison::FLe, x, y),
            _ => return None,
        };
        Some(if is_negated { self.b.not(holds) } else { holds })
    }

    fn converted(&mut self, op: &Operation, tile: &Tile, to: &Element) -> Option<Value> {
        use Element::{Float, Integer, Pointer};
        let (b, value, from) = (&mut self.b, tile.value, &tile.ty.element);
        let signed = matches!(op.name, "arith.extsi" | "arith.sitofp" | "arith.fptosi");
        let rounding = match op.attribute("rounding") {
            Some("rtz") => Rounding::TowardZero,
            _ => Rounding::NearestEven,
        };
        Some(match (op.name, from, to) {
            ("arith.extsi" | "arith.extui" | "arith.trunci", Integer(_), &Integer(ty)) => {
                b.resize(value, ty, signed)
            }
            ("arith.extf" | "arith.truncf" | "tt.fp_to_fp", &Float(from), &Float(to)) => {
                let wide = widen(b, value, from);
                narrow(b, wide, to, rounding)
            }
            ("arith.sitofp" | "arith.uitofp", Integer(_), &Float(format)) => {
                let ty = if format == Format::F64 { Type::F64 } else { Type::F32 };
                let wide = b.cast(Cast::IntToFloat { signed, rounding }, value, ty);
                narrow(b, wide, format, rounding)
            }
            ("arith.fptosi" | "arith.fptoui", &Float(format), &Integer(ty)) => {
                let wide = widen(b, value, format);
                b.cast(Cast::FloatToInt { signed, saturate: true }, wide, ty)
            }
            ("tt.bitcast", Pointer(_), Pointer(_)) => value,
            ("tt.bitcast" | "arith.bitcast", Integer(_) | Float(_), Integer(_) | Float(_))
            | ("tt.ptr_to_int", Pointer(_), Integer(_))
            | ("tt.int_to_ptr", Integer(_), Pointer(_)) => b.reinterpret(value, to.held_as()),
            _ => return None,
        })
    }

    /// A function of libdevice, or inline assembly.
    fn foreign(
        &mut self,
        op: &Operation,
        operands: &[Tile],
    ) -> Result<Vec<(Value, Element)>, Error> {
        let types = op.types.iter().map(|it| Ok(self.checked(op, Some(it))?.element));
        let elements: Vec<Element> = types.collect::<Result<_, Error>>()?;
        let held = Vec::from_iter(elements.iter().map(Element::held_as));
        let values = Vec::from_iter(operands.iter().map(|it| it.value));
        let text = op.words.first().copied().unwrap_or_default();
        let (known, what) = match op.attribute("symbol") {
            Some(symbol) => (symbol.strip_prefix("__nv_"), format!("the function `{symbol}`")),
            None => (libdevice::of_instruction(text), "inline assembly".to_owned()),
        };
        let is_pure = op.attribute("pure") == Some("true");
        let result = known
            .zip(held.first())
            .and_then(|(name, &ty)| libdevice::call(&mut self.b, name, &values, ty));
        let results = match result.filter(|&it| held == [self.b.type_of(it)]) {
            Some(result) => vec![result],
            None if is_pure => {
                self.b.emit(Op::Unmodelled { what, has_effects: false }, &held).to_vec()
            }
            None => return Err(self.unmodelled(what)),
        };
        Ok(results.into_iter().zip(elements).collect())
    }
}
