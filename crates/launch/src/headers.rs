//! Finds every file that compiling a source could read, without running the compiler.
//!
//! The search errs on the side of too many: it follows each `#include`, whatever condition it is
//! under, into every folder where the compiler might look, and not only the first that has it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::formats::{MAX_TEXT_BYTES, read_bytes};

const MAX_FILES: usize = 20_000;

/// A directive or operator that looks a file up, and the name if it is written out.
static LOOKUP: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"(?:[ \t\x0B\x0C]|/\*(?s:.*?)\*/)*";
    let directive = format!(r"(?:#|%:|\?\?=){gap}(?:include_next|include|import|embed)\b");
    let operator = format!(r"__has_(?:include_next|include|embed){gap}\(");
    let pattern = format!(r#"(?:{directive}|{operator}){gap}(?:"([^"\n]*)"|<([^>\n]*)>)?"#);
    Regex::new(&pattern).expect("the pattern is well formed")
});

#[derive(Debug, Default)]
pub struct Headers {
    /// Each path that was tried and is a file, with its contents. The others are known by their
    /// absence: a header that appears later changes this map.
    pub found: BTreeMap<PathBuf, Vec<u8>>,
    /// The name of some header comes from a macro, or there were too many to follow.
    pub incomplete: bool,
}

impl Headers {
    /// The headers of `text`, a source in the folder `home`.
    pub fn of(text: &[u8], home: &Path, folders: &[PathBuf]) -> Self {
        let mut headers = Self::default();
        let mut pending = vec![(home.to_owned(), headers.names(text))];
        let (mut tried, mut followed) = (BTreeSet::new(), BTreeSet::new());
        while let Some((home, names)) = pending.pop() {
            let places = std::iter::once(&home).chain(folders);
            for path in places.flat_map(|folder| names.iter().map(|name| folder.join(name))) {
                if !tried.insert(path.clone()) || !path.is_file() {
                    continue;
                }
                let bytes = read_bytes(&path, MAX_TEXT_BYTES).ok();
                let Some(bytes) = bytes.filter(|_| headers.found.len() < MAX_FILES) else {
                    headers.incomplete = true;
                    continue;
                };
                // Headers that include each other through `..` have endless spellings.
                let home = path.parent().unwrap_or(&home).to_owned();
                let real_home = Path::new(".").join(&home).canonicalize().ok();
                if followed.insert((real_home, path.file_name().map(OsStr::to_owned))) {
                    pending.push((home, headers.names(&bytes)));
                }
                headers.found.insert(path, bytes);
            }
        }
        headers
    }

    fn names(&mut self, bytes: &[u8]) -> Vec<PathBuf> {
        if ![&b"include"[..], b"import", b"embed", b"\\"]
            .iter()
            .any(|w| memchr::memmem::find(bytes, w).is_some())
        {
            return Vec::new();
        }
        // Latin-1 gives a character for each byte, so that any file name survives.
        let text: String = bytes.iter().map(|&byte| char::from(byte)).collect();
        let text = text.replace("\\\r\n", "").replace("\\\n", "");
        let mut names = Vec::new();
        for lookup in LOOKUP.captures_iter(&text) {
            match lookup.get(1).or(lookup.get(2)) {
                Some(name) => {
                    let name: Vec<u8> = name.as_str().chars().map(|c| c as u8).collect();
                    names.push(OsStr::from_bytes(&name).into());
                }
                None => self.incomplete = true,
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_a_lookup_is_seen() {
        let text = "#include \"a.h\"\n  #  /* */ include<b.h>\n#inc\\\nlude \"é.h\"\n\
                    #if __has_include (<d.h>)\n%:import \"e.h\"\n// we include nothing\n";
        let mut headers = Headers::default();
        assert_eq!(
            headers.names(text.as_bytes()),
            ["a.h", "b.h", "é.h", "d.h", "e.h"].map(Path::new)
        );
        assert!(!headers.incomplete);
        headers.names(b"#include NAME\n");
        assert!(headers.incomplete);
    }

    #[test]
    fn headers_that_include_each_other_are_followed_once() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("sub")).unwrap();
        std::fs::write(root.path().join("sub/a.h"), "#include \"../sub/a.h\"").unwrap();
        let headers = Headers::of(b"#include \"sub/a.h\"", root.path(), &[]);
        assert_eq!((headers.found.len(), headers.incomplete), (2, false));
    }
}
