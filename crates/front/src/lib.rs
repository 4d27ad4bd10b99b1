//! Source to IR: runs clang with our headers, and lowers what it emits.

mod advice;
mod clang;
mod diagnostics;
mod dialect;
mod flags;
mod headers;
mod libraries;
mod link;
mod macros;
mod overlay;
mod own_files;
mod preamble;
mod precompiled;
mod preprocessed;
mod pytorch;
mod respell;
mod targets;
mod templates;
mod tokens;
mod toolkit;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use kp_ir::{Arch, Language, Module};

pub use crate::advice::{GET_CUB, GET_TOOLKIT};
use crate::clang::{Compilation, Product, read_plain};
use crate::diagnostics::Cause;
pub use crate::diagnostics::Rejection;
use crate::dialect::Dialect;
use crate::headers::Headers;
pub use crate::libraries::Libraries;
use crate::macros::Side;
use crate::overlay::Overlay;
use crate::own_files::OwnFiles;
use crate::precompiled::hash;
use crate::preprocessed::Excerpt;
use crate::pytorch::PyTorch;
pub use crate::targets::Survey;
pub use crate::templates::KernelTemplate;
pub use crate::toolkit::Toolkit;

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

    /// Threads in a warp, wavefront or sub-group.
    pub fn warp_size(&self) -> u32 {
        let mut choices =
            self.flags.iter().filter(|flag| flags::WAVE_FLAGS.contains(&flag.as_str()));
        match self.arch {
            Arch::OpenCl => self.sub_group_size.unwrap_or(self.arch.warp_size()),
            Arch::Amd(_) if choices.next_back().is_some_and(|flag| flag == flags::WAVE_64) => 64,
            Arch::Amd(_) | Arch::Nvidia(_) => self.arch.warp_size(),
        }
    }

    /// `None` if the file cannot be read, or only once, as a pipe.
    fn contents(&self) -> Option<Vec<u8>> {
        self.text.clone().or_else(|| read_plain(&self.path))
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
    Rejected(Rejection),
    #[error("clang crashed ({status}), as it does on code that nests very deeply. {first_message}")]
    Crashed { status: std::process::ExitStatus, first_message: String },
    #[error("cannot link the device code: {0}")]
    Link(String),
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
    toolkit: OnceLock<Option<Toolkit>>,
    /// By the hash of a source, the dialect of its device code, unless that is the first. The host
    /// code must be read with the same headers.
    dialects: Mutex<HashMap<u64, (PyTorch, Dialect)>>,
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
        Ok(Self {
            clang,
            headers: OnceLock::new(),
            toolkit: OnceLock::new(),
            dialects: Mutex::default(),
        })
    }

    pub fn compile(&self, source: &Source, deadline: Instant) -> Result<Module, Error> {
        self.first_accepted(source, Side::Device, Product::Assembly, deadline, |text, run| {
            lower(text, run, false)
        })
    }

    /// Likewise, with the variables that only the host code uses, and with its assembly.
    pub fn compile_whole(
        &self,
        source: &Source,
        deadline: Instant,
    ) -> Result<(Module, String), Error> {
        self.first_accepted(
            source,
            Side::Device,
            Product::ProgramAssembly,
            deadline,
            |text, run| Ok((lower(text.clone(), run, true)?, text)),
        )
    }

    /// Writes the host code of a source to an object file, with the bytes of `device_code` in it.
    pub fn host_object(
        &self,
        source: &Source,
        device_code: Option<&Path>,
        output: &Path,
        flags: &[String],
        deadline: Instant,
    ) -> Result<(), Error> {
        self.host(source, Product::Object { device_code, output, flags }, deadline).map(drop)
    }

    /// What [`Self::compile`] lowers.
    pub fn device_assembly(&self, source: &Source, deadline: Instant) -> Result<String, Error> {
        self.first_accepted(source, Side::Device, Product::Assembly, deadline, |text, _| Ok(text))
    }

    /// The host code of a CUDA or HIP source, or of a file of C or C++ beside one, as unoptimised
    /// LLVM assembly.
    pub fn host_assembly(&self, source: &Source, deadline: Instant) -> Result<String, Error> {
        self.host(source, Product::Assembly, deadline)
    }

    fn host(&self, source: &Source, product: Product, deadline: Instant) -> Result<String, Error> {
        let side = Side::Host;
        let is_c = source.path.extension().is_some_and(|extension| extension == "c");
        if is_c || matches!(product, Product::Object { device_code: None, .. }) {
            let (clang, headers, libraries) =
                (&*self.clang, self.headers()?, &self.libraries(source)?);
            let pytorch = PyTorch::candidates(source, libraries, true).next().unwrap_or_default();
            let (overlay, dialect) = (Overlay::default(), Dialect::Cuda);
            let run = Compilation {
                clang,
                headers,
                libraries,
                source,
                overlay,
                dialect,
                pytorch,
                side,
                product,
                deadline,
            };
            // Only CUDA's way of compiling has PyTorch's headers precompiled.
            let plain = pytorch.precompiled().is_none().then(|| run.plain(is_c));
            // The build may compile it as CUDA, and our headers for the runtime's API need that.
            if let Some(result @ (Ok(_) | Err(Error::Timeout))) = plain {
                return result;
            }
        }
        self.first_accepted(source, side, product, deadline, |text, _| Ok(text))
    }

    /// Whether the text of a source, or of one of the user's headers that it may include, passes
    /// `test`. Starts no process.
    pub fn any_own_file(&self, source: &Source, test: impl Fn(&str) -> bool) -> bool {
        let files = self.libraries(source).map(|libraries| OwnFiles::of(source, &libraries).files);
        files.unwrap_or_default().iter().any(|(_, text)| test(&String::from_utf8_lossy(text)))
    }

    /// The toolkit that is installed on this machine, if any. Starts no process.
    pub fn installed_toolkit(&self) -> Option<&Toolkit> {
        self.toolkit.get_or_init(Toolkit::installed).as_ref()
    }

    /// Starts no process.
    pub fn libraries(&self, source: &Source) -> Result<Libraries, Error> {
        let toolkit = match (source.language(), &source.cuda_path) {
            (Language::OpenCl | Language::Hip, _) => None,
            (Language::Cuda, None) => {
                Toolkit::in_flags(&source.flags).or_else(|| self.installed_toolkit().cloned())
            }
            (Language::Cuda, Some(root)) => {
                Some(Toolkit::at(root).ok_or_else(|| Error::NoToolkit(root.clone()))?)
            }
        };
        Ok(Libraries::new(source, toolkit, self.headers()?.path("")))
    }

    /// For a CUDA source whose target nobody has named: one target, from `sm_70` on, for each text
    /// that the user's own code has after preprocessing. `sm_80` stands for those like it, and comes
    /// first. A target for which the source has an `#error` is left out, unless all are. A source
    /// that tests no target and uses `wgmma` or the like has the first target that can run it.
    ///
    /// For another language it is the source's own target. No process starts unless the source's
    /// files have a test that tells two targets apart.
    pub fn survey_targets(&self, source: &Source, deadline: Instant) -> Result<Survey, Error> {
        if source.language() != Language::Cuda {
            return Ok(Survey { distinct: vec![source.arch], is_uniform: false });
        }
        let files = OwnFiles::of(source, &self.libraries(source)?);
        let candidates = targets::candidates(&files);
        let mut is_uniform = !targets::has_library_that_tests(&files);
        if candidates.len() == 1 {
            return Ok(Survey { distinct: candidates, is_uniform });
        }
        let (mut seen, mut distinct) = (HashSet::new(), Vec::new());
        for &arch in &candidates {
            let code = match self.own_code(&Source { arch, ..source.clone() }, deadline) {
                Ok(code) => {
                    Ok(hash(Vec::from_iter(tokens::tokens(&code.text).iter().map(|t| t.text))))
                }
                Err(Error::Rejected(why)) if why.causes().any(|c| *c == Cause::Refused) => {
                    is_uniform = false;
                    continue;
                }
                // The compile for this target will report it.
                Err(Error::Rejected(why)) => Err(hash(Vec::from_iter(why.causes()))),
                Err(other) => return Err(other),
            };
            distinct.extend(seen.insert(code).then_some(arch));
        }
        let distinct = if distinct.is_empty() { candidates[..1].to_vec() } else { distinct };
        Ok(Survey { is_uniform: is_uniform && distinct.len() == 1, distinct })
    }

    /// Each `__global__` template that the user's own files define for this target. `module` is
    /// what the source compiled to. No process starts if each template in the text has an instance.
    pub fn kernel_templates(
        &self,
        source: &Source,
        module: &Module,
        deadline: Instant,
    ) -> Result<Vec<KernelTemplate>, Error> {
        if source.language() == Language::OpenCl {
            return Ok(Vec::new());
        }
        let files = OwnFiles::of(source, &self.libraries(source)?);
        match templates::all_instantiated(&files, module) {
            Some(all) => Ok(all),
            None => Ok(templates::defined_in(&self.own_code(source, deadline)?, module)),
        }
    }

    fn own_code(&self, source: &Source, deadline: Instant) -> Result<Excerpt, Error> {
        self.first_accepted(source, Side::Device, Product::Preprocessed, deadline, |text, run| {
            Ok(Excerpt::own_part(text.as_bytes(), run.libraries))
        })
    }

    fn headers(&self) -> Result<&Headers, Error> {
        if let Some(headers) = self.headers.get() {
            return Ok(headers);
        }
        let unpacked = Headers::unpack().map_err(Error::Headers)?;
        Ok(self.headers.get_or_init(|| unpacked))
    }

    /// Runs clang in the first dialect that fits, and hands its output to `finish`.
    fn first_accepted<T>(
        &self,
        source: &Source,
        side: Side,
        product: Product,
        deadline: Instant,
        finish: impl FnOnce(String, &Compilation) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (clang, headers, libraries) = (&*self.clang, self.headers()?, &self.libraries(source)?);
        let known = self.dialects.lock().ok().and_then(|all| all.get(&hash(source)).copied());
        let ways = PyTorch::candidates(source, libraries, product.must_run()).flat_map(|pytorch| {
            let dialects = Dialect::candidates(source, libraries);
            let fitting = move |it: &Dialect| pytorch == PyTorch::Unused || !it.is_for_gpuverify();
            dialects.filter(fitting).map(move |dialect| (pytorch, dialect))
        });
        let ways = ways.skip_while(|&way| known.is_some_and(|known| way != known));
        let (mut rejections, mut overlay) = (Vec::<Rejection>::new(), Overlay::default());
        for (pytorch, dialect) in ways {
            // Only a toolkit and PyTorch bring further headers.
            if rejections.last().is_some_and(Rejection::lacks_header)
                && (dialect != Dialect::CudaToolkit && pytorch == PyTorch::Unused)
            {
                continue;
            }
            let mut compilation = Compilation {
                clang,
                headers,
                libraries,
                source,
                overlay,
                dialect,
                pytorch,
                side,
                product,
                deadline,
            };
            match compilation.output() {
                Ok(text) => {
                    let is_news = side == Side::Device
                        && product != Product::Preprocessed
                        && !rejections.is_empty();
                    if let Some(mut all) = self.dialects.lock().ok().filter(|_| is_news) {
                        all.insert(hash(source), (pytorch, dialect));
                    }
                    return finish(text, &compilation);
                }
                Err(Error::Rejected(rejection)) => rejections.push(rejection),
                Err(other) => return Err(other),
            }
            overlay = compilation.overlay;
        }
        // The dialect that the source is written in has its headers, and objects least. Where
        // all lack a header, a toolkit's got furthest.
        let distance = |why: &Rejection| (why.lacks_header(), why.errors.len(), !why.had_toolkit);
        Err(Error::Rejected(rejections.into_iter().min_by_key(distance).unwrap_or_default()))
    }
}

/// On a thread of its own, so that a fault in it costs one result.
fn lower(
    assembly: String,
    compilation: &Compilation,
    keeps_variables: bool,
) -> Result<Module, Error> {
    let options = kp_lower::Options { keeps_variables, ..compilation.lowering() };
    let lowered = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(LOWERING_STACK_BYTES);
        thread.spawn_scoped(scope, || kp_lower::lower(&assembly, &options)).ok()?.join().ok()
    });
    let mut module = lowered.ok_or(Error::LoweringFailed)??;
    for (number, file) in module.files.iter().enumerate() {
        let Some(way_back) = compilation.overlay.way_back(file.as_ref()) else { continue };
        for place in module.locations.values_mut().filter(|place| place.file as usize == number) {
            place.column = way_back(place.line, place.column);
        }
    }
    let (passed, given) = (compilation.input_path(), &compilation.source.path);
    // Precompiling a header makes its path absolute.
    let has_preamble = compilation.has_preamble() && given.is_relative();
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
