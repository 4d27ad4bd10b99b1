//! The steps and the time that one worker may spend on a pass. A step is an instruction in one lane.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use crate::Options;

/// Steps from one look at the clock to the next.
pub const STEPS_BETWEEN_CHECKS: u64 = 1 << 16;
/// A replay that has found a defect looks this much further for other kinds.
const STEPS_AFTER_FINDING: u64 = 1 << 23;

pub enum Balance {
    Exhausted,
    Left,
    /// Some is left, and enough was spent that other limits are worth a look too.
    DueForChecks,
}

pub struct Budget<'a> {
    is_interrupted: Option<&'a AtomicBool>,
    deadline: Option<Instant>,
    max_steps: u64,
    spent: u64,
    /// Time has been set aside for the pass that examines the suspects.
    is_halved: bool,
}

impl<'a> Budget<'a> {
    pub fn new(options: &Options, is_interrupted: Option<&'a AtomicBool>) -> Self {
        let max_steps = options.max_steps.unwrap_or(u64::MAX);
        Self { is_interrupted, deadline: options.deadline, max_steps, spent: 0, is_halved: false }
    }

    /// With `has_suspects`, a further pass will need half of the time that is left.
    pub fn charge(&mut self, steps: u64, has_suspects: bool) -> Balance {
        let before = self.spent;
        self.spent += steps;
        if self.spent > self.max_steps {
            return Balance::Exhausted;
        }
        if before / STEPS_BETWEEN_CHECKS == self.spent / STEPS_BETWEEN_CHECKS {
            return Balance::Left;
        }
        if self.is_interrupted.is_some_and(|it| it.load(Relaxed)) {
            return Balance::Exhausted;
        }
        if let Some(deadline) = &mut self.deadline {
            let now = Instant::now();
            if has_suspects && !std::mem::replace(&mut self.is_halved, true) {
                *deadline -= deadline.saturating_duration_since(now) / 2;
            }
            if now >= *deadline {
                return Balance::Exhausted;
            }
        }
        Balance::DueForChecks
    }

    /// A replay has its first finding.
    pub fn wind_down(&mut self) {
        self.max_steps = self.max_steps.min(2 * self.spent + STEPS_AFTER_FINDING);
    }
}
