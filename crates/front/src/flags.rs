//! Reads and sorts the flags that a source is compiled with.

use std::path::PathBuf;

/// The flags that only concern the user's own text. With a value attached or as the next word.
pub const MACRO_FLAGS: [&str; 4] = ["-D", "-U", "-include", "-imacros"];
pub const FOLDER_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
pub const WAVE_64: &str = "-mwavefrontsize64";
/// These choose the width of an AMD wavefront, of which clang is told through macros alone.
pub const WAVE_FLAGS: [&str; 2] = [WAVE_64, "-mno-wavefrontsize64"];

/// The flags for clang, other than those that start with one of `starts`, and their values.
pub fn without<'f>(flags: &'f [String], starts: &[&str]) -> Vec<&'f String> {
    let mut kept = Vec::new();
    let mut words = flags.iter();
    while let Some(flag) = words.next() {
        match starts.iter().find(|&&start| flag.starts_with(start)) {
            Some(start) if flag == start => drop(words.next()),
            Some(_) => {}
            None if WAVE_FLAGS.contains(&flag.as_str()) => {}
            None => kept.push(flag),
        }
    }
    kept
}

/// The value of each flag that starts with one of `starts`.
pub fn values<'f>(flags: &'f [String], starts: &'f [&str]) -> impl Iterator<Item = &'f str> {
    let mut words = flags.iter();
    std::iter::from_fn(move || {
        let attached = |flag: &'f String| starts.iter().find_map(|start| flag.strip_prefix(start));
        match words.find_map(attached)? {
            "" => words.next().map(String::as_str),
            value => Some(value),
        }
    })
}

pub fn search_folders(flags: &[String]) -> impl Iterator<Item = PathBuf> {
    values(flags, &FOLDER_FLAGS).map(PathBuf::from)
}

/// The files that are read before the source.
pub fn forced_includes(flags: &[String]) -> impl Iterator<Item = &str> {
    values(flags, &["-include", "-imacros"])
}

/// The `-D` and `-U` flags, in order, for the macros that the prelude or a toolkit's runtime header
/// tests. The others are left out, so that sources with different macros share one prelude.
pub fn prelude_macros(flags: &[String]) -> Vec<String> {
    const TESTED: [&str; 4] = ["NDEBUG", "__NVCC__", "__CUDACC_RDC__", "_GLIBCXX_USE_CXX11_ABI"];
    let (mut kept, mut words) = (Vec::new(), flags.iter());
    while let Some(flag) = words.next() {
        let Some((kind @ ("-D" | "-U"), attached)) = flag.split_at_checked(2) else { continue };
        let value =
            if attached.is_empty() { words.next().map_or("", String::as_str) } else { attached };
        if value.split('=').next().is_some_and(|name| TESTED.contains(&name)) {
            kept.push(format!("{kind}{value}"));
        }
    }
    kept
}
