//! The calls of OpenCL 3.0, with none of its optional features but images.
//!
//! Each file has two tables: calls that return a status, and calls that make something and store
//! their status through an argument.

mod buffers;
pub mod driver;
mod errors;
mod images;
mod kernels;
mod objects;
mod platform;
mod programs;
mod queues;
mod transfers;

use std::collections::VecDeque;
use std::sync::LazyLock;

use kp_report::{Reason, Verdict};
use rustc_hash::FxHashMap;

use self::errors::{Error, Failure};
use self::objects::Objects;
use crate::context::Context;
use crate::protocol::Reply;
use crate::serve::{Api, Call, by_name};

type Status = Result<(), Failure>;
type Made = Result<u64, Failure>;
/// Names without `cl`, and what they do.
type Table = &'static [(&'static str, for<'m> fn(&mut Runtime<'m>, &Call) -> Status)];
/// Likewise, with the index of the argument for the status.
type Makers = &'static [(&'static str, (usize, for<'m> fn(&mut Runtime<'m>, &Call) -> Made))];

#[derive(Clone, Copy)]
enum Handler {
    Plain(for<'m> fn(&mut Runtime<'m>, &Call) -> Status),
    Maker(usize, for<'m> fn(&mut Runtime<'m>, &Call) -> Made),
}

static CALLS: LazyLock<FxHashMap<&str, Handler>> = LazyLock::new(|| {
    let (plain, makers): (Vec<Table>, Vec<Makers>) = [
        (buffers::CALLS, buffers::MAKERS),
        (images::CALLS, images::MAKERS),
        (kernels::CALLS, kernels::MAKERS),
        (platform::CALLS, platform::MAKERS),
        (programs::CALLS, programs::MAKERS),
        (queues::CALLS, queues::MAKERS),
        (transfers::CALLS, transfers::MAKERS),
    ]
    .into_iter()
    .unzip();
    let plain = by_name(&plain).into_iter().map(|(name, it)| (name, Handler::Plain(it)));
    let makers =
        by_name(&makers).into_iter().map(|(name, (at, it))| (name, Handler::Maker(at, it)));
    plain.chain(makers).collect()
});

pub struct Runtime<'m> {
    context: Context<'m>,
    objects: Objects<'m>,
    /// The commands that wait for a user event, in the order in which they came.
    pending: VecDeque<queues::Command<'m>>,
    /// The driver's function that waits for an event.
    waiter: u64,
    platform: u64,
    device: u64,
}

impl<'m> Api<'m> for Runtime<'m> {
    const FAILURE: u64 = 0;

    fn context(&mut self) -> &mut Context<'m> {
        &mut self.context
    }

    fn answer(&mut self, name: &str, call: &Call) -> Result<Reply, Verdict> {
        let handler = name.strip_prefix("cl").and_then(|it| CALLS.get(it));
        Ok(Reply::Number(match (name, handler) {
            ("opencl", _) => {
                [self.objects.dispatch, self.waiter, self.platform] = call.words();
                self.device = self.platform + 8;
                0
            }
            ("await", _) => self.goes_on_waiting(call.word(0)).into(),
            ("exit", _) => 0,
            (_, Some(Handler::Plain(handler))) => {
                let status = handler(self, call);
                self.conclude(status, call) as u64
            }
            (_, Some(&Handler::Maker(at, handler))) => {
                let made = handler(self, call);
                let handle = *made.as_ref().unwrap_or(&0);
                let status = self.conclude(made.map(drop), call);
                _ = self.put(call.word(at), status);
                handle
            }
            (_, None) => self.conclude(Err(Failure::Unmodelled), call) as u64,
        }))
    }
}

/// The answer to a query.
struct Info(Vec<u8>);

impl Info {
    fn text(text: &str) -> Self {
        Self([text.as_bytes(), &[0]].concat())
    }

    /// A `cl_uint`, a `cl_bool` or an enum.
    fn uint(value: u64) -> Self {
        Self((value as u32).to_le_bytes().into())
    }

    /// A size, a handle or a set of flags.
    fn word(value: u64) -> Self {
        Self::words(&[value])
    }

    fn words(values: &[u64]) -> Self {
        Self(bytemuck::cast_slice(values).into())
    }
}

impl<'m> Runtime<'m> {
    pub fn new(context: Context<'m>) -> Self {
        let (objects, pending, waiter, platform, device) = Default::default();
        Self { context, objects, pending, waiter, platform, device }
    }

    fn conclude(&mut self, status: Status, Call { origin, .. }: &Call) -> i32 {
        match status {
            Ok(()) => 0,
            Err(Failure::Plain(error)) => error as i32,
            Err(Failure::Misuse(error, misuse)) => {
                self.context.report(misuse, origin);
                error as i32
            }
            Err(Failure::Unmodelled) => {
                let verdict = Verdict::Unknown(Reason::UnmodelledCall(origin.name.to_string()));
                self.context.results.leave_unfinished(&origin.name, &origin.at, verdict);
                Error::InvalidOperation as i32
            }
        }
    }

    /// Unless `slot` is null.
    fn put<T: bytemuck::Pod>(&self, slot: u64, value: T) -> Status {
        if slot == 0 { Ok(()) } else { Ok(self.context.process.set(slot, value)?) }
    }

    /// The last three arguments of a query start at `at`: the room, the place, and where its size goes.
    fn give(&self, call: &Call, at: usize, Info(bytes): Info) -> Status {
        let [room, place, size_slot] = [0, 1, 2].map(|index| call.word(at + index));
        if place != 0 {
            if room < bytes.len() as u64 {
                return Err(Error::InvalidValue.into());
            }
            self.context.process.write(place, &bytes)?;
        }
        self.put(size_slot, bytes.len() as u64)
    }

    /// Likewise for a list, whose room and length count its elements.
    fn give_list(&self, [room, place, count_slot]: [u64; 3], all: &[u64]) -> Status {
        if place != 0 {
            let given = &all[..all.len().min(room as u32 as usize)];
            if room as u32 == 0 {
                return Err(Error::InvalidValue.into());
            }
            self.context.process.write(place, bytemuck::cast_slice(given))?;
        }
        self.put(count_slot, all.len() as u32)
    }

    /// `count` is a `cl_uint`.
    fn list(&self, count: u64, address: u64) -> Result<Vec<u64>, Failure> {
        let bytes = self.context.process.bytes(address, 8 * u64::from(count as u32))?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }

    /// Pairs of a name and a value, and the zero that ends them. Empty for a null pointer.
    fn properties(&self, address: u64) -> Result<Vec<u64>, Failure> {
        let mut words = Vec::new();
        while address != 0 && (words.len() % 2 == 0 || words.last() != Some(&0)) {
            words.push(self.context.process.get(address + 8 * words.len() as u64)?);
        }
        Ok(words)
    }
}
