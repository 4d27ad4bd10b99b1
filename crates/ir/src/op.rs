//! Instructions.

use serde::{Deserialize, Serialize};
use smallvec::smallvec;

use crate::{
    BinaryOp, Cast, Comparison, FunctionId, ImageGeometry, MathFn, MatrixProduct, PipelineOp,
    SlotId, Space, TileOp, Type, UnaryOp, Value, Values, eval,
};

/// The bit of a barrier's flags that orders local memory; OpenCL's `CLK_LOCAL_MEM_FENCE`.
pub const FENCE_LOCAL: u64 = 1;
/// The bit that orders global memory; `CLK_GLOBAL_MEM_FENCE`.
pub const FENCE_GLOBAL: u64 = 2;
/// The bit that orders images; `CLK_IMAGE_MEM_FENCE`.
pub const FENCE_IMAGE: u64 = 4;
pub const FENCE_ALL: u64 = FENCE_LOCAL | FENCE_GLOBAL | FENCE_IMAGE;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub enum Op {
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    Compare(Comparison, Value, Value),
    Cast(Cast, Value),
    /// The second operand if the first is true, else the third.
    Select(Value, Value, Value),
    /// A pure function with one result.
    Math(MathFn, Values),
    /// A fact about the launch in dimension 0, 1 or 2, as an `I64`.
    Query(Query, u8),
    /// The value of a variable, named here, that nothing was stored to.
    Uninitialized(String),

    /// A pointer moved by a signed `I64` number of bytes.
    Offset(Value, Value),
    /// Whether the pointer's object is in this space, as an `I1`.
    InSpace(Space, Value),
    /// Reads its results, which have one type other than `I1`, from consecutive addresses.
    Load {
        pointer: Value,
        align: u32,
        /// Only a precondition reads this. It is no access: it cannot race or be out of bounds.
        ghost: bool,
        /// It reads past the caches that may hold an old value.
        volatile: bool,
    },
    /// Writes values of one type other than `I1` to consecutive addresses.
    Store {
        pointer: Value,
        values: Values,
        align: u32,
    },
    /// `memmove` of `I64` bytes, between addresses that are multiples of `align`.
    Copy {
        to: Value,
        from: Value,
        bytes: Value,
        align: u32,
    },
    /// `memset` of `I64` bytes to an `I8`.
    Fill {
        to: Value,
        byte: Value,
        bytes: Value,
    },
    /// Has the old value as its result, except for `AtomicOp::Store`.
    Atomic {
        op: AtomicOp,
        pointer: Value,
        operands: Values,
        scope: Scope,
        order: Order,
        /// The order of a compare-and-swap that fails, and so only reads, if it has one of its own.
        on_failure: Option<Order>,
    },
    /// The next access covers `bytes` bytes at the `I64` offset `at` of a struct's array member
    /// that is `size` bytes long. Leaving the member is a `bounds` defect.
    CheckMember {
        at: Value,
        bytes: u64,
        size: u64,
        member: String,
    },
    /// The slot's variable comes into scope, uninitialised.
    Declare(SlotId),
    /// The slot's variable goes out of scope.
    Release(SlotId),

    /// Waits for the group (`Scope::Group`) or the whole launch (`Scope::Device`), and orders the
    /// memory that the `I32` of `FENCE_*` bits names.
    Barrier {
        scope: Scope,
        flags: Value,
    },
    /// Waits for the lanes of the `I64` mask in this warp, and orders their accesses to the memory
    /// that the `I32` of `FENCE_*` bits names.
    WarpBarrier {
        mask: Value,
        flags: Value,
    },
    /// PTX's `bar.sync`, or `bar.arrive` if it does not wait. Whole warps arrive at the barrier of
    /// the `I32` `name` until they have `I32` `threads` lanes, where zero stands for the whole group.
    /// What they did before is then ordered before what the waiting ones do next.
    NamedBarrier {
        name: Value,
        threads: Value,
        waits: bool,
    },
    /// Concerns the memory that the `I32` of `FENCE_*` bits names.
    Fence {
        scope: Scope,
        order: Order,
        flags: Value,
    },
    /// Exchanges values between threads, and orders no memory. With an `I64` mask, the lanes that
    /// it names in this warp take part. Without one, every thread of the group must.
    Collective {
        op: Collective,
        mask: Option<Value>,
        operands: Values,
    },
    /// A copy that the whole group starts with the same operands, and that lasts until its event
    /// is waited for. The result is the event: `event` itself, unless that `I64` is zero.
    AsyncCopy(Box<AsyncCopy>),
    /// The whole group waits for `I32` `count` events, stored as pointer-sized integers at `events`.
    AsyncWait {
        count: Value,
        events: Value,
    },
    /// PTX's `cp.async`: a copy of one thread, which lasts until that thread has waited for it. It
    /// writes `bytes` bytes, of which the first `I64` `read` come from `from` and the rest are zero.
    /// Both addresses are multiples of `bytes`.
    CpAsync {
        to: Value,
        from: Value,
        read: Value,
        bytes: u64,
    },
    /// `cp.async.commit_group`: makes a batch of the copies that the thread has started since its last.
    CpAsyncCommit,
    /// `cp.async.wait_group`: waits for all of the thread's batches but the newest, of which the
    /// `I32` gives the number.
    CpAsyncWait(Value),
    /// An `mbarrier`, a bulk copy, `wgmma` or a cluster.
    Pipeline(PipelineOp, Values),

    /// Four results, the channels. Coordinates are `I32` or `F32`, one for each dimension of the
    /// geometry and one for an array's layer. The sampler is an `I32` of `CLK_*` flags.
    ImageRead {
        image: Value,
        geometry: ImageGeometry,
        sampler: Option<Value>,
        coordinates: Values,
    },
    /// Writes four channels to the pixel at `I32` coordinates. `signed` describes integer channels.
    ImageWrite {
        image: Value,
        coordinates: Values,
        channels: Values,
        signed: bool,
    },
    /// An `I32`.
    ImageQuery(ImageQuery, Value),
    /// Reads a CUDA or HIP texture, which the launch cannot write: the results are a function of
    /// the operands, the first of which identifies the texture.
    TextureRead(Values),

    /// An instruction of a Triton kernel.
    Tile(Box<TileOp>, Values),
    Call(FunctionId, Values),
    /// The result is an `I32`. An argument is a scalar, or the elements of a vector.
    Printf {
        format: Value,
        arguments: Vec<Values>,
    },
    /// The `I1` must be true.
    Assert(Value),
    /// Only launches and inputs for which the `I1` is true are of interest.
    Assume(Value),
    /// The code that follows models a library in one of several ways that its specification allows.
    /// It does nothing, but a verdict on a kernel that has it must list the premise.
    Premise(Premise),
    /// The value that the operand has in another thread. An assertion or assumption that uses it
    /// speaks of every pair of distinct threads.
    Other(Value),
    /// An `I64` that grows with time. Only the run of a whole program gives it a value.
    Clock,
    /// The thread ends at once, whatever calls it is in. A proof has no model of it.
    Exit,
    /// A construct that has no model, in words that a report can show. Its results are arbitrary.
    Unmodelled {
        what: String,
        /// It may touch memory or synchronise.
        has_effects: bool,
    },
}

/// What a model takes for granted though the specification leaves it open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Premise {
    /// Which lane of a warp loads or stores which element of a `wmma` fragment.
    WmmaLayout,
    /// Which thread of a group copies which bytes of a `memcpy_async`.
    MemcpyAsyncSplit,
    /// A function that has no body here only computes its result.
    ExternalCall,
    /// A pointer that may be to a struct or to its array member is meant for the whole struct.
    WholeStruct,
    /// A program's operations on tiles take effect in order, also where other lanes see that.
    TileOrder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    LocalId,
    GroupId,
    /// `GroupId * EnqueuedLocalSize + LocalId + GlobalOffset`.
    GlobalId,
    /// The size of this group, which is less than `EnqueuedLocalSize` in a partial group.
    LocalSize,
    EnqueuedLocalSize,
    NumGroups,
    GlobalSize,
    GlobalOffset,
    /// The number of dimensions, whichever dimension is asked about.
    Dimensions,
    /// Bytes of dynamic shared memory, whichever dimension is asked about.
    SharedBytes,
    /// The thread's rank in its group, `x + LocalSize(0) * (y + LocalSize(1) * z)`, whichever
    /// dimension is asked about. Lanes and warps derive from it. It is no sign that the kernel was
    /// written for more than one dimension.
    LinearLocalId,
    /// The product of the three `LocalSize`s, whichever dimension is asked about.
    LinearLocalSize,
}

/// The threads for which an atomic operation is atomic, or that a fence or barrier concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    Warp,
    Group,
    Cluster,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    /// Sequentially consistent. In OpenCL two such operations order both local and global memory.
    Sequential,
}

impl Order {
    pub fn acquires(self) -> bool {
        match self {
            Self::Acquire | Self::AcquireRelease | Self::Sequential => true,
            Self::Relaxed | Self::Release => false,
        }
    }

    pub fn releases(self) -> bool {
        match self {
            Self::Release | Self::AcquireRelease | Self::Sequential => true,
            Self::Relaxed | Self::Acquire => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtomicOp {
    /// No operand.
    Load,
    Store,
    Exchange,
    /// Two operands: stores the second if the old value has the bits of the first.
    CompareExchange,
    /// Stores `old op operand`.
    Update(BinaryOp),
    /// Stores `f(old, operand)`.
    UpdateFloat(MathFn),
    /// CUDA's `atomicInc`: stores `old >= operand ? 0 : old + 1`.
    WrappingIncrement,
    /// CUDA's `atomicDec`: stores `old == 0 || old > operand ? operand : old - 1`.
    WrappingDecrement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Collective {
    /// The first operand of the thread whose lane (or linear id in the group) is the second, an `I32`.
    Shuffle,
    /// An `I64` with a bit for each lane that takes part and whose `I1` operand is true.
    Ballot,
    /// An `I64` with a bit for each lane that happens to run with this one. No operand.
    ActiveMask,
    /// An `I64` with a bit for each lane that takes part and whose operand has this lane's bits.
    Match,
    /// No result. The lanes of the mask must all give the same operands, of any types.
    Agree,
    /// The exchange in PTX's `ldmatrix`. The operands are the four `I32` of the row that this lane
    /// holds, and eight lanes hold a matrix. There is an `I32` result for each matrix.
    Ldmatrix {
        transposed: bool,
    },
    /// The inverse, in `stmatrix`: an `I32` operand for each matrix, and four results.
    Stmatrix {
        transposed: bool,
    },
    /// PTX's `mma`.
    Mma(MatrixProduct),
    Reduce(Combiner),
    InclusiveScan(Combiner),
    ExclusiveScan(Combiner),
}

impl Collective {
    /// PTX's `.aligned`: every lane of the mask must be at this very instruction, so none may have
    /// exited. Otherwise it is enough that those that are left are at one of the same kind.
    pub fn is_aligned(self) -> bool {
        match self {
            Self::Agree | Self::Ldmatrix { .. } | Self::Stmatrix { .. } | Self::Mma(_) => true,
            Self::Shuffle
            | Self::Ballot
            | Self::ActiveMask
            | Self::Match
            | Self::Reduce(_)
            | Self::InclusiveScan(_)
            | Self::ExclusiveScan(_) => false,
        }
    }
}

/// How a reduction or scan joins two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combiner {
    Binary(BinaryOp),
    FMin,
    FMax,
}

impl Combiner {
    #[inline]
    pub fn apply(self, ty: Type, a: u64, b: u64) -> u64 {
        match self {
            Self::Binary(op) => eval::binary(op, ty, a, b),
            Self::FMin => MathFn::FMin.apply(ty, &[a, b]),
            Self::FMax => MathFn::FMax.apply(ty, &[a, b]),
        }
    }
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct AsyncCopy {
    pub to: Value,
    pub from: Value,
    /// Elements to copy, an `I64`.
    pub count: Value,
    pub element_size: u64,
    /// Elements from one destination to the next, an `I64`.
    pub to_stride: Value,
    pub from_stride: Value,
    pub event: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageQuery {
    Width,
    Height,
    Depth,
    Layers,
    ChannelType,
    ChannelOrder,
}

impl Op {
    /// Every value that the instruction reads.
    pub fn operands(&self) -> Values {
        let chain = |first: &[Value], rest: &[Value]| -> Values {
            first.iter().chain(rest).copied().collect()
        };
        match self {
            Self::Query(..)
            | Self::Uninitialized(_)
            | Self::Declare(_)
            | Self::Release(_)
            | Self::CpAsyncCommit
            | Self::Premise(_)
            | Self::Clock
            | Self::Exit
            | Self::Unmodelled { .. } => Values::new(),
            Self::Unary(_, a)
            | Self::Cast(_, a)
            | Self::InSpace(_, a)
            | Self::Load { pointer: a, .. }
            | Self::CheckMember { at: a, .. }
            | Self::Barrier { flags: a, .. }
            | Self::Fence { flags: a, .. }
            | Self::ImageQuery(_, a)
            | Self::CpAsyncWait(a)
            | Self::Assert(a)
            | Self::Assume(a)
            | Self::Other(a) => smallvec![*a],
            Self::Binary(_, a, b)
            | Self::Compare(_, a, b)
            | Self::Offset(a, b)
            | Self::WarpBarrier { mask: a, flags: b }
            | Self::NamedBarrier { name: a, threads: b, .. }
            | Self::AsyncWait { count: a, events: b } => smallvec![*a, *b],
            Self::Select(a, b, c)
            | Self::Copy { to: a, from: b, bytes: c, .. }
            | Self::CpAsync { to: a, from: b, read: c, .. }
            | Self::Fill { to: a, byte: b, bytes: c } => smallvec![*a, *b, *c],
            Self::Math(_, values)
            | Self::TextureRead(values)
            | Self::Pipeline(_, values)
            | Self::Tile(_, values)
            | Self::Call(_, values) => values.clone(),
            Self::Store { pointer, values, .. }
            | Self::Atomic { pointer, operands: values, .. } => chain(&[*pointer], values),
            Self::Collective { mask, operands, .. } => chain(mask.as_slice(), operands),
            Self::AsyncCopy(copy) => {
                smallvec![
                    copy.to,
                    copy.from,
                    copy.count,
                    copy.to_stride,
                    copy.from_stride,
                    copy.event
                ]
            }
            Self::ImageRead { image, sampler, coordinates, .. } => {
                chain(&chain(&[*image], sampler.as_slice()), coordinates)
            }
            Self::ImageWrite { image, coordinates, channels, .. } => {
                chain(&chain(&[*image], coordinates), channels)
            }
            Self::Printf { format, arguments } => {
                std::iter::once(format).chain(arguments.iter().flatten()).copied().collect()
            }
        }
    }

    /// Replaces each of [`Self::operands`].
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        let each = |value: &mut Value| *value = map(*value);
        match self {
            Self::Query(..)
            | Self::Uninitialized(_)
            | Self::Declare(_)
            | Self::Release(_)
            | Self::CpAsyncCommit
            | Self::Premise(_)
            | Self::Clock
            | Self::Exit
            | Self::Unmodelled { .. } => {}
            Self::Unary(_, a)
            | Self::Cast(_, a)
            | Self::InSpace(_, a)
            | Self::Load { pointer: a, .. }
            | Self::CheckMember { at: a, .. }
            | Self::Barrier { flags: a, .. }
            | Self::Fence { flags: a, .. }
            | Self::ImageQuery(_, a)
            | Self::CpAsyncWait(a)
            | Self::Assert(a)
            | Self::Assume(a)
            | Self::Other(a) => [a].into_iter().for_each(each),
            Self::Binary(_, a, b)
            | Self::Compare(_, a, b)
            | Self::Offset(a, b)
            | Self::WarpBarrier { mask: a, flags: b }
            | Self::NamedBarrier { name: a, threads: b, .. }
            | Self::AsyncWait { count: a, events: b } => [a, b].into_iter().for_each(each),
            Self::Select(a, b, c)
            | Self::Copy { to: a, from: b, bytes: c, .. }
            | Self::CpAsync { to: a, from: b, read: c, .. }
            | Self::Fill { to: a, byte: b, bytes: c } => [a, b, c].into_iter().for_each(each),
            Self::Math(_, values)
            | Self::TextureRead(values)
            | Self::Pipeline(_, values)
            | Self::Tile(_, values)
            | Self::Call(_, values) => {
                values.iter_mut().for_each(each);
            }
            Self::Store { pointer, values, .. }
            | Self::Atomic { pointer, operands: values, .. } => {
                [pointer].into_iter().chain(values).for_each(each);
            }
            Self::Collective { mask, operands, .. } => {
                mask.iter_mut().chain(operands).for_each(each);
            }
            Self::AsyncCopy(copy) => {
                let AsyncCopy { to, from, count, to_stride, from_stride, event, .. } = &mut **copy;
                [to, from, count, to_stride, from_stride, event].into_iter().for_each(each);
            }
            Self::ImageRead { image, sampler, coordinates, .. } => {
                [image].into_iter().chain(sampler).chain(coordinates).for_each(each);
            }
            Self::ImageWrite { image, coordinates, channels, .. } => {
                [image].into_iter().chain(coordinates).chain(channels).for_each(each);
            }
            Self::Printf { format, arguments } => {
                [format].into_iter().chain(arguments.iter_mut().flatten()).for_each(each);
            }
        }
    }
}

impl Op {
    /// What a report calls [`Self::Clock`] and [`Self::Exit`].
    pub const CLOCK: &str = "the clock";
    pub const EXIT: &str = "the inline assembly `exit`";
}
