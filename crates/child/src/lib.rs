//! Child processes that have a time limit and never outlive us.
//!
//! Foreign code (clang, Z3, drivers) may crash or hang, so it runs behind this interface.

mod groups;
pub mod shell;

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub use groups::{is_ignored, surviving_signals};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start {program}: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("ran out of time")]
    Timeout,
    #[error("stopped unexpectedly")]
    Closed,
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// A running process with its three streams piped. Dropping it kills its process group.
pub struct Child {
    process: std::process::Child,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Child {
    /// The child also dies with the thread that calls this, so that a killed parent leaves nothing.
    pub fn spawn(command: &mut Command) -> Result<Self, Error> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        // SAFETY: `prctl` is a bare system call, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let program = command.get_program().to_string_lossy().into_owned();
        let process = groups::start(command).map_err(|cause| Error::Start { program, cause })?;
        if let Some(stdin) = &process.stdin {
            // SAFETY: the descriptor is open, and these arguments involve no memory.
            unsafe { libc::fcntl(stdin.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        }
        Ok(Self { process, stdout: Vec::new(), stderr: Vec::new() })
    }

    /// Sends `input`, and returns what the child prints up to and including `end`.
    pub fn ask(
        &mut self,
        mut input: &[u8],
        end: &[u8],
        deadline: Instant,
    ) -> Result<Vec<u8>, Error> {
        let mut searched = 0;
        loop {
            let found = self.stdout[searched..].windows(end.len()).position(|window| window == end);
            if let Some(at) = found.filter(|_| input.is_empty()) {
                return Ok(self.stdout.drain(..searched + at + end.len()).collect());
            }
            if found.is_none() {
                searched = self.stdout.len().saturating_sub(end.len());
            }
            if self.process.stdout.is_none() {
                return Err(Error::Closed);
            }
            self.exchange(&mut input, deadline)?;
        }
    }

    /// Sends `input` and the end of the stream, and waits for the child to exit.
    pub fn finish(mut self, mut input: &[u8], deadline: Instant) -> Result<Output, Error> {
        while self.process.stdout.is_some() || self.process.stderr.is_some() {
            if input.is_empty() {
                self.process.stdin = None;
            }
            self.exchange(&mut input, deadline)?;
        }
        let mut pause = Duration::from_micros(50);
        loop {
            if let Some(status) = self.process.try_wait()? {
                let (stdout, stderr) =
                    (std::mem::take(&mut self.stdout), std::mem::take(&mut self.stderr));
                return Ok(Output { status, stdout, stderr });
            }
            if Instant::now() >= deadline {
                return Err(Error::Timeout);
            }
            std::thread::sleep(pause);
            pause = (pause * 3 / 2).min(Duration::from_millis(10));
        }
    }

    /// Waits until a stream is ready, then writes and reads what it can without blocking.
    fn exchange(&mut self, input: &mut &[u8], deadline: Instant) -> Result<(), Error> {
        let watch =
            |fd: Option<RawFd>, events| libc::pollfd { fd: fd.unwrap_or(-1), events, revents: 0 };
        let stdin = self.process.stdin.as_ref().filter(|_| !input.is_empty());
        let mut streams = [
            watch(stdin.map(AsRawFd::as_raw_fd), libc::POLLOUT),
            watch(self.process.stdout.as_ref().map(AsRawFd::as_raw_fd), libc::POLLIN),
            watch(self.process.stderr.as_ref().map(AsRawFd::as_raw_fd), libc::POLLIN),
        ];
        let left = deadline.checked_duration_since(Instant::now()).ok_or(Error::Timeout)?;
        let milliseconds = i32::try_from(left.as_millis() + 1).unwrap_or(i32::MAX);
        // SAFETY: the pointer and the length describe `streams`. A failed call leaves every
        // `revents` zero, and the caller tries again.
        unsafe { libc::poll(streams.as_mut_ptr(), streams.len() as libc::nfds_t, milliseconds) };
        if let Some(stdin) = self.process.stdin.as_mut().filter(|_| streams[0].revents != 0) {
            match stdin.write(input) {
                Ok(written) => *input = &input[written..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // The child's exit status and messages say more than the broken pipe does.
                Err(_) => *input = &[],
            }
        }
        if streams[1].revents != 0 {
            read_some(&mut self.process.stdout, &mut self.stdout)?;
        }
        if streams[2].revents != 0 {
            read_some(&mut self.process.stderr, &mut self.stderr)?;
        }
        Ok(())
    }
}

/// Appends what is ready, and closes the stream at its end.
fn read_some(stream: &mut Option<impl Read>, into: &mut Vec<u8>) -> io::Result<()> {
    let mut chunk = [0; 1 << 16];
    match stream.as_mut().map(|open| open.read(&mut chunk)).transpose()? {
        Some(0) | None => *stream = None,
        Some(length) => into.extend_from_slice(&chunk[..length]),
    }
    Ok(())
}

impl Drop for Child {
    fn drop(&mut self) {
        groups::end(&self.process);
        let _ = self.process.wait();
    }
}

/// Runs `command` to its end, with `input` as its standard input.
pub fn run(command: &mut Command, input: &[u8], deadline: Instant) -> Result<Output, Error> {
    Child::spawn(command)?.finish(input, deadline)
}
