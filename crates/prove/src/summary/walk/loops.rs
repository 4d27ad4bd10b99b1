//! Loops.
//!
//! A loop is first probed. Then it is either unrolled, or walked once more with each variable as a
//! function of the iteration counter.
//!
//! That is two walks of the body, so a nest of `n` loops would take `2^n`. While an outer loop is
//! probed, a tall nest inside it is therefore only probed too, which makes the total quadratic.

use kp_ir::Type;
use kp_ir::analysis::{Flow, LoopId};
use kp_report::Construct;

use super::probe::Probe;
use super::{Departures, Frame, MAX_STEPS, Stop, Transfer, Walker};
use crate::summary::phase::{Phase, Point};
use crate::summary::recurrence::ClosedForm;
use crate::summary::state::{Arrival, Ordered, PHASES, Path, State, cover};
use crate::summary::word::{Pointer, Val, Word};
use crate::summary::{Loop, Requirement};
use crate::term::{Cond, CondNode, Level, Rewriter, Role, Symbol, Term, Uses};

/// No execution runs a loop more often than this.
pub const MAX_TRIPS: i128 = 1 << 64;
/// A nest of more loops than this is not solved while a loop around it is probed.
const MAX_EXACT_HEIGHT: usize = 5;

impl<'a> Walker<'a> {
    pub fn run_loop(
        &mut self,
        frame: &mut Frame<'a>,
        id: LoopId,
        entry: Arrival,
    ) -> Result<Vec<Transfer>, Stop> {
        if self.only_preamble {
            return Err(Stop::EndOfPreamble);
        }
        let header = &frame.function.blocks[frame.flow.loops[id].header];
        self.recorder.loc = header.loc;
        if self.recorder.loops.len() as u32 >= Uses::MAX_DEPTH {
            return Err(self.unmodelled(Construct::DeepLoopNest));
        }
        let (probe, probed_exits) = self.probe(frame, id, &entry)?;
        self.recorder.loc = header.loc;
        self.resume(entry.state.clone());
        if self.recorder.probing > 0 && height(&frame.flow, id) > MAX_EXACT_HEIGHT {
            let mut exits = self.leave_at_any_iteration(&probe, probed_exits);
            self.unpack_escaping(frame, id, &mut exits);
            return Ok(exits);
        }
        let changes_memory = !self.hints[&(frame.id, id)].written.is_empty();
        let steps_left = MAX_STEPS.saturating_sub(self.steps);
        let mut exits = match self.recurrences().unrolled_trips(&probe, changes_memory, steps_left)
        {
            Some(trips) => self.unroll(frame, id, entry, trips)?,
            None => match self.recurrences().closed_form(&probe) {
                // A body that runs at most once is simpler without a counter.
                form if form.counter.range().high <= 1 => self.unroll(frame, id, entry, 2)?,
                form => self.summarise(frame, id, entry, &probe, form)?,
            },
        };
        self.unpack_escaping(frame, id, &mut exits);
        Ok(exits)
    }

    /// The exits of a probe, taken in an unknown iteration with unknown values of the variables.
    ///
    /// The probe holds for every iteration, so it holds for the last. Threads agree on that
    /// iteration as far as they agree on going on, and on a variable in it as far as the probe shows.
    fn leave_at_any_iteration(&mut self, probe: &Probe, mut exits: Vec<Transfer>) -> Vec<Transfer> {
        let level = probe.continues.uses().level();
        let last = self.recorder.unknown("a loop's trip count", probe.counter.range(), level);
        let iteration = [self.recorder.counters(), vec![last]].concat();
        let mut values = vec![(probe.counter, last)];
        for variable in &probe.variables {
            let carried = variable.current.as_atom().and_then(|atom| atom.symbol());
            let Some(carried) = carried.filter(|_| probe.varies(variable.current.uses())) else {
                continue;
            };
            let symbol =
                Symbol::new(&variable.name, variable.range(), variable.level, Role::Opaque);
            if let Some(objects) = self.objects.candidates.get(&carried).cloned() {
                self.objects.candidates.insert(symbol, objects);
            }
            let is_fixed = variable.next.term == variable.current;
            values.push((
                variable.current,
                if is_fixed { variable.first.term } else { symbol.apply(&iteration) },
            ));
        }
        let mut at_last = Rewriter::replacing(values);
        // A probe asks only whether a phase has changed, so any new one will do.
        let header = Point::Header(self.recorder.summary.loops.len());
        let passed = Phase::at(Point::Barrier(self.recorder.site().order), &[]);
        for Transfer { arrival, .. } in &mut exits {
            arrival.state.phases.iter_mut().for_each(|phase| phase.resolve(header, &passed));
            arrival.rewrite(&mut at_last);
        }
        exits.retain(|exit| exit.arrival.state.path.cond != Cond::FALSE);
        exits
    }

    /// Walks one iteration, named by `counter`, from a header at which the loop's effects are unknown.
    pub fn iterate(
        &mut self,
        frame: &mut Frame<'a>,
        id: LoopId,
        entry: &State,
        counter: Term,
        reached: Vec<Cond>,
        values: Vec<Val>,
    ) -> Result<Departures, Stop> {
        self.resume(entry.clone());
        let (site, index, outer) =
            (self.recorder.site(), self.recorder.summary.loops.len(), self.recorder.loops.clone());
        self.recorder.summary.loops.push(Loop {
            counter,
            entry: site,
            reached,
            continues: Cond::TRUE,
            body_facts: Cond::TRUE,
        });
        self.recorder.loops = outer.iter().copied().chain([index]).collect();
        let hints = self.hints[&(frame.id, id)].clone();
        hints.written.iter().for_each(|&object| self.memory().forget(object));
        self.close_scopes_in(frame, id);
        self.state.pipeline.is_open |= hints.leaves_copies_open;
        for which in Ordered::ALL {
            if hints.barriers[which as usize] {
                self.memory().forget_ordered(which);
                self.state.phases[which as usize] = Phase::at(Point::Header(index), &[]);
            }
        }
        let carried = self.track_header(frame, id);
        let departures =
            self.walk(frame, Some(id), Arrival { state: self.state.clone(), values })?;
        self.track_repeats(frame, &carried, &entry.path, &departures.repeats);
        self.recorder.loops = outer;
        Ok(departures)
    }

    fn summarise(
        &mut self,
        frame: &mut Frame<'a>,
        id: LoopId,
        entry: Arrival,
        probe: &Probe,
        form: ClosedForm,
    ) -> Result<Vec<Transfer>, Stop> {
        let (counter, index) = (form.counter, self.recorder.summary.loops.len());
        let (first_fact, first_access) =
            (self.recorder.last_fact, self.recorder.summary.accesses.len());
        let values = assemble(&entry.values, form.values.iter().copied());
        let Departures { repeats, mut exits } =
            self.iterate(frame, id, &entry.state, counter, form.facts, values)?;
        let mut facts = self.recorder.facts_since(first_fact);
        // Each loop states its body's facts for two iterations, so they too double with each level.
        // To know less of earlier iterations is sound.
        if height(&frame.flow, id) > MAX_EXACT_HEIGHT + 1 {
            facts.clear();
        }
        self.recorder.last_fact = first_fact;
        let continues = continuation(&entry.state.path, &repeats);
        let body_facts = Cond::all(facts.iter().copied());
        let repeat = self.join(repeats);
        self.resume(entry.state.clone());

        // Every earlier iteration went on to the next. That is spelled out for the last and the first.
        let mut completed = vec![
            continues,
            body_facts,
            Cond::all(self.recorder.summary.loops[index].reached.iter().copied()),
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
        let summary = &mut self.recorder.summary.loops[index];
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
            for access in first_access..self.recorder.summary.accesses.len() {
                let ordering =
                    self.objects.ordering_of(self.recorder.summary.accesses[access].object);
                let phases = &mut self.recorder.summary.accesses[access].phases;
                let slots = [
                    (ordering.in_warp() as usize, &mut phases.warp),
                    (ordering as usize, &mut phases.group),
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
            self.recorder
                .require(Cond::FALSE, Requirement::Unreached(Construct::CopyAcrossIterations));
        }

        let mut last =
            Rewriter::replacing([(counter, self.trip_count(counter, continues, probe.depth))]);
        facts.into_iter().for_each(|fact| self.recorder.add_fact(last.cond(fact)));
        let shared = entry.state.path.steps.len();
        let leaves =
            cover(exits.iter().map(|exit| &exit.arrival.state.path.steps[shared..]).collect());
        for cond in self.recorder.summary.loops[index].reached.clone().into_iter().chain([leaves]) {
            self.recorder.learn(last.cond(cond));
        }
        exits.iter_mut().for_each(|exit| exit.arrival.rewrite(&mut last));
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
        let counter = self.recorder.summary.loops[index].counter;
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
                symbol.apply(&[self.recorder.counters(), vec![counter]].concat())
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
            .recorder
            .counters()
            .into_iter()
            .zip(0..)
            .filter(|(_, depth)| uses.any(Uses::loop_at(*depth)));
        let outer: Vec<Term> = outer.map(|(counter, _)| counter).collect();
        Symbol::new("a loop's trip count", counter.range(), uses.level(), Role::Opaque)
            .apply(&outer)
    }

    /// No thread reaches the header more than `trips` times.
    fn unroll(
        &mut self,
        frame: &mut Frame<'a>,
        id: LoopId,
        entry: Arrival,
        trips: u64,
    ) -> Result<Vec<Transfer>, Stop> {
        let mut exits = Vec::new();
        let mut next = Some(entry);
        for _ in 0..trips {
            let Some(arrival) = next else { break };
            let departures = self.walk(frame, Some(id), arrival)?;
            exits.extend(departures.exits);
            next = self.join(departures.repeats);
        }
        Ok(exits)
    }
}

/// The loops in the tallest nest that starts with `id`.
fn height(flow: &Flow, id: LoopId) -> usize {
    let levels = |inner| {
        let mut outwards = std::iter::successors(Some(inner), |&each| flow.loops[each].parent);
        outwards.position(|each| each == id)
    };
    flow.loops.keys().filter_map(levels).max().map_or(1, |levels| levels + 1)
}

/// The condition, beyond the path to the header, under which a thread comes back to it.
pub fn continuation(header: &Path, repeats: &[Arrival]) -> Cond {
    cover(repeats.iter().map(|repeat| &repeat.state.path.steps[header.steps.len()..]).collect())
}

pub fn flatten(values: &[Val]) -> Vec<Word> {
    let words = values.iter().flat_map(|value| match value {
        Val::Pointer(pointer) => vec![pointer.object.into(), pointer.offset],
        Val::Bool(_) | Val::Word(_) => vec![value.word()],
    });
    words.collect()
}

/// The inverse of [`flatten`], for values of the same kinds as `like`.
pub fn assemble(like: &[Val], mut words: impl Iterator<Item = Word>) -> Vec<Val> {
    let values = like.iter().map_while(|value| match value {
        Val::Pointer(_) => {
            Some(Val::Pointer(Pointer { object: words.next()?.term, offset: words.next()? }))
        }
        Val::Bool(_) => Some(Val::of(words.next()?, Type::I1)),
        Val::Word(_) => words.next().map(Val::Word),
    });
    values.collect()
}
