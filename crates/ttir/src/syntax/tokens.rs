//! Splits TTIR into tokens.

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'t> {
    /// `%x`, or `%x#1` for one of several results, without the `%`.
    Value(&'t str),
    /// `^bb1`.
    Label(&'t str),
    /// A keyword, a number, a type, an alias or a function, with any `<...>` that it ends in.
    Word(&'t str),
    /// What stands between quotes, with its escapes.
    Text(&'t str),
    Arrow,
    Mark(char),
    Newline,
    End,
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "_.$-+#".contains(c)
}

/// The bytes of the string that `text` starts with, and of its quotes.
fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let end = text[1..].find(|c| {
        !std::mem::replace(&mut is_escaped, false) && {
            is_escaped = c == '\\';
            c == '"' || c == '\n'
        }
    })?;
    text[1 + end..].starts_with('"').then_some(end + 2)
}

/// Likewise for `<...>`.
fn bracket_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 || c == '\n'
    })?;
    (depth == 0).then_some(end + 1)
}

/// The token that `text` starts with, and its bytes.
fn first(text: &str, start: char) -> Option<(Token<'_>, usize)> {
    let skip = start.len_utf8();
    let name = || text[skip..].find(|c| !is_in_name(c)).map_or(text.len(), |end| skip + end);
    Some(match start {
        '\n' => (Token::Newline, 1),
        '-' if text.starts_with("->") => (Token::Arrow, 2),
        '"' => string_length(text).map(|end| (Token::Text(&text[1..end - 1]), end))?,
        '%' => (Token::Value(&text[1..name()]), name()),
        '^' => (Token::Label(&text[1..name()]), name()),
        '@' if text[1..].starts_with('"') => {
            string_length(&text[1..]).map(|end| (Token::Word(&text[..=end]), end + 1))?
        }
        _ if is_in_name(start) || "@!".contains(start) => {
            let rest = &text[name()..];
            let end = name() + if rest.starts_with('<') { bracket_length(rest)? } else { 0 };
            (Token::Word(&text[..end]), end)
        }
        _ => (Token::Mark(start), skip),
    })
}

/// The tokens of a text, and the reader's place among them.
pub struct Tokens<'t> {
    /// Each with its line.
    all: Vec<(Token<'t>, u32)>,
    next: usize,
}

impl<'t> Tokens<'t> {
    pub fn of(mut text: &'t str) -> Result<Self, Error> {
        let (mut all, mut line) = (Vec::new(), 1);
        loop {
            text = text.trim_start_matches([' ', '\t', '\r']);
            if text.starts_with("//") {
                text = text.trim_start_matches(|c| c != '\n');
            }
            let Some(start) = text.chars().next() else { return Ok(Self { all, next: 0 }) };
            let unclosed =
                || Error::Malformed { line, cause: "a `\"` or `<` is not closed".into() };
            let (token, length) = first(text, start).ok_or_else(unclosed)?;
            all.push((token, line));
            (text, line) = (&text[length..], line + u32::from(token == Token::Newline));
        }
    }

    pub fn peek(&self) -> Token<'t> {
        self.all.get(self.next).map_or(Token::End, |it| it.0)
    }

    pub fn take(&mut self) -> Token<'t> {
        let token = self.peek();
        self.next += usize::from(token != Token::End);
        token
    }

    /// Takes `token` if it comes next.
    pub fn accept(&mut self, token: Token) -> bool {
        let is_next = self.peek() == token;
        self.next += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, mark: char) -> Result<(), Error> {
        let is_next = self.accept(Token::Mark(mark));
        is_next.then_some(()).ok_or_else(|| self.error(format!("`{mark}` is missing")))
    }

    pub fn number(&mut self) -> Result<u32, Error> {
        let number = if let Token::Word(word) = self.take() { word.parse().ok() } else { None };
        number.ok_or_else(|| self.error("a number is missing"))
    }

    pub fn line(&self) -> u32 {
        self.all.get(self.next).or(self.all.last()).map_or(1, |it| it.1)
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::Malformed { line: self.line(), cause: cause.into() }
    }
}
