//! What makes two failures the same bug: how they end, and what the driver says.

use std::sync::LazyLock;

use kp_driver::{Failure, Fault};
use regex_lite::Regex;

/// The line of a message that names the trouble.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)assert|error|panic|fatal|abort|unreachable|fail|cannot|unsupported|invalid")
});
/// Lines that come and go with the kernel's warnings.
static NOISE: LazyLock<Regex> = LazyLock::new(|| pattern(r"warning|note:|generated\.$|^\s*$"));
/// What differs between two runs or two candidates: a place in the kernel, an address, a
/// temporary file, a register, a process id.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\S*(\.cl|<[a-z ]+>|input|source)\S*[:(]\d+\S*|^\d+:\d+:|(line|column) \d+",
        r"|0x[0-9a-fA-F]+|/tmp/\S+|%[\w.]+|\bt\d+\b|==\d+==|(pid|thread|process) \d+",
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Signature {
    /// The stage and the signal or status.
    ending: String,
    /// `None` if it is not the same from run to run.
    message: Option<String>,
}

/// The line of a driver's output that says most.
pub fn key_line(output: &str) -> Option<&str> {
    let lines = || output.lines().map(str::trim).filter(|line| !NOISE.is_match(line));
    // What is left without a complaint may be source that a warning quotes.
    let last = || lines().next_back().filter(|_| !output.contains("warning"));
    lines().find(|line| COMPLAINT.is_match(line)).or_else(last)
}

impl Signature {
    pub fn of(failure: &Failure) -> Self {
        let ending = match failure {
            Failure::Fault(Fault::Hung(_), stage) => stage.to_string(),
            other => other.to_string(),
        };
        Self::new(ending, failure.message())
    }

    /// Whether the driver said something that tells this failure from others.
    pub fn has_message(&self) -> bool {
        self.message.as_ref().is_some_and(|message| !message.is_empty())
    }

    fn new(ending: String, output: &str) -> Self {
        let line = key_line(output).unwrap_or_default();
        Self { ending, message: Some(INCIDENTAL.replace_all(line, "_").into_owned()) }
    }

    /// What this has in common with another showing of the same bug.
    pub fn and(self, other: &Self) -> Self {
        let varies = self.ending == other.ending && self.message != other.message;
        Self { message: self.message.filter(|_| !varies), ..self }
    }

    pub fn admits(&self, seen: &Self) -> bool {
        self.ending == seen.ending && (self.message.is_none() || self.message == seen.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(first: &str, second: &str) -> bool {
        Signature::new("abort".into(), first).admits(&Signature::new("abort".into(), second))
    }

    #[test]
    fn places_and_addresses_do_not_tell_bugs_apart() {
        assert!(is_same(
            "input.cl:90:7: error: no register",
            "2 warnings generated.\ninput.cl:3:1: error: no register"
        ));
        assert!(is_same("Cannot select: 0x55d0: t12 = fadd", "Cannot select: 0x7f00: t7 = fadd"));
        assert!(is_same("", "input.cl:1:1: warning: odd\n  int a = b;\n  ^"));
    }

    #[test]
    fn other_words_and_numbers_do() {
        assert!(!is_same("lower.c:10: Assertion `a' failed", "lower.c:99: Assertion `a' failed"));
        assert!(!is_same("internal error 17", "internal error 18"));
        assert!(!is_same("out of registers", ""));
    }
}
