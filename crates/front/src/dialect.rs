//! The variants of each language that a source may be written in, and clang's flags for them.

use kp_ir::Language;

use crate::{Libraries, Source, Toolkit};

/// Clang's output must be what the source says, in full: no pass runs, but `-O1` gives inline
/// functions their bodies and variables their scopes.
pub const FOR_LOWERING: &str =
    "-O1 -Xclang -disable-llvm-passes -g -Xclang -debug-info-kind=standalone";
const EVERY_DIALECT: &str = "-fdebug-compilation-dir=. -fdiscard-value-names \
    -fno-strict-aliasing -fno-strict-return -ffp-contract=off -Wno-everything \
    -fno-color-diagnostics -fno-crash-diagnostics -fbracket-depth=256";
const OPENCL: &str = "-x cl";
/// HIP is compiled as CUDA with headers of its own, so that the lowering has one ABI to know.
/// With C++20's modules on, clang confuses the host's and the device's overloads in a prelude.
const CUDA: &str = "-x cuda --cuda-device-only -nogpuinc -nogpulib --cuda-gpu-arch=sm_80 \
    --cuda-noopt-device-debug -Xclang -target-feature -Xclang +ptx80 -std=gnu++17 \
    -fno-threadsafe-statics -Xclang -fcuda-allow-variadic-functions \
    -Xclang -fno-cxx-modules";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Calls itself 1.2, which a driver builds when no flag names a version, but has the features
    /// and extensions of a device for 3.0.
    OpenCl12Extended,
    /// Has fewer reserved names, and no generic address space.
    OpenCl12,
    /// 3.0 with every optional feature, unless the flags name a version.
    OpenCl,
    Cuda,
    /// With the helpers that sources for GPUVerify take for granted.
    CudaForGpuVerify,
    /// As that, for a source that gives its own meaning to the names of standard types.
    CudaWithOwnTypes,
    /// With the headers of the user's toolkit.
    CudaToolkit,
    Hip,
}

/// The version of OpenCL C that the flags ask for, such as `cl2.0`.
pub fn requested_version(source: &Source) -> Option<String> {
    source.flags.iter().rev().find_map(|flag| flag.strip_prefix("-cl-std=")).map(str::to_lowercase)
}

impl Dialect {
    /// A source has the first of these that clang accepts it in.
    pub fn candidates(source: &Source, libraries: &Libraries) -> impl Iterator<Item = Self> {
        let is_named = source.cuda_path.is_some() || Toolkit::in_flags(&source.flags).is_some();
        let all: &[Self] = match source.language() {
            Language::OpenCl if requested_version(source).is_some() => &[Self::OpenCl],
            Language::OpenCl => &[Self::OpenCl12Extended, Self::OpenCl12, Self::OpenCl],
            Language::Cuda if is_named => &[Self::CudaToolkit],
            Language::Cuda => &[Self::Cuda, Self::CudaForGpuVerify, Self::CudaWithOwnTypes],
            Language::Hip => &[Self::Hip],
        };
        // A toolkit that was not asked for comes last, so it costs nothing where it is not needed.
        let is_unasked = libraries.toolkit.is_some() && !is_named;
        all.iter().copied().chain(is_unasked.then_some(Self::CudaToolkit))
    }

    pub fn flags(self, pointer_bits: u32) -> impl Iterator<Item = &'static str> {
        let (target, own): (_, &[&str]) = match self {
            Self::OpenCl | Self::OpenCl12Extended => {
                (["--target=spir", "--target=spir64"], &[OPENCL, "-cl-std=CL3.0"])
            }
            Self::OpenCl12 => (["--target=spir", "--target=spir64"], &[OPENCL, "-cl-std=CL1.2"]),
            Self::Cuda
            | Self::CudaForGpuVerify
            | Self::CudaWithOwnTypes
            | Self::CudaToolkit
            | Self::Hip => (["-m32", ""], &[CUDA]),
        };
        let groups = [EVERY_DIALECT, target[usize::from(pointer_bits == 64)]];
        groups.into_iter().chain(own.iter().copied()).flat_map(str::split_whitespace)
    }

    /// Our headers that precede the source.
    pub fn prelude(self) -> &'static str {
        match self {
            Self::OpenCl | Self::OpenCl12 | Self::OpenCl12Extended => "kernelproof/opencl.h",
            Self::Cuda | Self::Hip => "kernelproof/cuda.h",
            Self::CudaForGpuVerify | Self::CudaWithOwnTypes => "kernelproof/gpuverify.h",
            Self::CudaToolkit => "kernelproof/toolkit.h",
        }
    }

    /// Definitions that apply to the source, and not to a precompiled prelude.
    pub fn macros(self) -> &'static [&'static str] {
        match self {
            Self::CudaWithOwnTypes => &["-Dsize_t=size_t_", "-Dclock_t=clock_t_", "-Duchar=uchar_"],
            Self::OpenCl12Extended => &["-D__KP_CLAIMS_OPENCL_1_2"],
            _ => &[],
        }
    }

    pub fn is_for_gpuverify(self) -> bool {
        matches!(self, Self::CudaForGpuVerify | Self::CudaWithOwnTypes)
    }

    /// Whether the prelude takes longer to parse than to load.
    pub fn is_precompiled(self) -> bool {
        !matches!(self, Self::OpenCl | Self::OpenCl12 | Self::OpenCl12Extended)
    }
}
