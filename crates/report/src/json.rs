//! The stored form of a report. Every release reads what an earlier one wrote.

use serde::{Deserialize, Serialize};

use crate::{
    Assumption, Cause, Evidence, Finding, Location, Outcome, Part, Premise, Reason, Report,
    Requirement, Severity, Shard, Verdict,
};

/// The version of the JSON form. Added fields do not change it.
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("not a kernelproof report: {0}")]
    Malformed(serde_json::Error),
    #[error("the report has format {0}, and this release reads formats up to {FORMAT}")]
    Newer(u32),
}

/// Read first, since a later format may differ in all else.
#[derive(Deserialize)]
#[serde(expecting = "an object with `format` and `results`")]
struct Version {
    format: u32,
}

/// Spelled out, because serde reads a flattened field by way of a copy of the whole text.
#[derive(Deserialize)]
struct StoredPart {
    shard: Option<Shard>,
    results: Vec<Outcome>,
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    body: T,
}

/// Seconds to the microsecond. So few digits read back as the same number.
pub fn rounded(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

fn to_json(body: &impl Serialize) -> String {
    let stored = Versioned { format: FORMAT, body };
    serde_json::to_string_pretty(&stored).expect("a report has only text for keys") + "\n"
}

impl Report {
    pub fn to_json(&self) -> String {
        to_json(self)
    }

    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        Part::from_json(text).map(|part| part.report)
    }
}

impl Part {
    pub fn to_json(&self) -> String {
        to_json(self)
    }

    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        let Version { format } = serde_json::from_str(text).map_err(ReadError::Malformed)?;
        if format > FORMAT {
            return Err(ReadError::Newer(format));
        }
        let StoredPart { shard, results } =
            serde_json::from_str(text).map_err(ReadError::Malformed)?;
        Ok(Self { shard, report: Report { results } })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Word {
    Pass,
    Fail,
    Unknown,
    Skip,
    Error,
}

/// An [`Outcome`] with its verdict spread over `verdict`, `findings` and `reason`.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredOutcome {
    file: String,
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    location: Option<Location>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    verdict: Word,
    #[serde(default)]
    findings: Vec<Finding>,
    #[serde(default)]
    assumptions: Vec<Assumption>,
    #[serde(default)]
    requires: Vec<String>,
    reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
    #[serde(default)]
    safe_if: Vec<String>,
    output: Option<String>,
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    details: serde_json::Map<String, serde_json::Value>,
    #[serde(default)]
    seconds: f64,
    #[serde(default)]
    cached: bool,
}

impl From<Outcome> for StoredOutcome {
    fn from(outcome: Outcome) -> Self {
        let findings = outcome.findings().cloned().collect();
        let reason = outcome.verdict.reason().map(String::from);
        let (verdict, cause) = match &outcome.verdict {
            Verdict::Pass => (Word::Pass, None),
            Verdict::Fail(_) => (Word::Fail, None),
            Verdict::Unknown(reason) => (Word::Unknown, Some(reason.cause())),
            Verdict::Skip(_) => (Word::Skip, None),
            Verdict::Error(_) => (Word::Error, None),
        };
        let Outcome { file, name, location, target, assumptions, safe_if, .. } = outcome;
        let Outcome { output, details, seconds, cached, .. } = outcome;
        let is_pass = matches!(verdict, Word::Pass);
        let (requires, assumptions): (Vec<_>, _) =
            assumptions.into_iter().partition(|it| is_pass && it.is_requirement());
        Self {
            file,
            name,
            location,
            target,
            verdict,
            cause: cause.filter(|&cause| cause != Cause::Unstated),
            findings,
            assumptions,
            requires: requires.iter().map(Assumption::to_string).collect(),
            reason,
            safe_if,
            output,
            details,
            seconds: rounded(seconds),
            cached,
        }
    }
}

impl TryFrom<StoredOutcome> for Outcome {
    type Error = &'static str;

    fn try_from(stored: StoredOutcome) -> Result<Self, Self::Error> {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            stored.findings.into_iter().partition(|finding| finding.severity == Severity::Error);
        let reason = stored.reason.unwrap_or_default();
        let verdict = match (stored.verdict, Evidence::new(errors)) {
            (Word::Fail, Some(evidence)) => Verdict::Fail(evidence),
            (Word::Fail, None) => return Err("a `fail` has no finding of severity `error`"),
            (_, Some(_)) => return Err("only a `fail` may have a finding of severity `error`"),
            (Word::Pass, None) => Verdict::Pass,
            (Word::Unknown, None) => {
                Verdict::Unknown(Reason::Stored(stored.cause.unwrap_or(Cause::Unstated), reason))
            }
            (Word::Skip, None) => Verdict::Skip(reason),
            (Word::Error, None) => Verdict::Error(reason),
        };
        let requires = stored
            .requires
            .into_iter()
            .map(|text| Premise::Requires(Requirement::Stated(text)).into());
        Ok(Self {
            warnings,
            location: stored.location,
            target: stored.target,
            assumptions: stored.assumptions.into_iter().chain(requires).collect(),
            safe_if: stored.safe_if,
            output: stored.output,
            details: stored.details,
            seconds: stored.seconds,
            cached: stored.cached,
            ..Self::new(stored.file, stored.name, verdict)
        })
    }
}
