//! The part that a kernel touches of each buffer whose size is not known.
//!
//! A buffer that holds the part has no access out of bounds, since the part's ends bound each
//! access under that access's own guards.

use itertools::Itertools;
use kp_ir::Global;
use kp_launch::{Length, Storage};
use kp_report::{Reach, Requirement, Unit, Unproved};

use super::definition::{self, inputs_in};
use super::formula::{Formulas, is_short};
use crate::algebra::bound::{Bounder, dominates, exact_quotient, greater};
use crate::algebra::{Context, Query};
use crate::subject::Subject;
use crate::summary::{ObjectId, Site, Summary};
use crate::term::{Atom, AtomNode, Cond, Map, Rewriter, Term, Uses};

const FUEL: u64 = 20_000;

/// An access to an object whose size is not known.
pub struct Touch {
    pub site: Site,
    pub object: ObjectId,
    pub offset: Term,
    pub bytes: u64,
}

/// In bytes. An end is `None` if it has no formula.
pub struct Extent {
    object: ObjectId,
    first: Option<Term>,
    pub end: Option<Term>,
}

/// The touches that differ by more than a constant, each with its least offset and its greatest end.
fn spans(summary: &Summary) -> Vec<(&Touch, Term, Term)> {
    let mut spans: Vec<(&Touch, Term, Term)> = Vec::new();
    let mut index = Map::default();
    for touch in &summary.touches {
        let (first, end) = (touch.offset, touch.offset + touch.bytes);
        let key = (touch.object, touch.site.path, first.split_constant().0);
        let at = *index.entry(key).or_insert(spans.len());
        match spans.get_mut(at) {
            Some(span) => (span.1, span.2) = (span.1.least(first), span.2.greatest(end)),
            None => spans.push((touch, first, end)),
        }
    }
    spans
}

/// What holds of a thread on `path`, and the ranges that follow. `None` if no thread takes it.
pub fn known_on(summary: &Summary, path: Cond) -> Option<(Vec<Cond>, Context)> {
    let facts: Vec<Cond> =
        [path].into_iter().chain(summary.inputs.constraints.iter().copied()).collect();
    let preconditions = summary.preconditions.iter().filter(|it| !it.uses().any(Uses::MIRRORED));
    let context = Context::new(facts.iter().chain(preconditions).copied())?;
    Some((facts, context))
}

pub(super) fn of(summary: &Summary) -> Vec<Extent> {
    let (mut extents, mut known) = (Vec::<Extent>::new(), Map::default());
    for (touch, first, end) in spans(summary) {
        let path = touch.site.path;
        let Some((facts, context)) = known.entry(path).or_insert_with(|| known_on(summary, path))
        else {
            continue;
        };
        let mut bounder = Bounder::new(context, facts.iter().copied());
        let end = bounder.upper(end);
        let at = extents.iter().position(|it| it.object == touch.object).unwrap_or_else(|| {
            extents.push(Extent { object: touch.object, first: Some(Term::ZERO), end });
            extents.len() - 1
        });
        let extent = &mut extents[at];
        extent.end =
            extent.end.zip(end).map(|(old, new)| greater(old, new)).filter(|&it| is_short(it));
        let is_inside = context.range(first).low >= 0
            || bounder.lower(first).is_some_and(|least| dominates(least, Term::ZERO))
            || (extent.end.is_some()
                && summary.reaching(&touch.site, first.below(0)).is_refuted(FUEL));
        if !is_inside {
            let least = extent.first.and_then(|old| Some(-greater(-old, bounder.upper(-first)?)));
            extent.first = least.filter(|&it| is_short(it));
        }
    }
    extents
}

impl Extent {
    /// `None` if that on its indices says all that can be said.
    pub(super) fn requirement(
        &self,
        summary: &Summary,
        formulas: &Formulas,
    ) -> Option<Requirement> {
        let object = &summary.objects[self.object.0];
        let (buffer, size) = (object.name.clone(), Term::from(object.element_size));
        let Some((first, end)) = self.first.zip(self.end) else {
            let unstated =
                Requirement::Extent { buffer, unit: Unit::Elements, reach: Reach::Unstated };
            return (!summary.trust.speaks_of(self.object)).then_some(unstated);
        };
        let (unit, first, end) = match in_elements(first, size).zip(in_elements(end, size)) {
            Some((first, end)) if object.element_size > 1 => (Unit::Elements, first, end),
            Some(_) | None => (Unit::Bytes, first, end),
        };
        let reach = match first {
            Term::ZERO if is_product(formulas.plain(end)) => Reach::Product(formulas.show(end)),
            Term::ZERO => Reach::Count(formulas.show(end)),
            first => Reach::Range { first: formulas.show(first), end: formulas.show(end) },
        };
        Some(Requirement::Extent { buffer, unit, reach })
    }
}

fn is_product(term: Term) -> bool {
    let is_plain = |atom: &Atom| !matches!(*atom.node(), AtomNode::Ite(..));
    matches!(term.sum().parts[..], [(atom, 1)] if atom.factors().iter().all(is_plain))
        && term.sum().constant == 0
}

/// `bytes / size`, also inside the greater or the lesser of two. `None` if something is left.
fn in_elements(bytes: Term, size: Term) -> Option<Term> {
    let sum = bytes.sum();
    let mut parts = sum.parts.iter().map(|&(atom, c)| match *atom.node() {
        AtomNode::Ite(cond, a, b) if exact_quotient(c.into(), size).is_none() => {
            Some(Term::ite(cond, in_elements(a, size)?, in_elements(b, size)?) * c)
        }
        _ => exact_quotient(Term::from(atom) * c, size),
    });
    parts.fold_options(exact_quotient(sum.constant.into(), size)?, |all, part| all + part)
}

/// For a proof that has no summary.
pub(super) fn unstated(Subject { module, setup, .. }: Subject<'_>) -> Vec<Requirement> {
    let buffers = setup.each_buffer().filter(|(id, it)| {
        it.size == Length::Unknown && it.image.is_none() && !setup.has_lost_length(*id)
    });
    let variables = module.globals.iter().filter(|(_, it)| {
        it.size.map_or(setup.shared_bytes == Length::Unknown, |size| size == Global::UNSIZED)
    });
    let buffers = buffers.map(|(id, _)| Storage::Buffer(id));
    let each = |storage| Requirement::Extent {
        buffer: setup.name_of(storage, module).to_owned(),
        unit: Unit::Elements,
        reach: Reach::Unstated,
    };
    buffers.chain(variables.map(|(id, _)| Storage::Variable(id))).map(each).collect()
}

/// Why there is no `pass`, if a buffer would have to hold a count that is rounded up to whole blocks.
/// That is how a missing guard looks where the buffer's size is not known. `i <= n` for `i < n` looks
/// like a guard that lets through more threads than the grid was computed for.
pub fn padding(summary: &Summary, subject: Subject<'_>) -> Option<Unproved> {
    let has_counts = summary.inputs.free.iter().any(|it| it.is_scalar() && it.reading.is_open);
    (has_counts && subject.checks.contains(kp_report::Defect::Bounds)).then_some(())?;
    let (definitions, mut known) = (definition::all(summary), Map::default());
    let from_outside = spans(summary)
        .into_iter()
        .filter(|(touch, ..)| summary.objects[touch.object.0].space != kp_ir::Space::Local);
    let spans = Vec::from_iter(from_outside);
    let missing = spans.iter().find_map(|&(touch, _, end)| {
        let path = touch.site.path;
        let (facts, context) =
            known.entry(path).or_insert_with(|| known_on(summary, path)).as_ref()?;
        let end = Bounder::new(context, facts.iter().copied()).in_whole_steps().upper(end)?;
        let (count, block) =
            rounded_count(summary, definition::expand(summary, &definitions, end))?;
        let uneven = Query {
            goal: vec![!count.modulo(block).equals(0), path],
            background: [&summary.inputs.constraints[..], &summary.preconditions].concat(),
        };
        let formulas = Formulas::of(summary);
        (!uneven.is_refuted(FUEL)).then(|| Unproved::Padded {
            buffer: summary.objects[touch.object.0].name.clone(),
            count: formulas.show(count),
            block: formulas.show(block),
            at: subject.place(touch.site.loc),
        })
    });
    let (facts, context) = known_on(summary, Cond::TRUE)?;
    let mut unguarded = Bounder::new(&context, facts).in_whole_steps();
    missing.or_else(|| {
        spans.iter().filter(|it| it.0.site.path != Cond::TRUE).find_map(|&(touch, _, end)| {
            let (facts, context) = known.get(&touch.site.path)?.as_ref()?;
            let ends =
                [Bounder::new(context, facts.iter().copied()).upper(end)?, unguarded.upper(end)?];
            let [guarded, whole] = ends.map(|it| definition::expand(summary, &definitions, it));
            let (count, _) = rounded_count(summary, whole)?;
            ((guarded - unrounded(whole)?).as_constant()? > 0).then(|| Unproved::PastCount {
                buffer: summary.objects[touch.object.0].name.clone(),
                count: Formulas::of(summary).show(count),
                at: subject.place(touch.site.loc),
            })
        })
    })
}

/// `end` with `n` in the place of `(n + 255) / 256 * 256`.
fn unrounded(end: Term) -> Option<Term> {
    let [(atom, coefficient)] = end.sum().parts[..] else { return None };
    let AtomNode::Div(dividend, block) = *atom.node() else { return None };
    let each = exact_quotient(coefficient.into(), block)?;
    Some((dividend - block + 1) * each + end.sum().constant)
}

/// A count and a block, if `end` grows in whole blocks and a count of one already needs more than
/// one element's worth.
fn rounded_count(summary: &Summary, end: Term) -> Option<(Term, Term)> {
    let factors = end.sum().parts.iter().flat_map(|part| part.0.factors()).collect::<Vec<_>>();
    factors.into_iter().find_map(|atom| {
        let AtomNode::Div(dividend, block) = *atom.node() else { return None };
        let each = exact_quotient(end.factor_out(atom).0, block)?;
        let (free, in_block) = (&summary.inputs.free, inputs_in(summary, block));
        let mut inputs = inputs_in(summary, dividend);
        inputs.retain(|at| !in_block.contains(at));
        inputs.iter().any(|&at| free[at].is_scalar() && free[at].reading.is_open).then_some(())?;
        let ones = inputs.iter().map(|&at| (free[at].term, Term::ONE));
        let usual = in_block.iter().map(|&at| (free[at].term, 32.into()));
        let mut at_one = Rewriter::replacing(ones.chain(usual));
        let (end, each) = (at_one.term(end), at_one.term(each));
        let needed = match each.as_constant() {
            Some(each @ 1..) => end.sum().constant / each,
            Some(_) => return None,
            None => end.divide_polynomial(each).0.sum().constant,
        };
        let sum = dividend.sum();
        let counted = sum
            .parts
            .iter()
            .filter(|part| inputs_in(summary, part.0.into()).iter().any(|at| inputs.contains(at)));
        (needed > 1).then(|| (Term::combine(0, counted.map(|&(atom, c)| (atom.into(), c))), block))
    })
}
