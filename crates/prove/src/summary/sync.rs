//! Barriers, collective operations and asynchronous copies.

use kp_ir::{BinaryOp, Collective, FENCE_GLOBAL, FENCE_IMAGE, FENCE_LOCAL, Scope, Type};

use super::effects::Region;
use super::object::ObjectId;
use super::phase::{Phase, Point};
use super::scalar::ring;
use super::state::Ordered;
use super::walk::Walker;
use super::word::{Pointer, Val, Word};
use super::{AccessKind, Barrier, ClaimKind, Site};
use crate::term::{Cond, Interval, Level, Term, Uses};

/// One side of a copy that has been started and not waited for.
#[derive(Clone)]
pub(super) struct PendingCopy {
    start: Site,
    event: Term,
    region: Region,
    kind: AccessKind,
    values: Vec<Term>,
}

impl PendingCopy {
    pub fn key(&self) -> (u32, bool) {
        (self.start.order, self.kind.writes())
    }
}

impl Walker<'_> {
    fn converge(&mut self, scope: Scope, operands: Vec<Term>) -> Site {
        let site = self.site();
        self.summary.barriers.push(Barrier {
            site: site.clone(),
            scope,
            operands,
            tolerates_exit: true,
        });
        site
    }

    fn advance(&mut self, which: Ordered, barrier: u32, cond: Cond) {
        let passed = Phase::at(Point::Barrier(barrier), &self.counters());
        let phase = &mut self.state.phases[which as usize];
        *phase = Phase::one_of([(cond, &passed), (!cond, &*phase)]);
        if cond != Cond::FALSE {
            self.forget_ordered(which);
        }
    }

    /// What other threads wrote before a barrier is visible after it.
    pub(super) fn forget_ordered(&mut self, which: Ordered) {
        self.memory.note_barrier(self.summary.objects.len());
        let mut written: Vec<ObjectId> = self.memory.written.iter().copied().collect();
        written.retain(|&object| {
            matches!(which, Ordered::Warp | Ordered::Launch) || self.ordering_of(object) == which
        });
        written.sort_unstable();
        written.into_iter().for_each(|object| self.forget(object));
    }

    pub(super) fn run_barrier(&mut self, scope: Scope, flags: Word) -> Vec<Val> {
        let fences = [
            (Ordered::Local, FENCE_LOCAL),
            (Ordered::Global, FENCE_GLOBAL),
            (Ordered::Image, FENCE_IMAGE),
        ];
        let fences =
            fences.map(|(which, bit)| (which, flags.term.quotient(bit).modulo(2).at_least(1)));
        let barrier =
            self.converge(scope, fences.iter().map(|fence| fence.1.into()).collect()).order;
        if scope >= Scope::Group {
            fences.into_iter().for_each(|(which, cond)| self.advance(which, barrier, cond));
        }
        if scope == Scope::Device {
            self.advance(Ordered::Launch, barrier, fences[1].1);
        }
        self.record_pending_copies(0);
        Vec::new()
    }

    fn wait_for_warp(&mut self) -> Site {
        let site = self.site();
        if self.probing == 0 {
            self.summary.warp_waits.push(site.clone());
        }
        site
    }

    fn is_full_mask(&self, mask: Word) -> bool {
        let lanes = 1i128 << self.subject.module.warp_size;
        mask.term.modulo(lanes).as_constant() == Some(lanes - 1)
    }

    /// Ignoring a barrier only loses order, so one with a partial mask is ignored.
    pub(super) fn run_warp_barrier(&mut self, mask: Word) -> Vec<Val> {
        let site = self.wait_for_warp();
        if self.strategy.use_warp_barriers && self.is_full_mask(mask) {
            self.advance(Ordered::Warp, site.order, Cond::TRUE);
            // What a lane wrote before it exited is not ordered.
            self.summary.barriers.push(Barrier {
                site,
                scope: Scope::Warp,
                operands: Vec::new(),
                tolerates_exit: false,
            });
        }
        Vec::new()
    }

    pub(super) fn run_collective(
        &mut self,
        op: Collective,
        mask: Option<Word>,
        operands: &[Val],
        ty: Type,
    ) -> Val {
        let mut args = self.counters();
        if mask.is_some() && op != Collective::ActiveMask {
            self.wait_for_warp();
        }
        match mask {
            None => _ = self.converge(Scope::Group, Vec::new()),
            // The result is the same for a warp only if all its lanes take part in one execution.
            Some(mask)
                if self.is_full_mask(mask) && self.strategy.use_warp_barriers && self.steers =>
            {
                self.converge(Scope::Warp, Vec::new());
                args.push(
                    self.summary
                        .inputs
                        .linear_id()
                        .quotient(u64::from(self.subject.module.warp_size)),
                );
            }
            Some(_) => return self.arbitrary("a warp operation", ty, Level::Thread),
        }
        self.summary.presumes_race_freedom = true;
        match op {
            Collective::Shuffle => {
                let source = operands[1].word().read(Type::I32, false).term;
                if source.uses().any(Uses::THREAD) && mask.is_none() {
                    return self.arbitrary("a shuffle", ty, Level::Thread);
                }
                args.push(source);
                self.function_of("a shuffle", ty, Level::Group, &args)
            }
            Collective::Ballot | Collective::Reduce(_) => {
                self.function_of("a reduction", ty, Level::Group, &args)
            }
            Collective::ActiveMask
            | Collective::InclusiveScan(_)
            | Collective::ExclusiveScan(_) => self.arbitrary("a scan", ty, Level::Thread),
        }
    }

    /// The operands are in the order of [`kp_ir::Op::operands`]. Returns the event.
    pub(super) fn start_copy(&mut self, operands: &[Val], element_size: u64) -> Word {
        let (to, from) = (self.pointer(operands[0]), self.pointer(operands[1]));
        let [count, to_stride, from_stride, event] =
            [2, 3, 4, 5].map(|index| operands[index].word().read(Type::I64, false));
        let agreed = [
            to.object,
            to.offset.term,
            from.object,
            from.offset.term,
            count.term,
            to_stride.term,
            from_stride.term,
            event.term,
        ];
        let start = self.converge(Scope::Group, agreed.into());
        let fresh = self.unknown("an event", Interval::new(1, i32::MAX.into()), Level::Group);
        let event = Term::ite(event.term.equals(0), fresh, event.term);
        let (element, guard) = self.any_below(count);
        let (byte, _) = self.any_below(Term::from(element_size).into());
        let [to, from] = [(to, to_stride), (from, from_stride)].map(|(pointer, stride)| {
            let pitch = ring(BinaryOp::Mul, stride, Term::from(element_size).into());
            Region {
                pointer: pointer.moved(ring(BinaryOp::Mul, element, pitch)).moved(byte),
                bytes: 1,
                guard,
            }
        });
        let values = vec![self.load_through(from.pointer, Type::I8).word().term];
        let earlier = self.state.pending_copies.len();
        self.state.pending_copies.extend([
            PendingCopy {
                start: start.clone(),
                event,
                region: from,
                kind: AccessKind::Read,
                values: Vec::new(),
            },
            PendingCopy { start, event, region: to, kind: AccessKind::Write, values },
        ]);
        self.record_pending_copies(earlier);
        self.forget_target(to.pointer);
        event.into()
    }

    fn forget_target(&mut self, pointer: Pointer) {
        for (_, object) in self.targets(pointer) {
            self.note_write(object);
            self.forget(object);
        }
    }

    /// A copy is an access in each phase in which it is pending.
    fn record_pending_copies(&mut self, first: usize) {
        for copy in self.state.pending_copies.clone().into_iter().skip(first) {
            self.access(copy.region, copy.kind, &copy.values, Some(&copy.start));
        }
    }

    pub(super) fn await_copies(&mut self, count: Word, events: Pointer) -> Vec<Val> {
        const MAX_EVENTS: i128 = 64;
        let count = count.read(Type::I32, true).term;
        self.converge(Scope::Group, vec![count]);
        let ty = self.address_type();
        for index in 0..count.as_constant().unwrap_or(0).min(MAX_EVENTS) {
            let pointer = events.moved(Term::from(index * i128::from(ty.bits() / 8)).into());
            self.access(
                Region { pointer, bytes: u64::from(ty.bits() / 8), guard: Cond::TRUE },
                AccessKind::Read,
                &[],
                None,
            );
            let event = self.load_through(pointer, ty).word().term;
            let done: Vec<_> =
                self.state.pending_copies.extract_if(.., |copy| copy.event == event).collect();
            for copy in done.iter().filter(|copy| copy.kind.writes()) {
                self.forget_target(copy.region.pointer);
            }
        }
        if count.as_constant().is_none_or(|count| count > MAX_EVENTS) {
            self.claim(
                Cond::FALSE,
                ClaimKind::Unmodelled("waiting for a varying number of events".into()),
            );
        }
        Vec::new()
    }
}
