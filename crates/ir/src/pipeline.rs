//! The instructions with which warps hand tiles to each other and to asynchronous units, from
//! compute capability 8.0 on: `mbarrier`, bulk copies (TMA), `wgmma`, and clusters.
//!
//! Sections are those of NVIDIA's PTX manual, by their titles.

use serde::{Deserialize, Serialize};

use crate::Type::{I1, I32, I64, Ptr};
use crate::{AtomicOp, Element, Order, Scope, Type};

/// Each lists its operands. Numbers are `I32` unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PipelineOp {
    /// `mbarrier.init`: the barrier, and the arrivals that complete a phase.
    Init,
    /// `mbarrier.inval`: the barrier.
    Invalidate,
    /// `mbarrier.arrive` and its kin: the barrier, a number of arrivals, and bytes to expect. Either
    /// may be zero, and bytes that have come count negative. The `I64` result is the phase's number.
    Arrive { order: Order, scope: Scope, drops: bool },
    /// `cp.async.mbarrier.arrive`: the barrier. It arrives when the thread's `cp.async` copies are
    /// done. Unless that `counts`, the barrier first expects one arrival more.
    ArriveAfterCopies { counts: bool },
    /// `mbarrier.test_wait` and `try_wait`: the barrier, and a parity. The `I1` result says that the
    /// latest phase of that parity is complete.
    Test { order: Order },

    /// `cp.async.bulk`: destination, source, bytes, and the operands of its [`Completion`].
    BulkCopy { completion: Completion, update: Option<(AtomicOp, Type)> },
    /// `cp.async.bulk.tensor`: a tile in shared memory, the tensor's start, a [`TensorFormat`], the
    /// [`AXIS_OPERANDS`] of each dimension, and the operands of its [`Completion`]. One that completes
    /// on a barrier fills the tile, and one that completes in a group stores it.
    TensorCopy { completion: Completion, rank: u8, update: Option<TensorUpdate> },
    /// `st.async` and `red.async`: the destination, the barrier, and values of one type.
    StoreAsync { update: Option<AtomicOp> },
    /// `wgmma.mma_async`. See [`WarpgroupProduct`] for its operands.
    Wgmma(WarpgroupProduct),
    /// `wgmma.fence`, which orders a warp's accesses to registers before its next `wgmma`.
    WgmmaFence,
    /// Makes a group of what the thread has started in this queue since its last.
    Commit(Queue),
    /// A number of newest groups. Waits for the others, or just until they have read their sources.
    Wait { queue: Queue, only_reads: bool },
    /// `fence.proxy.async`, for these kinds of memory.
    ProxyFence { shared: bool, global: bool },

    /// `barrier.cluster.arrive`.
    ClusterArrive { order: Order },
    /// `barrier.cluster.wait`.
    ClusterWait,
    /// The blocks of a cluster along this axis, as the result.
    ClusterSize(u8),
    /// `mapa`: a pointer into shared memory, and a rank. The result is that block's pointer.
    MapShared,
    /// `getctarank`: a pointer into shared memory. The result is the rank of its block.
    RankOf,
}

/// How a thread learns that a bulk copy is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Completion {
    /// Its bytes count at a barrier. The operands are the barrier and a mask of ranks: unless that is
    /// zero, each of those blocks gets the bytes, at the same places in its own shared memory.
    Barrier,
    /// It joins a group of [`Queue::Bulk`]. No operands.
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Queue {
    Bulk,
    Wgmma,
}

/// The operation of `cp.reduce.async.bulk.tensor`, whose type the tensor map gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TensorUpdate {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// For one dimension of a tensor copy, each an `I64`: the box's first coordinate, the tensor's
/// extent, its stride in bytes, the box's extent, and the step from one element to the next.
pub const AXIS_OPERANDS: usize = 5;

/// What a tensor map says beside its dimensions. Our `cuda.h` packs it into a word, a byte for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorFormat {
    pub rank: u8,
    /// `CUtensorMapDataType`.
    pub data_type: u8,
    /// The width of the swizzle is 16 bytes times two to this power; zero is no swizzle.
    pub swizzle: u8,
    /// Elements outside the tensor are read as NaN, and not as zero.
    pub fills_nan: bool,
}

impl TensorFormat {
    /// `None` for a word that no map has, or that of an interleaved or packed tensor.
    pub fn of(word: u64) -> Option<Self> {
        let [rank, data_type, swizzle, fill] = (word as u32).to_le_bytes();
        let is_known = (1..=5).contains(&rank) && data_type <= 12 && swizzle <= 3 && fill <= 1;
        is_known.then_some(Self { rank, data_type, swizzle, fills_nan: fill == 1 })
    }

    pub fn element_bytes(self) -> u64 {
        [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4][usize::from(self.data_type)]
    }

    /// `None` for `bfloat16`, which the IR has no type for, and where the manual has no such update.
    pub fn update(self, update: TensorUpdate) -> Option<(AtomicOp, Type)> {
        use crate::BinaryOp::{Add, And, FAdd, Or, SMax, SMin, UMax, UMin, Xor};
        let (ty, signed) = match self.data_type {
            2 | 3 => (I32, self.data_type == 3),
            4 | 5 => (I64, self.data_type == 5),
            6 => (Type::F16, true),
            7 => (Type::F32, true),
            _ => return None,
        };
        let op = match (update, ty.is_float()) {
            (TensorUpdate::Add, true) => FAdd,
            (_, true) => return None,
            (TensorUpdate::Add, false) => Add,
            (TensorUpdate::Min, false) => [UMin, SMin][usize::from(signed)],
            (TensorUpdate::Max, false) => [UMax, SMax][usize::from(signed)],
            (TensorUpdate::And, false) => And,
            (TensorUpdate::Or, false) => Or,
            (TensorUpdate::Xor, false) => Xor,
        };
        Some((AtomicOp::Update(op), ty))
    }
}

/// Where a swizzle puts the byte at an address of shared memory: the number of its 16-byte unit is
/// XORed with that of its 128-byte row ("Swizzling Modes").
pub fn swizzled(address: u64, swizzle: u8) -> u64 {
    address ^ (address >> 3 & ((1 << swizzle) - 1) << 4)
}

/// `d = a * b + d` for 64 rows, where a row of `a` and a column of `b` have 32 bytes.
///
/// The operands are an `I1` that keeps the old `d`, the `I64` descriptor of `b`, those of `a`, and a
/// pointer to each word of `d`. Those words are in use until the wait, so they stay in memory. `a` is
/// a descriptor, or four words and then the four pointers that they were read through, or null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WarpgroupProduct {
    pub columns: u16,
    pub a: Element,
    pub b: Element,
    pub sum: Element,
    pub a_in_registers: bool,
    /// For `a` and `b`: its rows or columns, and not its depth, run along memory.
    pub transposed: [bool; 2],
    pub is_negated: bool,
    /// A sum of integers stops at the ends of its range.
    pub saturates: bool,
}

impl WarpgroupProduct {
    /// The threads of a warpgroup.
    pub const THREADS: u32 = 128;

    pub fn first_accumulator(self) -> usize {
        if self.a_in_registers { 10 } else { 3 }
    }

    pub fn accumulators(self) -> usize {
        usize::from(self.columns) / 2 / self.sum.in_a_word()
    }
}

impl Completion {
    fn operand_types(self) -> &'static [Type] {
        match self {
            Self::Barrier => &[Ptr, I32],
            Self::Group => &[],
        }
    }
}

impl PipelineOp {
    /// `stored` are the types of the values of [`Self::StoreAsync`].
    pub fn operand_types(self, stored: &[Type]) -> Vec<Type> {
        match self {
            Self::Init | Self::Test { .. } | Self::MapShared => vec![Ptr, I32],
            Self::Invalidate | Self::ArriveAfterCopies { .. } | Self::RankOf => vec![Ptr],
            Self::Arrive { .. } => vec![Ptr, I32, I32],
            Self::BulkCopy { completion, .. } => {
                [&[Ptr, Ptr, I32], completion.operand_types()].concat()
            }
            Self::TensorCopy { completion, rank, .. } => {
                let axes = vec![I64; AXIS_OPERANDS * usize::from(rank)];
                [&[Ptr, Ptr, I32], &axes[..], completion.operand_types()].concat()
            }
            Self::StoreAsync { .. } => [&[Ptr, Ptr], stored].concat(),
            Self::Wgmma(product) => {
                let a: &[Type] = match product.a_in_registers {
                    true => &[I32, I32, I32, I32, Ptr, Ptr, Ptr, Ptr],
                    false => &[I64],
                };
                [&[I1, I64], a, &vec![Ptr; product.accumulators()]].concat()
            }
            Self::Wait { .. } => vec![I32],
            Self::WgmmaFence
            | Self::Commit(_)
            | Self::ProxyFence { .. }
            | Self::ClusterArrive { .. }
            | Self::ClusterWait
            | Self::ClusterSize(_) => Vec::new(),
        }
    }

    pub fn result_type(self) -> Option<Type> {
        match self {
            Self::Arrive { .. } => Some(I64),
            Self::Test { .. } => Some(I1),
            Self::ClusterSize(_) | Self::RankOf => Some(I32),
            Self::MapShared => Some(Ptr),
            Self::Init
            | Self::Invalidate
            | Self::ArriveAfterCopies { .. }
            | Self::BulkCopy { .. }
            | Self::TensorCopy { .. }
            | Self::StoreAsync { .. }
            | Self::Wgmma(_)
            | Self::WgmmaFence
            | Self::Commit(_)
            | Self::Wait { .. }
            | Self::ProxyFence { .. }
            | Self::ClusterArrive { .. }
            | Self::ClusterWait => None,
        }
    }
}
