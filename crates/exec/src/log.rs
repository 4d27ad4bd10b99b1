//! The findings of a run: one for each kind and place, with a count.

use kp_report::{Defect, Finding};
use rustc_hash::FxHashMap;

/// A file, a line and a column.
pub type Position = (u32, u32, u32);

/// A kind of defect with its one or two places, the lesser first.
pub type Key = (Defect, Position, Position);

pub struct Entry {
    pub finding: Finding,
    pub site: crate::Site,
    /// The place of its group in the order of the run, and that group's work until then.
    pub when: (u64, u64),
    pub groups: Vec<[u64; 3]>,
}

#[derive(Default)]
pub struct Log {
    entries: FxHashMap<Key, Entry>,
}

impl Log {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Counts further showings of a finding. False if it has not shown yet.
    pub fn repeat(&mut self, key: &Key, count: u64) -> bool {
        self.entries.get_mut(key).map(|entry| entry.finding.count += count).is_some()
    }

    /// The earliest showing describes a finding, whichever worker saw it.
    pub fn insert(&mut self, key: Key, mut entry: Entry) {
        if let Some(mut other) = self.entries.remove(&key) {
            if other.when <= entry.when {
                std::mem::swap(&mut entry, &mut other);
            }
            entry.finding.count += other.finding.count;
        }
        self.entries.insert(key, entry);
    }

    /// Adds the findings of `other` whose kind is `wanted`.
    pub fn add(&mut self, other: Self, wanted: impl Fn(Defect) -> bool) {
        for (key, entry) in other.entries.into_iter().filter(|(key, _)| wanted(key.0)) {
            self.insert(key, entry);
        }
    }

    pub fn in_order(self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.entries.into_iter().collect();
        entries.sort_by_key(|(key, entry)| (entry.when, *key));
        entries.into_iter().map(|(_, entry)| entry).collect()
    }
}
