//! Keeps a group size that nobody chose from being the cause of a `fail`.

use kp_launch::{Setup, Witness};
use kp_report::{Checks, Finding, Unproved};

use crate::Counterexample;
use crate::explain::Explanation;
use crate::ladder::{Outcome, Yield, climb, plan};
use crate::smt::Solver;
use crate::subject::Subject;
use crate::witness::{Shown, Sought};

/// A defect is independent of the group size if all of these show it.
const USUAL_SIZES: [u64; 6] = [32, 64, 128, 256, 512, 1024];

/// The findings that show with every usual size. If there are none, the reason for `unknown`.
pub fn confirm(
    subject: Subject<'_>,
    solver: &mut Solver,
    shown: Vec<Shown>,
) -> Result<Vec<Counterexample>, Box<Unproved>> {
    let (mut confirmed, mut doubt) = (Vec::new(), None);
    let shares = (1..=shown.len() as u32).rev();
    for (each, share) in shown.into_iter().zip(shares) {
        let budget = subject.budget.share(1, share);
        match with_usual_sizes(Subject { budget, ..subject }, solver, &each) {
            Ok(usual) => confirmed.push(usual.unwrap_or(each.example)),
            Err(size) => {
                let size = (!budget.is_late()).then_some(size);
                doubt.get_or_insert_with(|| Box::new(reason(&each.example.finding, size)));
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
        let subject = Subject { setup: &setup, checks, ..subject };
        let example_here = resized(&example, &setup).map(Box::new);
        let sought = Sought::Again { concern: shown.concern, example: example_here };
        let Yield { outcome, shown: mut found, .. } =
            climb(subject, &plan::WITNESS, sought, solver, &Explanation::default());
        if !matches!(outcome, Outcome::Contradiction) {
            let again = found.pop().ok_or(threads)?;
            example = again.example.witness.clone();
            first.get_or_insert(again.example);
        }
    }
    Ok(first)
}

/// The threads are spread over the free dimensions that the kernel reads, as evenly as powers of two
/// allow. `None` if the fixed dimensions have more, or if the verdict speaks of no such launch.
fn with_threads(subject: Subject<'_>, threads: u64) -> Option<Setup> {
    let mut setup = subject.setup.clone();
    setup.grid.local_size_is_guessed = false;
    for axis in subject.survey.unread_axes() {
        setup.grid.axes[axis].local_size.get_or_insert(1);
    }
    let fixed: u64 = setup.grid.axes.iter().filter_map(|axis| axis.local_size).product();
    let bits = (threads / fixed).checked_ilog2()?;
    let free: Vec<_> =
        setup.grid.axes.iter_mut().filter(|axis| axis.local_size.is_none()).collect();
    let count = free.len() as u32;
    for (axis, turn) in free.into_iter().zip(0..) {
        axis.local_size = Some(1 << ((bits + count - 1 - turn) / count));
    }
    let local_size = setup.grid.axes.map(|axis| axis.local_size.unwrap_or(1));
    let least = std::array::from_fn(|d| setup.grid.axes[d].global_size().unwrap_or(local_size[d]));
    subject.covers(local_size, least).then_some(setup)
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
