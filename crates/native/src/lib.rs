//! Builds CUDA and HIP programs that run on the executor.
//!
//! An object file has a source's host code, its device code as our IR, and the runtime's client in
//! place of the vendor's libraries. So any linker can make a program of it.
//!
//! | Module | Its job |
//! |---|---|
//! | `command` | Reads a command line of nvcc or hipcc |
//! | `objects` | Reads object files and archives |
//! | `client` | Compiles the runtime's C |
//! | `link`, `device_link` | Links a program; links device code across files |
//! | `toolkit` | What build systems look for around nvcc |
//! | `python` | Has a Python process load our package |

mod client;
mod command;
mod device_link;
mod link;
mod objects;
mod python;
mod toolkit;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use kp_front::{Source, Toolchain};
use kp_runtime::embedded::{Built, DeviceCode, embed};
use rayon::prelude::*;
use tempfile::{NamedTempFile, TempDir};

pub use crate::command::Invocation;
pub use crate::toolkit::CMAKE_PROBE;

/// For one run of clang.
const TIME_LIMIT: Duration = Duration::from_secs(3600);
/// Those of sources with device code. A file of C or C++ beside them has none.
const DEVICE_EXTENSIONS: [&str; 2] = ["cu", "hip"];
const FOLDER_FLAGS: [&str; 4] = ["-I", "-iquote", "-isystem", "-idirafter"];
const HOST_EXTENSIONS: [&str; 5] = ["c", "cc", "cpp", "cxx", "C"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Front(#[from] kp_front::Error),
    /// The linker's own message.
    #[error("{0}")]
    Link(String),
    #[error("{0}")]
    Usage(String),
    #[error("cannot run clang: {0}")]
    Child(#[from] kp_child::Error),
    #[error("cannot write the build's files: {0}")]
    Io(#[from] io::Error),
}

fn has_extension(path: &Path, all: &[&str]) -> bool {
    path.extension().is_some_and(|own| all.iter().any(|it| own == *it))
}

pub fn has_device_code(path: &Path) -> bool {
    has_extension(path, &DEVICE_EXTENSIONS)
}

pub fn is_source(path: &Path) -> bool {
    has_device_code(path) || has_extension(path, &HOST_EXTENSIONS)
}

pub struct Part {
    pub source: Source,
    pub has_device_code: bool,
    /// Its device code may be linked with that of others.
    pub is_relocatable: bool,
    /// For the host's half alone.
    pub host_flags: Vec<String>,
}

pub struct Builder<'t> {
    toolchain: &'t Toolchain,
    folder: TempDir,
    /// kernelproof's executable, under which a program starts again if it is started by itself.
    launcher: PathBuf,
}

impl<'t> Builder<'t> {
    pub fn new(toolchain: &'t Toolchain) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("kernelproof-").tempdir()?;
        Ok(Self { toolchain, folder, launcher: std::env::current_exe()? })
    }

    /// A place for a file that lasts as long as the builder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Without the client.
    fn compile(&self, part: &Part, output: &Path) -> Result<(), Error> {
        let (Part { source, host_flags, .. }, deadline) = (part, Instant::now() + TIME_LIMIT);
        let mut file = None;
        if part.has_device_code {
            let (module, assembly) = self.toolchain.compile_whole(source, deadline)?;
            let assembly = part.is_relocatable.then_some(assembly);
            let code = DeviceCode { built: built(source)?, module, assembly };
            file.insert(NamedTempFile::new_in(&self.folder)?).write_all(&embed(&code))?;
        }
        let device_code = file.as_ref().map(NamedTempFile::path);
        Ok(self.toolchain.host_object(source, device_code, output, host_flags, deadline)?)
    }

    /// Compiles `parts`, and links them with `others`, which are files and flags for the linker.
    pub fn program(&self, parts: &[Part], others: &[OsString], output: &Path) -> Result<(), Error> {
        let objects = Vec::from_iter((0..parts.len()).map(|index| self.path(format!("{index}.o"))));
        let each = parts.par_iter().zip(&objects).map(|(part, object)| self.compile(part, object));
        each.collect::<Vec<_>>().into_iter().collect::<Result<(), _>>()?;
        let inputs = objects.into_iter().map(OsString::from).chain(others.iter().cloned());
        self.link(&Vec::from_iter(inputs), output)
    }

    fn clang(&self, command: &mut Command, input: &str) -> Result<(), Error> {
        let output = kp_child::run(command, input.as_bytes(), Instant::now() + TIME_LIMIT)?;
        let messages = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        if output.status.success() { Ok(()) } else { Err(Error::Link(messages)) }
    }
}

/// A program may be built in one folder, and run in another.
fn built(source: &Source) -> io::Result<Built> {
    let here = std::env::current_dir()?;
    let flags = source.flags.iter().map(|flag| {
        let named = FOLDER_FLAGS.iter().find_map(|it| Some((it, flag.strip_prefix(it)?)));
        named
            .map_or(flag.clone(), |(name, folder)| format!("{name}{}", here.join(folder).display()))
    });
    Ok(Built { path: std::path::absolute(&source.path)?, flags: flags.collect() })
}
