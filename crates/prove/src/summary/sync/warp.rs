//! The lanes that a mask names, and the order that a barrier among them gives.
//!
//! A warp is divided into tiles of one size, which the strategy chooses. A barrier whose mask
//! consists of whole tiles starts a new phase in each. Any other gives no order, which only loses
//! precision.

use kp_ir::Scope;

use super::Synchronisation;
use super::fenced_by;
use super::presence::Members;
use crate::summary::word::{Val, Word};
use crate::summary::{Barrier, Requirement};
use crate::term::{Cond, Level, Rewriter, Term, atoms_of};

/// A mask that consists of aligned runs of `size` lanes.
#[derive(Clone, Copy)]
pub struct Tiles {
    pub size: u32,
    /// Holds if the thread is in its own mask, and if a second thread of its warp is.
    has_own: Cond,
    has_other: Cond,
}

/// A mask that a warp operation returned.
pub struct KnownMask {
    /// The result, and those of its bits that stand for lanes.
    result: Term,
    lanes: Term,
    /// Holds if the thread is in it.
    has_own: Cond,
    /// The condition on which a lane must be waited for, where more is known than its bit.
    awaits: Option<Cond>,
    members: Members,
}

pub(super) fn has_lane(lanes: Term, lane: Term) -> Cond {
    lanes.quotient(lane.pow2()).modulo(2).at_least(1)
}

impl Synchronisation<'_, '_> {
    /// Holds if the thread is among `lanes`, given what is known of the masks that they derive from.
    fn is_among(&self, lanes: Term) -> Cond {
        let size = self.recorder.subject.module.target.warp_size;
        let lane = self.recorder.summary.inputs.linear_id().modulo(u64::from(size));
        if let Some(mask) = lanes.as_constant() {
            let named = (0..u64::from(size)).filter(|bit| mask >> bit & 1 == 1);
            return Cond::any(named.map(|bit| lane.equals(bit)));
        }
        let atoms = atoms_of(&[], &[lanes]);
        let mut known = Vec::new();
        for KnownMask { result, lanes: part, has_own, .. } in &self.exchanges.masks {
            if *part == lanes {
                return *has_own;
            }
            if result.as_atom().is_some_and(|atom| atoms.contains(&atom)) {
                known.push(Cond::ite(has_lane(*part, lane), *has_own, !*has_own));
            }
        }
        Cond::all(known).implies(has_lane(lanes, lane))
    }

    pub fn note_mask(
        &mut self,
        result: Val,
        has_own: Cond,
        awaits: Option<Cond>,
        members: Members,
    ) {
        let result = result.word().term;
        let lanes = result.modulo(1i128 << self.recorder.subject.module.target.warp_size);
        self.exchanges.masks.push(KnownMask { result, lanes, has_own, awaits, members });
    }

    pub(super) fn members_of(&self, lanes: Term) -> Option<Members> {
        self.exchanges.masks.iter().rfind(|known| known.lanes == lanes).map(|known| known.members)
    }

    pub(super) fn tiles(&mut self, lanes: Term) -> Option<Tiles> {
        let (width, mut other) =
            (self.recorder.subject.module.target.warp_size, Rewriter::mirror(Level::Thread, false));
        let lane = self.recorder.summary.inputs.linear_id().modulo(u64::from(width));
        let ones = |size: u32| (1i128 << size) - 1;
        let mut sizes = (1..=width.ilog2()).rev().map(|bits| 1 << bits);
        if let Some(mask) = lanes.as_constant() {
            let parts =
                |size: u32| (0..width / size).map(move |at| (at, mask >> (at * size) & ones(size)));
            let size =
                sizes.find(|&size| parts(size).all(|(_, part)| part == 0 || part == ones(size)))?;
            let tile = lane.quotient(u64::from(size));
            let has_own = Cond::any(
                parts(size).filter(|part| part.1 != 0).map(|(at, _)| tile.equals(u64::from(at))),
            );
            return Some(Tiles { size, has_own, has_other: other.cond(has_own) });
        }
        // Otherwise each lane must name its own tile, so the first tile has the least mask.
        let size = sizes.find(|&size| lanes.range().low == ones(size))?;
        let tile = lane.quotient(u64::from(size));
        let shifted = (tile * u64::from(size)).pow2() * ones(size);
        let is_wrong =
            |at: u32| tile.equals(u64::from(at)) & !lanes.equals(ones(size) << (at * size));
        (lanes == shifted || (0..width / size).all(|at| self.recorder.is_impossible(is_wrong(at))))
            .then(|| Tiles { size, has_own: Cond::TRUE, has_other: tile.equals(other.term(tile)) })
    }

    /// Records that the lanes of the mask meet here.
    pub fn meet_in_warp(&mut self, mask: Word) -> Option<Tiles> {
        let size = self.recorder.subject.module.target.warp_size;
        let lanes = mask.term.modulo(1i128 << size);
        let tiles = self.tiles(lanes);
        let mut other = Rewriter::mirror(Level::Thread, false);
        let has_own = tiles.map_or_else(|| self.is_among(lanes), |tiles| tiles.has_own);
        self.recorder.require(has_own, Requirement::InOwnMask);
        let known = self.exchanges.masks.iter().find(|known| known.lanes == lanes);
        let lane = other.term(self.recorder.summary.inputs.linear_id()).modulo(u64::from(size));
        let awaits = match (tiles, known.and_then(|known| known.awaits)) {
            (Some(tiles), _) => tiles.has_other,
            (None, Some(vote)) => other.cond(vote),
            (None, None) => has_lane(lanes, lane),
        };
        let (site, operands) = (self.recorder.site(), Vec::new());
        self.recorder.summary.barriers.push(Barrier {
            site,
            scope: Scope::Warp,
            operands,
            awaits,
            tolerates_exit: true,
        });
        tiles
    }

    pub fn run_warp_barrier(&mut self, mask: Word, flags: Word) -> Vec<Val> {
        let Some(Tiles { size, has_own, .. }) = self.meet_in_warp(mask) else { return Vec::new() };
        let summary = &mut self.recorder.summary;
        summary.narrowest_barrier =
            Some(summary.narrowest_barrier.map_or(size, |least| least.min(size)));
        let orders = self.recorder.strategy.tile_size.is_some() && size >= summary.tile_size;
        if let Some(barrier) = summary.barriers.last_mut().filter(|_| orders) {
            // What a lane wrote before it exited is not ordered.
            barrier.tolerates_exit = false;
            let (order, fences) = (barrier.site.order, fenced_by(flags));
            barrier.operands.extend(fences.map(|fence| Term::from(fence.1)));
            for (which, cond) in fences {
                self.advance(which.in_warp(), order, cond & has_own);
            }
            if has_own == Cond::TRUE {
                self.copies().publish_progress(Scope::Warp);
            }
        }
        Vec::new()
    }
}
