//! The one device that a program finds, and its properties.

use kp_ir::{Arch, Target};

use super::errors::Error;
use super::memory::misuse;
use super::{Failure, Runtime, Status, Table, succeed};
use crate::memory::DEVICE_BYTES;
use crate::serve::{Call, int};

/// Few, since programs size their grids by it.
pub const MULTIPROCESSORS: u64 = 8;
pub const THREADS_OF_MULTIPROCESSOR: u64 = 2048;
pub const BLOCKS_OF_MULTIPROCESSOR: u64 = 32;
const VERSION: i32 = 12_060;

pub const CALLS: Table = &[
    ("GetDeviceCount", |it, call| it.put(call.word(0), 1i32)),
    (
        "GetDevice GetDeviceFlags ChooseDevice DeviceCanAccessPeer DeviceGetCacheConfig",
        |it, call| it.put(call.word(0), 0i32),
    ),
    ("SetDevice", |_, call| only_device(call.word(0))),
    ("DeviceGetAttribute", attribute),
    ("GetDeviceProperties_v2", properties),
    ("DriverGetVersion RuntimeGetVersion", |it, call| it.put(call.word(0), VERSION)),
    ("MemGetInfo", |it, call| {
        let [free, total] = call.words();
        it.put(free, DEVICE_BYTES - it.context.memory.used_bytes).and(it.put(total, DEVICE_BYTES))
    }),
    ("GetLastError", |it, _| {
        it.returned = it.last_errors.remove(&it.thread).unwrap_or(Error::Success);
        Ok(())
    }),
    ("PeekAtLastError", |it, _| {
        it.returned = it.last_errors.get(&it.thread).copied().unwrap_or(Error::Success);
        Ok(())
    }),
    ("DeviceSynchronize ThreadSynchronize", |it, _| {
        if it.graphs.captured().next().is_some() {
            return Err(misuse(Error::StreamCaptureUnsupported, "a stream is being captured"));
        }
        it.context.order.wait_for_device();
        it.after_wait()
    }),
    ("DeviceReset ThreadExit", |it, call| {
        it.free_all(&call.origin.at);
        it.context.code.files.iter().for_each(|file| file.initialise(&mut it.context.memory));
        Ok(())
    }),
    (
        "SetDeviceFlags DeviceSetLimit DeviceSetCacheConfig DeviceSetSharedMemConfig ProfilerStart \
         ProfilerStop CtxResetPersistingL2Cache",
        succeed,
    ),
];

fn only_device(number: u64) -> Status {
    if int(number) == 0 { Ok(()) } else { Err(Failure::Plain(Error::InvalidDevice)) }
}

fn attribute(runtime: &mut Runtime, call: &Call) -> Status {
    let [slot, attribute, device] = call.words();
    only_device(device)?;
    let value =
        value_of(int(attribute), &runtime.context.code.target()).ok_or(Failure::Unmodelled)?;
    runtime.put(slot, value.min(i32::MAX as u64) as i32)
}

/// `cudaDeviceProp` as CUDA 12 lays it out, for code that another compiler has built.
fn properties(runtime: &mut Runtime, call: &Call) -> Status {
    const BYTES: usize = 1032;
    const MEMORY: usize = 288;
    /// Each offset, with the attribute whose value starts there.
    #[rustfmt::skip]
    const MEMBERS: [(usize, i32); 35] = [
        (320, 1), (324, 2), (328, 3), (332, 4), (336, 5), (340, 6), (344, 7), (296, 8), (352, 9),
        (308, 10), (312, 11), (304, 12), (348, 13), (368, 14), (384, 15), (388, 16), (400, 19),
        (576, 31), (608, 36), (612, 37), (616, 38), (624, 39), (600, 40), (604, 41), (360, 75),
        (364, 76), (628, 78), (640, 81), (648, 82), (652, 83), (676, 89), (688, 95), (696, 97),
        (712, 106), (376, 51),
    ];
    let ([slot, device], target, mut bytes) =
        (call.words(), runtime.context.code.target(), vec![0; BYTES]);
    only_device(device)?;
    let mut place = |at: usize, own: &[u8]| bytes[at..][..own.len()].copy_from_slice(own);
    place(0, format!("kernelproof {}", target.arch).as_bytes());
    place(MEMORY, &DEVICE_BYTES.to_le_bytes());
    for (at, attribute) in MEMBERS {
        place(
            at,
            &(value_of(attribute, &target).unwrap_or(0).min(i32::MAX as u64) as i32).to_le_bytes(),
        );
    }
    Ok(runtime.context.process.write(slot, &bytes)?)
}

/// As `sm_80` is 8.0, and `gfx942` 9.4.
pub fn capability(target: &Target) -> [u64; 2] {
    match target.arch {
        Arch::Nvidia(sm) => [sm.number / 10, sm.number % 10].map(u64::from),
        Arch::Amd(gfx) => [gfx.major.into(), gfx.minor.into()],
        Arch::OpenCl => [0; 2],
    }
}

/// The most shared memory that a block can ask for, from the table of technical specifications in
/// NVIDIA's programming guide.
pub fn most_shared_bytes(target: &Target) -> u64 {
    match target.arch {
        Arch::Nvidia(sm) => {
            let kibibytes = match sm.number {
                ..70 => 48,
                70..75 => 96,
                75..80 => 64,
                80 | 87 => 163,
                81..90 | 120.. => 99,
                90..120 => 227,
            };
            kibibytes << 10
        }
        Arch::Amd(_) | Arch::OpenCl => target.shared_bytes()[1],
    }
}

/// By the numbers of `cudaDeviceAttr`.
fn value_of(attribute: i32, target: &Target) -> Option<u64> {
    let limits = target.limits();
    Some(match attribute {
        1 => limits.group_threads,
        2..=4 => limits.local_size[attribute as usize - 2],
        5..=7 => limits.num_groups[attribute as usize - 5],
        8 => target.shared_bytes()[0],
        // Constant memory, and the registers of a block and of a multiprocessor.
        9 | 12 | 82 => 64 << 10,
        10 => target.warp_size.into(),
        // The widest pitch, and the alignment of textures.
        11 => i32::MAX as u64,
        14 => 512,
        51 => 32,
        // The clock rates in kHz, the memory bus in bits, and the L2 cache.
        13 | 36 => 1_000_000,
        37 => 256,
        38 => 4 << 20,
        16 => MULTIPROCESSORS,
        39 => THREADS_OF_MULTIPROCESSOR,
        106 => BLOCKS_OF_MULTIPROCESSOR,
        // Copy engines.
        40 => 2,
        75 | 76 => capability(target)[attribute as usize - 75],
        81 => most_shared_bytes(target) + 1024,
        97 => most_shared_bytes(target),
        // Overlap, mapped memory, concurrent kernels, unified addresses, priorities of streams,
        // managed memory and concurrent access to it, cooperative launches, registering, and pools.
        15 | 19 | 31 | 41 | 78 | 83 | 89 | 91 | 95 | 99 | 115 => 1,
        // A watchdog, being integrated, the compute mode, ECC, places on the bus, TCC, several GPUs
        // on a board, access to pageable memory, a persisting cache, reserved shared memory.
        17 | 18 | 20 | 32..=35 | 50 | 84 | 88 | 108 | 109 | 111 => 0,
        // Clusters.
        120 => (capability(target)[0] >= 9).into(),
        _ => return None,
    })
}
