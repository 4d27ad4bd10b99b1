//! What a verdict of the prover rests on, beyond the launch that it was given.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that the prover takes to be true without checking it. No premise names a place, so a
/// proof stays valid when its kernel moves.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Premise {
    /// Signed operations that feed an address or a branch do not overflow.
    NoSignedOverflow,
    /// A warp has this many threads, on a target that leaves the number to the device.
    WarpSize(u32),
    /// This construct, which has no model, touches no memory and waits for no thread.
    NoEffects(String),
    /// Nothing depends on the addresses of variables in shared memory.
    AnySharedLayout,
    /// The factors of `mul24` and `mad24` fit in 24 bits.
    NarrowFactors,
    /// All groups are resident at once, as a barrier for the whole grid needs.
    CooperativeLaunch,
    /// The device rounds as the executor does, where that decides an address or a branch.
    SameRounding,
    /// The lanes of a warp share the elements of a `wmma` fragment as on compute capability 9.0.
    WmmaLayout,
    /// A group divides a `memcpy_async` among its threads as NVIDIA's headers do.
    MemcpyAsyncSplit,
    /// A pointer that cannot be told from one to an array member is meant for the whole struct.
    WholeStruct,
    /// `__activemask` names every lane that has taken the same branches, as on the executor.
    ConvergedActiveMask,
    /// What the source itself assumes holds.
    SourcePreconditions,
    /// A global offset that the launch leaves free is below 2^31.
    SmallOffset,
    /// No texture is a view of memory that the kernel writes.
    TexturesUnwritten,
    /// No pointer argument points into one of these variables.
    ArgumentsApartFrom(Vec<String>),
    /// These objects have no known size, so no access to them counts as out of bounds.
    UnknownSizes(Vec<String>),
    /// A caller provides this.
    Requires(crate::Requirement),
    /// The additions to an atomic counter in this object total less than the counter holds.
    CounterDoesNotWrap(String),
    /// These buffers and variables, which groups signal through, hold zeros at the launch.
    FlagsStartAtZero(Vec<String>),
    /// A Triton program that reads back what it has stored sees it, with no barrier between.
    TileOrder,
    /// Lanes that reach an operation on an `mbarrier` together are not a whole phase apart.
    LanesKeepUp,
}

impl fmt::Display for Premise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSignedOverflow => {
                f.write_str("no signed overflow in operations that feed an address or a branch")
            }
            Self::WarpSize(threads) => write!(f, "a sub-group or wavefront has {threads} threads"),
            Self::NoEffects(construct) => {
                write!(f, "no memory is touched, and no thread waits, in {construct}")
            }
            Self::AnySharedLayout => {
                f.write_str("nothing depends on where variables lie in shared memory")
            }
            Self::NarrowFactors => f.write_str("the factors of `mul24` and `mad24` fit in 24 bits"),
            Self::CooperativeLaunch => {
                f.write_str("the launch is cooperative, as a barrier for the whole grid needs")
            }
            Self::SameRounding => f.write_str(
                "where floating-point results decide an address or a branch, \
                 the device rounds them as kernelproof does",
            ),
            Self::LanesKeepUp => f.write_str(
                "no lane falls a whole phase of an `mbarrier` behind the lanes of its warp that \
                 wait or arrive with it",
            ),
            Self::WmmaLayout => {
                f.write_str("the lanes share a `wmma` fragment as on compute capability 9.0")
            }
            Self::MemcpyAsyncSplit => {
                f.write_str("a group shares out a `memcpy_async` as NVIDIA's headers do")
            }
            Self::WholeStruct => f.write_str(
                "a pointer that may be to a struct or to its array member has the struct's bounds",
            ),
            Self::ConvergedActiveMask => f.write_str(
                "`__activemask` names all the threads of a warp that take the same branches",
            ),
            Self::SourcePreconditions => {
                f.write_str("the source's own `__assume` and `__requires` hold")
            }
            Self::TileOrder => f.write_str(
                "a program sees its own earlier stores; where another lane made one, a GPU needs \
                 `tl.debug_barrier()` for that",
            ),
            Self::SmallOffset => f.write_str("a free global offset is under 2^31"),
            Self::TexturesUnwritten => {
                f.write_str("no texture reads memory that the kernel writes")
            }
            Self::ArgumentsApartFrom(variables) => {
                write!(f, "no pointer argument points into {}", variables.join(", "))
            }
            Self::UnknownSizes(objects) => {
                write!(f, "bounds are not checked where no size is known: {}", objects.join(", "))
            }
            Self::Requires(requirement) => requirement.fmt(f),
            Self::FlagsStartAtZero(flags) => {
                write!(f, "these flags start at zero: {}", flags.join(", "))
            }
            Self::CounterDoesNotWrap(object) => {
                write!(f, "the atomic counter in {object} does not wrap around")
            }
        }
    }
}
