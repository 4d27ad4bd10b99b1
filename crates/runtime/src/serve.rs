//! Answers one process's requests until it ends, whichever API it uses.

use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use kp_report::{Defect, Verdict, contain};

use crate::code::Code;
use crate::context::{Context, Origin};
use crate::memory::Memory;
use crate::order::Order;
use crate::places::Places;
use crate::process::Process;
use crate::protocol::{Client, Reply, Request};
use crate::{Served, Settings, cuda, opencl};

/// What the name of a call starts with for which the program was linked with a stand-in.
pub const MISSING: char = '?';
/// The first request of the OpenCL driver.
const OPENCL: &str = "opencl";

pub struct Call {
    pub origin: Origin,
    pub thread: u64,
    words: Vec<u64>,
    /// The arguments of a launch with `<<<...>>>`.
    pub bytes: Vec<u8>,
}

impl Call {
    /// An argument, or zero if it was left out.
    pub fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    pub fn words<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| self.word(index))
    }
}

/// An argument that is an `int` or an enum. The upper half of its word means nothing.
pub fn int(word: u64) -> i32 {
    word as i32
}

/// Likewise for an `unsigned`.
pub fn unsigned(word: u64) -> u64 {
    u64::from(word as u32)
}

/// A table has the names of calls, with spaces between those that do the same.
pub fn by_name<T: Copy>(tables: &[&'static [(&'static str, T)]]) -> Vec<(&'static str, T)> {
    let rows = tables.iter().copied().flatten();
    rows.flat_map(|&(names, it)| names.split_whitespace().map(move |name| (name, it))).collect()
}

pub trait Api<'m> {
    /// What a call returns when kernelproof itself fails.
    const FAILURE: u64;

    fn context(&mut self) -> &mut Context<'m>;

    fn answer(&mut self, name: &str, call: &Call) -> Result<Reply, Verdict>;
}

pub fn serve(
    stream: UnixStream,
    process: Process,
    settings: &Settings,
    is_interrupted: &AtomicBool,
) -> Served {
    let (modules, mut client) = (typed_arena::Arena::new(), Client::new(stream));
    let Ok(first) = client.request() else { return Default::default() };
    let is_opencl = first.name == OPENCL;
    let (textures, repeats, records, results, output, guards) = Default::default();
    let context = Context {
        settings,
        is_interrupted,
        process,
        client,
        code: Code::new(&modules),
        memory: Memory::new(settings.checks.contains(Defect::Uninitialized)),
        order: Order::new(!is_opencl),
        textures,
        repeats,
        records,
        results,
        started: Instant::now(),
        has_failed_assertion: false,
        output,
        guards,
        is_on_side_stream: false,
        triton: Default::default(),
    };
    match is_opencl {
        true => answer_all(opencl::Runtime::new(context), first),
        false => answer_all(cuda::Runtime::new(context), first),
    }
}

fn answer_all<'m, A: Api<'m>>(mut api: A, first: Request) -> Served {
    let (mut places, mut next) = (Places::new(api.context().process), Ok(first));
    while let Ok(Request { name, frames, words, bytes, thread, waits }) = next {
        let origin =
            Origin { name: Rc::from(name.trim_start_matches(MISSING)), at: places.of(frames) };
        let call = Call { origin, thread, words, bytes };
        let reply = contain(|| api.answer(&name, &call));
        let context = api.context();
        let reply = reply.unwrap_or_else(|verdict| {
            context.results.leave_unfinished(&call.origin.name, &call.origin.at, verdict);
            Reply::Number(A::FAILURE)
        });
        if waits {
            // The handler of a fault cannot print, and nor can `fwrite`.
            if !matches!(&*name, "fault" | "access") && !context.output.is_empty() {
                context.client.print(&std::mem::take(&mut context.output));
            }
            // A launch that does not wait cannot use the program's memory.
            context.client.reply(reply, context.memory.on_host > 0, context.guards.are_up());
        }
        next = context.client.request();
    }
    let Context { results, records, triton, .. } = api.context();
    Served {
        triton: std::mem::take(&mut triton.observations).finish(results),
        results: std::mem::take(results).into_outcomes(),
        records: std::mem::take(records).into_values().collect(),
    }
}
