//! Turns models into concrete launches, and replays them. Only a replay makes a `fail`.

mod evidence;
mod filling;
mod precondition;

use kp_exec::{End, Run};
use kp_ir::{Scalar, Space, Type};
use kp_launch::Witness;
use kp_report::{Defect, Goal, Kind};

use crate::Counterexample;
use crate::algebra::{Answer, Query};
use crate::explain::Explanation;
use crate::obligation::{Concern, Obligation};
use crate::requires::limit;
use crate::runner::Runner;
use crate::subject::Subject;
use crate::summary::{Input, InputKind, Summary};
use crate::term::{self, Cond, Interval, Level, Model, Rewriter, Role, Set, Term, Uses, atoms_of};
use filling::FILLINGS;

const FUEL: u64 = 150_000;
/// Instructions times threads for a replay. Most defects show early, so each launch gets a short
/// one first, and only a few get a long one.
const SHORT_REPLAY: u64 = 1_000_000;
const LONG_REPLAY: u64 = 200_000_000;
const EXAMPLE_REPLAY: u64 = 20_000_000;
const MAX_LONG_REPLAYS: usize = 4;

/// Ever wider ranges for the scalars of a witness, each with a bound on the iterations of loops.
const MAGNITUDES: [(Interval, i128); 3] = [
    (Interval { low: 1, high: 64 }, 4),
    (Interval { low: 0, high: 4096 }, 256),
    (Interval { low: -65536, high: 1 << 20 }, 1 << 14),
];

/// A scalar that an obligation does not mention gets this value next: loops that it bounds then
/// run, and make the values of two writes differ.
const AMPLE: i128 = 256;

/// A finding, and the launch whose replay showed it.
pub struct Shown {
    pub concern: Concern,
    pub example: Counterexample,
}

/// The defects to find witnesses for.
pub enum Sought {
    Any,
    /// One that has shown on another launch, with a launch that is likely to show it here.
    Again {
        concern: Concern,
        example: Option<Box<Witness>>,
    },
}

/// Collects one replayed finding for each concern.
pub struct Witnesses<'a> {
    subject: Subject<'a>,
    runner: &'a Runner<'a>,
    explanation: &'a Explanation,
    sought: Sought,
    tried: Set<(Witness, Option<Defect>)>,
    /// The launches whose short replay did not end, and how many of them have had a long one.
    unfinished: Vec<(Witness, Option<Goal>)>,
    resumed: usize,
    has_guessed: bool,
    /// What the solutions that are being replayed are meant to break.
    aim: Option<Goal>,
    pub shown: Vec<Shown>,
}

impl<'a> Witnesses<'a> {
    pub fn new(
        subject: Subject<'a>,
        runner: &'a Runner<'a>,
        explanation: &'a Explanation,
        sought: Sought,
    ) -> Self {
        let (tried, unfinished, shown) = Default::default();
        Self {
            subject,
            runner,
            explanation,
            sought,
            tried,
            unfinished,
            resumed: 0,
            has_guessed: false,
            aim: None,
            shown,
        }
    }

    /// Whether a finding for this concern is still of use.
    pub fn lacks(&self, wanted: Concern) -> bool {
        let is_sought = match self.sought {
            Sought::Any => true,
            Sought::Again { concern, .. } => concern == wanted,
        };
        is_sought && self.shown.iter().all(|shown| shown.concern != wanted)
    }

    fn is_over(&self, wanted: Concern) -> bool {
        !self.lacks(wanted) || term::shortage().is_some()
    }

    pub fn replay_example(&mut self, summary: &Summary) {
        if let Sought::Again { example, .. } = &mut self.sought
            && let Some(example) = example.take()
        {
            self.replay(summary, &example, EXAMPLE_REPLAY);
        }
    }

    /// Replays solutions of an obligation, small ones first, until its defect shows.
    pub fn search(
        &mut self,
        summary: &Summary,
        obligation: &Obligation,
        mut model: Model,
        solve: &mut dyn FnMut(&Query) -> Answer,
    ) {
        let wanted = obligation.concern.unwrap_or(Defect::Divergence.into());
        // A negative offset is less convincing.
        let mut query = obligation.query.and(obligation.accessed.map(|at| at.0.at_least(0)));
        query.background.push(obligation.refinement);
        let is_overflow = wanted.defect == Defect::Overflow;
        let plausible = limit::of_witnesses(summary, self.subject, &query.goal, is_overflow);
        query.goal.extend(&plausible);
        self.aim = Some(obligation.goal.clone());
        let has_loops = query.goal.iter().any(|cond| cond.uses().any(Uses::LOOPS));
        for (scalars, most_trips) in MAGNITUDES {
            let mut trips = (0..)
                .map(|step| 1 << (2 * step))
                .take_while(|&trips| trips == 1 || (has_loops && trips <= most_trips));
            let small = trips.find_map(|trips| {
                match solve(&query.and(smallness(summary, &query, scalars, trips))) {
                    Answer::Satisfiable(small) => Some(small),
                    Answer::Unsatisfiable | Answer::Undecided => None,
                }
            });
            if let Some(mut small) = small {
                let ample = with_ample_scalars(summary, obligation, &mut small);
                self.replay_solution(summary, *small, obligation, wanted);
                if !self.is_over(wanted)
                    && let Some(Answer::Satisfiable(model)) =
                        ample.map(|more| solve(&query.and(more)))
                {
                    self.replay_solution(summary, *model, obligation, wanted);
                }
            }
            if self.is_over(wanted) {
                return;
            }
        }
        if plausible.iter().all(|&cond| model.holds(cond)) {
            self.replay_solution(summary, model, obligation, wanted);
        } else if let Answer::Satisfiable(model) = solve(&query) {
            self.replay_solution(summary, *model, obligation, wanted);
        }
    }

    /// Replays ordinary launches that `inputs` allows, in case the defect is easy to meet.
    pub fn guess(&mut self, summary: &Summary, inputs: &Query, wanted: Concern) {
        if self.is_over(wanted) || std::mem::replace(&mut self.has_guessed, true) {
            return;
        }
        let launch = &summary.inputs;
        self.aim = None;
        // Scalars that differ from each other show a size that was used in place of another.
        for (size, step) in [(2, 0), (8, -1), (3, 1), (64, 0), (1000, 0)] {
            let wishes = launch.free.iter().zip(0..).map(|(input, index)| match input.kind {
                InputKind::LocalSize if launch.dimensions[0].local_size == input.term => {
                    input.term.equals((size * size).clamp(4, 256))
                }
                InputKind::LocalSize | InputKind::NumGroups => input.term.equals(2),
                InputKind::Offset => input.term.equals(0),
                InputKind::Scalar(_) if input.is_length => Cond::TRUE,
                InputKind::Scalar(Scalar { ty, .. }) if ty.is_float() => Cond::TRUE,
                InputKind::Scalar(_) => {
                    input.term.equals(input.term.range().nearest_to(size + step * (index % 7)))
                }
            });
            let query = wishes.fold(inputs.clone(), |query, wish| {
                let wishful = query.and([wish]);
                if matches!(wishful.solve(FUEL / 10), Answer::Satisfiable(_)) {
                    wishful
                } else {
                    query
                }
            });
            // The first group with its neighbour in each dimension, and then the last group.
            let mut mirror = Rewriter::mirror(Level::Group, false);
            let spread = launch.dimensions.iter().filter(|each| each.group_id != Term::ZERO);
            let last =
                Cond::all(spread.clone().map(|each| each.group_id.equals(each.num_groups - 1)));
            let neighbours = spread.map(|each| {
                let other = mirror.term(each.group_id);
                other.equals(1) & other.below(each.num_groups)
            });
            for groups in neighbours.chain([Cond::TRUE]).take(2).chain([last]) {
                if let Answer::Satisfiable(model) = query.and([groups]).solve(FUEL) {
                    self.replay_model(summary, *model, true, wanted);
                }
                if self.is_over(wanted) {
                    return;
                }
            }
        }
    }

    /// Replays a launch on which a run with unknown data has met a possible defect.
    pub fn replay_suspect(&mut self, summary: &Summary, model: Model) {
        self.aim = None;
        let known = self.shown.len();
        for filling in FILLINGS.into_iter().take(2) {
            if self.shown.len() == known {
                let witness = self.witness(summary, &mut model.clone(), false, filling);
                self.replay(summary, &witness, LONG_REPLAY);
            }
        }
    }

    /// Replays all groups of a concrete grid, which start in this order.
    pub fn replay_order(&mut self, summary: &Summary, inputs: &Query, groups: Vec<[u64; 3]>) {
        if let Answer::Satisfiable(mut model) = inputs.solve(FUEL) {
            self.aim = None;
            let witness =
                Witness { groups, ..self.witness(summary, &mut model, false, FILLINGS[0]) };
            self.replay(summary, &witness, EXAMPLE_REPLAY);
        }
    }

    /// Where the solution needs a word to wrap around, the finding says so.
    fn replay_solution(
        &mut self,
        summary: &Summary,
        mut model: Model,
        obligation: &Obligation,
        wanted: Concern,
    ) {
        let (cause, known) =
            (evidence::wrap_around(&obligation.query.goal[..1], &mut model), self.shown.len());
        self.replay_model(summary, model, obligation.spans_groups, wanted);
        for shown in self.shown[known..].iter_mut().filter(|shown| shown.concern == wanted) {
            shown.example.finding.notes.extend(cause.clone());
        }
    }

    fn replay_model(
        &mut self,
        summary: &Summary,
        mut model: Model,
        spans_groups: bool,
        wanted: Concern,
    ) {
        for filling in FILLINGS {
            if self.is_over(wanted) {
                return;
            }
            let witness = self.witness(summary, &mut model, spans_groups, filling);
            if !self.tried.insert((witness.clone(), self.aimed_kind())) {
                continue;
            }
            if matches!(self.replay(summary, &witness, SHORT_REPLAY), Some(End::OutOfTime(_))) {
                self.unfinished.push((witness, self.aim.clone()));
            }
        }
    }

    /// Gives the first few launches that ran out of steps many more.
    pub fn resume(&mut self, summary: &Summary) {
        while let Some((witness, aim)) = self.unfinished.get(self.resumed).cloned() {
            if !self.shown.is_empty()
                || self.subject.budget.is_late()
                || self.resumed >= MAX_LONG_REPLAYS
            {
                return;
            }
            (self.resumed, self.aim) = (self.resumed + 1, aim);
            // A step costs the executor little only where a group has many threads.
            let threads = witness.local_size.into_iter().fold(1, u64::saturating_mul);
            self.replay(summary, &witness, LONG_REPLAY.min(threads.saturating_mul(SHORT_REPLAY)));
        }
    }

    /// The one way by which a witness is accepted: the verdict must speak of its sizes, the executor
    /// must show the defect, and every thread must meet the preconditions. `None` if it is not run.
    fn replay(&mut self, summary: &Summary, witness: &Witness, steps: u64) -> Option<End> {
        let checks = self.subject.checks;
        self.subject.covers(witness.local_size, witness.global_size).then_some(())?;
        let Run { end, findings, sites, .. } = self.runner.replay(witness, checks, steps)?;
        self.explanation
            .note(|| format!("replayed with {} findings, {end:?}: {witness:?}", findings.len()));
        let mut is_legal = None;
        for (finding, site) in findings.into_iter().zip(sites) {
            let Kind::Defect(defect) = finding.kind else { continue };
            let concern = Concern { defect, is_local_race: site.space == Some(Space::Local) };
            if checks.contains(defect)
                && self.is_evidence(summary, witness, &finding, site)
                && self.lacks(concern)
                && *is_legal.get_or_insert_with(|| self.preconditions_hold(summary, witness))
            {
                let example = Counterexample { finding, witness: witness.clone() };
                self.shown.push(Shown { concern, example });
            }
        }
        Some(end)
    }
}

/// Keeps the free scalars in `scalars`, free sizes small, and loops to `trips` iterations.
fn smallness(summary: &Summary, query: &Query, scalars: Interval, trips: i128) -> Vec<Cond> {
    let confine = |term: Term, range: Interval| {
        if term.range().meet(range).is_empty() { Cond::TRUE } else { term.lies_in(range) }
    };
    let inputs = summary.inputs.free.iter().map(|input| match input.kind {
        InputKind::Scalar(Scalar { ty, .. }) if ty.is_float() || ty == Type::I1 => Cond::TRUE,
        InputKind::Scalar(_) if input.is_length => Cond::TRUE,
        InputKind::Scalar(_) => confine(input.term, scalars),
        InputKind::LocalSize | InputKind::NumGroups | InputKind::Offset => {
            confine(input.term, Interval::at_most(scalars.high))
        }
    });
    let unknowns =
        atoms_of(&query.goal, &[]).into_iter().filter_map(|atom| match atom.symbol()?.role() {
            Role::Counter(_) => Some(confine(atom.into(), Interval::at_most(trips))),
            Role::Contents { object, .. } if summary.objects[object].scalar.ty.is_integer() => {
                Some(confine(atom.into(), Interval::new(-scalars.high * 16, scalars.high * 16)))
            }
            _ => None,
        });
    inputs.chain(unknowns).collect()
}

/// Keeps the inputs that the obligation mentions as `model` has them, and makes the other integers
/// ample. `None` if there are none, or if what is written plays no part.
fn with_ample_scalars(
    summary: &Summary,
    obligation: &Obligation,
    model: &mut Model,
) -> Option<Vec<Cond>> {
    let mentioned = atoms_of(&obligation.query.goal, &[]);
    let is_idle = |input: &Input| {
        matches!(input.kind, InputKind::Scalar(scalar) if scalar.ty.is_integer())
            && !input.is_length
            && input.term.as_atom().is_some_and(|atom| !mentioned.contains(&atom))
    };
    let fixed = summary.inputs.free.iter().map(|input| {
        input.term.equals(match is_idle(input) {
            true => input.term.range().nearest_to(AMPLE),
            false => model.value(input.term),
        })
    });
    (obligation.refinement != Cond::TRUE && summary.inputs.free.iter().any(is_idle))
        .then(|| fixed.collect())
}
