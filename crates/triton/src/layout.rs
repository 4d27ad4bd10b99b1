//! Where a launch's tensors lie in memory, and which of the bytes there are their cells.

use kp_ttir::Parameter;

use crate::{Formula, Launch, Operator, Tensor};

/// The bytes from a tensor's first cell to the end of its last, in its storage.
#[derive(Clone, Debug)]
pub struct Span {
    pub start: Formula,
    pub end: Formula,
    /// Index into [`Layout::windows`].
    pub window: usize,
}

/// The bytes of a storage from the first tensor that the launch has in it to the end of the last.
#[derive(Clone, Debug)]
pub struct Window {
    pub storage: u64,
    pub start: Formula,
    pub end: Formula,
    /// The first argument that lies in it.
    pub argument: usize,
}

#[derive(Clone, Debug)]
pub struct Layout {
    /// These two by argument. A tensor with no cells has an empty span.
    pub parameters: Vec<Parameter>,
    pub spans: Vec<Option<Span>>,
    pub windows: Vec<Window>,
    /// The values of the kernel's further parameters, each with whether it only serves to name elements.
    pub extras: Vec<(Formula, bool)>,
    /// The layout was chosen for the example's sizes. It is right wherever these hold.
    pub conditions: Vec<Formula>,
}

/// A tensor's cells, as [`kp_ir::TileOp::CheckCell`] takes them.
struct Cells {
    /// Sizes and strides, outermost first.
    levels: Vec<[Formula; 2]>,
    /// The elements from the first cell to the end of the last.
    span: Formula,
}

impl Cells {
    /// Where dimensions overlap or interleave, all that they span counts as cells.
    fn of(tensor: &Tensor, example: &[i64], conditions: &mut Vec<Formula>) -> Self {
        let mut dimensions = Vec::from_iter(tensor.sizes.iter().zip(&tensor.strides).rev());
        if dimensions.iter().any(|it| it.0.constant() == Some(0)) {
            return Self { levels: Vec::new(), span: 0.into() };
        }
        dimensions.retain(|it| it.0.constant() != Some(1) && it.1.constant() != Some(0));
        dimensions.sort_by_key(|it| (it.1.at(example), it.0.at(example) > 1));
        let (mut levels, mut span) = (vec![[Formula::from(1), 1.into()]], Formula::from(1));
        let mut decide = |condition: Formula| {
            let holds = condition.at(example) != 0;
            conditions.extend((holds && condition.constant().is_none()).then_some(condition));
            holds
        };
        for (size, stride) in dimensions {
            let (last, longer) =
                (levels.len() - 1, span.clone() + (size.clone() - 1) * stride.clone());
            let [count, step] = levels[last].clone();
            if decide(stride.clone().with(Operator::Equal, count.clone() * step)) {
                levels[last][0] = count * size.clone();
            } else if decide(span.with(Operator::AtMost, stride.clone())) {
                levels.push([size.clone(), stride.clone()]);
            } else {
                levels = vec![[longer.clone(), 1.into()]];
            }
            span = if let [[whole, _]] = &levels[..] { whole.clone() } else { longer };
        }
        levels.reverse();
        Self { levels, span }
    }
}

impl Layout {
    /// `example` has a value for each symbol.
    pub fn of(launch: &Launch, example: &[i64]) -> Self {
        let plain = |name: &String| Parameter { name: name.clone(), rank: 0, levels: None };
        let mut parameters = Vec::from_iter(launch.kernel.parameters.iter().map(plain));
        parameters.resize(launch.arguments.len(), plain(&String::new()));
        let (mut spans, mut conditions) = (vec![None; parameters.len()], Vec::new());
        let (mut windows, mut all_levels) = (Vec::<Window>::new(), Vec::new());
        for (argument, tensor) in launch.tensors() {
            let Cells { levels, span } = Cells::of(tensor, example, &mut conditions);
            let (storage, bytes) = (tensor.storage, i64::from(tensor.element_bytes));
            let start = tensor.offset.clone() * bytes;
            let end = start.clone() + span * bytes;
            let window = windows.iter().position(|it| it.storage == storage).unwrap_or_else(|| {
                windows.push(Window { storage, start: start.clone(), end: end.clone(), argument });
                windows.len() - 1
            });
            let whole = &mut windows[window];
            whole.start = whole.start.clone().with(Operator::Min, start.clone());
            whole.end = whole.end.clone().with(Operator::Max, end.clone());
            all_levels.push((levels, Span { start, end, window }));
        }
        let mut extras = Vec::new();
        for ((argument, tensor), (mut levels, span)) in launch.tensors().zip(all_levels) {
            let dimensions = tensor.sizes.iter().zip(&tensor.strides);
            parameters[argument].rank = dimensions.len();
            extras.extend(dimensions.flat_map(|it| [(it.0.clone(), true), (it.1.clone(), true)]));
            let Window { start, end, .. } = &windows[span.window];
            if levels.len() > 1 || (start, end) != (&span.start, &span.end) {
                levels.extend(levels.is_empty().then_some([0.into(), 1.into()]));
                parameters[argument].levels = Some(levels.len());
                extras.extend(levels.into_iter().flatten().map(|it| (it, false)));
            }
            spans[argument] = Some(span);
        }
        Self { parameters, spans, windows, extras, conditions }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_levels_have_every_cell_and_no_other_unless_dimensions_interleave() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut dimensions =
                Vec::from_iter((0..rng.usize(..4)).map(|_| [rng.i64(1..4), rng.i64(0..14)]));
            let reached = |all: &[[i64; 2]]| {
                let step = |cells: BTreeSet<i64>, &[size, stride]: &[i64; 2]| {
                    cells.iter().flat_map(|at| (0..size).map(move |i| at + i * stride)).collect()
                };
                all.iter().fold(BTreeSet::from([0]), step)
            };
            let [sizes, strides] =
                [0, 1].map(|at| dimensions.iter().map(|it| it[at].into()).collect());
            let tensor = Tensor {
                storage: 0,
                offset: 0.into(),
                element_bytes: 4,
                sizes,
                strides,
                is_sized_by_caller: false,
            };
            let Cells { levels, span } = Cells::of(&tensor, &[], &mut Vec::new());
            let levels = Vec::from_iter(levels.iter().map(|it| it.each_ref().map(|it| it.at(&[]))));
            let (cells, found) = (reached(&dimensions), reached(&levels));
            assert_eq!(span.at(&[]), cells.last().unwrap() + 1);
            assert!(found.is_superset(&cells), "{dimensions:?}");
            dimensions.retain(|it| it[0] > 1 && it[1] > 0);
            dimensions.sort_by_key(|it| it[1]);
            let nests = (0..dimensions.len())
                .all(|at| dimensions[at][1] > *reached(&dimensions[..at]).last().unwrap());
            assert!(!nests || found == cells, "{dimensions:?}");
        }
    }
}
