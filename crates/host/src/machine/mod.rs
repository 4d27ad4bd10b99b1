//! Evaluates the host's functions on symbols, and records what it sees at each launch.
//!
//! Blocks are taken in the order of the text, and states merge where paths meet, so a function
//! without loops is passed once for each call of it.

mod call;
mod entry;
mod globals;
mod launch;
mod library;
mod loops;
mod routine;
mod runtime;
mod summary;
mod tensor;
mod values;
mod vector;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Instant;

use kp_ir::{Comparison, Type};
use kp_lower::llvm::{Instruction, Kind, Operation};
use rustc_hash::FxHashMap;

pub use entry::{Evaluation, evaluate};
pub use launch::{Configuration, Site};
pub use routine::starts_launch;
pub use values::scalar;

use crate::body::Body;
use crate::memory::{State, World};
use crate::origin::{Gap, Place};
use crate::program::{Program, Symbol};
use crate::term::Term;

const MAX_CALL_DEPTH: usize = 64;
/// The clock is read after so many instructions.
const CLOCK_STEPS: u64 = 4096;

/// Why a call was not evaluated to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    OutOfSteps,
    OutOfTime,
    /// No body that we can read, recursion, or a jump into a loop.
    Unfollowed,
}

struct Machine<'p, 't> {
    program: &'p Program<'t>,
    world: World,
    callees: FxHashMap<Symbol, call::Callee<'t>>,
    /// The variables that each function can name, directly or through the functions that it calls.
    reaches: FxHashMap<Symbol, Rc<[Term]>>,
    /// Likewise the routines that it can call.
    routines: FxHashMap<Symbol, Vec<routine::Routine>>,
    /// The loops that were too long to unroll, by function and first block, with how far they had to go.
    long_loops: FxHashMap<(Symbol, usize), u64>,
    /// The variable in which a value was first kept, with the depth of its function.
    names: FxHashMap<Term, (usize, &'t str)>,
    /// What a routine gave for an argument, where it gives that again.
    repeatable: FxHashMap<(Symbol, Term), Term>,
    stack: Vec<Symbol>,
    /// The run started with the program, so variables have their first values.
    is_from_main: bool,
    has_exposed_variables: bool,
    /// A kernel may be launched through an address that was lost sight of. Until then, an address
    /// that is only kept, as the key of a cache is, launches nothing.
    may_launch_unseen: bool,
    /// The most dynamic shared memory that `cudaFuncSetAttribute` has allowed each kernel so far.
    /// `None` is a kernel that is not known.
    opted_in: FxHashMap<Option<Symbol>, u64>,
    /// The end of the storage of each `std::vector` that has been appended to.
    endless: Term,
    configurations: Vec<Configuration>,
    /// Those that the current stub has handed over.
    arguments: Vec<Term>,
    sites: Vec<Site>,
    run: tensor::Run,
    /// The functions that are bound to Python.
    exports: Vec<Symbol>,
    steps: u64,
    step_limit: u64,
    next_clock: u64,
    deadline: Instant,
}

struct Frame<'b, 't> {
    body: &'b Body<'t>,
    values: Vec<Option<Term>>,
    /// An object with a cell for each plain variable, and then those of the other variables.
    variables: Vec<Term>,
    /// The states that wait at each block. That of a return waits past the last.
    waiting: BTreeMap<usize, State>,
    /// The furthest block that a state has been sent to.
    furthest: usize,
}

/// The state after a call and its result, unless it never returns.
type Returned = Option<(State, Term)>;

impl<'t> Machine<'_, 't> {
    fn follow(
        &mut self,
        (symbol, body): (Symbol, &Body<'t>),
        given: &[Term],
        state: State,
    ) -> Result<Returned, Stop> {
        let recursions = self.stack.iter().filter(|&&caller| caller == symbol).count();
        if self.stack.len() >= MAX_CALL_DEPTH || recursions > 0 && !body.is_of_library {
            return Err(Stop::Unfollowed);
        }
        let (values, variables) =
            (vec![None; body.function.local_count], vec![self.world.terms.object()]);
        let mut frame = Frame { body, values, variables, waiting: BTreeMap::new(), furthest: 0 };
        let mut state = State { passed: Vec::new(), ..state };
        let surplus = given.iter().skip(body.function.parameters.len());
        surplus.for_each(|&argument| self.world.expose(&state, argument));
        for (index, parameter) in body.function.parameters.iter().enumerate() {
            let mut value = self.as_type(given.get(index).copied(), &parameter.ty);
            if let Some(ty) = &parameter.by_value {
                let (copy, bytes) = (self.variable(&mut frame, ty.size()), self.long(ty.size()));
                self.world.copy(&mut state, copy, value, bytes);
                value = copy;
            }
            frame.values[parameter.local] = Some(value);
        }
        frame.waiting.insert(0, state);
        let (count, here) = (body.function.blocks.len(), self.world.terms.here);
        self.stack.push(symbol);
        let outcome = self.region(&mut frame, 0..=count - 1);
        self.stack.pop();
        self.world.terms.here = here;
        outcome?;
        let returned = frame.waiting.remove(&count);
        if !frame.waiting.is_empty() {
            return Err(Stop::Unfollowed);
        }
        Ok(returned.map(|mut state| {
            frame.variables.iter().for_each(|variable| _ = state.objects.remove(variable));
            let result = state.passed.pop().unwrap_or_else(|| self.world.terms.truth(false));
            (state, result)
        }))
    }

    /// Takes each state that waits in `blocks` out of them.
    fn region(
        &mut self,
        frame: &mut Frame<'_, 't>,
        blocks: RangeInclusive<usize>,
    ) -> Result<(), Stop> {
        let (mut next, last) = blocks.into_inner();
        while let Some((&position, _)) = frame.waiting.range(next..).next().filter(|w| *w.0 <= last)
        {
            let end = frame.body.loop_ends[position];
            match end {
                Some(end) => self.repeat(frame, position, end)?,
                None => self.block(frame, position)?,
            }
            next = end.unwrap_or(position) + 1;
        }
        Ok(())
    }

    fn count_steps(&mut self, steps: usize) -> Result<(), Stop> {
        self.steps += steps as u64;
        if self.steps >= self.next_clock {
            self.next_clock = self.steps + CLOCK_STEPS;
            (Instant::now() < self.deadline).then_some(()).ok_or(Stop::OutOfTime)?;
        }
        (self.steps <= self.step_limit).then_some(()).ok_or(Stop::OutOfSteps)
    }

    fn block(&mut self, frame: &mut Frame<'_, 't>, position: usize) -> Result<(), Stop> {
        let Some(mut state) = frame.waiting.remove(&position) else { return Ok(()) };
        let body = frame.body;
        let instructions = &body.function.blocks[position].instructions;
        self.count_steps(instructions.len())?;
        let mut passed = std::mem::take(&mut state.passed).into_iter();
        for (index, instruction) in instructions.iter().enumerate() {
            let Instruction { result, operation, place, .. } = instruction;
            if let Some(node) = place.filter(|_| !body.is_of_library) {
                self.world.terms.here = Some(Place { unit: body.unit, node });
            }
            let value = match &operation.kind {
                Kind::Phi(ty, _) => self.as_type(passed.next(), ty),
                Kind::Alloca(_) if result.is_some_and(|local| body.is_plain[local]) => continue,
                Kind::Alloca(ty) => self.alloca(frame, ty, operation),
                Kind::Call(_) | Kind::Assembly(..) => {
                    let next = instructions.get(index + 1).map(|next| &next.operation);
                    if let Some(Operation { kind: Kind::Branch(labels), .. }) =
                        next.filter(|next| body.launches_in_handler && next.unwinds())
                    {
                        let thrown = self.throw(frame, operation, &mut state);
                        self.jump(frame, position, labels[1], thrown);
                    }
                    let Some((after, value)) = self.call(frame, operation, state)? else { break };
                    state = after;
                    value
                }
                Kind::Branch(labels) | Kind::Switch(labels) => {
                    match operation.unwinds() {
                        true => self.jump(frame, position, labels[0], state),
                        false => self.branch(frame, position, operation, labels, state),
                    }
                    break;
                }
                Kind::Return => {
                    state.passed = self.operands(frame, &operation.operands);
                    self.arrive(frame, body.function.blocks.len(), state);
                    break;
                }
                Kind::Unreachable => break,
                _ => self.execute(frame, operation, &mut state),
            };
            result.iter().for_each(|&local| frame.values[local] = Some(value));
        }
        Ok(())
    }

    fn branch(
        &mut self,
        frame: &mut Frame<'_, 't>,
        from: usize,
        operation: &Operation<'t>,
        labels: &[usize],
        mut state: State,
    ) {
        let values = self.operands(frame, &operation.operands);
        let terms = &mut self.world.terms;
        let (cases, default): (Vec<_>, _) = match (&values[..], labels) {
            (&[condition], &[then, otherwise]) => (vec![(condition, then)], otherwise),
            _ => {
                let tests =
                    values.iter().skip(1).map(|&v| terms.compare(Comparison::Eq, values[0], v));
                (tests.zip(labels[1..].iter().copied()).collect(), labels[0])
            }
        };
        for (condition, label) in cases {
            let opposite = self.world.terms.not(condition);
            if self.holds(&state, condition) {
                return self.jump(frame, from, label, state);
            }
            if !self.holds(&state, opposite) {
                let mut taken = state.clone();
                taken.facts.push(condition);
                self.jump(frame, from, label, taken);
                state.facts.push(opposite);
            }
        }
        self.jump(frame, from, default, state);
    }

    fn holds(&self, state: &State, condition: Term) -> bool {
        match self.world.terms.bits(condition) {
            Some(bits) => bits == 1,
            None => state.facts.contains(&condition),
        }
    }

    fn jump(&mut self, frame: &mut Frame<'_, 't>, from: usize, label: usize, mut state: State) {
        let (blocks, target) = (&frame.body.function.blocks, frame.body.positions[&label]);
        for Instruction { operation, .. } in &blocks[target].instructions {
            let Kind::Phi(ty, sources) = &operation.kind else { break };
            let index = sources.iter().position(|&source| source == blocks[from].label);
            let value = index.map(|index| self.operand(frame, &operation.operands[index]));
            state.passed.push(self.as_type(value, ty));
        }
        self.arrive(frame, target, state);
    }

    fn arrive(&mut self, frame: &mut Frame, position: usize, state: State) {
        let state = match frame.waiting.remove(&position) {
            Some(earlier) => self.world.merge(earlier, state),
            None => state,
        };
        frame.furthest = frame.furthest.max(position);
        frame.waiting.insert(position, state);
    }

    fn long(&mut self, number: u64) -> Term {
        self.world.terms.constant(Type::I64, number)
    }

    fn lost(&mut self, ty: &kp_lower::llvm::Ty, gap: Gap) -> Term {
        self.world.terms.lost(scalar(ty).unwrap_or(Type::I8), gap)
    }
}
