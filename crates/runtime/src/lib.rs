//! The GPU runtime of a program that runs on the executor.
//!
//! The program is linked with [`CLIENT`], which sends each call here. The device's memory and all
//! findings stay in this process, so they outlive whatever becomes of the program.
//!
//! | Module | Its job |
//! |---|---|
//! | `protocol`, `process`, `places` | The program's requests, its memory, and its source lines |
//! | `context` | One process's device, whatever the API |
//! | `code`, `memory` | Its kernels and variables; its buffers |
//! | `launch`, `copy`, `gemm` | The kinds of work |
//! | `order`, `guard` | Races between streams; races with the host |
//! | `cuda` | The calls of CUDA, HIP and cuBLAS |
//! | `results` | Gathers findings by place |

mod code;
mod context;
mod copy;
mod cuda;
mod gemm;
mod guard;
mod launch;
mod memory;
mod order;
mod places;
mod process;
mod protocol;
mod results;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::thread::JoinHandle;
use std::time::Duration;

use kp_launch::Semantics;
use kp_report::{Checks, Defect, Outcome};
use tempfile::TempDir;

pub use crate::code::embed;
use crate::context::Context;
pub use crate::cuda::{MISSING, exported_calls};
use crate::process::Process;

/// The C source of what a program has in place of the CUDA runtime.
pub const CLIENT: &str = include_str!("client.c");
/// The functions that it has itself.
pub const CLIENT_CALLS: [&str; 3] = ["cudaConfigureCall", "cudaSetupArgument", "cudaLaunch"];
const SOCKET_VARIABLE: &str = "KERNELPROOF_RUNTIME";
const SOCKET: &str = "socket";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub checks: Checks,
    pub semantics: Semantics,
    /// For each launch.
    pub timeout: Duration,
    pub jobs: usize,
}

/// One process, and the thread that serves it.
type Connection = (UnixStream, JoinHandle<Vec<Outcome>>);

/// Serves every process that connects, each with a device of its own.
pub struct Session {
    folder: TempDir,
    listener: JoinHandle<Vec<Connection>>,
}

impl Session {
    pub fn start(settings: Settings) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("kernelproof-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let socket = UnixListener::bind(folder.path().join(SOCKET))?;
        let listener = std::thread::spawn(move || {
            let peers = socket.incoming().flatten().filter_map(|stream| {
                let pid =
                    rustix::net::sockopt::socket_peercred(&stream).ok()?.pid.as_raw_nonzero().get();
                Some((stream.try_clone().ok()?, stream, Process(pid)))
            });
            let others = peers.take_while(|it| it.2.0.cast_unsigned() != std::process::id());
            others
                .map(|(kept, stream, process)| {
                    (kept, std::thread::spawn(move || serve(stream, process, &settings)))
                })
                .collect()
        });
        Ok(Self { folder, listener })
    }

    /// Makes `command`, and every process that it starts, use this runtime.
    pub fn attach(&self, command: &mut Command) {
        command.env(SOCKET_VARIABLE, self.folder.path().join(SOCKET));
    }

    /// Does the work that has been submitted, and gives the results.
    pub fn finish(self) -> io::Result<Vec<Outcome>> {
        UnixStream::connect(self.folder.path().join(SOCKET))?;
        let failed = |_| io::Error::other("the runtime failed; please report it");
        let mut outcomes = Vec::new();
        for (stream, thread) in self.listener.join().map_err(failed)? {
            // A process that has outlived the program ends at its next call.
            _ = stream.shutdown(Shutdown::Read);
            outcomes.extend(thread.join().map_err(failed)?);
        }
        Ok(outcomes)
    }
}

fn serve(stream: UnixStream, process: Process, settings: &Settings) -> Vec<Outcome> {
    let modules = typed_arena::Arena::new();
    let context = Context {
        settings,
        process,
        client: protocol::Client::new(stream),
        code: code::Code::new(&modules),
        memory: memory::Memory::new(settings.checks.contains(Defect::Uninitialized)),
        order: order::Order::new(),
        results: results::Results::default(),
        output: String::new(),
        guards: Vec::new(),
    };
    cuda::Runtime::new(context).serve()
}
