//! Whether the lane that a shuffle reads takes part in it.

use kp_ir::UnaryOp;

use super::Synchronisation;
use super::warp::has_lane;
use crate::summary::unset::Origin;
use crate::summary::word::Word;
use crate::term::{Atom, AtomNode, Cond, Function, Role, Term, atoms_of};

/// The lanes in a mask that a warp operation returned.
#[derive(Clone, Copy)]
pub struct Members {
    /// Holds of each of them.
    pub cond: Cond,
    /// It holds of no other lane that was there.
    pub is_exact: bool,
    pub is_active_mask: bool,
    /// The innermost loop around that operation.
    pub within: Option<usize>,
}

impl Synchronisation<'_, '_> {
    /// A shuffle from `lane`, whose operand is unset if `given` holds.
    pub fn shuffle_origin(&mut self, mask: Word, lane: Term, given: Cond) -> Origin {
        let size = u64::from(self.recorder.subject.module.target.warp_size);
        let (lanes, own) =
            (mask.term.modulo(1i128 << size), self.recorder.summary.inputs.linear_id());
        let from = own - own.modulo(size) + lane;
        let (named, member) = match self.members_of(lanes) {
            Some(members) if self.is_leader(lanes, lane, members) => {
                return Origin::Mixture { in_warp: true, given };
            }
            Some(Members { cond, is_exact: true, is_active_mask, .. }) => {
                self.recorder.summary.unset.trusts_active_mask |= is_active_mask;
                (Cond::TRUE, cond)
            }
            Some(_) | None => (self.names(lanes, lane), Cond::TRUE),
        };
        Origin::Shuffle { from, named: named & lane.below(size), member, given }
    }

    fn names(&mut self, lanes: Term, lane: Term) -> Cond {
        let size = self.recorder.subject.module.target.warp_size;
        if let Some(mask) = lanes.as_constant() {
            let absent = (0..u64::from(size)).filter(|bit| mask >> bit & 1 == 0);
            return Cond::all(absent.map(|bit| !lane.equals(bit)));
        }
        let own = self.recorder.summary.inputs.linear_id().modulo(u64::from(size));
        self.tiles(lanes).map_or_else(
            || has_lane(lanes, lane),
            |tiles| {
                lane.quotient(u64::from(tiles.size)).equals(own.quotient(u64::from(tiles.size)))
            },
        )
    }

    /// Whether `lane` is the first or the last of the mask, and all its members get here. The mask
    /// names this thread, so it is not empty.
    fn is_leader(&mut self, lanes: Term, lane: Term, members: Members) -> bool {
        let size = self.recorder.subject.module.target.warp_size;
        let known = members.cond.conjuncts();
        let all_follow = members.within == self.recorder.loops.last().copied()
            && self.recorder.path.conjuncts().iter().all(|cond| known.contains(cond));
        let end = |atom: Atom| {
            let AtomNode::Apply { symbol, ref args, .. } = *atom.node() else { return None };
            let Role::Function(Function::Unary(op, ty)) = symbol.role() else { return None };
            (ty.bits() == size && args[0].modulo(1i128 << size) == lanes).then_some(())?;
            let last =
                (op == UnaryOp::LeadingZeros).then(|| Term::from(u64::from(size) - 1) - atom);
            (op == UnaryOp::TrailingZeros).then_some(Term::from(atom)).or(last)
        };
        all_follow
            && atoms_of(&[], &[lane]).into_iter().filter_map(end).any(|end| {
                let is_lane = lanes.at_least(1) & end.at_least(0) & end.below(u64::from(size));
                self.recorder.is_impossible(is_lane & !lane.equals(end))
            })
    }
}
