//! The state of an `mbarrier`: its counts, and what each phase passes from arrivals to waits.
//!
//! A wait names a phase only by its parity, and an arrival counts for whichever phase is current. One
//! run therefore speaks for every schedule only if two things hold, and both are checked here:
//!
//! - An arrival or a wait happens after the completion of the phase before its own.
//! - A wait happens before the completion of the phase after its own.
//!
//! If so, then by induction on happens-before every schedule matches arrivals and waits alike.

use std::collections::VecDeque;

use super::agent::{Agent, Moment};
use super::knowledge::{Aspect, Knowledge};
use crate::code::Pc;

/// The most that a count may be, in either direction ("Contents of the mbarrier object").
const MAX_COUNT: i64 = (1 << 20) - 1;
/// How many complete phases are remembered.
const KEPT_PHASES: usize = 4;

/// Steps of the lanes of one warp that were taken together, or one step of an agent.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// Its lane is the first of the warp, or the agent's.
    pub first: Moment,
    /// A bit for each lane from there.
    pub lanes: u32,
    pub pc: Pc,
}

impl Event {
    /// It is enough to know of one lane, since the others are taken not to lag by a whole phase.
    pub fn is_in(&self, past: &Knowledge) -> bool {
        let lanes = (0..32).filter(|bit| self.lanes >> bit & 1 != 0);
        lanes
            .map(|bit| Moment { lane: self.first.lane + bit, ..self.first })
            .any(|moment| past.covers(moment, Aspect::Order))
    }
}

#[derive(Default)]
struct Phase {
    /// All that its arrivals, and those of earlier phases, have released.
    released: Knowledge,
    arrivals: Vec<Event>,
    waits: Vec<Event>,
}

pub struct Mbarrier {
    /// Stands for the barrier in a [`Knowledge`], with the time of its first phase.
    agent: Moment,
    pub init: Event,
    pub expected: i64,
    pub pending: i64,
    pub bytes: i64,
    /// The number of the current phase, which is how many are complete.
    pub phase: u64,
    current: Phase,
    /// Newest first.
    complete: VecDeque<Phase>,
}

/// Why an operation's outcome is not the only one possible.
pub enum Doubt {
    /// The operation at this step may meet another phase.
    Schedule(Pc),
    Count,
}

/// What arrives, all at once.
pub struct Arrival<'k> {
    pub count: i64,
    pub bytes: i64,
    pub drops: bool,
    pub released: &'k Knowledge,
    pub events: &'k [Event],
}

impl Mbarrier {
    /// `group` and `index` tell it from all other barriers.
    pub fn new(group: u32, index: u32, count: i64, init: Event) -> Result<Self, Doubt> {
        let barrier = Self {
            agent: Moment { group, lane: Agent::Phases.lane(index), time: 0 },
            init,
            expected: count,
            pending: count,
            bytes: 0,
            phase: 0,
            current: Phase::default(),
            complete: VecDeque::new(),
        };
        (1..=MAX_COUNT).contains(&count).then_some(barrier).ok_or(Doubt::Count)
    }

    /// The phase whose completion made `count` of them complete.
    fn phase_ending(&self, count: u64) -> Option<&Phase> {
        self.complete.get((self.phase - count) as usize).filter(|_| count > 0)
    }

    /// Whether `count` phases are complete in every schedule, for a thread that has this past.
    pub fn has_completed(&self, count: u64, past: &Knowledge) -> bool {
        count == 0
            || past.covers(Moment { time: count - 1, ..self.agent }, Aspect::Order)
            || self
                .phase_ending(count)
                .is_some_and(|it| it.arrivals.iter().all(|it| it.is_in(past)))
    }

    /// The arrival takes effect even if there is a doubt.
    pub fn arrive(&mut self, arrival: &Arrival) -> Result<(), Doubt> {
        self.current.released = self.current.released.join(arrival.released);
        self.current.arrivals.extend(arrival.events);
        self.pending -= arrival.count;
        self.bytes += arrival.bytes;
        self.expected -= if arrival.drops { arrival.count } else { 0 };
        if self.pending < 0 || self.bytes.abs() > MAX_COUNT {
            return Err(Doubt::Count);
        }
        if (self.pending, self.bytes) == (0, 0) { self.complete_phase() } else { Ok(()) }
    }

    fn complete_phase(&mut self) -> Result<(), Doubt> {
        (self.phase, self.pending) = (self.phase + 1, self.expected);
        let Moment { group, lane, .. } = self.agent;
        let itself = Knowledge::of(group, 0, [lane].into_iter(), self.phase);
        let released = self.current.released.join(&itself);
        let arrivals = std::mem::take(&mut self.current.arrivals);
        let mut waits = self.complete.front().map_or(&self.current.waits, |it| &it.waits).iter();
        let overtaken = waits.find(|wait| !wait.is_in(&released)).map(|wait| wait.pc);
        self.complete.push_front(Phase { released, arrivals, waits: Vec::new() });
        self.complete.truncate(KEPT_PHASES);
        overtaken.map_or(Ok(()), |pc| Err(Doubt::Schedule(pc)))
    }

    /// A new barrier counts as if a phase of parity 1 had just completed.
    pub fn passes(&self, parity: u64) -> bool {
        self.phase % 2 != parity
    }

    /// For a wait that passes now: the fewest complete phases with which it could have passed.
    pub fn earliest(&self, past: &Knowledge) -> u64 {
        let mut count = self.phase;
        while count >= 2 && !self.has_completed(count - 1, past) {
            count -= 2;
        }
        count
    }

    /// What a wait acquires that passes with `count` phases complete.
    pub fn released(&self, count: u64) -> Knowledge {
        self.phase_ending(count).map(|it| it.released.clone()).unwrap_or_default()
    }

    /// Each earlier use happens before one of these, or else was a doubt.
    pub fn latest_uses(&self) -> impl Iterator<Item = Event> {
        let phases = self.complete.front().into_iter().chain([&self.current]);
        phases.flat_map(|it| it.arrivals.iter().chain(&it.waits)).copied()
    }

    pub fn note_waits(&mut self, waits: &[Event]) {
        self.complete.front_mut().unwrap_or(&mut self.current).waits.extend(waits);
    }

    /// The number of the first phase that is known to release `moment`, and an arrival there.
    pub fn first_release_of(&self, moment: Moment, aspect: Aspect) -> Option<(u64, Event)> {
        let numbers = (0..=self.phase).rev();
        let phases = numbers.zip([&self.current].into_iter().chain(&self.complete));
        let (number, phase) = phases.filter(|it| it.1.released.covers(moment, aspect)).last()?;
        let mut arrivals = phase.arrivals.iter();
        let own = arrivals.clone().find(|it| it.first.time >= moment.time);
        Some((number, *own.or(arrivals.next())?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(lane: u32, time: u64) -> Event {
        Event { first: Moment { group: 0, lane, time }, lanes: 1, pc: 0 }
    }

    #[test]
    fn a_phase_completes_with_its_last_arrival_or_byte_in_any_order() {
        let mut rng = fastrand::Rng::with_seed(19);
        for _ in 0..200 {
            let (count, copies) = (rng.i64(1..6), rng.i64(0..4));
            let mut steps = vec![(1, 16 * copies)];
            steps.extend((1..count).map(|_| (1, 0)).chain((0..copies).map(|_| (0, -16))));
            rng.shuffle(&mut steps);
            let Ok(mut barrier) = Mbarrier::new(0, 0, count, event(0, 0)) else { panic!() };
            for (lane, &(count, bytes)) in (0..).zip(&steps) {
                assert!(barrier.passes(1) && !barrier.passes(0));
                let released = &Knowledge::of(0, 0, [lane].into_iter(), 2);
                let arrival =
                    Arrival { count, bytes, drops: false, released, events: &[event(lane, 1)] };
                assert!(barrier.arrive(&arrival).is_ok());
            }
            assert!(barrier.passes(0) && barrier.pending == count);
            let released = barrier.released(1);
            assert!((0..steps.len() as u32).all(|lane| event(lane, 1).is_in(&released)));
            assert!(barrier.has_completed(1, &released));
            assert!(!barrier.has_completed(1, &Knowledge::default()));
        }
    }
}
