//! Turns a function's blocks into steps. Block parameters become moves on the edges.

use kp_ir::analysis::{Definitions, Flow, LoopId, polls};
use kp_ir::{
    BlockId, Edge, EntityRef, Function, FunctionId, Inst, Language, Loc, Module, Origin,
    SecondaryMap, Synchronisation, Terminator, Type, Value,
};
use rustc_hash::FxHashMap;

use super::survey::{Survey, are_elements};
use super::{Code, Home, Loop, Meeting, Pc, Place, Routine, Site, Step, allocate};
use crate::value::pointer;

/// A step that may not have been emitted yet.
#[derive(Clone, Copy)]
enum Label {
    Block(BlockId),
    Repeat(LoopId),
    Leave,
    At(Pc),
}

struct Layout<'a, 'm> {
    code: &'a mut Code<'m>,
    routine: Routine<'m>,
    flow: &'a Flow,
    first_loop: usize,
    starts: SecondaryMap<BlockId, Pc>,
    /// Steps to complete: which target of which step leads where.
    links: Vec<(Pc, usize, Label)>,
    /// The site of the steps being emitted.
    site: Site,
}

/// Appends the steps of a function to `code`.
pub fn lay_out<'m>(
    code: &mut Code<'m>,
    module: &'m Module,
    id: FunctionId,
    survey: &Survey,
) -> Routine<'m> {
    let function = &module.functions[id];
    let flow = Flow::of(function);
    let plain = Site {
        loc: function.loc,
        around: None,
        seeds_swap: false,
        is_observed: false,
        takes_whoever: false,
        is_spin: false,
        is_element: false,
    };
    let mut layout = Layout {
        routine: new_routine(code, id, function),
        first_loop: code.loops.len(),
        code,
        flow: &flow,
        starts: SecondaryMap::new(),
        links: Vec::new(),
        site: plain,
    };
    layout.routine.results = function.results.iter().map(|&ty| layout.new_value(ty)).collect();
    layout.declare_loops(survey);
    layout.emit(Step::Enter);

    let has_vector_operators = match module.target.language() {
        Language::OpenCl => true,
        Language::Cuda | Language::Hip => false,
    };
    let definitions = Definitions::of(function);
    let seeds = definitions.swap_seeds(&flow);
    let polls = polls(function, &flow);
    for (position, &block) in flow.order.iter().enumerate() {
        layout.starts[block] = layout.next_pc();
        let around = flow.innermost_loop[block].map(|id| layout.loop_index(id));
        let insts = &function.blocks[block].insts;
        for (index, inst) in insts.iter().enumerate() {
            let mut pairs = insts[index.saturating_sub(1)..].windows(2).take(1 + index.min(1));
            let poll = polls.iter().find(|it| std::ptr::eq(it.test(), inst));
            layout.site = Site {
                is_element: has_vector_operators
                    && pairs.any(|pair| are_elements(&pair[0], &pair[1])),
                loc: inst.loc,
                around,
                seeds_swap: inst.results.first().is_some_and(|&result| seeds.contains(result)),
                is_spin: poll.is_some_and(|it| it.is_barrier_wait()),
                is_observed: survey.is_observed(id, inst),
                takes_whoever: Meeting::of_warp(&inst.op)
                    .is_some_and(|(mask, _)| definitions.is_active_mask(mask)),
            };
            let pc = layout.emit(Step::Inst(inst));
            layout.code.polls.extend(poll.map(|it| (pc, it.clone())));
        }
        layout.site = Site { loc: function.blocks[block].loc, around, ..plain };
        layout.terminate(block);
        for id in flow.loops_around(block).take_while(|&id| flow.loops[id].span.end == position + 1)
        {
            layout.close_loop(id, function.blocks[flow.loops[id].header].loc);
        }
    }
    layout.site = plain;
    layout.finish()
}

fn new_routine<'m>(code: &mut Code<'m>, id: FunctionId, function: &'m Function) -> Routine<'m> {
    let mut slot_addresses = Vec::new();
    let places = function.values.iter().map(|(value, data)| {
        let home = match data.origin {
            Origin::Constant(bits) if data.ty == Type::Ptr => {
                Home::Constant(pointer::moved(0, bits))
            }
            Origin::Constant(bits) => Home::Constant(bits),
            Origin::Global(id) => Home::Constant(pointer::new(code.object_of(id), 0)),
            Origin::Slot(slot) => {
                slot_addresses.push((value, slot));
                Home::Register(0)
            }
            Origin::Param | Origin::Result => Home::Register(0),
        };
        Place { home, ty: data.ty, from: 0, until: 0 }
    });
    let places = places.collect();
    let first_slot = code.slots.len();
    code.slots.extend(function.slots.values());
    let entry = code.steps.len() as Pc;
    Routine {
        id,
        function,
        entry,
        places,
        registers: 0,
        results: vec![],
        slot_addresses,
        first_slot,
    }
}

impl<'m> Layout<'_, 'm> {
    fn next_pc(&self) -> Pc {
        self.code.steps.len() as Pc
    }

    fn loop_index(&self, id: LoopId) -> usize {
        self.first_loop + id.index()
    }

    fn emit(&mut self, step: Step<'m>) -> Pc {
        self.code.steps.push(step);
        self.code.sites.push(self.site);
        self.next_pc() - 1
    }

    fn new_value(&mut self, ty: Type) -> Value {
        self.routine.places.push(Place { home: Home::Register(0), ty, from: 0, until: 0 });
        Value::new(self.routine.places.len() - 1)
    }

    fn declare_loops(&mut self, survey: &Survey) {
        let (function, flow) = (self.routine.function, self.flow);
        let names: FxHashMap<Value, &str> =
            function.variable_names.iter().map(|(value, name)| (*value, name.as_str())).collect();
        for (id, found) in &flow.loops {
            let params = &function.blocks[found.header].params;
            let integers = params.iter().filter(|&&param| function.type_of(param).is_integer());
            // An atomic operation that leaves a lock as it is makes no progress.
            let writes = |inst: &Inst| {
                let effects = inst.op.effects();
                effects.is_opaque
                    || effects.synchronisation != Some(Synchronisation::Ordering)
                        && effects.writes().next().is_some()
            };
            let is_still = params.is_empty() && !flow.body(function, id).any(writes);
            let counted = flow.body(function, id).any(|inst| survey.meets(inst));
            let entry = Loop {
                header: 0,
                repeat: 0,
                parent: found.parent.map(|parent| self.loop_index(parent)),
                counter: counted.then(|| self.new_value(Type::I64)),
                variables: integers
                    .filter_map(|param| Some((*param, *names.get(param)?)))
                    .collect(),
                is_still,
                polls: is_still
                    || flow.body(function, id).any(|inst| survey.polls(self.routine.id, inst)),
            };
            self.code.loops.push(entry);
        }
    }

    fn close_loop(&mut self, id: LoopId, loc: Loc) {
        let index = self.loop_index(id);
        self.site = Site { loc, around: Some(index), ..self.site };
        self.code.loops[index].header = self.starts[self.flow.loops[id].header];
        self.code.loops[index].repeat = self.emit(Step::Repeat(index));
    }

    fn terminate(&mut self, block: BlockId) {
        match &self.routine.function.blocks[block].terminator {
            Terminator::Jump(edge) => self.follow(block, edge),
            Terminator::Branch(condition, edges) => {
                let inside = |edge: &Edge| {
                    self.flow.innermost_loop[block].is_none_or(|id| self.flow.contains(id, edge.to))
                };
                let leaves_loop = !edges.iter().all(inside);
                // Lanes that leave a loop go first, so that the rest have the loop to themselves.
                let sides = if inside(&edges[1]) { [0, 1] } else { [1, 0] };
                let branch =
                    self.emit(Step::Branch { condition: *condition, targets: [0; 2], leaves_loop });
                for side in sides {
                    let edge = &edges[side];
                    if edge.args.is_empty() && self.counter_started_by(block, edge).is_none() {
                        self.links.push((branch, side, self.label(block, edge)));
                    } else {
                        self.links.push((branch, side, Label::At(self.next_pc())));
                        self.follow(block, edge);
                    }
                }
            }
            Terminator::Return(values) => {
                self.assign(&self.routine.results.clone(), values);
                self.jump(Label::Leave);
            }
            Terminator::Unreachable => _ = self.emit(Step::Trap),
        }
    }

    fn label(&self, from: BlockId, edge: &Edge) -> Label {
        let repeated = self.flow.loop_headed_by(edge.to).filter(|&id| self.flow.contains(id, from));
        repeated.map_or(Label::Block(edge.to), Label::Repeat)
    }

    fn counter_started_by(&self, from: BlockId, edge: &Edge) -> Option<Value> {
        let entered =
            self.flow.loop_headed_by(edge.to).filter(|&id| !self.flow.contains(id, from))?;
        self.code.loops[self.loop_index(entered)].counter
    }

    fn follow(&mut self, from: BlockId, edge: &Edge) {
        self.assign(&self.routine.function.blocks[edge.to].params, &edge.args);
        if let Some(counter) = self.counter_started_by(from, edge) {
            self.emit(Step::StartCount(counter));
        }
        self.jump(self.label(from, edge));
    }

    fn jump(&mut self, label: Label) {
        let pc = self.emit(Step::Jump(0));
        self.links.push((pc, 0, label));
    }

    /// Assigns all at once: a source that is also a target is saved first.
    fn assign(&mut self, targets: &[Value], sources: &[Value]) {
        let pairs = targets.iter().zip(sources).filter(|(to, from)| to != from);
        let mut moves: Vec<(Value, Value)> = pairs.map(|(to, from)| (*to, *from)).collect();
        let overwritten: rustc_hash::FxHashSet<Value> = moves.iter().map(|&(to, _)| to).collect();
        for (_, from) in moves.iter_mut().filter(|(_, from)| overwritten.contains(from)) {
            let saved = self.new_value(self.routine.place(*from).ty);
            self.emit(Step::Move { to: saved, from: std::mem::replace(from, saved) });
        }
        for (to, from) in moves {
            self.emit(Step::Move { to, from });
        }
    }

    fn finish(mut self) -> Routine<'m> {
        let leave = self.emit(Step::Leave);
        for (pc, side, label) in std::mem::take(&mut self.links) {
            let target = match label {
                Label::Block(block) => self.starts[block],
                Label::Repeat(id) => self.code.loops[self.loop_index(id)].repeat,
                Label::Leave => leave,
                Label::At(pc) => pc,
            };
            let step = &mut self.code.steps[pc as usize];
            if let Step::Branch { targets, .. } = step {
                targets[side] = target;
            } else {
                *step = Step::Jump(target);
            }
        }
        allocate::allocate(self.code, &mut self.routine, &self.starts, self.flow.reducible);
        self.routine
    }
}
