//! One run of clang on a source, and the precompiled prelude that it needs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use kp_child::Output;
use kp_ir::Language;
use tempfile::NamedTempFile;

use crate::diagnostics::Rejection;
use crate::dialect::{Dialect, FOR_LOWERING, requested_version};
use crate::flags::{FOLDER_FLAGS, MACRO_FLAGS, forced_includes, prelude_macros, without};
use crate::headers::Headers;
use crate::libraries::INSTALLED_FOLDERS;
use crate::macros::{Side, predefined};
use crate::overlay::Overlay;
use crate::own_files::OwnFiles;
use crate::preamble::Preamble;
use crate::precompiled::{Recipe, hash, stamp};
use crate::pytorch::{self, PyTorch};
use crate::{Error, Libraries, Source, Toolkit};

const REMAP: [&str; 3] = ["-Xclang", "-remap-file", "-Xclang"];
const LOAD_PRECOMPILED: [&str; 5] =
    ["-Xclang", "-fno-validate-pch", "-Xclang", "-include-pch", "-Xclang"];
/// These override the dialect's. For a toolkit as old as this, a launch is a series of plain calls.
const HOST_FLAGS: &str = "--cuda-host-only -O0 -Xclang -debug-info-kind=line-tables-only \
    -fno-discard-value-names -fno-stack-protector -Xclang -target-sdk-version=8.0 \
    -Xclang -mno-constructor-aliases";
/// Likewise for code that is to run. Each call keeps a frame and a line of its own.
const NATIVE_FLAGS: &str = "-D__KP_NATIVE -O1 -fwrapv -fPIC -gline-tables-only -fdebug-compilation-dir=. \
    -fno-optimize-sibling-calls -mllvm -enable-tail-merge=0 -mllvm -simplifycfg-sink-common=0 \
    -fno-strict-aliasing -fno-strict-return -Wno-everything -fno-color-diagnostics";
const NATIVE_CUDA: &str = "--cuda-host-only -fthreadsafe-statics -Xclang -target-sdk-version=8.0";
/// For a file of C. Older programs lean on what today's C forbids.
const C_FLAGS: &str = "-O0 -gline-tables-only -fdebug-compilation-dir=. \
    -fno-discard-value-names -fno-stack-protector -Wno-everything -fno-color-diagnostics";
/// How the headers start that take seconds to parse.
const LARGE_LIBRARIES: [&str; 3] = ["cub/", "thrust/", "<cuda/"];
const BARE_BARRIERS: [&str; 2] = ["amdgcn_s_barrier", "amdgcn_wave_barrier"];
const FENCES: [&str; 4] = ["__threadfence", "amdgcn_fence", "thread_fence", "__ATOMIC_"];
/// Clang stops after 20 errors, and one error can hide another.
const MAX_REPAIRS: usize = 32;
const MAX_READ_BYTES: u64 = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product<'p> {
    /// Unoptimised LLVM assembly.
    Assembly,
    /// Likewise, of the device code of a program that is to run.
    ProgramAssembly,
    Preprocessed,
    /// Host code that can run, written to `output`. It holds the bytes of `device_code`.
    Object {
        device_code: Option<&'p Path>,
        output: &'p Path,
        /// For clang, such as those that ask for a list of dependencies.
        flags: &'p [String],
    },
}

impl Product<'_> {
    pub fn must_run(self) -> bool {
        matches!(self, Self::ProgramAssembly | Self::Object { .. })
    }
}

pub struct Compilation<'c> {
    pub clang: &'c Path,
    pub headers: &'c Headers,
    pub libraries: &'c Libraries,
    pub source: &'c Source,
    /// What has been respelled so far.
    pub overlay: Overlay,
    pub dialect: Dialect,
    pub pytorch: PyTorch,
    pub side: Side,
    pub product: Product<'c>,
    pub deadline: Instant,
}

impl Compilation<'_> {
    /// Runs clang, and again for as long as respelling answers some of its errors.
    pub fn output(&mut self) -> Result<String, Error> {
        let (source, path) = (self.source, self.input_path());
        let read = |file: &Path| if file == path { source.contents() } else { read_plain(file) };
        for _ in 0..MAX_REPAIRS {
            match self.attempt() {
                Err(Error::Rejected(why))
                    if source.language() != Language::OpenCl && self.overlay.repair(&why, read) => {
                }
                result => return result,
            }
        }
        self.attempt()
    }

    /// Compiles a file of C or C++ with none of our headers but those for MPI and OpenMP.
    pub fn plain(&self, is_c: bool) -> Result<String, Error> {
        let mut command = Command::new(self.clang);
        let flags = without(&self.source.flags, &[]);
        command.args(if is_c { ["-xc", "-std=gnu17"] } else { ["-xc++", "-std=gnu++17"] });
        self.pytorch.add_flags(&mut command, self.source, self.headers);
        command
            .args(C_FLAGS.split_whitespace())
            .args(NATIVE_FLAGS.split_whitespace().filter(|_| self.is_native()))
            .args(self.is_native().then_some("-fcommon"))
            .args(flags.into_iter().filter(|it| !is_c || !it.starts_with("-std=")));
        command.arg("-idirafter").arg(self.headers.path("fallback"));
        self.compile(command, None)
    }

    fn attempt(&self) -> Result<String, Error> {
        let mut command = self.command();
        let text = self.overlay.text(&self.input_path()).or(self.source.text.as_ref());
        // It only saves time, so a cache with no room for it costs no result.
        let is_precompiled = self.dialect.is_precompiled()
            && self.product != Product::Preprocessed
            && self.overlay.operators.is_empty();
        let precompiled = is_precompiled.then(|| self.precompiled_prelude().ok());
        if let Some(prelude) = precompiled.flatten() {
            // Messages about a source that does not compile come from the source as it stands.
            match self.after_preamble(&prelude, text) {
                Some(result @ (Ok(_) | Err(Error::Timeout))) => return result,
                Some(Err(_)) | None => command.args(LOAD_PRECOMPILED).arg(prelude),
            };
        } else {
            command.arg("-include").arg(self.headers.path(self.dialect.prelude()));
        }
        command.args(pytorch::further_operators(&self.overlay.operators));
        command.args(self.dialect.macros()).args(without(&self.source.flags, &[]));
        let _kept = self.remap_headers(&mut command).map_err(Error::Headers)?;
        self.compile(command, text)
    }

    /// Has clang read each respelled header from a temporary file. Returns what must stay open.
    fn remap_headers(&self, command: &mut Command) -> io::Result<Vec<(File, NamedTempFile)>> {
        let remap = |(path, text): (&PathBuf, &Vec<u8>)| {
            let (header, mut copy) = (File::open(path)?, NamedTempFile::new()?);
            copy.write_all(text)?;
            command.args(REMAP).arg(remapping(path, &header, copy.path()));
            Ok((header, copy))
        };
        self.overlay.headers(&self.input_path()).map(remap).collect()
    }

    /// Large libraries take far longer to parse than a source does, so the headers that such a
    /// source opens with are precompiled too.
    pub fn has_preamble(&self) -> bool {
        let is_large = || OwnFiles::of(self.source, self.libraries).mention(&LARGE_LIBRARIES);
        // Clang does not list what `-include` reads.
        forced_includes(&self.source.flags).next().is_none()
            && self.overlay.headers(&self.input_path()).next().is_none()
            && (self.toolkit().is_some() || self.dialect == Dialect::Cuda && is_large())
    }

    /// `None` if there is no preamble.
    fn after_preamble(
        &self,
        prelude: &Path,
        text: Option<&Vec<u8>>,
    ) -> Option<Result<String, Error>> {
        let Source { path, flags, .. } = Some(self.source).filter(|_| self.has_preamble())?;
        let text = text.cloned().or_else(|| read_plain(path))?;
        let Preamble { directives, rest } =
            Preamble::of(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text), path.parent()?)?;
        let mut command = self.command();
        command.args(LOAD_PRECOMPILED).arg(prelude).args(without(flags, &[]));
        let key = hash((stamp(prelude), std::env::current_dir().ok()?));
        let recipe = Recipe { command, text: &directives, key, home: &self.headers.path("") };
        Some(recipe.make(|command| self.run(command, &[])).and_then(|preamble| {
            // The preamble has the macros, which flags or its own lines may have changed.
            let mut command = self.command_without_macros();
            command.args(LOAD_PRECOMPILED).arg(preamble).args(without(flags, &MACRO_FLAGS));
            self.compile(command, Some(&rest))
        }))
    }

    /// Compiles `text` as if it were the source, or else the source's file.
    fn compile(&self, mut command: Command, text: Option<&Vec<u8>>) -> Result<String, Error> {
        match self.product {
            Product::Assembly | Product::ProgramAssembly => {
                command.args(["-S", "-emit-llvm", "-o", "-"])
            }
            Product::Preprocessed => command.arg("-E"),
            Product::Object { device_code, output, flags } => {
                if let Some(file) = device_code {
                    command.args(["-Xclang", "-fcuda-include-gpubinary", "-Xclang"]).arg(file);
                }
                let names_threads =
                    OwnFiles::of(self.source, self.libraries).mention(&[" num_threads("]);
                command.args(names_threads.then_some("-D__KP_NAMES_THREADS"));
                command.args(flags).args(["-c", "-o"]).arg(output)
            }
        };
        let path = self.input_path();
        let file = text.filter(|_| path.is_file()).and_then(|_| File::open(&path).ok());
        let input = match (text, &file) {
            // Only its own path lets a source, and none of its headers, include from its folder.
            (Some(text), Some(file)) => {
                command.args(REMAP).arg(remapping(&path, file, "/dev/stdin".as_ref()));
                command.arg(&path);
                text.clone()
            }
            // What is not a file has no headers beside it.
            (Some(text), None) => {
                command.arg("/dev/stdin");
                let name: String =
                    path.as_os_str().as_bytes().iter().map(|b| format!("\\{b:03o}")).collect();
                let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
                [format!("#line 1 \"{name}\"\n").as_bytes(), text].concat()
            }
            (None, _) => {
                command.arg(&path);
                Vec::new()
            }
        };
        let assembly =
            String::from_utf8_lossy(&self.run(&mut command, &input)?.stdout).into_owned();
        if matches!(self.product, Product::Assembly | Product::ProgramAssembly)
            && major_version(&assembly).is_some_and(|major| major < 19)
        {
            return Err(Error::OldClang(self.clang.display().to_string()));
        }
        Ok(assembly)
    }

    /// The source's path, spelled so that clang cannot take it for a flag or a file of flags.
    pub fn input_path(&self) -> PathBuf {
        let path = &self.source.path;
        let looks_like_flag = matches!(path.as_os_str().as_bytes(), [b'-' | b'@', ..]);
        if looks_like_flag { Path::new(".").join(path) } else { path.clone() }
    }

    pub fn lowering(&self) -> kp_lower::Options {
        let library_folders =
            self.libraries.folders().iter().chain(self.pytorch.folders(self.source));
        let version = requested_version(self.source);
        let (path, text) = (self.input_path(), self.source.text.clone());
        let overlay = self.overlay.clone();
        kp_lower::Options {
            target: kp_ir::Target {
                arch: self.source.arch,
                pointer_bits: self.source.pointer_bits,
                warp_size: self.source.warp_size(),
                allows_partial_groups: version
                    .is_some_and(|name| !name.starts_with("cl1") && name != "cl")
                    && !self.source.flags.iter().any(|flag| flag == "-cl-uniform-work-group-size"),
            },
            library_folders: library_folders.map(|folder| folder.display().to_string()).collect(),
            source_text: Arc::new(move |name| {
                let given = text.as_ref().filter(|_| path == Path::new(name));
                overlay.text(name.as_ref()).or(given).cloned().or_else(|| read_plain(name.as_ref()))
            }),
            deadline: self.deadline,
            keeps_variables: false,
        }
    }

    fn is_native(&self) -> bool {
        matches!(self.product, Product::Object { .. })
    }

    fn toolkit(&self) -> Option<&Toolkit> {
        self.libraries.toolkit.as_ref().filter(|_| self.dialect == Dialect::CudaToolkit)
    }

    /// Whether a HIP source may pair one of AMD's bare barriers with fences; see `amdgcn.h`.
    fn has_own_fences(&self) -> bool {
        self.source.language() == Language::Hip && {
            let files = OwnFiles::of(self.source, self.libraries);
            files.incomplete || files.mention(&BARE_BARRIERS) && files.mention(&FENCES)
        }
    }

    fn command(&self) -> Command {
        let mut command = self.command_without_macros();
        command.args(predefined(self.source, self.side));
        command.args(self.has_own_fences().then_some("-D__KP_HAS_OWN_FENCES"));
        command
    }

    fn command_without_macros(&self) -> Command {
        let mut command = Command::new(self.clang);
        command.args(FOR_LOWERING.split_whitespace().filter(|_| !self.is_native()));
        command.args(self.dialect.flags(self.source.pointer_bits));
        if self.is_native() {
            command.args(NATIVE_FLAGS.split_whitespace()).args(NATIVE_CUDA.split_whitespace());
        } else if self.side == Side::Host {
            command.args(HOST_FLAGS.split_whitespace());
            // Exceptions double the code, and matter only to a source that catches them.
            let catches = OwnFiles::of(self.source, self.libraries).mention(&["catch"]);
            command.args((!catches).then_some("-fignore-exceptions"));
        }
        self.pytorch.add_flags(&mut command, self.source, self.headers);
        command.arg("-isystem").arg(self.headers.path("override"));
        // Naming a folder that clang searches anyway would put it before the C++ library.
        let is_searched =
            |folder: &&PathBuf| INSTALLED_FOLDERS.map(Path::new).contains(&&***folder);
        for folder in self.toolkit().iter().flat_map(|kit| &kit.folders).filter(|f| !is_searched(f))
        {
            command.arg("-isystem").arg(folder);
        }
        let order = if self.toolkit().is_some() { "-idirafter" } else { "-isystem" };
        command.arg(order).arg(self.headers.path("vendor"));
        command.arg("-idirafter").arg(self.headers.path("fallback"));
        command
    }

    fn precompiled_prelude(&self) -> Result<PathBuf, Error> {
        let mut command = self.command();
        let flags = &self.source.flags;
        if let PyTorch::Installed(Some(_)) = self.pytorch {
            command.args(without(flags, &[pytorch::NAME_FLAG, "-include", "-imacros"]));
        } else {
            command.args(without(flags, &[MACRO_FLAGS, FOLDER_FLAGS].concat()));
            command.args(prelude_macros(flags));
        }
        command.arg("-iquote").arg(self.headers.path(""));
        let mut text = format!("#include \"{}\"\n", self.dialect.prelude());
        text.extend(self.pytorch.precompiled().map(|name| format!("#include <{name}>\n")));
        let recipe =
            Recipe { command, text: text.as_bytes(), key: 0, home: &self.headers.path("") };
        recipe.make(|command| self.run(command, &[]))
    }

    fn run(&self, command: &mut Command, input: &[u8]) -> Result<Output, Error> {
        let output = kp_child::run(command, input, self.deadline)?;
        let messages = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        match output.status.code() {
            Some(0) => Ok(output),
            Some(1) if messages.contains("error: ") => {
                Err(Error::Rejected(Rejection::read(messages, self.toolkit().is_some())))
            }
            _ => {
                let first_message = messages.lines().next().unwrap_or_default().to_owned();
                Err(Error::Crashed { status: output.status, first_message })
            }
        }
    }
}

/// The value of `-remap-file` that gives a file the contents of another. A semicolon
/// ends the first path in it, so a file that has one is named by its descriptor.
fn remapping(path: &Path, file: &File, contents: &Path) -> OsString {
    let mut value: OsString = match path.as_os_str().as_bytes().contains(&b';') {
        true => format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(),
        false => path.into(),
    };
    value.push(";");
    value.push(contents);
    value
}

/// The contents of a file that can be read twice, and is of modest size.
pub fn read_plain(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|data| data.is_file() && data.len() < MAX_READ_BYTES)?;
    fs::read(path).ok()
}

fn major_version(assembly: &str) -> Option<u32> {
    let (_, version) = assembly.rsplit_once("clang version ")?;
    version.split('.').next()?.parse().ok()
}
