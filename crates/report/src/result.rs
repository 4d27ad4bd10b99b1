//! The outcome of checking one thing, and the report that gathers outcomes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use crate::json::StoredOutcome;
use crate::{Assumption, Cause, Finding, Location, Reason, Severity};

/// A verdict with what backs it.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Fail(Evidence),
    Unknown(Reason),
    /// Why the check does not apply.
    Skip(String),
    /// The message of the error that made the input unusable.
    Error(String),
}

impl Verdict {
    /// The verdicts' names, in the order in which a summary lists them.
    pub const WORDS: [&str; 5] = ["pass", "fail", "unknown", "skip", "error"];

    pub fn word(&self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail(_) => "fail",
            Self::Unknown(_) => "unknown",
            Self::Skip(_) => "skip",
            Self::Error(_) => "error",
        }
    }

    /// In words.
    pub fn reason(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Pass | Self::Fail(_) => None,
            Self::Unknown(reason) => Some(reason.to_string().into()),
            Self::Skip(message) | Self::Error(message) => Some(message.into()),
        }
    }

    /// The verdict on input that cannot be used.
    pub fn unusable(error: impl std::fmt::Display) -> Self {
        Self::Error(error.to_string())
    }
}

/// Runs `work`. A panic in it costs one result, and not the whole report.
pub fn contain<T>(work: impl FnOnce() -> Result<T, Verdict>) -> Result<T, Verdict> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Verdict::Unknown(Reason::Bug(text.to_owned())))
    })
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

/// The detail of a result that holds the seconds of each stage.
pub const STAGES: &str = "stage_seconds";
/// The detail that names the launch file of which a result is an entry.
pub const LAUNCH_FILE: &str = "launch_file";

/// One kernel and launch, one binary, or one conformance check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredOutcome", try_from = "StoredOutcome")]
pub struct Outcome {
    pub file: String,
    pub name: String,
    /// Where the kernel is defined.
    pub location: Option<Location>,
    /// What it was compiled for, as `--arch` names that. Several are joined by commas.
    pub target: Option<String>,
    pub verdict: Verdict,
    /// Findings that do not make the verdict `fail`.
    pub warnings: Vec<Finding>,
    /// What the verdict rests on.
    pub assumptions: Vec<Assumption>,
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
            location: None,
            target: None,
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

    /// The evidence of a `fail`, then the warnings.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let evidence = match &self.verdict {
            Verdict::Fail(evidence) => evidence.findings(),
            _ => &[],
        };
        evidence.iter().chain(&self.warnings)
    }

    /// The words that tell this launch from others of its kernel.
    pub fn launch(&self) -> Option<&str> {
        self.details.get("launch")?.as_str()
    }

    /// What was checked, in words.
    pub fn title(&self) -> String {
        let subject = match (self.name.as_str(), self.file.as_str()) {
            ("", only) | (only, "") => only.to_owned(),
            (name, file) if name == file => name.to_owned(),
            (name, file) => format!("{name} in {file}"),
        };
        match self.launch() {
            Some(launch) => format!("{subject}, {launch}"),
            None => subject,
        }
    }

    /// With the target, which tells the results of one launch apart.
    pub fn full_title(&self) -> String {
        match &self.target {
            Some(target) => format!("{} ({target})", self.title()),
            None => self.title(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub results: Vec<Outcome>,
}

/// The exit status for input that could not be used, a usage error, or nothing to check.
pub const EXIT_ERROR: u8 = 2;

impl Report {
    /// Several sources may include one template. It is left undecided only if none of them has an
    /// instance, and then only once.
    pub fn drop_instantiated(&mut self) {
        let is_idle = |outcome: &Outcome| matches!(&outcome.verdict, Verdict::Unknown(why) if why.cause() == Cause::Uninstantiated);
        // A macro can define several templates on one line.
        let template = |outcome: &Outcome| {
            let name = outcome.name.split('<').next()?.rsplit("::").next()?;
            Some((outcome.location.clone()?, name.to_owned()))
        };
        let checked = self.results.iter().filter(|outcome| !is_idle(outcome));
        let mut covered: HashSet<_> = checked.filter_map(template).collect();
        self.results.retain(|it| !is_idle(it) || template(it).is_none_or(|it| covered.insert(it)));
    }

    /// The results whose verdict is named `word`.
    pub fn count(&self, word: &str) -> usize {
        self.results.iter().filter(|outcome| outcome.verdict.word() == word).count()
    }

    /// Such as "3 pass, 1 fail".
    pub fn tally(&self) -> String {
        let counts = Verdict::WORDS.iter().map(|word| (self.count(word), word));
        let present = counts.filter(|(count, _)| *count > 0);
        present.map(|(count, word)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
    }

    pub fn exit_status(&self) -> u8 {
        // A capture of which nothing could be checked says as little as an empty one.
        let is_skipped_launch = |it: &Outcome| {
            matches!(it.verdict, Verdict::Skip(_)) && it.details.contains_key(LAUNCH_FILE)
        };
        if self.count("fail") > 0 {
            1
        } else if self.count("error") > 0 || self.results.iter().all(is_skipped_launch) {
            EXIT_ERROR
        } else if self.count("unknown") > 0 {
            3
        } else {
            0
        }
    }
}
