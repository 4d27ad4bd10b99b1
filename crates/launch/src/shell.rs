//! Command lines that a user can paste into a shell.

use std::borrow::Cow;

pub fn join(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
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
