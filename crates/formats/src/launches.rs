//! `launches.json`: GPUVerify's list of intercepted launches, with fields of our own added.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Case, Program, Unusable, split_options};
use kp_files::beside;
use kp_ir::Language;
use kp_launch::{
    Data, Dims, Error, HostArgument, HostMemory, ImageLayout, Launch, Positional, Sizes, Span,
};

/// The version of our additions. GPUVerify's files have none.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "an object that describes a launch")]
pub struct Entry {
    #[serde(default)]
    pub format: u32,
    pub language: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endianness: Option<String>,
    /// Relative to the launch file, as are the folders of `-I` and the files of `data`.
    pub kernel_file: String,
    pub entry_point: String,
    pub global_size: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_size: Option<Vec<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global_offset: Option<Vec<u64>>,
    #[serde(default)]
    pub compiler_flags: String,
    /// For CUDA and HIP: the target, and the bytes of dynamic shared memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_arguments: Option<Vec<Argument>>,
    /// How often the program made this launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// Why the launch cannot be checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<String>,
    /// The error with which the driver refused it. Its sizes then mean nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Argument {
    Scalar {
        #[serde(skip_serializing_if = "Option::is_none")]
        value: Option<String>,
    },
    Array(Array),
    Image {
        #[serde(skip_serializing_if = "Option::is_none")]
        layout: Option<ImageLayout>,
        #[serde(skip_serializing_if = "Option::is_none")]
        data: Option<String>,
        /// As for an array, if it is made on a buffer.
        #[serde(skip_serializing_if = "Option::is_none")]
        buffer: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        offset: Option<u64>,
    },
    Sampler {
        /// OpenCL C's `CLK_*` flags.
        #[serde(skip_serializing_if = "Option::is_none")]
        clk_flags: Option<u32>,
    },
    /// One for each scalar and pointer of a struct or a vector.
    Members {
        members: Vec<Self>,
    },
    /// An object that was not recorded, such as a pipe.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Array {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_space: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
    /// Arguments of one launch with the same number are parts of one allocation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<u64>,
    /// The byte of that allocation at which this part starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// The byte of this part that the argument points to, if not its first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer_at: Option<u64>,
}

pub fn language_name(language: Language) -> &'static str {
    match language {
        Language::OpenCl => "OpenCL",
        Language::Cuda => "CUDA",
        Language::Hip => "HIP",
    }
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Vec<Result<Case, Unusable>>, Error> {
    let entries: Vec<&RawValue> = serde_json::from_str(text)
        .map_err(|error| Error::Format(format!("not a list of launches in JSON: {error}")))?;
    let case = |raw: &RawValue| {
        let entry: Entry = serde_json::from_str(raw.get()).map_err(|error| {
            let value: serde_json::Value = serde_json::from_str(raw.get()).unwrap_or_default();
            let name = value["entry_point"].as_str().unwrap_or_default().to_owned();
            Unusable::Faulty { name, reason: format!("{error} of the entry") }
        })?;
        let name = entry.entry_point.clone();
        if let Some(error) = entry.refused {
            return Err(Unusable::Refused { name, error, count: entry.count.unwrap_or(1) });
        }
        match entry.skip {
            Some(reason) => Err(Unusable::Skipped { name, reason }),
            None => entry.case(path).map_err(|reason| Unusable::Faulty { name, reason }),
        }
    };
    Ok(entries.into_iter().map(case).collect())
}

impl Entry {
    fn case(self, path: &Path) -> Result<Case, String> {
        if self.format > FORMAT {
            return Err(format!(
                "it has format {}; this release reads up to {FORMAT}",
                self.format
            ));
        }
        let mut languages = [Language::OpenCl, Language::Cuda, Language::Hip].into_iter();
        let language =
            languages.find(|&it| language_name(it) == self.language).ok_or_else(|| {
                format!(
                    "`language` must be \"OpenCL\", \"CUDA\" or \"HIP\", not {:?}",
                    self.language
                )
            })?;
        let arch =
            self.arch.map(|it| it.parse()).transpose().map_err(|why| format!("`arch`: {why}"))?;
        if self.endianness.is_some_and(|order| order != "little") {
            return Err("only launches on a little-endian device can be checked".to_owned());
        }
        let dims = |key: &str, numbers: &[u64]| {
            if numbers.len() != self.global_size.len() {
                return Err(format!("`{key}` and `global_size` differ in their dimensions"));
            }
            Dims::known(numbers).map_err(|why| format!("`{key}`: {why}"))
        };
        let sizes = Sizes {
            span: Some(Span::Threads(dims("global_size", &self.global_size)?)),
            local: self.local_size.map(|numbers| dims("local_size", &numbers)).transpose()?,
            offset: self
                .global_offset
                .map(|numbers| dims("global_offset", &numbers))
                .transpose()?,
            driver_picks_local: true,
        };
        let positional = match self.kernel_arguments {
            None => Positional::None,
            Some(arguments) => {
                let each = arguments.into_iter().enumerate().map(|(index, argument)| {
                    argument.host(path).map_err(|why| format!("argument {index}: {why}"))
                });
                Positional::All(each.collect::<Result<_, _>>()?)
            }
        };
        let flags = map_include_folders(split_options(&self.compiler_flags), |folder| {
            beside(path, folder).to_string_lossy().into_owned()
        });
        let program =
            Program { language, arch, ..Program::opencl(beside(path, &self.kernel_file), flags) };
        // In GPUVerify's files, and those written by hand, what is left out takes every value.
        let (kernel, is_captured) = (Some(self.entry_point), self.format > 0);
        let (shared_bytes, ignores_host) = (self.shared_bytes, language != Language::OpenCl);
        let launch = Launch {
            kernel,
            sizes,
            positional,
            shared_bytes,
            ignores_host,
            is_captured,
            ..Launch::default()
        };
        Ok(Case { count: self.count.unwrap_or(1), ..Case::new(program, launch) })
    }
}

/// Rewrites the folder of each `-I`.
pub fn map_include_folders(flags: Vec<String>, mut map: impl FnMut(&str) -> String) -> Vec<String> {
    let each = |flag: String| {
        flag.strip_prefix("-I").map(|folder| format!("-I{}", map(folder))).unwrap_or(flag)
    };
    flags.into_iter().map(each).collect()
}

impl Argument {
    fn host(self, path: &Path) -> Result<HostArgument, String> {
        let contents = |file: Option<String>| {
            file.map_or(Data::Arbitrary, |file| Data::File(beside(path, &file)))
        };
        Ok(match self {
            Self::Unknown | Self::Scalar { value: None } | Self::Sampler { clk_flags: None } => {
                HostArgument::Unknown
            }
            Self::Scalar { value: Some(hex) } => HostArgument::from_hex(&hex)?,
            Self::Sampler { clk_flags: Some(flags) } => HostArgument::Sampler(flags),
            Self::Array(Array { size, address_space, data, buffer, offset, pointer_at }) => {
                let length = |file: &String| Some(beside(path, file).metadata().ok()?.len());
                HostArgument::Memory(HostMemory {
                    size: size.or_else(|| data.as_ref().and_then(length)),
                    data: contents(data),
                    within: buffer.map(|buffer| (buffer, offset.unwrap_or(0))),
                    pointer_at: pointer_at.unwrap_or(0),
                    is_local: address_space.map(|space| space == "local"),
                    ..HostMemory::default()
                })
            }
            Self::Members { members } => HostArgument::Members(
                members.into_iter().map(|it| it.host(path)).collect::<Result<_, _>>()?,
            ),
            Self::Image { layout, data, buffer, offset } => {
                let size = layout.and_then(|layout| layout.bytes());
                let image = layout.filter(|_| size.is_some_and(|size| size > 0));
                let size = size.filter(|_| image.is_some());
                HostArgument::Memory(HostMemory {
                    size,
                    image,
                    within: buffer.map(|buffer| (buffer, offset.unwrap_or(0))),
                    data: contents(data),
                    ..HostMemory::default()
                })
            }
        })
    }
}
