//! Conditions as linear integer arithmetic. An atom that is not linear becomes a variable of which
//! only some consequences are stated, so `unsat` is a proof and a model may be spurious.

use std::fmt::Write;

use super::{Script, Variable};
use crate::algebra::product;
use crate::term::{Atom, AtomNode, BitOp, Cond, CondNode, Map, Set, Term};

const MAX_RADIX_DEPTH: u32 = 3;

#[derive(Default)]
struct Encoder {
    text: String,
    variables: Vec<Variable>,
    atoms: Map<Atom, String>,
    conds: Map<Cond, String>,
    /// Consequences that are yet to be asserted.
    lemmas: Vec<Cond>,
    readings: Set<(Term, Term)>,
}

/// `None` if the budget runs out.
pub(super) fn encode(conds: &[Cond]) -> Option<Script> {
    let mut encoder = Encoder { lemmas: conds.to_vec(), ..Encoder::default() };
    for cond in conds.iter().flat_map(|cond| cond.conjuncts()) {
        if let CondNode::Zero(term) = *cond.node() {
            encoder.radix_lemmas(term, MAX_RADIX_DEPTH);
        }
    }
    while let Some(cond) = encoder.lemmas.pop() {
        let formula = encoder.cond(cond);
        let _ = writeln!(encoder.text, "(assert {formula})");
        super::has_room_for(&encoder.text)?;
    }
    Some(Script { text: encoder.text, variables: encoder.variables })
}

fn number(value: i128) -> String {
    if value < 0 { format!("(- {})", -value) } else { value.to_string() }
}

impl Encoder {
    fn radix_lemmas(&mut self, polynomial: Term, depth: u32) {
        for (radix, digits) in product::radix_readings(polynomial).into_iter().take(2) {
            if depth > 0 && self.readings.insert((radix, digits)) {
                self.lemmas.push(Cond::any(product::sign_cases(radix, digits)));
                self.radix_lemmas(digits, depth - 1);
                self.radix_lemmas(polynomial - radix * digits, depth - 1);
            }
        }
    }

    fn cond(&mut self, cond: Cond) -> String {
        if let Some(known) = self.conds.get(&cond) {
            return known.clone();
        }
        let formula = match &*cond.node() {
            CondNode::NonNegative(term) => format!("(>= {} 0)", self.term(*term)),
            CondNode::Zero(term) => format!("(= {} 0)", self.term(*term)),
            CondNode::NonZero(term) => format!("(distinct {} 0)", self.term(*term)),
            CondNode::All(members) => format!("(and true{})", self.members(members)),
            CondNode::Any(members) => format!("(or false{})", self.members(members)),
        };
        let name = format!("c{}", self.conds.len());
        let _ = writeln!(self.text, "(define-fun {name} () Bool {formula})");
        self.conds.insert(cond, name.clone());
        name
    }

    fn members(&mut self, members: &[Cond]) -> String {
        members.iter().fold(String::new(), |text, &member| text + " " + &self.cond(member))
    }

    fn term(&mut self, term: Term) -> String {
        let sum = term.sum();
        let parts = sum.parts.iter().fold(String::new(), |text, &(atom, c)| {
            format!("{text} (* {} {})", number(c), self.atom(atom))
        });
        format!("(+ 0 {}{parts})", number(sum.constant))
    }

    fn atom(&mut self, atom: Atom) -> String {
        if let Some(known) = self.atoms.get(&atom) {
            return known.clone();
        }
        let name = format!("a{}", self.atoms.len());
        self.atoms.insert(atom, name.clone());
        let _ = writeln!(self.text, "(declare-const {name} Int)");
        for (end, relation) in [(atom.range().lower(), ">="), (atom.range().upper(), "<=")] {
            if let Some(end) = end {
                let _ = writeln!(self.text, "(assert ({relation} {name} {}))", number(end));
            }
        }
        let node = atom.node();
        if let AtomNode::Apply { .. } = *node {
            self.variables.push(Variable { atom, name: name.clone(), bits: None });
        }
        // The operands are declared even where no lemma needs them, so that a model has them.
        let operands: Vec<String> =
            node.operands().into_iter().map(|operand| self.term(operand)).collect();
        if let AtomNode::Ite(cond, ..) = *node {
            let cond = self.cond(cond);
            let _ = writeln!(
                self.text,
                "(assert (= {name} (ite {cond} {} {})))",
                operands[0], operands[1]
            );
        }
        self.lemmas.extend(consequences(atom));
        name
    }
}

fn consequences(atom: Atom) -> Vec<Cond> {
    let (own, node) = (Term::from(atom), atom.node());
    match *node {
        AtomNode::Apply { .. } | AtomNode::Ite(..) => Vec::new(),
        AtomNode::Product(_) => {
            let bounds = product::factorings(atom).into_iter().flat_map(|(a, b)| {
                product::slacks(a, a.range()).flat_map(move |x| {
                    product::slacks(b, b.range()).map(move |y| (x * y).at_least(0))
                })
            });
            bounds.collect()
        }
        AtomNode::Div(..) | AtomNode::Mod(..) => vec![Cond::any(product::division_cases(atom))],
        AtomNode::Pow2(exponent) => product::power_cases(exponent, exponent.range())
            .map(|(cond, power)| cond.implies(own.equals(power)))
            .collect(),
        AtomNode::Bits(op, width, a, b) => {
            BitOp::bounds(op, own, a.modulo(1i128 << width), b.modulo(1i128 << width))
        }
    }
}
