//! Launches, and the attributes and the occupancy of kernels.

use std::rc::Rc;

use kp_report::Defect;

use super::device::{
    BLOCKS_OF_MULTIPROCESSOR, MULTIPROCESSORS, THREADS_OF_MULTIPROCESSOR, capability,
    most_shared_bytes,
};
use super::errors::Error;
use super::{Call, Failure, Runtime, Status, Table, int, succeed};
use crate::code::DeviceKernel;
use crate::context::{Misuse, Origin, Work};
use crate::launch::Launch;

/// `cudaFuncAttributeMaxDynamicSharedMemorySize`.
const MAX_DYNAMIC_SHARED: i32 = 8;
/// The executor has no registers to count.
const REGISTERS: i32 = 32;

pub const CALLS: Table = &[
    ("LaunchKernel", |it, call| it.launch_with_array(call, false)),
    ("LaunchCooperativeKernel", |it, call| it.launch_with_array(call, true)),
    ("LaunchKernelExC", launch_with_config),
    ("FuncSetAttribute", set_attribute),
    ("FuncGetAttributes", get_attributes),
    ("FuncSetCacheConfig FuncSetSharedMemConfig", succeed),
    (
        "OccupancyMaxActiveBlocksPerMultiprocessor OccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
        |it, call| {
            let [slot, handle, threads, shared_bytes] = call.words();
            it.put(
                slot,
                resident_blocks(&*it.kernel(handle)?, threads as u32 as u64, shared_bytes) as i32,
            )
        },
    ),
    ("OccupancyMaxPotentialBlockSize", |it, call| {
        let [grid_slot, block_slot, handle, shared_bytes, limit] = call.words();
        let kernel = it.kernel(handle)?;
        let threads = most_threads(&kernel).min(if limit == 0 { u64::MAX } else { limit });
        it.put(
            grid_slot,
            (MULTIPROCESSORS * resident_blocks(&kernel, threads, shared_bytes)) as i32,
        )?;
        it.put(block_slot, threads as i32)
    }),
];

struct Configuration {
    handle: u64,
    grid: [u64; 3],
    block: [u64; 3],
    shared_bytes: u64,
    stream: u64,
    is_cooperative: bool,
}

fn most_threads(kernel: &DeviceKernel) -> u64 {
    kernel
        .kernel
        .max_group_threads
        .unwrap_or(u64::MAX)
        .min(kernel.module.target.limits().group_threads)
}

/// On one multiprocessor.
fn resident_blocks(kernel: &DeviceKernel, threads: u64, shared_bytes: u64) -> u64 {
    let target = &kernel.module.target;
    let by_threads =
        THREADS_OF_MULTIPROCESSOR / threads.max(1).next_multiple_of(target.warp_size.into());
    let by_memory = most_shared_bytes(target)
        .checked_div(shared_bytes.saturating_add(kernel.prepared().static_shared_bytes));
    by_threads.min(by_memory.unwrap_or(u64::MAX)).min(BLOCKS_OF_MULTIPROCESSOR)
}

fn set_attribute(runtime: &mut Runtime, call: &Call) -> Status {
    let [handle, attribute, value] = call.words();
    let (kernel, bytes) = (runtime.kernel(handle)?, u64::from(value as u32));
    if int(attribute) == MAX_DYNAMIC_SHARED {
        if bytes + kernel.prepared().static_shared_bytes > most_shared_bytes(&kernel.module.target)
        {
            return Err(Failure::Plain(Error::InvalidValue));
        }
        runtime.shared_limits.insert(handle, bytes);
    }
    Ok(())
}

/// The start of `cudaFuncAttributes`.
fn get_attributes(runtime: &mut Runtime, call: &Call) -> Status {
    let [slot, handle] = call.words();
    let kernel = runtime.kernel(handle)?;
    let [major, minor] = capability(&kernel.module.target);
    let (version, most_shared) =
        ((10 * major + minor) as i32, runtime.most_shared(handle, &kernel) as i32);
    runtime.put(slot, [kernel.prepared().static_shared_bytes, 0, 0])?;
    runtime
        .put(slot + 24, [most_threads(&kernel) as i32, REGISTERS, version, version, 0, most_shared])
}

fn launch_with_config(runtime: &mut Runtime, call: &Call) -> Status {
    let ([config, handle, array], process) = (call.words(), runtime.context.process);
    let [grid, block] = process.get::<[[u32; 3]; 2]>(config)?.map(|it| it.map(u64::from));
    let [shared_bytes, stream] = process.get::<[u64; 2]>(config + 24)?;
    // Attributes may ask for clusters, or for an early start.
    if process.get::<u32>(config + 48)? != 0 {
        return Err(Failure::Unmodelled);
    }
    let arguments = runtime.arguments_behind(handle, array)?;
    runtime.launch(
        call,
        Configuration { handle, grid, block, shared_bytes, stream, is_cooperative: false },
        arguments,
    )
}

impl<'m> Runtime<'m> {
    /// It is missing if only the host's half of a source has it, or if nvcc has built it.
    fn kernel(&self, handle: u64) -> Result<Rc<DeviceKernel<'m>>, Failure> {
        self.context.code.kernels.get(&handle).cloned().ok_or(Failure::Unmodelled)
    }

    fn most_shared(&self, handle: u64, kernel: &DeviceKernel) -> u64 {
        let [usual, _] = kernel.module.target.shared_bytes();
        self.shared_limits
            .get(&handle)
            .copied()
            .unwrap_or(usual.saturating_sub(kernel.prepared().static_shared_bytes))
    }

    fn arguments_behind(&self, handle: u64, array: u64) -> Result<Vec<u8>, Failure> {
        let (process, mut bytes) = (self.context.process, Vec::new());
        for (argument, slot) in
            self.kernel(handle)?.kernel.arguments.iter().zip((array..).step_by(8))
        {
            bytes.extend(process.bytes(process.get(slot)?, argument.size)?);
        }
        Ok(bytes)
    }

    pub(super) fn launch_with_chevrons(&mut self, call: &Call, arguments: Vec<u8>) -> Status {
        let [handle, x, y, z, block @ .., shared_bytes, stream] = call.words::<9>();
        self.launch(
            call,
            Configuration {
                handle,
                grid: [x, y, z],
                block,
                shared_bytes,
                stream,
                is_cooperative: false,
            },
            arguments,
        )
    }

    fn launch_with_array(&mut self, call: &Call, is_cooperative: bool) -> Status {
        // A `dim3` comes in two words.
        let [handle, grid_xy, grid_z, block_xy, block_z, array, shared_bytes, stream] =
            call.words();
        let [grid, block] = [(grid_xy, grid_z), (block_xy, block_z)]
            .map(|(xy, z)| [xy, xy >> 32, z].map(|it| u64::from(it as u32)));
        let arguments = self.arguments_behind(handle, array)?;
        self.launch(
            call,
            Configuration { handle, grid, block, shared_bytes, stream, is_cooperative },
            arguments,
        )
    }

    fn launch(&mut self, call: &Call, configuration: Configuration, arguments: Vec<u8>) -> Status {
        let Configuration { handle, grid, block, shared_bytes, stream, is_cooperative } =
            configuration;
        let kernel = self.kernel(handle)?;
        if kernel.kernel.arguments.iter().map(|it| it.size).sum::<u64>() != arguments.len() as u64 {
            return Err(Failure::Unmodelled);
        }
        let origin = Origin { name: kernel.name.clone(), ..call.origin.clone() };
        let launch = Launch { kernel: kernel.clone(), grid, block, shared_bytes, arguments };
        let refuse = |error, message: String| {
            Err(Failure::Misuse(error, Misuse::new(Defect::Launch, message)))
        };
        let [blocks, threads] = [grid, block].map(|it| it.into_iter().fold(1, u64::saturating_mul));
        let room = MULTIPROCESSORS
            * resident_blocks(&kernel, threads.min(THREADS_OF_MULTIPROCESSOR), shared_bytes);
        let status = match launch.check(self.most_shared(handle, &kernel)) {
            Err(misuse) => Err(Failure::Misuse(Error::InvalidConfiguration, misuse)),
            Ok(()) if is_cooperative && blocks > room => refuse(
                Error::CooperativeLaunchTooLarge,
                format!("a cooperative launch has {blocks} blocks, and the device room for {room}"),
            ),
            Ok(()) if !is_cooperative && kernel.prepared().waits_for_grid => {
                let verdict = kp_report::Verdict::Unknown(kp_report::Reason::NotCooperative);
                self.context.results.entry(&origin.name, &origin.at).leave_undecided(verdict);
                self.submit(Work::Launch(launch), stream, &origin, false)
            }
            Ok(()) => self.submit(Work::Launch(launch), stream, &origin, false),
        };
        // A finding is the kernel's, and not the call's.
        self.returned = self.conclude(status, &origin);
        Ok(())
    }
}
