//! Turns a MessagePack value into a metadata document.

use rmp::Marker;
use rmp::decode::{read_array_len, read_map_len};
use rmpv::ValueRef;

use super::{Document, Entry, MAX_DEPTH, Slice, Value};
use crate::audit::{Audit, Place, fault};

struct Reader<'a, 'r, 'f> {
    rest: &'a [u8],
    source: &'a [u8],
    entries: Vec<Entry>,
    audit: &'r mut Audit<'f>,
}

enum Stop {
    Malformed(&'static str),
    Allowance,
}

const CUT_SHORT: Stop = Stop::Malformed("ends inside a value");

/// Reads `bytes`, which start at `place`.
pub fn read<'a>(bytes: &'a [u8], place: Place<'a>, audit: &mut Audit<'_>) -> Option<Document<'a>> {
    let mut reader = Reader { rest: bytes, source: bytes, entries: Vec::new(), audit };
    let problem = match reader.node(reader.here(), 0) {
        Ok(()) if reader.rest.iter().all(|&byte| byte == 0) => {
            return Some(Document {
                source: bytes,
                text: None,
                start: place,
                entries: reader.entries,
            });
        }
        Ok(()) => "goes on after its first value",
        Err(Stop::Malformed(problem)) => problem,
        Err(Stop::Allowance) => return None,
    };
    let place = Place { offset: place.offset + u64::from(reader.here().start), ..place };
    fault!(audit, AmdMetadataSyntax, place, "the metadata {problem}");
    None
}

impl Reader<'_, '_, '_> {
    fn here(&self) -> Slice {
        Slice { start: (self.source.len() - self.rest.len()) as u32, length: 0 }
    }

    fn node(&mut self, key: Slice, depth: usize) -> Result<(), Stop> {
        if depth == MAX_DEPTH {
            return Err(Stop::Malformed("is nested deeper than 32 levels"));
        }
        // A node can take one byte, and that in compressed data.
        self.audit.spend(size_of::<Entry>() as u64).ok_or(Stop::Allowance)?;
        let index = self.entries.len();
        self.entries.push(Entry { key, value: Value::Other, line: 0, span: 1 });
        self.entries[index].value = match Marker::from_u8(*self.rest.first().ok_or(CUT_SHORT)?) {
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
                for _ in 0..read_array_len(&mut self.rest).or(Err(CUT_SHORT))? {
                    self.node(self.here(), depth + 1)?;
                }
                Value::List
            }
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
                for _ in 0..read_map_len(&mut self.rest).or(Err(CUT_SHORT))? {
                    let (key, rest) = rmp::decode::read_str_from_slice(self.rest)
                        .or(Err(Stop::Malformed("has no whole string where a key is due")))?;
                    self.rest = rest;
                    self.node(Slice::of(key, self.source), depth + 1)?;
                }
                Value::Map
            }
            Marker::Reserved => return Err(Stop::Malformed("has the reserved byte 0xc1")),
            _ => match rmpv::decode::read_value_ref(&mut self.rest).or(Err(CUT_SHORT))? {
                ValueRef::Boolean(flag) => Value::Flag(flag),
                ValueRef::Integer(integer) => {
                    integer.as_i64().map(i64::to_le_bytes).map_or(Value::Other, Value::Integer)
                }
                ValueRef::String(text) => text
                    .into_str()
                    .map_or(Value::Other, |text| Value::Text(Slice::of(text, self.source))),
                _ => Value::Other,
            },
        };
        self.entries[index].span = (self.entries.len() - index) as u32;
        Ok(())
    }
}
