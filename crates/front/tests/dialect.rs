//! Sources in nvcc's dialect, the headers that they are read with, and the advice when one is missing.

use std::path::Path;
use std::time::{Duration, Instant};

use kp_front::{Error, Source, Toolchain};
use kp_ir::{Language, Module, Op};

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in files.iter().map(|(name, text)| (root.join(name), text)) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

fn compile(source: &Source) -> Result<Module, Error> {
    Toolchain::find()?.compile(source, Instant::now() + Duration::from_secs(300))
}

fn cuda(text: &str) -> Source {
    Source { text: Some(text.into()), ..Source::new("k.cu", Language::Cuda) }
}

#[test]
fn a_respelled_header_keeps_its_lines_and_columns() {
    let line =
        "  __shared__ alignas(16) int s[4]; T::Index i = t.get<1>(); __syncthreads(); s[i] = 0;";
    let header = format!("template <class T> __global__ void k(T t) {{\n{line}\n}}\n");
    let main = "#include \"k;.cuh\"
        struct A { typedef int Index; template <int N> __device__ int get() { return N; } };
        void launch() { k<A> << <1, 1 >> > (A()); }";
    let root = tempfile::tempdir().unwrap();
    write(root.path(), &[("k;.cuh", &header), ("k.cu", main)]);
    let source = Source::new(root.path().join("k.cu"), Language::Cuda);
    let module = compile(&source).unwrap_or_else(|error| panic!("{error}"));
    let mut insts = module.functions.values().flat_map(|function| function.insts());
    let barrier = insts.find(|inst| matches!(inst.op, Op::Barrier { .. })).unwrap();
    let place = &module.locations[barrier.loc];
    assert!(module.files[place.file as usize].ends_with("k;.cuh"));
    assert_eq!((place.line, place.column as usize), (2, line.find("__sync").unwrap() + 1));
}

#[test]
fn a_missing_header_comes_with_advice() {
    let advice = |name| compile(&cuda(&format!("#include <{name}>"))).unwrap_err().to_string();
    assert!(advice("cudnn_absent.h").contains("nvidia-cudnn-cu12"));
    assert!(advice("cub/absent.cuh").contains("apt install libcub-dev"));
    assert!(advice("own.h").ends_with("help: name the folder that has `own.h` with -I"));
}

#[test]
fn a_kernel_of_cub_is_a_librarys_and_is_no_template_of_the_user() {
    let source = cuda("#include <cub/util_device.cuh>\n__global__ void own() {}");
    let (toolchain, module) = (Toolchain::find().unwrap(), compile(&source).unwrap());
    let libraries = toolchain.libraries(&source).unwrap();
    let (theirs, own): (Vec<_>, _) =
        module.kernels.iter().partition(|k| libraries.define(&module, k));
    assert_eq!(Vec::from_iter(own.iter().map(|kernel| &kernel.name)), ["own"]);
    assert!(theirs[0].name.contains("EmptyKernel"));
    assert_eq!(toolchain.kernel_templates(&source, &module, Instant::now()).unwrap(), []);
}

#[test]
fn a_toolkit_on_the_search_path_is_taken_as_named() {
    let root = tempfile::tempdir().unwrap();
    write(root.path(), &[("include/cuda_runtime.h", ""), ("include/crt/host_defines.h", "")]);
    let flags = vec![format!("-I{}", root.path().join("include").display())];
    let libraries = Toolchain::find().unwrap().libraries(&Source { flags, ..cuda("") }).unwrap();
    assert_eq!(libraries.toolkit.unwrap().root, root.path());
}

#[test]
fn the_host_code_beside_the_real_libraries_compiles() {
    let headers = ["cub/cub.cuh", "cuda/pipeline", "thrust/device_vector.h"];
    let includes = String::from_iter(headers.map(|name| format!("#include <{name}>\n")));
    let source = cuda(&(includes + "__global__ void k() {}\nvoid launch() { k<<<1, 1>>>(); }"));
    let deadline = Instant::now() + Duration::from_secs(300);
    let assembly = Toolchain::find().unwrap().host_assembly(&source, deadline);
    assert!(assembly.unwrap_or_else(|error| panic!("{error}")).contains("cudaConfigureCall"));
}
