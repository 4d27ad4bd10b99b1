//! The device that a module is compiled for: its language, launch limits and memory model.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    OpenCl,
    Cuda,
    Hip,
}

/// A kind of device, as `--arch` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Arch {
    /// Any OpenCL device.
    OpenCl,
    Nvidia(Sm),
    Amd(Gfx),
}

/// An NVIDIA compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sm {
    /// 90 for `sm_90`.
    pub number: u16,
    pub features: SmFeatures,
}

/// The instructions that a compute capability may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SmFeatures {
    /// Those that every later device has too.
    Portable,
    /// Also those of its family: the suffix `f`.
    Family,
    /// Also those of this device alone: the suffix `a`.
    Specific,
}

/// An AMD processor. `gfx90a` has major version 9, minor version 0 and stepping 10.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gfx {
    pub major: u8,
    pub minor: u8,
    pub stepping: u8,
}

/// The largest launch that a runtime accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Threads in a group.
    pub group_threads: u64,
    /// Threads in a group, along each dimension.
    pub local_size: [u64; 3],
    /// Groups along each dimension.
    pub num_groups: [u64; 3],
    /// Threads along each dimension.
    pub global_size: [u64; 3],
}

/// The rules of execution in which the languages differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryModel {
    /// A thread that has exited counts as having arrived at every barrier and warp operation.
    pub exit_is_arrival: bool,
    /// An atomic operation orders only the address space that it is in.
    pub orders_spaces_apart: bool,
    pub release_sequence: ReleaseSequence,
    /// An integer division that has no result, and a conversion of a float that is out of range,
    /// give an unspecified value. Otherwise they are undefined behaviour.
    pub has_unspecified_results: bool,
}

/// What becomes of a release when its own thread then stores to the same atomic object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseSequence {
    /// The store ends it, as any thread's does.
    Cpp20,
    /// The store passes it on, unless another thread's store came between.
    C11,
    /// The store passes it on in any case: PTX's "release pattern". Likewise, an acquire takes in
    /// what its thread's earlier atomic reads of the object saw.
    Ptx,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub arch: Arch,
    /// The width of a pointer in memory: 32 or 64. Offsets wrap at this width.
    pub pointer_bits: u32,
    /// Threads in a warp, wavefront or sub-group.
    pub warp_size: u32,
    /// Whether the last group of a dimension may be smaller than the others (OpenCL C 2.0).
    pub allows_partial_groups: bool,
}

impl Target {
    /// With 64-bit pointers, whole groups and the usual size of a warp.
    pub fn new(arch: Arch) -> Self {
        Self { arch, pointer_bits: 64, warp_size: arch.warp_size(), allows_partial_groups: false }
    }

    pub fn language(&self) -> Language {
        self.arch.language()
    }

    pub fn memory_model(&self) -> MemoryModel {
        let cuda = MemoryModel {
            exit_is_arrival: true,
            orders_spaces_apart: false,
            release_sequence: ReleaseSequence::Ptx,
            has_unspecified_results: false,
        };
        match self.language() {
            Language::OpenCl => MemoryModel {
                exit_is_arrival: false,
                orders_spaces_apart: true,
                release_sequence: ReleaseSequence::C11,
                has_unspecified_results: true,
            },
            Language::Cuda => cuda,
            Language::Hip => MemoryModel { release_sequence: ReleaseSequence::Cpp20, ..cuda },
        }
    }

    /// From the table of technical specifications in NVIDIA's programming guide, and that of
    /// hardware features in HIP's documentation. OpenCL leaves the limits to each device, so only
    /// the width of `size_t` bounds them.
    pub fn limits(&self) -> Limits {
        match self.arch {
            Arch::OpenCl => {
                let most = u64::MAX >> (64 - self.pointer_bits.min(63));
                let each = [most; 3];
                Limits {
                    group_threads: most,
                    local_size: each,
                    num_groups: each,
                    global_size: each,
                }
            }
            Arch::Nvidia(_) => Limits {
                group_threads: 1024,
                local_size: [1024, 1024, 64],
                num_groups: [i32::MAX as u64, 65_535, 65_535],
                global_size: [u64::MAX; 3],
            },
            Arch::Amd(_) => Limits {
                group_threads: 1024,
                local_size: [1024; 3],
                num_groups: [u32::MAX.into(), 65_535, 65_535],
                global_size: [u32::MAX.into(); 3],
            },
        }
    }
}

impl Target {
    /// The bytes of shared memory that a block can have: at first, and at most after
    /// `cudaFuncSetAttribute`. NVIDIA's second figure is that of its largest devices, since a binary
    /// also runs on later ones.
    pub fn shared_bytes(&self) -> [u64; 2] {
        match self.arch {
            Arch::OpenCl => [u64::MAX; 2],
            Arch::Nvidia(_) => [48 << 10, 227 << 10],
            Arch::Amd(Gfx { major: 9, minor: 5, .. }) => [160 << 10; 2],
            Arch::Amd(_) => [64 << 10; 2],
        }
    }
}

impl Arch {
    /// The target of a source for which neither a flag nor the build names one.
    pub fn default_for(language: Language) -> Self {
        match language {
            Language::OpenCl => Self::OpenCl,
            Language::Cuda => Self::Nvidia(Sm { number: 80, features: SmFeatures::Portable }),
            Language::Hip => Self::Amd(Gfx { major: 9, minor: 4, stepping: 2 }),
        }
    }

    pub fn language(self) -> Language {
        match self {
            Self::OpenCl => Language::OpenCl,
            Self::Nvidia(_) => Language::Cuda,
            Self::Amd(_) => Language::Hip,
        }
    }

    /// Threads in a warp, unless a compiler flag or the kernel chooses.
    pub fn warp_size(self) -> u32 {
        match self {
            Self::Amd(Gfx { major: ..10, .. }) => 64,
            Self::OpenCl | Self::Nvidia(_) | Self::Amd(_) => 32,
        }
    }
}

impl Sm {
    /// The compute capabilities that NVIDIA has defined since CUDA 8.
    pub const NUMBERS: [u16; 25] = [
        30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103,
        110, 120, 121,
    ];

    /// `None` if there is no such target.
    pub fn new(number: u16, features: SmFeatures) -> Option<Self> {
        let first = match features {
            SmFeatures::Portable => 0,
            SmFeatures::Specific => 90,
            SmFeatures::Family => 100,
        };
        (number >= first && Self::NUMBERS.contains(&number)).then_some(Self { number, features })
    }

    /// Reads what follows `sm_`.
    fn parse(text: &str) -> Option<Self> {
        let (digits, features) = match text.as_bytes().last()? {
            b'a' => (&text[..text.len() - 1], SmFeatures::Specific),
            b'f' => (&text[..text.len() - 1], SmFeatures::Family),
            _ => (text, SmFeatures::Portable),
        };
        Self::new(digits.parse().ok()?, features)
    }
}

impl Gfx {
    /// Reads what follows `gfx`. Settings such as `:xnack+` change nothing that a kernel can see.
    fn parse(text: &str) -> Option<Self> {
        let name = text.split(':').next()?;
        let (major, rest) = name.split_at_checked(name.len().checked_sub(2)?)?;
        let mut digits = rest.chars().map(|digit| digit.to_digit(16).map(|digit| digit as u8));
        let major = major.parse().ok().filter(|major| (7..=13).contains(major))?;
        Some(Self { major, minor: digits.next()??, stepping: digits.next()?? })
    }
}

/// A name that is no [`Arch`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no GPU architecture; give a name such as sm_80, sm_90a, gfx942 or gfx1100")]
pub struct UnknownArch(pub String);

impl FromStr for Arch {
    type Err = UnknownArch;

    fn from_str(text: &str) -> Result<Self, UnknownArch> {
        let nvidia = ["sm_", "compute_"].iter().find_map(|prefix| text.strip_prefix(prefix));
        let nvidia = nvidia.and_then(Sm::parse).map(Self::Nvidia);
        let amd = || text.strip_prefix("gfx").and_then(Gfx::parse).map(Self::Amd);
        nvidia.or_else(amd).ok_or_else(|| UnknownArch(text.to_owned()))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::OpenCl => f.write_str("opencl"),
            Self::Nvidia(Sm { number, features }) => {
                let suffix = match features {
                    SmFeatures::Portable => "",
                    SmFeatures::Family => "f",
                    SmFeatures::Specific => "a",
                };
                write!(f, "sm_{number}{suffix}")
            }
            Self::Amd(Gfx { major, minor, stepping }) => {
                write!(f, "gfx{major}{minor:x}{stepping:x}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reads_back_as_it_is_written() {
        for name in ["sm_52", "sm_90a", "sm_100f", "sm_120", "gfx90a", "gfx942", "gfx1100"] {
            assert_eq!(name.parse::<Arch>().unwrap().to_string(), name);
        }
        assert_eq!("compute_86".parse(), "sm_86".parse::<Arch>());
        assert_eq!("gfx90a:xnack+".parse(), "gfx90a".parse::<Arch>());
    }

    #[test]
    fn a_device_that_does_not_exist_is_refused() {
        for name in ["", "sm_", "sm_81", "sm_80a", "sm_90f", "gfx", "gfx9", "gfx9é", "native"] {
            assert!(name.parse::<Arch>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_wavefront_has_32_lanes_from_gfx10_on() {
        let lanes = |name: &str| name.parse::<Arch>().unwrap().warp_size();
        assert_eq!(["gfx942", "gfx1030", "gfx1100"].map(lanes), [64, 32, 32]);
    }
}
