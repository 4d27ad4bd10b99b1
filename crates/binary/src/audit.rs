//! The record of one file's check: its faults, what went unchecked, and the work that is left.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kp_report::{Evidence, Finding, Kind, Location, Outcome, Severity, Verdict};
use rayon::prelude::*;

use crate::bytes::Name;
use crate::rules::Rule;

/// A rule that is broken more often than this is only counted from then on.
const FAULTS_LISTED_PER_RULE: usize = 1000;

/// Unpacked data, names and tables can be far larger than the file. Together they may take this
/// many bytes, and `ALLOWANCE_PER_BYTE` more for each byte of the file.
const BASE_ALLOWANCE: u64 = 32 << 20;
const ALLOWANCE_PER_BYTE: u64 = 128;

/// Reports a broken rule: `fault!(audit, RuleName, place, "format", ...)`.
macro_rules! fault {
    ($audit:expr, $rule:ident, $place:expr, $($message:tt)+) => {
        $audit.report($crate::rules::Rule::$rule, $place, format_args!($($message)+))
    };
}
pub(crate) use fault;

/// A place in a binary: a section or other named part, and an offset from the start of that.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub section: &'a [u8],
    pub offset: u64,
    /// The line, in a section of text.
    pub line: Option<u32>,
}

impl<'a> Place<'a> {
    pub fn new(section: &'a [u8], offset: u64) -> Self {
        Self { section, offset, line: None }
    }

    /// A place counted from the start of the binary.
    pub fn file(offset: u64) -> Self {
        Self::new(b"(file)", offset)
    }
}

pub struct Audit<'a> {
    file: &'a str,
    /// The member of a container that is being checked.
    member: Option<String>,
    findings: Vec<(Rule, Finding)>,
    /// For each rule, how many of its faults are listed and where the last of them is.
    listed: [(usize, usize); Rule::ALL.len()],
    /// The first reason why the check is not complete.
    obstacle: Option<String>,
    /// What is outside the rules, and so left to other tools.
    exclusions: Vec<&'static str>,
    /// The first reason why a container cannot be read to its end.
    damage: Option<String>,
    /// Shared by the threads that check the file's parts.
    allowance: Arc<AtomicU64>,
    /// The archives around what is being checked.
    pub depth: usize,
}

impl<'a> Audit<'a> {
    pub fn new(file: &'a str, size: usize) -> Self {
        Self {
            file,
            member: None,
            findings: Vec::new(),
            listed: [(0, 0); Rule::ALL.len()],
            obstacle: None,
            exclusions: Vec::new(),
            damage: None,
            allowance: Arc::new((BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * size as u64).into()),
            depth: 0,
        }
    }

    pub fn report(&mut self, rule: Rule, place: Place<'_>, message: fmt::Arguments<'_>) {
        if !self.has_room(rule, 1) {
            return;
        }
        let location = Location {
            file: self.file.to_owned(),
            line: place.line,
            section: Some(Name(place.section).to_string()),
            offset: Some(place.offset),
            label: self.member.as_ref().map(|member| format!("in {member}")),
            ..Location::default()
        };
        let kind = Kind::Rule(rule.name().to_owned());
        let finding = Finding::new(kind, rule.severity(), message.to_string(), vec![location]);
        self.findings.push((rule, finding));
    }

    /// Whether one more fault of the rule may be listed next. If not, `count` faults are counted.
    fn has_room(&mut self, rule: Rule, count: u64) -> bool {
        let (listed, last) = &mut self.listed[rule as usize];
        if *listed == FAULTS_LISTED_PER_RULE {
            self.findings[*last].1.count += count;
            return false;
        }
        (*listed, *last) = (*listed + 1, self.findings.len());
        true
    }

    fn located(&self, reason: fmt::Arguments<'_>) -> Option<String> {
        Some(match &self.member {
            Some(member) => format!("in {member}: {reason}"),
            None => reason.to_string(),
        })
    }

    /// Notes that a container cannot be read, which makes the file an `error`.
    pub fn refuse(&mut self, reason: fmt::Arguments<'_>) {
        self.damage = self.damage.take().or_else(|| self.located(reason));
    }

    /// Whether there is nothing to tell of.
    pub fn is_blank(&self) -> bool {
        self.findings.is_empty() && self.obstacle.is_none() && self.damage.is_none()
    }

    /// Checks the parts on several threads, and records their faults in their order.
    pub fn each<P: Sync, T: Send>(
        &mut self,
        parts: &[P],
        check: impl Fn(&P, &mut Self) -> T + Sync,
    ) -> Vec<T> {
        /// Bounds the memory for audits that wait to be joined.
        const PARTS_AT_ONCE: usize = 1024;
        // Starting threads takes longer than checking a small file.
        if let [only] = parts {
            return vec![check(only, self)];
        }
        let mut results = Vec::new();
        for some in parts.chunks(PARTS_AT_ONCE) {
            let branch = |part| {
                let (member, allowance) = (self.member.clone(), Arc::clone(&self.allowance));
                let mut audit =
                    Self { member, allowance, depth: self.depth, ..Self::new(self.file, 0) };
                (check(part, &mut audit), audit)
            };
            for (result, audit) in some.par_iter().with_max_len(1).map(branch).collect::<Vec<_>>() {
                self.join(audit);
                results.push(result);
            }
        }
        results
    }

    fn join(&mut self, branch: Self) {
        for (rule, finding) in branch.findings {
            if self.has_room(rule, finding.count) {
                self.findings.push((rule, finding));
            }
        }
        self.obstacle = self.obstacle.take().or(branch.obstacle);
        self.damage = self.damage.take().or(branch.damage);
        branch.exclusions.into_iter().for_each(|exclusion| self.exclude(exclusion));
    }

    /// Notes that the rules could not be applied to some part, which rules out `pass`.
    pub fn give_up(&mut self, reason: fmt::Arguments<'_>) {
        self.obstacle = self.obstacle.take().or_else(|| self.located(reason));
    }

    /// Notes something that `pass` does not speak for.
    pub fn exclude(&mut self, exclusion: &'static str) {
        if !self.exclusions.contains(&exclusion) {
            self.exclusions.push(exclusion);
        }
    }

    /// Runs `check` on a member of a container, which its faults then name.
    pub fn within<T>(
        &mut self,
        member: impl fmt::Display,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let path = match &self.member {
            Some(outer) => format!("{member} of {outer}"),
            None => member.to_string(),
        };
        let outer = self.member.replace(path);
        let result = check(self);
        self.member = outer;
        result
    }

    pub fn allowance(&self) -> u64 {
        self.allowance.load(Relaxed)
    }

    /// Takes `bytes` from the allowance. If there are not that many, gives up.
    pub fn spend(&mut self, bytes: u64) -> Option<()> {
        let take = |left: u64| Some(left.saturating_sub(bytes));
        let left = self.allowance.fetch_update(Relaxed, Relaxed, take).ok()?.checked_sub(bytes);
        if left.is_none() {
            self.give_up(format_args!(
                "the contents expand past the limit of {} MiB plus {ALLOWANCE_PER_BYTE} times the \
                 file's size",
                BASE_ALLOWANCE >> 20
            ));
        }
        left.map(drop)
    }

    pub fn into_outcome(self, name: &str) -> Outcome {
        let (errors, warnings) =
            self.findings.into_iter().map(|it| it.1).partition(|it| it.severity == Severity::Error);
        let verdict = match (Evidence::new(errors), self.damage, self.obstacle) {
            (Some(evidence), ..) => Verdict::Fail(evidence),
            (None, Some(reason), _) => Verdict::Error(reason),
            (None, None, Some(reason)) => Verdict::Unknown(kp_report::Reason::Inconclusive(reason)),
            (None, None, None) => Verdict::Pass,
        };
        let mut outcome = Outcome::new(self.file, name, verdict);
        outcome.warnings = warnings;
        outcome.assumptions = self
            .exclusions
            .into_iter()
            .map(|text| kp_report::Assumption::Stated(text.into()))
            .collect();
        outcome
    }
}
