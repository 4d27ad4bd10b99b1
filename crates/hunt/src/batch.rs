//! The tests and the build options of each batch. They follow from the seed and the batch's number.

use kp_driver::Backend;
use kp_driver::opencl::{Device, Version};
use kp_formats::split_options;
use kp_generate::{Profile, Test};
use kp_ir::Language;

use crate::{Campaign, Error};

const OPERATIONS_IN_A_BATCH: u64 = 72;
const COMPOUNDS_IN_A_BATCH: u64 = 8;
/// The first batches take each operation once. A bug in one is then known before it shows in a
/// compound test, which takes far longer to reduce.
const FIRST_COMPOUND_BATCH: u64 = 5;

/// Half of the builds have no option, since that is how most programs are built.
const OPENCL_OPTIONS: [&str; 7] =
    ["", "", "-cl-opt-disable", "", "-cl-mad-enable -cl-denorms-are-zero", "-cl-opt-disable", ""];
const NVRTC_OPTIONS: [&str; 7] = [
    "",
    "",
    "--device-debug",
    "",
    "--fmad=false --ftz=true",
    "--maxrregcount=24",
    "--ptxas-options=-O1",
];

pub struct Plan {
    device: Backend,
    seed: u64,
    options: Vec<String>,
}

pub struct Batch {
    pub options: String,
    pub tests: Vec<Test>,
}

impl Plan {
    pub fn new(campaign: &Campaign) -> Result<Self, Error> {
        let usual = match &campaign.device {
            Backend::OpenCl(device)
                if !device.has_compiler || device.languages.last() < Some(&(1, 2)) =>
            {
                return Err(Error::Unsuited("it has no compiler for OpenCL C 1.2".to_owned()));
            }
            Backend::OpenCl(device) => {
                let newer = device.languages.iter().filter(|version| version.0 >= 2);
                let standards = newer.map(|(major, minor)| format!("-cl-std=CL{major}.{minor}"));
                OPENCL_OPTIONS.map(str::to_owned).into_iter().chain(standards).collect()
            }
            Backend::Nvrtc { .. } => NVRTC_OPTIONS.map(str::to_owned).into(),
        };
        let options = if campaign.options.is_empty() { usual } else { campaign.options.clone() };
        Ok(Self { device: campaign.device.clone(), seed: campaign.seed, options })
    }

    pub fn batch(&self, number: u64) -> Batch {
        // Both kinds of batch alternate, and each goes through all the options.
        let options = self.options[(number / 2) as usize % self.options.len()].clone();
        let profile = &self.profile(&options);
        let numbers = |round: u64, count: u64| round * count..(round + 1) * count;
        let tests = match number.checked_sub(FIRST_COMPOUND_BATCH) {
            Some(later) if later.is_multiple_of(2) => numbers(later / 2, COMPOUNDS_IN_A_BATCH)
                .map(|it| Test::compound(profile, self.seed, it))
                .collect(),
            later => {
                let round = later.map_or(number, |later| FIRST_COMPOUND_BATCH + later / 2);
                numbers(round, OPERATIONS_IN_A_BATCH)
                    .map(|it| Test::operation(profile, self.seed, it))
                    .collect()
            }
        };
        Batch { options, tests }
    }

    pub fn profile(&self, options: &str) -> Profile {
        match &self.device {
            Backend::OpenCl(device) => opencl_profile(device, standard(options)),
            Backend::Nvrtc { .. } => Profile {
                language: Language::Cuda,
                has_long: true,
                has_double: true,
                has_long_atomics: true,
                has_opencl_2: false,
                has_sub_groups: false,
                max_group_size: 1024,
            },
        }
    }
}

fn opencl_profile(device: &Device, standard: Version) -> Profile {
    Profile {
        language: Language::OpenCl,
        has_long: device.has_long,
        has_double: device.has_extension("cl_khr_fp64"),
        has_long_atomics: device.has_extension("cl_khr_int64_base_atomics"),
        has_opencl_2: standard == (2, 0),
        has_sub_groups: standard >= (2, 0) && device.has_extension("cl_khr_subgroups"),
        max_group_size: device.max_group_size,
    }
}

/// The version of OpenCL C that a driver compiles with these options.
pub fn standard(options: &str) -> Version {
    let version = |option: &String| {
        let (major, minor) = option.strip_prefix("-cl-std=CL")?.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    };
    split_options(options).iter().rev().find_map(version).unwrap_or((1, 2))
}
