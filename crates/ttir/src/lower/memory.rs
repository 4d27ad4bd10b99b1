//! Loads, stores and atomic operations.
//!
//! The operations of one program take effect in order, so each that writes stands between two
//! barriers. Within a program, that leaves only the lanes of one store to race with each other.

use kp_build::Builder;
use kp_build::floats::{narrow, widen};
use kp_ir::{
    AtomicOp, BinaryOp, Comparison, Edge, Op, Order, Premise, Rounding, Scope, TileOp, Type, Value,
    Values,
};

use super::signature::Cells;
use super::{Lowered, Lowering, Tile, count, wrong_operands};
use crate::flow::Base;
use crate::syntax::{Element, Format, Id, Operation};

/// Tells whether a lane may load what another has stored, with no `tl.debug_barrier()` between.
#[derive(Default)]
pub struct Stores {
    /// Each is a tile of pointers. The stores are those since the last barrier.
    stored: Vec<Id>,
    loaded: Vec<Id>,
}

impl Stores {
    pub fn enter_loop(&self) -> usize {
        self.loaded.len()
    }
}

#[derive(Clone, Copy)]
enum Action {
    Load,
    Store,
    Atomic(AtomicOp, Scope, Order),
    /// The IR has no such atomic operation.
    AddBF16(Scope, Order),
}

fn atomic_action(op: &Operation, element: &Element) -> Option<Action> {
    let has = |word| op.words.contains(&word);
    let scope = if has("cta") { Scope::Group } else { Scope::Device };
    let orders =
        [("relaxed", Order::Relaxed), ("acquire", Order::Acquire), ("release", Order::Release)];
    let order = orders.into_iter().find(|it| has(it.0)).map_or(Order::AcquireRelease, |it| it.1);
    let update = |operation| Some(AtomicOp::Update(operation));
    let operation = match (op.name, *op.words.first()?, element) {
        ("tt.atomic_cas", ..) => Some(AtomicOp::CompareExchange),
        ("tt.atomic_load", ..) => Some(AtomicOp::Load),
        ("tt.atomic_store", ..) => Some(AtomicOp::Store),
        (_, "exch", _) => Some(AtomicOp::Exchange),
        (_, "fadd", Element::Float(Format::BF16)) => return Some(Action::AddBF16(scope, order)),
        (_, "fadd", _) if element.held_as().is_float() => update(BinaryOp::FAdd),
        (_, name, Element::Integer(_)) => match name {
            "add" => update(BinaryOp::Add),
            "and" => update(BinaryOp::And),
            "or" => update(BinaryOp::Or),
            "xor" => update(BinaryOp::Xor),
            "max" => update(BinaryOp::SMax),
            "min" => update(BinaryOp::SMin),
            "umax" => update(BinaryOp::UMax),
            "umin" => update(BinaryOp::UMin),
            _ => None,
        },
        _ => None,
    };
    Some(Action::Atomic(operation?, scope, order))
}

impl Action {
    /// How many operands follow the pointer, before the mask.
    fn values(self) -> usize {
        match self {
            Self::Load | Self::Atomic(AtomicOp::Load, ..) => 0,
            Self::Atomic(AtomicOp::CompareExchange, ..) => 2,
            Self::Store | Self::Atomic(..) | Self::AddBF16(..) => 1,
        }
    }

    fn has_result(self) -> bool {
        !matches!(self, Self::Store | Self::Atomic(AtomicOp::Store, ..))
    }

    fn emit(self, b: &mut Builder, pointer: Value, values: &[Value], ty: Type) -> Values {
        let atomic = |op, operands: &[Value], scope, order| Op::Atomic {
            op,
            pointer,
            operands: operands.into(),
            scope,
            order,
            on_failure: None,
        };
        match self {
            Self::Load => b.load(pointer, ty, 1, b.size_of(ty)),
            Self::Store => b.store(pointer, values, b.size_of(ty)),
            Self::Atomic(op, scope, order) => {
                b.emit(atomic(op, values, scope, order), self.has_result().then_some(ty).as_slice())
            }
            Self::AddBF16(scope, order) => {
                let first = b.value(atomic(AtomicOp::Load, &[], scope, Order::Relaxed), ty);
                let again = b.new_block(&[ty]);
                b.jump(again, &[first]);
                let old = b.enter(again)[0];
                let [x, y] = [old, values[0]].map(|it| widen(b, it, Format::BF16));
                let sum = b.binary(BinaryOp::FAdd, x, y);
                let new = narrow(b, sum, Format::BF16, Rounding::NearestEven);
                let seen =
                    b.value(atomic(AtomicOp::CompareExchange, &[old, new], scope, order), ty);
                let has_failed = b.compare(Comparison::Ne, seen, old);
                b.leave_if(has_failed, Edge { to: again, args: vec![seen] });
                Values::from_slice(&[seen])
            }
        }
    }
}

/// An access that is wider than the tensor's elements must also end in a cell.
fn check_cells(b: &mut Builder, cells: &Cells, pointer: Value, bytes: u64) {
    let element_bytes = cells.element_bytes;
    let last = (bytes > element_bytes.into()).then(|| b.offset(pointer, bytes - 1));
    for address in [pointer].into_iter().chain(last) {
        let operands = [address].into_iter().chain(cells.operands.iter().copied()).collect();
        b.effect(Op::Tile(Box::new(TileOp::CheckCell { element_bytes }), operands));
    }
}

impl Lowering<'_, '_> {
    pub(super) fn access(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let Some((pointer, rest)) = operands.split_first() else { return Err(wrong_operands(op)) };
        let Element::Pointer(element) = &pointer.ty.element else { return Err(wrong_operands(op)) };
        let action = match op.name {
            "tt.load" => Some(Action::Load),
            "tt.store" => Some(Action::Store),
            _ => atomic_action(op, element),
        };
        let action = action.filter(|_| **element != Element::BOOL);
        let action =
            action.ok_or_else(|| self.unmodelled(format!("this kind of `{}`", op.name)))?;
        let (values, rest) =
            rest.split_at_checked(action.values()).ok_or_else(|| wrong_operands(op))?;
        let (mask, other) = (rest.first(), rest.get(1));
        if values.iter().chain(other).any(|it| it.ty.element != **element)
            || mask.is_some_and(|it| it.ty.element != Element::BOOL)
        {
            return Err(wrong_operands(op));
        }
        let (shape, ty) = (self.lane_by_lane(op, operands)?, element.held_as());
        self.note_order(action, op.operands[0]);
        let is_load = matches!(action, Action::Load);
        let mut mask = mask.map_or_else(|| self.b.constant(Type::I1, 1), |it| it.value);
        if !is_load {
            let is_first = self.compute(&shape).is_first;
            mask = self.b.binary(BinaryOp::And, mask, is_first);
            self.barrier();
        }
        let cells = match self.flow.bases[op.operands[0]] {
            Base::Parameter(index) => self.cells[index].clone(),
            Base::None | Base::Several => None,
        };
        let values = Vec::from_iter(values.iter().map(|it| it.value));
        let perform = |b: &mut Builder| {
            cells.iter().for_each(|it| check_cells(b, it, pointer.value, element.bytes()));
            action.emit(b, pointer.value, &values, ty)
        };
        let results = match self.b.known(mask) {
            Some(1) => perform(&mut self.b),
            _ => {
                let otherwise = action.has_result().then(|| self.left_out(other, is_load, ty));
                self.b.when(mask, otherwise.as_slice(), perform)
            }
        };
        let results = results.iter().map(|&it| Tile::new(it, &shape, (**element).clone()));
        if is_load {
            return Ok(results.collect());
        }
        self.barrier();
        // Only the first thread of each lane has made the access.
        let all = [(count(&shape), 1)];
        Ok(results
            .map(|it| self.strided(&Tile { is_uniform: false, ..it }, &shape, &all))
            .collect())
    }

    /// What a lane gets that the mask leaves out.
    fn left_out(&mut self, other: Option<&Tile>, is_load: bool, ty: Type) -> Value {
        if !is_load || other.is_some() {
            return other.map_or_else(|| self.b.constant(ty, 0), |it| it.value);
        }
        let unset = self.b.value(Op::Uninitialized(String::new()), ty);
        // The product is still unset, so any use of it is a defect. But it is zero, so arithmetic
        // on an index that is masked in turn does not seem to overflow.
        if ty.is_integer() { self.b.binary(BinaryOp::Mul, unset, 0) } else { unset }
    }

    fn barrier(&mut self) {
        let flags = self.b.all_memory();
        self.b.effect(Op::Barrier { scope: Scope::Group, flags });
    }

    pub(super) fn debug_barrier(&mut self) -> Vec<Tile> {
        self.stores.stored.clear();
        Vec::new()
    }

    fn note_order(&mut self, action: Action, pointers: Id) {
        match action {
            Action::Load => {
                self.stores.loaded.push(pointers);
                self.rely_on_order(self.stores.loaded.len() - 1);
            }
            Action::Store => self.stores.stored.push(pointers),
            Action::Atomic(..) | Action::AddBF16(..) => {}
        }
    }

    /// The loads since `mark` come again, after the loop's stores.
    pub(super) fn leave_loop(&mut self, mark: usize) {
        self.rely_on_order(mark);
    }

    /// With the very same pointers, each lane loads only what it has stored itself.
    fn rely_on_order(&mut self, first_load: usize) {
        let (Stores { stored, loaded }, bases) = (&self.stores, &self.flow.bases);
        let may_meet = |&load: &Id| stored.iter().any(|&it| it != load && bases[it] == bases[load]);
        if loaded[first_load..].iter().any(may_meet) {
            self.b.effect(Op::Premise(Premise::TileOrder));
            self.stores.stored.clear();
        }
    }
}
