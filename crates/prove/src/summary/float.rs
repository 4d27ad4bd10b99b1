//! The range of a float, which bounds an index that is made of it.
//!
//! Rounding keeps order, so an operation that is monotone in each operand has its extremes at the
//! corners of its operands' ranges. A result that uses this lists that the device rounds as the
//! executor does.

use itertools::Itertools;
use kp_ir::{BinaryOp, Cast, Comparison, MathFn, Type, UnaryOp, eval};

use super::recorder::Recorder;
use super::word::Word;
use crate::term::{AtomNode, Cond, Function, Interval, Role, Term};

/// The most values that are looked at for one index.
const MAX_VISITS: u32 = 64;
/// Only the latest comparisons of a value are tried as its guards.
const MAX_GUARDS: usize = 6;

/// A comparison of two floats that the kernel has made.
#[derive(Clone, Copy)]
pub struct FloatTest {
    pub op: Comparison,
    pub ty: Type,
    pub operands: [Term; 2],
    pub holds: Cond,
}

/// With `low > high`, the value can only be NaN.
#[derive(Clone, Copy)]
struct Floats {
    low: f64,
    high: f64,
    may_be_nan: bool,
}

impl Floats {
    const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, may_be_nan: true };
    const NONE: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, may_be_nan: false };

    fn point(value: f64) -> Self {
        match value.is_nan() {
            true => Self { may_be_nan: true, ..Self::NONE },
            false => Self { low: value, high: value, may_be_nan: false },
        }
    }

    fn hull(self, other: Self) -> Self {
        let may_be_nan = self.may_be_nan || other.may_be_nan;
        Self { low: self.low.min(other.low), high: self.high.max(other.high), may_be_nan }
    }

    fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite() && !self.may_be_nan
    }
}

/// The results, of type `to`, of a function that is monotone in each operand.
fn monotone(function: Function, from: Type, to: Type, operands: &[Floats]) -> Floats {
    let ends = |it: &Floats| [it.low, it.high].map(|end| eval::float_bits(from, end).into());
    let corners = operands.iter().map(ends).multi_cartesian_product().map(|corner| {
        let value = eval::float_value(to, function.evaluate(&corner)? as u64);
        (!value.is_nan()).then(|| Floats::point(value))
    });
    let range = corners.collect::<Option<Vec<_>>>().into_iter().flatten().reduce(Floats::hull);
    // Of several operands, an infinite one can make NaN inside the range, as in `0 * inf`.
    let may_be_nan = match operands {
        [only] => only.may_be_nan,
        _ => !operands.iter().all(|it| it.is_finite()),
    };
    range.map_or(Floats::ANY, |range| Floats { may_be_nan, ..range })
}

/// The neighbour of a float of type `ty`, in the direction of `toward`.
fn next(ty: Type, value: f64, toward: f64) -> f64 {
    let operands = [value, toward].map(|it| eval::float_bits(ty, it));
    eval::float_value(ty, MathFn::NextAfter.apply(ty, &operands))
}

struct Ranges<'w, 'a> {
    recorder: &'w mut Recorder<'a>,
    visits: u32,
}

impl Ranges<'_, '_> {
    /// Holds the float `term` for each thread that is here with `given` true.
    fn of(&mut self, term: Term, ty: Type, given: Cond) -> Floats {
        if let Some(bits) = term.as_constant() {
            return Floats::point(eval::float_value(ty, bits as u64 & ty.mask()));
        }
        self.visits += 1;
        if self.visits > MAX_VISITS {
            return Floats::ANY;
        }
        let range = self.by_definition(term, ty, given).unwrap_or(Floats::ANY);
        let tests = self.recorder.float_tests.iter().rev().copied();
        let own = tests.filter(|test| test.ty == ty && test.operands.contains(&term));
        let own: Vec<_> = own.unique_by(|test| test.holds).take(MAX_GUARDS).collect();
        own.into_iter().fold(range, |range, test| self.guarded(range, term, test, given))
    }

    /// `range`, narrowed by a test whose outcome is certain here.
    fn guarded(&mut self, mut range: Floats, term: Term, test: FloatTest, given: Cond) -> Floats {
        let holds = self.recorder.is_impossible(given & !test.holds);
        if !holds && !self.recorder.is_impossible(given & test.holds) {
            return range;
        }
        range.may_be_nan &= !holds;
        let is_first = test.operands[0] == term;
        let other = test.operands[usize::from(is_first)];
        let limit = match other.as_constant() {
            Some(_) => self.of(other, test.ty, given),
            None => self.by_definition(other, test.ty, given).unwrap_or(Floats::ANY),
        };
        // A comparison with NaN fails whatever the other side is.
        if test.op == Comparison::FEq || (!holds && limit.may_be_nan) {
            return range;
        }
        let is_strict = (test.op == Comparison::FLt) == holds;
        let inside = |end, toward| if is_strict { next(test.ty, end, toward) } else { end };
        match is_first == holds {
            true => range.high = range.high.min(inside(limit.high, f64::NEG_INFINITY)),
            false => range.low = range.low.max(inside(limit.low, f64::INFINITY)),
        }
        range
    }

    fn by_definition(&mut self, term: Term, ty: Type, given: Cond) -> Option<Floats> {
        match &*term.as_atom()?.node() {
            &AtomNode::Ite(cond, a, b) => {
                Some(self.of(a, ty, given & cond).hull(self.of(b, ty, given & !cond)))
            }
            AtomNode::Apply { symbol, args, .. } => match symbol.role() {
                Role::Function(function) => self.result(function, args, ty, given),
                _ => None,
            },
            AtomNode::Product(_)
            | AtomNode::Div(..)
            | AtomNode::Mod(..)
            | AtomNode::Pow2(_)
            | AtomNode::Bits(..) => None,
        }
    }

    fn result(
        &mut self,
        function: Function,
        args: &[Term],
        ty: Type,
        given: Cond,
    ) -> Option<Floats> {
        use MathFn::{Ceil, Cos, FMax, FMin, Floor, Fma, Rint, Round, Sin, Sqrt, Tanh, Trunc};
        let (from, to) = match function {
            Function::Unary(_, ty) | Function::Binary(_, ty) => (ty, ty),
            Function::Cast(_, from, to) | Function::Math(_, from, to) => (from, to),
            Function::Compare(..) | Function::Product => return None,
        };
        // A cast of bits leaves the term as it is.
        (to == ty).then_some(())?;
        if let Function::Cast(Cast::IntToFloat { signed, .. }, ..) = function {
            let Interval { low, high } =
                self.recorder.narrow(args[0].into()).read(from, signed).range;
            let end =
                |at| Some(Floats::point(eval::float_value(ty, function.evaluate(&[at])? as u64)));
            return Some(end(low)?.hull(end(high)?));
        }
        let operands: Vec<_> = args.iter().map(|&arg| self.of(arg, from, given)).collect();
        let first = operands[0];
        Some(match function {
            Function::Binary(BinaryOp::FDiv, _)
                if operands[1].low <= 0.0 && operands[1].high >= 0.0 =>
            {
                return None;
            }
            Function::Binary(
                BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul | BinaryOp::FDiv,
                _,
            )
            | Function::Unary(UnaryOp::FNeg, _)
            | Function::Cast(Cast::FloatToFloat(_), ..)
            | Function::Math(Ceil | Floor | Fma | Rint | Round | Trunc, ..) => {
                monotone(function, from, ty, &operands)
            }
            Function::Math(Sqrt, ..) => {
                let may_be_nan = first.may_be_nan || first.low < 0.0;
                monotone(
                    function,
                    ty,
                    ty,
                    &[Floats { low: first.low.max(0.0), may_be_nan, ..first }],
                )
            }
            Function::Unary(UnaryOp::FAbs, _) => Floats {
                low: first.low.max(-first.high).max(0.0),
                high: first.high.max(-first.low),
                ..first
            },
            Function::Math(Sin | Cos | Tanh, ..) => {
                Floats { low: -1.0, high: 1.0, may_be_nan: !first.is_finite() }
            }
            // Where one operand is NaN, these give the other.
            Function::Math(FMin | FMax, ..) => {
                let second = operands[1];
                let alone =
                    [(first, second), (second, first)].into_iter().filter(|it| it.0.may_be_nan);
                let range =
                    alone.fold(monotone(function, ty, ty, &operands), |all, it| all.hull(it.1));
                Floats { may_be_nan: first.may_be_nan && second.may_be_nan, ..range }
            }
            _ => return None,
        })
    }
}

impl Recorder<'_> {
    /// The integer that a [`Cast::FloatToInt`] makes of `float`.
    pub fn float_to_int(&mut self, op: Cast, from: Type, to: Type, float: Term) -> Word {
        let function = Function::Cast(op, from, to);
        let result = Word::from(function.apply(&[float]));
        let Cast::FloatToInt { signed, saturate } = op else { return result };
        if !self.steers {
            return result;
        }
        let floats = Ranges { recorder: self, visits: 0 }.of(float, from, Cond::TRUE);
        let end = |value: f64| {
            // A device may convert to a short integer by way of a longer one.
            let op = Cast::FloatToInt { signed, saturate: saturate && to.bits() >= 32 };
            let bits =
                Function::Cast(op, from, to).evaluate(&[eval::float_bits(from, value).into()])?;
            Some(Word::from(Term::from(bits)).read(to, signed).range)
        };
        // In PTX, NaN gives zero only if neither type has 64 bits.
        let nan = floats.may_be_nan.then_some(f64::NAN);
        if nan.is_some() && (from == Type::F64 || to == Type::I64) {
            return result;
        }
        let ends: Option<Vec<_>> =
            [floats.low, floats.high].into_iter().chain(nan).map(end).collect();
        let range = ends.into_iter().flatten().reduce(Interval::hull);
        let Some(range) = range.filter(|&it| it != Interval::of_type(to, signed)) else {
            return result;
        };
        let term = if range.low < 0 { result.read(to, true).term } else { result.term };
        self.learn(term.lies_in(range));
        Word::new(term, range)
    }
}
