//! Finds the text to underline for a place that the compiler gave as a line and a column.

use std::ops::Range;

/// The text of a file, with where each line starts, so that a finding costs only its own lines.
pub(crate) struct Source {
    text: String,
    /// And where the last one ends.
    starts: Vec<usize>,
}

impl Source {
    /// Each byte keeps its place, since clang's columns count bytes. For clang a lone carriage
    /// return ends a line too.
    pub fn new(mut bytes: Vec<u8>) -> Self {
        for at in 0..bytes.len() {
            if bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n') {
                bytes[at] = b'\n';
            }
        }
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| '?'));
        }
        let ends = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        Self { starts: std::iter::once(0).chain(ends).collect(), text }
    }

    /// The lines from `first` to `last`, which count from 1, and the byte at which they start.
    pub fn lines(&self, first: u32, last: u32) -> Option<(usize, &str)> {
        let start = *self.starts.get(first.checked_sub(1)? as usize)?;
        Some((start, &self.text[start..*self.starts.get(last as usize)?]))
    }

    /// A column that counts bytes, as one that counts characters. Both count from 1.
    pub fn character_column(&self, line: u32, column: u32) -> Option<usize> {
        let before = self.lines(line, line)?.1.get(..column.checked_sub(1)? as usize)?;
        Some(before.trim_start_matches('\u{feff}').chars().count() + 1)
    }

    /// The bytes to underline. Columns count bytes, from 1.
    pub fn span(&self, line: u32, column: u32) -> Option<Range<usize>> {
        let (start, text) = self.lines(line, line)?;
        let text = text.trim_end();
        let whole = text.len() - text.trim_start().len()..text.len();
        let at = (column as usize).checked_sub(1).filter(|&at| text.is_char_boundary(at));
        let found = at.and_then(|at| access(text.as_bytes(), at)).unwrap_or(whole);
        Some(start + found.start..start + found.end)
    }
}

/// Clang places a read at the start of its operand or at a member's name, and a write at its
/// operator. Either way, this is the whole operand.
fn access(text: &[u8], at: usize) -> Option<Range<usize>> {
    let rest = &text[at..];
    let operator = rest.iter().take_while(|byte| b"+-*/%&|^<>".contains(byte)).count();
    let assigns = rest.get(operator) == Some(&b'=');
    let steps = rest.starts_with(b"++") || rest.starts_with(b"--");
    let before = text[..at].trim_ascii_end().len();
    let range = if assigns || (steps && operand_start(text, before) < before) {
        operand_start(text, before)..before
    } else if operator > 0 {
        at..operand_end(text, at + operator)
    } else {
        operand_start(text, at)..operand_end(text, at)
    };
    (!range.is_empty()).then_some(range)
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.' || !byte.is_ascii()
}

/// The end of a run of names, members, subscripts and calls.
fn operand_end(text: &[u8], mut at: usize) -> usize {
    let mut depth = 0;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' if depth > 0 => depth -= 1,
            b'-' if text.get(at + 1) == Some(&b'>') => at += 1,
            _ if depth > 0 || in_name(byte) => {}
            _ => break,
        }
        at += 1;
    }
    at
}

/// The start of such a run that ends at `at`.
fn operand_start(text: &[u8], mut at: usize) -> usize {
    let mut depth = 0;
    while let Some(&byte) = text[..at].last() {
        match byte {
            b')' | b']' => depth += 1,
            b'(' | b'[' if depth > 0 => depth -= 1,
            b'>' if text[..at].ends_with(b"->") => at -= 1,
            _ if depth > 0 || in_name(byte) => {}
            _ => break,
        }
        at -= 1;
    }
    at
}

#[cfg(test)]
mod tests {
    use super::Source;

    /// What is underlined when the compiler points at the `@`.
    fn underlined(marked: &str) -> String {
        let column = marked.find('@').unwrap() as u32 + 1;
        let source = format!("// first\r\n{}\r\n", marked.replace('@', ""));
        source[Source::new(source.clone().into()).span(2, column).unwrap()].to_owned()
    }

    #[test]
    fn the_whole_operand_is_underlined() {
        assert_eq!(underlined("  tile[ty][tx] @= a[i];"), "tile[ty][tx]");
        assert_eq!(underlined("  s += @tile[ty][k + 1] * b;"), "tile[ty][k + 1]");
        assert_eq!(underlined("  if (c) p->n[f(i)] @<<= 1;"), "p->n[f(i)]");
        assert_eq!(underlined("  x = f(p[i].@left);"), "p[i].left");
        assert_eq!(underlined("  count[0]@++;"), "count[0]");
        assert_eq!(underlined("  x = @*(p + 1) + 2;"), "*(p + 1)");
        assert_eq!(underlined("  @barrier(CLK_LOCAL_MEM_FENCE);"), "barrier(CLK_LOCAL_MEM_FENCE)");
        assert_eq!(underlined("  é = 1; @}"), "é = 1; }");
    }

    #[test]
    fn other_encodings_and_line_ends_move_no_place() {
        let source = Source::new(b"a\r/* \xe9\xe9 */ b[i] = 1;\r".into());
        assert_eq!(&source.text[source.span(2, 15).unwrap()], "b[i]");
    }

    #[test]
    fn a_place_past_the_end_has_no_span() {
        let source = Source::new("a\n".into());
        assert_eq!(source.span(3, 1), None);
        assert_eq!(source.span(0, 0), None);
        assert_eq!(source.span(1, 99), Some(0..1));
    }
}
