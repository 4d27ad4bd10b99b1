//! The inputs that preconditions define in terms of others, as `gridDim.x == (n + 255) / 256` does.

use crate::algebra::bound::is_of_launch;
use crate::summary::{InputKind, Summary};
use crate::term::{Atom, Cond, CondNode, Rewriter, Term, atoms_of};

/// The entry `input` of the free inputs equals `value`.
#[derive(Clone, Copy)]
pub struct Definition {
    pub input: usize,
    pub value: Term,
}

/// No input is defined twice, or by way of itself. Of the inputs that an equation could define, a
/// length or a size of the launch comes first, and then the kernel's own arguments.
pub fn all(summary: &Summary) -> Vec<Definition> {
    let (free, mut found) = (&summary.inputs.free, Vec::<Definition>::new());
    let mut order: Vec<usize> = (0..free.len()).collect();
    order.sort_by_key(|&at| !free[at].is_length && matches!(free[at].kind, InputKind::Scalar(_)));
    for cond in conjuncts(summary) {
        let CondNode::Zero(term) = *cond.node() else { continue };
        let solve = |&input: &usize| {
            let atom = free[input].term.as_atom().filter(|_| is_of_launch(term.uses()))?;
            let sign = Some(term.sum().coefficient(atom)).filter(|sign| sign.abs() == 1)?;
            let value = Term::from(atom) - term * sign;
            let is_new = found.iter().all(|known| known.input != input);
            let roots = atoms_of(&[], &[expand(summary, &found, value)]);
            (is_new && !roots.contains(&atom)).then_some(Definition { input, value })
        };
        found.extend(order.iter().find_map(solve));
    }
    found
}

/// The parts of the preconditions. The branches of `a && b` leave `a && (!a || b)`, which is `a && b`.
pub fn conjuncts(summary: &Summary) -> Vec<Cond> {
    let mut known = Cond::all(summary.preconditions.iter().copied()).conjuncts();
    loop {
        let simplified = known.iter().map(|&cond| match &*cond.node() {
            CondNode::Any(members) => {
                Cond::any(members.iter().copied().filter(|&it| !known.contains(&!it)))
            }
            _ => cond,
        });
        let simplified = Cond::all(simplified).conjuncts();
        if simplified == known {
            return known.into_vec();
        }
        known = simplified;
    }
}

/// The term without the inputs that these define.
pub fn expand(summary: &Summary, definitions: &[Definition], mut term: Term) -> Term {
    let pairs = definitions.iter().map(|it| (summary.inputs.free[it.input].term, it.value));
    let mut rewriter = Rewriter::replacing(pairs);
    for _ in definitions {
        term = rewriter.term(term);
    }
    term
}

/// The positions of the free inputs among `atoms`.
pub fn inputs_among(summary: &Summary, atoms: &[Atom]) -> Vec<usize> {
    let occurs = |term: Term| term.as_atom().is_some_and(|atom| atoms.contains(&atom));
    (0..summary.inputs.free.len()).filter(|&at| occurs(summary.inputs.free[at].term)).collect()
}

/// The positions of the free inputs in a term.
pub fn inputs_in(summary: &Summary, term: Term) -> Vec<usize> {
    inputs_among(summary, &atoms_of(&[], &[term]))
}
