//! Finds the slots that can live in registers, and the scalars that each would be split into.
//!
//! A slot qualifies only if nothing could be reported about it: its address goes nowhere, and each
//! access is at a constant place inside it and inside the array members that it indexes, is aligned,
//! and happens while it is in scope.

use std::collections::BTreeMap;
use std::ops::Range;

use kp_ir::{BlockId, EntitySet, Function, Op, Origin, SecondaryMap, SlotId, Type, Value};

use crate::{Body, Field};

/// The scalars of a slot, by offset. They do not overlap.
pub type Pieces = BTreeMap<u64, Type>;

#[derive(Clone, Default)]
pub struct Plan {
    pub pieces: Pieces,
    /// The offsets and lengths of the copies and fills that touch the slot.
    pub spans: Vec<(u64, u64)>,
}

/// A constant place in a slot.
#[derive(Clone)]
struct Address {
    slot: SlotId,
    offset: u64,
    /// The bytes of the slot that an access through it must stay in.
    room: Range<u64>,
}

impl Address {
    fn has_room(&self, bytes: u64) -> bool {
        self.room.start <= self.offset && self.offset.saturating_add(bytes) <= self.room.end
    }
}

pub struct Plans {
    /// `None` for a slot that stays in memory.
    pub slots: SecondaryMap<SlotId, Option<Plan>>,
    addresses: SecondaryMap<Value, Option<Address>>,
    pointer_bits: u32,
}

impl Plans {
    /// The slot and offset that a pointer stands for, if that slot qualifies.
    pub fn locate(&self, pointer: Value) -> Option<(SlotId, u64, &Plan)> {
        let &Address { slot, offset, .. } = self.addresses[pointer].as_ref()?;
        Some((slot, offset, self.slots[slot].as_ref()?))
    }

    pub fn size_of(&self, ty: Type) -> u64 {
        ty.size(self.pointer_bits)
    }

    fn give_up(&mut self, values: &[Value]) {
        for &value in values {
            if let Some(Address { slot, .. }) = self.addresses[value] {
                self.slots[slot] = None;
            }
        }
    }

    fn access(&mut self, function: &Function, pointer: Value, lanes: &[Value], align: u32) {
        let Some(address) = &self.addresses[pointer] else { return };
        let (slot, start) = (address.slot, address.offset);
        let (ty, bits) = (function.type_of(lanes[0]), self.pointer_bits);
        let size = ty.size(bits);
        let is_sound =
            address.has_room(size * lanes.len() as u64) && start.is_multiple_of(align.into());
        self.slots[slot].take_if(|plan| {
            let mut offsets = (0..lanes.len() as u64).map(|lane| start.wrapping_add(lane * size));
            !is_sound || !offsets.all(|offset| plan.add(Field { offset, ty }, bits))
        });
    }

    fn span(&mut self, pointer: Value, bytes: Option<u64>) {
        let Some(address) = &self.addresses[pointer] else { return };
        let (slot, start) = (address.slot, address.offset);
        match (bytes.filter(|&bytes| address.has_room(bytes)), &mut self.slots[slot]) {
            (Some(bytes), Some(plan)) => plan.spans.push((start, bytes)),
            (_, plan) => *plan = None,
        }
    }
}

impl Plan {
    /// The piece that holds a byte of this range, if any does.
    fn overlap(&self, start: u64, end: u64, bits: u32) -> Option<Field> {
        let (&offset, &ty) = self.pieces.range(..end).next_back()?;
        (offset + ty.size(bits) > start).then_some(Field { offset, ty })
    }

    /// False if the scalar overlaps a piece that cannot stand for it.
    fn add(&mut self, new: Field, bits: u32) -> bool {
        let old = self.overlap(new.offset, new.offset + new.ty.size(bits), bits);
        if old.is_none() || new.ty == Type::Ptr {
            self.pieces.insert(new.offset, new.ty);
        }
        old.is_none_or(|old| old.offset == new.offset && old.ty.size(bits) == new.ty.size(bits))
    }

    /// Adds pieces for the bytes that only copies touch. False if a copy would cut a piece.
    fn cover_spans(&mut self, body: &Body, slot: SlotId, bits: u32) -> bool {
        let Some(layout) = &body.layouts[slot] else { return false };
        let size = body.function.slots[slot].size;
        let bytes = |range: Range<u64>| range.map(|at| Field { offset: at, ty: Type::I8 });
        for &field in &layout.fields {
            let end = field.offset + field.ty.size(bits);
            if field.ty == Type::I1 || !self.fill(field, bits) {
                bytes(field.offset..end).for_each(|byte| _ = self.fill(byte, bits));
            }
        }
        if layout.uses_padding {
            bytes(0..size).for_each(|byte| _ = self.fill(byte, bits));
        }
        let is_boundary = |at: u64| self.overlap(at, at, bits).is_none();
        self.spans.iter().all(|&(start, bytes)| is_boundary(start) && is_boundary(start + bytes))
    }

    /// Adds a piece where there is none yet.
    fn fill(&mut self, new: Field, bits: u32) -> bool {
        self.overlap(new.offset, new.offset + new.ty.size(bits), bits).is_none()
            && self.add(new, bits)
    }
}

pub fn plan(body: &Body, pointer_bits: u32) -> Plans {
    let function = &body.function;
    let mut plans =
        Plans { slots: SecondaryMap::new(), addresses: SecondaryMap::new(), pointer_bits };
    if function.slots.is_empty() {
        return plans;
    }
    function.slots.keys().for_each(|slot| plans.slots[slot] = Some(Plan::default()));
    find_addresses(body, &mut plans);
    for block in function.blocks.values() {
        for inst in &block.insts {
            match inst.op {
                Op::Offset(..) if plans.addresses[inst.results[0]].is_some() => {}
                Op::Load { pointer, align, .. } => {
                    plans.access(function, pointer, &inst.results, align);
                }
                Op::Store { pointer, ref values, align } => {
                    plans.access(function, pointer, values, align);
                    plans.give_up(values);
                }
                Op::Copy { to, from, bytes, .. } => {
                    plans.span(to, function.constant(bytes));
                    plans.span(from, function.constant(bytes));
                }
                Op::Fill { to, byte, bytes } => {
                    plans.span(to, function.constant(byte).and(function.constant(bytes)));
                }
                ref op => plans.give_up(&op.operands()),
            }
        }
        plans.give_up(block.terminator.operands());
        block.terminator.edges().iter().for_each(|edge| plans.give_up(&edge.args));
    }
    for (slot, plan) in plans.slots.iter_mut() {
        plan.take_if(|plan| !plan.spans.is_empty() && !plan.cover_spans(body, slot, pointer_bits));
    }
    for slot in used_out_of_scope(function, &plans) {
        plans.slots[slot] = None;
    }
    plans
}

/// An address whose base is not known yet counts as a use of that base, which only keeps the slot.
fn find_addresses(Body { function, steps, .. }: &Body, plans: &mut Plans) {
    for (value, data) in &function.values {
        if let Origin::Slot(slot) = data.origin {
            let room = 0..function.slots[slot].size;
            plans.addresses[value] = Some(Address { slot, offset: 0, room });
        }
    }
    for inst in function.insts() {
        if let Op::Offset(base, bytes) = inst.op
            && let Some(Address { slot, offset, mut room }) = plans.addresses[base].clone()
            && let Some(offset) = function.constant(bytes).map(|it| it.wrapping_add(offset))
        {
            if let Some(array) = steps[inst.results[0]].as_ref().filter(|it| it.bound.is_some()) {
                room = room.start.max(offset)..room.end.min(offset.saturating_add(array.size));
            }
            plans.addresses[inst.results[0]] = Some(Address { slot, offset, room });
        }
    }
}

/// Walks backward from each access to the slot's declaration, looking for a release on the way.
fn used_out_of_scope(function: &Function, plans: &Plans) -> Vec<SlotId> {
    let mut predecessors: SecondaryMap<BlockId, Vec<BlockId>> = SecondaryMap::new();
    // Whether the slot is in scope at the end of each block that changes that.
    let mut endings: SecondaryMap<SlotId, BTreeMap<BlockId, bool>> = SecondaryMap::new();
    let mut needed_on_entry: SecondaryMap<SlotId, Vec<BlockId>> = SecondaryMap::new();
    let mut found = Vec::new();
    for (id, block) in &function.blocks {
        block.terminator.edges().iter().for_each(|edge| predecessors[edge.to].push(id));
        for inst in &block.insts {
            if let Op::Declare(slot) | Op::Release(slot) = inst.op {
                endings[slot].insert(id, matches!(inst.op, Op::Declare(_)));
            }
            let accesses = inst.op.effects().accesses;
            for (slot, ..) in accesses.iter().filter_map(|access| plans.locate(access.pointer)) {
                match endings[slot].get(&id) {
                    Some(true) => {}
                    Some(false) => found.push(slot),
                    None if needed_on_entry[slot].last() == Some(&id) => {}
                    None => needed_on_entry[slot].push(id),
                }
            }
        }
    }
    for (slot, pending) in needed_on_entry.iter_mut().filter(|(slot, _)| !endings[*slot].is_empty())
    {
        let mut seen = EntitySet::new();
        while let Some(block) = pending.pop() {
            for &from in predecessors[block].iter().filter(|&&from| seen.insert(from)) {
                match endings[slot].get(&from) {
                    Some(true) => {}
                    Some(false) => found.push(slot),
                    None => pending.push(from),
                }
            }
        }
    }
    found
}
