//! The step from a struct to a member, which decides where the pointer may then go.
//!
//! In a struct that holds an array, each such step stays an [`Op::Offset`](kp_ir::Op::Offset) of its
//! own, with a [`Member`] beside it, until the passes have shown which accesses it leads to.

use std::rc::Rc;

use kp_ir::GlobalId;

/// A struct type. Two are the same type only if they are the same `Rc`.
#[derive(Debug, PartialEq)]
pub struct Struct {
    pub name: String,
    pub size: u64,
    /// The struct that its first member is, or is an array of.
    pub starts_with: Option<Rc<Struct>>,
}

#[derive(Clone)]
pub struct Member {
    /// `None` where a cast has hidden it.
    pub owner: Option<Rc<Struct>>,
    pub offset: u64,
    pub size: u64,
    /// `None` if the pointer may leave the member.
    pub bound: Option<Bound>,
}

/// What it means that an access leaves an array member, whose dimensions count as one.
#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    /// It is a defect.
    Firm,
    /// Nothing is known, as the pointer may instead be a cast of the whole variable.
    MayBeCast,
    /// Nothing is known, as a last member of one element is the older way to write a flexible one.
    MayBeFlexible,
}

/// A pointer in the initialiser of the variable `holder`, into an array member of `target`.
pub struct MemberPointer {
    pub holder: GlobalId,
    pub target: GlobalId,
    pub member: Rc<Member>,
    /// The bytes from the start of `target` to the member, and from there to the pointer.
    pub start: u64,
    pub at: u64,
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.owner.as_ref().map(Rc::as_ptr), it.offset, it.size, it.bound);
        key(self) == key(other)
    }
}

impl Member {
    /// Whether this step shows that a pointer from `array` was cast back to the struct around it.
    pub(crate) fn steps_out_of(&self, array: &Self) -> bool {
        let Some(from) = &self.owner else { return false };
        let Some(owner) = &array.owner else { return from.size >= array.size };
        let mut starts = std::iter::successors(Some(from), |it| it.starts_with.as_ref());
        starts.any(|start| Rc::ptr_eq(start, owner))
    }
}
