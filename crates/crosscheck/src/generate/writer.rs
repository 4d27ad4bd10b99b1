//! The text of a kernel's body as it grows, and the random choices that make it.

use std::fmt::Write;

use fastrand::Rng;
use kp_ir::Language;

/// The arrays that threads write: one in local memory, then two in global memory.
pub const ARRAYS: [&str; 3] = ["s", "a", "b"];

pub struct Writer {
    pub rng: Rng,
    pub language: Language,
    /// Threads in a group.
    pub size: u32,
    pub text: String,
    /// One choice in so many is a slip: it breaks the discipline that keeps the kernel correct.
    recklessness: Option<u8>,
    pub has_slipped: bool,
    /// No address or branch depends on what memory holds.
    pub is_finite: bool,
    /// The variables in scope, and whether each is the same for a whole group.
    pub variables: Vec<(String, bool)>,
    /// For each array that this phase writes, the index that a thread owns.
    pub owned: [Option<String>; 3],
    names: usize,
}

impl Writer {
    pub fn new(mut rng: Rng, language: Language, size: u32) -> Self {
        let variables = [("t", false), ("g", false), ("b0", true), ("size", true)];
        Self {
            recklessness: (rng.u8(..4) > 0).then(|| rng.u8(2..7)),
            rng,
            language,
            size,
            text: String::new(),
            has_slipped: false,
            is_finite: true,
            variables: variables.map(|(name, is_uniform)| (name.to_owned(), is_uniform)).into(),
            owned: [None, None, None],
            names: 0,
        }
    }

    pub fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "{line}");
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn slips(&mut self) -> bool {
        let slips = self.recklessness.is_some_and(|odds| self.rng.u8(..odds) == 0);
        self.has_slipped |= slips;
        slips
    }

    /// `right`, or at a slip one of `wrong`. An idiom has many such choices, so each slips less often.
    pub fn or_slip<T: Clone>(&mut self, right: T, wrong: &[T]) -> T {
        if self.rng.bool() && self.slips() { self.pick(wrong) } else { right }
    }

    pub fn fresh(&mut self) -> String {
        self.names += 1;
        format!("x{}", self.names)
    }
}
