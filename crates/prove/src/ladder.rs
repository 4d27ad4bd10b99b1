//! Takes a summary's obligations up the ladder, cheapest rung first.

use std::fmt::Write;
use std::ops::ControlFlow;
use std::time::Instant;

use kp_report::{Checks, Defect};

use crate::algebra::{Answer, Query};
use crate::obligation::{Obligation, Sink, claim, divergence, race};
use crate::smt::{Solver, Theory};
use crate::summary::{Subject, Summary};
use crate::term::{Cond, Map};
use crate::witness::Witnesses;

const SHORTCUT_FUEL: u64 = 20_000;
const ALGEBRA_FUEL: u64 = 300_000;
const INTEGER_EFFORT: u64 = 400_000;
const BITVECTOR_EFFORT: u64 = 20_000_000;
/// Once a proof is out of reach, this many obligations of a kind are still searched for a witness.
const MAX_SEARCHES: usize = 10;
/// The most obligations of a kind that wait for Z3.
const MAX_UNDECIDED: usize = 3000;

/// An obligation that no rung has refuted.
pub struct Open {
    pub obligation: Obligation,
    /// It has a solution, so no rung will.
    pub is_satisfiable: bool,
}

pub struct Ladder<'a, 'w> {
    pub summary: &'w Summary,
    pub subject: Subject<'a>,
    pub witnesses: &'w mut Witnesses<'a>,
    pub explanation: Option<&'w mut String>,
    pub open: Vec<Open>,
    pub assumptions: Vec<String>,
    /// Some obligations were never looked at.
    pub is_incomplete: bool,
    /// Stop at the first obligation with a solution, and look for no witness.
    pub wants_only_proof: bool,
    shortcuts: Map<Query, bool>,
}

impl<'a, 'w> Ladder<'a, 'w> {
    pub fn new(
        summary: &'w Summary,
        subject: Subject<'a>,
        witnesses: &'w mut Witnesses<'a>,
        explanation: Option<&'w mut String>,
    ) -> Self {
        let (open, assumptions, shortcuts) = (Vec::new(), Vec::new(), Map::default());
        Self {
            summary,
            subject,
            witnesses,
            explanation,
            open,
            assumptions,
            is_incomplete: false,
            wants_only_proof: false,
            shortcuts,
        }
    }

    pub fn is_proved(&self) -> bool {
        self.open.is_empty() && !self.is_incomplete
    }

    /// Whether Z3 could still complete the proof.
    pub fn is_provable(&self) -> bool {
        !self.is_incomplete && self.open.iter().all(|open| !open.is_satisfiable)
    }

    /// Generates the obligations for `checks`, and those that their proof rests on.
    pub fn climb_algebra(&mut self, checks: Checks) {
        let (summary, subject) = (self.summary, self.subject);
        let needs_races = checks.contains(Defect::Race) || summary.presumes_race_freedom;
        let mut wanted = vec![None];
        wanted.extend(
            [Defect::Bounds, Defect::Assert]
                .into_iter()
                .filter(|&kind| checks.contains(kind))
                .map(Some),
        );
        if (needs_races || checks.contains(Defect::Divergence))
            && self.begin(Some(Defect::Divergence))
        {
            let _ = divergence::generate(summary, subject, self);
        }
        if needs_races && self.begin(Some(Defect::Race)) {
            self.assumptions = race::generate(summary, subject, self);
        }
        for defect in wanted {
            if self.begin(defect) {
                let _ = claim::generate(summary, subject.module, defect, self);
            }
        }
    }

    /// Whether obligations of this kind are still of use.
    fn begin(&mut self, defect: Option<Defect>) -> bool {
        let is_settled = defect.is_some_and(|defect| self.witnesses.has(defect));
        let is_useless = is_settled
            || (self.wants_only_proof && !self.is_provable())
            || Instant::now() >= self.subject.deadline;
        self.is_incomplete |= is_useless;
        !is_useless
    }

    /// Gives Z3 what the algebra left undecided.
    pub fn climb_solver(&mut self, solver: &mut Solver) {
        let deadline = self.subject.deadline;
        let mut failures = 0;
        for Open { obligation, is_satisfiable } in std::mem::take(&mut self.open) {
            let is_hopeless = failures > 0 || !self.is_provable();
            let has_had_its_turn = is_hopeless && (self.wants_only_proof || failures >= 3);
            let is_witnessed = obligation.defect.is_some_and(|defect| self.witnesses.has(defect));
            if is_satisfiable || has_had_its_turn || is_witnessed || Instant::now() >= deadline {
                self.open.push(Open { obligation, is_satisfiable });
                continue;
            }
            let mut query = obligation.query.clone();
            query.background.push(obligation.refinement);
            let (mut rung, mut theory) = ("integers", Theory::Integers);
            let mut answer = solver.solve(&query, theory, INTEGER_EFFORT, deadline);
            if matches!(answer, Answer::Undecided) {
                (rung, theory) = ("bit-vectors", Theory::BitVectors);
                answer = solver.solve(&query, theory, BITVECTOR_EFFORT, deadline);
            }
            failures += usize::from(!matches!(answer, Answer::Unsatisfiable));
            self.record(obligation, answer, rung, &mut |query| {
                solver.solve(query, theory, BITVECTOR_EFFORT / 10, deadline)
            });
        }
    }

    fn record(
        &mut self,
        obligation: Obligation,
        answer: Answer,
        rung: &str,
        solve: &mut dyn FnMut(&Query) -> Answer,
    ) {
        if let Some(text) = &mut self.explanation {
            let _ = match answer {
                Answer::Unsatisfiable => {
                    writeln!(text, "proved by {rung}: {}", obligation.statement)
                }
                Answer::Satisfiable(_) => writeln!(
                    text,
                    "doubted by {rung}: {}\n  {}",
                    obligation.statement,
                    Cond::all(obligation.query.goal.clone())
                ),
                Answer::Undecided => writeln!(
                    text,
                    "left open by {rung}: {}\n  {}",
                    obligation.statement,
                    Cond::all(obligation.query.goal.clone())
                ),
            };
        }
        let is_satisfiable = match answer {
            Answer::Unsatisfiable => return,
            Answer::Satisfiable(model) => {
                if !self.wants_only_proof && obligation.defect.is_some() {
                    self.witnesses.search(self.summary, &obligation, *model, solve);
                }
                true
            }
            Answer::Undecided => false,
        };
        self.open.push(Open { obligation, is_satisfiable });
    }
}

impl Sink for Ladder<'_, '_> {
    fn refutes(&mut self, query: &Query) -> bool {
        if let Some(&known) = self.shortcuts.get(query) {
            return known;
        }
        let is_refuted = query.is_refuted(SHORTCUT_FUEL);
        if let Some(text) = self.explanation.as_mut().filter(|_| is_refuted) {
            let _ = writeln!(text, "proved by algebra: never {}", Cond::all(query.goal.clone()));
        }
        self.shortcuts.insert(query.clone(), is_refuted);
        is_refuted
    }

    fn settle(&mut self, obligation: Obligation) -> ControlFlow<()> {
        let mut answer = match obligation.refinement {
            Cond::FALSE => Answer::Unsatisfiable,
            _ => obligation.query.solve(ALGEBRA_FUEL),
        };
        if obligation.refinement != Cond::TRUE && !matches!(answer, Answer::Unsatisfiable) {
            answer =
                match (obligation.query.and([obligation.refinement]).solve(ALGEBRA_FUEL), answer) {
                    // The model may do for a witness, though the values may yet turn out equal.
                    (Answer::Undecided, Answer::Satisfiable(model)) if !self.wants_only_proof => {
                        self.witnesses.search(self.summary, &obligation, *model, &mut |query| {
                            query.solve(SHORTCUT_FUEL)
                        });
                        Answer::Undecided
                    }
                    (refined, _) => refined,
                };
        }
        let defect = obligation.defect;
        self.record(obligation, answer, "algebra", &mut |query| query.solve(ALGEBRA_FUEL / 2));
        let open = self.open.iter().filter(|open| open.obligation.defect == defect);
        let limit = if self.is_provable() && self.witnesses.findings.is_empty() {
            MAX_UNDECIDED
        } else {
            MAX_SEARCHES
        };
        if open.count() >= limit || !self.begin(defect) {
            self.is_incomplete = true;
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}
