//! The user's own code in what clang's preprocessor prints.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::Libraries;

/// Text, and the file and line that each part of it came from.
#[derive(Default)]
pub struct Excerpt {
    pub text: Vec<u8>,
    /// Where each run of consecutive lines starts in `text`, with its file and first line.
    runs: Vec<(usize, PathBuf, u32)>,
}

impl Excerpt {
    pub fn whole(path: &Path, text: &[u8]) -> Self {
        Self { text: text.to_vec(), runs: vec![(0, path.to_owned(), 1)] }
    }

    /// The lines of `clang -E`'s output that no library's header gave.
    pub fn own_part(output: &[u8], libraries: &Libraries) -> Self {
        let (mut own, mut is_own) = (Self::default(), false);
        for line in output.split_inclusive(|&byte| byte == b'\n') {
            if let Some((number, file)) = line_marker(line) {
                is_own = !libraries.contain(&file);
                own.runs.extend(is_own.then_some((own.text.len(), file, number)));
            } else if is_own {
                own.text.extend_from_slice(line);
            }
        }
        own
    }

    /// The file and line of a byte of the text.
    pub fn place(&self, at: usize) -> (&Path, u32) {
        let (start, file, line) = &self.runs[self.runs.partition_point(|run| run.0 <= at) - 1];
        (file, line + memchr::memchr_iter(b'\n', &self.text[*start..at]).count() as u32)
    }
}

/// Reads `# 12 "name" flags`, in which the name is escaped as in C.
fn line_marker(line: &[u8]) -> Option<(u32, PathBuf)> {
    let rest = line.strip_prefix(b"# ")?;
    let (number, rest) = rest.split_at(rest.iter().position(|&byte| byte == b' ')?);
    let (mut name, mut rest) = (Vec::new(), rest.strip_prefix(b" \"")?);
    loop {
        let (byte, after) = match rest {
            [] | [b'"', ..] => break,
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
    Some((str::from_utf8(number).ok()?.parse().ok()?, OsString::from_vec(name).into()))
}
