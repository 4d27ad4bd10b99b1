//! The user's own files that a source may read, found without running clang.
//!
//! They show that a question needs no preprocessor, which is the usual case. They may be too many,
//! since every `#include` is followed, whatever condition it is under.

use std::path::{Path, PathBuf};

use kp_files::includes::Headers;
use memchr::memmem;

use crate::flags::{forced_includes, search_folders, values};
use crate::{Libraries, Source};

pub struct OwnFiles {
    /// Each with its contents. The macros of the flags count as a file with no name.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// There may be more, as when the name of a header comes from a macro.
    pub incomplete: bool,
}

impl OwnFiles {
    pub fn of(source: &Source, libraries: &Libraries) -> Self {
        let text = source.contents();
        let mut incomplete = text.is_none();
        let text = text.unwrap_or_default();
        let listed = ["CPATH", "CPLUS_INCLUDE_PATH"].into_iter().filter_map(std::env::var_os);
        let listed = listed.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
        let mut folders: Vec<PathBuf> = search_folders(&source.flags).chain(listed).collect();
        folders.retain(|folder| !libraries.contain(folder));

        let forced = forced_includes(&source.flags).map(|name| format!("#include \"{name}\"\n"));
        let defined = values(&source.flags, &["-D"])
            .map(|definition| format!("#define {}\n", definition.replacen('=', " ", 1)));
        let of_flags = forced.chain(defined).collect::<String>().into_bytes();

        let mut files = Vec::new();
        let home = source.path.parent().unwrap_or(Path::new(""));
        for (text, home) in [(&text, home), (&of_flags, Path::new(""))] {
            let headers = Headers::of(text, home, &folders);
            incomplete |= headers.incomplete;
            files.extend(headers.found.into_iter().filter(|(path, _)| !libraries.contain(path)));
        }
        files.extend([(source.path.clone(), text), (PathBuf::new(), of_flags)]);
        Self { files, incomplete }
    }

    /// The files that have one of `words` anywhere, even in a comment.
    pub fn mentioning(&self, words: &[&str]) -> impl Iterator<Item = &(PathBuf, Vec<u8>)> {
        let has = |text: &[u8], word: &str| memmem::find(text, word.as_bytes()).is_some();
        self.files.iter().filter(move |(_, text)| words.iter().any(|word| has(text, word)))
    }

    pub fn mention(&self, words: &[&str]) -> bool {
        self.mentioning(words).next().is_some()
    }
}
