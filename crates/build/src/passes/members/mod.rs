//! Checks each access against the array members that its pointer was taken from.
//!
//! [`trace`] finds the members that each value may point into. [`positions`] then computes, beside
//! each such value, how far into each member it is, and [`check`] tests that at every access.
//!
//! Offsets, selections, block parameters, calls and sums of integers keep the exact position, and
//! an access that leaves the member is then a defect. Memory keeps only the address ([`memory`]),
//! and other arithmetic hides what the source means. An access that may then leave the member is
//! preceded by a doubt: an effect with no model, which makes the verdict `unknown`.

mod addresses;
mod check;
mod memory;
mod positions;
mod trace;

use std::rc::Rc;

use kp_ir::{FunctionId, Origin, Value};

use crate::{Body, Member, MemberNames, Program};

/// An array member that a value may point into, and how the value came by it.
#[derive(Clone, PartialEq)]
enum Array {
    /// By a step to the member, and only offsets since.
    Taken(Rc<Member>),
    /// As above, but with arithmetic on the address that may not be an offset, such as rounding.
    Computed(Rc<Member>),
    /// From memory that may hold a pointer into the member at this address. The number is
    /// how far into it, if that is a constant.
    Reloaded(Rc<Member>, Anchor, Option<u64>),
    /// From memory that may hold a pointer into a member whose address is not fixed. The position
    /// counts from the pointer that was loaded.
    Lost,
}

/// An address that is the same wherever it is computed.
#[derive(Clone, Copy, PartialEq)]
struct Anchor {
    base: Base,
    offset: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Base {
    /// A variable's address.
    Variable(Origin),
    /// A parameter of a kernel.
    Param(Value),
}

impl Array {
    fn member(&self) -> Option<&Rc<Member>> {
        match self {
            Self::Taken(member) | Self::Computed(member) | Self::Reloaded(member, ..) => {
                Some(member)
            }
            Self::Lost => None,
        }
    }

    fn was_in_memory(&self) -> bool {
        match self {
            Self::Taken(_) | Self::Computed(_) => false,
            Self::Reloaded(..) | Self::Lost => true,
        }
    }
}

/// Gives the bodies that changed, in which the steps to members are offsets like any other.
/// `functions` are those of some kernels, with all that they call.
pub fn check(
    program: &Program,
    functions: &[FunctionId],
    names: MemberNames,
) -> Vec<(FunctionId, Body)> {
    let has_steps = |id: FunctionId| program.bodies[id].step_count() > 0;
    if program.member_pointers.is_empty() && !functions.iter().copied().any(has_steps) {
        return Vec::new();
    }
    let trace = trace::Trace::of(program, functions);
    let changes = |&id: &FunctionId| has_steps(id) || trace.concerns(id);
    let rewrite = |id| (id, positions::rewrite(program, &trace, id, names));
    functions.iter().copied().filter(changes).map(rewrite).collect()
}
