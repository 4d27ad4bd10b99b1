//! The `kernelproof` command: arguments, scheduling and output. The analysis is in the libraries.

mod commands;
mod flags;
mod foreground;
mod input;
mod memory;
mod output;
mod program;
mod progress;
mod python;
mod reduce;
mod repeat;
mod run;
mod schedule;

use std::process::ExitCode;

use clap::Parser;

/// Tells you whether GPU kernels, and the toolchains that build them, are correct.
#[derive(Parser)]
#[command(name = "kernelproof", version)]
#[command(before_help = "Example: kernelproof verify scan.cu --local-size 256 --num-groups 64")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == kp_driver::HOST_ARGUMENT) {
        return kp_driver::serve();
    }
    let mut arguments: Vec<_> = std::env::args_os().collect();
    commands::validate::respell(&mut arguments);
    commands::compiler::respell(&mut arguments);
    Cli::parse_from(arguments).command.run().unwrap_or_else(|error| {
        output::log(format_args!("error: {error:#}"));
        ExitCode::from(kp_report::EXIT_ERROR)
    })
}
