//! Reads and writes values for the active lanes.
//!
//! A *packed* column has one entry for each active lane; a *whole* one has an entry for every lane,
//! and those of the inactive lanes mean nothing.

use std::borrow::Cow;
use std::rc::Rc;

use kp_ir::{Type, Value};

use super::Group;
use crate::code::{Home, Place};
use crate::lanes::Mask;
use crate::value::{Column, Row};

/// Computing for every lane beats packing the active ones if at least one in this many is active.
const DENSE_ENOUGH: usize = 6;

impl<'a> Group<'a> {
    #[inline(always)]
    fn place(&self, value: Value) -> &'a Place {
        self.frame.routine.place(value)
    }

    #[inline(always)]
    pub fn type_of(&self, value: Value) -> Type {
        self.place(value).ty
    }

    #[inline(always)]
    pub fn whole(&self, value: Value) -> Cow<'_, Column> {
        match self.place(value).home {
            Home::Constant(bits) => Cow::Owned(Column::same(bits)),
            Home::Register(index) => {
                Cow::Borrowed(&self.registers[self.frame.base + index as usize])
            }
        }
    }

    /// A packed column.
    #[inline]
    pub fn read(&self, value: Value) -> Column {
        let column = self.whole(value);
        if self.is_whole() { column.into_owned() } else { column.pack(&self.active.lanes) }
    }

    /// The bits of `values`, if each is clean and the same in all lanes. Small groups and
    /// loop counters spend most of their time on such values, so these skip the lane loops.
    #[inline(always)]
    pub fn scalars<const N: usize>(&self, values: [Value; N]) -> Option<[u64; N]> {
        let mut scalars = [0; N];
        for index in 0..N {
            scalars[index] = match self.place(values[index]).home {
                Home::Constant(bits) => bits,
                Home::Register(at) => self.registers[self.frame.base + at as usize].scalar()?,
            };
        }
        Some(scalars)
    }

    #[inline(always)]
    pub fn write_scalar(&mut self, value: Value, bits: u64) {
        let place = self.place(value);
        match place.home {
            Home::Register(index) if place.until < self.horizon => {
                self.registers[self.frame.base + index as usize] = Column::same(bits);
            }
            Home::Register(_) | Home::Constant(_) => self.write(value, Column::same(bits)),
        }
    }

    /// Writes a packed column.
    #[inline]
    pub fn write(&mut self, value: Value, mut column: Column) {
        let place = self.place(value);
        let is_free = place.until < self.horizon;
        if !is_free && self.doubtful.is_some() {
            column = self.merge_with_other_paths(value, column);
        }
        let Home::Register(index) = place.home else { return };
        let is_same = matches!((&column.bits, &column.taint), (Row::Same(_), Row::Same(_)));
        let replaces = self.is_whole() || is_free && is_same;
        let register = &mut self.registers[self.frame.base + index as usize];
        if replaces {
            *register = column;
            return;
        }
        if is_free {
            (register.taint, register.cause) = Default::default();
        }
        register.unpack(self.width, &self.active.lanes, &column);
    }

    /// Sets `result` to a pure function of `operands`, which may be given packed or whole columns.
    /// Its second result says that it is undefined in some lane, and is passed on.
    #[inline(always)]
    pub fn compute<const N: usize>(
        &mut self,
        result: Value,
        operands: [Value; N],
        function: impl Fn([&Column; N]) -> (Column, bool),
    ) -> bool {
        let place = self.place(result);
        let mut constants = [const { Column::ZERO }; N];
        let mut columns = [const { &Column::ZERO }; N];
        for ((column, constant), operand) in columns.iter_mut().zip(&mut constants).zip(operands) {
            *column = match self.place(operand).home {
                Home::Register(index) => &self.registers[self.frame.base + index as usize],
                Home::Constant(bits) => {
                    *constant = Column::same(bits);
                    constant
                }
            };
        }
        let is_plain = self.is_whole() && self.doubtful.is_none();
        let is_worthwhile = || {
            self.active.count() * DENSE_ENOUGH >= self.width
                && columns.iter().all(|column| column.is_clean())
        };
        if let Home::Register(index) = place.home
            && (is_plain || place.until < self.horizon && is_worthwhile())
        {
            let (column, undefined) = function(columns);
            let register = self.frame.base + index as usize;
            self.registers[register] = column;
            return undefined;
        }
        let columns = operands.map(|operand| self.read(operand));
        let (column, undefined) = function(columns.each_ref());
        self.write(result, column);
        undefined
    }

    /// Assigns one value to another.
    #[inline]
    pub fn assign(&mut self, to: Value, from: Value) {
        match self.scalars([from]) {
            Some([bits]) => self.write_scalar(to, bits),
            None => _ = self.compute(to, [from], |[from]| (from.clone(), false)),
        }
    }

    /// A lane that took both sides of an unknown branch is in two paths, but has one set of
    /// registers. If the other path has set the value too, it is known only where they agree.
    #[cold]
    fn merge_with_other_paths(&self, value: Value, new: Column) -> Column {
        let place = self.place(value);
        let mut holders = Mask::none(self.width);
        for path in &self.ready {
            if Rc::ptr_eq(&path.frame, &self.frame) && (place.from..=place.until).contains(&path.pc)
            {
                holders.add(&path.mask);
            }
        }
        // The register may still hold a tile of another size.
        let is_stale = |row: &Row| matches!(row, Row::Each(all) if all.len() != self.width);
        let old = self.whole(value);
        if is_stale(&old.bits) || is_stale(&old.taint) {
            return new;
        }
        self.weaken(&holders, new, &self.read(value))
    }

    /// `new`, but in the lanes of `mask` either it or `old`. All three are for the active lanes.
    pub fn weaken(&self, mask: &Mask, new: Column, old: &Column) -> Column {
        let flags = self.flags_of(mask);
        if flags.is_zero() {
            return new;
        }
        crate::value::select(&flags.into(), &new.either(old), &new)
    }
}
