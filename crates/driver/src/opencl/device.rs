//! The devices of a machine, what each can do, and how a user names one.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::api::{self, Handle};
use super::{Driver, Request, Target};
use crate::Fault;
use crate::library::text;
use crate::session::Session;

pub(super) const HOW_TO_GET_A_DRIVER: &str = "install an OpenCL driver: PoCL needs no GPU \
    (`apt install pocl-opencl-icd` on Debian and Ubuntu)";

/// Drivers that show no device until they are told to, by a part of their name.
const HIDDEN_DRIVERS: [(&str, &str); 2] = [
    ("rusticl", "rusticl shows a CPU device with RUSTICL_ENABLE=llvmpipe"),
    ("oclgrind", "Oclgrind shows with OCL_ICD_VENDORS set to the path of liboclgrind-rt-icd.so"),
];

/// A major and a minor version.
pub type Version = (u32, u32);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub(super) target: Target,
    pub platform: String,
    pub name: String,
    pub driver_version: String,
    pub version: Version,
    /// Each version of OpenCL C that the device compiles, in rising order.
    pub languages: Vec<Version>,
    pub extensions: Vec<String>,
    pub has_compiler: bool,
    pub has_linker: bool,
    pub has_images: bool,
    pub has_read_write_images: bool,
    pub has_pipes: bool,
    pub has_long: bool,
    pub has_denormals: bool,
    pub has_correctly_rounded_division: bool,
    pub has_partial_groups: bool,
    pub has_sub_groups: bool,
    /// The most work-items in a group.
    pub max_group_size: u64,
}

#[derive(Clone, Debug)]
pub struct Platform {
    pub name: String,
    pub devices: Result<Vec<Device>, Fault>,
}

/// Every platform of the machine, in the loader's order.
#[derive(Clone, Debug)]
pub struct Inventory {
    pub platforms: Vec<Platform>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoDevice {
    #[error("no OpenCL device was found; {HOW_TO_GET_A_DRIVER}")]
    AtAll,
    #[error("no OpenCL device matches `{wanted}`; {advice}")]
    Matching { wanted: String, advice: String },
    #[error("cannot list the OpenCL devices: {0}")]
    Fault(#[from] Fault),
}

impl Inventory {
    /// Asks `library`, or else the system's OpenCL loader. A platform that fails spoils no other.
    pub fn take(library: Option<&Path>, limit: Duration) -> Result<Self, Fault> {
        let target = Target { library: library.map(Path::to_owned), ..Target::default() };
        let mut driver = Driver { target, session: Session::new(limit) };
        let names: Vec<String> = driver.ask(Request::Platforms)?;
        let platforms = names.into_iter().enumerate().map(|(index, name)| {
            driver.target.platform = index;
            Platform { name, devices: driver.ask(Request::Devices) }
        });
        Ok(Self { platforms: platforms.collect() })
    }

    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.platforms.iter().flat_map(|platform| platform.devices.iter().flatten())
    }

    /// The devices that `wanted` names, or all; at least one.
    ///
    /// A name is `PLATFORM:DEVICE` in numbers, or a part of a platform's or a device's name.
    pub fn select(&self, wanted: Option<&str>) -> Result<Vec<Device>, NoDevice> {
        let is_wanted = |device: &&Device| wanted.is_none_or(|name| device.answers_to(name));
        let found: Vec<Device> = self.devices().filter(is_wanted).cloned().collect();
        match wanted {
            _ if !found.is_empty() => Ok(found),
            Some(wanted) => {
                Err(NoDevice::Matching { wanted: wanted.to_owned(), advice: self.advice(wanted) })
            }
            None => Err(self.faults().next().map_or(NoDevice::AtAll, |(_, f)| f.clone().into())),
        }
    }

    /// The platforms that could not list their devices.
    pub fn faults(&self) -> impl Iterator<Item = (&str, &Fault)> {
        let platforms = self.platforms.iter();
        platforms.filter_map(|each| Some((each.name.as_str(), each.devices.as_ref().err()?)))
    }

    fn advice(&self, wanted: &str) -> String {
        let names: Vec<String> = self.devices().map(Device::to_string).collect();
        let mut advice = vec![match names.as_slice() {
            [] => HOW_TO_GET_A_DRIVER.to_owned(),
            _ => format!("the devices are {}", names.join(", ")),
        }];
        advice.extend(self.faults().map(|(platform, fault)| format!("in {platform}, {fault}")));
        let hidden = HIDDEN_DRIVERS.iter().filter(|(name, _)| wanted.to_lowercase().contains(name));
        advice.extend(hidden.map(|(_, hint)| (*hint).to_owned()));
        advice.join("; ")
    }
}

impl Device {
    /// The first device that `wanted` names, of `library` or else of the system's loader.
    pub fn find(wanted: &str, library: Option<&Path>, limit: Duration) -> Result<Self, NoDevice> {
        Ok(Inventory::take(library, limit)?.select(Some(wanted))?.swap_remove(0))
    }

    /// `PLATFORM:DEVICE`.
    pub fn numbers(&self) -> String {
        format!("{}:{}", self.target.platform, self.target.device)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|extension| extension == name)
    }

    fn answers_to(&self, wanted: &str) -> bool {
        let numbers = wanted.split_once(':').and_then(|(platform, device)| {
            Some((platform.parse::<usize>().ok()?, device.parse::<usize>().ok()?))
        });
        if let Some(numbers) = numbers {
            return numbers == (self.target.platform, self.target.device);
        }
        // Everyone says PoCL, but the platform spells its name out.
        let platform = self.platform.to_lowercase();
        let nickname = if platform == "portable computing language" { "pocl" } else { "" };
        let wanted = wanted.to_lowercase();
        [&platform, &self.name.to_lowercase(), nickname].iter().any(|name| name.contains(&wanted))
    }

    /// Asks the driver; for the host alone.
    pub(super) fn describe(target: Target, platform: String, id: Handle) -> Result<Self, Fault> {
        let ask = |parameter| api::info("clGetDeviceInfo", id, parameter);
        // A device refuses what is newer than itself, and then does not have it.
        let number = |parameter| ask(parameter).map_or(0, |bytes| api::number(&bytes));
        let words = |parameter| ask(parameter).map(|bytes| text(&bytes).trim().to_owned());
        let version = version_in(&words(CL_DEVICE_VERSION)?);
        let extensions = words(CL_DEVICE_EXTENSIONS)?;
        // Before 3.0, a device compiles each version up to its own, and 2.0's features are a must.
        let is_two = version.0 == 2;
        let mut languages: Vec<Version> = if version.0 >= 3 {
            let all = ask(CL_DEVICE_OPENCL_C_ALL_VERSIONS).unwrap_or_default();
            let packed = all.chunks_exact(NAME_VERSION_SIZE).map(|each| api::number(&each[..4]));
            packed.map(|packed| ((packed >> 22) as u32, (packed >> 12) as u32 & 0x3ff)).collect()
        } else {
            let newest = version_in(&words(CL_DEVICE_OPENCL_C_VERSION).unwrap_or_default());
            [(1, 0), (1, 1), (1, 2), (2, 0)].into_iter().filter(|&each| each <= newest).collect()
        };
        languages.sort_unstable();
        let has_images = number(CL_DEVICE_IMAGE_SUPPORT) != 0;
        Ok(Self {
            target,
            platform,
            name: words(CL_DEVICE_NAME)?,
            driver_version: words(CL_DRIVER_VERSION)?,
            version,
            languages,
            has_compiler: number(CL_DEVICE_COMPILER_AVAILABLE) != 0,
            has_linker: number(CL_DEVICE_LINKER_AVAILABLE) != 0,
            has_images,
            has_read_write_images: has_images
                && version.0 >= 2
                && number(CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS) != 0,
            has_pipes: is_two || version.0 >= 3 && number(CL_DEVICE_PIPE_SUPPORT) != 0,
            has_long: words(CL_DEVICE_PROFILE)? == "FULL_PROFILE"
                || extensions.contains("cles_khr_int64"),
            has_denormals: number(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM != 0,
            has_correctly_rounded_division: number(CL_DEVICE_SINGLE_FP_CONFIG)
                & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                != 0,
            has_partial_groups: is_two
                || version.0 >= 3 && number(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT) != 0,
            has_sub_groups: number(CL_DEVICE_MAX_NUM_SUB_GROUPS) != 0
                || extensions.contains("_subgroups"),
            max_group_size: number(CL_DEVICE_MAX_WORK_GROUP_SIZE),
            extensions: extensions.split_whitespace().map(str::to_owned).collect(),
        })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.numbers(), self.name, self.platform)
    }
}

/// The version in `OpenCL 3.0 anything` or `OpenCL C 1.2 anything`.
fn version_in(text: &str) -> Version {
    let version = text.split_whitespace().find_map(|word| {
        let (major, minor) = word.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    });
    version.unwrap_or((1, 0))
}

const CL_DEVICE_MAX_WORK_GROUP_SIZE: u32 = 0x1004;
const CL_DEVICE_IMAGE_SUPPORT: u32 = 0x1016;
const CL_DEVICE_SINGLE_FP_CONFIG: u32 = 0x101b;
const CL_DEVICE_COMPILER_AVAILABLE: u32 = 0x1028;
const CL_DEVICE_NAME: u32 = 0x102b;
const CL_DRIVER_VERSION: u32 = 0x102d;
const CL_DEVICE_PROFILE: u32 = 0x102e;
const CL_DEVICE_VERSION: u32 = 0x102f;
const CL_DEVICE_EXTENSIONS: u32 = 0x1030;
const CL_DEVICE_OPENCL_C_VERSION: u32 = 0x103d;
const CL_DEVICE_LINKER_AVAILABLE: u32 = 0x103e;
const CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS: u32 = 0x104c;
const CL_DEVICE_MAX_NUM_SUB_GROUPS: u32 = 0x105c;
const CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT: u32 = 0x1065;
const CL_DEVICE_OPENCL_C_ALL_VERSIONS: u32 = 0x1066;
const CL_DEVICE_PIPE_SUPPORT: u32 = 0x1071;
const CL_FP_DENORM: u64 = 1;
const CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT: u64 = 1 << 7;
/// A `cl_name_version`: the version, and 64 characters.
const NAME_VERSION_SIZE: usize = 68;
