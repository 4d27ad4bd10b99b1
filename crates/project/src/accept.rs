//! Findings that a project has accepted.
//!
//! A proof says nothing of a kernel's other races once it has one, so an accepted finding never
//! leads to `pass`. The best that is left is `skip`, which does not fail a build.

use kp_report::{Defect, Evidence, Finding, Kind, Outcome, Severity, Verdict};

/// An `[[accept]]` of `kernelproof.toml`.
#[derive(Clone, Debug, Hash)]
pub struct Acceptance {
    /// The file and line of the entry.
    pub place: String,
    pub kernel: String,
    pub what: Accepted,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Accepted {
    /// With a line, only a finding that has a place on it.
    Defect { defect: Defect, line: Option<u32> },
    /// That the kernel is not decided.
    Unknown,
}

impl Acceptance {
    fn note(&self) -> String {
        format!("accepted at {}: {}", self.place, self.reason)
    }

    fn covers(&self, finding: &Finding) -> bool {
        let Accepted::Defect { defect, line } = self.what else { return false };
        finding.kind == Kind::Defect(defect)
            && line.is_none_or(|line| finding.locations.iter().any(|at| at.line == Some(line)))
    }
}

/// Moves the accepted findings of a `fail` to its warnings. If no other is left, the verdict becomes
/// `skip`, which stands only once the other kinds of defect are proved absent.
pub fn demote(outcome: &mut Outcome, acceptances: &[&Acceptance]) {
    let Verdict::Fail(evidence) = &outcome.verdict else { return };
    let (mut open, mut notes) = (Vec::new(), Vec::new());
    for mut finding in evidence.findings().iter().cloned() {
        let Some(acceptance) = acceptances.iter().find(|entry| entry.covers(&finding)) else {
            open.push(finding);
            continue;
        };
        let kind = finding.kind.name();
        notes.push(format!("not proved free of `{kind}`, which is {}", acceptance.note()));
        finding.notes.push(acceptance.note());
        let severity = Severity::Warning;
        outcome.warnings.push(Finding { severity, witness: None, replay: None, ..finding });
    }
    outcome.verdict = Evidence::new(open).map_or(Verdict::Skip(notes.join("; ")), Verdict::Fail);
}

/// Turns an `unknown` that is accepted into `skip`.
pub fn accept_unknown(outcome: &mut Outcome, acceptances: &[&Acceptance]) {
    if let Verdict::Unknown(reason) = &outcome.verdict
        && let Some(acceptance) = acceptances.iter().find(|entry| entry.what == Accepted::Unknown)
    {
        outcome.verdict =
            Verdict::Skip(format!("not decided ({reason}), which is {}", acceptance.note()));
    }
}
