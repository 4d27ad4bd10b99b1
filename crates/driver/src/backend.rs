//! What builds and runs a kernel for a tester: an OpenCL device, or NVRTC and the GPU behind it.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use kp_formats::split_options;
use kp_ir::Language;

use crate::opencl::{Built, Device, Driver, NoDevice, Recipe, Unit};
use crate::rtc::{Compiler, Gpu, Vendor};
use crate::{Call, Fault, Results};

/// For loading a library and opening its device.
const TIME_TO_OPEN: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backend {
    OpenCl(Device),
    Nvrtc { gpu: Gpu, version: (u32, u32), library: Option<PathBuf> },
}

#[derive(Debug, thiserror::Error)]
pub enum NoBackend {
    #[error(transparent)]
    OpenCl(#[from] NoDevice),
    #[error("cannot load NVRTC: {0}")]
    Nvrtc(Fault),
    #[error("NVRTC's code needs an NVIDIA GPU to run on: {0}")]
    Gpu(Fault),
}

/// What a driver was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Building,
    Launching,
}

/// Why a driver gave no results.
#[derive(Clone, Debug)]
pub enum Failure {
    Rejected(Built),
    Fault(Fault, Stage),
}

/// A backend's process, which holds the program built last. It stays on one thread.
pub struct Connection(Process);

enum Process {
    OpenCl(Driver),
    Nvrtc { compiler: Compiler, architecture: Option<String>, code: Vec<u8> },
}

impl Backend {
    /// The name that stands for NVRTC. Any other names an OpenCL device.
    pub const NVRTC: &str = "nvrtc";

    /// `library` is loaded in place of the system's `libOpenCL` or `libnvrtc`.
    pub fn find(name: &str, library: Option<PathBuf>) -> Result<Self, NoBackend> {
        if !name.eq_ignore_ascii_case(Self::NVRTC) {
            return Ok(Self::OpenCl(Device::find(name, library.as_deref(), TIME_TO_OPEN)?));
        }
        let mut compiler = Compiler::new(Vendor::Nvrtc, library.clone(), TIME_TO_OPEN);
        let version = compiler.version().map_err(NoBackend::Nvrtc)?;
        Ok(Self::Nvrtc { gpu: compiler.gpu().map_err(NoBackend::Gpu)?, version, library })
    }

    pub fn language(&self) -> Language {
        match self {
            Self::OpenCl(_) => Language::OpenCl,
            Self::Nvrtc { .. } => Language::Cuda,
        }
    }

    pub fn has_extension(&self, name: &str) -> bool {
        matches!(self, Self::OpenCl(device) if device.has_extension(name))
    }

    /// Of `float`.
    pub fn has_denormals(&self) -> bool {
        !matches!(self, Self::OpenCl(device) if !device.has_denormals)
    }

    /// Whether it has OpenCL's sub-groups, whose size it chooses.
    pub fn has_sub_groups(&self) -> bool {
        matches!(self, Self::OpenCl(device) if device.has_sub_groups)
    }

    /// Starts nothing yet. Each request may take `limit`.
    pub fn connect(&self, limit: Duration) -> Connection {
        Connection(match self {
            Self::OpenCl(device) => Process::OpenCl(Driver::new(device, limit)),
            Self::Nvrtc { gpu, library, .. } => Process::Nvrtc {
                compiler: Compiler::new(Vendor::Nvrtc, library.clone(), limit),
                architecture: gpu.architecture.clone(),
                code: Vec::new(),
            },
        })
    }
}

impl Connection {
    pub fn set_limit(&mut self, limit: Duration) {
        match &mut self.0 {
            Process::OpenCl(driver) => driver.set_limit(limit),
            Process::Nvrtc { compiler, .. } => compiler.set_limit(limit),
        }
    }

    pub fn build(&mut self, unit: Unit) -> Result<(), Failure> {
        let built = match &mut self.0 {
            Process::OpenCl(driver) => driver.build(Recipe::Source(unit)),
            Process::Nvrtc { compiler, architecture, code } => {
                let mut options = split_options(&unit.options);
                options
                    .extend(architecture.iter().map(|name| format!("--gpu-architecture={name}")));
                compiler.compile(&String::from_utf8_lossy(&unit.source), &options).map(|compiled| {
                    *code = compiled.machine_code;
                    Built { status: compiled.status, log: compiled.log }
                })
            }
        };
        let built = built.map_err(|fault| Failure::Fault(fault, Stage::Building))?;
        if built.status.is_success() { Ok(()) } else { Err(Failure::Rejected(built)) }
    }

    pub fn launch(&mut self, call: Call) -> Result<Results, Failure> {
        let results = match &mut self.0 {
            Process::OpenCl(driver) => driver.launch(call),
            Process::Nvrtc { compiler, code, .. } => compiler.launch(code, call),
        };
        results.map_err(|fault| Failure::Fault(fault, Stage::Launching))
    }
}

impl Failure {
    /// What the driver printed or logged.
    pub fn message(&self) -> &str {
        match self {
            Self::Rejected(built) => &built.log,
            Self::Fault(fault, _) => fault.message().unwrap_or_default(),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OpenCl(Device { name, platform, driver_version, .. }) => {
                write!(f, "{name} ({platform}, {driver_version})")
            }
            Self::Nvrtc { gpu, version: (major, minor), .. } => {
                write!(f, "{} (NVRTC {major}.{minor})", gpu.name)
            }
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Building => "while building",
            Self::Launching => "while launching",
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(built) => write!(f, "the build fails with {}", built.status),
            Self::Fault(fault, stage) => write!(f, "{fault} {stage}"),
        }
    }
}
