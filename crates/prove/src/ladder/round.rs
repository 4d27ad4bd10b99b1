//! The obligations of one summary, on their way up the ladder.

use std::ops::ControlFlow;

use kp_report::{Checks, Defect, Goal, Obstacle, Premise, Unproved};

use super::plan::Step;
use super::{Doubt, Ladder, hand_over, signs};
use crate::advice::Hints;
use crate::algebra::{Answer, Query};
use crate::obligation::{Concern, Obligation, Sink, claim, kinds};
use crate::pipeline;
use crate::smt::Theory;
use crate::summary::Summary;
use crate::term::{self, Cond, Map, Model, Role, atoms_of};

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

/// An obligation that no rung has refuted.
struct Open {
    obligation: Obligation,
    /// It has a solution, so no solver will.
    is_satisfiable: bool,
    /// Its solutions may have strides that no caller would pass.
    needs_strides: bool,
}

pub(super) struct Round<'r, 'a> {
    summary: &'r Summary,
    ladder: &'r mut Ladder<'a>,
    open: Vec<Open>,
    /// What the obligations rest on, beyond the summary.
    premises: Vec<Premise>,
    coverage: Coverage,
    /// All obligations of the kinds that are hard to execute have been looked at.
    has_early_kinds: bool,
    shortcuts: Map<Query, bool>,
    /// What the summary has left to runs is not proved, for this reason if they were tried.
    unsampled: Option<Option<Unproved>>,
}

/// How much of the kernel the obligations that are not open speak for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    /// Some obligations have not been looked at.
    Partial,
    /// Every obligation is either refuted or open, so far.
    Complete,
    /// The executor has proved the kernel, whatever is open.
    Executed,
}

impl Open {
    /// Says what could not be shown, and what stood in the way.
    fn reason(&self) -> Unproved {
        let Obligation { goal, query, concern, .. } = &self.obligation;
        let mut symbols = atoms_of(&query.goal, &[]).into_iter().filter_map(|atom| atom.symbol());
        let untracked = symbols.find(|symbol| {
            matches!(symbol.role(), Role::Opaque | Role::Contents { is_initial: false, .. })
        });
        let obstacle = match untracked {
            _ if concern.is_none() || matches!(goal, Goal::StartAligned { .. }) => {
                Obstacle::Unmodelled
            }
            _ if matches!(goal, Goal::InLostBounds { .. }) => Obstacle::LostSize,
            _ if !self.is_satisfiable => Obstacle::Arithmetic,
            _ if self.needs_strides => Obstacle::Strides,
            Some(symbol) => Obstacle::Untracked(symbol.name()),
            None if self.obligation.wrapping().next().is_some() => Obstacle::WrapAround,
            None => Obstacle::NoReplay,
        };
        Unproved::Open { goal: goal.clone(), obstacle }
    }
}

impl<'r, 'a> Round<'r, 'a> {
    pub fn new(summary: &'r Summary, ladder: &'r mut Ladder<'a>) -> Self {
        let (open, premises, shortcuts) = Default::default();
        Self {
            summary,
            ladder,
            open,
            premises,
            coverage: Coverage::Partial,
            has_early_kinds: false,
            shortcuts,
            unsampled: summary.has_pipelines.then_some(None),
        }
    }

    pub fn is_proved(&self) -> bool {
        match self.coverage {
            Coverage::Partial => false,
            Coverage::Complete => self.open.is_empty() && self.unsampled.is_none(),
            Coverage::Executed => true,
        }
    }

    /// Whether Z3 could still complete the proof.
    pub fn is_provable(&self) -> bool {
        self.coverage == Coverage::Complete && !self.is_doubted() && !self.ladder.has_witness()
    }

    /// Whether an obligation has a solution.
    pub fn is_doubted(&self) -> bool {
        self.open.iter().any(|open| open.is_satisfiable)
    }

    pub fn into_premises(self) -> Vec<Premise> {
        self.premises
    }

    pub fn doubt(&self) -> Doubt {
        let reason = self.worst().map(Open::reason).or(self.unsampled.clone().flatten());
        Doubt { reason, shortage: term::shortage() }
    }

    /// The open obligation that says most of why there is no proof.
    fn worst(&self) -> Option<&Open> {
        self.open
            .iter()
            .min_by_key(|open| (!open.is_satisfiable, open.obligation.concern.is_some()))
    }

    /// The free inputs of either sign that the open obligations divide by.
    pub fn signed_divisors(&self) -> Vec<usize> {
        let goals = self.open.iter().flat_map(|open| &open.obligation.query.goal);
        signs::divisors(&self.summary.inputs, &goals.copied().collect::<Vec<_>>())
    }

    pub fn replay_example(&mut self) {
        self.ladder.witnesses.replay_example(self.summary);
    }

    pub fn resume_replays(&mut self) {
        self.ladder.witnesses.resume(self.summary);
    }

    /// `inputs` describes the launches that the preconditions allow.
    pub fn try_ordinary_launches(&mut self, inputs: &Query) {
        let concerns = self.open.iter().map(|open| open.obligation.concern);
        for concern in concerns.chain(self.unsampled.iter().map(|_| None)) {
            let concern = concern.unwrap_or(Defect::Race.into());
            self.ladder.witnesses.guess(self.summary, inputs, concern);
        }
    }

    pub fn propose_remedies(&mut self) {
        if let Some(worst) = self.worst() {
            self.ladder.hints = Hints::of(self.summary, self.ladder.subject, &worst.obligation);
        }
    }

    /// Generates the obligations for the checks, and those that their proof rests on.
    pub fn generate(&mut self) {
        let (summary, subject) = (self.summary, self.ladder.subject);
        let mut needed = subject.checks;
        if summary.presumes_race_freedom {
            needed = needed.with(Defect::Race);
        }
        self.coverage = Coverage::Complete;
        let early = subject.checks.and(kinds::HARD_TO_EXECUTE);
        self.generate_kinds(early, early);
        self.has_early_kinds = self.coverage == Coverage::Complete;
        self.generate_kinds(needed.without(early), subject.checks.without(early));
        if self.ladder.plan.seeks.proof && self.wants(None) {
            let _ = claim::generate(summary, subject, None, self);
        }
    }

    /// The obligations on the pairs of threads for some kinds, and on single threads for others.
    fn generate_kinds(&mut self, pairs: Checks, claims: Checks) {
        let (summary, subject) = (self.summary, self.ladder.subject);
        // A generator stops only when `Sink` tells it to, which has then noted the gap.
        for (defect, generate) in kinds::pairs(pairs) {
            if self.wants_kind(defect) {
                let _ = generate(summary, subject, self);
            }
        }
        for defect in kinds::each(claims) {
            if self.wants_kind(defect) {
                let _ = claim::generate(summary, subject, Some(defect), self);
            }
        }
    }

    fn wants_kind(&mut self, defect: Defect) -> bool {
        let lacking = Concern::all_of(defect).find(|&it| self.ladder.witnesses.lacks(it));
        self.wants(Some(lacking.unwrap_or(defect.into())))
    }

    /// Whether obligations of this concern are still of use. If not, the caller leaves them out.
    fn wants(&mut self, concern: Option<Concern>) -> bool {
        let seeks = self.ladder.plan.seeks;
        let is_useless = self.coverage == Coverage::Executed
            || concern.is_some_and(|concern| !self.ladder.witnesses.lacks(concern))
            || (!seeks.witnesses && !self.is_provable())
            || (!seeks.proof && self.ladder.has_witness())
            || term::shortage().is_some();
        if is_useless {
            self.leave_out();
        }
        !is_useless
    }

    fn leave_out(&mut self) {
        if self.coverage == Coverage::Complete {
            self.coverage = Coverage::Partial;
        }
    }

    pub fn try_group_orders(&mut self, inputs: &Query) {
        let Ladder { subject, runner, .. } = *self.ladder;
        match (!self.ladder.has_witness())
            .then(|| hand_over::prove(subject, self.summary, runner))
            .flatten()
        {
            Some(hand_over::Finding::Proved(premises)) => {
                (self.premises, self.coverage) = (premises, Coverage::Executed);
            }
            Some(hand_over::Finding::Suspected(order)) => {
                self.ladder.witnesses.replay_order(self.summary, inputs, order);
            }
            None => {}
        }
    }

    pub fn sample_pipelines(&mut self, inputs: &Query) {
        let Ladder { subject, runner, explanation, .. } = *self.ladder;
        if self.unsampled.is_none() || self.ladder.has_witness() || term::shortage().is_some() {
            return;
        }
        self.premises
            .extend(subject.survey.uses.shared_addresses.then_some(Premise::AnySharedLayout));
        let failure = pipeline::prove(subject, self.summary, inputs, runner, explanation).err();
        self.unsampled = failure.map(|pipeline::Failure { reason, suspect }| {
            explanation.note(|| format!("no proof from runs: {reason}"));
            if let Some(model) = suspect.filter(|_| self.ladder.plan.seeks.witnesses) {
                self.ladder.witnesses.replay_suspect(self.summary, *model);
            }
            Some(*reason)
        });
    }

    pub fn execute(&mut self) {
        if self.coverage != Coverage::Executed
            && (!self.open.is_empty() || self.unsampled.is_some())
            && !self.ladder.has_witness()
        {
            let execution = &mut self.ladder.execution;
            if self.has_early_kinds {
                let open = self.open.iter().filter_map(|open| open.obligation.concern);
                let open = open.map(|concern| concern.defect).fold(Checks::NONE, Checks::with);
                execution.spare(self.summary, kinds::HARD_TO_EXECUTE.without(open));
            }
            execution.enumerate(self.summary, self.open.iter().map(|open| &open.obligation));
            if execution.proves(EXECUTION_STEPS) {
                self.coverage = Coverage::Executed;
            }
        }
    }

    /// Gives Z3 what the algebra left undecided.
    pub fn ask_solver(&mut self) {
        let budget = self.ladder.subject.budget;
        let (waiting, doubted) =
            std::mem::take(&mut self.open).into_iter().partition(|open| !open.is_satisfiable);
        let (waiting, mut searches): (Vec<Open>, _) = (waiting, 0);
        self.open = doubted;
        for Open { obligation, .. } in waiting {
            let is_provable = self.is_provable() && searches == 0;
            let is_worth_a_search = self.ladder.plan.seeks.witnesses && searches < MAX_SEARCHES / 4;
            let is_witnessed =
                obligation.concern.is_some_and(|concern| !self.ladder.witnesses.lacks(concern));
            if !(is_provable || is_worth_a_search) || is_witnessed || term::shortage().is_some() {
                self.open.push(Open { obligation, is_satisfiable: false, needs_strides: false });
                continue;
            }
            let mut query = obligation.query.clone();
            query.background.push(obligation.refinement);
            let share = if is_provable { 1 } else { 10 };
            let mut theory = Theory::Integers;
            let mut answer =
                self.ladder.solver.solve(&query, theory, INTEGER_EFFORT / share, budget);
            if matches!(answer, Answer::Undecided) {
                theory = Theory::BitVectors;
                answer = self.ladder.solver.solve(&query, theory, BITVECTOR_EFFORT / share, budget);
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
        self.ladder.explanation.note(|| match answer {
            Answer::Unsatisfiable => format!("proved by {rung}: {statement}"),
            Answer::Satisfiable(_) => format!("doubted by {rung}: {statement}\n  {}", goal()),
            Answer::Undecided => format!("left open by {rung}: {statement}\n  {}", goal()),
        });
        let needs_strides = matches!(&obligation.goal, Goal::NoRace { accesses, .. }
 if accesses.iter().any(|it| self.summary.strides.doubts(self.ladder.subject, &it.1)));
        let is_satisfiable = match answer {
            Answer::Unsatisfiable => return,
            Answer::Satisfiable(_) if needs_strides => true,
            Answer::Satisfiable(model) => {
                self.search(&obligation, *model, theory);
                true
            }
            Answer::Undecided => false,
        };
        term::charge(size_of::<Open>() + obligation.query.bytes());
        self.open.push(Open { obligation, is_satisfiable, needs_strides });
    }

    fn search(&mut self, obligation: &Obligation, model: Model, theory: Option<Theory>) {
        let Ladder { solver, witnesses, subject, plan, .. } = self.ladder;
        let can_show = !matches!(obligation.goal, Goal::InLostBounds { .. });
        if plan.seeks.witnesses && obligation.concern.is_some() && can_show {
            witnesses.search(self.summary, obligation, model, &mut |query| match theory {
                None => query.solve(ALGEBRA_FUEL / 3),
                Some(theory) => solver.solve(query, theory, INTEGER_EFFORT / 2, subject.budget),
            });
        }
    }
}

impl Sink for Round<'_, '_> {
    fn refutes(&mut self, query: &Query) -> bool {
        if let Some(&known) = self.shortcuts.get(query) {
            return known;
        }
        let is_refuted = query.is_refuted(SHORTCUT_FUEL);
        if is_refuted {
            self.ladder.explanation.note(|| {
                format!("proved by algebra: never {}", Cond::all(query.goal.iter().copied()))
            });
        }
        term::charge(query.bytes());
        self.shortcuts.insert(query.clone(), is_refuted);
        is_refuted
    }

    fn rest_on(&mut self, premise: Premise) {
        if !self.premises.contains(&premise) {
            self.premises.push(premise);
        }
    }

    fn proceed(&mut self) -> ControlFlow<()> {
        if self.wants(None) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn settle(&mut self, obligation: Obligation) -> ControlFlow<()> {
        let concern = obligation.concern;
        if !self.wants(concern) {
            return ControlFlow::Break(());
        }
        let fuel = if self.ladder.has_witness() { SHORTCUT_FUEL } else { ALGEBRA_FUEL };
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
        if self.open.len() == 2
            && self.is_provable()
            && self.ladder.plan.steps.contains(&Step::Execution)
        {
            self.execute();
        }
        let open = self.open.iter().filter(|open| open.obligation.concern == concern).count();
        if open >= if self.is_provable() { MAX_UNDECIDED } else { MAX_SEARCHES }
            || !self.wants(concern)
        {
            self.leave_out();
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}
