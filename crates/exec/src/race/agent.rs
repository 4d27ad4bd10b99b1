//! Asynchronous agents: the units that copy and multiply while the thread that started them goes on.
//!
//! An agent has a lane number of its own, and its accesses are recorded under that number when they
//! are started. So they are unordered with everything, their own thread included, until a wait
//! tells a thread how far the agent has got.

use std::cell::Cell;

use super::knowledge::{Aspect, Knowledge};
use super::{Clocks, Kind, Realm, Record};

/// Each finishes its work in order, as far as any wait can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// The `cp.async` copies of a thread.
    Copies,
    /// The two halves of the copies in a thread's bulk groups.
    BulkReads,
    BulkWrites,
    /// The `wgmma` of a warpgroup.
    Products,
    /// The copies whose bytes count at an `mbarrier`.
    Transfers,
    /// An `mbarrier` itself. It makes no access, and its time is the number of a phase.
    Phases,
}

impl Agent {
    const ALL: [Self; 6] = [
        Self::Copies,
        Self::BulkReads,
        Self::BulkWrites,
        Self::Products,
        Self::Transfers,
        Self::Phases,
    ];
    const INDEX_BITS: u32 = 20;

    /// That of the agent of a thread, warpgroup or barrier of this index.
    pub fn lane(self, index: u32) -> u32 {
        Clocks::FIRST_AGENT + ((self as u32) << Self::INDEX_BITS) + index
    }

    /// The inverse.
    pub fn of(lane: u32) -> Option<(Self, u32)> {
        let number = lane.checked_sub(Clocks::FIRST_AGENT)?;
        let agent = Self::ALL.get((number >> Self::INDEX_BITS) as usize)?;
        Some((*agent, number % (1 << Self::INDEX_BITS)))
    }
}

/// Something that a thread or an agent has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The group's place in the order of the run.
    pub group: u32,
    pub lane: u32,
    pub time: u64,
}

impl Record {
    pub fn moment(&self) -> Moment {
        Moment { group: self.group, lane: self.lane, time: self.time }
    }

    /// How much must be known of this access, which was of that kind, for it to be over.
    pub fn needs(&self, kind: Kind) -> Aspect {
        match Agent::of(self.lane) {
            Some(_) => Aspect::Order,
            None if kind.writes() => Aspect::All,
            None => Aspect::Reads,
        }
    }
}

/// What a bulk copy or a `wgmma` comes after. These work through the *async proxy*, which sees a
/// thread's write only after a proxy fence ("Async proxy"). A thread's read needs no such fence:
/// NVIDIA's own pipelines release a stage without one.
pub struct Start<'k> {
    /// The past of each warp or thread that has a part in starting it.
    pasts: &'k [Knowledge],
    /// Neighbouring words mostly ask the same question.
    last: Cell<Option<(Moment, Aspect, bool)>>,
}

impl<'k> Start<'k> {
    pub fn new(pasts: &'k [Knowledge]) -> Self {
        Self { pasts, last: Cell::new(None) }
    }

    pub fn follows(&self, earlier: &Record, kind: Kind, realm: Realm) -> bool {
        let aspect = match (earlier.needs(kind), realm) {
            (Aspect::All, Realm::Local) => Aspect::SharedProxy,
            (Aspect::All, Realm::Global | Realm::Image) => Aspect::GlobalProxy,
            (aspect, _) => aspect,
        };
        self.knows(earlier.moment(), aspect)
    }

    pub fn knows(&self, moment: Moment, aspect: Aspect) -> bool {
        if let Some((.., answer)) = self.last.get().filter(|it| (it.0, it.1) == (moment, aspect)) {
            return answer;
        }
        let answer = self.pasts.iter().all(|past| past.covers(moment, aspect));
        self.last.set(Some((moment, aspect, answer)));
        answer
    }
}
