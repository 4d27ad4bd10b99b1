//! Labels and branches within one `asm` statement.
//!
//! The registers that the statement writes cross a label in variables, which promotion removes again.

use kp_ir::{BlockId, Comparison, Edge, Origin, Shape, Slot, Type, Value};
use rustc_hash::FxHashMap;

use super::Machine;
use super::syntax::Statement;

#[derive(Default)]
pub struct Labels<'t> {
    /// Each that is defined once, with its block if it has been met.
    blocks: FxHashMap<&'t str, Option<BlockId>>,
    written: Vec<&'t str>,
    /// The address and the type of a register's variable.
    variables: Vec<(&'t str, Value, Type)>,
}

impl<'t> Labels<'t> {
    pub fn of(statements: &[Statement<'t>]) -> Self {
        let names = Vec::from_iter(statements.iter().flat_map(|it| it.labels.iter().copied()));
        if names.is_empty() {
            return Self::default();
        }
        let is_single = |name: &&&str| names.iter().filter(|other| other == name).count() == 1;
        let mut written = Vec::from_iter(statements.iter().flat_map(Statement::written));
        written.sort_unstable();
        written.dedup();
        let blocks = names.iter().filter(is_single).map(|&name| (name, None)).collect();
        Self { blocks, written, variables: Vec::new() }
    }
}

impl Machine<'_, '_> {
    /// Runs a statement with its labels and its guard.
    pub fn step<'t>(&mut self, statement: &Statement<'t>, labels: &mut Labels<'t>) -> Option<()> {
        for name in &statement.labels {
            let block = self.prepare_jump(name, labels)?;
            self.b.jump(block, &[]);
            self.b.enter(block);
            for &(register, variable, ty) in &labels.variables {
                let held = self.b.load(variable, Type::I64, 1, 8)[0];
                let value = self.b.reinterpret(held, ty);
                self.registers.insert(register.into(), value);
            }
        }
        match (statement.words[0], &statement.operands[..]) {
            ("", _) => Some(()),
            ("bra", [name]) => {
                let is_taken = match statement.guard {
                    Some((predicate, wanted)) => {
                        let predicate = self.read(predicate, Type::I1)?;
                        self.b.compare(Comparison::Eq, predicate, u64::from(wanted))
                    }
                    None => self.b.constant(Type::I1, 1),
                };
                let to = self.prepare_jump(name, labels)?;
                self.b.leave_if(is_taken, Edge { to, args: Vec::new() });
                Some(())
            }
            _ => self.guarded(statement),
        }
    }

    /// Stores the registers, and gives the label's block.
    fn prepare_jump(&mut self, name: &str, labels: &mut Labels) -> Option<BlockId> {
        for &register in &labels.written {
            let Some(&value) = self.registers.get(register) else { continue };
            let known = labels.variables.iter().find(|it| it.0 == register).map(|it| it.1);
            let variable = known.unwrap_or_else(|| {
                let variable = self.new_variable(register);
                labels.variables.push((register, variable, self.register_type(register)));
                variable
            });
            let bits = self.b.reinterpret(value, Type::I64);
            self.b.store(variable, &[bits], 8);
        }
        Some(*labels.blocks.get_mut(name)?.get_or_insert_with(|| self.b.new_block(&[])))
    }

    fn new_variable(&mut self, name: &str) -> Value {
        let shape = Shape { element_size: 8, dimensions: vec![], scalar: None, padding: vec![] };
        let slot = Slot { name: name.into(), size: 8, align: 8, shape, loc: self.b.loc };
        let slot = self.b.new_slot(slot, None);
        self.b.fixed(Type::Ptr, Origin::Slot(slot))
    }
}
