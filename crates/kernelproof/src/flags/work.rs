//! The flags that say which part of the work to do, and with how much time and how many cores.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

/// Stands for "no limit", and is short enough to add to an `Instant`.
const FOREVER: Duration = Duration::from_secs(1 << 30);
const MAX_JOBS: usize = 1024;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Work")]
pub struct WorkFlags {
    /// Seconds for each result, or 0 for no limit [default: 30 in `verify`, 300 in `run`]
    #[arg(long, value_name = "S", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Cores to use [default: all]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Do share I (from 0) of N; `merge` joins the JSON reports
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Share>,
    /// List the launches of a launch file, and do no more
    #[arg(long, conflicts_with_all = ["entry", "verify_all_intercepted"])]
    pub list_intercepted: bool,
    /// Only this launch (from 0) of a file that has several
    #[arg(long, value_name = "N", visible_alias = "verify-intercepted")]
    pub entry: Option<usize>,
    #[arg(long, hide = true, conflicts_with = "entry")]
    verify_all_intercepted: bool,
    #[arg(long, hide = true)]
    json: bool,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = time.ok_or("expected a number of seconds")?;
    Ok(if time.is_zero() { FOREVER } else { time.min(FOREVER) })
}

impl WorkFlags {
    pub fn timeout(&self, default_seconds: u64) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(default_seconds))
    }

    pub fn jobs(&self) -> usize {
        let jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok());
        jobs.map_or(1, NonZeroUsize::get).min(MAX_JOBS)
    }

    /// A flag that was given, and that only makes sense with a launch file.
    pub fn needing_launch_file(&self) -> Option<&'static str> {
        let flags = [
            (self.json, "--json"),
            (self.list_intercepted, "--list-intercepted"),
            (self.verify_all_intercepted, "--verify-all-intercepted"),
        ];
        flags.into_iter().find_map(|(given, flag)| given.then_some(flag))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub index: usize,
    pub count: usize,
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        let share = numbers.map(|(index, count)| Self { index, count });
        share.filter(|share| share.index < share.count).ok_or("expected I/N, with I from 0 to N-1")
    }
}
