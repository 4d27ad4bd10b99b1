//! Reductions, scans, histograms and products of matrices.

use kp_build::floats::{narrow, widen};
use kp_ir::{BinaryOp, Cast, Combiner, Comparison, Lines, Product, Rounding, TileOp, Type, Value};

use super::arithmetic::{float_operation, integer_operation};
use super::shapes::axis_of;
use super::{Lowered, Lowering, Tile, count, wrong_operands};
use crate::syntax::{Element, Operation, Region};

/// The combiner that a region amounts to, if the IR has it.
fn simple_combiner(body: &Region, element: &Element) -> Option<Combiner> {
    use BinaryOp::{Add, And, FAdd, FMul, Mul, Or, SMax, SMin, UMax, UMin, Xor};
    let [block] = &body[..] else { return None };
    let ([op, end], &[a, b]) = (&block.operations[..], &block.params[..]) else { return None };
    (end.operands == op.results && (op.operands == [a, b] || op.operands == [b, a]))
        .then_some(())?;
    let operation = match (op.name, element) {
        ("arith.maxnumf", Element::Float(_)) => return Some(Combiner::FMax),
        ("arith.minnumf", Element::Float(_)) => return Some(Combiner::FMin),
        (name, Element::Float(_)) => float_operation(name)?,
        (name, Element::Integer(_)) => integer_operation(name)?,
        (_, Element::Pointer(_) | Element::Other(_)) => return None,
    };
    let is_in_any_order = [Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FMul];
    is_in_any_order.contains(&operation).then_some(Combiner::Binary(operation))
}

impl Lowering<'_, '_> {
    /// The tile in a type that the IR computes in.
    fn widened(&mut self, tile: &Tile) -> Value {
        let Element::Float(format) = tile.ty.element else { return tile.value };
        if tile.ty.element.bytes() < 4 {
            self.compute(&tile.ty.shape);
        }
        widen(&mut self.b, tile.value, format)
    }

    /// Runs `op`, and takes its result back to `element`.
    fn combined(
        &mut self,
        op: TileOp,
        operands: &[Value],
        shape: &[u32],
        element: &Element,
    ) -> Tile {
        self.compute(shape);
        let wide = self.on_tiles(op, operands, &[self.b.type_of(operands[0])])[0];
        let value = match *element {
            Element::Float(format) => narrow(&mut self.b, wide, format, Rounding::NearestEven),
            Element::Integer(_) | Element::Pointer(_) | Element::Other(_) => wide,
        };
        Tile::new(value, shape, element.clone())
    }

    pub(super) fn along_axis(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let ([first, others @ ..], [body]) = (operands, &op.regions[..]) else {
            return Err(wrong_operands(op));
        };
        let shape = &first.ty.shape;
        let axis = axis_of(op, shape).filter(|_| others.iter().all(|it| it.ty.shape == *shape));
        let axis = axis.ok_or_else(|| wrong_operands(op))?;
        let (lines, from_end) =
            (Lines::along(shape, axis), op.attribute("reverse") == Some("true"));
        let reduced = [&shape[..axis], &shape[axis + 1..]].concat();
        let combiner = simple_combiner(body, &first.ty.element).filter(|_| others.is_empty());
        let (whole, shape) = match (combiner, op.name) {
            (Some(combiner), "tt.reduce") => (TileOp::Reduce(lines, combiner), &reduced),
            (Some(combiner), _) => (TileOp::Scan { lines, combiner, from_end }, shape),
            (None, "tt.reduce") => {
                let tiles = self.reduce_in_steps(op, operands.to_vec(), axis)?;
                return Ok(tiles.iter().map(|it| it.shaped(&reduced)).collect());
            }
            (None, _) => return self.scan_in_steps(op, operands.to_vec(), lines, from_end),
        };
        let wide = self.widened(first);
        Ok(vec![self.combined(whole, &[wide], shape, &first.ty.element)])
    }

    /// The two results that a step gives for each of `tiles`: all the first, and then all the second.
    fn step(&mut self, step: TileOp, tiles: &[Tile], shape: &[u32]) -> Vec<Tile> {
        self.compute(shape);
        let twice = || tiles.iter().chain(tiles).map(|it| it.ty.element.clone());
        let types = Vec::from_iter(twice().map(|it| it.held_as()));
        let values = self.on_tiles(step, &Vec::from_iter(tiles.iter().map(|it| it.value)), &types);
        values.into_iter().zip(twice()).map(|(value, it)| Tile::new(value, shape, it)).collect()
    }

    /// Applies the operation's own function to `pairs`, which are its left operands and then its right.
    fn combine_pairs(&mut self, op: &Operation, pairs: Vec<Tile>) -> Lowered {
        let left = Vec::from_iter(pairs[..pairs.len() / 2].iter().map(|it| it.ty.clone()));
        let results = self.for_each_lane(op, &op.regions[0], pairs, &left[0].shape)?;
        results
            .iter()
            .map(|it| &it.ty)
            .eq(&left)
            .then_some(results)
            .ok_or_else(|| wrong_operands(op))
    }

    fn reduce_in_steps(&mut self, op: &Operation, mut tiles: Vec<Tile>, axis: usize) -> Lowered {
        let mut shape = tiles[0].ty.shape.clone();
        while shape[axis] > 1 {
            let halve = TileOp::Halve(Lines::along(&shape, axis));
            shape[axis] /= 2;
            let pairs = self.step(halve, &tiles, &shape);
            tiles = self.combine_pairs(op, pairs)?;
        }
        Ok(tiles)
    }

    /// After the step of some distance, each lane has combined twice that many.
    fn scan_in_steps(
        &mut self,
        op: &Operation,
        mut tiles: Vec<Tile>,
        lines: Lines,
        from_end: bool,
    ) -> Lowered {
        let shape = tiles[0].ty.shape.clone();
        for distance in (0..lines.length.ilog2()).map(|bits| 1 << bits) {
            let both = self.step(TileOp::Shift { lines, distance, from_end }, &tiles, &shape);
            let (own, earlier) = both.split_at(tiles.len());
            let joined = self.combine_pairs(op, [earlier, own].concat())?;
            let mut place = self.place(&shape, lines.length, lines.inner);
            if from_end {
                place = self.b.binary_from(BinaryOp::Sub, u64::from(lines.length - 1), place);
            }
            let is_done = self.b.compare(Comparison::ULt, place, u64::from(distance));
            let each = own.iter().zip(joined);
            tiles = each
                .map(|(own, new)| own.like(self.b.select(is_done, own.value, new.value)))
                .collect();
        }
        Ok(tiles)
    }

    /// Compares each lane with each bin.
    pub(super) fn histogram(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let shape = self.result_type(op)?.shape;
        let ([values, mask @ ..], &[bins]) = (operands, &shape[..]) else {
            return Err(wrong_operands(op));
        };
        let is_mask = |it: &Tile| it.ty.element == Element::BOOL && it.ty.shape == values.ty.shape;
        if !matches!(values.ty.element, Element::Integer(_)) || !mask.iter().all(is_mask) {
            return Err(wrong_operands(op));
        }
        let lanes = count(&values.ty.shape);
        let (pairs, axes) = ([bins, lanes], [(bins, 0), (lanes, 1)]);
        self.check_shape(op, &pairs)?;
        let (values, bin) = (self.strided(values, &pairs, &axes), self.place(&pairs, bins, lanes));
        let [value, bin] = [values.value, bin].map(|it| self.b.resize(it, Type::I64, false));
        let mut is_in = self.b.compare(Comparison::Eq, value, bin);
        for mask in mask {
            let counts = self.strided(mask, &pairs, &axes).value;
            is_in = self.b.binary(BinaryOp::And, is_in, counts);
        }
        let ones = self.b.resize(is_in, Type::I32, false);
        let sum = TileOp::Reduce(Lines::along(&pairs, 1), Combiner::Binary(BinaryOp::Add));
        Ok(vec![self.combined(sum, &[ones], &shape, &Element::INT)])
    }

    /// Factors keep their full precision, where a device may first round them to TF32.
    pub(super) fn dot(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let [a, b, c] = operands else { return Err(wrong_operands(op)) };
        let matrices = |tile: &Tile| match tile.ty.shape[..] {
            [ref batch @ .., rows, columns] => [count(batch), rows, columns],
            _ => [0; 3],
        };
        let ([batch, rows, depth], [_, _, columns]) = (matrices(a), matrices(b));
        let is_float = |it: &Tile| matches!(it.ty.element, Element::Float(_));
        let is_integer =
            |it: &Tile| matches!(it.ty.element, Element::Integer(ty) if ty.bits() <= 32);
        if batch == 0
            || [matrices(b), matrices(c)] != [[batch, depth, columns], [batch, rows, columns]]
            || !(operands.iter().all(is_float)
                || operands.iter().all(is_integer) && c.ty.element == Element::INT)
        {
            return Err(wrong_operands(op));
        }
        let sums = self.widened(c);
        let ty = self.b.type_of(sums);
        let [a, b] = [a, b].map(|factor| {
            let wide = self.widened(factor);
            if self.b.type_of(wide) != ty {
                self.compute(&factor.ty.shape);
            }
            match ty.is_float() {
                true => self.b.cast(Cast::FloatToFloat(Rounding::NearestEven), wide, ty),
                false => self.b.resize(wide, ty, true),
            }
        });
        let product = TileOp::Dot(Product { batch, rows, columns, depth });
        Ok(vec![self.combined(product, &[a, b, sums], &c.ty.shape, &c.ty.element)])
    }
}
