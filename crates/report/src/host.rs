//! What a report says of the host code: what was lost there, and launches that the runtime refuses.

use std::fmt;

use crate::Location;

/// Something of a launch that the sources decide, and that was not followed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loss {
    pub gap: Gap,
    pub at: Option<Location>,
}

/// Each name is the source's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Gap {
    Call(String),
    Kernel(String),
    Loop,
    Arithmetic,
    Memory,
    Graph,
    Device,
    Caller,
    Variable(String),
    /// A condition on the way to the launch.
    Guard,
    /// A capture does not have these contents.
    NotRecorded,
}

/// A limit that the runtime puts on a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Limit {
    BlockThreads,
    /// As `BlockThreads`, by the kernel's `__launch_bounds__`.
    LaunchBounds,
    Block(u8),
    Grid(u8),
    /// Static and dynamic together, and whether `cudaFuncSetAttribute` can raise the limit.
    SharedBytes {
        can_be_raised: bool,
    },
}

/// Reads on from "`n` comes from".
impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.gap {
            Gap::Call(name) => write!(f, "a call of `{name}` that was not followed"),
            Gap::Kernel(name) => write!(f, "what the kernel `{name}` wrote earlier"),
            Gap::Loop => f.write_str("a loop that was not followed to its end"),
            Gap::Arithmetic => f.write_str("a computation that was not followed"),
            Gap::Memory => f.write_str("host memory whose contents were not followed"),
            Gap::Graph => f.write_str("a graph, whose runs were not followed"),
            Gap::Device => f.write_str("the properties of the GPU"),
            Gap::Caller => f.write_str("a caller that was not followed"),
            Gap::Variable(name) => write!(f, "the variable `{name}`, which other code may set"),
            Gap::Guard => f.write_str("behind a condition that was not followed"),
            Gap::NotRecorded => f.write_str("the program, and the capture did not record that"),
        }?;
        self.at.iter().try_for_each(|at| write!(f, " ({at})"))
    }
}

/// The quantity that is limited.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axis = |d: &u8| ['x', 'y', 'z'][usize::from(*d)];
        match self {
            Self::BlockThreads | Self::LaunchBounds => {
                f.write_str("the number of threads in a block")
            }
            Self::Block(d) => write!(f, "blockDim.{}", axis(d)),
            Self::Grid(d) => write!(f, "gridDim.{}", axis(d)),
            Self::SharedBytes { .. } => f.write_str("a block's shared memory in bytes"),
        }
    }
}
