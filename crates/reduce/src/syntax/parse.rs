//! Parses declarations and statements. An item that does not fit the grammar becomes opaque.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::words::{self, STATEMENT_WORDS};
use super::{Class, Kind, Token};

/// Deeper nesting stays opaque, so that no walk over a tree runs out of stack.
const MAX_DEPTH: usize = 1000;
/// Steps for each token. It bounds the work of parsing again what first failed.
const FUEL: usize = 64;

pub(super) struct Parsed {
    pub kind: Kind,
    pub span: Range<usize>,
    pub children: Vec<Parsed>,
}

pub(super) struct Parser<'p> {
    tokens: &'p [Token<'p>],
    pub at: usize,
    /// The names that typedefs have made, and whether each is a vector.
    types: FxHashMap<&'p str, bool>,
    depth: usize,
    fuel: usize,
}

pub(super) fn file(tokens: &[Token]) -> Parsed {
    let fuel = FUEL * (tokens.len() + 1);
    let mut parser = Parser { tokens, at: 0, types: FxHashMap::default(), depth: 0, fuel };
    let items = std::iter::from_fn(|| (parser.at < tokens.len()).then(|| parser.item())).collect();
    Parsed { kind: Kind::File, span: 0..tokens.len(), children: items }
}

impl<'p> Parser<'p> {
    pub fn peek(&self, ahead: usize) -> &'p str {
        self.tokens.get(self.at + ahead).map_or("", |token| token.text)
    }

    pub fn class(&self, ahead: usize) -> Option<Class> {
        self.tokens.get(self.at + ahead).map(|token| token.class)
    }

    pub fn is_name(&self, ahead: usize) -> bool {
        let word = self.peek(ahead);
        self.class(ahead) == Some(Class::Word) && !STATEMENT_WORDS.contains(&word)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_there = self.peek(0) == text;
        self.at += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, text: &str) -> Option<()> {
        self.eat(text).then_some(())
    }

    /// A node from `start` to here.
    pub fn node(&self, kind: Kind, start: usize, children: Vec<Parsed>) -> Parsed {
        Parsed { kind, span: start..self.at, children }
    }

    /// Goes one level deeper, until the enclosing [`Self::nested`] ends.
    pub fn deepen(&mut self) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        self.depth += 1;
        (self.depth < MAX_DEPTH).then_some(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let depth = self.depth;
        let parsed = self.deepen().and_then(|()| parse(self));
        self.depth = depth;
        parsed
    }

    /// Items up to `close`, with commas between them and perhaps after the last.
    pub fn list(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Option<Parsed>,
    ) -> Option<Vec<Parsed>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if self.peek(0) != close {
                self.expect(",")?;
            }
        }
        Some(items)
    }

    /// Passes one token, or all that a bracket holds.
    pub fn skip(&mut self) {
        let mut open = 0usize;
        while self.at < self.tokens.len() {
            match self.peek(0) {
                "(" | "[" | "{" => open += 1,
                ")" | "]" | "}" => open = open.saturating_sub(1),
                _ => {}
            }
            (self.at, self.fuel) = (self.at + 1, self.fuel.saturating_sub(1));
            if open == 0 {
                break;
            }
        }
    }

    /// Takes at least one token, if there is one.
    fn item(&mut self) -> Parsed {
        let start = self.at;
        self.nested(Self::known_item).unwrap_or_else(|| {
            self.at = start;
            self.opaque()
        })
    }

    fn opaque(&mut self) -> Parsed {
        let (start, mut blocks) = (self.at, Vec::new());
        while self.at < self.tokens.len() && (self.at == start || self.peek(0) != "}") {
            let (here, word) = (self.at, self.peek(0));
            match (word == "{").then(|| self.nested(Self::block)).flatten() {
                Some(block) => blocks.push(block),
                None => {
                    self.at = here;
                    self.skip();
                }
            }
            if word == ";" || word == "{" && !matches!(self.peek(0), ";" | ",") {
                break;
            }
        }
        self.node(Kind::Opaque, start, blocks)
    }

    pub fn block(&mut self) -> Option<Parsed> {
        let (start, mut items) = (self.at, Vec::new());
        self.expect("{")?;
        while !self.eat("}") {
            items.push(self.statement()?);
        }
        Some(self.node(Kind::Block, start, items))
    }

    fn statement(&mut self) -> Option<Parsed> {
        (!matches!(self.peek(0), "" | "}")).then(|| self.item())
    }

    fn known_item(&mut self) -> Option<Parsed> {
        let (start, word) = (self.at, self.peek(0));
        if word == "{" {
            return self.block();
        }
        if self.starts_declaration() {
            return self.declaration();
        }
        let is_label = self.is_name(0) && self.peek(1) == ":";
        let is_directive = self.class(0) == Some(Class::Directive);
        self.at += 1;
        let (kind, children) = match word {
            _ if is_directive => (Kind::Directive, Vec::new()),
            "if" => {
                let mut parts = vec![self.condition()?, self.statement()?];
                if self.eat("else") {
                    parts.push(self.statement()?);
                }
                (Kind::If, parts)
            }
            "while" | "switch" => (Kind::While, vec![self.condition()?, self.statement()?]),
            "do" => {
                let body = self.statement()?;
                self.expect("while")?;
                let condition = self.condition()?;
                self.expect(";")?;
                (Kind::Do, vec![body, condition])
            }
            "for" => {
                self.expect("(")?;
                let first = self.known_item()?;
                matches!(first.kind, Kind::Declaration | Kind::Statement).then_some(())?;
                (Kind::For, vec![first, self.clause(";")?, self.clause(")")?, self.statement()?])
            }
            _ if is_label || word == "case" || word == "default" => {
                if word == "case" {
                    self.conditional()?;
                }
                self.expect(":")?;
                (Kind::Label, vec![self.statement()?])
            }
            "break" | "continue" | "goto" => {
                self.at += usize::from(word == "goto" && self.is_name(0));
                self.expect(";")?;
                (Kind::Jump, Vec::new())
            }
            _ => {
                self.at -= usize::from(word != "return");
                let value = Some(self.clause(";")?).filter(|value| value.kind != Kind::Nothing);
                let kind = if word == "return" { Kind::Return } else { Kind::Statement };
                (kind, value.into_iter().collect())
            }
        };
        Some(self.node(kind, start, children))
    }

    fn condition(&mut self) -> Option<Parsed> {
        self.expect("(")?;
        self.clause(")").filter(|condition| condition.kind != Kind::Nothing)
    }

    /// An expression or nothing, and then `end`.
    fn clause(&mut self, end: &str) -> Option<Parsed> {
        let nothing = self.node(Kind::Nothing, self.at, Vec::new());
        let clause = if self.peek(0) == end { nothing } else { self.expression()? };
        self.expect(end).map(|()| clause)
    }

    pub fn starts_type(&self, ahead: usize) -> bool {
        let word = self.peek(ahead);
        words::is_built_in_type(word)
            || words::is_qualifier(word)
            || words::is_tag_word(word)
            || self.types.contains_key(word)
    }

    pub fn is_vector(&self, word: &str) -> bool {
        words::is_vector(word) || self.types.get(word) == Some(&true)
    }

    /// A type from a header is not known, but shows by what follows it.
    fn starts_declaration(&self) -> bool {
        let is_pointer = self.peek(1) == "*" && matches!(self.peek(3), "=" | ";" | "(" | ",");
        self.starts_type(0)
            || self.peek(0) == "template"
            || self.is_name(0) && (self.is_name(1) || is_pointer && self.is_name(2))
    }

    fn declaration(&mut self) -> Option<Parsed> {
        let start = self.at;
        let mut children = vec![self.specifiers()?];
        let specifiers = &self.tokens[start..self.at];
        let is_typedef = specifiers.iter().any(|token| token.text == "typedef");
        let is_vector = specifiers.last().is_some_and(|token| self.is_vector(token.text));
        while !self.eat(";") {
            if children.len() > 1 {
                self.expect(",")?;
            }
            let declarator = self.declarator()?;
            let Kind::Declarator(Some(name)) = declarator.kind else { return None };
            if is_typedef {
                self.types.insert(self.tokens[name].text, is_vector);
            }
            let has_parameters =
                declarator.children.iter().any(|part| part.kind == Kind::Parameters);
            children.push(declarator);
            if has_parameters && children.len() == 2 && self.peek(0) == "{" {
                children.push(self.block()?);
                return Some(self.node(Kind::Function, start, children));
            }
        }
        Some(self.node(Kind::Declaration, start, children))
    }

    /// A parameter, or the type of a cast.
    pub fn typed(&mut self, kind: Kind) -> Option<Parsed> {
        let start = self.at;
        let children = self.nested(|this| Some(vec![this.specifiers()?, this.declarator()?]))?;
        Some(self.node(kind, start, children))
    }

    fn specifiers(&mut self) -> Option<Parsed> {
        let (start, mut children, mut has_type) = (self.at, Vec::new(), false);
        loop {
            let word = self.peek(0);
            if words::is_qualifier(word) {
                children.push(self.qualifier());
            } else if word == "template" {
                self.at += 1;
                self.angles()?;
            } else if words::is_tag_word(word) {
                children.extend(self.tagged()?);
                has_type = true;
            } else if self.is_name(0) && (!has_type || words::is_built_in_type(word)) {
                self.at += 1;
                has_type = word != "pipe" && !self.eat("::");
                if self.peek(0) == "<" {
                    self.angles()?;
                }
            } else {
                return has_type.then(|| self.node(Kind::Specifiers, start, children));
            }
        }
    }

    fn qualifier(&mut self) -> Parsed {
        let (start, word) = (self.at, self.peek(0));
        self.at += 1;
        let has_arguments = words::is_attribute(word) && self.peek(0) == "(";
        if has_arguments || word == "extern" && self.class(0) == Some(Class::Quoted) {
            self.skip();
        }
        self.node(Kind::Qualifier, start, Vec::new())
    }

    /// The parameters or arguments of a template.
    fn angles(&mut self) -> Option<()> {
        self.expect("<")?;
        while !self.eat(">") {
            self.fuel = self.fuel.checked_sub(1)?;
            match self.peek(0) {
                "" | ";" | "{" | "}" | "<" => return None,
                "typename" | "class" if self.is_name(1) => self.types.insert(self.peek(1), false),
                _ => None,
            };
            self.skip();
        }
        Some(())
    }

    /// `struct`, `union` or `enum` with what belongs to it, and a node if it defines fields.
    fn tagged(&mut self) -> Option<Option<Parsed>> {
        let (start, word) = (self.at, self.peek(0));
        self.at += 1;
        while words::is_attribute(self.peek(0)) {
            self.qualifier();
        }
        let tag = self.is_name(0).then_some(self.at);
        self.at += usize::from(tag.is_some());
        match (self.peek(0), word) {
            ("{", "enum") => self.skip(),
            ("{", _) => {
                let fields = self.block()?;
                return Some(Some(self.node(Kind::Record(tag), start, vec![fields])));
            }
            _ => {}
        }
        Some(None)
    }

    fn declarator(&mut self) -> Option<Parsed> {
        let (start, mut children, mut name, mut open) = (self.at, Vec::new(), None, 0);
        loop {
            let here = self.at;
            match self.peek(0) {
                word if words::is_qualifier(word) => children.push(self.qualifier()),
                "*" | "&" if name.is_none() => self.at += 1,
                "(" if name.is_none() && self.peek(1) == "*" => {
                    (self.at, open) = (here + 1, open + 1)
                }
                ")" if open > 0 => (self.at, open) = (here + 1, open - 1),
                _ if name.is_none() && self.is_name(0) => (self.at, name) = (here + 1, Some(here)),
                "[" => {
                    self.skip();
                    children.push(self.node(Kind::Dimension, here, Vec::new()));
                }
                "(" => {
                    self.at += 1;
                    let parameters = self.list(")", |this| this.typed(Kind::Declaration))?;
                    children.push(self.node(Kind::Parameters, here, parameters));
                }
                "=" => {
                    self.at += 1;
                    let value = self.initializer()?;
                    children.push(self.node(Kind::Initializer, here, vec![value]));
                    break;
                }
                _ => break,
            }
        }
        (open == 0).then(|| self.node(Kind::Declarator(name), start, children))
    }

    pub fn initializer(&mut self) -> Option<Parsed> {
        let start = self.at;
        if !self.eat("{") {
            return self.assignment();
        }
        let elements = self.nested(|this| this.list("}", Self::initializer))?;
        Some(self.node(Kind::List, start, elements))
    }
}
