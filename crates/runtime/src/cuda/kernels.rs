//! Launches, and the attributes and the occupancy of kernels.

use std::rc::Rc;

use kp_ir::ParamKind;
use kp_launch::{Axis, Extent, Grid};
use kp_report::{Defect, Reason, Verdict};

use super::device::{
    BLOCKS_OF_MULTIPROCESSOR, MULTIPROCESSORS, THREADS_OF_MULTIPROCESSOR, capability,
    most_shared_bytes,
};
use super::errors::Error;
use super::{Failure, Runtime, Status, Table, succeed};
use crate::code::DeviceKernel;
use crate::context::{Misuse, Origin, Work};
use crate::launch::{Argument, Launch};
use crate::serve::{Call, int};

/// `cudaFuncAttributeMaxDynamicSharedMemorySize`.
const MAX_DYNAMIC_SHARED: i32 = 8;
/// The size of a `cudaLaunchAttribute`, and the numbers of some.
const ATTRIBUTE_BYTES: usize = 72;
const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const EARLY_START: u32 = 6;
/// Those for caches, scheduling and priorities.
const HINTS: [u32; 5] = [0, 1, 5, 8, 14];
const MAX_CLUSTER_BLOCKS: u64 = 16;
/// The executor has no registers to count.
const REGISTERS: i32 = 32;
const MOST_REAL_MULTIPROCESSORS: u64 = 304;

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

pub struct Configuration {
    pub handle: u64,
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub shared_bytes: u64,
    pub is_cooperative: bool,
    pub cluster: Option<[u64; 3]>,
}

impl Configuration {
    /// Why the runtime refuses it, if it does. `most_shared` is the kernel's limit on dynamic shared memory.
    fn check(&self, kernel: &DeviceKernel, most_shared: u64) -> Status {
        let refuse = |error, why: String| {
            let message = format!("the runtime refuses this launch: {why}");
            Err(Failure::Misuse(error, Misuse::new(Defect::Launch, message)))
        };
        let limits = kernel.module.target.limits();
        let sizes = |name: &'static str, sizes: [u64; 3], limits: [u64; 3]| {
            (0..3).map(move |d| (name, ["x", "y", "z"][d], sizes[d], 1, limits[d]))
        };
        let [blocks, threads] =
            [self.grid, self.block].map(|it| it.into_iter().fold(1, u64::saturating_mul));
        let whole = [
            ("the number of threads in a block", "", threads, 1, most_threads(kernel)),
            ("the dynamic shared memory in bytes", "", self.shared_bytes, 0, most_shared),
        ];
        let mut all = sizes("gridDim.", self.grid, limits.num_groups)
            .chain(sizes("blockDim.", self.block, limits.local_size))
            .chain(whole);
        if let Some((name, axis, size, least, most)) = all.find(|it| !(it.3..=it.4).contains(&it.2))
        {
            let why = format!("{name}{axis} is {size}, and must be from {least} to {most}");
            return refuse(Error::InvalidConfiguration, why);
        }
        if let Some(size @ [x, y, z]) = self.cluster.or(kernel.kernel.cluster_size) {
            let fits = size.into_iter().fold(1, u64::saturating_mul) <= MAX_CLUSTER_BLOCKS
                && (0..3).all(|d| self.grid[d].is_multiple_of(size[d]))
                && kernel.kernel.cluster_size.is_none_or(|own| own == size);
            if !fits {
                let why = format!(
                    "clusters of ({x},{y},{z}) blocks must divide the grid, agree with \
                     `__cluster_dims__`, and have at most {MAX_CLUSTER_BLOCKS} blocks"
                );
                return refuse(Error::InvalidConfiguration, why);
            }
        }
        let room = MULTIPROCESSORS * resident_blocks(kernel, threads, self.shared_bytes);
        if self.is_cooperative && blocks > room {
            // A real device has more multiprocessors, and so may have room.
            let real_room = room / MULTIPROCESSORS * MOST_REAL_MULTIPROCESSORS;
            let why = format!(
                "it is cooperative and has {blocks} blocks, and a GPU has room for at most {real_room}"
            );
            if blocks > real_room {
                return refuse(Error::CooperativeLaunchTooLarge, why);
            }
        }
        Ok(())
    }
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
    let mut configuration =
        Configuration { handle, grid, block, shared_bytes, is_cooperative: false, cluster: None };
    let attributes = (process.get::<u64>(config + 40)?..).step_by(ATTRIBUTE_BYTES);
    for attribute in attributes.take(process.get::<u32>(config + 48)? as usize) {
        match (process.get::<u32>(attribute)?, process.get::<[u32; 3]>(attribute + 8)?) {
            (COOPERATIVE, [is_set, ..]) => configuration.is_cooperative = is_set != 0,
            (CLUSTER_DIMENSION, size) => configuration.cluster = Some(size.map(u64::from)),
            // A launch that may start early can race with the one before it.
            (EARLY_START, [0, ..]) => {}
            (id, _) if HINTS.contains(&id) => {}
            _ => return Err(Failure::Unmodelled),
        }
    }
    let arguments = runtime.arguments_behind(handle, array)?;
    runtime.launch(call, &configuration, &arguments, stream)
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

    pub(super) fn arguments_behind(&self, handle: u64, array: u64) -> Result<Vec<u8>, Failure> {
        let (process, mut bytes) = (self.context.process, Vec::new());
        for (argument, slot) in
            self.kernel(handle)?.kernel.arguments.iter().zip((array..).step_by(8))
        {
            bytes.extend(process.bytes(process.get(slot)?, argument.size)?);
        }
        Ok(bytes)
    }

    pub(super) fn launch_with_chevrons(&mut self, call: &Call) -> Status {
        let [handle, x, y, z, block @ .., shared_bytes, stream] = call.words::<9>();
        let configuration = Configuration {
            handle,
            grid: [x, y, z],
            block,
            shared_bytes,
            is_cooperative: false,
            cluster: None,
        };
        self.launch(call, &configuration, &call.bytes, stream)
    }

    fn launch_with_array(&mut self, call: &Call, is_cooperative: bool) -> Status {
        // A `dim3` comes in two words.
        let [handle, grid_xy, grid_z, block_xy, block_z, array, shared_bytes, stream] =
            call.words();
        let [grid, block] = [(grid_xy, grid_z), (block_xy, block_z)]
            .map(|(xy, z)| [xy, xy >> 32, z].map(|it| u64::from(it as u32)));
        let configuration =
            Configuration { handle, grid, block, shared_bytes, is_cooperative, cluster: None };
        self.launch(call, &configuration, &self.arguments_behind(handle, array)?, stream)
    }

    fn launch(
        &mut self,
        call: &Call,
        configuration: &Configuration,
        bytes: &[u8],
        stream: u64,
    ) -> Status {
        // A finding is the kernel's, and not the call's.
        let origin = self.origin_of(configuration.handle, call)?;
        let work = self.prepare(configuration, bytes, &origin);
        let status = work.and_then(|work| self.submit(work, stream, &origin, false));
        self.returned = self.conclude(status, &origin);
        Ok(())
    }

    pub(super) fn origin_of(&self, handle: u64, call: &Call) -> Result<Origin, Failure> {
        Ok(Origin { name: self.kernel(handle)?.name.clone(), ..call.origin.clone() })
    }

    /// `bytes` are those of each argument, one after another.
    pub(super) fn prepare(
        &mut self,
        configuration: &Configuration,
        bytes: &[u8],
        origin: &Origin,
    ) -> Result<Work<'m>, Failure> {
        let &Configuration { handle, grid, block, shared_bytes, is_cooperative, cluster } =
            configuration;
        let kernel = self.kernel(handle)?;
        let sizes = kernel.kernel.arguments.iter().map(|it| it.size);
        if sizes.clone().sum::<u64>() != bytes.len() as u64 {
            return Err(Failure::Unmodelled);
        }
        configuration.check(&kernel, self.most_shared(handle, &kernel))?;
        if !is_cooperative && kernel.prepared().waits_for_grid {
            let verdict = Verdict::Unknown(Reason::NotCooperative);
            self.context.results.entry(&origin.name, &origin.at).leave_undecided(verdict);
        }
        let arguments = kernel.kernel.params.iter().map(|param| {
            let start = sizes.clone().take(param.argument).sum::<u64>() + param.offset;
            let bits = kp_launch::from_bytes(
                &bytes[start as usize..][..param.kind.ty().size(64) as usize],
            );
            match param.kind {
                ParamKind::Pointer { .. } => Argument::Pointer(bits),
                ParamKind::Scalar(_) | ParamKind::Image { .. } | ParamKind::Sampler => {
                    Argument::Bits(bits)
                }
            }
        });
        let axes = [0, 1, 2].map(|d| Axis {
            local_size: Some(block[d]),
            extent: Extent::Groups(grid[d]),
            offset: Some(0),
        });
        let dimensions = axes.iter().rposition(|it| *it != Axis::UNIT).unwrap_or(0) as u8 + 1;
        let cluster_size = cluster.or(Some([1; 3]));
        let (grid, arguments) = (
            Grid { dimensions, axes, local_size_is_guessed: false, cluster_size },
            arguments.collect(),
        );
        Ok(Work::Launch(Launch { kernel, grid, shared_bytes, arguments }))
    }
}
