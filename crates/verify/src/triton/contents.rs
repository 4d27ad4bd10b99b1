//! Decides a launch that the program has made, for any contents of its tensors.
//!
//! A kernel may count on its indices being distinct, or its lengths fitting its tensors. So where
//! other integers would cause a defect, the launch is decided for those that the program had.

use std::time::Duration;

use kp_launch::{Cell, Contents, Fill, Memory, Origin};
use kp_prove::{Counterexample, Decision};
use kp_report::{Assumption, Defect, Evidence, Finding, Kind, Location, Outcome, Reason, Verdict};
use kp_triton::{Launch, Seen};

use super::Prover;
use super::indices::Indices;
use super::subject::Subject;

/// The try for all integers gets this part of the time, where another can follow.
const FIRST_TIME_DIVISOR: u32 = 4;

/// No author expects an index below zero, unless the kernel tests for one.
fn has_no_negatives(Memory { fill, cells }: &Memory) -> bool {
    let is_natural = |cell: &Cell| cell.bits >> (8 * cell.size - 1) & 1 == 0;
    matches!(fill, Fill::Zero | Fill::Index | Fill::Constant(0..)) && cells.iter().all(is_natural)
}

/// Those of a refutation that need nothing of the program's own indices and lengths.
pub fn certain(counterexamples: &[Counterexample], indices: &Indices) -> Vec<Counterexample> {
    let is_certain = |Counterexample { finding, witness }: &&Counterexample| {
        indices.arguments.is_empty()
            || finding.kind == Kind::Defect(Defect::Bounds)
                && witness.memory.values().all(has_no_negatives)
                && finding.locations.first().is_some_and(|at| indices.is_bounded_by_kernel(at))
    };
    counterexamples.iter().filter(is_certain).cloned().collect()
}

/// `launch` is the one that shows them.
pub fn findings(counterexamples: Vec<Counterexample>, launch: &Launch, note: &str) -> Vec<Finding> {
    let each = counterexamples.into_iter().map(|Counterexample { mut finding, .. }| {
        let label = Some(format!("launched here, as {}", launch.describe()));
        finding.locations.push(Location { label, ..launch.place() });
        finding.notes.push(note.to_owned());
        finding
    });
    each.collect()
}

impl Prover<'_> {
    pub(super) fn for_all_contents(&self, seen: &Seen, time: Duration) -> Result<Outcome, Verdict> {
        let mut subject = Subject::new(self, &seen.launch, &[])?;
        let (indices, mut given) = (Indices::of(&subject.module), Vec::new());
        let first_time =
            if indices.arguments.is_empty() { time } else { time / FIRST_TIME_DIVISOR };
        let mut decision = subject.decide(self, &[], first_time);
        if let Decision::Refuted { counterexamples, .. } = &mut decision {
            *counterexamples = certain(counterexamples, &indices);
        }
        let is_settled = match &decision {
            Decision::Proved(_) => true,
            Decision::Refuted { counterexamples, .. } => !counterexamples.is_empty(),
            Decision::Open(_) | Decision::Contradiction => indices.arguments.is_empty(),
        };
        if !is_settled {
            for window in indices
                .arguments
                .iter()
                .filter_map(|&it| Some(subject.layout.spans[it].as_ref()?.window))
            {
                let buffer = &mut subject.setup.buffers[window];
                let unknown = || {
                    Verdict::Unknown(Reason::Inconclusive(format!(
                        "the proof depends on the integers in `{}`, which are too many to keep",
                        buffer.name
                    )))
                };
                let bytes = seen.contents[window].clone().ok_or_else(unknown)?;
                (buffer.contents, buffer.origin) = (Contents::Bytes(bytes), Origin::Fixed);
                given.extend((!given.contains(&buffer.name)).then(|| buffer.name.clone()));
            }
            decision = subject.decide(self, &[], time);
        }
        let (verdict, premises) = match decision {
            Decision::Proved(premises) => (Verdict::Pass, premises),
            Decision::Refuted { counterexamples, premises } => {
                let note = "it takes other contents than the program's tensors had";
                let evidence = Evidence::new(findings(counterexamples, &seen.launch, note));
                (Verdict::Fail(evidence.expect("a counterexample is an error")), premises)
            }
            Decision::Open(why) => (Verdict::Unknown(Reason::Unproved(Box::new(why))), Vec::new()),
            Decision::Contradiction => {
                (Verdict::unusable(kp_launch::Error::Contradiction), Vec::new())
            }
        };
        let given = (!given.is_empty() && verdict == Verdict::Pass)
            .then_some(Assumption::ContentsSeen(given));
        let assumptions =
            given.into_iter().chain(premises.into_iter().map(Assumption::Premise)).collect();
        Ok(Outcome { assumptions, ..subject.outcome(verdict) })
    }
}
