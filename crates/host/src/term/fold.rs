//! Builds terms of integers, conditions and pointers, in their simplest form.

use kp_ir::BinaryOp::{
    self, Add, And, Mul, Or, SAdd, SDiv, SMul, SRem, SSub, Sub, UDiv, URem, Xor,
};
use kp_ir::{Cast, Comparison, Type, eval};

use super::{Node, Term, Terms};

/// The search for a case in which a condition is false visits at most this many terms.
const TAUTOLOGY_FUEL: u32 = 4_000;

/// What `cudaMalloc` and `hipMalloc` guarantee.
const ALLOCATION_ALIGNMENT: u64 = 256;
/// A taller product is not taken apart.
const MAX_PRODUCT_HEIGHT: u32 = 12;

impl Terms {
    pub fn binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Term {
        let ty = self.ty(a);
        match (op, self.bits(a), self.bits(b)) {
            (_, Some(x), Some(y)) if eval::binary_is_defined(op, ty, x, y) => {
                self.constant(ty, eval::binary(op, ty, x, y))
            }
            (Add | SAdd | Mul | SMul | And | Or, Some(_), None) => self.binary(op, b, a),
            (Add | SAdd | Sub | SSub | Or, _, Some(0)) | (Mul | SMul | UDiv | SDiv, _, Some(1)) => {
                a
            }
            (Mul | SMul | And, _, Some(0)) => b,
            (Sub | SSub, ..) if a == b => self.constant(ty, 0),
            (And, _, Some(1)) if ty == Type::I1 => a,
            (Or, _, Some(1)) if ty == Type::I1 => b,
            (Xor, _, Some(1)) if ty == Type::I1 => self.not(a),
            (Or, ..) if ty == Type::I1 && self.not(a) == b => self.constant(ty, 1),
            _ => self.regrouped(op, a, b).unwrap_or_else(|| self.make(Node::Binary(op, a, b), ty)),
        }
    }

    fn regrouped(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        let ty = self.ty(a);
        match (op, self.node(a).clone(), self.node(b).clone()) {
            (Add | SAdd | Mul | SMul, Node::Binary(inner, x, first), Node::Constant(second))
                if inner == op =>
            {
                let first = self.bits(first)?;
                eval::binary_is_defined(op, ty, first, second).then_some(())?;
                let both = self.constant(ty, eval::binary(op, ty, first, second));
                Some(self.binary(op, x, both))
            }
            (Sub, ..) if ty == Type::I64 => self.difference(a, b),
            (URem | SRem | And, Node::Address(pointer), Node::Constant(bits)) => {
                let unit = if op == And { bits.wrapping_add(1) } else { bits };
                let is_known = self.aligned.contains(&self.split(pointer).0)
                    && unit.is_power_of_two()
                    && unit <= ALLOCATION_ALIGNMENT
                    && ty == Type::I64;
                let (distance, unit) = (self.distance(pointer), self.constant(ty, unit));
                is_known.then(|| self.binary(URem, distance, unit))
            }
            // A distance between pointers, in elements. No object is large enough for it to wrap.
            (SDiv, Node::Binary(Mul, count, size), _) if size == b && ty == Type::I64 => {
                self.bits(size).map(|_| count)
            }
            (SDiv, ..) if self.bits(b).is_none() => self.exact_quotient(a, b),
            _ => None,
        }
    }

    /// Those of a signed product, in order.
    pub fn signed_factors(&self, term: Term) -> Vec<Term> {
        match *self.node(term) {
            Node::Binary(SMul, a, b) if self.entry(term).height <= MAX_PRODUCT_HEIGHT => {
                let mut all = [self.signed_factors(a), self.signed_factors(b)].concat();
                all.sort_unstable();
                all
            }
            _ => vec![term],
        }
    }

    /// `None` unless each factor of `divisor` is one of `product`. A signed product does not wrap, and no
    /// program divides by zero.
    fn exact_quotient(&mut self, product: Term, divisor: Term) -> Option<Term> {
        let mut left = self.signed_factors(product);
        for factor in self.signed_factors(divisor) {
            left.remove(left.iter().position(|&it| it == factor)?);
        }
        let one = self.constant(self.ty(product), 1);
        Some(left.into_iter().fold(one, |all, it| self.binary(SMul, all, it)))
    }

    pub fn not(&mut self, a: Term) -> Term {
        match *self.node(a) {
            Node::Constant(bits) => self.constant(Type::I1, bits ^ 1),
            Node::Not(inner) => inner,
            _ => self.make(Node::Not(a), Type::I1),
        }
    }

    pub fn all(&mut self, conditions: &[Term]) -> Term {
        let truth = self.truth(true);
        conditions.iter().fold(truth, |all, &next| self.binary(And, all, next))
    }

    pub fn compare(&mut self, op: Comparison, a: Term, b: Term) -> Term {
        let is_object = |term| matches!(self.node(term), Node::Object(_) | Node::Symbol(_));
        let are_objects = [a, b].map(|pointer| is_object(self.split(pointer).0));
        match (op, self.node(a), self.bits(b)) {
            (_, &Node::Constant(x), Some(y)) => self.truth(eval::compare(op, self.ty(a), x, y)),
            (Comparison::Ne, ..) => {
                let equal = self.compare(Comparison::Eq, a, b);
                self.not(equal)
            }
            (Comparison::Eq, ..) if self.signed_factors(a) == self.signed_factors(b) => {
                self.truth(true)
            }
            (Comparison::Eq, Node::Constant(_), None) => self.compare(op, b, a),
            (Comparison::Eq, _, Some(0)) if are_objects[0] => self.truth(false),
            (Comparison::Eq, ..)
                if are_objects == [true; 2] && self.split(a).0 != self.split(b).0 =>
            {
                self.truth(false)
            }
            (Comparison::Eq, &Node::Cast(Cast::Unsigned, truth), Some(0))
                if self.ty(truth) == Type::I1 =>
            {
                self.not(truth)
            }
            // A status or a pointer that is one of two known values.
            (_, &Node::Select(condition, x, y), Some(_))
                if [x, y].iter().all(|&it| self.bits(it).is_some() || is_object(it)) =>
            {
                let [x, y] = [x, y].map(|choice| self.compare(op, choice, b));
                self.select(condition, x, y)
            }
            _ => match (self.ty(a) == Type::Ptr).then(|| self.distances(a, b)).flatten() {
                Some([a, b]) => match op {
                    Comparison::ULt => self.compare(Comparison::SLt, a, b),
                    Comparison::ULe => self.compare(Comparison::SLe, a, b),
                    _ => self.compare(op, a, b),
                },
                None => self.make(Node::Compare(op, a, b), Type::I1),
            },
        }
    }

    pub fn cast(&mut self, op: Cast, a: Term, to: Type) -> Term {
        let from = self.ty(a);
        match (op, self.node(a)) {
            _ if from == to => a,
            (_, &Node::Constant(bits)) if eval::cast_is_defined(op, from, to, bits) => {
                self.constant(to, eval::cast(op, from, to, bits))
            }
            (Cast::Unsigned, &Node::Cast(Cast::Unsigned | Cast::Signed, inner))
                if self.ty(inner) == to && to.bits() < from.bits() =>
            {
                inner
            }
            (Cast::FloatToInt { .. }, _) => self.truncated(a, to),
            _ => self.make(Node::Cast(op, a), to),
        }
    }

    pub fn select(&mut self, condition: Term, a: Term, b: Term) -> Term {
        let ty = self.ty(a);
        match (self.node(condition), self.bits(a), self.bits(b)) {
            _ if a == b => a,
            (&Node::Constant(bits), ..) => [b, a][bits as usize & 1],
            (&Node::Not(inner), ..) => self.select(inner, b, a),
            (_, Some(truth), _) if ty == Type::I1 => {
                let unless = self.not(condition);
                let (op, first) = [(And, unless), (Or, condition)][truth as usize];
                self.binary(op, first, b)
            }
            (_, _, Some(truth)) if ty == Type::I1 => {
                let unless = self.not(condition);
                let (op, first) = [(And, condition), (Or, unless)][truth as usize];
                self.binary(op, first, a)
            }
            _ => match (self.node(a).clone(), self.node(b).clone()) {
                (Node::Select(same, then, _), _) if same == condition => {
                    self.select(condition, then, b)
                }
                (_, Node::Select(same, _, otherwise)) if same == condition => {
                    self.select(condition, a, otherwise)
                }
                _ => match (ty == Type::Ptr).then(|| self.distances(a, b)).flatten() {
                    Some([x, y]) => {
                        let bytes = self.select(condition, x, y);
                        self.offset(self.split(a).0, bytes)
                    }
                    None => self.make(Node::Select(condition, a, b), ty),
                },
            },
        }
    }

    /// Whether a condition is true whatever its comparisons are. False if that is hard to tell.
    pub fn is_tautology(&self, condition: Term) -> bool {
        self.holds_in_all(condition, &mut Vec::new(), &mut { TAUTOLOGY_FUEL })
    }

    fn holds_in_all(&self, condition: Term, case: &mut Vec<(Term, bool)>, fuel: &mut u32) -> bool {
        match self.value_in(condition, case, fuel) {
            Ok(holds) => holds,
            Err(_) if *fuel == 0 => false,
            Err(open) => [true, false].into_iter().all(|value| {
                case.push((open, value));
                let holds = self.holds_in_all(condition, case, fuel);
                case.pop();
                holds
            }),
        }
    }

    /// The error is a comparison that `case` must decide first.
    fn value_in(&self, term: Term, case: &[(Term, bool)], fuel: &mut u32) -> Result<bool, Term> {
        *fuel = fuel.checked_sub(1).ok_or(term)?;
        match *self.node(term) {
            Node::Constant(bits) => Ok(bits == 1),
            Node::Not(inner) => self.value_in(inner, case, fuel).map(|value| !value),
            Node::Binary(op @ (And | Or), a, b) => match self.value_in(a, case, fuel)? {
                decisive if decisive == (op == Or) => Ok(decisive),
                _ => self.value_in(b, case, fuel),
            },
            _ => case.iter().find(|known| known.0 == term).map(|known| known.1).ok_or(term),
        }
    }
}
