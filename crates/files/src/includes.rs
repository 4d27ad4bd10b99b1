//! Finds every file that compiling a source could read, without running the compiler.
//!
//! The search errs on the side of too many: it follows each `#include`, whatever condition it is
//! under, into every folder where the compiler might look, and not only the first that has it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::{MAX_TEXT_BYTES, read_bytes};

const MAX_FILES: usize = 20_000;

/// The words of the directives that look a file up. `__has_` and one of them is an operator that does.
const LOOKUPS: [&[u8]; 3] = [b"include", b"import", b"embed"];
/// What stands before a directive's word: `#` in one of its spellings, or the end of a comment.
const DIRECTIVE_STARTS: [&[u8]; 4] = [b"#", b"%:", b"??=", b"*/"];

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
        let text = join_continued_lines(bytes);
        let mut names = Vec::new();
        let places = LOOKUPS
            .iter()
            .flat_map(|word| memmem::find_iter(&text, word).map(|at| (at, word.len())));
        for (at, length) in places {
            let (before, after) = (&text[..at], &text[at + length..]);
            let after = skip_gap(after.strip_prefix(b"_next").unwrap_or(after));
            let lead = DIRECTIVE_STARTS
                .iter()
                .find_map(|start| before.trim_ascii_end().strip_suffix(*start));
            let (operand, is_code) = match (lead, after.strip_prefix(b"(")) {
                (_, Some(operand)) if before.ends_with(b"__has_") => (skip_gap(operand), true),
                (Some(lead), _) => {
                    (after, starts_line(lead) || before.trim_ascii_end().ends_with(b"*/"))
                }
                (None, _) => continue,
            };
            match operand {
                [open @ (b'"' | b'<'), rest @ ..] => {
                    let close = if *open == b'<' { b'>' } else { b'"' };
                    let name = rest.split(|&byte| byte == close || byte == b'\n').next();
                    names.extend(name.map(|name| OsStr::from_bytes(name).into()));
                }
                _ => self.incomplete |= is_code,
            }
        }
        names
    }
}

fn join_continued_lines(text: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        joined.extend_from_slice(line.trim_ascii_end().strip_suffix(b"\\").unwrap_or(line));
    }
    joined
}

/// Whether only blanks, a comment or a byte order mark can stand between a line's start and here.
fn starts_line(before: &[u8]) -> bool {
    let last = before.iter().rfind(|byte| !b" \t\x0b\x0c".contains(byte));
    last.is_none_or(|byte| b"\n\r/\xbf".contains(byte))
}

/// Skips white space and comments.
fn skip_gap(mut text: &[u8]) -> &[u8] {
    while let Some(comment) = text.trim_ascii_start().strip_prefix(b"/*") {
        text = memmem::find(comment, b"*/").map_or(&[], |end| &comment[end + 2..]);
    }
    text.trim_ascii_start()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_a_lookup_is_seen() {
        let text = "#include \"a.h\"\n  #  /* */ include<b.h>\n#inc\\\nlude \"é.h\"\n\
                    #if __has_include (<d.h>)\n%:import \"e.h\"\n// Do not #include this, but include <that>.\n#ifdef __has_include\n";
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
