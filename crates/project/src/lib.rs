//! What a repository says about its kernels: which files hold them, how those are compiled, how the
//! kernels are launched, and which findings are accepted.
//!
//! Nothing that these files name is ever run, and only the flags in one table reach clang.

mod accept;
mod commands;
mod config;
mod flags;
mod headers;
mod relocation;
mod search;

use std::path::{Path, PathBuf};

use kp_files::identity;
use kp_ir::{Arch, Language};
use kp_launch::Launch;

pub use accept::{Acceptance, Accepted, accept_unknown, demote};
pub use config::{CONFIG_NAME, Config};
pub use flags::{Flags, Reader, words};
pub use search::Search;

/// A file to check, and what its project says of it.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub path: PathBuf,
    /// If the file's name does not tell.
    pub language: Option<Language>,
    /// For clang.
    pub flags: Vec<String>,
    /// The targets that the project names.
    pub archs: Vec<Arch>,
    /// Tells this way to compile the file from the build's others, if there are any.
    pub command: Option<String>,
    /// The build has a command for it.
    pub is_built: bool,
    pub guidance: Guidance,
}

/// All of a project, beside flags, that a file's results depend on.
#[derive(Clone, Debug, Default, Hash)]
pub struct Guidance {
    /// The file was found in a folder or a commit, so it need hold no kernel.
    pub is_optional: bool,
    /// As [`kp_launch::Launch::large`], for every launch.
    pub large: bool,
    pub rules: Vec<Rule>,
    pub acceptances: Vec<Acceptance>,
    /// The folder through which the file was found, and what is excluded from that.
    folder: Option<(PathBuf, Vec<PathBuf>)>,
}

impl Guidance {
    /// Whether a header is among the files that the user asked to have checked.
    pub fn covers(&self, header: &Path) -> bool {
        self.folder.as_ref().is_some_and(|(folder, excluded)| {
            let header = identity(header);
            header.starts_with(folder) && !excluded.iter().any(|path| header.starts_with(path))
        })
    }
}

/// A `[[kernel]]` of `kernelproof.toml`. Its launch names the kernel.
#[derive(Clone, Debug, Hash)]
pub struct Rule {
    /// The file and line of the entry.
    pub place: String,
    pub launch: Launch,
}

impl Rule {
    pub fn is_for(&self, kernel: &str) -> bool {
        self.launch.kernel.as_ref().is_some_and(|name| kp_launch::is_named(kernel, name))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unreadable(#[from] kp_files::Error),
    #[error(transparent)]
    Folder(#[from] walkdir::Error),
    #[error("{place}: {cause}")]
    Invalid { place: String, cause: String },
    #[error("nothing to check: name files or folders, or list them in a {CONFIG_NAME}")]
    NoInput,
    #[error("nothing to check: no OpenCL, CUDA or HIP source is in {0}")]
    NoSource(String),
}

impl From<PathBuf> for Input {
    fn from(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let own = path.extension().unwrap_or_default();
    extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension))
}
