//! `wgmma.mma_async`: where its matrices lie, in shared memory and in the threads of a warpgroup.
//!
//! The four warps start it together, but that orders none of their accesses. Each reads its own 16
//! rows of `a` and all of `b`, so what it reads must be ordered before that very warp's start.

use kp_ir::{Element, Op, PipelineOp, Value, WarpgroupProduct, swizzled};
use kp_report::{Undetermined, ValueUse};

use super::registers::Use;
use crate::execute::access::{Request, Target};
use crate::execute::group::Path;
use crate::execute::{Executor, Flow};
use crate::lanes::Mask;
use crate::race::{Agent, Kind, Knowledge};
use crate::tensor_core::{self, Matrix};
use crate::value::{Cause, Column, Row, pointer};

const THREADS: u32 = WarpgroupProduct::THREADS;
const ROWS: usize = 64;
const ROWS_OF_WARP: usize = 16;

/// "Matrix Descriptor Format".
struct Descriptor {
    start: u64,
    leading: u64,
    stride: u64,
    /// As [`swizzled`] takes it.
    swizzle: u8,
}

impl Descriptor {
    /// `None` if it has a base offset.
    fn of(bits: u64) -> Option<Self> {
        let [start, leading, stride] = [0, 16, 32].map(|at| (bits >> at & 0x3fff) << 4);
        let swizzle = (4 - (bits >> 62) as u8) % 4;
        (bits >> 49 & 7 == 0).then_some(Self { start, leading, stride, swizzle })
    }

    /// The address of 16 bytes ("Shared Memory Matrix Layout"). Eight lines make a core matrix, and
    /// each line has several such units.
    fn unit(&self, line: u64, along: u64, is_transposed: bool) -> u64 {
        let (width, &Self { leading, stride, .. }) = (16 << self.swizzle, self);
        let (between_cores, between_runs) = match (is_transposed, self.swizzle) {
            (true, 0) => (leading, stride),
            _ => (stride, leading),
        };
        let skip = line / 8 * between_cores
            + line % 8 * width
            + along * 16 / width * between_runs
            + along * 16 % width;
        swizzled(self.start + skip, self.swizzle)
    }
}

/// The row and the column of a thread's accumulator ("Register Fragment for Accumulator D").
fn place(thread: usize, index: usize) -> (usize, usize) {
    (
        thread / 32 * ROWS_OF_WARP + thread % 32 / 4 + index / 2 % 2 * 8,
        index / 4 * 8 + thread % 4 * 2 + index % 2,
    )
}

impl<'a> Executor<'a> {
    pub(super) fn meet_for_product(
        &mut self,
        product: WarpgroupProduct,
        operands: &[Value],
    ) -> Flow {
        let group = &mut self.group;
        let mut here = group.path_at(group.pc);
        let others = group.block.gathering.extract_if(.., |other| other.compare(&here).is_eq());
        Vec::from_iter(others).iter().for_each(|other| here.mask.add(&other.mask));
        let mut started = Mask::none(group.width);
        for first in (0..group.width as u32 / THREADS).map(|it| it * THREADS) {
            let warpgroup = Mask::of(self.group.width, first..first + THREADS);
            if here.mask.covers(&warpgroup) {
                started.add(&warpgroup);
                let horizon = std::mem::replace(&mut self.group.horizon, 0);
                self.group.activate(warpgroup);
                self.multiply(product, operands)?;
                self.group.horizon = horizon;
            }
        }
        self.group.activate(started.clone());
        if started != here.mask {
            self.group
                .block
                .gathering
                .push(Path { mask: here.mask.without(&started), ..here.clone() });
            self.start_waiting()?;
            self.group.make_ready(Path { mask: started, pc: here.pc + 1, ..here });
        }
        self.spend()
    }

    /// No lane can run, so some wait in vain.
    pub(in crate::execute) fn abandon_product(&mut self) -> Flow {
        let Some(path) = self.group.block.gathering.pop() else { return Ok(()) };
        debug_assert!(
            self.launch
                .code
                .inst(path.pc)
                .is_some_and(|it| matches!(it.op, Op::Pipeline(PipelineOp::Wgmma(_), _)))
        );
        self.group.visit(path.clone());
        self.diverge(|it| {
            it.divergence("a `wgmma` is not reached by all 128 threads of its warpgroup")
        })?;
        self.group.make_ready(Path { pc: path.pc + 1, ..path });
        self.group.suspend();
        Ok(())
    }

    /// The active lanes are one warpgroup.
    fn multiply(&mut self, product: WarpgroupProduct, operands: &[Value]) -> Flow {
        let lanes = self.group.active.lanes.clone();
        let pasts =
            Vec::from_iter(lanes.chunks(32).map(|warp| self.group.clocks.past_of_all(warp)));
        let columns = usize::from(product.columns);
        let descriptors = self.known(operands[1], ValueUse::Address)?;
        self.require_same_descriptor(&descriptors)?;
        let mut b = Matrix::new(product.b, columns);
        self.read_matrix(descriptors.get(0), 0..columns, product.transposed[1], &pasts, &mut b)?;
        let (mut a, pc) = (Matrix::new(product.a, ROWS), self.group.pc);
        if product.a_in_registers {
            self.gather_operand(&operands[2..6], &mut a);
        } else {
            let descriptors = self.known(operands[2], ValueUse::Address)?;
            for (warp, past) in pasts.chunks(1).enumerate() {
                let rows = warp * ROWS_OF_WARP..(warp + 1) * ROWS_OF_WARP;
                self.read_matrix(
                    descriptors.get(32 * warp),
                    rows,
                    product.transposed[0],
                    past,
                    &mut a,
                )?;
            }
        }
        let time = self.group.clocks.tick();
        self.group.block.queues.start_product(&lanes, &Knowledge::join_all(pasts.iter()));
        let (others, accumulators) = operands.split_at(product.first_accumulator());
        for &source in others.iter().skip(6) {
            if let Some(target) = self.target_of(&self.group.read(source).bits, 4) {
                self.lend_registers(&target, Use { time, pc, columns: None })?;
            }
        }
        let mut targets = Vec::new();
        for &address in accumulators {
            self.access(address, Request::new(Kind::Write, 4, 4), |executor, target| {
                if executor.group.active.count() != THREADS as usize {
                    return Err(executor.undetermined(Undetermined::UnmodelledLayout));
                }
                targets.push(target.clone());
                executor.lend_registers(target, Use { time, pc, columns: Some(product.columns) })
            })?;
        }
        let keeps = self.known(operands[0], ValueUse::Branch)?;
        self.accumulate(product, [&a, &b], &targets, &keeps)
    }

    fn require_same_descriptor(&mut self, descriptors: &Row) -> Flow {
        if descriptors.union_of(|bits| bits ^ descriptors.get(0)) == 0 {
            return Ok(());
        }
        self.diverge(|it| it.divergence("the threads of a `wgmma` give different descriptors"))
    }

    /// Reads some rows of `a`, or columns of `b`, from shared memory.
    fn read_matrix(
        &mut self,
        descriptor: u64,
        lines: std::ops::Range<usize>,
        is_transposed: bool,
        pasts: &[Knowledge],
        matrix: &mut Matrix,
    ) -> Flow {
        let descriptor = Descriptor::of(descriptor)
            .ok_or_else(|| self.undetermined(Undetermined::UnmodelledLayout))?;
        // For each half of a unit: its address, and the line and the depth of its first element.
        let (mut halves, each) = (Vec::new(), 2 * matrix.element.in_a_word());
        for (line, half) in lines.flat_map(|line| (0..4).map(move |half| (line, half))) {
            let (unit, first) = match is_transposed {
                false => {
                    (descriptor.unit(line as u64, half as u64 / 2, false), (line, half * each))
                }
                true => {
                    let depth = line % 8 * 2 + half / 2;
                    (
                        descriptor.unit(depth as u64, line as u64 / 8, true),
                        (line / 8 * 8 + half % 2 * each, depth),
                    )
                }
            };
            halves.push((unit + half as u64 % 2 * 8, first));
        }
        let memory = &self.launch.shared_memory;
        let start = memory.seen_from(memory.pointer(descriptor.start), self.group.block.rank);
        let skips = halves.iter().map(|it| it.0.wrapping_sub(descriptor.start) as i64);
        for skip in skips.clone().min().into_iter().chain(skips.max()) {
            if !self.span(pointer::moved(start, skip as u64), Request::new(Kind::Read, 8, 1))? {
                halves.iter().for_each(|it| matrix.spoil(it.1.0, self.undefined()));
                return Ok(());
            }
        }
        let first = (pointer::offset(start) as u64).wrapping_sub(descriptor.start);
        let target = Target::valid(
            pointer::object(start),
            Row::from_fn(halves.len(), |at| first.wrapping_add(halves[at].0)),
        );
        let agent = Agent::Products.lane(self.group.active.lanes[0] / THREADS);
        self.observe_agent(&target, Kind::Read, 8, agent, pasts)?;
        let column = self.fetch(&target, 0, 8);
        self.refuse_unset(&column)?;
        for (index, &(_, (line, depth))) in
            halves.iter().enumerate().filter(|_| !self.launch.is_proof())
        {
            let (bits, taint) = (column.bits.get(index), column.taint.get(index));
            for at in 0..each {
                let (line, depth) =
                    if is_transposed { (line + at, depth) } else { (line, depth + at) };
                matrix.set(line, depth, bits >> (64 / each * at));
                if taint >> (64 / each * at) & u64::MAX >> (64 - 64 / each) != 0 {
                    matrix.spoil(line, column.cause);
                }
            }
        }
        Ok(())
    }

    /// "Register Fragment for Matrix A".
    fn gather_operand(&self, words: &[Value], a: &mut Matrix) {
        let each = a.element.in_a_word();
        for (number, column) in words.iter().map(|&word| self.group.read(word)).enumerate() {
            for thread in 0..THREADS as usize {
                let (row, _) = place(thread, number % 2 * 2);
                let first = (thread % 4 + number / 2 * 4) * each;
                (0..each).for_each(|at| {
                    a.set(row, first + at, column.bits.get(thread) >> (32 / each * at))
                });
                if column.taint.get(thread) != 0 {
                    a.spoil(row, column.cause);
                }
            }
        }
    }

    fn accumulate(
        &mut self,
        product: WarpgroupProduct,
        [a, b]: [&Matrix; 2],
        targets: &[Target],
        keeps: &Row,
    ) -> Flow {
        let (columns, packed, mask) =
            (usize::from(product.columns), product.sum.in_a_word(), u64::from(u32::MAX));
        let kept = |row: &Row| row.zip(keeps, |bits, keeps| bits * keeps);
        let mut olds = vec![Column::ZERO; targets.len()];
        for (old, target) in olds.iter_mut().zip(targets).filter(|_| keeps.union_of(|it| it) != 0) {
            let column = self.fetch(target, 0, 4);
            self.refuse_unset(&column)?;
            *old = Column::new(kept(&column.bits), kept(&column.taint), column.cause);
        }
        if self.launch.is_proof() {
            return targets
                .iter()
                .try_for_each(|it| self.put(it, 0, 4, Column::tainted(mask, Cause::Unknown)));
        }
        let cells = |thread, word: usize| {
            (0..packed).map(move |part| (part, place(thread, word * packed + part)))
        };
        let mut sums = vec![0.0; ROWS * columns];
        for (word, thread) in
            (0..olds.len()).flat_map(|word| (0..THREADS as usize).map(move |it| (word, it)))
        {
            for (part, (row, column)) in cells(thread, word) {
                let bits = olds[word].bits.get(thread);
                sums[row * columns + column] = match product.sum {
                    Element::F32 => f32::from_bits(bits as u32).into(),
                    other => other.read(bits, part),
                };
            }
        }
        tensor_core::multiply_add(product, a, b, &mut sums);
        for (word, (target, old)) in targets.iter().zip(&olds).enumerate() {
            let bits = Row::from_fn(THREADS as usize, |thread| {
                let part = |(part, (row, column))| {
                    tensor_core::rounded(product, sums[row * columns + column]) << (16 * part)
                };
                cells(thread, word).map(part).sum()
            });
            let mut new = Column::smeared(bits, mask, [old]);
            if a.cause.max(b.cause) != Cause::None {
                let is_spoilt = |thread| {
                    cells(thread, word).any(|(_, it)| a.is_spoilt(it.0) || b.is_spoilt(it.1))
                };
                new.spoil(
                    &Row::from_fn(THREADS as usize, |it| is_spoilt(it).into()),
                    mask,
                    a.cause.max(b.cause),
                );
            }
            self.put(target, 0, 4, new)?;
        }
        Ok(())
    }
}
