//! The order in which summaries, rungs and witness searches are tried, and the verdict they give.

use std::time::Instant;

use kp_report::{Checks, Defect, Premise, Unproved};

use crate::algebra::{Answer, Query};
use crate::execution::Execution;
use crate::ladder::{Aim, Ladder, Rungs};
use crate::obligation::vacuity;
use crate::remedy::Hints;
use crate::smt::{Solver, Theory};
use crate::summary::{ClaimKind, Obstacle, Strategy, Subject, Summary};
use crate::witness::Witnesses;
use crate::{Conclusion, Decision, Options, advice, place, premises, signs, sizes};

/// Instructions times threads for a proof by execution, as a last resort.
const LONG_EXECUTION_STEPS: u64 = 3_000_000_000;

const VACUITY_FUEL: u64 = 100_000;
const VACUITY_EFFORT: u64 = 20_000_000;

const FIRST_STRATEGY: Strategy = Strategy {
    presume_race_freedom: true,
    tile_size: Some(u32::MAX),
    follow_butterflies: false,
    thorough: false,
};

/// How an attempt with one summary ends, unless it finds a witness.
pub enum Outcome {
    /// With its assumptions.
    Proved(Vec<Premise>),
    /// No launch meets the preconditions.
    Contradiction,
    /// A proof that says nothing, and why. No other summary would do better.
    Vacuous(Unproved),
    /// With the reason, unless time ran out before there was one.
    Open(Option<Unproved>),
}

pub struct Attempts<'a, 's> {
    rungs: Rungs<'a, 's>,
    /// The summaries that are worth trying.
    strategies: Vec<Strategy>,
    /// A proof by the signs of divisors has not been tried.
    may_split: bool,
    /// If set, gets what would settle the first obligation that stays open.
    pub hints: Option<Hints>,
}

pub fn conclude(subject: Subject<'_>, options: &Options, solver: &mut Solver) -> Conclusion {
    // Advice matters most when time runs out, so it keeps a share.
    let deadline =
        subject.deadline - subject.deadline.saturating_duration_since(Instant::now()) / 15;
    solver.trouble = None;
    let mut attempts =
        Attempts::new(Subject { deadline, ..subject }, options.checks, solver, Aim::Verdict);
    attempts.rungs.witnesses.log = options.explain.then(String::new);
    let outcome = attempts.run();
    let (is_late, fault) = (Instant::now() >= deadline, attempts.rungs.solver.trouble.take());
    let Attempts { rungs: Rungs { witnesses, .. }, .. } = attempts;
    let shown = match subject.setup.grid.local_size_is_guessed {
        true => sizes::confirm(subject, solver, witnesses.shown),
        false => Ok(witnesses.shown.into_iter().map(|shown| shown.example).collect()),
    };
    let mut decision = match (shown, outcome) {
        (Ok(counterexamples), _) if !counterexamples.is_empty() => {
            let premises = premises::of_witness(subject).into_iter().collect();
            Decision::Refuted { counterexamples, premises }
        }
        (Err(reason), _) | (Ok(_), Outcome::Vacuous(reason)) => Decision::Open(reason),
        (Ok(_), Outcome::Open(Some(open))) if !is_late => Decision::Open(match fault {
            Some(fault) => Unproved::SolverFault { fault, open: Box::new(open) },
            None => open,
        }),
        (Ok(_), Outcome::Open(open)) => Decision::Open(Unproved::OutOfTime(open.map(Box::new))),
        (Ok(_), Outcome::Proved(premises)) => Decision::Proved(premises),
        (Ok(_), Outcome::Contradiction) => Decision::Contradiction,
    };
    let safe_if = options
        .advise
        .then(|| advice::advise(subject, options.checks, solver, &mut decision))
        .flatten()
        .into_iter()
        .collect();
    Conclusion { decision, safe_if, explanation: witnesses.log.unwrap_or_default() }
}

/// The assumptions of a proof that holds for each input on its own.
pub fn prove_each(
    subject: Subject<'_>,
    checks: Checks,
    solver: &mut Solver,
) -> Option<Vec<Premise>> {
    let summary = Summary::of(subject, FIRST_STRATEGY).ok()?;
    let spared = vacuity::spares_all(&summary, &vacuity::allowed_inputs(&summary)?);
    match spared.then(|| Attempts::new(subject, checks, solver, Aim::Proof).run())? {
        Outcome::Proved(assumptions) => Some(assumptions),
        Outcome::Contradiction | Outcome::Vacuous(_) | Outcome::Open(_) => None,
    }
}

impl<'a, 's> Attempts<'a, 's> {
    pub fn new(subject: Subject<'a>, checks: Checks, solver: &'s mut Solver, aim: Aim) -> Self {
        let (execution, witnesses) =
            (Execution::new(subject, checks), Witnesses::new(subject, checks));
        let rungs = Rungs { subject, checks, solver, execution, witnesses, aim };
        Self {
            rungs,
            strategies: vec![FIRST_STRATEGY],
            may_split: aim == Aim::Verdict && subject.conditions.is_empty(),
            hints: None,
        }
    }

    pub fn witnesses(&mut self) -> &mut Witnesses<'a> {
        &mut self.rungs.witnesses
    }

    fn has_witness(&self) -> bool {
        !self.rungs.witnesses.shown.is_empty()
    }

    pub fn run(&mut self) -> Outcome {
        let mut first_reason = None;
        let mut next = 0;
        while let Some(&strategy) = self.strategies.get(next).filter(|_| !self.has_witness()) {
            next += 1;
            match self.attempt(strategy) {
                Outcome::Open(reason) => first_reason = first_reason.or(reason),
                settled => return settled,
            }
        }
        let is_patient = self.rungs.aim == Aim::Verdict && !self.has_witness();
        if is_patient
            && self.rungs.execution.proves(&mut self.rungs.witnesses, LONG_EXECUTION_STEPS)
        {
            return Outcome::Proved(premises::of_proof(
                self.rungs.subject,
                self.rungs.checks,
                None,
            ));
        }
        Outcome::Open(first_reason)
    }

    fn attempt(&mut self, strategy: Strategy) -> Outcome {
        let subject = self.rungs.subject;
        let summary = match Summary::of(subject, strategy) {
            Ok(summary) => summary,
            Err(Obstacle::ContradictoryPreconditions) => return Outcome::Contradiction,
            Err(obstacle) => return self.without_summary(&obstacle),
        };
        let Some(inputs) = vacuity::allowed_inputs(&summary) else { return Outcome::Contradiction };
        self.rungs.witnesses.note(|| summary.describe(subject.module));
        let may_split = std::mem::take(&mut self.may_split);
        let mut ladder = Ladder::climb(&summary, &mut self.rungs, &inputs);
        let goals: Vec<_> =
            ladder.open.iter().flat_map(|open| open.obligation.query.goal.clone()).collect();
        let signed = signs::divisors(&summary.inputs, &goals);
        if may_split
            && (1..=signs::MAX_DIVISORS).contains(&signed.len())
            && ladder.is_provable()
            && !ladder.is_proved()
        {
            return signs::settle_by_cases(&mut self.rungs, &signed);
        }
        // The first advice is then to fix the signs, whatever Z3 would say.
        if self.hints.is_none() || signed.is_empty() {
            ladder.persevere();
        }
        let (is_proved, open, assumed) = (ladder.is_proved(), ladder.open, ladder.assumptions);
        if is_proved {
            return self.vacuity(&summary, inputs).unwrap_or_else(|| {
                let premises = premises::of_proof(subject, self.rungs.checks, Some(&summary));
                Outcome::Proved([premises, assumed].concat())
            });
        }
        let uses_warps = summary.barriers.iter().any(|barrier| !barrier.tolerates_exit);
        let tiles = summary.narrowest_barrier.filter(|&size| size < summary.tile_size);
        let rests_on_races =
            summary.presumes_race_freedom && !self.rungs.checks.contains(Defect::Race);
        let is_doubted = open.iter().any(|open| open.is_satisfiable);
        let alternatives = [
            (rests_on_races, Strategy { presume_race_freedom: false, ..strategy }),
            (summary.has_shuffles && is_doubted, Strategy { follow_butterflies: true, ..strategy }),
            (tiles.is_some(), Strategy { tile_size: tiles, ..strategy }),
            (uses_warps && !strategy.follow_butterflies, Strategy { tile_size: None, ..strategy }),
            (!summary.loops.is_empty(), Strategy { thorough: true, ..strategy }),
        ];
        for (may_help, alternative) in alternatives {
            if may_help
                && self.hints.is_none()
                && self.rungs.aim != Aim::Witness
                && !self.strategies.contains(&alternative)
            {
                self.strategies.push(alternative);
            }
        }
        let worst = open
            .iter()
            .min_by_key(|open| (!open.is_satisfiable, open.obligation.concern.is_some()));
        if let Some((hints, worst)) = self.hints.as_mut().zip(worst) {
            *hints = Hints::of(&summary, subject, &worst.obligation);
        }
        Outcome::Open(worst.map(advice::reason))
    }

    /// The outcome of a proof that holds only because what it assumes cannot.
    fn vacuity(&mut self, summary: &Summary, inputs: Query) -> Option<Outcome> {
        let Rungs { subject, solver, .. } = &mut self.rungs;
        if !inputs.goal.is_empty()
            && matches!(inputs.solve(VACUITY_FUEL), Answer::Undecided)
            && inputs.sample(VACUITY_FUEL).is_none()
        {
            match solver.solve(&inputs, Theory::BitVectors, VACUITY_EFFORT, subject.deadline) {
                Answer::Satisfiable(_) => {}
                Answer::Unsatisfiable => return Some(Outcome::Contradiction),
                Answer::Undecided => {
                    return Some(Outcome::Vacuous(Unproved::NoInput));
                }
            }
        }
        let claim = vacuity::unavoidable(summary, inputs)?;
        let at = place(subject.module, claim.site.loc);
        Some(Outcome::Vacuous(match claim.kind {
            ClaimKind::Precondition => Unproved::BrokenPrecondition { at },
            ClaimKind::NarrowFactor => Unproved::WideFactor { at },
            _ => Unproved::Overflow { at },
        }))
    }

    fn without_summary(&mut self, obstacle: &Obstacle) -> Outcome {
        let Rungs { subject, witnesses, aim, .. } = &mut self.rungs;
        let summary = Summary::of_launch(*subject);
        if let Some(inputs) = vacuity::allowed_inputs(&summary).filter(|_| *aim != Aim::Proof) {
            witnesses.guess(&summary, &inputs, Defect::Race.into());
            witnesses.resume(&summary);
        }
        Outcome::Open(match obstacle {
            Obstacle::Unmodelled { loc, construct } => Some(Unproved::Unmodelled {
                construct: construct.clone(),
                at: place(subject.module, *loc),
            }),
            Obstacle::TooLarge => Some(Unproved::TooLarge),
            Obstacle::OutOfTime | Obstacle::ContradictoryPreconditions => None,
        })
    }
}
