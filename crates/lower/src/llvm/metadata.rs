//! Metadata nodes: `!{a, b}` and `!DIKind(name: value, ...)`.

use super::unescape;

pub type NodeId = u32;

#[derive(Clone, Copy)]
pub struct Node<'t> {
    /// `DILocation` and the like; empty for a tuple.
    pub kind: &'t str,
    inside: &'t str,
}

impl<'t> Node<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        let text = text.trim_end();
        let (head, rest) = text.split_once(['(', '{']).unwrap_or_default();
        let kind = head.rsplit('!').next().unwrap_or_default();
        Self { kind, inside: rest.strip_suffix([')', '}']).unwrap_or_default() }
    }

    /// The node that an item such as `!7` refers to.
    pub fn reference(item: &str) -> Option<NodeId> {
        item.strip_prefix('!')?.parse().ok()
    }

    /// The number in an item such as `i32 7`.
    pub fn integer(item: &str) -> Option<u64> {
        item.rsplit(' ').next()?.parse().ok()
    }

    /// The contents of an item such as `!"int"`.
    pub fn string(item: &str) -> Option<String> {
        let escaped = item.trim_start_matches('!').strip_prefix('"')?.strip_suffix('"')?;
        Some(String::from_utf8_lossy(&unescape(escaped)).into_owned())
    }

    pub fn items(self) -> impl Iterator<Item = &'t str> {
        let mut rest = self.inside;
        std::iter::from_fn(move || {
            let (mut quoted, mut depth) = (false, 0);
            let length = rest.bytes().position(|byte| {
                match byte {
                    b'"' => quoted = !quoted,
                    b'(' | b'{' if !quoted => depth += 1,
                    b')' | b'}' if !quoted => depth -= 1,
                    _ => {}
                }
                byte == b',' && !quoted && depth == 0
            });
            let item;
            (item, rest) = length.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]));
            Some(item.trim_start()).filter(|item| !item.is_empty())
        })
    }

    pub fn field(self, name: &str) -> Option<&'t str> {
        self.items().find_map(|item| item.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn number(self, name: &str) -> Option<u64> {
        self.field(name)?.parse().ok()
    }

    pub fn link(self, name: &str) -> Option<NodeId> {
        Self::reference(self.field(name)?)
    }

    pub fn text(self, name: &str) -> Option<String> {
        Self::string(self.field(name)?)
    }
}
