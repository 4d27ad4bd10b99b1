//! `kernelproof nvcc` and `kernelproof hipcc`: stand in for those compilers in a build.

use std::process::ExitCode;

use kp_front::Toolchain;
use kp_ir::Language;
use kp_native::{Builder, Error, Invocation};

use crate::output;

#[derive(clap::Args)]
#[command(before_help = "Example: make NVCC='kernelproof nvcc' && kernelproof run -- ./app")]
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
    match invocation.carry_out(&Builder::new(&toolchain)?, &std::env::current_exe()?) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(error @ (Error::Link(_) | Error::Front(kp_front::Error::Rejected(_)))) => {
            output::log(error);
            Ok(ExitCode::FAILURE)
        }
        Err(error) => Err(error.into()),
    }
}
