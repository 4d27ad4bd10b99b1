//! Lays source out in one style. The result depends on the tokens alone.

use super::words::STATEMENT_WORDS;
use super::{Class, Kind, Node, Part, Token, Tree, lex};

const WIDTH: usize = 80;
const INDENT: &str = "  ";
/// Deeper levels are not indented further, so that the text stays in proportion to the tokens.
const MAX_LEVEL: usize = 16;

/// What lies between two tokens. Where two are asked for, the later here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Space,
    None,
    Line,
}

pub fn format(source: &str) -> String {
    let tree = Tree::parse(source);
    let mut printer = Printer { text: String::new(), line: 0, level: 0, gap: Gap::None, last: "" };
    printer.node(tree.root());
    printer.text + "\n"
}

struct Printer<'t> {
    text: String,
    /// Where the current line starts.
    line: usize,
    level: usize,
    /// After the last token.
    gap: Gap,
    last: &'t str,
}

impl<'t> Printer<'t> {
    fn node(&mut self, node: Node<'t>) {
        for part in node.parts() {
            match part {
                Part::Child(child) => self.child(node, child),
                Part::Token(index) => self.token(node, node.tree.tokens[index]),
            }
        }
    }

    fn child(&mut self, parent: Node<'t>, child: Node<'t>) {
        let is_body = match parent.kind() {
            Kind::If | Kind::While | Kind::Do => child.is_statement(),
            Kind::For => child.is_last(),
            _ => false,
        };
        let stays = child.kind() == Kind::Block
            || child.words().eq([";"])
            || child.kind() == Kind::If && self.last == "else";
        let is_indented = parent.kind() == Kind::Block || is_body && !stays;
        if is_indented || parent.kind() == Kind::File {
            self.gap = Gap::Line;
        }
        self.level += usize::from(is_indented);
        self.node(child);
        self.level -= usize::from(is_indented);
        if is_indented {
            self.gap = Gap::Line;
        }
    }

    fn token(&mut self, owner: Node, token: Token<'t>) {
        let (before, after) = gaps(owner.kind(), token, self.last);
        let is_crowded = self.text.len() - self.line + token.text.len() >= WIDTH;
        match self.gap.max(before) {
            _ if self.text.is_empty() => {}
            Gap::Line => self.new_line(self.level),
            Gap::Space if is_crowded && owner.kind() != Kind::Block => {
                self.new_line(self.level + 2)
            }
            Gap::None if !would_merge(self.last, token.text) => {}
            Gap::Space | Gap::None => self.text.push(' '),
        }
        self.text += token.text;
        (self.gap, self.last) = (after, token.text);
    }

    fn new_line(&mut self, level: usize) {
        self.text.push('\n');
        self.line = self.text.len();
        self.text += &INDENT.repeat(level.min(MAX_LEVEL));
    }
}

/// What a token wants before and after it.
fn gaps(owner: Kind, token: Token, last: &str) -> (Gap, Gap) {
    use Gap::{Line, None, Space};
    let follows_name = last.ends_with(|c: char| c.is_alphanumeric() || "_>)]".contains(c))
        && !STATEMENT_WORDS.contains(&last);
    match (token.text, owner) {
        _ if token.class == Class::Directive => (Line, Line),
        ("<", _) if token.class == Class::Angle => {
            (if last == "template" { Space } else { None }, None)
        }
        (">", _) if token.class == Class::Angle => (None, Space),
        ("::", _) if !follows_name => (Space, None),
        ("[", Kind::Lambda) | ("~", Kind::Declarator(_)) => (Space, None),
        ("{" | "}", Kind::Call) => (None, if token.text == "{" { None } else { Space }),
        (")", Kind::Cast) => (None, None),
        ("(", Kind::Vector) if last == ")" => (None, None),
        ("," | ";" | ")" | "]", _) | ("}", Kind::List) | (":", Kind::Label) => (None, Space),
        (
            "(",
            Kind::Call | Kind::Parameters | Kind::Sizeof | Kind::Qualifier | Kind::Construction,
        ) => (None, None),
        ("(", Kind::Opaque | Kind::Argument | Kind::Lambda) if follows_name => (None, None),
        ("(", _) | ("{", Kind::List) => (Space, None),
        ("[" | "." | "->" | "::" | "<<<" | ">>>", _) => (None, None),
        (_, Kind::Postfix) => (None, Space),
        (_, Kind::Prefix) | ("*" | "&", Kind::Declarator(_)) => (Space, None),
        _ => (Space, Space),
    }
}

/// Whether two tokens need a space to stay two.
fn would_merge(first: &str, second: &str) -> bool {
    // Three dots make a token, though two do not.
    first == "." && second == "."
        || lex(&[first, second].concat()).iter().map(|token| token.text).ne([first, second])
}
