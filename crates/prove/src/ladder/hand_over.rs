//! Proof that a few groups hand data over safely through flags, tickets and locks, by running them in
//! every order of their atomic operations.
//!
//! The executor stops each group before each *signal*, which is an atomic operation on a flag, and a
//! schedule says which group goes on. A group that spins in vain cannot be chosen. Two signals commute
//! if they are on different cells or only read, so one order of each kind is enough; the search is
//! Flanagan and Godefroid's dynamic partial-order reduction, with sleep sets.
//!
//! A device may also show orders that no interleaving has. But those need a cycle through program
//! order and the orders of several cells, since each cell alone is coherent. So the proof is given up
//! if one group goes from a cell to another, and other groups lead back.

use std::collections::BTreeSet;

use kp_exec::{End, HandOver, Signal, Turn};
use kp_ir::Space;
use kp_launch::{Contents, Storage};
use kp_report::{Defect, Premise, Undetermined};

use crate::runner::Runner;
use crate::subject::Subject;
use crate::summary::{AccessKind, Summary};

const MAX_GROUPS: u64 = 16;
const MAX_RUNS: usize = 6000;
/// Instructions times threads, for one order.
const STEPS: u64 = 5_000_000;

pub enum Finding {
    /// With the premises of the proof, beside those of any execution.
    Proved(Vec<Premise>),
    /// A defect may show if the groups run in this order.
    Suspected(Vec<[u64; 3]>),
}

/// A turn of the schedule that is being tried.
struct Node {
    turn: Turn,
    /// The groups that have been tried here, and those that must be.
    tried: BTreeSet<usize>,
    due: BTreeSet<usize>,
    /// Those whose signals were tried at an earlier turn, and commute with all since.
    asleep: BTreeSet<usize>,
}

impl Node {
    fn signal(&self) -> Signal {
        self.turn.pending[self.turn.chosen].expect("the chosen group is at a signal")
    }
}

pub fn prove(subject: Subject<'_>, summary: &Summary, runner: &Runner) -> Option<Finding> {
    let Subject { setup, module, semantics, .. } = subject;
    let applies = subject.conditions.is_empty()
        && setup.grid.is_concrete()
        && subject.checks.contains(Defect::Race)
        && !semantics.only_intra_group
        && !subject.survey.uses.grid_barrier
        && !subject.survey.uses.pipelines;
    let counts = setup.grid.axes.map(|axis| axis.num_groups().unwrap_or(u64::MAX));
    let count = counts.into_iter().fold(1, u64::saturating_mul);
    (applies && count <= MAX_GROUPS).then_some(())?;
    let flags = &Some(flags(subject, summary)).filter(|flags| !flags.is_empty())?;
    let ids = itertools::iproduct!(0..counts[2], 0..counts[1], 0..counts[0]);
    let (groups, mut nodes) = (&Vec::from_iter(ids.map(|(z, y, x)| [x, y, z])), Vec::<Node>::new());
    for _ in 0..MAX_RUNS {
        let schedule = &Vec::from_iter(nodes.iter().map(|it| it.turn.chosen));
        let asleep = &Vec::from_iter(nodes.last().into_iter().flat_map(sleepers_after));
        let run = runner.run_in_order(&HandOver { flags, groups, schedule, asleep }, STEPS);
        if let End::Undetermined { what: Undetermined::Possible(_), .. } = run.end {
            let turns = run.turns.iter().map(|it| it.chosen).chain(0..groups.len());
            return Some(Finding::Suspected(
                itertools::Itertools::unique(turns).map(|it| groups[it]).collect(),
            ));
        }
        (run.end == End::Finished && !links_cells_in_a_cycle(&run.turns)).then_some(())?;
        for turn in run.turns.into_iter().skip(nodes.len()) {
            let asleep = nodes.last().map(sleepers_after).unwrap_or_default();
            nodes.push(Node { tried: [turn.chosen].into(), due: BTreeSet::new(), asleep, turn });
        }
        add_other_orders(&mut nodes);
        if !advance(&mut nodes) {
            let open = flags.iter().filter(|&&it| starts_unknown(subject, it));
            let names = Vec::from_iter(open.map(|&flag| setup.name_of(flag, module).to_owned()));
            return Some(Finding::Proved(Vec::from_iter(
                (!names.is_empty()).then_some(Premise::FlagsStartAtZero(names)),
            )));
        }
    }
    None
}

fn sleepers_after(node: &Node) -> BTreeSet<usize> {
    let others = node.asleep.union(&node.tried).filter(|&&it| it != node.turn.chosen);
    others
        .filter(|&&it| node.turn.pending[it].is_some_and(|own| own.commutes_with(node.signal())))
        .copied()
        .collect()
}

/// For each turn, the turns that it depends on, itself among them: those of its group, those whose
/// signals do not commute with its own, and what these depend on.
fn pasts(nodes: &[Node]) -> Vec<BTreeSet<usize>> {
    let mut pasts: Vec<BTreeSet<usize>> = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        let mut past = BTreeSet::from([at]);
        for (before, other) in nodes[..at].iter().enumerate().rev() {
            let depends = other.turn.chosen == node.turn.chosen
                || !other.signal().commutes_with(node.signal());
            if depends && !past.contains(&before) {
                past.extend(&pasts[before]);
            }
        }
        pasts.push(past);
    }
    pasts
}

/// Each signal that does not commute with an earlier one of another group might have come first,
/// unless its group depended on that one already.
fn add_other_orders(nodes: &mut [Node]) {
    let pasts = pasts(nodes);
    let count = nodes.first().map_or(0, |it| it.turn.pending.len());
    for (later, group) in itertools::iproduct!(0..nodes.len(), 0..count) {
        let is_due = nodes[later].turn.chosen == group || later + 1 == nodes.len();
        let Some(signal) = nodes[later].turn.pending[group].filter(|_| is_due) else { continue };
        let latest = (0..later).rfind(|&it| nodes[it].turn.chosen == group);
        for at in 0..=later {
            if nodes[at].turn.chosen == group
                || signal.commutes_with(nodes[at].signal())
                || latest.is_some_and(|it| pasts[it].contains(&at))
            {
                continue;
            }
            // The other order starts with the first turn since then that leads to the signal.
            let leads = |it: &usize| {
                !signal.commutes_with(nodes[*it].signal()) && !pasts[*it].contains(&at)
            };
            let leading = (at..later).filter(leads).chain(latest);
            let first = leading.filter_map(|it| pasts[it].range(at..).next()).min();
            let starter = first.map_or(group, |&it| nodes[it].turn.chosen);
            let node = &mut nodes[at];
            if node.turn.pending[starter].is_some_and(|own| own.can_go) {
                node.due.insert(starter);
            }
        }
    }
}

/// Goes back to the last turn that has a group left to try, if there is one.
fn advance(nodes: &mut Vec<Node>) -> bool {
    while let Some(node) = nodes.last_mut() {
        if let Some(&next) =
            node.due.iter().find(|it| !node.tried.contains(it) && !node.asleep.contains(it))
        {
            node.tried.insert(next);
            node.turn.chosen = next;
            return true;
        }
        nodes.pop();
    }
    false
}

fn links_cells_in_a_cycle(turns: &[Turn]) -> bool {
    let (mut latest, mut links) = (std::collections::BTreeMap::new(), BTreeSet::new());
    for turn in turns {
        for (group, signal) in
            turn.pending.iter().enumerate().filter_map(|it| Some((it.0, (*it.1)?)))
        {
            links.extend(
                latest
                    .insert(group, signal.cell)
                    .filter(|&it| it != signal.cell)
                    .map(|from| (from, signal.cell)),
            );
        }
    }
    loop {
        let targets = BTreeSet::from_iter(links.iter().map(|it| it.1));
        let before = links.len();
        links.retain(|it| targets.contains(&it.0));
        if links.len() == before {
            return before > 0;
        }
    }
}

fn starts_unknown(Subject { setup, .. }: Subject<'_>, storage: Storage) -> bool {
    !matches!(storage, Storage::Buffer(it) if matches!(setup.buffers[it.0].contents, Contents::Bytes(_)))
}

/// The objects in global memory that are read by atomic operations alone, with a result that is used,
/// and whose first contents are known or may be taken to be zero.
fn flags(Subject { setup, module, survey, .. }: Subject<'_>, summary: &Summary) -> Vec<Storage> {
    let has_start = |storage| match storage {
        Storage::Buffer(buffer) => setup.buffers[buffer.0].contents != Contents::Uninitialized,
        Storage::Variable(id) => (module.globals[id].initializer.as_ref()).is_some_and(|start| {
            start.pointers.is_empty() && start.bytes.iter().all(|&it| it == 0)
        }),
    };
    let objects = summary.objects.iter().enumerate().filter(|(_, it)| it.space == Space::Global);
    let flags = objects.filter_map(|(index, object)| {
        let accesses = || summary.accesses.iter().filter(|access| access.object.0 == index);
        let is_flag = accesses().any(|it| survey.uses.observed_atomics.contains(&it.site.loc) && matches!(it.kind, AccessKind::Atomic { .. }))
            && accesses().all(|it| it.kind != AccessKind::Read)
            // A poll that is left out could have raced with a plain write.
            && !(survey.uses.polls && accesses().any(|it| it.kind == AccessKind::Write));
        object.storage.filter(|&storage| is_flag && has_start(storage))
    });
    flags.collect()
}
