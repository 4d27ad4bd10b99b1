//! The child process in which a driver runs.
//!
//! Requests and replies are postcard values in COBS frames, so a zero byte ends each. A reply is a
//! `Result<T, Fault>`, where the request says what `T` is. Before it comes a receipt: the host's
//! process id in decimal, and a zero byte.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd};
use std::process::ExitCode;

use serde::{Deserialize, Serialize};

use crate::{Fault, opencl, rtc};

/// Written to standard error before each request, to set its messages apart from earlier ones.
pub(crate) const REQUEST_MARK: u8 = 0;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    OpenCl(opencl::Target, opencl::Request),
    Rtc(rtc::Target, rtc::Request),
}

/// Answers requests until standard input ends.
pub fn serve() -> ExitCode {
    match answer_requests() {
        // SAFETY: `_exit` involves no memory. It skips the drivers' exit handlers, which can hang.
        Ok(()) => unsafe { libc::_exit(0) },
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn answer_requests() -> io::Result<()> {
    let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `no_core` outlives the call. Crashes are routine here, and must not fill the disk.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &no_core) };
    // What drivers and kernels print must stay out of the replies.
    let mut replies = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    redirect_output(&io::stderr())?;
    let mut opencl = ManuallyDrop::new(opencl::Host::default());
    for frame in io::stdin().lock().split(0) {
        let request = postcard::from_bytes_cobs(&mut frame?).map_err(io::Error::other)?;
        io::stderr().write_all(&[REQUEST_MARK])?;
        replies.write_all(format!("{}\0", std::process::id()).as_bytes())?;
        let reply = match request {
            Request::OpenCl(target, request) => opencl.answer(&target, request),
            Request::Rtc(target, request) => rtc::answer(&target, request),
        };
        replies.write_all(&reply.map_err(io::Error::other)?)?;
    }
    Ok(())
}

pub(crate) type Reply = postcard::Result<Vec<u8>>;

pub(crate) fn reply<T: Serialize>(result: Result<T, Fault>) -> Reply {
    postcard::to_stdvec_cobs(&result)
}

/// Does `work`, and returns what the process wrote to its standard output meanwhile.
pub(crate) fn capture_output<T>(
    work: impl FnOnce() -> Result<T, Fault>,
) -> Result<(T, String), Fault> {
    let attempt = || {
        let mut file = tempfile::tempfile()?;
        redirect_output(&file)?;
        let result = work();
        redirect_output(&io::stderr())?;
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        io::Result::Ok(result.map(|value| (value, String::from_utf8_lossy(&bytes).into_owned())))
    };
    attempt().map_err(|error| Fault::Unavailable(format!("cannot capture output: {error}")))?
}

/// Sends standard output to `target` from now on.
fn redirect_output(target: &impl AsFd) -> io::Result<()> {
    // SAFETY: a null argument makes `fflush` flush every C stream, and `dup2` involves no memory.
    let status = unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::dup2(target.as_fd().as_raw_fd(), libc::STDOUT_FILENO)
    };
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
