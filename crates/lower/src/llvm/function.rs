//! Parses the definition of a function or a variable.

use super::cursor::{Cursor, number_after};
use super::instruction::skip_to_type;
use super::operand::Parser;
use super::types::address_space;
use super::{Block, Function, Kind, NodeId, Parameter, Ty, Variable};
use crate::Error;

impl Function<'_> {
    /// The metadata attached under this name, such as `dbg`.
    pub fn attachment(&self, name: &str) -> Option<NodeId> {
        number_after(self.trailer, &format!("!{name} !"))
    }
}

impl<'t> Parser<'_, 't> {
    pub fn function(mut self, text: &'t str) -> Result<Function<'t>, Error> {
        let cursor = &mut Cursor::new(text);
        skip_to_type(cursor)?;
        let result = self.module.parse_type(cursor)?;
        cursor.expect(b'@')?;
        cursor.name()?;
        cursor.expect(b'(')?;
        let parameters = cursor.list(b')', |cursor| self.parameter(cursor))?;
        let parameters: Vec<_> = parameters.into_iter().flatten().collect();
        let trailer = cursor.finish_line();

        // An entry block without a label has the number after those of the parameters.
        let entry = parameters.len().to_string();
        let entry = text.match_indices(&entry).next().map_or("", |(_, number)| number);
        let mut blocks = vec![Block { label: self.local_named(entry), instructions: Vec::new() }];
        while !cursor.eat(b'}') {
            self.line(cursor, &mut blocks)?;
        }
        blocks.retain(|block| !block.instructions.is_empty());
        if blocks.is_empty() || !blocks.iter().all(is_terminated) {
            return Err(cursor.unexpected("a terminator at the end of each block"));
        }
        let mut is_defined = vec![false; self.local_count()];
        let mut results = blocks.iter().flat_map(|it| &it.instructions).filter_map(|it| it.result);
        if results.any(|local| std::mem::replace(&mut is_defined[local], true)) {
            return Err(Error::Malformed("a value is defined twice".into()));
        }
        let (local_count, local_names) = (self.local_count(), self.local_names());
        Ok(Function { result, parameters, trailer, blocks, local_count, local_names })
    }

    /// `None` for the `...` of a variadic function.
    fn parameter(&mut self, cursor: &mut Cursor<'t>) -> Result<Option<Parameter>, Error> {
        let ty = self.module.parse_type(cursor)?;
        if ty == Ty::Void {
            return Ok(None);
        }
        let by_value = self.attributes(cursor)?;
        Ok(Some(Parameter { ty, local: self.local(cursor)?, by_value }))
    }

    fn line(&mut self, cursor: &mut Cursor<'t>, blocks: &mut Vec<Block<'t>>) -> Result<(), Error> {
        let mut ahead = *cursor;
        let instruction = match cursor.peek() {
            Some(b'\n' | b';') => None,
            _ if cursor.eat(b'#') => {
                cursor.eat_word("dbg_declare").then(|| self.description(cursor)).transpose()?
            }
            _ => match ahead.name()? {
                label if ahead.eat(b':') => {
                    blocks.push(Block { label: self.local_named(label), instructions: Vec::new() });
                    None
                }
                // The further lines of a `landingpad`.
                "cleanup" | "catch" | "filter" => None,
                _ => Some(self.instruction(cursor)?),
            },
        };
        match (instruction, blocks.last_mut()) {
            (Some(instruction), Some(block)) => {
                if let Some(call) = block.instructions.last_mut()
                    && instruction.operation.unwinds()
                {
                    call.place = instruction.place;
                }
                block.instructions.push(instruction);
            }
            _ => drop(cursor.finish_line()),
        }
        Ok(())
    }

    /// `text` follows the variable's name.
    pub fn variable(mut self, text: &'t str) -> Result<Variable<'t>, Error> {
        let cursor = &mut Cursor::new(text);
        cursor.expect(b'=')?;
        let (mut space, mut is_external) = (0, false);
        let is_constant = loop {
            match cursor.peek_word() {
                "addrspace" => space = address_space(cursor)?,
                "global" | "constant" => break cursor.word() == "constant",
                "" => return Err(cursor.unexpected("a variable")),
                word => {
                    is_external |= matches!(word, "external" | "extern_weak");
                    cursor.word();
                    cursor.skip_group()?;
                }
            }
        };
        let ty = self.module.parse_type(cursor)?;
        let initializer = (!is_external).then(|| self.value(ty.clone(), cursor)).transpose()?;
        let rest = cursor.finish_line();
        let (align, description) = (number_after(rest, "align "), number_after(rest, "!dbg !"));
        let is_managed = rest.contains("section \"managed\"");
        Ok(Variable { ty, space, is_constant, initializer, is_managed, align, description })
    }
}

fn is_terminated(block: &Block) -> bool {
    let terminates = |kind: &Kind| {
        matches!(kind, Kind::Return | Kind::Branch(_) | Kind::Switch(_) | Kind::Unreachable)
    };
    let first = block.instructions.iter().position(|inst| terminates(&inst.operation.kind));
    first == Some(block.instructions.len() - 1)
}
