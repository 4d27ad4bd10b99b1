//! Runs one command, and takes its time.

use std::process::Command;
use std::time::{Duration, Instant};

/// The product has its own time limit; this one only catches a hang.
const HANG: Duration = Duration::from_secs(900);

#[derive(Clone, Copy)]
pub struct Times {
    pub wall: f64,
    /// Of all children that ended meanwhile, so it is exact only with one job.
    pub cpu: f64,
}

pub fn run(command: &mut Command) -> anyhow::Result<(kp_child::Output, Times)> {
    let (start, before) = (Instant::now(), cpu_seconds());
    let output = kp_child::run(command, &[], start + HANG)?;
    Ok((output, Times { wall: start.elapsed().as_secs_f64(), cpu: cpu_seconds() - before }))
}

fn children() -> libc::rusage {
    // SAFETY: `rusage` holds only integers, and the call writes within it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    }
}

fn cpu_seconds() -> f64 {
    let usage = children();
    [usage.ru_utime, usage.ru_stime].iter().map(|t| t.tv_sec as f64 + t.tv_usec as f64 / 1e6).sum()
}

/// The resident size of the largest process so far.
pub fn peak_mebibytes() -> f64 {
    children().ru_maxrss as f64 / 1024.0
}
