//! Parses what C++ adds to C: namespaces, templates' lists, qualified names, and the parts of classes.

use super::parse::{Parsed, Parser};
use super::{Class, Kind};

impl Parser<'_> {
    pub fn is_at_angles(&self) -> bool {
        self.class(0) == Some(Class::Angle) && self.peek(0) == "<"
    }

    /// A template's parameters or arguments.
    pub fn angles(&mut self) -> Option<Parsed> {
        let start = self.at;
        self.at += 1;
        let arguments = self.nested(|this| this.list(">", Self::template_argument))?;
        Some(self.node(Kind::Angles, start, arguments))
    }

    fn template_argument(&mut self) -> Option<Parsed> {
        let (start, mut lists) = (self.at, Vec::new());
        if matches!(self.peek(0), "typename" | "class") && self.is_name(1) && self.peek(2) != "::" {
            self.declare_type(1);
        }
        while !matches!(self.peek(0), "," | ">") {
            match self.peek(0) {
                "" | ";" | ")" | "]" | "}" => return None,
                _ if self.is_at_angles() => lists.push(self.angles()?),
                _ => self.skip(),
            }
        }
        (self.at > start).then(|| self.node(Kind::Argument, start, lists))
    }

    /// Passes a name such as `::a::b<1>::operator+`, adds its lists to `lists`, and returns the token
    /// of its last word.
    pub fn qualified_name(&mut self, lists: &mut Vec<Parsed>) -> Option<usize> {
        self.eat("::");
        loop {
            self.eat("template");
            self.eat("~");
            let word = self.is_name(0).then_some(self.at)?;
            self.at += 1;
            if self.previous() == "operator" {
                self.skip();
                while !matches!(self.peek(0), "(" | ";" | "") {
                    self.skip();
                }
            }
            if self.is_at_angles() {
                lists.push(self.angles()?);
            }
            if self.peek(0) != "::" || self.peek(1) == "*" {
                return Some(word);
            }
            self.at += 1;
        }
    }

    /// `namespace a { ... }` or `extern "C" { ... }`, if one is here.
    pub fn namespace(&mut self) -> Option<Parsed> {
        let start = self.at;
        let is_linkage =
            self.peek(0) == "extern" && self.class(1) == Some(Class::Quoted) && self.peek(2) == "{";
        let length = match self.peek(0) {
            "namespace" => 1,
            "inline" if self.peek(1) == "namespace" => 2,
            _ => is_linkage.then_some(2)?,
        };
        self.at += length;
        while self.is_name(0) || self.peek(0) == "::" {
            self.at += 1;
        }
        let items = self.block()?;
        Some(self.node(Kind::Namespace, start, vec![items]))
    }

    /// A class's bases or a constructor's initializers, from the colon up to the body.
    pub fn colon_list(&mut self) -> Option<Parsed> {
        let (start, mut items) = (self.at, Vec::new());
        while self.eat(if items.is_empty() { ":" } else { "," }) {
            let (item, mut lists) = (self.at, Vec::new());
            while matches!(self.peek(0), "public" | "protected" | "private" | "virtual") {
                self.at += 1;
            }
            self.qualified_name(&mut lists)?;
            // Braces are the body, unless more follows them.
            let after = self.at;
            if matches!(self.peek(0), "(" | "{") {
                self.skip();
                if self.previous() == "}" && !matches!(self.peek(0), "," | "{") {
                    self.at = after;
                }
            }
            self.eat("...");
            items.push(self.node(Kind::Argument, item, lists));
        }
        (self.peek(0) == "{").then(|| self.node(Kind::Bases, start, items))
    }

    /// From its `[` on.
    pub fn lambda(&mut self) -> Option<Parsed> {
        let start = self.at;
        while self.peek(0) != "{" {
            (!matches!(self.peek(0), "" | ";" | ")" | "}")).then(|| self.skip())?;
        }
        let body = self.block()?;
        Some(self.node(Kind::Lambda, start, vec![body]))
    }
}
