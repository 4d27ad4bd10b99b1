//! Where a value of the host code comes from. That is recorded where the value is made, and read
//! when a proof puts a requirement on it or a defect needs it.

use kp_launch::Origin;
use kp_lower::llvm::NodeId;

use crate::program::Symbol;

/// A debug location in one of the program's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub unit: usize,
    pub node: NodeId,
}

/// What was not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Call(Symbol),
    /// What this kernel wrote.
    Kernel(Symbol),
    Loop,
    Arithmetic,
    /// The error of a `float` that holds a large integer.
    Rounding,
    Memory,
    /// When a graph runs, and what it does.
    Graph,
    /// A property of the GPU.
    Device,
    /// The code that calls a function.
    Caller,
    /// What earlier calls left in a global variable.
    Variable(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    pub gap: Gap,
    pub at: Option<Place>,
}

/// From the best known to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Fixed,
    Open,
    /// It comes from outside, but not freely: a tensor's `numel()` agrees with its sizes. A proof may
    /// put requirements on it, and a defect may not rest on it.
    Derived(Loss),
    Lost(Loss),
}

impl Source {
    pub fn rank(self) -> u8 {
        match self {
            Self::Fixed => 0,
            Self::Open => 1,
            Self::Derived(_) => 2,
            Self::Lost(_) => 3,
        }
    }

    /// That of a value that is computed from both.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        if other.rank() > self.rank() { other } else { self }
    }

    /// That of a value that follows from this one in a way that is not known.
    #[must_use]
    pub fn obscured(self, loss: Loss) -> Self {
        match self {
            Self::Fixed => Self::Lost(loss),
            Self::Open => Self::Derived(loss),
            Self::Derived(_) | Self::Lost(_) => self,
        }
    }

    pub fn loss(self) -> Option<Loss> {
        match self {
            Self::Fixed | Self::Open => None,
            Self::Derived(loss) | Self::Lost(loss) => Some(loss),
        }
    }

    /// As the prover sees it.
    pub fn origin(self) -> Origin {
        match self {
            Self::Fixed => Origin::Fixed,
            Self::Open | Self::Derived(_) => Origin::Open,
            Self::Lost(_) => Origin::Lost,
        }
    }

    pub fn is_from_outside(self) -> bool {
        self.origin() == Origin::Open
    }
}
