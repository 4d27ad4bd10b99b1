//! Carries flags between clang's command line and a driver's string of build options.

use std::path::Path;

use super::Unit;

/// Flags whose value may be the next word.
const TAKES_VALUE: [&str; 2] = ["-D", "-I"];

/// The words that start with one of `prefixes`, with `-D X` and `-I X` each made one word.
fn pick(words: &[String], prefixes: &[&str]) -> Vec<String> {
    let mut words = words.iter();
    let joined = std::iter::from_fn(|| {
        let word = words.next()?;
        let value = TAKES_VALUE.contains(&word.as_str()).then(|| words.next()).flatten();
        Some(format!("{word}{}", value.map_or("", String::as_str)))
    });
    joined.filter(|word| prefixes.iter().any(|prefix| word.starts_with(prefix))).collect()
}

/// The build options that change what a source means, as flags for clang.
pub fn meaning_of(options: &str) -> Vec<String> {
    let words = shlex::split(options).unwrap_or_default();
    pick(&words, &["-D", "-I", "-cl-std=", "-cl-single-precision-constant"])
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
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let beside = format!("-I{}", folder.unwrap_or(Path::new(".")).display());
    let spell = |word: String| match word.split_at_checked(2) {
        Some((flag, value)) if TAKES_VALUE.contains(&flag) && value.contains(' ') => {
            format!("{flag} \"{value}\"")
        }
        Some((flag, value)) if TAKES_VALUE.contains(&flag) => format!("{flag} {value}"),
        _ => word,
    };
    let words = std::iter::once(beside).chain(pick(flags, &["-D", "-I", "-cl-", "-Werror"]));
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
