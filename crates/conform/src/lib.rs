//! Does a driver tell the truth about kernel arguments, and does each compiler option do what it
//! says? Each check gives one result, and a driver that crashes or hangs fails that check alone.

pub mod arg_info;
mod failure;
pub mod options;

use std::time::{Duration, Instant};

use kp_report::{Outcome, Verdict};

/// What all checks of one driver or compiler share.
pub struct Settings<'a> {
    /// For each request to the driver.
    pub limit: Duration,
    /// If not empty, only checks whose name contains one of these run.
    pub only: &'a [String],
    /// The shell command that tests this driver, to which a failure adds its own words.
    pub command: String,
    /// Takes each result as it comes.
    pub report: &'a mut dyn FnMut(Outcome),
}

impl Settings<'_> {
    fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|part| name.contains(part))
    }

    fn conclude(&mut self, subject: &str, name: &str, verdict: Verdict, started: Instant) {
        let seconds = started.elapsed().as_secs_f64();
        (self.report)(Outcome { seconds, ..Outcome::new(subject, name, verdict) });
    }

    /// The command that runs one check again, which `flag` and `value` pick.
    fn repeat(&self, flag: &str, value: &str) -> String {
        format!("{} {flag} {}", self.command, kp_child::shell::hint(&[value.to_owned()]))
    }
}
