//! The files that clang is given in a respelled form, and the way back to the user's columns.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::diagnostics::{Cause, Place, Rejection};
use crate::respell::{self, Edit};
use crate::tokens::{Token, tokens};

#[derive(Clone, Default)]
pub struct Overlay {
    /// By [`identity`].
    files: BTreeMap<PathBuf, Respelled>,
    /// The operators that are added to our model of PyTorch.
    pub operators: BTreeSet<String>,
}

#[derive(Clone)]
struct Respelled {
    text: Vec<u8>,
    /// In the order in which they were made.
    shifts: Vec<Shift>,
}

/// On this line, the `old` bytes from this column on became `new` bytes.
#[derive(Clone, Copy)]
struct Shift {
    line: u32,
    column: u32,
    old: u32,
    new: u32,
}

/// One name for all spellings of a file's path.
fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Overlay {
    /// Respells the files that the errors are in, and says whether that changed anything. `read`
    /// gives a file's own text.
    pub fn repair(
        &mut self,
        rejection: &Rejection,
        read: impl Fn(&Path) -> Option<Vec<u8>>,
    ) -> bool {
        let mut by_file: BTreeMap<_, Vec<(&Cause, &Place)>> = BTreeMap::new();
        for error in &rejection.errors {
            for place in &error.places {
                by_file.entry(identity(&place.file)).or_default().push((&error.cause, place));
            }
        }
        let mut has_changed = false;
        for cause in rejection.causes() {
            if let Cause::MissingOperator(name) = cause {
                has_changed |= self.operators.insert(name.clone());
            }
        }
        for (path, errors) in by_file {
            let unchanged =
                || Some(Respelled { text: read(&errors[0].1.file)?, shifts: Vec::new() });
            let Some(mut file) = self.files.get(&path).cloned().or_else(unchanged) else {
                continue;
            };
            let tokens = tokens(&file.text);
            let mut edits = respell::by_syntax(&tokens);
            // The other errors may only follow from these.
            if edits.is_empty() {
                let repairs = errors.iter().filter_map(|(cause, place)| {
                    respell::by_error(cause, &tokens, token_at(&file.text, &tokens, place)?)
                });
                edits.extend(repairs.flatten());
            }
            if !edits.is_empty() {
                file.apply(edits);
                self.files.insert(path, file);
                has_changed = true;
            }
        }
        has_changed
    }

    pub fn text(&self, path: &Path) -> Option<&Vec<u8>> {
        self.get(path).map(|file| &file.text)
    }

    /// The respelled files other than `source`, with their texts.
    pub fn headers(&self, source: &Path) -> impl Iterator<Item = (&PathBuf, &Vec<u8>)> {
        let others = self.files.iter().filter(move |(path, _)| **path != identity(source));
        others.map(|(path, file)| (path, &file.text))
    }

    /// For a respelled file, what gives the column in the user's text for a line and a column.
    pub fn way_back(&self, path: &Path) -> Option<impl Fn(u32, u32) -> u32> {
        let shifts = &self.get(path)?.shifts;
        Some(move |line: u32, column: u32| {
            let on_line = shifts.iter().rev().filter(|shift| shift.line == line);
            on_line.fold(column, |column, shift| match column >= shift.column + shift.new {
                true => column + shift.old - shift.new,
                false => column.min(shift.column),
            })
        })
    }

    fn get(&self, path: &Path) -> Option<&Respelled> {
        if self.files.is_empty() { None } else { self.files.get(&identity(path)) }
    }
}

impl Respelled {
    /// From the last edit to the first, so that each finds its place. Of edits that overlap, as for
    /// an error that each instance of a template repeats, one is made.
    fn apply(&mut self, mut edits: Vec<Edit>) {
        edits.sort_by_key(|edit| std::cmp::Reverse(edit.bytes.start));
        edits.dedup_by(|earlier, later| earlier.bytes.end > later.bytes.start);
        let starts: Vec<usize> = line_starts(&self.text).collect();
        for Edit { bytes, text } in edits {
            let line = starts.partition_point(|&start| start <= bytes.start);
            self.shifts.push(Shift {
                line: line as u32,
                column: (bytes.start - starts[line - 1] + 1) as u32,
                old: bytes.len() as u32,
                new: text.len() as u32,
            });
            self.text.splice(bytes, text.into_bytes());
        }
    }
}

fn line_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    [0].into_iter().chain(memchr::memchr_iter(b'\n', text).map(|end| end + 1))
}

fn token_at(text: &[u8], tokens: &[Token], place: &Place) -> Option<usize> {
    let start = line_starts(text).nth(place.line.checked_sub(1)? as usize)?;
    let at = start + place.column.checked_sub(1)? as usize;
    tokens.binary_search_by_key(&at, |token| token.at).ok()
}
