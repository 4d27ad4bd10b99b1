//! Tests several candidates at once, and none twice.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;

use rustc_hash::FxHashMap;

use super::Record;
use crate::oracle::{Miss, Oracle};
use crate::{Best, Candidate, STACK_BYTES, Tally};

type Verdict = Result<Best, Miss>;

pub fn key(candidate: &Candidate) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    hasher.update(format!("{:?} {}\n", candidate.sizes, candidate.is_expanded).as_bytes());
    hasher.update(&candidate.code).finalize()
}

/// Each candidate goes in with a ticket, which comes out with its verdict.
pub struct Pool<'scope, 'env, T> {
    scope: &'scope Scope<'scope, 'env>,
    oracle: &'env Oracle<'env>,
    doing: &'env str,
    running: FxHashMap<blake3::Hash, Vec<T>>,
    done: VecDeque<(T, Verdict)>,
    sender: Sender<(blake3::Hash, Verdict)>,
    receiver: Receiver<(blake3::Hash, Verdict)>,
}

impl<'scope, 'env, T> Pool<'scope, 'env, T> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        oracle: &'env Oracle<'env>,
        doing: &'env str,
    ) -> Self {
        let (sender, receiver) = channel();
        Self {
            scope,
            oracle,
            doing,
            running: FxHashMap::default(),
            done: VecDeque::new(),
            sender,
            receiver,
        }
    }

    /// A verdict that is already known may change what is worth submitting.
    pub fn has_room(&self) -> bool {
        let job = self.oracle.job;
        self.done.is_empty() && self.running.len() < job.jobs && !(job.is_overdue)()
    }

    pub fn submit(&mut self, record: &Record, candidate: Candidate, ticket: T) {
        let key = key(&candidate);
        if let Some(known) = record.tested.get(&key) {
            return self.done.push_back((ticket, known.clone()));
        }
        let tickets = self.running.entry(key).or_default();
        tickets.push(ticket);
        if tickets.len() > 1 {
            return;
        }
        let (oracle, sender) = (self.oracle, self.sender.clone());
        let test = move || {
            // A candidate that trips our own code is lost, and the reduction is not.
            let verdict = catch_unwind(AssertUnwindSafe(|| oracle.test(&candidate)));
            let _ = sender.send((key, verdict.unwrap_or(Err(Miss::Invalid))));
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        // A driver's process can only be kept for the next candidate on the thread that started it.
        if oracle.job.jobs == 1 || thread.spawn_scoped(self.scope, test.clone()).is_err() {
            test();
        }
    }

    /// Waits for a verdict. `None` if none is due.
    pub fn next(&mut self, record: &mut Record) -> Option<(T, Verdict)> {
        if self.done.is_empty() && !self.running.is_empty() {
            let (key, verdict) = self.receiver.recv().ok()?;
            let tickets = self.running.remove(&key).into_iter().flatten();
            self.done.extend(tickets.map(|ticket| (ticket, verdict.clone())));
            record.tested.insert(key, verdict);
            let tally = Tally { candidates: record.tested.len() as u64, runs: self.oracle.runs() };
            record.observer.progress(self.doing, tally);
        }
        self.done.pop_front()
    }
}
