//! Proof that a few groups hand data over safely through flags, by running them in every order.
//!
//! Say that each group makes at most one atomic access to the flags. In any execution those accesses
//! have an order in which each reads what the last write before it left, since accesses to one cell
//! are coherent and no group links two cells. Running the groups one after another in that order
//! gives each access the same value, and so the same release and acquire pairs. Other reads then see
//! the same values too, up to the first race, which the executor finds by happens-before.

use itertools::Itertools;
use kp_exec::{End, HandOver};
use kp_ir::Space;
use kp_launch::{Contents, Storage};
use kp_report::{Defect, Premise};

use crate::runner::Runner;
use crate::subject::Subject;
use crate::summary::{AccessKind, Summary};

/// They have 120 orders.
const MAX_GROUPS: u64 = 5;
/// Instructions times threads, for one order.
const STEPS: u64 = 5_000_000;

/// The premises of the proof, beside those of any execution.
pub fn prove(subject: Subject<'_>, summary: &Summary, runner: &Runner) -> Option<Vec<Premise>> {
    let Subject { setup, module, semantics, .. } = subject;
    let applies = subject.conditions.is_empty()
        && setup.grid.is_concrete()
        && subject.checks.contains(Defect::Race)
        && !semantics.only_intra_group
        && !subject.survey.uses.grid_barrier;
    let counts = setup.grid.axes.map(|axis| axis.num_groups().unwrap_or(u64::MAX));
    let count = counts.into_iter().fold(1, u64::saturating_mul);
    (applies && (2..=MAX_GROUPS).contains(&count)).then_some(())?;
    let flags = &Some(flags(subject, summary)).filter(|flags| !flags.is_empty())?;
    let ids = itertools::iproduct!(0..counts[0], 0..counts[1], 0..counts[2]).map(<[u64; 3]>::from);
    let mut orders = ids.permutations(count as usize);
    let is_clean = |groups: Vec<_>| {
        runner.run_in_order(&HandOver { flags, groups: &groups }, STEPS).end == End::Finished
    };
    let names = flags.iter().map(|&flag| setup.name_of(flag, module).to_owned()).collect();
    orders.all(is_clean).then(|| vec![Premise::FlagsStartAtZero(names)])
}

/// The objects in global memory that are read by atomic operations alone, and may start at zero.
fn flags(Subject { setup, module, .. }: Subject<'_>, summary: &Summary) -> Vec<Storage> {
    let may_be_zero = |storage| match storage {
        Storage::Buffer(buffer) => setup.buffers[buffer.0].contents == Contents::Arbitrary,
        Storage::Variable(id) => (module.globals[id].initializer.as_ref()).is_some_and(|start| {
            start.pointers.is_empty() && start.bytes.iter().all(|&it| it == 0)
        }),
    };
    let objects = summary.objects.iter().enumerate().filter(|(_, it)| it.space == Space::Global);
    let flags = objects.filter_map(|(index, object)| {
        let accesses = || summary.accesses.iter().filter(|access| access.object.0 == index);
        let is_flag = accesses().any(|it| matches!(it.kind, AccessKind::Atomic { .. }))
            && accesses().all(|it| it.kind != AccessKind::Read);
        object.storage.filter(|&storage| is_flag && may_be_zero(storage))
    });
    flags.collect()
}
