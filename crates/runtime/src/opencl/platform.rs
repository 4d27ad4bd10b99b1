//! The one platform, its one device, and contexts.

use super::errors::Error;
use super::{Info, Made, Makers, Runtime, Status, Table};
use crate::memory::DEVICE_BYTES;
use crate::serve::{Call, unsigned};

pub const GROUP_THREADS: u64 = 1024;
pub const LOCAL_BYTES: u64 = 64 << 10;
pub const BUFFER_BYTES: u64 = DEVICE_BYTES / 4;
/// Of the start of a sub-buffer.
pub const ALIGNMENT: u64 = 128;
/// The most pixels along a line, the side of a plane, and the side of a volume or a stack of layers.
pub const IMAGE_SIDES: [u64; 3] = [1 << 27, 1 << 14, 1 << 11];
const VERSION: &str = concat!("OpenCL 3.0 kernelproof ", env!("CARGO_PKG_VERSION"));
const CONTEXT_PLATFORM: u64 = 0x1084;
const INTEROP_USER_SYNC: u64 = 0x1085;

pub const CALLS: Table = &[
    ("GetPlatformIDs", |it, call| {
        let list @ [_, place, count] = call.words();
        if place | count == 0 {
            Err(Error::InvalidValue.into())
        } else {
            it.give_list(list, &[it.platform])
        }
    }),
    ("GetPlatformInfo", platform_info),
    ("GetDeviceIDs", |it, call| {
        let [platform, kinds, list @ ..] = call.words::<5>();
        it.own_platform(platform).and(has_device(kinds))?;
        if list[1] | list[2] == 0 {
            Err(Error::InvalidValue.into())
        } else {
            it.give_list(list, &[it.device])
        }
    }),
    ("GetDeviceInfo", |it, call| {
        it.own_device(call.word(0))?;
        it.give(
            call,
            2,
            device_info(unsigned(call.word(1)), it.platform).ok_or(Error::InvalidValue)?,
        )
    }),
    ("RetainDevice ReleaseDevice", |it, call| it.own_device(call.word(0))),
    ("UnloadCompiler", |_, _| Ok(())),
    ("UnloadPlatformCompiler", |it, call| it.own_platform(call.word(0))),
    ("RetainContext", |it, call| it.retain::<Properties>(call)),
    ("ReleaseContext", |it, call| it.release::<Properties>(call)),
    ("SetContextDestructorCallback", |it, call| it.add_destructor::<Properties>(call)),
    ("GetContextInfo", |it, call| {
        let (Properties(properties), object) = it.objects.entry(call.word(0))?;
        let info = match unsigned(call.word(1)) {
            0x1080 => Info::uint(object.references),
            0x1081 => Info::word(it.device),
            0x1082 => Info::words(properties),
            0x1083 => Info::uint(1),
            _ => return Err(Error::InvalidValue.into()),
        };
        it.give(call, 2, info)
    }),
    ("CreateSubDevices", |_, _| Err(Error::InvalidValue.into())),
    // A device that lacks these features must answer so.
    (
        "GetDeviceAndHostTimer GetHostTimer SetDefaultDeviceCommandQueue SetProgramReleaseCallback \
         SetProgramSpecializationConstant SetKernelExecInfo GetPipeInfo",
        |_, _| Err(Error::InvalidOperation.into()),
    ),
];

pub const MAKERS: Makers = &[
    (
        "CreateContext",
        (5, |it, call| {
            let [properties, count, devices, notify, data] = call.words();
            if unsigned(count) == 0 {
                return Err(Error::InvalidValue.into());
            }
            it.own_devices(count, devices)?;
            it.add_context(properties, notify, data)
        }),
    ),
    (
        "CreateContextFromType",
        (4, |it, call| {
            let [properties, kinds, notify, data] = call.words();
            has_device(kinds)?;
            it.add_context(properties, notify, data)
        }),
    ),
    // These return a pointer, and have no status.
    (
        "GetExtensionFunctionAddress GetExtensionFunctionAddressForPlatform SVMAlloc",
        (usize::MAX, |_, _| Ok(0)),
    ),
    ("CreatePipe", (5, |_, _| Err(Error::InvalidOperation.into()))),
    ("CreateProgramWithIL", (3, |_, _| Err(Error::InvalidOperation.into()))),
    ("CreateProgramWithBuiltInKernels", (4, |_, _| Err(Error::InvalidValue.into()))),
];

/// All that a context has.
pub struct Properties(Vec<u64>);

/// The device stands in for a CPU, a GPU or an accelerator, whichever a program asks for.
fn has_device(kinds: u64) -> Status {
    match kinds {
        0xffff_ffff => Ok(()),
        0x10 => Err(Error::DeviceNotFound.into()),
        1..0x20 => Ok(()),
        _ => Err(Error::InvalidDeviceType.into()),
    }
}

/// `cl_name_version`s.
fn versions<'n>(names: impl IntoIterator<Item = (&'n str, u32)>) -> Info {
    let each = names.into_iter().flat_map(|(name, version)| {
        version.to_le_bytes().into_iter().chain(name.bytes().chain(std::iter::repeat(0)).take(64))
    });
    Info(each.collect())
}

const fn version(major: u32, minor: u32) -> u32 {
    major << 22 | minor << 12
}

fn platform_info(runtime: &mut Runtime, call: &Call) -> Status {
    runtime.own_platform(call.word(0))?;
    let info = match unsigned(call.word(1)) {
        0x0900 => Info::text("FULL_PROFILE"),
        0x0901 => Info::text(VERSION),
        0x0902 | 0x0903 => Info::text("kernelproof"),
        0x0904 => Info::text("cl_khr_icd"),
        0x0905 => Info::word(0),
        0x0906 => Info::uint(version(3, 0).into()),
        0x0907 => versions([("cl_khr_icd", version(1, 0))]),
        0x0920 => Info::text("KP"),
        _ => return Err(Error::InvalidValue.into()),
    };
    runtime.give(call, 2, info)
}

/// By the numbers of `cl_device_info`.
fn device_info(name: u64, platform: u64) -> Option<Info> {
    let [line, plane, volume] = IMAGE_SIDES;
    Some(match name {
        // It is a GPU, with 8 compute units and 3 dimensions.
        0x1000 => Info::word(4),
        0x1002 => Info::uint(8),
        0x1003 => Info::uint(3),
        0x1004 => Info::word(GROUP_THREADS),
        0x1005 => Info::words(&[GROUP_THREADS; 3]),
        // The widths of vectors, images, little endian, available, a compiler, a linker, a user's
        // synchronisation, its count of references, and dedicated local memory.
        0x1006..=0x100B
        | 0x1034
        | 0x1036..=0x103C
        | 0x1016
        | 0x1026..=0x1028
        | 0x103E
        | 0x1048
        | 0x1047
        | 0x1022 => Info::uint(1),
        // The clock rate in MHz, the bits of an address, and the counts of image and sampler arguments.
        0x100C => Info::uint(1000),
        0x100D => Info::uint(64),
        0x100E | 0x100F | 0x1018 | 0x1021 | 0x104C => Info::uint(128),
        0x1010 | 0x1020 => Info::word(BUFFER_BYTES),
        0x1011 | 0x1012 => Info::word(plane),
        0x1013..=0x1015 | 0x1041 => Info::word(volume),
        0x1040 => Info::word(line),
        // The bytes of all arguments, and two alignments.
        0x1017 => Info::word(4096),
        0x1019 => Info::uint(8 * ALIGNMENT),
        0x101A => Info::uint(ALIGNMENT),
        // What each float type can do: subnormals, infinities, three roundings and FMA.
        0x101B | 0x1032 | 0x1033 => Info::word(0x3f),
        // A cache for reads and writes, its line and its size.
        0x101C => Info::uint(2),
        0x101D => Info::uint(128),
        0x101E | 0x1049 => Info::word(4 << 20),
        0x101F => Info::word(DEVICE_BYTES),
        0x1023 => Info::word(LOCAL_BYTES),
        // Nanoseconds of the timer, and that it runs kernels. Queues may be out of order, and be profiled.
        0x1025 | 0x1029 => Info::word(1),
        0x102A => Info::word(3),
        0x102B | 0x102C => Info::text("kernelproof"),
        0x102D => Info::text(env!("CARGO_PKG_VERSION")),
        0x102E => Info::text("FULL_PROFILE"),
        0x102F => Info::text(VERSION),
        0x1030 => Info::text(&kp_exec::EXTENSIONS.join(" ")),
        0x1031 => Info::word(platform),
        0x103D => Info::text("OpenCL C 1.2 "),
        0x105E => Info::uint(version(3, 0).into()),
        0x1060 => versions(kp_exec::EXTENSIONS.map(|it| (it, version(1, 0)))),
        0x1066 => {
            versions([(1, 0), (1, 1), (1, 2), (3, 0)].map(|it| ("OpenCL C", version(it.0, it.1))))
        }
        0x106F => versions(
            ["__opencl_c_int64", "__opencl_c_fp64", "__opencl_c_images"]
                .map(|it| (it, version(3, 0))),
        ),
        // The least that atomics and fences must offer, and the multiple of a group's size that is best.
        0x1063 => Info::word(0x11),
        0x1064 => Info::word(0x13),
        0x1067 => Info::word(32),
        // What it lacks.
        0x103F | 0x105B | 0x1072 => Info::text(""),
        0x1046 | 0x1061 | 0x1062 => Info(Vec::new()),
        0x1042 | 0x1044 | 0x1045 | 0x104D | 0x104E | 0x1053 | 0x1054 | 0x1070 => Info::word(0),
        0x1001
        | 0x1024
        | 0x1035
        | 0x1043
        | 0x104A
        | 0x104B
        | 0x104F..=0x1052
        | 0x1055..=0x105A
        | 0x105C
        | 0x105D
        | 0x1065
        | 0x1068
        | 0x1069
        | 0x1071 => Info::uint(0),
        _ => return None,
    })
}

impl Runtime<'_> {
    fn own_platform(&self, handle: u64) -> Status {
        if handle == 0 || handle == self.platform {
            Ok(())
        } else {
            Err(Error::InvalidPlatform.into())
        }
    }

    pub(super) fn own_device(&self, handle: u64) -> Status {
        if handle == self.device { Ok(()) } else { Err(Error::InvalidDevice.into()) }
    }

    /// The list may be empty.
    pub(super) fn own_devices(&self, count: u64, devices: u64) -> Status {
        if (unsigned(count) == 0) != (devices == 0) {
            return Err(Error::InvalidValue.into());
        }
        self.list(count, devices)?.into_iter().try_for_each(|it| self.own_device(it))
    }

    fn add_context(&mut self, properties: u64, notify: u64, data: u64) -> Made {
        let properties = self.properties(properties)?;
        for (index, pair) in properties.chunks_exact(2).enumerate() {
            match pair[0] {
                name if properties[..2 * index].iter().step_by(2).any(|&it| it == name) => {
                    Err(Error::InvalidProperty)?
                }
                CONTEXT_PLATFORM if pair[1] != self.platform => Err(Error::InvalidPlatform)?,
                CONTEXT_PLATFORM | INTEROP_USER_SYNC => {}
                _ => Err(Error::InvalidProperty)?,
            }
        }
        if notify == 0 && data != 0 {
            return Err(Error::InvalidValue.into());
        }
        self.add(0, Properties(properties))
    }
}
