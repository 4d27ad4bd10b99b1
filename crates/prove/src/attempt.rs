//! The order in which summaries, rungs and witness searches are tried, and the verdict they give.

use std::collections::BTreeSet;
use std::time::Instant;

use kp_ir::analysis::reachable_functions;
use kp_ir::{Op, Scope};
use kp_report::{Checks, Defect, Evidence, Verdict};

use crate::advice::Hints;
use crate::execution::Execution;
use crate::ladder::{Ladder, Rungs};
use crate::obligation::overflow;
use crate::smt::Solver;
use crate::summary::{ClaimKind, ObjectId, Obstacle, Strategy, Subject, Summary};
use crate::witness::Witnesses;
use crate::{Conclusion, Options, advice, place};

/// Instructions times threads for a proof by execution, as a last resort.
const LONG_EXECUTION_STEPS: u64 = 3_000_000_000;

pub const FIRST_STRATEGY: Strategy =
    Strategy { presume_race_freedom: true, use_warp_barriers: true, thorough: false };

/// How an attempt with one summary ends, unless it finds a witness.
pub enum Outcome {
    /// With its assumptions.
    Proved(Vec<String>),
    /// No other summary would do better.
    Final(Verdict),
    Open(String),
}

pub struct Attempts<'a, 's> {
    rungs: Rungs<'a, 's>,
    /// The summaries that are worth trying.
    strategies: Vec<Strategy>,
    /// `None` if no advice is wanted.
    hints: Option<Hints>,
}

pub fn conclude(subject: Subject<'_>, options: &Options, solver: &mut Solver) -> Conclusion {
    let mut attempts = Attempts::new(subject, options.checks, solver, false);
    attempts.hints = options.advise.then(Hints::default);
    attempts.rungs.witnesses.log = options.explain.then(String::new);
    let outcome = attempts.run();
    let Attempts { rungs: Rungs { witnesses, .. }, hints, .. } = attempts;
    let (mut verdict, assumptions) = match (Evidence::new(witnesses.findings), outcome) {
        (Some(evidence), _) => (Verdict::Fail(evidence), Vec::new()),
        (None, Outcome::Proved(assumptions)) => (Verdict::Pass, assumptions),
        (None, Outcome::Final(verdict)) => (verdict, Vec::new()),
        (None, Outcome::Open(reason)) => (Verdict::Unknown(reason), Vec::new()),
    };
    let safe_if =
        advice::advise(subject, options.checks, solver, &hints.unwrap_or_default(), &mut verdict);
    Conclusion { verdict, assumptions, safe_if, explanation: witnesses.log.unwrap_or_default() }
}

/// The assumptions of a proof that holds for each input on its own.
pub fn prove_each(
    subject: Subject<'_>,
    checks: Checks,
    solver: &mut Solver,
) -> Option<Vec<String>> {
    let summary = Summary::of(subject, FIRST_STRATEGY).ok()?;
    let spared = overflow::spares_all(&summary, &overflow::allowed_inputs(&summary)?);
    match spared.then(|| Attempts::new(subject, checks, solver, true).run())? {
        Outcome::Proved(assumptions) => Some(assumptions),
        Outcome::Final(_) | Outcome::Open(_) => None,
    }
}

impl<'a, 's> Attempts<'a, 's> {
    pub fn new(
        subject: Subject<'a>,
        checks: Checks,
        solver: &'s mut Solver,
        wants_only_proof: bool,
    ) -> Self {
        solver.trouble = None;
        let (execution, witnesses) =
            (Execution::new(subject, checks), Witnesses::new(subject, checks));
        let rungs = Rungs { subject, checks, solver, execution, witnesses, wants_only_proof };
        Self { rungs, strategies: vec![FIRST_STRATEGY], hints: None }
    }

    pub fn has_witness(&self) -> bool {
        !self.rungs.witnesses.findings.is_empty()
    }

    pub fn run(&mut self) -> Outcome {
        let mut first_reason = None;
        let mut next = 0;
        while let Some(&strategy) = self.strategies.get(next).filter(|_| !self.has_witness()) {
            next += 1;
            match self.attempt(strategy) {
                Outcome::Open(reason) => _ = first_reason.get_or_insert(reason),
                settled => return settled,
            }
        }
        if !self.has_witness()
            && self.rungs.execution.proves(&mut self.rungs.witnesses, LONG_EXECUTION_STEPS)
        {
            return Outcome::Proved(self.assumptions(None));
        }
        let mut reason = first_reason.unwrap_or_default();
        if Instant::now() >= self.rungs.subject.deadline {
            reason = format!("out of time; {reason}");
        }
        let trouble = self.rungs.solver.trouble.iter();
        Outcome::Open(trouble.fold(reason, |reason, trouble| format!("{reason} ({trouble})")))
    }

    fn attempt(&mut self, strategy: Strategy) -> Outcome {
        let subject = self.rungs.subject;
        let contradiction = Outcome::Final(Verdict::Error(
            "the preconditions contradict each other or the launch".into(),
        ));
        let summary = match Summary::of(subject, strategy) {
            Ok(summary) => summary,
            Err(Obstacle::ContradictoryPreconditions) => return contradiction,
            Err(obstacle) => return self.without_summary(&obstacle),
        };
        let Some(inputs) = overflow::allowed_inputs(&summary) else { return contradiction };
        self.rungs.witnesses.note(|| summary.describe(subject.module));
        let ladder = Ladder::climb(&summary, &mut self.rungs, &inputs);
        let (is_proved, open, assumed) = (ladder.is_proved(), ladder.open, ladder.assumptions);
        if is_proved {
            return match overflow::unavoidable(&summary, inputs) {
                Some(loc) => Outcome::Final(Verdict::Unknown(format!(
                    "the signed arithmetic at {} overflows in some thread of this launch; use a wider or an unsigned type",
                    place(subject.module, loc)
                ))),
                None => Outcome::Proved([self.assumptions(Some(&summary)), assumed].concat()),
            };
        }
        let uses_warps = summary.barriers.iter().any(|barrier| barrier.scope == Scope::Warp);
        let rests_on_races =
            summary.presumes_race_freedom && !self.rungs.checks.contains(Defect::Race);
        let alternatives = [
            (rests_on_races, Strategy { presume_race_freedom: false, ..strategy }),
            (uses_warps, Strategy { use_warp_barriers: false, ..strategy }),
            (!summary.loops.is_empty(), Strategy { thorough: true, ..strategy }),
        ];
        for (may_help, alternative) in alternatives {
            if may_help && !self.strategies.contains(&alternative) {
                self.strategies.push(alternative);
            }
        }
        let needs_advice = !self.has_witness() || subject.setup.grid.local_size_is_guessed;
        if let Some(hints) =
            self.hints.as_mut().filter(|_| needs_advice && strategy == FIRST_STRATEGY)
        {
            *hints =
                Hints::of(&summary, subject.deadline, open.iter().map(|open| &open.obligation));
        }
        let worst = open.iter().find(|open| open.is_satisfiable).or(open.first());
        Outcome::Open(
            worst.map_or_else(|| "not every obligation was looked at".into(), advice::reason),
        )
    }

    fn without_summary(&mut self, obstacle: &Obstacle) -> Outcome {
        let Rungs { subject, witnesses, wants_only_proof, .. } = &mut self.rungs;
        let summary = Summary::of_launch(*subject);
        if let Some(inputs) = overflow::allowed_inputs(&summary).filter(|_| !*wants_only_proof) {
            witnesses.guess(&summary, &inputs, Defect::Race);
            witnesses.resume(&summary);
        }
        Outcome::Open(match obstacle {
            Obstacle::Unmodelled { loc, what } => {
                format!("{what} at {} has no model", place(subject.module, *loc))
            }
            Obstacle::TooLarge => "the kernel is too large to summarise".into(),
            Obstacle::OutOfTime | Obstacle::ContradictoryPreconditions => {
                "the kernel was not summarised".into()
            }
        })
    }

    fn harmless_constructs(&self) -> BTreeSet<String> {
        let Subject { module, kernel, .. } = self.rungs.subject;
        let functions = reachable_functions(module, kernel.function).into_iter();
        let constructs = functions.flat_map(|id| module.functions[id].insts()).filter_map(|inst| {
            let Op::Unmodelled { what, has_effects: false } = &inst.op else { return None };
            Some(format!("no memory is touched, and no thread waits, in {what}"))
        });
        constructs.collect()
    }

    /// Without a summary, nothing is known about which of them are needed.
    fn assumptions(&self, summary: Option<&Summary>) -> Vec<String> {
        let mut assumptions = Vec::new();
        if summary.is_none_or(|summary| {
            summary.claims.iter().any(|claim| claim.kind == ClaimKind::NoOverflow)
        }) {
            assumptions.push(
                "no signed overflow in operations that feed an address or a branch".to_owned(),
            );
        }
        assumptions.extend(self.harmless_constructs());
        if self.rungs.checks.contains(Defect::Bounds) {
            let buffers = self
                .rungs
                .subject
                .setup
                .buffers
                .iter()
                .filter(|buffer| buffer.size.is_none() && buffer.image.is_none());
            let mut unchecked: Vec<&str> = buffers.map(|buffer| buffer.name.as_str()).collect();
            let dynamic =
                self.rungs.subject.module.globals.values().filter(|global| {
                    global.size.or(self.rungs.subject.setup.shared_bytes).is_none()
                });
            unchecked.extend(dynamic.map(|global| global.name.as_str()));
            if let Some(summary) = summary {
                let is_used = |name: &&str| {
                    summary
                        .accesses
                        .iter()
                        .any(|access| summary.objects[access.object.0].name == *name)
                };
                unchecked.retain(is_used);
                if summary.accesses.iter().any(|access| access.object == ObjectId::UNKNOWN) {
                    unchecked.push("what pointers read from memory point to");
                }
            }
            if !unchecked.is_empty() {
                assumptions.push(format!(
                    "bounds are not checked where no size is known: {}",
                    unchecked.join(", ")
                ));
            }
        }
        assumptions
    }
}
