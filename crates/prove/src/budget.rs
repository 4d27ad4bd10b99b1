//! The time and the memory that a proof may take.

use std::time::Instant;

/// Z3 and the executor get no more than this, however much there is: a question that needs more is
/// seldom answered in time.
pub const MAX_SOLVER_BYTES: u64 = 350 << 20;

#[derive(Clone, Copy)]
pub struct Budget {
    pub deadline: Instant,
    /// For the prover and its Z3 together.
    pub bytes: u64,
}

/// What has run out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    Time,
    Memory,
}

impl Budget {
    /// For the terms of one summary, and all that is made of them.
    pub fn store_bytes(self) -> u64 {
        self.bytes / 2
    }

    /// For Z3, or for the groups that the executor holds at once.
    pub fn solver_bytes(self) -> u64 {
        (self.bytes / 2).min(MAX_SOLVER_BYTES)
    }

    /// Whether Z3 would get more from a larger budget.
    pub fn limits_solver(self) -> bool {
        self.solver_bytes() < MAX_SOLVER_BYTES
    }

    pub fn is_late(self) -> bool {
        Instant::now() >= self.deadline
    }

    /// The same memory, with this fraction of the time that is left.
    #[must_use]
    pub fn share(self, numerator: u32, denominator: u32) -> Self {
        let now = Instant::now();
        let time = self.deadline.saturating_duration_since(now) / denominator * numerator;
        Self { deadline: now + time, ..self }
    }
}
