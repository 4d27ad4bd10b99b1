//! The flags of a command line for nvcc, hipcc or clang that change what a source means.

use std::path::Path;

use kp_files::{MAX_TEXT_BYTES, read_text};
use kp_ir::{Arch, Language};
use path_clean::PathClean;

use crate::relocation::Relocation;

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Macro(&'static str),
    Folder(&'static str),
    Header(&'static str),
    Standard,
    Language,
    /// One target, or a word such as `native`.
    Arch,
    /// nvcc's `arch=compute_90,code=sm_90`.
    Gencode,
    /// `true` makes nvcc predefine this macro.
    Feature(&'static str),
    /// Flags that nvcc hands to the preprocessor of the host's compiler, for the device's code too,
    /// or that clang hands to its own.
    Forwarded,
    /// As `Forwarded`, but one word, whatever is in it.
    ForwardedWord,
    Output,
    /// A file of further flags.
    Options,
    /// Its value is no flag, however it looks.
    Other,
}

/// The only flags that are read. A value follows as the next word, after `=`, or at once after a
/// flag of one letter, or one that starts with `-i` or ends in a comma.
const FLAGS: [(&str, Meaning); 18] = [
    ("-D --define-macro", Meaning::Macro("-D")),
    ("-U --undefine-macro", Meaning::Macro("-U")),
    ("-I --include-path --include-directory", Meaning::Folder("-I")),
    ("-iquote", Meaning::Folder("-iquote")),
    ("-isystem --system-include", Meaning::Folder("-isystem")),
    ("-idirafter", Meaning::Folder("-idirafter")),
    ("-include-pch -MF -MT -MQ -Xptxas -Xlinker -Xarch_host", Meaning::Other),
    ("-o --output-file", Meaning::Output),
    ("-arch --gpu-architecture --offload-arch --cuda-gpu-arch --amdgpu-target", Meaning::Arch),
    ("-gencode --generate-code", Meaning::Gencode),
    ("-rdc --relocatable-device-code", Meaning::Feature("__CUDACC_RDC__")),
    ("-Xcompiler --compiler-options -Wp,", Meaning::Forwarded),
    ("-Xclang -Xpreprocessor", Meaning::ForwardedWord),
    ("-include --include --pre-include", Meaning::Header("-include")),
    ("-imacros", Meaning::Header("-imacros")),
    ("-std --std", Meaning::Standard),
    ("-x --x", Meaning::Language),
    ("--options-file -optf @", Meaning::Options),
];
/// These stand alone, and are passed on as they are.
const SWITCHES: [&str; 5] =
    ["-cl-", "-funsigned-char", "-fsigned-char", "-mwavefrontsize64", "-mno-wavefrontsize64"];
/// nvcc's switches that predefine a macro.
const FEATURES: [(&str, &str); 4] = [
    (
        "--extended-lambda -extended-lambda --expt-extended-lambda -expt-extended-lambda",
        "__CUDACC_EXTENDED_LAMBDA__",
    ),
    ("--expt-relaxed-constexpr -expt-relaxed-constexpr", "__CUDACC_RELAXED_CONSTEXPR__"),
    ("-dc --device-c -fgpu-rdc", "__CUDACC_RDC__"),
    ("-G --device-debug", "__CUDACC_DEBUG__"),
];
/// These leave the targets to the machine or the toolkit.
const OPEN_ARCHS: [&str; 3] = ["native", "all", "all-major"];
/// Earlier standards are read as C++17, which our headers need.
const STANDARDS: [&str; 6] = ["20", "2a", "23", "2b", "26", "2c"];
/// A folder with one of these is a toolkit's, whose headers only `--cuda-path` can make sense
/// of. It is searched after our own headers, for whatever else is installed there.
const TOOLKIT_HEADERS: [&str; 2] = ["cuda_runtime.h", "hip/hip_runtime.h"];

#[derive(Debug, Default)]
pub struct Flags {
    /// For clang.
    pub kept: Vec<String>,
    pub language: Option<Language>,
    /// The words that were passed over.
    pub ignored: Vec<String>,
    pub archs: Vec<Arch>,
    /// The file that the command writes.
    pub output: Option<String>,
    /// Read last and together, since a flag and its value may be forwarded apart.
    forwarded: Vec<String>,
}

impl Flags {
    /// Whether both give a source the same code on the same target.
    pub fn means_the_same_as(&self, other: &Self) -> bool {
        (&self.kept, self.language, self.archs.is_empty())
            == (&other.kept, other.language, other.archs.is_empty())
    }

    pub fn add_arch(&mut self, arch: Arch) {
        if !self.archs.contains(&arch) {
            self.archs.push(arch);
        }
    }

    fn switch(&mut self, word: &str) {
        match FEATURES.iter().find(|(all, _)| all.split(' ').any(|spelling| spelling == word)) {
            Some((_, name)) => self.kept.push(format!("-D{name}")),
            None if SWITCHES.iter().any(|start| word.starts_with(start)) => {
                self.kept.push(word.to_owned());
            }
            None => self.ignored.push(word.to_owned()),
        }
    }
}

/// How a command line is read.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    /// What its paths are relative to.
    pub folder: &'a Path,
    /// How its paths have moved since it was written.
    pub relocation: Option<&'a Relocation>,
    /// nvcc takes `-DA,B` for two macros.
    pub splits_lists: bool,
    /// A file of flags may not name another.
    pub may_nest: bool,
}

impl Reader<'_> {
    pub fn read(self, words: &[String], flags: &mut Flags) -> Result<(), String> {
        self.read_words(words, flags)?;
        // Only the compiler's own flags give the language: `-xHost` is one of Intel's compiler.
        let (language, forwarded) = (flags.language, std::mem::take(&mut flags.forwarded));
        Self { splits_lists: false, may_nest: false, ..self }.read_words(&forwarded, flags)?;
        flags.language = language;
        if flags.forwarded.is_empty() { Ok(()) } else { self.read(&[], flags) }
    }

    fn read_words(self, words: &[String], flags: &mut Flags) -> Result<(), String> {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let Some((meaning, attached)) = recognise(word) else {
                flags.switch(word);
                continue;
            };
            let value = attached.or_else(|| words.next().map(String::as_str));
            let value = value.ok_or_else(|| format!("`{word}` needs a value"))?;
            if matches!(meaning, Meaning::Other | Meaning::Output) {
                flags.ignored.push(word.clone());
            }
            let is_list = match meaning {
                Meaning::Arch | Meaning::Gencode => true,
                Meaning::Forwarded | Meaning::ForwardedWord | Meaning::Output => false,
                _ => self.splits_lists && !value.contains(['\\', '"', '(']),
            };
            for value in value.split(|c| is_list && c == ',').filter(|value| !value.is_empty()) {
                self.apply(meaning, value, flags)?;
            }
        }
        Ok(())
    }

    fn apply(self, meaning: Meaning, value: &str, flags: &mut Flags) -> Result<(), String> {
        // With a folder before it, no path can be taken for a flag or a file of flags.
        let folder = if self.folder.as_os_str().is_empty() { Path::new(".") } else { self.folder };
        let path = match self.relocation {
            Some(relocation) => relocation.apply(&folder.join(value).clean()),
            None => folder.join(value),
        };
        match meaning {
            Meaning::Macro(flag) if value.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                let value =
                    if self.splits_lists { value.replace("\\,", ",") } else { value.into() };
                flags.kept.push(format!("{flag}{value}"));
            }
            Meaning::Macro(_) => return Err(format!("`{value}` is not the name of a macro")),
            Meaning::Folder(_) if TOOLKIT_HEADERS.iter().any(|name| path.join(name).exists()) => {
                flags.kept.push(format!("-idirafter{}", path.display()));
            }
            Meaning::Folder(flag) => flags.kept.push(format!("{flag}{}", path.display())),
            Meaning::Header(flag) => {
                let is_searched = !path.exists() && value.starts_with(char::is_alphanumeric);
                let header =
                    if is_searched { value.to_owned() } else { path.display().to_string() };
                flags.kept.extend([flag.to_owned(), header]);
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
            Meaning::Arch if OPEN_ARCHS.contains(&value) => {}
            Meaning::Arch => {
                let arch = value.replace("lto_", "compute_").parse();
                flags.add_arch(arch.map_err(|error| format!("{error}"))?);
            }
            // The source is compiled for `arch`. `code` only says what is made of the PTX.
            Meaning::Gencode => {
                if let Some(arch) = value.strip_prefix("arch=") {
                    self.apply(Meaning::Arch, arch, flags)?;
                }
            }
            Meaning::Feature(name) => {
                flags.kept.extend((value == "true").then(|| format!("-D{name}")))
            }
            // A comma parts two words, unless it follows a backslash.
            Meaning::Forwarded => {
                flags.forwarded.extend(words(&value.replace(',', " ").replace("\\ ", ","))?);
            }
            Meaning::ForwardedWord => flags.forwarded.push(value.to_owned()),
            Meaning::Output => flags.output = Some(value.to_owned()),
            Meaning::Options if self.may_nest => {
                let text = read_text(&path, MAX_TEXT_BYTES).map_err(|error| error.to_string())?;
                Self { may_nest: false, ..self }.read_words(&words(&text)?, flags)?;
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
        let joins = spelling.len() <= 2 && !matches!(meaning, Meaning::Other | Meaning::Output)
            || spelling.starts_with("-i")
            || spelling.ends_with(',');
        match word.strip_prefix(spelling)? {
            "" => Some((meaning, None)),
            rest => Some((meaning, Some(rest.strip_prefix('=').or(joins.then_some(rest))?))),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, splits_lists: bool) -> Flags {
        let mut flags = Flags::default();
        let reader =
            Reader { folder: "/b".as_ref(), relocation: None, splits_lists, may_nest: false };
        reader.read(&words(line).unwrap(), &mut flags).unwrap();
        flags
    }

    fn kept(line: &str, splits_lists: bool) -> String {
        read(line, splits_lists).kept.join(" ")
    }

    #[test]
    fn each_way_to_name_a_target_is_read() {
        let line = "-arch sm_75 -gencode arch=compute_80,code=sm_86 -arch=native \
            --generate-code=arch=compute_90a,code=[compute_90a,sm_90a] --offload-arch=gfx90a:xnack+,gfx1100 \
            -gencode 'arch=compute_89,code=\"sm_89,compute_89\"' -arch=lto_100";
        let names: Vec<_> = read(line, true).archs.iter().map(Arch::to_string).collect();
        assert_eq!(names, ["sm_75", "sm_80", "sm_90a", "gfx90a", "gfx1100", "sm_89", "sm_100"]);
    }

    #[test]
    fn nvcc_predefines_and_forwards_macros() {
        let line =
            "-rdc=true -rdc false --extended-lambda -Xcompiler=-Wall,-DA=1 -Xcompiler '-D B -O2'";
        assert_eq!(kept(line, true), "-D__CUDACC_RDC__ -D__CUDACC_EXTENDED_LAMBDA__ -DA=1 -DB");
    }

    #[test]
    fn forwarded_flags_are_read_together() {
        let line = "-Xcompiler -isystem -Xcompiler /s -Xcompiler '-DA=1\\,2,-imacros,/m.h'";
        assert_eq!(kept(line, true), "-isystem/s -DA=1,2 -imacros /m.h");
        let line = "-Wp,-DA,-UB -Xclang -include-pch -Xclang p.pch -Xclang -include -Xclang /p.h";
        assert_eq!(kept(line, false), "-DA -UB -include /p.h");
        assert_eq!(read("-x cu -Xcompiler -xHost", true).language, Some(Language::Cuda));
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
        let line =
            "-fplugin=x.so -Xclang -load -Xclang x.so -o -Dout -include-pch p -B dir -O3 -UA";
        assert_eq!(kept(line, false), "-UA");
    }
}
