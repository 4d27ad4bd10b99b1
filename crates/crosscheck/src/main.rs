//! Tries to make the prover lie: a `pass` for a kernel in which the executor finds a defect.

mod differential;
mod generate;
mod mutants;
mod programs;
mod trial;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};
use kp_front::Toolchain;
use rayon::prelude::*;

use generate::Construct;
use trial::Tally;

/// Compare the prover with the executor; exit with 1 if they disagree
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    kernels: Kernels,
    /// Threads [default: all cores]
    #[arg(short, long, global = true, default_value_t = 0)]
    jobs: usize,
    /// Seconds that the prover has for a kernel
    #[arg(long, global = true, default_value_t = 30)]
    timeout: u64,
    /// Print the kernels that the prover does not decide
    #[arg(long, global = true)]
    undecided: bool,
}

#[derive(Subcommand)]
enum Kernels {
    /// Random kernels, each run on every small launch
    Generated {
        count: u64,
        /// The seed of the first kernel
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// Only kernels of this construct
        #[arg(long)]
        construct: Option<Construct>,
    },
    /// Random host code with a kernel, each run natively on every input
    Programs {
        count: u64,
        /// The seed of the first program
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Print one of those programs as a whole file
    Program { seed: u64 },
    /// The proved kernels of a corpus, each with a barrier deleted or an index shifted
    Mutants { corpus: PathBuf },
}

fn main() -> anyhow::Result<ExitCode> {
    let args = Args::parse();
    rayon::ThreadPoolBuilder::new()
        .num_threads(args.jobs)
        .stack_size(kp_verify::STACK_BYTES)
        .build_global()?;
    let timeout = Duration::from_secs(args.timeout);
    let toolchain = Toolchain::find()?;
    let tallies: anyhow::Result<Vec<Tally>> = match args.kernels {
        Kernels::Generated { count, seed, construct } => {
            let firsts: Vec<u64> = (0..count).step_by(differential::BATCH as usize).collect();
            let batch = |&first: &u64| {
                differential::batch(
                    &toolchain,
                    seed + first,
                    differential::BATCH.min(count - first),
                    construct,
                    timeout,
                )
            };
            let batches: anyhow::Result<_> = firsts.par_iter().with_max_len(1).map(batch).collect();
            Ok(print_by_construct(batches?))
        }
        Kernels::Programs { count, seed } => {
            let firsts = Vec::from_iter((seed..seed + count).step_by(programs::BATCH as usize));
            let seeds = |first: u64| first..(first + programs::BATCH).min(seed + count);
            let batch = |&first: &u64| programs::batch(&toolchain, seeds(first), timeout);
            firsts.par_iter().with_max_len(1).map(batch).collect()
        }
        Kernels::Program { seed } => {
            print!("{}", programs::source(seed));
            return Ok(ExitCode::SUCCESS);
        }
        Kernels::Mutants { corpus } => kp_bench::sources(&corpus)?
            .par_iter()
            .with_max_len(1)
            .map(|path| mutants::of_file(&toolchain, path, timeout))
            .collect(),
    };
    let tally = tallies?.into_iter().fold(Tally::default(), Tally::join);
    let trials = tally.passed + tally.failed + tally.undecided.len() as u64;
    anyhow::ensure!(trials > 0, "there was no kernel to compare on");
    for kernel in tally.undecided.iter().filter(|_| args.undecided).chain(&tally.disagreements) {
        println!("{kernel}");
    }
    let Tally { passed, failed, defective, defective_and_failed, .. } = tally;
    println!("pass {passed}\nfail {failed}\nunknown {}", tally.undecided.len());
    println!(
        "defective {defective}\ndefective and fail {defective_and_failed}\ndisagreements {}",
        tally.disagreements.len()
    );
    Ok(if tally.disagreements.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints a line for each construct, and returns their tallies.
fn print_by_construct(batches: Vec<(Construct, Tally)>) -> Vec<Tally> {
    let mut tallies: BTreeMap<Construct, Tally> = BTreeMap::new();
    for (construct, more) in batches {
        let tally = tallies.entry(construct).or_default();
        *tally = std::mem::take(tally).join(more);
    }
    for (construct, Tally { passed, failed, undecided, .. }) in &tallies {
        let name = construct.to_possible_value().expect("each construct has a name");
        println!("{}: pass {passed}, fail {failed}, unknown {}", name.get_name(), undecided.len());
    }
    tallies.into_values().collect()
}
