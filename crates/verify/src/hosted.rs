//! The results of a kernel for the launches that the host code makes of it.

use kp_host::{Excess, HostLaunch};
use kp_report::{Checks, Defect, Doubt, Outcome, Reason, Verdict};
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
            siblings.clone().count() > 1
                && siblings.all(|(_, it)| matches!(it.verdict, Verdict::Fail(_)))
        };
        let launches = judged.iter().filter_map(|(host, outcome)| {
            let choice = host
                .lost_choice
                .clone()
                .filter(|_| matches!(outcome.verdict, Verdict::Fail(_)) && !fails_throughout(host));
            let outcome = choice.into_iter().fold(outcome.clone(), |it, loss| {
                doubts::doubted(it, Doubt::Choice(Box::new(loss)))
            });
            conjectured(outcome, host.is_conjectured)
        });
        let is_checked = self.verifier.settings.checks.contains(Defect::Launch);
        let excesses = plan.from_host.excesses.iter().filter(|_| is_checked);
        excesses.filter_map(|excess| self.excess(plan, excess)).chain(launches).collect()
    }

    fn excess(&self, plan: &Plan, excess: &Excess) -> Option<Outcome> {
        let mut outcome = plan.variant.check("prove", || {
            Ok(Outcome::new(
                "",
                &plan.variant.kernel.name,
                self.refusal(&plan.module, excess).unwrap_or(Verdict::Pass),
            ))
        });
        outcome.details.insert(
            "launch".into(),
            format!("launch at line {}", excess.at.line.unwrap_or(0)).into(),
        );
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
            self.is_reachable(&plan.module, &host.shape.values).then_some(())?;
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

    /// One proof is tried for all that memory holds at the launch, and then one for each state of it.
    /// Last, a defect is looked for in the run that the program makes with no arguments.
    pub(crate) fn hosted(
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
            while !matches!(worst.verdict, Verdict::Fail(_))
                && let Some(next) = each.next()
            {
                match next.verdict {
                    Verdict::Pass => {
                        let new = Vec::from_iter(
                            next.assumptions
                                .into_iter()
                                .filter(|it| !worst.assumptions.contains(it)),
                        );
                        worst.assumptions.extend(new);
                    }
                    _ => worst = next,
                }
            }
            outcome = worst;
        }
        let usual = (is_open(&outcome) && !launch.defaults.is_empty())
            .then(|| with(first, &launch.defaults).ok());
        Ok(usual.flatten().filter(|it| matches!(it.verdict, Verdict::Fail(_))).unwrap_or(outcome))
    }
}

fn conjectured(outcome: Outcome, is_conjectured: bool) -> Option<Outcome> {
    match is_conjectured {
        true => {
            (outcome.verdict != Verdict::Pass).then(|| doubts::doubted(outcome, Doubt::OtherFiles))
        }
        false => Some(outcome),
    }
}
