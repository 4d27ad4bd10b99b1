//! Carries out an experiment on an OpenCL device or a runtime compiler.

use std::path::PathBuf;
use std::time::Duration;

use kp_driver::opencl::status::CL_LINK_PROGRAM_FAILURE;
use kp_driver::opencl::{Device, Driver, Query, Recipe, Unit};
use kp_driver::rtc::{Compiled, Compiler, Vendor};
use kp_driver::{Call, Fault, Results};

use super::Error;
use super::catalog::{self, CALLEE};
use super::row::{Catalog, Need, Row, Stage};
use super::sign::{NO, Observation, Sign, Test, YES};

/// What the placeholders of flags and patterns stand for.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    pub arch: String,
    pub other: String,
    pub headers: String,
}

impl Names {
    pub fn fill(&self, flag: &str) -> String {
        let flag = flag.replace("{arch}", &self.arch).replace("{other}", &self.other);
        flag.replace("{headers}", &self.headers)
    }

    pub fn fill_pattern(&self, pattern: &str) -> String {
        // Features, as in `gfx90a:xnack+`, are no part of the processor's name.
        let processor = |arch: &str| regex_lite::escape(arch.split(':').next().unwrap_or(arch));
        pattern
            .replace("{arch}", &processor(&self.arch))
            .replace("{other}", &processor(&self.other))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Experiment {
    pub source: String,
    /// For the compiler or the linker, as `stage` says.
    pub flags: Vec<String>,
    pub stage: Stage,
    /// Whether a link includes the unit that the source calls.
    pub has_callee: bool,
}

pub(super) enum Toolchain {
    OpenCl(Device, Driver),
    Rtc(Rtc),
}

pub(super) struct Rtc {
    vendor: Vendor,
    compiler: Compiler,
    version: (u32, u32),
    arch: String,
    /// Why nothing can be launched.
    no_device: Option<String>,
}

/// How a vendor spells what every experiment needs.
struct Spelling {
    arch_flag: &'static str,
    /// Architectures that every supported version knows.
    archs: [&'static str; 2],
    relocatable: &'static str,
    /// Flags that make the compiler print its listing.
    listing: &'static [&'static str],
}

const fn spelling(vendor: Vendor) -> Spelling {
    match vendor {
        Vendor::Hiprtc => Spelling {
            arch_flag: "--offload-arch=",
            archs: ["gfx90a", "gfx1030"],
            relocatable: "-fgpu-rdc",
            // This pass runs once, at the end of optimisation. So the IR shows whether or not the
            // code is relocatable, and reading it needs no LLVM.
            listing: &["-mllvm", "-print-after=constmerge"],
        },
        Vendor::Nvrtc => Spelling {
            arch_flag: "--gpu-architecture=",
            archs: ["sm_75", "sm_80"],
            relocatable: "--relocatable-device-code=true",
            listing: &[],
        },
    }
}

impl Toolchain {
    pub fn catalog(&self) -> &'static Catalog {
        match self {
            Self::OpenCl(..) => &catalog::OPENCL,
            Self::Rtc(rtc) => catalog::of(Some(rtc.vendor)),
        }
    }

    pub fn subject(&self) -> String {
        match self {
            Self::OpenCl(device, _) => device.to_string(),
            Self::Rtc(Rtc { vendor, version, arch, .. }) => {
                format!("{vendor} (interface {}.{}) for {arch}", version.0, version.1)
            }
        }
    }

    pub fn names(&self, headers: &str) -> Names {
        match self {
            Self::OpenCl(..) if headers.contains(' ') => {
                Names { headers: format!("\"{headers}\""), ..Names::default() }
            }
            Self::OpenCl(..) => Names { headers: headers.into(), ..Names::default() },
            Self::Rtc(rtc) => {
                let [first, second] = spelling(rtc.vendor).archs;
                let other = if rtc.arch.starts_with(first) { second } else { first };
                Names { arch: rtc.arch.clone(), other: other.into(), headers: headers.into() }
            }
        }
    }

    /// Why checks that need a device cannot run.
    pub fn no_device(&self) -> Option<&str> {
        match self {
            Self::OpenCl(..) => None,
            Self::Rtc(rtc) => rtc.no_device.as_deref(),
        }
    }

    /// Why the row does not apply here.
    pub fn lack(&self, row: &Row) -> Option<String> {
        match (self, row.need) {
            (Self::OpenCl(device, _), _) if !device.has_compiler => {
                Some("the device has no compiler".into())
            }
            (Self::OpenCl(device, _), _) if row.stage != Stage::Compile && !device.has_linker => {
                Some("the device has no linker".into())
            }
            (Self::OpenCl(device, _), Need::Device(has, lack)) if !has(device) => Some(lack.into()),
            (Self::Rtc(rtc), Need::Version(major, minor)) if rtc.version < (major, minor) => {
                Some(format!("the option needs {} {major}.{minor}", rtc.vendor))
            }
            _ => None,
        }
    }

    /// The flags that the experiment gives, with those that every experiment needs.
    pub fn describe_flags(&self, experiment: &Experiment) -> String {
        let compile = match self {
            Self::OpenCl(..) if experiment.stage == Stage::Compile => experiment.flags.join(" "),
            Self::OpenCl(..) => String::new(),
            Self::Rtc(rtc) => rtc.compile_flags(experiment).join(" "),
        };
        match experiment.stage {
            Stage::Compile => compile,
            _ => format!("{compile} (linker: {})", experiment.flags.join(" ")).trim().to_owned(),
        }
    }

    /// Builds, and launches what `signs` need.
    pub fn perform(
        &mut self,
        experiment: &Experiment,
        signs: &[Sign],
    ) -> Result<Observation, Fault> {
        match self {
            Self::OpenCl(_, driver) => perform_on_device(driver, experiment, signs),
            Self::Rtc(rtc) => rtc.perform(experiment, signs),
        }
    }
}

fn perform_on_device(
    driver: &mut Driver,
    experiment: &Experiment,
    signs: &[Sign],
) -> Result<Observation, Fault> {
    let unit =
        |source: &str, options: &str| Unit { source: source.into(), options: options.into() };
    let flags = experiment.flags.join(" ");
    let caller = Recipe::Object(unit(&experiment.source, ""));
    let callee = Recipe::Object(unit(&format!("{}{CALLEE}", catalog::OPENCL.prelude), ""));
    let recipe = match experiment.stage {
        Stage::Compile => Recipe::Source(unit(&experiment.source, &flags)),
        _ if !experiment.has_callee => Recipe::Linked(vec![caller], flags),
        Stage::Link | Stage::Resolve => Recipe::Linked(vec![caller, callee], flags),
        Stage::Library => {
            Recipe::Linked(vec![Recipe::Linked(vec![caller], flags), callee], String::new())
        }
    };
    let built = driver.build(recipe)?;
    let mut seen = Observation::new(built.status, built.log);
    seen.units_compiled = seen.status.code == CL_LINK_PROGRAM_FAILURE;
    for sign in signs.iter().filter(|_| seen.status.is_success()) {
        let (kernel, result) = match (sign.test, call(sign)) {
            (Test::KeepsArguments(kernel), _) => (kernel, knows_first_argument(driver, kernel)),
            (_, Some((kernel, call))) => (kernel, driver.launch(call).map(stored)),
            (_, None) => continue,
        };
        match result {
            // The program is lost with the process.
            Err(fault) if !driver.is_alive() => return Err(fault),
            result => seen.stored.insert(kernel, result),
        };
    }
    Ok(seen)
}

fn knows_first_argument(driver: &mut Driver, kernel: &str) -> Result<i32, Fault> {
    const CL_KERNEL_ARG_NAME: u32 = 0x119a;
    let query =
        Query { index: 0, parameter: CL_KERNEL_ARG_NAME, capacity: Some(16), asks_size: false };
    let answers = driver.query(Some(kernel), &[query])?;
    Ok(if answers.iter().any(|answer| answer.bytes.starts_with(b"out\0")) { YES } else { NO })
}

/// The launch that brings a sign out.
fn call(sign: &Sign) -> Option<(&'static str, Call)> {
    let (kernel, input, threads, group) = match sign.test {
        Test::Computes(kernel, input) => (kernel, input(), 1, 1),
        Test::Constant(kernel) | Test::Calls(kernel) => (kernel, vec![3.0], 1, 1),
        Test::RefusesLaunch(kernel, threads, group) => (kernel, vec![0.0], threads, group),
        _ => return None,
    };
    let input = input.iter().flat_map(|value| value.to_le_bytes()).collect();
    let call = Call::one_group(kernel, group, vec![vec![0; 4], input]);
    Some((kernel, Call { global_size: vec![threads], ..call }))
}

fn stored(results: Results) -> i32 {
    let out = results.memory.first().and_then(|out| out.as_ref()?.first_chunk().copied());
    out.map_or(0, i32::from_le_bytes)
}

impl Rtc {
    pub fn open(
        vendor: Vendor,
        library: Option<PathBuf>,
        arch: Option<&str>,
        limit: Duration,
    ) -> Result<Self, Error> {
        let mut compiler = Compiler::new(vendor, library, limit);
        let version = compiler.version().map_err(|fault| Error::Compiler(vendor, fault))?;
        let native = match compiler.gpu() {
            Ok(gpu) => gpu.architecture.map_or_else(|| default_arch(&compiler), Ok),
            Err(fault) => Err(format!("needs a GPU: {fault}")),
        };
        let fallback = spelling(vendor).archs[0];
        // A virtual architecture gives no machine code to look at.
        let asked = arch.map(|arch| arch.replace("compute_", "sm_"));
        let arch = asked.or_else(|| native.clone().ok()).unwrap_or_else(|| fallback.to_owned());
        let no_device = match native {
            Ok(native) if arch.starts_with(&native) => None,
            Ok(native) => Some(format!("needs a GPU of {arch}, and this one is {native}")),
            Err(reason) => Some(reason),
        };
        let compiles_for = |arch: &str| {
            let compiled = compiler.compile("", &[format!("{}{arch}", spelling(vendor).arch_flag)]);
            compiled.is_ok_and(|compiled| compiled.status.is_success())
        };
        // A compiler that fails for every architecture is at fault itself, and the checks say so.
        if arch != fallback && !compiles_for(&arch) && compiles_for(fallback) {
            return Err(Error::Architecture(vendor, arch));
        }
        Ok(Self { vendor, compiler, version, arch, no_device })
    }

    fn compile_flags(&self, experiment: &Experiment) -> Vec<String> {
        let spelling = spelling(self.vendor);
        let own = match experiment.stage {
            Stage::Compile => experiment.flags.clone(),
            _ => vec![spelling.relocatable.to_owned()],
        };
        let has_arch = own.iter().any(|flag| flag.starts_with(spelling.arch_flag));
        let arch = (!has_arch).then(|| format!("{}{}", spelling.arch_flag, self.arch));
        let listing = spelling.listing.iter().map(|&flag| flag.to_owned());
        arch.into_iter().chain(own).chain(listing).collect()
    }

    fn perform(&mut self, experiment: &Experiment, signs: &[Sign]) -> Result<Observation, Fault> {
        let flags = self.compile_flags(experiment);
        let mut compiled = self.compiler.compile(&experiment.source, &flags)?;
        let launches: Vec<_> =
            signs.iter().filter(|sign| sign.needs_device()).filter_map(call).collect();
        let is_linked = experiment.stage != Stage::Compile && compiled.status.is_success();
        let mut units_compiled = false;
        if is_linked {
            let mut inputs = vec![compiled.intermediate];
            if experiment.has_callee {
                let prelude = catalog::of(Some(self.vendor)).prelude;
                let callee = self.compiler.compile(&format!("{prelude}{CALLEE}"), &flags)?;
                if !callee.status.is_success() {
                    return Ok(self.observe(callee));
                }
                inputs.push(callee.intermediate);
            }
            compiled = self.compiler.link(inputs, &experiment.flags)?;
            compiled.log += &compiled.printed;
            units_compiled = true;
        }
        let mut seen = Observation { units_compiled, ..self.observe(compiled.clone()) };
        if seen.status.is_success() && !launches.is_empty() {
            let relocatable = spelling(self.vendor).relocatable;
            if !is_linked && flags.iter().any(|flag| flag == relocatable) {
                compiled = self.compiler.link(vec![compiled.intermediate], &[])?;
            }
            if !compiled.status.is_success() {
                return Ok(self.observe(compiled));
            }
            for (kernel, call) in launches {
                let results = self.compiler.launch(&compiled.machine_code, call);
                seen.stored.insert(kernel, results.map(stored));
            }
        }
        Ok(seen)
    }

    fn observe(&self, compiled: Compiled) -> Observation {
        let listing = match self.vendor {
            Vendor::Hiprtc => compiled.printed,
            Vendor::Nvrtc => String::from_utf8_lossy(&compiled.intermediate).into_owned(),
        };
        let outputs = [compiled.machine_code, compiled.intermediate, compiled.link_time_code];
        Observation { listing, outputs, ..Observation::new(compiled.status, compiled.log) }
    }
}

/// What HIPRTC compiles for when it is not told: the machine's GPU.
fn default_arch(compiler: &Compiler) -> Result<String, String> {
    let compiled = compiler.compile("extern \"C\" __global__ void k() {}", &[]);
    let code = compiled.map_err(|fault| fault.to_string())?.machine_code;
    let code = String::from_utf8_lossy(&code);
    let target = code.split_once("amdhsa--").map(|(_, target)| target);
    let name = target.and_then(|target| target.split(|c: char| !c.is_ascii_alphanumeric()).next());
    name.map(str::to_owned).ok_or_else(|| "HIPRTC does not compile for this GPU".into())
}
