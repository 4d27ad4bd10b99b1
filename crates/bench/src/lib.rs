//! Labelled kernels: what is expected of each, and whether a report meets that.
//!
//! The benchmark and the tests of the command both read kernels through this library.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use kp_report::{Report, Severity, Verdict};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Label {
    Pass,
    /// With a defect of one of these kinds, or of any kind if there are none.
    Fail(Vec<String>),
    /// With this cause, if one is named.
    Unknown(Option<String>),
    Error,
    /// The truth is not known.
    Skip,
}

impl Label {
    /// Reads a verdict, `unknown (CAUSE)`, or kinds of defect such as `race|bounds`.
    pub fn parse(text: &str) -> Self {
        if let Some(cause) = text.trim().strip_prefix("unknown (") {
            return Self::Unknown(Some(cause.trim_end_matches(')').to_owned()));
        }
        match text.trim() {
            "pass" => Self::Pass,
            "fail" => Self::Fail(Vec::new()),
            "unknown" => Self::Unknown(None),
            "error" => Self::Error,
            "skip" => Self::Skip,
            kinds => Self::Fail(kinds.split('|').map(|kind| kind.trim().to_owned()).collect()),
        }
    }

    pub fn score(&self, answer: &Answer) -> Score {
        let shares_kind = |kinds: &[String]| kinds.iter().any(|kind| answer.kinds.contains(kind));
        match (self, answer.verdict) {
            (Self::Skip, _) => Score::Unlabelled,
            (Self::Pass, "pass") | (Self::Unknown(None), "unknown") | (Self::Error, "error") => {
                Score::Right
            }
            (Self::Unknown(Some(cause)), "unknown") if answer.causes == [cause.as_str()] => {
                Score::Right
            }
            (Self::Fail(kinds), "fail") if kinds.is_empty() || shares_kind(kinds) => Score::Right,
            (_, "unknown") => Score::Unknown,
            (_, "error") => Score::Error,
            _ => Score::Wrong,
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fail(kinds) if !kinds.is_empty() => f.write_str(&kinds.join("|")),
            Self::Fail(_) => f.write_str("fail"),
            Self::Unknown(Some(cause)) => write!(f, "unknown ({cause})"),
            Self::Unknown(None) => f.write_str("unknown"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Score {
    Right,
    Unknown,
    Wrong,
    Error,
    Unlabelled,
}

/// What a report says of a file as a whole.
#[derive(Clone, Debug)]
pub struct Answer {
    pub verdict: &'static str,
    pub kinds: Vec<String>,
    /// Those of the results that are `unknown`, each once.
    pub causes: Vec<&'static str>,
    /// The first reason, or else the first finding's message.
    pub reason: String,
}

impl Answer {
    pub fn of(report: &Report) -> Self {
        let worst = ["fail", "error", "unknown", "pass"].into_iter();
        let verdict = { worst }.find(|word| report.count(word) > 0).unwrap_or("error");
        let outcomes = || report.results.iter().filter(|outcome| outcome.verdict.word() == verdict);
        let findings = || {
            let all = outcomes().flat_map(|outcome| outcome.findings());
            all.filter(|finding| finding.severity == Severity::Error)
        };
        let mut kinds: Vec<_> = findings().map(|finding| finding.kind.name().to_owned()).collect();
        kinds.sort();
        kinds.dedup();
        let causes = report.results.iter().filter_map(|outcome| match &outcome.verdict {
            Verdict::Unknown(reason) => Some(reason.cause().name()),
            Verdict::Pass | Verdict::Fail(_) | Verdict::Skip(_) | Verdict::Error(_) => None,
        });
        let causes = causes.collect::<BTreeSet<_>>().into_iter().collect();
        let reason = outcomes().find_map(|outcome| outcome.verdict.reason());
        let reason = reason.or(findings().next().map(|finding| finding.message.as_str().into()));
        Self { verdict, kinds, causes, reason: reason.unwrap_or_default().into_owned() }
    }
}

/// The first two lines of a kernel file.
pub struct Header {
    /// From `// expect:` on line 1.
    pub label: Option<Label>,
    /// From line 2, which is `// flags:` or GPUVerify's `//--flag`.
    pub flags: Vec<String>,
}

impl Header {
    /// `${KERNEL_DIR}` in the flags stands for the file's folder.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
        let text = String::from_utf8_lossy(&bytes);
        let mut comments = text.lines().map(|line| line.strip_prefix("//").unwrap_or("").trim());
        let label = comments.next().and_then(|line| line.strip_prefix("expect:")).map(Label::parse);
        let second = comments.next().unwrap_or_default();
        let flags = second.strip_prefix("flags:").or(second.starts_with('-').then_some(second));
        let words = shlex::split(flags.unwrap_or_default()).context("line 2 has an open quote")?;
        let folder = path.parent().unwrap_or(Path::new(".")).to_string_lossy();
        let flags = words.iter().map(|word| word.replace("${KERNEL_DIR}", &folder)).collect();
        Ok(Self { label, flags })
    }
}

/// Every OpenCL, CUDA and HIP source under `folder`, in order.
pub fn sources(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|end| ["cl", "cu", "hip"].iter().any(|known| end == *known))
        {
            found.push(path);
        }
    }
    Ok(found)
}
