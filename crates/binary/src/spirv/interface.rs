//! What a SPIR-V module offers and needs: its entry points, and the capabilities for its models.

use std::collections::HashSet;

use rspirv::dr::Operand;
use rspirv::spirv::{AddressingModel, Capability, ExecutionModel, MemoryModel, Op};

use super::ids::Ids;
use super::layout::Layout;
use super::{HEADER_WORDS, Instruction, VENDOR_RANGE, place};
use crate::audit::{Audit, fault};
use crate::bytes::Name;
use crate::statistics::Statistics;

#[derive(Default)]
pub struct Interface<'a> {
    /// Those that are declared, and those that they imply.
    capabilities: HashSet<Capability>,
    memory_model: Option<Instruction<'a>>,
    entry_points: Vec<Instruction<'a>>,
    modes: Vec<Instruction<'a>>,
}

impl<'a> Interface<'a> {
    pub fn add(&mut self, instruction: Instruction<'a>) {
        match instruction.op {
            Op::Capability => {
                Capability::from_u32(instruction.word(0)).into_iter().for_each(|c| self.declare(c))
            }
            Op::MemoryModel => self.memory_model = Some(instruction),
            Op::EntryPoint => self.entry_points.push(instruction),
            Op::ExecutionMode | Op::ExecutionModeId => self.modes.push(instruction),
            _ => {}
        }
    }

    fn declare(&mut self, capability: Capability) {
        if self.capabilities.insert(capability) {
            Operand::from(capability)
                .required_capabilities()
                .into_iter()
                .for_each(|c| self.declare(c));
        }
    }

    pub fn check(
        &self,
        ids: &Ids<'_>,
        layout: &Layout,
        audit: &mut Audit<'_>,
        statistics: &mut Statistics,
    ) {
        if let Some(model) = self.memory_model {
            self.check_enabled(AddressingModel::from_u32(model.word(0)), model, audit);
            self.check_enabled(MemoryModel::from_u32(model.word(1)), model, audit);
        }
        // Vendors have further kinds of entry point, such as ARM's graphs.
        let may_have_none = |&c: &Capability| c == Capability::Linkage || c == Capability::GraphARM;
        if self.entry_points.is_empty() && !self.capabilities.iter().any(may_have_none) {
            fault!(
                audit,
                SpirvEntryPoint,
                place(HEADER_WORDS),
                "there is no entry point, and no `Linkage` capability"
            );
        }
        let mut names = HashSet::new();
        for &entry in &self.entry_points {
            let model = ExecutionModel::from_u32(entry.word(0));
            self.check_enabled(model, entry, audit);
            let Some((name, next)) = entry.string(2) else {
                continue;
            };
            let is_new = names.insert((entry.word(0), name));
            let problems =
                [(!is_new).then_some("is declared twice"), function_problem(entry, ids, layout)];
            let is_variable = |id| {
                ids.definition(id)
                    .is_none_or(|d| matches!(d.op, Op::Variable | Op::UntypedVariableKHR))
            };
            let stray =
                !(next..entry.operands.len()).map(|index| entry.word(index)).all(is_variable);
            for problem in problems
                .into_iter()
                .flatten()
                .chain(stray.then_some("lists an id that is no variable"))
            {
                fault!(
                    audit,
                    SpirvEntryPoint,
                    entry.place(),
                    "entry point `{}` {problem}",
                    Name(name)
                );
            }
            statistics.kernel(
                name,
                vec![("execution_model", model.map(|model| format!("{model:?}")).into())],
                audit,
            );
        }
        let functions: HashSet<_> = self.entry_points.iter().map(|entry| entry.word(1)).collect();
        // Vendors' modes may be set on any function.
        for mode in self.modes.iter().filter(|mode| !VENDOR_RANGE.contains(&mode.word(1))) {
            let id = mode.word(0);
            if !functions.contains(&id) {
                fault!(
                    audit,
                    SpirvEntryPoint,
                    mode.place(),
                    "{mode} is for %{id}, which is no entry point"
                );
            }
        }
    }

    fn check_enabled<T>(&self, value: Option<T>, by: Instruction<'_>, audit: &mut Audit<'_>)
    where
        T: Into<Operand> + Copy + std::fmt::Debug,
    {
        let Some(value) = value else { return };
        let enabling = value.into().required_capabilities();
        if !enabling.is_empty() && !enabling.iter().any(|one| self.capabilities.contains(one)) {
            fault!(
                audit,
                SpirvCapability,
                by.place(),
                "`{value:?}` needs a capability of {enabling:?}"
            );
        }
    }
}

fn function_problem(
    entry: Instruction<'_>,
    ids: &Ids<'_>,
    layout: &Layout,
) -> Option<&'static str> {
    let function = ids.definition(entry.word(1))?;
    if function.op != Op::Function {
        Some("is no function")
    } else if !layout.has_body(entry.word(1)) {
        Some("has no body")
    } else {
        (ids.definition(function.word(0))?.op != Op::TypeVoid).then_some("returns a value")
    }
}
