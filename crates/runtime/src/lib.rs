//! The GPU runtime of a program that runs on the executor.
//!
//! The program is linked with [`CUDA_CLIENT`], or loads [`opencl_driver`], and sends each call here. The device's memory and all
//! findings stay in this process, so they outlive whatever becomes of the program.
//!
//! | Module | Its job |
//! |---|---|
//! | `protocol`, `process`, `places` | The program's requests, its memory, and its source lines |
//! | `serve`, `context` | The loop over one process's requests; its device, whatever the API |
//! | `embedded`, `code`, `memory` | Device code in object files; kernels and variables; buffers |
//! | `launch`, `copy`, `gemm` | The kinds of work |
//! | `order`, `guard` | Races between streams; races with the host |
//! | `cuda`, `opencl` | The calls of CUDA, HIP and cuBLAS; those of OpenCL |
//! | `tensors`, `triton` | The storages of PyTorch's tensors; the launches of Triton kernels |
//! | `results`, `record` | Gathers findings by place; keeps the distinct launches |

mod code;
mod context;
mod copy;
mod cuda;
pub mod embedded;
mod gemm;
mod guard;
mod launch;
mod memory;
mod opencl;
mod order;
mod places;
mod process;
mod protocol;
mod record;
mod results;
mod serve;
mod tensors;
mod triton;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;
use std::time::Duration;

use kp_launch::Semantics;
use kp_report::{Checks, Outcome};
pub use kp_triton::Observed;
use tempfile::TempDir;

pub use crate::cuda::exported_calls;
pub use crate::opencl::driver::source as opencl_driver;
use crate::process::Process;
pub use crate::record::Record;
pub use crate::serve::MISSING;
use crate::serve::serve;

/// The C that defines the macro `FORWARD`, which makes a function a call of the runtime.
pub const FORWARD: &str = include_str!("client/forward.c");
/// After that, what a program has in place of the CUDA runtime. It needs the macro `EXECUTABLE`.
pub const CUDA_CLIENT: &str = concat!(
    include_str!("client/channel.c"),
    include_str!("client/faults.c"),
    include_str!("client/cuda.c")
);
/// The functions that it has itself.
pub const CLIENT_CALLS: [&str; 4] =
    ["cudaConfigureCall", "cudaSetupArgument", "cudaLaunch", "cudaCreateChannelDesc"];
/// Among a source's flags, it gives each thread a default stream of its own.
pub const PER_THREAD_FLAG: &str = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM";
const SOCKET_VARIABLE: &str = "KERNELPROOF_RUNTIME";
const SOCKET: &str = "socket";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub checks: Checks,
    pub semantics: Semantics,
    /// For each launch.
    pub timeout: Duration,
    pub jobs: usize,
    /// If launches are to be recorded: the most bytes of a buffer whose contents are too.
    pub recorded_bytes: Option<u64>,
}

/// One process, and the thread that serves it.
type Connection = (UnixStream, JoinHandle<Served>);

/// What has become of a program's calls.
#[derive(Default)]
pub struct Served {
    pub results: Vec<Outcome>,
    /// These two are empty unless launches are recorded.
    pub records: Vec<Record>,
    pub triton: Observed,
}

/// Serves every process that connects, each with a device of its own.
pub struct Session {
    folder: TempDir,
    listener: JoinHandle<Vec<Connection>>,
    is_interrupted: Arc<AtomicBool>,
}

impl Session {
    pub fn start(settings: Settings) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("kernelproof-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let socket = UnixListener::bind(folder.path().join(SOCKET))?;
        let is_interrupted = Arc::<AtomicBool>::default();
        let shared = is_interrupted.clone();
        let listener = std::thread::spawn(move || {
            let peers = socket.incoming().flatten().filter_map(|stream| {
                let pid =
                    rustix::net::sockopt::socket_peercred(&stream).ok()?.pid.as_raw_nonzero().get();
                Some((stream.try_clone().ok()?, stream, Process(pid)))
            });
            let others = peers.take_while(|it| it.2.0.cast_unsigned() != std::process::id());
            others
                .map(|(kept, stream, process)| {
                    let is_interrupted = shared.clone();
                    (
                        kept,
                        std::thread::spawn(move || {
                            serve(stream, process, &settings, &is_interrupted)
                        }),
                    )
                })
                .collect()
        });
        Ok(Self { folder, listener, is_interrupted })
    }

    /// Setting it stops each launch where it is.
    pub fn interrupter(&self) -> Arc<AtomicBool> {
        self.is_interrupted.clone()
    }

    /// Makes `command`, and every process that it starts, use this runtime.
    pub fn attach(&self, command: &mut Command) {
        command.env(SOCKET_VARIABLE, self.folder.path().join(SOCKET));
    }

    /// Makes `library`, built from [`opencl_driver`], the only driver that their loader finds.
    pub fn offer_opencl(&self, library: &Path, command: &mut Command) -> io::Result<()> {
        let folder = self.folder.path();
        std::fs::write(folder.join("kernelproof.icd"), library.as_os_str().as_encoded_bytes())?;
        command.env("OCL_ICD_VENDORS", folder.join("")).env_remove("OCL_ICD_FILENAMES");
        Ok(())
    }

    /// Does the work that has been submitted, and gives the results.
    pub fn finish(self) -> io::Result<Served> {
        UnixStream::connect(self.folder.path().join(SOCKET))?;
        let failed = |_| io::Error::other("the runtime failed; please report it");
        let mut all = Served::default();
        for (stream, thread) in self.listener.join().map_err(failed)? {
            // A process that has outlived the program ends at its next call.
            _ = stream.shutdown(Shutdown::Read);
            let own = thread.join().map_err(failed)?;
            all.results.extend(own.results);
            all.records.extend(own.records);
            all.triton.launches.extend(own.triton.launches);
            all.triton.ways.extend(own.triton.ways);
        }
        Ok(all)
    }
}
