//! Splits source text into tokens, and drops its comments.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    /// A string or character literal.
    Quoted,
    Punctuation,
    /// A bracket of a template's parameters or arguments. The lexer alone never gives this.
    Angle,
    /// A whole line for the preprocessor.
    Directive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'s> {
    pub class: Class,
    pub text: &'s str,
}

/// Longest first.
const OPERATORS: [&str; 25] = [
    "<<<", ">>>", "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&",
    "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "::",
];

pub fn lex(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (class, length) = match gap(rest) {
            0 => first_token(rest),
            skipped => {
                rest = &rest[skipped..];
                continue;
            }
        };
        tokens.push(Token { class, text: rest[..length].trim_end() });
        rest = &rest[length..];
    }
    tokens
}

/// The length of the space, joined line end or comment that `text` starts with.
fn gap(text: &str) -> usize {
    if text.starts_with("//") {
        let ends = text.match_indices('\n').map(|(at, _)| at);
        ends.into_iter()
            .find(|&at| !text[..at].trim_end_matches('\r').ends_with('\\'))
            .unwrap_or(text.len())
    } else if let Some(comment) = text.strip_prefix("/*") {
        comment.find("*/").map_or(text.len(), |at| at + 4)
    } else {
        joined_line(text).unwrap_or(text.len() - text.trim_start().len())
    }
}

fn joined_line(text: &str) -> Option<usize> {
    ["\\\n", "\\\r\n"].iter().find(|joint| text.starts_with(**joint)).map(|joint| joint.len())
}

fn first_token(text: &str) -> (Class, usize) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let mut start = text.chars();
    match (start.next().unwrap_or_default(), start.next().unwrap_or_default()) {
        ('#', _) => (Class::Directive, directive(text)),
        ('"' | '\'', _) => (Class::Quoted, quoted(text)),
        ('0'..='9', _) | ('.', '0'..='9') => (Class::Number, number(text.as_bytes())),
        (first, _) if is_word(first) => {
            let (word, after) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
            match word {
                "L" | "u" | "U" | "u8" if after.starts_with(['"', '\'']) => {
                    (Class::Quoted, word.len() + quoted(after))
                }
                "R" if after.starts_with('"') => (Class::Quoted, 1 + raw_string(after)),
                _ => (Class::Word, word.len()),
            }
        }
        (first, _) => {
            let operator = OPERATORS.iter().find(|operator| text.starts_with(**operator));
            (Class::Punctuation, operator.map_or(first.len_utf8(), |operator| operator.len()))
        }
    }
}

fn directive(text: &str) -> usize {
    let mut at = 0;
    while let Some(next) = text[at..].chars().next().filter(|&next| next != '\n') {
        at += match next {
            '"' => quoted(&text[at..]),
            '/' | '\\' => gap(&text[at..]).max(1),
            _ => next.len_utf8(),
        };
    }
    at
}

/// A quote that is not closed on its line stands alone.
fn quoted(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() && bytes[at] != b'\n' {
        if bytes[at] == bytes[0] {
            return at + 1;
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    1
}

fn raw_string(text: &str) -> usize {
    let end = text.split_once('(').and_then(|(opening, _)| {
        let closing = format!("){}\"", &opening[1..]);
        text.find(&closing).map(|at| at + closing.len())
    });
    end.unwrap_or_else(|| quoted(text))
}

fn number(bytes: &[u8]) -> usize {
    let continues = |&at: &usize| match bytes[at] {
        b'+' | b'-' => b"eEpP".contains(&bytes[at - 1]),
        b'\'' => bytes.get(at + 1).is_some_and(u8::is_ascii_hexdigit),
        byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_',
    };
    1 + (1..bytes.len()).take_while(continues).count()
}
