//! Barriers and collective operations: the points at which threads meet.

mod butterfly;
mod presence;
mod warp;

use kp_ir::{Collective, FENCE_GLOBAL, FENCE_IMAGE, FENCE_LOCAL, Scope, Type};
use kp_report::Construct;

use super::Requirement;
use super::access::Accesses;
use super::copy::Copies;
use super::memory::History;
use super::phase::{Phase, Point};
use super::pointer::Objects;
use super::recorder::Recorder;
use super::state::Ordered;
use super::state::State;
use super::word::{Val, Word};
use crate::term::{Cond, Level, Term};
use presence::Members;

/// Each kind of memory, with the condition that a barrier's flags name it.
pub fn fenced_by(flags: Word) -> [(Ordered, Cond); 3] {
    [(Ordered::Local, FENCE_LOCAL), (Ordered::Global, FENCE_GLOBAL), (Ordered::Image, FENCE_IMAGE)]
        .map(|(which, bit)| (which, flags.term.quotient(bit).modulo(2).at_least(1)))
}

/// What is known of the values that warp operations have returned.
#[derive(Default)]
pub struct Exchanges {
    masks: Vec<warp::KnownMask>,
    butterflies: butterfly::Butterflies,
}

/// Records where threads meet, and moves the thread on to the next phase.
pub struct Synchronisation<'w, 'a> {
    pub recorder: &'w mut Recorder<'a>,
    pub objects: &'w mut Objects<'a>,
    pub history: &'w mut History,
    pub state: &'w mut State,
    pub exchanges: &'w mut Exchanges,
}

impl<'a> Synchronisation<'_, 'a> {
    fn accesses(&mut self) -> Accesses<'_, 'a> {
        let Self { recorder, objects, history, state, .. } = self;
        Accesses { recorder, objects, history, state }
    }

    fn copies(&mut self) -> Copies<'_, 'a> {
        let Self { recorder, objects, history, state, .. } = self;
        Copies { recorder, objects, history, state }
    }

    pub fn advance(&mut self, which: Ordered, barrier: u32, cond: Cond) {
        let passed = Phase::at(Point::Barrier(barrier), &self.recorder.counters());
        let phase = &mut self.state.phases[which as usize];
        *phase = Phase::one_of([(cond, &passed), (!cond, &*phase)]);
        if cond != Cond::FALSE {
            self.accesses().memory().forget_ordered(which);
        }
    }

    pub fn run_barrier(&mut self, scope: Scope, flags: Word) -> Vec<Val> {
        let fences = fenced_by(flags);
        let barrier = self
            .recorder
            .converge(scope, fences.iter().map(|fence| fence.1.into()).collect())
            .order;
        if scope >= Scope::Group {
            fences.into_iter().for_each(|(which, cond)| self.advance(which, barrier, cond));
        }
        if scope == Scope::Device {
            self.advance(Ordered::Launch, barrier, fences[1].1);
        }
        self.copies().publish_progress(scope);
        self.copies().record_pending_copies(0);
        Vec::new()
    }

    /// Only one at which the whole group waits has a model, as a plain barrier.
    pub fn run_named_barrier(&mut self, name: Word, threads: Word, waits: bool) -> Vec<Val> {
        let [name, threads] = [name, threads].map(|word| word.read(Type::I32, false).term);
        let size = self.recorder.summary.inputs.group_threads();
        let is_whole = Cond::from(waits) & (threads.equals(0) | threads.equals(size));
        self.recorder.require(is_whole, Requirement::Unreached(Construct::PartialNamedBarrier));
        if is_whole == Cond::FALSE {
            return Vec::new();
        }
        self.recorder.converge(Scope::Group, vec![name]);
        self.run_barrier(Scope::Group, Term::from(kp_ir::FENCE_ALL).into())
    }

    /// `mask` is `None` for an operation of the whole group.
    pub fn run_collective(
        &mut self,
        op: Collective,
        mask: Option<Word>,
        operands: &[Val],
        types: &[Type],
    ) -> Vec<Val> {
        let mut args = self.recorder.counters();
        // A result is shared only by threads that all take part in one execution.
        let is_whole = match mask {
            _ if op == Collective::ActiveMask => false,
            None => {
                self.recorder.converge(Scope::Group, Vec::new());
                true
            }
            Some(mask) => {
                args.push(
                    self.recorder
                        .summary
                        .inputs
                        .linear_id()
                        .quotient(u64::from(self.recorder.subject.module.target.warp_size)),
                );
                self.meet_in_warp(mask).is_some_and(|tiles| {
                    tiles.size == self.recorder.subject.module.target.warp_size
                })
            }
        };
        if op.is_aligned() {
            let agreed =
                operands.iter().filter(|_| op == Collective::Agree).flat_map(|it| match *it {
                    Val::Pointer(pointer) => vec![pointer.object, pointer.offset.term],
                    other => vec![other.word().term],
                });
            if let Some(meeting) = self.recorder.summary.barriers.last_mut() {
                meeting.tolerates_exit = false;
                meeting.operands.extend(agreed);
            }
        }
        let shared = match op {
            _ if !is_whole => None,
            Collective::Shuffle => {
                Some([args, vec![operands[1].word().read(Type::I32, false).term]].concat())
            }
            Collective::Ballot | Collective::Reduce(_) => Some(args),
            Collective::ActiveMask
            | Collective::Agree
            | Collective::Match
            | Collective::Ldmatrix { .. }
            | Collective::Stmatrix { .. }
            | Collective::Mma(_)
            | Collective::InclusiveScan(_)
            | Collective::ExclusiveScan(_) => None,
        };
        self.recorder.summary.presumes_race_freedom |= shared.is_some() && self.recorder.steers;
        let name = "a value that threads exchange";
        let results = match shared.filter(|_| self.recorder.steers) {
            Some(args) => vec![self.recorder.function_of(name, types[0], Level::Group, &args)],
            None => self.recorder.arbitrary_results(name, types),
        };
        let (cond, within) = (self.state.path.cond, self.recorder.loops.last().copied());
        let members = Members { cond, is_exact: false, is_active_mask: false, within };
        match op {
            Collective::Ballot => {
                let vote = operands[0].cond() & self.state.path.cond;
                self.note_mask(
                    results[0],
                    vote,
                    Some(vote),
                    Members { cond: vote, is_exact: is_whole, ..members },
                );
            }
            // The lanes that run together are already together.
            Collective::ActiveMask => self.note_mask(
                results[0],
                Cond::TRUE,
                Some(Cond::FALSE),
                Members { is_exact: true, is_active_mask: true, ..members },
            ),
            Collective::Match => self.note_mask(results[0], Cond::TRUE, None, members),
            Collective::Shuffle if is_whole && mask.is_some() => {
                let source = operands[1].word().read(Type::I32, false).term;
                self.note_exchange(operands[0], source, results[0], types[0]);
            }
            Collective::Shuffle
            | Collective::Agree
            | Collective::Reduce(_)
            | Collective::Ldmatrix { .. }
            | Collective::Stmatrix { .. }
            | Collective::Mma(_)
            | Collective::InclusiveScan(_)
            | Collective::ExclusiveScan(_) => {}
        }
        results
    }
}
