//! `compile_commands.json`: the command lines with which a build compiles each file.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kp_files::{MAX_LAUNCH_FILE_BYTES, identity, read_text};
use kp_formats::language_of;
use kp_ir::Language;
use path_clean::PathClean;
use serde::Deserialize;

use crate::Error;
use crate::flags::{Flags, Reader, words};
use crate::relocation::Relocation;

pub const COMMANDS_NAME: &str = "compile_commands.json";
/// How many entries are looked at, to tell whether a database is of a tree at another path.
const SAMPLE: usize = 64;
/// These turn the macros that nvcc predefines into clang's.
const CLANG_FOR_CUDA: [&str; 5] = [
    "-U__NVCC__",
    "-U__NVCC_DIAG_PRAGMA_SUPPORT__",
    "-U__CUDA_ARCH_LIST__",
    "-D__CUDA__",
    "-D__NVPTX__",
];

#[derive(Clone, Copy, PartialEq)]
enum Compiler {
    Nvcc,
    Hipcc,
    Clang,
}

impl Compiler {
    /// A version may follow the name, as in `clang++-19`.
    fn named(program: &str) -> Option<Self> {
        match Path::new(program).file_stem()?.to_str()?.split(['-', '+']).next()? {
            "nvcc" => Some(Self::Nvcc),
            "hipcc" => Some(Self::Hipcc),
            "clang" => Some(Self::Clang),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

pub struct Commands {
    path: PathBuf,
    /// The folder that the database is in.
    home: PathBuf,
    entries: Vec<Entry>,
    /// The entries, by the last part of their files' paths.
    by_name: HashMap<OsString, Vec<usize>>,
}

impl Commands {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path, MAX_LAUNCH_FILE_BYTES)?;
        let mut entries: Vec<Entry> = serde_json::from_str(&text).map_err(|error| {
            Error::Invalid { place: path.display().to_string(), cause: error.to_string() }
        })?;
        let (home, mut by_name) = (identity(path).with_file_name(""), HashMap::<_, Vec<_>>::new());
        for (index, entry) in entries.iter_mut().enumerate() {
            entry.directory = home.join(&entry.directory);
            entry.file = identity(&entry.directory.join(&entry.file)).clean();
            by_name
                .entry(entry.file.file_name().unwrap_or_default().into())
                .or_default()
                .push(index);
        }
        Ok(Self { path: path.to_owned(), home, entries, by_name })
    }

    /// The distinct ways in which the build compiles the file. Commands that differ only in their
    /// targets count as one.
    pub fn flags(&self, file: &Path) -> Result<Vec<Flags>, Error> {
        let file = identity(file);
        let namesakes = self.by_name.get(file.file_name().unwrap_or_default());
        let namesakes = namesakes.into_iter().flatten().map(|&index| &self.entries[index]);
        let is_listed = namesakes.clone().any(|entry| entry.file == file);
        let moves = namesakes.clone().filter(|_| !is_listed).filter_map(|it| self.moved(it, &file));
        // The one with the most of its path in common.
        let relocation = moves.min_by_key(|relocation| relocation.new.components().count());
        let place = |path: &Path| relocation.as_ref().map_or(path.to_owned(), |it| it.apply(path));
        let mut distinct: Vec<Flags> = Vec::new();
        for entry in namesakes.filter(|entry| place(&entry.file) == file) {
            let flags = entry.flags(relocation.as_ref()).map_err(|cause| Error::Invalid {
                place: format!(
                    "{}, in the command for {}",
                    self.path.display(),
                    entry.file.display()
                ),
                cause,
            })?;
            match distinct.iter_mut().find(|earlier| earlier.means_the_same_as(&flags)) {
                Some(earlier) => flags.archs.into_iter().for_each(|arch| earlier.add_arch(arch)),
                None => distinct.push(flags),
            }
        }
        Ok(distinct)
    }

    /// The move that makes `entry` that of `file`, unless it is of another file of the same name.
    fn moved(&self, entry: &Entry, file: &Path) -> Option<Relocation> {
        let relocation = Relocation::between(&entry.file, file)?;
        let was_made_here = entry.directory.clean().starts_with(&self.home);
        let came_along = self.home.starts_with(&relocation.new);
        // A database from outside the tree must fit most of it.
        let fits = || {
            let sample = self.entries.iter().step_by(self.entries.len().div_ceil(SAMPLE));
            let is_found = |other: &&Entry| {
                other.file.starts_with(&relocation.old) && relocation.apply(&other.file).exists()
            };
            !entry.file.exists() && 2 * sample.clone().filter(is_found).count() > sample.count()
        };
        let is_sibling = was_made_here && entry.file.exists();
        (!is_sibling && (came_along || fits())).then_some(relocation)
    }
}

impl Entry {
    fn flags(&self, relocation: Option<&Relocation>) -> Result<Flags, String> {
        let words = match (&self.arguments, &self.command) {
            (Some(arguments), _) => arguments.clone(),
            (None, Some(command)) => words(command)?,
            (None, None) => return Err("there is neither `arguments` nor `command`".to_owned()),
        };
        // A launcher such as ccache may stand before the compiler.
        let compiler = words.iter().take(2).find_map(|word| Compiler::named(word));
        let language = (compiler == Some(Compiler::Hipcc)).then_some(Language::Hip);
        let mut flags = Flags::default();
        flags.language = language;
        let (folder, splits_lists) = (&*self.directory, compiler == Some(Compiler::Nvcc));
        Reader { folder, relocation, splits_lists, may_nest: true }.read(&words, &mut flags)?;
        let is_cuda = flags.language.or(language_of(&self.file)) == Some(Language::Cuda);
        if is_cuda && compiler == Some(Compiler::Clang) {
            flags.kept.splice(0..0, CLANG_FOR_CUDA.map(String::from));
        }
        Ok(flags)
    }
}
