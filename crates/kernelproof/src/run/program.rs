//! Runs a whole program: builds it if its sources are given, and serves its calls of the runtime.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use kp_front::Toolchain;
use kp_ir::Language;
use kp_native::{Builder, Part};
use kp_report::{Outcome, Report, Verdict};
use kp_runtime::{Session, Settings};

use crate::foreground;
use crate::input::InputFlags;

const NO_LAUNCH: &str = "the program launched no kernel on the executor; a CUDA or HIP program must be built \
                         from its sources, by `kernelproof run`, `kernelproof nvcc` or `kernelproof hipcc`";

/// Whether the files are a program's sources, and not kernels with a launch.
pub fn is_program(input: &InputFlags) -> bool {
    let has_device_code = |path: &Path| {
        kp_native::has_device_code(path)
            || input.compile.language().is_some_and(|it| it != Language::OpenCl)
    };
    input.files.is_empty()
        || input.launch.launches() == [kp_launch::Launch::default()]
            && input.files.iter().all(|it| kp_native::is_source(it))
            && input.files.iter().any(|it| has_device_code(it))
}

fn parts(input: &InputFlags) -> Vec<Part> {
    let named = input.compile.language();
    let language = named
        .or(input.files.iter().find_map(|it| kp_formats::language_of(it)))
        .unwrap_or(Language::Cuda);
    let each = input.files.iter().map(|path| {
        let program =
            kp_formats::Program { path: path.clone(), text: None, language, flags: Vec::new() };
        let kp_compile::Unit { mut source, archs } = input.compile.unit(&program, &[]);
        source.arch = archs.last().copied().unwrap_or(source.arch);
        Part { source, has_device_code: named.is_some() || kp_native::has_device_code(path) }
    });
    each.collect()
}

/// With files, `words` are the program's arguments. Without, the first is the program.
pub fn run(input: &InputFlags, words: &[OsString], settings: Settings) -> anyhow::Result<Report> {
    let Some(first) = input.files.first() else {
        return execute(
            Command::new(&words[0]).args(&words[1..]),
            &words[0].to_string_lossy(),
            settings,
        );
    };
    let (toolchain, name) = (Toolchain::find()?, first.display().to_string());
    let builder = Builder::new(&toolchain).context("cannot make a temporary folder")?;
    let executable = builder.path("program");
    match builder.program(&parts(input), &[], &executable, None) {
        Ok(()) => execute(
            Command::new(executable).arg0(first.with_extension("")).args(words),
            &name,
            settings,
        ),
        Err(error) => {
            Ok(Report { results: vec![Outcome::new(name, "", Verdict::unusable(error))] })
        }
    }
}

fn execute(command: &mut Command, name: &str, settings: Settings) -> anyhow::Result<Report> {
    let session = Session::start(settings).context("cannot start the runtime")?;
    session.attach(command);
    let status = foreground::wait(command);
    let mut results = session.finish()?;
    let status = status.with_context(|| format!("cannot run {name}"))?;
    let failure = match () {
        () if !status.success() => Some(format!("the program ended with {status}")),
        () if results.is_empty() => Some(NO_LAUNCH.to_owned()),
        () => None,
    };
    results.extend(failure.map(|why| Outcome::new(name, "", Verdict::Error(why))));
    Ok(Report { results })
}
