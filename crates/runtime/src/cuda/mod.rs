//! The calls of the CUDA runtime, and those of HIP, which our headers give the same numbers.
//!
//! Each file has a table of calls. A call gets its arguments as words, with zeros for those left out.

mod blas;
mod device;
mod errors;
mod graphs;
mod kernels;
mod memory;
mod streams;
mod textures;

use std::io;
use std::sync::LazyLock;

use kp_report::{Reason, Verdict};
use rustc_hash::FxHashMap;

use self::errors::Error;
use crate::code::Registration;
use crate::context::{Context, Misuse, Origin};
use crate::guard::Access;
use crate::protocol::Reply;
use crate::serve::{Api, Call, by_name, int};

/// These take a struct by value, which our headers pass by its address.
const BY_ADDRESS: [&str; 5] =
    ["Malloc3D", "Malloc3DArray", "Memset3D", "Memset3DAsync", "OccupancyMaxPotentialBlockSize"];
const FIRST_HANDLE: u64 = 1 << 32;

/// Why a call returns an error.
enum Failure {
    /// One that a correct program may meet, as when memory runs out.
    Plain(Error),
    Misuse(Error, Misuse),
    Unmodelled,
}

impl From<Misuse> for Failure {
    fn from(misuse: Misuse) -> Self {
        Self::Misuse(Error::InvalidValue, misuse)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Misuse::from(error).into()
    }
}

type Status = Result<(), Failure>;
type Handler = for<'m> fn(&mut Runtime<'m>, &Call) -> Status;
/// Names without `cuda` or `hip`, and what they do.
type Table = &'static [(&'static str, Handler)];

const TABLES: [Table; 6] =
    [device::CALLS, graphs::CALLS, kernels::CALLS, memory::CALLS, streams::CALLS, textures::CALLS];

/// By whole names.
static CALLS: LazyLock<FxHashMap<String, Handler>> = LazyLock::new(|| {
    let own = by_name(&TABLES).into_iter();
    let own = own.flat_map(|(name, it)| ["cuda", "hip"].map(|api| (format!("{api}{name}"), it)));
    let blas = by_name(&[blas::CALLS]).into_iter();
    let blas =
        blas.flat_map(|(name, it)| ["", "_v2"].map(|end| (format!("cublas{name}{end}"), it)));
    own.chain(blas).collect()
});

/// The functions that a program may call as the vendor's own headers declare them.
pub fn exported_calls() -> Vec<String> {
    let texts = ["cudaGetErrorString", "cudaGetErrorName", "hipGetErrorString", "hipGetErrorName"];
    let plain = CALLS.keys().filter(|name| !BY_ADDRESS.iter().any(|it| name.ends_with(it)));
    let mut all = Vec::from_iter(plain.cloned().chain(texts.map(String::from)));
    all.sort_unstable();
    all
}

pub struct Runtime<'m> {
    context: Context<'m>,
    streams: streams::Streams,
    graphs: graphs::Graphs<'m>,
    textures: textures::Textures,
    /// By the host's handle: the dynamic shared memory that `cudaFuncSetAttribute` allows a kernel.
    shared_limits: FxHashMap<u64, u64>,
    /// By handle, the handle of its stream.
    blas: FxHashMap<u64, u64>,
    next_handle: u64,
    /// By thread.
    last_errors: FxHashMap<u64, Error>,
    thread: u64,
    /// What the last call returns, if that is no error of its own.
    returned: Error,
}

impl<'m> Api<'m> for Runtime<'m> {
    const FAILURE: u64 = Error::NotSupported as u64;

    fn context(&mut self) -> &mut Context<'m> {
        &mut self.context
    }

    fn answer(&mut self, name: &str, call: &Call) -> Result<Reply, Verdict> {
        let first = call.word(0);
        self.thread = call.thread;
        let status = match name {
            "fault" | "access" => {
                let origin = Origin { name: "the host".into(), ..call.origin.clone() };
                let (access, bytes) =
                    (Access::numbered(call.word(1)), first..first.saturating_add(call.word(2)));
                if name == "fault" {
                    return Ok(Reply::Number(self.context.fault(first, access, &origin)));
                }
                self.context.open_for_system(bytes, access, &origin);
                return Ok(Reply::Number(0));
            }
            "kernel" | "variable" | "managed" | "texture" => {
                let why = |error| {
                    Verdict::Error(format!("cannot load the program's device code: {error}"))
                };
                return self.register(name, call).map(|()| Reply::Number(0)).map_err(why);
            }
            _ if name.starts_with(crate::tensors::PREFIX) => {
                return self.context.answer_pytorch(name, call);
            }
            _ if name.starts_with(crate::triton::PREFIX) => {
                return self.context.answer_triton(name, call);
            }
            "name" => {
                return Ok(Reply::Text(format!("kernelproof {}", self.context.code.target().arch)));
            }
            "arch" => return Ok(Reply::Text(self.context.code.target().arch.to_string())),
            "cudaGetErrorString" | "hipGetErrorString" => {
                return Ok(Reply::Text(errors::text(int(first)).1.into()));
            }
            "cudaGetErrorName" | "hipGetErrorName" => {
                return Ok(Reply::Text(name.replace("GetErrorName", errors::text(int(first)).0)));
            }
            _ => {
                self.context.lower_guards();
                let status = match (name, CALLS.get(name)) {
                    ("exit", _) => return Ok(Reply::Number(0)),
                    ("launch", _) => self.launch_with_chevrons(call),
                    (_, Some(handler)) => handler(self, call),
                    (_, None) => Err(Failure::Unmodelled),
                };
                self.context.raise_guards();
                status
            }
        };
        Ok(Reply::Number(self.conclude(status, &call.origin) as u64))
    }
}

impl<'m> Runtime<'m> {
    pub fn new(context: Context<'m>) -> Self {
        let (streams, graphs, textures, shared_limits, blas, last_errors) = Default::default();
        Self {
            context,
            streams,
            graphs,
            textures,
            shared_limits,
            blas,
            next_handle: FIRST_HANDLE,
            last_errors,
            thread: 0,
            returned: Error::Success,
        }
    }

    /// What a wait returns. Only a failed assertion is an error, and only once, so the program goes on.
    fn after_wait(&mut self) -> Status {
        match std::mem::take(&mut self.context.has_failed_assertion) {
            true => Err(Failure::Plain(Error::Assert)),
            false => Ok(()),
        }
    }

    fn conclude(&mut self, status: Status, origin: &Origin) -> Error {
        let error = match status {
            Ok(()) => return std::mem::replace(&mut self.returned, Error::Success),
            Err(Failure::Plain(error)) => error,
            Err(Failure::Misuse(error, misuse)) => {
                self.context.report(misuse, origin);
                error
            }
            Err(Failure::Unmodelled) => {
                let reason = Reason::UnmodelledCall(origin.name.to_string());
                self.context.results.leave_unfinished(
                    &origin.name,
                    &origin.at,
                    Verdict::Unknown(reason),
                );
                Error::NotSupported
            }
        };
        self.last_errors.insert(self.thread, error);
        error
    }

    fn register(&mut self, what: &str, call: &Call) -> io::Result<()> {
        let ([own, linked, handle, symbol, length, detail], Context { code, memory, process, .. }) =
            (call.words(), &mut self.context);
        let symbol = String::from_utf8_lossy(&process.bytes(symbol, length)?).into_owned();
        let new = Registration { code: own, linked, handle, symbol };
        match what {
            "kernel" => code.add_kernel(&new, *process, memory),
            "texture" => {
                let found = code.find_variable(&new, *process, memory)?;
                self.textures.add_reference(handle, found, int(detail) != 0);
                Ok(())
            }
            _ => code.add_variable(&new, what == "managed", *process, memory),
        }
    }

    /// Stores a new handle at `slot`, and gives it.
    fn new_handle(&mut self, slot: u64) -> Result<u64, Failure> {
        self.next_handle += 16;
        self.put(slot, self.next_handle).map(|()| self.next_handle)
    }

    fn put<T: bytemuck::Pod>(&self, slot: u64, value: T) -> Status {
        Ok(self.context.process.set(slot, value)?)
    }
}

/// For a call that is only a hint.
fn succeed(_: &mut Runtime, _: &Call) -> Status {
    Ok(())
}
