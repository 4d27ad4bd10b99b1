//! The macros that nvcc and hipcc predefine for a target, as flags for clang.
//!
//! Clang always generates code for one NVIDIA device, so that the lowering has one ABI to know.
//! These macros are all that tells a source which device it is built for.

use kp_ir::{Arch, Gfx, Sm, SmFeatures};

use crate::Source;

/// Clang's own, which neither vendor's compiler has. A source would take itself to be built by
/// clang for an NVIDIA device.
const CLANG_ONLY: [&str; 4] = ["__CUDA__", "__CUDA_ARCH__", "__NVPTX__", "__PTX__"];
const HIP: &str = "__HIP__ __HIPCC__ __HIP_PLATFORM_AMD__ __AMD__ __AMDGPU__ __AMDGCN__";
const HIP_DEVICE: &str = "__HIP_DEVICE_COMPILE__ __HAS_FMAF__ __HAS_FP64__ __HAS_LDEXPF__";

/// A CUDA or HIP source is compiled twice, once for each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Device,
    Host,
}

pub fn predefined(source: &Source, side: Side) -> Vec<String> {
    let defined = match source.arch {
        Arch::OpenCl => return Vec::new(),
        Arch::Nvidia(sm) => nvcc(sm, side),
        Arch::Amd(gfx) => hipcc(gfx, source.warp_size(), side),
    };
    let removed = CLANG_ONLY.iter().map(|name| format!("-U{name}"));
    removed.chain(defined.iter().map(|definition| format!("-D{definition}"))).collect()
}

/// The CUDA release that our headers stand for, as `CUDART_VERSION` writes it: 12.6, or the first
/// that can build for a later target.
pub fn cuda_release(sm: Sm) -> u32 {
    match (sm.number, sm.features) {
        (88 | 110, _) => 13_000,
        (103 | 121, _) | (_, SmFeatures::Family) => 12_090,
        (100.., _) => 12_080,
        _ => 12_060,
    }
}

/// The macro that nvcc defines for a target such as `sm_90a`.
pub fn feature_macro(sm: Sm) -> Option<String> {
    (sm.features == SmFeatures::Specific).then(|| format!("__CUDA_ARCH_FEAT_SM{}_ALL", sm.number))
}

/// `__CUDACC__` and its version come from the prelude, since a toolkit has a say in them.
fn nvcc(sm: Sm, side: Side) -> Vec<String> {
    let value = sm.number * 10;
    let mut macros = vec![
        "__NVCC__".into(),
        "__NVCC_DIAG_PRAGMA_SUPPORT__".into(),
        format!("__CUDA_ARCH_LIST__={value}"),
        format!("__KP_CUDA_RELEASE={}", cuda_release(sm)),
    ];
    if side == Side::Device {
        macros.extend([format!("__CUDA_ARCH__={value}"), "CUDA_DOUBLE_MATH_FUNCTIONS".into()]);
        let further: &[&str] = match sm.features {
            SmFeatures::Portable => &[],
            SmFeatures::Family => &["__CUDA_ARCH_FAMILY_SPECIFIC__"],
            SmFeatures::Specific => &["__CUDA_ARCH_FAMILY_SPECIFIC__", "__CUDA_ARCH_SPECIFIC__"],
        };
        macros.extend(further.iter().map(|name| format!("{name}={value}")));
        macros.extend(feature_macro(sm));
    }
    macros
}

fn hipcc(gfx: Gfx, lanes: u32, side: Side) -> Vec<String> {
    let mut macros: Vec<String> = HIP.split_whitespace().map(String::from).collect();
    // The host's half is built once for all devices, and hipcc tells it of 64 lanes.
    let lanes = if side == Side::Host { 64 } else { lanes };
    macros.extend(["", "__"].map(|ending| format!("__AMDGCN_WAVEFRONT_SIZE{ending}={lanes}")));
    if side == Side::Device {
        let name = Arch::Amd(gfx);
        macros.extend(HIP_DEVICE.split_whitespace().map(String::from));
        macros.extend([
            format!("__{name}__"),
            format!("__GFX{}__", gfx.major),
            format!("__amdgcn_processor__=\"{name}\""),
            format!("__amdgcn_target_id__=\"{name}\""),
            format!("__AMDGCN_CUMODE__={}", u8::from(gfx.major < 10)),
        ]);
    }
    macros
}
