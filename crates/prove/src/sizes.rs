//! Keeps a group size that nobody chose from being the cause of a `fail`.

use std::time::Instant;

use kp_ir::analysis::reachable_insts;
use kp_ir::{Op, Query};
use kp_launch::{Extent, Setup, Witness};
use kp_report::{Checks, Finding, Unproved};

use crate::Counterexample;
use crate::attempt::{Attempts, Outcome};
use crate::ladder::Aim;
use crate::smt::Solver;
use crate::summary::Subject;
use crate::witness::Shown;

/// A defect is independent of the group size if all of these show it.
const USUAL_SIZES: [u64; 6] = [32, 64, 128, 256, 512, 1024];

/// The findings that show with every usual size. If there are none, the reason for `unknown`.
pub fn confirm(
    subject: Subject<'_>,
    solver: &mut Solver,
    shown: Vec<Shown>,
) -> Result<Vec<Counterexample>, Unproved> {
    let (mut confirmed, mut doubt) = (Vec::new(), None);
    let shares = (1..=shown.len() as u32).rev();
    for (each, share) in shown.into_iter().zip(shares) {
        let now = Instant::now();
        let deadline = now + subject.deadline.saturating_duration_since(now) / share;
        match with_usual_sizes(Subject { deadline, ..subject }, solver, &each) {
            Ok(usual) => confirmed.push(usual.unwrap_or(each.example)),
            Err(size) => {
                let size = (Instant::now() < deadline).then_some(size);
                doubt.get_or_insert_with(|| reason(&each.example.finding, size));
            }
        }
    }
    doubt.filter(|_| confirmed.is_empty()).map_or(Ok(confirmed), Err)
}

/// `size` does not show the defect. It is `None` if time ran out.
fn reason(finding: &Finding, clean_size: Option<u64>) -> Unproved {
    let at = finding.locations.first().filter(|at| at.line.is_some()).cloned();
    Unproved::GroupSize { defect: finding.message.clone(), at, clean_size }
}

/// The finding with the least usual size that the launch allows, which is more convincing than one
/// with two threads. The error is a usual size for which no such defect is found.
fn with_usual_sizes(
    subject: Subject<'_>,
    solver: &mut Solver,
    shown: &Shown,
) -> Result<Option<Counterexample>, u64> {
    let limit = subject.kernel.max_group_threads.unwrap_or(u64::MAX);
    let (mut example, mut first) = (shown.example.witness.clone(), None);
    let mut sizes = USUAL_SIZES.map(|threads| threads.min(1 << limit.max(1).ilog2())).to_vec();
    sizes.dedup();
    for threads in sizes {
        let Some(setup) = with_threads(subject, threads) else { continue };
        let checks = Checks::NONE.with(shown.concern.defect);
        let subject = Subject { setup: &setup, ..subject };
        let mut attempts = Attempts::new(subject, checks, solver, Aim::Witness);
        attempts.witnesses().seek(shown.concern, resized(&example, &setup));
        if !matches!(attempts.run(), Outcome::Contradiction) {
            let again = attempts.witnesses().shown.pop().ok_or(threads)?;
            example = again.example.witness.clone();
            first.get_or_insert(again.example);
        }
    }
    Ok(first)
}

/// The dimensions, beyond the first, in which the kernel takes a group to be flat: it does not ask
/// where a thread is in its group there. A global id tells that too, to a kernel that has no use for groups.
pub fn unread_axes(subject: Subject<'_>) -> impl Iterator<Item = usize> {
    let reads = move |wanted: Query, axis: usize| {
        reachable_insts(subject.module, subject.kernel.function).any(
            |inst| matches!(inst.op, Op::Query(query, d) if (query, d.into()) == (wanted, axis)),
        )
    };
    (1..3).filter(move |&axis| {
        !reads(Query::LocalId, axis) && (reads(Query::LocalId, 0) || !reads(Query::GlobalId, axis))
    })
}

/// The threads are spread over the free dimensions that the kernel reads, as evenly as powers of two
/// allow. `None` if the fixed dimensions have more, or if that does not divide a given global size.
fn with_threads(subject: Subject<'_>, threads: u64) -> Option<Setup> {
    let mut setup = subject.setup.clone();
    setup.grid.local_size_is_guessed = false;
    for axis in unread_axes(subject) {
        setup.grid.axes[axis].local_size.get_or_insert(1);
    }
    let fixed: u64 = setup.grid.axes.iter().filter_map(|axis| axis.local_size).product();
    let bits = (threads / fixed).checked_ilog2()?;
    let free: Vec<_> =
        setup.grid.axes.iter_mut().filter(|axis| axis.local_size.is_none()).collect();
    let count = free.len() as u32;
    for (axis, turn) in free.into_iter().zip(0..) {
        let size = 1 << ((bits + count - 1 - turn) / count);
        axis.local_size = Some(size);
        if matches!(axis.extent, Extent::Threads(total) if total % size != 0) {
            return None;
        }
    }
    Some(setup)
}

/// The same groups and inputs, with the group size of `setup`.
fn resized(witness: &Witness, setup: &Setup) -> Option<Witness> {
    let mut resized = Witness { partners: None, ..witness.clone() };
    for (d, axis) in setup.grid.axes.iter().enumerate() {
        let groups = witness.num_groups()[d];
        axis.num_groups().is_none_or(|given| given == groups).then_some(())?;
        resized.local_size[d] = axis.local_size?;
        resized.global_size[d] =
            axis.global_size().unwrap_or(groups.checked_mul(axis.local_size?)?);
    }
    Some(resized)
}
