//! `compile_commands.json`: the command line with which a build compiles each file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kp_ir::Language;
use kp_launch::formats::{MAX_LAUNCH_FILE_BYTES, read_text};
use serde::Deserialize;

use crate::flags::{Flags, Reader, words};
use crate::{Error, identity};

pub const COMMANDS_NAME: &str = "compile_commands.json";

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

pub struct Commands {
    path: PathBuf,
    /// The first entry of each file.
    entries: HashMap<PathBuf, Entry>,
}

impl Commands {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path, MAX_LAUNCH_FILE_BYTES)?;
        let all: Vec<Entry> = serde_json::from_str(&text).map_err(|error| Error::Invalid {
            place: path.display().to_string(),
            cause: error.to_string(),
        })?;
        let (home, mut entries) = (identity(path), HashMap::new());
        for mut entry in all {
            entry.directory = home.with_file_name("").join(&entry.directory);
            entries.entry(identity(&entry.directory.join(&entry.file))).or_insert(entry);
        }
        Ok(Self { path: path.to_owned(), entries })
    }

    /// `None` if the build does not compile the file.
    pub fn flags(&self, file: &Path) -> Result<Option<Flags>, Error> {
        let Some(entry) = self.entries.get(&identity(file)) else { return Ok(None) };
        entry.flags().map(Some).map_err(|cause| Error::Invalid {
            place: format!("{}, in the command for {}", self.path.display(), entry.file.display()),
            cause,
        })
    }
}

impl Entry {
    fn flags(&self) -> Result<Flags, String> {
        let words = match (&self.arguments, &self.command) {
            (Some(arguments), _) => arguments.clone(),
            (None, Some(command)) => words(command)?,
            (None, None) => return Err("there is neither `arguments` nor `command`".to_owned()),
        };
        // A launcher such as ccache may stand before the compiler.
        let runs = |name: &str| {
            words.iter().take(2).any(|word| Path::new(word).file_stem().is_some_and(|s| s == name))
        };
        let language = runs("hipcc").then_some(Language::Hip);
        let mut flags = Flags { language, ..Flags::default() };
        let reader = Reader { folder: &self.directory, splits_lists: runs("nvcc"), may_nest: true };
        reader.read(&words, &mut flags)?;
        Ok(flags)
    }
}
