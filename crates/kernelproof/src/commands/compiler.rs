//! `kernelproof nvcc` and `kernelproof hipcc`: stand in for those compilers in a build.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use kp_front::Toolchain;
use kp_ir::Language;
use kp_native::{Builder, Error, Invocation};

use crate::output;

#[derive(clap::Args)]
#[command(before_help = "Example: make NVCC='kernelproof nvcc' && kernelproof run -- ./app")]
#[command(disable_version_flag = true)]
pub struct Args {
    /// The compiler's flags and files
    #[arg(
        allow_hyphen_values = true,
        trailing_var_arg = true,
        required = true,
        value_name = "ARGS"
    )]
    words: Vec<String>,
}

pub fn run(Args { words }: Args, language: Language) -> anyhow::Result<ExitCode> {
    let (invocation, toolchain) = (Invocation::parse(&words, language)?, Toolchain::find()?);
    let builder = Builder::new(&toolchain)?;
    invocation.preamble(&builder)?.into_iter().for_each(output::log);
    match invocation.carry_out(&builder) {
        Ok(text) => output::print(&text).map(|()| ExitCode::SUCCESS),
        Err(
            error @ (Error::Link(_)
            | Error::Front(kp_front::Error::Rejected(_) | kp_front::Error::Link(_))),
        ) => {
            output::log(error);
            Ok(ExitCode::FAILURE)
        }
        Err(error) => Err(error.into()),
    }
}

/// A link to kernelproof may be named for the compiler. CMake leaves out the command in one of its probes.
pub fn respell(arguments: &mut Vec<OsString>) {
    let own = arguments.first().and_then(|it| Path::new(it).file_name());
    let named = ["nvcc", "hipcc"].into_iter().find(|it| own == Some(it.as_ref()));
    let is_probe =
        arguments.get(2).is_some_and(|it| it == kp_native::CMAKE_PROBE) && arguments[1] == "-v";
    if let Some(name) = named.or(is_probe.then_some("nvcc")) {
        arguments.insert(1, name.into());
    }
}
