//! What limits a run on the executor: why it stopped short, why it never started, and what it chose
//! where a device may choose otherwise.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Defect, Premise};

/// Why the executor cannot tell what a kernel does next.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undetermined {
    /// A construct that has no model, named here, may touch memory or synchronise.
    Unmodelled(String),
    /// A value that has no model, made on this line, is used.
    UnmodelledValue {
        usage: ValueUse,
        source: ValueSource,
        line: u32,
    },
    UnmodelledImage,
    /// Two accesses race, unless a function that has no body here orders them.
    RaceAroundCall,

    /// An input that was left open is used. This and the next few arise only with open inputs.
    OpenValue(ValueUse),
    OpenLoopEnd,
    OpenBranchWhileWaiting,
    OpenMeeting,
    /// Groups use flags in a way that their orders do not cover.
    OpenHandOver,
    /// The object of this name is written, and read at an address that depends on an open input.
    OpenRead(String),
    /// Some value of the open inputs may cause this defect.
    Possible(Defect),

    /// Which warps meet at the named barrier of this number depends on their schedule.
    BarrierSchedule(u64),
    WarpAtSeveralBarriers,
    BarrierOfPartialWarps,
    BarrierZeroInTwoForms,
    /// The phase of the named `mbarrier` that an arrival or a wait meets depends on the schedule.
    PhaseSchedule(String),
    /// An operation on the named `mbarrier` takes one of its counts out of range.
    BarrierCount(String),
    /// A test of an `mbarrier` may succeed or fail, and the thread does more than try again.
    OpenTest,
    UnknownClusterSize,
    /// A tensor map or a matrix descriptor is not of a kind that has a model.
    UnmodelledLayout,
    /// Threads wait for ever, and `deadlock` is not checked.
    Stuck,

    TooManyGroupsAtGridBarrier,
    CallsDeeperThan(usize),
    MemoryOverMiB(u64),
    OutputOverMiB(u64),
    AddressTooFar,
    CopyTooLong,
    StringTooLong,
}

/// What a value is used for, where it must mean something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueUse {
    Address,
    Branch,
    Assertion,
    Synchronisation,
    Output,
}

/// Where a value that has no model comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueSource {
    /// A construct, by name.
    Construct(String),
    /// A load from outside any object, or a pointer that was made from arbitrary bits.
    UnknownMemory,
    LeftToDevice,
}

/// Why a launch cannot be run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    OpenSize,
    NoThreads,
    /// The parameter of this name has no value.
    NoValue(String),
    WitnessOutsideGrid,
    GroupLargerThan(u64),
    MoreGroupsThan(u64),
    TooManyVariables,
    ObjectOfBytes(u64),
    MemoryOfMiB(u64),
    DriverCrashed,
    /// The grid is not made of whole clusters of this size.
    PartialCluster([u64; 3]),
}

/// Something that a run chooses, and that a device may choose otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// The threads of a warp that take the same branches run together.
    ActiveMask,
    /// What atomic operations return, and what they order, depends on which thread comes first.
    AtomicOrder,
    /// CUDA and HIP textures have no contents.
    Texels,
    /// What a proof would rest on too.
    Premise(Premise),
}

impl fmt::Display for Undetermined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unmodelled(what) => write!(f, "{what} has no model"),
            Self::UnmodelledValue { usage, source, line } => {
                write!(f, "{usage} depends on {source} (line {line})")
            }
            Self::UnmodelledImage => f.write_str("an image is missing, or its format has no model"),
            Self::OpenValue(usage) => write!(f, "{usage} depends on an unknown value"),
            Self::OpenLoopEnd => f.write_str("the end of a loop depends on an unknown value"),
            Self::OpenBranchWhileWaiting => {
                f.write_str("a branch depends on an unknown value while threads wait")
            }
            Self::RaceAroundCall => f.write_str("the function called here has no body, and two accesses race unless it synchronises"),
            Self::OpenHandOver => f.write_str("the order of the groups does not settle what a flag holds"),
            Self::OpenMeeting => f.write_str("whether threads meet depends on an unknown value"),
            Self::OpenRead(name) => {
                write!(f, "`{name}` is written, and read at an unknown address")
            }
            Self::Possible(defect) => write!(f, "a `{}` defect is possible", defect.name()),
            Self::BarrierSchedule(name) => {
                write!(f, "which warps meet at barrier {name} depends on their schedule")
            }
            Self::WarpAtSeveralBarriers => {
                f.write_str("the threads of one warp go to different named barriers")
            }
            Self::BarrierOfPartialWarps => {
                f.write_str("a named barrier's thread count is not a multiple of the warp size")
            }
            Self::BarrierZeroInTwoForms => {
                f.write_str("warps meet at `bar.sync 0` and at `__syncthreads`")
            }
            Self::PhaseSchedule(name) => write!(
                f,
                "which phase of `{name}` this meets depends on the schedule, since nothing keeps the \
                 barrier from being a phase ahead or behind"
            ),
            Self::BarrierCount(name) => {
                write!(f, "`{name}` gets more arrivals or bytes than a phase can count")
            }
            Self::OpenTest => f.write_str(
                "a test of an `mbarrier` may fail, and the thread then does more than try again",
            ),
            Self::UnknownClusterSize => f.write_str(
                "the size of a cluster is not known, since the kernel has no `__cluster_dims__`",
            ),
            Self::UnmodelledLayout => f.write_str(
                "a tensor map or a matrix descriptor is invalid, or has a layout that has no model",
            ),
            Self::Stuck => f.write_str("threads wait here for ever"),
            Self::TooManyGroupsAtGridBarrier => {
                f.write_str("too many groups would have to run to pass a grid barrier")
            }
            Self::CallsDeeperThan(depth) => write!(f, "calls nest more than {depth} deep"),
            Self::MemoryOverMiB(size) => write!(f, "the launch needs over {size} MiB"),
            Self::OutputOverMiB(size) => write!(f, "the kernel prints over {size} MiB"),
            Self::AddressTooFar => f.write_str("an address is too far from its buffer to follow"),
            Self::CopyTooLong => f.write_str("a copy is too long to follow"),
            Self::StringTooLong => f.write_str("a printed string is too long to follow"),
        }
    }
}

impl fmt::Display for ValueUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Address => "an address",
            Self::Branch => "a branch",
            Self::Assertion => "an assertion",
            Self::Synchronisation => "a synchronisation",
            Self::Output => "a result",
        })
    }
}

impl fmt::Display for ValueSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Construct(what) => write!(f, "{what}, which has no model"),
            Self::UnknownMemory => {
                f.write_str("a value from outside any object, or a pointer of unknown origin")
            }
            Self::LeftToDevice => f.write_str("a value that the language leaves to the device"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OpenSize => f.write_str("the launch has a size that is not fixed"),
            Self::NoThreads => f.write_str("the launch has no threads"),
            Self::NoValue(name) => write!(f, "`{name}` has no value"),
            Self::WitnessOutsideGrid => f.write_str("the witness does not name groups of its grid"),
            Self::GroupLargerThan(most) => write!(f, "a group may have at most {most} threads"),
            Self::MoreGroupsThan(most) => write!(f, "a run may have at most {most} groups"),
            Self::TooManyVariables => f.write_str("the kernel has too many variables"),
            Self::ObjectOfBytes(size) => {
                write!(f, "the launch needs {size} bytes for one object, which is too much")
            }
            Self::MemoryOfMiB(size) => {
                write!(f, "the launch needs {size} MiB of memory, which is too much")
            }
            Self::PartialCluster([x, y, z]) => {
                write!(f, "the grid is not made of whole clusters of ({x},{y},{z}) blocks")
            }
            Self::DriverCrashed => f.write_str("the driver crashed"),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ActiveMask => {
                "`__activemask` names all the threads of a warp that take the same branches"
            }
            Self::AtomicOrder => {
                "atomic operations take effect in the order that they had in this run"
            }
            Self::Premise(premise) => return premise.fmt(f),
            Self::Texels => "textures hold zeros, or what the witness gives",
        })
    }
}
