//! Tells the formats apart by their contents, and says what any other file seems to be.

use object::elf as gabi;

use crate::audit::Audit;
use crate::bytes::Bytes;
use crate::elf::Elf;
use crate::statistics::Statistics;
use crate::{Foreign, amd, host, nvidia, package, spirv, zebin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Zebin,
    Archive,
    CodeObject,
    Bundle,
    Cubin,
    Fatbin,
    Spirv,
    /// An executable, shared library or object file.
    Host,
    /// A static library, or another `ar` archive that is not ocloc's.
    Library,
    /// A wheel, or another zip file.
    Zip,
}

pub const BITCODE: Foreign = Foreign("not a device binary: it seems to be LLVM bitcode");
pub const PATCH_TOKENS: Foreign = Foreign(
    "an Intel binary in the older patch-token format, which is not checked; \
     build it with `ocloc compile --format zebin`",
);
pub const OFFLOAD_PACKAGE: Foreign = Foreign("an LLVM offload package, which is not checked");
const HOST_ELF: Foreign = Foreign(
    "not a device binary: it is an executable, library or object for the host, with no device code",
);
const CUT_ELF: Foreign = Foreign("an ELF file that is cut short before it names its machine");
const THIN_ARCHIVE: Foreign =
    Foreign("a thin archive, which only names its members; give those files, or their folder");
const ZIP: Foreign = Foreign("not a device binary: it is a wheel or zip file with no device code");

const MAGIC: &[(&[u8], Result<Format, Foreign>)] = &[
    (amd::bundle::MAGIC, Ok(Format::Bundle)),
    (amd::bundle::COMPRESSED_MAGIC, Ok(Format::Bundle)),
    (&nvidia::fatbin::MAGIC.to_le_bytes(), Ok(Format::Fatbin)),
    (&rspirv::spirv::MAGIC_NUMBER.to_le_bytes(), Ok(Format::Spirv)),
    (&rspirv::spirv::MAGIC_NUMBER.to_be_bytes(), Ok(Format::Spirv)),
    (b"BC\xc0\xde", Err(BITCODE)),
    (b"\xde\xc0\x17\x0b", Err(BITCODE)),
    (b"CTNI", Err(PATCH_TOKENS)),
    (b"\x10\xff\x10\xad", Err(OFFLOAD_PACKAGE)),
    (b"MZ", Err(Foreign("not a device binary: it seems to be a Windows executable"))),
    (b"\xcf\xfa\xed\xfe", Err(Foreign("not a device binary: it seems to be a macOS executable"))),
    (b"\x1f\x8b", Err(Foreign("not a device binary: it seems to be a gzip file"))),
    (b"PK\x03\x04", Err(ZIP)),
    (&object::archive::THIN_MAGIC, Err(THIN_ARCHIVE)),
];

impl Foreign {
    /// Whether it is, or may hold, device code after all, which cannot be checked.
    pub fn is_unchecked(&self) -> bool {
        matches!(*self, PATCH_TOKENS | OFFLOAD_PACKAGE | CUT_ELF | THIN_ARCHIVE)
    }
}

impl Format {
    pub fn of(bytes: &[u8]) -> Result<Self, Foreign> {
        match Self::of_member(bytes) {
            _ if bytes.starts_with(&object::archive::MAGIC) => {
                Ok(if zebin::archive::is_oclocs(bytes) { Self::Archive } else { Self::Library })
            }
            Err(HOST_ELF) => Ok(Self::Host),
            Err(ZIP) => Ok(Self::Zip),
            other => other,
        }
    }

    /// What a file of this format is if it holds no device code, unless it always does.
    pub fn when_empty(self) -> Option<Foreign> {
        match self {
            Self::Host => Some(HOST_ELF),
            Self::Library => {
                Some(Foreign("not a device binary: it is an `ar` archive with no device code"))
            }
            Self::Zip => Some(ZIP),
            Self::Zebin
            | Self::Archive
            | Self::CodeObject
            | Self::Bundle
            | Self::Cubin
            | Self::Fatbin
            | Self::Spirv => None,
        }
    }

    /// Like [`Self::of`], but blind to archives and to the files of the host.
    pub fn of_member(bytes: &[u8]) -> Result<Self, Foreign> {
        if bytes.starts_with(&gabi::ELFMAG) {
            return Self::of_elf(bytes);
        }
        if let Some((_, format)) = MAGIC.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            return format.clone();
        }
        let start = &bytes[..bytes.len().min(4096)];
        let has_byte_order_mark = start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff");
        let is_text =
            start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
        Err(Foreign(if bytes.is_empty() {
            "not a device binary: the file is empty"
        } else if is_text || has_byte_order_mark {
            "not a device binary: it seems to be a text file"
        } else {
            "not a device binary: it seems to be data, and starts with no known magic number"
        }))
    }

    fn of_elf(bytes: &[u8]) -> Result<Self, Foreign> {
        const ET_OPENCL: std::ops::RangeInclusive<u16> = 0xff01..=0xff05;
        let (Some(kind), Some(machine)) = (bytes.u16_at(16), bytes.u16_at(18)) else {
            return Err(CUT_ELF);
        };
        match gabi::Machine(machine) {
            zebin::MACHINE => return Ok(Self::Zebin),
            gabi::EM_AMDGPU => return Ok(Self::CodeObject),
            gabi::EM_CUDA => return Ok(Self::Cubin),
            _ if ET_OPENCL.contains(&kind) => return Err(PATCH_TOKENS),
            _ => {}
        }
        // A device binary with the wrong machine is a faulty one, not a foreign one.
        let sections = Elf::section_names(bytes);
        let has = |name: &[u8]| sections.contains(&name);
        if has(b".ze_info") {
            Ok(Self::Zebin)
        } else if has(b".nv.info") {
            Ok(Self::Cubin)
        } else if has(b".note") && gabi::OsAbi(bytes[7]) == amd::OS_ABI_HSA {
            Ok(Self::CodeObject)
        } else {
            Err(HOST_ELF)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Zebin => "zebin",
            Self::Archive => "archive",
            Self::CodeObject => "code object",
            Self::Bundle => "offload bundle",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::Spirv => "SPIR-V",
            Self::Host => "host binary",
            Self::Library => "static library",
            Self::Zip => "zip file",
        }
    }

    pub fn check(self, bytes: &[u8], audit: &mut Audit<'_>) -> Statistics {
        let check = match self {
            Self::Zebin => zebin::check,
            Self::Archive => zebin::archive::check,
            Self::CodeObject => amd::check,
            Self::Bundle => amd::bundle::check,
            Self::Cubin => nvidia::check,
            Self::Fatbin => nvidia::fatbin::check,
            Self::Spirv => spirv::check,
            Self::Host => host::check,
            Self::Library => package::check_library,
            Self::Zip => package::check_zip,
        };
        let mut statistics = Statistics::opaque(self.name(), bytes);
        check(bytes, audit, &mut statistics);
        statistics
    }
}
