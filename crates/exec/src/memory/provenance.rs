//! The passage of pointers to and from integers and memory. Each function takes the step that asks.

use kp_ir::Space;
use rustc_hash::FxHashSet;

use super::ObjectId;
use crate::code::Pc;
use crate::launch::Launch;
use crate::value::{Column, Row, pointer};

pub struct Provenance<'a> {
    launch: &'a Launch<'a>,
    /// The objects whose addresses a replay has seen as data, and where it has stored null. Any
    /// other pointer that comes out of data was made up by whoever filled the memory.
    exposed: FxHashSet<ObjectId>,
    nulls: FxHashSet<u64>,
}

impl<'a> Provenance<'a> {
    pub fn new(launch: &'a Launch<'a>) -> Self {
        let initializers = launch
            .code
            .globals
            .iter()
            .filter_map(|&id| launch.module.globals[id].initializer.as_ref());
        let pointers = initializers.flat_map(|initializer| &initializer.pointers);
        let exposed = pointers.map(|initial| launch.code.object_of(initial.target)).collect();
        Self { launch, exposed, nulls: FxHashSet::default() }
    }

    /// Turns packed pointers into the numbers that memory and integers hold.
    pub fn address_of(&mut self, pc: Pc, pointers: Column) -> Column {
        if self.launch.witness().is_some() {
            let objects = pointers.bits.entries().iter().map(|&bits| pointer::object(bits));
            self.exposed.extend(objects.filter(|&object| object != ObjectId::NONE));
        }
        let Some(narrow) = &self.launch.narrow else {
            let bits = match &self.launch.residence {
                Some(residence) => pointers.bits.map(|bits| residence.address(bits)),
                None => pointers.bits.clone(),
            };
            return Column::smeared(bits, u64::MAX, [&pointers]);
        };
        let addresses = pointers.bits.map(|bits| narrow.address(bits).unwrap_or(u64::MAX));
        let mask = u64::from(u32::MAX);
        let mut column =
            Column::smeared(addresses.map(|address| address & mask), mask, [&pointers]);
        column.spoil(&addresses.map(|address| address >> 32), mask, self.launch.no_model(pc));
        column
    }

    /// Notes that the packed `pointers` are stored at the packed `places`.
    pub fn note_stored_pointers(&mut self, pointers: &Row, places: &Row) {
        if self.launch.witness().is_some() {
            let nulls = (0..pointers.entries().len().max(places.entries().len()))
                .filter(|&index| pointers.get(index) == 0);
            self.nulls.extend(nulls.map(|index| places.get(index)));
        }
    }

    /// Turns packed numbers, read from `places` if from memory, into pointers.
    pub fn pointer_at(&self, pc: Pc, addresses: Column, places: Option<&Row>) -> Column {
        let bits = match (&self.launch.narrow, &self.launch.residence) {
            (Some(narrow), _) => addresses.bits.map(|address| narrow.pointer(address)),
            (None, Some(residence)) => addresses.bits.map(|address| residence.pointer(address)),
            (None, None) => addresses.bits.clone(),
        };
        let mut column = Column::smeared(bits, u64::MAX, [&addresses]);
        if self.launch.witness().is_some() {
            let Self { exposed, nulls, .. } = self;
            let made_up = column.bits.zip(places.unwrap_or(&Row::ZERO), |bits, place| {
                let is_stored_null = bits == 0 && nulls.contains(&place);
                u64::from(!is_stored_null && !exposed.contains(&pointer::object(bits)))
            });
            column.spoil(&made_up, u64::MAX, self.launch.no_model(pc));
        }
        column
    }

    /// Turns packed pointers into addresses within shared memory, where each object has a window.
    pub fn shared_address_of(&mut self, pc: Pc, pointers: Column) -> Column {
        let (mut column, memory) =
            (self.address_of(pc, pointers.clone()), &self.launch.shared_memory);
        if self.launch.narrow.is_none() {
            column.bits = pointers.bits.map(|bits| memory.address(bits));
            let lost = column
                .bits
                .zip(&pointers.bits, |address, bits| u64::from(memory.pointer(address) != bits));
            column.spoil(&lost, u64::MAX, self.launch.no_model(pc));
        }
        column
    }

    pub fn shared_pointer_at(&self, pc: Pc, mut addresses: Column) -> Column {
        if self.launch.narrow.is_none() {
            addresses.bits = addresses.bits.map(|address| match &self.launch.residence {
                Some(residence) if address >> 32 == 0 => {
                    residence.address(self.launch.shared_memory.pointer(address))
                }
                _ => self.launch.shared_memory.pointer(address),
            });
        }
        let mut column = self.pointer_at(pc, addresses, None);
        let is_shared = |object: ObjectId| {
            object != ObjectId::NONE && self.launch.blueprint(object).space == Space::Local
        };
        column.spoil(
            &column.bits.map(|bits| u64::from(!is_shared(pointer::object(bits)))),
            u64::MAX,
            self.launch.no_model(pc),
        );
        column
    }
}
