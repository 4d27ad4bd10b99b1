//! A defect, with the places that show it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Reproducer;

/// The kinds of defect that a kernel can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Defect {
    Race,
    Divergence,
    Bounds,
    Assert,
    Uninitialized,
    Misaligned,
    Division,
    Overflow,
    Conversion,
    Dangling,
    /// The runtime refuses the launch, or the kernel accesses memory that only the host can reach.
    Launch,
    Mismatch,
    /// The host code misuses the runtime.
    Api,
    /// A wait can never end.
    Deadlock,
}

impl Defect {
    /// Each kind with the name that reports and `--check` use.
    pub const NAMES: [(Self, &str); 14] = [
        (Self::Race, "race"),
        (Self::Divergence, "divergence"),
        (Self::Bounds, "bounds"),
        (Self::Assert, "assert"),
        (Self::Uninitialized, "uninitialized"),
        (Self::Misaligned, "misaligned"),
        (Self::Division, "division"),
        (Self::Overflow, "overflow"),
        (Self::Conversion, "conversion"),
        (Self::Dangling, "dangling"),
        (Self::Launch, "launch"),
        (Self::Mismatch, "mismatch"),
        (Self::Api, "api"),
        (Self::Deadlock, "deadlock"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// The kinds of defect to look for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Checks(u16);

impl Checks {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u16::MAX);
    /// The kinds that `verify` decides.
    pub const PROVABLE: Self = Self::NONE
        .with(Defect::Race)
        .with(Defect::Divergence)
        .with(Defect::Bounds)
        .with(Defect::Assert)
        .with(Defect::Overflow)
        .with(Defect::Uninitialized)
        .with(Defect::Misaligned)
        .with(Defect::Dangling)
        .with(Defect::Launch)
        .with(Defect::Deadlock);

    #[must_use]
    pub const fn with(self, defect: Defect) -> Self {
        Self(self.0 | 1 << defect as u16)
    }

    #[must_use]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn contains(self, defect: Defect) -> bool {
        self.0 & 1 << defect as u16 != 0
    }
}

/// As `--check` takes them.
impl fmt::Display for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chosen = Defect::NAMES.iter().filter(|(defect, _)| self.contains(*defect));
        let names: Vec<_> = chosen.map(|(_, name)| *name).collect();
        f.write_str(&if names.is_empty() { "none".to_owned() } else { names.join(",") })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Kind {
    Defect(Defect),
    /// A rule of `validate` or a check of `conform`, by its stable name.
    Rule(String),
}

impl Kind {
    pub fn name(&self) -> &str {
        match self {
            Self::Defect(defect) => defect.name(),
            Self::Rule(rule) => rule,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    /// One line, such as "data race on `tile` (shared memory): write after read".
    pub message: String,
    /// The buffer or variable that a race is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// The first is where the defect shows.
    pub locations: Vec<Location>,
    /// Further lines of explanation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// How often the defect showed.
    #[serde(default = "once")]
    pub count: u64,
    /// What it takes to see the defect again.
    pub witness: Option<Reproducer>,
    /// A shell command that shows the defect again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
    /// What the caller makes `repeat` of, once it knows the file's name. No report has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

/// How `run` shows a defect again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The words of the flags for the launch and the target.
    pub flags: Vec<String>,
    /// The flags do not give the whole launch.
    pub needs_witness: bool,
}

fn once() -> u64 {
    1
}

impl Finding {
    pub fn new(kind: Kind, severity: Severity, message: String, locations: Vec<Location>) -> Self {
        Self {
            kind,
            severity,
            message,
            object: None,
            locations,
            notes: Vec::new(),
            count: 1,
            witness: None,
            repeat: None,
            replay: None,
        }
    }
}

/// A place in a source file (`line`, `column`) or in a binary (`section`, `offset`).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// What happens here, such as "thread (1,0) writes tile[0][1]".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.iter().chain(&self.column).try_for_each(|number| write!(f, ":{number}"))?;
        self.section.iter().try_for_each(|section| write!(f, ", section {section}"))?;
        self.offset.iter().try_for_each(|offset| write!(f, ", offset {offset:#x}"))
    }
}
