//! What travels along an edge of the control-flow graph, and how edges join.

use super::copy::cp_async::Pipeline;
use super::copy::group::PendingCopy;
use super::marks::Marks;
use super::memory::{Contents, Memory};
use super::object::ObjectId;
use super::phase::{Phase, Point};
use super::word::Val;
use crate::term::{Cond, Map, Rewriter};

/// What a barrier can order; an index into [`State::phases`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ordered {
    Local,
    Global,
    Image,
    /// The same three for the threads of a warp, by `__syncwarp` or `sub_group_barrier`.
    WarpLocal,
    WarpGlobal,
    WarpImage,
    /// Different groups, by a grid barrier.
    Launch,
}

pub(super) const PHASES: usize = Ordered::ALL.len();

impl Ordered {
    pub const ALL: [Self; 7] = [
        Self::Local,
        Self::Global,
        Self::Image,
        Self::WarpLocal,
        Self::WarpGlobal,
        Self::WarpImage,
        Self::Launch,
    ];

    /// The same memory, among the threads of a warp.
    pub fn in_warp(self) -> Self {
        match self {
            Self::Local | Self::WarpLocal => Self::WarpLocal,
            Self::Global | Self::WarpGlobal | Self::Launch => Self::WarpGlobal,
            Self::Image | Self::WarpImage => Self::WarpImage,
        }
    }
}

/// The branches taken so far, outermost first.
#[derive(Clone)]
pub(super) struct Path {
    pub steps: Vec<Cond>,
    pub cond: Cond,
}

impl Path {
    pub fn of(steps: impl IntoIterator<Item = Cond>) -> Self {
        let steps: Vec<Cond> = steps.into_iter().filter(|&step| step != Cond::TRUE).collect();
        Self { cond: Cond::all(steps.iter().copied()), steps }
    }

    pub fn and(&self, step: Cond) -> Self {
        Self::of(self.steps.iter().copied().chain([step]))
    }

    /// The steps after the first `shared`.
    pub fn since(&self, shared: usize) -> Cond {
        Cond::all(self.steps[shared..].iter().copied())
    }
}

#[derive(Clone)]
pub(super) struct State {
    pub path: Path,
    pub phases: [Phase; PHASES],
    /// An object that is not here has the contents that it had at the launch.
    pub memory: Map<ObjectId, Contents>,
    pub pending_copies: Vec<PendingCopy>,
    pub pipeline: Pipeline,
    pub marks: Marks,
}

/// A thread on its way into a block, or out of a function.
#[derive(Clone)]
pub(super) struct Arrival {
    pub state: State,
    pub values: Vec<Val>,
}

impl Arrival {
    pub fn rewrite(&mut self, rewriter: &mut Rewriter) {
        self.state.rewrite(rewriter);
        self.values.iter_mut().for_each(|value| *value = value.rewrite(rewriter));
    }

    /// At a loop's header, the pipeline follows the loop's own variables.
    pub fn at_header(mut self) -> Self {
        self.values.extend(self.state.pipeline.values());
        self
    }
}

impl State {
    pub fn new(pipeline: Pipeline) -> Self {
        Self {
            path: Path::of([]),
            phases: std::array::from_fn(|_| Phase::at(Point::Start, &[])),
            memory: Map::default(),
            pending_copies: Vec::new(),
            pipeline,
            marks: Marks::default(),
        }
    }

    pub fn rewrite(&mut self, rewriter: &mut Rewriter) {
        self.path = Path::of(self.path.steps.iter().map(|&step| rewriter.cond(step)));
        self.phases.iter_mut().for_each(|phase| *phase = phase.rewrite(rewriter));
        self.pipeline.rewrite(rewriter);
        self.marks.rewrite(rewriter);
        self.memory.values_mut().for_each(|contents| *contents = contents.rewrite(rewriter));
    }
}

/// How many steps the paths have in common, and for each a condition that tells it from the others.
pub(super) fn distinguish(paths: &[&Path]) -> (usize, Vec<Cond>) {
    let agree = |index: &usize| {
        paths.iter().all(|path| path.steps.get(*index) == paths[0].steps.get(*index))
    };
    let shared = (0..paths.first().map_or(0, |path| path.steps.len())).take_while(agree).count();
    (shared, paths.iter().map(|path| path.since(shared)).collect())
}

/// The disjunction of some sequences of steps, with the two sides of a branch joined again.
pub(super) fn cover(mut tails: Vec<&[Cond]>) -> Cond {
    if tails.iter().any(|tail| tail.is_empty()) {
        return Cond::TRUE;
    }
    tails.sort_unstable();
    let branches = tails.chunk_by(|a, b| a[0] == b[0]);
    let branches: Vec<_> = branches
        .map(|same| (same[0][0], cover(same.iter().map(|tail| &tail[1..]).collect())))
        .collect();
    match branches[..] {
        [(cond, a), (other, b)] if other == !cond => Cond::ite(cond, a, b),
        _ => Cond::any(branches.into_iter().map(|(cond, rest)| cond & rest)),
    }
}

impl Arrival {
    /// The arrivals come by different paths, so the condition of at most one holds.
    pub(super) fn join(mut arrivals: Vec<Self>, memory: &mut Memory<'_, '_>) -> Option<Self> {
        if arrivals.len() < 2 {
            return arrivals.pop();
        }
        let states: Vec<&State> = arrivals.iter().map(|arrival| &arrival.state).collect();
        let (shared, conds) =
            distinguish(&states.iter().map(|state| &state.path).collect::<Vec<_>>());
        let any = cover(states.iter().map(|state| &state.path.steps[shared..]).collect());
        let phases = std::array::from_fn(|index| {
            let phases = states.iter().map(|state| &state.phases[index]);
            if phases.clone().all(|phase| *phase == states[0].phases[index]) {
                states[0].phases[index].clone()
            } else {
                Phase::one_of(conds.iter().copied().zip(phases))
            }
        });
        let mut pending_copies: Vec<_> =
            states.iter().flat_map(|state| state.pending_copies.clone()).collect();
        pending_copies.sort_by_key(PendingCopy::key);
        pending_copies.dedup_by_key(|copy| copy.key());
        let marks: Vec<_> = conds.iter().copied().zip(states.iter().map(|it| &it.marks)).collect();
        let state = State {
            path: Path::of(states[0].path.steps[..shared].iter().copied().chain([any])),
            phases,
            memory: memory.join(&conds, &states),
            pending_copies,
            marks: Marks::join(&marks),
            pipeline: Pipeline::join(
                &conds
                    .iter()
                    .zip(&states)
                    .map(|(&cond, state)| (cond, &state.pipeline))
                    .collect::<Vec<_>>(),
            ),
        };
        let values = (0..arrivals[0].values.len()).filter_map(|index| {
            Val::first_of(
                conds.iter().zip(&arrivals).map(|(&cond, arrival)| (cond, arrival.values[index])),
            )
        });
        Some(Self { state, values: values.collect() })
    }
}
