//! Names the wait, arrival or fence that would have ordered two accesses of a pipeline.

use crate::execute::Executor;
use crate::execute::detector::Race;
use crate::race::Agent;

impl Executor<'_> {
    /// What ends the work of an agent.
    pub(super) fn end_of(&self, agent: Agent) -> &'static str {
        match agent {
            Agent::Copies => "a `cp.async` lasts until a wait for its group or its `mbarrier`",
            Agent::BulkReads => {
                "a bulk copy reads until a `cp.async.bulk.wait_group.read` for its group"
            }
            Agent::BulkWrites => {
                "a bulk copy writes until a `cp.async.bulk.wait_group` for its group"
            }
            Agent::Products => "a `wgmma` reads until a `wgmma.wait_group` for its group",
            Agent::Transfers | Agent::Phases => "the copy lasts until a wait for its `mbarrier`",
        }
    }

    /// `None` if there is no more to say than that a barrier is missing.
    pub(in crate::execute) fn missing_in_pipeline(&self, race: &Race) -> Option<String> {
        let (record, visit) = (&race.earlier.record, race.earlier.visit);
        let (first, second) = (self.names.line_of(visit.pc), self.names.line_of(self.group.pc));
        if race.lacks_proxy_fence {
            return Some(format!(
                "no `fence.proxy.async` lies between line {first} and line {second}"
            ));
        }
        let (barriers, aspect) = (self.group.cluster.barriers.all.iter(), record.needs(visit.kind));
        let releases = barriers
            .filter_map(|it| Some((it, it.state.first_release_of(record.moment(), aspect)?)));
        if let Some((entry, (lap, arrival))) = releases.min_by_key(|it| it.1.1.first.time) {
            return Some(format!(
                "line {} hands it over in lap {lap} of `{}`, and no wait for that lap comes before line {second}",
                self.names.line_of(arrival.pc),
                self.barrier_name(entry.pointer),
            ));
        }
        match Agent::of(record.lane) {
            Some((agent, _)) => Some(self.end_of(agent).into()),
            None if self.group.cluster.barriers.all.is_empty() => None,
            None => Some(format!(
                "no arrival or barrier releases the access on line {first} in time for line {second}"
            )),
        }
    }
}
