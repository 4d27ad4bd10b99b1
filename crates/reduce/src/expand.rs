//! Preprocesses a source, so that it needs no header and has no macro that hides its syntax.
//!
//! What the language itself defines, such as `INT_MAX` or `<cuda_fp16.h>`, stays as it is. A
//! condition sees it as it does in a compile for the source's target.

mod macros;

use std::process::Command;
use std::time::Instant;

use kp_files::folder_of;
use kp_front::{Source, Toolchain};
use kp_ir::Language;
use regex_lite::Regex;

use crate::Job;

/// Takes an `#include <...>` through the preprocessor untouched.
const DISGUISE: &str = "#pragma kernelproof_include";

pub fn expand(job: &Job, deadline: Instant) -> Option<String> {
    preprocess(&job.toolchain, &job.source, &String::from_utf8_lossy(&job.code), deadline)
}

fn preprocess(
    toolchain: &Toolchain,
    source: &Source,
    code: &str,
    deadline: Instant,
) -> Option<String> {
    let mut names = macros::tested_in(code);
    let (language_flags, code): (&[&str], _) = match source.language() {
        Language::OpenCl => (&["-xcl", "--target=spir64", "-cl-no-stdinc"], code.into()),
        Language::Cuda | Language::Hip => {
            let system =
                Regex::new(r"(?m)^[ \t]*#[ \t]*include[ \t]*<").expect("the pattern is valid");
            (&["-xc++", "-undef", "-nostdinc"], system.replace_all(code, format!("{DISGUISE} <")))
        }
    };
    // The macros decide which headers are read, and those may test further macros.
    loop {
        let mut clang = Command::new(&toolchain.clang);
        clang.args(["-E", "-P", "-w", "-H"]).args(language_flags);
        clang.args(macros::flags(toolchain, source, &names, deadline)?);
        clang.arg("-iquote").arg(folder_of(&source.path)).args(&source.flags).arg("-");
        let output = kp_child::run(&mut clang, code.as_bytes(), deadline).ok()?;
        let (known, messages) = (names.len(), String::from_utf8_lossy(&output.stderr));
        // `-H` prints each header after a dot for each level of nesting.
        let headers = messages
            .lines()
            .filter_map(|line| line.strip_prefix('.')?.trim_start_matches('.').strip_prefix(' '));
        for text in headers.filter_map(|path| std::fs::read(path).ok()) {
            names.extend(macros::tested_in(&String::from_utf8_lossy(&text)));
        }
        if names.len() == known {
            let text = || String::from_utf8_lossy(&output.stdout).replace(DISGUISE, "#include");
            return output.status.success().then(text);
        }
    }
}

/// The flags that still matter once a source is preprocessed.
pub fn remaining_flags(flags: &[String]) -> Vec<String> {
    let mut is_value = false;
    let stays = |flag: &&String| {
        let prefix =
            ["-D", "-I", "-U", "-include"].into_iter().find(|prefix| flag.starts_with(prefix));
        !std::mem::replace(&mut is_value, prefix == Some(flag)) && prefix.is_none()
    };
    flags.iter().filter(stays).cloned().collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The words that are left of `code`, which may include `header.h`.
    fn words(language: Language, arch: Option<&str>, code: &str, header: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("header.h"), header).unwrap();
        let mut source = Source::new(folder.path().join("kernel"), language);
        source.arch = arch.map_or(source.arch, |name| name.parse().unwrap());
        let deadline = Instant::now() + Duration::from_secs(600);
        let text = preprocess(&Toolchain::find().unwrap(), &source, code, deadline).unwrap();
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    #[test]
    fn conditions_see_the_macros_of_the_target() {
        let code = "#define ARCH __CUDA_ARCH__\n#if ARCH >= 900\nhopper\n#else\nolder\n#endif\n\
                    #ifdef __global__\n__global__\n#endif\n#ifdef __CUDACC__\n#include \"header.h\"\n#endif\n";
        let header = "#if __CUDACC_VER_MAJOR__ >= 12\nrecent\n#endif\n";
        assert_eq!(words(Language::Cuda, Some("sm_90"), code, header), "hopper __global__ recent");
        assert_eq!(words(Language::Cuda, Some("sm_75"), code, header), "older __global__ recent");
        let code = "#if __AMDGCN_WAVEFRONT_SIZE == 32\nnarrow\n#else\nwide\n#endif\n";
        assert_eq!(words(Language::Hip, Some("gfx1100"), code, ""), "narrow");
        assert_eq!(words(Language::Hip, Some("gfx942"), code, ""), "wide");
    }

    #[test]
    fn opencl_keeps_the_macros_that_no_condition_tests() {
        let code = "#if __OPENCL_VERSION__ >= CL_VERSION_1_2 && CHAR_BIT == 8\nINT_MAX\n#endif\n";
        assert_eq!(words(Language::OpenCl, None, code, ""), "INT_MAX");
    }
}
