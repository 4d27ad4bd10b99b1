//! The plainest possible meaning of a random program: threads run one at a time, each with a vector
//! clock, and every pair of accesses to a byte is compared.

use std::collections::{BTreeSet, VecDeque};

use kp_ir::{Type, eval};

use crate::program::{Array, BYTES, DATA, Element, Expr, GUIDES, Program, Statement, WARP_SIZE};

/// What one thread does, with all guides replaced by their values.
#[derive(Clone, Debug)]
enum Event<'p> {
    SetData(usize, Expr),
    Access {
        element: &'p Element,
        offset: usize,
        action: Action,
    },
    EnterHelper,
    LeaveHelper,
    /// With the path of statements and iterations that leads to it.
    Barrier(u64, Vec<u32>),
    WarpBarrier,
}

#[derive(Clone, Debug)]
enum Action {
    Load(usize),
    Store(Expr),
    Add(Expr),
}

enum Exit {
    Break,
    Continue,
    Return,
}

struct Tracer<'p> {
    program: &'p Program,
    input: &'p [u8],
    ids: (u32, u32),
    guides: [u32; GUIDES],
    path: Vec<u32>,
    events: VecDeque<Event<'p>>,
}

fn evaluate(expr: &Expr, data: &[u32]) -> u32 {
    match expr {
        Expr::Constant(number) => *number,
        Expr::Data(index) => data[*index],
        Expr::Binary(op, a, b) => {
            eval::binary(*op, Type::I32, evaluate(a, data).into(), evaluate(b, data).into()) as u32
        }
        Expr::Guide(_) | Expr::Lane | Expr::Group | Expr::Input(_) => unreachable!("it is bound"),
    }
}

impl<'p> Tracer<'p> {
    fn bind(&self, expr: &Expr) -> Expr {
        match expr {
            Expr::Constant(_) | Expr::Data(_) => expr.clone(),
            Expr::Guide(index) => Expr::Constant(self.guides[*index]),
            Expr::Group => Expr::Constant(self.ids.0),
            Expr::Lane => Expr::Constant(self.ids.1),
            Expr::Input(index) => {
                Expr::Constant(self.input[self.guide(index) as usize % BYTES as usize].into())
            }
            Expr::Binary(op, a, b) => Expr::Binary(*op, self.bind(a).into(), self.bind(b).into()),
        }
    }

    fn guide(&self, expr: &Expr) -> u32 {
        evaluate(&self.bind(expr), &[])
    }

    fn access(&mut self, element: &'p Element, action: Action) {
        let offset = (u64::from(self.guide(&element.index)) * element.size % BYTES) as usize;
        self.events.push_back(Event::Access { element, offset, action });
    }

    fn within(&mut self, step: u32, body: &'p [Statement]) -> Result<(), Exit> {
        body.iter().zip(0..).try_for_each(|(statement, index)| {
            self.path.extend([step, index]);
            let result = self.statement(statement);
            self.path.truncate(self.path.len() - 2);
            result
        })
    }

    fn statement(&mut self, statement: &'p Statement) -> Result<(), Exit> {
        match statement {
            Statement::SetGuide(index, value) => self.guides[*index] = self.guide(value),
            Statement::SetData(index, value) => {
                self.events.push_back(Event::SetData(*index, self.bind(value)))
            }
            Statement::Load(index, element) => self.access(element, Action::Load(*index)),
            Statement::Store(element, value) => {
                self.access(element, Action::Store(self.bind(value)))
            }
            Statement::AtomicAdd(element, value) => {
                self.access(element, Action::Add(self.bind(value)))
            }
            Statement::If(a, b, yes, _) if self.guide(a) < self.guide(b) => self.within(0, yes)?,
            Statement::If(_, _, _, no) => self.within(1, no)?,
            Statement::Repeat(times, body) => {
                for iteration in 0..self.guide(times) & 3 {
                    match self.within(iteration, body) {
                        Ok(()) | Err(Exit::Continue) => {}
                        Err(Exit::Break) => break,
                        Err(Exit::Return) => return Err(Exit::Return),
                    }
                }
            }
            Statement::Break => return Err(Exit::Break),
            Statement::Continue => return Err(Exit::Continue),
            Statement::Return => return Err(Exit::Return),
            Statement::Call => {
                self.events.push_back(Event::EnterHelper);
                _ = self.within(0, &self.program.helper);
                self.events.push_back(Event::LeaveHelper);
            }
            Statement::Barrier { flags, .. } => {
                self.events.push_back(Event::Barrier(*flags, self.path.clone()))
            }
            Statement::WarpBarrier => self.events.push_back(Event::WarpBarrier),
        }
        Ok(())
    }
}

struct Thread<'p> {
    events: VecDeque<Event<'p>>,
    data: [u32; DATA],
    /// The private array of each call.
    stack: Vec<Vec<u8>>,
    /// For local and for global memory, the time known of each lane.
    clocks: [Vec<u32>; 2],
}

/// One access to one byte.
struct Touch {
    group: u32,
    lane: usize,
    time: u32,
    line: u32,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write(u8),
    Atomic,
}

#[derive(Default)]
struct Memory {
    bytes: Vec<u8>,
    touches: Vec<Vec<Touch>>,
}

impl Memory {
    fn new() -> Self {
        Self { bytes: vec![0; BYTES as usize], touches: (0..BYTES).map(|_| Vec::new()).collect() }
    }
}

pub type Pairs = BTreeSet<(u32, u32)>;

#[derive(Debug, Default)]
pub struct Outcome {
    pub output: Vec<u8>,
    /// Threads wait for each other in vain.
    pub deadlocks: bool,
    /// Threads meet at one barrier, but in different iterations or calls.
    pub drifts: bool,
    /// The lines that race whatever they store, and those of two writes that differ or agree.
    pub races: Pairs,
    pub differing_writes: Pairs,
    pub agreeing_writes: Pairs,
}

pub fn run(program: &Program, input: &[u8]) -> Outcome {
    let (mut outcome, mut global) = (Outcome::default(), Memory::new());
    for group in 0..program.groups {
        let thread = |lane| {
            let (guides, path, events) = ([1; GUIDES], Vec::new(), VecDeque::new());
            let mut tracer = Tracer { program, input, ids: (group, lane), guides, path, events };
            _ = tracer.within(0, &program.kernel);
            let clock: Vec<u32> = (0..program.width).map(|other| (other == lane).into()).collect();
            let stack = vec![vec![0; BYTES as usize]];
            Thread { events: tracer.events, data: [1; DATA], stack, clocks: [clock.clone(), clock] }
        };
        let mut threads: Vec<Thread> = (0..program.width).map(thread).collect();
        let mut memory = [Memory::new(), global];
        while threads.iter().any(|thread| !thread.events.is_empty()) && !outcome.deadlocks {
            for (lane, thread) in threads.iter_mut().enumerate() {
                thread.advance((group, lane), &mut memory, &mut outcome);
            }
            synchronise(&mut threads, program.is_cuda, &mut outcome);
        }
        [_, global] = memory;
    }
    Outcome { output: global.bytes, ..outcome }
}

impl Thread<'_> {
    /// Runs up to the next barrier.
    fn advance(
        &mut self,
        (group, lane): (u32, usize),
        memory: &mut [Memory; 2],
        outcome: &mut Outcome,
    ) {
        while let Some(event) = self.events.pop_front() {
            let (element, offset, action) = match event {
                Event::Access { element, offset, action } => (element, offset, action),
                Event::Barrier(..) | Event::WarpBarrier => return self.events.push_front(event),
                Event::SetData(index, value) => {
                    self.data[index] = evaluate(&value, &self.data);
                    continue;
                }
                Event::EnterHelper => {
                    self.stack.push(vec![0; BYTES as usize]);
                    continue;
                }
                Event::LeaveHelper => {
                    self.stack.pop();
                    continue;
                }
            };
            let (realm, span) = (
                usize::from(element.array == Array::Global),
                offset..offset + element.size as usize,
            );
            let is_private = element.array == Array::Private;
            let bytes =
                if is_private { self.stack.last_mut().unwrap() } else { &mut memory[realm].bytes };
            let old = bytes[span.clone()]
                .iter()
                .rev()
                .fold(0, |number, &byte| number << 8 | u32::from(byte));
            let new = match &action {
                Action::Load(index) => {
                    self.data[*index] = old;
                    old
                }
                Action::Store(value) => evaluate(value, &self.data),
                Action::Add(value) => old.wrapping_add(evaluate(value, &self.data)),
            };
            bytes[span.clone()].copy_from_slice(&new.to_le_bytes()[..span.len()]);
            for (at, byte) in span.zip(new.to_le_bytes()).filter(|_| !is_private) {
                let kind = match action {
                    Action::Load(_) => Kind::Read,
                    Action::Store(_) => Kind::Write(byte),
                    Action::Add(_) => Kind::Atomic,
                };
                let clock = &self.clocks[realm];
                let touch = Touch { group, lane, time: clock[lane], line: element.line, kind };
                let earlier = memory[realm].touches[at].iter();
                for other in
                    earlier.filter(|other| other.group != group || other.time > clock[other.lane])
                {
                    let pairs = match (other.kind, kind) {
                        (Kind::Read, Kind::Read) | (Kind::Atomic, Kind::Atomic) => continue,
                        (Kind::Write(a), Kind::Write(b)) if a == b => &mut outcome.agreeing_writes,
                        (Kind::Write(_), Kind::Write(_)) => &mut outcome.differing_writes,
                        _ => &mut outcome.races,
                    };
                    pairs.insert((other.line.min(touch.line), other.line.max(touch.line)));
                }
                memory[realm].touches[at].push(touch);
            }
        }
    }
}

/// Every thread waits or has exited. Lets warps go on if any can, and else the group.
fn synchronise(threads: &mut [Thread], may_exit: bool, outcome: &mut Outcome) {
    let mut progressed = false;
    for (warp, first) in
        threads.chunks_mut(WARP_SIZE as usize).zip((0..).step_by(WARP_SIZE as usize))
    {
        let live = warp.iter_mut().zip(first..).filter(|(thread, _)| !thread.events.is_empty());
        let mut members: Vec<_> = live.collect();
        if !members.is_empty()
            && members.iter().all(|(thread, _)| matches!(thread.events[0], Event::WarpBarrier))
        {
            meet(&mut members, 3);
            progressed = true;
        }
    }
    let fronts: Vec<_> =
        threads.iter().filter_map(|thread| thread.events.front().cloned()).collect();
    if progressed || fronts.is_empty() {
        return;
    }
    let Event::Barrier(flags, path) = &fronts[0] else { return outcome.deadlocks = true };
    outcome.deadlocks |= !may_exit && fronts.len() < threads.len();
    for front in &fronts {
        match front {
            Event::Barrier(_, other) => outcome.drifts |= other != path,
            _ => outcome.deadlocks = true,
        }
    }
    meet(&mut threads.iter_mut().zip(0..).collect::<Vec<_>>(), *flags);
}

fn meet(members: &mut [(&mut Thread, usize)], flags: u64) {
    for realm in (0..2).filter(|realm| flags >> realm & 1 != 0) {
        let latest =
            |lane| members.iter().map(|(thread, _)| thread.clocks[realm][lane]).max().unwrap();
        let joined: Vec<u32> = (0..members[0].0.clocks[realm].len()).map(latest).collect();
        for (thread, lane) in members.iter_mut() {
            thread.clocks[realm].clone_from(&joined);
            thread.clocks[realm][*lane] += 1;
        }
    }
    members.iter_mut().for_each(|(thread, _)| _ = thread.events.pop_front());
}
