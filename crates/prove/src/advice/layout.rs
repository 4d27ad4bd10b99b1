//! The conditions under which a strided index names a different element for each of its digits.
//!
//! In `z * slice + y * pitch + x`, each stride must cover all that lies below it: `pitch >= width`
//! and `slice >= pitch * height`. These are only proposed here. The kernel is proved under them later.

use std::collections::BTreeMap;

use crate::algebra::Query;
use crate::obligation::Obligation;
use crate::summary::{Condition, InputKind, Inputs, Monomial};
use crate::term::{Atom, Cond, CondNode, Rewriter, Term, Uses, atoms_of};

const FUEL: u64 = 10_000;
/// With no scalar beyond this, a stride times a size fits 64 bits, and a counter's last step 32.
const MAX_STRIDE: i128 = 1 << 30;
/// A digit with at most this many values needs no name for its extent.
const SMALL_EXTENT: i128 = 4096;

/// One term of the index.
struct Digit {
    /// The bytes from one value to the next.
    weight: Monomial,
    value: Term,
}

/// `None` if the obligation is not about such an index, or a digit has no simple bound.
pub fn conditions(inputs: &Inputs, obligation: &Obligation) -> Option<Vec<Condition>> {
    let (offset, bytes) = obligation.accessed?;
    let Query { goal, background } = &obligation.query;
    let mut unwrapping = unwrapping(goal, offset);
    let index = unwrapping.term(offset);
    let guards = goal.iter().filter(|cond| !matches!(*cond.node(), CondNode::Zero(_)));
    let known = Query {
        goal: guards.map(|&cond| unwrapping.cond(cond)).collect(),
        background: background.clone(),
    };
    let digits = digits(inputs, index);
    let mut below = Monomial { scale: bytes.into(), factors: Vec::new() };
    let (mut found, mut extents) = (Vec::new(), Vec::new());
    for (position, Digit { weight, value }) in digits.iter().enumerate() {
        let needed = below.over(weight);
        match weight.over(&below).factors[..] {
            [] => {}
            [stride] => found.push(Condition::spanning(stride, &needed)?),
            _ => return None,
        }
        if position + 1 < digits.len() {
            let extent = extent(inputs, &known, *value)?;
            below = weight.times(&extent);
            extents.extend(extent.factors);
        }
    }
    (!found.is_empty()).then_some(())?;
    if index != offset {
        let atoms = atoms_of(&[], &[index]);
        for (at, input) in inputs.free.iter().enumerate() {
            let range = input.term.range();
            let is_used = extents.contains(&at)
                || input.term.as_atom().is_some_and(|atom| atoms.contains(&atom));
            found.extend(
                (extents.contains(&at) && range.low < 0).then_some(Condition::AtLeast(at, 0)),
            );
            let is_huge = matches!(input.kind, InputKind::Scalar(_)) && range.high > MAX_STRIDE;
            found.extend((is_used && is_huge).then_some(Condition::AtMost(at, MAX_STRIDE)));
        }
    }
    Some(found)
}

/// Replaces each word in the conditions and terms by what it is if nothing wraps around.
fn unwrapping(conds: &[Cond], offset: Term) -> Rewriter {
    let mut wraps: Vec<Atom> = atoms_of(conds, &[offset]);
    wraps.retain(|atom| atom.is_wrap());
    // Inner atoms are older.
    wraps.sort_unstable();
    let mut pairs: Vec<(Term, Term)> = Vec::new();
    for atom in wraps {
        let word = Rewriter::replacing(pairs.clone()).term(atom.node().operands()[0]);
        pairs.push((atom.into(), word));
    }
    Rewriter::replacing(pairs)
}

fn position_of(inputs: &Inputs, atom: Atom) -> Option<usize> {
    inputs.free.iter().position(|input| input.term == atom.into())
}

/// The parts of the index that differ between threads, gathered by the scalars that scale them.
/// The least significant is taken to come first among the axes, and then among the parameters.
fn digits(inputs: &Inputs, index: Term) -> Vec<Digit> {
    let scalar = |atom: Atom| {
        position_of(inputs, atom).filter(|&at| matches!(inputs.free[at].kind, InputKind::Scalar(_)))
    };
    let mut values: BTreeMap<Vec<usize>, Term> = BTreeMap::new();
    for &(atom, coefficient) in &index.sum().parts {
        if atom.uses().any(Uses::THREAD | Uses::GROUP | Uses::LOOPS) {
            let (strides, rest): (Vec<_>, Vec<_>) =
                atom.factors().into_iter().partition(|&factor| scalar(factor).is_some());
            let value = values.entry(strides.into_iter().filter_map(scalar).collect());
            let value = value.or_insert(Term::ZERO);
            *value = *value + Term::monomial(&rest) * coefficient;
        }
    }
    let digit = |(factors, value): (Vec<usize>, Term)| {
        let (scale, value) = value.primitive();
        Digit { weight: Monomial { scale, factors }, value }
    };
    let mut digits: Vec<Digit> = values.into_iter().map(digit).collect();
    digits.sort_by_key(|digit| {
        let atoms = atoms_of(&[], &[digit.value]);
        let occurs = |id: Term| id.as_atom().is_some_and(|id| atoms.contains(&id));
        (
            digit.weight.factors.len(),
            inputs.dimensions.iter().rposition(|each| occurs(each.group_id)),
        )
    });
    digits
}

/// A product of inputs that the digit stays below, where the access is made.
fn extent(inputs: &Inputs, known: &Query, digit: Term) -> Option<Monomial> {
    let (goal, background) = (&known.goal, known.conds());
    let scalars =
        atoms_of(goal, &[]).into_iter().filter(|&atom| position_of(inputs, atom).is_some());
    let sizes = inputs.dimensions.iter().flat_map(|each| [each.num_groups, each.global_size]);
    let values = Some(digit.range().high + 1).filter(|&values| values <= SMALL_EXTENT);
    let limit =
        scalars.map(Term::from).chain(sizes).chain(values.map(Term::from)).find(|&limit| {
            Query { goal: vec![digit.at_least(limit)], background: background.clone() }
                .is_refuted(FUEL)
        })?;
    let (scale, product) = limit.primitive();
    let factors = product.as_atom().map(Atom::factors).unwrap_or_default();
    let factors =
        factors.into_iter().map(|atom| position_of(inputs, atom)).collect::<Option<_>>()?;
    Some(Monomial { scale, factors })
}
