//! The requirement that sizes with no upper bound stay below where the kernel's arithmetic gives out.
//!
//! Where a word may leave its type, the walk seeks a bound on it over the launch's inputs. If that
//! grows with such a size, and fits while the size is small, the walk requires that it fits. The
//! word is then exact, since it is at most the bound.

use itertools::Itertools;
use kp_report::{Premise, Requirement};

use super::definition::{inputs_among, inputs_in};
use super::extent::Extent;
use super::formula::{Formulas, is_short};
use super::sizes::LARGEST_BUFFER;
use crate::algebra::bound::dominates;
use crate::algebra::{Context, Query};
use crate::obligation::Sink;
use crate::subject::Subject;
use crate::summary::{Input, Inputs, Summary};
use crate::term::{AtomNode, Cond, Interval, Rewriter, Term, Uses, atoms_of};

const FUEL: u64 = 5_000;
/// With more limits than this, it is not worth asking the algebra which of them are needless.
const MAX_COMPARED: usize = 12;
/// An overflow that sizes up to this cause is not one of large sizes.
const SMALL_SIZE: i128 = 64;
/// The bits of an offset into a buffer, and of what a 64-bit word is limited to.
pub const ADDRESS_BITS: u32 = 52;

/// `value < 2^bits`.
#[derive(Clone, Copy, PartialEq)]
pub struct Limit {
    value: Term,
    bits: u32,
}

/// What happens to a word that does not fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excess {
    /// That is a defect.
    Overflows,
    /// That may be meant, as in a hash.
    Wraps,
}

/// None of these implies another, as far as their coefficients show.
#[derive(Default)]
pub struct Limits(Vec<Limit>);

impl Limit {
    /// That `bound < 2^bits`, or something stronger that is shorter. `None` if it may not be required.
    pub fn on(
        bound: Term,
        bits: u32,
        excess: Excess,
        inputs: &Inputs,
        context: &Context,
    ) -> Option<Self> {
        let value = rounded_up(bound);
        let atoms = atoms_of(&[], &[value]);
        let is_limited = |input: &&Input| {
            input.reading.is_unbounded
                && (input.reading.is_open || excess == Excess::Overflows)
                && input.term.as_atom().is_some_and(|atom| atoms.contains(&atom))
        };
        let small = |input: &Input| match excess {
            // It may be a seed, which a limit must leave room for.
            _ if !input.reading.is_in_address && !input.reading.is_count && input.is_scalar() => {
                1 << 16
            }
            Excess::Overflows => 2,
            Excess::Wraps => 8,
        };
        let limited = inputs.free.iter().filter(is_limited);
        let sample: Vec<_> =
            limited.map(|it| (it.term, it.term.range().nearest_to(small(it)).into())).collect();
        // The other inputs take every value, so the limit must hold for the largest of them.
        let most = context.range(Rewriter::replacing(sample.clone()).term(value)).high;
        (!sample.is_empty() && most < 1 << bits && is_short(value)).then_some(Self { value, bits })
    }

    fn cond(self) -> Cond {
        self.value.below(1i128 << self.bits)
    }

    fn implies(self, other: Self) -> bool {
        let scale = 1i128 << other.bits.saturating_sub(self.bits);
        self.bits <= other.bits
            && (dominates(self.value, other.value) || dominates(self.value * scale, other.value))
    }
}

/// Whether an overflow that has no bound is impossible once each size in it is below a power of two.
/// If so, the proof rests on that.
pub fn spares(
    summary: &Summary,
    subject: Subject<'_>,
    overflow: &Query,
    sink: &mut dyn Sink,
) -> bool {
    let mut sizes = inputs_among(summary, &atoms_of(&overflow.goal, &[]));
    // A loop's variable may be bounded only by the loop's facts.
    if overflow.goal[0].uses().any(Uses::OPAQUE) {
        let others = inputs_among(summary, &atoms_of(&overflow.background, &[]));
        let others = others.into_iter().filter(|&at| {
            summary.inputs.free[at].is_scalar() && !summary.inputs.free[at].is_length
        });
        sizes = sizes.into_iter().chain(others).unique().collect();
    }

    sizes.retain(|&at| summary.inputs.free[at].reading.is_unbounded);
    if sizes.is_empty() || subject.semantics.large {
        return false;
    }
    let magnitudes = sizes.into_iter().map(|at| match summary.inputs.free[at].term {
        size if size.range().low >= 0 => size,
        size => Term::ite(size.at_least(0), size, -size),
    });
    let magnitudes: Vec<Term> = magnitudes.collect();
    let holds = |bits: u32, sink: &mut dyn Sink| {
        magnitudes.iter().all(|size| size.range().low < 1 << (bits - 1))
            && sink.refutes(&overflow.and(magnitudes.iter().map(|size| size.below(1i128 << bits))))
    };
    if sink.refutes(overflow) {
        return true;
    }
    let Some(bits) = [30, 20, 15, 10].into_iter().find(|&bits| holds(bits, sink)) else {
        return false;
    };
    for size in magnitudes.into_iter().filter(|size| size.range().high >= 1 << bits) {
        let value = Formulas::of(summary).show(size);
        sink.rest_on(Premise::Requires(Requirement::Below { value, bits }));
    }
    true
}

/// Holds of the launches on which `goal` may be shown: those in which it is not a size with no
/// upper bound that makes arithmetic give out.
pub fn of_witnesses(
    summary: &Summary,
    subject: Subject<'_>,
    goal: &[Cond],
    is_overflow: bool,
) -> Vec<Cond> {
    let free = &summary.inputs.free;
    if subject.semantics.large {
        let lengths = free.iter().filter(|input| input.is_length);
        return lengths.map(|input| input.term.at_most(LARGEST_BUFFER)).collect();
    }
    let is_open_size = |at: usize| {
        free[at].reading.is_unbounded && free[at].reading.is_open && free[at].reading.is_in_address
    };
    let wraps = atoms_of(goal, &[]).into_iter().filter_map(|atom| {
        let (exact, range) = atom.unwrapped().filter(|_| subject.sizes.checks_overflow)?;
        inputs_in(summary, exact).into_iter().any(is_open_size).then(|| exact.at_most(range.high))
    });
    let sizes =
        free.iter().filter(|it| is_overflow && it.reading.is_unbounded && it.reading.is_chosen);
    let small = sizes.map(|size| {
        let [low, high] = [-SMALL_SIZE, SMALL_SIZE].map(|end| size.term.range().nearest_to(end));
        size.term.lies_in(Interval::new(low, high))
    });
    wraps.chain(small).collect()
}

/// The term without what it subtracts.
fn rounded_up(term: Term) -> Term {
    let sum = term.sum();
    let kept = sum.parts.iter().filter(|(atom, c)| *c > 0 || atom.range().low < 0);
    let kept = kept.map(|&(atom, c)| match *atom.node() {
        AtomNode::Div(x, d)
            if c > 0 && d.as_constant().is_none() && d.range().low >= 1 && x.range().low >= 0 =>
        {
            (rounded_up(x), c)
        }
        _ => (atom.into(), c),
    });
    Term::combine(sum.constant.max(0), kept)
}

impl Limits {
    pub fn add(&mut self, limit: Limit) {
        if !self.0.iter().any(|known| known.implies(limit)) {
            self.0.retain(|&known| !limit.implies(known));
            self.0.push(limit);
        }
    }

    pub fn conds(&self) -> impl Iterator<Item = Cond> {
        self.0.iter().map(|limit| limit.cond())
    }

    /// Leaves out those that the others imply, and those that `extents` imply because no buffer is
    /// that large.
    pub(super) fn requirements(
        &self,
        summary: &Summary,
        extents: &[Extent],
        formulas: &Formulas,
    ) -> Vec<Requirement> {
        let mut plain = Self::default();
        for &Limit { value, bits } in &self.0 {
            let ends = extents.iter().filter_map(|extent| extent.end);
            if bits < ADDRESS_BITS || !ends.into_iter().any(|end| dominates(rounded_up(end), value))
            {
                plain.add(Limit { value: formulas.plain(value), bits });
            }
        }
        let mut kept = plain.0;
        let known = summary.preconditions.iter().copied().chain(summary.strides.conds());
        let background: Vec<Cond> = known.collect();
        for index in (0..kept.len()).rev().filter(|_| self.0.len() <= MAX_COMPARED) {
            let limit = kept.remove(index);
            let goal = kept.iter().map(|other| other.cond()).chain([!limit.cond()]).collect();
            if kept.is_empty() || !(Query { goal, background: background.clone() }).is_refuted(FUEL)
            {
                kept.insert(index, limit);
            }
        }
        let each = |Limit { value, bits }| Requirement::Below { value: formulas.show(value), bits };
        kept.into_iter().map(each).collect()
    }
}
