//! Tests the edits of one pass in groups: all together, and a group that fails by halves. So a few
//! edits that lose the bug among many that keep it cost a logarithm each.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Pool, Record, Search, is_great_cut, weight};
use crate::oracle::Miss;
use crate::passes::{Edit, Odds, Pass, Subject};
use crate::syntax::{self, Change, Names, Piece, Tree};
use crate::{Candidate, Error};

/// A group this small that fails is split into single edits at once.
const SMALL_GROUP: usize = 3;
/// The tokens on each side of an edit that count as its place.
const CONTEXT: usize = 2;

impl Search<'_> {
    pub(super) fn apply(&mut self, pass: &Pass) -> Result<(), Error> {
        let (oracle, record, formats) = (&self.oracle, &mut self.record, self.formats);
        let base = record.best.candidate.clone();
        let text = String::from_utf8_lossy(&base.code);
        let tree = Tree::parse(&text);
        let tracer = |source: &str, bytes| oracle.harness.trace(&base, source, bytes);
        let edits = (pass.propose)(&Subject {
            tree: &tree,
            names: &Names::resolve(&tree),
            kernel: oracle.harness.kernel_name(),
            keeps_signature: oracle.job.header.is_some(),
            tracer: Some(&tracer),
        });
        let mut queue = Queue { pass, tree: &tree, groups: VecDeque::new(), overtaken: Vec::new() };
        queue.add(record, edits);
        let start = weight(&base.code);
        let (mut accepted, mut current): (Vec<Change>, _) = (Vec::new(), start);
        std::thread::scope(|scope| {
            let mut pool = Pool::new(scope, oracle, pass.name);
            loop {
                while pool.has_room() && !is_great_cut(start.0, current.0) {
                    let Some(group) = queue.pop() else { break };
                    let changes =
                        accepted.iter().chain(group.iter().flat_map(|edit| &edit.changes));
                    let code = syntax::rewrite(&tree, changes);
                    let code = if formats { syntax::format(&code) } else { code }.into_bytes();
                    let new = weight(&code);
                    if new < current || pass.odds == Odds::Tidying && new.0 == current.0 {
                        let candidate = Candidate { code: code.into(), ..base.clone() };
                        pool.submit(record, candidate, (group, record.version));
                    } else if *code != *record.best.candidate.code {
                        queue.split(record, group);
                    }
                }
                let Some(((group, version), verdict)) = pool.next(record) else { return Ok(()) };
                match (verdict, version == record.version) {
                    (Ok(best), true) => {
                        current = weight(&best.candidate.code);
                        accepted.extend(group.into_iter().flat_map(|edit| edit.changes));
                        record.accept(best)?;
                    }
                    (Ok(_), false) => queue.overtaken.extend(group),
                    // What was accepted meanwhile may be just what this group lacked.
                    (Err(Miss::Invalid), false) if pass.odds.are_grouped() => {
                        queue.groups.push_front(group)
                    }
                    (Err(_), _) => queue.split(record, group),
                }
            }
        })
    }
}

struct Queue<'q> {
    pass: &'q Pass,
    tree: &'q Tree<'q>,
    groups: VecDeque<Vec<Edit>>,
    /// Edits that kept the bug, but without others that were accepted meanwhile.
    overtaken: Vec<Edit>,
}

impl Queue<'_> {
    fn pop(&mut self) -> Option<Vec<Edit>> {
        let overtaken = std::mem::take(&mut self.overtaken);
        Some(overtaken).filter(|group| !group.is_empty()).or_else(|| self.groups.pop_front())
    }

    /// Queues edits, keeping those that have failed before from spoiling the others' group.
    fn add(&mut self, record: &Record, edits: Vec<Edit>) {
        let mut fresh = Vec::new();
        let mut pending: Vec<Edit> = edits.into_iter().rev().collect();
        while let Some(edit) = pending.pop() {
            let has_failed = record.failed.contains(&self.fingerprint(&edit));
            if has_failed && !record.is_thorough {
                pending.extend(edit.fallback.into_iter().rev());
            } else if has_failed || !self.pass.odds.are_grouped() {
                self.groups.push_back(vec![edit]);
            } else {
                fresh.push(edit);
            }
        }
        self.groups.extend(Some(fresh).filter(|group| !group.is_empty()));
    }

    /// Deals with a group that failed.
    fn split(&mut self, record: &mut Record, mut group: Vec<Edit>) {
        match group.len() {
            1 => {
                record.failed.insert(self.fingerprint(&group[0]));
                self.add(record, group.swap_remove(0).fallback);
            }
            ..=SMALL_GROUP => {
                group.into_iter().rev().for_each(|edit| self.groups.push_front(vec![edit]))
            }
            length => {
                self.groups.push_front(group.split_off(length / 2));
                self.groups.push_front(group);
            }
        }
    }

    /// Tells an edit from others by its text and surroundings, which outlast this tree.
    fn fingerprint(&self, edit: &Edit) -> u64 {
        let (tree, mut hasher) = (self.tree, FxHasher::default());
        self.pass.name.hash(&mut hasher);
        for change in &edit.changes {
            let span = match change {
                Change::Token(index, text) => {
                    text.hash(&mut hasher);
                    *index..index + 1
                }
                Change::Node(id, pieces) => {
                    for piece in pieces {
                        match piece {
                            Piece::Text(text) => text.hash(&mut hasher),
                            Piece::Node(part) => {
                                tree.node(*part).words().for_each(|word| word.hash(&mut hasher))
                            }
                        }
                    }
                    tree.node(*id).span()
                }
            };
            (span.start.saturating_sub(CONTEXT)..span.end + CONTEXT)
                .for_each(|index| tree.word(index).hash(&mut hasher));
        }
        hasher.finish()
    }
}
