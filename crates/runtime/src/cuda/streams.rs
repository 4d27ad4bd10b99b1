//! Streams, events, and graphs that are captured from streams.

use std::rc::Rc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::errors::Error;
use super::memory::misuse;
use super::{Call, FIRST_HANDLE, Failure, Runtime, Status, Table, succeed};
use crate::context::{Origin, Work};
use crate::order::{Clock, StreamId};

/// `cudaStreamNonBlocking`.
const NON_BLOCKING: u64 = 1;

pub const CALLS: Table = &[
    ("StreamCreate", |it, call| it.create_stream([call.words::<1>()[0], 0])),
    ("StreamCreateWithFlags StreamCreateWithPriority", |it, call| it.create_stream(call.words())),
    ("StreamDestroy", |it, call| {
        it.streams.ids.remove(&call.words::<1>()[0]).map(drop).ok_or_else(|| no_such("stream"))
    }),
    // All work is finished by the time that the program asks.
    ("StreamSynchronize StreamQuery", |it, call| {
        let [handle] = call.words();
        it.refuse_capture(handle)?;
        it.context.order.wait_for_stream(it.stream(handle)?);
        Ok(())
    }),
    ("DeviceGetStreamPriorityRange", |it, call| {
        let mut slots = call.words::<2>().into_iter().zip([0i32, -1]).filter(|it| it.0 != 0);
        slots.try_for_each(|(slot, priority)| it.put(slot, priority))
    }),
    ("StreamSetAttribute GraphUpload", succeed),
    ("LaunchHostFunc", |it, call| {
        let [stream, function, data] = call.words();
        it.submit(Work::Callback(function, [data, 0, 0]), stream, &call.origin, false)
    }),
    ("StreamAddCallback", |it, call| {
        let [stream, function, data] = call.words();
        it.submit(Work::Callback(function, [stream, 0, data]), stream, &call.origin, false)
    }),
    ("EventCreate EventCreateWithFlags", |it, call| {
        let handle = it.new_handle(call.words::<1>()[0])?;
        it.streams.events.insert(handle, Event::Unrecorded);
        Ok(())
    }),
    ("EventDestroy", |it, call| {
        it.streams.events.remove(&call.words::<1>()[0]).map(drop).ok_or_else(|| no_such("event"))
    }),
    ("EventRecord EventRecordWithFlags", record),
    ("EventSynchronize EventQuery", |it, call| {
        if let Event::Reached(clock, _) = it.event(call.words::<1>()[0])? {
            it.context.order.wait(&clock);
        }
        Ok(())
    }),
    ("StreamWaitEvent", make_wait),
    ("EventElapsedTime", elapsed),
    ("StreamBeginCapture", |it, call| {
        let [handle] = call.words();
        it.stream(handle).and(it.refuse_capture(handle))?;
        it.streams.captures.insert(handle, handle);
        it.streams.recorded.insert(handle, Vec::new());
        Ok(())
    }),
    ("StreamEndCapture", end_capture),
    ("StreamIsCapturing", |it, call| {
        it.put(call.words::<2>()[1], i32::from(it.is_capturing(call.words::<1>()[0])))
    }),
    ("GraphInstantiate GraphInstantiateWithFlags GraphClone", |it, call| {
        let [slot, graph] = call.words();
        let (graph, handle) = (it.graph(graph)?, it.new_handle(slot)?);
        it.streams.graphs.insert(handle, graph);
        Ok(())
    }),
    ("GraphLaunch", |it, call| {
        let [graph, stream] = call.words();
        for (work, origin) in it.graph(graph)?.iter() {
            let status = it.submit(work.clone(), stream, origin, false);
            it.conclude(status, origin);
        }
        Ok(())
    }),
    ("GraphGetNodes", |it, call| match call.words() {
        [graph, 0, count] => it.put(count, it.graph(graph)?.len() as u64),
        _ => Err(Failure::Unmodelled),
    }),
    ("GraphDestroy GraphExecDestroy", |it, call| {
        it.streams.graphs.remove(&call.words::<1>()[0]).map(drop).ok_or_else(|| no_such("graph"))
    }),
];

#[derive(Clone)]
enum Event {
    Unrecorded,
    Reached(Clock, Instant),
    /// In the capture that this stream began.
    Captured(u64),
}

/// In an order in which it can run.
type Graph<'m> = Vec<(Work<'m>, Origin)>;

/// All by their handles.
#[derive(Default)]
pub struct Streams<'m> {
    ids: FxHashMap<u64, StreamId>,
    events: FxHashMap<u64, Event>,
    /// For each stream that is being captured, the one that began the capture.
    captures: FxHashMap<u64, u64>,
    recorded: FxHashMap<u64, Graph<'m>>,
    graphs: FxHashMap<u64, Rc<Graph<'m>>>,
}

fn no_such(what: &str) -> Failure {
    misuse(
        Error::InvalidResourceHandle,
        format!("the {what} was never created, or has been destroyed"),
    )
}

fn record(runtime: &mut Runtime, call: &Call) -> Status {
    let [event, stream] = call.words();
    let id = runtime.event(event).and(runtime.stream(stream))?;
    let state = match runtime.streams.captures.get(&stream) {
        Some(&first) => Event::Captured(first),
        None => Event::Reached(runtime.context.order.submit(id).clone(), Instant::now()),
    };
    runtime.streams.events.insert(event, state);
    Ok(())
}

fn make_wait(runtime: &mut Runtime, call: &Call) -> Status {
    let [stream, event] = call.words();
    match (runtime.stream(stream)?, runtime.event(event)?) {
        (id, Event::Reached(clock, _)) => runtime.context.order.make_wait(id, &clock),
        (_, Event::Captured(first)) if runtime.streams.recorded.contains_key(&first) => {
            _ = runtime.streams.captures.insert(stream, first)
        }
        (_, Event::Captured(_) | Event::Unrecorded) => {}
    }
    Ok(())
}

fn elapsed(runtime: &mut Runtime, call: &Call) -> Status {
    let [slot, start, stop] = call.words();
    let (Event::Reached(_, start), Event::Reached(clock, stop)) =
        (runtime.event(start)?, runtime.event(stop)?)
    else {
        return Err(misuse(
            Error::InvalidResourceHandle,
            "an event that is timed was never recorded",
        ));
    };
    runtime.context.order.wait(&clock);
    runtime.put(slot, 1000.0 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()))
}

fn end_capture(runtime: &mut Runtime, call: &Call) -> Status {
    let [stream, slot] = call.words();
    let graph = runtime.streams.recorded.remove(&stream);
    let graph =
        graph.ok_or_else(|| misuse(Error::InvalidValue, "no capture began in this stream"))?;
    runtime.streams.captures.retain(|_, first| *first != stream);
    let handle = runtime.new_handle(slot)?;
    runtime.streams.graphs.insert(handle, Rc::new(graph));
    Ok(())
}

impl<'m> Runtime<'m> {
    fn create_stream(&mut self, [slot, flags]: [u64; 2]) -> Status {
        let handle = self.new_handle(slot)?;
        self.streams.ids.insert(handle, self.context.order.add_stream(flags & NON_BLOCKING == 0));
        Ok(())
    }

    /// `cudaStreamLegacy` and `cudaStreamPerThread` are small numbers, and count as the default stream.
    fn stream(&self, handle: u64) -> Result<StreamId, Failure> {
        let default = (handle < FIRST_HANDLE).then_some(StreamId::DEFAULT);
        default.or(self.streams.ids.get(&handle).copied()).ok_or_else(|| no_such("stream"))
    }

    fn event(&self, handle: u64) -> Result<Event, Failure> {
        self.streams.events.get(&handle).cloned().ok_or_else(|| no_such("event"))
    }

    fn graph(&self, handle: u64) -> Result<Rc<Graph<'m>>, Failure> {
        self.streams.graphs.get(&handle).cloned().ok_or_else(|| no_such("graph"))
    }

    pub(super) fn is_capturing(&self, stream: u64) -> bool {
        self.streams.captures.contains_key(&stream)
    }

    fn refuse_capture(&self, stream: u64) -> Status {
        match self.is_capturing(stream) {
            true => Err(misuse(Error::StreamCaptureUnsupported, "the stream is being captured")),
            false => Ok(()),
        }
    }

    /// `waits` if the call returns only when the work is done.
    pub(super) fn submit(
        &mut self,
        work: Work<'m>,
        stream: u64,
        origin: &Origin,
        waits: bool,
    ) -> Status {
        let id = self.stream(stream)?;
        if let Some(graph) =
            self.streams.captures.get(&stream).and_then(|it| self.streams.recorded.get_mut(it))
        {
            graph.push((work, origin.clone()));
            return Ok(());
        }
        self.context.perform(&work, id, origin)?;
        if waits {
            self.context.order.wait_for_stream(id);
        }
        Ok(())
    }
}
