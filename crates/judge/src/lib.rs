//! Tells a wrong result from a difference that the language allows.
//!
//! The executor makes one choice wherever a device has several: how to round, in which order
//! atomic operations take effect, how large a sub-group is. A difference between the two is a
//! mismatch only if no such choice can account for it.
//!
//! | Module | Its job |
//! |---|---|
//! | `cells` | Finds and names the scalars in which two runs differ |
//! | `dependence` | Finds the choices that each buffer may depend on |
//! | `contention` | Tells whether the order of atomic operations is open at all |
//! | `domains` | Tells whether a built-in function gets arguments for which it has no defined result |
//! | `accuracy`, `perturb` | The error that each operation may have; a kernel that makes such errors |
//! | `envelope` | The values that a scalar took in runs with other choices |
//! | `ruling` | Weighs all that, for each buffer that differs |

mod accuracy;
mod cells;
mod contention;
mod dependence;
mod domains;
mod envelope;
mod perturb;
mod rewrite;
mod ruling;

use std::fmt;
use std::time::Instant;

use kp_driver::Results;
use kp_front::{Source, Toolchain};
use kp_ir::{Kernel, Module, ParamId};
use kp_launch::Setup;

pub use accuracy::Leeway;

/// A launch that ran to its end on the executor, with no finding.
pub struct Reference<'r> {
    pub toolchain: &'r Toolchain,
    /// It is compiled again for other sizes of sub-group.
    pub source: &'r Source,
    pub module: &'r Module,
    pub kernel: &'r Kernel,
    pub setup: &'r Setup,
    /// What that run left.
    pub results: &'r Results,
    /// For the further runs that a difference takes. Past it, a difference is undecided.
    pub deadline: Instant,
    pub jobs: usize,
}

/// Something that the language leaves to a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    AtomicOrder,
    SubGroups,
    ActiveThreads,
    Addresses,
    Images,
    PrintedLength,
    /// A built-in function has arguments for which its result is undefined.
    Domain,
    /// The language sets no bound on the error of an operation.
    Accuracy,
    Rounding,
    /// The bits of a NaN, the sign of a zero from `fmin`, and whether denormals become zero.
    SpecialValues,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Allowed(Freedom),
    /// This freedom may account for the difference, but no run showed that it does.
    Undecided(Freedom),
    Mismatch,
}

/// How one buffer, or the printed text, differs between two runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The first parameter that points to the buffer; `None` for printed text.
    pub param: Option<ParamId>,
    /// The gravest ruling on any of its scalars.
    pub ruling: Ruling,
    /// The scalars that have this ruling.
    pub count: u64,
    /// The element of the buffer that holds the first of them.
    pub element: usize,
    /// That scalar in each run, as in `out[3].s1 = 7`.
    pub values: [String; 2],
}

/// Compares what should have come out, which need not be the executor's, with what did.
pub fn compare(reference: &Reference, leeway: &Leeway, runs: [&Results; 2]) -> Vec<Difference> {
    ruling::rule(reference, leeway, runs)
}

impl fmt::Display for Freedom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AtomicOrder => "the order of atomic operations",
            Self::SubGroups => "the size and layout of sub-groups",
            Self::ActiveThreads => "which threads of a warp run together",
            Self::Addresses => "the addresses of buffers and variables",
            Self::Images => "the filtering and conversion of pixels",
            Self::PrintedLength => "how much text a launch can print",
            Self::Domain => "the undefined result of a built-in function, such as `clamp` with its bounds reversed or `max` of a NaN",
            Self::Accuracy => "the error of operations whose accuracy is up to the device",
            Self::Rounding => "floating-point error within the specification's bounds",
            Self::SpecialValues => "the handling of NaNs, signed zeros and denormals",
        })
    }
}
