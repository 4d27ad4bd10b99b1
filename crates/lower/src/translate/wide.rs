//! Integers of 128 bits, as a low and a high word. In OpenCL C every `ULL` constant is one.

use kp_build::Builder;
use kp_ir::BinaryOp::{self, *};
use kp_ir::Comparison::{Eq, SLt, ULt};
use kp_ir::{Type, Value, Values};
use smallvec::smallvec;

use crate::llvm::{Kind, Ty};

type Wide = [Value; 2];

/// `None` if the operation has nothing to do with such integers, or has no expansion.
pub fn expand(b: &mut Builder, kind: &Kind, ty: &Ty, operands: &[Values]) -> Option<Values> {
    let wide = |index: usize| Wide::try_from(&operands.get(index)?[..]).ok();
    match (kind, ty) {
        (Kind::Arithmetic { opcode, .. }, Ty::Int(128)) => {
            arithmetic(b, opcode, wide(0)?, wide(1)?).map(Values::from_iter)
        }
        (Kind::Compare(predicate), Ty::Int(128)) => {
            Some(smallvec![compare(b, predicate, wide(0)?, wide(1)?)?])
        }
        (Kind::Convert("trunc", to @ Ty::Int(1 | 8 | 16 | 32 | 64)), Ty::Int(128)) => {
            Some(smallvec![b.resize(wide(0)?[0], to.scalars()[0], false)])
        }
        (
            Kind::Convert(opcode @ ("zext" | "sext"), Ty::Int(128)),
            Ty::Int(1 | 8 | 16 | 32 | 64),
        ) => {
            let signed = *opcode == "sext";
            let low = b.resize(operands[0][0], Type::I64, signed);
            Some(smallvec![low, filler(b, signed, low)])
        }
        _ => None,
    }
}

/// The word that continues `word` upward.
fn filler(b: &mut Builder, signed: bool, word: Value) -> Value {
    if signed { b.binary(AShr, word, 63) } else { b.constant(Type::I64, 0) }
}

fn arithmetic(b: &mut Builder, opcode: &str, x: Wide, y: Wide) -> Option<Wide> {
    let mut wordwise = |op: BinaryOp| [0, 1].map(|word| b.binary(op, x[word], y[word]));
    Some(match opcode {
        "and" => wordwise(And),
        "or" => wordwise(Or),
        "xor" => wordwise(Xor),
        "add" | "sub" => {
            let op = if opcode == "add" { Add } else { Sub };
            let [low, high] = wordwise(op);
            let carries =
                if op == Add { b.compare(ULt, low, x[0]) } else { b.compare(ULt, x[0], y[0]) };
            let carry = b.resize(carries, Type::I64, false);
            [low, b.binary(op, high, carry)]
        }
        "mul" => {
            let crossed = [b.binary(Mul, x[0], y[1]), b.binary(Mul, x[1], y[0])];
            let high = b.binary(UMulHigh, x[0], y[0]);
            [
                b.binary(Mul, x[0], y[0]),
                crossed.into_iter().fold(high, |sum, term| b.binary(Add, sum, term)),
            ]
        }
        "shl" => {
            let zero = filler(b, false, x[0]);
            let [high, low] = shift(b, [Shl, LShr], [x[1], x[0], zero], y[0]);
            [low, high]
        }
        "lshr" | "ashr" => {
            let above = filler(b, opcode == "ashr", x[1]);
            shift(b, [LShr, Shl], [x[0], x[1], above], y[0])
        }
        "udiv" | "urem" | "sdiv" | "srem"
            if b.known(x[1]) == Some(0) && b.known(y[1]) == Some(0) =>
        {
            [b.binary(if opcode.ends_with("div") { UDiv } else { URem }, x[0], y[0]), x[1]]
        }
        _ => return None,
    })
}

/// Shifts toward the first of three words, and returns the first two.
fn shift(b: &mut Builder, [toward, back]: [BinaryOp; 2], words: [Value; 3], by: Value) -> Wide {
    let (is_short, by) = (b.compare(ULt, by, 64), b.binary(And, by, 63));
    let rest = b.binary_from(Sub, 64, by);
    let [first, second] = [0, 1].map(|at| {
        let (kept, entering) =
            (b.binary(toward, words[at], by), b.binary(back, words[at + 1], rest));
        b.binary(Or, kept, entering)
    });
    [b.select(is_short, first, second), b.select(is_short, second, words[2])]
}

fn compare(b: &mut Builder, predicate: &str, x: Wide, y: Wide) -> Option<Value> {
    let highs_agree = b.compare(Eq, x[1], y[1]);
    let (sign, relation) = predicate.split_at_checked(predicate.len().checked_sub(2)?)?;
    let holds = if matches!(relation, "eq" | "ne") {
        let lows_agree = b.compare(Eq, x[0], y[0]);
        b.binary(And, highs_agree, lows_agree)
    } else {
        let (x, y) = if matches!(relation, "lt" | "ge") { (x, y) } else { (y, x) };
        let by_high = b.compare(if sign == "s" { SLt } else { ULt }, x[1], y[1]);
        let by_low = b.compare(ULt, x[0], y[0]);
        b.select(highs_agree, by_low, by_high)
    };
    Some(if matches!(relation, "ne" | "ge" | "le") { b.not(holds) } else { holds })
}
