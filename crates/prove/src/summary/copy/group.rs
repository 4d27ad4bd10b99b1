//! OpenCL's asynchronous copies, which a whole group starts and waits for.

use kp_ir::{BinaryOp, Scope, Type};
use kp_report::Construct;

use super::Copies;
use crate::summary::access::Region;
use crate::summary::scalar::ring;
use crate::summary::word::{Pointer, Val, Word};
use crate::summary::{AccessKind, Requirement, Site};
use crate::term::{Cond, Interval, Level, Term};

/// One side of a copy that has been started and not waited for.
#[derive(Clone)]
pub struct PendingCopy {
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

impl Copies<'_, '_> {
    /// The operands are in the order of [`kp_ir::Op::operands`]. Returns the event.
    pub fn start_copy(&mut self, operands: &[Val], element_size: u64) -> Word {
        let (to, from) = (self.objects.pointer(operands[0]), self.objects.pointer(operands[1]));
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
        let start = self.recorder.converge(Scope::Group, agreed.into());
        let fresh =
            self.recorder.unknown("an event", Interval::new(1, i32::MAX.into()), Level::Group);
        let event = Term::ite(event.term.equals(0), fresh, event.term);
        let (element, guard) = self.recorder.any_below(count);
        let (byte, _) = self.recorder.any_below(Term::from(element_size).into());
        let [to, from] = [(to, to_stride), (from, from_stride)].map(|(pointer, stride)| {
            let pitch = ring(BinaryOp::Mul, stride, Term::from(element_size).into());
            Region {
                pointer: pointer.moved(ring(BinaryOp::Mul, element, pitch)).moved(byte),
                bytes: 1,
                guard,
            }
        });
        let values = vec![self.accesses().load_through(from.pointer, Type::I8).word().term];
        // The elements are copied in no order, so those that go to one place race.
        let collides = to_stride.term.equals(0) & count.term.at_least(2);
        if collides != Cond::FALSE {
            self.accesses().access(
                Region { guard: guard & collides, ..to },
                AccessKind::Write,
                &values,
                None,
            );
        }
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
        for (_, object) in self.objects.targets(pointer) {
            self.accesses().memory().note_write(object);
            self.accesses().memory().forget(object);
        }
    }

    /// A copy is an access in each phase in which it is pending.
    pub fn record_pending_copies(&mut self, first: usize) {
        for copy in self.state.pending_copies.clone().into_iter().skip(first) {
            self.accesses().access(copy.region, copy.kind, &copy.values, Some(&copy.start));
        }
    }

    pub fn await_copies(&mut self, count: Word, events: Pointer) -> Vec<Val> {
        const MAX_EVENTS: i128 = 64;
        let count = count.read(Type::I32, true).term;
        let mut agreed = vec![count];
        let ty = self.recorder.subject.address_type();
        for index in 0..count.as_constant().unwrap_or(0).min(MAX_EVENTS) {
            let pointer = events.moved(Term::from(index * i128::from(ty.bits() / 8)).into());
            self.accesses().access(
                Region { pointer, bytes: u64::from(ty.bits() / 8), guard: Cond::TRUE },
                AccessKind::Read,
                &[],
                None,
            );
            let event = self.accesses().load_through(pointer, ty).word().term;
            agreed.push(event);
            let done: Vec<_> =
                self.state.pending_copies.extract_if(.., |copy| copy.event == event).collect();
            for copy in done.iter().filter(|copy| copy.kind.writes()) {
                self.forget_target(copy.region.pointer);
            }
        }
        self.recorder.converge(Scope::Group, agreed);
        if count.as_constant().is_none_or(|count| count > MAX_EVENTS) {
            self.recorder
                .require(Cond::FALSE, Requirement::Unreached(Construct::VaryingEventCount));
        }
        Vec::new()
    }
}
