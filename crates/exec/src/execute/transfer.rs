//! Plain accesses: loads, stores, copies and fills.

use kp_ir::{AsyncCopy, Scope, Space, Type, Value};
use kp_report::{Undetermined, ValueUse};
use smallvec::SmallVec;

use super::access::{Request, Target};
use super::detector::{Access, By};
use super::{Executor, Flow};
use crate::lanes::Mask;
use crate::memory::all_bits;
use crate::race::Kind;
use crate::value::{Cause, Column, Row, pointer};

/// The most bytes that one instruction may copy or fill in an object of unknown size.
const MAX_OPEN_TRANSFER: u64 = 1 << 24;
/// A long copy moves this many numbers at a time.
const NUMBERS_AT_A_TIME: u64 = 64;

type Columns = SmallVec<[Column; 4]>;

impl Executor<'_> {
    fn size_of(&self, value: Value) -> usize {
        self.group.type_of(value).size(self.launch.module.target.pointer_bits) as usize
    }

    pub(super) fn load(
        &mut self,
        address: Value,
        align: u32,
        ghost: bool,
        results: &[Value],
    ) -> Flow {
        let (ty, size) = (self.group.type_of(results[0]), self.size_of(results[0]));
        let bytes = (size * results.len()) as u64;
        let is_seed = self.launch.code.site(self.group.pc).seeds_swap
            && !self.launch.options.semantics.same_value_writes_race;
        let kind =
            if is_seed { Kind::Atomic { scope: Scope::Device, writes: false } } else { Kind::Read };
        self.access(
            address,
            Request { kind, bytes, align: align.into(), ghost },
            |executor, target| {
                if !ghost {
                    executor.observe(target, Access::new(kind, bytes))?;
                }
                // Nothing keeps the launch from changing what these read, unless it cannot write there.
                let is_unsteady = (is_seed || ghost) && executor.launch.is_proof();
                for (&result, skip) in results.iter().zip((0..).step_by(size)) {
                    let mut column = executor.fetch(target, skip, size);
                    // Another cluster may use the value where this one does not.
                    if executor.launch.is_sample() && !ghost {
                        executor.refuse_unset(&column)?;
                    }
                    if is_unsteady {
                        let cause =
                            if ghost { Cause::Unknown } else { Cause::Unknown.max(column.cause) };
                        column = Column::tainted(all_bits(size), cause);
                    } else if !target.is_valid
                        && executor.group.whole(address).cause == Cause::Excused
                    {
                        column.cause = Cause::Excused;
                    }
                    if ty == Type::Ptr {
                        column = executor.provenance.pointer_at(
                            executor.group.pc,
                            column,
                            Some(&target.pointers(skip)),
                        );
                    }
                    executor.group.write(result, column);
                }
                Ok(())
            },
        )
    }

    pub(super) fn store(&mut self, address: Value, values: &[Value], align: u32) -> Flow {
        let (ty, size) = (self.group.type_of(values[0]), self.size_of(values[0]));
        let bytes = (size * values.len()) as u64;
        self.access(address, Request::new(Kind::Write, bytes, align.into()), |executor, target| {
            let mut columns: Columns =
                values.iter().map(|&value| executor.group.read(value)).collect();
            if ty == Type::Ptr {
                for (column, skip) in columns.iter_mut().zip((0..).step_by(size)) {
                    executor.provenance.note_stored_pointers(&column.bits, &target.pointers(skip));
                    *column =
                        executor.provenance.address_of(executor.group.pc, std::mem::take(column));
                }
            }
            executor.observe(target, Access::storing(&columns, size))?;
            for (column, skip) in columns.into_iter().zip((0..).step_by(size)) {
                let column = executor.use_as_result(target, column)?;
                executor.put(target, skip, size, column)?;
            }
            Ok(())
        })
    }

    /// Runs `body` for each length but zero that the active lanes ask for.
    fn for_each_length(
        &mut self,
        bytes: Value,
        mut body: impl FnMut(&mut Self, u64) -> Flow,
    ) -> Flow {
        let lengths = self.group.read(bytes);
        self.require(&lengths, ValueUse::Address)?;
        self.for_each_class(
            &self.credible(lengths.bits.clone(), &[&lengths]),
            |executor, length| {
                if length == 0 { Ok(()) } else { body(executor, length) }
            },
        )
    }

    pub(super) fn copy(&mut self, to: Value, from: Value, bytes: Value, align: u64) -> Flow {
        self.for_each_length(bytes, |executor, bytes| {
            executor.access(from, Request::new(Kind::Read, bytes, align), |executor, source| {
                executor.access(to, Request::new(Kind::Write, bytes, align), |executor, target| {
                    let offsets =
                        executor.group.read(from).bits.map(|bits| pointer::offset(bits) as u64);
                    executor.move_bytes(
                        target,
                        &Target { offsets, ..source.clone() },
                        bytes,
                        By::Lanes,
                    )
                })
            })
        })
    }

    pub(super) fn fill(&mut self, to: Value, byte: Value, bytes: Value) -> Flow {
        self.for_each_length(bytes, |executor, bytes| {
            executor.access(to, Request::new(Kind::Write, bytes, 1), |executor, target| {
                let size = unit(target.offsets.union_of(|at| at) | bytes);
                let byte = executor.use_as_result(target, executor.group.read(byte))?;
                let repeat = |row: &Row| row.map(move |byte| byte * (all_bits(size) / 0xff));
                let value = Column::new(repeat(&byte.bits), repeat(&byte.taint), byte.cause);
                for skip in (0..executor.reach(target, bytes)? as i64).step_by(size) {
                    let values = std::slice::from_ref(&value);
                    executor.observe(target, Access { skip, ..Access::storing(values, size) })?;
                    executor.put(target, skip, size, value.clone())?;
                    executor.count_transfer(1)?;
                }
                Ok(())
            })
        })
    }

    /// How many of `bytes` are worth going through.
    fn reach(&self, target: &Target, bytes: u64) -> Flow<u64> {
        if !target.is_valid {
            return Ok(bytes.min(NUMBERS_AT_A_TIME));
        }
        if bytes > MAX_OPEN_TRANSFER && self.launch.blueprint(target.object).size.is_none() {
            return Err(self.undetermined(Undetermined::CopyTooLong));
        }
        Ok(bytes)
    }

    fn count_transfer(&mut self, numbers: usize) -> Flow {
        self.group.steps += (numbers * self.group.active.count()) as u64;
        self.spend()
    }

    /// `memmove`, with the checks of its two accesses.
    pub(super) fn move_bytes(
        &mut self,
        target: &Target,
        source: &Target,
        bytes: u64,
        by: By,
    ) -> Flow {
        let bytes = self.reach(target, bytes)?.max(self.reach(source, bytes)?);
        let size =
            unit(target.offsets.union_of(|at| at) | source.offsets.union_of(|at| at) | bytes);
        let stretch =
            if target.object == source.object { bytes } else { NUMBERS_AT_A_TIME * size as u64 };
        let is_output = self.launch.blueprint(target.object).space == Space::Global;
        for first in (0..bytes).step_by(stretch as usize) {
            let (skip, length) = (first as i64, stretch.min(bytes - first));
            let skips = || (skip..skip + length as i64).step_by(size);
            self.observe(source, Access { skip, by, ..Access::new(Kind::Read, length) })?;
            let columns: Columns = skips().map(|skip| self.fetch(source, skip, size)).collect();
            self.observe(target, Access { skip, by, ..Access::storing(&columns, size) })?;
            // Padding may be copied to the result, but a copy of nothing else is a use.
            if is_output && length == bytes && columns.iter().all(|column| column.cause.is_unset())
            {
                let whole = |row: Row, column: &Column| row.zip(&column.taint, |a, b| a & b);
                let taint = columns.iter().fold(Row::Same(all_bits(size)), whole);
                let unset = taint.map(|bits| u64::from(bits == all_bits(size)));
                self.use_as_result(target, Column::new(Row::ZERO, unset, columns[0].cause))?;
            }
            self.count_transfer(columns.len())?;
            for (column, skip) in columns.into_iter().zip(skips()) {
                self.put(target, skip, size, column)?;
            }
        }
        Ok(())
    }

    /// The group has met, with the same operands in every lane.
    pub(super) fn async_copy(&mut self, copy: &AsyncCopy, result: Value) -> Flow {
        let operand = |value| self.group.read(value).bits.get(0);
        let (count, mut event) = (operand(copy.count), operand(copy.event));
        let strides = [copy.to_stride, copy.from_stride]
            .map(|stride| operand(stride).wrapping_mul(copy.element_size));
        if event == 0 {
            self.group.events += 1;
            event = self.group.events;
        }
        self.group.write(result, Column::same(event));
        let Some(last) = count.checked_sub(1) else { return Ok(()) };
        let mut start =
            || self.pass.watch.keeps_history().then(|| self.group.clocks.start_copy(event));
        let by = start().unwrap_or_default();
        // The elements are copied in no order, which matters if they all go to one place.
        let others_by = if strides[0] == 0 { start().unwrap_or_default() } else { by };
        let extent = |stride: u64| last.saturating_mul(stride).saturating_add(copy.element_size);
        let is_contiguous = strides == [copy.element_size; 2];
        let (pieces, bytes) =
            if is_contiguous { (1, extent(strides[0])) } else { (count, copy.element_size) };

        // One lane stands for the group.
        let first = Mask::of(self.group.width, self.group.active.mask.first());
        self.for_each_class(&self.group.flags_of(&first), |executor, is_first| {
            if is_first == 0 {
                return Ok(());
            }
            executor.access(
                copy.from,
                Request::new(Kind::Read, extent(strides[1]), 1),
                |executor, source| {
                    executor.access(
                        copy.to,
                        Request::new(Kind::Write, extent(strides[0]), 1),
                        |executor, target| {
                            let pieces =
                                if target.is_valid || source.is_valid { pieces } else { 1 };
                            (0..pieces).try_for_each(|piece| {
                                let [to, from] = [(target, strides[0]), (source, strides[1])].map(
                                    |(end, stride)| {
                                        let offsets =
                                            end.offsets.map(|at| at.wrapping_add(piece * stride));
                                        Target { offsets, ..end.clone() }
                                    },
                                );
                                let by = if piece == 0 { by } else { others_by };
                                executor.move_bytes(&to, &from, bytes, By::GroupCopy(by))
                            })
                        },
                    )
                },
            )
        })
    }

    /// The group has met, with the same count in every lane.
    pub(super) fn async_wait(&mut self, count: Value, events: Value) -> Flow {
        let size = self.size_of(events);
        let count = Type::I32.signed(self.group.read(count).bits.get(0)).max(0);
        if count == 0 {
            return Ok(());
        }
        let bytes = count as u64 * size as u64;
        // The lanes' lists may be different variables, and must still hold the same events.
        let mut lists: Vec<Column> = Vec::new();
        self.access(events, Request::new(Kind::Read, bytes, 1), |executor, list| {
            for (index, skip) in (0..executor.reach(list, bytes)? as i64).step_by(size).enumerate()
            {
                let events = executor.fetch(list, skip, size);
                lists.resize_with(lists.len().max(index + 1), Column::default);
                lists[index].unpack(executor.group.width, &executor.group.active.lanes, &events);
            }
            Ok(())
        })?;
        for events in lists {
            let events = events.pack(&self.group.active.lanes);
            self.require_agreement(&events)?;
            events.bits.entries().iter().for_each(|&event| self.group.clocks.wait_for(event));
        }
        Ok(())
    }
}

/// The largest size of number that divides all the offsets and lengths in `union`.
fn unit(union: u64) -> usize {
    1 << union.trailing_zeros().min(3)
}
