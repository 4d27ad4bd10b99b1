//! Probing a loop: walking its body with a placeholder for each variable that it carries, to learn
//! how one iteration changes them.

use std::rc::Rc;

use kp_ir::analysis::LoopId;
use kp_ir::{BinaryOp, BlockId, Cast, Comparison, Function, Op, Type, Value};

use super::escape::escaping_values;
use super::loops::{MAX_TRIPS, assemble, continuation, flatten};
use super::{Frame, Stop, Transfer, Walker};
use crate::requires::limit::Excess;
use crate::summary::object::ObjectId;
use crate::summary::state::{Arrival, PHASES};
use crate::summary::word::{Val, Word};
use crate::term::{Cond, Interval, Level, Role, Symbol, Term};

/// What probing has shown of a loop. It starts optimistic and only grows, until an iteration
/// that assumes it confirms it.
#[derive(Clone, Default, PartialEq)]
pub struct Hints {
    levels: Vec<Level>,
    /// For the object of a pointer that changes, the objects that it can be.
    objects: Vec<Vec<ObjectId>>,
    pub written: Vec<ObjectId>,
    pub barriers: [bool; PHASES],
    /// An iteration may end with a copy that is in no batch.
    pub leaves_copies_open: bool,
    /// The values that are defined in the loop and used after it, each with its block.
    pub escaping: Rc<[(Value, BlockId)]>,
}

/// An integer that a loop carries. A pointer is two: its object and its offset.
#[derive(Clone)]
pub struct Variable {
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
pub struct Probe {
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
    /// Also returns the exits of the iteration, in terms of the placeholders.
    pub fn probe(
        &mut self,
        frame: &mut Frame<'a>,
        id: LoopId,
        entry: &Arrival,
    ) -> Result<(Probe, Vec<Transfer>), Stop> {
        let depth = self.recorder.loops.len() as u32;
        self.resume(entry.state.clone());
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
                    self.objects.candidates.insert(
                        symbol,
                        [objects.clone(), self.objects.objects_of(variable.first.term)].concat(),
                    );
                }
            }
            let counter =
                Symbol::new("k", Interval::new(0, MAX_TRIPS), Level::Launch, Role::Counter(depth))
                    .term();
            let values = assemble(&entry.values, variables.iter().map(|each| each.current.into()));
            let before = (
                self.recorder.summary.barriers.len(),
                self.history.log.len(),
                self.recorder.last_fact,
                self.steps,
            );
            let (index, header_phases) = (self.recorder.summary.loops.len(), &entry.state.phases);
            self.recorder.probing += 1;
            let departures = self.iterate(frame, id, &entry.state, counter, Vec::new(), values)?;
            self.recorder.probing -= 1;
            let facts = self.recorder.facts_since(before.2);
            self.recorder.last_fact = before.2;
            self.recorder.summary.barriers.truncate(before.0);
            self.recorder.summary.loops.truncate(index);

            let mut seen = assumed.clone();
            seen.written.extend(&self.history.log[before.1..]);
            seen.written.sort_unstable();
            seen.written.dedup();
            let continues = continuation(&entry.state.path, &departures.repeats);
            let repeat = self.join(departures.repeats);
            let next = repeat.as_ref().map_or_else(
                || variables.iter().map(|each| each.current.into()).collect(),
                |repeat| flatten(&repeat.values),
            );
            for (index, (variable, next)) in variables.iter_mut().zip(next).enumerate() {
                variable.next = self.read_at_latch(next, variable, repeat.as_ref());
                seen.levels[index] = seen.levels[index].max(next.term.uses().level());
                if variable.is_object && next.term != variable.current {
                    seen.objects[index].extend(self.objects.objects_of(next.term));
                    seen.objects[index].sort_unstable();
                    seen.objects[index].dedup();
                }
            }
            for (which, phase) in
                repeat.iter().flat_map(|repeat| repeat.state.phases.iter().enumerate())
            {
                seen.barriers[which] |= *phase != header_phases[which];
            }
            seen.leaves_copies_open |= repeat.is_some_and(|repeat| repeat.state.pipeline.is_open);
            if seen == assumed {
                let probe = Probe {
                    variables,
                    counter,
                    depth,
                    continues,
                    facts,
                    steps: self.steps - before.3,
                };
                return Ok((probe, departures.exits));
            }
            self.hints.insert(key, seen);
        }
    }

    /// The value that an iteration passes on. The guards on the way may keep it from wrapping.
    fn read_at_latch(&mut self, next: Word, variable: &Variable, repeat: Option<&Arrival>) -> Word {
        let Variable { ty, signed, steers, .. } = *variable;
        let may_wrap =
            steers && !next.fits(ty, signed) && self.recorder.subject.sizes.checks_overflow;
        let Some(repeat) = repeat.filter(|_| may_wrap) else { return next.read(ty, signed) };
        let path = std::mem::replace(&mut self.recorder.path, repeat.state.path.cond);
        self.recorder.steers = true;
        let narrowed = self.recorder.narrow(next);
        let confined = self.recorder.confine(narrowed, ty, signed, Excess::Wraps);
        self.recorder.path = path;
        confined.unwrap_or_else(|| next.read(ty, signed))
    }

    fn variables(&mut self, frame: &Frame<'_>, id: LoopId, values: &[Val]) -> Vec<Variable> {
        let function = frame.function;
        let mut variables = Vec::new();
        let params = &function.blocks[frame.flow.loops[id].header].params;
        for (index, &value) in values.iter().enumerate() {
            // The pipeline's times come last, and have no parameter.
            let param = params.get(index).copied();
            let name = function.variable_names.iter().find(|named| Some(named.0) == param);
            let name = name.map_or("a loop variable", |named| &named.1);
            let mut add = |first: Word, ty, signed, is_object| {
                let steers = param.is_none_or(|param| {
                    self.recorder.subject.survey.steering.contains(frame.id, param)
                });
                self.recorder.steers = steers;
                let first = self.recorder.read(first, ty, signed);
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
                Val::Word(word) => match param {
                    Some(param) => {
                        add(word, function.type_of(param), reads_as_signed(function, param), false)
                    }
                    None => add(word, Type::I64, true, false),
                },
            }
        }
        variables
    }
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
