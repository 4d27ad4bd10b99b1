//! Streams and events.

use std::time::Instant;

use kp_report::{Defect, Severity};
use rustc_hash::{FxHashMap, FxHashSet};

use super::errors::Error;
use super::graphs::Capture;
use super::memory::misuse;
use super::{Failure, Runtime, Status, Table, succeed};
use crate::context::{Misuse, Origin, Work};
use crate::order::{Clock, StreamId};
use crate::serve::Call;

/// `cudaStreamNonBlocking`.
const NON_BLOCKING: u64 = 1;
/// `cudaStreamPerThread`.
const PER_THREAD: u64 = 2;
/// `cudaEventDisableTiming`.
const DISABLE_TIMING: u64 = 2;

pub const CALLS: Table = &[
    ("StreamCreate", |it, call| it.create_stream([call.word(0), 0])),
    ("StreamCreateWithFlags StreamCreateWithPriority", |it, call| it.create_stream(call.words())),
    ("StreamDestroy", |it, call| {
        it.streams.ids.remove(&call.word(0)).map(drop).ok_or_else(|| no_such("stream"))
    }),
    ("StreamQuery", |it, call| {
        let id = it.refuse_capture(call.word(0)).and(it.stream(call.word(0)))?;
        let end = it.context.order.submit(id).clone();
        it.query(call.word(0), &end)
    }),
    ("EventQuery", |it, call| match it.event(call.word(0))? {
        Event::Reached(end, _) => it.query(call.word(0), &end),
        Event::Unrecorded | Event::Captured(_) => Ok(()),
    }),
    ("StreamSynchronize", |it, call| {
        let [handle] = call.words();
        it.refuse_capture(handle)?;
        let id = it.stream(handle)?;
        it.context.order.wait_for_stream(id);
        it.after_wait()
    }),
    ("DeviceGetStreamPriorityRange", |it, call| {
        let mut slots = call.words::<2>().into_iter().zip([0i32, -1]).filter(|it| it.0 != 0);
        slots.try_for_each(|(slot, priority)| it.put(slot, priority))
    }),
    ("StreamSetAttribute", succeed),
    ("LaunchHostFunc", |it, call| {
        let [stream, function, data] = call.words();
        it.submit(Work::Callback(function, [data, 0, 0]), stream, &call.origin, false)
    }),
    ("StreamAddCallback", |it, call| {
        let [stream, function, data] = call.words();
        it.submit(Work::Callback(function, [stream, 0, data]), stream, &call.origin, false)
    }),
    ("EventCreate", |it, call| it.create_event([call.word(0), 0])),
    ("EventCreateWithFlags", |it, call| it.create_event(call.words())),
    ("EventDestroy", |it, call| {
        it.streams.events.remove(&call.word(0)).map(drop).ok_or_else(|| no_such("event"))
    }),
    ("EventRecord EventRecordWithFlags", record),
    ("EventSynchronize", |it, call| {
        if let Event::Reached(clock, _) = it.event(call.word(0))? {
            it.context.order.wait(&clock);
        }
        Ok(())
    }),
    ("StreamWaitEvent", make_wait),
    ("EventElapsedTime", elapsed),
];

#[derive(Clone)]
enum Event {
    Unrecorded,
    Reached(Clock, Instant),
    Captured(Capture),
}

/// All by their handles.
#[derive(Default)]
pub struct Streams {
    ids: FxHashMap<u64, StreamId>,
    /// By thread.
    own: FxHashMap<u64, StreamId>,
    events: FxHashMap<u64, Event>,
    untimed: FxHashSet<u64>,
    /// The streams and events whose last query found them busy.
    queried: FxHashSet<u64>,
}

pub fn no_such(what: &str) -> Failure {
    misuse(
        Error::InvalidResourceHandle,
        format!("the {what} was never created, or has been destroyed"),
    )
}

fn record(runtime: &mut Runtime, call: &Call) -> Status {
    let [event, stream] = call.words();
    let id = runtime.event(event).and(runtime.stream(stream))?;
    let state = match runtime.graphs.capture(id) {
        Some(capture) => Event::Captured(capture.clone()),
        None => Event::Reached(runtime.context.order.submit(id).clone(), Instant::now()),
    };
    runtime.streams.events.insert(event, state);
    Ok(())
}

fn make_wait(runtime: &mut Runtime, call: &Call) -> Status {
    let [stream, event] = call.words();
    match (runtime.stream(stream)?, runtime.event(event)?) {
        (id, Event::Reached(clock, _)) => runtime.context.order.make_wait(id, &clock),
        (id, Event::Captured(capture)) => runtime.graphs.join(id, capture),
        (_, Event::Unrecorded) => {}
    }
    Ok(())
}

fn elapsed(runtime: &mut Runtime, call: &Call) -> Status {
    let [slot, start, stop] = call.words();
    if [start, stop].iter().any(|it| runtime.streams.untimed.contains(it)) {
        return Err(misuse(
            Error::InvalidResourceHandle,
            "an event that is timed was created with timing disabled",
        ));
    }
    let (Event::Reached(_, start), Event::Reached(clock, stop)) =
        (runtime.event(start)?, runtime.event(stop)?)
    else {
        return Err(misuse(
            Error::InvalidResourceHandle,
            "an event that is timed was never recorded",
        ));
    };
    if runtime.context.order.is_busy_before(&clock) {
        let message = "nothing has waited for the event, so a GPU may answer that it is not ready";
        runtime.context.report_as(
            Severity::Warning,
            Misuse::new(Defect::Api, message),
            &call.origin,
        );
    }
    runtime.put(slot, 1000.0 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()))
}

impl<'m> Runtime<'m> {
    fn create_stream(&mut self, [slot, flags]: [u64; 2]) -> Status {
        let handle = self.new_handle(slot)?;
        self.streams.ids.insert(handle, self.context.order.add_stream(flags & NON_BLOCKING == 0));
        Ok(())
    }

    fn create_event(&mut self, [slot, flags]: [u64; 2]) -> Status {
        let handle = self.new_handle(slot)?;
        self.streams.events.insert(handle, Event::Unrecorded);
        self.streams.untimed.extend((flags & DISABLE_TIMING != 0).then_some(handle));
        Ok(())
    }

    /// Work is not ready when it is first asked about, so only a program that heeds the answer has waited.
    fn query(&mut self, handle: u64, end: &Clock) -> Status {
        if self.context.order.is_busy_before(end) && self.streams.queried.insert(handle) {
            self.returned = Error::NotReady;
        } else {
            self.streams.queried.remove(&handle);
            self.context.order.wait(end);
        }
        Ok(())
    }

    /// `cudaStreamLegacy` is a small number too.
    pub(super) fn stream(&mut self, handle: u64) -> Result<StreamId, Failure> {
        let Self { context, streams, thread, .. } = self;
        if handle == PER_THREAD || handle == 0 && context.code.has_per_thread_default() {
            return Ok(*streams
                .own
                .entry(*thread)
                .or_insert_with(|| context.order.add_stream(true)));
        }
        let default = (handle < PER_THREAD).then_some(StreamId::DEFAULT);
        default.or(streams.ids.get(&handle).copied()).ok_or_else(|| no_such("stream"))
    }

    fn event(&self, handle: u64) -> Result<Event, Failure> {
        self.streams.events.get(&handle).cloned().ok_or_else(|| no_such("event"))
    }

    pub(super) fn is_capturing(&mut self, stream: u64) -> bool {
        self.stream(stream).is_ok_and(|id| self.graphs.capture(id).is_some())
    }

    pub(super) fn refuse_capture(&mut self, stream: u64) -> Status {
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
        if self.graphs.capture(id).is_some() {
            self.graphs.record(id, work, origin);
            return Ok(());
        }
        if id == StreamId::DEFAULT
            && self.graphs.captured().any(|it| self.context.order.is_blocking(it))
        {
            return Err(misuse(
                Error::StreamCaptureUnsupported,
                "the default stream would wait for a stream that is being captured",
            ));
        }
        self.context.perform(&work, id, origin)?;
        if waits {
            self.context.order.wait_for_stream(id);
        }
        Ok(())
    }
}
