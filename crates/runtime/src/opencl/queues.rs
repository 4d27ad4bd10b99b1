//! Queues, their commands, and events.
//!
//! A command runs as soon as its events are complete, which is at once unless one is a user event.

use kp_exec::Ban;

use super::errors::{Error, Failure};
use super::platform::Properties;
use super::{Info, Made, Makers, Runtime, Status, Table};
use crate::context::{Origin, Work};
use crate::order::{Clock, StreamId};
use crate::serve::{Call, int, unsigned};

const OUT_OF_ORDER: u64 = 1;
const PROFILING: u64 = 2;
const QUEUE_PROPERTIES: u64 = 0x1093;
/// Kinds of command.
const MARKER: u64 = 0x11FE;
const USER: u64 = 0x1204;
const BARRIER: u64 = 0x1205;
/// States of an event. An error is below them all.
const COMPLETE: i32 = 0;
const SUBMITTED: i32 = 2;

pub const CALLS: Table = &[
    ("RetainCommandQueue", |it, call| it.retain::<Queue>(call)),
    ("ReleaseCommandQueue", |it, call| it.release::<Queue>(call)),
    ("GetCommandQueueInfo", |it, call| {
        let (queue, object) = it.objects.entry::<Queue>(call.word(0))?;
        let info = match unsigned(call.word(1)) {
            0x1090 => Info::word(object.context),
            0x1091 => Info::word(it.device),
            0x1092 => Info::uint(object.references),
            QUEUE_PROPERTIES => Info::word(queue.flags),
            0x1094 => return Err(Error::InvalidQueue.into()),
            0x1095 => Info::word(0),
            0x1098 => Info::words(&queue.properties),
            _ => return Err(Error::InvalidValue.into()),
        };
        it.give(call, 2, info)
    }),
    ("Flush", |it, call| it.objects.get::<Queue>(call.word(0)).map(drop)),
    ("Finish", |it, call| it.mark(call, MARKER, [0; 3], true)),
    ("EnqueueMarker", |it, call| {
        Error::InvalidValue.unless(call.word(1) != 0, "there is no place for the event")?;
        it.mark(call, MARKER, [0, 0, call.word(1)], false)
    }),
    ("EnqueueBarrier", |it, call| it.mark(call, BARRIER, [0; 3], false)),
    ("EnqueueWaitForEvents", |it, call| {
        it.mark(call, BARRIER, [call.word(1), call.word(2), 0], false)
    }),
    ("EnqueueMarkerWithWaitList", |it, call| it.mark(call, MARKER, events_at(call, 1), false)),
    ("EnqueueBarrierWithWaitList", |it, call| it.mark(call, BARRIER, events_at(call, 1), false)),
    ("RetainEvent", |it, call| it.retain::<Event>(call)),
    ("ReleaseEvent", |it, call| it.release::<Event>(call)),
    ("WaitForEvents", |it, call| {
        let [count, list] = call.words();
        Error::InvalidValue
            .unless(unsigned(count) != 0 && list != 0, "the list of events is empty")?;
        let events = it.list(count, list)?;
        events
            .iter()
            .try_for_each(|&event| it.objects.beside::<Event>(event, events[0]).map(drop))?;
        events.into_iter().try_for_each(|event| it.wait_for(event))
    }),
    ("GetEventInfo", event_info),
    ("GetEventProfilingInfo", |it, call| {
        let event = it.objects.get::<Event>(call.word(0))?;
        let is_kept =
            event.queue != 0 && it.objects.get::<Queue>(event.queue)?.flags & PROFILING != 0;
        let time = match unsigned(call.word(1)) {
            _ if !is_kept || event.status != COMPLETE => {
                return Err(Error::ProfilingUnavailable.into());
            }
            0x1280..=0x1282 => event.times[0],
            0x1283 | 0x1284 => event.times[1],
            _ => return Err(Error::InvalidValue.into()),
        };
        it.give(call, 2, Info::word(time))
    }),
    ("SetUserEventStatus", |it, call| {
        let (event, status) = (it.objects.get::<Event>(call.word(0))?, int(call.word(1)));
        Error::InvalidEvent.unless(event.kind == USER, "it is no user event")?;
        Error::InvalidValue
            .unless(status <= COMPLETE, "the status is neither complete nor an error")?;
        Error::InvalidOperation
            .unless(event.status > COMPLETE, "the status has been set before")?;
        it.complete(call.word(0), status, Clock::default(), [0; 2]).and_then(|()| it.advance())
    }),
    ("SetEventCallback", |it, call| {
        let [handle, state, function, data] = call.words();
        let event = it.objects.get_mut::<Event>(handle)?;
        Error::InvalidValue.unless(
            function != 0 && unsigned(state) <= 2,
            "the callback or its state is not valid",
        )?;
        event.callbacks.push((function, int(state), data));
        it.call_back(handle)
    }),
];

pub const MAKERS: Makers = &[
    ("CreateCommandQueue", (3, |it, call| it.add_queue(call, call.word(2), Vec::new()))),
    (
        "CreateCommandQueueWithProperties",
        (3, |it, call| {
            let properties = it.properties(call.word(2))?;
            match properties[..] {
                [] | [0] => it.add_queue(call, 0, properties),
                [QUEUE_PROPERTIES, flags, 0] => it.add_queue(call, flags, properties),
                _ => Err(Error::InvalidValue.into()),
            }
        }),
    ),
    (
        "CreateUserEvent",
        (1, |it, call| {
            it.objects.get::<Properties>(call.word(0))?;
            it.add(call.word(0), Event::new(0, USER))
        }),
    ),
];

pub struct Queue {
    stream: StreamId,
    flags: u64,
    properties: Vec<u64>,
    /// Out of order: when all its commands end, and when its last barrier does.
    all: Clock,
    barrier: Clock,
}

pub struct Event {
    /// Null for a user event.
    queue: u64,
    kind: u64,
    status: i32,
    end: Clock,
    /// When it started and ended, in nanoseconds.
    times: [u64; 2],
    /// Each a function, the state that it waits for, and its data.
    callbacks: Vec<(u64, i32, u64)>,
}

impl Event {
    fn new(queue: u64, kind: u64) -> Self {
        Self {
            queue,
            kind,
            status: SUBMITTED,
            end: Clock::default(),
            times: [0; 2],
            callbacks: Vec::new(),
        }
    }
}

/// What a command does.
#[derive(Default)]
pub struct Task<'m> {
    /// The number of its `CL_COMMAND_*`.
    pub kind: u64,
    pub work: Option<Work<'m>>,
    /// In an allocation: a mapping that starts, or else one that ends.
    pub mapping: Option<(u64, Ban, bool)>,
    /// The pages of a mapping that ends.
    pub pages: Option<std::ops::Range<u64>>,
    /// The objects that must last until then.
    pub held: Vec<u64>,
    pub blocks: bool,
}

pub struct Command<'m> {
    task: Task<'m>,
    origin: Origin,
    queue: u64,
    event: u64,
    waits: Vec<u64>,
}

impl Command<'_> {
    /// Whether it waits for all earlier commands even in a queue that is out of order.
    fn follows_all(&self) -> bool {
        matches!(self.task.kind, MARKER | BARRIER) && self.waits.is_empty()
    }
}

/// The three arguments that end a call that enqueues: the length of a list, the list, and a new event's place.
pub fn events_at(call: &Call, at: usize) -> [u64; 3] {
    [0, 1, 2].map(|index| call.word(at + index))
}

fn event_info(runtime: &mut Runtime, call: &Call) -> Status {
    let (event, object) = runtime.objects.entry::<Event>(call.word(0))?;
    let info = match unsigned(call.word(1)) {
        0x11D0 => Info::word(event.queue),
        0x11D1 => Info::uint(event.kind),
        0x11D2 => Info::uint(object.references),
        0x11D3 => {
            runtime.context.order.wait(&event.end);
            Info::uint(event.status as u64)
        }
        0x11D4 => Info::word(object.context),
        _ => return Err(Error::InvalidValue.into()),
    };
    runtime.give(call, 2, info)
}

impl<'m> Runtime<'m> {
    fn add_queue(&mut self, call: &Call, flags: u64, properties: Vec<u64>) -> Made {
        self.objects.get::<Properties>(call.word(0))?;
        self.own_device(call.word(1))?;
        match flags {
            0..4 => {}
            4..16 => return Err(Error::InvalidQueueProperties.into()),
            _ => return Err(Error::InvalidValue.into()),
        }
        let (stream, (all, barrier)) = (self.context.order.add_stream(false), Default::default());
        self.add(call.word(0), Queue { stream, flags, properties, all, barrier })
    }

    fn mark(&mut self, call: &Call, kind: u64, events: [u64; 3], blocks: bool) -> Status {
        self.enqueue(call, &call.origin, events, Task { kind, blocks, ..Task::default() })
    }

    /// The queue is the call's first argument.
    pub(super) fn enqueue(
        &mut self,
        call: &Call,
        origin: &Origin,
        events: [u64; 3],
        mut task: Task<'m>,
    ) -> Status {
        let (queue, [count, list, slot], blocks) = (call.word(0), events, task.blocks);
        self.objects.get::<Queue>(queue)?;
        Error::InvalidWaitList.unless(
            (unsigned(count) == 0) == (list == 0),
            "the list of events and its length disagree",
        )?;
        let waits = self.list(count, list)?;
        for &event in &waits {
            let is_event = self.objects.get::<Event>(event).is_ok();
            Error::InvalidWaitList
                .unless(is_event, "an event in the list is null, or has been released")?;
            self.objects.beside::<Event>(event, queue)?;
        }
        let event = self.add(queue, Event::new(queue, task.kind))?;
        task.held.extend(waits.iter().chain([&event]));
        task.held.iter().for_each(|&it| self.objects.hold(it));
        self.pending.push_back(Command { task, origin: origin.clone(), queue, event, waits });
        let status =
            self.advance().and_then(|()| if blocks { self.wait_for(event) } else { Ok(()) });
        if slot == 0 {
            self.let_go(event, &origin.at);
        }
        status.and(self.put(slot, event))
    }

    /// Runs every command that can run.
    fn advance(&mut self) -> Status {
        let is_ready = |runtime: &Self, index: usize| {
            let Self { pending, objects, .. } = runtime;
            let own = &pending[index];
            let is_ordered = own.follows_all()
                || objects.get::<Queue>(own.queue).is_ok_and(|it| it.flags & OUT_OF_ORDER == 0);
            let mut earlier = pending.range(..index).filter(|it| it.queue == own.queue);
            !earlier.any(|it| is_ordered || it.task.kind == BARRIER)
                && own
                    .waits
                    .iter()
                    .all(|&it| objects.get::<Event>(it).is_ok_and(|it| it.status <= COMPLETE))
        };
        while let Some(index) = (0..self.pending.len()).find(|&index| is_ready(self, index))
            && let Some(command) = self.pending.remove(index)
        {
            self.execute(&command)?;
            command.task.held.iter().for_each(|&it| self.let_go(it, &command.origin.at));
        }
        Ok(())
    }

    fn execute(&mut self, command: &Command<'m>) -> Status {
        let (Command { task, origin, .. }, mut after, mut status) =
            (command, Clock::default(), COMPLETE);
        for &event in &command.waits {
            let event = self.objects.get::<Event>(event)?;
            after.join(&event.end);
            status = if event.status < COMPLETE { Error::FailedWait as i32 } else { status };
        }
        let (queue, context) = (self.objects.get_mut::<Queue>(command.queue)?, &mut self.context);
        let is_out_of_order = queue.flags & OUT_OF_ORDER != 0;
        after.join(if command.follows_all() { &queue.all } else { &queue.barrier });
        let stream = if is_out_of_order { context.order.lane_after(&after) } else { queue.stream };
        context.order.make_wait(stream, &after);
        let start = context.started.elapsed().as_nanos() as u64;
        if let Some(work) = task.work.as_ref().filter(|_| status == COMPLETE)
            && let Err(misuse) = context.perform(work, stream, origin)
        {
            context.report(misuse, origin);
        }
        if let Some((allocation, ban, starts)) = &task.mapping {
            let bans = &mut context.memory[*allocation].bans;
            match bans.iter().position(|it| it == ban) {
                Some(index) if !starts => _ = bans.remove(index),
                _ => bans.extend(starts.then(|| ban.clone())),
            }
        }
        task.pages.iter().for_each(|pages| context.client.release(pages.clone()));
        let (end, times) = (
            context.order.end_of(stream).clone(),
            [start, context.started.elapsed().as_nanos() as u64],
        );
        if is_out_of_order {
            queue.all.join(&end);
            if task.kind == BARRIER {
                queue.barrier.join(&end);
            }
        }
        self.complete(command.event, status, end, times)
    }

    fn complete(&mut self, handle: u64, status: i32, end: Clock, times: [u64; 2]) -> Status {
        let event = self.objects.get_mut::<Event>(handle)?;
        (event.status, event.end, event.times) = (status, end, times);
        self.call_back(handle)
    }

    fn call_back(&mut self, handle: u64) -> Status {
        let Event { status, end, callbacks, .. } = self.objects.get_mut::<Event>(handle)?;
        for (function, state, data) in callbacks.extract_if(.., |it| *status <= it.1) {
            self.context.order.wait(end);
            let state = if *status < COMPLETE { *status } else { state };
            self.context.client.defer_aside(function, [handle, state as u64, data]);
        }
        Ok(())
    }

    fn wait_for(&mut self, handle: u64) -> Status {
        let event = self.objects.get::<Event>(handle)?;
        match event.status {
            COMPLETE => self.context.order.wait(&event.end),
            ..COMPLETE => return Err(Failure::Plain(Error::FailedWait)),
            _ => {
                self.objects.hold(handle);
                self.context.client.defer(self.waiter, [handle, 0, 0]);
            }
        }
        Ok(())
    }

    /// For the driver's loop that [`Self::wait_for`] has started.
    pub(super) fn goes_on_waiting(&mut self, handle: u64) -> bool {
        let is_pending = self.objects.get::<Event>(handle).is_ok_and(|it| it.status > COMPLETE);
        if !is_pending {
            _ = self.wait_for(handle);
            self.let_go(handle, &Default::default());
        }
        is_pending
    }
}
