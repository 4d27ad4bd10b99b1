//! Says what the host knows as expressions over a kernel's arguments and its launch's sizes.
//!
//! What cannot be said with those is left out, which only allows more launches. Widening is the
//! exception: it takes a 64-bit value to fit the argument that it is passed as, which is a premise.

use std::cell::Cell;

use kp_ir::expr::{Expr, Operator, Prefix};
use kp_ir::{BinaryOp, Cast, Comparison, Scalar, Type};
use rustc_hash::FxHashMap;

use crate::term::{Node, Term, Terms};

/// Terms share their parts, so written out they can be of any length.
const MAX_LENGTH: u32 = 400;

/// Each operator, and whether it takes signed operands, where that matters.
const OPERATORS: [(BinaryOp, Operator, Option<bool>); 20] = [
    (BinaryOp::SAdd, Operator::Add, Some(true)),
    (BinaryOp::SSub, Operator::Subtract, Some(true)),
    (BinaryOp::SMul, Operator::Multiply, Some(true)),
    (BinaryOp::SDiv, Operator::Divide, Some(true)),
    (BinaryOp::SRem, Operator::Remainder, Some(true)),
    (BinaryOp::AShr, Operator::ShiftRight, Some(true)),
    (BinaryOp::SMin, Operator::Min, Some(true)),
    (BinaryOp::SMax, Operator::Max, Some(true)),
    (BinaryOp::Add, Operator::Add, Some(false)),
    (BinaryOp::Sub, Operator::Subtract, Some(false)),
    (BinaryOp::Mul, Operator::Multiply, Some(false)),
    (BinaryOp::UDiv, Operator::Divide, Some(false)),
    (BinaryOp::URem, Operator::Remainder, Some(false)),
    (BinaryOp::LShr, Operator::ShiftRight, Some(false)),
    (BinaryOp::UMin, Operator::Min, Some(false)),
    (BinaryOp::UMax, Operator::Max, Some(false)),
    (BinaryOp::Shl, Operator::ShiftLeft, None),
    (BinaryOp::And, Operator::BitAnd, None),
    (BinaryOp::Or, Operator::BitOr, None),
    (BinaryOp::Xor, Operator::BitXor, None),
];

/// Likewise, with the operator's opposite.
const COMPARISONS: [(Comparison, [Operator; 2], Option<bool>); 5] = [
    (Comparison::Eq, [Operator::Equal, Operator::NotEqual], None),
    (Comparison::SLt, [Operator::Less, Operator::AtLeast], Some(true)),
    (Comparison::SLe, [Operator::AtMost, Operator::Greater], Some(true)),
    (Comparison::ULt, [Operator::Less, Operator::AtLeast], Some(false)),
    (Comparison::ULe, [Operator::AtMost, Operator::Greater], Some(false)),
];

/// How a result lies to each of its operands, and whether that is as signed numbers.
const BOUNDS: [(BinaryOp, Operator, bool); 5] = [
    (BinaryOp::SMin, Operator::AtMost, true),
    (BinaryOp::SMax, Operator::AtLeast, true),
    (BinaryOp::UMin, Operator::AtMost, false),
    (BinaryOp::UMax, Operator::AtLeast, false),
    (BinaryOp::And, Operator::AtMost, false),
];

/// A value that the kernel can name: one of its arguments, or a size of its launch.
#[derive(Clone)]
pub struct Named {
    pub term: Term,
    pub name: Expr,
    pub is_size: bool,
}

pub struct Facts<'a, 't> {
    terms: &'a Terms<'t>,
    names: FxHashMap<Term, Expr>,
    pub stated: Vec<Expr>,
    /// Facts that say only that a name is a multiple of a constant.
    multiples: Vec<Expr>,
    may_widen: bool,
    /// The names whose values were cut down from wider ones.
    widened: Vec<Expr>,
    /// Something was left out only because of its length.
    pub has_long_fact: Cell<bool>,
}

impl<'a, 't> Facts<'a, 't> {
    /// What the `conditions` and the terms of the `named` say about those names.
    pub fn of(
        terms: &'a Terms<'t>,
        named: Vec<Named>,
        conditions: &[Term],
        may_widen: bool,
    ) -> Self {
        let (names, stated, multiples, widened, has_long_fact) = Default::default();
        let mut facts = Self { terms, names, stated, multiples, may_widen, widened, has_long_fact };
        facts.define(named);
        conditions.iter().for_each(|&condition| facts.state(condition, true));
        facts
    }

    pub fn all(self) -> Vec<Expr> {
        [self.stated, self.multiples].concat()
    }

    /// Gives each term its name, and states how those that can be said with the others follow.
    fn define(&mut self, mut named: Vec<Named>) {
        // A term is younger than its operands, so no definition goes in a circle.
        named.sort_by_key(|&Named { term, .. }| (self.wider(term).unwrap_or(term), term));
        for Named { term, name, is_size } in named {
            // A size that was cut short would only leave work undone, so that case is left out.
            let (term, name) = match self.wider(term).filter(|_| is_size) {
                Some(wide) => {
                    self.names.entry(term).or_insert(name.clone());
                    (wide, self.widen(name))
                }
                None => (term, name),
            };
            match self.say(term, None) {
                // Below 32 bits, C's promotion makes the sign matter.
                Some(value) if name.scalar().ty.bits() < 32 => {
                    let value = value.cast(name.scalar());
                    self.stated.push(name.clone().binary(Operator::Equal, value));
                }
                Some(value) => self.stated.push(name.clone().binary(Operator::Equal, value)),
                None => self.learn(term, &name),
            }
            self.names.entry(term).or_insert(name);
        }
    }

    /// What follows for a name from the last operation of its term, which cannot be said as a whole.
    fn learn(&mut self, term: Term, name: &Expr) {
        match *self.terms.node(term) {
            Node::Binary(BinaryOp::SMul, _, factor) if self.terms.bits(factor).is_some() => {
                self.multiples.extend(self.say(factor, Some(true)).map(|factor| {
                    let rest = signed_as(name.clone(), true).binary(Operator::Remainder, factor);
                    rest.binary(Operator::Equal, Expr::integer(0))
                }));
            }
            Node::Cast(Cast::Signed | Cast::Unsigned, inner)
                if self.terms.ty(inner).bits() < self.terms.ty(term).bits() =>
            {
                self.names
                    .extend(cast(name.clone(), self.terms.ty(inner), true).map(|e| (inner, e)));
            }
            Node::Cast(_, wide) if self.wider(term).is_some() => {
                let whole = self.widen(name.clone());
                self.names.insert(wide, whole);
            }
            Node::Binary(op, a, b) => {
                for &(_, relation, signed) in BOUNDS.iter().filter(|row| row.0 == op) {
                    let bounds = [a, b].map(|operand| self.say(operand, Some(signed)));
                    let state = |bound| signed_as(name.clone(), signed).binary(relation, bound);
                    self.stated.extend(bounds.into_iter().flatten().map(state));
                }
            }
            _ => {}
        }
    }

    /// The 64-bit value that `term` is the lower half of.
    fn wider(&self, term: Term) -> Option<Term> {
        let Node::Cast(Cast::Unsigned, wide) = *self.terms.node(term) else { return None };
        let types = (self.terms.ty(term), self.terms.ty(wide));
        (self.may_widen && types == (Type::I32, Type::I64)).then_some(wide)
    }

    fn widen(&mut self, name: Expr) -> Expr {
        self.widened.push(name.clone());
        name.cast(Scalar::LONG)
    }

    /// The names that the stated facts take to hold the whole of a 64-bit value.
    pub fn widened(&self) -> impl Iterator<Item = &Expr> {
        self.widened.iter().filter(|&name| {
            let whole = name.clone().cast(Scalar::LONG);
            self.stated.iter().chain(&self.multiples).any(|fact| fact.contains(&whole))
        })
    }

    /// States as much of a condition as can be said.
    fn state(&mut self, condition: Term, holds: bool) {
        match (self.terms.node(condition), holds) {
            (Node::Constant(_), _) => {}
            (&Node::Not(inner), _) => self.state(inner, !holds),
            (&Node::Binary(BinaryOp::And, a, b), true)
            | (&Node::Binary(BinaryOp::Or, a, b), false) => {
                self.state(a, holds);
                self.state(b, holds);
            }
            _ => {
                let fact = self.truth(condition, holds);
                self.stated.extend(fact.filter(|fact| !self.stated.contains(fact)));
            }
        }
    }

    fn truth(&self, condition: Term, holds: bool) -> Option<Expr> {
        if let Node::Compare(op, a, b) = *self.terms.node(condition) {
            let &(_, operators, signed) = COMPARISONS.iter().find(|row| row.0 == op)?;
            let (a, b) = self.pair(a, b, signed)?;
            return Some(a.binary(operators[usize::from(!holds)], b));
        }
        let said = self.say(condition, None)?;
        Some(if holds { said } else { said.unary(Prefix::Not) })
    }

    /// Two operands of one type.
    fn pair(&self, a: Term, b: Term, signed: Option<bool>) -> Option<(Expr, Expr)> {
        let a = self.say(a, signed)?;
        let b = self.say(b, Some(a.scalar().signed))?;
        Some((a, b))
    }

    /// An expression with the term's width and bits, and of this signedness if one is asked for.
    fn say(&self, term: Term, signed: Option<bool>) -> Option<Expr> {
        let ty = self.terms.ty(term);
        if !ty.is_integer() {
            return None;
        }
        let said = match (self.names.get(&term), self.terms.node(term)) {
            (Some(name), _) => name.clone(),
            (_, &Node::Constant(bits)) => Expr::constant(
                Scalar { ty, signed: signed.unwrap_or(true) && ty != Type::I1 },
                bits,
            ),
            (_, &Node::Binary(op, a, b)) => self.binary(op, a, b)?,
            (_, Node::Compare(..)) => self.truth(term, true)?,
            (_, &Node::Not(inner)) => self.truth(inner, false)?,
            (_, &Node::Cast(op @ (Cast::Signed | Cast::Unsigned), inner)) => {
                let from = self.terms.ty(inner);
                let extends = (from.bits() < ty.bits()).then_some(op == Cast::Signed);
                if from == Type::I1 && op == Cast::Signed {
                    return None;
                }
                cast(self.say(inner, extends)?, ty, signed.unwrap_or(true))?
            }
            (_, &Node::Select(condition, a, b)) => {
                let (condition, (a, b)) = (self.say(condition, None)?, self.pair(a, b, signed)?);
                let scalar = a.scalar();
                condition.choose(a, b).cast(scalar)
            }
            _ => return None,
        };
        if said.length() > MAX_LENGTH {
            self.has_long_fact.set(true);
            return None;
        }
        let signed = signed.unwrap_or(said.scalar().signed);
        Some(signed_as(said, signed))
    }

    fn binary(&self, op: BinaryOp, a: Term, b: Term) -> Option<Expr> {
        let &(_, operator, signed) = OPERATORS.iter().find(|row| row.0 == op)?;
        let ty = self.terms.ty(a);
        let (a, b) = self.pair(a, b, signed)?;
        match (ty, operator) {
            (Type::I1, Operator::BitAnd) => Some(a.binary(Operator::And, b)),
            (Type::I1, Operator::BitOr) => Some(a.binary(Operator::Or, b)),
            // C has no arithmetic in fewer bits than an `int` has.
            _ if ty.bits() < 32 => None,
            _ => Some(a.binary(operator, b)),
        }
    }
}

/// `None` for one bit: C's cast to `bool` tests for zero, and does not cut.
fn cast(value: Expr, ty: Type, signed: bool) -> Option<Expr> {
    (ty != Type::I1).then(|| value.cast(Scalar { ty, signed }))
}

/// The same bits.
fn signed_as(value: Expr, signed: bool) -> Expr {
    cast(value.clone(), value.scalar().ty, signed).unwrap_or(value)
}
