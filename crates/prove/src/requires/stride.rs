//! The requirement that strides cover what lies below them.
//!
//! In `z * slice + y * pitch + x`, threads write different elements if `pitch >= width` and
//! `slice >= pitch * height`. That is asked only of an open scalar that counts nothing: in
//! `row * rows + col`, it would hide that the wrong size was used.

use std::collections::BTreeMap;

use itertools::Itertools;
use kp_ir::expr::Expr;
use kp_ir::{Loc, Space};
use kp_report::{Location, Requirement};

use super::definition::inputs_in;
use super::extent::known_on;
use super::formula::{Formulas, is_short};
use crate::algebra::Query;
use crate::algebra::bound::{Bounder, dominates, exact_quotient, split_by_launch};
use crate::subject::Subject;
use crate::summary::{Access, AccessKind, Input, InputKind, ObjectId, Summary};
use crate::term::{Atom, Cond, Map, Set, Term, Uses, atoms_of};

const FUEL: u64 = 10_000;
/// More than this are no short list.
const MAX_COVERS: usize = 16;

#[derive(Default)]
pub struct Strides {
    pub covers: Vec<Cover>,
    /// The writes with a stride for which no condition was found. A race there may need a stride
    /// that no caller would pass.
    uncovered: Set<Loc>,
}

/// `stride >= span`.
#[derive(Clone, Copy)]
pub struct Cover {
    stride: Term,
    span: Term,
}

/// The part of an offset that some scalars scale.
struct Digit {
    /// The bytes from one value to the next.
    weight: Term,
    value: Term,
    has_stride: bool,
}

impl Cover {
    fn cond(self) -> Cond {
        self.stride.at_least(self.span)
    }

    pub(super) fn requirement(&self, formulas: &Formulas) -> Requirement {
        Requirement::Covers { stride: formulas.show(self.stride), span: formulas.show(self.span) }
    }
}

impl Strides {
    /// For the kernel's plain writes to global memory.
    pub fn of(summary: &Summary) -> Self {
        let mut strides = Self::default();
        if !summary.inputs.free.iter().any(|input| input.is_scalar() && input.reading.is_open) {
            return strides;
        }
        let classes = classes(summary);
        for (accesses, bytes) in &classes {
            let (fixed, varying) = split_by_launch(accesses[0].offset);
            let scalars =
                || inputs_in(summary, varying).into_iter().map(|at| &summary.inputs.free[at]);
            if !scalars().any(|it| it.is_scalar() && it.reading.is_open) {
                continue;
            }
            let digits = digits(summary, accesses[0].offset);
            let found = covers(summary, accesses[0], &digits, *bytes);
            let is_covered =
                found.is_some_and(|found| found.into_iter().all(|it| strides.add(summary, it)));
            // Writes that lie apart by elements, and not by strides, need a contiguous tensor.
            let is_shifted = |(other, _): &(Vec<&Access>, Term)| {
                other[0].object == accesses[0].object
                    && (split_by_launch(other[0].offset).0 - fixed).as_constant().is_none()
            };
            let needs_contiguity =
                digits.first().is_some_and(|it| it.has_stride) && classes.iter().any(is_shifted);
            if scalars().any(|it| it.may_be_stride())
                && (!is_covered || needs_contiguity || !digits.iter().any(|digit| digit.has_stride))
            {
                strides.uncovered.extend(accesses.iter().map(|access| access.site.loc));
            }
        }
        strides
    }

    /// Returns whether the condition now holds.
    fn add(&mut self, summary: &Summary, cover: Cover) -> bool {
        let known = summary.inputs.constraints.iter().chain(&summary.preconditions).copied();
        let background: Vec<Cond> =
            known.chain(self.conds()).filter(|it| !it.uses().any(Uses::MIRRORED)).collect();
        let is_impossible =
            |cond| Query { goal: vec![cond], background: background.clone() }.is_refuted(FUEL);
        if is_impossible(!cover.cond()) {
            return true;
        }
        // Strides that cover each other, as those of two layouts would, leave only trivial launches.
        let is_circular = self.covers.iter().any(|known| {
            let uses = |whole, part| {
                inputs_in(summary, part).iter().any(|&at| {
                    summary.inputs.free[at].may_be_stride()
                        && inputs_in(summary, whole).contains(&at)
                })
            };
            known.stride != cover.stride
                && uses(known.span, cover.stride)
                && uses(cover.span, known.stride)
        });
        if is_circular || self.covers.len() >= MAX_COVERS || is_impossible(cover.cond()) {
            return false;
        }
        self.covers
            .retain(|known| known.stride != cover.stride || !dominates(cover.span, known.span));
        self.covers.push(cover);
        true
    }

    /// The strides that a condition keeps from being negative.
    pub(super) fn bounded_below(&self, summary: &Summary) -> Vec<Expr> {
        let is_bounded =
            |term| self.covers.iter().any(|it| it.stride == term && it.span.range().low >= 1);
        summary
            .inputs
            .free
            .iter()
            .filter(|it| is_bounded(it.term))
            .filter_map(|it| it.expr.clone())
            .collect()
    }

    /// Whether a race of the access at this place is no evidence.
    pub fn doubts(&self, subject: Subject<'_>, at: &Location) -> bool {
        let mut writes = self.uncovered.iter().map(|&loc| subject.place(loc));
        writes.any(|it| (&it.file, it.line, it.column) == (&at.file, at.line, at.column))
    }

    pub fn conds(&self) -> impl Iterator<Item = Cond> {
        self.covers.iter().map(|cover| cover.cond())
    }
}

/// The writes that differ only by a constant, the lowest first, with the bytes that they span.
fn classes(summary: &Summary) -> Vec<(Vec<&Access>, Term)> {
    let (mut classes, mut index) = (Vec::<Vec<&Access>>::new(), Map::default());
    for access in summary.accesses.iter().filter(|access| {
        access.kind == AccessKind::Write
            && access.object != ObjectId::UNKNOWN
            && summary.objects[access.object.0].space == Space::Global
    }) {
        let key = (access.object, access.site.path, access.offset.split_constant().0);
        let at = *index.entry(key).or_insert(classes.len());
        classes.resize(classes.len().max(at + 1), Vec::new());
        classes[at].push(access);
    }
    classes.iter_mut().for_each(|class| class.sort_by_key(|it| it.offset.split_constant().1));
    let span = |class: &[&Access]| {
        class[class.len() - 1].offset + class[class.len() - 1].bytes - class[0].offset
    };
    classes
        .into_iter()
        .map(|class| (span(&class), class))
        .map(|(span, class)| (class, span))
        .collect()
}

/// The parts of an offset that differ between threads, gathered by the scalars that scale them.
/// The least significant is taken to come first among the axes, and then among the parameters.
fn digits(summary: &Summary, offset: Term) -> Vec<Digit> {
    let free = &summary.inputs.free;
    let is_scalar = |atom: Atom| {
        let inputs = inputs_in(summary, atom.into());
        split_by_launch(atom.into()).1 == Term::ZERO
            && inputs.into_iter().any(|at| free[at].is_scalar())
    };
    let mut values: BTreeMap<Vec<Atom>, Term> = BTreeMap::new();
    for &(atom, coefficient) in &split_by_launch(offset).1.sum().parts {
        let (scalars, rest): (Vec<_>, Vec<_>) =
            atom.factors().into_iter().partition(|&it| is_scalar(it));
        let value = values.entry(scalars).or_insert(Term::ZERO);
        *value = *value + Term::monomial(&rest) * coefficient;
    }
    let margins = margins(&mut values);
    let digit = |(scalars, value): (Vec<Atom>, Term)| {
        let ((scale, value), weight) = (value.primitive(), Term::monomial(&scalars));
        let margin = margins.get(&scalars).copied().unwrap_or(0);
        let has_stride = inputs_in(summary, weight).into_iter().any(|at| free[at].may_be_stride());
        (scalars.len(), Digit { weight: weight * scale + margin, value, has_stride })
    };
    let mut digits: Vec<_> = values.into_iter().map(digit).collect();
    digits.sort_by_key(|(degree, digit)| {
        let atoms = atoms_of(&[], &[digit.value]);
        let occurs = |id: Term| id.as_atom().is_some_and(|id| atoms.contains(&id));
        let axis = summary.inputs.dimensions.iter().rposition(|each| occurs(each.group_id));
        (*degree, digit.has_stride, axis)
    });
    digits.into_iter().map(|(_, digit)| digit).collect()
}

/// `y * (width + 2) + x` is multiplied out to `y * width + (2 * y + x)`. Takes each such `2 * y` out
/// of the part that no scalar scales, and gives its factor.
fn margins(values: &mut BTreeMap<Vec<Atom>, Term>) -> BTreeMap<Vec<Atom>, i128> {
    let (mut plain, mut margins) = (values.remove(&[][..]).unwrap_or(Term::ZERO), BTreeMap::new());
    for (scalars, value) in values.iter().filter(|it| it.0.len() == 1) {
        let (value, sum) = (value.primitive().1, plain.sum());
        let factor = |&(atom, c): &(Atom, i128)| {
            let own = sum.parts.iter().find(|part| part.0 == atom)?.1;
            (own % c == 0).then_some(own / c)
        };
        if let Ok(Some(margin)) = value.sum().parts.iter().map(factor).all_equal_value() {
            plain = plain - value * margin;
            margins.insert(scalars.clone(), margin);
        }
    }
    values.extend((plain != Term::ZERO).then_some((Vec::new(), plain)));
    margins
}

/// `None` if a digit below a stride has no bound. `bytes` is what one thread writes at a time.
fn covers(summary: &Summary, access: &Access, digits: &[Digit], bytes: Term) -> Option<Vec<Cover>> {
    let (facts, context) = known_on(summary, access.site.path)?;
    let mut bounder = Bounder::new(&context, facts);
    let (mut below, mut found) = (bytes, Vec::new());
    let inputs = |term| inputs_in(summary, term).into_iter().map(|at| &summary.inputs.free[at]);
    let is_open = |it: &Input| it.is_scalar() && it.reading.is_open;
    let has_free_grid = summary
        .inputs
        .free
        .iter()
        .any(|it| it.kind == InputKind::NumGroups && it.reading.is_chosen);
    let last = digits
        .iter()
        .rposition(|it| it.has_stride || (has_free_grid && inputs(it.weight).any(is_open)))?;
    for (position, digit) in digits[..=last].iter().enumerate() {
        let cover = cancelled(Cover { stride: digit.weight, span: below });
        // A program that sizes a buffer by a scalar, and a block by a constant, lacks a guard.
        let lacks_guard = inputs(cover.stride).any(|it| it.reading.is_in_length)
            && !inputs(cover.span).any(|it| it.is_scalar())
            && position > 0;
        // Where nobody has said how many groups there are, they are taken not to outrun a row.
        let spans_free_grid = inputs(cover.span).all(|it| !it.is_scalar())
            && inputs(cover.span).any(|it| it.kind == InputKind::NumGroups && it.reading.is_chosen)
            && inputs(cover.stride).any(is_open);
        if (inputs(cover.stride).any(|it| it.may_be_stride()) || spans_free_grid) && !lacks_guard {
            found.push(Some(cover).filter(|it| is_short(it.span))?);
        }
        if position < last {
            let least = if context.range(digit.value).low >= 0 {
                Term::ZERO
            } else {
                bounder.lower(digit.value)?
            };
            let most = bounder.upper(digit.value)? - least;
            let is_covered = digit.has_stride || dominates(digit.weight, below) || position > 0;
            below = digit.weight * most + if is_covered { digit.weight } else { below };
        }
    }
    Some(found)
}

/// The condition without the factors that both sides have. They are not negative, so it implies
/// the condition as it was.
fn cancelled(mut cover: Cover) -> Cover {
    let (scale, product) = cover.stride.primitive();
    let factors = product.as_atom().map(Atom::factors).unwrap_or_default();
    for factor in factors.into_iter().map(Term::from).chain([scale.into()]) {
        if let Some((stride, span)) =
            exact_quotient(cover.stride, factor).zip(exact_quotient(cover.span, factor))
        {
            cover = Cover { stride, span };
        }
    }
    cover
}
