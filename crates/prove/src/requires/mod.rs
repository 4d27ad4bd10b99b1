//! What a `pass` asks of the values that come from outside.
//!
//! | Module | Its requirement |
//! |---|---|
//! | [`sizes`] | Sizes are positive. It tells sizes, strides and other scalars apart |
//! | [`limit`] | Sizes with no upper bound stay below where the kernel's arithmetic gives out |
//! | [`stride`] | Strides cover what lies below them |
//! | [`extent`] | Buffers with no known size hold what the kernel touches |
//!
//! Those on indices that memory gives are in `summary/access/trust.rs`. A proof may use each
//! requirement as a fact, because the result lists it, or one that implies it.

pub mod definition;
pub mod extent;
pub mod formula;
pub mod limit;
pub mod sizes;
pub mod stride;

use kp_report::{Defect, Requirement};

use crate::subject::Subject;
use crate::summary::Summary;
use formula::Formulas;

/// Without a summary the proof is by execution, and has no formulas.
pub fn list(subject: Subject<'_>, summary: Option<&Summary>) -> Vec<Requirement> {
    let checks_bounds = subject.checks.contains(Defect::Bounds);
    let Some(summary) = summary else {
        let mut all = subject.sizes.signs(subject, &[]);
        all.extend(extent::unstated(subject).into_iter().filter(|_| checks_bounds));
        return all;
    };
    let mut all = subject.sizes.signs(subject, &summary.strides.bounded_below(summary));
    let formulas = Formulas::of(summary);
    let extents = if checks_bounds { extent::of(summary) } else { Vec::new() };
    all.extend(summary.strides.covers.iter().map(|cover| cover.requirement(&formulas)));
    let aligned = summary.byte_strides.iter();
    all.extend(aligned.map(|(&it, &of)| Requirement::Multiple { stride: formulas.show(it), of }));
    all.extend(summary.limits.requirements(summary, &extents, &formulas));
    all.extend(extents.iter().filter_map(|extent| extent.requirement(summary, &formulas)));
    if checks_bounds || subject.sizes.checks_overflow {
        all.extend(summary.trust.requirements(&summary.objects));
    }
    all
}
