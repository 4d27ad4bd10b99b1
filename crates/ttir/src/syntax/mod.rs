//! TTIR as a tree of operations.
//!
//! MLIR lets each operation print itself in its own way. The reader knows none of those ways: it
//! sorts the tokens of a statement into operands, keywords, attributes and types, and keeps the
//! order within each sort. So an operation that we lack is still read, and can be named.

mod places;
mod statements;
mod tokens;
mod types;

pub use places::{Place, Places};
pub use statements::parse;
pub use types::{Element, Format, Type};

use crate::Error;

/// A value, numbered through the whole text.
pub type Id = usize;

pub struct Source<'t> {
    /// Each is a `tt.func`.
    pub functions: Vec<Operation<'t>>,
    /// By value.
    pub names: Vec<&'t str>,
    pub places: Places<'t>,
}

#[derive(Default)]
pub struct Operation<'t> {
    pub name: &'t str,
    pub results: Vec<Id>,
    /// With the values that a loop starts from, and those that a branch passes.
    pub operands: Vec<Id>,
    /// Keywords, numbers, strings, and the names of functions.
    pub words: Vec<&'t str>,
    pub attributes: Vec<(&'t str, &'t str)>,
    /// Those after its last `->` or `to`, or else all. For a function, those of its parameters.
    pub types: Vec<Type>,
    /// The blocks that it branches to, each with the first of the operands that it passes there.
    pub successors: Vec<(&'t str, usize)>,
    pub regions: Vec<Region<'t>>,
    pub place: Place<'t>,
    /// Of the TTIR.
    pub line: u32,
}

/// It has at least one block.
pub type Region<'t> = Vec<Block<'t>>;

#[derive(Default)]
pub struct Block<'t> {
    pub label: &'t str,
    pub params: Vec<Id>,
    pub operations: Vec<Operation<'t>>,
}

impl<'t> Source<'t> {
    pub fn kernel(&self) -> Result<&Operation<'t>, Error> {
        let found = self.functions.iter().find(|it| !it.words.contains(&"private"));
        found.ok_or(Error::Malformed { line: 1, cause: "it has no kernel".into() })
    }

    /// The function that a `tt.call` names.
    pub fn callee(&self, call: &Operation) -> Option<&Operation<'t>> {
        self.functions.iter().find(|it| it.symbol().is_some() && it.symbol() == call.symbol())
    }
}

impl<'t> Operation<'t> {
    pub fn malformed(&self, cause: impl std::fmt::Display) -> Error {
        Error::Malformed { line: self.line, cause: format!("`{}` {cause}", self.name) }
    }

    pub fn attribute(&self, key: &str) -> Option<&'t str> {
        self.attributes.iter().find(|it| it.0 == key).map(|it| it.1)
    }

    pub fn symbol(&self) -> Option<&'t str> {
        self.words.iter().find_map(|it| it.strip_prefix('@'))
    }

    /// Those of its first region.
    pub fn entry_params(&self) -> &[Id] {
        self.regions.first().map_or(&[], |region| &region[0].params)
    }

    /// Each block that it branches to, with the values that it passes.
    pub fn edges(&self) -> impl Iterator<Item = (&'t str, &[Id])> {
        let ends = self.successors.iter().skip(1).map(|it| it.1).chain([self.operands.len()]);
        self.successors.iter().zip(ends).map(|(it, end)| (it.0, &self.operands[it.1..end]))
    }

    /// Visits it and all that it holds.
    pub fn visit<'o>(&'o self, visitor: &mut impl FnMut(&'o Self)) {
        visitor(self);
        let blocks = self.regions.iter().flatten();
        blocks.flat_map(|block| &block.operations).for_each(|inner| inner.visit(visitor));
    }
}
