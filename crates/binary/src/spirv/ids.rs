//! The ids of a SPIR-V module: each defined once, and used as what it is.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Instruction;
use crate::audit::{Audit, fault};

/// What an id must be where it is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    Anything,
    Type,
    Made(Op),
}

pub struct Ids<'a> {
    bound: u32,
    definitions: FxHashMap<u32, Instruction<'a>>,
    /// Uses that came before their definition.
    pending: Vec<(u32, Expected, Instruction<'a>)>,
    /// Ids that an unknown instruction may have defined.
    unseen: FxHashSet<u32>,
}

impl<'a> Ids<'a> {
    pub fn new(bound: u32, words: usize) -> Self {
        let mut definitions = FxHashMap::default();
        definitions.reserve((bound as usize).min(words / 4));
        Self { bound, definitions, pending: Vec::new(), unseen: FxHashSet::default() }
    }

    pub fn definition(&self, id: u32) -> Option<Instruction<'a>> {
        self.definitions.get(&id).copied()
    }

    /// A result id is one of an instruction's first two operands.
    pub fn allow_unseen_definitions(&mut self, operands: &[u32]) {
        self.unseen.extend(operands.iter().take(2));
    }

    pub fn define(&mut self, id: u32, by: Instruction<'a>, audit: &mut Audit<'_>) {
        self.check_bound(id, by, audit);
        let first = self.definitions.entry(id).or_insert(by);
        if first.at != by.at {
            let offset = first.place().offset;
            fault!(
                audit,
                SpirvIdRepeated,
                by.place(),
                "{by} defines %{id}, as {first} did at {offset:#x}"
            );
        }
    }

    pub fn refer(
        &mut self,
        id: u32,
        expected: Expected,
        by: Instruction<'a>,
        audit: &mut Audit<'_>,
    ) {
        match self.definitions.get(&id) {
            Some(definition) => check_kind(id, definition, expected, by, audit),
            None if self.check_bound(id, by, audit) => self.pending.push((id, expected, by)),
            None => {}
        }
    }

    fn check_bound(&self, id: u32, by: Instruction<'_>, audit: &mut Audit<'_>) -> bool {
        let bound = self.bound;
        let is_inside = (1..bound).contains(&id);
        if !is_inside {
            fault!(
                audit,
                SpirvIdBound,
                by.place(),
                "{by} has id %{id}, but ids lie between 0 and {bound}"
            );
        }
        is_inside
    }

    pub fn finish(&self, audit: &mut Audit<'_>) {
        for &(id, expected, by) in &self.pending {
            match self.definitions.get(&id) {
                Some(definition) => check_kind(id, definition, expected, by, audit),
                None if self.unseen.contains(&id) => {}
                None => fault!(
                    audit,
                    SpirvIdUndefined,
                    by.place(),
                    "{by} uses %{id}, which is not defined"
                ),
            }
        }
    }
}

fn check_kind(
    id: u32,
    definition: &Instruction<'_>,
    expected: Expected,
    by: Instruction<'_>,
    audit: &mut Audit<'_>,
) {
    let mut refuse = |wanted: std::fmt::Arguments<'_>| {
        fault!(audit, SpirvIdKind, by.place(), "{by} needs {wanted}, but %{id} is an {definition}");
    };
    match expected {
        Expected::Type if !super::layout::is_type(definition.op) => refuse(format_args!("a type")),
        Expected::Made(op) if definition.op != op => refuse(format_args!("an `Op{op:?}`")),
        _ => {}
    }
}
