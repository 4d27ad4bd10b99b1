//! `kernelproof doctor`: lists the compilers, headers, solvers and devices found, and how to get the rest.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use kp_driver::opencl::Inventory;
use kp_driver::rtc::{Compiler, Vendor};
use kp_front::{Source, Toolchain};
use kp_ir::Language;

use crate::output;

const LIMIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(before_help = "Example: kernelproof doctor")]
pub struct Args {}

/// Succeeds if `verify` and `run` can work; the rest is needed only for some sources, or to test drivers.
pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    let z3 = || kp_verify::find_z3().map_err(anyhow::Error::from).and_then(|z3| version(&z3));
    let needed = [line("clang", "verify, run and reduce", clang())?, line("z3", "verify", z3())?];
    line("CUB", "sources that include CUB, Thrust or libcu++", cub())?;
    line("CUDA", "host code that kernelproof's own headers do not cover", toolkit())?;
    line("cache", "verify's cache and witnesses", cache())?;
    line("OpenCL", "capture, conform and --device", devices())?;
    for vendor in [Vendor::Hiprtc, Vendor::Nvrtc] {
        let version = Compiler::new(vendor, None, LIMIT).version();
        let found = version.map(|(major, minor)| format!("version {major}.{minor}"));
        line(&vendor.to_string(), "conform options", found.map_err(Into::into))?;
    }
    Ok(ExitCode::from(if needed.contains(&false) { kp_report::EXIT_ERROR } else { 0 }))
}

/// Prints what was found, and says whether anything was.
fn line(name: &str, purpose: &str, found: anyhow::Result<String>) -> anyhow::Result<bool> {
    let (state, text) = match &found {
        Ok(text) => ("ok", text.clone()),
        Err(error) => ("missing", format!("{error:#}\n(needed only for {purpose})")),
    };
    output::print(&format!("{state:8}{name:8}{}\n", text.replace('\n', &format!("\n{:16}", ""))))?;
    Ok(found.is_ok())
}

/// Compiles a kernel, since that is what shows a clang to be too old.
fn clang() -> anyhow::Result<String> {
    let toolchain = Toolchain::find()?;
    let text = Some(b"kernel void doctor(void) {}".to_vec());
    let source = Source { text, ..Source::new("doctor.cl", Language::OpenCl) };
    toolchain.compile(&source, Instant::now() + LIMIT)?;
    version(&toolchain.clang)
}

fn cub() -> anyhow::Result<String> {
    let found = Toolchain::find()?.libraries(&Source::new("doctor.cu", Language::Cuda))?.cub();
    Ok(found.context(kp_front::GET_CUB)?.display().to_string())
}

fn toolkit() -> anyhow::Result<String> {
    let found = kp_front::Toolkit::installed().context(kp_front::GET_TOOLKIT)?;
    Ok(format!("{}: used for a source that does not compile without it", found.root.display()))
}

fn version(program: &Path) -> anyhow::Result<String> {
    let output =
        kp_child::run(Command::new(program).arg("--version"), &[], Instant::now() + LIMIT)?;
    ensure!(output.status.success(), "{} does not run: {}", program.display(), output.status);
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(format!("{}: {}", program.display(), text.lines().next().unwrap_or_default()))
}

fn cache() -> anyhow::Result<String> {
    let folder = kp_cache::user_folder().context("set HOME or XDG_CACHE_HOME")?;
    let writable = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
    writable.with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(folder.display().to_string())
}

fn devices() -> anyhow::Result<String> {
    let inventory = Inventory::take(None, LIMIT)?;
    let devices = inventory.select(None)?.into_iter().map(|device| device.to_string());
    let faults = inventory.faults().map(|(platform, fault)| format!("{platform}: {fault}"));
    Ok(devices.chain(faults).collect::<Vec<_>>().join("\n"))
}
