//! Tells the user how to get a header or a declaration that a source lacks.

use crate::diagnostics::Cause;

/// How the names of a library's headers start, and where to get it.
const LIBRARIES: &[(&[&str], &str)] = &[
    (&["cub/", "thrust/", "cuda/", "nv/"], GET_CUB),
    (
        &["cutlass/", "cute/"],
        "get github.com/NVIDIA/cutlass, and name its `include` folder with -I",
    ),
    (
        &["torch/", "ATen/", "c10/"],
        "kernelproof's model of PyTorch lacks this header. Install PyTorch for `python3`, or name its \
         `torch/include` folder with -I",
    ),
    (&["Python.h"], "`apt install python3-dev`, and name its folder under /usr/include with -I"),
    (&["GL/"], "`apt install libgl-dev freeglut3-dev libglew-dev` brings the usual OpenGL headers"),
    (
        &["hip/", "hipcub/", "hipblas", "hiprand", "rocprim/", "rocblas", "rocwmma/"],
        "kernelproof has headers of its own for HIP, and none for this part of ROCm. \
         Put the code that needs it in a file without kernels",
    ),
];
/// How the names of a toolkit's headers start, and NVIDIA's Python wheel that has them.
const WHEELS: &[(&[&str], &str)] = &[
    (&["cublas"], "nvidia-cublas-cu12"),
    (&["cudnn"], "nvidia-cudnn-cu12"),
    (&["cufft"], "nvidia-cufft-cu12"),
    (&["curand"], "nvidia-curand-cu12"),
    (&["cusolver"], "nvidia-cusolver-cu12"),
    (&["cusparse"], "nvidia-cusparse-cu12"),
    (&["npp"], "nvidia-npp-cu12"),
    (&["nvrtc"], "nvidia-cuda-nvrtc-cu12"),
    (&["nvtx3/", "nvToolsExt"], "nvidia-nvtx-cu12"),
    (&["crt/"], "nvidia-cuda-nvcc-cu12"),
    (&["cuda_", "cudaGL", "cudaTypedefs", "cooperative_groups/"], "nvidia-cuda-runtime-cu12"),
];
/// How the names start that a toolkit declares.
const TOOLKIT_NAMES: [&str; 6] = ["cuda", "cublas", "curand", "CUDA_", "CU_", "CUBLAS_"];

pub const GET_CUB: &str = "CUB, Thrust and libcu++ come with `apt install libcub-dev libthrust-dev \
    libcu++-dev`. Newer ones are in a CUDA toolkit, or in github.com/NVIDIA/cccl, for use with -I";
/// The least that [`crate::Toolkit`] needs.
pub const GET_TOOLKIT: &str = "install a CUDA toolkit, or only its headers with `pip install \
    nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12 nvidia-cuda-cccl-cu12`";

pub fn about(cause: &Cause, had_toolkit: bool) -> Option<String> {
    match cause {
        Cause::MissingHeader(name) => Some(about_header(name, had_toolkit)),
        Cause::Undeclared(name) if !had_toolkit && starts_with_any(name, &TOOLKIT_NAMES) => {
            Some(format!("kernelproof's own headers lack `{name}`. If it is CUDA's, {GET_TOOLKIT}"))
        }
        _ => None,
    }
}

fn about_header(name: &str, had_toolkit: bool) -> String {
    let row = |table: &[(&[&str], &'static str)]| {
        table.iter().find(|(starts, _)| starts_with_any(name, starts)).map(|&(_, text)| text)
    };
    match (row(LIBRARIES), row(WHEELS)) {
        (Some(how), _) => how.to_owned(),
        (_, Some(wheel)) if had_toolkit => format!(
            "the toolkit lacks `{name}`. Name a full one with --cuda-path, or `pip install {wheel}` \
             if it is made of wheels"
        ),
        (_, Some(wheel)) => format!("`{name}` is CUDA's: {GET_TOOLKIT} and `{wheel}`"),
        (None, None) => format!("name the folder that has `{name}` with -I"),
    }
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}
