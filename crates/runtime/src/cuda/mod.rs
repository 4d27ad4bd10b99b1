//! The calls of the CUDA runtime, and those of HIP, which our headers give the same numbers.
//!
//! Each file has a table of calls. A call gets its arguments as words, with zeros for those left out.

mod blas;
mod device;
mod errors;
mod kernels;
mod memory;
mod streams;

use std::io;
use std::rc::Rc;
use std::sync::LazyLock;

use kp_report::{Outcome, Reason, Verdict, contain};
use rustc_hash::FxHashMap;

use self::errors::Error;
use crate::code::Registration;
use crate::context::{Context, Misuse, Origin};
use crate::places::Places;
use crate::protocol::{Reply, Request};

/// What the name of a call starts with for which the program was linked with a stand-in.
pub const MISSING: char = '?';
/// These take a struct by value, which our headers pass by its address.
const BY_ADDRESS: [&str; 4] =
    ["Malloc3D", "Memset3D", "Memset3DAsync", "OccupancyMaxPotentialBlockSize"];
const FIRST_HANDLE: u64 = 0x1000;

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

const TABLES: [Table; 4] = [device::CALLS, kernels::CALLS, memory::CALLS, streams::CALLS];

fn names(tables: &'static [Table]) -> impl Iterator<Item = (&'static str, Handler)> {
    tables
        .iter()
        .copied()
        .flatten()
        .flat_map(|&(names, handler)| names.split_whitespace().map(move |name| (name, handler)))
}

/// By whole names.
static CALLS: LazyLock<FxHashMap<String, Handler>> = LazyLock::new(|| {
    let own = names(&TABLES)
        .flat_map(|(name, handler)| ["cuda", "hip"].map(|api| (format!("{api}{name}"), handler)));
    own.chain(names(&[blas::CALLS]).map(|(name, handler)| (format!("cublas{name}"), handler)))
        .collect()
});

/// The functions that a program may call as the vendor's own headers declare them.
pub fn exported_calls() -> Vec<String> {
    let texts = ["cudaGetErrorString", "cudaGetErrorName", "hipGetErrorString", "hipGetErrorName"];
    let plain = CALLS.keys().filter(|name| !BY_ADDRESS.iter().any(|it| name.ends_with(it)));
    let versions = plain.clone().filter(|it| it.starts_with("cublas")).map(|it| format!("{it}_v2"));
    let mut all = Vec::from_iter(plain.cloned().chain(versions).chain(texts.map(String::from)));
    all.sort_unstable();
    all
}

struct Call {
    origin: Origin,
    words: Vec<u64>,
}

impl Call {
    fn words<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| self.words.get(index).copied().unwrap_or(0))
    }
}

/// An argument that is an `int` or an enum. The upper half of its word means nothing.
fn int(word: u64) -> i32 {
    word as i32
}

pub struct Runtime<'m> {
    context: Context<'m>,
    places: Places,
    streams: streams::Streams<'m>,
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

impl<'m> Runtime<'m> {
    pub fn new(context: Context<'m>) -> Self {
        let (streams, shared_limits, blas, last_errors) = Default::default();
        let (places, next_handle, returned) =
            (Places::new(context.process), FIRST_HANDLE, Error::Success);
        Self {
            context,
            places,
            streams,
            shared_limits,
            blas,
            next_handle,
            last_errors,
            thread: 0,
            returned,
        }
    }

    /// Until the program ends.
    pub fn serve(mut self) -> Vec<Outcome> {
        while let Ok(request) = self.context.client.request() {
            let Request { name, frames, words, bytes, thread, waits } = request;
            let origin = Origin {
                name: Rc::from(name.trim_start_matches(MISSING)),
                at: self.places.of(frames),
            };
            let call = Call { origin, words };
            self.thread = thread;
            let reply = contain(|| self.answer(&name, &call, bytes)).unwrap_or_else(|verdict| {
                self.context.results.leave_unfinished(&call.origin.name, &call.origin.at, verdict);
                Reply::Number(Error::NotSupported as u64)
            });
            if waits {
                if name != "fault" && !self.context.output.is_empty() {
                    self.context.client.print(&std::mem::take(&mut self.context.output));
                }
                // A launch that does not wait cannot use the program's memory.
                self.context.client.reply(reply, self.context.memory.on_host > 0);
            }
        }
        self.context.results.into_outcomes()
    }

    fn answer(&mut self, name: &str, call: &Call, bytes: Vec<u8>) -> Result<Reply, Verdict> {
        let [first] = call.words();
        let status = match name {
            "fault" => {
                let origin = Origin { name: "the host".into(), ..call.origin.clone() };
                return Ok(Reply::Number(self.context.fault(first, &origin).into()));
            }
            "kernel" | "variable" | "managed" => {
                let why = |error| {
                    Verdict::Error(format!("cannot load the program's device code: {error}"))
                };
                return self.register(name, call).map(|()| Reply::Number(0)).map_err(why);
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
                let status = match (name, CALLS.get(name.trim_end_matches("_v2"))) {
                    ("exit", _) => return Ok(Reply::Number(0)),
                    ("launch", _) => self.launch_with_chevrons(call, bytes),
                    (_, Some(handler)) => handler(self, call),
                    (_, None) => Err(Failure::Unmodelled),
                };
                self.context.raise_guards();
                status
            }
        };
        Ok(Reply::Number(self.conclude(status, &call.origin) as u64))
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
        let ([file, handle, symbol, length], Context { code, memory, process, .. }) =
            (call.words(), &mut self.context);
        let symbol = String::from_utf8_lossy(&process.bytes(symbol, length)?).into_owned();
        let new = Registration { file, handle, symbol };
        match what {
            "kernel" => code.add_kernel(&new, *process, memory),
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
