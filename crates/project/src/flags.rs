//! The flags of a command line for nvcc, hipcc or clang that change what a source means.

use std::path::Path;

use kp_ir::Language;
use kp_launch::formats::{MAX_TEXT_BYTES, read_text};

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Macro(&'static str),
    Folder(&'static str),
    Header,
    Standard,
    Language,
    /// A file of further flags.
    Options,
    /// Its value is no flag, however it looks.
    Other,
}

/// The only flags that are read. A value follows as the next word, after `=`, or at once after a
/// flag of one letter or one that starts with `-i`.
const FLAGS: [(&str, Meaning); 9] = [
    ("-D --define-macro", Meaning::Macro("-D")),
    ("-U --undefine-macro", Meaning::Macro("-U")),
    ("-I --include-path --include-directory -iquote", Meaning::Folder("-I")),
    ("-isystem --system-include -idirafter", Meaning::Folder("-isystem")),
    ("-include-pch -o -MF -MT -MQ -Xcompiler -Xptxas -Xlinker -Xclang -Xarch_host", Meaning::Other),
    ("-include --include --pre-include", Meaning::Header),
    ("-std --std", Meaning::Standard),
    ("-x --x", Meaning::Language),
    ("--options-file -optf @", Meaning::Options),
];
/// These stand alone, and are passed on as they are.
const SWITCHES: [&str; 3] = ["-cl-", "-funsigned-char", "-fsigned-char"];
/// Earlier standards are read as C++17, which our headers need.
const STANDARDS: [&str; 6] = ["20", "2a", "23", "2b", "26", "2c"];
/// A folder with one of these is a toolkit's, whose headers only `--cuda-path` can make sense of.
const TOOLKIT_HEADERS: [&str; 2] = ["cuda_runtime.h", "hip/hip_runtime.h"];

#[derive(Debug, Default)]
pub struct Flags {
    /// For clang.
    pub kept: Vec<String>,
    pub language: Option<Language>,
    /// The words that were passed over.
    pub ignored: Vec<String>,
}

/// How a command line is read.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    /// What its paths are relative to.
    pub folder: &'a Path,
    /// nvcc takes `-DA,B` for two macros.
    pub splits_lists: bool,
    /// A file of flags may not name another.
    pub may_nest: bool,
}

impl Reader<'_> {
    pub fn read(self, words: &[String], flags: &mut Flags) -> Result<(), String> {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let Some((meaning, attached)) = recognise(word) else {
                let is_kept = SWITCHES.iter().any(|start| word.starts_with(start));
                if is_kept { &mut flags.kept } else { &mut flags.ignored }.push(word.clone());
                continue;
            };
            let value = attached.or_else(|| words.next().map(String::as_str));
            let value = value.ok_or_else(|| format!("`{word}` needs a value"))?;
            if meaning == Meaning::Other {
                flags.ignored.push(word.clone());
            }
            let is_list = self.splits_lists && !value.contains(['\\', '"', '(']);
            for value in value.split(|c| is_list && c == ',').filter(|value| !value.is_empty()) {
                self.apply(meaning, value, flags)?;
            }
        }
        Ok(())
    }

    fn apply(self, meaning: Meaning, value: &str, flags: &mut Flags) -> Result<(), String> {
        // With a folder before it, no path can be taken for a flag or a file of flags.
        let folder = if self.folder.as_os_str().is_empty() { Path::new(".") } else { self.folder };
        let path = folder.join(value);
        match meaning {
            Meaning::Macro(flag) if value.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                let value =
                    if self.splits_lists { value.replace("\\,", ",") } else { value.into() };
                flags.kept.push(format!("{flag}{value}"));
            }
            Meaning::Macro(_) => return Err(format!("`{value}` is not the name of a macro")),
            Meaning::Folder(_) if TOOLKIT_HEADERS.iter().any(|name| path.join(name).exists()) => {}
            Meaning::Folder(flag) => flags.kept.push(format!("{flag}{}", path.display())),
            Meaning::Header => {
                let is_searched = !path.exists() && value.starts_with(char::is_alphanumeric);
                let header =
                    if is_searched { value.to_owned() } else { path.display().to_string() };
                flags.kept.extend(["-include".to_owned(), header]);
            }
            Meaning::Standard => {
                let year = value.split_once("++").map(|(_, year)| year);
                let year = year.filter(|year| STANDARDS.contains(year));
                flags.kept.extend(year.map(|year| format!("-std=gnu++{year}")));
            }
            Meaning::Language => {
                flags.language = match value {
                    "cu" | "cuda" => Some(Language::Cuda),
                    "hip" => Some(Language::Hip),
                    _ => None,
                };
            }
            Meaning::Options if self.may_nest => {
                let text = read_text(&path, MAX_TEXT_BYTES).map_err(|error| error.to_string())?;
                Self { may_nest: false, ..self }.read(&words(&text)?, flags)?;
            }
            Meaning::Options => return Err(format!("`{value}`: a file of flags is not read here")),
            Meaning::Other => {}
        }
        Ok(())
    }
}

pub fn words(line: &str) -> Result<Vec<String>, String> {
    shlex::split(&line.replace('\r', " ")).ok_or_else(|| "a quote is not closed".to_owned())
}

/// What a word means, and the value that is part of it.
fn recognise(word: &str) -> Option<(Meaning, Option<&str>)> {
    let spellings =
        FLAGS.iter().flat_map(|&(all, meaning)| all.split(' ').map(move |s| (s, meaning)));
    spellings.into_iter().find_map(|(spelling, meaning)| {
        let joins = spelling.len() <= 2 && meaning != Meaning::Other || spelling.starts_with("-i");
        match word.strip_prefix(spelling)? {
            "" => Some((meaning, None)),
            rest => Some((meaning, Some(rest.strip_prefix('=').or(joins.then_some(rest))?))),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(line: &str, splits_lists: bool) -> String {
        let mut flags = Flags::default();
        let reader = Reader { folder: Path::new("/b"), splits_lists, may_nest: false };
        reader.read(&words(line).unwrap(), &mut flags).unwrap();
        flags.kept.join(" ")
    }

    #[test]
    fn each_spelling_is_read() {
        let line = "-D A -DB=1,C --define-macro=E -Iinc -isystem=/s --pre-include /p.h --std c++20";
        assert_eq!(
            kept(line, true),
            "-DA -DB=1 -DC -DE -I/b/inc -isystem/s -include /p.h -std=gnu++20"
        );
        assert_eq!(kept("-DB=1,C -std=c++11", false), "-DB=1,C");
    }

    #[test]
    fn other_flags_are_left_out() {
        let line = "-fplugin=x.so -Xclang -load -Xclang -Dx -o -Dout -include-pch p -B dir -O3 -UA";
        assert_eq!(kept(line, false), "-UA");
    }
}
