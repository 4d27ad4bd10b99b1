//! Builds CUDA and HIP programs that run on the executor.
//!
//! An object file has a source's host code, and its device code as our IR. A program is linked with
//! the runtime's client in place of the vendor's libraries.

mod command;
mod link;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kp_front::{Source, Toolchain};
use rayon::prelude::*;
use tempfile::{NamedTempFile, TempDir};

pub use crate::command::Invocation;

/// For one run of clang.
const TIME_LIMIT: Duration = Duration::from_secs(3600);
/// Those of sources with device code. A file of C or C++ beside them has none.
const DEVICE_EXTENSIONS: [&str; 2] = ["cu", "hip"];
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
}

pub struct Builder<'t> {
    toolchain: &'t Toolchain,
    folder: TempDir,
}

impl<'t> Builder<'t> {
    pub fn new(toolchain: &'t Toolchain) -> io::Result<Self> {
        Ok(Self { toolchain, folder: tempfile::Builder::new().prefix("kernelproof-").tempdir()? })
    }

    /// A place for a file that lasts as long as the builder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn compile(
        &self,
        Part { source, has_device_code }: &Part,
        output: &Path,
    ) -> Result<(), Error> {
        let deadline = Instant::now() + TIME_LIMIT;
        let mut device_code = None;
        if *has_device_code {
            let module = self.toolchain.compile_whole(source, deadline)?;
            device_code
                .insert(NamedTempFile::new_in(&self.folder)?)
                .write_all(&kp_runtime::embed(&module))?;
        }
        Ok(self.toolchain.host_object(
            source,
            device_code.as_ref().map(NamedTempFile::path),
            output,
            deadline,
        )?)
    }

    /// Compiles `parts`, and links them with `others`, which are files and flags for the linker. If it is
    /// started by itself, the program starts again under `launcher`.
    pub fn program(
        &self,
        parts: &[Part],
        others: &[OsString],
        output: &Path,
        launcher: Option<&Path>,
    ) -> Result<(), Error> {
        let objects = Vec::from_iter((0..parts.len()).map(|index| self.path(format!("{index}.o"))));
        let results: Vec<_> = parts
            .par_iter()
            .zip(&objects)
            .map(|(part, object)| self.compile(part, object))
            .collect();
        results.into_iter().collect::<Result<(), _>>()?;
        let inputs = objects.into_iter().map(OsString::from).chain(others.iter().cloned());
        self.link(&Vec::from_iter(inputs), output, launcher)
    }
}
