//! Takes a summary's obligations up the ladder, cheapest rung first.

use std::ops::ControlFlow;
use std::time::Instant;

use kp_report::{Checks, Defect, Premise};

use crate::algebra::{Answer, Query};
use crate::execution::Execution;
use crate::obligation::{Concern, Obligation, Sink, claim, divergence, race};
use crate::smt::{Solver, Theory};
use crate::summary::{Subject, Summary};
use crate::term::{Cond, Map, Model};
use crate::witness::Witnesses;

const SHORTCUT_FUEL: u64 = 20_000;
const ALGEBRA_FUEL: u64 = 300_000;
/// Instructions times threads for a proof by execution, before Z3 is asked.
const EXECUTION_STEPS: u64 = 600_000_000;
const INTEGER_EFFORT: u64 = 2_000_000;
const BITVECTOR_EFFORT: u64 = 20_000_000;
/// Once a proof is out of reach, this many obligations of a kind are still searched for a witness.
const MAX_SEARCHES: usize = 10;
/// The most obligations of a kind that wait for Z3.
const MAX_UNDECIDED: usize = 3000;

/// The rungs, and what they have learned. They outlive a summary.
pub struct Rungs<'a, 's> {
    pub subject: Subject<'a>,
    pub checks: Checks,
    pub solver: &'s mut Solver,
    pub execution: Execution<'a>,
    pub witnesses: Witnesses<'a>,
    pub aim: Aim,
}

/// What the caller can use, which says when to stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    /// A proof, or a witness for each kind of defect.
    Verdict,
    Proof,
    /// One witness of any kind, if it is easy to find.
    Witness,
}

/// An obligation that no rung has refuted.
pub struct Open {
    pub obligation: Obligation,
    /// It has a solution, so no solver will.
    pub is_satisfiable: bool,
}

pub struct Ladder<'a, 's, 'r> {
    summary: &'r Summary,
    rungs: &'r mut Rungs<'a, 's>,
    pub open: Vec<Open>,
    pub assumptions: Vec<Premise>,
    /// Some obligations were never looked at.
    is_incomplete: bool,
    is_executed: bool,
    shortcuts: Map<Query, bool>,
}

impl<'a, 's, 'r> Ladder<'a, 's, 'r> {
    /// Tries the quick rungs. `inputs` describes the launches that the preconditions allow.
    pub fn climb(summary: &'r Summary, rungs: &'r mut Rungs<'a, 's>, inputs: &Query) -> Self {
        let (open, assumptions, shortcuts) = (Vec::new(), Vec::new(), Map::default());
        let mut ladder = Self {
            summary,
            rungs,
            open,
            assumptions,
            is_incomplete: false,
            is_executed: false,
            shortcuts,
        };
        ladder.rungs.witnesses.replay_example(summary);
        ladder.generate();
        if !ladder.is_proved() && ladder.rungs.aim != Aim::Proof {
            let mut doubts: Vec<Concern> = ladder
                .open
                .iter()
                .map(|open| open.obligation.concern.unwrap_or(Defect::Race.into()))
                .collect();
            doubts.dedup();
            doubts
                .into_iter()
                .for_each(|concern| ladder.rungs.witnesses.guess(summary, inputs, concern));
        }
        ladder.execute();
        ladder
    }

    /// Tries the rungs that take long.
    pub fn persevere(&mut self) {
        if !self.is_proved() && self.rungs.aim != Aim::Witness {
            self.rungs.witnesses.resume(self.summary);
            self.ask_solver();
        }
    }

    pub fn is_proved(&self) -> bool {
        self.is_executed || (self.open.is_empty() && !self.is_incomplete)
    }

    /// Whether Z3 could still complete the proof.
    pub fn is_provable(&self) -> bool {
        !self.is_incomplete
            && self.open.iter().all(|open| !open.is_satisfiable)
            && self.rungs.witnesses.shown.is_empty()
    }

    /// Generates the obligations for the checks, and those that their proof rests on.
    fn generate(&mut self) {
        let (summary, Rungs { subject, checks, .. }) = (self.summary, &*self.rungs);
        let (subject, checks) = (*subject, *checks);
        let needs_races = checks.contains(Defect::Race) || summary.presumes_race_freedom;
        if (needs_races || checks.contains(Defect::Divergence))
            && self.wants(Some(Defect::Divergence.into()))
        {
            let _ = divergence::generate(summary, subject, self);
        }
        if needs_races && self.wants(None) {
            self.assumptions = race::generate(summary, subject, self);
        }
        for defect in [None, Some(Defect::Bounds), Some(Defect::Assert), Some(Defect::Divergence)] {
            let is_checked =
                defect.map_or(self.rungs.aim != Aim::Witness, |defect| checks.contains(defect));
            if is_checked && self.wants(defect.map(Concern::from)) {
                let _ = claim::generate(summary, subject.module, defect, self);
            }
        }
    }

    /// Whether obligations of this kind are still of use.
    fn wants(&mut self, concern: Option<Concern>) -> bool {
        let is_useless = self.is_executed
            || concern.is_some_and(|concern| !self.rungs.witnesses.lacks(concern))
            || (self.rungs.aim == Aim::Proof && !self.is_provable())
            || (self.rungs.aim == Aim::Witness && !self.rungs.witnesses.shown.is_empty())
            || Instant::now() >= self.rungs.subject.deadline;
        self.is_incomplete |= is_useless;
        !is_useless
    }

    fn execute(&mut self) {
        let Rungs { execution, witnesses, aim, .. } = self.rungs;
        if *aim != Aim::Witness
            && !self.is_executed
            && !self.open.is_empty()
            && witnesses.shown.is_empty()
        {
            execution.enumerate(self.summary, self.open.iter().map(|open| &open.obligation));
            self.is_executed = execution.proves(witnesses, EXECUTION_STEPS);
        }
    }

    /// Gives Z3 what the algebra left undecided.
    fn ask_solver(&mut self) {
        let deadline = self.rungs.subject.deadline;
        let (waiting, doubted) =
            std::mem::take(&mut self.open).into_iter().partition(|open| !open.is_satisfiable);
        let (waiting, mut searches): (Vec<Open>, _) = (waiting, 0);
        self.open = doubted;
        for Open { obligation, .. } in waiting {
            let is_provable = self.is_provable() && searches == 0;
            let is_worth_a_search = self.rungs.aim == Aim::Verdict && searches < MAX_SEARCHES / 4;
            let is_witnessed =
                obligation.concern.is_some_and(|concern| !self.rungs.witnesses.lacks(concern));
            if !(is_provable || is_worth_a_search) || is_witnessed || Instant::now() >= deadline {
                self.open.push(Open { obligation, is_satisfiable: false });
                continue;
            }
            let mut query = obligation.query.clone();
            query.background.push(obligation.refinement);
            let share = if is_provable { 1 } else { 10 };
            let mut theory = Theory::Integers;
            let mut answer =
                self.rungs.solver.solve(&query, theory, INTEGER_EFFORT / share, deadline);
            if matches!(answer, Answer::Undecided) {
                theory = Theory::BitVectors;
                answer =
                    self.rungs.solver.solve(&query, theory, BITVECTOR_EFFORT / share, deadline);
            }
            searches += usize::from(!is_provable || !matches!(answer, Answer::Unsatisfiable));
            self.record(obligation, answer, Some(theory));
        }
    }

    /// `theory` is `None` for the algebra.
    fn record(&mut self, obligation: Obligation, answer: Answer, theory: Option<Theory>) {
        let rung = match theory {
            None => "algebra",
            Some(Theory::Integers) => "integers",
            Some(Theory::BitVectors) => "bit-vectors",
        };
        let (statement, goal) =
            (&obligation.goal, || Cond::all(obligation.query.goal.iter().copied()));
        self.rungs.witnesses.note(|| match answer {
            Answer::Unsatisfiable => format!("proved by {rung}: {statement}"),
            Answer::Satisfiable(_) => format!("doubted by {rung}: {statement}\n  {}", goal()),
            Answer::Undecided => format!("left open by {rung}: {statement}\n  {}", goal()),
        });
        let is_satisfiable = match answer {
            Answer::Unsatisfiable => return,
            Answer::Satisfiable(model) => {
                self.search(&obligation, *model, theory);
                true
            }
            Answer::Undecided => false,
        };
        self.open.push(Open { obligation, is_satisfiable });
    }

    fn search(&mut self, obligation: &Obligation, model: Model, theory: Option<Theory>) {
        let Rungs { solver, witnesses, subject, aim, .. } = self.rungs;
        if *aim != Aim::Proof && obligation.concern.is_some() {
            witnesses.search(self.summary, obligation, model, &mut |query| match theory {
                None => query.solve(ALGEBRA_FUEL / 3),
                Some(theory) => solver.solve(query, theory, INTEGER_EFFORT / 2, subject.deadline),
            });
        }
    }
}

impl Sink for Ladder<'_, '_, '_> {
    fn refutes(&mut self, query: &Query) -> bool {
        if let Some(&known) = self.shortcuts.get(query) {
            return known;
        }
        let is_refuted =
            Instant::now() < self.rungs.subject.deadline && query.is_refuted(SHORTCUT_FUEL);
        if is_refuted {
            self.rungs.witnesses.note(|| {
                format!("proved by algebra: never {}", Cond::all(query.goal.iter().copied()))
            });
        }
        self.shortcuts.insert(query.clone(), is_refuted);
        is_refuted
    }

    fn proceed(&mut self) -> ControlFlow<()> {
        if self.wants(None) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn settle(&mut self, obligation: Obligation) -> ControlFlow<()> {
        let concern = obligation.concern;
        if !self.wants(concern) {
            return ControlFlow::Break(());
        }
        let fuel = if self.rungs.witnesses.shown.is_empty() { ALGEBRA_FUEL } else { SHORTCUT_FUEL };
        let mut answer = if obligation.refinement == Cond::FALSE {
            Answer::Unsatisfiable
        } else {
            obligation.query.solve(fuel)
        };
        if obligation.refinement != Cond::TRUE && !matches!(answer, Answer::Unsatisfiable) {
            answer = match (obligation.query.and([obligation.refinement]).solve(fuel), answer) {
                // The model may do for a witness, though the values may yet turn out equal.
                (Answer::Undecided, Answer::Satisfiable(model)) => {
                    self.search(&obligation, *model, None);
                    Answer::Undecided
                }
                (refined, _) => refined,
            };
        }
        if matches!(answer, Answer::Undecided) {
            answer = obligation
                .query
                .and([obligation.refinement])
                .sample(SHORTCUT_FUEL)
                .map_or(answer, Answer::Satisfiable);
        }
        self.record(obligation, answer, None);
        // Where the algebra struggles, one execution may spare it all the rest.
        if self.open.len() == 2 && self.is_provable() {
            self.execute();
        }
        let open = self.open.iter().filter(|open| open.obligation.concern == concern).count();
        if open >= if self.is_provable() { MAX_UNDECIDED } else { MAX_SEARCHES }
            || !self.wants(concern)
        {
            self.is_incomplete = true;
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}
