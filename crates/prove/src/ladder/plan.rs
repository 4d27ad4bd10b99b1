//! What the prover tries, and in which order. The rest of the ladder only carries these lists out.
//!
//! A kernel is summarised, and the plan's steps are taken until one settles it. If none does, each
//! refinement that may help gives another summary, which goes through the same steps.

use kp_report::Defect;

use crate::subject::Subject;
use crate::summary::{Strategy, Summary};

pub struct Plan {
    pub seeks: Seeks,
    /// For each summary. The first that completes a proof ends the list.
    pub steps: &'static [Step],
    /// The ways to make further summaries, while there is neither a proof nor a witness.
    pub refinements: &'static [Refinement],
    /// Instructions times threads for one more proof by execution, when all else has failed.
    pub last_execution: Option<u64>,
}

/// What the caller can use, which says when to stop.
#[derive(Clone, Copy)]
pub struct Seeks {
    /// If not, the first witness ends the search.
    pub proof: bool,
    /// If not, the first obligation that has a solution ends it.
    pub witnesses: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Replays the launch that the caller expects to show the defect.
    ReplayExample,
    /// Generates the obligations and gives each to the algebra. Its solutions are replayed.
    Algebra,
    /// Runs one cluster of a pipeline with a few counts of tiles, for what the summary has left out.
    Pipelines,
    /// Replays a few ordinary launches, which owe nothing to a solver.
    OrdinaryLaunches,
    /// Runs a concrete launch with all else unknown.
    Execution,
    /// If what is open divides by arguments of either sign, starts again with [`SIGN_CASE`] for
    /// each combination of signs. Only the first summary takes this step.
    SplitSigns,
    /// Gives more steps to the first few replays that did not end.
    LongReplays,
    /// Gives Z3 what the algebra left undecided. Its solutions are replayed.
    Z3,
    /// As `Z3`, but not where the first advice is to fix the signs of divisors, whatever Z3 says.
    Z3UnlessSignsMatter,
    /// Runs a few groups that signal through flags in each order of their signals.
    GroupOrders,
    /// As that, if the kernel polls a flag. No solver can show that such a wait ends.
    GroupOrdersOfPolls,
    /// Looks for conditions on the inputs that would settle the first open obligation.
    ProposeRemedies,
}

/// A change to the [`Strategy`] of a summary that has left something open.
#[derive(Clone, Copy)]
pub enum Refinement {
    /// Do without race freedom, which the user has not asked for and the kernel may not have.
    AllowRaces,
    /// Know that a reduction by shuffles leaves one value in every lane.
    FollowButterflies,
    /// Let the narrowest tile that synchronises take the place of the warp.
    NarrowTiles,
    /// Take no order from `__syncwarp`, and so do without its lanes all being there.
    IgnoreWarpBarriers,
    /// Leave named barriers for part of a group to runs, as those of a pipeline are.
    SampleNamedBarriers,
    /// Unroll longer loops, and search for invariants of the others.
    Thorough,
}

pub const FIRST_STRATEGY: Strategy = Strategy {
    presume_race_freedom: true,
    tile_size: Some(u32::MAX),
    follow_butterflies: false,
    thorough: false,
    samples_named_barriers: false,
};

const ALL_REFINEMENTS: &[Refinement] = &[
    Refinement::SampleNamedBarriers,
    Refinement::AllowRaces,
    Refinement::FollowButterflies,
    Refinement::NarrowTiles,
    Refinement::IgnoreWarpBarriers,
    Refinement::Thorough,
];

/// A proof, or a witness for each kind of defect.
pub const VERDICT: Plan = Plan {
    seeks: Seeks { proof: true, witnesses: true },
    steps: &[
        Step::Algebra,
        Step::Pipelines,
        Step::OrdinaryLaunches,
        Step::Execution,
        Step::GroupOrdersOfPolls,
        Step::SplitSigns,
        Step::LongReplays,
        Step::Z3,
        Step::GroupOrders,
    ],
    refinements: ALL_REFINEMENTS,
    last_execution: Some(3_000_000_000),
};

/// The verdict for one combination of signs. The executor cannot assume a sign, so it proves nothing.
pub const SIGN_CASE: Plan = Plan {
    seeks: Seeks { proof: true, witnesses: true },
    steps: &[Step::Algebra, Step::Pipelines, Step::OrdinaryLaunches, Step::LongReplays, Step::Z3],
    refinements: ALL_REFINEMENTS,
    last_execution: None,
};

/// A proof and nothing else.
pub const PROOF: Plan = Plan {
    seeks: Seeks { proof: true, witnesses: false },
    steps: &[Step::Algebra, Step::Pipelines, Step::Execution, Step::Z3],
    refinements: ALL_REFINEMENTS,
    last_execution: None,
};

/// A proof, if the algebra finds it at once.
pub const QUICK: Plan = Plan {
    seeks: Seeks { proof: true, witnesses: false },
    steps: &[Step::Algebra],
    refinements: &[],
    last_execution: None,
};

/// A quick proof, or else conditions under which there may be one.
pub const ADVICE: Plan = Plan {
    seeks: Seeks { proof: true, witnesses: false },
    steps: &[Step::Algebra, Step::Execution, Step::Z3UnlessSignsMatter, Step::ProposeRemedies],
    refinements: &[],
    last_execution: None,
};

/// One witness of a defect that has shown before, if it is easy to find.
pub const WITNESS: Plan = Plan {
    seeks: Seeks { proof: false, witnesses: true },
    steps: &[Step::ReplayExample, Step::Algebra, Step::OrdinaryLaunches],
    refinements: &[],
    last_execution: None,
};

impl Refinement {
    /// The strategy to try after `last`, if it may help. `last` gave `summary`, and `is_doubted`
    /// tells that one of its obligations has a solution.
    pub fn after(
        self,
        last: Strategy,
        subject: Subject<'_>,
        summary: &Summary,
        is_doubted: bool,
    ) -> Option<Strategy> {
        match self {
            Self::AllowRaces => (summary.presumes_race_freedom
                && !subject.checks.contains(Defect::Race))
            .then_some(Strategy { presume_race_freedom: false, ..last }),
            Self::FollowButterflies => (summary.has_shuffles && is_doubted)
                .then_some(Strategy { follow_butterflies: true, ..last }),
            Self::NarrowTiles => {
                let size = summary.narrowest_barrier.filter(|&size| size < summary.tile_size)?;
                Some(Strategy { tile_size: Some(size), ..last })
            }
            Self::IgnoreWarpBarriers => {
                let needs_every_lane = summary.barriers.iter().any(|it| !it.tolerates_exit);
                (needs_every_lane && !last.follow_butterflies)
                    .then_some(Strategy { tile_size: None, ..last })
            }
            Self::SampleNamedBarriers => (subject.survey.uses.named_barriers
                && !summary.has_pipelines)
                .then_some(Strategy { samples_named_barriers: true, ..last }),
            Self::Thorough => {
                (!summary.loops.is_empty()).then_some(Strategy { thorough: true, ..last })
            }
        }
    }
}
