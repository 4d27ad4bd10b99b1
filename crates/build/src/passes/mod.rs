//! From built functions to the finished module: inlining, and variables into registers.
//!
//! No pass reorders, merges or removes an access to memory that threads share, a barrier, or an
//! operation that may be a defect. Loops keep the form that the source gave them.

mod choices;
mod convergence;
mod copies;
mod members;
mod promote;
mod prune;
mod rebuild;
mod survey;
mod unwritten;

use std::time::Instant;

use kp_ir::{
    EntityRef, EntitySet, FunctionId, Global, GlobalId, Language, Loc, Module, Op, PrimaryMap,
    SecondaryMap,
};

use crate::{Body, Error, MemberNames, Places, Program, UNPLACED};

/// A function of at most this many instructions is inlined everywhere.
const SMALL_FUNCTION: usize = 48;
/// A kernel becomes one function if that has at most this many instructions.
const KERNEL_BUDGET: usize = 60_000;
/// Calls are inlined to this depth.
const MAX_CALL_DEPTH: usize = 200;
/// Each round of simplification can only expose more of the same, so stopping early is safe.
const MAX_ROUNDS: usize = 12;

/// What the passes read while they work on one function.
struct Context<'p> {
    bodies: &'p PrimaryMap<FunctionId, Body>,
    globals: &'p PrimaryMap<GlobalId, Global>,
    places: &'p mut Places,
    pointer_bits: u32,
    deadline: Instant,
}

/// What inlining a function with all that it calls would add.
#[derive(Clone, Copy)]
struct Expansion {
    size: usize,
    depth: usize,
}

pub fn finish(
    mut program: Program,
    names: MemberNames,
    deadline: Instant,
) -> Result<Module, Error> {
    let roots: Vec<FunctionId> = program.kernels.iter().map(|kernel| kernel.function).collect();
    simplify_all(&mut program, &roots, deadline)?;
    check_members(&mut program, &roots, names, deadline)?;
    let Program { target, bodies, globals, mut kernels, places, .. } = program;
    let mut live = callees_first(&bodies, &roots);
    live.sort();
    let renumber =
        |id: &mut FunctionId| *id = FunctionId::new(live.partition_point(|old| old < id));
    let kept = bodies.into_iter().filter(|(id, _)| live.binary_search(id).is_ok());
    let mut functions: PrimaryMap<_, _> = kept.map(|(_, body)| body.function).collect();
    kernels.iter_mut().for_each(|kernel| renumber(&mut kernel.function));
    for block in functions.values_mut().flat_map(|function| function.blocks.values_mut()) {
        for inst in &mut block.insts {
            if let Op::Call(callee, _) = &mut inst.op {
                renumber(callee);
            }
        }
    }
    let mut module = Module {
        target,
        functions,
        globals,
        kernels,
        locations: places.locations,
        files: places.files,
    };
    if target.language() == Language::OpenCl {
        unwritten::settle(&mut module);
        for kernel in &module.kernels {
            convergence::settle_masks(&mut module.functions[kernel.function]);
        }
    }
    place_the_rest(&mut module);
    Ok(module)
}

fn simplify_all(
    program: &mut Program,
    roots: &[FunctionId],
    deadline: Instant,
) -> Result<(), Error> {
    let pointer_bits = program.target.pointer_bits;
    let Program { bodies, globals, places, .. } = program;
    // `None` for a function that is recursive or calls too deeply.
    let mut expansions: SecondaryMap<FunctionId, Option<Expansion>> = SecondaryMap::new();
    for id in callees_first(bodies, roots) {
        let is_small = |callee: FunctionId| {
            let is_library = bodies[callee].function.loc == UNPLACED;
            let limit = if is_library { KERNEL_BUDGET } else { SMALL_FUNCTION };
            expansions[callee].is_some_and(|expansion| expansion.size <= limit)
        };
        let mut context = Context { bodies, globals, places, pointer_bits, deadline };
        let mut body = context.simplified(&bodies[id], &is_small)?;
        let size = callees(&body).filter_map(|callee| expansions[callee]).map(|inner| inner.size);
        let size = size.fold(body.size(), usize::saturating_add);
        if size <= KERNEL_BUDGET && callees(&body).next().is_some() && roots.contains(&id) {
            body = context.simplified(&body, &|callee| expansions[callee].is_some())?;
        }
        let depth = callees(&body)
            .try_fold(0, |deepest: usize, callee| Some(deepest.max(expansions[callee]?.depth + 1)));
        expansions[id] =
            depth.filter(|&depth| depth < MAX_CALL_DEPTH).map(|depth| Expansion { size, depth });
        bodies[id] = body;
    }
    Ok(())
}

/// Comes last, when pointers have left their variables and helpers are inlined.
fn check_members(
    program: &mut Program,
    roots: &[FunctionId],
    names: MemberNames,
    deadline: Instant,
) -> Result<(), Error> {
    // Kernels that keep calls may share callees, which must suit them all.
    let (callers, alone): (Vec<_>, Vec<_>) =
        roots.iter().partition(|&&id| callees(&program.bodies[id]).next().is_some());
    for kernels in alone.chunks(1).chain([&callers[..]]) {
        let functions = callees_first(&program.bodies, kernels);
        for (id, body) in members::check(program, &functions, names) {
            let Program { target, bodies, globals, places, .. } = program;
            let pointer_bits = target.pointer_bits;
            let mut context = Context { bodies, globals, places, pointer_bits, deadline };
            bodies[id] = context.simplified(&body, &|_| false)?;
        }
    }
    Ok(())
}

/// What no inlining gave a place gets that of its function, or else that of a kernel.
fn place_the_rest(module: &mut Module) {
    let Some(anywhere) = module.kernels.first().map(|kernel| kernel.loc) else { return };
    let place = |loc: &mut Loc, home: Loc| *loc = if *loc == UNPLACED { home } else { *loc };
    module.globals.values_mut().for_each(|global| place(&mut global.loc, anywhere));
    for function in module.functions.values_mut() {
        place(&mut function.loc, anywhere);
        let home = function.loc;
        function.slots.values_mut().for_each(|slot| place(&mut slot.loc, home));
        for block in function.blocks.values_mut() {
            place(&mut block.loc, home);
            block.insts.iter_mut().for_each(|inst| place(&mut inst.loc, home));
        }
    }
}

impl Context<'_> {
    fn simplified(
        &mut self,
        body: &Body,
        inlines: &dyn Fn(FunctionId) -> bool,
    ) -> Result<Body, Error> {
        let pointer_bits = self.pointer_bits;
        let mut body = rebuild::rebuild(self, body, inlines);
        for _ in 0..MAX_ROUNDS {
            if Instant::now() >= self.deadline {
                return Err(Error::Timeout);
            }
            let plans = survey::plan(&body, pointer_bits);
            let mut changed = copies::has_any(&plans);
            if changed {
                body = copies::split(body, &plans, pointer_bits);
            } else {
                changed = promote::promote(&mut body.function, &plans);
                changed |= choices::read_before_choosing(&mut body.function);
                changed |= prune::prune(&mut body.function);
            }
            let blocks = body.function.blocks.len();
            body = rebuild::rebuild(self, &body, &|_| false);
            if !changed && body.function.blocks.len() == blocks {
                break;
            }
        }
        Ok(body)
    }
}

fn callees(body: &Body) -> impl Iterator<Item = FunctionId> {
    body.function.insts().filter_map(|inst| match inst.op {
        Op::Call(callee, _) => Some(callee),
        _ => None,
    })
}

/// The functions that `roots` reach, each after those that it calls unless they call it too.
fn callees_first(bodies: &PrimaryMap<FunctionId, Body>, roots: &[FunctionId]) -> Vec<FunctionId> {
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    for &root in roots {
        seen.insert(root);
        let mut stack = vec![(root, callees(&bodies[root]))];
        while let Some((id, pending)) = stack.last_mut() {
            match pending.find(|&callee| seen.insert(callee)) {
                Some(callee) => stack.push((callee, callees(&bodies[callee]))),
                None => {
                    order.push(*id);
                    stack.pop();
                }
            }
        }
    }
    order
}
