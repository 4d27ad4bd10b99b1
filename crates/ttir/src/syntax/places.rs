//! The `loc(...)` of an operation, which gives its Python line.

use rustc_hash::FxHashMap;

use super::tokens::{Token, Tokens};
use crate::Error;

/// Locations nest, and name each other, at most this deep.
const MAX_DEPTH: usize = 128;
/// So many parts of a location are looked at in search of a line.
const MAX_VISITS: usize = 1024;
/// A line in a file with this in its path counts as the line that calls that code.
const LIBRARY: &str = "/triton/language/";

#[derive(Clone, Debug, Default)]
pub enum Place<'t> {
    #[default]
    Unknown,
    Line(Line<'t>),
    Alias(&'t str),
    /// A function's line and then the call's, or the lines of operations that were merged.
    Several(Vec<Place<'t>>),
}

#[derive(Clone, Copy, Debug)]
pub struct Line<'t> {
    file: &'t str,
    pub line: u32,
    pub column: u32,
}

impl Line<'_> {
    /// MLIR writes a byte that is not printable as `\` and two hex digits.
    pub fn file(&self) -> String {
        let (mut bytes, mut rest) = (Vec::new(), self.file.as_bytes());
        while let [first, after @ ..] = rest {
            let hex =
                after.get(..2).and_then(|it| u8::from_str_radix(str::from_utf8(it).ok()?, 16).ok());
            let (byte, skip) = match (first, hex, after) {
                (b'\\', Some(byte), _) => (byte, 2),
                (b'\\', None, [byte, ..]) => (*byte, 1),
                _ => (*first, 0),
            };
            bytes.push(byte);
            rest = &after[skip..];
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// What each alias stands for.
#[derive(Default)]
pub struct Places<'t>(pub FxHashMap<&'t str, Place<'t>>);

impl<'t> Places<'t> {
    /// The innermost line that is the user's.
    pub fn line_of(&self, place: &Place<'t>) -> Option<Line<'t>> {
        let mut pending = vec![place];
        for _ in 0..MAX_VISITS {
            match pending.pop()? {
                Place::Line(line) if !line.file.contains(LIBRARY) => return Some(*line),
                Place::Unknown | Place::Line(_) => {}
                Place::Alias(name) => pending.extend(self.0.get(name)),
                Place::Several(parts) => pending.extend(parts.iter().take(MAX_VISITS).rev()),
            }
        }
        None
    }
}

/// Reads what follows an opening bracket, up to its closing one.
pub fn read<'t>(tokens: &mut Tokens<'t>, depth: usize) -> Result<Place<'t>, Error> {
    if depth > MAX_DEPTH {
        return Err(Error::TooLarge { limit: MAX_DEPTH, of: "levels in a location" });
    }
    let mut parts = Vec::new();
    loop {
        match tokens.take() {
            Token::Mark(')' | ']') if parts.len() == 1 => return Ok(parts.remove(0)),
            Token::Mark(')' | ']') => return Ok(Place::Several(parts)),
            Token::Mark('(' | '[') => parts.push(read(tokens, depth + 1)?),
            Token::Word(alias) if alias.starts_with('#') => parts.push(Place::Alias(alias)),
            Token::Text(file) if tokens.accept(Token::Mark(':')) => {
                let line = tokens.number()?;
                let column = if tokens.accept(Token::Mark(':')) { tokens.number()? } else { 0 };
                parts.push(Place::Line(Line { file, line, column }));
            }
            Token::Newline | Token::End => return Err(tokens.error("a location is not closed")),
            Token::Word(_) | Token::Text(_) | Token::Mark(_) => {}
            Token::Value(_) | Token::Label(_) | Token::Arrow => {}
        }
    }
}
