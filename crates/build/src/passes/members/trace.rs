//! Finds the array members that each value may point into, across calls and through memory.

use kp_ir::Synchronisation::Exchange;
use kp_ir::{
    Cast, Collective, Extent, FunctionId, Inst, Op, Origin, SecondaryMap, Terminator, Type, Value,
    Values,
};

use super::addresses::{Change, View};
use super::memory::{Memory, Region};
use super::{Anchor, Array, Base};
use crate::Program;

/// That a value may point into an array.
#[derive(Clone, PartialEq)]
pub struct Fact {
    pub array: Array,
    /// Where the member starts, if that is always the same place.
    pub anchor: Option<Anchor>,
    /// The distance from the step to the member, or from the load, if that is a constant.
    pub at: Option<u64>,
}

pub struct Trace {
    pub values: SecondaryMap<FunctionId, SecondaryMap<Value, Vec<Fact>>>,
    /// For each result of each function.
    pub results: SecondaryMap<FunctionId, SecondaryMap<Value, Vec<Fact>>>,
    pub memory: Memory,
    /// Whether anything is accessed through a pointer that may have come back from memory.
    pub uses_reloaded: bool,
    /// Integers are followed only if one becomes a pointer somewhere.
    follows_integers: bool,
}

impl Trace {
    pub fn of(program: &Program, functions: &[FunctionId]) -> Self {
        let views: Vec<View> =
            functions.iter().map(|&id| View::new(program, id, functions.len() == 1)).collect();
        let trace = Self::fixed_point(program, &views, true);
        if trace.memory.has_too_many_anchors() {
            Self::fixed_point(program, &views, false)
        } else {
            trace
        }
    }

    /// Whether any value of a function points into an array.
    pub fn concerns(&self, id: FunctionId) -> bool {
        self.values[id].values().any(|facts| !facts.is_empty())
    }

    fn fixed_point(program: &Program, views: &[View], uses_anchors: bool) -> Self {
        let makes_pointer =
            |inst: &Inst| matches!(inst.op, Op::Cast(Cast::IntToPtr | Cast::SharedToPtr, _));
        let mut trace = Self {
            values: SecondaryMap::new(),
            results: SecondaryMap::new(),
            memory: Memory::new(uses_anchors),
            uses_reloaded: false,
            follows_integers: views
                .iter()
                .flat_map(|it| it.body.function.insts())
                .any(makes_pointer),
        };
        for pointer in &program.member_pointers {
            let base = Base::Variable(Origin::Global(pointer.target));
            let (anchor, holder) =
                (Anchor { base, offset: pointer.start }, Region::Global(pointer.holder));
            trace.memory.store_member(holder, &pointer.member, Some(anchor), Some(pointer.at));
        }
        let mut changed = true;
        while std::mem::take(&mut changed) && !trace.memory.has_too_many_anchors() {
            // Callers come last in the list, and most facts go from them to their callees.
            views.iter().rev().for_each(|view| changed |= trace.sweep(program, view));
        }
        trace
    }

    fn sweep(&mut self, program: &Program, view: &View) -> bool {
        let (id, blocks, mut changed) = (view.id, &view.body.function.blocks, false);
        for block in view.order.iter().map(|&block| &blocks[block]) {
            for inst in &block.insts {
                changed |= match &inst.op {
                    Op::Call(callee, args) => {
                        let params = program.bodies[*callee].function.params();
                        let mut changed = self.pass(id, args, *callee, params);
                        for (&result, number) in inst.results.iter().zip(result_numbers()) {
                            changed |= join(
                                &mut self.values[id][result],
                                self.results[*callee][number].clone(),
                            );
                        }
                        changed
                    }
                    _ => self.follow(view, inst) | self.transfer(view, inst),
                };
            }
            for edge in block.terminator.edges() {
                changed |= self.pass(id, &edge.args, id, &blocks[edge.to].params);
            }
            if let Terminator::Return(values) = &block.terminator {
                for (&value, number) in values.iter().zip(result_numbers()) {
                    changed |= join(&mut self.results[id][number], self.values[id][value].clone());
                }
            }
        }
        changed
    }

    fn pass(&mut self, from: FunctionId, args: &[Value], to: FunctionId, params: &[Value]) -> bool {
        args.iter().zip(params).fold(false, |changed, (&arg, &param)| {
            let facts = self.values[from][arg].clone();
            (!facts.is_empty() && join(&mut self.values[to][param], facts)) | changed
        })
    }

    /// Passes the arrays of an instruction's operands on to its result.
    fn follow(&mut self, view: &View, inst: &Inst) -> bool {
        let Some(&result) = inst.results.first() else { return false };
        let (step, mut found) = (view.body.steps[result].as_ref(), Vec::new());
        for (operand, change) in view.carriers(inst) {
            let stays = |fact: &&Fact| match (step, fact.array.member()) {
                (None, _) => true,
                (Some(step), Some(member)) => !step.steps_out_of(member),
                // A loaded pointer that is used as it is for a struct points to a whole one.
                (Some(step), None) => step.owner.is_none() || fact.at != Some(0),
            };
            found.extend(
                self.values[view.id][operand].iter().filter(stays).map(|it| it.after(change)),
            );
        }
        if let Some(member) = step.filter(|step| step.bound.is_some()) {
            let array = Array::Taken(member.clone());
            found.retain(|fact| fact.array != array);
            found.push(Fact { array, anchor: view.anchor(result), at: Some(0) });
        }
        !found.is_empty()
            && self.can_hold(view.body.function.type_of(result))
            && join(&mut self.values[view.id][result], found)
    }

    fn can_hold(&self, ty: Type) -> bool {
        ty == Type::Ptr || self.follows_integers && ty.bits() >= 32
    }

    /// Follows what an instruction stores, copies, loads, or hands to another thread.
    fn transfer(&mut self, view: &View, inst: &Inst) -> bool {
        let (id, given) = (view.id, given_away(&inst.op));
        if self.memory.is_empty() && given.iter().all(|&value| self.values[id][value].is_empty()) {
            return false;
        }
        let effects = inst.op.effects();
        let is_reloaded =
            |pointer| self.values[id][pointer].iter().any(|it| it.array.was_in_memory());
        self.uses_reloaded |= effects.accesses.iter().any(|access| is_reloaded(access.pointer));
        let exchange = (effects.synchronisation == Some(Exchange)).then_some(Region::Exchange);
        let from = exchange.or_else(|| effects.reads().next().map(|it| view.region(it)));
        let to = exchange.or_else(|| effects.writes().next().map(|it| view.region(it)));
        let mut changed = false;
        if let Some(to) = to {
            for fact in given.iter().flat_map(|&value| &self.values[id][value]) {
                changed |= self.memory.store(to, fact);
            }
            changed |= from.is_some_and(|from| self.memory.copy(to, from));
        }
        for &result in &inst.results {
            let ty = view.body.function.type_of(result);
            if let Some(from) =
                from.filter(|_| self.can_hold(ty) && !ty.is_float() && gives_back(&inst.op))
            {
                let fact = |array: &Array| Fact { array: array.clone(), anchor: None, at: Some(0) };
                changed |= join(&mut self.values[id][result], self.memory.load(from).map(fact));
            }
        }
        changed
    }
}

/// The keys of [`Trace::results`].
pub fn result_numbers() -> impl Iterator<Item = Value> {
    (0..).map(Value::from_u32)
}

/// The values that an instruction may put in memory, or hand to other threads.
pub fn given_away(op: &Op) -> Values {
    let effects = op.effects();
    let keeps_none = matches!(op, Op::Collective { op: Collective::Agree, .. })
        || matches!(op, Op::Pipeline(op, _) if !matches!(op, kp_ir::PipelineOp::StoreAsync { .. }));
    if keeps_none || effects.writes().next().is_none() && effects.synchronisation != Some(Exchange)
    {
        return Values::new();
    }
    let mut values = op.operands();
    for access in effects.accesses {
        values.iter().position(|&it| it == access.pointer).map(|index| values.remove(index));
    }
    values
}

/// Whether its results may be values that were given away.
pub fn gives_back(op: &Op) -> bool {
    let effects = op.effects();
    effects.synchronisation == Some(Exchange)
        || effects.accesses.iter().any(|access| access.extent == Extent::Results)
}

/// Returns whether `known` has grown or become vaguer.
fn join(known: &mut Vec<Fact>, facts: impl IntoIterator<Item = Fact>) -> bool {
    let mut changed = false;
    for fact in facts {
        match known.iter_mut().find(|old| old.array == fact.array) {
            Some(old) => {
                changed |= old.anchor.take_if(|it| Some(*it) != fact.anchor).is_some();
                changed |= old.at.take_if(|it| Some(*it) != fact.at).is_some();
            }
            None => {
                known.push(fact);
                changed = true;
            }
        }
    }
    changed
}

impl Fact {
    pub fn after(&self, change: Change) -> Self {
        let (array, at) = match (change, &self.array) {
            (Change::Moves(bytes), array) => {
                (array.clone(), self.at.zip(bytes).map(|(at, bytes)| at.wrapping_add(bytes)))
            }
            (Change::Computes, Array::Taken(member)) => (Array::Computed(member.clone()), None),
            (Change::Computes, array) => (array.clone(), None),
        };
        Self { array, anchor: self.anchor, at }
    }
}
