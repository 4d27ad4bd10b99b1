//! A command line of nvcc or hipcc, and what it is to build.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kp_front::Source;
use kp_ir::{Arch, Language};
use kp_project::{Flags, Reader};

use crate::{
    Builder, CMAKE_PROBE, Error, Part, has_device_code, has_extension, is_source, toolkit,
};

/// The first of these goals that a word asks for counts.
const GOALS: [(&str, Goal); 5] = [
    ("--version -V", Goal::Version),
    ("--print-toolkit", Goal::Toolkit),
    (CMAKE_PROBE, Goal::Nothing),
    ("-dlink --device-link", Goal::DeviceLink),
    ("-c --compile -dc --device-c", Goal::Objects),
];
/// These ask for something other than an object file or a program.
const OTHER_PRODUCTS: &str = "-E --preprocess -M -MM -ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda \
                              -lib --lib -run --run -S --genco";
/// The next word is the value of one of these, however it looks.
const WITH_VALUES: &str = "-o --output-file -ccbin --compiler-bindir -include --pre-include -Xcompiler \
                           --compiler-options -Xptxas -Xnvlink -I -isystem -D --keep-dir -keep-dir";
/// The runtime stands in for these, and for their static forms.
pub const VENDOR_LIBRARIES: &str = "cuda cudart cudadevrt culibos cublas cublasLt cufft curand cusparse cusolver nvrtc \
                                nvToolsExt amdhip64 c10_cuda torch_cuda";
const LINKED_EXTENSIONS: [&str; 4] = ["o", "obj", "a", "so"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Version,
    Toolkit,
    Nothing,
    DeviceLink,
    Objects,
    Program,
}

pub struct Invocation {
    goal: Goal,
    language: Language,
    is_verbose: bool,
    parts: Vec<Part>,
    /// Files and flags for the linker, in their order.
    linked: Vec<OsString>,
    output: Option<PathBuf>,
}

fn is_among(word: &str, all: &str) -> bool {
    all.split_whitespace().any(|it| it == word)
}

/// A long command has some of its words in files.
fn with_files_read(words: &[String]) -> Result<Vec<String>, Error> {
    let (mut all, mut rest) = (Vec::new(), words.iter());
    while let Some(word) = rest.next() {
        let named = is_among(word, "--options-file -optf").then(|| rest.next()).flatten();
        match named.map(String::as_str).or(word.strip_prefix('@')) {
            Some(file) => {
                let text = kp_files::read_text(file.as_ref(), kp_files::MAX_TEXT_BYTES);
                all.extend(
                    text.map_err(|it| it.to_string())
                        .and_then(|it| kp_project::words(&it))
                        .map_err(Error::Usage)?,
                );
            }
            None => all.push(word.clone()),
        }
    }
    Ok(all)
}

/// Old Makefiles name GPUs that no toolkit builds for any more. Their code is checked as for the oldest that one does.
fn with_living_targets(word: String) -> String {
    let retired = (10..50)
        .flat_map(|number| ["sm", "compute"].map(|kind| (format!("{kind}_{number}"), kind)));
    let replace = |part: &str| {
        let name = part.trim_end_matches(['=', ',']);
        retired
            .clone()
            .find(|it| it.0 == name)
            .map_or(part.to_owned(), |(old, kind)| part.replace(&old, &format!("{kind}_50")))
    };
    match word.starts_with("-D") || !word.contains('_') {
        true => word,
        false => word.split_inclusive(['=', ',']).map(replace).collect(),
    }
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
        let words = &Vec::from_iter(with_files_read(words)?.into_iter().map(with_living_targets));
        reader.read(words, &mut flags).map_err(Error::Usage)?;
        let archs = flags.archs.iter().copied().filter(|it| it.language() == language);
        let arch = archs.max().unwrap_or(Arch::default_for(language));
        let (mut paths, mut linked, mut rest) = (Vec::new(), Vec::<String>::new(), words.iter());
        let mut host_flags = Vec::new();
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
            } else if is_among(word, "-MD -MMD -MP -MF -MT -MQ") {
                host_flags.push(word.clone());
                host_flags
                    .extend(is_among(word, "-MF -MT -MQ").then(|| rest.next().cloned()).flatten());
            } else if let Some(kind) =
                value("--default-stream").or_else(|| value("-default-stream"))
            {
                flags
                    .kept
                    .extend((kind == "per-thread").then(|| kp_runtime::PER_THREAD_FLAG.to_owned()));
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
                paths.push(std::path::absolute(word)?);
            } else if has_extension(word.as_ref(), &LINKED_EXTENSIONS) || word.contains(".so.") {
                linked.push(word.clone());
            }
        }
        let has = |all: &str| words.iter().any(|word| is_among(word, all));
        let goal = GOALS.iter().find(|it| has(it.0)).map_or(Goal::Program, |it| it.1);
        let part = |path: PathBuf| Part {
            has_device_code: flags.language.is_some()
                || has_device_code(&path)
                || language == Language::Hip && !has_extension(&path, &["c"]),
            source: Source { arch, flags: flags.kept.clone(), ..Source::new(path, language) },
            is_relocatable: flags.kept.iter().any(|it| it == "-D__CUDACC_RDC__"),
            host_flags: host_flags.clone(),
        };
        let (parts, linked) = (
            paths.into_iter().map(part).collect(),
            linked.into_iter().map(OsString::from).collect(),
        );
        let (output, is_verbose) = (flags.output.map(PathBuf::from), has("-v --verbose"));
        Ok(Self { goal, language, is_verbose, parts, linked, output })
    }

    /// What the compiler prints on standard error before it starts.
    pub fn preamble(&self, builder: &Builder) -> Result<Option<String>, Error> {
        (self.is_verbose && self.language == Language::Cuda).then(|| builder.settings()).transpose()
    }

    /// Gives what the compiler prints on standard output.
    pub fn carry_out(&self, builder: &Builder) -> Result<String, Error> {
        let refuse = |why: &str| Err(Error::Usage(why.to_owned()));
        let inputs =
            self.parts.iter().map(|it| &*it.source.path).chain(self.linked.iter().map(Path::new));
        let output = self.output.as_deref();
        if let Some(output) = output.and_then(|it| it.canonicalize().ok())
            && inputs.filter_map(|it| it.canonicalize().ok()).any(|it| it == output)
        {
            return refuse(&format!("the output {} is also an input", output.display()));
        }
        match (self.goal, &self.parts[..], output) {
            (Goal::Version, ..) => return Ok(toolkit::version(self.language)),
            (Goal::Toolkit, ..) => return Ok(format!("{}\n", builder.toolkit()?.display())),
            (Goal::Nothing, ..) => {}
            (goal, [], _) if goal == Goal::Objects || self.linked.is_empty() => {
                return refuse("no input files");
            }
            (Goal::Objects, [_, _, ..], Some(_)) => {
                return refuse("`-o` with `-c` needs a single source");
            }
            (Goal::Objects, parts, _) => {
                for part in parts {
                    let own = Path::new(part.source.path.file_name().unwrap_or_default())
                        .with_extension("o");
                    builder.object(part, output.unwrap_or(&own))?;
                }
            }
            (Goal::DeviceLink, [], _) => {
                builder.device_link(&self.linked, output.unwrap_or("a_dlink.o".as_ref()))?
            }
            (Goal::DeviceLink, ..) => {
                return refuse("`-dlink` takes object files; compile the sources with `-dc` first");
            }
            (Goal::Program, parts, _) => {
                builder.program(parts, &self.linked, output.unwrap_or("a.out".as_ref()))?
            }
        }
        Ok(String::new())
    }
}
