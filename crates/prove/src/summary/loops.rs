//! Loops.
//!
//! A loop is first *probed*: its body is walked with a placeholder for each carried variable, to
//! learn how one iteration changes them. Then it is either unrolled, or walked once more with each
//! variable as a function of the iteration counter.

use std::rc::Rc;

use kp_ir::analysis::LoopId;
use kp_ir::{BinaryOp, BlockId, Cast, Comparison, Function, Op, Terminator, Type, Value};

use super::closed_form::ClosedForm;
use super::object::ObjectId;
use super::phase::{Phase, Point};
use super::state::{Arrival, Ordered, PHASES, Path, State, cover, distinguish};
use super::walk::{Departures, Frame, Stop, Transfer, Walker};
use super::word::{Pointer, Val, Word};
use super::{ClaimKind, Loop};
use crate::term::{Cond, CondNode, Interval, Level, Rewriter, Role, Symbol, Term, Uses};

/// No execution runs a loop more often than this.
pub(super) const MAX_TRIPS: i128 = 1 << 64;

/// What probing has shown of a loop. It starts optimistic and only grows, until an iteration
/// that assumes it confirms it.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Hints {
    levels: Vec<Level>,
    /// For the object of a pointer that changes, the objects that it can be.
    objects: Vec<Vec<ObjectId>>,
    pub written: Vec<ObjectId>,
    barriers: [bool; PHASES],
    /// The values that are defined in the loop and used after it, each with its block.
    escaping: Rc<[(Value, BlockId)]>,
}

/// An integer that a loop carries. A pointer is two: its object and its offset.
#[derive(Clone)]
pub(super) struct Variable {
    pub name: String,
    pub ty: Type,
    pub signed: bool,
    pub steers: bool,
    pub is_object: bool,
    pub level: Level,
    /// The first value, the value in some iteration, and the one after that, each read exactly.
    pub first: Word,
    pub current: Term,
    pub next: Word,
}

/// How one iteration, number `counter`, leads to the next.
pub(super) struct Probe {
    pub variables: Vec<Variable>,
    pub counter: Term,
    pub depth: u32,
    pub continues: Cond,
    pub facts: Vec<Cond>,
    /// The instructions that one iteration takes to walk.
    pub steps: u64,
}

impl Variable {
    pub fn range(&self) -> Interval {
        Interval::of_type(self.ty, self.signed)
    }
}

impl<'a> Walker<'a> {
    pub(super) fn run_loop(
        &mut self,
        frame: &mut Frame<'a>,
        id: LoopId,
        entry: Arrival,
    ) -> Result<Vec<Transfer>, Stop> {
        if self.only_preamble {
            return Err(Stop::EndOfPreamble);
        }
        let header = &frame.function.blocks[frame.flow.loops[id].header];
        self.loc = header.loc;
        if self.loops.len() as u32 >= Uses::MAX_DEPTH {
            return Err(self.unmodelled("a very deep nest of loops"));
        }
        let probe = self.probe(frame, id, &entry)?;
        (self.loc, self.state) = (header.loc, entry.state.clone());
        let changes_memory = !self.hints[&(frame.id, id)].written.is_empty();
        let mut exits = match self.unrolled_trips(&probe, changes_memory) {
            Some(trips) => self.unroll(frame, id, entry, trips)?,
            None => match self.closed_form(&probe) {
                // A body that runs at most once is simpler without a counter.
                form if form.counter.range().high <= 1 => self.unroll(frame, id, entry, 2)?,
                form => self.summarise(frame, id, entry, &probe, form)?,
            },
        };
        self.unpack_escaping(frame, id, &mut exits);
        Ok(exits)
    }

    /// Walks one iteration, named by `counter`, from a header at which the loop's effects are unknown.
    fn iterate(
        &mut self,
        frame: &mut Frame<'a>,
        id: LoopId,
        entry: &State,
        counter: Term,
        reached: Vec<Cond>,
        values: Vec<Val>,
    ) -> Result<Departures, Stop> {
        self.state = entry.clone();
        let (site, index, outer) = (self.site(), self.summary.loops.len(), self.loops.clone());
        self.summary.loops.push(Loop {
            counter,
            entry: site,
            reached,
            continues: Cond::TRUE,
            body_facts: Cond::TRUE,
        });
        self.loops = outer.iter().copied().chain([index]).collect();
        let hints = self.hints[&(frame.id, id)].clone();
        hints.written.iter().for_each(|&object| self.forget(object));
        for which in
            [Ordered::Local, Ordered::Global, Ordered::Image, Ordered::Warp, Ordered::Launch]
        {
            if hints.barriers[which as usize] {
                self.forget_ordered(which);
                self.state.phases[which as usize] = Phase::at(Point::Header(index), &[]);
            }
        }
        let departures = self.walk(frame, Some(id), Arrival { state: self.state.clone(), values });
        self.loops = outer;
        departures
    }

    fn probe(&mut self, frame: &mut Frame<'a>, id: LoopId, entry: &Arrival) -> Result<Probe, Stop> {
        let depth = self.loops.len() as u32;
        self.state = entry.state.clone();
        let mut variables = self.variables(frame, id, &entry.values);
        let key = (frame.id, id);
        let hints = self.hints.entry(key).or_insert_with(|| Hints {
            levels: vec![Level::Launch; variables.len()],
            objects: vec![Vec::new(); variables.len()],
            escaping: escaping_values(frame, id),
            ..Hints::default()
        });
        hints
            .levels
            .iter_mut()
            .zip(&variables)
            .for_each(|(level, each)| *level = each.first.term.uses().level().max(*level));
        loop {
            let assumed = self.hints[&key].clone();
            for ((variable, &level), objects) in
                variables.iter_mut().zip(&assumed.levels).zip(&assumed.objects)
            {
                let symbol =
                    Symbol::new(&variable.name, variable.range(), level, Role::Carried(depth));
                variable.level = level;
                variable.current = if variable.is_object && objects.is_empty() {
                    variable.first.term
                } else {
                    symbol.term()
                };
                if variable.is_object {
                    self.pointers.candidates.insert(
                        symbol,
                        [objects.clone(), self.objects_of(variable.first.term)].concat(),
                    );
                }
            }
            let counter =
                Symbol::new("k", Interval::new(0, MAX_TRIPS), Level::Launch, Role::Counter(depth))
                    .term();
            let values = assemble(&entry.values, variables.iter().map(|each| each.current.into()));
            let before =
                (self.summary.barriers.len(), self.memory.log.len(), self.last_fact, self.steps);
            let (index, header_phases) = (self.summary.loops.len(), &entry.state.phases);
            self.probing += 1;
            let departures = self.iterate(frame, id, &entry.state, counter, Vec::new(), values)?;
            self.probing -= 1;
            let facts = self.facts_since(before.2);
            self.last_fact = before.2;
            self.summary.barriers.truncate(before.0);
            self.summary.loops.truncate(index);

            let mut seen = assumed.clone();
            seen.written.extend(&self.memory.log[before.1..]);
            seen.written.sort_unstable();
            seen.written.dedup();
            let continues = continuation(&entry.state.path, &departures.repeats);
            let repeat = self.join(departures.repeats);
            let next = repeat.as_ref().map_or_else(
                || variables.iter().map(|each| each.current.into()).collect(),
                |repeat| flatten(&repeat.values),
            );
            for (index, (variable, next)) in variables.iter_mut().zip(next).enumerate() {
                variable.next = next.read(variable.ty, variable.signed);
                seen.levels[index] = seen.levels[index].max(next.term.uses().level());
                if variable.is_object && next.term != variable.current {
                    seen.objects[index].extend(self.objects_of(next.term));
                    seen.objects[index].sort_unstable();
                    seen.objects[index].dedup();
                }
            }
            for (which, phase) in
                repeat.iter().flat_map(|repeat| repeat.state.phases.iter().enumerate())
            {
                seen.barriers[which] |= *phase != header_phases[which];
            }
            if seen == assumed {
                return Ok(Probe {
                    variables,
                    counter,
                    depth,
                    continues,
                    facts,
                    steps: self.steps - before.3,
                });
            }
            self.hints.insert(key, seen);
        }
    }

    fn variables(&mut self, frame: &Frame<'_>, id: LoopId, values: &[Val]) -> Vec<Variable> {
        let function = frame.function;
        let mut variables = Vec::new();
        for (&param, &value) in
            function.blocks[frame.flow.loops[id].header].params.iter().zip(values)
        {
            let name = function.variable_names.iter().find(|named| named.0 == param);
            let name = name.map_or("a loop variable", |named| &named.1);
            let mut add = |first: Word, ty, signed, is_object| {
                let steers = self.steering.contains(frame.id, param);
                self.steers = steers;
                let first = self.read(first, ty, signed);
                let (current, level) = (first.term, Level::Launch);
                variables.push(Variable {
                    name: name.into(),
                    ty,
                    signed,
                    steers,
                    is_object,
                    level,
                    first,
                    current,
                    next: first,
                });
            };
            match value {
                Val::Pointer(pointer) => {
                    add(pointer.object.into(), Type::I32, false, true);
                    add(pointer.offset, Type::I64, true, false);
                }
                Val::Bool(_) => add(value.word(), Type::I1, false, false),
                Val::Word(word) => {
                    add(word, function.type_of(param), reads_as_signed(function, param), false)
                }
            }
        }
        variables
    }

    fn summarise(
        &mut self,
        frame: &mut Frame<'a>,
        id: LoopId,
        entry: Arrival,
        probe: &Probe,
        form: ClosedForm,
    ) -> Result<Vec<Transfer>, Stop> {
        let (counter, index) = (form.counter, self.summary.loops.len());
        let (first_fact, first_access) = (self.last_fact, self.summary.accesses.len());
        let values = assemble(&entry.values, form.values.iter().copied());
        let Departures { repeats, mut exits } =
            self.iterate(frame, id, &entry.state, counter, form.facts, values)?;
        let facts = self.facts_since(first_fact);
        self.last_fact = first_fact;
        let continues = continuation(&entry.state.path, &repeats);
        let body_facts = Cond::all(facts.iter().copied());
        let repeat = self.join(repeats);
        self.state = entry.state.clone();

        // Every earlier iteration went on to the next. That is spelled out for the last and the first.
        let mut completed = vec![
            continues,
            body_facts,
            Cond::all(self.summary.loops[index].reached.iter().copied()),
        ];
        let mut previous = Rewriter::replacing([(counter, counter - 1)]);
        let mut reached: Vec<Cond> = completed.iter().map(|&cond| previous.cond(cond)).collect();
        reached.push(Rewriter::replacing([(counter, Term::ZERO)]).cond(continues));
        if let Some(repeat) = &repeat {
            let next = flatten(&repeat.values);
            for &unsolved in &form.unsolved {
                let variable = &probe.variables[unsolved];
                let before = previous.term(next[unsolved].read(variable.ty, variable.signed).term);
                reached.push(
                    form.values[unsolved].read(variable.ty, variable.signed).term.equals(before),
                );
            }
        }
        let summary = &mut self.summary.loops[index];
        summary.reached.extend(
            reached
                .into_iter()
                .map(|cond| counter.at_most(0) | cond)
                .filter(|&cond| cond != Cond::TRUE),
        );
        (summary.continues, summary.body_facts) = (continues, body_facts);
        completed.pop();

        for which in 0..PHASES {
            let at_latch = repeat.as_ref().map(|repeat| &repeat.state.phases[which]);
            let header = self.header_phase(
                index,
                &entry.state.phases[which],
                at_latch,
                Cond::all(completed.iter().copied()),
            );
            for access in first_access..self.summary.accesses.len() {
                let ordering = self.ordering_of(self.summary.accesses[access].object) as usize;
                let phases = &mut self.summary.accesses[access].phases;
                let slots = [
                    (Ordered::Warp as usize, &mut phases.warp),
                    (ordering, &mut phases.group),
                    (Ordered::Launch as usize, &mut phases.launch),
                ];
                slots
                    .into_iter()
                    .filter(|slot| slot.0 == which)
                    .for_each(|slot| slot.1.resolve(Point::Header(index), &header));
            }
            exits.iter_mut().for_each(|exit| {
                exit.arrival.state.phases[which].resolve(Point::Header(index), &header)
            });
        }
        let pending =
            |state: &State| state.pending_copies.iter().map(|copy| copy.key()).collect::<Vec<_>>();
        let mut ends = repeat.iter().chain(exits.iter().map(|exit| &exit.arrival));
        if ends
            .any(|end| pending(&end.state).iter().any(|copy| !pending(&entry.state).contains(copy)))
        {
            self.claim(
                Cond::FALSE,
                ClaimKind::Unmodelled("an asynchronous copy that outlasts its iteration".into()),
            );
        }

        let mut last =
            Rewriter::replacing([(counter, self.trip_count(counter, continues, probe.depth))]);
        facts.into_iter().for_each(|fact| self.add_fact(last.cond(fact)));
        let shared = entry.state.path.steps.len();
        let leaves =
            cover(exits.iter().map(|exit| &exit.arrival.state.path.steps[shared..]).collect());
        for cond in self.summary.loops[index].reached.clone().into_iter().chain([leaves]) {
            self.learn(last.cond(cond));
        }
        for Transfer { arrival, .. } in &mut exits {
            arrival.state.rewrite(&mut last);
            arrival.values.iter_mut().for_each(|value| *value = value.rewrite(&mut last));
        }
        exits.retain(|exit| exit.arrival.state.path.cond != Cond::FALSE);
        Ok(exits)
    }

    /// The phase at the header is the one at the loop's entry, or else the one that the last
    /// iteration with a barrier ended in. `completed` holds of every earlier iteration.
    fn header_phase(
        &self,
        index: usize,
        entry: &Phase,
        at_latch: Option<&Phase>,
        completed: Cond,
    ) -> Phase {
        let counter = self.summary.loops[index].counter;
        let Some((skips, passed)) = at_latch
            .filter(|&phase| phase != entry)
            .map(|phase| phase.split_off(Point::Header(index)))
        else {
            return entry.clone();
        };
        let skipped_last = Rewriter::replacing([(counter, counter - 1)]).cond(skips);
        let iteration = match skips {
            Cond::FALSE => counter - 1,
            _ => {
                let symbol = Symbol::new(
                    "the last iteration with a barrier",
                    counter.range(),
                    Level::Thread,
                    Role::Opaque,
                );
                symbol.apply(&[self.counters(), vec![counter]].concat())
            }
        };
        let mut then = Rewriter::replacing([(counter, iteration)]);
        let is_last = iteration.equals(counter - 1) | skipped_last;
        let earlier = Cond::all([
            iteration.at_least(0),
            iteration.below(counter),
            is_last,
            then.cond(completed),
        ]);
        Phase::one_of([
            (counter.at_most(0) | skipped_last, entry),
            (earlier, &passed.rewrite(&mut then)),
        ])
    }

    /// The iteration in which a thread leaves: the first in which `continues` is false.
    fn trip_count(&self, counter: Term, continues: Cond, depth: u32) -> Term {
        let bound = |cond: Cond| {
            let CondNode::NonNegative(term) = *cond.node() else { return None };
            let step = -term.sum().coefficient(counter.as_atom()?);
            let room = term + counter * step;
            (step > 0 && !room.uses().any(Uses::loop_at(depth))).then(|| room.quotient(step) + 1)
        };
        let bounds: Option<Vec<Term>> = continues.conjuncts().into_iter().map(bound).collect();
        if let Some(trips) = bounds.and_then(|bounds| bounds.into_iter().reduce(Term::least)) {
            return trips.greatest(Term::ZERO);
        }
        if continues == Cond::FALSE {
            return Term::ZERO;
        }
        let uses = continues.uses();
        let outer = self
            .counters()
            .into_iter()
            .zip(0..)
            .filter(|(_, depth)| uses.any(Uses::loop_at(*depth)));
        let outer: Vec<Term> = outer.map(|(counter, _)| counter).collect();
        Symbol::new("a loop's trip count", counter.range(), uses.level(), Role::Opaque)
            .apply(&outer)
    }

    /// Makes an exit carry, after its arguments, the loop's values that later code can use.
    pub(super) fn pack_escaping(&mut self, frame: &Frame<'_>, id: LoopId, exit: &mut Transfer) {
        for &(value, block) in self.hints[&(frame.id, id)].escaping.clone().iter() {
            if frame.flow.dominates(block, exit.from) {
                exit.arrival.values.push(self.value(frame, value));
            }
        }
    }

    fn unpack_escaping(&mut self, frame: &mut Frame<'_>, id: LoopId, exits: &mut [Transfer]) {
        let (_, conds) =
            distinguish(&exits.iter().map(|exit| &exit.arrival.state.path).collect::<Vec<_>>());
        for &(value, block) in self.hints[&(frame.id, id)].escaping.iter().rev() {
            let carrying = conds
                .iter()
                .zip(exits.iter_mut())
                .filter(|(_, exit)| frame.flow.dominates(block, exit.from));
            let arms: Vec<_> = carrying
                .filter_map(|(&cond, exit)| Some((cond, exit.arrival.values.pop()?)))
                .collect();
            frame.values[value] = Val::first_of(arms.into_iter());
        }
    }
}

/// The condition, beyond the path to the header, under which a thread comes back to it.
fn continuation(header: &Path, repeats: &[Arrival]) -> Cond {
    cover(repeats.iter().map(|repeat| &repeat.state.path.steps[header.steps.len()..]).collect())
}

fn flatten(values: &[Val]) -> Vec<Word> {
    let words = values.iter().flat_map(|value| match value {
        Val::Pointer(pointer) => vec![pointer.object.into(), pointer.offset],
        Val::Bool(_) | Val::Word(_) => vec![value.word()],
    });
    words.collect()
}

/// The inverse of [`flatten`], for values of the same kinds as `like`.
fn assemble(like: &[Val], mut words: impl Iterator<Item = Word>) -> Vec<Val> {
    let values = like.iter().map_while(|value| match value {
        Val::Pointer(_) => {
            Some(Val::Pointer(Pointer { object: words.next()?.term, offset: words.next()? }))
        }
        Val::Bool(_) => Some(Val::of(words.next()?, Type::I1)),
        Val::Word(_) => words.next().map(Val::Word),
    });
    values.collect()
}

/// The IR has no signedness, so it is guessed from the uses. A wrong guess only costs precision.
fn reads_as_signed(function: &Function, value: Value) -> bool {
    use BinaryOp::{AShr, LShr, SAdd, SDiv, SMul, SRem, SSub, UDiv, URem};
    let votes = function.insts().filter_map(|inst| match inst.op {
        Op::Binary(SAdd | SSub | SMul, a, b) if a == value || b == value => Some(8),
        Op::Binary(SDiv | SRem | AShr, a, _) | Op::Cast(Cast::Signed, a) if a == value => Some(2),
        Op::Binary(UDiv | URem | LShr, a, _) if a == value => Some(-2),
        Op::Cast(Cast::Unsigned, a)
            if a == value && function.type_of(inst.results[0]) > function.type_of(a) =>
        {
            Some(-2)
        }
        Op::Compare(Comparison::SLt | Comparison::SLe, a, b) if a == value || b == value => Some(1),
        Op::Compare(Comparison::ULt | Comparison::ULe, a, b) if a == value || b == value => {
            Some(-1)
        }
        _ => None,
    });
    votes.sum::<i32>() >= 0
}

fn escaping_values(frame: &Frame<'_>, id: LoopId) -> Rc<[(Value, BlockId)]> {
    let blocks = &frame.function.blocks;
    let mut used_outside = kp_ir::EntitySet::new();
    for (_, block) in blocks.iter().filter(|(block, _)| !frame.flow.contains(id, *block)) {
        let at_end = match &block.terminator {
            Terminator::Branch(condition, _) => std::slice::from_ref(condition),
            Terminator::Return(values) => values,
            Terminator::Jump(_) | Terminator::Unreachable => &[],
        };
        let passed =
            block.terminator.edges().iter().flat_map(|edge| &edge.args).chain(at_end).copied();
        block
            .insts
            .iter()
            .flat_map(|inst| inst.op.operands())
            .chain(passed)
            .for_each(|value| _ = used_outside.insert(value));
    }
    let defined = frame.flow.order[frame.flow.loops[id].span.clone()].iter().flat_map(|&block| {
        let results = blocks[block].insts.iter().flat_map(|inst| &inst.results);
        blocks[block].params.iter().chain(results).map(move |&value| (value, block))
    });
    defined.filter(|(value, _)| used_outside.contains(*value)).collect()
}
