//! The headers that a source can read with its flags: for the cache's key, and to overwrite none.

use std::hash::Hash;
use std::path::{Path, PathBuf};

use kp_files::folder_of;
use kp_files::includes::Headers;
use kp_front::{Source, Toolchain};

/// Variables that add folders to clang's search for headers.
const FOLDER_VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];
/// Variables that change what clang does in other ways.
const OTHER_VARIABLES: [&str; 3] = ["CCC_OVERRIDE_OPTIONS", "LD_LIBRARY_PATH", "SOURCE_DATE_EPOCH"];
/// The C++ library has a folder in here for each version. Like clang's own headers, it is too large to
/// read on each run, and counts as part of the compiler.
const CPP_LIBRARIES: &str = "/usr/include/c++";
const SYSTEM_FOLDERS: [&str; 4] = [
    "/usr/local/include",
    "/usr/include",
    "/usr/include/x86_64-linux-gnu",
    "/usr/include/aarch64-linux-gnu",
];
/// What a toolkit adds to a source that includes nothing.
const TOOLKIT_PRELUDE: &[u8] = b"#include <cuda_runtime.h>\n";
/// Flags that make clang read no file.
const SELF_CONTAINED: &str = "-D -U -W -w -O -g -cl- -std= -ffast-math -fno- -mwavefrontsize \
    -mno-wavefrontsize -fsigned-char -funsigned-char";
/// Flags that add a folder, which follows at once or as the next word.
const FOLDER_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];

/// What every compile depends on, beside clang, the source and its headers.
pub fn surroundings() -> impl Hash {
    let variables = FOLDER_VARIABLES.iter().chain(&OTHER_VARIABLES).map(std::env::var_os);
    let libraries = Path::new(CPP_LIBRARIES).read_dir().into_iter().flatten().flatten();
    let libraries: Vec<_> = libraries.map(|entry| kp_cache::stamp(&entry.path())).collect();
    (variables.collect::<Vec<_>>(), libraries)
}

/// They are incomplete if a flag may make clang read more.
pub fn of(toolchain: &Toolchain, source: &Source, text: &[u8]) -> Headers {
    let home = folder_of(&source.path);
    let (mut folders, mut has_other_flags): (Vec<PathBuf>, _) =
        (vec![".".into(), home.into()], false);
    let mut flags = source.flags.iter();
    while let Some(flag) = flags.next() {
        match (flag.as_str(), FOLDER_FLAGS.iter().find_map(|start| flag.strip_prefix(start))) {
            ("-D" | "-U", _) => _ = flags.next(),
            (_, Some("")) => folders.extend(flags.next().map(PathBuf::from)),
            (_, Some(folder)) => folders.push(folder.into()),
            _ if flag.starts_with("-Wp,") => has_other_flags = true,
            _ => {
                let mut harmless = SELF_CONTAINED.split_whitespace();
                has_other_flags |= !harmless.any(|start| flag.starts_with(start));
            }
        }
    }
    for list in FOLDER_VARIABLES.iter().filter_map(std::env::var_os) {
        folders.extend(std::env::split_paths(&list));
    }
    let toolkit = toolchain.libraries(source).ok().and_then(|libraries| libraries.toolkit);
    let prelude = if toolkit.is_some() { TOOLKIT_PRELUDE } else { b"" };
    folders.extend(toolkit.into_iter().flat_map(|toolkit| toolkit.folders));
    folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));
    let headers = Headers::of(&[prelude, text].concat(), home, &folders);
    Headers { incomplete: headers.incomplete || has_other_flags, ..headers }
}
