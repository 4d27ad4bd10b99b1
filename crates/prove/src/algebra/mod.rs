//! Our own decision procedure, the first rung of the ladder.
//!
//! It solves the linear part of the facts, evaluates everything under that solution, and refines
//! only what the solution gets wrong: it splits a disjunction, adds a lemma about a product, or
//! enumerates a small variable. Every refinement adds consequences of the facts or splits into
//! cases that cover them, so a refutation is a proof.

pub mod bound;
mod digits;
mod linear;
mod nonlinear;
pub mod product;
mod refine;
pub mod sign;
mod system;
#[cfg(test)]
mod tests;

use crate::term::{
    self, Atom, AtomNode, Cond, Interval, Map, Model, Rewriter, Role, Term, atoms_of,
};
use linear::Failure;
use refine::{Case, Refiner, Step};
use system::System;

/// The case splits that a fact depends on, one bit for each level. A case that is refuted without
/// its own bit refutes its siblings too.
type Why = u128;

/// The most fuel that one linear problem may take.
const LINEAR_FUEL: u64 = 20_000;

/// Values for [`Query::sample`], which are dealt out to the inputs in turn.
const SAMPLES: [&[i128]; 8] =
    [&[3], &[2, 1], &[1, 2], &[7, 5, 3, 2], &[2, 3, 5, 7], &[64, 5, 7], &[2, -1], &[2, 3, -1, -2]];

#[derive(Clone, Copy)]
struct Fact {
    cond: Cond,
    why: Why,
}

/// A conjunction to satisfy.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Query {
    /// The heart of the question, most important first.
    pub goal: Vec<Cond>,
    /// Further facts, most of them beside the point. Each is used once a solution violates it.
    pub background: Vec<Cond>,
}

pub enum Answer {
    Unsatisfiable,
    /// Operations on floats are taken as unknown functions, so the model may be spurious.
    Satisfiable(Box<Model>),
    Undecided,
}

impl Query {
    pub fn conds(&self) -> Vec<Cond> {
        [&self.goal[..], &self.background].concat()
    }

    /// The memory that a copy takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of::<Cond>() * (self.goal.len() + self.background.len())
    }

    #[must_use]
    pub fn and(&self, more: impl IntoIterator<Item = Cond>) -> Self {
        Self {
            goal: self.goal.iter().copied().chain(more).collect(),
            background: self.background.clone(),
        }
    }

    /// `fuel` bounds the work in a way that does not depend on the machine; a million is
    /// roughly a fifth of a second.
    pub fn solve(&self, fuel: u64) -> Answer {
        let mut root = Branch::default();
        self.goal.iter().for_each(|&cond| root.add(cond, 0));
        match (Search { background: &self.background, fuel }).explore(root) {
            Ok(model) => Answer::Satisfiable(Box::new(model)),
            Err(Failure::Infeasible(_)) => Answer::Unsatisfiable,
            Err(Failure::GaveUp) => Answer::Undecided,
        }
    }

    /// Looks for a solution among a few values of the inputs that are multiplied or divided by,
    /// which leave the rest linear.
    pub fn sample(&self, fuel: u64) -> Option<Box<Model>> {
        let nonlinear = atoms_of(&self.goal, &[]).into_iter().flat_map(|atom| match *atom.node() {
            AtomNode::Product(ref factors) => factors.iter().map(|&factor| factor.into()).collect(),
            AtomNode::Div(_, d) | AtomNode::Mod(_, d) => vec![d],
            _ => Vec::new(),
        });
        let mut inputs = atoms_of(&[], &nonlinear.collect::<Vec<Term>>());
        inputs.retain(|atom| {
            atom.symbol().is_some_and(|symbol| matches!(symbol.role(), Role::Input))
        });
        SAMPLES.iter().filter(|_| !inputs.is_empty()).find_map(|values| {
            let fixed = inputs
                .iter()
                .zip(values.iter().cycle())
                .map(|(&atom, &value)| (Term::from(atom), atom.range().nearest_to(value)));
            let mut rewriter =
                Rewriter::replacing(fixed.clone().map(|(input, value)| (input, value.into())));
            let [mut goal, background] = [&self.goal, &self.background]
                .map(|conds| conds.iter().map(|&cond| rewriter.cond(cond)).collect::<Vec<_>>());
            goal.extend(fixed.map(|(input, value)| input.equals(value)));
            match (Self { goal, background }).solve(fuel) {
                Answer::Satisfiable(model) => Some(model),
                Answer::Unsatisfiable | Answer::Undecided => None,
            }
        })
    }

    pub fn is_refuted(&self, fuel: u64) -> bool {
        matches!(self.solve(fuel), Answer::Unsatisfiable)
    }
}

/// What some conditions imply about ranges, by propagation alone.
pub struct Context(System);

impl Context {
    /// `None` if the conditions cannot hold.
    pub fn new(conds: impl IntoIterator<Item = Cond>) -> Option<Self> {
        let mut branch = Branch::default();
        conds.into_iter().for_each(|cond| branch.add(cond, 0));
        System::new(&branch.facts).ok().map(Self)
    }

    pub fn range(&self, term: Term) -> Interval {
        let mut range = self.0.bounds(term).range.meet(term.range());
        // Bounds on single atoms miss a fact about the whole term, such as `a >= b` for `a - b`.
        if term.sum().parts.len() > 1 {
            for known in self.0.inequalities() {
                if let Some(gap) = (term - known).as_constant() {
                    range = range.meet(Interval::at_least(gap));
                } else if let Some(total) = (term + known).as_constant() {
                    range = range.meet(Interval::at_most(total));
                }
            }
        }
        range
    }
}

/// One case of the search.
#[derive(Clone, Default)]
struct Branch {
    /// No fact is a conjunction.
    facts: Vec<Fact>,
    /// The refinements made so far that must not be made again.
    tried: Vec<refine::Attempt>,
    /// The background facts that are among `facts`, perhaps in a simpler form.
    activated: Vec<Cond>,
    level: u32,
}

impl Branch {
    fn add(&mut self, cond: Cond, why: Why) {
        for cond in cond.conjuncts() {
            if !self.facts.iter().any(|fact| fact.cond == cond) {
                self.facts.push(Fact { cond, why });
            }
        }
    }

    /// Returns whether any fact changed.
    fn rewrite(&mut self, why: Why, mut rewrite: impl FnMut(Cond) -> Cond) -> bool {
        let mut changed = false;
        for fact in std::mem::take(&mut self.facts) {
            let cond = rewrite(fact.cond);
            changed |= cond != fact.cond;
            self.add(cond, if cond == fact.cond { fact.why } else { fact.why | why });
        }
        changed
    }

    fn enter(&mut self, case: Case, why: Why) {
        if let Some(replacement) = case.replacement {
            let mut rewriter = Rewriter::replacing([replacement]);
            self.rewrite(why, |cond| rewriter.cond(cond));
        }
        self.add(case.cond, why);
    }
}

struct Search<'q> {
    background: &'q [Cond],
    fuel: u64,
}

impl Search<'_> {
    fn explore(&mut self, mut branch: Branch) -> Result<Model, Failure> {
        loop {
            if term::shortage().is_some() {
                return Err(Failure::GaveUp);
            }
            self.fuel = self
                .fuel
                .checked_sub(50 + 10 * branch.facts.len() as u64)
                .ok_or(Failure::GaveUp)?;
            let system = System::new(&branch.facts)?;
            let values = self.solve_linear(&system, LINEAR_FUEL)?;
            if self.peel_digit(&mut branch) {
                continue;
            }
            let mut model = Model::new(values.iter().map(|(&atom, &value)| (atom, value)));
            let mut refiner = Refiner {
                branch: &mut branch,
                system: &system,
                values: &values,
                model: &mut model,
            };
            match refiner.next_step(self.background) {
                Step::Satisfied if !model.overflowed => return Ok(model),
                Step::Satisfied | Step::Stuck => return Err(Failure::GaveUp),
                Step::Changed => {}
                Step::Split(cases, why) => return self.split(&branch, cases, why),
            }
        }
    }

    fn solve_linear(&mut self, system: &System, most: u64) -> Result<Map<Atom, i128>, Failure> {
        let allowance = self.fuel.min(most);
        let mut left = allowance;
        let values = system.solve(&mut left);
        self.fuel -= allowance - left;
        values
    }

    /// `why` is what makes the cases exhaustive.
    fn split(&mut self, branch: &Branch, cases: Vec<Case>, mut why: Why) -> Result<Model, Failure> {
        let own = (1 as Why).checked_shl(branch.level).ok_or(Failure::GaveUp)?;
        let mut complete = true;
        for case in cases {
            if case.cond == Cond::FALSE {
                continue;
            }
            if self.fuel < 100 {
                return Err(Failure::GaveUp);
            }
            let mut inner = Branch { level: branch.level + 1, ..branch.clone() };
            inner.enter(case, own);
            match self.explore(inner) {
                Ok(model) => return Ok(model),
                Err(Failure::Infeasible(reason)) if reason & own == 0 => {
                    return Err(Failure::Infeasible(reason));
                }
                Err(Failure::Infeasible(reason)) => why |= reason & !own,
                Err(Failure::GaveUp) => complete = false,
            }
        }
        Err(if complete { Failure::Infeasible(why) } else { Failure::GaveUp })
    }
}
