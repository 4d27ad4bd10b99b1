//! `kernelproof capture`: runs a program, and records its OpenCL launches.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Context;
use kp_capture::{Contents, LAUNCH_FILE, Session, Summary};
use kp_child::shell;
use rustix::process::{self, Resource, Rlimit};

use crate::foreground::wait;
use crate::output::log;

#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof capture -o out -- ./app && \
                         kernelproof verify out/launches.json")]
pub struct Args {
    /// The folder for launches.json and the sources
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Record what every buffer and image holds at each launch, so that `run` can repeat it
    /// [default: small buffers only]
    #[arg(long, visible_alias = "buffers")]
    contents: bool,
    /// Record the contents of no buffer
    #[arg(long, conflicts_with = "contents")]
    no_contents: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cannot_record = || format!("cannot record into {}", args.output.display());
    let session = Session::start(&args.output, kp_cache::user_folder().as_deref());
    let session = session.with_context(cannot_record)?;
    let mut command = Command::new(&args.command[0]);
    let contents = match (args.contents, args.no_contents) {
        (true, _) => Contents::All,
        (false, true) => Contents::None,
        (false, false) => Contents::Small,
    };
    session.attach(command.args(&args.command[1..]), contents);
    let status =
        wait(&mut command).with_context(|| format!("cannot run {}", args.command[0].display()))?;
    let summary = session.finish().with_context(cannot_record)?;
    log(describe(&summary, &args.output.join(LAUNCH_FILE).to_string_lossy()));
    if let Some(signal) = status.signal() {
        // End as the program did, but leave its core file alone.
        process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    Ok(ExitCode::from(
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    ))
}

fn describe(summary: &Summary, file: &str) -> String {
    let Summary { launches, distinct_launches, skipped, programs_built, is_incomplete } = summary;
    let command = shell::hint(&[shell::operand(file)]);
    match (launches, programs_built, skipped) {
        _ if *is_incomplete => format!(
            "kernelproof: the capture is incomplete, with {launches} launches: the output folder \
             or the temporary folder (TMPDIR) had no room for all"
        ),
        (0, 0, _) => "kernelproof: no launch was captured, and no OpenCL program was built. The \
                      program may have found no OpenCL device (see `kernelproof doctor`), use CUDA \
                      or HIP (verify those sources directly), have its loader linked in statically, \
                      be setuid, or clear LD_PRELOAD for the process that does the work."
            .to_owned(),
        (0, ..) => "kernelproof: no launch was captured. The program built OpenCL code, but ended \
                    before it enqueued a kernel, or the driver refused each launch."
            .to_owned(),
        (.., 0) => format!(
            "kernelproof: captured {launches} launches, {distinct_launches} distinct; check them \
             with: kernelproof verify {command}"
        ),
        _ => format!(
            "kernelproof: captured {launches} launches, {distinct_launches} distinct, of which \
             {skipped} cannot be checked; see why with: kernelproof verify {command}"
        ),
    }
}
