//! Clang's messages about a source that it rejects, read once into values.

use std::fmt;
use std::path::PathBuf;

use crate::advice;

/// Why clang rejected a source, where that decides what is tried next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The name in an `#include`.
    MissingHeader(String),
    Undeclared(String),
    /// A function of PyTorch's, or a method of a tensor, that our model does not name.
    MissingOperator(String),
    /// An `#error` directive.
    Refused,
    MissingTemplateKeyword,
    MissingTypenameKeyword,
    /// A `__shared__` variable has a constructor that does something.
    SharedConstructor,
    /// An `extern __shared__` variable is no array of unknown size.
    SizedDynamicShared,
    /// Device code launches a kernel.
    KernelInDeviceCode,
    Other,
}

/// How clang 19 to 22 word the errors that nvcc does not have.
const WORDINGS: [(&str, Cause); 7] = [
    ("use 'template' keyword", Cause::MissingTemplateKeyword),
    ("missing 'template' keyword", Cause::MissingTemplateKeyword),
    ("missing 'typename'", Cause::MissingTypenameKeyword),
    ("initialization is not supported for __shared__", Cause::SharedConstructor),
    ("__shared__ variable '", Cause::SizedDynamicShared),
    ("reference to __global__ function", Cause::KernelInDeviceCode),
    ("reference to __host__ function 'cudaConfigureCall'", Cause::KernelInDeviceCode),
];

const PYTORCH_SCOPES: [&str; 3] = ["in 'at::Tensor'", "in namespace 'at'", "in namespace 'torch'"];

/// Lines and columns count from 1, and columns count bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub cause: Cause,
    /// Where it is, and then where in each macro that was expanded on the way.
    pub places: Vec<Place>,
}

/// Clang did not accept a source. It prints as clang's messages, and what the user can do.
#[derive(Clone, Debug, Default)]
pub struct Rejection {
    /// As clang printed them.
    pub messages: String,
    pub(crate) errors: Vec<Diagnostic>,
    /// Whether a toolkit's headers were in use, or else ours alone.
    pub(crate) had_toolkit: bool,
}

impl Rejection {
    pub(crate) fn read(messages: String, had_toolkit: bool) -> Self {
        let (mut errors, mut follows_error) = (Vec::<Diagnostic>::new(), false);
        let mut lines = messages.lines().peekable();
        while let Some(line) = lines.next() {
            if is_quotation(line) {
                continue;
            }
            if let Some((before, message)) = line.split_once("error: ") {
                let places = Vec::from_iter(place(before.trim_end_matches("fatal ")));
                errors.push(Diagnostic { cause: cause(message, lines.peek().copied()), places });
                follows_error = true;
            } else if let Some((before, note)) = line.split_once("note: ") {
                follows_error &= note.starts_with("expanded from");
                let last = errors.last_mut().filter(|_| follows_error);
                last.into_iter().for_each(|error| error.places.extend(place(before)));
            }
        }
        Self { messages, errors, had_toolkit }
    }

    pub(crate) fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.errors.iter().map(|error| &error.cause)
    }

    pub(crate) fn lacks_header(&self) -> bool {
        self.causes().any(|cause| matches!(cause, Cause::MissingHeader(_)))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.messages)?;
        let help = self.causes().find_map(|cause| advice::about(cause, self.had_toolkit));
        help.map_or(Ok(()), |help| write!(f, "\nhelp: {help}"))
    }
}

/// Clang quotes the source as `  12 | text`.
fn is_quotation(line: &str) -> bool {
    line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|')
}

/// Reads `file:line:column: `.
fn place(text: &str) -> Option<Place> {
    let mut parts = text.strip_suffix(": ")?.rsplitn(3, ':');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some(Place { file: parts.next()?.into(), line, column })
}

/// `quoted` is the line of source that clang prints below an error.
fn cause(message: &str, quoted: Option<&str>) -> Cause {
    let name = || message.split('\'').nth(1).unwrap_or_default().to_owned();
    let directive = quoted.and_then(|line| line.split_once('|')?.1.trim_start().strip_prefix('#'));
    if directive.is_some_and(|directive| directive.trim_start().starts_with("error")) {
        Cause::Refused
    } else if message.contains("' file not found") {
        Cause::MissingHeader(name())
    } else if message.starts_with("no member named")
        && PYTORCH_SCOPES.iter().any(|scope| message.contains(scope))
        && quoted.is_some_and(|line| line.contains(&format!("{}(", name())))
    {
        Cause::MissingOperator(name())
    } else if ["use of undeclared", "unknown type name"].iter().any(|s| message.starts_with(s)) {
        Cause::Undeclared(name())
    } else {
        let known = WORDINGS.into_iter().find(|(start, _)| message.starts_with(start));
        known.map_or(Cause::Other, |(_, cause)| cause)
    }
}
