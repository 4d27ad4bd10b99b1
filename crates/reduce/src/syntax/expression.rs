//! Parses expressions, by precedence climbing.

use super::parse::{Parsed, Parser};
use super::{Class, Kind, Node};

pub const COMMA: u8 = 1;
const ASSIGNMENT: u8 = 2;
const CONDITIONAL: u8 = 3;
const SUM: u8 = 12;
pub const PREFIX: u8 = 14;
pub const POSTFIX: u8 = 15;

/// The operators between two operands, from the loosest to the tightest.
const INFIX: [&[&str]; 13] = [
    &[","],
    &["=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "|=", "^="],
    &["?"],
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

fn infix(operator: &str) -> Option<u8> {
    (COMMA..).zip(INFIX).find(|(_, level)| level.contains(&operator)).map(|(binding, _)| binding)
}

/// How tightly an expression holds together.
pub fn precedence(expression: Node) -> u8 {
    match expression.kind() {
        Kind::Binary | Kind::Assign | Kind::Conditional => {
            infix(expression.operator()).unwrap_or(COMMA)
        }
        Kind::Prefix | Kind::Cast | Kind::Vector | Kind::Sizeof => PREFIX,
        _ => POSTFIX,
    }
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Option<Parsed> {
        self.binding(COMMA)
    }

    pub fn assignment(&mut self) -> Option<Parsed> {
        self.binding(ASSIGNMENT)
    }

    pub fn conditional(&mut self) -> Option<Parsed> {
        self.binding(CONDITIONAL)
    }

    /// An expression whose operators bind at least so tightly.
    fn binding(&mut self, least: u8) -> Option<Parsed> {
        self.nested(|this| {
            let start = this.at;
            let mut left = this.prefixed()?;
            while let Some(level) = infix(this.peek(0))
                .filter(|&level| level >= least && this.class(0) != Some(Class::Angle))
            {
                this.deepen()?;
                this.at += 1;
                let (kind, operands) = match level {
                    ASSIGNMENT => (Kind::Assign, vec![left, this.assignment()?]),
                    CONDITIONAL => {
                        let chosen = this.expression()?;
                        this.expect(":")?;
                        (Kind::Conditional, vec![left, chosen, this.conditional()?])
                    }
                    _ => (Kind::Binary, vec![left, this.binding(level + 1)?]),
                };
                left = this.node(kind, start, operands);
            }
            Some(left)
        })
    }

    fn prefixed(&mut self) -> Option<Parsed> {
        let start = self.at;
        let (kind, children) = match self.peek(0) {
            "++" | "--" | "+" | "-" | "!" | "~" | "*" | "&" => {
                self.at += 1;
                (Kind::Prefix, vec![self.nested(Self::prefixed)?])
            }
            "sizeof" | "vec_step" | "alignof" if self.peek(1) == "(" => {
                self.at += 1;
                self.skip();
                (Kind::Sizeof, Vec::new())
            }
            "(" if self.starts_type(1)
                && self.peek(2) != "{"
                && (self.peek(2) != "(" || self.peek(3) == "*") =>
            {
                let is_vector = self.is_vector(self.peek(1)) && self.peek(2) == ")";
                self.at += 1;
                let mut children = vec![self.typed(Kind::Type)?];
                self.expect(")")?;
                if is_vector && self.peek(1) != "{" && self.eat("(") {
                    children.extend(self.list(")", Self::assignment)?);
                    let vector = self.node(Kind::Vector, start, children);
                    return self.postfixed(vector);
                }
                let is_list = self.peek(0) == "{";
                children.push(self.nested(if is_list {
                    Self::initializer
                } else {
                    Self::prefixed
                })?);
                (Kind::Cast, children)
            }
            _ => return self.primary().and_then(|primary| self.postfixed(primary)),
        };
        Some(self.node(kind, start, children))
    }

    fn primary(&mut self) -> Option<Parsed> {
        let (start, class, is_name) = (self.at, self.class(0)?, self.is_name(0));
        let is_open = self.peek(0) == "(";
        if self.peek(0) == "[" {
            return self.lambda();
        }
        if is_name || self.peek(0) == "::" {
            let mut lists = Vec::new();
            self.qualified_name(&mut lists)?;
            return Some(self.node(Kind::Name, start, lists));
        }
        self.at += 1;
        let (kind, children) = match class {
            Class::Number | Class::Quoted => {
                while self.class(0) == Some(Class::Quoted) {
                    self.at += 1;
                }
                (Kind::Literal, Vec::new())
            }
            _ if is_open && self.peek(0) == "{" => (Kind::StatementExpression, vec![self.block()?]),
            _ if is_open => (Kind::Paren, vec![self.expression()?]),
            _ => return None,
        };
        if is_open {
            self.expect(")")?;
        }
        Some(self.node(kind, start, children))
    }

    fn postfixed(&mut self, mut operand: Parsed) -> Option<Parsed> {
        let start = operand.span.start;
        while let operator @ ("(" | "[" | "." | "->" | "++" | "--" | "{" | "<<<") = self.peek(0) {
            self.deepen()?;
            self.at += 1;
            let mut children = vec![operand];
            let kind = match operator {
                "(" | "{" => {
                    children.extend(
                        self.list(if operator == "(" { ")" } else { "}" }, Self::initializer)?,
                    );
                    Kind::Call
                }
                "<<<" => {
                    children.extend(self.list(">>>", |this| this.binding(SUM))?);
                    Kind::Call
                }
                "[" => {
                    children.push(self.expression()?);
                    self.expect("]")?;
                    Kind::Index
                }
                "++" | "--" => Kind::Postfix,
                _ => {
                    self.qualified_name(&mut children)?;
                    Kind::Member
                }
            };
            operand = self.node(kind, start, children);
        }
        Some(operand)
    }
}
