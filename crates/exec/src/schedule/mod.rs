//! Runs a launch as many times as it takes to get its one, deterministic result.
//!
//! The first pass is optimistic: groups run in parallel under the race screen. A pass starts again
//! if it meets something that it was not set up for, and further passes examine what the screen
//! suspects. Most launches need one pass.

mod pass;
mod signals;
mod worker;

use kp_ir::Space;
use kp_report::{Defect, Refusal};

pub use pass::{Commuting, Pass, Watch};

use crate::execute::Restart;
use crate::launch::{Launch, Mode};
use crate::log::Log;
use crate::race::Suspects;
use crate::{End, Run, Trace};
use pass::{Plan, Yield};

/// The most threads that a replay starts in order to get past a barrier of the whole grid.
const MAX_REPLAYED_THREADS: u64 = 1 << 18;
/// A pass may always keep the history of this many words.
const MIN_WATCHED_WORDS: u64 = 1 << 18;
/// Beyond that, one word for this many bytes of memory, which keeps the history in proportion.
const BYTES_FOR_WATCHED_WORD: u64 = 64;

pub fn run(mut launch: Launch) -> Run {
    if let Err(reason) = check_memory(&launch) {
        return Run::refused(reason);
    }
    let mut plan = Plan::new(&launch);
    let mut watch = match launch.checks(Defect::Race) {
        // The screen would suspect every stage of a pipeline.
        _ if launch.code.is_pipelined => Watch::Everything,
        true => Watch::Screen,
        false => Watch::Nothing,
    };
    let mut result = complete(&mut launch, &mut plan, &mut watch);
    let suspects = std::mem::take(&mut result.suspects);
    if !launch.is_proof() || result.end == End::Finished {
        examine(&mut launch, &mut plan, suspects, &mut result);
    }
    conclude(&launch, result)
}

/// One of the many small runs of a proof, which keeps the history of all that it writes.
pub fn trace(mut launch: Launch) -> Trace {
    let mut plan = Plan::new(&launch);
    let Yield { end, final_counts, turns, .. } =
        complete(&mut launch, &mut plan, &mut Watch::Everything);
    Trace { end, final_counts, turns }
}

/// Adds the races among `suspects` to the result of the pass that suspected them. If that pass could
/// stay parallel, no two groups meet at a suspect, so each worker's own history is enough.
fn examine(launch: &mut Launch, plan: &mut Plan, suspects: Suspects, result: &mut Yield) {
    let words = MIN_WATCHED_WORDS.max(dense_bytes(launch) / BYTES_FOR_WATCHED_WORD);
    for batch in suspects.batches(words) {
        let Yield { end, log, .. } = complete(launch, plan, &mut Watch::only(batch));
        result.log.add(log, |defect| defect == Defect::Race);
        if end != result.end {
            if result.end == End::Finished {
                result.end = end;
            }
            return;
        }
    }
}

/// Makes one pass, starting it again until nothing interrupts it.
fn complete(launch: &mut Launch, plan: &mut Plan, watch: &mut Watch) -> Yield {
    loop {
        match pass::make(launch, plan, watch) {
            Ok(result) => return result,
            Err(Restart::Refined) => {}
            Err(Restart::InOrder) => plan.workers = 1,
            Err(Restart::WithHistory) => *watch = Watch::Everything,
            Err(Restart::WithAllGroups) => {
                let named = launch.chosen.take().unwrap_or_default();
                let all = (0..launch.geometry.group_count()).map(|number| launch.in_grid(number));
                let others = all.filter(|id| !named.contains(id));
                let chosen = named.iter().copied().chain(others).collect();
                launch.chosen = Some(chosen);
            }
        }
    }
}

/// Whether a replay that reaches a barrier of the whole grid can afford to run all groups.
pub fn can_run_all_groups(launch: &Launch) -> bool {
    crate::geometry::product(launch.geometry.global_size) <= MAX_REPLAYED_THREADS
}

fn dense_bytes(launch: &Launch) -> u64 {
    let shared =
        launch.blueprints.iter().filter(|o| matches!(o.space, Space::Global | Space::Constant));
    shared.filter(|object| object.is_dense).filter_map(|object| object.size).sum()
}

/// Asks the system once for all that the launch may need, so that no later allocation fails.
fn check_memory(launch: &Launch) -> Result<(), Refusal> {
    let copies = if launch.checks(Defect::Race) { 4 } else { 2 };
    let in_group = launch.blueprints.iter().filter_map(|object| match object.space {
        Space::Private => object.size?.checked_mul(launch.geometry.width() as u64),
        _ => object.size.filter(|_| object.space == Space::Local),
    });
    let needed = in_group.fold(dense_bytes(launch).saturating_mul(copies), u64::saturating_add);
    if matches!(launch.mode, Mode::Run)
        && Vec::<u8>::new().try_reserve_exact(needed as usize).is_err()
    {
        return Err(Refusal::MemoryOfMiB(needed >> 20));
    }
    Ok(())
}

fn conclude(launch: &Launch, last: Yield) -> Run {
    let Yield { mut end, log, output, buffers, effects, .. } = last;
    let entries = Log::in_order(log);
    let groups = entries.first().map(|entry| entry.groups.clone()).unwrap_or_default();
    let shown = entries.into_iter().filter(|_| !launch.is_proof());
    let (findings, sites): (Vec<_>, _) = shown.map(|entry| (entry.finding, entry.site)).unzip();
    if matches!(end, End::Excluded(_)) && !findings.is_empty() {
        end = End::Finished;
    }
    Run { end, findings, sites, groups, output, buffers, effects }
}
