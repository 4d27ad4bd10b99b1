//! The files that describe launches, each read into [`Case`]s.

pub mod clsmith;
pub mod launches;
pub mod piglit;
mod sim;

use std::path::{Path, PathBuf};

use kp_ir::Language;

use kp_files::{MAX_LAUNCH_FILE_BYTES, MAX_TEXT_BYTES, read_text};
use kp_launch::{Error, Launch};

const LANGUAGES: [(&str, Language); 6] = [
    ("cl", Language::OpenCl),
    ("ocl", Language::OpenCl),
    ("clcpp", Language::OpenCl),
    ("cu", Language::Cuda),
    ("cuh", Language::Cuda),
    ("hip", Language::Hip),
];

/// A source file, and what its launch file says about compiling it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    pub path: PathBuf,
    /// Compiled in place of the file's contents.
    pub text: Option<Vec<u8>>,
    pub language: Language,
    pub flags: Vec<String>,
    /// The target that it was built for.
    pub arch: Option<kp_ir::Arch>,
}

impl Program {
    fn opencl(path: PathBuf, flags: Vec<String>) -> Self {
        Self { path, text: None, language: Language::OpenCl, flags, arch: None }
    }
}

/// One launch of one program.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// What to call the result, if not by its kernel.
    pub name: Option<String>,
    pub program: Program,
    pub launch: Launch,
    /// OpenCL extensions without which the case does not apply.
    pub extensions: Vec<String>,
    /// How often the program made this launch.
    pub count: u64,
}

impl Case {
    pub fn new(program: Program, launch: Launch) -> Self {
        Self { name: None, program, launch, extensions: Vec::new(), count: 1 }
    }
}

/// An entry of a file that gives no launch to check. The file's other entries still do.
#[derive(Clone, Debug, PartialEq)]
pub enum Unusable {
    Skipped {
        name: String,
        reason: String,
    },
    Faulty {
        name: String,
        reason: String,
    },
    /// The driver returned this error, so many times.
    Refused {
        name: String,
        error: i64,
        count: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A kernel file that says nothing of its launch.
    Source,
    Sim,
    Piglit,
    Clsmith,
    /// `launches.json`, ours or GPUVerify's.
    Launches,
}

pub struct Contents {
    pub format: Format,
    pub entries: Vec<Result<Case, Unusable>>,
}

/// The language that the name of a source file stands for.
pub fn language_of(path: &Path) -> Option<Language> {
    let extension = path.extension()?;
    LANGUAGES.iter().find(|row| extension.eq_ignore_ascii_case(row.0)).map(|row| row.1)
}

/// Reads a file of any format. With `language`, a source file may have any name.
pub fn read(path: &Path, language: Option<Language>) -> Result<Contents, Error> {
    let limit = if extension(path) == "json" { MAX_LAUNCH_FILE_BYTES } else { MAX_TEXT_BYTES };
    let contents = parse(path, &read_text(path, limit)?, language)?;
    if contents.format == Format::Source && !path.is_file() {
        let why = "a source is read more than once, so it must be a regular file, not a pipe";
        return Err(Error::Format(why.to_owned()));
    }
    Ok(contents)
}

/// Whether a source file gives its own launch, in a comment.
pub fn holds_launch(path: &Path) -> bool {
    let holds = |text: String| piglit::comment(&text).is_some() || clsmith::has_header(&text);
    path.is_file() && read_text(path, MAX_TEXT_BYTES).is_ok_and(holds)
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Like [`read`], for a file that holds `text`.
pub fn parse(path: &Path, text: &str, language: Option<Language>) -> Result<Contents, Error> {
    let (format, entries) = match (&*extension(path), language.or(language_of(path))) {
        ("json", _) => (Format::Launches, launches::parse(path, text)?),
        ("sim", _) => (Format::Sim, vec![Ok(sim::parse(path, text)?)]),
        ("program_test", _) => {
            (Format::Piglit, piglit::parse(path, text, 0..text.len(), Language::OpenCl)?)
        }
        (_, Some(Language::OpenCl)) if clsmith::has_header(text) => {
            (Format::Clsmith, vec![Ok(clsmith::parse(path, text)?)])
        }
        (_, Some(language)) => match piglit::comment(text) {
            Some(block) => (Format::Piglit, piglit::parse(path, text, block, language)?),
            None => {
                let program = Program { language, ..Program::opencl(path.to_owned(), Vec::new()) };
                (Format::Source, vec![Ok(Case::new(program, Launch::default()))])
            }
        },
        (_, None) => {
            return Err(Error::Format(
                "the name does not end in .cl, .cu, .hip, .sim, .program_test or .json; \
                 for a source file, give --language"
                    .to_owned(),
            ));
        }
    };
    Ok(Contents { format, entries })
}

/// The folders that `-I` names among clang's flags.
pub fn include_folders(flags: &[String]) -> Vec<PathBuf> {
    let mut words = flags.iter();
    let next = || match words.find_map(|flag| flag.strip_prefix("-I"))? {
        "" => words.next().map(PathBuf::from),
        folder => Some(folder.into()),
    };
    std::iter::from_fn(next).collect()
}

/// Splits OpenCL build options into words, with `-D`, `-U` and `-I` joined to their values.
pub fn split_options(options: &str) -> Vec<String> {
    let plain = || options.split_whitespace().map(str::to_owned).collect();
    let mut words = shlex::split(options).unwrap_or_else(plain).into_iter();
    let mut joined = Vec::new();
    while let Some(word) = words.next() {
        let value = matches!(&*word, "-D" | "-U" | "-I").then(|| words.next()).flatten();
        joined.push(word + &value.unwrap_or_default());
    }
    joined
}

#[cfg(test)]
mod tests;
