//! Our headers, which are part of the executable and are unpacked on first use.
//!
//! `kernelproof/` holds the preludes, `vendor/` stands in for the headers of CUDA and HIP,
//! `override/` comes before even those of a toolkit, and `fallback/` has just enough of some host
//! libraries for a source to parse where they are not installed. `pytorch/` stands in for PyTorch's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::precompiled::hash;

macro_rules! embed {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../include/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embed! {
    "fallback/mpi.h"
    "fallback/nccl.h"
    "fallback/omp.h"
    "kernelproof/amdgcn.h"
    "kernelproof/annotations.h"
    "kernelproof/atomics.h"
    "kernelproof/clusters.h"
    "kernelproof/collectives.h"
    "kernelproof/cuda.h"
    "kernelproof/device.h"
    "kernelproof/errors.h"
    "kernelproof/gpuverify.h"
    "kernelproof/groups.h"
    "kernelproof/hip_macros.h"
    "kernelproof/intrinsics.h"
    "kernelproof/keywords.h"
    "kernelproof/libc.h"
    "kernelproof/math.h"
    "kernelproof/narrow.h"
    "kernelproof/narrow_forms.h"
    "kernelproof/native.h"
    "kernelproof/native_textures.h"
    "kernelproof/opencl.h"
    "kernelproof/ordered.h"
    "kernelproof/packed.h"
    "kernelproof/pipeline.h"
    "kernelproof/random.h"
    "kernelproof/release.h"
    "kernelproof/respelled.h"
    "kernelproof/runtime.h"
    "kernelproof/tensor_map.h"
    "kernelproof/textures.h"
    "kernelproof/threads.h"
    "kernelproof/toolkit.h"
    "kernelproof/vector_operators.h"
    "kernelproof/vectors.h"
    "override/assert.h"
    "override/cooperative_groups.h"
    "override/cuda.h"
    "override/cuda/atomic"
    "pytorch/accessors.h"
    "pytorch/atomics.h"
    "pytorch/bindings.h"
    "pytorch/checks.h"
    "pytorch/device.h"
    "pytorch/dispatch.h"
    "pytorch/factories.h"
    "pytorch/model.h"
    "pytorch/operators.h"
    "pytorch/options.h"
    "pytorch/python.h"
    "pytorch/scalars.h"
    "pytorch/tensor.h"
    "vendor/cuComplex.h"
    "vendor/cublas_v2.h"
    "vendor/cuda.h"
    "vendor/cuda_bf16.h"
    "vendor/cuda_fp16.h"
    "vendor/cuda_fp8.h"
    "vendor/hipcub/hipcub.hpp"
    "vendor/math_constants.h"
    "vendor/mma.h"
};

/// The vendors' headers that only bring in another of ours, or nothing that the prelude lacks:
/// a folder, a text, and the names that have it.
const ALIASES: &[(&str, &str, &str)] = &[
    (
        "override",
        "",
        "cooperative_groups/reduce.h cooperative_groups/scan.h \
        cooperative_groups/memcpy_async.h cuda_pipeline.h cuda_pipeline_primitives.h \
        curand_mtgp32_kernel.h device_atomic_functions.h device_functions.h \
        device_launch_parameters.h math_functions.h texture_fetch_functions.h",
    ),
    (
        "override",
        "#define CURAND_KERNEL_H_\n#if __has_include(<curand.h>)\n#include <curand.h>\n#endif\n",
        "curand_kernel.h",
    ),
    // With a toolkit, its 16-bit floats are read first, and their include guards keep ours out.
    ("override", "#include <cuda_bf16.h>\n#include \"../vendor/mma.h\"\n", "mma.h"),
    (
        "vendor",
        "",
        "builtin_types.h channel_descriptor.h cuda_runtime.h \
        cuda_occupancy.h cuda_runtime_api.h cuda_texture_types.h device_types.h driver_functions.h \
        surface_types.h driver_types.h host_defines.h texture_types.h \
        vector_functions.h vector_types.h hip/device_functions.h hip/hip_common.h \
        hip/hip_cooperative_groups.h hip/hip_runtime.h hip/hip_runtime_api.h \
        hip/hip_vector_types.h hip/math_functions.h",
    ),
    (
        "vendor",
        "#ifdef __KP_TOOLKIT\nextern \"C\" cudaError_t cudaProfilerStart(), cudaProfilerStop();\n#endif\n",
        "cuda_profiler_api.h",
    ),
    (
        "pytorch/model",
        "#include <../model.h>\n",
        "torch/all.h torch/cuda.h torch/extension.h torch/library.h torch/python.h torch/script.h \
        torch/serialize/tensor.h torch/torch.h torch/types.h torch/version.h pybind11/pybind11.h \
        pybind11/stl.h ATen/AccumulateType.h ATen/ATen.h ATen/ceil_div.h ATen/Context.h \
        ATen/core/Tensor.h ATen/core/TensorAccessor.h ATen/cuda/detail/KernelUtils.h ATen/DeviceGuard.h \
        ATen/Dispatch.h ATen/Functions.h ATen/Operators.h ATen/OpMathType.h ATen/record_function.h \
        ATen/Tensor.h c10/core/Device.h c10/core/DeviceGuard.h c10/core/ScalarType.h c10/macros/Macros.h \
        c10/util/BFloat16.h c10/util/Exception.h c10/util/Float8_e4m3fn.h c10/util/Float8_e4m3fnuz.h \
        c10/util/Float8_e5m2.h c10/util/Half.h c10/util/irange.h c10/util/Optional.h",
    ),
    ("pytorch/model", "#include <../atomics.h>\n", "ATen/cuda/Atomic.cuh THC/THCAtomics.cuh"),
    ("pytorch/model", "#include <../python.h>\n", "Python.h"),
    (
        "pytorch/cuda",
        "#include <../device.h>\n",
        "ATen/cuda/CUDAContext.h ATen/cuda/CUDAContextLight.h ATen/cuda/Exceptions.h \
        ATen/cuda/CUDAUtils.h c10/cuda/CUDAException.h c10/cuda/CUDAFunctions.h c10/cuda/CUDAGuard.h \
        c10/cuda/CUDAMacros.h c10/cuda/CUDAStream.h",
    ),
    ("vendor", "#include <cuda.h>\n", "cudaTypedefs.h"),
    ("vendor", "#include <cublas_v2.h>\n", "cublas.h cublasLt.h"),
    ("vendor", "#include <cuda_bf16.h>\n", "hip/hip_bf16.h hip/hip_bfloat16.h"),
    ("vendor", "#include <cuda_fp16.h>\n", "hip/hip_fp16.h"),
    (
        "vendor",
        "#include <hipcub/hipcub.hpp>\n",
        "hipcub/block/block_load.hpp hipcub/block/block_reduce.hpp hipcub/block/block_scan.hpp \
        hipcub/block/block_store.hpp hipcub/warp/warp_reduce.hpp hipcub/warp/warp_scan.hpp",
    ),
];

pub enum Headers {
    /// In the user's cache, under a name that their contents decide.
    Kept(PathBuf),
    /// Where there is no cache to write to.
    Temporary(TempDir),
}

impl Headers {
    pub fn unpack() -> io::Result<Self> {
        match dirs::cache_dir().map(|cache| keep_in(&cache.join("kernelproof/headers"))) {
            Some(Ok(folder)) => Ok(Self::Kept(folder)),
            _ => write_in(&std::env::temp_dir()).map(Self::Temporary),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        match self {
            Self::Kept(folder) => folder.join(name),
            Self::Temporary(folder) => folder.path().join(name),
        }
    }
}

/// The folder appears whole or not at all, however many processes race to make it.
fn keep_in(parent: &Path) -> io::Result<PathBuf> {
    let folder = parent.join(format!("{:016x}", hash((FILES, ALIASES))));
    if !folder.is_dir() {
        fs::create_dir_all(parent)?;
        let fresh = write_in(parent)?;
        fs::rename(&fresh, &folder).or_else(|error| folder.is_dir().then_some(()).ok_or(error))?;
    }
    // Precompiled headers are written here later.
    tempfile::tempfile_in(&folder)?;
    Ok(folder)
}

fn write_in(parent: &Path) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("kernelproof-").tempdir_in(parent)?;
    let aliases = ALIASES.iter().flat_map(|&(group, text, names)| {
        names.split_whitespace().map(move |name| (Path::new(group).join(name), text))
    });
    for (name, text) in FILES.iter().map(|&(name, text)| (name.into(), text)).chain(aliases) {
        let path = folder.path().join::<PathBuf>(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, text)?;
    }
    Ok(folder)
}
