//! Where evaluation starts: at `main`, at the functions that only other code calls, and at those
//! whose callers were lost.

use std::time::Instant;

use kp_ir::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::call::Callee;
use super::{Machine, Site, Stop, scalar};
use crate::Error;
use crate::body::Body;
use crate::memory::{State, World};
use crate::origin::{Gap, Loss, Source};
use crate::program::{Program, Symbol};
use crate::term::{Term, Terms};

/// Instructions for one entry point.
const MAX_STEPS: u64 = 6_000_000;

/// What the host code does, as far as launches go.
pub struct Evaluation {
    pub world: World,
    pub sites: Vec<Site>,
    /// What the source calls a value.
    pub names: FxHashMap<Term, String>,
}

/// `unread` holds the text of files that belong to the program and could not be compiled.
pub fn evaluate(
    program: &Program,
    unread: &[String],
    deadline: Instant,
) -> Result<Evaluation, Error> {
    let pointer_bits = program.units.first().map_or(64, |unit| 8 * unit.pointer_size as u32);
    let mut terms = Terms::new(pointer_bits);
    let endless = terms.object();
    let mut machine = Machine {
        program,
        world: World::new(terms),
        callees: FxHashMap::default(),
        reaches: FxHashMap::default(),
        routines: FxHashMap::default(),
        long_loops: FxHashMap::default(),
        names: FxHashMap::default(),
        repeatable: FxHashMap::default(),
        stack: Vec::new(),
        is_from_main: program.main.is_some(),
        has_exposed_variables: false,
        may_launch_unseen: false,
        opted_in: FxHashMap::default(),
        endless,
        configurations: Vec::new(),
        arguments: Vec::new(),
        sites: Vec::new(),
        run: Default::default(),
        exports: Vec::new(),
        steps: 0,
        step_limit: 0,
        next_clock: 0,
        deadline,
    };
    let (lost, mut started) = (Loss { gap: Gap::Caller, at: None }, FxHashSet::default());
    if let Some(main) = program.main {
        machine.run_program(main)?;
        machine.become_library();
        machine.start_lost(Source::Lost(lost), &mut started)?;
    }
    let own = machine.sites.len();
    let reached: FxHashSet<_> = machine.sites.iter().map(|site| site.kernel).collect();
    let is_idle =
        |symbol| program.is_stub(symbol) && program.is_used(symbol) && !reached.contains(&symbol);
    let calls_other_files = program.main.is_some() && program.calls_other_files();
    // A launcher that `main` never gets through, as when an assertion stops it, has its guards.
    if calls_other_files || program.symbols().any(is_idle) {
        for entry in program.entry_points(program.main.is_some()) {
            let is_called = unread.iter().any(|text| program.is_named_in(entry, text));
            started.insert(entry);
            machine.start(entry, if is_called { Source::Lost(lost) } else { Source::Open })?;
        }
        while let Some(export) = machine.exports.pop() {
            if program[export].can_launch && started.insert(export) {
                machine.start(export, Source::Open)?;
            }
        }
        machine.start_lost(Source::Derived(lost), &mut started)?;
    }
    let mut further = machine.sites.split_off(own);
    further.retain(|site| calls_other_files || !reached.contains(&site.kernel));
    further.iter_mut().for_each(|site| site.is_conjectured = reached.contains(&site.kernel));
    let mut sites = std::mem::take(&mut machine.sites);
    sites.append(&mut further);
    // The functions of a library may be called in any order.
    for site in sites.iter_mut().filter(|site| !site.is_from_main) {
        site.opted_in = machine.opted_in_for(site.kernel);
    }
    let Machine { world, names, .. } = machine;
    let names = names.into_iter().map(|(term, (_, name))| (term, name.to_owned()));
    let names = names.chain(world.tensors.names.clone()).collect();
    Ok(Evaluation { world, sites, names })
}

impl<'t> Machine<'_, 't> {
    fn run_program(&mut self, main: Symbol) -> Result<(), Error> {
        let mut state = self.world.start();
        for &constructor in &self.program.constructors {
            self.step_limit = self.steps + MAX_STEPS;
            let callee = self.address(constructor);
            match self.call_term(callee, &[], &[], Type::I8, state.clone()) {
                Ok(returned) => state = returned.map_or(state, |(after, _)| after),
                Err(Stop::OutOfTime) => return Err(Error::TooLong),
                Err(Stop::OutOfSteps | Stop::Unfollowed) => self.world.expose(&state, callee),
            }
        }
        let count = self.world.terms.unknown(Type::I32, Source::Open);
        self.world.terms.confine(count, 1, i64::MAX);
        let [argv, memory] =
            [Type::Ptr, Type::I8].map(|ty| self.world.terms.unknown(ty, Source::Open));
        self.world.command_line = Some((argv, memory));
        self.enter(main, &[count, argv], Source::Open, state)
    }

    /// Starts at each function whose address has been lost sight of.
    fn start_lost(&mut self, source: Source, started: &mut FxHashSet<Symbol>) -> Result<(), Error> {
        let mut next = 0;
        while let Some(&symbol) = self.world.exposed_symbols.get(next) {
            let before = self.may_launch_unseen;
            let may_run =
                self.program[symbol].can_launch && (before || !self.program.is_stub(symbol));
            if may_run && started.insert(symbol) {
                self.start(symbol, source)?;
            }
            next = if self.may_launch_unseen == before { next + 1 } else { 0 };
        }
        Ok(())
    }

    fn start(&mut self, symbol: Symbol, source: Source) -> Result<(), Error> {
        let state = self.world.start();
        self.enter(symbol, &[], source, state)
    }

    pub(super) fn run_entry(
        &mut self,
        function: (Symbol, &Body<'t>),
        arguments: &[Term],
        state: State,
    ) -> Result<(), Stop> {
        (self.step_limit, self.world.terms.here) = (self.steps + MAX_STEPS, None);
        if let Some((state, result)) = self.follow(function, arguments, state)? {
            self.note_kernels_among(&state, &[result]);
            self.world.expose(&state, result);
        }
        Ok(())
    }

    /// The arguments after those that are `given` have this `source`.
    fn enter(
        &mut self,
        symbol: Symbol,
        given: &[Term],
        source: Source,
        state: State,
    ) -> Result<(), Error> {
        let before = self.sites.len();
        let outcome = match self.callee(symbol) {
            Callee::Body(body) => {
                let types =
                    body.function.parameters.iter().map(|it| scalar(&it.ty).unwrap_or(Type::I8));
                let rest = types.skip(given.len()).map(|ty| self.world.terms.unknown(ty, source));
                let arguments = Vec::from_iter(given.iter().copied().chain(rest));
                self.explore((symbol, &body), &arguments, &state)
            }
            Callee::Routine(_) | Callee::Unfollowed | Callee::Library | Callee::Missing => {
                Err(Stop::Unfollowed)
            }
        };
        match outcome {
            Ok(()) => {}
            Err(Stop::OutOfTime) => return Err(Error::TooLong),
            Err(Stop::OutOfSteps | Stop::Unfollowed) => {
                self.sites.truncate(before);
                self.may_launch_unseen = true;
                self.world.exposed_symbols.extend(&self.program[symbol].mentions);
            }
        }
        Ok(())
    }
}
