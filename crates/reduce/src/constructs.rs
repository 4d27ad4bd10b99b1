//! Lists what a source is made of. Two reduced kernels with the same list show the same bug.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::syntax::{Class, Kind, Names, Node, Tree, scalar_of};

/// Words that change what a compiler must do, other than types.
const KEYWORDS: [&str; 17] = [
    "if",
    "for",
    "while",
    "do",
    "switch",
    "break",
    "continue",
    "goto",
    "struct",
    "union",
    "volatile",
    "local",
    "constant",
    "__shared__",
    "__constant__",
    "sizeof",
    "noinline",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Construct {
    /// A function that the source calls and does not declare.
    BuiltIn(String),
    Operator(String),
    Keyword(String),
    /// The scalar type of a declaration or a cast, or of a vector's elements.
    Type(String),
    Vector,
    /// Components of a vector, such as `.xy` or `.hi`.
    Swizzle,
    Cast,
    Array,
    /// A call of one of the source's own functions.
    Call,
}

pub fn constructs(source: &str) -> BTreeSet<Construct> {
    let tree = Tree::parse(source);
    let names = Names::resolve(&tree);
    let nodes = tree.root().descendants().filter_map(|node| of_node(node, &names));
    let words = tree.tokens.iter().filter(|token| token.class == Class::Word);
    nodes.chain(words.flat_map(|token| of_word(token.text))).collect()
}

fn of_word(word: &str) -> impl Iterator<Item = Construct> {
    let scalar = scalar_of(word);
    let keyword = KEYWORDS.contains(&word).then(|| Construct::Keyword(word.to_owned()));
    let vector = scalar.filter(|scalar| *scalar != word).map(|_| Construct::Vector);
    [keyword, vector, scalar.map(|name| Construct::Type(name.to_owned()))].into_iter().flatten()
}

fn of_node(node: Node, names: &Names) -> Option<Construct> {
    let is_declared = |index| names.of_token(index).is_some_and(|it| !it.declarations.is_empty());
    let operator = |text: &str| Some(Construct::Operator(text.to_owned()));
    match node.kind() {
        Kind::Call if is_declared(node.span().start) => Some(Construct::Call),
        Kind::Call => Some(Construct::BuiltIn(node.child(0).text())),
        // A sign belongs to its number.
        Kind::Prefix if node.operator() == "-" && node.child(0).kind() == Kind::Literal => None,
        Kind::Prefix if matches!(node.operator(), "-" | "*" | "&") => {
            operator(&format!("unary {}", node.operator()))
        }
        Kind::Binary | Kind::Prefix | Kind::Postfix => operator(node.operator()),
        Kind::Assign => {
            node.operator().strip_suffix('=').filter(|it| !it.is_empty()).and_then(operator)
        }
        Kind::Conditional => operator("?:"),
        Kind::Cast => Some(Construct::Cast),
        Kind::Dimension => Some(Construct::Array),
        Kind::Member if !is_declared(node.span().end - 1) => Some(Construct::Swizzle),
        _ => None,
    }
}

impl fmt::Display for Construct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(text) | Self::Operator(text) | Self::Keyword(text) | Self::Type(text) => {
                write!(f, "`{text}`")
            }
            Self::Vector => f.write_str("vectors"),
            Self::Swizzle => f.write_str("components"),
            Self::Cast => f.write_str("a cast"),
            Self::Array => f.write_str("an array"),
            Self::Call => f.write_str("a call"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_names_and_numbers_do_not_count() {
        let source = "struct S { int f; }; int g(struct S s) { return s.f; }
            kernel void k(global uint2 *o) { struct S s = {-1}; o[0].x >>= max(g(s), 2); }";
        let listed: Vec<String> = constructs(source).iter().map(Construct::to_string).collect();
        assert_eq!(listed.join(" "), "`max` `>>` `struct` `int` `uint` vectors components a call");
    }
}
