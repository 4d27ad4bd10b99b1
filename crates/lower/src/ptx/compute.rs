//! The PTX instructions that compute within one thread, in their plain forms.

use kp_build::Builder;
use kp_ir::BinaryOp::*;
use kp_ir::{Cast, Comparison, MathFn, Rounding, Type, UnaryOp, Value, Values};
use smallvec::smallvec;

use super::syntax::{Statement, elements};
use super::{Machine, named_type};
use crate::llvm::container;

const ROUNDINGS: [(&str, Rounding); 4] = [
    ("rn", Rounding::NearestEven),
    ("rz", Rounding::TowardZero),
    ("rp", Rounding::Up),
    ("rm", Rounding::Down),
];

/// The place of a field of `bfe` or `bfi`, and as many low bits as it has.
fn bit_field(b: &mut Builder, at: Value, length: Value) -> (Value, Value) {
    let byte = b.constant(b.type_of(at), 0xff);
    let [at, length] = [at, length].map(|it| b.binary(And, it, byte));
    let above = b.binary_from(Shl, b.type_of(at).mask(), length);
    (at, b.not(above))
}

impl Machine<'_, '_> {
    /// `None` if the instruction has no model.
    pub fn compute(&mut self, statement: &Statement) -> Option<Values> {
        let (last, words) = statement.words.split_last()?;
        let (to, sources) = statement.operands.split_first()?;
        if *last == "f16x2" {
            return self.on_halves(words, sources);
        }
        if *last == "add" {
            return self.video(words, sources);
        }
        let (ty, signed) = named_type(last)?;
        let value = match (words, sources) {
            (["mov"], [from]) => {
                let share =
                    |operand| container((ty.bits() as usize / elements(operand).count()) as u64);
                let parts: Option<Values> =
                    elements(from).map(|part| self.read(part, share(from))).collect();
                return Some(self.b.repack(&parts?, &vec![share(to); elements(to).count()]));
            }
            (["selp"], [x, y, condition]) => {
                let (x, y) = (self.read(x, ty)?, self.read(y, ty)?);
                let condition = self.predicate(condition)?;
                self.b.select(condition, x, y)
            }
            _ => {
                let x: Values =
                    sources.iter().map(|source| self.read(source, ty)).collect::<Option<_>>()?;
                match (words, &x[..]) {
                    (["cvt", modes @ .., target], &[x]) => {
                        self.convert(modes, target, x, signed)?
                    }
                    (["setp", relation], &[x, y]) => self.relate(relation, signed, x, y)?,
                    _ if ty.is_float() => self.on_floats(words, &x)?,
                    _ => self.on_integers(words, signed, &x)?,
                }
            }
        };
        Some(smallvec![value])
    }

    fn on_integers(&mut self, words: &[&str], signed: bool, operands: &[Value]) -> Option<Value> {
        let by_sign = |if_signed, otherwise| if signed { if_signed } else { otherwise };
        let (ty, b) = (self.b.type_of(*operands.first()?), &mut *self.b);
        let (x, y) = match (words, operands) {
            (["not"], &[x]) => return Some(b.not(x)),
            (["neg"], &[x]) => return Some(b.binary_from(Sub, 0, x)),
            (["popc"], &[x]) => return Some(b.unary(UnaryOp::CountOnes, x)),
            (["mad", "lo"], &[x, y, z]) => {
                let product = b.binary(Mul, x, y);
                return Some(b.binary(Add, product, z));
            }
            (["mul", "wide"], &[x, y]) if ty != Type::I64 => {
                let [x, y] = [x, y].map(|factor| b.resize(factor, Type::I64, signed));
                return Some(b.binary(Mul, x, y));
            }
            (["bfe"], &[x, at, length]) if !signed => {
                let (at, ones) = bit_field(b, at, length);
                let moved = b.binary(LShr, x, at);
                return Some(b.binary(And, moved, ones));
            }
            (["bfi"], &[x, into, at, length]) => {
                let (at, ones) = bit_field(b, at, length);
                let [x, mask] = [x, ones].map(|it| b.binary(Shl, it, at));
                let changes = b.binary(Xor, x, into);
                let changes = b.binary(And, changes, mask);
                return Some(b.binary(Xor, into, changes));
            }
            (_, &[x, y]) => (x, y),
            _ => return None,
        };
        let op = match words {
            ["add"] => Add,
            ["sub"] => Sub,
            ["mul", "lo"] => Mul,
            ["mul", "hi"] => by_sign(SMulHigh, UMulHigh),
            ["min"] => by_sign(SMin, UMin),
            ["max"] => by_sign(SMax, UMax),
            ["and"] => And,
            ["or"] => Or,
            ["xor"] => Xor,
            ["shl"] if ty != Type::I16 => Shl,
            ["shr"] if ty != Type::I16 => by_sign(AShr, LShr),
            _ => return None,
        };
        Some(b.binary(op, x, y))
    }

    /// The video instructions with which CUB adds to a sum or a shift.
    fn video(&mut self, words: &[&str], sources: &[&str]) -> Option<Values> {
        let op = match words {
            ["vadd", "u32", "u32", "u32"] => Add,
            ["vshl", "u32", "u32", "u32", "clamp"] => Shl,
            ["vshr", "u32", "u32", "u32", "clamp"] => LShr,
            _ => return None,
        };
        let [x, y, z] = <[&str; 3]>::try_from(sources).ok()?.map(|it| self.read(it, Type::I32));
        let first = self.b.binary(op, x?, y?);
        Some(smallvec![self.b.binary(Add, first, z?)])
    }

    pub fn on_floats(&mut self, words: &[&str], operands: &[Value]) -> Option<Value> {
        let ([opcode] | [opcode, "rn"]) = words else { return None };
        Some(match (*opcode, operands) {
            ("add", &[x, y]) => self.b.binary(FAdd, x, y),
            ("sub", &[x, y]) => self.b.binary(FSub, x, y),
            ("mul", &[x, y]) => self.b.binary(FMul, x, y),
            ("div", &[x, y]) => self.b.binary(FDiv, x, y),
            ("neg", &[x]) => self.b.unary(UnaryOp::FNeg, x),
            ("abs", &[x]) => self.b.unary(UnaryOp::FAbs, x),
            ("min", [_, _]) => self.b.math(MathFn::FMin, operands),
            ("max", [_, _]) => self.b.math(MathFn::FMax, operands),
            ("fma", [_, _, _]) => self.b.math(MathFn::Fma, operands),
            _ => return None,
        })
    }

    /// An operation on the two 16-bit floats of each word.
    fn on_halves(&mut self, words: &[&str], sources: &[&str]) -> Option<Values> {
        let mut halves = [Values::new(), Values::new()];
        for source in sources {
            let word = self.read(source, Type::I32)?;
            halves
                .iter_mut()
                .zip(self.b.repack(&[word], &[Type::F16; 2]))
                .for_each(|(all, half)| all.push(half));
        }
        let results = [self.on_floats(words, &halves[0])?, self.on_floats(words, &halves[1])?];
        Some(self.b.repack(&results, &[Type::I32]))
    }

    fn convert(&mut self, modes: &[&str], target: &str, x: Value, signed: bool) -> Option<Value> {
        let ((to, is_signed), from) = (named_type(target)?, self.b.type_of(x));
        let rounding = |mode| Some(ROUNDINGS.iter().find(|known| known.0 == mode)?.1);
        let cast = match (from.is_float(), to.is_float(), modes) {
            (false, false, []) => {
                // A register may be wider than the type, and is then filled by the type's sign.
                let narrow = self.b.resize(x, to, signed);
                return Some(self.b.resize(narrow, Type::I64, is_signed));
            }
            (false, true, &[mode]) => Cast::IntToFloat { signed, rounding: rounding(mode)? },
            (true, true, []) => Cast::FloatToFloat(Rounding::NearestEven),
            (true, true, &[mode]) => Cast::FloatToFloat(rounding(mode)?),
            _ => return None,
        };
        Some(self.b.cast(cast, x, to))
    }

    fn relate(&mut self, relation: &str, signed: bool, x: Value, y: Value) -> Option<Value> {
        use Comparison::*;
        let is_float = self.b.type_of(x).is_float();
        let (equal, less, at_most) = match (is_float, signed) {
            (true, _) => (FEq, FLt, FLe),
            (false, true) => (Eq, SLt, SLe),
            (false, false) => (Eq, ULt, ULe),
        };
        let (op, x, y) = match (relation, is_float) {
            ("eq", _) => (equal, x, y),
            ("ne", false) => (Ne, x, y),
            ("neu", true) => (FNe, x, y),
            ("lt", _) => (less, x, y),
            ("le", _) => (at_most, x, y),
            ("gt", _) => (less, y, x),
            ("ge", _) => (at_most, y, x),
            _ => return None,
        };
        Some(self.b.compare(op, x, y))
    }
}
