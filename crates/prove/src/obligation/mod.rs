//! What has to be impossible for a kernel to be correct, as queries over its summary.

pub mod claim;
mod divergence;
pub mod kinds;
mod length;
mod race;
mod ticket;
mod unset;
pub mod vacuity;

use std::ops::ControlFlow;

use kp_report::{Defect, Goal, Premise};

use crate::algebra::Query;
use crate::summary::{Inputs, Summary};
use crate::term::{Atom, Cond, Level, Rewriter, Term, Uses, atoms_of};

/// What one finding is reported for: a kind of defect, with races on local memory apart. A race on
/// a buffer often needs only a stride that nobody would pass, and must not hide a missing barrier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Concern {
    pub defect: Defect,
    pub is_local_race: bool,
}

impl Concern {
    pub fn all_of(defect: Defect) -> impl Iterator<Item = Self> {
        let local = (defect == Defect::Race).then_some(Self { defect, is_local_race: true });
        local.into_iter().chain([defect.into()])
    }
}

impl From<Defect> for Concern {
    fn from(defect: Defect) -> Self {
        Self { defect, is_local_race: false }
    }
}

/// A query that must be unsatisfiable.
#[derive(Clone)]
pub struct Obligation {
    /// What a solution would be. `None` if it would only void the proof.
    pub concern: Option<Concern>,
    /// What is to be shown.
    pub goal: Goal,
    pub query: Query,
    /// Holds if a thread gets to the code in question.
    pub path: Cond,
    /// Must hold too, but is large and seldom needed: that two writes store different values.
    pub refinement: Cond,
    /// For a race, the offset and the bytes that the first thread accesses.
    pub accessed: Option<(Term, u64)>,
    /// Whether the second thread has group coordinates of its own.
    pub spans_groups: bool,
}

/// Takes obligations as they are generated.
pub trait Sink {
    /// A quick attempt at a stronger statement than is needed. Failing it means nothing.
    fn refutes(&mut self, query: &Query) -> bool;

    /// Notes that an obligation takes this for granted.
    fn rest_on(&mut self, premise: Premise);

    /// Breaks when the budget has run out.
    fn proceed(&mut self) -> ControlFlow<()>;

    /// Breaks when further obligations of this kind are of no use.
    fn settle(&mut self, obligation: Obligation) -> ControlFlow<()>;
}

impl Obligation {
    /// The words in the question that may wrap around.
    pub fn wrapping(&self) -> impl Iterator<Item = Atom> {
        atoms_of(&self.query.goal, &[]).into_iter().filter(|atom| atom.is_wrap())
    }

    fn new(defect: Option<Defect>, goal: Goal, path: Cond, query: Query) -> Self {
        Self {
            concern: defect.map(Concern::from),
            goal,
            query,
            path,
            refinement: Cond::TRUE,
            accessed: None,
            spans_groups: false,
        }
    }
}

/// Holds if the two threads differ in a coordinate at this level: in their groups, or inside them.
fn differ(inputs: &Inputs, level: Level) -> Cond {
    let mut mirror = Rewriter::mirror(Level::Group, false);
    let ids = inputs
        .dimensions
        .iter()
        .map(|each| if level == Level::Thread { each.local_id } else { each.group_id });
    Cond::any(ids.map(|id| !id.equals(mirror.term(id))))
}

/// Holds if the two threads of one group are in the same run of `size` threads.
fn same_warp(inputs: &Inputs, size: u32) -> Cond {
    let warp = inputs.linear_id().quotient(u64::from(size));
    warp.equals(Rewriter::mirror(Level::Thread, false).term(warp))
}

/// The background of two distinct threads, the second seen through `mirror`.
fn pair_background(
    summary: &Summary,
    first: &[Cond],
    second: &[Cond],
    mirror: &mut Rewriter,
    same_group: bool,
) -> Vec<Cond> {
    let mut background = first.to_vec();
    background.extend(second.iter().map(|&cond| mirror.cond(cond)));
    // A precondition on pairs gives the other thread a group of its own.
    if same_group && first.iter().chain(second).any(|cond| cond.uses().any(Uses::MIRRORED)) {
        background.push(!differ(&summary.inputs, Level::Group));
    }
    background
}
