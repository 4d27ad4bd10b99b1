//! Proves an access to be inside a buffer whose length is a product of sizes, as a tensor's is.
//!
//! The access's end gets a bound that speaks only of the launch, which is then compared with the length.
//! That is far quicker than a search among products of many sizes.

use itertools::Itertools;

use crate::algebra::Context;
use crate::algebra::bound::{Bounder, is_of_launch, slacks_of};
use crate::algebra::sign::Signs;
use crate::requires::definition::{self, Definition};
use crate::summary::{Claim, Summary};
use crate::term::{Atom, AtomNode, Cond, CondNode, Rewriter, Term, Uses, atoms_of};

/// What holds of a launch, with some of its inputs put in terms of the others.
struct Expansion {
    definitions: Vec<Definition>,
    facts: Vec<Cond>,
}

/// First with only the products expanded, since a size may be easier to use than its formula.
pub struct Lengths(Vec<Expansion>);

impl Expansion {
    fn new(summary: &Summary, definitions: Vec<Definition>) -> Self {
        let mut own = Self { definitions, facts: Vec::new() };
        let known =
            definition::conjuncts(summary).into_iter().filter(|it| !it.uses().any(Uses::MIRRORED));
        // The type of an input that is put in terms of others still says that it is not negative.
        let signs = own
            .definitions
            .iter()
            .map(|it| summary.inputs.free[it.input].term)
            .filter(|it| it.range().low >= 0);
        let signs = signs
            .map(|it| definition::expand(summary, &own.definitions, it).at_least(it.range().low));
        let all =
            summary.inputs.constraints.iter().copied().chain(known).map(|it| own.cond(summary, it));
        own.facts = all.chain(signs).collect();
        own
    }

    fn cond(&self, summary: &Summary, cond: Cond) -> Cond {
        let pairs = self.definitions.iter().map(|it| {
            (
                summary.inputs.free[it.input].term,
                definition::expand(summary, &self.definitions, it.value),
            )
        });
        Rewriter::replacing(pairs).cond(cond)
    }

    fn proves(&self, summary: &Summary, path: Cond, slack: Term) -> bool {
        let facts = [&[self.cond(summary, path)], &self.facts[..]].concat();
        let Some(context) = Context::new(facts.iter().copied()) else { return false };
        let known = facts.iter().flat_map(|&it| slacks_of(it)).filter(|it| is_of_launch(it.uses()));
        let mut signs = Signs::new(&context, known.collect());
        let slack = definition::expand(summary, &self.definitions, slack);
        let bounder = || Bounder::new(&context, facts.iter().copied());
        signs.is_plain(slack)
            || [bounder(), bounder().in_whole_steps()]
                .into_iter()
                .any(|mut it| it.lower(slack).is_some_and(|least| signs.is_not_negative(least)))
    }
}

/// Under `n % 4 == 0`, `n` is `4 * (n / 4)`, which later divisions see through.
fn multiples(summary: &Summary, defined: &[Definition]) -> Vec<Definition> {
    let each = definition::conjuncts(summary).into_iter().filter_map(|cond| {
        let CondNode::Zero(term) = *cond.node() else { return None };
        let AtomNode::Mod(whole, step) = *term.as_atom()?.node() else { return None };
        let input = summary.inputs.free.iter().position(|it| it.term == whole)?;
        let is_free = defined.iter().all(|it| it.input != input) && step.as_constant().is_some();
        is_free.then(|| Definition { input, value: step * whole.quotient(step) })
    });
    each.unique_by(|it| it.input).collect()
}

impl Lengths {
    pub fn of(summary: &Summary) -> Self {
        let (all, free) = (definition::all(summary), &summary.inputs.free);
        let has_product = |it: &Definition| {
            let atoms = atoms_of(&[], &[definition::expand(summary, &all, it.value)]);
            atoms.iter().any(|atom| matches!(*atom.node(), AtomNode::Product(_)))
        };
        if !all.iter().any(|it| free[it.input].is_length && has_product(it)) {
            return Self(Vec::new());
        }
        let is_product = |it: &Definition| {
            let sum = it.value.sum();
            let is_plain =
                |part: &(Atom, i128)| part.0.factors().iter().all(|it| it.symbol().is_some());
            free[it.input].is_length
                || sum.constant == 0 && sum.parts.len() == 1 && is_plain(&sum.parts[0])
        };
        let all = [all.clone(), multiples(summary, &all)].concat();
        let products = Vec::from_iter(all.iter().copied().filter(is_product));
        let levels = if products.len() < all.len() { vec![products, all] } else { vec![all] };
        Self(levels.into_iter().map(|it| Expansion::new(summary, it)).collect())
    }

    /// The claim without the parts that this proves.
    pub fn left_of(&self, summary: &Summary, claim: &Claim) -> Cond {
        let is_of_one_thread = !(claim.holds.uses() | claim.site.path.uses()).any(Uses::MIRRORED);
        let is_proved = |cond: &Cond| match *cond.node() {
            CondNode::NonNegative(slack) if is_of_one_thread => {
                self.0.iter().any(|it| it.proves(summary, claim.site.path, slack))
            }
            _ => false,
        };
        Cond::all(claim.holds.conjuncts().into_iter().filter(|it| !is_proved(it)))
    }
}
