//! Operations that make a tile of the lanes of others.

use itertools::Itertools;
use kp_ir::{BinaryOp, Comparison, Lines, Op, Rearrangement, TileOp, Type};

use super::{Lowered, Lowering, Tile, count, wrong_operands};
use crate::syntax::{Element, Operation};

/// The lanes from one place of each axis to the next.
fn steps(shape: &[u32]) -> Vec<u32> {
    (0..shape.len()).map(|axis| count(&shape[axis + 1..])).collect()
}

/// The operation's `axis`, if a tile of this shape has it.
pub fn axis_of(op: &Operation, shape: &[u32]) -> Option<usize> {
    op.attribute("axis")?.parse().ok().filter(|&axis| axis < shape.len())
}

impl Lowering<'_, '_> {
    pub(super) fn rearranged(&mut self, tile: &Tile, shape: &[u32], how: Rearrangement) -> Tile {
        if tile.is_uniform {
            return tile.shaped(shape);
        }
        self.compute(shape);
        let ty = tile.ty.element.held_as();
        let value = self.on_tiles(TileOp::Rearrange(how), &[tile.value], &[ty])[0];
        Tile::new(value, shape, tile.ty.element.clone())
    }

    /// `axes` are those of the [`Rearrangement`].
    pub(super) fn strided(&mut self, tile: &Tile, shape: &[u32], axes: &[(u32, u32)]) -> Tile {
        self.rearranged(tile, shape, Rearrangement { start: 0, axes: axes.to_vec() })
    }

    /// Each lane's place along an axis of this length, whose places are `step` lanes apart.
    pub(super) fn place(&mut self, shape: &[u32], length: u32, step: u32) -> kp_ir::Value {
        let lane = self.compute(shape).lane;
        let outer = self.b.binary(BinaryOp::UDiv, lane, u64::from(step));
        self.b.binary(BinaryOp::URem, outer, u64::from(length))
    }

    pub(super) fn reshaping(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let shape = self.result_type(op)?.shape;
        let results = match (op.name, operands) {
            ("tt.make_range", []) => self.range(op, &shape),
            ("tt.unsplat", [tile]) => (count(&tile.ty.shape) == 1).then(|| vec![tile.shaped(&[])]),
            ("tt.splat", [tile]) => tile.ty.shape.is_empty().then(|| vec![tile.shaped(&shape)]),
            ("tt.expand_dims" | "tt.reshape", [tile]) => {
                (count(&tile.ty.shape) == count(&shape)).then(|| vec![tile.shaped(&shape)])
            }
            ("tt.broadcast", [tile]) => self.broadcast(tile, &shape),
            ("tt.trans", [tile]) => self.transposed(op, tile, &shape),
            ("tt.cat" | "tt.join", [a, b]) if a.ty == b.ty => self.joined(op, [a, b], &shape),
            ("tt.split", [tile]) if tile.ty.shape == [&shape[..], &[2]].concat() => {
                let pairs = Lines::along(&tile.ty.shape, shape.len());
                Some([0, 1].map(|first| self.rearranged(tile, &shape, pairs.half(first))).into())
            }
            ("tt.gather", [tile, indices]) => self.gathered(op, tile, indices),
            _ => None,
        };
        results.ok_or_else(|| wrong_operands(op))
    }

    fn range(&mut self, op: &Operation, shape: &[u32]) -> Option<Vec<Tile>> {
        let start: i32 = op.attribute("start")?.parse().ok()?;
        let lane = self.compute(shape).lane;
        let value = self.b.binary(BinaryOp::Add, lane, start as u64);
        Some(vec![Tile::new(value, shape, Element::INT)])
    }

    fn broadcast(&mut self, tile: &Tile, shape: &[u32]) -> Option<Vec<Tile>> {
        let from = &tile.ty.shape;
        let axes =
            from.iter().zip(shape).zip(steps(from)).map(|((&own, &length), step)| match own {
                1 => Some((length, 0)),
                _ => (own == length).then_some((length, step)),
            });
        let axes = axes.collect::<Option<Vec<_>>>().filter(|_| from.len() == shape.len())?;
        Some(vec![self.strided(tile, shape, &axes)])
    }

    fn transposed(&mut self, op: &Operation, tile: &Tile, shape: &[u32]) -> Option<Vec<Tile>> {
        let (from, list) = (&tile.ty.shape, op.attribute("order")?.split_once(':')?.1);
        let order = list.trim_end_matches('>').split(',').map(|it| it.trim().parse().ok());
        let order: Vec<usize> = order.collect::<Option<_>>()?;
        order.iter().copied().sorted().eq(0..from.len()).then_some(())?;
        let axes = Vec::from_iter(order.iter().map(|&axis| (from[axis], steps(from)[axis])));
        axes.iter().map(|it| &it.0).eq(shape).then(|| vec![self.strided(tile, shape, &axes)])
    }

    /// `cat` puts one after the other, and `join` lets them take turns.
    fn joined(&mut self, op: &Operation, parts: [&Tile; 2], shape: &[u32]) -> Option<Vec<Tile>> {
        let lanes = Some(count(&parts[0].ty.shape)).filter(|it| 2 * it == count(shape))?;
        let (axes, step) = match op.name {
            "tt.cat" => ([(2, 0), (lanes, 1)], lanes),
            _ => ([(lanes, 1), (2, 0)], 1),
        };
        let [a, b] = parts.map(|it| self.strided(it, shape, &axes));
        let part = self.place(shape, 2, step);
        let is_first = self.b.compare(Comparison::Eq, part, 0);
        Some(vec![a.like(self.b.select(is_first, a.value, b.value))])
    }

    fn gathered(&mut self, op: &Operation, tile: &Tile, indices: &Tile) -> Option<Vec<Tile>> {
        let (from, shape) = (&tile.ty.shape, &indices.ty.shape);
        let axis = axis_of(op, from).filter(|&axis| axis < shape.len())?;
        let (own, wanted) = (Lines::along(from, axis), Lines::along(shape, axis));
        let is_integer = matches!(indices.ty.element, Element::Integer(ty) if ty != Type::I1);
        (is_integer && (own.outer, own.inner) == (wanted.outer, wanted.inner)).then_some(())?;
        let outer = self.place(shape, wanted.outer, wanted.length * wanted.inner);
        let inner = self.place(shape, wanted.inner, 1);
        let index = self.b.resize(indices.value, Type::I64, true);
        let is_inside = self.b.compare(Comparison::ULt, index, u64::from(own.length));
        self.b.effect(Op::Assert(is_inside));
        let index = self.b.resize(index, Type::I32, false);
        let index = self.b.binary(BinaryOp::URem, index, u64::from(own.length));
        let lane = [(index, own.length), (inner, own.inner)].into_iter().fold(
            outer,
            |above, (place, length)| {
                let first = self.b.binary(BinaryOp::Mul, above, u64::from(length));
                self.b.binary(BinaryOp::Add, first, place)
            },
        );
        let value =
            self.on_tiles(TileOp::Gather, &[tile.value, lane], &[tile.ty.element.held_as()])[0];
        Some(vec![Tile::new(value, shape, tile.ty.element.clone())])
    }
}
