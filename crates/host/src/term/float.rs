//! Sizes that pass through floats, as in `ceil(n / 256.0)` and `sqrt(n)`.

use kp_ir::BinaryOp::{FAdd, FDiv, FMul, FSub, SAdd, SDiv, SMul, SSub};
use kp_ir::{Cast, Comparison, Type, eval};

use super::{Node, Term, Terms};
use crate::origin::{Gap, Source};

/// A `float` holds each integer below this.
const EXACT_IN_FLOAT: i64 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Ceil,
    Floor,
    Trunc,
    Round,
    RoundToEven,
    Sqrt,
    Abs,
    Log,
    Log2,
    Log10,
    Exp,
    Exp2,
}

impl Function {
    /// With their names in C.
    pub const ALL: [(&str, Self); 12] = [
        ("ceil", Self::Ceil),
        ("floor", Self::Floor),
        ("trunc", Self::Trunc),
        ("round", Self::Round),
        ("rint", Self::RoundToEven),
        ("sqrt", Self::Sqrt),
        ("fabs", Self::Abs),
        ("log", Self::Log),
        ("log2", Self::Log2),
        ("log10", Self::Log10),
        ("exp", Self::Exp),
        ("exp2", Self::Exp2),
    ];

    fn of(self, x: f64) -> f64 {
        match self {
            Self::Ceil => x.ceil(),
            Self::Floor => x.floor(),
            Self::Trunc => x.trunc(),
            Self::Round => x.round(),
            Self::RoundToEven => x.round_ties_even(),
            Self::Sqrt => x.sqrt(),
            Self::Abs => x.abs(),
            Self::Log => x.ln(),
            Self::Log2 => x.log2(),
            Self::Log10 => x.log10(),
            Self::Exp => x.exp(),
            Self::Exp2 => x.exp2(),
        }
    }
}

impl Terms {
    pub fn math(&mut self, function: Function, value: Term) -> Term {
        match self.float(value) {
            Some(x) => self.float_constant(self.ty(value), function.of(x)),
            None => self.make(Node::Math(function, value), self.ty(value)),
        }
    }

    pub fn float(&self, term: Term) -> Option<f64> {
        let ty = Some(self.ty(term)).filter(|ty| ty.is_float())?;
        Some(eval::float_value(ty, self.bits(term)?))
    }

    pub fn float_constant(&mut self, ty: Type, value: f64) -> Term {
        self.constant(ty, eval::float_bits(ty, value))
    }

    /// A float that is no constant, converted to an integer.
    pub(super) fn truncated(&mut self, value: Term, to: Type) -> Term {
        // So that converting one value twice gives one result.
        let key = (Node::Math(Function::Trunc, value), to);
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let result = match self.rounded(Function::Trunc, value) {
            Some(whole) => self.cast(Cast::Unsigned, whole, to),
            None => self.obscure(to, Gap::Arithmetic, &[value]),
        };
        self.known.insert(key, result);
        result
    }

    /// `value` as an `I64`, after `ceil` or else after rounding down. Dividends count as positive,
    /// since they are sizes.
    fn rounded(&mut self, rounding: Function, value: Term) -> Option<Term> {
        let up = rounding == Function::Ceil;
        let one = self.constant(Type::I64, 1);
        match *self.node(value) {
            Node::Cast(Cast::FloatToFloat(_), inner) if self.ty(inner) == Type::F32 => {
                self.rounded(rounding, inner)
            }
            Node::Binary(FDiv, a, b) => {
                let (a, b) = (self.whole(a)?, self.whole(b)?);
                let slack =
                    if up { self.binary(SSub, b, one) } else { self.constant(Type::I64, 0) };
                let dividend = self.binary(SAdd, a, slack);
                Some(self.binary(SDiv, dividend, b))
            }
            Node::Math(Function::Sqrt, square) => {
                let square = self.whole(square)?;
                let root = self.unknown(Type::I64, self.source(square));
                let other = self.binary(if up { SSub } else { SAdd }, root, one);
                let [own, other] = [root, other].map(|side| self.binary(SMul, side, side));
                let [low, high] = if up { [other, own] } else { [own, other] };
                let (below, above) = (Comparison::SLt, Comparison::SLe);
                let (first, second) = if up { (below, above) } else { (above, below) };
                let bounds = [self.compare(first, low, square), self.compare(second, square, high)];
                self.confine(root, 0, i64::MAX);
                self.axioms.entry(root).or_default().extend(bounds);
                Some(root)
            }
            _ => self.whole(value),
        }
    }

    /// A float that holds an integer, as an `I64`.
    fn whole(&mut self, value: Term) -> Option<Term> {
        let exact = match *self.node(value) {
            Node::Constant(_) => {
                let number = self.float(value).filter(|x| x.fract() == 0.0 && x.abs() < 1e15)?;
                return Some(self.constant(Type::I64, (number as i64).cast_unsigned()));
            }
            Node::Math(rounding @ (Function::Ceil | Function::Floor | Function::Trunc), inner) => {
                return self.rounded(rounding, inner);
            }
            Node::Cast(Cast::FloatToFloat(_), inner) => self.whole(inner)?,
            Node::Cast(Cast::IntToFloat { signed, .. }, integer) => {
                self.cast(if signed { Cast::Signed } else { Cast::Unsigned }, integer, Type::I64)
            }
            Node::Binary(op @ (FAdd | FSub | FMul), a, b) => {
                let (a, b) = (self.whole(a)?, self.whole(b)?);
                let rows = [(FAdd, SAdd), (FSub, SSub), (FMul, SMul)];
                self.binary(rows.into_iter().find(|row| row.0 == op)?.1, a, b)
            }
            _ => return None,
        };
        Some(if self.ty(value) == Type::F64 { exact } else { self.with_error(exact) })
    }

    pub fn is_rounding_error(&self, term: Term) -> bool {
        self.is_leaf(term) && self.source(term).loss().is_some_and(|loss| loss.gap == Gap::Rounding)
    }

    /// `exact` as a `float` has it: off by at most one part in 2^24, and so not at all if it is small.
    fn with_error(&mut self, exact: Term) -> Term {
        let error = self.unknown(Type::I64, Source::Derived(self.loss(Gap::Rounding)));
        let bound = |factor: i64| {
            let factor = self.constant(Type::I64, factor.cast_unsigned());
            let scaled = self.binary(SMul, error, factor);
            self.compare(Comparison::SLe, scaled, exact)
        };
        let axioms = [EXACT_IN_FLOAT, -EXACT_IN_FLOAT].map(bound).into();
        self.axioms.insert(error, axioms);
        self.binary(SAdd, exact, error)
    }
}
