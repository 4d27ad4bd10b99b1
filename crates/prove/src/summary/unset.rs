//! What the walk records for the kind `uninitialized`.
//!
//! Each value has a condition under which it is *unset*. Where that depends on other threads or on
//! other iterations, it is an unknown bit, a [`Source`], which the obligations resolve afterwards.
//! A condition is monotone in those bits, so taking one to be true is always sound.

use kp_ir::Space;

use super::{Object, ObjectId, Site};
use crate::term::{Cond, Symbol, Term};

#[derive(Default)]
pub struct Unset {
    /// The places where an unset value is a defect, each with the condition that it is.
    pub uses: Vec<(Site, Cond)>,
    pub sources: Vec<Source>,
    /// The writes to shared and private memory, in order.
    pub writes: Vec<Write>,
    /// Where private variables start anew.
    pub declarations: Vec<(ObjectId, Site)>,
    /// The barriers that order shared memory for a whole group.
    pub fences: Vec<Site>,
    /// A shuffle has the mask of `__activemask`.
    pub trusts_active_mask: bool,
}

/// Some bytes of shared or private memory.
#[derive(Clone, Copy)]
pub struct Span {
    pub object: ObjectId,
    pub offset: Term,
    pub bytes: Term,
    pub is_atomic: bool,
}

pub struct Write {
    pub site: Site,
    pub span: Span,
    /// It stores to each of its bytes, whatever they held.
    pub replaces: bool,
    /// Holds if what it stores is unset. For a copy, that depends on a position in the span.
    pub unset: Cond,
    pub position: Option<Term>,
}

/// Holds if a value is unset. Its arguments are the counters of the site, and then any position.
pub struct Source {
    pub symbol: Symbol,
    pub site: Site,
    pub origin: Origin,
}

pub enum Origin {
    /// Any byte of the span, or the one at a position in it.
    Read { span: Span, position: Option<Term> },
    /// What the thread with the linear id `from` gives. It takes part if `named` holds of this thread,
    /// and it gets here with `member` true.
    Shuffle { from: Term, named: Cond, member: Cond, given: Cond },
    /// Made of what all the threads of a warp, or of the group, give.
    Mixture { in_warp: bool, given: Cond },
    /// What the lane `from` of a tile holds, if `when` holds. That may be any of several.
    Lane { from: Term, when: Cond, given: Cond },
    /// A variable of the site's innermost loop, at its header.
    Carried { first: Cond, next: Cond },
}

impl Origin {
    pub(super) fn involves_others(&self, objects: &[Object]) -> bool {
        match self {
            Self::Read { span, .. } => objects[span.object.0].space == Space::Local,
            Self::Shuffle { .. } | Self::Mixture { .. } => true,
            Self::Lane { .. } | Self::Carried { .. } => false,
        }
    }
}
