//! Runs a user's program as if the user had started it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

const ENDING: [i32; 4] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP];

/// Runs the program on our own streams, and then `finish`.
///
/// A signal that would end us goes to the program instead, so that what it has launched is still
/// reported. The terminal sends its own signals to both. `interrupt` is set if one ends the program, or
/// comes after its end.
pub fn wait<T>(
    command: &mut Command,
    interrupt: Arc<AtomicBool>,
    finish: impl FnOnce() -> io::Result<T>,
) -> io::Result<(ExitStatus, T)> {
    kp_child::surviving_signals(|| {
        // Started first, so that it still inherits the signals that we were told to ignore.
        let mut child = command.spawn()?;
        let mut signals = SignalsInfo::<WithOrigin>::new(ENDING)?;
        let (pid, handle, has_ended) =
            (Pid::from_child(&child), signals.handle(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for origin in signals.forever() {
                    match Signal::from_named_raw(origin.signal).filter(|_| origin.process.is_some())
                    {
                        _ if has_ended.load(SeqCst) => interrupt.store(true, SeqCst),
                        Some(signal) => _ = process::kill_process(pid, signal),
                        None => {}
                    }
                }
            });
            let result = child.wait().and_then(|status| {
                has_ended.store(true, SeqCst);
                let is_stopped =
                    status.signal().is_some_and(|it| it == SIGKILL || ENDING.contains(&it));
                interrupt.fetch_or(is_stopped, SeqCst);
                Ok((status, finish()?))
            });
            handle.close();
            result
        })
    })
}
