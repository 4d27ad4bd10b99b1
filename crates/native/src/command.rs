//! A command line of nvcc or hipcc, and what it is to build.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kp_front::Source;
use kp_ir::{Arch, Language};
use kp_project::{Flags, Reader};

use crate::{Builder, Error, Part, has_device_code, has_extension, is_source};

const COMPILE_ONLY: [&str; 4] = ["-c", "--compile", "-dc", "--device-c"];
/// These ask for something other than an object file or a program.
const OTHER_PRODUCTS: &str = "-E --preprocess -M -MM -ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda -dlink \
                              --device-link -lib --lib -run --run -S --genco";
/// The next word is the value of one of these, however it looks.
const WITH_VALUES: &str = "-o --output-file -ccbin --compiler-bindir -include --pre-include -MF -MT -MQ -Xcompiler \
                           --compiler-options -Xptxas -I -isystem -D";
/// The runtime stands in for these, and for their static forms.
const VENDOR_LIBRARIES: &str = "cuda cudart cudadevrt culibos cublas cublasLt cufft curand cusparse cusolver nvrtc \
                                nvToolsExt amdhip64";
const LINKED_EXTENSIONS: [&str; 4] = ["o", "obj", "a", "so"];

pub struct Invocation {
    parts: Vec<Part>,
    /// Files and flags for the linker, in their order.
    linked: Vec<OsString>,
    output: Option<PathBuf>,
    only_compiles: bool,
}

fn is_among(word: &str, all: &str) -> bool {
    all.split_whitespace().any(|it| it == word)
}

impl Invocation {
    /// `language` is that of the compiler that the words are for.
    pub fn parse(words: &[String], language: Language) -> Result<Self, Error> {
        let mut flags = Flags::default();
        let reader = Reader {
            folder: Path::new(""),
            relocation: None,
            splits_lists: language == Language::Cuda,
            may_nest: true,
        };
        reader.read(words, &mut flags).map_err(Error::Usage)?;
        let archs = flags.archs.iter().copied().filter(|it| it.language() == language);
        let arch = archs.max().unwrap_or(Arch::default_for(language));
        let (mut parts, mut linked, mut rest) = (Vec::new(), Vec::<String>::new(), words.iter());
        while let Some(word) = rest.next() {
            let mut value = |flag: &str| match word.strip_prefix(flag)?.trim_start_matches('=') {
                "" => rest.next().cloned(),
                attached => Some(attached.to_owned()),
            };
            if is_among(word, OTHER_PRODUCTS) {
                return Err(Error::Usage(format!(
                    "`{word}` is not supported: only object files and programs are built"
                )));
            } else if is_among(word, WITH_VALUES) {
                rest.next();
            } else if word.starts_with("-lineinfo") || word.starts_with("-link") {
            } else if let Some(names) = value("-l") {
                let own = names
                    .split(',')
                    .filter(|name| !is_among(name.trim_end_matches("_static"), VENDOR_LIBRARIES));
                linked.extend(own.map(|name| format!("-l{name}")));
            } else if let Some(folder) = value("-L") {
                linked.push(format!("-L{folder}"));
            } else if let Some(options) =
                value("-Xlinker").or_else(|| value("--linker-options")).or_else(|| value("-Wl,"))
            {
                linked.push(format!("-Wl,{options}"));
            } else if is_among(word, "-shared --shared") {
                linked.push("-shared".to_owned());
            } else if word.starts_with('-') {
            } else if is_source(word.as_ref()) {
                // A program may be built in one folder, and run in another.
                let path = std::path::absolute(word)?;
                let is_named =
                    flags.language.is_some() || language == Language::Hip && !word.ends_with(".c");
                let has_device_code = is_named || has_device_code(&path);
                parts.push(Part {
                    source: Source {
                        arch,
                        flags: flags.kept.clone(),
                        ..Source::new(path, language)
                    },
                    has_device_code,
                });
            } else if has_extension(word.as_ref(), &LINKED_EXTENSIONS) || word.contains(".so.") {
                linked.push(word.clone());
            }
        }
        let only_compiles = words.iter().any(|word| COMPILE_ONLY.contains(&&**word));
        let linked = linked.into_iter().map(OsString::from).collect();
        Ok(Self { parts, linked, output: flags.output.map(PathBuf::from), only_compiles })
    }

    /// `launcher` is kernelproof's executable.
    pub fn carry_out(&self, builder: &Builder, launcher: &Path) -> Result<(), Error> {
        let is_input = |path: &Path| {
            let same = |part: &Part| {
                part.source
                    .path
                    .canonicalize()
                    .is_ok_and(|it| path.canonicalize().is_ok_and(|other| it == other))
            };
            self.parts.iter().any(same)
        };
        match (&self.parts[..], &self.output) {
            ([], _) if self.only_compiles || self.linked.is_empty() => {
                Err(Error::Usage("no input files".to_owned()))
            }
            (_, Some(output)) if is_input(output) => {
                Err(Error::Usage(format!("the output {} is also an input", output.display())))
            }
            ([_, _, ..], Some(_)) if self.only_compiles => {
                Err(Error::Usage("`-o` with `-c` needs a single source".to_owned()))
            }
            (parts, output) if self.only_compiles => parts.iter().try_for_each(|part| {
                let own =
                    Path::new(part.source.path.file_name().unwrap_or_default()).with_extension("o");
                builder.compile(part, output.as_ref().unwrap_or(&own))
            }),
            (parts, output) => {
                let launcher =
                    Some(launcher).filter(|_| !self.linked.iter().any(|it| it == "-shared"));
                builder.program(
                    parts,
                    &self.linked,
                    output.as_deref().unwrap_or("a.out".as_ref()),
                    launcher,
                )
            }
        }
    }
}
