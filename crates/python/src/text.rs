//! Strings that know where in the Python file each character stands.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Letter {
    pub value: char,
    /// The row and the column, from 0. `None` if it is computed.
    pub place: Option<(u32, u32)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(pub Vec<Letter>);

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.chars().map(|value| Letter { value, place: None }).collect())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_iter(self.0.iter().map(|it| it.value)))
    }
}

/// The characters that may follow a backslash, and what each then stands for.
const ESCAPES: [&str; 2] = ["\\'\"ntrabfv", "\\'\"\n\t\r\x07\x08\x0c\x0b"];

impl Text {
    /// The text between a literal's quotes, which starts at `(row, column)`. `None` for a character by name.
    pub fn of_literal(
        written: &str,
        (mut row, mut column): (u32, u32),
        is_raw: bool,
    ) -> Option<Self> {
        let mut letters = Vec::new();
        for value in written.chars().filter(|&it| it != '\r') {
            letters.push(Letter { value, place: Some((row, column)) });
            (row, column) =
                if value == '\n' { (row + 1, 0) } else { (row, column + value.len_utf8() as u32) };
        }
        let (mut rest, mut own) = (&letters[..], Vec::new());
        while let [first, after @ ..] = rest {
            let next = after.first().map(|it| it.value).filter(|_| first.value == '\\' && !is_raw);
            let number = |skipped: usize, most: usize, radix: u32| {
                let digits =
                    after[skipped..].iter().take(most).map_while(|it| it.value.to_digit(radix));
                let (code, count) =
                    digits.fold((0, 0), |(code, count), it| (code * radix + it, count + 1));
                Some((Some(char::from_u32(code)?), skipped + count))
            };
            let (value, length) = match next {
                Some('\n') => (None, 1),
                Some('0'..='7') => number(0, 3, 8)?,
                Some('x') => number(1, 2, 16)?,
                Some('u') => number(1, 4, 16)?,
                Some('U') => number(1, 8, 16)?,
                Some('N') => return None,
                _ => match next.and_then(|it| ESCAPES[0].find(it)) {
                    Some(index) => (ESCAPES[1].chars().nth(index), 1),
                    None => (Some(first.value), 0),
                },
            };
            own.extend(value.map(|value| Letter { value, ..*first }));
            rest = &after[length..];
        }
        Some(Self(own))
    }

    pub fn first_line(&self) -> Option<u32> {
        self.0.iter().find_map(|it| Some(it.place?.0))
    }
}

/// C++ with the parts one after another, each from a new line. As far as their order allows, blank lines
/// put each line where it is in the Python file, and `#line` does the rest.
pub fn lay_out(parts: &[Text]) -> String {
    let (mut all, mut row, mut is_continued) = (String::new(), 0, false);
    for line in parts.iter().flat_map(|it| it.0.split(|it| it.value == '\n')) {
        let Some(first) = line.iter().find(|it| !it.value.is_whitespace()) else {
            if std::mem::take(&mut is_continued) {
                (all, row) = (all + "\n", row + 1);
            }
            continue;
        };
        match line[0].place.or(first.place).filter(|_| !is_continued) {
            Some((own, _)) if own < row => {
                (all, row) = (all + &format!("#line {}\n", own + 1), own)
            }
            Some((own, _)) => (all, row) = (all + &"\n".repeat((own - row) as usize), own),
            None => {}
        }
        let indent = line[0].place.filter(|it| it.0 == row && !is_continued).map_or(0, |it| it.1);
        all += &" ".repeat(indent as usize);
        for (index, letter) in line.iter().enumerate() {
            // Python has joined two lines, and so will C++.
            if index > 0 && letter.place == Some((row + 1, 0)) {
                (all, row) = (all + "\\\n", row + 1);
            }
            all.push(letter.value);
        }
        (is_continued, row) = (all.ends_with('\\'), row + 1);
        all.push('\n');
    }
    all
}
