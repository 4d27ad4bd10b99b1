//! Tensor copies (TMA): the box of a tensor map, with its edges and its swizzle ("Tensors: Tiled Mode").

use kp_ir::{AXIS_OPERANDS, Completion, TensorFormat, TensorUpdate, Value, swizzled};
use kp_report::Undetermined;

use super::bulk::{BULK_ALIGNMENT, Transfer};
use crate::execute::access::{Request, Target};
use crate::execute::{Executor, Flow};
use crate::race::{Agent, Kind};
use crate::value::{Row, pointer};

/// A tile starts at a multiple of this in shared memory.
const TILE_ALIGNMENT: u64 = 128;
/// No tile is larger than shared memory.
const MAX_TILE_BYTES: i64 = 1 << 18;
/// What a device reads outside a tensor that is filled with NaN, in every 16 bits.
const NAN_FILL: u64 = 0x7ff7_7ff7_7ff7_7ff7;

#[derive(Clone, Copy)]
struct Axis {
    first: i64,
    extent: i64,
    stride: i64,
    /// The elements that the box takes, and how far apart they are.
    count: i64,
    step: i64,
}

/// For each element of the box in the tile's order, its bytes from the tensor's start, if it is inside.
fn elements(axes: &[Axis]) -> Vec<Option<i64>> {
    axes.iter().rev().fold(vec![Some(0)], |outer, axis| {
        let along = |start: Option<i64>| {
            (0..axis.count).map(move |index| {
                let at = axis.first + index * axis.step;
                (0..axis.extent)
                    .contains(&at)
                    .then_some(start?.saturating_add(at.saturating_mul(axis.stride)))
            })
        };
        outer.into_iter().flat_map(along).collect()
    })
}

impl Executor<'_> {
    pub(super) fn tensor_copy(
        &mut self,
        operands: &[Value],
        completion: Completion,
        rank: u8,
        update: Option<TensorUpdate>,
    ) -> Flow {
        let (tile, start) = (self.one_pointer(operands[0])?, self.one_pointer(operands[1])?);
        let (given, rest) = operands[3..].split_at(AXIS_OPERANDS * usize::from(rank));
        let format = TensorFormat::of(self.one_number(operands[2])?).filter(|it| it.rank == rank);
        let unmodelled = self.undetermined(Undetermined::UnmodelledLayout);
        let mut axes = self.axes(given)?;
        let update = update.map(|it| format?.update(it));
        let size = format.map_or(1, TensorFormat::element_bytes) as i64;
        let bytes = axes.iter().fold(size, |all, axis| all.saturating_mul(axis.count));
        let is_modelled = (1..=MAX_TILE_BYTES).contains(&bytes) && update != Some(None);
        let Some(format) = format.filter(|_| is_modelled) else { return Err(unmodelled) };
        self.require_multiple(
            pointer::offset(tile) as u64,
            TILE_ALIGNMENT,
            "the address of a tile",
        )?;
        // A swizzled row takes the swizzle's whole width.
        let row = axes[0].count * size;
        let pitch = if format.swizzle == 0 { row } else { row.max(16 << format.swizzle) };
        let unit = match axes[0] {
            Axis { first, extent, count, step: 1, .. }
                if update.is_none() && ((first | extent | count) * size) % 8 == 0 =>
            {
                let [first, extent, count] = [first, extent, count].map(|it| it * size / 8);
                axes[0] = Axis { first, extent, stride: 8, count, step: 1 };
                8
            }
            _ => size,
        };
        let address = self.launch.shared_memory.address(tile);
        let in_tile = |index: i64| {
            let skip = index / axes[0].count * pitch + index % axes[0].count * unit;
            swizzled(address + skip as u64, format.swizzle) as i64 - address as i64
        };
        let mut moves = Vec::from_iter(elements(&axes).into_iter().zip((0..).map(in_tile)));
        let fills_tile = completion == Completion::Barrier;
        if self.launch.is_sample() && !fills_tile {
            self.read_whole_tile(tile, &moves, unit)?;
        }
        moves.retain(|it| fills_tile || it.0.is_some());
        let kinds = if fills_tile { [Kind::Read, Kind::Write] } else { [Kind::Write, Kind::Read] };
        if !(self.reaches(start, moves.iter().filter_map(|it| it.0), kinds[0], unit)?
            & self.reaches(tile, moves.iter().map(|it| it.1), kinds[1], unit)?)
        {
            moves.clear();
        }
        let (mut from, mut to) = (start, tile);
        if !fills_tile {
            (from, to) = (tile, start);
            moves.iter_mut().for_each(|it| *it = (Some(it.1), it.0.unwrap_or(0)));
        }
        let fill = if format.fills_nan { NAN_FILL >> (64 - 8 * unit) } else { 0 };
        let transfer =
            Transfer { unit: unit as usize, from, to, moves, fill, update: update.flatten() };
        // The whole box counts, also what lies outside the tensor.
        self.carry_out(&transfer, bytes as u64, completion, rest)
    }

    /// Another cluster may store the parts that lie outside the tensor here.
    fn read_whole_tile(&mut self, tile: u64, moves: &[(Option<i64>, i64)], unit: i64) -> Flow {
        self.reaches(tile, moves.iter().map(|it| it.1), Kind::Read, unit)?;
        let offsets = Row::from_fn(moves.len(), |at| (pointer::offset(tile) + moves[at].1) as u64);
        let (target, lane) =
            (Target::valid(pointer::object(tile), offsets), self.group.active.lanes[0]);
        let past = [self.group.clocks.past_of_all(&[lane])];
        self.observe_agent(&target, Kind::Read, unit as u64, Agent::BulkReads.lane(lane), &past)?;
        let contents = self.fetch(&target, 0, unit as usize);
        self.refuse_unset(&contents)
    }

    fn axes(&mut self, operands: &[Value]) -> Flow<Vec<Axis>> {
        let numbers = operands.iter().map(|&it| self.one_number(it).map(|bits| bits as i64));
        let numbers = numbers.collect::<Flow<Vec<_>>>()?;
        let axis = |it: &[i64]| {
            let step = it[4].max(1);
            Axis {
                first: it[0],
                extent: it[1],
                stride: it[2],
                count: (it[3] + step - 1) / step,
                step,
            }
        };
        Ok(numbers.chunks(AXIS_OPERANDS).map(axis).collect())
    }

    /// Whether the units at these distances from `start` all lie in its object.
    fn reaches(
        &mut self,
        start: u64,
        skips: impl Iterator<Item = i64> + Clone,
        kind: Kind,
        unit: i64,
    ) -> Flow<bool> {
        self.require_multiple(
            pointer::offset(start) as u64,
            BULK_ALIGNMENT,
            "the address of a tensor",
        )?;
        for skip in skips.clone().min().into_iter().chain(skips.max()) {
            if !self.span(pointer::moved(start, skip as u64), Request::new(kind, unit as u64, 1))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
