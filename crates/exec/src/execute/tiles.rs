//! The instructions on tiles.
//!
//! While a group computes tiles of `n` lanes, it is a group of just its first `n` threads. So a
//! register holds as many entries as its tile has lanes, and a small tile costs little.

use kp_ir::{TileOp, Type, Value};
use kp_report::{Defect, ValueUse};

use super::{Executor, Flow};
use crate::value::{Cause, Row, pointer, tile};

impl Executor<'_> {
    pub(super) fn tile(&mut self, op: &TileOp, operands: &[Value], results: &[Value]) -> Flow {
        let group = &self.group;
        let operand = |index: usize| group.whole(operands[index]);
        let each = || (0..operands.len()).map(operand);
        let ty = operands.first().map_or(Type::I32, |&first| group.type_of(first));
        let mut columns = match *op {
            TileOp::Lanes(ref shape) => return self.narrow(shape.iter().product(), results),
            TileOp::Tensor => return Ok(()),
            TileOp::CheckCell { element_bytes } => return self.check_cell(element_bytes, operands),
            TileOp::Rearrange(ref how) => vec![tile::rearrange(&operand(0), how)],
            TileOp::Gather => {
                let lanes = operand(1);
                let source = |lane| lanes.bits.get(lane) as usize;
                let mut column = tile::gather(&operand(0), group.width, source);
                if !lanes.is_clean() {
                    column.spoil(&lanes.taint, ty.mask(), lanes.cause);
                }
                vec![column]
            }
            TileOp::Reduce(lines, combiner) => vec![tile::reduce(&operand(0), ty, lines, combiner)],
            TileOp::Scan { lines, combiner, from_end } => {
                vec![tile::scan(&operand(0), ty, lines, combiner, from_end)]
            }
            TileOp::Halve(lines) => {
                let half = |first| each().map(move |it| tile::rearrange(&it, &lines.half(first)));
                half(0).chain(half(1)).collect()
            }
            TileOp::Shift { lines, distance, from_end } => {
                let shifted = each().map(|it| tile::shift(&it, lines, distance, from_end));
                each().map(|it| it.into_owned()).chain(shifted).collect()
            }
            TileOp::Dot(product) => {
                vec![tile::dot([&operand(0), &operand(1), &operand(2)], ty, product)]
            }
        };
        // The order in which a device rounds is its own choice.
        let rounds = matches!(op, TileOp::Reduce(..) | TileOp::Scan { .. } | TileOp::Dot(_));
        if self.launch.is_proof() && rounds && ty.is_float() {
            columns[0].spoil(&Row::Same(1), ty.mask(), Cause::Unknown);
        }
        results.iter().zip(columns).for_each(|(&result, column)| self.group.write(result, column));
        Ok(())
    }

    fn narrow(&mut self, lanes: u32, results: &[Value]) -> Flow {
        // Paths that wait have masks of the present width.
        if !self.group.ready.is_empty() {
            return Err(self.undetermined(kp_report::Undetermined::OpenMeeting));
        }
        let numbers = self.group.narrow(lanes as usize);
        self.group.write(results[0], numbers.into());
        self.group.write_scalar(results[1], 1);
        Ok(())
    }

    fn check_cell(&mut self, element_bytes: u32, operands: &[Value]) -> Flow {
        if !self.launch.checks(Defect::Bounds) {
            return Ok(());
        }
        let addresses = self.group.read(operands[0]);
        let mut numbers = Vec::new();
        for &operand in &operands[1..] {
            let number = self.group.read(operand);
            self.require(&number, ValueUse::Address)?;
            numbers.push(number.bits.get(0));
        }
        let (start, levels) = (numbers[0], numbers[1..].as_chunks::<2>().0);
        let shift = element_bytes.ilog2();
        let element = |address: u64| address.wrapping_sub(start) as i64 >> shift;
        let is_cell = |address: u64| {
            let rest = levels.iter().try_fold(element(address) as u64, |rest, &[size, stride]| {
                let index = if stride == 1 { rest } else { rest.checked_div(stride)? };
                (index < size).then(|| rest - index * stride)
            });
            rest == Some(0)
        };
        let outside = addresses.bits.map(|address| u64::from(!is_cell(address)));
        let (flags, object) = (self.credible(outside, &[&addresses]), pointer::object(start));
        self.report_on(Some(object), Defect::Bounds, &flags, |executor, index| {
            let tensor = executor.names.tensor_at(operands[1]);
            let reached = tensor.element_name(element(addresses.bits.get(index)));
            (
                format!("access outside the cells of {}", tensor.describe()),
                format!("accesses {reached}"),
            )
        })?;
        // The access itself reports an uninitialised address.
        if addresses.cause.is_unset() {
            Ok(())
        } else {
            self.require(&addresses, ValueUse::Address)
        }
    }
}
