//! Operations across the lanes of a vector, spelled out in scalars.

use kp_ir::{BinaryOp, Comparison, Type, Value, Values};

use crate::builder::Builder;

impl Builder {
    /// `a op b || b op a`.
    pub fn either_way(&mut self, op: Comparison, a: Value, b: Value) -> Value {
        let (forward, backward) = (self.compare(op, a, b), self.compare(op, b, a));
        self.binary(BinaryOp::Or, forward, backward)
    }

    /// `lanes[index]`; the first lane for an index out of range.
    pub fn pick(&mut self, lanes: &[Value], index: Value) -> Value {
        (1..).zip(&lanes[1..]).fold(lanes[0], |otherwise, (at, &lane): (u64, _)| {
            let is_chosen = self.compare(Comparison::Eq, index, at);
            self.select(is_chosen, lane, otherwise)
        })
    }

    /// The same bits, lowest lane first, in lanes of other types.
    pub fn repack(&mut self, lanes: &[Value], types: &[Type]) -> Values {
        let mut start = 0;
        let mut repack = |to: Type| {
            let wanted = start..start + to.bits();
            start = wanted.end;
            let integer = Type::integer(to.bits().into());
            let mut packed = self.constant(integer, 0);
            let mut at = 0;
            for &lane in lanes {
                let (from, low) = (self.type_of(lane), at);
                at += from.bits();
                if wanted == (low..at) {
                    return self.reinterpret(lane, to);
                }
                if low < wanted.end && wanted.start < at {
                    let bits = self.reinterpret(lane, Type::integer(from.bits().into()));
                    let skipped = u64::from(wanted.start.saturating_sub(low));
                    let part = self.binary(BinaryOp::LShr, bits, skipped);
                    let part = self.resize(part, integer, false);
                    let raised = u64::from(low.saturating_sub(wanted.start));
                    let part = self.binary(BinaryOp::Shl, part, raised);
                    packed = self.binary(BinaryOp::Or, packed, part);
                }
            }
            self.reinterpret(packed, to)
        };
        types.iter().map(|&ty| repack(ty)).collect()
    }
}
