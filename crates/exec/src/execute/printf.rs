//! `printf`, with the vector conversions of OpenCL C.

use kp_ir::format::{Directive, directive, precision};
use kp_ir::{Language, Type, Value, Values, eval};
use kp_report::{Defect, Undetermined, ValueUse};

use super::detector::Access;
use super::{Executor, Flow};
use crate::memory::ObjectId;
use crate::output::{Field, MAX_FIELD_BYTES, format};
use crate::race::Kind;
use crate::value::{Column, Row, pointer};

const MAX_STRING_BYTES: usize = 2 * MAX_FIELD_BYTES - 1;

impl Executor<'_> {
    pub(super) fn printf(&mut self, text: Value, arguments: &[Values], results: &[Value]) -> Flow {
        let is_proof = self.launch.is_proof();
        // A proof only needs the strings to be read.
        if is_proof
            && arguments.iter().flatten().all(|&value| self.group.type_of(value) != Type::Ptr)
        {
            self.write_without_model(results);
            return Ok(());
        }
        for &value in arguments.iter().flatten() {
            self.print_value(&self.group.read(value))?;
        }
        let lanes = self.group.active.lanes.clone();
        let mut out = Vec::new();
        self.for_each_class(
            &Row::from_fn(lanes.len(), |index| lanes[index].into()),
            |executor, _| {
                let format = executor.string_at(text, None)?;
                let status = match (
                    executor.print(&format, arguments, &mut out)?,
                    executor.launch.module.target.language(),
                ) {
                    (false, _) => Type::I32.mask(),
                    (true, Language::OpenCl) => 0,
                    (true, Language::Cuda | Language::Hip) => arguments.len() as u64,
                };
                results
                    .iter()
                    .for_each(|&result| executor.group.write(result, Column::same(status)));
                Ok(())
            },
        )?;
        if is_proof {
            self.write_without_model(results);
            return Ok(());
        }
        self.output.add(self.group.place, out).map_err(|why| self.undetermined(why))
    }

    fn print_value(&mut self, column: &Column) -> Flow {
        let matters = column.cause.is_unset() || self.launch.witness().is_none();
        if matters && !self.launch.is_proof() {
            self.require(column, ValueUse::Output)
        } else {
            Ok(())
        }
    }

    /// Prints for the one active lane. False if the format is wrong or lacks an argument.
    fn print(&mut self, mut text: &[u8], arguments: &[Values], out: &mut Vec<u8>) -> Flow<bool> {
        let mut arguments = arguments.iter();
        while let Some(start) = text.iter().position(|&c| c == b'%') {
            out.extend(&text[..start]);
            let Some((found, rest)) = directive(&text[start + 1..]) else { return Ok(false) };
            text = rest;
            if found.conversion == b'%' {
                out.push(b'%');
                continue;
            }
            let mut layout = String::new();
            for &c in found.layout {
                if c != b'*' {
                    layout.push(c.into());
                    continue;
                }
                let Some(&[number]) = arguments.next().map(|all| &all[..]) else {
                    return Ok(false);
                };
                let number = self.group.read(number);
                self.require(&number, ValueUse::Address)?;
                layout += &(number.bits.get(0) as i32).to_string();
            }
            let Some(elements) = arguments.next() else { return Ok(false) };
            for (index, &element) in elements.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                let field = match found.conversion {
                    b's' => Some((
                        b's',
                        Field::Text(self.string_at(element, precision(layout.as_bytes()))?),
                    )),
                    _ => self.number(&found, element),
                };
                if field
                    .and_then(|(conversion, field)| format(out, &layout, conversion, field))
                    .is_none()
                {
                    return Ok(false);
                }
            }
        }
        out.extend(text);
        Ok(true)
    }

    /// A field that is no string, with a conversion that takes it.
    fn number(&self, directive: &Directive, value: Value) -> Option<(u8, Field)> {
        let (ty, bits) = (self.group.type_of(value), self.group.read(value).bits.get(0));
        let integer = directive.narrowed.unwrap_or(ty);
        let field = match directive.conversion {
            b'd' | b'i' => Field::Integer(integer.signed(bits)),
            b'u' | b'o' | b'x' | b'X' => Field::Integer((bits & integer.mask()) as i64),
            b'c' => Field::Character(bits as i32),
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                Field::Float(eval::float_value(ty, bits))
            }
            b'p' => return Some((b's', Field::Text(format!("{bits:#x}").into()))),
            _ => return None,
        };
        Some((directive.conversion, field))
    }

    /// Reads up to a zero, or `limit` bytes. Devices print a null pointer as a word of their own.
    fn string_at(&mut self, address: Value, limit: Option<u64>) -> Flow<Vec<u8>> {
        let start = self.group.read(address);
        self.require(&start, ValueUse::Address)?;
        let (start, mut text) = (start.bits.get(0), Vec::new());
        let object = pointer::object(start);
        while object != ObjectId::NONE && limit.is_none_or(|limit| (text.len() as u64) < limit) {
            if text.len() == MAX_STRING_BYTES {
                return Err(self.undetermined(Undetermined::StringTooLong));
            }
            let at = Row::Same(pointer::moved(start, text.len() as u64));
            let Some(target) = self.target_of(&at, 1) else {
                self.report(Defect::Bounds, &Row::Same(1), |executor, _| {
                    let name = executor.names.object_name(object);
                    (format!("a printed string does not end inside {name}"), "reads it".into())
                })?;
                break;
            };
            self.observe(&target, Access::new(Kind::Read, 1))?;
            let byte = self.fetch(&target, 0, 1);
            if self.launch.is_proof() {
                self.require(&byte, ValueUse::Address)?;
            }
            self.print_value(&byte)?;
            match byte.bits.get(0) {
                0 => break,
                byte => text.push(byte as u8),
            }
        }
        Ok(text)
    }
}
