//! Shows how a long job goes: on one line of a terminal, or else in a log.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use crate::output;

/// How often progress is written where there is no terminal to redraw it on.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Progress {
    /// Each piece of news is logged.
    is_verbose: bool,
    bar: ProgressBar,
    start: Instant,
    logged: Instant,
}

impl Progress {
    pub fn new(is_verbose: bool) -> Self {
        let (bar, start) = (ProgressBar::new_spinner(), Instant::now());
        Self { is_verbose, bar, start, logged: start }
    }

    pub fn show(&mut self, status: &str, is_news: bool) {
        let seconds = self.start.elapsed().as_secs_f64();
        let line = format!("{seconds:.1} s: {status}");
        let is_due = self.bar.is_hidden() && self.logged.elapsed() >= LOG_INTERVAL;
        if is_due || is_news && self.is_verbose {
            self.logged = Instant::now();
            self.bar.suspend(|| output::log(&line));
        }
        self.bar.set_message(line);
    }

    pub fn log(&self, line: &str) {
        self.bar.suspend(|| output::log(line));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
