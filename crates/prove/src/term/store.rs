//! The thread's store of hash-consed nodes.

use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;

use super::symbol::{Declaration, Function};
use super::{
    Atom, AtomNode, Cond, CondNode, Interval, Map, Parts, Sum, Symbol, Term, Traits, Uses,
};

struct Table<N> {
    nodes: Vec<(Rc<N>, Traits)>,
    index: Map<Rc<N>, u32>,
}

impl<N: Hash + Eq> Table<N> {
    fn new(first: impl IntoIterator<Item = (N, Interval)>) -> Self {
        let mut table = Self { nodes: Vec::new(), index: Map::default() };
        for (node, range) in first {
            table.push(node, Traits { range, uses: Uses::NOTHING, height: 0 });
        }
        table
    }

    fn push(&mut self, node: N, traits: Traits) -> u32 {
        let (id, node) = (self.nodes.len() as u32, Rc::new(node));
        self.nodes.push((node.clone(), traits));
        self.index.insert(node, id);
        id
    }
}

pub(super) struct Store {
    sums: Table<Sum>,
    atoms: Table<AtomNode>,
    conds: Table<CondNode>,
    /// Each atom as a term.
    atom_terms: Vec<Option<Term>>,
    pub negations: Map<Cond, Cond>,
    pub symbols: Vec<Rc<Declaration>>,
    pub functions: Map<Function, Symbol>,
}

impl Store {
    /// Seeds the nodes that have constant handles.
    fn new() -> Self {
        let constant =
            |constant| (Sum { constant, parts: Parts::new() }, Interval::point(constant));
        let truths = [CondNode::All(Box::new([])), CondNode::Any(Box::new([]))];
        Self {
            sums: Table::new([constant(0), constant(1)]),
            atoms: Table::new([]),
            conds: Table::new(truths.map(|node| (node, Interval::ALL))),
            atom_terms: Vec::new(),
            negations: Map::default(),
            symbols: Vec::new(),
            functions: Map::default(),
        }
    }
}

thread_local! {
    pub(super) static STORE: RefCell<Store> = RefCell::new(Store::new());
}

/// Forgets every term, condition and symbol of this thread.
pub fn clear() {
    STORE.set(Store::new());
}

macro_rules! stored {
    ($handle:ident, $node:ident, $table:ident, $getter:ident, $traits:ident) => {
        impl $handle {
            pub fn $getter(self) -> Rc<$node> {
                STORE.with_borrow(|store| store.$table.nodes[self.0 as usize].0.clone())
            }

            pub(super) fn traits(self) -> Traits {
                STORE.with_borrow(|store| store.$table.nodes[self.0 as usize].1)
            }

            pub(super) fn intern(node: $node) -> Self {
                let known = STORE.with_borrow(|store| store.$table.index.get(&node).copied());
                Self(known.unwrap_or_else(|| {
                    let traits = $traits(&node);
                    STORE.with_borrow_mut(|store| store.$table.push(node, traits))
                }))
            }
        }
    };
}

stored!(Term, Sum, sums, sum, sum_traits);
stored!(Atom, AtomNode, atoms, node, atom_traits);
stored!(Cond, CondNode, conds, node, cond_traits);

fn join(range: Interval, children: impl Iterator<Item = Traits>) -> Traits {
    children.fold(Traits { range, uses: Uses::NOTHING, height: 0 }, |all, child| Traits {
        range,
        uses: all.uses | child.uses,
        height: all.height.max(child.height),
    })
}

fn sum_traits(sum: &Sum) -> Traits {
    join(sum.range_given(Atom::range), sum.parts.iter().map(|part| part.0.traits()))
}

fn atom_traits(node: &AtomNode) -> Traits {
    let condition = if let AtomNode::Ite(cond, ..) = node { Some(cond.traits()) } else { None };
    let children = node.operands().into_iter().map(Term::traits).chain(condition);
    let mut traits = join(node.range_given(Term::range), children);
    if let AtomNode::Apply { symbol, mirrored, .. } = node {
        traits.uses = traits.uses | symbol.uses(*mirrored);
    }
    if let AtomNode::Pow2(_) = node {
        traits.uses = traits.uses | Uses::POWER;
    }
    traits.height += 1;
    traits
}

fn cond_traits(node: &CondNode) -> Traits {
    match node {
        CondNode::NonNegative(term) | CondNode::Zero(term) | CondNode::NonZero(term) => {
            term.traits()
        }
        CondNode::All(conds) | CondNode::Any(conds) => {
            let mut traits = join(Interval::ALL, conds.iter().map(|cond| cond.traits()));
            traits.height += 1;
            traits
        }
    }
}

impl From<Atom> for Term {
    fn from(atom: Atom) -> Self {
        let index = atom.0 as usize;
        let known = STORE.with_borrow(|store| store.atom_terms.get(index).copied().flatten());
        known.unwrap_or_else(|| {
            let term = Self::intern(Sum { constant: 0, parts: Parts::from_slice(&[(atom, 1)]) });
            STORE.with_borrow_mut(|store| {
                store.atom_terms.resize(store.atoms.nodes.len(), None);
                store.atom_terms[index] = Some(term);
            });
            term
        })
    }
}
