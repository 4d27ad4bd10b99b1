//! Source to IR: runs clang and the lowering helper.

use std::path::PathBuf;
use std::time::Instant;

use kp_ir::{Language, Module};

/// A source file and how to compile it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub path: PathBuf,
    /// Compiled in place of the file's contents.
    pub text: Option<Vec<u8>>,
    pub language: Language,
    /// For clang, one word each: `-D`, `-I`, `-cl-std=` and the like.
    pub flags: Vec<String>,
    pub cuda_path: Option<PathBuf>,
    pub pointer_bits: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the front end is not built yet")]
    Missing,
}

/// A clang, and the LLVM library that reads its output.
pub struct Toolchain {
    pub clang: PathBuf,
}

impl Toolchain {
    pub fn find() -> Result<Self, Error> {
        Err(Error::Missing)
    }

    pub fn compile(&self, _source: &Source, _deadline: Instant) -> Result<Module, Error> {
        Err(Error::Missing)
    }
}
