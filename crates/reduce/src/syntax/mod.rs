//! A syntax tree for OpenCL C, CUDA and HIP that is made for editing.
//!
//! It knows the declarations, statements and expressions of C, and the usual ones of C++. Whatever
//! else it meets is kept as an
//! [`Kind::Opaque`] run of tokens, so parsing never fails and loses nothing but comments.

mod angles;
mod cxx;
mod edit;
mod expression;
mod format;
mod lex;
mod names;
mod parse;
#[cfg(test)]
mod tests;
mod words;

use std::ops::Range;

pub use edit::{Change, Piece, rewrite};
pub use expression::{COMMA, POSTFIX, PREFIX, precedence};
pub use format::format;
pub use lex::{Class, Token, lex};
pub use names::{Names, Role, Symbol};
pub use words::{is_kernel_word, scalar_of};

/// The comment on each kind lists its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Items.
    File,
    Directive,
    /// The blocks in it.
    Opaque,
    /// Specifiers, a declarator and a block.
    Function,
    /// Specifiers, then declarators.
    Declaration,
    /// Its block.
    Namespace,
    /// A template's parameters or arguments.
    Angles,
    /// One of those, a base class, or a constructor's initializer: the angles in it.
    Argument,
    /// The base classes or a constructor's initializers, from the colon on.
    Bases,
    /// Qualifiers, angles and records.
    Specifiers,
    /// A word or attribute that a declaration can do without. For `template`, its angles.
    Qualifier,
    /// A struct, class or union with its tag's token: angles and bases, if any, and the block of its members.
    Record(Option<usize>),
    /// With its name's token: qualifiers, dimensions, parameters and an initializer, if any.
    Declarator(Option<usize>),
    Dimension,
    /// Declarations.
    Parameters,
    /// The arguments of a constructor, after a declarator's name.
    Construction,
    /// The expression or list after `=`.
    Initializer,
    /// The elements in an initializer's braces.
    List,
    /// Items.
    Block,
    /// A condition, and one or two statements.
    If,
    /// A statement, a condition, a step and the body.
    For,
    /// A condition and the body, for `switch` too.
    While,
    /// The body and a condition.
    Do,
    /// The statement after a label, `case` or `default`.
    Label,
    /// An expression, if any.
    Return,
    /// `break`, `continue` or `goto`.
    Jump,
    /// An expression, if any, before `;`.
    Statement,
    /// A part of `for` that is left out.
    Nothing,
    /// The angles in it.
    Name,
    /// Its block.
    Lambda,
    Literal,
    Paren,
    /// The block of `({ ... })`.
    StatementExpression,
    /// The function, then arguments.
    Call,
    Index,
    Member,
    Postfix,
    Prefix,
    /// A type, and an expression or list.
    Cast,
    /// A type, then elements.
    Vector,
    /// Specifiers and a declarator, with no name.
    Type,
    Sizeof,
    Binary,
    Assign,
    Conditional,
}

struct Entry {
    kind: Kind,
    span: Range<usize>,
    parent: usize,
    /// Past its last descendant; entries are in preorder.
    end: usize,
}

pub struct Tree<'s> {
    text: &'s str,
    pub tokens: Vec<Token<'s>>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    pub tree: &'t Tree<'t>,
    pub id: usize,
}

impl<'s> Tree<'s> {
    pub fn parse(text: &'s str) -> Self {
        let tokens = angles::mark(lex(text));
        let root = parse::file(&tokens);
        let mut tree = Self { text, tokens, entries: Vec::new() };
        tree.add(root, 0);
        tree
    }

    fn add(&mut self, parsed: parse::Parsed, parent: usize) {
        let id = self.entries.len();
        self.entries.push(Entry { kind: parsed.kind, span: parsed.span, parent, end: id });
        parsed.children.into_iter().for_each(|child| self.add(child, id));
        self.entries[id].end = self.entries.len();
    }

    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    pub fn node(&self, id: usize) -> Node<'_> {
        Node { tree: self, id }
    }

    /// The space and comments before a token, or with the number of tokens, after the last.
    fn gap_before(&self, index: usize) -> &'s str {
        let offset = |token: &Token| token.text.as_ptr().addr() - self.text.as_ptr().addr();
        let earlier = self.tokens[..index].last();
        let start = earlier.map_or(0, |token| offset(token) + token.text.len());
        &self.text[start..self.tokens.get(index).map_or(self.text.len(), offset)]
    }

    /// The text of a token; empty past either end.
    pub fn word(&self, index: usize) -> &'s str {
        self.tokens.get(index).map_or("", |token| token.text)
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'t> Node<'t> {
    fn entry(self) -> &'t Entry {
        &self.tree.entries[self.id]
    }

    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    pub fn span(self) -> Range<usize> {
        self.entry().span.clone()
    }

    /// The file is its own parent.
    pub fn parent(self) -> Self {
        self.tree.node(self.entry().parent)
    }

    pub fn children(self) -> impl Iterator<Item = Self> + Clone {
        let within = move |id: usize| (id < self.entry().end).then(|| self.tree.node(id));
        std::iter::successors(within(self.id + 1), move |child| within(child.entry().end))
    }

    /// A child that its kind always has.
    pub fn child(self, index: usize) -> Self {
        self.children().nth(index).expect("the parser gives each kind its children")
    }

    pub fn find(self, kind: Kind) -> Option<Self> {
        self.children().find(|child| child.kind() == kind)
    }

    /// Itself and all below it, in the order of the source.
    pub fn descendants(self) -> impl DoubleEndedIterator<Item = Self> {
        (self.id..self.entry().end).map(|id| self.tree.node(id))
    }

    /// Itself and all above it.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| (node.id != 0).then(|| node.parent()))
    }

    pub fn contains(self, other: Self) -> bool {
        (self.id..self.entry().end).contains(&other.id)
    }

    pub fn is_first(self) -> bool {
        self.parent().id + 1 == self.id
    }

    pub fn is_last(self) -> bool {
        self.parent().entry().end == self.entry().end
    }

    pub fn words(self) -> impl Iterator<Item = &'t str> + Clone {
        self.tree.tokens[self.span()].iter().map(|token| token.text)
    }

    pub fn text(self) -> String {
        self.words().collect::<Vec<_>>().join(" ")
    }

    /// Its children, and between them the tokens that belong to no child.
    pub fn parts(self) -> impl Iterator<Item = Part<'t>> {
        let (mut next, mut children) = (self.span().start, self.children().peekable());
        std::iter::from_fn(move || {
            if let Some(child) = children.next_if(|child| child.span().start == next) {
                next = child.span().end;
                return Some(Part::Child(child));
            }
            next += 1;
            (next <= self.span().end).then(|| Part::Token(next - 1))
        })
    }

    pub fn own_tokens(self) -> impl Iterator<Item = usize> {
        self.parts().filter_map(|part| match part {
            Part::Token(index) => Some(index),
            Part::Child(_) => None,
        })
    }

    /// The first token that belongs to no child: an operator, or a statement's keyword.
    pub fn operator(self) -> &'t str {
        self.own_tokens().next().map_or("", |index| self.tree.word(index))
    }

    pub fn is_expression(self) -> bool {
        use Kind::*;
        matches!(
            self.kind(),
            Name | Lambda
                | Literal
                | Paren
                | StatementExpression
                | Call
                | Index
                | Member
                | Postfix
                | Prefix
                | Cast
                | Vector
                | Sizeof
                | Binary
                | Assign
                | Conditional
        )
    }

    /// Whether it is something that a block can hold, other than a declaration.
    pub fn is_statement(self) -> bool {
        use Kind::*;
        match self.kind() {
            Block => !matches!(
                self.parent().kind(),
                Function | StatementExpression | Record(_) | Opaque | Namespace | Lambda
            ),
            kind => {
                matches!(kind, If | For | While | Do | Label | Return | Jump | Statement | Opaque)
            }
        }
    }

    /// Whether it is the statement that gives a `({ ... })` its value.
    pub fn gives_value(self) -> bool {
        self.is_last() && self.parent().parent().kind() == Kind::StatementExpression
    }

    /// The expression inside any parentheses.
    pub fn inner(self) -> Self {
        if self.kind() == Kind::Paren { self.child(0).inner() } else { self }
    }

    /// The expression with any parentheses around it.
    pub fn outer(self) -> Self {
        if self.parent().kind() == Kind::Paren { self.parent().outer() } else { self }
    }

    /// Whether the expression names an object, and does not fetch its value.
    pub fn is_place(self) -> bool {
        let (this, parent) = (self.outer(), self.outer().parent());
        match parent.kind() {
            Kind::Assign | Kind::Call | Kind::Index => this.is_first(),
            Kind::Prefix => matches!(parent.operator(), "&" | "++" | "--"),
            Kind::Member => parent.operator() == ".",
            kind => kind == Kind::Postfix,
        }
    }

    /// Whether nothing takes the expression's value.
    pub fn is_discarded(self) -> bool {
        let (this, parent) = (self.outer(), self.outer().parent());
        match parent.kind() {
            Kind::Statement if parent.gives_value() => parent.parent().parent().is_discarded(),
            Kind::Statement => true,
            Kind::For => this == parent.child(2),
            Kind::Binary if parent.operator() == "," => this.is_first() || parent.is_discarded(),
            Kind::Conditional => !this.is_first() && parent.is_discarded(),
            Kind::Cast => parent.child(0).words().eq(["void"]),
            _ => false,
        }
    }

    /// Whether it holds one of OpenCL's named constants, whose values differ between compilers.
    pub fn has_named_constant(self) -> bool {
        self.words().any(|word| {
            ["CLK_", "memory_order_", "memory_scope_"].iter().any(|start| word.starts_with(start))
        })
    }

    /// Whether it stands in a file, a namespace or a class, and not among statements.
    pub fn is_member(self) -> bool {
        let is_enclosed =
            matches!(self.parent().parent().kind(), Kind::Namespace | Kind::Record(_));
        self.id != 0
            && (self.parent().kind() == Kind::File
                || self.parent().kind() == Kind::Block && is_enclosed)
    }

    /// The members of a record or a namespace.
    pub fn members(self) -> impl Iterator<Item = Self> {
        self.find(Kind::Block).into_iter().flat_map(Self::children)
    }

    /// The value that a declarator starts with.
    pub fn initial_value(self) -> Option<Self> {
        self.find(Kind::Initializer).map(|initializer| initializer.child(0))
    }

    /// Whether a declarator makes a pointer or a reference.
    pub fn is_indirect(self) -> bool {
        self.own_tokens().any(|index| matches!(self.tree.word(index), "*" | "&"))
    }
}

pub enum Part<'t> {
    Child(Node<'t>),
    Token(usize),
}
