//! Source to IR: runs clang with our headers, and lowers what it emits.

mod clang;
mod dialect;
mod headers;
mod preamble;
mod precompiled;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;

use kp_ir::{Arch, Language, Module};

use crate::clang::Compilation;
use crate::dialect::Dialect;
use crate::headers::Headers;

/// The clangs whose output the lowering reads, in order of preference.
const CLANG_NAMES: [&str; 5] = ["clang-19", "clang-20", "clang-21", "clang-22", "clang"];
/// The lowering recurses as deeply as types and calls nest, which it limits.
pub const LOWERING_STACK_BYTES: usize = 64 << 20;

/// A source file and how to compile it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub path: PathBuf,
    /// Compiled in place of the file's contents.
    pub text: Option<Vec<u8>>,
    /// The device to compile for, which also gives the language.
    pub arch: Arch,
    /// For clang, one word each: `-D`, `-I`, `-cl-std=` and the like.
    pub flags: Vec<String>,
    pub cuda_path: Option<PathBuf>,
    pub pointer_bits: u32,
    /// For OpenCL, that of the device, if it is not the usual one.
    pub sub_group_size: Option<u32>,
}

impl Source {
    /// The file at `path` with no flags, for the usual device of its language.
    pub fn new(path: impl Into<PathBuf>, language: Language) -> Self {
        Self {
            path: path.into(),
            text: None,
            arch: Arch::default_for(language),
            flags: Vec::new(),
            cuda_path: None,
            pointer_bits: 64,
            sub_group_size: None,
        }
    }

    pub fn language(&self) -> Language {
        self.arch.language()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find {0}; install it with `apt install clang-19`, or set KERNELPROOF_CLANG")]
    NoClang(String),
    #[error("{0} is older than clang 19; install that with `apt install clang-19`")]
    OldClang(String),
    /// Clang's own messages.
    #[error("{0}")]
    Rejected(String),
    #[error("clang crashed ({status}), as it does on code that nests very deeply. {first_message}")]
    Crashed { status: std::process::ExitStatus, first_message: String },
    #[error("compiling ran out of time; raise --timeout")]
    Timeout,
    #[error("cannot run clang: {0}")]
    Child(kp_child::Error),
    #[error("cannot unpack kernelproof's headers: {0}")]
    Headers(std::io::Error),
    #[error("{0} holds no CUDA toolkit: it has no include/cuda_runtime.h")]
    NoToolkit(PathBuf),
    #[error(transparent)]
    Lowering(kp_lower::Error),
    #[error("kernelproof failed while lowering this source; please report it")]
    LoweringFailed,
}

impl From<kp_child::Error> for Error {
    fn from(error: kp_child::Error) -> Self {
        if let kp_child::Error::Timeout = error { Self::Timeout } else { Self::Child(error) }
    }
}

impl From<kp_lower::Error> for Error {
    fn from(error: kp_lower::Error) -> Self {
        if let kp_lower::Error::Timeout = error { Self::Timeout } else { Self::Lowering(error) }
    }
}

/// A clang, and our headers for it.
pub struct Toolchain {
    pub clang: PathBuf,
    headers: OnceLock<Headers>,
}

impl Toolchain {
    /// Starts no process and writes no file.
    pub fn find() -> Result<Self, Error> {
        let clang = match std::env::var_os("KERNELPROOF_CLANG").filter(|name| !name.is_empty()) {
            Some(name) => which::which(&name)
                .map_err(|_| Error::NoClang(format!("the clang `{}`", name.display())))?,
            None => (CLANG_NAMES.iter().find_map(|name| which::which(name).ok()))
                .ok_or_else(|| Error::NoClang("clang".into()))?,
        };
        Ok(Self { clang, headers: OnceLock::new() })
    }

    pub fn compile(&self, source: &Source, deadline: Instant) -> Result<Module, Error> {
        self.first_accepted(source, false, deadline, |assembly, compilation| {
            lower(&assembly, compilation)
        })
    }

    /// What [`Self::compile`] lowers.
    pub fn device_assembly(&self, source: &Source, deadline: Instant) -> Result<String, Error> {
        self.first_accepted(source, false, deadline, |assembly, _| Ok(assembly))
    }

    /// The host code of a CUDA or HIP source, as unoptimised LLVM assembly.
    pub fn host_assembly(&self, source: &Source, deadline: Instant) -> Result<String, Error> {
        self.first_accepted(source, true, deadline, |assembly, _| Ok(assembly))
    }

    /// Compiles in the first dialect that fits, and hands the assembly to `finish`.
    fn first_accepted<T>(
        &self,
        source: &Source,
        is_for_host: bool,
        deadline: Instant,
        finish: impl FnOnce(String, &Compilation) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let headers = match self.headers.get() {
            Some(headers) => headers,
            None => {
                let unpacked = Headers::unpack().map_err(Error::Headers)?;
                self.headers.get_or_init(|| unpacked)
            }
        };
        let mut rejections = Vec::new();
        for dialect in Dialect::candidates(source) {
            let compilation =
                Compilation { clang: &self.clang, headers, source, dialect, is_for_host, deadline };
            match compilation.assembly() {
                Ok(assembly) => return finish(assembly, &compilation),
                Err(Error::Rejected(messages)) => rejections.push(messages),
                Err(other) => return Err(other),
            }
        }
        // The dialect that the source is written in objects least.
        let fewest = rejections.into_iter().min_by_key(|text| text.matches("error: ").count());
        Err(Error::Rejected(fewest.unwrap_or_default()))
    }
}

/// On a thread of its own, so that a fault in it costs one result.
fn lower(assembly: &str, compilation: &Compilation) -> Result<Module, Error> {
    let options = compilation.lowering();
    let lowered = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(LOWERING_STACK_BYTES);
        thread.spawn_scoped(scope, || kp_lower::lower(assembly, &options)).ok()?.join().ok()
    });
    let mut module = lowered.ok_or(Error::LoweringFailed)??;
    let (passed, given) = (compilation.input_path(), &compilation.source.path);
    // Precompiling a header makes its path absolute.
    let has_preamble = compilation.source.cuda_path.is_some() && given.is_relative();
    let here = std::env::current_dir().ok().filter(|_| has_preamble);
    for file in &mut module.files {
        let relative = here.as_ref().and_then(|here| Path::new(file).strip_prefix(here).ok());
        let spelled = if passed.as_os_str() == file.as_str() { Some(&**given) } else { relative };
        if let Some(spelled) = spelled.map(|path| path.display().to_string()) {
            *file = spelled;
        }
    }
    Ok(module)
}
