//! Turns a MessagePack value into a metadata document.

use rmp::Marker;
use rmp::decode::{read_array_len, read_map_len};
use rmpv::ValueRef;

use super::{Document, Entry, MAX_DEPTH, Value};
use crate::audit::{Audit, Place, fault};

struct Reader<'a, 'r, 'f> {
    rest: &'a [u8],
    /// The offset in the section at which the document ends.
    end: u64,
    entries: Vec<Entry<'a>>,
    audit: &'r mut Audit<'f>,
}

enum Stop {
    Malformed(&'static str),
    Allowance,
}

const CUT_SHORT: Stop = Stop::Malformed("ends inside a value");

/// Reads `bytes`, which start at `place`.
pub fn read<'a>(bytes: &'a [u8], place: Place<'a>, audit: &mut Audit<'_>) -> Option<Document<'a>> {
    let end = place.offset + bytes.len() as u64;
    let mut reader = Reader { rest: bytes, end, entries: Vec::new(), audit };
    let problem = match reader.node("", place.offset, 0) {
        Ok(()) if reader.rest.iter().all(|&byte| byte == 0) => {
            return Some(Document { section: place.section, entries: reader.entries });
        }
        Ok(()) => "goes on after its first value",
        Err(Stop::Malformed(problem)) => problem,
        Err(Stop::Allowance) => return None,
    };
    let place = Place { offset: reader.offset(), ..place };
    fault!(audit, AmdMetadataSyntax, place, "the metadata {problem}");
    None
}

impl<'a> Reader<'a, '_, '_> {
    fn offset(&self) -> u64 {
        self.end - self.rest.len() as u64
    }

    fn node(&mut self, key: &'a str, offset: u64, depth: usize) -> Result<(), Stop> {
        if depth == MAX_DEPTH {
            return Err(Stop::Malformed("is nested deeper than 32 levels"));
        }
        // A node can take one byte, and that in compressed data.
        self.audit.spend(size_of::<Entry<'_>>() as u64).ok_or(Stop::Allowance)?;
        let index = self.entries.len();
        self.entries.push(Entry {
            key,
            value: Value::Other,
            offset: offset as u32,
            line: 0,
            span: 1,
        });
        self.entries[index].value = match Marker::from_u8(*self.rest.first().ok_or(CUT_SHORT)?) {
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                for _ in 0..read_array_len(&mut self.rest).or(Err(CUT_SHORT))? {
                    self.node("", self.offset(), depth + 1)?;
                }
                Value::List
            }
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
                for _ in 0..read_map_len(&mut self.rest).or(Err(CUT_SHORT))? {
                    let offset = self.offset();
                    let (key, rest) = rmp::decode::read_str_from_slice(self.rest)
                        .or(Err(Stop::Malformed("has no whole string where a key is due")))?;
                    self.rest = rest;
                    self.node(key, offset, depth + 1)?;
                }
                Value::Map
            }
            Marker::Reserved => return Err(Stop::Malformed("has the reserved byte 0xc1")),
            _ => match rmpv::decode::read_value_ref(&mut self.rest).or(Err(CUT_SHORT))? {
                ValueRef::Boolean(flag) => Value::Flag(flag),
                ValueRef::Integer(integer) => integer.as_i64().map_or(Value::Other, Value::Integer),
                ValueRef::String(text) => text.into_str().map_or(Value::Other, Value::Text),
                _ => Value::Other,
            },
        };
        self.entries[index].span = (self.entries.len() - index) as u32;
        Ok(())
    }
}
