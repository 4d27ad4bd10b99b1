//! The results of a program: one for each place that launches a kernel, or where a call goes wrong.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use kp_report::{Evidence, Finding, Outcome, Reason, Severity, Verdict, launch_label};

use crate::places::Place;

/// A result keeps this many different findings.
const MAX_FINDINGS: usize = 64;

pub struct Entry {
    pub outcome: Outcome,
    pub launches: u64,
    findings: Vec<Finding>,
}

impl Entry {
    /// The first reason stays.
    pub fn leave_undecided(&mut self, verdict: Verdict) {
        if self.outcome.verdict == Verdict::Pass {
            self.outcome.verdict = verdict;
        }
    }
}

#[derive(Default)]
pub struct Results {
    entries: IndexMap<(Rc<str>, Place), Entry>,
    /// The first launch or call that has left memory in a state that a GPU would not.
    unfinished: Option<Rc<str>>,
    /// The defects since the program last asked for them, each by its entry and its place there.
    recent: IndexSet<(usize, usize)>,
}

impl Results {
    pub fn entry(&mut self, name: &Rc<str>, at: &Place) -> &mut Entry {
        let entry = self.entries.entry((name.clone(), at.clone())).or_insert_with(|| {
            let mut outcome = Outcome::new(&at.file, &**name, Verdict::Pass);
            if at.line.is_some() {
                outcome.details.insert("launch".into(), launch_label("called", at).into());
            }
            Entry { outcome, launches: 0, findings: Vec::new() }
        });
        if let Some(earlier) = &self.unfinished {
            entry.leave_undecided(Verdict::Unknown(Reason::AfterUnfinished(earlier.to_string())));
        }
        entry
    }

    /// One that may follow from unfinished work is no evidence.
    pub fn add(&mut self, name: &Rc<str>, at: &Place, mut new: Finding) {
        let is_evidence = self.unfinished.is_none();
        let findings = &mut self.entry(name, at).findings;
        new.locations.retain(|it| !it.file.is_empty());
        let places = |it: &Finding| {
            Vec::from_iter(it.locations.iter().map(|at| (at.line, at.column)).take(2))
        };
        let is_defect = is_evidence && new.severity == Severity::Error;
        let index = match findings.iter().position(|it| {
            (it.kind == new.kind && it.severity == new.severity && places(it) == places(&new))
                && (!it.locations.is_empty() || it.message == new.message)
        }) {
            Some(index) => {
                findings[index].count += new.count;
                index
            }
            None if is_evidence && findings.len() < MAX_FINDINGS => {
                findings.push(new);
                findings.len() - 1
            }
            None => return,
        };
        let entry = self.entries.get_index_of(&(name.clone(), at.clone()));
        self.recent.extend(entry.filter(|_| is_defect).map(|entry| (entry, index)));
    }

    /// The defects that have shown since the last call, whether or not they had before.
    pub fn take_recent(&mut self) -> Vec<&Finding> {
        let each = self.recent.drain(..);
        each.map(|(entry, index)| &self.entries[entry].findings[index]).collect()
    }

    pub fn leave_unfinished(&mut self, name: &Rc<str>, at: &Place, verdict: Verdict) {
        self.entry(name, at).leave_undecided(verdict);
        self.unfinished.get_or_insert_with(|| name.clone());
    }

    /// Whether a proof should follow, as no defect has shown here. It then takes the place of a pass.
    pub fn leave_to_proof(&mut self, name: &str, at: &Place) -> bool {
        let key = (name.into(), at.clone());
        let Some(entry) = self.entries.get(&key) else { return true };
        let is_clean = entry.findings.is_empty();
        if is_clean && entry.outcome.verdict == Verdict::Pass {
            self.entries.shift_remove(&key);
        }
        is_clean
    }

    pub fn into_outcomes(self) -> Vec<Outcome> {
        let each = self.entries.into_values().map(|Entry { mut outcome, launches, findings }| {
            if launches > 0 {
                outcome.details.insert("count".into(), launches.into());
            }
            let (errors, warnings) =
                findings.into_iter().partition(|it| it.severity == Severity::Error);
            let verdict = Evidence::new(errors).map_or(outcome.verdict, Verdict::Fail);
            Outcome { verdict, warnings, ..outcome }
        });
        each.collect()
    }
}
