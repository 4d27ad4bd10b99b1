//! Runs a user's program as if the user had started it.

use std::process::{Command, ExitStatus};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

/// Runs the program on our own streams. A signal that would end us goes to the program instead, so
/// that what it has launched is still reported. The terminal sends its own signals to both.
pub fn wait(command: &mut Command) -> std::io::Result<ExitStatus> {
    // Started first, so that it still inherits the signals that we were told to ignore.
    let mut child = command.spawn()?;
    let mut signals = SignalsInfo::<WithOrigin>::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP])?;
    let (pid, handle) = (Pid::from_child(&child), signals.handle());
    std::thread::spawn(move || {
        let sent = signals.forever().filter(|origin| origin.process.is_some());
        for signal in sent.filter_map(|origin| Signal::from_named_raw(origin.signal)) {
            let _ = process::kill_process(pid, signal);
        }
    });
    let status = child.wait();
    handle.close();
    status
}
