//! `printf`, with the vector conversions of OpenCL C. The C library formats each number.

use std::ffi::CString;

use kp_ir::{Language, Type, Value, Values, eval};

use super::access::Target;
use super::verdicts::Use;
use super::{Executor, Flow};
use crate::memory::ObjectId;
use crate::value::{Column, Row, pointer};

/// What a worker keeps of the output; a device's buffer is finite too.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The longest string, and the widest field.
const MAX_FIELD_BYTES: usize = 1 << 12;

/// One `%` directive.
#[derive(Debug, PartialEq)]
struct Directive<'f> {
    /// The flags, the width and the precision, in which `*` stands for an argument.
    layout: &'f [u8],
    /// The type to which `hh` or `h` narrows an integer.
    narrowed: Option<Type>,
    conversion: u8,
}

/// Parses what follows a `%`, and returns the rest of the format too.
fn directive(text: &[u8]) -> Option<(Directive<'_>, &[u8])> {
    let split = |text, set: &[u8]| {
        <[u8]>::split_at(text, text.iter().take_while(|c| set.contains(c)).count())
    };
    let (layout, rest) = split(text, b"-+ #.*0123456789");
    let (_vector, rest) = split(rest, b"v0123456789");
    let (length, rest) = split(rest, b"hljztL");
    let narrowed = match length {
        b"hh" => Some(Type::I8),
        b"h" => Some(Type::I16),
        _ => None,
    };
    let (&conversion, rest) = rest.split_first()?;
    Some((Directive { layout, narrowed, conversion }, rest))
}

enum Field {
    Integer(i64),
    Character(i32),
    Float(f64),
    Text(Vec<u8>),
}

/// Appends one field. `layout` holds only flags, digits and dots.
fn format(out: &mut Vec<u8>, layout: &str, conversion: u8, field: Field) -> Option<()> {
    let is_modest = |digits: &str| {
        digits.is_empty() || digits.parse().is_ok_and(|n: usize| n < MAX_FIELD_BYTES)
    };
    let mut numbers = layout.trim_start_matches(['-', '+', ' ', '#', '0']).splitn(2, '.');
    numbers.all(is_modest).then_some(())?;
    let length = if matches!(field, Field::Integer(_)) { "ll" } else { "" };
    let spec = CString::new(format!("%{layout}{length}{}", char::from(conversion))).ok()?;
    let mut buffer = [0u8; 2 * MAX_FIELD_BYTES];
    let (to, room, spec) = (buffer.as_mut_ptr().cast(), buffer.len(), spec.as_ptr());
    // SAFETY: the format was built above from one checked directive, whose conversion takes the
    // one argument passed, and `snprintf` writes at most `room` bytes.
    let written = unsafe {
        match field {
            Field::Integer(number) => libc::snprintf(to, room, spec, number as libc::c_longlong),
            Field::Character(code) => libc::snprintf(to, room, spec, code),
            Field::Float(number) => libc::snprintf(to, room, spec, number),
            Field::Text(text) => libc::snprintf(to, room, spec, CString::new(text).ok()?.as_ptr()),
        }
    };
    out.extend(buffer.get(..usize::try_from(written).ok()?)?);
    Some(())
}

impl Executor<'_> {
    pub(super) fn printf(&mut self, text: Value, arguments: &[Values], results: &[Value]) -> Flow {
        if self.launch.is_proof() {
            self.write_without_model(results);
            return Ok(());
        }
        for column in arguments.iter().flatten().map(|&value| self.read(value)).collect::<Vec<_>>()
        {
            if column.cause.is_unset() || self.launch.witness().is_none() {
                self.require(&column, Use::Output)?;
            }
        }
        let lanes = self.group.active.lanes.clone();
        let mut out = Vec::new();
        self.for_each_class(
            &Row::from_fn(lanes.len(), |index| lanes[index].into()),
            |executor, _| {
                let format = executor.string_at(executor.read(text).bits.get(0));
                let status = match (
                    executor.print(&format, arguments, &mut out),
                    executor.launch.module.language,
                ) {
                    (None, _) => Type::I32.mask(),
                    (Some(()), Language::OpenCl) => 0,
                    (Some(()), Language::Cuda | Language::Hip) => arguments.len() as u64,
                };
                results.iter().for_each(|&result| executor.write(result, Column::same(status)));
                Ok(())
            },
        )?;
        self.printed_bytes += out.len();
        if self.printed_bytes > MAX_OUTPUT_BYTES {
            return Err(
                self.undetermined(format!("the kernel prints over {} MiB", MAX_OUTPUT_BYTES >> 20))
            );
        }
        self.printed.push((self.group.place, out));
        Ok(())
    }

    /// Prints for the one active lane. `None` if the format is wrong or lacks an argument.
    fn print(&mut self, mut text: &[u8], arguments: &[Values], out: &mut Vec<u8>) -> Option<()> {
        let mut arguments = arguments.iter();
        while let Some(start) = text.iter().position(|&c| c == b'%') {
            out.extend(&text[..start]);
            let found;
            (found, text) = directive(&text[start + 1..])?;
            if found.conversion == b'%' {
                out.push(b'%');
                continue;
            }
            let mut layout = String::new();
            for &c in found.layout {
                match c {
                    b'*' => {
                        layout +=
                            &(self.read(*arguments.next()?.first()?).bits.get(0) as i32).to_string()
                    }
                    _ => layout.push(c.into()),
                }
            }
            for (index, &element) in arguments.next()?.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                let (conversion, field) = self.field(&found, element)?;
                format(out, &layout, conversion, field)?;
            }
        }
        out.extend(text);
        Some(())
    }

    /// A field, with a conversion that takes it.
    fn field(&mut self, directive: &Directive, value: Value) -> Option<(u8, Field)> {
        let (ty, bits) = (self.type_of(value), self.read(value).bits.get(0));
        let integer = directive.narrowed.unwrap_or(ty);
        let field = match directive.conversion {
            b'd' | b'i' => Field::Integer(integer.signed(bits)),
            b'u' | b'o' | b'x' | b'X' => Field::Integer((bits & integer.mask()) as i64),
            b'c' => Field::Character(bits as i32),
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                Field::Float(eval::float_value(ty, bits))
            }
            b's' => Field::Text(self.string_at(bits)),
            b'p' => return Some((b's', Field::Text(format!("{bits:#x}").into()))),
            _ => return None,
        };
        Some((directive.conversion, field))
    }

    /// The bytes up to a zero or the end of the object.
    fn string_at(&mut self, start: u64) -> Vec<u8> {
        let mut text = Vec::new();
        while text.len() < MAX_FIELD_BYTES && pointer::object(start) != ObjectId::NONE {
            let at = Row::Same(pointer::moved(start, text.len() as u64));
            match self.target_of(&at, 1).map(|target: Target| self.fetch(&target, 0, 1).bits.get(0))
            {
                None | Some(0) => break,
                Some(byte) => text.push(byte as u8),
            }
        }
        text
    }
}
