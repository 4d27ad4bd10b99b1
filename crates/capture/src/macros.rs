//! Finds out what the device's compiler defines, for the macros that a source tests.
//!
//! No query of OpenCL tells that truly, so the driver builds a probe whose kernels are named for them.

use std::collections::BTreeSet;
use std::fmt::Write;

/// A compiler's own macros start with one of these.
const RESERVED: [&str; 4] = ["__", "cl_", "CL_VERSION_", "FP_FAST_"];
/// A kernel may compute with these, so they count wherever they stand.
const VERSIONS: [&str; 2] = ["__OPENCL_C_VERSION__", "__OPENCL_VERSION__"];

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

/// Those that `texts` test, and that neither they nor `flags` define.
pub fn tested<'t>(texts: impl Iterator<Item = &'t Vec<u8>>, flags: &[String]) -> Vec<String> {
    let (mut tested, mut defined) = (BTreeSet::new(), BTreeSet::new());
    defined.extend(
        flags.iter().filter_map(|it| Some(words(it.strip_prefix("-D")?).next()?.to_owned())),
    );
    for text in
        texts.map(|it| String::from_utf8_lossy(it).replace("\\\n", " ").replace("\\\r\n", " "))
    {
        for line in text.lines() {
            let directive = line.trim_start().strip_prefix('#').and_then(|it| words(it).next());
            let is_test = matches!(directive, Some("if" | "ifdef" | "ifndef" | "elif"));
            let is_own = |word: &&str| {
                is_test
                    && RESERVED.iter().any(|it| word.starts_with(it))
                    && !word.starts_with("__has_")
            };
            tested.extend(
                words(line).filter(|it| is_own(it) || VERSIONS.contains(it)).map(str::to_owned),
            );
            defined.extend(
                words(line).nth(1).filter(|_| directive == Some("define")).map(str::to_owned),
            );
        }
    }
    tested.difference(&defined).cloned().collect()
}

/// Its kernel `m3_120` says that the fourth of `names` is defined as 120. It also has one kernel `m`.
pub fn probe(names: &[String]) -> String {
    let mut text =
        "#define PASTE(a, b) a##b\n#define JOIN(a, b) PASTE(a, b)\nkernel void m(void) {}\n"
            .to_owned();
    for (index, name) in names.iter().enumerate() {
        let value = if name.to_lowercase().contains("version") && !name.ends_with("VERSION__")
            || VERSIONS.contains(&&**name)
        {
            name
        } else {
            "1"
        };
        _ = writeln!(
            text,
            "#ifdef {name}\nkernel void JOIN(m{index}_, {value})(void) {{}}\n#endif"
        );
    }
    text
}

/// A header that makes `names` what they are in a probe with these `kernels`.
pub fn header(names: &[String], kernels: &str) -> String {
    let mut text = "/* The macros of the device that this was captured on. */\n".to_owned();
    for (index, name) in names.iter().enumerate() {
        let value = kernels.split(';').find_map(|it| it.strip_prefix(&format!("m{index}_")));
        _ = writeln!(text, "#undef {name}");
        value.into_iter().for_each(|value| _ = writeln!(text, "#define {name} {value}"));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_compiler_s_own_macros_are_asked_about() {
        let source = b"#ifndef __GUARD\n#define __GUARD\n#if DEBUG || defined(__GIVEN) || \\\n defined cl_khr_fp16\nint cl_x = __OPENCL_VERSION__;";
        let names = tested([source.to_vec()].iter(), &["-D__GIVEN=1".to_owned()]);
        assert_eq!(names, ["__OPENCL_VERSION__", "cl_khr_fp16"]);
        let expected =
            "#undef __OPENCL_VERSION__\n#define __OPENCL_VERSION__ 120\n#undef cl_khr_fp16\n";
        assert!(header(&names, "m;m0_120").ends_with(expected));
    }
}
