//! The process groups of the living children, which a signal that ends us ends too.
//!
//! A child has a group of its own, so the terminal's Ctrl-C does not reach it. It dies with us, but
//! what it has started, such as the commands of a script, would live on.

use std::collections::BTreeSet;
use std::io;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, c_int};
use signal_hook::iterator::Signals;

static GROUPS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
/// Held from a child's start until its group is listed, so that a signal misses none.
static STARTING: RwLock<()> = RwLock::new(());
static SURVIVES: AtomicBool = AtomicBool::new(false);

fn groups() -> MutexGuard<'static, BTreeSet<u32>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start_watching() {
    static WATCH: Once = Once::new();
    // If there is no thread to spare, the children themselves still die with us.
    WATCH.call_once(|| drop(watch()));
}

/// Runs `body`, which answers the signals that would end us by itself.
pub fn surviving_signals<T>(body: impl FnOnce() -> T) -> T {
    SURVIVES.store(true, SeqCst);
    start_watching();
    let result = body();
    SURVIVES.store(false, SeqCst);
    result
}

/// Starts `command`, which must lead a group.
pub fn start(command: &mut Command) -> io::Result<Child> {
    start_watching();
    let _starting = STARTING.read();
    let child = command.spawn()?;
    groups().insert(child.id());
    Ok(child)
}

/// Kills the group of a child that [`start`] gave.
pub fn end(child: &Child) {
    groups().remove(&child.id());
    kill(child.id());
}

fn kill(group: u32) {
    // SAFETY: `kill` involves no memory. The group is a child's own, and its number is not reused
    // while any member lives.
    unsafe { libc::kill(-(group as libc::pid_t), libc::SIGKILL) };
}

fn watch() -> io::Result<()> {
    let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&s| !is_ignored(s));
    // The signals are caught only once a thread is there to act on them.
    let mut signals = Signals::new([0; 0])?;
    let handle = signals.handle();
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever().filter(|_| !SURVIVES.load(SeqCst)) {
            // The locks are kept, so that no thread goes on to take a child's death for a result.
            let (_starting, groups) = (STARTING.write(), groups());
            groups.iter().copied().for_each(kill);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    fatal.into_iter().try_for_each(|signal| handle.add_signal(signal))
}

/// Whether we were started with this signal ignored, as under `nohup`.
pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: `sigaction` is plain data, and with no new action the call only writes the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
