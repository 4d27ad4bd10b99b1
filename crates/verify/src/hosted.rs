//! The results of a kernel for the launches that the host code makes of it.

use kp_host::{Excess, HostLaunch, Shape};
use kp_report::{Assumption, Checks, Defect, Doubt, Outcome, Premise, Reason, Verdict};
use rayon::prelude::*;

use crate::judge::NoResult;
use crate::plan::Plan;
use crate::subject::Hosted;
use crate::{Job, doubts};

impl Job<'_> {
    /// None for a launch on a path that is never taken, or a safe one that may never be made.
    pub(crate) fn host_results(&self, plan: &Plan) -> Vec<Outcome> {
        let each = plan.from_host.launches.par_iter().with_max_len(1);
        let judged: Vec<_> =
            each.filter_map(|host| Some((host, self.host_launch(plan, host)?))).collect();
        let fails_throughout = |host: &HostLaunch| {
            let mut siblings = judged.iter().filter(|(other, _)| other.call.at == host.call.at);
            siblings.clone().count() > 1 && siblings.all(|(_, it)| is_fail(it))
        };
        let launches = judged.iter().filter_map(|(host, outcome)| {
            let choice =
                host.lost_choice.clone().filter(|_| is_fail(outcome) && !fails_throughout(host));
            let outcome = choice.into_iter().fold(outcome.clone(), |it, loss| {
                doubts::doubted(it, Doubt::Choice(Box::new(loss)))
            });
            conjectured(outcome, host.is_conjectured)
        });
        let is_checked = self.verifier.settings.checks.contains(Defect::Launch);
        let excesses = plan.from_host.excesses.iter().filter(|_| is_checked);
        let mut refusals: Vec<(&Excess, Outcome)> = Vec::new();
        // Many paths and limits may bear on one launch, which gets one result.
        for excess in excesses {
            match refusals.iter_mut().find(|it| it.0.at == excess.at) {
                Some((_, known)) if is_fail(known) => {}
                Some((_, known)) => {
                    self.excess(plan, excess).filter(is_fail).into_iter().for_each(|it| *known = it)
                }
                None => refusals.extend(self.excess(plan, excess).map(|it| (excess, it))),
            }
        }
        refusals.into_iter().map(|it| it.1).chain(launches).collect()
    }

    fn excess(&self, plan: &Plan, excess: &Excess) -> Option<Outcome> {
        let mut outcome = plan.variant.check("prove", || {
            Ok(Outcome::new(
                "",
                &plan.variant.kernel.name,
                self.refusal(&plan.module, excess).unwrap_or(Verdict::Pass),
            ))
        });
        outcome
            .details
            .insert("launch".into(), kp_report::launch_label("launch", &excess.at).into());
        kp_project::demote(
            &mut outcome,
            &crate::acceptances(plan.guidance, &plan.variant.kernel.name),
        );
        conjectured(outcome, excess.is_conjectured)
            .filter(|outcome| outcome.verdict != Verdict::Pass)
    }

    fn host_launch(&self, plan: &Plan, host: &HostLaunch) -> Option<Outcome> {
        let (mut outcome, is_void) = self.launch(plan, Some(host));
        // What the user gives must fit some launch.
        if is_void && plan.launch.assumptions.is_empty() {
            host.paths.iter().any(|path| self.is_reachable(&plan.module, path)).then_some(())?;
            outcome.verdict = Verdict::Unknown(Reason::BeyondLimits);
            return plan
                .from_host
                .excesses
                .iter()
                .all(|it| it.at != host.call.at)
                .then_some(outcome);
        }
        (!is_void).then_some(outcome)
    }

    /// What is not proved is tried again on each whole path to the launch, since the conditions
    /// that were left out may rule it out.
    pub(crate) fn hosted(
        &self,
        plan: &Plan,
        launch: &HostLaunch,
        checks: Checks,
    ) -> Result<Outcome, NoResult> {
        let outcome = self.with_each_memory(plan, launch, checks)?;
        if outcome.verdict == Verdict::Pass || launch.paths.contains(&launch.shape.values) {
            return Ok(outcome);
        }
        let mut paths =
            launch.paths.iter().filter(|it| self.is_reachable(&plan.module, it)).peekable();
        paths.peek().ok_or(NoResult::Void)?;
        if !is_fail(&outcome) {
            return Ok(outcome);
        }
        let mut proof: Option<Outcome> = None;
        for path in paths {
            let shape = Shape { values: path.clone(), ..launch.shape.clone() };
            match self.with_each_memory(plan, &HostLaunch { shape, ..launch.clone() }, checks) {
                Ok(next) if next.verdict == Verdict::Pass => proof = Some(both(proof, next)),
                Err(NoResult::Void) => {}
                Ok(_) | Err(NoResult::Verdict(_)) => return Ok(outcome),
            }
        }
        proof.ok_or(NoResult::Void)
    }

    /// One proof is tried for all that memory holds at the launch, and then one for each state of it.
    /// Last, a defect is looked for in the run that the program makes with no arguments.
    fn with_each_memory(
        &self,
        plan: &Plan,
        launch: &HostLaunch,
        checks: Checks,
    ) -> Result<Outcome, NoResult> {
        let with = |memory, pins| self.kernel(plan, Some(Hosted { launch, memory, pins }), checks);
        let (first, others) = (&launch.memories[0], &launch.memories[1..]);
        let all = others.iter().fold(first.clone(), |all, memory| all.join(memory));
        let mut outcome = with(&all, &[])?;
        let is_open = |outcome: &Outcome| matches!(&outcome.verdict, Verdict::Unknown(_));
        let is_hopeless =
            matches!(&outcome.verdict, Verdict::Unknown(it) if it.cause().is_transient());
        if is_open(&outcome) && !is_hopeless && !others.is_empty() {
            let mut each = launch.memories.iter().filter_map(|memory| with(memory, &[]).ok());
            let mut worst = each.next().unwrap_or(outcome);
            while !is_fail(&worst)
                && let Some(next) = each.next()
            {
                worst = if next.verdict == Verdict::Pass { both(Some(worst), next) } else { next };
            }
            outcome = worst;
        }
        // No requirement excuses what the program does by default.
        let is_required = |it: &Assumption| matches!(it, Assumption::Premise(Premise::Requires(_)));
        let is_conditional = !is_fail(&outcome) && outcome.assumptions.iter().any(is_required);
        let usual = ((is_open(&outcome) || is_conditional) && !launch.defaults.is_empty())
            .then(|| with(first, &launch.defaults).ok());
        Ok(usual.flatten().filter(is_fail).unwrap_or(outcome))
    }
}

fn is_fail(outcome: &Outcome) -> bool {
    matches!(outcome.verdict, Verdict::Fail(_))
}

/// `first`, which now also rests on what the proof `next` does.
fn both(first: Option<Outcome>, next: Outcome) -> Outcome {
    let Some(mut first) = first else { return next };
    let new = next.assumptions.into_iter().filter(|it| !first.assumptions.contains(it));
    first.assumptions.extend(Vec::from_iter(new));
    first
}

fn conjectured(outcome: Outcome, is_conjectured: bool) -> Option<Outcome> {
    match is_conjectured {
        true => {
            (outcome.verdict != Verdict::Pass).then(|| doubts::doubted(outcome, Doubt::OtherFiles))
        }
        false => Some(outcome),
    }
}
