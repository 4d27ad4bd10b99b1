//! Computes, beside each value that may point into an array member, where in the member it points.

use kp_ir::BinaryOp::{Add, Or, SAdd, SSub, Sub};
use kp_ir::{
    BlockId, Cast, Comparison, FunctionId, Inst, Op, Origin, SecondaryMap, Space, Terminator, Type,
    Value, ValueData,
};

use super::addresses::View;
use super::trace::{Fact, Trace, gives_back, result_numbers};
use super::{Anchor, Array, Base};
use crate::body::Steps;
use crate::{Body, Builder, MemberNames, Program};

/// Where a value is in one of its arrays.
#[derive(Clone, Copy)]
pub struct Position {
    /// False if this time it was taken from elsewhere.
    pub applies: Value,
    /// Its bytes from the start of the member, as an `I64`.
    pub at: Value,
}

const POSITION: [Type; 2] = [Type::I1, Type::I64];

pub struct Rewriter<'r> {
    pub b: Builder,
    pub program: &'r Program,
    pub trace: &'r Trace,
    pub names: MemberNames<'r>,
    pub facts: &'r SecondaryMap<Value, Vec<Fact>>,
    /// One for each of the value's facts.
    pub positions: SecondaryMap<Value, Vec<Position>>,
    id: FunctionId,
    view: &'r View<'r>,
    steps: Steps,
}

/// A function takes the positions of its parameters after them, and returns those of its results.
pub fn rewrite(program: &Program, trace: &Trace, id: FunctionId, names: MemberNames) -> Body {
    let (mut body, view) = (program.bodies[id].clone(), &View::new(program, id, false));
    let steps = std::mem::take(&mut body.steps);
    let returned = trace.results[id].values().flatten().flat_map(|_| POSITION);
    body.function.results.extend(returned);
    let b = Builder::over(body, program.target.pointer_bits);
    let (facts, positions) = (&trace.values[id], SecondaryMap::new());
    let mut rewriter = Rewriter { b, program, trace, names, facts, positions, id, view, steps };
    view.order.iter().for_each(|&block| rewriter.add_params(block));
    view.order.iter().for_each(|&block| rewriter.rewrite(block));
    rewriter.b.finish()
}

impl Rewriter<'_> {
    fn add_params(&mut self, block: BlockId) {
        for param in self.b.function.blocks[block].params.clone() {
            for _ in &self.facts[param] {
                let [applies, at] = POSITION.map(|ty| self.b.new_param(block, ty));
                self.positions[param].push(Position { applies, at });
            }
        }
    }

    fn rewrite(&mut self, id: BlockId) {
        let block = &mut self.b.function.blocks[id];
        let (insts, loc) = (std::mem::take(&mut block.insts), block.loc);
        let mut terminator = std::mem::replace(&mut block.terminator, Terminator::Unreachable);
        self.b.block = id;
        for mut inst in insts {
            self.b.loc = inst.loc;
            if let Op::Call(callee, _) = inst.op {
                self.call(callee, &mut inst);
                self.b.function.blocks[self.b.block].insts.push(inst);
            } else {
                self.append_checked(&inst);
                inst.results.iter().for_each(|&result| self.follow(&inst, result));
            }
        }
        self.b.loc = loc;
        for edge in terminator.edges_mut() {
            let (facts, params) = (self.facts, self.b.function.blocks[edge.to].params.clone());
            let beside = self.beside(&edge.args, params.iter().map(|&param| &facts[param]));
            edge.args.extend(beside);
        }
        if let Terminator::Return(values) = &mut terminator {
            let results = &self.trace.results[self.id];
            let beside = self.beside(values, result_numbers().map(|number| &results[number]));
            values.extend(beside);
        }
        self.b.terminate(terminator);
    }

    /// The positions of some values in the arrays that those who receive them expect.
    fn beside<'f>(
        &mut self,
        values: &[Value],
        expected: impl Iterator<Item = &'f Vec<Fact>>,
    ) -> Vec<Value> {
        let mut found = Vec::new();
        for (&value, facts) in values.iter().zip(expected) {
            for Fact { array, .. } in facts {
                let index = self.facts[value].iter().position(|fact| fact.array == *array);
                let position = index.map(|index| self.positions[value][index]);
                let Position { applies, at } = position.unwrap_or_else(|| self.start(false));
                found.extend([applies, at]);
            }
        }
        found
    }

    fn call(&mut self, callee: FunctionId, inst: &mut Inst) {
        let (trace, params) = (self.trace, self.program.bodies[callee].function.params());
        let expected = params.iter().map(|&param| &trace.values[callee][param]);
        let beside = self.beside(&inst.op.operands(), expected);
        inst.op = Op::Call(callee, inst.op.operands().into_iter().chain(beside).collect());
        for (result, number) in inst.results.clone().into_iter().zip(result_numbers()) {
            let mut returned = Vec::new();
            for Fact { array, .. } in &trace.results[callee][number] {
                let values = &mut self.b.function.values;
                let [applies, at] =
                    POSITION.map(|ty| values.push(ValueData { ty, origin: Origin::Result }));
                inst.results.extend([applies, at]);
                returned.push((array, Position { applies, at }));
            }
            let find = |fact: &Fact| returned.iter().find(|it| *it.0 == fact.array).map(|it| it.1);
            self.positions[result] = self.facts[result].iter().filter_map(find).collect();
        }
    }

    fn start(&mut self, applies: bool) -> Position {
        let applies = self.b.constant(Type::I1, applies.into());
        Position { applies, at: self.b.constant(Type::I64, 0) }
    }

    /// Computes the positions of a result.
    fn follow(&mut self, inst: &Inst, result: Value) {
        for Fact { array, .. } in &self.facts[result] {
            let position = match array {
                Array::Taken(member) if self.steps[result].as_ref() == Some(member) => {
                    self.start(true)
                }
                Array::Reloaded(member, anchor, at) if gives_back(&inst.op) => {
                    self.recover(result, *anchor, *at, member.size)
                }
                Array::Lost if gives_back(&inst.op) => self.start(true),
                _ => self.inherit(inst, array),
            };
            self.positions[result].push(position);
        }
    }

    /// The position that a result gets from the operands.
    fn inherit(&mut self, inst: &Inst, array: &Array) -> Position {
        let mut sides = Vec::new();
        for (operand, change) in self.view.carriers(inst) {
            let facts = self.facts[operand].iter().zip(self.positions[operand].clone());
            let own = facts.filter(|(fact, _)| fact.after(change).array == *array).map(|it| it.1);
            let own = own.reduce(|first, second| self.either(first, second));
            sides.push(match own {
                Some(Position { applies, at }) => {
                    Position { applies, at: self.moved(inst, operand, at) }
                }
                None => self.start(false),
            });
        }
        match (&inst.op, &sides[..]) {
            (&Op::Select(condition, ..), &[a, b]) => Position {
                applies: self.b.select(condition, a.applies, b.applies),
                at: self.b.select(condition, a.at, b.at),
            },
            (_, &[first, second]) => self.either(first, second),
            _ => sides[0],
        }
    }

    /// Where the result is, if it takes its address from `operand`, which is at `at`.
    fn moved(&mut self, inst: &Inst, operand: Value, at: Value) -> Value {
        let b = &mut self.b;
        let bytes = match inst.op {
            Op::Offset(_, bytes) => bytes,
            Op::Binary(Add | SAdd, left, right) => {
                if left == operand {
                    right
                } else {
                    left
                }
            }
            Op::Binary(Sub | SSub, left, right) if left == operand => b.binary_from(Sub, 0, right),
            Op::Binary(..) => b.binary(Sub, inst.results[0], operand),
            // An address in shared memory wraps at 32 bits.
            Op::Cast(Cast::SharedToPtr, _) => {
                let narrow = b.resize(at, Type::I32, false);
                return b.resize(narrow, Type::I64, true);
            }
            _ => return at,
        };
        let bytes = b.resize(bytes, Type::I64, true);
        b.binary(Add, at, bytes)
    }

    /// The first of two positions that applies.
    fn either(&mut self, first: Position, second: Position) -> Position {
        let applies = self.b.binary(Or, first.applies, second.applies);
        Position { applies, at: self.b.select(first.applies, first.at, second.at) }
    }

    /// The position of a loaded value in the member at `anchor`, if it is one that was stored.
    fn recover(&mut self, loaded: Value, anchor: Anchor, at: Option<u64>, size: u64) -> Position {
        let is_pointer = self.b.type_of(loaded) == Type::Ptr;
        let may_be_shared = !is_pointer
            && matches!(anchor.base, Base::Variable(Origin::Global(id)) if self.program.globals[id].space == Space::Local);
        let b = &mut self.b;
        let base = match anchor.base {
            Base::Variable(origin) => b.fixed(Type::Ptr, origin),
            Base::Param(value) => value,
        };
        if let Some(at) = at.filter(|_| is_pointer) {
            let stored = b.offset(base, anchor.offset.wrapping_add(at));
            return Position {
                applies: b.compare(Comparison::Eq, loaded, stored),
                at: b.constant(Type::I64, at),
            };
        }
        let (member, address) = (b.offset(base, anchor.offset), b.reinterpret(loaded, Type::I64));
        let mut as_address = |cast| {
            let start = b.cast(cast, member, Type::I64);
            let at = b.binary(Sub, address, start);
            Position { applies: b.compare(Comparison::ULt, at, size), at }
        };
        let generic = as_address(Cast::PtrToInt);
        match may_be_shared.then(|| as_address(Cast::PtrToShared)) {
            Some(shared) => self.either(shared, generic),
            None => generic,
        }
    }
}
