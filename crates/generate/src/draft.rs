//! The text of a kernel as it grows, and the random choices that make it.

use std::fmt::Write;

use fastrand::Rng;

pub struct Draft {
    pub rng: Rng,
    pub text: String,
    names: usize,
}

impl Draft {
    pub fn new(rng: Rng) -> Self {
        Self { rng, text: String::new(), names: 0 }
    }

    pub fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "{line}");
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    /// True one time in so many.
    pub fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    /// A name that no earlier call gave.
    pub fn fresh(&mut self) -> String {
        self.names += 1;
        format!("x{}", self.names)
    }
}

pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
