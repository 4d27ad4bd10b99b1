//! Keeps a launch that breaks a requirement from being the evidence of a `fail`.

use kp_exec::Site;
use kp_launch::{Fill, Origin, Witness};
use kp_report::{Defect, Finding, Goal, Kind};

use super::Witnesses;
use super::precondition::instantiation;
use crate::summary::Summary;
use crate::term::{Cond, Model, Uses, atoms_of};

impl Witnesses<'_> {
    /// The kind whose findings count only where a solution was aimed at them.
    pub(super) fn aimed_kind(&self) -> Option<Defect> {
        match self.aim {
            Some(Goal::NoOverflow { .. }) => Some(Defect::Overflow),
            Some(Goal::InBounds { .. }) => Some(Defect::Bounds),
            _ => None,
        }
    }

    /// Whether the aim is an index that has wrapped around, into a buffer of unknown size.
    pub(super) fn aims_before_start(&self, summary: &Summary) -> bool {
        let Some(Goal::InBounds { at, .. }) = &self.aim else { return false };
        summary.touches.iter().any(|touch| self.subject.place(touch.site.loc) == *at)
    }

    /// Whether a caller that meets the requirements can cause what a replay has shown.
    pub(super) fn is_evidence(
        &self,
        summary: &Summary,
        witness: &Witness,
        finding: &Finding,
        site: Site,
    ) -> bool {
        let here = self.subject.place(site.loc);
        let is_aimed = matches!(&self.aim, Some(Goal::NoOverflow { at } | Goal::InBounds { at, .. }) if *at == here);
        let has_open_contents =
            self.subject.setup.buffers.iter().any(|it| it.origin == Origin::Open);
        let holds_zeros = witness.memory.values().all(|memory| memory.fill == Fill::Zero);
        let is_plausible = match finding.kind {
            Kind::Defect(Defect::Bounds | Defect::Overflow) if !summary.describes_kernel => {
                holds_zeros || !has_open_contents
            }
            // Any other may need an index that is out of range, or a size that is too large.
            Kind::Defect(Defect::Overflow) => is_aimed,
            Kind::Defect(Defect::Bounds) if summary.trust.doubts(site.loc) => {
                is_aimed && holds_zeros
            }
            Kind::Defect(Defect::Race) => {
                !finding.locations.iter().any(|at| summary.strides.doubts(self.subject, at))
            }
            Kind::Defect(_) | Kind::Rule(_) => true,
        };
        is_plausible && {
            let mut concrete = instantiation(summary, witness, self.subject);
            summary.requirements().all(|cond| concrete.cond(cond) != Cond::FALSE)
        }
    }
}

/// A note on the word whose wrapping around causes the defect that `model` shows, if one does.
pub(super) fn wrap_around(goal: &[Cond], model: &mut Model) -> Option<String> {
    atoms_of(goal, &[]).into_iter().find_map(|atom| {
        let (exact, range) = atom.unwrapped().filter(|it| !it.0.uses().any(Uses::OPAQUE))?;
        let (value, bits) = (model.value(exact), range.count().ilog2());
        let kind = if range.low < 0 { "signed" } else { "unsigned" };
        (!range.contains(value)).then(|| match bits {
            32 | 64 => {
                format!("the cause is a value of {value}, which wraps around in {bits} {kind} bits")
            }
            _ => "the cause is an index that wraps around".to_owned(),
        })
    })
}
