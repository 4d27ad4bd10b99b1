//! The store of hash-consed nodes, and the budget that bounds the work on them.

use std::cell::RefCell;
use std::hash::Hash;
use std::marker::PhantomData;
use std::rc::Rc;

use super::symbol::{Declaration, Function};
use super::{
    Atom, AtomNode, Cond, CondNode, Interval, Map, Parts, Sum, Symbol, Term, Traits, Uses,
};
use crate::budget::{Budget, Shortage};

/// Owns the terms, conditions and symbols that its thread makes while it lives. A thread has at
/// most one, and cannot make a term without it.
///
/// Making a term never fails. Work that can grow asks [`shortage`] as it goes, and gives up.
pub struct Store {
    /// The nodes are the thread's.
    not_send: PhantomData<*const ()>,
}

impl Store {
    pub fn open(budget: Budget) -> Self {
        STORE.with_borrow_mut(|nodes| {
            assert!(nodes.budget.is_none(), "the terms of two stores would be confused");
            *nodes = Nodes::seeded(budget);
        });
        Self { not_send: PhantomData }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        STORE.take();
    }
}

/// Counts memory that is kept beside the terms, until the store ends.
pub fn charge(bytes: usize) {
    STORE.with_borrow_mut(|nodes| nodes.charge(bytes));
}

/// What the open store has run out of. Once it has, it stays so.
pub fn shortage() -> Option<Shortage> {
    shortage_with(0)
}

/// As [`shortage`], with `bytes` more in use for a moment.
pub fn shortage_with(bytes: usize) -> Option<Shortage> {
    STORE.with_borrow_mut(|nodes| {
        let budget = nodes.budget.expect("a store is open");
        nodes.is_full |= nodes.bytes + bytes as u64 > budget.store_bytes();
        if nodes.is_full {
            Some(Shortage::Memory)
        } else {
            budget.is_late().then_some(Shortage::Time)
        }
    })
}

struct Table<N> {
    nodes: Vec<(Rc<N>, Traits)>,
    index: Map<Rc<N>, u32>,
}

impl<N> Default for Table<N> {
    fn default() -> Self {
        Self { nodes: Vec::new(), index: Map::default() }
    }
}

impl<N: Hash + Eq> Table<N> {
    /// A node in its `Rc`, with the allocator's header, and its entries in the two containers. Those
    /// double when they grow, and then hold the old entries for a moment too.
    const BYTES_PER_NODE: usize =
        size_of::<N>() + 32 + 3 * (size_of::<(Rc<N>, Traits)>() + size_of::<(Rc<N>, u32)>());

    fn new(first: impl IntoIterator<Item = (N, Interval)>) -> Self {
        let mut table = Self::default();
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

#[derive(Default)]
pub(super) struct Nodes {
    /// `None` while no store is open.
    budget: Option<Budget>,
    bytes: u64,
    is_full: bool,
    sums: Table<Sum>,
    atoms: Table<AtomNode>,
    conds: Table<CondNode>,
    /// Each atom as a term.
    atom_terms: Vec<Option<Term>>,
    pub negations: Map<Cond, Cond>,
    pub symbols: Vec<Rc<Declaration>>,
    pub functions: Map<Function, Symbol>,
}

impl Nodes {
    pub fn charge(&mut self, bytes: usize) {
        assert!(self.budget.is_some(), "a term is made while no store is open");
        self.bytes += bytes as u64;
    }

    /// With the nodes that have constant handles.
    fn seeded(budget: Budget) -> Self {
        let constant =
            |constant| (Sum { constant, parts: Parts::new() }, Interval::point(constant));
        let truths = [CondNode::All(Box::new([])), CondNode::Any(Box::new([]))];
        Self {
            sums: Table::new([constant(0), constant(1)]),
            conds: Table::new(truths.map(|node| (node, Interval::ALL))),
            budget: Some(budget),
            ..Self::default()
        }
    }
}

thread_local! {
    pub(super) static STORE: RefCell<Nodes> = RefCell::default();
}

/// The memory that a node has beyond its own size.
trait Payload {
    fn payload(&self) -> usize;
}

impl Payload for Sum {
    fn payload(&self) -> usize {
        if self.parts.spilled() { self.parts.capacity() * size_of::<(Atom, i128)>() } else { 0 }
    }
}

impl Payload for AtomNode {
    fn payload(&self) -> usize {
        match self {
            Self::Apply { args, .. } => size_of_val(&**args),
            Self::Product(factors) => size_of_val(&**factors),
            Self::Div(..) | Self::Mod(..) | Self::Ite(..) | Self::Pow2(_) | Self::Bits(..) => 0,
        }
    }
}

impl Payload for CondNode {
    fn payload(&self) -> usize {
        match self {
            Self::All(members) | Self::Any(members) => size_of_val(&**members),
            Self::NonNegative(_) | Self::Zero(_) | Self::NonZero(_) => 0,
        }
    }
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
                    STORE.with_borrow_mut(|store| {
                        store.charge(Table::<$node>::BYTES_PER_NODE + node.payload());
                        store.$table.push(node, traits)
                    })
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
