//! Times `kernelproof run` beside Oclgrind, and measures how it scales.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use clap::Parser;
use kp_bench::measure::{self, Times};

/// The best of this many runs counts, for all but Oclgrind's long ones.
const REPEATS: usize = 5;

/// Run each `.sim` workload of a folder with every check on, here and in Oclgrind
#[derive(Parser)]
struct Args {
    /// The workloads, with `one_group.sim`, `small.sim` and `large.sim` under `scaling`
    folder: PathBuf,
    /// Leave out the workloads on which Oclgrind takes long
    #[arg(long)]
    scaling_only: bool,
}

struct Measured {
    times: Times,
    printed: Vec<u8>,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let folder = args.folder.canonicalize().with_context(|| args.folder.display().to_string())?;
    // The peak is that of all children so far, so it is taken before Oclgrind runs.
    scaling(&folder.join("scaling"))?;

    println!("\n{:<12} {:>10} {:>12} {:>7}", "CPU seconds", "Oclgrind", "kernelproof", "ratio");
    compare(&folder.join("scaling/one_group.sim"), REPEATS)?;
    if args.scaling_only {
        return Ok(());
    }
    let mut workloads = Vec::new();
    for entry in std::fs::read_dir(&folder)? {
        workloads
            .extend(Some(entry?.path()).filter(|path| path.extension() == Some("sim".as_ref())));
    }
    ensure!(!workloads.is_empty(), "{} has no .sim file", folder.display());
    workloads.sort();
    let ratios = workloads.iter().map(|sim| compare(sim, 1)).collect::<anyhow::Result<Vec<_>>>()?;
    let mean = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;
    let least = ratios.iter().copied().fold(f64::INFINITY, f64::min);
    println!("geometric mean {:.0}, least {least:.0}", mean.exp());
    Ok(())
}

/// `large.sim` is ten times `small.sim`. They stream through memory, and `product.sim` computes.
fn scaling(folder: &Path) -> anyhow::Result<()> {
    let (small, large) = (folder.join("small.sim"), folder.join("large.sim"));
    let [tenth, one, two] =
        [(&small, 1), (&large, 1), (&large, 2)].map(|(sim, jobs)| ours(sim, jobs));
    let (tenth, one, two) = (tenth?.times, one?.times, two?.times);
    let [alone, together] = [1, 2].map(|jobs| ours(&folder.join("product.sim"), jobs));
    let pairs =
        [("product", alone?.times.wall, together?.times.wall), ("large", one.wall, two.wall)];
    for (name, one, two) in pairs {
        println!(
            "two cores on {name}: {:.2} times as fast as one ({two:.2} s, {one:.2} s)",
            one / two
        );
    }
    println!("ten times the launch: {:.1} times the CPU time", one.cpu / tenth.cpu);

    let text = std::fs::read_to_string(&large)?;
    let sizes = text
        .split("size=")
        .skip(1)
        .filter_map(|rest| rest.split([' ', '>']).next()?.parse::<f64>().ok());
    let (buffers, peak) = (sizes.sum::<f64>() / f64::from(1 << 20), measure::peak_mebibytes());
    println!("memory: {peak:.0} MiB, {:.1} times the buffers", peak / buffers);
    Ok(())
}

/// Prints a row, and returns its ratio.
fn compare(sim: &Path, repeats: usize) -> anyhow::Result<f64> {
    let mut oclgrind = Command::new("oclgrind-kernel");
    let peer = best(oclgrind.args(["--data-races", "--uninitialized"]), sim, repeats)?;
    let own = ours(sim, 1)?;
    let name = sim.file_stem().unwrap_or_default().display();
    ensure!(own.printed == peer.printed, "{name}: the two dumps differ");
    let (peer, own) = (peer.times.cpu, own.times.cpu);
    println!("{name:<12} {peer:>10.2} {own:>12.3} {:>7.1}", peer / own);
    Ok(peer / own)
}

fn ours(sim: &Path, jobs: usize) -> anyhow::Result<Measured> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("kernelproof"));
    best(command.args(["run", &format!("--jobs={jobs}")]), sim, REPEATS)
}

fn best(command: &mut Command, sim: &Path, repeats: usize) -> anyhow::Result<Measured> {
    command.arg(sim).current_dir(sim.with_file_name(""));
    let times = Times { wall: f64::INFINITY, cpu: f64::INFINITY };
    let mut best = Measured { times, printed: Vec::new() };
    for _ in 0..repeats {
        let (output, Times { wall, cpu }) = measure::run(command)?;
        ensure!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let times = Times { wall: wall.min(best.times.wall), cpu: cpu.min(best.times.cpu) };
        best = Measured { times, printed: output.stdout };
    }
    Ok(best)
}
