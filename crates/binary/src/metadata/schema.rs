//! Checks a metadata document against a table of its fields.

use std::fmt;

use super::{Node, Value};
use crate::audit::Audit;
use crate::bytes::Name;
use crate::rules::Rule;

#[derive(Clone, Copy)]
pub enum Type {
    Flag,
    Text,
    /// An integer between two bounds, both included.
    Range(i64, i64),
    /// An integer that is one of these.
    Among(&'static [i64]),
    /// One of these words.
    Word(&'static [&'static str]),
    /// A word that a table elsewhere must know.
    Known(fn(&str) -> bool),
    /// A map with these fields, of which there are at most 64.
    Record(&'static [Field]),
    List(&'static Type),
    /// A list of just so many items.
    Array(usize, &'static Type),
    Any,
}

pub struct Field {
    key: &'static str,
    kind: Type,
    is_required: bool,
}

pub const fn required(key: &'static str, kind: Type) -> Field {
    Field { key, kind, is_required: true }
}

pub const fn optional(key: &'static str, kind: Type) -> Field {
    Field { key, kind, is_required: false }
}

/// The rule under which each kind of fault is reported.
pub struct Rules {
    pub missing: Rule,
    pub repeated: Rule,
    pub value: Rule,
    pub unknown_field: Rule,
    pub unknown_word: Rule,
}

impl Rules {
    /// Checks that `node`, which messages call `name`, is of type `kind`.
    pub fn check(&self, node: Node<'_>, name: &str, kind: Type, audit: &mut Audit<'_>) {
        let word = |is_known: &dyn Fn(&str) -> bool, audit: &mut Audit<'_>| {
            let text = node.as_text();
            if let Some(word) = text.filter(|word| !is_known(word)) {
                let word = Name(word);
                let message = format_args!("`{word}` is not a known value of `{name}`");
                audit.report(self.unknown_word, node.place(), message);
            }
            text.is_some()
        };
        let items = |item: &Type, audit: &mut Audit<'_>| {
            let is_list = node.value() == Value::List;
            node.children()
                .filter(|_| is_list)
                .for_each(|node| self.check(node, name, *item, audit));
            is_list
        };
        let is_right = match kind {
            Type::Any => true,
            Type::Flag => node.as_flag().is_some(),
            Type::Text => node.as_text().is_some(),
            Type::Range(low, high) => node.as_integer().is_some_and(|n| (low..=high).contains(&n)),
            Type::Among(values) => node.as_integer().is_some_and(|n| values.contains(&n)),
            Type::Word(words) => word(&|word| words.contains(&word), audit),
            Type::Known(is_known) => word(&is_known, audit),
            Type::List(item) => items(item, audit),
            Type::Array(length, item) => items(item, audit) && node.children().count() == length,
            Type::Record(fields) if node.value() == Value::Map => {
                return self.check_record(node, name, fields, audit);
            }
            Type::Record(_) => false,
        };
        if !is_right {
            let found = Found(node);
            audit.report(
                self.value,
                node.place(),
                format_args!("`{name}` has {found}, not {kind}"),
            );
        }
    }

    fn check_record(&self, record: Node<'_>, name: &str, fields: &[Field], audit: &mut Audit<'_>) {
        let mut seen = 0u64;
        for node in record.children() {
            let (key, place) = (Name(node.key()), node.place());
            let Some(index) = fields.iter().position(|field| field.key.as_bytes() == key.0) else {
                let message = format_args!("`{key}` is not a known field of `{name}`");
                audit.report(self.unknown_field, place, message);
                continue;
            };
            if seen & 1 << index != 0 {
                audit.report(self.repeated, place, format_args!("`{name}` has `{key}` twice"));
            }
            seen |= 1 << index;
            self.check(node, fields[index].key, fields[index].kind, audit);
        }
        for (index, Field { key, is_required, .. }) in fields.iter().enumerate() {
            if *is_required && seen & 1 << index == 0 {
                audit.report(self.missing, record.place(), format_args!("`{name}` lacks `{key}`"));
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag => f.write_str("true or false"),
            Self::Text | Self::Word(_) | Self::Known(_) | Self::Any => f.write_str("text"),
            Self::Range(low, high) => write!(f, "an integer from {low} to {high}"),
            Self::Among(values) => write!(f, "one of {values:?}"),
            Self::Record(_) => f.write_str("a map"),
            Self::List(_) => f.write_str("a list"),
            Self::Array(length, _) => write!(f, "a list of {length}"),
        }
    }
}

struct Found<'a>(Node<'a>);

impl fmt::Display for Found<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.value() {
            Value::Plain(text) => write!(f, "the value `{}`", Name(self.0.source(text))),
            Value::Text(text) => write!(f, "the text `{}`", Name(self.0.source(text))),
            Value::Integer(bytes) => write!(f, "the value `{}`", i64::from_le_bytes(bytes)),
            Value::Flag(flag) => write!(f, "the value `{flag}`"),
            Value::List => write!(f, "a list of {}", self.0.children().count()),
            Value::Map => f.write_str("a map"),
            Value::Other => f.write_str("no usable value"),
        }
    }
}
