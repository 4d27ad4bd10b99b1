//! Completes a model to a launch.

use std::collections::BTreeMap;

use kp_ir::{Space, eval};
use kp_launch::{Cell, Fill, Garbage, Memory, ParamId, Witness};

use super::Witnesses;
use crate::summary::Summary;
use crate::term::{Level, Model, Rewriter, Role, Term, Uses};

/// What a witness holds where its model does not say.
#[derive(Clone, Copy)]
pub(super) struct Filling {
    fill: Fill,
    /// Keep the model's cells even where they are zero, which is its default.
    keep_zeros: bool,
}

pub(super) const FILLINGS: [Filling; 7] = [
    Filling { fill: Fill::Zero, keep_zeros: true },
    Filling { fill: Fill::Index, keep_zeros: true },
    Filling { fill: Fill::Random { seed: 1, below: 251 }, keep_zeros: false },
    Filling { fill: Fill::Constant(1), keep_zeros: false },
    Filling { fill: Fill::Random { seed: 2, below: 3 }, keep_zeros: false },
    Filling { fill: Fill::Index, keep_zeros: false },
    Filling { fill: Fill::Random { seed: 3, below: 1 << 16 }, keep_zeros: false },
];

impl Witnesses<'_> {
    pub(super) fn witness(
        &self,
        summary: &Summary,
        model: &mut Model,
        spans_groups: bool,
        filling: Filling,
    ) -> Witness {
        let (inputs, is_plain) = (&summary.inputs, filling.fill == Fill::Zero);
        let mut mirror =
            Rewriter::mirror(if spans_groups { Level::Group } else { Level::Thread }, false);
        let mut triple = |term: &mut dyn FnMut(usize) -> Term| {
            [0, 1, 2].map(|axis| model.value(term(axis)) as u64)
        };
        let mut groups = vec![
            triple(&mut |axis| inputs.dimensions[axis].group_id),
            triple(&mut |axis| mirror.term(inputs.dimensions[axis].group_id)),
        ];
        groups.dedup();
        let mut witness = Witness {
            local_size: triple(&mut |axis| inputs.dimensions[axis].local_size),
            global_size: triple(&mut |axis| inputs.dimensions[axis].global_size),
            global_offset: triple(&mut |axis| inputs.dimensions[axis].offset),
            texel: if is_plain { 0 } else { 15 },
            uninitialized: if is_plain { Garbage::Zero } else { Garbage::Varying },
            buffers_start_near: self.aims_before_start(summary),
            ..Witness::default()
        };
        let partners =
            [inputs.linear_id(), mirror.term(inputs.linear_id())].map(|id| model.value(id) as u64);
        let speaks_of_pairs =
            summary.claims.iter().any(|claim| claim.holds.uses().any(Uses::MIRRORED));
        witness.partners = (speaks_of_pairs && groups.len() == 1 && partners[0] != partners[1])
            .then_some(partners);
        witness.groups = groups;
        let function = &self.subject.module.functions[self.subject.kernel.function];
        for (param, (term, &value)) in inputs.scalars.iter().zip(function.params()).enumerate() {
            let (Some(term), ty) = (*term, function.type_of(value)) else { continue };
            let mut bits = model.value(term) as u64 & ty.mask();
            // A model knows floats only as bits, and leaves them zero or tiny.
            if ty.is_float()
                && !filling.keep_zeros
                && term.as_constant().is_none()
                && bits < 1 << 10
            {
                bits = eval::float_bits(ty, 1.5);
            }
            witness.arguments.insert(ParamId(param), bits);
        }
        let mut memory: BTreeMap<usize, Memory> = BTreeMap::new();
        if !is_plain {
            let fill = |object: usize| match filling.fill {
                Fill::Random { seed, below } => {
                    Fill::Random { seed: seed + ((object as u64) << 40), below }
                }
                fill => fill,
            };
            memory.extend(
                summary
                    .arbitrary_objects()
                    .map(|object| (object.0, Memory { fill: fill(object.0), cells: Vec::new() })),
            );
        }
        // What a cell must hold later is a good guess at what it holds at first.
        let mut points: Vec<_> = model.points().collect();
        points.sort_by_key(|(point, _)| {
            (!matches!(point.0.role(), Role::Contents { is_initial: true, .. }), point.0, &point.2)
        });
        let arbitrary: Vec<usize> = summary.arbitrary_objects().map(|object| object.0).collect();
        for ((symbol, mirrored, args), value) in points {
            let Role::Contents { object, size, is_initial } = symbol.role() else { continue };
            let is_garbage = is_initial && summary.objects[object].space == Space::Local;
            if !(is_garbage || arbitrary.contains(&object)) || (!is_initial && value == 0) {
                continue;
            }
            let is_float = summary.objects[object].scalar.ty.is_float();
            let is_needed =
                if filling.keep_zeros { !is_plain || value != 0 } else { value != 0 && !is_float };
            if let Some(offset) = i64::try_from(args[0]).ok().filter(|_| is_needed && !mirrored) {
                let bits = value as u64 & u64::MAX >> (64 - 8 * size);
                let cells = &mut memory.entry(object).or_default().cells;
                if cells.iter().all(|cell| cell.offset != offset) {
                    cells.push(Cell { offset, size, bits });
                }
            }
        }
        memory
            .values_mut()
            .for_each(|memory| memory.cells.sort_by_key(|cell| (cell.offset, cell.size)));
        witness.memory = memory
            .into_iter()
            .filter_map(|(object, memory)| Some((summary.objects[object].storage?, memory)))
            .collect();
        witness
    }
}
