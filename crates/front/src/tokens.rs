//! Splits C++ text into tokens, for the questions that are answered without running clang.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An identifier or a keyword.
    Word,
    Number,
    /// A string or a character, with its quotes.
    Literal,
    Punctuation,
    /// The line end that closes a preprocessor directive. It has no text.
    EndOfDirective,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub kind: Kind,
    pub text: &'t [u8],
    /// Where it starts in the text.
    pub at: usize,
    pub in_directive: bool,
}

/// Every other sign is a token of its own. That includes each half of `<<` and `>>`, which may as
/// well be the brackets of templates.
const PAIRS: [&[u8]; 9] = [b"&&", b"||", b"<=", b">=", b"==", b"!=", b"::", b"->", b"##"];

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }
}

/// Leaves out comments and white space. Any text is accepted, since clang reports what is wrong.
pub fn tokens(text: &[u8]) -> Vec<Token<'_>> {
    let (mut all, mut at, mut in_directive) = (Vec::new(), 0, false);
    while at < text.len() {
        let rest = &text[at..];
        let (kind, length) = match rest {
            [b'\n', ..] if in_directive => (Some(Kind::EndOfDirective), 0),
            [b'\\', b'\r', b'\n', ..] => (None, 3),
            [b'\\', b'\n', ..] => (None, 2),
            [blank, ..] if blank.is_ascii_whitespace() => (None, 1),
            [b'/', b'/', ..] => (None, line_length(rest)),
            [b'/', b'*', inside @ ..] => (None, 2 + length_through(inside, b"*/")),
            [b'"' | b'\'', ..] => (Some(Kind::Literal), quoted_length(rest)),
            [b'0'..=b'9', ..] => {
                (Some(Kind::Number), run(rest, |c| is_word(c) || b".'".contains(&c)))
            }
            [first, ..] if is_word(*first) => word_or_raw_string(rest),
            _ => (Some(Kind::Punctuation), 1 + PAIRS.iter().any(|p| rest.starts_with(p)) as usize),
        };
        if let Some(kind) = kind {
            in_directive |= rest[0] == b'#';
            all.push(Token { kind, text: &rest[..length], at, in_directive });
            in_directive &= kind != Kind::EndOfDirective;
        }
        at += length;
    }
    if in_directive {
        all.push(Token { kind: Kind::EndOfDirective, text: &[], at, in_directive });
    }
    all
}

/// The index of the token that opens the round, square or curly bracket at `close`.
pub fn opening(tokens: &[Token], close: usize) -> Option<usize> {
    let mut depth = 0;
    tokens[..=close].iter().rposition(|token| {
        depth += i32::from(token.is_any(&[")", "]", "}"]));
        depth -= i32::from(token.is_any(&["(", "[", "{"]));
        depth == 0
    })
}

/// The index of the token that closes the round, square or curly bracket at `open`.
pub fn closing(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0usize;
    (open..tokens.len()).find(|&at| {
        match tokens[at].text {
            b"(" | b"[" | b"{" => depth += 1,
            b")" | b"]" | b"}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0
    })
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn run(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| belongs(byte)).count()
}

fn length_through(text: &[u8], end: &[u8]) -> usize {
    memchr::memmem::find(text, end).map_or(text.len(), |at| at + end.len())
}

/// Up to the first line end that no backslash hides.
fn line_length(text: &[u8]) -> usize {
    let is_continued = |&at: &usize| matches!(text[..at], [.., b'\\'] | [.., b'\\', b'\r']);
    memchr::memchr_iter(b'\n', text).find(|at| !is_continued(at)).unwrap_or(text.len())
}

/// A quote that is not closed, as in the text of an `#error`, ends with its line.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'\n') {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == text[0] {
            break;
        }
    }
    at.min(text.len())
}

fn word_or_raw_string(text: &[u8]) -> (Option<Kind>, usize) {
    let length = run(text, is_word);
    match text.split_at(length) {
        (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', inside @ ..]) => {
            let end = [b")", &inside[..run(inside, |byte| byte != b'(')], b"\""].concat();
            (Some(Kind::Literal), length + 1 + length_through(inside, &end))
        }
        _ => (Some(Kind::Word), length),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<&str> {
        tokens(text.as_bytes()).iter().map(|token| &text[token.at..][..token.text.len()]).collect()
    }

    #[test]
    fn comments_and_literals_hide_what_is_in_them() {
        let text = "a /* b */ \"c \\\" //\" // d \\\n e\n1'000 R\"x(f )\" g)x\" >>= '\"'";
        assert_eq!(
            split(text),
            ["a", "\"c \\\" //\"", "1'000", "R\"x(f )\" g)x\"", ">", ">=", "'\"'"]
        );
    }

    #[test]
    fn a_directive_ends_with_its_last_line() {
        assert_eq!(
            split("#if a \\\n&& b\nc\n#error it's"),
            ["#", "if", "a", "&&", "b", "", "c", "#", "error", "it", "'s", ""]
        );
    }
}
