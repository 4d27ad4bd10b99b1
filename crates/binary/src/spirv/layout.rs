//! The logical layout of a SPIR-V module (section 2.4), and the shape of its functions.

use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::Op;
use rustc_hash::FxHashSet;

use super::Instruction;
use super::ids::Ids;
use crate::audit::{Audit, Place, fault};

/// The parts of a module, in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    #[default]
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    Debug,
    Annotations,
    Declarations,
    Functions,
}

/// Where an instruction may stand.
enum Home {
    Module(Part),
    Block,
    /// Among the declarations or in a block.
    Either,
    Anywhere,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Position {
    #[default]
    Outside,
    /// With the number of parameters that are still due, if the function's type says.
    Parameters(Option<usize>),
    InBlock,
    BetweenBlocks,
}

#[derive(Default)]
pub struct Layout {
    part: Part,
    position: Position,
    has_memory_model: bool,
    function: u32,
    /// The functions that have blocks.
    defined: FxHashSet<u32>,
}

pub fn is_type(op: Op) -> bool {
    // The grammar files some vendors' types under other classes.
    op.is_type() || super::grammar_of(op as u32).is_some_and(|row| row.opname.starts_with("Type"))
}

fn home(op: Op) -> Home {
    Home::Module(match op {
        Op::Capability => Part::Capabilities,
        Op::Extension => Part::Extensions,
        Op::ExtInstImport => Part::Imports,
        Op::MemoryModel => Part::MemoryModel,
        Op::EntryPoint => Part::EntryPoints,
        Op::ExecutionMode | Op::ExecutionModeId => Part::ExecutionModes,
        Op::Line | Op::NoLine => return Home::Anywhere,
        // The instructions of debug sets stand between functions and blocks too.
        Op::ExtInst => return Home::Anywhere,
        Op::Variable | Op::Undef => return Home::Either,
        _ if op.is_debug() => Part::Debug,
        _ if op.is_annotation() => Part::Annotations,
        _ if op.is_type() || op.is_constant() => Part::Declarations,
        // Extensions say where their instructions stand, and the grammar does not.
        _ if super::VENDOR_RANGE.contains(&(op as u32)) && !is_block_terminator(op) => {
            return Home::Anywhere;
        }
        _ => return Home::Block,
    })
}

impl Layout {
    pub fn has_body(&self, function: u32) -> bool {
        self.defined.contains(&function)
    }

    pub fn add(&mut self, instruction: Instruction<'_>, ids: &Ids<'_>, audit: &mut Audit<'_>) {
        let Instruction { op, .. } = instruction;
        if matches!(op, Op::Function | Op::FunctionParameter | Op::Label | Op::FunctionEnd) {
            return self.add_structure(instruction, ids, audit);
        }
        let place = instruction.place();
        match (home(op), self.position) {
            (Home::Anywhere, _) | (Home::Either, Position::InBlock) => {}
            (Home::Module(part), _) => self.enter(part, instruction, audit),
            (Home::Either, Position::Outside) => self.enter(Part::Declarations, instruction, audit),
            (Home::Block, Position::InBlock) if is_block_terminator(op) => {
                self.position = Position::BetweenBlocks
            }
            (Home::Block, Position::InBlock) => {}
            (Home::Block | Home::Either, _) => {
                fault!(audit, SpirvFunction, place, "{instruction} stands in no block")
            }
        }
    }

    fn enter(&mut self, part: Part, instruction: Instruction<'_>, audit: &mut Audit<'_>) {
        let (place, current) = (instruction.place(), self.part);
        if part == Part::MemoryModel && std::mem::replace(&mut self.has_memory_model, true) {
            fault!(audit, SpirvLayout, place, "there is a second {instruction}");
        } else if part < current {
            fault!(
                audit,
                SpirvLayout,
                place,
                "{instruction} must come before the part for {current:?}"
            );
        }
        self.part = part.max(current);
    }

    fn add_structure(
        &mut self,
        instruction: Instruction<'_>,
        ids: &Ids<'_>,
        audit: &mut Audit<'_>,
    ) {
        let (problem, position) = match (instruction.op, self.position) {
            (Op::Function, before) => {
                (self.part, self.function) = (Part::Functions, instruction.word(1));
                let signature =
                    ids.definition(instruction.word(3)).filter(|t| t.op == Op::TypeFunction);
                let due = signature.map(|signature| signature.operands.len().saturating_sub(2));
                let problem = if before != Position::Outside {
                    Some("stands inside another function")
                } else if signature
                    .is_some_and(|signature| signature.word(1) != instruction.word(0))
                {
                    Some("does not return what its function type says")
                } else {
                    None
                };
                (problem, Position::Parameters(due))
            }
            (_, Position::Outside) => (Some("stands in no function"), Position::Outside),
            (Op::FunctionParameter, Position::Parameters(due @ (None | Some(1..)))) => {
                (None, Position::Parameters(due.map(|due| due - 1)))
            }
            (Op::FunctionParameter, position) => {
                (Some("is no parameter of the function's type"), position)
            }
            (op, before) => {
                let problem = match before {
                    Position::InBlock => Some("follows a block that has no terminator"),
                    Position::Parameters(Some(1..)) => {
                        Some("comes before the function's last parameter")
                    }
                    _ => None,
                };
                if op == Op::Label {
                    self.defined.insert(self.function);
                }
                (problem, if op == Op::Label { Position::InBlock } else { Position::Outside })
            }
        };
        if let Some(problem) = problem {
            fault!(audit, SpirvFunction, instruction.place(), "{instruction} {problem}");
        }
        self.position = position;
    }

    pub fn finish(&self, end: Place<'_>, audit: &mut Audit<'_>) {
        if !self.has_memory_model {
            fault!(
                audit,
                SpirvLayout,
                super::place(super::HEADER_WORDS),
                "there is no `OpMemoryModel`"
            );
        }
        if self.position != Position::Outside {
            fault!(audit, SpirvFunction, end, "the module ends inside function %{}", self.function);
        }
    }
}
