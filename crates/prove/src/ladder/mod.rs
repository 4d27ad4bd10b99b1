//! Carries out a [`Plan`]: one summary after another, each through the plan's steps.

mod execution;
mod hand_over;
pub mod plan;
mod round;
pub mod signs;

use kp_report::{Defect, Premise, Unproved};

use crate::advice::Hints;
use crate::algebra::Query;
use crate::budget::Shortage;
use crate::explain::Explanation;
use crate::obligation::vacuity::{self, Vacuity};
use crate::premises;
use crate::requires::extent;
use crate::runner::Runner;
use crate::smt::Solver;
use crate::subject::Subject;
use crate::summary::{Obstacle, Strategy, Summary};
use crate::term;
use crate::witness::{Shown, Sought, Witnesses};
use execution::Execution;
use plan::{FIRST_STRATEGY, Plan, Step};
use round::Round;

/// All that a plan has found.
pub struct Yield {
    /// It counts only if nothing is shown.
    pub outcome: Outcome,
    pub shown: Vec<Shown>,
    /// From [`Step::ProposeRemedies`].
    pub hints: Hints,
}

pub enum Outcome {
    Proved(Vec<Premise>),
    /// No launch meets the preconditions.
    Contradiction,
    /// A proof that says nothing, and why. No other summary would do better.
    Vacuous(Unproved),
    Open(Doubt),
}

/// What is known of why there is no proof.
#[derive(Default)]
pub struct Doubt {
    /// The first reason that was found.
    pub reason: Option<Unproved>,
    pub shortage: Option<Shortage>,
}

impl Doubt {
    fn add(&mut self, later: Self) {
        self.reason = self.reason.take().or(later.reason);
        self.shortage = self.shortage.or(later.shortage);
    }
}

/// How the steps end for one summary. It holds no terms, so it outlives the summary.
enum Ending {
    Outcome(Outcome),
    /// The signs of these free inputs are to be taken case by case.
    SplitSigns(Vec<usize>),
}

/// The rungs, and what they have learned. They outlive a summary.
struct Ladder<'a> {
    subject: Subject<'a>,
    plan: &'a Plan,
    solver: &'a mut Solver,
    explanation: &'a Explanation,
    runner: &'a Runner<'a>,
    execution: Execution<'a>,
    witnesses: Witnesses<'a>,
    /// The summaries that are worth trying.
    strategies: Vec<Strategy>,
    hints: Hints,
}

pub fn climb(
    subject: Subject<'_>,
    plan: &Plan,
    sought: Sought,
    solver: &mut Solver,
    explanation: &Explanation,
) -> Yield {
    let runner = Runner::new(subject);
    let mut ladder = Ladder {
        subject,
        plan,
        solver,
        explanation,
        runner: &runner,
        execution: Execution::new(subject, &runner, explanation),
        witnesses: Witnesses::new(subject, &runner, explanation, sought),
        strategies: vec![FIRST_STRATEGY],
        hints: Hints::default(),
    };
    let mut outcome = ladder.run();
    if let Outcome::Open(Doubt { shortage, .. }) = &mut outcome {
        let is_late = subject.budget.is_late().then_some(Shortage::Time);
        *shortage = shortage.or(is_late).or(runner.lacks_memory.get().then_some(Shortage::Memory));
    }
    Yield { outcome, shown: ladder.witnesses.shown, hints: ladder.hints }
}

impl Ladder<'_> {
    fn run(&mut self) -> Outcome {
        let (mut doubt, mut next) = (Doubt::default(), 0);
        while let Some(&strategy) = self.strategies.get(next).filter(|_| !self.has_witness()) {
            next += 1;
            let outcome = match self.attempt(strategy) {
                Ending::Outcome(outcome) => outcome,
                Ending::SplitSigns(inputs) => {
                    let cases =
                        signs::by_cases(self.subject, &inputs, self.solver, self.explanation);
                    self.witnesses.shown.extend(cases.shown);
                    cases.outcome
                }
            };
            match outcome {
                Outcome::Open(more) => doubt.add(more),
                Outcome::Proved(_) | Outcome::Contradiction | Outcome::Vacuous(_) => {
                    return outcome;
                }
            }
        }
        let steps = self.plan.last_execution.filter(|_| !self.has_witness());
        if steps.is_some_and(|steps| self.execution.proves(steps)) {
            return Outcome::Proved(premises::of_proof(self.subject, None));
        }
        Outcome::Open(doubt)
    }

    fn has_witness(&self) -> bool {
        !self.witnesses.shown.is_empty()
    }

    /// Makes one summary, and takes it through the steps.
    fn attempt(&mut self, strategy: Strategy) -> Ending {
        let subject = self.subject;
        let summary = match Summary::of(subject, strategy) {
            Ok(summary) => summary,
            Err(obstacle) => return Ending::Outcome(self.without_summary(obstacle)),
        };
        let Some(inputs) = vacuity::allowed_inputs(&summary) else {
            return Ending::Outcome(Outcome::Contradiction);
        };
        self.explanation.note(|| summary.describe(subject));
        let (plan, polls) = (self.plan, subject.survey.uses.polls);
        let mut round = Round::new(&summary, self);
        for step in plan.steps {
            match step {
                Step::ReplayExample => round.replay_example(),
                Step::Algebra => round.generate(),
                Step::Pipelines => round.sample_pipelines(&inputs),
                Step::OrdinaryLaunches => round.try_ordinary_launches(&inputs),
                Step::Execution => round.execute(),
                Step::SplitSigns => {
                    let divisors = round.signed_divisors();
                    let is_few = (1..=signs::MAX_DIVISORS).contains(&divisors.len());
                    if is_few && strategy == FIRST_STRATEGY && round.is_provable() {
                        return Ending::SplitSigns(divisors);
                    }
                }
                Step::LongReplays => round.resume_replays(),
                Step::Z3UnlessSignsMatter if !round.signed_divisors().is_empty() => {}
                Step::Z3 | Step::Z3UnlessSignsMatter => round.ask_solver(),
                Step::GroupOrders if polls => {}
                Step::GroupOrdersOfPolls if !polls => {}
                Step::GroupOrders | Step::GroupOrdersOfPolls => round.try_group_orders(&inputs),
                Step::ProposeRemedies => round.propose_remedies(),
            }
            if round.is_proved() {
                let premises = round.into_premises();
                return Ending::Outcome(self.unless_vacuous(&summary, inputs, premises));
            }
        }
        let (doubt, is_doubted) = (round.doubt(), round.is_doubted());
        for refinement in plan.refinements {
            let refined = refinement.after(strategy, subject, &summary, is_doubted);
            self.strategies.extend(refined.filter(|refined| !self.strategies.contains(refined)));
        }
        Ending::Outcome(Outcome::Open(doubt))
    }

    /// The outcome of a proof, which may hold only because what it assumes cannot.
    fn unless_vacuous(&mut self, summary: &Summary, inputs: Query, more: Vec<Premise>) -> Outcome {
        match vacuity::check(summary, self.subject, inputs, self.solver) {
            Some(Vacuity::Contradiction) => Outcome::Contradiction,
            // A check that was cut short has shown nothing, either way.
            _ if term::shortage().is_some() => {
                Outcome::Open(Doubt { reason: None, shortage: term::shortage() })
            }
            Some(Vacuity::Suspected(reason)) => Outcome::Vacuous(reason),
            None => match extent::padding(summary, self.subject) {
                Some(reason) => Outcome::Vacuous(reason),
                None => Outcome::Proved(
                    [premises::of_proof(self.subject, Some(summary)), more].concat(),
                ),
            },
        }
    }

    /// A kernel that has no summary may still show a defect on an ordinary launch.
    fn without_summary(&mut self, obstacle: Obstacle) -> Outcome {
        let (reason, shortage) = match obstacle {
            Obstacle::ContradictoryPreconditions => return Outcome::Contradiction,
            Obstacle::Unmodelled { loc, construct } => {
                (Some(Unproved::Unmodelled { construct, at: self.subject.place(loc) }), None)
            }
            Obstacle::TooLarge => (Some(Unproved::TooLarge), None),
            Obstacle::Shortage(shortage) => (None, Some(shortage)),
        };
        if self.plan.seeks.witnesses {
            let summary = Summary::of_launch(self.subject);
            if let Some(inputs) = vacuity::allowed_inputs(&summary) {
                self.witnesses.guess(&summary, &inputs, Defect::Race.into());
                self.witnesses.resume(&summary);
            }
        }
        Outcome::Open(Doubt { reason, shortage })
    }
}
