//! Says the host's values as expressions over a kernel's parameters. A value that those do not give
//! becomes a further parameter.

use kp_ir::expr::{Expr, Operator, Prefix};
use kp_ir::{BinaryOp, Cast, Comparison, Kernel, ParamId, Scalar, Type};
use kp_launch::{Binding, Origin};
use rustc_hash::FxHashMap;

use crate::launch::Values;
use crate::origin::{Gap, Loss, Source};
use crate::term::{Node, Term, Terms};

/// Terms share their parts, so written out they can be of any length. A longer part gets a name.
const MAX_LENGTH: u32 = 48;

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

pub struct Sayer<'a> {
    terms: &'a Terms,
    kernel: &'a Kernel,
    /// What the source calls a value.
    variables: &'a FxHashMap<Term, String>,
    counters: &'a [Term],
    said: FxHashMap<Term, Expr>,
    pub values: Values,
    /// The parameters that no fact defines, each with its term and its origin.
    pub free: Vec<(ParamId, Term, Source)>,
}

/// The origin of a term. The `counters` of loops take each value, so they count as fixed.
pub fn source(terms: &Terms, term: Term, counters: &[Term]) -> Source {
    let mut leaves =
        Vec::from_iter(terms.leaves([term]).into_iter().filter(|it| !counters.contains(it)));
    leaves.sort_unstable();
    leaves.into_iter().fold(Source::Fixed, |all, leaf| all.join(terms.source(leaf)))
}

impl<'a> Sayer<'a> {
    pub fn new(
        terms: &'a Terms,
        kernel: &'a Kernel,
        variables: &'a FxHashMap<Term, String>,
        counters: &'a [Term],
    ) -> Self {
        let (said, values, free) = Default::default();
        Self { terms, kernel, variables, counters, said, values, free }
    }

    pub fn source(&self, term: Term) -> Source {
        source(self.terms, term, self.counters)
    }

    pub fn has_said(&self, term: Term) -> bool {
        self.said.contains_key(&term)
    }

    /// A further parameter, with the source's name for `term` or else with `fallback`.
    fn declare(
        &mut self,
        term: Option<Term>,
        fallback: &str,
        scalar: Scalar,
        source: Source,
    ) -> (ParamId, Expr) {
        let params = &mut self.values.prelude.params;
        let wish = term.and_then(|term| self.variables.get(&term)).map_or(fallback, String::as_str);
        let is_taken = |name: &String| {
            self.kernel.param(name).is_some() || params.iter().any(|it| it.0 == *name)
        };
        let stem = format!("host_{}", wish.trim_start_matches("host_"));
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let mut names = [wish.to_owned(), stem.clone()].into_iter().chain(numbered);
        let name = names.find(|name| !is_taken(name)).unwrap_or_default();
        let id = ParamId(self.kernel.params.len() + params.len());
        params.push((name, scalar));
        self.values.scalars.push((id, Binding::Free, source.origin()));
        (id, Expr::parameter(id, scalar))
    }

    /// A parameter that holds `value`, which is the host's `term`.
    pub fn define(&mut self, name: &str, term: Term, value: Expr) -> ParamId {
        let (id, param) = self.declare(None, name, value.scalar(), self.source(term));
        match (self.terms.bits(term), self.values.scalars.last_mut()) {
            (Some(bits), Some(last)) => last.1 = Binding::Bits(bits),
            _ => self.values.definitions.push(param.binary(Operator::Equal, value)),
        }
        id
    }

    /// Makes a parameter of the kernel stand for `term`. `wide` is a 64-bit value of which that is the
    /// lower half, and which is known or taken to fit.
    pub fn pass(&mut self, id: ParamId, param: Expr, term: Term, wide: Option<Term>) {
        let mut source = self.source(term);
        let (own, name) =
            wide.map_or((term, param.clone()), |it| (it, param.clone().cast(Scalar::LONG)));
        if !param.scalar().ty.is_integer() {
            let is_free = self.terms.is_leaf(term);
            source = if is_free { source } else { source.obscured(self.arithmetic()) };
            self.free.push((id, term, source));
        } else if self.terms.is_leaf(own) && !self.said.contains_key(&own) {
            self.free.push((id, own, source));
        } else {
            // Below 32 bits, C's promotion makes the sign matter.
            let value = self.say(own, Some(name.scalar().signed));
            self.values.facts.push(name.clone().binary(Operator::Equal, value));
        }
        self.values.scalars.push((id, Binding::Free, source.origin()));
        for (term, name) in [(own, name), (term, param)] {
            if self.said.get(&term).is_none_or(|known| known.length() > name.length()) {
                self.said.insert(term, name);
            }
        }
    }

    fn arithmetic(&self) -> Loss {
        Loss { gap: Gap::Arithmetic, at: None }
    }

    pub fn state(&mut self, condition: Term) {
        if let Node::Binary(BinaryOp::And, a, b) = *self.terms.node(condition) {
            return [a, b].into_iter().for_each(|part| self.state(part));
        }
        let fact = self.say(condition, None);
        if !self.values.facts.contains(&fact) {
            self.values.facts.push(fact);
        }
    }

    /// The values so far, under further `conditions`. No requirement can be put on a value that only
    /// these speak of.
    pub fn into_path(mut self, conditions: &[Term]) -> Values {
        let known = self.values.scalars.len();
        conditions.iter().for_each(|&condition| self.state(condition));
        self.values.scalars[known..].iter_mut().for_each(|scalar| scalar.2 = Origin::Fixed);
        self.values
    }

    /// A number of bytes, as a `long`. No allocation that succeeds has a size that has wrapped.
    pub fn bytes(&mut self, term: Term) -> Expr {
        let (op, a, b) = match *self.terms.node(term) {
            _ if self.said.get(&term).is_some_and(|known| known.length() <= 2) => {
                return self.say(term, Some(true));
            }
            Node::Binary(BinaryOp::Add, a, b) => (Operator::Add, a, b),
            Node::Binary(BinaryOp::Sub, a, b) => (Operator::Subtract, a, b),
            Node::Binary(BinaryOp::Mul, a, b) => (Operator::Multiply, a, b),
            _ => return self.say(term, Some(true)),
        };
        if self.terms.within([term]).len() > MAX_LENGTH as usize {
            return self.say(term, Some(true));
        }
        let a = self.bytes(a);
        a.binary(op, self.bytes(b))
    }

    /// An expression with the term's width and bits, and of this signedness if one is asked for.
    pub fn say(&mut self, term: Term, signed: Option<bool>) -> Expr {
        let ty = self.terms.ty(term);
        let scalar = Scalar { ty, signed: signed.unwrap_or(true) && ty != Type::I1 };
        let said = match (self.said.get(&term), self.terms.bits(term)) {
            (_, Some(bits)) => return Expr::constant(scalar, bits),
            (Some(known), _) => known.clone(),
            (None, _) => {
                let new = self.spell(term, scalar);
                self.said.insert(term, new.clone());
                new
            }
        };
        let signed = signed.unwrap_or(said.scalar().signed);
        signed_as(said, signed)
    }

    fn spell(&mut self, term: Term, scalar: Scalar) -> Expr {
        let is_counter = self.counters.contains(&term);
        let (fallback, plain) = (
            if is_counter { "iteration" } else { "host_value" },
            Scalar { signed: scalar.ty != Type::I1, ..scalar },
        );
        match self.compose(term, scalar) {
            Some(said) if said.length() <= MAX_LENGTH => said,
            Some(said) => {
                let (_, name) =
                    self.declare(Some(term), fallback, said.scalar(), self.source(term));
                self.values.facts.push(name.clone().binary(Operator::Equal, said));
                name
            }
            None => {
                // Either outcome of a test on what comes from outside can be met.
                let is_free = self.terms.is_leaf(term)
                    || scalar.ty == Type::I1 && self.source(term) == Source::Open;
                let source = if is_free {
                    self.source(term)
                } else {
                    self.source(term).obscured(self.arithmetic())
                };
                let (id, name) = self.declare(Some(term), fallback, plain, source);
                self.free.push((id, term, source));
                name
            }
        }
    }

    /// `None` if C has no integer operation for it.
    fn compose(&mut self, term: Term, scalar: Scalar) -> Option<Expr> {
        let node = self.terms.node(term);
        node.operands().iter().all(|&it| self.terms.ty(it).is_integer()).then_some(())?;
        match *node {
            Node::Binary(op, a, b) => self.binary(op, a, b),
            Node::Compare(..) => self.comparison(term, true),
            Node::Not(inner) => self
                .comparison(inner, false)
                .or_else(|| Some(self.say(inner, None).unary(Prefix::Not))),
            Node::Cast(op @ (Cast::Signed | Cast::Unsigned), inner) => {
                let from = self.terms.ty(inner);
                let extends = (from.bits() < scalar.ty.bits()).then_some(op == Cast::Signed);
                let value = self.say(inner, extends);
                Some(match (from, scalar.ty) {
                    (Type::I1, _) if op == Cast::Signed => value.unary(Prefix::Negate).cast(scalar),
                    // C's cast to `bool` tests for zero, and does not cut.
                    (_, Type::I1) => value.binary(Operator::BitAnd, Expr::integer(1)).cast(scalar),
                    _ => value.cast(scalar),
                })
            }
            Node::Select(condition, a, b) => {
                let (condition, (a, b)) = (self.say(condition, None), self.pair(a, b, None));
                let scalar = a.scalar();
                Some(condition.choose(a, b).cast(scalar))
            }
            _ => None,
        }
    }

    fn comparison(&mut self, condition: Term, holds: bool) -> Option<Expr> {
        let Node::Compare(op, a, b) = *self.terms.node(condition) else { return None };
        let &(_, operators, signed) = COMPARISONS.iter().find(|row| row.0 == op)?;
        self.terms.ty(a).is_integer().then_some(())?;
        let (a, b) = self.pair(a, b, signed);
        Some(a.binary(operators[usize::from(!holds)], b))
    }

    /// Two operands of one type.
    fn pair(&mut self, a: Term, b: Term, signed: Option<bool>) -> (Expr, Expr) {
        let a = self.say(a, signed);
        let b = self.say(b, Some(a.scalar().signed));
        (a, b)
    }

    fn binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Expr> {
        let &(_, operator, signed) = OPERATORS.iter().find(|row| row.0 == op)?;
        let (a, b) = self.pair(a, b, signed);
        let scalar = a.scalar();
        match (scalar.ty, operator) {
            (Type::I1, Operator::BitAnd) => Some(a.binary(Operator::And, b)),
            (Type::I1, Operator::BitOr) => Some(a.binary(Operator::Or, b)),
            (Type::I1, Operator::BitXor) => Some(a.binary(Operator::NotEqual, b)),
            (Type::I1, _) => None,
            // C computes in an `int` at least.
            _ => Some(a.binary(operator, b).cast(scalar)),
        }
    }
}

/// The same bits.
fn signed_as(value: Expr, signed: bool) -> Expr {
    let ty = value.scalar().ty;
    value.cast(Scalar { ty, signed: signed && ty != Type::I1 })
}
