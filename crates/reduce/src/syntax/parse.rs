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

    pub fn previous(&self) -> &'p str {
        self.tokens.get(self.at.wrapping_sub(1)).map_or("", |token| token.text)
    }

    pub fn declare_type(&mut self, ahead: usize) {
        self.types.insert(self.peek(ahead), false);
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
        if matches!(word, "public" | "protected" | "private") && self.peek(1) == ":" {
            self.at += 2;
            return Some(self.node(Kind::Opaque, start, Vec::new()));
        }
        if word == "using" && self.peek(2) == "=" {
            self.declare_type(1);
        }
        if let Some(namespace) = self.namespace() {
            return Some(namespace);
        }
        self.at = start;
        if self.starts_declaration() {
            if let Some(declaration) = self.declaration() {
                return Some(declaration);
            }
            // Such as `T(x).f();`.
            self.at = start;
        }
        let is_label = self.is_name(0) && self.peek(1) == ":";
        let is_directive = self.class(0) == Some(Class::Directive);
        self.at += 1;
        let (kind, children) = match word {
            _ if is_directive => (Kind::Directive, Vec::new()),
            "if" => {
                self.eat("constexpr");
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
    fn starts_declaration(&mut self) -> bool {
        if self.starts_type(0) || matches!(self.peek(0), "template" | "decltype") {
            return true;
        }
        let start = self.at;
        let is_named = self.qualified_name(&mut Vec::new()).is_some();
        let is_pointer =
            matches!(self.peek(0), "*" | "&") && matches!(self.peek(2), "=" | ";" | "(" | ",");
        let declares = self.is_name(0) || is_pointer && self.is_name(1);
        // What follows its parameters tells a constructor from a call.
        let is_constructor = self.peek(0) == "(" && {
            self.skip();
            matches!(self.peek(0), "{" | ":") || matches!(self.peek(1), "default" | "delete")
        };
        self.at = start;
        is_named && (declares || is_constructor)
    }

    fn declaration(&mut self) -> Option<Parsed> {
        let start = self.at;
        let mut children = vec![self.specifiers(true)?];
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
        let children =
            self.nested(|this| Some(vec![this.specifiers(false)?, this.declarator()?]))?;
        Some(self.node(kind, start, children))
    }

    /// Those of a constructor, a destructor or a conversion have no type, and may be empty.
    fn specifiers(&mut self, may_lack_type: bool) -> Option<Parsed> {
        let (start, mut children, mut has_type) = (self.at, Vec::new(), false);
        loop {
            let (here, word) = (self.at, self.peek(0));
            if words::is_qualifier(word) || word == "template" || word == "[" && self.peek(1) == "["
            {
                children.push(self.qualifier()?);
            } else if words::is_tag_word(word) {
                children.extend(self.tagged()?);
                has_type = true;
            } else if word == "decltype" {
                self.at += 1;
                self.skip();
                has_type = true;
            } else if (self.is_name(0) || word == "::")
                && (!has_type || words::is_built_in_type(word))
            {
                let mut lists = Vec::new();
                self.qualified_name(&mut lists)?;
                if may_lack_type
                    && !has_type
                    && self.is_at_parameters()
                    && !words::is_built_in_type(word)
                {
                    self.at = here;
                    return Some(self.node(Kind::Specifiers, start, children));
                }
                children.extend(lists);
                has_type = word != "pipe";
            } else {
                let is_whole = has_type || may_lack_type && word == "~";
                return is_whole.then(|| self.node(Kind::Specifiers, start, children));
            }
        }
    }

    /// Parentheses that do not hold a declarator, as those in `T (*p)[2]` do.
    fn is_at_parameters(&self) -> bool {
        self.peek(0) == "(" && !matches!(self.peek(1), "*" | "&")
    }

    fn qualifier(&mut self) -> Option<Parsed> {
        let (start, word) = (self.at, self.peek(0));
        self.skip();
        let has_arguments = words::is_attribute(word) && self.peek(0) == "(";
        if has_arguments || word == "extern" && self.class(0) == Some(Class::Quoted) {
            self.skip();
        }
        let angles = if word == "template" && self.is_at_angles() {
            vec![self.angles()?]
        } else {
            Vec::new()
        };
        Some(self.node(Kind::Qualifier, start, angles))
    }

    /// `struct`, `class`, `union` or `enum` with what belongs to it, and a node if it defines fields.
    fn tagged(&mut self) -> Option<Vec<Parsed>> {
        let (start, word, mut parts) = (self.at, self.peek(0), Vec::new());
        self.at += 1 + usize::from(word == "enum" && matches!(self.peek(1), "class" | "struct"));
        while words::is_attribute(self.peek(0)) {
            self.qualifier()?;
        }
        let tag = if self.is_name(0) { Some(self.qualified_name(&mut parts)?) } else { None };
        self.eat("final");
        if word == "enum" {
            while self.peek(0) == ":" || self.previous() == ":" {
                self.skip();
            }
            if self.peek(0) == "{" {
                self.skip();
            }
        } else if matches!(self.peek(0), ":" | "{") {
            parts.extend(if self.peek(0) == ":" { Some(self.colon_list()?) } else { None });
            parts.push(self.block()?);
            return Some(vec![self.node(Kind::Record(tag), start, parts)]);
        }
        Some(parts)
    }

    fn declarator(&mut self) -> Option<Parsed> {
        let (start, mut children, mut name, mut open) = (self.at, Vec::new(), None, 0);
        loop {
            let here = self.at;
            match self.peek(0) {
                word if words::is_qualifier(word) => children.push(self.qualifier()?),
                "*" | "&" | "&&" | "..." if name.is_none() => self.at += 1,
                "(" if name.is_none() && matches!(self.peek(1), "*" | "&") => {
                    (self.at, open) = (here + 1, open + 1)
                }
                ")" if open > 0 => (self.at, open) = (here + 1, open - 1),
                word if name.is_none() && (self.is_name(0) || word == "~") => {
                    name = Some(self.qualified_name(&mut children)?)
                }
                "[" => {
                    self.skip();
                    children.push(self.node(Kind::Dimension, here, Vec::new()));
                }
                "(" => children.push(self.parameters_or_arguments()?),
                "->" if name.is_some() => {
                    while !matches!(self.peek(0), "" | "{" | ";" | "=") {
                        self.skip();
                    }
                    children.push(self.node(Kind::Qualifier, here, Vec::new()));
                }
                ":" if children.iter().any(|it| it.kind == Kind::Parameters) => {
                    children.push(self.colon_list()?)
                }
                "{" if name.is_some() && children.iter().all(|it| it.kind != Kind::Parameters) => {
                    let value = self.initializer()?;
                    children.push(self.node(Kind::Initializer, here, vec![value]));
                    break;
                }
                "=" => {
                    self.at += 1;
                    let is_special = matches!(self.peek(0), "default" | "delete");
                    self.at += usize::from(is_special);
                    let value = if is_special {
                        self.node(Kind::Literal, here + 1, Vec::new())
                    } else {
                        self.initializer()?
                    };
                    children.push(self.node(Kind::Initializer, here, vec![value]));
                    break;
                }
                _ => break,
            }
        }
        (open == 0).then(|| self.node(Kind::Declarator(name), start, children))
    }

    /// The parentheses after a declarator's name: a function's, or those of a constructor's call.
    fn parameters_or_arguments(&mut self) -> Option<Parsed> {
        let start = self.at;
        self.at += 1;
        let is_value = !self.starts_type(0) && self.peek(1) == "[";
        let parameters =
            if is_value { None } else { self.list(")", |this| this.typed(Kind::Declaration)) };
        if let Some(parameters) = parameters {
            return Some(self.node(Kind::Parameters, start, parameters));
        }
        self.at = start + 1;
        let arguments = self.nested(|this| this.list(")", Self::initializer))?;
        Some(self.node(Kind::Construction, start, arguments))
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
