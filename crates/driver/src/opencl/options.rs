//! Carries flags between clang's command line and a driver's string of build options.

use std::path::Path;

use kp_child::shell;
use kp_files::folder_of;
use kp_formats::split_options;

use super::Unit;

const TAKES_VALUE: [&str; 2] = ["-D", "-I"];

/// The flags that start with one of `prefixes`.
fn pick(options: &str, prefixes: &[&str]) -> Vec<String> {
    let mut flags = split_options(options);
    flags.retain(|flag| prefixes.iter().any(|prefix| flag.starts_with(prefix)));
    flags
}

/// The build options that change what a source means, as flags for clang.
pub fn meaning_of(options: &str) -> Vec<String> {
    pick(options, &["-D", "-I", "-cl-std=", "-cl-single-precision-constant"])
}

impl Unit {
    /// The text of the file at `path`, which clang compiles with `flags`, with further `options`.
    pub fn of_file(path: &Path, text: String, flags: &[String], options: &str) -> Self {
        let options = format!("{} {}", build_options(path, flags), options.trim());
        Self { source: text.into_bytes(), options: options.trim_end().to_owned() }
    }
}

/// The clang flags that OpenCL has too, as build options for the source file at `path`.
fn build_options(path: &Path, flags: &[String]) -> String {
    // A driver gets the text alone, and so does not look for headers beside the file.
    let beside = format!("-I{}", folder_of(path).display());
    let spell = |word: String| match word.split_at_checked(2) {
        Some((flag, value)) if TAKES_VALUE.contains(&flag) && value.contains(' ') => {
            format!("{flag} \"{value}\"")
        }
        Some((flag, value)) if TAKES_VALUE.contains(&flag) => format!("{flag} {value}"),
        _ => word,
    };
    let words =
        std::iter::once(beside).chain(pick(&shell::join(flags), &["-D", "-I", "-cl-", "-Werror"]));
    words.map(spell).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_with_their_flags() {
        let flags = meaning_of("-D A=1 -cl-opt-disable -I 'my headers' -cl-std=CL2.0 -DB");
        assert_eq!(flags, ["-DA=1", "-Imy headers", "-cl-std=CL2.0", "-DB"]);
        let options = build_options(Path::new("k.cl"), &flags);
        assert_eq!(options, "-I . -D A=1 -I \"my headers\" -cl-std=CL2.0 -D B");
    }
}
