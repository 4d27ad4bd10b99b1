//! Tells a library's functions from those that another file of the program defines.
//!
//! A library calls none of the program's launchers, unless it is handed one.

use std::sync::LazyLock;

use cpp_demangle::DemangleOptions;
use libloading::Library;

/// How the names of the C++ library's, the compiler's, PyTorch's and our headers' functions start.
const SYSTEM: [&str; 9] =
    ["std::", "at::", "c10::", "torch::", "__", "llvm.", "kp.", "operator new", "operator delete"];
/// How the mangled names of virtual tables and type information start.
const CLASS_DATA: &str = "_ZT";
/// After one of these, a capital letter starts the rest of the name of a GPU runtime's function.
const RUNTIMES: [&str; 4] = ["cuda", "hip", "cublas", "hipblas"];
/// Likewise for other libraries of GPU programs.
const LIBRARIES: [&str; 13] = [
    "gl", "glew", "glut", "cu", "cudnn", "cufft", "curand", "cusolver", "cusparse", "nccl", "nvml",
    "nvtx", "MPI_",
];
const OPENMP: &str = "omp_";

/// The C library and its math library, which know their own functions best.
static C_LIBRARIES: LazyLock<Vec<Library>> = LazyLock::new(|| {
    // SAFETY: both are glibc's, whose initialisers are safe to run at any time.
    let open = |name| unsafe { Library::new(name) }.ok();
    ["libc.so.6", "libm.so.6"].into_iter().filter_map(open).collect()
});

/// Whether the program itself must define a function that this file only declares.
pub fn is_in_other_file(symbol: &str) -> bool {
    let readable = readable(symbol);
    let name = readable.as_deref().unwrap_or(symbol);
    // A vendor's functions have C linkage, or in our headers the parameters `...`.
    let may_be_vendors = readable.is_none() || plain_name(symbol) == name;
    let is_vendors = is_of_runtime(name) || follows(&LIBRARIES, name) || name.starts_with(OPENMP);
    // SAFETY: the symbol's address is only looked up, and never used.
    let is_in = |library: &Library| unsafe { library.get::<*const ()>(symbol.as_bytes()) }.is_ok();
    !(may_be_vendors && is_vendors
        || symbol.starts_with(CLASS_DATA)
        || SYSTEM.iter().any(|start| name.starts_with(start))
        || C_LIBRARIES.iter().any(is_in))
}

/// Whether a mangled name is in the namespace `std`.
pub fn is_of_cpp_library(symbol: &str) -> bool {
    ["_ZSt", "_ZNSt", "_ZNKSt"].iter().any(|start| symbol.starts_with(start))
}

/// Whether a name is like those of a vendor's runtime. `cuda_init` is a helper of the user's.
pub fn is_of_runtime(name: &str) -> bool {
    follows(&RUNTIMES, name)
}

fn follows(starts: &[&str], name: &str) -> bool {
    let mut rests = starts.iter().filter_map(|start| name.strip_prefix(start));
    rests.any(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// Our headers declare the runtime's functions as C++ functions of `...`.
pub fn plain_name(symbol: &str) -> &str {
    let mangled = symbol.strip_prefix("_Z").and_then(|rest| rest.strip_suffix('z'));
    mangled.map_or(symbol, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()))
}

/// A C++ function's name, without its parameters.
pub fn readable(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok())??;
    parsed.demangle_with_options(&options).ok()
}

/// The name of a function or variable as its declaration has it, without scope or template arguments.
pub fn source_name(symbol: &str) -> String {
    let name = readable(symbol).unwrap_or_else(|| symbol.to_owned());
    let (mut depth, mut outer) = (0, String::new());
    for letter in name.chars() {
        depth += usize::from(letter == '<');
        outer.extend((depth == 0).then_some(letter));
        depth = depth.saturating_sub((letter == '>').into());
    }
    outer.rsplit("::").next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::is_in_other_file;

    #[test]
    fn only_a_library_s_functions_are_known_to_launch_nothing() {
        let libraries = ["printf", "sqrtf", "_Znwm", "cudaFree", "_Z8cudaFreez", "MPI_Init"];
        assert!(!libraries.into_iter().any(is_in_other_file));
        let own = ["run_all", "_Z3runv", "_Z3logPKcz", "_Z8cudaInitv", "cuda_init", "custom"];
        assert!(own.into_iter().all(is_in_other_file));
    }
}
