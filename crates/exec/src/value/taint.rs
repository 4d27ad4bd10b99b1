//! Values with a record of which of their bits mean nothing, and why.
//!
//! One mechanism serves uninitialised values, values that have no model, and the unknowns of a
//! proof. It is exact to the bit, so that bit-fields and partly set structs raise no false alarm.

use super::{Row, Undefined};
use crate::code::Pc;
use crate::memory::ObjectId;

/// Why bits are tainted. Where causes mix the greatest wins, which is the most cautious reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    #[default]
    None,
    /// This instruction gave a variable that nothing was assigned to.
    Unset(Pc),
    /// Read from bytes of this object that nothing was stored to.
    UnsetMemory(ObjectId),
    /// This instruction gave an unspecified value, which is a defect only if it is used.
    Unspecified(Pc, Undefined),
    /// A stand-in that execution may follow, but that no check looks at: what a run goes on with
    /// after a defect, or a two-thread condition's value in a thread that it is not asked about.
    Excused,
    /// This instruction's result has no model, so no finding may rest on it.
    NoModel(Pc),
    /// An input that a proof leaves open.
    Unknown,
    /// As that, or else unset.
    MaybeUnset,
}

impl Cause {
    /// Whether the bits are garbage that a device could really hold.
    pub fn is_unset(self) -> bool {
        matches!(self, Self::UnsetMemory(_) | Self::Unset(_))
    }
}

/// A value in each lane.
#[derive(Clone, Debug, Default)]
pub struct Column {
    pub bits: Row,
    /// A set bit marks that bit of the value as meaningless.
    pub taint: Row,
    pub cause: Cause,
}

impl From<Row> for Column {
    #[inline]
    fn from(bits: Row) -> Self {
        Self { bits, taint: Row::ZERO, cause: Cause::None }
    }
}

impl Column {
    pub const ZERO: Self = Self { bits: Row::ZERO, taint: Row::ZERO, cause: Cause::None };

    /// The bits, if they are clean and the same in all lanes.
    #[inline(always)]
    pub fn scalar(&self) -> Option<u64> {
        if let (&Row::Same(bits), Row::Same(0)) = (&self.bits, &self.taint) {
            Some(bits)
        } else {
            None
        }
    }

    #[inline]
    pub fn same(bits: u64) -> Self {
        Row::Same(bits).into()
    }

    pub fn new(bits: Row, taint: Row, cause: Cause) -> Self {
        let taint = taint.settled();
        let cause = if taint.is_zero() { Cause::None } else { cause };
        Self { bits, taint, cause }
    }

    /// A value of which the bits `taint` mean nothing in any lane.
    pub fn tainted(taint: u64, cause: Cause) -> Self {
        Self { bits: Row::ZERO, taint: Row::Same(taint), cause }
    }

    #[inline]
    pub fn is_clean(&self) -> bool {
        self.taint.is_zero()
    }

    /// `bits`, with `mask` tainted in each lane in which any of `operands` has a tainted bit.
    pub fn smeared<'a>(bits: Row, mask: u64, operands: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut result = Self::from(bits);
        for operand in operands.into_iter().filter(|operand| !operand.is_clean()) {
            result.spoil(&operand.taint, mask, operand.cause);
        }
        result
    }

    /// Taints `mask` in each lane whose entry of `flags` is not zero.
    pub fn spoil(&mut self, flags: &Row, mask: u64, cause: Cause) {
        let taint = self.taint.zip(flags, |old, flag| if flag == 0 { old } else { old | mask });
        // Bits that mean nothing anywhere need no row, which makes later operations on them cheap.
        let hollow = matches!(taint, Row::Same(all) if all == mask && cause == Cause::Unknown);
        let bits =
            if hollow { self.bits.map(|bits| bits & !mask).settled() } else { self.bits.clone() };
        *self = Self::new(bits, taint, self.cause.max(cause));
    }

    /// A value that is `self` or `other`: known only in the bits on which they agree.
    pub fn either(&self, other: &Self) -> Self {
        let rows = [&self.bits, &other.bits, &self.taint, &other.taint];
        let taint = Row::combine(rows, |[a, b, in_a, in_b]| (a ^ b) | in_a | in_b);
        Self::new(self.bits.clone(), taint, Cause::Unknown.max(self.cause).max(other.cause))
    }

    pub fn pack(&self, lanes: &[u32]) -> Self {
        if self.is_clean() {
            return self.bits.pack(lanes).into();
        }
        Self::new(self.bits.pack(lanes), self.taint.pack(lanes), self.cause)
    }

    pub fn unpack(&mut self, width: usize, lanes: &[u32], packed: &Self) {
        self.bits.unpack(width, lanes, &packed.bits);
        if !(self.is_clean() && packed.is_clean()) {
            self.taint.unpack(width, lanes, &packed.taint);
            let (bits, taint) = (std::mem::take(&mut self.bits), std::mem::take(&mut self.taint));
            *self = Self::new(bits, taint, self.cause.max(packed.cause));
        }
    }
}
