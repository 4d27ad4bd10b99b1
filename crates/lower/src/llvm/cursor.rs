//! The tokens of LLVM assembly.

use crate::Error;

/// Types and constants may nest this deeply.
const MAX_DEPTH: u32 = 512;

#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    rest: &'t str,
    depth: u32,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-' | b'+')
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { rest: text, depth: 0 }
    }

    /// A cursor on text that this one refers to, which counts against the same limit of depth.
    pub fn follow(&self, text: &'t str) -> Self {
        Self { rest: text, depth: self.depth }
    }

    pub fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.depth == MAX_DEPTH {
            let limit = format!("a type or constant is nested more than {MAX_DEPTH} levels deep");
            return Err(Error::TooLarge(limit));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        let found: String = self.rest.chars().take_while(|&next| next != '\n').take(60).collect();
        Error::Malformed(format!("expected {wanted} at `{found}`"))
    }

    /// The next byte on this line that is not a space.
    pub fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_start_matches(' ');
        self.rest.bytes().next()
    }

    pub fn eat(&mut self, symbol: u8) -> bool {
        let found = self.peek() == Some(symbol);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    pub fn expect(&mut self, symbol: u8) -> Result<(), Error> {
        if self.eat(symbol) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{}`", symbol as char)))
        }
    }

    /// A keyword or a number; empty if neither follows.
    pub fn peek_word(&mut self) -> &'t str {
        self.peek();
        &self.rest[..self.rest.bytes().take_while(|&byte| is_word_byte(byte)).count()]
    }

    pub fn word(&mut self) -> &'t str {
        let word = self.peek_word();
        self.rest = &self.rest[word.len()..];
        word
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.peek_word() == word;
        if found {
            self.word();
        }
        found
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T, Error> {
        let before = *self;
        self.word().parse().map_err(|_| before.unexpected("a number"))
    }

    /// What stands between quotes, still escaped.
    pub fn string(&mut self) -> Result<&'t str, Error> {
        self.expect(b'"')?;
        let (inside, rest) = self.rest.split_once('"').ok_or_else(|| self.unexpected("a quote"))?;
        self.rest = rest;
        Ok(inside)
    }

    /// What follows `%` or `@`, or precedes a label's colon.
    pub fn name(&mut self) -> Result<&'t str, Error> {
        if self.peek() == Some(b'"') { self.string() } else { Ok(self.word()) }
    }

    /// Passes `(...)`, if it follows.
    pub fn skip_group(&mut self) -> Result<(), Error> {
        let mut open = usize::from(self.eat(b'('));
        while open > 0 {
            let at = self.rest.find(['(', ')', '"']).ok_or_else(|| self.unexpected("`)`"))?;
            self.rest = &self.rest[at..];
            if self.eat(b'(') {
                open += 1;
            } else if self.eat(b')') {
                open -= 1;
            } else {
                self.string()?;
            }
        }
        Ok(())
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes a comma that leads to one more operand, and not to `align` or to metadata.
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let more = ahead.eat(b',') && ahead.peek() != Some(b'!') && ahead.peek_word() != "align";
        more && self.eat(b',')
    }

    /// The rest of this line. The cursor moves to the next.
    pub fn finish_line(&mut self) -> &'t str {
        let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        self.rest = rest;
        line
    }
}

/// The number that follows `key` in `text`.
pub fn number_after<T: std::str::FromStr>(text: &str, key: &str) -> Option<T> {
    Cursor::new(text.split_once(key)?.1).word().parse().ok()
}

/// The bytes of a string in which `\\` and `\` with two hexadecimal digits are escapes.
pub fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = escape.get(if code.is_some() { 2 } else { 1 }..).unwrap_or("");
    }
    bytes.extend(rest.bytes());
    bytes
}
