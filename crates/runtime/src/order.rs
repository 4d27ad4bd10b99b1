//! What orders the work of streams and of the host, and the races that are left.
//!
//! Work runs as soon as it is submitted. Vector clocks say what a GPU could have run at the same time.
//! All threads of the host share one clock, since their own synchronisation is not seen.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use kp_exec::Footprint;

use crate::places::Place;

/// The host keeps this many unfinished uses of one buffer by one stream apart. Older ones are joined.
const MAX_PENDING: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StreamId(usize);

impl StreamId {
    pub const DEFAULT: Self = Self(0);
}

/// For each stream, how much of its work is known to be finished.
#[derive(Clone, Debug, Default)]
pub struct Clock(BTreeMap<StreamId, u64>);

impl Clock {
    fn of(&self, stream: StreamId) -> u64 {
        self.0.get(&stream).copied().unwrap_or(0)
    }

    pub fn join(&mut self, other: &Self) {
        for (&stream, &tick) in &other.0 {
            let own = self.0.entry(stream).or_default();
            *own = tick.max(*own);
        }
    }
}

/// A launch or a call, and the bytes of one buffer that it accesses.
#[derive(Clone, PartialEq)]
pub struct Use {
    pub name: Rc<str>,
    pub at: Place,
    /// `None` if it was not kept.
    pub footprint: Option<Footprint>,
    /// A callback has run after it, and may have told the host so.
    pub is_called_back: bool,
    /// It is a kernel that may tell the host through a flag that it has written.
    pub may_signal: bool,
}

pub enum Conflict {
    Race {
        earlier: Use,
        byte: u64,
        later_writes: bool,
    },
    /// The footprint of this earlier use was not kept, or a callback may order it.
    Possible(Use),
}

struct Stream {
    clock: Clock,
    /// It waits for the default stream, and that for it.
    is_blocking: bool,
}

pub struct Order {
    streams: Vec<Stream>,
    /// OpenCL has no default stream.
    has_default: bool,
    lanes: Vec<StreamId>,
    /// What the blocking streams have been given.
    blocking: Clock,
    host: Clock,
    /// By the address of a buffer, and by stream: its uses that may be unfinished, with their ticks.
    pending: BTreeMap<u64, BTreeMap<StreamId, VecDeque<(u64, Use)>>>,
}

impl Order {
    pub fn new(has_default: bool) -> Self {
        let (lanes, blocking, host, pending) = Default::default();
        let default = Stream { clock: Clock::default(), is_blocking: true };
        Self { streams: vec![default], has_default, lanes, blocking, host, pending }
    }

    pub fn add_stream(&mut self, is_blocking: bool) -> StreamId {
        self.streams.push(Stream { clock: Clock::default(), is_blocking });
        StreamId(self.streams.len() - 1)
    }

    /// Whether two pieces of work may run at once. A stream that was added may be the only one in use.
    pub fn has_streams(&self) -> bool {
        self.streams.len() > 1 + usize::from(!self.has_default)
    }

    /// A stream for work that follows `earlier` and nothing else, as a node of a graph does.
    pub fn lane_after(&mut self, earlier: &Clock) -> StreamId {
        let is_done = |&&id: &&StreamId| {
            self.streams[id.0]
                .clock
                .0
                .iter()
                .all(|(&it, &tick)| tick <= earlier.of(it).max(self.host.of(it)))
        };
        let id = self.lanes.iter().find(is_done).copied().unwrap_or_else(|| {
            let id = self.add_stream(false);
            self.lanes.push(id);
            id
        });
        self.streams[id.0].clock.join(earlier);
        id
    }

    pub fn is_blocking(&self, id: StreamId) -> bool {
        self.streams[id.0].is_blocking
    }

    /// When the work that a stream has been given ends.
    pub fn end_of(&self, id: StreamId) -> &Clock {
        &self.streams[id.0].clock
    }

    /// Starts the next piece of a stream's work, and gives the time at which that ends.
    pub fn submit(&mut self, id: StreamId) -> &Clock {
        if self.streams[id.0].is_blocking {
            let earlier =
                if id == StreamId::DEFAULT { &self.blocking } else { &self.streams[0].clock };
            let earlier = earlier.clone();
            self.streams[id.0].clock.join(&earlier);
        }
        let Stream { clock, is_blocking } = &mut self.streams[id.0];
        clock.join(&self.host);
        *clock.0.entry(id).or_default() += 1;
        if *is_blocking {
            self.blocking.join(clock);
        }
        clock
    }

    pub fn make_wait(&mut self, id: StreamId, until: &Clock) {
        self.streams[id.0].clock.join(until);
        self.submit(id);
    }

    pub fn wait(&mut self, until: &Clock) {
        self.host.join(until);
        self.pending.retain(|_, streams| {
            streams.retain(|&stream, uses| {
                uses.retain(|(tick, _)| *tick > self.host.of(stream));
                !uses.is_empty()
            });
            !streams.is_empty()
        });
    }

    /// Whether work on some buffer may still be under way, at this time.
    pub fn is_busy_before(&self, time: &Clock) -> bool {
        let mut all = self.pending.values().flatten();
        all.any(|(&stream, uses)| uses.iter().any(|it| it.0 <= time.of(stream)))
    }

    /// A function of the host runs after the stream's work.
    pub fn call_back(&mut self, id: StreamId) {
        for (&stream, uses) in self.pending.values_mut().flatten() {
            let done = self.streams[id.0].clock.of(stream);
            uses.iter_mut().for_each(|(tick, it)| it.is_called_back |= *tick <= done);
        }
    }

    pub fn wait_for_stream(&mut self, id: StreamId) {
        let clock = self.submit(id).clone();
        self.wait(&clock);
    }

    pub fn wait_for_device(&mut self) {
        self.streams.iter().for_each(|stream| self.host.join(&stream.clock));
        self.pending.clear();
    }

    /// Notes a use by the work that was last submitted to a stream.
    pub fn note(&mut self, id: StreamId, buffer: u64, new: Use) -> Option<Conflict> {
        let clock = &self.streams[id.0].clock;
        let streams = self.pending.entry(buffer).or_default();
        let unordered = streams.iter().flat_map(|(&other, uses)| {
            uses.iter().filter(move |(tick, _)| *tick > clock.of(other)).map(|it| &it.1)
        });
        let conflict = new.footprint.as_ref().and_then(|own| first_conflict(unordered, own));
        let uses = streams.entry(id).or_default();
        uses.retain(|(_, old)| *old != new);
        uses.push_back((clock.of(id), new));
        if uses.len() > MAX_PENDING
            && let Some((tick, oldest)) = uses.pop_front()
            && let Some(next) = uses.iter().position(|it| it.1.at == oldest.at)
            && let Some((_, next)) = uses.remove(next)
        {
            // With the earlier tick, the two race only with what the oldest is not ordered before.
            let both = oldest.footprint.zip(next.footprint).map(|(mut both, more)| {
                both.add(more);
                both
            });
            uses.push_front((tick, Use { footprint: both, ..next }));
        }
        conflict
    }

    /// The uses that the host has not waited for, each with its buffer.
    pub fn unfinished(&self) -> impl Iterator<Item = (u64, &Use)> {
        self.pending.iter().flat_map(|(&buffer, streams)| {
            streams.values().flatten().map(move |it| (buffer, &it.1))
        })
    }
}

pub fn first_conflict<'u>(
    earlier: impl Iterator<Item = &'u Use>,
    later: &Footprint,
) -> Option<Conflict> {
    let conflicts = earlier.filter_map(|earlier| match &earlier.footprint {
        Some(footprint) => {
            later.conflict(footprint).map(|(byte, later_writes)| match earlier.is_called_back {
                true => Conflict::Possible(earlier.clone()),
                false => Conflict::Race { earlier: earlier.clone(), byte, later_writes },
            })
        }
        None => Some(Conflict::Possible(earlier.clone())),
    });
    conflicts.min_by_key(|it| matches!(it, Conflict::Possible(_)))
}
