//! A toolkit that no flag names. This is a program of its own, since it sets the environment.

use std::time::{Duration, Instant};

use kp_front::{Source, Toolchain};
use kp_ir::Language;

/// A toolkit whose runtime header borrows our types, found through the folder of our own headers.
const FILES: [(&str, &str); 4] = [
    ("include/crt/host_defines.h", ""),
    ("include/builtin_types.h", "#include <../kernelproof/vectors.h>"),
    (
        "include/cuda_runtime.h",
        "#define CUDART_VERSION 12010
        #define cudaConfigureCall declared_by_the_prelude
        #include <../kernelproof/runtime.h>
        #undef cudaConfigureCall",
    ),
    ("include/toolkit_only.h", ""),
];

#[test]
fn it_is_used_only_for_a_source_that_needs_it() {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(root.path().join("include/crt")).unwrap();
    for (name, text) in FILES {
        std::fs::write(root.path().join(name), text).unwrap();
    }
    // SAFETY: this is the program's only test, and it has started no thread.
    unsafe { std::env::set_var("CUDA_HOME", root.path()) };
    let toolchain = Toolchain::find().unwrap();
    assert_eq!(toolchain.installed_toolkit().unwrap().root, root.path());

    let release_seen_by = |first_line: &str| {
        let code = "template <int> __global__ void k() {}
            template __global__ void k<__CUDACC_VER_MINOR__>();";
        let text = Some(format!("{first_line}\n{code}").into());
        let source = Source { text, ..Source::new("k.cu", Language::Cuda) };
        let compiled = toolchain.compile(&source, Instant::now() + Duration::from_secs(300));
        compiled.unwrap_or_else(|error| panic!("{error}")).kernels.remove(0).name
    };
    assert_eq!(release_seen_by(""), "k<6>");
    assert_eq!(release_seen_by("#include <toolkit_only.h>"), "k<1>");
}
