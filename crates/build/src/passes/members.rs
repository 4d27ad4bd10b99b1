//! Checks each access against the array members that its pointer was taken from.
//!
//! A pointer is followed through offsets, selections and block parameters, and a number beside it
//! counts its bytes from the start of each such member. What goes through memory, an integer or a
//! call that stays a call is not followed.

use std::rc::Rc;

use kp_ir::BinaryOp::{Add, And, Mul, Sub};
use kp_ir::analysis::Flow;
use kp_ir::{
    Access, AccessKind, BlockId, Comparison, Inst, Op, SecondaryMap, Terminator, Type, Value,
};

use crate::body::Steps;
use crate::{Body, Bound, Builder, Member, MemberNames};

/// For each pointer, the array members that it may be in.
type Arrays = SecondaryMap<Value, Vec<Rc<Member>>>;

/// Where a pointer is in one of its arrays.
#[derive(Clone, Copy)]
struct Position {
    /// False if this time it was taken from elsewhere.
    applies: Value,
    at: Value,
}

/// What an instruction accesses: `bytes` bytes at `pointer`, and as many that lie `reach` further on.
struct Extent {
    pointer: Value,
    bytes: u64,
    reach: Option<Value>,
    /// False if it accesses nothing.
    happens: Value,
}

struct Checker<'c> {
    b: Builder,
    names: MemberNames<'c>,
    steps: Steps,
    arrays: &'c Arrays,
    /// One for each of the pointer's arrays.
    positions: SecondaryMap<Value, Vec<Position>>,
}

/// Afterwards the steps to members are offsets like any other.
pub fn check(mut body: Body, names: MemberNames, pointer_bits: u32) -> Body {
    let order = Flow::of(&body.function).order;
    let (arrays, steps) = (&find_arrays(&body, &order), std::mem::take(&mut body.steps));
    let b = Builder::over(body, pointer_bits);
    let mut checker = Checker { b, names, steps, arrays, positions: SecondaryMap::new() };
    order.iter().for_each(|&block| checker.add_params(block));
    order.iter().for_each(|&block| checker.rewrite(block));
    checker.b.finish()
}

fn find_arrays(body: &Body, order: &[BlockId]) -> Arrays {
    let (blocks, mut arrays, mut changed) = (&body.function.blocks, Arrays::new(), true);
    while std::mem::take(&mut changed) {
        let mut flow = |from: Value, to: Value, step: Option<&Rc<Member>>| {
            let stays = |array: &&Rc<Member>| step.is_none_or(|step| !step.steps_out_of(array));
            let entered = step.filter(|step| step.bound.is_some());
            for array in arrays[from].clone().iter().filter(stays).chain(entered) {
                if !arrays[to].iter().any(|known| known.is(array)) {
                    arrays[to].push(array.clone());
                    changed = true;
                }
            }
        };
        for block in order.iter().map(|&id| &blocks[id]) {
            for Inst { op, results, .. } in &block.insts {
                match *op {
                    Op::Offset(base, _) => flow(base, results[0], body.steps[results[0]].as_ref()),
                    Op::Select(_, a, b) => {
                        [a, b].into_iter().for_each(|x| flow(x, results[0], None))
                    }
                    _ => {}
                }
            }
            for edge in block.terminator.edges() {
                let pairs = edge.args.iter().zip(&blocks[edge.to].params);
                pairs.for_each(|(&arg, &param)| flow(arg, param, None));
            }
        }
    }
    arrays
}

impl Checker<'_> {
    fn add_params(&mut self, block: BlockId) {
        for param in self.b.function.blocks[block].params.clone() {
            for _ in &self.arrays[param] {
                let [applies, at] = [Type::I1, Type::I64].map(|ty| self.b.new_param(block, ty));
                self.positions[param].push(Position { applies, at });
            }
        }
    }

    fn rewrite(&mut self, id: BlockId) {
        let block = &mut self.b.function.blocks[id];
        let (insts, loc) = (std::mem::take(&mut block.insts), block.loc);
        let mut terminator = std::mem::replace(&mut block.terminator, Terminator::Unreachable);
        self.b.block = id;
        for inst in insts {
            self.b.loc = inst.loc;
            self.follow(&inst);
            let extents = self.extents(&inst);
            extents.iter().for_each(|extent| self.check(extent, true));
            self.b.function.blocks[self.b.block].insts.push(inst);
            // A doubt ends a run, so the access first gets to show that it leaves its object.
            extents.iter().for_each(|extent| self.check(extent, false));
        }
        for edge in terminator.edges_mut() {
            let params = self.b.function.blocks[edge.to].params.clone();
            for (arg, param) in edge.args.clone().into_iter().zip(params) {
                for array in &self.arrays[param] {
                    let Position { applies, at } = self.position(arg, array);
                    edge.args.extend([applies, at]);
                }
            }
        }
        self.b.loc = loc;
        self.b.terminate(terminator);
    }

    fn start(&mut self, applies: bool) -> Position {
        let applies = self.b.constant(Type::I1, applies.into());
        Position { applies, at: self.b.constant(Type::I64, 0) }
    }

    fn position(&mut self, pointer: Value, array: &Member) -> Position {
        match self.arrays[pointer].iter().position(|known| known.is(array)) {
            Some(index) => self.positions[pointer][index],
            None => self.start(false),
        }
    }

    /// Computes the positions of the pointer that `inst` gives.
    fn follow(&mut self, inst: &Inst) {
        let Some(&result) = inst.results.first() else { return };
        for array in &self.arrays[result] {
            let position = match inst.op {
                _ if self.steps[result].as_ref().is_some_and(|step| step.is(array)) => {
                    self.start(true)
                }
                Op::Offset(base, bytes) => {
                    let Position { applies, at } = self.position(base, array);
                    Position { applies, at: self.b.binary(Add, at, bytes) }
                }
                Op::Select(condition, a, b) => {
                    let [a, b] = [a, b].map(|side| self.position(side, array));
                    let applies = self.b.select(condition, a.applies, b.applies);
                    Position { applies, at: self.b.select(condition, a.at, b.at) }
                }
                _ => unreachable!("no other instruction passes an array on"),
            };
            self.positions[result].push(position);
        }
    }

    fn extents(&mut self, inst: &Inst) -> Vec<Extent> {
        if inst.op.operands().iter().all(|&operand| self.arrays[operand].is_empty()) {
            return Vec::new();
        }
        let b = &mut self.b;
        let (happens, one) = (b.constant(Type::I1, 1), b.constant(Type::I64, 1));
        let fixed = |pointer, bytes| Extent { pointer, bytes, reach: None, happens };
        let size = |b: &Builder, values: &[Value]| -> u64 {
            values.iter().map(|&value| b.size_of(b.type_of(value))).sum()
        };
        let row = |b: &mut Builder, pointer, count, bytes: u64, stride| {
            let (last, step) = (b.binary(Sub, count, 1), b.binary(Mul, stride, bytes));
            Extent {
                pointer,
                bytes,
                reach: Some(b.binary(Mul, last, step)),
                happens: b.truth(count),
            }
        };
        let span = |b: &mut Builder, pointer, bytes| match b.known(bytes) {
            Some(bytes @ 1..) => fixed(pointer, bytes),
            _ => row(b, pointer, bytes, 1, one),
        };
        let accesses = inst.op.effects().accesses.into_iter();
        let real = accesses.filter(|access| access.kind != AccessKind::Ghost);
        real.filter_map(|Access { pointer, extent, .. }| match extent {
            kp_ir::Extent::Results => Some(fixed(pointer, size(b, &inst.results))),
            kp_ir::Extent::Values { like, count } => {
                Some(fixed(pointer, size(b, &[like]) * count as u64))
            }
            kp_ir::Extent::Fixed(bytes) => Some(fixed(pointer, bytes)),
            kp_ir::Extent::Bytes(bytes) => Some(span(b, pointer, bytes)),
            kp_ir::Extent::Elements { count, size, stride } => {
                Some(row(b, pointer, count, size, stride))
            }
            kp_ir::Extent::Events(count) => {
                let (count, size) = (b.resize(count, Type::I64, true), b.size_of(Type::Ptr));
                Some(row(b, pointer, count, size, one))
            }
            kp_ir::Extent::String | kp_ir::Extent::Pixels => None,
        })
        .collect()
    }

    /// Checks against the arrays whose bounds are firm, or else against the others.
    fn check(&mut self, extent: &Extent, firm: bool) {
        for (index, array) in self.arrays[extent.pointer].iter().enumerate() {
            if firm != (array.bound == Some(Bound::Firm)) {
                continue;
            }
            let Position { applies, at } = self.positions[extent.pointer][index];
            let (b, mut bytes) = (&mut self.b, extent.bytes);
            let counts = b.binary(And, applies, extent.happens);
            // What starts where the member does may mean to cover its neighbours too.
            if b.known(at) == Some(0) || b.known(counts) != Some(1) {
                bytes = bytes.min(array.size);
            }
            let (last, zero) =
                (extent.reach.map(|it| b.binary(Add, at, it)), b.constant(Type::I64, 0));
            for at in [at].into_iter().chain(last) {
                let at = self.b.select(counts, at, zero);
                self.check_at(array, at, bytes);
            }
        }
    }

    fn check_at(&mut self, array: &Member, at: Value, bytes: u64) {
        let (b, size) = (&mut self.b, array.size);
        if b.known(at).is_some_and(|at| at.saturating_add(bytes) <= size) {
            return;
        }
        let member = (self.names)(array).unwrap_or_else(|| "an array member".into());
        let doubt = match array.bound {
            Some(Bound::MayBeCast) => "is a cast of its struct",
            Some(Bound::MayBeFlexible) => "takes it to be flexible (declare it with `[]` then)",
            _ => return drop(b.effect(Op::CheckMember { at, bytes, size, member })),
        };
        let last = b.constant(Type::I64, size.saturating_sub(bytes));
        let leaves = b.compare(Comparison::ULt, last, at);
        let what = format!("a pointer that either leaves the member `{member}` or {doubt}");
        b.when(leaves, &[], |b| b.unmodelled(what, true, &[]));
    }
}
