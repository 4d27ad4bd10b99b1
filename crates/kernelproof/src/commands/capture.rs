//! `kernelproof capture`: runs a program, and records its OpenCL launches.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use kp_capture::{Contents, LAUNCH_FILE, Summary};
use kp_child::shell;
use kp_report::Checks;
use rustix::process::{self, Resource, Rlimit};

use crate::output::log;
use crate::program::{self, DEFAULT_CONTENTS_MIB, Recording};

/// For a launch of a CUDA or HIP program, which runs on the executor.
const LAUNCH_TIME: std::time::Duration = std::time::Duration::from_secs(3600);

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
    /// As --contents, for these kernels alone
    #[arg(long, value_name = "KERNEL,...", value_delimiter = ',')]
    contents_of: Vec<String>,
    /// The most that recorded contents may take up
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT_CONTENTS_MIB)]
    contents_limit: u32,
    /// Record the contents of no buffer
    #[arg(long, conflicts_with_all = ["contents", "contents_of"])]
    no_contents: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let contents = match (args.contents || !args.contents_of.is_empty(), args.no_contents) {
        (true, _) => Contents::All,
        (false, true) => Contents::None,
        (false, false) => Contents::Small,
    };
    let (folder, kernels, contents_mib) = (&args.output, &args.contents_of, args.contents_limit);
    let recording = Recording { folder, contents, kernels, contents_mib };
    let settings = kp_runtime::Settings {
        checks: Checks::NONE,
        semantics: Default::default(),
        timeout: LAUNCH_TIME,
        jobs: rayon::current_num_threads(),
        recorded_bytes: None,
    };
    let mut command = Command::new(&args.command[0]);
    let ended =
        program::execute(command.args(&args.command[1..]), None, settings, Some(recording))?;
    let status = ended.status.unwrap_or_default();
    for stopped in
        ended.results.iter().filter_map(|it| Some((&it.name, it.verdict.reason()?))).take(1)
    {
        log(format_args!("warning: `{}` did not run as on a GPU: {}", stopped.0, stopped.1));
    }
    log(describe(&ended.summary, &args.output.join(LAUNCH_FILE).to_string_lossy()));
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
    let Summary {
        launches,
        distinct_launches,
        skipped,
        programs_built,
        is_incomplete,
        is_capped,
        refused,
    } = summary;
    let command = shell::hint(&[shell::operand(file)]);
    let mut text = match (launches, programs_built, skipped) {
        _ if *is_incomplete => format!(
            "kernelproof: the capture is incomplete, with {launches} launches: the output folder \
             or the temporary folder (TMPDIR) had no room for all"
        ),
        (0, 0, _) => "kernelproof: no launch was captured, and no OpenCL program was built. The \
                      program may have found no OpenCL device (see `kernelproof doctor`), use CUDA \
                      or HIP without being built by `kernelproof nvcc` or `hipcc`, have its loader linked in statically, \
                      be setuid, or clear LD_PRELOAD for the process that does the work."
            .to_owned(),
        (0, ..) => "kernelproof: no launch was captured. The program built OpenCL code, but ended \
                    before it enqueued a kernel."
            .to_owned(),
        (.., 0) => format!(
            "kernelproof: captured {launches} launches, {distinct_launches} distinct; check them \
             with: kernelproof verify {command}"
        ),
        _ => format!(
            "kernelproof: captured {launches} launches, {distinct_launches} distinct, of which \
             {skipped} cannot be checked; see why with: kernelproof verify {command}"
        ),
    };
    if *refused > 0 {
        text += &format!("\nkernelproof: the driver refused {refused} of the launches");
    }
    if *is_capped {
        text += "\nkernelproof: some contents were left out; raise --contents-limit, or use --contents-of";
    }
    text
}
