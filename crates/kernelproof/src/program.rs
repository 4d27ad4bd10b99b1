//! Runs a user's program: builds it if its sources are given, serves its calls of the runtime, and
//! records its launches.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, ensure};
use kp_capture::{Contents, Summary};
use kp_front::Toolchain;
use kp_ir::Language;
use kp_native::{Builder, Part};
use kp_report::{Outcome, Verdict};
use kp_runtime::embedded::Built;
use kp_runtime::{Observed, Served, Session, Settings};

use crate::foreground;
use crate::input::InputFlags;

const NO_LAUNCH: &str = "the program launched no kernel on the executor; a CUDA or HIP program must be built \
                         from its sources, by `kernelproof run`, `kernelproof nvcc` or `kernelproof hipcc`";
/// The most bytes of a buffer whose contents are recorded by default.
const SMALL_BYTES: u64 = 4096;
pub const DEFAULT_CONTENTS_MIB: u32 = 1024;

#[derive(clap::Args)]
pub struct ProgramFlags {
    /// Write a program's report to this file [default: standard error]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub report: Option<PathBuf>,
    /// The arguments of the program whose sources are given; with no sources, a program and its arguments
    #[arg(id = "program", value_name = "ARGS")]
    pub words: Vec<OsString>,
}

/// Where launches are recorded, and with what.
pub struct Recording<'r> {
    pub folder: &'r Path,
    pub contents: Contents,
    /// Those whose contents are recorded. Empty for all.
    pub kernels: &'r [String],
    pub contents_mib: u32,
}

#[derive(Default)]
pub struct Ended {
    /// `None` if it could not be built.
    pub status: Option<ExitStatus>,
    pub results: Vec<Outcome>,
    pub summary: Summary,
    /// The CUDA and HIP kernels that were launched, each with its source and target.
    pub launched: HashSet<(Built, kp_ir::Arch, String)>,
    pub triton: Observed,
}

/// Whether the files are a program's sources, and not kernels with a launch.
pub fn is_program(input: &InputFlags) -> bool {
    let has_device_code = |path: &Path| {
        kp_native::has_device_code(path)
            || input.compile.language().is_some_and(|it| it != Language::OpenCl)
    };
    input.launch.launches() == [kp_launch::Launch::default()]
        && input.files.iter().all(|it| kp_native::is_source(it))
        && (input.files.is_empty() || input.files.iter().any(|it| has_device_code(it)))
}

fn parts(input: &InputFlags) -> Vec<Part> {
    let named = input.compile.language();
    let language = named
        .or(input.files.iter().find_map(|it| kp_formats::language_of(it)))
        .unwrap_or(Language::Cuda);
    let each = input.files.iter().map(|path| {
        let (path, flags) = (path.clone(), Vec::new());
        let program = kp_formats::Program { path, text: None, language, flags, arch: None };
        let kp_compile::Unit { mut source, archs } = input.compile.unit(&program, &[]);
        source.arch = archs.last().copied().unwrap_or(source.arch);
        let has_device_code = named.is_some() || kp_native::has_device_code(&source.path);
        Part {
            source,
            has_device_code,
            is_relocatable: input.files.len() > 1,
            host_flags: Vec::new(),
        }
    });
    each.collect()
}

impl ProgramFlags {
    /// `--` also ends the flags before the names of files, which may start with a dash. `takes_sources` if the
    /// command builds a program from its sources.
    pub fn give_back_files(&mut self, input: &mut InputFlags, takes_sources: bool) {
        let is_input = |word: &OsString| {
            let path = Path::new(word);
            kp_formats::language_of(path).is_some()
                || path.metadata().is_ok_and(|it| it.is_dir() || it.mode() & 0o111 == 0)
        };
        let are_files = match input.files[..] {
            [] => self.words.first().is_some_and(is_input),
            _ => !(takes_sources && is_program(input)),
        };
        if are_files {
            input.files.extend(self.words.drain(..).map(PathBuf::from));
        }
    }

    /// Every launch runs on the executor. A failure of the program itself is among the results.
    pub fn run(
        &self,
        input: &InputFlags,
        settings: Settings,
        recording: Option<Recording>,
    ) -> anyhow::Result<Ended> {
        ensure!(input.work.shard.is_none(), "--shard is for launches, not for a program");
        if let Some(report) = &self.report {
            let mut inputs =
                input.files.iter().map(PathBuf::as_path).chain(self.words.iter().map(Path::new));
            let is_report = |it: &Path| {
                it.canonicalize().is_ok_and(|it| report.canonicalize().is_ok_and(|own| own == it))
            };
            ensure!(!inputs.any(is_report), "--report names one of the program's own files");
        }
        let toolchain = Toolchain::find()?;
        let builder = Builder::new(&toolchain).context("cannot make a temporary folder")?;
        let (mut command, name) = match (input.files.first(), &self.words[..]) {
            (None, [program, words @ ..]) => {
                let mut command = Command::new(program);
                let arch = input.compile.newest_arch(Language::Cuda);
                builder.offer_python(command.args(words), arch)?;
                (command, program.display().to_string())
            }
            (None, []) => anyhow::bail!("no program is given"),
            (Some(first), words) => {
                let (executable, name) = (builder.path("program"), first.display().to_string());
                if let Err(error) = builder.program(&parts(input), &[], &executable) {
                    let results = vec![Outcome::new(name, "", Verdict::unusable(error))];
                    return Ok(Ended { results, ..Ended::default() });
                }
                let mut command = Command::new(executable);
                command.arg0(first.with_extension("")).args(words);
                (command, name)
            }
        };
        let driver = input.files.is_empty().then(|| builder.opencl_driver()).transpose()?;
        let mut ended = execute(&mut command, driver.as_deref(), settings, recording)?;
        let results = &mut ended.results;
        results.iter_mut().filter(|it| it.file.is_empty()).for_each(|it| it.file.clone_from(&name));
        let failure = match ended.status.filter(|it| !it.success()) {
            Some(status) => Some(format!("the program ended with {status}")),
            None => {
                let is_idle = |it: &Outcome| {
                    it.location.is_none() && matches!(it.verdict, Verdict::Pass | Verdict::Skip(_))
                };
                (results.iter().all(is_idle) && ended.triton.launches.is_empty())
                    .then(|| NO_LAUNCH.to_owned())
            }
        };
        results.extend(failure.map(|why| Outcome::new(name, "", Verdict::Error(why))));
        Ok(ended)
    }
}

/// Without `opencl_driver`, OpenCL's launches go to the machine's own drivers.
pub fn execute(
    command: &mut Command,
    opencl_driver: Option<&Path>,
    settings: Settings,
    recording: Option<Recording>,
) -> anyhow::Result<Ended> {
    let recorded_bytes = recording.as_ref().map(|it| match it.contents {
        Contents::None => 0,
        Contents::Small => SMALL_BYTES,
        Contents::All => u64::from(it.contents_mib) << 20,
    });
    let session = Session::start(Settings { recorded_bytes, ..settings })
        .context("cannot start the runtime")?;
    session.attach(command);
    opencl_driver.map(|it| session.offer_opencl(it, command)).transpose()?;
    let cannot_record = |it: &Recording| format!("cannot record into {}", it.folder.display());
    let capture = recording.as_ref().map(|it| {
        let (room, cache) = (u64::from(it.contents_mib) << 20, kp_cache::user_folder());
        let capture = kp_capture::Session::start(it.folder, room, cache.as_deref());
        capture
            .inspect(|own| own.attach(command, it.contents, it.kernels))
            .with_context(|| cannot_record(it))
    });
    let (capture, interrupt) = (capture.transpose()?, session.interrupter());
    let ran = foreground::wait(command, interrupt, || session.finish());
    let (status, Served { results, records, triton }) =
        ran.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let launched =
        records.iter().map(|it| (it.built.clone(), it.arch, it.kernel.clone())).collect();
    let summary = capture.zip(recording).map(|(capture, it)| {
        let summary = capture.finish(|store| {
            let each = records.into_iter().map(|own| {
                let is_wanted = it.kernels.is_empty() || it.kernels.contains(&own.kernel);
                own.into_entry(|bytes| is_wanted.then(|| store(bytes))?)
            });
            each.collect()
        });
        summary.with_context(|| cannot_record(&it))
    });
    Ok(Ended {
        status: Some(status),
        results,
        summary: summary.transpose()?.unwrap_or_default(),
        launched,
        triton,
    })
}
