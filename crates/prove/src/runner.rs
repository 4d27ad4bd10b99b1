//! The prover's way to the executor.

use std::cell::{Cell, OnceCell};

use kp_exec::{HandOver, Program, Run, Trace};
use kp_ir::Space;
use kp_ir::analysis::{reachable_functions, reachable_globals};
use kp_launch::{Length, Setup, Witness};
use kp_report::{Checks, Defect};

use crate::budget::MAX_SOLVER_BYTES;
use crate::subject::Subject;

/// What the executor keeps of a waiting group and of each of its threads, beside their variables.
const GROUP_BYTES: u64 = 4 << 10;
const THREAD_BYTES: u64 = 128;
/// A variable is kept with two shadows: what is known of each byte, and who has accessed it.
const COPIES: u64 = 3;
/// Of a larger variable, the executor keeps only the pages that are touched, and bounds those itself.
const MAX_VARIABLE_BYTES: u64 = 16 << 10;
/// In a larger launch, a replay stops at a barrier of the grid instead of starting the other groups.
const MAX_REPLAYED_THREADS: u64 = 1 << 18;

/// Lays the kernel out when it is first run, which most proofs never need.
pub struct Runner<'a> {
    subject: Subject<'a>,
    program: OnceCell<Program<'a>>,
    /// A run was left out that a larger budget would have allowed.
    pub lacks_memory: Cell<bool>,
}

impl<'a> Runner<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        Self { subject, program: OnceCell::new(), lacks_memory: Cell::new(false) }
    }

    /// `steps` bounds instructions times threads. `None` if the launch would take too much memory.
    pub fn replay(&self, witness: &Witness, checks: Checks, steps: u64) -> Option<Run> {
        let (width, groups) = (product(witness.local_size), product(witness.num_groups()));
        let is_large = width.saturating_mul(groups) > MAX_REPLAYED_THREADS;
        let started = if is_large { witness.groups.len() as u64 } else { groups };
        self.has_room(width, started).then(|| {
            self.program().replay(self.subject.setup, witness, &self.options(checks, steps))
        })
    }

    /// Runs all of a concrete grid, with what else `setup` leaves open unknown.
    pub fn run_with_unknowns(&self, setup: &Setup, checks: Checks, steps: u64) -> Option<Run> {
        let width = product(setup.grid.axes.map(|axis| axis.local_size.unwrap_or(1)));
        let groups = product(setup.grid.axes.map(|axis| axis.num_groups().unwrap_or(1)));
        self.has_room(width, groups).then(|| {
            self.program().run_with_unknowns(&self.for_proof(setup), &self.options(checks, steps))
        })
    }

    /// As that, for one order of the groups.
    pub fn run_in_order(&self, order: &HandOver, steps: u64) -> Trace {
        let Subject { setup, checks, .. } = self.subject;
        self.program().run_in_order(&self.for_proof(setup), order, &self.options(checks, steps))
    }

    /// As that, for just the cluster of one group.
    pub fn run_cluster(&self, setup: &Setup, group: [u64; 3], checks: Checks, steps: u64) -> Trace {
        self.program().run_cluster(&self.for_proof(setup), group, &self.options(checks, steps))
    }

    /// A buffer whose size was lost may be empty, so a run that accesses it proves no bounds.
    fn for_proof(&self, setup: &Setup) -> Setup {
        let mut least = setup.clone();
        for (id, _) in setup.each_buffer() {
            if setup.has_lost_length(id) && self.subject.checks.contains(Defect::Bounds) {
                least.buffers[id.0].size = Length::Bytes(0);
            }
        }
        least
    }

    /// The executor holds one group at a time, but all of them at a barrier of the grid.
    fn has_room(&self, width: u64, groups: u64) -> bool {
        if !self.subject.survey.uses.grid_barrier {
            return true;
        }
        let bytes = self.group_bytes(width).saturating_mul(groups);
        let fits = bytes <= self.subject.budget.solver_bytes();
        self.lacks_memory.set(self.lacks_memory.get() || (!fits && bytes <= MAX_SOLVER_BYTES));
        fits
    }

    /// An estimate for a group of `width` threads.
    fn group_bytes(&self, width: u64) -> u64 {
        let Subject { module, kernel, setup, .. } = self.subject;
        let functions = reachable_functions(module, kernel.function);
        let kept = |size: Option<u64>| COPIES * size.unwrap_or(0).min(MAX_VARIABLE_BYTES);
        let variables =
            reachable_globals(module, &functions).into_iter().map(|id| &module.globals[id]);
        let shared = variables.filter(|variable| variable.space == Space::Local);
        let shared: u64 =
            shared.map(|variable| kept(variable.size.or(setup.shared_bytes.bytes()))).sum();
        let slots = functions.iter().flat_map(|&id| module.functions[id].slots.values());
        let private: u64 = slots.map(|slot| kept(Some(slot.size))).sum();
        (THREAD_BYTES + private).saturating_mul(width).saturating_add(GROUP_BYTES + shared)
    }

    fn program(&self) -> &Program<'a> {
        self.program.get_or_init(|| Program::new(self.subject.module, self.subject.kernel))
    }

    fn options(&self, checks: Checks, steps: u64) -> kp_exec::Options {
        let Subject { semantics, budget, .. } = self.subject;
        let (deadline, max_steps) = (Some(budget.deadline), Some(steps));
        kp_exec::Options { checks, semantics, deadline, max_steps, jobs: 1 }
    }
}

fn product(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}
