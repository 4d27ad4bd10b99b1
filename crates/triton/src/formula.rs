//! Whole numbers and conditions over the symbols of a family, with Python's meaning.

use std::ops::{Add, Mul, Sub};
use std::sync::Arc;

use kp_ir::expr::{self, Expr};
use kp_ir::{ParamId, Scalar};
use serde::Deserialize;

/// In JSON: `3`, `{"symbol": 0}` or `["+", 3, {"symbol": 0}]`. A condition is 0 or 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(untagged)]
pub enum Formula {
    Constant(i64),
    Symbol { symbol: usize },
    Apply(Arc<(Operator, Formula, Formula)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Operator {
    #[serde(rename = "or")]
    Or,
    #[serde(rename = "and")]
    And,
    #[serde(rename = "==")]
    Equal,
    #[serde(rename = "!=")]
    NotEqual,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = "+")]
    Add,
    #[serde(rename = "-")]
    Subtract,
    #[serde(rename = "*")]
    Multiply,
    /// Both round down, and the divisor is positive.
    #[serde(rename = "//")]
    Quotient,
    #[serde(rename = "%")]
    Remainder,
    #[serde(rename = "min")]
    Min,
    #[serde(rename = "max")]
    Max,
}

impl Operator {
    /// Saturates, so that an absurd size stays absurd.
    fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Or => (a != 0 || b != 0).into(),
            Self::And => (a != 0 && b != 0).into(),
            Self::Equal => (a == b).into(),
            Self::NotEqual => (a != b).into(),
            Self::Less => (a < b).into(),
            Self::AtMost => (a <= b).into(),
            Self::Add => a.saturating_add(b),
            Self::Subtract => a.saturating_sub(b),
            Self::Multiply => a.saturating_mul(b),
            Self::Quotient => a.checked_div_euclid(b).unwrap_or(0),
            Self::Remainder => a.checked_rem_euclid(b).unwrap_or(0),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }

    /// Its spelling in Python, how tightly it binds, and its counterpart in C.
    fn row(self) -> (&'static str, u8, expr::Operator) {
        use expr::Operator as C;
        match self {
            Self::Or => ("or", 1, C::Or),
            Self::And => ("and", 2, C::And),
            Self::Equal => ("==", 3, C::Equal),
            Self::NotEqual => ("!=", 3, C::NotEqual),
            Self::Less => ("<", 3, C::Less),
            Self::AtMost => ("<=", 3, C::AtMost),
            Self::Add => ("+", 4, C::Add),
            Self::Subtract => ("-", 4, C::Subtract),
            Self::Multiply => ("*", 5, C::Multiply),
            Self::Quotient => ("//", 5, C::Divide),
            Self::Remainder => ("%", 5, C::Remainder),
            Self::Min => ("min", 6, C::Min),
            Self::Max => ("max", 6, C::Max),
        }
    }
}

impl From<i64> for Formula {
    fn from(number: i64) -> Self {
        Self::Constant(number)
    }
}

impl Formula {
    #[must_use]
    pub fn with(self, op: Operator, other: impl Into<Self>) -> Self {
        use Operator::{Add, Max, Min, Multiply, Subtract};
        match (self, op, other.into()) {
            (Self::Constant(a), _, Self::Constant(b)) => op.apply(a, b).into(),
            (a, Add | Subtract, Self::Constant(0)) | (a, Multiply, Self::Constant(1)) => a,
            (Self::Constant(0), Add, b) | (Self::Constant(1), Multiply, b) => b,
            (a, Min | Max, b) if a == b => a,
            (a, Subtract, b) if a == b => 0.into(),
            (a, _, b) => Self::Apply(Arc::new((op, a, b))),
        }
    }

    pub fn constant(&self) -> Option<i64> {
        if let Self::Constant(number) = *self { Some(number) } else { None }
    }

    /// A symbol that has no value is 0.
    pub fn at(&self, values: &[i64]) -> i64 {
        match self {
            Self::Constant(number) => *number,
            Self::Symbol { symbol } => values.get(*symbol).copied().unwrap_or(0),
            Self::Apply(parts) => parts.0.apply(parts.1.at(values), parts.2.at(values)),
        }
    }

    /// A number that it is at least, if one is plain.
    fn least(&self) -> Option<i64> {
        let (op, a, b) = match self {
            Self::Constant(number) => return Some(*number),
            Self::Symbol { .. } => return Some(1),
            Self::Apply(parts) => &**parts,
        };
        let natural = |it: &Self| it.least().filter(|&it| it >= 0);
        Some(match op {
            Operator::Add | Operator::Min | Operator::Max => op.apply(a.least()?, b.least()?),
            Operator::Subtract => op.apply(a.least()?, b.constant()?),
            Operator::Multiply => op.apply(natural(a)?, natural(b)?),
            Operator::Quotient => natural(a).map(|_| 0)?,
            _ => 0,
        })
    }

    /// In C, where the symbols are `long` parameters from `first` on.
    pub fn to_expr(&self, first: usize) -> Expr {
        use expr::Operator::{Add, AtLeast, Divide, Multiply, Subtract};
        let long = |number: i64| Expr::constant(Scalar::LONG, number.cast_unsigned());
        let (op, left, right) = match self {
            Self::Constant(number) => return long(*number),
            Self::Symbol { symbol } => {
                return Expr::parameter(ParamId(first + symbol), Scalar::LONG);
            }
            Self::Apply(parts) => &**parts,
        };
        let (a, b) = (left.to_expr(first), right.to_expr(first));
        if !matches!(op, Operator::Quotient | Operator::Remainder)
            || left.least().is_some_and(|it| it >= 0)
        {
            return a.binary(op.row().2, b);
        }
        // C rounds a quotient toward zero.
        let raised = b.clone().binary(Add, long(-1)).binary(Subtract, a.clone());
        let below_zero = long(0).binary(Subtract, raised.binary(Divide, b.clone()));
        let plain = a.clone().binary(Divide, b.clone());
        let quotient = a.clone().binary(AtLeast, long(0)).choose(plain, below_zero);
        if *op == Operator::Quotient {
            quotient
        } else {
            a.binary(Subtract, quotient.binary(Multiply, b))
        }
    }

    /// As Python, given the names of the symbols.
    pub fn show(&self, names: &[&str]) -> String {
        self.show_within(0, names)
    }

    fn show_within(&self, outer: u8, names: &[&str]) -> String {
        let (op, a, b) = match self {
            Self::Constant(number) => return number.to_string(),
            Self::Symbol { symbol } => {
                return names.get(*symbol).copied().unwrap_or("?").to_owned();
            }
            Self::Apply(parts) => &**parts,
        };
        let (spelling, level, _) = op.row();
        if matches!(op, Operator::Min | Operator::Max) {
            return format!("{spelling}({}, {})", a.show(names), b.show(names));
        }
        let text = format!(
            "{} {spelling} {}",
            a.show_within(level, names),
            b.show_within(level + 1, names)
        );
        if level < outer { format!("({text})") } else { text }
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident $op:ident;)*) => {$(
        impl<T: Into<Formula>> $name<T> for Formula {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(Operator::$op, other)
            }
        }
    )*};
}

arithmetic! {
    Add add Add;
    Sub sub Subtract;
    Mul mul Multiply;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_has_the_value_and_the_text_that_it_has_in_python() {
        let n = Formula::Symbol { symbol: 0 };
        let blocks = Formula::from(0) - (Formula::from(0) - n.clone()).with(Operator::Quotient, 8);
        assert_eq!([1, 8, 9].map(|it| blocks.at(&[it])), [1, 1, 2]);
        assert_eq!(blocks.show(&["n"]), "0 - (0 - n) // 8");
        assert_eq!(
            ((n.clone() + 7) * n.clone()).with(Operator::Min, n).show(&["n"]),
            "min((n + 7) * n, n)"
        );
    }
}
