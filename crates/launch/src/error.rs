//! Why a launch cannot be read, or does not fit its kernel.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] kp_files::Error),
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
    #[error("{0}")]
    Format(String),
    #[error("the file has no kernel (a template must be instantiated to be one)")]
    NoKernel,
    #[error("there is no {what} named `{name}`; {}", choices(known))]
    UnknownName { what: &'static str, name: String, known: Vec<String> },
    #[error("argument `{name}`: {message}")]
    Argument { name: String, message: String },
    #[error("the launch gives {given} {what}, but the kernel takes {wanted}")]
    ArgumentCount { what: &'static str, given: usize, wanted: usize },
    #[error("a run needs every argument; add {}", .0.join(" "))]
    Incomplete(Vec<String>),
    #[error("the preconditions contradict each other or the launch")]
    Contradiction,
    #[error("{0}")]
    Sizes(String),
    #[error("--assume '{text}', column {column}: {message}")]
    Assumption { text: String, column: usize, message: String },
    #[error(
        "the buffers need {needed} bytes ({} MiB) of memory, and {} MiB are available",
        needed >> 20, available >> 20
    )]
    Memory { needed: u64, available: u64 },
}

impl Error {
    pub(crate) fn argument(name: &str, message: impl Into<String>) -> Self {
        Self::Argument { name: name.to_owned(), message: message.into() }
    }

    pub fn syntax(line: usize, message: impl Into<String>) -> Self {
        Self::Syntax { line, message: message.into() }
    }
}

pub(crate) fn choices(known: &[String]) -> String {
    const SHOWN: usize = 64;
    let names: Vec<_> = known.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    match known.len() {
        0 => "there are none".to_owned(),
        1..=SHOWN => format!("the choices are {}", names.join(", ")),
        all => format!("the choices are {} and {} more", names.join(", "), all - SHOWN),
    }
}
