//! A failed check, with all that it takes to see it again.

use kp_driver::Fault;
use kp_report::{Evidence, Finding, Kind, Reason, Reproducer, Severity, Verdict};

/// The kind of a problem that is ours or the machine's, and so is no evidence against the driver.
const UNAVAILABLE: &str = "unavailable";

/// What went wrong.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    /// The stable name of the finding's kind.
    pub kind: &'static str,
    pub message: String,
    /// The rule that was broken, and what the driver said.
    pub notes: Vec<String>,
}

/// What the driver was given.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub source: String,
    pub flags: String,
}

impl Problem {
    pub fn new(kind: &'static str, message: String) -> Self {
        Self { kind, message, notes: Vec::new() }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Adds the start of something that the driver wrote, if it wrote anything.
    pub fn quoting(self, what: &str, text: &str) -> Self {
        const LINES: usize = 12;
        match text.trim().lines().take(LINES).collect::<Vec<_>>().join("\n") {
            start if start.is_empty() => self,
            start => self.note(format!("{what}:\n{start}")),
        }
    }

    pub fn into_finding(self, input: &Input, repeat: &str) -> Finding {
        let kind = Kind::Rule(self.kind.to_owned());
        let shown =
            [format!("flags: {}", input.flags), format!("source:\n{}", input.source.trim_end())];
        Finding {
            notes: self.notes.into_iter().chain(shown).collect(),
            witness: Some(Reproducer::Build {
                source: input.source.clone(),
                flags: input.flags.clone(),
                options: Vec::new(),
            }),
            repeat: Some(repeat.to_owned()),
            ..Finding::new(kind, Severity::Error, self.message, Vec::new())
        }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        let kind = match fault {
            Fault::Crashed(_) => "crash",
            Fault::Hung(_) => "hang",
            Fault::Refused { .. } => "refused",
            Fault::Unavailable(_) => UNAVAILABLE,
        };
        Self::new(kind, fault.to_string()).quoting("it said", fault.message().unwrap_or_default())
    }
}

/// `fail` if there is a finding against the driver, and `pass` if there is none at all.
pub(crate) fn verdict(findings: Vec<Finding>) -> Verdict {
    let unavailable = Kind::Rule(UNAVAILABLE.to_owned());
    let (obstacles, faults): (Vec<_>, _) =
        findings.into_iter().partition(|finding| finding.kind == unavailable);
    match (Evidence::new(faults), obstacles.into_iter().next()) {
        (Some(evidence), _) => Verdict::Fail(evidence),
        (None, Some(obstacle)) => Verdict::Unknown(Reason::Inconclusive(obstacle.message)),
        (None, None) => Verdict::Pass,
    }
}
