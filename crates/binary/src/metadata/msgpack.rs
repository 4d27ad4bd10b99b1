//! Turns a MessagePack value into a metadata document.

use rmpv::ValueRef;

use super::{Document, Entry, MAX_DEPTH, Value};
use crate::audit::Place;

/// Reads `bytes`, which start at `place`. An error comes with its own place.
pub fn read<'a>(bytes: &'a [u8], place: Place<'a>) -> Result<Document<'a>, (Place<'a>, String)> {
    let mut rest = bytes;
    // rmpv counts each level twice.
    let value = rmpv::decode::read_value_ref_with_max_depth(&mut rest, 2 * MAX_DEPTH);
    let end = Place { offset: place.offset + (bytes.len() - rest.len()) as u64, ..place };
    let value = value.map_err(|error| (end, error.to_string()))?;
    if rest.iter().any(|&byte| byte != 0) {
        return Err((end, "more data follows the first value".to_owned()));
    }
    let section_start = bytes.as_ptr().addr() - place.offset as usize;
    let mut document = Document { section: place.section, entries: Vec::new() };
    append(&mut document.entries, "", value, place.offset as u32, section_start);
    Ok(document)
}

/// Keys point into the section, which gives their offsets. Other nodes take `offset`, the nearest
/// that is known.
fn append<'a>(
    entries: &mut Vec<Entry<'a>>,
    key: &'a str,
    value: ValueRef<'a>,
    offset: u32,
    section_start: usize,
) {
    let index = entries.len();
    entries.push(Entry { key, value: Value::Other, offset, line: 0, span: 1 });
    entries[index].value = match value {
        ValueRef::Boolean(flag) => Value::Flag(flag),
        ValueRef::Integer(integer) => integer.as_i64().map_or(Value::Other, Value::Integer),
        ValueRef::String(text) => text.into_str().map_or(Value::Other, Value::Text),
        ValueRef::Array(items) => {
            items.into_iter().for_each(|item| append(entries, "", item, offset, section_start));
            Value::List
        }
        ValueRef::Map(fields) => {
            for (key, value) in fields {
                let key = if let ValueRef::String(key) = key { key.into_str() } else { None };
                let at = key.and_then(|key| key.as_ptr().addr().checked_sub(section_start));
                let at = at.map_or(offset, |at| at as u32);
                append(entries, key.unwrap_or_default(), value, at, section_start);
            }
            entries[index].offset = entries.get(index + 1).map_or(offset, |first| first.offset);
            Value::Map
        }
        _ => Value::Other,
    };
    entries[index].span = (entries.len() - index) as u32;
}
