//! Learns what the language predefines for a target, by compiling a probe as the source is compiled.
//!
//! The macros come from clang, from the front end's flags and from its headers, so no list kept here
//! could stay right.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::LazyLock;
use std::time::Instant;

use kp_front::{Source, Toolchain};
use kp_ir::Language;
use regex_lite::Regex;

/// The first line of the probe's string.
const MARK: &str = "predefined macros";

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*#[ \t]*(if|elif|define)\w*((?:\\\r?\n|.)*)"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Za-z_]\w*"));
/// What the preprocessor works out afresh at each use.
static OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(defined|_Pragma|__(has|is|building)_\w+|__(\w*FILE\w*|LINE|COUNTER|INCLUDE_LEVEL|DATE|TIME\w*|VA_\w+)__)$",
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The names that a file's conditions may test: those in them, and the reserved ones in its macros.
pub fn tested_in(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for directive in DIRECTIVE.captures_iter(text) {
        let found = NAME.find_iter(&directive[2]).map(|name| name.as_str());
        let tested = found.filter(|name| &directive[1] != "define" || name.starts_with("__"));
        names.extend(tested.filter(|name| !OPERATOR.is_match(name)).map(String::from));
    }
    names
}

/// Flags that make a bare preprocessor see `names` as a compile of `source` does. A macro that is no
/// number is defined as itself, so that its uses stay as they are.
pub fn flags(
    toolchain: &Toolchain,
    source: &Source,
    names: &BTreeSet<String>,
    deadline: Instant,
) -> Option<Vec<String>> {
    if names.is_empty() {
        return Some(Vec::new());
    }
    let text = Some(probe(source.language(), names).into_bytes());
    let flags = super::remaining_flags(&source.flags);
    let module = toolchain.compile(&Source { text, flags, ..source.clone() }, deadline).ok()?;
    let mut contents = module.globals.values().filter_map(|global| global.initializer.as_ref());
    let answer = contents.find_map(|start| start.bytes.strip_prefix(MARK.as_bytes()))?;
    let answer = String::from_utf8_lossy(answer);
    let flag = |(name, line): (&String, &str)| match line.strip_prefix('=') {
        None => format!("-U{name}"),
        Some(value) if value.is_empty() || NAME.is_match(value) => format!("-D{name}={name}"),
        Some(value) => format!("-D{name}={value}"),
    };
    Some(names.iter().zip(answer.split('\n').skip(1)).map(flag).collect())
}

/// A kernel with a string that has a line for each name: empty, or `=` and what it expands to.
fn probe(language: Language, names: &BTreeSet<String>) -> String {
    let head = match language {
        Language::OpenCl => "kernel void probe(global char *out)",
        Language::Cuda | Language::Hip => "__global__ void probe(char *out)",
    };
    let mut text = format!(
        "#define __KP_QUOTE(...) #__VA_ARGS__\n#define __KP_VALUE(name) __KP_QUOTE(name)\n\
         {head} {{ *out = \"{MARK}\\n\"\n"
    );
    for name in names {
        _ = writeln!(text, "#ifdef {name}\n\"=\" __KP_VALUE({name})\n#endif\n\"\\n\"");
    }
    text + "[(int)*out]; }\n"
}
