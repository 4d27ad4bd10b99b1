//! Calls: followed where that is possible, and otherwise replaced by what they may do.

use std::rc::Rc;

use kp_ir::{BinaryOp, Type};
use kp_lower::llvm::{Kind, Operation};

use super::routine::Routine;
use super::{Frame, Machine, Returned, Stop, scalar};
use crate::body::Body;
use crate::linkage::is_of_cpp_library;
use crate::memory::State;
use crate::origin::{Gap, Source};
use crate::program::Symbol;
use crate::term::{Node, Term};

/// Instructions for one call of a function that launches nothing.
const MAX_HELPER_STEPS: u64 = 400_000;

#[derive(Clone)]
pub enum Callee<'t> {
    Body(Rc<Body<'t>>),
    Routine(Routine),
    /// It has a body that cannot be read, or that takes too long.
    Unfollowed,
    /// One of a library's, which touches only what it is given.
    Library,
    /// One of the user's, in a file that is not given.
    Missing,
}

/// The arguments of a call, and the type of its result.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub callee: Symbol,
    pub arguments: &'a [Term],
    /// The sizes of the members that arguments point to, where that is known.
    pub extents: &'a [Option<u64>],
    pub ty: Type,
}

impl Call<'_> {
    pub fn extent(&self, argument: usize) -> Option<u64> {
        self.extents.get(argument).copied().flatten()
    }
}

impl<'t> Machine<'_, 't> {
    pub(super) fn callee(&mut self, symbol: Symbol) -> Callee<'t> {
        let program = self.program;
        let classify = || match Routine::of(program[symbol].name, program.is_function(symbol)) {
            Some(routine) => Callee::Routine(routine),
            None if program.is_function(symbol) => {
                Body::of(program, symbol).map_or(Callee::Unfollowed, |it| Callee::Body(Rc::new(it)))
            }
            None if program.is_missing(symbol) => Callee::Missing,
            None => Callee::Library,
        };
        self.callees.entry(symbol).or_insert_with(classify).clone()
    }

    pub(super) fn call(
        &mut self,
        frame: &Frame<'_, 't>,
        operation: &Operation<'t>,
        mut state: State,
    ) -> Result<Returned, Stop> {
        let values = self.operands(frame, &operation.operands);
        match (&operation.kind, &values[..]) {
            (Kind::Call(ty), &[ref arguments @ .., callee]) => {
                let members =
                    operation.operands.iter().map(|it| frame.body.member_sizes[it.local()?]);
                let ty = scalar(ty).unwrap_or(Type::I8);
                self.call_term(callee, arguments, &Vec::from_iter(members), ty, state)
            }
            (Kind::Assembly(ty, _), _) => {
                self.scramble(
                    &mut state,
                    &values,
                    Source::Lost(self.world.terms.loss(Gap::Memory)),
                );
                Ok(Some((state, self.lost(ty, Gap::Arithmetic))))
            }
            _ => Err(Stop::Unfollowed),
        }
    }

    pub(super) fn call_term(
        &mut self,
        callee: Term,
        arguments: &[Term],
        extents: &[Option<u64>],
        ty: Type,
        mut state: State,
    ) -> Result<Returned, Stop> {
        match *self.world.terms.node(callee) {
            Node::Symbol(callee) => {
                self.call_symbol(Call { callee, arguments, extents, ty }, state)
            }
            Node::Select(condition, a, b) => {
                let mut merged: Option<State> = None;
                for (condition, callee) in [(condition, a), (self.world.terms.not(condition), b)] {
                    let opposite = self.world.terms.not(condition);
                    if self.holds(&state, opposite) {
                        continue;
                    }
                    let mut own = state.clone();
                    own.facts.push(condition);
                    if let Some((after, result)) =
                        self.call_term(callee, arguments, extents, ty, own)?
                    {
                        let after = State { passed: vec![result], ..after };
                        merged =
                            Some(merged.into_iter().fold(after, |b, a| self.world.merge(a, b)));
                    }
                }
                Ok(merged.and_then(|mut state| state.passed.pop().map(|result| (state, result))))
            }
            Node::Constant(_) => Ok(None),
            _ => {
                let source =
                    self.world.terms.source(callee).obscured(self.world.terms.loss(Gap::Memory));
                self.may_launch_unseen |= !state.configured.is_empty();
                self.world.expose(&state, callee);
                self.call_out_of_sight(&mut state, arguments, source);
                Ok(Some((state, self.world.terms.unknown(ty, source))))
            }
        }
    }

    fn call_symbol(&mut self, call: Call, mut state: State) -> Result<Returned, Stop> {
        let Call { callee, arguments, ty, .. } = call;
        let loss = self.world.terms.loss(Gap::Call(callee));
        let pointers = arguments.iter().filter(|&&it| self.world.terms.ty(it) == Type::Ptr);
        let is_given_outside =
            pointers.clone().any(|&it| self.world.terms.source(it).is_from_outside());
        let mut source = if is_given_outside { Source::Derived(loss) } else { Source::Lost(loss) };
        match self.callee(callee) {
            Callee::Routine(routine) => return self.routine(routine, call, state),
            Callee::Body(body) => {
                self.before_vector_call(call, &mut state);
                if let Some(returned) = self.attempt(&body, call, &state)? {
                    returned.iter().for_each(|(_, result)| self.after_vector_call(call, *result));
                    return Ok(returned);
                }
                source = self.call_unfollowed(call, &mut state, source);
            }
            Callee::Unfollowed => source = self.call_unfollowed(call, &mut state, source),
            Callee::Library => self.call_library(call, &mut state, source),
            Callee::Missing if self.program.is_stub(callee) => {
                self.call_foreign_stub(call, &mut state)
            }
            Callee::Missing => {
                source = if self.is_from_main { source } else { Source::Derived(loss) };
                self.call_out_of_sight(&mut state, arguments, source);
            }
        }
        let result = self.world.terms.unknown(ty, source);
        self.world.terms.inputs.insert(result, arguments.to_vec());
        Ok(Some((state, result)))
    }

    /// Follows a call, unless it is of a helper that takes too long or cannot be followed.
    fn attempt(
        &mut self,
        body: &Body<'t>,
        call: Call,
        state: &State,
    ) -> Result<Option<Returned>, Stop> {
        let is_launcher = |&term: &Term| matches!(*self.world.terms.node(term), Node::Symbol(it) if self.program[it].can_launch);
        let is_helper =
            !self.program[call.callee].can_launch && !call.arguments.iter().any(is_launcher);
        let (outer, sites) = (self.step_limit, self.sites.len());
        if is_helper {
            self.step_limit = outer.min(self.steps + MAX_HELPER_STEPS);
        }
        let outcome = self.follow((call.callee, body), call.arguments, state.clone());
        let has_own_limit = std::mem::replace(&mut self.step_limit, outer) < outer;
        match outcome {
            Ok(returned) => return Ok(Some(returned)),
            Err(Stop::OutOfSteps) if has_own_limit => {
                self.callees.insert(call.callee, Callee::Unfollowed);
            }
            Err(stop @ (Stop::OutOfSteps | Stop::OutOfTime)) => return Err(stop),
            Err(Stop::Unfollowed) => {}
        }
        self.sites.truncate(sites);
        Ok(None)
    }

    /// Gives the origin of the result. The launches of the callee are looked for later, with lost
    /// arguments.
    fn call_unfollowed(&mut self, call: Call, state: &mut State, source: Source) -> Source {
        self.note_handed_kernels(call, state);
        let program = self.program;
        let routines = self.routines.entry(call.callee).or_insert_with(|| {
            let closure = program.closure(call.callee);
            closure.iter().filter_map(|&it| Routine::of(program[it].name, false)).collect()
        });
        let [frees, allocates] =
            [Routine::Free, Routine::Allocate].map(|it| routines.contains(&it));
        let reads_input = routines.iter().any(|it| {
            matches!(
                it,
                Routine::Input { .. }
                    | Routine::Parse
                    | Routine::Extract
                    | Routine::NextOption
                    | Routine::ReadFile
            )
        });
        let values = [call.arguments, &[self.address(call.callee)]].concat();
        if frees {
            for base in self.reach(state, &values) {
                let may_be = self.world.terms.lost(Type::I1, Gap::Call(call.callee));
                if self.world.allocations.get(&base).is_some_and(|it| !it.is_on_host_only) {
                    let before = self.world.object(state, base).freed;
                    let freed = before
                        .map_or(may_be, |it| self.world.terms.binary(BinaryOp::Or, it, may_be));
                    self.world.object_mut(state, base).freed = Some(freed);
                }
            }
        }
        // What it may have allocated is not from outside.
        let loss = self.world.terms.loss(Gap::Call(call.callee));
        let source = match allocates {
            true => Source::Lost(loss),
            false if reads_input => Source::Derived(loss),
            false => source,
        };
        self.scramble(state, &values, source);
        source
    }

    /// A container of the C++ library only keeps what it is given.
    fn note_handed_kernels(&mut self, call: Call, state: &State) {
        if !is_of_cpp_library(self.program[call.callee].name) {
            self.note_kernels_among(state, call.arguments);
        }
    }

    /// A library writes the members that it is given, and all that they or other arguments lead to.
    fn call_library(&mut self, call: Call, state: &mut State, source: Source) {
        self.note_handed_kernels(call, state);
        let mut whole = Vec::new();
        for (index, &argument) in call.arguments.iter().enumerate() {
            match call.extent(index) {
                Some(bytes) => {
                    whole
                        .extend(self.world.read(state, argument, bytes).into_iter().map(|it| it.1));
                    self.world.forget(state, argument, Some(bytes), source);
                }
                None => whole.push(argument),
            }
        }
        self.scramble(state, &whole, source);
    }

    /// Code of the user's that is not given may also write any variable, and whatever is exposed.
    fn call_out_of_sight(&mut self, state: &mut State, arguments: &[Term], source: Source) {
        self.may_launch_unseen |= self.is_from_main;
        self.note_kernels_among(state, arguments);
        self.expose_variables(state);
        arguments.iter().for_each(|&argument| self.world.expose(state, argument));
        self.world.clobber(state, source);
    }

    /// The effect of code that may write what `values` lead to.
    fn scramble(&mut self, state: &mut State, values: &[Term], source: Source) {
        for base in self.reach(state, values) {
            let is_function = matches!(*self.world.terms.node(base), Node::Symbol(it) if self.program.is_function(it));
            // A library may return a pointer that it was given, or call a function later.
            self.world.expose(state, base);
            if !is_function {
                self.world.forget(state, base, None, source);
            }
        }
    }

    /// The objects that `values` lead to, through pointers and through the functions among them.
    fn reach(&mut self, state: &State, values: &[Term]) -> Vec<Term> {
        let mut found = self.world.reachable(state, values);
        let variables = found.clone().into_iter().flat_map(|base| self.variables_of(base).to_vec());
        let variables = Vec::from_iter(variables);
        found.extend(self.world.reachable(state, &variables));
        found
    }

    /// The state in which a call ends by an exception. `state` becomes that in which it does not.
    pub(super) fn throw(
        &mut self,
        frame: &Frame<'_, 't>,
        call: &Operation<'t>,
        state: &mut State,
    ) -> State {
        let throws = self.world.terms.unknown(Type::I1, Source::Open);
        let (mut thrown, values) = (state.clone(), self.operands(frame, &call.operands));
        thrown.facts.push(throws);
        state.facts.push(self.world.terms.not(throws));
        let source = Source::Lost(self.world.terms.loss(Gap::Memory));
        for base in self.reach(&thrown, &values) {
            self.world.forget(&mut thrown, base, None, source);
        }
        thrown
    }
}
