//! Keeps what is not known of the host code from deciding a verdict.

use kp_exec::Program;
use kp_host::HostLaunch;
use kp_ir::analysis::reachable_insts;
use kp_ir::{Op, Scope};
use kp_launch::{BufferId, Launch, NamedBuffer, Setup};
use kp_report::{Checks, Defect, Evidence, Finding, Kind, Outcome, Verdict};

use super::repeat::{Subject, witness_of};

/// A program that sizes its grid by the device stays far below this.
const MAX_LIKELY_GROUPS: u64 = 65_535;

pub const BEYOND_LIMITS: &str = "the host code makes this launch only with 2^31 threads or more, \
    or with a 64-bit value that does not fit its argument";
pub const FROM_OTHER_FILES: &str = "`main` calls into other files, which may call this launch's \
    function with any arguments; if they do not, make it `static`";

/// The buffers whose sizes come from the host code. `given` is what the user gave of `launch`.
pub fn inferred_sizes(launch: &Launch, given: &Launch, setup: &Setup) -> Vec<BufferId> {
    let is_inferred = |entry: &&(String, NamedBuffer)| {
        matches!(entry.1, NamedBuffer::Bytes(_)) && !given.buffers.contains(entry)
    };
    let inferred: Vec<_> =
        launch.buffers.iter().filter(is_inferred).map(|entry| &entry.0).collect();
    setup
        .each_buffer()
        .filter(|(_, buffer)| inferred.contains(&&buffer.name))
        .map(|(id, _)| id)
        .collect()
}

/// Whether an overrun among the findings is gone once all memory holds zeros. In `table[ids[i]]`,
/// the host's size for `table` is known, but not what it put in `ids`.
pub fn needs_contents(findings: &[Finding], subject: &Subject) -> bool {
    let witness = findings.iter().find(|finding| is_overrun(finding)).and_then(witness_of);
    let witness = witness.map(|saved| saved.resolve(subject.module, subject.kernel, subject.setup));
    let Some(mut witness) = witness.filter(|witness| !witness.memory.is_empty()) else {
        return false;
    };
    witness.memory.clear();
    let options = subject.options(Checks::NONE.with(Defect::Bounds));
    let program = Program::new(subject.module, subject.kernel);
    program.replay(subject.setup, &witness, &options).findings.is_empty()
}

fn is_overrun(finding: &Finding) -> bool {
    finding.kind == Kind::Defect(Defect::Bounds)
}

/// Takes back what the verdict says beyond what is known of the host's launch.
pub fn weigh(verdict: &mut Verdict, host: &HostLaunch, subject: &Subject, has_sizes: bool) {
    let groups = |finding: &Finding| {
        let witness = witness_of(finding).filter(|_| host.is_grid_lost);
        witness.map_or(1, |saved| saved.witness.num_groups().iter().product())
    };
    let huge = format!("a grid of over {MAX_LIKELY_GROUPS} groups shows");
    doubt(verdict, &huge, "the size of the host code's grid is not known", |finding| {
        groups(finding) > MAX_LIKELY_GROUPS
    });
    doubt(verdict, "some values show", "those that `main` passes were not followed", |finding| {
        has_sizes && is_overrun(finding) && (host.is_value_lost || groups(finding) > 1)
    });
    let mut insts = reachable_insts(subject.module, subject.kernel.function);
    if *verdict == Verdict::Pass
        && host.title.is_some()
        && insts.any(|inst| matches!(inst.op, Op::Barrier { scope: Scope::Device, .. }))
    {
        *verdict = Verdict::Unknown(
            "the kernel has a barrier for the whole grid, but `<<<...>>>` is no cooperative launch"
                .into(),
        );
    }
}

/// Drops the findings that are doubted. If those were all, the verdict is `unknown`.
fn doubt(verdict: &mut Verdict, cause: &str, gap: &str, is_doubted: impl Fn(&Finding) -> bool) {
    let Verdict::Fail(evidence) = verdict else { return };
    let (doubted, kept): (Vec<_>, _) = evidence.findings().iter().cloned().partition(is_doubted);
    let Some(first) = doubted.first() else { return };
    let reason = format!("{cause} {}, but {gap}; give the launch with flags", defect(first));
    *verdict = Evidence::new(kept).map_or(Verdict::Unknown(reason), Verdict::Fail);
}

fn defect(finding: &Finding) -> String {
    let at = finding.locations.first().map(|at| format!(" at {at}")).unwrap_or_default();
    format!("a defect{at} ({})", finding.message)
}

/// The result of a launch that may never be made, for the reason `why`: none if it is safe.
pub fn conjectured(mut outcome: Outcome, why: &str) -> Option<Outcome> {
    let seen = match &outcome.verdict {
        Verdict::Pass => return None,
        Verdict::Fail(evidence) => format!("some inputs show {}", defect(&evidence.findings()[0])),
        Verdict::Unknown(reason) => reason.clone(),
        Verdict::Skip(_) | Verdict::Error(_) => return Some(outcome),
    };
    outcome.verdict = Verdict::Unknown(format!("{why}; {seen}"));
    Some(outcome)
}
