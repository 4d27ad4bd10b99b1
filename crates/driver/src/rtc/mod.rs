//! The runtime compilers of HIP and CUDA, and the GPUs that link and run what they make.

mod compile;
mod gpu;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::host::{self, Reply, reply};
use crate::session::{Session, ask_once};
use crate::{Call, Fault, Results, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Vendor {
    Hiprtc,
    Nvrtc,
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hiprtc => "HIPRTC",
            Self::Nvrtc => "NVRTC",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Target {
    vendor: Vendor,
    library: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Version,
    Compile(String, Vec<String>),
    FindGpu,
    Link(Vec<Vec<u8>>, Vec<String>),
    Launch(Vec<u8>, Call),
}

/// What a compiler or linker made. An output that it did not make is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    pub status: Status,
    pub log: String,
    /// A code object or cubin.
    pub machine_code: Vec<u8>,
    /// What a linker takes: HIPRTC's LLVM bitcode, or NVRTC's PTX with its final NUL.
    pub intermediate: Vec<u8>,
    /// NVRTC's code for link-time optimisation.
    pub link_time_code: Vec<u8>,
    /// What went to standard output and standard error.
    pub printed: String,
}

/// The machine's first GPU of a vendor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    /// Such as `sm_90`. HIP does not tell, but compiles for its GPU by default.
    pub architecture: Option<String>,
}

pub struct Compiler {
    target: Target,
    /// Opening a GPU is slow, so launches share a host.
    launches: Session,
}

impl Compiler {
    /// Starts nothing yet. Each request may take `limit`.
    pub fn new(vendor: Vendor, library: Option<PathBuf>, limit: Duration) -> Self {
        Self { target: Target { vendor, library }, launches: Session::new(limit) }
    }

    pub fn set_limit(&mut self, limit: Duration) {
        self.launches.limit = limit;
    }

    pub fn version(&self) -> Result<(u32, u32), Fault> {
        self.ask_once(Request::Version).map(|(version, _)| version)
    }

    /// Each compilation has a process of its own, because options for LLVM stay set in one.
    pub fn compile(&self, source: &str, options: &[String]) -> Result<Compiled, Fault> {
        let request = Request::Compile(source.to_owned(), options.to_vec());
        self.ask_once(request).map(|(compiled, printed)| Compiled { printed, ..compiled })
    }

    pub fn gpu(&mut self) -> Result<Gpu, Fault> {
        self.launches.ask(&self.address(Request::FindGpu))
    }

    /// Links intermediate code for the GPU.
    ///
    /// HIP's options are flags for its code generator. CUDA's are `CU_JIT_MAX_REGISTERS=N` and
    /// `CU_JIT_OPTIMIZATION_LEVEL=N`.
    pub fn link(&self, inputs: Vec<Vec<u8>>, options: &[String]) -> Result<Compiled, Fault> {
        let request = Request::Link(inputs, options.to_vec());
        self.ask_once(request).map(|(linked, printed)| Compiled { printed, ..linked })
    }

    pub fn launch(&mut self, code: &[u8], call: Call) -> Result<Results, Fault> {
        let results = self.launches.ask(&self.address(Request::Launch(code.to_vec(), call)));
        if results.is_err() {
            // A kernel's fault can leave the context unusable.
            self.launches = Session::new(self.launches.limit);
        }
        results
    }

    fn ask_once<T: DeserializeOwned>(&self, request: Request) -> Result<(T, String), Fault> {
        ask_once(&self.address(request), self.launches.limit)
    }

    fn address(&self, request: Request) -> host::Request {
        host::Request::Rtc(self.target.clone(), request)
    }
}

/// The host's side.
pub(crate) fn answer(target: &Target, request: Request) -> Reply {
    let library = || compile::Library::load(target);
    let runtime = || gpu::Runtime::open(target);
    match request {
        Request::Version => reply(library().and_then(|library| library.version())),
        Request::Compile(source, options) => {
            reply(library().and_then(|library| library.compile(&source, &options)))
        }
        Request::FindGpu => reply(runtime().and_then(|runtime| runtime.describe())),
        Request::Link(inputs, options) => {
            reply(runtime().and_then(|runtime| runtime.link(&inputs, &options)))
        }
        Request::Launch(code, call) => {
            reply(runtime().and_then(|runtime| runtime.launch(&code, &call)))
        }
    }
}
