//! Walks a function's blocks in order, joining the paths that reach each.

mod effects;
mod escape;
pub mod loops;
pub mod probe;
mod scope;
mod tiles;
mod unset;

use std::rc::Rc;

use kp_ir::analysis::{Definitions, Flow, LoopId, Poll, polls};
use kp_ir::{
    BlockId, Edge, EntitySet, Function, FunctionId, Origin, SecondaryMap, Terminator, Type, Value,
};
use kp_launch::Binding;
use kp_report::Construct;

use super::access::Accesses;
use super::copy::Copies;
use super::copy::cp_async::Pipeline;
use super::memory::{History, Memory};
use super::object::{ObjectId, Source};
use super::pointer::Objects;
use super::recorder::Recorder;
use super::recurrence::Recurrences;
use super::scalar::Arithmetic;
use super::state::{Arrival, Path, State};
use super::sync::{Exchanges, Synchronisation};
use super::word::{Pointer, Val};
use super::{Obstacle, Requirement, Strategy, Subject, Summary};
use crate::term::{self, Cond, Level, Map, Set, Term, Uses};
use probe::Hints;

/// The most instructions that one walk evaluates.
pub const MAX_STEPS: u64 = 1_500_000;

pub enum Stop {
    Obstacle(Obstacle),
    EndOfPreamble,
}

/// Follows the control flow. It owns the parts of a walk, and lends each instruction just those
/// that it needs.
pub struct Walker<'a> {
    /// Stop at the first loop or assertion.
    pub only_preamble: bool,
    pub history: History,
    pub recorder: Recorder<'a>,
    objects: Objects<'a>,
    exchanges: Exchanges,
    /// That of the present path. Only [`Self::resume`] replaces it.
    state: State,
    hints: Map<(FunctionId, LoopId), Hints>,
    steps: u64,
    calls: Vec<FunctionId>,
    flows: Map<FunctionId, Rc<Flow>>,
}

/// One call of a function.
pub struct Frame<'a> {
    pub id: FunctionId,
    pub function: &'a Function,
    pub flow: Rc<Flow>,
    pub values: SecondaryMap<Value, Option<Val>>,
    /// The loads that only give a compare-and-swap loop its first guess.
    pub swap_seeds: EntitySet<Value>,
    /// The products that turn a subscript into bytes.
    pub scaled_indices: EntitySet<Value>,
    polls: Vec<Poll<'a>>,
    returns: Vec<Arrival>,
}

impl<'a> Frame<'a> {
    fn poll(&self, inst: &kp_ir::Inst) -> Option<&Poll<'a>> {
        self.polls.iter().find(|it| std::ptr::eq(it.test(), inst))
    }
}

/// A thread on an edge.
pub struct Transfer {
    pub from: BlockId,
    pub to: BlockId,
    pub arrival: Arrival,
}

/// Where the threads that entered a function or an iteration end up.
#[derive(Default)]
pub struct Departures {
    /// Back at the loop's header.
    pub repeats: Vec<Arrival>,
    pub exits: Vec<Transfer>,
}

fn check_budget() -> Result<(), Stop> {
    term::shortage().map_or(Ok(()), |shortage| Err(Stop::Obstacle(Obstacle::Shortage(shortage))))
}

impl<'a> Walker<'a> {
    pub fn new(
        subject: Subject<'a>,
        strategy: Strategy,
        summary: Summary,
        written: Set<ObjectId>,
    ) -> Self {
        Self {
            only_preamble: false,
            history: History::new(written),
            recorder: Recorder::new(subject, strategy, summary),
            objects: Objects::new(subject),
            exchanges: Exchanges::default(),
            state: State::new(Pipeline::new(subject)),
            hints: Map::default(),
            steps: 0,
            calls: Vec::new(),
            flows: Map::default(),
        }
    }

    fn arithmetic(&mut self) -> Arithmetic<'_, 'a> {
        Arithmetic { recorder: &mut self.recorder, objects: &mut self.objects }
    }

    fn recurrences(&mut self) -> Recurrences<'_, 'a> {
        Recurrences { recorder: &mut self.recorder, objects: &mut self.objects }
    }

    fn memory(&mut self) -> Memory<'_, 'a> {
        let Self { recorder, objects, history, state, .. } = self;
        Memory { recorder, objects, history, contents: &mut state.memory }
    }

    fn accesses(&mut self) -> Accesses<'_, 'a> {
        let Self { recorder, objects, history, state, .. } = self;
        Accesses { recorder, objects, history, state }
    }

    fn copies(&mut self) -> Copies<'_, 'a> {
        let Self { recorder, objects, history, state, .. } = self;
        Copies { recorder, objects, history, state }
    }

    fn synchronisation(&mut self) -> Synchronisation<'_, 'a> {
        let Self { recorder, objects, history, state, exchanges, .. } = self;
        Synchronisation { recorder, objects, history, state, exchanges }
    }

    /// Goes on along another path.
    fn resume(&mut self, state: State) {
        self.recorder.path = state.path.cond;
        self.state = state;
    }

    fn join(&mut self, arrivals: Vec<Arrival>) -> Option<Arrival> {
        Arrival::join(arrivals, &mut self.memory())
    }

    pub fn run(&mut self) -> Result<(), Stop> {
        let function =
            &self.recorder.subject.module.functions[self.recorder.subject.kernel.function];
        let bindings = self
            .recorder
            .subject
            .setup
            .bindings
            .iter()
            .zip(self.recorder.summary.inputs.scalars.clone());
        let arguments = bindings.zip(function.params()).map(|((binding, scalar), &param)| {
            match (scalar, *binding) {
                (Some(term), _) => Val::of(term.into(), function.type_of(param)),
                (None, Binding::Buffer { index, offset }) => {
                    Val::Pointer(Pointer::to(self.objects.object(Source::Buffer(index)), offset))
                }
                (None, Binding::Null) => Val::Pointer(Pointer::to(ObjectId::NULL, 0)),
                (None, Binding::Free | Binding::Bits(_)) => {
                    self.recorder.arbitrary("an argument", Type::Ptr, Level::Launch)
                }
            }
        });
        let arguments = arguments.collect();
        self.recorder.subject.conditions.iter().for_each(|condition| {
            self.recorder.assume(condition.cond(&self.recorder.summary.inputs))
        });
        self.call(self.recorder.subject.kernel.function, arguments).map(|_| ())
    }

    pub fn finish(mut self) -> Summary {
        // That another thread has set a value is known from the order of the program.
        self.recorder.summary.presumes_race_freedom |= self
            .recorder
            .summary
            .unset
            .sources
            .iter()
            .any(|it| it.origin.involves_others(&self.objects.all));
        self.recorder.summary.presumes_race_freedom |= self.recorder.strategy.presume_race_freedom
            && !self.history.loaded.is_disjoint(&self.history.written);
        Summary {
            objects: self.objects.all,
            loaded: self.history.loaded,
            describes_kernel: true,
            ..self.recorder.summary
        }
    }

    pub fn unmodelled(&self, construct: Construct) -> Stop {
        Stop::Obstacle(Obstacle::Unmodelled { loc: self.recorder.loc, construct })
    }

    /// The results, unless the function never returns.
    pub fn call(&mut self, id: FunctionId, values: Vec<Val>) -> Result<Option<Vec<Val>>, Stop> {
        let function = &self.recorder.subject.module.functions[id];
        let flow = self.flows.entry(id).or_insert_with(|| Rc::new(Flow::of(function))).clone();
        if self.calls.contains(&id) {
            return Err(self.unmodelled(Construct::Recursion));
        }
        if !flow.reducible {
            self.recorder.loc = function.loc;
            return Err(self.unmodelled(Construct::IrreducibleLoop));
        }
        self.calls.push(id);
        for slot in function.slots.keys() {
            let object = self.objects.object(Source::Slot(id, slot));
            self.memory().forget(object);
            self.track_declaration(object);
        }
        self.open_scopes(id);
        let path = self.state.path.clone();
        let definitions = Definitions::of(function);
        let swap_seeds = definitions.swap_seeds(&flow);
        let mut frame = Frame {
            id,
            function,
            polls: polls(function, &flow),
            flow,
            swap_seeds,
            scaled_indices: definitions.scaled_indices(),
            values: SecondaryMap::new(),
            returns: Vec::new(),
        };
        self.walk(&mut frame, None, Arrival { state: self.state.clone(), values })?;
        self.calls.pop();
        Ok(self.join(frame.returns).map(|returned| {
            self.resume(State { path, ..returned.state });
            self.close_scopes(id);
            returned.values
        }))
    }

    /// Walks a whole function, or one iteration of a loop.
    pub fn walk(
        &mut self,
        frame: &mut Frame<'a>,
        within: Option<LoopId>,
        mut entry: Arrival,
    ) -> Result<Departures, Stop> {
        let flow = frame.flow.clone();
        let span = within.map_or(0..flow.order.len(), |id| flow.loops[id].span.clone());
        let first = flow.order[span.start];
        if within.is_some() {
            let own = frame.function.blocks[first].params.len();
            entry.state.pipeline.assign(entry.values.drain(own..));
        }
        let mut departures = Departures::default();
        let mut waiting = vec![Transfer { from: first, to: first, arrival: entry }];
        // The path at each block, for as long as every thread that passed it stays among the
        // blocks that it dominates.
        let mut paths: Map<BlockId, Option<Path>> = Map::default();
        let dominators = |block| std::iter::successors(Some(block), |&block| flow.dominator[block]);
        let leave = |paths: &mut Map<_, _>, from, to: Option<BlockId>| {
            let left = dominators(from)
                .take_while(|&above| to.is_none_or(|to| !flow.dominates(above, to)));
            left.for_each(|above| _ = paths.get_mut(&above).map(Option::take));
        };
        while let Some(block) =
            waiting.iter().map(|each| each.to).min_by_key(|&block| flow.position[block])
        {
            let arrivals =
                waiting.extract_if(.., |each| each.to == block).map(|each| each.arrival).collect();
            let Some(mut arrival) = self.join(arrivals) else { continue };
            // If every thread that passed the dominator is here, the path is the dominator's again.
            if let Some((above, Some(path))) =
                dominators(block).find_map(|above| Some((above, paths.get(&above)?)))
                && !waiting.iter().any(|each| flow.dominates(above, each.from))
            {
                arrival.state.path = path.clone();
            }
            paths.insert(block, Some(arrival.state.path.clone()));
            let transfers = match flow.loop_headed_by(block).filter(|&id| Some(id) != within) {
                Some(inner) => self.run_loop(frame, inner, arrival.at_header())?,
                None => self.run_block(frame, block, arrival)?,
            };
            if matches!(frame.function.blocks[block].terminator, Terminator::Return(_)) {
                leave(&mut paths, block, None);
            }
            for mut transfer in transfers {
                let ends =
                    within.filter(|&id| transfer.to == first || !flow.contains(id, transfer.to));
                leave(&mut paths, transfer.from, ends.is_none().then_some(transfer.to));
                match ends {
                    None => waiting.push(transfer),
                    Some(_) if transfer.to == first => {
                        departures.repeats.push(transfer.arrival.at_header())
                    }
                    Some(id) => {
                        self.pack_escaping(frame, id, &mut transfer);
                        departures.exits.push(transfer);
                    }
                }
            }
        }
        Ok(departures)
    }

    fn run_block(
        &mut self,
        frame: &mut Frame<'a>,
        id: BlockId,
        arrival: Arrival,
    ) -> Result<Vec<Transfer>, Stop> {
        let block = &frame.function.blocks[id];
        self.steps += block.insts.len() as u64 + 1;
        if self.steps > MAX_STEPS {
            return Err(Stop::Obstacle(Obstacle::TooLarge));
        }
        check_budget()?;
        self.resume(arrival.state);
        for (&param, value) in block.params.iter().zip(arrival.values) {
            frame.values[param] =
                Some(self.recorder.limit_size(value, frame.function.type_of(param)));
        }
        for inst in &block.insts {
            check_budget()?;
            if !self.run_inst(frame, inst)? {
                return Ok(Vec::new());
            }
        }
        self.recorder.loc = block.loc;
        let edges: Vec<(Cond, &Edge)> = match &block.terminator {
            Terminator::Jump(edge) => vec![(Cond::TRUE, edge)],
            Terminator::Branch(condition, [taken, other]) => {
                self.track_branch(frame, *condition);
                let cond = self.value(frame, *condition).cond();
                vec![(cond, taken), (!cond, other)]
            }
            Terminator::Return(values) => {
                self.track_return(frame, values);
                let values = self.values(frame, values);
                frame.returns.push(Arrival { state: self.state.clone(), values });
                Vec::new()
            }
            Terminator::Unreachable => {
                self.recorder.require(Cond::FALSE, Requirement::Unreached(Construct::Unreachable));
                Vec::new()
            }
        };
        let mut transfers = Vec::new();
        for (cond, edge) in edges {
            let path = self.state.path.and(cond);
            // The last test of an unrolled loop would otherwise lead to a copy of its body that never runs.
            let is_loop_test = cond != Cond::TRUE
                && frame.flow.loop_headed_by(id).is_some()
                && !cond.uses().any(Uses::CARRIED);
            if path.cond != Cond::FALSE
                && !(is_loop_test && self.recorder.context_with([cond]).is_none())
            {
                let arrival = Arrival {
                    values: self.values(frame, &edge.args),
                    state: State { path, marks: self.marks_on(frame, edge), ..self.state.clone() },
                };
                transfers.push(Transfer { from: id, to: edge.to, arrival });
            }
        }
        Ok(transfers)
    }

    pub fn values(&mut self, frame: &Frame<'_>, values: &[Value]) -> Vec<Val> {
        values.iter().map(|&value| self.value(frame, value)).collect()
    }

    pub fn value(&mut self, frame: &Frame<'_>, value: Value) -> Val {
        let ty = frame.function.type_of(value);
        match frame.function.values[value].origin {
            Origin::Constant(bits) if ty == Type::Ptr => {
                Val::Pointer(Pointer::to(ObjectId::NULL, bits))
            }
            Origin::Constant(bits) => Val::of(Term::from(i128::from(ty.signed(bits))).into(), ty),
            Origin::Global(global) => {
                Val::Pointer(Pointer::to(self.objects.object(Source::Global(global)), 0))
            }
            Origin::Slot(slot) => {
                Val::Pointer(Pointer::to(self.objects.object(Source::Slot(frame.id, slot)), 0))
            }
            Origin::Param | Origin::Result => frame.values[value].unwrap_or_else(|| {
                self.recorder.arbitrary("an undefined value", ty, Level::Thread)
            }),
        }
    }
}
