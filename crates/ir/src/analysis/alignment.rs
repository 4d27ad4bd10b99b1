//! The alignment that a variable is sure to have.

use crate::{GlobalId, Module, Space};

/// Shared memory starts at a multiple of this, and so does its dynamic part.
const SHARED_START: u64 = 16;

/// That of `id`, which is one of the variables that a kernel `uses`.
///
/// A kernel's shared variables lie one after another. If all the others are multiples of some size,
/// this one starts at such a multiple in whatever order they are put.
pub fn variable_alignment(module: &Module, uses: &[GlobalId], id: GlobalId) -> u64 {
    let variable = &module.globals[id];
    if variable.space != Space::Local {
        return variable.align;
    }
    let others = uses.iter().filter(|&&other| other != id).map(|&other| &module.globals[other]);
    let before = others.filter(|other| other.space == Space::Local && variable.size.is_some());
    let sizes = before.filter_map(|other| other.size).fold(SHARED_START, |all, size| all | size);
    variable.align.max(1 << sizes.trailing_zeros())
}
