//! Command lines, quoted for a shell.

use std::borrow::Cow;

/// A line that `sh`, or a reader of build options, splits into these words.
pub fn join(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// Likewise, to be shown: it is one line, with no character that could steer a terminal.
pub fn hint(words: &[String]) -> String {
    let each =
        |word| if str::contains(word, char::is_control) { escape(word) } else { quote(word) };
    words.iter().map(|word| each(word.as_str())).collect::<Vec<_>>().join(" ")
}

/// In POSIX's `$'...'`. With no quote inside, it is still one inert word to a shell without those.
fn escape(word: &str) -> Cow<'_, str> {
    let each = |byte: u8| match byte {
        b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("$'{}'", word.bytes().map(each).collect::<String>()).into()
}

/// `shlex` would also quote `=` and `,`, which no shell treats specially inside an argument.
fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./=,:+".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(plain) {
        return word.into();
    }
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default()
}

/// A path in a form that is not taken for a flag.
pub fn operand(path: &str) -> String {
    if path.starts_with('-') { format!("./{path}") } else { path.to_owned() }
}
