//! The tree of a metadata document, whether it came from YAML or from MessagePack.
//!
//! The nodes lie in one vector in document order, and borrow their text from the binary.

pub mod msgpack;
pub mod schema;
pub mod yaml;

use crate::audit::Place;

/// The deepest nesting that is read. Real documents stay under 10.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// YAML without quotes, which is a number, a flag or text, as its field demands.
    Plain(&'a str),
    Text(&'a str),
    Integer(i64),
    Flag(bool),
    List,
    Map,
    /// Nothing, or something that no field holds.
    Other,
}

struct Entry<'a> {
    /// Empty for the root and for an item of a list.
    key: &'a str,
    value: Value<'a>,
    offset: u32,
    /// 0 in a binary document.
    line: u32,
    /// How many entries the node takes, with all that it holds.
    span: u32,
}

pub struct Document<'a> {
    section: &'a [u8],
    entries: Vec<Entry<'a>>,
}

impl Document<'_> {
    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry<'a> {
        &self.document.entries[self.index]
    }

    pub fn key(self) -> &'a str {
        self.entry().key
    }

    pub fn value(self) -> Value<'a> {
        self.entry().value
    }

    pub fn place(self) -> Place<'a> {
        let Entry { offset, line, .. } = *self.entry();
        let line = (line > 0).then_some(line);
        Place { section: self.document.section, offset: offset.into(), line }
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let end = self.index + self.entry().span as usize;
        let node = move |index| (index < end).then_some(Self { index, ..self });
        std::iter::successors(node(self.index + 1), move |last| {
            node(last.index + last.entry().span as usize)
        })
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.children().find(|child| child.key() == key)
    }

    /// The place of the field `key`, or of this node if it has none.
    pub fn place_of(self, key: &str) -> Place<'a> {
        self.get(key).unwrap_or(self).place()
    }

    /// The maps in the list `key`.
    pub fn records(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        let list = self.get(key).filter(|list| list.value() == Value::List);
        list.into_iter().flat_map(Self::children).filter(|item| item.value() == Value::Map)
    }

    pub fn as_integer(self) -> Option<i64> {
        match self.value() {
            Value::Integer(integer) => Some(integer),
            Value::Plain(text) => match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
            {
                Some(digits) => i64::from_str_radix(digits, 16).ok(),
                None => text.parse().ok(),
            },
            _ => None,
        }
    }

    pub fn as_flag(self) -> Option<bool> {
        const WORDS: [[&str; 2]; 4] = [["false", "true"], ["no", "yes"], ["n", "y"], ["off", "on"]];
        match self.value() {
            Value::Flag(flag) => Some(flag),
            Value::Plain(text) => {
                let mut words = WORDS.as_flattened().iter();
                words.position(|word| word.eq_ignore_ascii_case(text)).map(|at| at % 2 == 1)
            }
            _ => None,
        }
    }

    pub fn as_text(self) -> Option<&'a str> {
        match self.value() {
            Value::Plain(text) | Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The field `key`, if it is an integer of 32 bits that is not negative. Sums and products of
    /// two of these cannot overflow.
    pub fn number(self, key: &str) -> Option<u64> {
        self.get(key)?.as_number()
    }

    fn as_number(self) -> Option<u64> {
        u32::try_from(self.as_integer()?).ok().map(u64::from)
    }

    /// The field `key`, if it is a list of `N` numbers.
    pub fn numbers<const N: usize>(self, key: &str) -> Option<[u64; N]> {
        let numbers: Option<Vec<_>> = self.get(key)?.children().map(Self::as_number).collect();
        numbers?.try_into().ok()
    }

    pub fn flag(self, key: &str) -> Option<bool> {
        self.get(key)?.as_flag()
    }

    pub fn text(self, key: &str) -> Option<&'a str> {
        self.get(key)?.as_text()
    }
}
