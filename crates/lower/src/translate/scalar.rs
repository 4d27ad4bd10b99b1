//! Instructions that only compute: arithmetic, comparisons, conversions and moves between lanes.

use kp_build::Builder;
use kp_ir::{BinaryOp, Cast, Comparison, MathFn, Rounding, Type, UnaryOp, Value, Values};
use smallvec::smallvec;

use super::function::{Translator, check_size};
use super::{Failure, malformed, unsupported, wide};
use crate::llvm::{Expr, Kind, Operand, Operation, Ty};

impl<'t> Translator<'_, '_, 't> {
    pub fn pure(&mut self, operation: &Operation<'t>) -> Result<Values, Failure> {
        let Operation { kind, operands } = operation;
        if let Kind::Address(ty) = kind {
            return Ok(smallvec![self.address(ty, operands)?]);
        }
        if let Kind::Shuffle = kind {
            return self.shuffle(operands);
        }
        if let Some(result) = self.indexed_component(operation)? {
            return Ok(result);
        }
        let values = match kind {
            Kind::Select => self.all_passed(operands)?,
            _ => self.operands(operands)?,
        };
        let moves_members = matches!(kind, Kind::ExtractMember(_) | Kind::InsertMember(_));
        if values.is_empty() || !moves_members && values.iter().any(Values::is_empty) {
            return Err(malformed("an operand that holds nothing").into());
        }
        let (builder, ty) = (&mut self.builder, &operands[0].ty);
        if let Some(words) = wide::expand(builder, kind, ty, &values) {
            return Ok(words);
        }
        let pairs = || values[0].iter().copied().zip(values[values.len() - 1].iter().copied());
        Ok(match kind {
            Kind::Arithmetic { opcode, no_signed_wrap } => {
                check_arithmetic(ty)?;
                pairs()
                    .map(|(a, b)| arithmetic(builder, opcode, *no_signed_wrap, ty, a, b))
                    .collect()
            }
            Kind::Compare(predicate) => {
                check_arithmetic(ty)?;
                pairs()
                    .map(|(a, b)| compare(builder, predicate, ty, a, b))
                    .collect::<Result<_, _>>()?
            }
            Kind::Convert(opcode, to) => convert(builder, opcode, ty, check_size(to)?, &values[0])?,
            Kind::Select => {
                let lanes = values[0].iter().cycle().zip(values[1].iter().zip(&values[2]));
                lanes.map(|(&condition, (&a, &b))| builder.select(condition, a, b)).collect()
            }
            Kind::ExtractLane => smallvec![builder.pick(&values[0], values[1][0])],
            Kind::InsertLane => {
                let replace = |(lane, &old): (u64, &Value)| {
                    let is_chosen = builder.compare(Comparison::Eq, values[2][0], lane);
                    builder.select(is_chosen, values[1][0], old)
                };
                (0..).zip(&values[0]).map(replace).collect()
            }
            Kind::ExtractMember(path) => values[0][member_range(ty, path)?].into(),
            Kind::InsertMember(path) => {
                let range = member_range(ty, path)?;
                [&values[0][..range.start], &values[1], &values[0][range.end..]].concat().into()
            }
            _ => values[0].clone(),
        })
    }

    fn shuffle(&mut self, operands: &[Operand<'t>]) -> Result<Values, Failure> {
        let lanes = [self.operand(&operands[0])?, self.operand(&operands[1])?];
        let lanes: Values = lanes.into_iter().flatten().collect();
        let ty = self.builder.type_of(*lanes.first().ok_or_else(|| malformed("an empty vector"))?);
        check_size(&operands[2].ty)?;
        let pick = |index: Option<usize>| index.and_then(|index| lanes.get(index).copied());
        let picked = shuffle_mask(&operands[2]).into_iter().map(pick);
        Ok(picked.map(|lane| lane.unwrap_or_else(|| self.undefined(ty))).collect())
    }
}

/// Where each lane of a shuffle comes from; `None` if it is left undefined.
pub(super) fn shuffle_mask(mask: &Operand) -> Vec<Option<usize>> {
    let index = |lane: &Operand| lane.bits().map(|bits| bits as usize);
    let count = mask.ty.lane_count().min(u16::MAX.into());
    match &mask.expr {
        Expr::Aggregate(lanes) => lanes.iter().map(index).collect(),
        Expr::Splat(lane) => vec![index(lane); count],
        _ => vec![index(mask); count],
    }
}

fn member_range(mut ty: &Ty, path: &[u64]) -> Result<std::ops::Range<usize>, Failure> {
    let mut start = 0;
    for &index in path {
        let (_, inner) = ty.member(index).ok_or_else(|| malformed("a member that is not there"))?;
        start +=
            (0..index).filter_map(|at| ty.member(at)).map(|(_, ty)| ty.scalar_count()).sum::<u64>();
        ty = inner;
    }
    Ok(start as usize..(start + ty.scalar_count()) as usize)
}

fn check_arithmetic(ty: &Ty) -> Result<(), Failure> {
    match ty.lane() {
        Ty::Int(65..) => unsupported("this operation on more than 64 bits"),
        Ty::BFloat => unsupported("arithmetic on `__bf16`"),
        _ => Ok(()),
    }
}

/// Fills the unused bits of an integer of odd width with its sign.
fn extend_sign(builder: &mut Builder, ty: &Ty, value: Value) -> Value {
    let unused = u64::from((builder.type_of(value).mask() & !ty.bit_mask()).count_ones());
    if unused == 0 {
        return value;
    }
    let raised = builder.binary(BinaryOp::Shl, value, unused);
    builder.binary(BinaryOp::AShr, raised, unused)
}

fn clear_unused(builder: &mut Builder, ty: &Ty, value: Value) -> Value {
    if let Ty::Int(_) = ty.lane() {
        builder.binary(BinaryOp::And, value, ty.bit_mask())
    } else {
        value
    }
}

fn arithmetic(
    builder: &mut Builder,
    opcode: &str,
    signed: bool,
    ty: &Ty,
    a: Value,
    b: Value,
) -> Value {
    use BinaryOp::*;
    let op = match opcode {
        "fneg" => return builder.unary(UnaryOp::FNeg, a),
        "frem" => return builder.math(MathFn::FMod, &[a, b]),
        "add" if signed => SAdd,
        "sub" if signed => SSub,
        "mul" if signed => SMul,
        "add" => Add,
        "sub" => Sub,
        "mul" => Mul,
        "udiv" => UDiv,
        "sdiv" => SDiv,
        "urem" => URem,
        "srem" => SRem,
        "shl" => Shl,
        "lshr" => LShr,
        "ashr" => AShr,
        "and" => And,
        "or" => Or,
        "xor" => Xor,
        "fadd" => FAdd,
        "fsub" => FSub,
        "fmul" => FMul,
        _ => FDiv,
    };
    let (a, b) = match op {
        SDiv | SRem | AShr => (extend_sign(builder, ty, a), extend_sign(builder, ty, b)),
        _ => (a, b),
    };
    let result = builder.binary(op, a, b);
    clear_unused(builder, ty, result)
}

fn compare(
    builder: &mut Builder,
    predicate: &str,
    ty: &Ty,
    a: Value,
    b: Value,
) -> Result<Value, Failure> {
    use Comparison::*;
    if builder.type_of(a).is_float() {
        return compare_floats(builder, predicate, a, b);
    }
    let (a, b) = match predicate.starts_with('s') {
        true => (extend_sign(builder, ty, a), extend_sign(builder, ty, b)),
        false => (a, b),
    };
    let (op, a, b) = match predicate {
        "eq" => (Eq, a, b),
        "ne" => (Ne, a, b),
        "ult" => (ULt, a, b),
        "ule" => (ULe, a, b),
        "ugt" => (ULt, b, a),
        "uge" => (ULe, b, a),
        "slt" => (SLt, a, b),
        "sle" => (SLe, a, b),
        "sgt" => (SLt, b, a),
        "sge" => (SLe, b, a),
        _ => return unsupported(format!("the comparison `{predicate}`")),
    };
    Ok(builder.compare(op, a, b))
}

fn compare_floats(
    builder: &mut Builder,
    predicate: &str,
    a: Value,
    b: Value,
) -> Result<Value, Failure> {
    use Comparison::*;
    // Each unordered predicate is the negation of an ordered one.
    let holds = match predicate {
        "une" => return Ok(builder.compare(FNe, a, b)),
        "oeq" => builder.compare(FEq, a, b),
        "olt" | "uge" => builder.compare(FLt, a, b),
        "ole" | "ugt" => builder.compare(FLe, a, b),
        "ogt" | "ule" => builder.compare(FLt, b, a),
        "oge" | "ult" => builder.compare(FLe, b, a),
        "one" | "ueq" => builder.either_way(FLt, a, b),
        "ord" | "uno" => builder.either_way(FLe, a, b),
        _ => return unsupported(format!("the comparison `{predicate}`")),
    };
    Ok(if predicate.starts_with('u') { builder.not(holds) } else { holds })
}

fn convert(
    builder: &mut Builder,
    opcode: &str,
    from: &Ty,
    to: &Ty,
    values: &[Value],
) -> Result<Values, Failure> {
    let types = to.scalars();
    match opcode {
        "addrspacecast" => return Ok(values.into()),
        "bitcast" => return Ok(builder.repack(values, &types)),
        _ => [from, to].into_iter().try_for_each(check_arithmetic)?,
    }
    let rounding = Rounding::NearestEven;
    let lane = |(&value, ty): (&Value, Type)| {
        let value = match opcode {
            "sext" | "sitofp" => extend_sign(builder, from, value),
            _ => value,
        };
        let signed = matches!(opcode, "sext" | "sitofp" | "fptosi");
        let result = match opcode {
            "trunc" | "zext" | "sext" => builder.resize(value, ty, signed),
            "ptrtoint" | "inttoptr" => builder.reinterpret(value, ty),
            "fptoui" | "fptosi" => {
                builder.cast(Cast::FloatToInt { signed, saturate: false }, value, ty)
            }
            "uitofp" | "sitofp" => builder.cast(Cast::IntToFloat { signed, rounding }, value, ty),
            _ => builder.cast(Cast::FloatToFloat(rounding), value, ty),
        };
        clear_unused(builder, to, result)
    };
    Ok(values.iter().zip(types).map(lane).collect())
}
