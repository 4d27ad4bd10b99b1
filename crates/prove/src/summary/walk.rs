//! Walks a function's blocks in order, joining the paths that reach each.

use std::rc::Rc;

use kp_ir::analysis::{Definitions, Flow, LoopId};
use kp_ir::{
    BlockId, Edge, EntitySet, Function, FunctionId, Loc, Origin, SecondaryMap, Space, Terminator,
    Type, Value,
};
use kp_launch::Binding;
use kp_report::Construct;

use super::butterfly::Butterflies;
use super::memory::Memory;
use super::object::{Object, ObjectId, Source};
use super::pipeline::Pipeline;
use super::pointer::Pointers;
use super::probe::Hints;
use super::state::{Arrival, Path, State};
use super::warp::KnownMask;
use super::word::{Pointer, Val, Word};
use super::{
    Assumption, Claim, ClaimKind, Fact, Inputs, Obstacle, Requirement, Site, Strategy, Subject,
    Summary,
};
use crate::algebra::Context;
use crate::term::{self, Cond, Interval, Level, Map, Role, Set, Symbol, Term, Uses};

/// The most instructions that one walk evaluates.
pub(super) const MAX_STEPS: u64 = 1_500_000;

pub(super) enum Stop {
    Obstacle(Obstacle),
    EndOfPreamble,
}

pub(super) struct Walker<'a> {
    pub subject: Subject<'a>,
    pub strategy: Strategy,
    /// Stop at the first loop or assertion.
    pub only_preamble: bool,
    pub summary: Summary,
    pub state: State,
    pub memory: Memory,
    pub pointers: Pointers,
    pub hints: Map<(FunctionId, LoopId), Hints>,
    pub known_masks: Vec<KnownMask>,
    pub butterflies: Butterflies,
    /// The loops around this point, as indices into the summary's.
    pub loops: Rc<[usize]>,
    /// How many of those are only being probed, so that what is recorded will be thrown away.
    pub probing: u32,
    pub last_fact: Option<usize>,
    pub steps: u64,
    /// The place of the present instruction, and whether its result feeds an address or a branch.
    pub loc: Loc,
    pub steers: bool,
    /// Grows at each copy of a single thread.
    pub copies: u32,
    sites: u32,
    calls: Vec<FunctionId>,
    flows: Map<FunctionId, Rc<Flow>>,
    context: Option<(Cond, usize, Option<Context>)>,
}

/// One call of a function.
pub(super) struct Frame<'a> {
    pub id: FunctionId,
    pub function: &'a Function,
    pub flow: Rc<Flow>,
    pub values: SecondaryMap<Value, Option<Val>>,
    /// The loads that only give a compare-and-swap loop its first guess.
    pub swap_seeds: EntitySet<Value>,
    /// The products that turn a subscript into bytes.
    pub scaled_indices: EntitySet<Value>,
    returns: Vec<Arrival>,
}

/// A thread on an edge.
pub(super) struct Transfer {
    pub from: BlockId,
    pub to: BlockId,
    pub arrival: Arrival,
}

/// Where the threads that entered a function or an iteration end up.
#[derive(Default)]
pub(super) struct Departures {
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
        mut summary: Summary,
        written: Set<ObjectId>,
    ) -> Self {
        summary.objects = vec![
            Object::new("a null pointer", Space::Global, Some(0), None),
            Object::new("an unknown pointer", Space::Global, None, None),
        ];
        summary.tile_size = summary.tile_size.min(strategy.tile_size.unwrap_or(u32::MAX));
        Self {
            subject,
            strategy,
            only_preamble: false,
            summary,
            state: State::new(Pipeline::new(subject)),
            memory: Memory::new(written),
            pointers: Pointers::default(),
            hints: Map::default(),
            known_masks: Vec::new(),
            butterflies: Butterflies::default(),
            loops: Rc::new([]),
            probing: 0,
            last_fact: None,
            steps: 0,
            loc: subject.kernel.loc,
            steers: false,
            copies: 0,
            sites: 0,
            calls: Vec::new(),
            flows: Map::default(),
            context: None,
        }
    }

    pub fn run(&mut self) -> Result<(), Stop> {
        // Shared objects get the same numbers in every walk.
        (0..self.subject.setup.buffers.len())
            .for_each(|index| _ = self.object(Source::Buffer(index)));
        self.subject
            .module
            .globals
            .keys()
            .for_each(|global| _ = self.object(Source::Global(global)));
        let function = &self.subject.module.functions[self.subject.kernel.function];
        let bindings = self.subject.setup.bindings.iter().zip(self.summary.inputs.scalars.clone());
        let arguments = bindings.zip(function.params()).map(|((binding, scalar), &param)| {
            match (scalar, *binding) {
                (Some(term), _) => Val::of(term.into(), function.type_of(param)),
                (None, Binding::Buffer { index, offset }) => {
                    Val::Pointer(Pointer::to(self.object(Source::Buffer(index)), offset))
                }
                (None, Binding::Null) => Val::Pointer(Pointer::to(ObjectId::NULL, 0)),
                (None, Binding::Free | Binding::Bits(_)) => {
                    self.arbitrary("an argument", Type::Ptr, Level::Launch)
                }
            }
        });
        let arguments = arguments.collect();
        self.subject
            .conditions
            .iter()
            .for_each(|condition| self.assume(condition.cond(&self.summary.inputs)));
        self.call(self.subject.kernel.function, arguments).map(|_| ())
    }

    pub fn finish(mut self) -> Summary {
        self.summary.presumes_race_freedom |= self.strategy.presume_race_freedom
            && !self.memory.loaded.is_disjoint(&self.memory.written);
        Summary { loaded: self.memory.loaded, describes_kernel: true, ..self.summary }
    }

    pub fn unmodelled(&self, construct: Construct) -> Stop {
        Stop::Obstacle(Obstacle::Unmodelled { loc: self.loc, construct })
    }

    /// The results, unless the function never returns.
    pub fn call(&mut self, id: FunctionId, values: Vec<Val>) -> Result<Option<Vec<Val>>, Stop> {
        let function = &self.subject.module.functions[id];
        let flow = self.flows.entry(id).or_insert_with(|| Rc::new(Flow::of(function))).clone();
        if self.calls.contains(&id) {
            return Err(self.unmodelled(Construct::Recursion));
        }
        if !flow.reducible {
            self.loc = function.loc;
            return Err(self.unmodelled(Construct::IrreducibleLoop));
        }
        self.calls.push(id);
        for slot in function.slots.keys() {
            let object = self.object(Source::Slot(id, slot));
            self.forget(object);
        }
        let path = self.state.path.clone();
        let definitions = Definitions::of(function);
        let swap_seeds = definitions.swap_seeds(&flow);
        let mut frame = Frame {
            id,
            function,
            flow,
            swap_seeds,
            scaled_indices: definitions.scaled_indices(),
            values: SecondaryMap::new(),
            returns: Vec::new(),
        };
        self.walk(&mut frame, None, Arrival { state: self.state.clone(), values })?;
        self.calls.pop();
        Ok(self.join(frame.returns).map(|returned| {
            self.state = State { path, ..returned.state };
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
        self.state = arrival.state;
        for (&param, value) in block.params.iter().zip(arrival.values) {
            frame.values[param] = Some(self.limit_size(value, frame.function.type_of(param)));
        }
        for inst in &block.insts {
            check_budget()?;
            if !self.run_inst(frame, inst)? {
                return Ok(Vec::new());
            }
        }
        self.loc = block.loc;
        let edges: Vec<(Cond, &Edge)> = match &block.terminator {
            Terminator::Jump(edge) => vec![(Cond::TRUE, edge)],
            Terminator::Branch(condition, [taken, other]) => {
                let cond = self.value(frame, *condition).cond();
                vec![(cond, taken), (!cond, other)]
            }
            Terminator::Return(values) => {
                let values = self.values(frame, values);
                frame.returns.push(Arrival { state: self.state.clone(), values });
                Vec::new()
            }
            Terminator::Unreachable => {
                self.require(Cond::FALSE, Requirement::Unreached(Construct::Unreachable));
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
            if path.cond != Cond::FALSE && !(is_loop_test && self.context_with([cond]).is_none()) {
                let arrival = Arrival {
                    values: self.values(frame, &edge.args),
                    state: State { path, ..self.state.clone() },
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
                Val::Pointer(Pointer::to(self.object(Source::Global(global)), 0))
            }
            Origin::Slot(slot) => {
                Val::Pointer(Pointer::to(self.object(Source::Slot(frame.id, slot)), 0))
            }
            Origin::Param | Origin::Result => frame.values[value]
                .unwrap_or_else(|| self.arbitrary("an undefined value", ty, Level::Thread)),
        }
    }

    pub fn counters(&self) -> Vec<Term> {
        self.loops.iter().map(|&index| self.summary.loops[index].counter).collect()
    }

    /// A new unknown for each iteration of the loops around this point.
    pub fn unknown(&self, name: &str, range: Interval, level: Level) -> Term {
        Symbol::new(name, range, level, Role::Opaque).apply(&self.counters())
    }

    pub fn arbitrary(&mut self, name: &str, ty: Type, level: Level) -> Val {
        let term = self.unknown(name, Interval::of_type(ty, ty != Type::I1), level);
        self.convert(Val::of(term.into(), ty), ty)
    }

    /// Gives up on the structure of a value that has grown as large as a hash function's.
    pub fn limit_size(&mut self, value: Val, ty: Type) -> Val {
        const MAX_HEIGHT: u32 = 48;
        const MAX_PARTS: usize = 48;
        let Word { term, range } = match value {
            Val::Word(word) | Val::Pointer(Pointer { offset: word, .. }) => word,
            Val::Bool(_) => return value,
        };
        if term.height() <= MAX_HEIGHT && term.sum().parts.len() <= MAX_PARTS {
            return value;
        }
        let whole = Interval::of_type(ty, true);
        let range = if range.count() <= whole.count() { range } else { whole };
        let offset = self.unknown("a long computation", range, term.uses().level()).into();
        if let Val::Pointer(pointer) = value {
            Val::Pointer(Pointer { offset, ..pointer })
        } else {
            Val::Word(offset)
        }
    }

    /// The word, with the range that the launch, the preconditions and the path leave for it.
    pub fn narrow(&mut self, word: Word) -> Word {
        if !self.steers {
            return word;
        }
        let (path, known) = (self.state.path.cond, self.summary.preconditions.len());
        if !matches!(self.context, Some((cached, count, _)) if (cached, count) == (path, known)) {
            self.context = Some((path, known, self.context_with([])));
        }
        match &self.context {
            Some((.., Some(context))) => {
                Word::new(word.term, word.range.meet(context.range(word.term)))
            }
            _ => word,
        }
    }

    /// Whether a quick proof shows that no thread gets here with `cond` true.
    pub fn is_impossible(&mut self, cond: Cond) -> bool {
        const FUEL: u64 = 10_000;
        let site = self.site();
        self.summary.reaching(&site, cond).is_refuted(FUEL)
    }

    pub fn context_with(&self, conds: impl IntoIterator<Item = Cond>) -> Option<Context> {
        let Inputs { constraints, corollaries, .. } = &self.summary.inputs;
        let known =
            constraints.iter().chain(corollaries).chain(&self.summary.preconditions).copied();
        Context::new(
            known
                .filter(|cond| !cond.uses().any(Uses::MIRRORED))
                .chain([self.state.path.cond])
                .chain(conds),
        )
    }

    pub fn site(&mut self) -> Site {
        self.sites += 1;
        let (loc, order, path) = (self.loc, self.sites, self.state.path.cond);
        Site { loc, order, path, loops: self.loops.clone(), last_fact: self.last_fact }
    }

    pub fn claim(&mut self, holds: Cond, kind: ClaimKind) {
        if holds != Cond::TRUE && self.probing == 0 {
            let site = self.site();
            self.summary.claims.push(Claim { site, holds, kind });
        }
    }

    pub fn require(&mut self, holds: Cond, requirement: Requirement) {
        self.claim(holds, ClaimKind::Required(requirement));
    }

    pub fn assume(&mut self, cond: Cond) {
        if self.state.path.cond == Cond::TRUE && self.loops.is_empty() {
            self.summary.preconditions.push(cond);
        }
        self.claim(cond, ClaimKind::Assumed(Assumption::Precondition));
        self.learn(cond);
    }

    /// Records that `cond` holds for the threads that get here.
    pub fn learn(&mut self, cond: Cond) {
        self.add_fact(self.state.path.cond.implies(cond));
    }

    pub fn add_fact(&mut self, cond: Cond) {
        for cond in cond.conjuncts() {
            self.summary.facts.push(Fact { cond, previous: self.last_fact });
            self.last_fact = Some(self.summary.facts.len() - 1);
        }
    }

    /// The facts added after `start` was the last, oldest first.
    pub fn facts_since(&self, start: Option<usize>) -> Vec<Cond> {
        let newer =
            self.summary.facts_from(self.last_fact).take_while(|fact| Some(fact.0) != start);
        let mut facts: Vec<Cond> = newer.map(|fact| fact.1).collect();
        facts.reverse();
        facts
    }
}
