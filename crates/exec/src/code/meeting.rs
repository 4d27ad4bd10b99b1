//! The instructions at which threads wait for each other. Each instruction is listed here, so that
//! a new one must be given its place.

use kp_ir::{AsyncCopy, Collective, Op, Scope, Value};

#[derive(Clone, Copy)]
pub enum Meeting<'m> {
    /// Every thread of the group must reach the same execution of it.
    Group(GroupOp<'m>),
    /// The lanes of a mask meet within a warp.
    Warp { mask: Value, op: WarpOp<'m> },
    /// Whole warps meet at a named barrier.
    Named,
}

#[derive(Clone, Copy)]
pub enum GroupOp<'m> {
    Barrier { scope: Scope, flags: Value },
    Collective(Collective, &'m [Value]),
    AsyncCopy(&'m AsyncCopy),
    AsyncWait { count: Value, events: Value },
}

#[derive(Clone, Copy)]
pub enum WarpOp<'m> {
    Barrier { flags: Value },
    Collective(Collective, &'m [Value]),
}

impl<'m> Meeting<'m> {
    pub fn of(op: &'m Op) -> Option<Self> {
        Some(match *op {
            Op::Barrier { scope, flags } => Self::Group(GroupOp::Barrier { scope, flags }),
            Op::Collective { op, mask: None, ref operands } => {
                Self::Group(GroupOp::Collective(op, operands))
            }
            Op::AsyncCopy(ref copy) => Self::Group(GroupOp::AsyncCopy(copy)),
            Op::AsyncWait { count, events } => Self::Group(GroupOp::AsyncWait { count, events }),
            Op::WarpBarrier { mask, flags } => Self::Warp { mask, op: WarpOp::Barrier { flags } },
            Op::Collective { op, mask: Some(mask), ref operands } => {
                Self::Warp { mask, op: WarpOp::Collective(op, operands) }
            }
            Op::NamedBarrier { .. } => Self::Named,
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Compare(..)
            | Op::Cast(..)
            | Op::Select(..)
            | Op::Math(..)
            | Op::Query(..)
            | Op::Uninitialized(_)
            | Op::Offset(..)
            | Op::InSpace(..)
            | Op::Load { .. }
            | Op::Store { .. }
            | Op::Copy { .. }
            | Op::Fill { .. }
            | Op::Atomic { .. }
            | Op::CheckMember { .. }
            | Op::Declare(_)
            | Op::Release(_)
            | Op::Fence { .. }
            | Op::CpAsync { .. }
            | Op::CpAsyncCommit
            | Op::CpAsyncWait(_)
            | Op::Pipeline(..)
            | Op::ImageRead { .. }
            | Op::ImageWrite { .. }
            | Op::ImageQuery(..)
            | Op::TextureRead(_)
            | Op::Tile(..)
            | Op::Call(..)
            | Op::Printf { .. }
            | Op::Assert(_)
            | Op::Assume(_)
            | Op::Premise(_)
            | Op::Other(_)
            | Op::Clock
            | Op::Exit
            | Op::Unmodelled { .. } => return None,
        })
    }

    pub fn of_group(op: &'m Op) -> Option<GroupOp<'m>> {
        match Self::of(op)? {
            Self::Group(op) => Some(op),
            Self::Warp { .. } | Self::Named => None,
        }
    }

    /// With its mask.
    pub fn of_warp(op: &'m Op) -> Option<(Value, WarpOp<'m>)> {
        match Self::of(op)? {
            Self::Warp { mask, op } => Some((mask, op)),
            Self::Group(_) | Self::Named => None,
        }
    }
}

impl GroupOp<'_> {
    /// The scope of a barrier; `None` for the others.
    pub fn barrier_scope(self) -> Option<Scope> {
        match self {
            Self::Barrier { scope, .. } => Some(scope),
            Self::Collective(..) | Self::AsyncCopy(_) | Self::AsyncWait { .. } => None,
        }
    }
}

impl WarpOp<'_> {
    /// `None` for a barrier.
    pub fn collective(self) -> Option<Collective> {
        match self {
            Self::Collective(op, _) => Some(op),
            Self::Barrier { .. } => None,
        }
    }
}
