//! The pointers into array members that memory may hold.
//!
//! A pointer must lie inside its member when it is stored, or there is a doubt. So if the member has
//! a fixed address, a loaded pointer can come from it only if it points into it, and its position
//! follows from the two addresses. Of any other member, all that is known is how much room the
//! stored pointers had on each side.

use std::rc::Rc;

use kp_ir::{FunctionId, GlobalId, SlotId};
use rustc_hash::FxHashMap;

use super::trace::Fact;
use super::{Anchor, Array};
use crate::Member;

/// Each member with a fixed address costs a comparison at every load. Beyond this many, none is used.
const MAX_ANCHORS: usize = 16;

/// A part of memory. All the bytes of one count as one cell.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Region {
    Slot(FunctionId, SlotId),
    Global(GlobalId),
    /// All of a kernel's buffers, since a launch may make two of them the same.
    Buffers,
    /// Any of the above.
    Anywhere,
    /// Not memory: what threads hand each other in a shuffle.
    Exchange,
}

/// The bytes that every [`Array::Lost`] pointer has before it and from it on, within its member.
#[derive(Clone, Copy)]
pub struct Room {
    pub before: u64,
    pub after: u64,
}

pub struct Memory {
    held: FxHashMap<Region, Vec<Array>>,
    /// `None` if members are not told by their addresses.
    anchored: Option<Vec<Array>>,
    pub room: Option<Room>,
}

impl Region {
    fn may_overlap(self, other: Self) -> bool {
        let covers = |a, b| a == Self::Anywhere && b != Self::Exchange;
        self == other || covers(self, other) || covers(other, self)
    }
}

impl Memory {
    pub fn new(uses_anchors: bool) -> Self {
        Self { held: FxHashMap::default(), anchored: uses_anchors.then(Vec::new), room: None }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn has_too_many_anchors(&self) -> bool {
        self.anchored.as_ref().is_some_and(|anchored| anchored.len() > MAX_ANCHORS)
    }

    /// What a load from a region may give. An array may come more than once.
    pub fn load(&self, from: Region) -> impl Iterator<Item = &Array> {
        let regions = self.held.iter().filter(move |(region, _)| region.may_overlap(from));
        regions.flat_map(|(_, arrays)| arrays)
    }

    /// These return whether the region holds anything new.
    pub fn store(&mut self, to: Region, fact: &Fact) -> bool {
        match &fact.array {
            Array::Taken(member) | Array::Computed(member) => {
                self.store_member(to, member, fact.anchor, fact.at)
            }
            Array::Reloaded(member, anchor, _) if fact.at != Some(0) => {
                self.store_member(to, member, Some(*anchor), None)
            }
            again @ (Array::Reloaded(..) | Array::Lost) => self.add(to, again.clone()),
        }
    }

    pub fn store_member(
        &mut self,
        to: Region,
        member: &Rc<Member>,
        anchor: Option<Anchor>,
        at: Option<u64>,
    ) -> bool {
        if let Some((anchor, anchored)) = anchor.zip(self.anchored.as_mut()) {
            let array = Array::Reloaded(member.clone(), anchor, at);
            if !anchored.contains(&array) {
                anchored.push(array.clone());
            }
            return self.add(to, array);
        }
        let (before, after) =
            at.filter(|&at| at < member.size).map_or((0, 1), |at| (at, member.size - at));
        let room = self.room.get_or_insert(Room { before, after });
        *room = Room { before: room.before.min(before), after: room.after.min(after) };
        self.add(to, Array::Lost)
    }

    pub fn copy(&mut self, to: Region, from: Region) -> bool {
        let arrays: Vec<Array> = self.load(from).cloned().collect();
        arrays.into_iter().fold(false, |any, array| self.add(to, array) | any)
    }

    fn add(&mut self, to: Region, array: Array) -> bool {
        let held = self.held.entry(to).or_default();
        let is_new = !held.contains(&array);
        held.extend(is_new.then_some(array));
        is_new
    }
}
