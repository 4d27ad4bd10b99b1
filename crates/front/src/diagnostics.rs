//! Clang's messages about a source that it rejects, read once into values.

/// Why clang rejected a source, where that decides what is tried next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The name in an `#include`.
    MissingHeader(String),
    /// An `#error` directive.
    Refused,
    Other,
}

#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{messages}")]
pub struct Rejection {
    /// As clang printed them.
    pub messages: String,
    /// One for each error.
    pub(crate) causes: Vec<Cause>,
}

impl Rejection {
    pub(crate) fn read(messages: String) -> Self {
        let lines: Vec<&str> = messages.lines().collect();
        let causes = (0..lines.len()).filter_map(|at| cause(lines[at], lines.get(at + 1).copied()));
        Self { causes: causes.collect(), messages }
    }

    pub fn missing_header(&self) -> Option<&str> {
        self.causes.iter().find_map(|cause| match cause {
            Cause::MissingHeader(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

/// `quoted` is the line of source that clang prints below an error.
fn cause(line: &str, quoted: Option<&str>) -> Option<Cause> {
    let (_, message) = line.split_once("error: ").filter(|_| !line.starts_with(' '))?;
    let missing = message.strip_prefix('\'').and_then(|rest| rest.split_once("' file not found"));
    let directive = quoted.and_then(|line| line.split_once('|')?.1.trim_start().strip_prefix('#'));
    Some(match (missing, directive) {
        (Some((name, _)), _) => Cause::MissingHeader(name.to_owned()),
        (_, Some(directive)) if directive.trim_start().starts_with("error") => Cause::Refused,
        _ => Cause::Other,
    })
}
