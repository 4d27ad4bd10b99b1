//! Finds data races, in two stages.
//!
//! The [`Screen`] keeps eight bytes for each cell of a written object and knows only barriers. It
//! never misses a race, but it suspects some cells that have none. If it suspects any, the launch
//! runs again with a [`History`] of just those cells, which knows every rule and can describe both
//! accesses. Neither depends on the order in which lanes or groups happen to run.

mod agent;
mod chain;
mod clock;
mod history;
mod knowledge;
mod phases;
mod screen;
mod sequence;

use kp_ir::Scope;

pub use agent::{Agent, Moment, Start};
pub use chain::{AtomicAccess, Channel, Link, channels};
pub use clock::{Clocks, Lane as Past};
pub use history::{After, Collision, History, Record, Visit};
pub use knowledge::{Aspect, Knowledge};
pub use phases::{Arrival, Doubt, Event, Mbarrier};
pub use screen::{Screen, Stamps, Suspects};
pub use sequence::Sequences;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    Atomic { scope: Scope, writes: bool },
}

impl Kind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Atomic { writes: true, .. })
    }
}

/// The kinds of memory that a barrier can order separately, in the order of the `FENCE_*` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Realm {
    Local,
    Global,
    Image,
}

impl Realm {
    pub const ALL: [Self; 3] = [Self::Local, Self::Global, Self::Image];

    pub fn fence_flag(self) -> u64 {
        match self {
            Self::Local => kp_ir::FENCE_LOCAL,
            Self::Global => kp_ir::FENCE_GLOBAL,
            Self::Image => kp_ir::FENCE_IMAGE,
        }
    }
}
