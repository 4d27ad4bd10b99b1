//! Why the prover neither proved a kernel nor showed a defect in it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Cause, Defect, Location};

/// The reason of an `unknown` from the prover.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unproved {
    /// One goal stayed open.
    Open { goal: Goal, obstacle: Obstacle },
    /// The kernel could not be summarised, because of this construct.
    Unmodelled { construct: Construct, at: Location },
    /// A run of a pipeline with a few tiles, and with all data unknown, ended here.
    Pipeline { what: crate::Undetermined, at: Location },
    /// This step of a pipeline depends on the launch in a way that no few runs stand for.
    IrregularPipeline { at: Location },
    /// The prover does not decide this kind of defect.
    NoMethod(Defect),
    /// The kernel takes too many steps to summarise.
    TooLarge,
    /// No solver finds an input that meets the preconditions, or shows that there is none.
    NoInput,
    /// Whatever the input, some thread breaks this precondition.
    BrokenPrecondition { at: Location },
    /// Whatever the input, this signed operation overflows in some thread.
    Overflow { at: Location },
    /// Whatever the input, a factor of this `mul24` has over 24 bits in some thread.
    WideFactor { at: Location },
    /// A buffer of unknown size would have to hold `count` rounded up to a multiple of `block`.
    Padded { buffer: String, count: String, block: String, at: Location },
    /// Likewise, where a guard lets through more threads than the `count` that the grid is for.
    PastCount { buffer: String, count: String, at: Location },
    /// A defect shows with some group sizes. `clean_size` is a usual size that shows none, or
    /// `None` if time ran out before all were tried.
    GroupSize { defect: String, at: Option<Location>, clean_size: Option<u64> },
    /// Time ran out, with what was open by then.
    OutOfTime(Option<Box<Self>>),
    /// The proof needs more than `bytes` of memory, with what was open by then.
    OutOfMemory { bytes: u64, open: Option<Box<Self>> },
    /// Z3 failed as `fault` says, and left this open.
    SolverFault { fault: String, open: Box<Self> },
    /// A reason, with what the user can do about it.
    Advised { reason: Box<Self>, advice: Advice },
}

/// Something that must hold for a kernel to be correct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// Two accesses to `object` do not race, within a group or between two.
    NoRace { object: String, accesses: Box<[(AccessMode, Location); 2]>, across_groups: bool },
    /// All threads reach a barrier together.
    UniformBarrier { at: Location },
    /// All the lanes of a mask reach a warp operation together.
    UniformWarpOperation { at: Location },
    /// The mask of a warp operation names each thread that gives it.
    InOwnMask { at: Location },
    /// An access stays inside an object or a member.
    InBounds { object: String, at: Location },
    /// An access stays inside a buffer whose size was lost.
    InLostBounds { object: String, at: Location },
    /// A signed operation that feeds an address or a loop's bound does not overflow.
    NoOverflow { at: Location },
    /// An access to `object` is at a multiple of `bytes`.
    Aligned { object: String, bytes: u64, at: Location },
    /// The variable `object` starts at a multiple of `bytes`, as an access to it needs.
    StartAligned { object: String, bytes: u64, at: Location },
    /// An object is neither freed nor out of scope when it is accessed.
    Alive { object: String, at: Location },
    /// No thread accesses `object`, which is host memory.
    OnDevice { object: String, at: Location },
    /// A value that is used has been set.
    Initialized { at: Location },
    /// An assertion holds.
    Assertion { at: Location },
    /// No thread reaches a construct that has no model.
    Unreached { construct: Construct, at: Location },
    /// A loop that only polls a flag ends.
    WaitEnds { at: Location },
    /// A pointer points into an object that the prover knows.
    KnownPointer { at: Location },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AccessMode {
    Read,
    Write,
    Atomic,
}

/// What stands in the way of a [`Goal`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// The prover's model of the kernel holds only if the goal does.
    Unmodelled,
    /// No solver decides it.
    Arithmetic,
    /// It depends on this value, which the prover does not follow.
    Untracked(String),
    /// The sources fix the size of the buffer, in a way that was not followed.
    LostSize,
    /// It fails for some strides, and no short condition on them was found that rules those out.
    Strides,
    /// It may fail where unsigned arithmetic wraps, which takes too long to replay.
    WrapAround,
    /// The solver's counterexamples do not show a defect on the executor.
    NoReplay,
}

/// Something in a kernel that the prover has no model of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Construct {
    Recursion,
    IrreducibleLoop,
    DeepLoopNest,
    Unreachable,
    PartialNamedBarrier,
    CopyAcrossIterations,
    GridBarrierAmongCopies,
    VaryingEventCount,
    ClusterOfUnknownSize,
    UnknownTensorMap,
    /// One that the front end has no model of either, as it describes it.
    Other(String),
}

/// What a user can add to settle a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    /// The kernel is proved under this condition, as `--assume` takes it.
    Assume(String),
    /// The open goal depends on these arguments, which take every value.
    Constrain(Vec<String>),
}

impl Unproved {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Open { obstacle, .. } => match obstacle {
                Obstacle::Unmodelled => Cause::Unmodelled,
                Obstacle::Arithmetic | Obstacle::Strides => Cause::Arithmetic,
                Obstacle::Untracked(_) | Obstacle::LostSize => Cause::Untracked,
                Obstacle::WrapAround | Obstacle::NoReplay => Cause::NoReplay,
            },
            Self::Unmodelled { .. } | Self::NoMethod(_) => Cause::Unmodelled,
            Self::Padded { .. } | Self::PastCount { .. } => Cause::Padding,
            Self::Pipeline { what, .. } => what.cause(),
            Self::IrregularPipeline { .. } => Cause::Untracked,
            Self::TooLarge => Cause::TooLarge,
            Self::NoInput | Self::BrokenPrecondition { .. } => Cause::Precondition,
            Self::Overflow { .. } | Self::WideFactor { .. } => Cause::Overflow,
            Self::GroupSize { clean_size: Some(_), .. } => Cause::GroupSize,
            Self::GroupSize { clean_size: None, .. } | Self::OutOfTime(_) => Cause::Timeout,
            Self::OutOfMemory { .. } => Cause::Memory,
            Self::SolverFault { .. } => Cause::SolverFault,
            Self::Advised { reason, .. } => reason.cause(),
        }
    }

    /// Whether another try on the same input could end otherwise.
    pub fn is_transient(&self) -> bool {
        self.cause().is_transient()
    }
}

/// A place as `file:line`, which is precise enough within a sentence.
struct Line<'a>(&'a Location);

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.file)?;
        self.0.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}

impl fmt::Display for Unproved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open { goal, obstacle } => {
                write!(f, "cannot show that {goal}")?;
                match obstacle {
                    Obstacle::Unmodelled => Ok(()),
                    Obstacle::Arithmetic => {
                        f.write_str(": the arithmetic is too hard for the solver")
                    }
                    Obstacle::Untracked(value) => {
                        write!(f, ": it depends on {value}, whose value is not tracked")
                    }
                    Obstacle::LostSize => f.write_str(": its size was lost in the host code; give it with --buffer"),
                    Obstacle::Strides => f.write_str(": it depends on strides, and no short condition on them was found"),
Obstacle::WrapAround => f.write_str(
                        ": unsigned arithmetic may wrap around, \
                         but no launch that shows it is short enough to replay",
                    ),
                    Obstacle::NoReplay => f.write_str(
                        ": the solver proposes launches that break it, but none does when it is run",
                    ),
                }
            }
            Self::Unmodelled { construct, at } => {
                write!(f, "{construct} at {} has no model", Line(at))
            }
            Self::Pipeline { what, at } => write!(f, "in the pipeline at {}, {what}", Line(at)),
            Self::IrregularPipeline { at } => write!(
                f,
                "cannot show that the pipeline at {} works for every launch: it depends on more \
                 than the thread, the stage and one count of tiles; give the launch's sizes",
                Line(at)
            ),
            Self::NoMethod(defect) => write!(f, "only `run` checks `{}`", defect.name()),
            Self::TooLarge => f.write_str("the kernel is too large to summarise"),
            Self::NoInput => f.write_str("cannot find an input that meets the preconditions"),
            Self::BrokenPrecondition { at } => write!(
                f,
                "no input lets every thread of the launch meet the precondition at {}",
                Line(at)
            ),
            Self::Overflow { at } => write!(
                f,
                "the signed arithmetic at {} overflows in some thread of this launch; \
                 use a wider or an unsigned type",
                Line(at)
            ),
            Self::WideFactor { at } => write!(
                f,
                "a factor at {} does not fit in 24 bits in some thread of this launch; use `*`",
                Line(at)
            ),
            Self::Padded { buffer, count, block, at } => write!(
                f,
                "a guard is missing at {}, unless the caller pads {buffer}: \
                 the access runs on to {count} rounded up to a multiple of {block}",
                Line(at)
            ),
            Self::PastCount { buffer, count, at } => write!(
                f,
                "the guard of {} is too loose, unless the caller pads {buffer}: it lets through more \
                 threads than the grid was computed for from {count}",
                Line(at)
            ),
            Self::GroupSize { defect, at, clean_size } => {
                f.write_str("some group sizes show a defect")?;
                at.iter().try_for_each(|at| write!(f, " at {}", Line(at)))?;
                write!(f, " ({defect}), but ")?;
                match clean_size {
                    Some(size) => write!(f, "none was found with {size} threads")?,
                    None => f.write_str("time ran out before the usual ones were tried")?,
                }
                f.write_str("; give --local-size")
            }
            Self::OutOfTime(open) => {
                f.write_str("out of time")?;
                open.iter().try_for_each(|open| write!(f, "; {open}"))
            }
            Self::OutOfMemory { bytes, open } => {
                write!(f, "out of memory: the proof needs more than its {} MiB", bytes >> 20)?;
                open.iter().try_for_each(|open| write!(f, "; {open}"))
            }
            Self::SolverFault { fault, open } => write!(f, "{open} (Z3 {fault})"),
            Self::Advised { reason, advice: Advice::Assume(condition) } => {
                write!(f, "{reason}; it is proved with --assume '{condition}'")
            }
            Self::Advised { reason, advice: Advice::Constrain(arguments) } => {
                let arguments = arguments.join(", ");
                write!(f, "{reason}; an --arg or --assume for {arguments} may settle it")
            }
        }
    }
}

/// In words that follow "cannot show that".
impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRace { object, accesses, across_groups } => {
                let [(first, here), (second, there)] = &**accesses;
                let (here, there) = (Line(here), Line(there));
                write!(f, "the {first} at {here} never races on {object} ")?;
                write!(f, "with the {second} at {there}")?;
                f.write_str(if *across_groups { " in another group" } else { "" })
            }
            Self::UniformBarrier { at } => {
                write!(f, "all threads reach the barrier at {} together", Line(at))
            }
            Self::UniformWarpOperation { at } => {
                write!(f, "all threads reach the warp operation at {} together", Line(at))
            }
            Self::InOwnMask { at } => {
                write!(f, "the mask at {} names each thread that gives it", Line(at))
            }
            Self::InBounds { object, at } | Self::InLostBounds { object, at } => {
                write!(f, "the access at {} stays inside {object}", Line(at))
            }
            Self::NoOverflow { at } => {
                write!(f, "the signed arithmetic at {} does not overflow", Line(at))
            }
            Self::Aligned { object, bytes, at } => {
                write!(f, "the access to {object} at {} is aligned to {bytes} bytes", Line(at))
            }
            Self::StartAligned { object, bytes, at } => write!(
                f,
                "{object} starts at a multiple of {bytes} bytes, as the access at {} needs; \
                 declare it with that alignment",
                Line(at)
            ),
            Self::Alive { object, at } => {
                write!(f, "{object} still exists at the access at {}", Line(at))
            }
            Self::OnDevice { object, at } => {
                write!(f, "no thread accesses the host memory {object} at {}", Line(at))
            }
            Self::Initialized { at } => write!(f, "the value used at {} has been set", Line(at)),
            Self::Assertion { at } => write!(f, "the assertion at {} holds", Line(at)),
            Self::Unreached { construct, at } => {
                write!(f, "no thread gets to {}, where there is {construct}", Line(at))
            }
            Self::WaitEnds { at } => write!(f, "the wait at {} ends", Line(at)),
            Self::KnownPointer { at } => {
                write!(f, "the pointer used at {} points into a known object", Line(at))
            }
        }
    }
}

impl fmt::Display for AccessMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic",
        })
    }
}

impl fmt::Display for Construct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Recursion => "recursion",
            Self::IrreducibleLoop => "a loop with two entries",
            Self::DeepLoopNest => "a very deep nest of loops",
            Self::Unreachable => "a point declared unreachable",
            Self::PartialNamedBarrier => "a named barrier for part of a group",
            Self::CopyAcrossIterations => "an asynchronous copy that outlasts its iteration",
            Self::GridBarrierAmongCopies => "a barrier of the grid among asynchronous copies",
            Self::ClusterOfUnknownSize => "a cluster whose size no `__cluster_dims__` gives",
            Self::UnknownTensorMap => "a tensor map that the host code does not fix",
            Self::VaryingEventCount => "waiting for a varying number of events",
            Self::Other(description) => description,
        })
    }
}
