//! Checks several options at once, and shrinks a set that fails.

use kp_report::{Finding, Reason, Reproducer, Verdict};

use super::bench::{Bench, disappointment};
use super::covering::tuples;
use super::model::{Model, Set, members};
use super::row::Stage;
use super::sign::{Claim, Sign};
use crate::Settings;
use crate::failure::{self, Input, Problem};

/// Looking further into one combination costs more builds than it is likely to be worth.
const MAX_FINDINGS: usize = 3;
/// The subsets of a set up to this size are few enough to try them all.
const MAX_EXHAUSTIVE: u32 = 6;

pub(super) struct Combiner<'c> {
    pub bench: &'c mut Bench,
    pub model: &'c Model,
    /// The options that passed alone. The others are given, but nothing is expected of them.
    pub trusted: Set,
    /// The smallest failing sets found so far.
    pub culprits: Vec<Set>,
}

impl Combiner<'_> {
    pub fn check(&mut self, chosen: Set, settings: &Settings) -> Verdict {
        if self.claims(chosen).is_empty() && self.test(chosen).is_ok() {
            return Verdict::Unknown(Reason::Inconclusive(
                "it builds, but none of its options must show".into(),
            ));
        }
        let mut found: Vec<Set> = Vec::new();
        let mut findings: Vec<Finding> = Vec::new();
        let mut pending = vec![chosen];
        while let Some(set) = pending.pop().filter(|_| found.len() < MAX_FINDINGS) {
            // A failure can hide another, so the rest is tried without each of its options.
            if let Some(&known) = found.iter().find(|&&culprit| culprit & !set == 0) {
                pending.extend(members(known).map(|option| set & !(1 << option)));
            } else if self.test(set).is_err() {
                let culprit = self.shrink(set);
                if let Err((problem, input)) = self.test(culprit) {
                    findings.push(self.finding(culprit, problem, &input, settings));
                }
                found.push(culprit);
                pending.push(set);
            }
        }
        failure::verdict(findings)
    }

    fn finding(
        &self,
        set: Set,
        mut problem: Problem,
        input: &Input,
        settings: &Settings,
    ) -> Finding {
        let names = self.model.names(set);
        problem.message = format!("with {names} together, {}", problem.message);
        let mut finding = problem.into_finding(input, &settings.repeat("--combination", &names));
        if let Some(Reproducer::Build { options, .. }) = &mut finding.witness {
            *options = names.split(',').map(String::from).collect();
        }
        finding
    }

    /// The smallest subset of a failing set that fails.
    fn shrink(&mut self, failing: Set) -> Set {
        if let Some(&known) = self.culprits.iter().find(|&&culprit| culprit & !failing == 0) {
            return known;
        }
        let mut smallest = failing;
        for option in members(failing) {
            let rest = smallest & !(1 << option);
            if rest != 0 && self.test(rest).is_err() {
                smallest = rest;
            }
        }
        if smallest.count_ones() <= MAX_EXHAUSTIVE {
            let model = self.model;
            let sizes = 2..smallest.count_ones() as usize;
            let mut subsets = sizes.flat_map(|size| tuples(model, smallest, size));
            smallest = subsets.find(|&subset| self.test(subset).is_err()).unwrap_or(smallest);
        }
        self.culprits.push(smallest);
        smallest
    }

    fn claims(&self, chosen: Set) -> Vec<Claim> {
        let mut claims = self.model.claims(chosen, self.trusted);
        claims.retain(|(sign, _)| self.bench.can_see(sign));
        claims
    }

    /// One build holds all the probes, but for those that must make a build fail.
    fn test(&mut self, chosen: Set) -> Result<(), (Problem, Input)> {
        let mut rest = self.claims(chosen);
        let mut builds = Vec::new();
        while let Some((fatal, _)) = rest.iter().find(|(sign, shows)| *shows && sign.judges_build())
        {
            let source = fatal.source;
            builds.push(rest.extract_if(.., |(sign, _)| sign.source == source).collect());
        }
        builds.push(rest);
        let flags = self.model.flags(self.model.expand(chosen));
        for claims in builds {
            let signs: Vec<Sign> = claims.iter().map(|(sign, _)| *sign).collect();
            let trial = self.bench.trial(&signs, &flags, Stage::Compile, true);
            let problem = match trial.unmet(&claims).as_deref() {
                Ok([]) => continue,
                Ok([first, ..]) => Problem::new("combination", disappointment(first))
                    .quoting("its log", trial.log()),
                Err(problem) => problem.clone(),
            };
            return Err((problem, trial.input));
        }
        Ok(())
    }
}
