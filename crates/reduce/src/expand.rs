//! Preprocesses a source, so that it needs no header and has no macro that hides its syntax.
//!
//! What the language itself defines, such as `INT_MAX` or `<cuda_fp16.h>`, stays as it is.

use std::process::Command;
use std::time::Instant;

use kp_files::folder_of;
use kp_ir::Language;
use regex_lite::Regex;

use crate::Job;

/// Takes an `#include <...>` through the preprocessor untouched.
const DISGUISE: &str = "#pragma kernelproof_include";

pub fn expand(job: &Job, deadline: Instant) -> Option<String> {
    let (source, mut code) = (&job.source, String::from_utf8_lossy(&job.code));
    let mut clang = Command::new(&job.toolchain.clang);
    clang.args(["-E", "-P", "-w"]);
    match source.language() {
        Language::OpenCl => {
            clang.args(["-xcl", "--target=spir64", "-cl-no-stdinc", "-D__OPENCL_VERSION__=120"])
        }
        Language::Cuda => clang.args(["-xc++", "-undef", "-nostdinc", "-D__CUDACC__"]),
        Language::Hip => clang.args(["-xc++", "-undef", "-nostdinc", "-D__HIPCC__"]),
    };
    if source.language() != Language::OpenCl {
        let system = Regex::new(r"(?m)^[ \t]*#[ \t]*include[ \t]*<").expect("the pattern is valid");
        code = system.replace_all(&code, format!("{DISGUISE} <")).into_owned().into();
    }
    clang.arg("-iquote").arg(folder_of(&source.path)).args(&source.flags).arg("-");
    let output = kp_child::run(&mut clang, code.as_bytes(), deadline).ok()?;
    let text = || String::from_utf8_lossy(&output.stdout).replace(DISGUISE, "#include");
    output.status.success().then(text)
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
