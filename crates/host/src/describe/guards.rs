//! Of the conditions on the way to a launch, those that bear on its values.
//!
//! What is left out only allows more launches, so a proof holds. A defect may then rest on a value
//! that the program rules out, so the values that such a condition speaks of become doubted.

use kp_ir::{BinaryOp, Comparison, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::origin::{Loss, Source};
use crate::term::{Node, Term, Terms};

/// A longer condition is left out.
const MAX_TERMS: usize = 200;

#[derive(Default)]
pub struct Guards {
    pub facts: Vec<Term>,
    /// The leaves that a condition which was left out speaks of, with what was lost in it.
    pub doubted: FxHashMap<Term, Option<Loss>>,
}

/// A comparison, or another condition that is not made of conditions.
struct Atom {
    term: Term,
    leaves: FxHashSet<Term>,
}

fn atoms(terms: &Terms, facts: &[Term]) -> Vec<Atom> {
    let (mut found, mut seen, mut open) = (Vec::new(), FxHashSet::default(), facts.to_vec());
    while let Some(term) = open.pop() {
        match *terms.node(term) {
            _ if !seen.insert(term) => {}
            Node::Constant(_) => {}
            Node::Not(inner) => open.push(inner),
            Node::Binary(BinaryOp::And | BinaryOp::Or, a, b) => open.extend([a, b]),
            _ => found.push(Atom { term, leaves: terms.leaves([term]) }),
        }
    }
    found
}

impl Guards {
    /// All that can be said of `facts` with integers, whether or not it bears on a launch's values.
    pub fn whole(terms: &mut Terms, facts: &[Term]) -> Vec<Term> {
        Self::of(terms, facts, facts, |_, _| Source::Fixed).facts
    }

    /// `source` gives the origin of a leaf.
    pub fn of(
        terms: &mut Terms,
        roots: &[Term],
        facts: &[Term],
        source: impl Fn(&Terms, Term) -> Source,
    ) -> Self {
        let mut core = terms.leaves(roots.iter().copied());
        let (mut guards, mut kept, mut explained) =
            (Self::default(), FxHashSet::default(), FxHashSet::default());
        let (mut all, mut waiting) = (facts.to_vec(), atoms(terms, facts));
        loop {
            let mut leaves =
                Vec::from_iter(core.iter().copied().filter(|&leaf| explained.insert(leaf)));
            if leaves.is_empty() {
                break;
            }
            leaves.sort_unstable();
            for axiom in leaves
                .iter()
                .flat_map(|leaf| terms.axioms.get(leaf).cloned())
                .flatten()
                .collect::<Vec<_>>()
            {
                let axiom = terms.rebuild(axiom, &mut FxHashMap::default());
                core.extend(terms.leaves([axiom]));
                kept.extend(atoms(terms, &[axiom]).iter().map(|atom| atom.term));
                all.push(axiom);
            }
            waiting.retain(|Atom { term, leaves }| {
                let is_known =
                    |leaf: &Term| core.contains(leaf) || source(terms, *leaf).loss().is_none();
                let is_plain =
                    || terms.within([*term]).iter().all(|&part| terms.ty(part).is_integer());
                let bears = !leaves.is_disjoint(&core) && leaves.iter().all(is_known) && is_plain();
                if bears {
                    core.extend(leaves);
                    kept.insert(*term);
                }
                !bears
            });
        }
        let mut done = FxHashMap::default();
        for &fact in &all {
            let weaker = weaken(terms, fact, true, &kept, &mut done);
            if terms.within([weaker]).len() > MAX_TERMS {
                guards.doubted.extend(terms.leaves([weaker]).into_iter().map(|leaf| (leaf, None)));
            } else if !terms.is_tautology(weaker) && !guards.facts.contains(&weaker) {
                guards.facts.push(weaker);
            }
        }
        for Atom { term, leaves } in waiting {
            let inputs = leaves.iter().filter_map(|leaf| terms.inputs.get(leaf)).flatten();
            // That a pointer from outside is not null says nothing of what lies behind it.
            let own = leaves.iter().filter(|&&leaf| terms.ty(leaf) != Type::Ptr);
            let spoken = terms.leaves(inputs.chain(own).copied());
            for &leaf in core.iter().filter(|&&leaf| lies_behind(terms, leaf, &spoken)) {
                guards.doubted.insert(leaf, terms.source(term).loss());
            }
        }
        guards
    }
}

/// The leaves of `roots`, and those that `facts` compare with them, directly or not.
pub fn connected(terms: &Terms, roots: &[Term], facts: &[Term]) -> FxHashSet<Term> {
    let (mut found, mut waiting) = (terms.leaves(roots.iter().copied()), atoms(terms, facts));
    // That a product is positive relates none of its factors.
    waiting.retain(|it| !matches!(*terms.node(it.term), Node::Compare(Comparison::SLe, least, _) if terms.bits(least).is_some()));
    while let Some(at) = waiting.iter().position(|it| !it.leaves.is_disjoint(&found)) {
        found.extend(waiting.swap_remove(at).leaves);
    }
    found
}

/// Whether `leaf` is among `others`, or is read through a pointer that is.
fn lies_behind(terms: &Terms, leaf: Term, others: &FxHashSet<Term>) -> bool {
    others.contains(&leaf)
        || matches!(*terms.node(leaf), Node::Read(_, pointer) if lies_behind(terms, terms.split(pointer).0, others))
}

/// A condition that follows from `fact` having the value `holds`, and has only `kept` atoms.
fn weaken(
    terms: &mut Terms,
    fact: Term,
    holds: bool,
    kept: &FxHashSet<Term>,
    done: &mut FxHashMap<(Term, bool), Term>,
) -> Term {
    if let Some(&known) = done.get(&(fact, holds)) {
        return known;
    }
    let weaker = match *terms.node(fact) {
        Node::Not(inner) => weaken(terms, inner, !holds, kept, done),
        Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
            let [a, b] = [a, b].map(|part| weaken(terms, part, holds, kept, done));
            let op = if (op == BinaryOp::And) == holds { BinaryOp::And } else { BinaryOp::Or };
            if a == b { a } else { terms.binary(op, a, b) }
        }
        _ if !kept.contains(&fact) && terms.bits(fact).is_none() => terms.truth(true),
        // `std::vector` tests a size against `max_size()`, which only says that it is not negative.
        Node::Compare(Comparison::ULt, most, size)
            if !holds && terms.bits(most) >= Some(1 << 48) && terms.signed(most) > Some(0) =>
        {
            let zero = terms.constant(terms.ty(size), 0);
            terms.compare(Comparison::SLe, zero, size)
        }
        _ if holds => fact,
        _ => terms.not(fact),
    };
    done.insert((fact, holds), weaker);
    weaker
}
