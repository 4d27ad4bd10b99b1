//! The linear view of a set of facts: each atom is a variable, with the bounds that follow.

use super::linear::{self, Bounds, Failure, Row};
use super::{Fact, Why};
use crate::term::{Atom, AtomNode, Cond, CondNode, Interval, Map, Term};

const PROPAGATION_ROUNDS: usize = 8;
/// Below this many levels of nesting, an atom's declared range is used.
const RANGE_DEPTH: u32 = 5;

#[derive(Default)]
pub struct System {
    pub atoms: Vec<Atom>,
    index: Map<Atom, u32>,
    rows: Vec<Row>,
    bounds: Vec<Bounds>,
    known: Map<Cond, Why>,
}

impl System {
    /// Takes the equations and inequalities among the facts, and propagates their bounds.
    pub fn new(facts: &[Fact]) -> Result<Self, Failure> {
        let mut system = Self::default();
        for &Fact { cond, why } in facts {
            system.known.entry(cond).or_insert(why);
            match *cond.node() {
                _ if cond == Cond::FALSE => return Err(Failure::Infeasible(why)),
                CondNode::NonNegative(term) => system.add_row(term, false, why),
                CondNode::Zero(term) => system.add_row(term, true, why),
                CondNode::NonZero(_) | CondNode::All(_) | CondNode::Any(_) => {}
            }
        }
        for _ in 0..PROPAGATION_ROUNDS {
            if !system.propagate()? {
                break;
            }
        }
        Ok(system)
    }

    fn add_row(&mut self, term: Term, is_equation: bool, why: Why) {
        let sum = term.sum();
        let parts = sum.parts.iter().map(|&(atom, c)| (self.variable(atom), c)).collect();
        let mut row = Row { parts, constant: sum.constant, is_equation, why };
        row.parts.sort_unstable();
        self.rows.push(row);
    }

    /// Division by a constant is linear, so its definition comes along.
    fn variable(&mut self, atom: Atom) -> u32 {
        if let Some(&known) = self.index.get(&atom) {
            return known;
        }
        let variable = self.atoms.len() as u32;
        self.index.insert(atom, variable);
        self.atoms.push(atom);
        self.bounds.push(Bounds::new(atom.range(), 0));
        let node = atom.node();
        match *node {
            AtomNode::Mod(x, d) if d.as_constant().is_some() => {
                self.add_row(x - x.quotient(d) * d - atom, true, 0)
            }
            AtomNode::Div(x, d) if d.as_constant().is_some() => {
                let remainder = x - d * atom;
                self.add_row(remainder, false, 0);
                self.add_row(d - remainder - 1, false, 0);
            }
            AtomNode::Apply { .. } | AtomNode::Ite(..) => {}
            _ => {
                for operand in node.operands() {
                    operand.sum().parts.iter().for_each(|part| _ = self.variable(part.0));
                }
            }
        }
        variable
    }

    fn propagate(&mut self) -> Result<bool, Failure> {
        let mut changed = false;
        for row in &self.rows {
            changed |= row.propagate(&mut self.bounds)?;
        }
        for variable in (0..self.atoms.len()).rev() {
            let atom = self.atoms[variable];
            let derived = self.derive(atom, RANGE_DEPTH);
            changed |= self.bounds[variable].tighten(derived.range, derived.why())?;
        }
        Ok(changed)
    }

    /// An atom's bounds from those of its operands.
    fn derive(&self, atom: Atom, depth: u32) -> Bounds {
        let node = atom.node();
        if let AtomNode::Ite(cond, a, b) = *node
            && let Some((truth, why)) = self.truth_at(cond, depth)
        {
            let arm = self.bounds_at(if truth { a } else { b }, depth);
            return Bounds::new(arm.range, arm.why() | why);
        }
        let mut why = 0;
        let range = node.range_given(|operand| {
            let bounds = self.bounds_at(operand, depth);
            why |= bounds.why();
            bounds.range
        });
        Bounds::new(range, why)
    }

    pub fn bounds(&self, term: Term) -> Bounds {
        self.bounds_at(term, RANGE_DEPTH)
    }

    fn bounds_at(&self, term: Term, depth: u32) -> Bounds {
        let sum = term.sum();
        // Wide terms get less depth, which keeps the work bounded.
        let deeper = depth.checked_sub(1 + sum.parts.len() as u32 / 4);
        sum.parts.iter().fold(Bounds::new(Interval::point(sum.constant), 0), |all, &(atom, c)| {
            let bounds = match (self.index.get(&atom), deeper) {
                (Some(&variable), _) => self.bounds[variable as usize],
                (None, Some(depth)) => self.derive(atom, depth),
                (None, None) => Bounds::new(atom.range(), 0),
            };
            all.plus(bounds.scaled(c))
        })
    }

    /// The terms that a fact says are not negative.
    pub fn inequalities(&self) -> impl Iterator<Item = Term> {
        self.known.keys().filter_map(|cond| match *cond.node() {
            CondNode::NonNegative(term) => Some(term),
            _ => None,
        })
    }

    /// Whether the facts or the bounds decide a condition, and on what grounds.
    pub fn truth(&self, cond: Cond) -> Option<(bool, Why)> {
        self.truth_at(cond, RANGE_DEPTH)
    }

    fn truth_at(&self, cond: Cond, depth: u32) -> Option<(bool, Why)> {
        if let Some(&why) = self.known.get(&cond) {
            return Some((true, why));
        }
        if let Some(&why) = self.known.get(&!cond) {
            return Some((false, why));
        }
        let node = cond.node();
        match &*node {
            CondNode::NonNegative(term) => match self.bounds_at(*term, depth) {
                bounds if bounds.range.low >= 0 => Some((true, bounds.why_low)),
                bounds if bounds.range.high < 0 => Some((false, bounds.why_high)),
                _ => None,
            },
            CondNode::Zero(term) | CondNode::NonZero(term) => {
                let bounds = self.bounds_at(*term, depth);
                let is_zero = bounds.range.contains(0);
                let decided = !is_zero || bounds.range.as_point().is_some();
                decided.then(|| (is_zero == matches!(*node, CondNode::Zero(_)), bounds.why()))
            }
            CondNode::All(members) | CondNode::Any(members) => {
                let decisive = matches!(*node, CondNode::Any(_));
                let mut unanimous = Some((!decisive, 0));
                for &member in members {
                    match self.truth_at(member, depth.checked_sub(1)?) {
                        Some((truth, why)) if truth == decisive => return Some((truth, why)),
                        Some((_, why)) => unanimous = unanimous.map(|all| (all.0, all.1 | why)),
                        None => unanimous = None,
                    }
                }
                unanimous
            }
        }
    }

    /// A value for each atom that satisfies the rows, though perhaps not the atoms' meanings.
    pub fn solve(&self, fuel: &mut u64) -> Result<Map<Atom, i128>, Failure> {
        let values = linear::solve(self.rows.clone(), self.bounds.clone(), fuel)?;
        Ok(self.atoms.iter().copied().zip(values).collect())
    }
}
