//! The order in which summaries, rungs and witness searches are tried, and the verdict they give.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Instant;

use kp_ir::Op;
use kp_ir::analysis::reachable_functions;
use kp_report::{Checks, Defect, Evidence, Verdict};

use crate::execution::Execution;
use crate::ladder::Ladder;
use crate::obligation::overflow;
use crate::smt::Solver;
use crate::summary::{ClaimKind, ObjectId, Obstacle, Strategy, Subject, Summary};
use crate::witness::Witnesses;
use crate::{Conclusion, Options, advice, place};

/// Instructions times threads for a proof by execution: before Z3 is asked, and as a last resort.
const QUICK_EXECUTION_STEPS: u64 = 30_000_000;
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
    subject: Subject<'a>,
    checks: Checks,
    solver: &'s mut Solver,
    witnesses: Witnesses<'a>,
    explanation: Option<String>,
    /// Look for no witness.
    wants_only_proof: bool,
    has_guessed: bool,
    execution: Execution<'a>,
    /// The summaries that are still worth trying.
    strategies: Vec<Strategy>,
    hints: Option<advice::Hints>,
}

pub fn conclude(subject: Subject<'_>, options: &Options, solver: &mut Solver) -> Conclusion {
    let mut attempts = Attempts::new(subject, options.checks, solver, false);
    attempts.hints = options.advise.then(advice::Hints::default);
    attempts.explanation = options.explain.then(String::new);
    let outcome = attempts.run();
    let Attempts { witnesses, explanation, hints, .. } = attempts;
    let (mut verdict, assumptions) = match (Evidence::new(witnesses.findings), outcome) {
        (Some(evidence), _) => (Verdict::Fail(evidence), Vec::new()),
        (None, Outcome::Proved(assumptions)) => (Verdict::Pass, assumptions),
        (None, Outcome::Final(verdict)) => (verdict, Vec::new()),
        (None, Outcome::Open(reason)) => (Verdict::Unknown(reason), Vec::new()),
    };
    let safe_if =
        advice::advise(subject, options, solver, &hints.unwrap_or_default(), &mut verdict);
    Conclusion { verdict, assumptions, safe_if, explanation: explanation.unwrap_or_default() }
}

/// The assumptions of a proof that holds for each input on its own.
pub fn prove_each(
    subject: Subject<'_>,
    checks: Checks,
    solver: &mut Solver,
) -> Option<Vec<String>> {
    let summary = Summary::of(subject, FIRST_STRATEGY).ok()?;
    let spared = overflow::spares_all(&summary, &overflow::some_input(&summary).ok()?);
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
        Self {
            subject,
            checks,
            solver,
            witnesses: Witnesses::new(subject, checks),
            explanation: None,
            wants_only_proof,
            has_guessed: false,
            execution: Execution::new(subject, checks),
            strategies: vec![FIRST_STRATEGY],
            hints: None,
        }
    }

    pub fn has_witness(&self) -> bool {
        !self.witnesses.findings.is_empty()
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
        if !self.has_witness() && self.execution.proves(&mut self.witnesses, LONG_EXECUTION_STEPS) {
            self.note("proved by execution with unknown values");
            return Outcome::Proved(self.general_assumptions(None));
        }
        let mut reason = first_reason.unwrap_or_default();
        if Instant::now() >= self.subject.deadline {
            reason = format!("out of time; {reason}");
        }
        Outcome::Open(
            self.solver
                .trouble
                .iter()
                .fold(reason, |reason, trouble| format!("{reason} ({trouble})")),
        )
    }

    fn consider(&mut self, strategy: Strategy) {
        if !self.strategies.contains(&strategy) {
            self.strategies.push(strategy);
        }
    }

    fn attempt(&mut self, strategy: Strategy) -> Outcome {
        let (subject, module) = (self.subject, self.subject.module);
        let contradiction = Outcome::Final(Verdict::Error(
            "the preconditions contradict each other or the launch".into(),
        ));
        let summary = match Summary::of(subject, strategy) {
            Ok(summary) => summary,
            Err(Obstacle::ContradictoryPreconditions) => return contradiction,
            Err(obstacle) => return self.without_summary(&obstacle),
        };
        let Ok(inputs) = overflow::some_input(&summary) else { return contradiction };
        if let Some(text) = &mut self.explanation {
            text.push_str(&summary.describe(module));
        }
        let mut explanation = self.explanation.take();
        let mut witnesses =
            std::mem::replace(&mut self.witnesses, Witnesses::new(subject, self.checks));
        let mut ladder = Ladder::new(&summary, subject, &mut witnesses, explanation.as_mut());
        ladder.wants_only_proof = self.wants_only_proof;
        ladder.climb_algebra(self.checks);
        let mut is_executed = false;
        if !ladder.is_proved() {
            if !self.wants_only_proof && !std::mem::replace(&mut self.has_guessed, true) {
                let mut doubts: Vec<Defect> = ladder
                    .open
                    .iter()
                    .map(|open| open.obligation.defect.unwrap_or(Defect::Race))
                    .collect();
                doubts.dedup();
                doubts
                    .into_iter()
                    .for_each(|defect| ladder.witnesses.guess(&summary, &inputs, defect));
            }
            self.execution.enumerate(&summary, ladder.open.iter().map(|open| &open.obligation));
            is_executed = ladder.witnesses.findings.is_empty()
                && self.execution.proves(ladder.witnesses, QUICK_EXECUTION_STEPS);
            if !is_executed {
                ladder.climb_solver(self.solver);
            }
        }
        let (is_proved, open, assumed) = (ladder.is_proved(), ladder.open, ladder.assumptions);
        (self.witnesses, self.explanation) = (witnesses, explanation);
        if is_executed {
            self.note("proved by execution with unknown values");
        }
        if is_proved || is_executed {
            return match overflow::unavoidable(&summary, inputs) {
                Some(loc) => Outcome::Final(Verdict::Unknown(format!(
                    "the signed arithmetic at {} overflows in some thread of this launch; use a wider or an unsigned type",
                    place(module, loc)
                ))),
                None => {
                    Outcome::Proved([self.general_assumptions(Some(&summary)), assumed].concat())
                }
            };
        }
        if !self.checks.contains(Defect::Race) && summary.presumes_race_freedom {
            self.consider(Strategy { presume_race_freedom: false, ..strategy });
        }
        if summary.barriers.iter().any(|barrier| barrier.scope == kp_ir::Scope::Warp) {
            self.consider(Strategy { use_warp_barriers: false, ..strategy });
        }
        if !summary.loops.is_empty() {
            self.consider(Strategy { thorough: true, ..strategy });
        }
        let worst = open.iter().find(|open| open.is_satisfiable).or(open.first());
        if let Some(hints) = self.hints.as_mut().filter(|_| {
            strategy == FIRST_STRATEGY
                && (self.witnesses.findings.is_empty() || subject.setup.grid.local_size_is_guessed)
        }) {
            *hints = advice::Hints::of(
                &summary,
                subject.deadline,
                open.iter().map(|open| &open.obligation),
            );
        }
        Outcome::Open(
            worst.map_or_else(|| "not every obligation was looked at".into(), advice::reason),
        )
    }

    fn without_summary(&mut self, obstacle: &Obstacle) -> Outcome {
        if !self.wants_only_proof {
            let summary = Summary::of_launch(self.subject);
            if let Ok(inputs) = overflow::some_input(&summary) {
                self.witnesses.guess(&summary, &inputs, Defect::Race);
            }
        }
        Outcome::Open(match obstacle {
            Obstacle::Unmodelled { loc, what } => {
                format!("{what} at {} has no model", place(self.subject.module, *loc))
            }
            Obstacle::TooLarge => "the kernel is too large to summarise".into(),
            Obstacle::OutOfTime | Obstacle::ContradictoryPreconditions => {
                "the kernel was not summarised".into()
            }
        })
    }

    fn note(&mut self, line: &str) {
        if let Some(text) = &mut self.explanation {
            let _ = writeln!(text, "{line}");
        }
    }

    fn harmless_constructs(&self) -> BTreeSet<String> {
        let Subject { module, kernel, .. } = self.subject;
        let functions = reachable_functions(module, kernel.function).into_iter();
        let constructs = functions.flat_map(|id| module.functions[id].insts()).filter_map(|inst| {
            let Op::Unmodelled { what, has_effects: false } = &inst.op else { return None };
            Some(format!("no memory is touched, and no thread waits, in {what}"))
        });
        constructs.collect()
    }

    /// Without a summary, nothing is known about which of them are needed.
    fn general_assumptions(&self, summary: Option<&Summary>) -> Vec<String> {
        let mut assumptions = Vec::new();
        if summary.is_none_or(|summary| {
            summary.claims.iter().any(|claim| claim.kind == ClaimKind::NoOverflow)
        }) {
            assumptions.push(
                "no signed overflow in operations that feed an address or a branch".to_owned(),
            );
        }
        assumptions.extend(self.harmless_constructs());
        if self.checks.contains(Defect::Bounds) {
            let buffers = self
                .subject
                .setup
                .buffers
                .iter()
                .filter(|buffer| buffer.size.is_none() && buffer.image.is_none());
            let mut unchecked: Vec<&str> = buffers.map(|buffer| buffer.name.as_str()).collect();
            let dynamic = self
                .subject
                .module
                .globals
                .values()
                .filter(|global| global.size.or(self.subject.setup.shared_bytes).is_none());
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
