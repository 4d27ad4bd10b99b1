//! Operations across the lanes of a tile. A row here has one entry for each lane of its own tile.

use std::borrow::Cow;
use std::ops::{Add, Mul};

use kp_ir::{Combiner, Lines, MathFn, Product, Rearrangement, Type};

use super::{Column, Row, binary, math, vectorised};

/// The sums that the product of matrices keeps in registers at a time.
const BLOCK_ROWS: usize = 4;
const BLOCK_COLUMNS: usize = 16;

/// Moves the bits and their taint alike.
fn moved(column: &Column, each: impl Fn(&[u64]) -> Row) -> Column {
    let row = |row: &Row| match row {
        Row::Same(_) => row.clone(),
        Row::Each(entries) => each(entries),
    };
    Column::new(row(&column.bits), row(&column.taint), column.cause)
}

pub fn rearrange(column: &Column, Rearrangement { start, axes }: &Rearrangement) -> Column {
    let mut axes = Vec::from_iter(
        axes.iter().filter(|it| it.0 > 1).map(|&(length, step)| (length as usize, step as usize)),
    );
    let Some((length, step)) = axes.pop() else {
        return moved(column, |entries| Row::Same(entries[*start as usize]));
    };
    // Where each run along the last axis starts.
    let mut starts = vec![*start as usize];
    for (length, step) in axes {
        starts = starts.iter().flat_map(|at| (0..length).map(move |i| at + i * step)).collect();
    }
    moved(column, |entries| {
        Row::of_runs(starts.len(), length, |run, cells| {
            let from = &entries[starts[run]..];
            match step {
                0 => cells.fill(from[0]),
                1 => cells.copy_from_slice(&from[..length]),
                _ => cells.iter_mut().enumerate().for_each(|(i, it)| *it = from[i * step]),
            }
        })
    })
}

/// Each of `count` lanes gets the entry that `source` names.
pub fn gather(column: &Column, count: usize, source: impl Fn(usize) -> usize) -> Column {
    moved(column, |entries| {
        Row::from_fn(count, |lane| entries.get(source(lane)).copied().unwrap_or(0)).settled()
    })
}

pub fn shift(column: &Column, lines: Lines, distance: u32, from_end: bool) -> Column {
    let (span, step) = ((lines.length * lines.inner) as usize, (distance * lines.inner) as usize);
    gather(column, lines.outer as usize * span, |lane| match (from_end, lane % span) {
        (false, within) if within >= step => lane - step,
        (true, within) if within + step < span => lane + step,
        _ => lane,
    })
}

/// Combines the two halves of each line until one lane is left, which also rounds well.
pub fn reduce(column: &Column, ty: Type, mut lines: Lines, combiner: Combiner) -> Column {
    let mut column = column.clone();
    while lines.length > 1 {
        let (half, whole) = (lines.length / 2 * lines.inner, lines.length * lines.inner);
        let [a, b] = [0, half].map(|start| {
            rearrange(
                &column,
                &Rearrangement { start, axes: vec![(lines.outer, whole), (half, 1)] },
            )
        });
        column = match combiner {
            Combiner::Binary(op) => binary(op, ty, &a, &b).0,
            Combiner::FMin => math(MathFn::FMin, ty, ty, &[a, b]),
            Combiner::FMax => math(MathFn::FMax, ty, ty, &[a, b]),
        };
        lines.length /= 2;
    }
    column
}

pub fn scan(column: &Column, ty: Type, lines: Lines, combiner: Combiner, from_end: bool) -> Column {
    let (span, inner) = ((lines.length * lines.inner) as usize, lines.inner as usize);
    let running = |row: &Row, combine: &dyn Fn(u64, u64) -> u64| {
        Row::of_runs(lines.outer as usize, span, |run, cells| {
            cells.iter_mut().enumerate().for_each(|(i, it)| *it = row.get(run * span + i));
            for step in inner..span {
                let at = if from_end { span - 1 - step } else { step };
                let before = if from_end { at + inner } else { at - inner };
                cells[at] = combine(cells[before], cells[at]);
            }
        })
        .settled()
    };
    let mut result = Column::from(running(&column.bits, &|a, b| combiner.apply(ty, a, b)));
    if !column.is_clean() {
        result.spoil(&running(&column.taint, &|a, b| a | b), ty.mask(), column.cause);
    }
    result
}

pub fn dot([a, b, c]: [&Column; 3], ty: Type, product: Product) -> Column {
    let rows = [a, b, c].map(|it| &it.bits);
    let bits = match ty {
        Type::F32 => multiply(
            rows,
            product,
            |bits| f32::from_bits(bits as u32),
            |sum| sum.to_bits().into(),
            f32::mul_add,
        ),
        Type::F64 => multiply(rows, product, f64::from_bits, f64::to_bits, f64::mul_add),
        _ => multiply(
            rows,
            product,
            |bits| std::num::Wrapping(bits as u32),
            |sum| sum.0.into(),
            |x, y, sum| x.mul(y).add(sum),
        ),
    };
    let mut result = Column::smeared(bits, ty.mask(), [c]);
    let Product { batch, rows, columns, depth } = product;
    let sides = [
        (a, Lines { outer: batch * rows, length: depth, inner: 1 }, [rows, 1, 0]),
        (b, Lines { outer: batch, length: depth, inner: columns }, [columns, 0, 1]),
    ];
    for (side, lines, steps) in sides.into_iter().filter(|it| !it.0.is_clean()) {
        let any = Combiner::Binary(kp_ir::BinaryOp::Or);
        let flags = reduce(&side.taint.clone().into(), Type::I64, lines, any);
        let axes = [batch, rows, columns].into_iter().zip(steps).collect();
        result.spoil(
            &rearrange(&flags, &Rearrangement { start: 0, axes }).bits,
            ty.mask(),
            side.cause,
        );
    }
    result
}

#[inline(always)]
fn multiply<T: Copy>(
    operands: [&Row; 3],
    product: Product,
    read: impl Fn(u64) -> T + Copy,
    write: impl Fn(T) -> u64,
    fused: impl Fn(T, T, T) -> T + Copy,
) -> Row {
    let [batch, rows, columns, depth] =
        [product.batch, product.rows, product.columns, product.depth].map(|it| it as usize);
    let sizes = [rows * depth, depth * columns, rows * columns];
    vectorised(
        #[inline(always)]
        || {
            let mut all: [Vec<T>; 3] = Default::default();
            for ((numbers, row), size) in all.iter_mut().zip(operands).zip(sizes) {
                let entries = match row {
                    Row::Same(bits) => Cow::Owned(vec![*bits; batch * size]),
                    Row::Each(entries) => Cow::Borrowed(&entries[..]),
                };
                numbers.extend(entries.iter().map(|&bits| read(bits)));
            }
            let [a, b, mut c] = all;
            let factors = a.chunks(sizes[0]).zip(b.chunks(sizes[1]));
            for ((a, b), c) in factors.zip(c.chunks_mut(sizes[2])) {
                if rows >= BLOCK_ROWS && columns >= BLOCK_COLUMNS {
                    accumulate::<T, BLOCK_ROWS, BLOCK_COLUMNS>(a, b, c, [columns, depth], fused);
                } else {
                    accumulate::<T, 1, 1>(a, b, c, [columns, depth], fused);
                }
            }
            Row::from_fn(c.len(), |lane| write(c[lane])).settled()
        },
    )
}

/// `c += a * b`, in blocks of `R * C` sums.
#[inline(always)]
fn accumulate<T: Copy, const R: usize, const C: usize>(
    a: &[T],
    b: &[T],
    c: &mut [T],
    [columns, depth]: [usize; 2],
    fused: impl Fn(T, T, T) -> T,
) {
    for (a, c) in a.chunks_exact(R * depth).zip(c.chunks_exact_mut(R * columns)) {
        for first in (0..columns).step_by(C) {
            let mut sums = [[c[0]; C]; R];
            for (row, sums) in sums.iter_mut().enumerate() {
                sums.copy_from_slice(&c[row * columns + first..][..C]);
            }
            for (k, b) in b.chunks_exact(columns).enumerate() {
                let b = &b[first..][..C];
                for (row, sums) in sums.iter_mut().enumerate() {
                    let x = a[row * depth + k];
                    for (sum, &y) in sums.iter_mut().zip(b) {
                        *sum = fused(x, y, *sum);
                    }
                }
            }
            for (row, sums) in sums.iter().enumerate() {
                c[row * columns + first..][..C].copy_from_slice(sums);
            }
        }
    }
}

/// [`kp_ir::eval::cast`] from `F16` to `F32`, with no branch, so that a lane loop can be vectorised.
#[inline(always)]
pub fn widen_half(half: u64) -> u64 {
    const SCALE: f32 = f32::from_bits((254 - 15) << 23);
    let (sign, size) = ((half as u32 & 0x8000) << 16, (half as u32 & 0x7fff) << 13);
    let special = size | 0x7f80_0000 | if size > 0x7c00 << 13 { 1 << 22 } else { 0 };
    let finite = (f32::from_bits(size) * SCALE).to_bits();
    u64::from(sign | if size >= 0x7c00 << 13 { special } else { finite })
}

/// Likewise from `F32` to the nearest `F16`.
#[inline(always)]
pub fn narrow_to_half(single: u64) -> u64 {
    // A sum with this has the last bit of a subnormal half as its own last bit.
    const ONE_HALF: f32 = 0.5;
    let (sign, size) = (single as u32 >> 16 & 0x8000, single as u32 & 0x7fff_ffff);
    let subnormal = (f32::from_bits(size) + ONE_HALF).to_bits().wrapping_sub(ONE_HALF.to_bits());
    let normal = size.wrapping_sub(112 << 23).wrapping_add(0xfff + (size >> 13 & 1)) >> 13;
    let finite = if size < 113 << 23 { subnormal } else { normal.min(0x7c00) };
    u64::from(sign | if size > 0x7f80_0000 { 0x7e00 | size >> 13 & 0x3ff } else { finite })
}

#[cfg(test)]
mod tests {
    use kp_ir::{BinaryOp, Cast, Rounding, eval};

    use super::*;
    use crate::value::Cause;

    fn floats(count: u32, value: impl Fn(usize) -> f32) -> Column {
        Row::from_fn(count as usize, |lane| value(lane).to_bits().into()).into()
    }

    #[test]
    fn halves_convert_as_the_ir_defines() {
        let cast = Cast::FloatToFloat(Rounding::NearestEven);
        for half in 0..=u64::from(u16::MAX) {
            let single = widen_half(half);
            assert_eq!(single, eval::cast(cast, Type::F16, Type::F32, half), "{half:#x}");
            for near in [0, 1, 0xfff, 0x1000, 0x1001].map(|more| single + more) {
                for near in [near, near ^ 1 << 27, near ^ 1 << 23] {
                    let wanted = eval::cast(cast, Type::F32, Type::F16, near);
                    assert_eq!(narrow_to_half(near), wanted, "{near:#x}");
                }
            }
        }
    }

    #[test]
    fn a_product_has_each_sum_and_the_taint_of_its_row() {
        for (rows, columns) in [(8, 32), (2, 8)] {
            let product = Product { batch: 2, rows, columns, depth: 4 };
            let mut a = floats(2 * rows * 4, |lane| lane as f32);
            let b = floats(2 * 4 * columns, |lane| (lane % 7) as f32);
            let flags = Row::from_fn(2 * rows as usize * 4, |lane| u64::from(lane == 5));
            a.spoil(&flags, 1, Cause::Excused);
            let result = dot([&a, &b, &Column::same(1f32.to_bits().into())], Type::F32, product);
            let (rows, columns) = (rows as usize, columns as usize);
            for lane in 0..2 * rows * columns {
                let (row, column) = (lane / columns, lane % columns);
                let term = |k| (row * 4 + k) * (((row / rows * 4 + k) * columns + column) % 7);
                let sum = 1 + (0..4).map(term).sum::<usize>();
                assert_eq!(result.bits.get(lane) as u32, (sum as f32).to_bits());
                assert_eq!(result.taint.get(lane) != 0, row == 1);
            }
        }
    }

    #[test]
    fn reductions_and_scans_follow_their_axis() {
        let (lines, add) =
            (Lines { outer: 2, length: 2, inner: 2 }, Combiner::Binary(BinaryOp::Add));
        let tile = Column::from(Row::from_fn(8, |lane| 1 << lane));
        assert_eq!(reduce(&tile, Type::I32, lines, add).bits.entries(), [5, 10, 80, 160]);
        let scanned = |from_end| scan(&tile, Type::I32, lines, add, from_end).bits;
        assert_eq!(scanned(false).entries(), [1, 2, 5, 10, 16, 32, 80, 160]);
        assert_eq!(scanned(true).entries(), [5, 10, 4, 8, 80, 160, 64, 128]);
    }
}
