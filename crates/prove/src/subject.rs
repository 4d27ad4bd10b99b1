//! What a proof is about, and what it may spend.

use kp_ir::{Kernel, Limits, Loc, Module, Type};
use kp_launch::{Grid, Semantics, Setup};
use kp_report::{Checks, Location};

use crate::budget::Budget;
use crate::requires::sizes::Sizes;
use crate::summary::Condition;
use crate::survey::Survey;

/// A kernel and a launch.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub survey: &'a Survey,
    pub setup: &'a Setup,
    /// The grid that the verdict speaks of. A search may fix some of its free sizes in `setup`.
    pub stated_grid: &'a Grid,
    /// Bounds on the free sizes.
    pub limits: &'a Limits,
    pub sizes: &'a Sizes,
    /// Preconditions to assume beyond the kernel's own.
    pub conditions: &'a [Condition],
    pub checks: Checks,
    pub semantics: Semantics,
    pub budget: Budget,
}

impl Subject<'_> {
    pub fn place(&self, loc: Loc) -> Location {
        let location = &self.module.locations[loc];
        let known = |number: u32| (number != 0).then_some(number);
        Location {
            file: self.module.files[location.file as usize].clone(),
            line: known(location.line),
            column: known(location.column),
            ..Location::default()
        }
    }

    pub fn cluster_size(&self) -> Option<[u64; 3]> {
        self.kernel.cluster_size.or(self.setup.grid.cluster_size)
    }

    /// The integer that is as wide as a pointer.
    pub fn address_type(&self) -> Type {
        if self.module.target.pointer_bits == 32 { Type::I32 } else { Type::I64 }
    }

    /// Whether the verdict speaks of a launch with these sizes.
    pub fn covers(&self, local_size: [u64; 3], global_size: [u64; 3]) -> bool {
        self.stated_grid.covers(
            local_size,
            global_size,
            self.kernel,
            self.limits,
            self.sizes.thread_limit,
        )
    }
}
