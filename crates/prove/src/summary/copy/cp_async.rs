//! The asynchronous copies of single threads, which may last over iterations and barriers.
//!
//! A copy's accesses are recorded where it starts. How long they last follows from a clock of the
//! thread, which never goes back and which ticks at each batch. A copy gets the clock's time. A wait
//! gives a time before which all copies are done, and a barrier lets other threads know that time.
//! Loops carry these numbers like any variable, so they get closed forms.

use kp_ir::{Scope, Type};
use kp_report::Construct;

use super::Copies;
use crate::summary::access::Region;
use crate::summary::memory::Data;
use crate::summary::word::{Pointer, Val, Word};
use crate::summary::{AccessKind, Requirement, Subject};
use crate::term::{Cond, Rewriter, Term};

const CLOCK: usize = 0;
/// The copies before these times are known to be done: by the thread, by its warp, by its group.
const DONE: usize = 1;
const DONE_FOR_WARP: usize = 2;
const DONE_FOR_GROUP: usize = 3;
/// From here on are the times at which the last batches ended, newest first.
const BATCHES: usize = 4;
const MAX_BATCHES: u64 = 16;

#[derive(Clone)]
pub struct Pipeline {
    /// Empty if the kernel starts no such copies.
    times: Vec<Word>,
    /// Some copy may be in no batch yet.
    pub is_open: bool,
}

/// Where a thread's copies stand when it makes an access.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Progress {
    /// If the access is a copy's, its time.
    pub time: Option<Term>,
    /// The times before which all are done, as the thread, its warp and its group know them.
    pub done: [Term; 3],
    /// How many copies the walk has passed, which keeps the accesses on either side of one apart.
    copies: u32,
}

impl Pipeline {
    pub fn new(subject: Subject<'_>) -> Self {
        let uses = &subject.survey.uses;
        let batches = uses.pending_batches.min(MAX_BATCHES) as usize + 1;
        let count = if uses.cp_async { BATCHES + batches } else { 0 };
        Self { times: vec![Term::ZERO.into(); count], is_open: false }
    }

    pub fn values(&self) -> impl Iterator<Item = Val> {
        self.times.iter().copied().map(Val::Word)
    }

    /// The inverse of [`Self::values`].
    pub fn assign(&mut self, values: impl Iterator<Item = Val>) {
        self.times = values.map(|value| value.word().read(Type::I64, true)).collect();
    }

    /// `copies` is the count of them that the walk keeps.
    pub fn progress(&self, copies: u32) -> Option<Progress> {
        let times = self.times.get(DONE..BATCHES)?;
        Some(Progress { time: None, done: [0, 1, 2].map(|at| times[at].term), copies })
    }

    pub fn rewrite(&mut self, rewriter: &mut Rewriter) {
        self.times.iter_mut().for_each(|word| *word = word.rewrite(rewriter));
    }

    /// The clock may skip ticks, so it takes the latest time where that is plain, and so does the
    /// newest batch if no copy has followed it. They then keep a closed form in a loop whose last
    /// iteration makes no batch.
    pub fn join(arms: &[(Cond, &Self)]) -> Self {
        let chosen = |index: usize| {
            Val::first_of(arms.iter().map(|(cond, arm)| (*cond, Val::Word(arm.times[index]))))
        };
        let mut times: Vec<Word> =
            (0..arms[0].1.times.len()).filter_map(chosen).map(Val::word).collect();
        let is_open = arms.iter().any(|(_, arm)| arm.is_open);
        let clocks = || arms.iter().filter_map(|(_, arm)| arm.times.first().copied());
        if let Some(latest) = clocks().find(|one| clocks().all(|other| is_no_earlier(*one, other)))
        {
            times[CLOCK] = latest;
            if !is_open && clocks().any(|other| other.term != latest.term) {
                times[BATCHES] = latest;
            }
        }
        Self { times, is_open }
    }
}

fn is_no_earlier(one: Word, other: Word) -> bool {
    (one.term - other.term).as_constant().is_some_and(|lead| lead >= 0)
}

impl Copies<'_, '_> {
    pub fn start_thread_copy(
        &mut self,
        to: Pointer,
        from: Pointer,
        read: Word,
        bytes: u64,
    ) -> Vec<Val> {
        let first = self.recorder.summary.accesses.len();
        self.recorder.copies += 1;
        self.state.pipeline.is_open = true;
        let read = self.recorder.read(read, Type::I64, false);
        self.accesses().require_aligned(to, bytes, Cond::TRUE);
        self.accesses().require_aligned(from, bytes, read.term.at_least(1));
        let source = match read.term.as_constant() {
            Some(count @ 1..) => Region::at(from, bytes.min(count as u64)),
            _ => {
                let (index, _) = self.recorder.any_below(Term::from(bytes).into());
                Region { pointer: from.moved(index), bytes: 1, guard: index.term.below(read.term) }
            }
        };
        self.accesses().access(source, AccessKind::Read, &[], None);
        self.accesses().access(Region::at(to, bytes), AccessKind::Write, &[], None);
        self.accesses().write_through(to, &Data::Unknown { bytes: bytes.into() });
        let time = Some(self.state.pipeline.times[CLOCK].term);
        for progress in
            self.recorder.summary.accesses[first..].iter_mut().flat_map(|it| &mut it.progress)
        {
            progress.time = time;
        }
        self.recorder.copies += 1;
        Vec::new()
    }

    pub fn commit_copies(&mut self) -> Vec<Val> {
        self.state.pipeline.is_open = false;
        let times = &mut self.state.pipeline.times;
        if times.pop().is_some() {
            times[CLOCK] =
                crate::summary::scalar::ring(kp_ir::BinaryOp::Add, times[CLOCK], Term::ONE.into());
            times.insert(BATCHES, times[CLOCK]);
        }
        Vec::new()
    }

    /// Ignoring a wait, or forgetting an earlier one that went further, only makes copies last longer.
    pub fn await_thread_copies(&mut self, newest: Word) -> Vec<Val> {
        let times = &mut self.state.pipeline.times;
        let newest = newest.read(Type::I32, false).term.as_constant();
        if let Some(&time) = newest.and_then(|newest| times.get(BATCHES + newest as usize))
            && !is_no_earlier(times[DONE], time)
        {
            times[DONE] = time;
        }
        Vec::new()
    }

    /// At the barrier that was recorded last, threads learn how far the others have waited.
    pub fn publish_progress(&mut self, scope: Scope) {
        let times = &mut self.state.pipeline.times;
        let Some(&done) = times.get(DONE) else { return };
        let last = if scope == Scope::Warp { DONE_FOR_WARP } else { DONE_FOR_GROUP };
        if times[last].term != done.term {
            times[DONE_FOR_WARP..=last].fill(done);
            // A thread that exits instead has not made the waits that it is credited with.
            let strict = self.recorder.summary.barriers.last().cloned();
            self.recorder
                .summary
                .barriers
                .extend(strict.map(|it| crate::summary::Barrier { tolerates_exit: false, ..it }));
        }
        if scope == Scope::Device {
            self.recorder
                .require(Cond::FALSE, Requirement::Unreached(Construct::GridBarrierAmongCopies));
        }
    }
}
