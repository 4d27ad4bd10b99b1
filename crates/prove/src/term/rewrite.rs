//! Substitution, renaming for a second thread, and finding the atoms of a formula.

use smallvec::SmallVec;

use super::{Atom, AtomNode, Cond, CondNode, Level, Map, Role, Set, Symbol, Term, Uses};

type Definition = dyn Fn(Symbol, &[Term]) -> Option<Term>;

enum Rule {
    Replace(Map<Atom, Term>),
    /// Replaces the applications, at their rewritten arguments, for which this has a term.
    Define(Box<Definition>),
    /// Swaps the two threads' copies of each symbol at this level or finer, and of the counters.
    Mirror {
        from: Level,
        counters: bool,
    },
}

/// Rebuilds terms under a rule, folding as it goes, and remembers its results.
pub struct Rewriter {
    rule: Rule,
    /// A node that uses none of these is unchanged.
    affected: Uses,
    terms: Map<Term, Term>,
    atoms: Map<Atom, Term>,
    conds: Map<Cond, Cond>,
}

impl Rewriter {
    fn new(rule: Rule, affected: Uses) -> Self {
        Self { rule, affected, terms: Map::default(), atoms: Map::default(), conds: Map::default() }
    }

    /// Replaces atoms, all at once. A variable that has folded to a constant is passed over.
    pub fn replacing(pairs: impl IntoIterator<Item = (Term, Term)>) -> Self {
        let map: Map<Atom, Term> =
            pairs.into_iter().filter_map(|(from, to)| Some((from.as_atom()?, to))).collect();
        let affected = map.keys().fold(Uses::NOTHING, |all, atom| all | atom.uses());
        Self::new(Rule::Replace(map), affected)
    }

    pub fn defining(define: impl Fn(Symbol, &[Term]) -> Option<Term> + 'static) -> Self {
        Self::new(Rule::Define(Box::new(define)), Uses::EVERYTHING)
    }

    /// Gives the terms of a second thread, which shares the symbols coarser than `from`, and has
    /// loop counters of its own if `counters` is set.
    pub fn mirror(from: Level, counters: bool) -> Self {
        Self::new(Rule::Mirror { from, counters }, Uses::THREAD | Uses::GROUP | Uses::LOOPS)
    }

    pub fn term(&mut self, term: Term) -> Term {
        if !term.uses().any(self.affected) {
            return term;
        }
        if let Some(&known) = self.terms.get(&term) {
            return known;
        }
        let result = self.each_atom(term, Self::atom);
        self.terms.insert(term, result);
        result
    }

    /// Leaves the linear occurrences of a replaced atom alone, so that an equation which
    /// justifies the replacement survives it.
    pub fn inside(&mut self, term: Term) -> Term {
        if term.uses().any(self.affected) { self.each_atom(term, Self::rebuild) } else { term }
    }

    fn each_atom(&mut self, term: Term, rewrite: fn(&mut Self, Atom) -> Term) -> Term {
        let sum = term.sum();
        let parts: SmallVec<[_; 8]> =
            sum.parts.iter().map(|&(atom, c)| (rewrite(self, atom), c)).collect();
        let same = parts.iter().zip(&sum.parts).all(|(new, old)| new.0 == old.0.into());
        if same { term } else { Term::combine(sum.constant, parts) }
    }

    fn atom(&mut self, atom: Atom) -> Term {
        match &self.rule {
            Rule::Replace(map) if map.contains_key(&atom) => map[&atom],
            _ => self.rebuild(atom),
        }
    }

    fn rebuild(&mut self, atom: Atom) -> Term {
        if !atom.uses().any(self.affected) {
            return atom.into();
        }
        if let Some(&known) = self.atoms.get(&atom) {
            return known;
        }
        let node = atom.node();
        let old = node.operands();
        let new: SmallVec<[Term; 4]> = old.iter().map(|&operand| self.term(operand)).collect();
        let result = match *node {
            AtomNode::Apply { symbol, mirrored, .. } => {
                let swaps = match self.rule {
                    Rule::Mirror { counters, .. } if matches!(symbol.role(), Role::Counter(_)) => {
                        counters
                    }
                    Rule::Mirror { from, .. } => symbol.level() >= from,
                    Rule::Replace(_) | Rule::Define(_) => false,
                };
                let defined =
                    if let Rule::Define(define) = &self.rule { define(symbol, &new) } else { None };
                let is_same = !swaps && new == old;
                defined.unwrap_or_else(|| {
                    if is_same { atom.into() } else { symbol.apply_as(mirrored != swaps, &new) }
                })
            }
            AtomNode::Ite(cond, ..) => match self.cond(cond) {
                same if same == cond && new == old => atom.into(),
                cond => Term::ite(cond, new[0], new[1]),
            },
            _ if new == old => atom.into(),
            AtomNode::Product(_) => new.iter().fold(Term::ONE, |all, &factor| all * factor),
            AtomNode::Div(..) => new[0].quotient(new[1]),
            AtomNode::Mod(..) => new[0].modulo(new[1]),
            AtomNode::Pow2(_) => new[0].pow2(),
            AtomNode::Bits(op, width, ..) => {
                Term::bitwise(op, width, new[0], new[1]).modulo(1i128 << width)
            }
        };
        self.atoms.insert(atom, result);
        result
    }

    pub fn cond(&mut self, cond: Cond) -> Cond {
        if !cond.uses().any(self.affected) {
            return cond;
        }
        if let Some(&known) = self.conds.get(&cond) {
            return known;
        }
        let result = match &*cond.node() {
            CondNode::All(members) => Cond::all(members.iter().map(|&member| self.cond(member))),
            CondNode::Any(members) => Cond::any(members.iter().map(|&member| self.cond(member))),
            _ => cond.map_comparison(|term| self.term(term)),
        };
        self.conds.insert(cond, result);
        result
    }
}

impl Cond {
    /// The same comparison of another term. A conjunction or disjunction is returned as it is.
    pub fn map_comparison(self, change: impl FnOnce(Term) -> Term) -> Self {
        let node = self.node();
        let (CondNode::NonNegative(old) | CondNode::Zero(old) | CondNode::NonZero(old)) = *node
        else {
            return self;
        };
        match (change(old), &*node) {
            (new, _) if new == old => self,
            (new, CondNode::NonNegative(_)) => Self::non_negative(new),
            (new, CondNode::Zero(_)) => Self::zero(new),
            (new, _) => !Self::zero(new),
        }
    }
}

/// Every atom of the conditions and terms, each after the atoms inside it.
pub fn atoms_of(conds: &[Cond], terms: &[Term]) -> Vec<Atom> {
    #[derive(Default)]
    struct Search {
        found: Vec<Atom>,
        atoms: Set<Atom>,
        conds: Set<Cond>,
    }

    impl Search {
        fn term(&mut self, term: Term) {
            for &(atom, _) in &term.sum().parts {
                if self.atoms.insert(atom) {
                    let node = atom.node();
                    if let AtomNode::Ite(cond, ..) = *node {
                        self.cond(cond);
                    }
                    node.operands().into_iter().for_each(|operand| self.term(operand));
                    self.found.push(atom);
                }
            }
        }

        fn cond(&mut self, cond: Cond) {
            match &*cond.node() {
                _ if !self.conds.insert(cond) => {}
                CondNode::NonNegative(term) | CondNode::Zero(term) | CondNode::NonZero(term) => {
                    self.term(*term)
                }
                CondNode::All(members) | CondNode::Any(members) => {
                    members.iter().for_each(|&m| self.cond(m))
                }
            }
        }
    }

    let mut search = Search::default();
    conds.iter().for_each(|&cond| search.cond(cond));
    terms.iter().for_each(|&term| search.term(term));
    search.found
}
