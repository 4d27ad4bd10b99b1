//! A launch bound to one kernel: a value for each of its parameters, and the grid.

use std::fmt;
use std::sync::Arc;

pub use kp_ir::ParamId;
use kp_ir::{GlobalId, Kernel, Limits, Module};
use serde::{Deserialize, Serialize};

use crate::{Length, Origin};

/// What is left `None`, `Free` or `Arbitrary` takes every value in a proof. The executor needs a
/// concrete grid and no `Free` binding.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Setup {
    pub grid: Grid,
    /// One for each of the kernel's `params`.
    pub bindings: Vec<Binding>,
    /// One for each of the kernel's `params`. It matters for a scalar that is [`Binding::Free`].
    /// For a pointer it is the origin of the address and of the length.
    pub origins: Vec<Origin>,
    pub buffers: Vec<Buffer>,
    pub shared_bytes: Length,
}

/// One of [`Setup::buffers`], by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub usize);

/// Memory that exists before a thread starts. Several may have one name, as a buffer and the
/// `__shared__` array of a helper function can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Storage {
    Buffer(BufferId),
    Variable(GlobalId),
}

impl Setup {
    /// Each buffer, with its handle.
    pub fn each_buffer(&self) -> impl Iterator<Item = (BufferId, &Buffer)> {
        self.buffers.iter().enumerate().map(|(index, buffer)| (BufferId(index), buffer))
    }

    /// What the source calls `storage`. It is for people to read, and need not be unique.
    pub fn name_of<'a>(&'a self, storage: Storage, module: &'a Module) -> &'a str {
        match storage {
            Storage::Buffer(BufferId(index)) => &self.buffers[index].name,
            Storage::Variable(global) => &module.globals[global].name,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    /// What `get_work_dim` returns.
    pub dimensions: u8,
    pub axes: [Axis; 3],
    /// The user gave no group size, so a defect that only some sizes show is not a failure.
    pub local_size_is_guessed: bool,
    /// The blocks of a cluster, if the launch tells. A kernel's `__cluster_dims__` comes first.
    pub cluster_size: Option<[u64; 3]>,
}

/// One dimension of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub local_size: Option<u64>,
    pub extent: Extent,
    pub offset: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Any number of whole groups.
    Free,
    Groups(u64),
    /// This many threads. A known local size that does not divide it leaves the last group
    /// partial; a free local size ranges over its divisors.
    Threads(u64),
}

impl Grid {
    /// A free group has at most this many threads.
    pub const MAX_FREE_GROUP_THREADS: u64 = 1024;
    /// A launch with a free size has fewer threads than this.
    pub const FREE_THREAD_LIMIT: u64 = 1 << 31;

    /// Whether every size and offset is known.
    pub fn is_concrete(&self) -> bool {
        self.axes.iter().all(|axis| {
            axis.local_size.is_some() && axis.extent != Extent::Free && axis.offset.is_some()
        })
    }

    /// The most threads in a group that has a free size.
    pub fn most_group_threads(kernel: &Kernel, limits: &Limits) -> u64 {
        let own = kernel.max_group_threads.unwrap_or(u64::MAX);
        own.min(limits.group_threads).min(Self::MAX_FREE_GROUP_THREADS)
    }

    /// Whether the grid stands for a launch of these sizes: those that it gives are the same, and
    /// those that it leaves free keep to the limits of the target, the kernel and `thread_limit`.
    pub fn covers(
        &self,
        local_size: [u64; 3],
        global_size: [u64; 3],
        kernel: &Kernel,
        limits: &Limits,
        thread_limit: u64,
    ) -> bool {
        let fits = |(d, axis): (usize, &Axis)| {
            let (local, global) = (local_size[d], global_size[d]);
            let (groups, is_whole) = (global.div_ceil(local), global.is_multiple_of(local));
            let has_size = axis
                .local_size
                .map_or(local <= limits.local_size[d] && is_whole, |given| given == local);
            let has_extent = match axis.extent {
                Extent::Free => is_whole && global <= limits.global_size[d],
                Extent::Groups(given) => is_whole && given == groups,
                Extent::Threads(given) => given == global,
            };
            has_size
                && has_extent
                && (axis.num_groups().is_some() || groups <= limits.num_groups[d])
        };
        let product = |sizes: [u64; 3]| sizes.into_iter().fold(1, u64::saturating_mul);
        let is_given =
            |size: fn(&Axis) -> Option<u64>| self.axes.iter().all(|axis| size(axis).is_some());
        !local_size.contains(&0)
            && !global_size.contains(&0)
            && self.axes.iter().enumerate().all(fits)
            && (is_given(|axis| axis.local_size)
                || product(local_size) <= Self::most_group_threads(kernel, limits))
            && (is_given(Axis::global_size) || product(global_size) < thread_limit)
    }

    /// One number for each dimension, as a flag takes them.
    pub fn list(&self, number: impl Fn(&Axis) -> Option<u64>) -> String {
        let word = |axis| number(axis).map_or("*".to_owned(), |number| number.to_string());
        self.axes[..self.dimensions.into()].iter().map(word).collect::<Vec<_>>().join(",")
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "local size {} and ", self.list(|axis| axis.local_size))?;
        if self.axes.iter().any(|axis| matches!(axis.extent, Extent::Threads(_))) {
            write!(f, "global size {}", self.list(Axis::global_size))
        } else {
            write!(f, "group count {}", self.list(Axis::num_groups))
        }
    }
}

impl Axis {
    /// One group of one thread.
    pub const UNIT: Self = Self { local_size: Some(1), extent: Extent::Groups(1), offset: Some(0) };

    pub fn num_groups(&self) -> Option<u64> {
        match self.extent {
            Extent::Free => None,
            Extent::Groups(groups) => Some(groups),
            Extent::Threads(threads) => Some(threads.div_ceil(self.local_size?)),
        }
    }

    pub fn global_size(&self) -> Option<u64> {
        match self.extent {
            Extent::Free => None,
            Extent::Groups(groups) => groups.checked_mul(self.local_size?),
            Extent::Threads(threads) => Some(threads),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// A scalar or sampler that takes every value.
    Free,
    /// A scalar's or sampler's bits, zero-extended.
    Bits(u64),
    Null,
    /// Points at byte `offset` of `Setup::buffers[index]`. Aliases share an index.
    Buffer {
        index: usize,
        offset: u64,
    },
}

/// Memory that a pointer or image parameter refers to. That parameter gives its address space.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Buffer {
    /// The first parameter that points into it.
    pub name: String,
    /// If it is unknown, no offset is out of bounds in a run, not even a negative one.
    pub size: Length,
    pub contents: Contents,
    /// The origin of the contents.
    pub origin: Origin,
    pub image: Option<ImageLayout>,
    pub state: BufferState,
}

/// Whether a kernel may access a buffer at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BufferState {
    #[default]
    Live,
    /// Any access is `dangling`.
    Freed,
    /// Host memory that the device cannot reach, so any access is a `launch` defect.
    Host,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Contents {
    /// Anything in a proof; zeros in a run.
    Arbitrary,
    /// Anything in a proof; in a run, using it is a defect. Local buffers start so.
    Uninitialized,
    /// Exactly `size` bytes.
    Bytes(Arc<Vec<u8>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageLayout {
    /// Pixels along each coordinate, the layer of an array included; 1 for unused ones.
    pub extent: [u32; 3],
    /// OpenCL's `CL_RGBA` and its kin.
    pub channel_order: u32,
    /// OpenCL's `CL_FLOAT` and its kin.
    pub channel_type: u32,
}

/// Choices that change what counts as a defect. The prover and the executor must agree on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Semantics {
    /// Two unordered writes race even if they store the same value.
    pub same_value_writes_race: bool,
    /// In CUDA and HIP too, a thread may not exit while others wait at a barrier.
    pub exit_diverges: bool,
    /// This many neighbouring threads run in lockstep, so two of them race only by storing
    /// different values in one execution of one instruction.
    pub lockstep: Option<u32>,
    /// Races between groups are not looked for.
    pub only_intra_group: bool,
    /// Sizes with no upper bound may be so large that 32-bit arithmetic gives out.
    #[serde(default)]
    pub large: bool,
}
