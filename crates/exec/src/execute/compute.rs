//! Instructions that touch no memory.

use kp_ir::{BinaryOp, Cast, Comparison, MathFn, Query, Space, Type, UnaryOp, Value, eval};
use kp_report::{Defect, Undetermined};
use smallvec::SmallVec;

use super::{Executor, Flow};
use crate::launch::Mode;
use crate::memory::{ObjectId, garbage};
use crate::value::{self, Cause, Column, Row, pointer};

impl Executor<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, a: Value, result: Value) {
        self.group.write(result, value::unary(op, self.group.type_of(a), &self.group.read(a)));
    }

    #[inline]
    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: Value, result: Value) -> Flow {
        let ty = self.group.type_of(a);
        if let Some([a, b]) = self.group.scalars([a, b])
            && eval::binary_is_defined(op, ty, a, b)
        {
            self.group.write_scalar(result, eval::binary(op, ty, a, b));
            return Ok(());
        }
        if self.group.compute(result, [a, b], |[a, b]| value::binary(op, ty, a, b)) {
            self.check_binary(op, a, b, result)?;
        }
        if self.launch.is_proof() && self.launch.checks(Defect::Overflow) {
            self.check_unknown_overflow(op, result)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn compare(&mut self, op: Comparison, a: Value, b: Value, result: Value) {
        let ty = self.group.type_of(a);
        // A proof cannot rest on the order in which objects happen to lie.
        let hides_order = ty == Type::Ptr
            && self.launch.is_proof()
            && !matches!(op, Comparison::Eq | Comparison::Ne);
        if let Some([a, b]) = self.group.scalars([a, b]).filter(|_| !hides_order) {
            return self.group.write_scalar(result, eval::compare(op, ty, a, b).into());
        }
        self.group.compute(result, [a, b], |[a, b]| {
            let mut column = value::compare(op, ty, a, b);
            if hides_order {
                let apart =
                    a.bits.zip(&b.bits, |a, b| u64::from(pointer::object(a) != pointer::object(b)));
                column.spoil(&apart, 1, Cause::Unknown);
            }
            (column, false)
        });
    }

    #[inline]
    pub(super) fn cast(&mut self, op: Cast, a: Value, result: Value) -> Flow {
        let (from, to) = (self.group.type_of(a), self.group.type_of(result));
        match op {
            Cast::PtrToInt => {
                let mut address = self.provenance.address_of(self.group.pc, self.group.read(a));
                if self.launch.is_proof() {
                    address.spoil(&address.bits.clone(), u64::MAX, Cause::Unknown);
                }
                self.group.write(result, address);
            }
            Cast::IntToPtr => self
                .group
                .write(result, self.provenance.pointer_at(self.group.pc, self.group.read(a), None)),
            Cast::PtrToShared => {
                let address = self.provenance.shared_address_of(self.group.pc, self.group.read(a));
                self.group.write(result, address);
            }
            Cast::SharedToPtr => self.group.write(
                result,
                self.provenance.shared_pointer_at(self.group.pc, self.group.read(a)),
            ),
            Cast::Unsigned
            | Cast::Signed
            | Cast::Bits
            | Cast::FloatToInt { .. }
            | Cast::IntToFloat { .. }
            | Cast::FloatToFloat(_) => {
                if let Some([a]) = self.group.scalars([a])
                    && eval::cast_is_defined(op, from, to, a)
                {
                    self.group.write_scalar(result, eval::cast(op, from, to, a));
                } else if self.group.compute(result, [a], |[a]| value::cast(op, from, to, a)) {
                    return self.check_conversion(op, a, result);
                }
            }
        }
        Ok(())
    }

    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value, result: Value) {
        self.group.compute(result, [condition, a, b], |[c, a, b]| (value::select(c, a, b), false));
    }

    pub(super) fn math(&mut self, function: MathFn, operands: &[Value], result: Value) {
        let (ty, result_type) = (self.group.type_of(operands[0]), self.group.type_of(result));
        if let (MathFn::Fma, &[a, b, c]) = (function, operands) {
            self.group
                .compute(result, [a, b, c], |abc| (value::fused_multiply_add(ty, abc), false));
            return;
        }
        let columns: SmallVec<[Column; 3]> =
            operands.iter().map(|&value| self.group.read(value)).collect();
        self.group.write(result, value::math(function, ty, result_type, &columns));
    }

    #[inline]
    pub(super) fn offset(&mut self, base: Value, bytes: Value, result: Value) {
        let bits = self.launch.module.target.pointer_bits;
        if let (Some([base, bytes]), 64) = (self.group.scalars([base, bytes]), bits) {
            return self.group.write_scalar(result, pointer::moved(base, bytes));
        }
        self.group.compute(result, [base, bytes], |[base, bytes]| {
            (value::offset(base, bytes, bits), false)
        });
    }

    pub(super) fn in_space(&mut self, space: Space, address: Value, result: Value) {
        let address = self.group.read(address);
        let inside = address.bits.map(|bits| {
            let object = pointer::object(bits);
            let is_own = object != ObjectId::NONE && self.owner_of(object).is_none();
            u64::from(is_own && self.launch.blueprint(object).space == space)
        });
        self.group.write(result, Column::smeared(inside, 1, [&address]));
    }

    pub(super) fn query(&mut self, query: Query, axis: usize, result: Value) {
        let (group, geometry) = (&self.group, &self.launch.geometry);
        let local_id = || match &group.local_ids[axis] {
            ids if group.is_whole() => ids.clone(),
            ids => ids.pack(&group.active.lanes),
        };
        let row = match query {
            Query::LocalId => local_id(),
            Query::GlobalId => {
                let first = (group.id[axis] * geometry.local_size[axis])
                    .wrapping_add(geometry.offset[axis]);
                local_id().map(move |id| first.wrapping_add(id))
            }
            Query::LinearLocalId => {
                Row::from_fn(group.active.count(), |index| group.active.lanes[index].into())
            }
            Query::GroupId => Row::Same(group.id[axis]),
            Query::LocalSize => Row::Same(group.size[axis]),
            Query::LinearLocalSize => Row::Same(group.width as u64),
            Query::EnqueuedLocalSize => Row::Same(geometry.local_size[axis]),
            Query::NumGroups => Row::Same(geometry.groups()[axis]),
            Query::GlobalSize => Row::Same(geometry.global_size[axis]),
            Query::GlobalOffset => Row::Same(geometry.offset[axis]),
            Query::Dimensions => Row::Same(geometry.dimensions.into()),
            Query::SharedBytes => {
                match (self.launch.bytes(self.launch.setup.shared_bytes), self.launch.mode) {
                    (Some(bytes), _) => Row::Same(bytes),
                    (None, Mode::Run) => Row::ZERO,
                    (None, Mode::Replay(_) | Mode::Proof(_)) => {
                        return self.write_without_model(&[result]);
                    }
                }
            }
        };
        self.group.write(result, row.into());
    }

    pub(super) fn uninitialized(&mut self, results: &[Value]) {
        let cause = self.launch.unset(Cause::Unset(self.group.pc));
        for &result in results {
            let (group, ty) = (&self.group, self.group.type_of(result));
            let mut bits = Row::ZERO;
            if self.launch.garbage_varies() {
                // Garbage must not point at an object.
                let mask = if ty == Type::Ptr { Type::I32.mask() } else { ty.mask() };
                let seed = group.place << 24 ^ u64::from(group.pc);
                let lanes = &group.active.lanes;
                bits = Row::from_fn(lanes.len(), |index| garbage(seed, lanes[index].into()) & mask)
                    .settled();
            }
            let taint = if cause == Cause::None { 0 } else { ty.mask() };
            self.group.write(result, Column::new(bits, Row::Same(taint), cause));
        }
    }

    /// The cause to give what this instruction yields when the language leaves it undefined.
    pub(super) fn undefined(&self) -> Cause {
        if matches!(self.launch.mode, Mode::Run) {
            Cause::Excused
        } else {
            self.launch.no_model(self.group.pc)
        }
    }

    pub(super) fn write_without_model(&mut self, results: &[Value]) {
        for &result in results {
            self.group.write(
                result,
                Column::tainted(
                    self.group.type_of(result).mask(),
                    self.launch.no_model(self.group.pc),
                ),
            );
        }
    }

    pub(super) fn unmodelled(&mut self, what: &str, has_effects: bool, results: &[Value]) -> Flow {
        if has_effects {
            return Err(self.undetermined(Undetermined::Unmodelled(what.to_owned())));
        }
        self.write_without_model(results);
        Ok(())
    }

    /// A program's device has a clock of 1 GHz.
    pub(super) fn clock(&mut self, result: Value) {
        match self.launch.device {
            Some(device) => {
                self.group.write(result, Column::same(device.started.elapsed().as_nanos() as u64));
            }
            None => self.write_without_model(&[result]),
        }
    }

    /// Each lane sees its partner's value if a witness names one, and else its neighbour's.
    pub(super) fn other(&mut self, value: Value, result: Value) {
        if self.launch.is_proof() {
            return self.write_without_model(&[result]);
        }
        let (own, lanes) = (self.group.read(value), &self.group.active.lanes);
        let pair = self.launch.witness().map(|witness| {
            let indices =
                witness.partners?.map(|id| lanes.iter().position(|&lane| u64::from(lane) == id));
            Some((indices[0]?, indices[1]?)).filter(|(a, b)| a != b)
        });
        let partner = |index: usize| match pair {
            None => (lanes.len() > 1).then_some((index + 1) % lanes.len()),
            Some(Some((a, b))) if index == a || index == b => Some(a + b - index),
            Some(_) => None,
        };
        let source = |index: usize| partner(index).unwrap_or((index + 1) % lanes.len()) as u32;
        let mut column = own.pack(&(0..lanes.len()).map(source).collect::<Vec<_>>());
        let alone = Row::from_fn(lanes.len(), |index| partner(index).is_none().into());
        column.spoil(&alone, self.group.type_of(result).mask(), Cause::Excused);
        self.group.write(result, column);
    }
}
