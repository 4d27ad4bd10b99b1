//! Proof of a pipeline for any number of tiles, from runs of one cluster with a few.
//!
//! The summary proves all that concerns global memory, and lists the [`Step`](crate::summary::Step)s
//! that it leaves out. [`shape`] shows that those depend on the launch only through one count of
//! tiles and a few small parameters, and on the iteration only through a period and its distance
//! from either end of the loop. So one more period of tiles inserts one more period of steps, all
//! like those beside them, into each thread.
//!
//! A run shows that arrivals and waits match alike in every schedule. If it also leaves each barrier
//! as a run with one period fewer does, then the inserted steps match as their neighbours do, and
//! happens-before repeats with the period. Two accesses that conflict, many periods apart, then have
//! a conflicting pair within one period between them, which some run has. So the counts up to a few
//! periods past both ends stand for all.

mod shape;

use kp_exec::{BarrierCounts, End};
use kp_launch::{Binding, Extent, Setup};
use kp_report::{Defect, Undetermined, Unproved};

use crate::algebra::{Answer, Query};
use crate::explain::Explanation;
use crate::runner::Runner;
use crate::subject::Subject;
use crate::summary::Summary;
use crate::term::{Cond, Interval, Model, Term};
use shape::{Count, Shape};

const FUEL: u64 = 100_000;
/// Instructions times threads, for one run.
const STEPS: u64 = 300_000_000;
const MAX_RUNS: usize = 400;
/// The periods that the longest run has between the two ends of its loops.
const PERIODS: i128 = 4;

/// Why there is no proof, and a launch that may show a defect.
pub struct Failure {
    pub reason: Box<Unproved>,
    pub suspect: Option<Box<Model>>,
}

/// A range of counts that no comparison tells apart, with the runs that were made for it.
struct Cell {
    counts: Interval,
    /// For each run, the values of the parameters, and how it left the barriers.
    runs: Vec<(Cond, BarrierCounts)>,
}

struct Sampler<'s, 'a> {
    subject: Subject<'a>,
    summary: &'s Summary,
    runner: &'s Runner<'a>,
    explanation: &'s Explanation,
    shape: Shape,
    inputs: Query,
    runs: usize,
}

/// `inputs` describes the launches that the preconditions allow.
pub fn prove<'a>(
    subject: Subject<'a>,
    summary: &Summary,
    inputs: &Query,
    runner: &Runner<'a>,
    explanation: &Explanation,
) -> Result<(), Failure> {
    let irregular = |loc| Failure {
        reason: Unproved::IrregularPipeline { at: subject.place(loc) }.into(),
        suspect: None,
    };
    let shape = Shape::of(subject, summary).map_err(irregular)?;
    let size = subject.cluster_size().unwrap_or([1; 3]);
    let dimensions = summary.inputs.dimensions.iter().zip(size);
    let is_whole = Cond::all(dimensions.map(|(each, size)| each.num_groups.modulo(size).equals(0)));
    // Where nothing is said of a free grid, it is any that the runtime accepts.
    if subject.survey.uses.preconditions && !inputs.and([!is_whole]).is_refuted(FUEL) {
        return Err(irregular(subject.kernel.loc));
    }
    let inputs = inputs.and([is_whole]);
    let mut sampler = Sampler { subject, summary, runner, explanation, shape, inputs, runs: 0 };
    let is_proved = match sampler.shape.count.clone() {
        None => sampler.run_each(Cond::TRUE).map(|runs| !runs.is_empty())?,
        Some(count) => sampler.run_counts(&count)? && sampler.runs > 0,
    };
    if is_proved { Ok(()) } else { Err(sampler.gave_up()) }
}

impl Sampler<'_, '_> {
    fn gave_up(&self) -> Failure {
        let loc = self.shape.count.as_ref().map_or(self.subject.kernel.loc, |it| it.loc);
        Failure {
            reason: Unproved::IrregularPipeline { at: self.subject.place(loc) }.into(),
            suspect: None,
        }
    }

    /// Whether the runs stand for every count.
    fn run_counts(&mut self, count: &Count) -> Result<bool, Failure> {
        let (mut cells, mut period) = (Vec::<Cell>::new(), self.shape.period * count.step);
        let ends = (2 * self.shape.margin + self.subject.survey.uses.pending_batches as i128 + 1)
            * count.step;
        let start = count.term.range().low.max(-self.shape.margin * count.step - 1);
        for _ in 0..2 {
            let last = start.max(0) + ends + PERIODS * period;
            let mut low = cells.last().map_or(count.term.range().low, |it| it.counts.high + 1);
            for high in (low.max(start)..).filter(|&it| count.changes_after(it)) {
                let counts = Interval::new(low, high);
                cells.push(Cell { counts, runs: self.run_each(count.term.lies_in(counts))? });
                low = high + 1;
                if high >= last {
                    break;
                } else if cells.len() > MAX_RUNS {
                    return Ok(false);
                }
            }
            if self.inputs.and([count.term.at_least(low)]).is_refuted(FUEL)
                || self.repeats(count, &cells, period)
            {
                return Ok(true);
            }
            // A barrier that completes one phase in a period is the same again only after two.
            period *= 2;
        }
        Ok(false)
    }

    /// Whether the last two periods of `cells` end alike, and each larger count has its like there.
    fn repeats(&self, count: &Count, cells: &[Cell], period: i128) -> bool {
        let end = cells.last().map_or(0, |it| it.counts.high);
        let (mut covered, mut has_compared) = (Vec::new(), false);
        for cell in cells.iter().filter(|it| it.counts.low > end - 2 * period) {
            let earlier = cells.iter().filter(|it| it.counts.low == cell.counts.low - period);
            for (parameters, barriers) in &cell.runs {
                for (_, before) in
                    earlier.clone().flat_map(|it| &it.runs).filter(|it| it.0 == *parameters)
                {
                    if before != barriers {
                        return false;
                    }
                    has_compared = true;
                }
                covered.push(
                    *parameters
                        & (count.term - cell.counts.low).modulo(period).below(cell.counts.count()),
                );
            }
        }
        has_compared
            && self
                .inputs
                .and([count.term.at_least(end + 1), !Cond::any(covered)])
                .is_refuted(10 * FUEL)
    }

    /// Runs one launch for each way to set the parameters under `cond`.
    fn run_each(&mut self, cond: Cond) -> Result<Vec<(Cond, BarrierCounts)>, Failure> {
        let (mut runs, mut query) = (Vec::new(), self.inputs.and([cond]));
        loop {
            let mut model = match query.solve(FUEL) {
                Answer::Unsatisfiable => return Ok(runs),
                Answer::Satisfiable(model) if self.runs < MAX_RUNS => model,
                Answer::Satisfiable(_) | Answer::Undecided => return Err(self.gave_up()),
            };
            let parameters =
                Cond::all(self.shape.parameters.iter().map(|&it| it.equals(model.value(it))));
            let like = query.and(self.shape.wishes.iter().copied().chain([parameters]));
            let Answer::Satisfiable(model) = like.solve(FUEL) else { return Err(self.gave_up()) };
            runs.push((parameters, self.run(model)?));
            query = query.and([!parameters]);
        }
    }

    fn run(&mut self, mut model: Box<Model>) -> Result<BarrierCounts, Failure> {
        self.runs += 1;
        let (setup, dimensions) = (self.launch_of(&mut model), &self.summary.inputs.dimensions);
        let group = [0, 1, 2].map(|axis| model.value(dimensions[axis].group_id) as u64);
        // Which arrival a wait meets is settled only if there is no race.
        let checks = self.subject.checks.with(Defect::Race).with(Defect::Divergence);
        let run = self.runner.run_cluster(&setup, group, checks, STEPS);
        let count = self.shape.count.as_ref().map(|it| model.value(it.term));
        self.explanation.note(|| {
            format!("ran the cluster of group {group:?}, with the count {count:?}: {:?}", run.end)
        });
        match run.end {
            End::Finished => Ok(run.final_counts),
            End::Undetermined { loc, what } => {
                let suspect = matches!(
                    what,
                    Undetermined::Possible(_)
                        | Undetermined::PhaseSchedule(_)
                        | Undetermined::BarrierCount(_)
                        | Undetermined::OpenTest
                );
                Err(Failure {
                    reason: Unproved::Pipeline { what, at: self.subject.place(loc) }.into(),
                    suspect: suspect.then_some(model),
                })
            }
            End::OutOfTime(_) | End::Excluded(_) | End::Refused(_) => Err(self.gave_up()),
        }
    }

    /// Floats and the contents of memory stay unknown.
    fn launch_of(&self, model: &mut Model) -> Setup {
        let (mut setup, inputs) = (self.subject.setup.clone(), &self.summary.inputs);
        let mut number = |term: Term| model.value(term) as u64;
        for (axis, each) in setup.grid.axes.iter_mut().zip(&inputs.dimensions) {
            (axis.extent, axis.offset) =
                (Extent::Groups(number(each.num_groups)), Some(number(each.offset)));
        }
        let params = self.subject.kernel.params.iter().zip(&inputs.scalars);
        for ((param, term), binding) in params.zip(&mut setup.bindings) {
            if let Some(term) = term.filter(|_| !param.kind.ty().is_float()) {
                *binding = Binding::Bits(number(term) & param.kind.ty().mask());
            }
        }
        setup
    }
}
