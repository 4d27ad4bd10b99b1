//! Conditions as bit-vectors, exactly.
//!
//! Sums and products are computed modulo a power of two. Where a term's true value matters, the
//! width is chosen to hold its whole range, which keeps most vectors much shorter than a word.

use std::fmt::Write;

use super::{Script, Variable};
use crate::algebra::Context;
use crate::term::{Atom, AtomNode, BitOp, Cond, CondNode, Function, Interval, Map, Role, Term};

struct Encoder {
    context: Option<Context>,
    text: String,
    variables: Vec<Variable>,
    ranges: Map<Atom, Interval>,
    atoms: Map<(Atom, u32), String>,
    conds: Map<Cond, String>,
    names: usize,
}

/// `None` if some value that matters has no finite range, or if the budget runs out.
pub(super) fn encode(conds: &[Cond]) -> Option<Script> {
    let mut encoder = Encoder {
        context: Context::new(conds.iter().copied()),
        text: String::new(),
        variables: Vec::new(),
        ranges: Map::default(),
        atoms: Map::default(),
        conds: Map::default(),
        names: 0,
    };
    for &cond in conds {
        let formula = encoder.cond(cond)?;
        let _ = writeln!(encoder.text, "(assert {formula})");
        super::has_room_for(&encoder.text)?;
    }
    Some(Script { text: encoder.text, variables: encoder.variables })
}

/// The width and the signedness that hold a range.
fn representation(range: Interval) -> Option<(u32, bool)> {
    let length = |value: i128| 128 - value.max(!value).leading_zeros();
    let (low, high) = range.lower().zip(range.upper())?;
    Some(if low >= 0 {
        (length(high).max(1), false)
    } else {
        (length(low).max(length(high)) + 1, true)
    })
}

fn signed_width(range: Interval) -> Option<u32> {
    representation(range).map(|(width, signed)| width + u32::from(!signed))
}

fn number(value: i128, width: u32) -> String {
    format!("(_ bv{} {width})", value.rem_euclid(1 << width))
}

fn resize(vector: String, (from, signed): (u32, bool), to: u32) -> String {
    match to.checked_sub(from) {
        Some(0) => vector,
        Some(more) => {
            format!("((_ {}_extend {more}) {vector})", if signed { "sign" } else { "zero" })
        }
        None => format!("((_ extract {} 0) {vector})", to - 1),
    }
}

fn exponent_of(term: Term) -> Option<Term> {
    match (term.as_constant(), term.as_atom().map(Atom::node).as_deref()) {
        (Some(value @ 1..), _) if value.count_ones() == 1 => {
            Some(i128::from(value.trailing_zeros()).into())
        }
        (_, Some(&AtomNode::Pow2(exponent))) => {
            Some(exponent.greatest(Term::ZERO).least(64.into()))
        }
        _ => None,
    }
}

impl Encoder {
    /// Variables are confined to what the conditions leave them, and all else follows from that.
    fn range(&mut self, term: Term) -> Interval {
        term.sum().range_given(|atom| {
            if let Some(&known) = self.ranges.get(&atom) {
                return known;
            }
            let node = atom.node();
            let range = match &*node {
                AtomNode::Apply { args, .. } if is_product(atom) => {
                    self.range(args[0]) * self.range(args[1])
                }
                AtomNode::Apply { .. } => {
                    let narrowed = self.context.as_ref().map(|context| context.range(atom.into()));
                    narrowed.filter(|range| !range.is_empty()).unwrap_or(atom.range())
                }
                _ => node.range_given(|operand| self.range(operand)),
            };
            self.ranges.insert(atom, range);
            range
        })
    }

    fn define(&mut self, sort: &str, body: &str) -> String {
        self.names += 1;
        let _ = writeln!(self.text, "(define-fun t{} () {sort} {body})", self.names);
        format!("t{}", self.names)
    }

    fn cond(&mut self, cond: Cond) -> Option<String> {
        if let Some(known) = self.conds.get(&cond) {
            return Some(known.clone());
        }
        let formula = match &*cond.node() {
            CondNode::NonNegative(term) => self.compare("bvsge", *term)?,
            CondNode::Zero(term) => self.compare("=", *term)?,
            CondNode::NonZero(term) => self.compare("distinct", *term)?,
            CondNode::All(members) => format!("(and true{})", self.members(members)?),
            CondNode::Any(members) => format!("(or false{})", self.members(members)?),
        };
        let name = self.define("Bool", &formula);
        self.conds.insert(cond, name.clone());
        Some(name)
    }

    fn members(&mut self, members: &[Cond]) -> Option<String> {
        members
            .iter()
            .try_fold(String::new(), |text, &member| Some(text + " " + &self.cond(member)?))
    }

    /// Compares the positive part of a term with its negative part, which needs no subtraction.
    fn compare(&mut self, relation: &str, term: Term) -> Option<String> {
        let sum = term.sum();
        let negative =
            sum.parts.iter().filter(|part| part.1 < 0).map(|&(atom, c)| (atom.into(), -c));
        let right = Term::combine((-sum.constant).max(0), negative);
        let left = term + right;
        let width = signed_width(self.range(left).hull(self.range(right)))?;
        Some(format!("({relation} {} {})", self.term(left, width)?, self.term(right, width)?))
    }

    /// The term modulo `2^width`.
    fn term(&mut self, term: Term, width: u32) -> Option<String> {
        let sum = term.sum();
        let mut vector = number(sum.constant, width);
        for &(atom, coefficient) in &sum.parts {
            let (operator, part) =
                (if coefficient < 0 { "bvsub" } else { "bvadd" }, self.atom(atom, width)?);
            vector = match coefficient.abs() {
                1 => format!("({operator} {vector} {part})"),
                factor => format!("({operator} {vector} (bvmul {} {part}))", number(factor, width)),
            };
        }
        Some(vector)
    }

    fn atom(&mut self, atom: Atom, width: u32) -> Option<String> {
        if let Some(known) = self.atoms.get(&(atom, width)) {
            return Some(known.clone());
        }
        let own = representation(self.range(atom.into()));
        let body = match own {
            Some(own) if own.0 < width => resize(self.atom(atom, own.0)?, own, width),
            _ => self.compute(atom, width)?,
        };
        let name = self.define(&format!("(_ BitVec {width})"), &body);
        self.atoms.insert((atom, width), name.clone());
        Some(name)
    }

    /// `vector` shifted by a count between 0 and 126.
    fn shift(
        &mut self,
        operator: &str,
        vector: String,
        from: u32,
        count: Term,
        to: u32,
    ) -> Option<String> {
        let wide = from.max(8);
        let shifted = format!(
            "({operator} {} {})",
            resize(vector, (from, true), wide),
            self.term(count, wide)?
        );
        Some(resize(shifted, (wide, true), to))
    }

    fn compute(&mut self, atom: Atom, width: u32) -> Option<String> {
        let node = atom.node();
        Some(match *node {
            AtomNode::Apply { ref args, .. } if !is_product(atom) => {
                // The arguments are declared so that a model has them.
                args.iter().for_each(|&arg| _ = self.term(arg, 1));
                self.variable(atom, width)?
            }
            AtomNode::Apply { .. } | AtomNode::Product(_) | AtomNode::Pow2(_) => {
                let factors = if let AtomNode::Pow2(_) = *node {
                    [atom.into()][..].into()
                } else {
                    node.operands()
                };
                factors.into_iter().try_fold(
                    number(1, width),
                    |product, factor| match exponent_of(factor) {
                        Some(exponent) => self.shift("bvshl", product, width, exponent, width),
                        None => Some(format!("(bvmul {product} {})", self.term(factor, width)?)),
                    },
                )?
            }
            AtomNode::Ite(cond, a, b) => format!(
                "(ite {} {} {})",
                self.cond(cond)?,
                self.term(a, width)?,
                self.term(b, width)?
            ),
            AtomNode::Bits(op, bits, a, b) => {
                let name = match op {
                    BitOp::And => "bvand",
                    BitOp::Or => "bvor",
                    BitOp::Xor => "bvxor",
                };
                let kept = bits.min(width);
                resize(
                    format!("({name} {} {})", self.term(a, kept)?, self.term(b, kept)?),
                    (kept, false),
                    width,
                )
            }
            AtomNode::Mod(x, d) if exponent_of(d).is_some() => {
                format!("(bvand {} {})", self.term(x, width)?, self.term(d - 1, width)?)
            }
            AtomNode::Div(x, d) | AtomNode::Mod(x, d) => {
                self.divide(x, d, matches!(*node, AtomNode::Div(..)), width)?
            }
        })
    }

    fn divide(&mut self, x: Term, d: Term, wants_quotient: bool, width: u32) -> Option<String> {
        let (dividend, divisor) = (self.range(x), self.range(d));
        if let Some(exponent) = exponent_of(d) {
            let exact = signed_width(dividend)?;
            let vector = self.term(x, exact)?;
            return self.shift("bvashr", vector, exact, exponent, width);
        }
        let is_plain = dividend.low >= 0 && divisor.low >= 1;
        let wide = signed_width(dividend.hull(divisor))? + u32::from(!is_plain);
        let (x, d, zero) = (self.term(x, wide)?, self.term(d, wide)?, number(0, wide));
        let vector = match (is_plain, wants_quotient) {
            (true, true) => format!("(bvudiv {x} {d})"),
            (true, false) => format!("(bvurem {x} {d})"),
            (false, true) => {
                format!("(ite (bvsgt {d} {zero}) (bvsdiv (bvsub {x} (bvsmod {x} {d})) {d}) {zero})")
            }
            (false, false) => format!("(ite (bvsgt {d} {zero}) (bvsmod {x} {d}) {x})"),
        };
        Some(resize(vector, (wide, true), width))
    }

    fn variable(&mut self, atom: Atom, width: u32) -> Option<String> {
        let range = self.range(atom.into());
        let own = representation(range)?;
        if let Some(known) = self.variables.iter().find(|variable| variable.atom == atom) {
            return Some(resize(known.name.clone(), own, width));
        }
        let (name, at_most) =
            (format!("v{}", self.variables.len()), if own.1 { "bvsle" } else { "bvule" });
        let (low, high) = (number(range.low, own.0), number(range.high, own.0));
        let _ = writeln!(self.text, "(declare-const {name} (_ BitVec {}))", own.0);
        let _ = writeln!(
            self.text,
            "(assert (and ({at_most} {low} {name}) ({at_most} {name} {high})))"
        );
        self.variables.push(Variable { atom, name: name.clone(), bits: Some(own) });
        Some(resize(name, own, width))
    }
}

/// A product that was too large to expand.
fn is_product(atom: Atom) -> bool {
    atom.symbol().is_some_and(|symbol| matches!(symbol.role(), Role::Function(Function::Product)))
}
