//! The outcome of checking one thing, and the report that gathers outcomes.

use crate::{Finding, Severity};

/// A verdict with what backs it.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Fail(Evidence),
    Unknown(String),
    Skip(String),
    Error(String),
}

/// At least one finding of severity `error`.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence(Vec<Finding>);

impl Evidence {
    /// `None` if no finding is an error.
    pub fn new(findings: Vec<Finding>) -> Option<Self> {
        let has_error = findings.iter().any(|finding| finding.severity == Severity::Error);
        has_error.then_some(Self(findings))
    }

    pub fn findings(&self) -> &[Finding] {
        &self.0
    }

    pub fn findings_mut(&mut self) -> &mut [Finding] {
        &mut self.0
    }
}

/// One kernel and launch, one binary, or one conformance check.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub file: String,
    pub name: String,
    pub verdict: Verdict,
    /// Findings that do not make the verdict `fail`.
    pub warnings: Vec<Finding>,
    /// What the verdict rests on.
    pub assumptions: Vec<String>,
    /// Conditions under which the kernel is proved.
    pub safe_if: Vec<String>,
    /// What a run printed or dumped.
    pub output: Option<String>,
    /// Facts about the input, such as a binary's statistics.
    pub details: serde_json::Map<String, serde_json::Value>,
    pub seconds: f64,
    pub cached: bool,
}

impl Outcome {
    pub fn new(file: impl Into<String>, name: impl Into<String>, verdict: Verdict) -> Self {
        Self {
            file: file.into(),
            name: name.into(),
            verdict,
            warnings: Vec::new(),
            assumptions: Vec::new(),
            safe_if: Vec::new(),
            output: None,
            details: serde_json::Map::new(),
            seconds: 0.0,
            cached: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub results: Vec<Outcome>,
}
