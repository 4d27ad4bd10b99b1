//! Why a verdict is `unknown`.

use std::fmt;
use std::time::Duration;

use crate::{Assumption, Cause, Finding, Location, Undetermined, Unproved};

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Unproved(Box<Unproved>),
    /// A run could not go on from here.
    Undetermined(Box<Location>, Undetermined),
    /// A run was here when its time was up.
    StillRunning(Box<Location>, Duration),
    CompileTimeout,
    /// A driver gave no answer in time, as these words of the driver's host say.
    DriverHung(String),
    /// Our own code panicked, with this message.
    Bug(String),

    /// The kernel is a template of which no instance is made.
    Uninstantiated,
    /// The kernel is launched here, and defined in another file.
    DefinedElsewhere,
    /// The file has launches but no kernel, and its host code cannot be followed, for this reason.
    HostNotFollowed(String),
    /// A launch with `<<<...>>>` is of a kernel that waits for its whole grid.
    NotCooperative,
    /// A defect shows, but on a launch that the program may never make.
    Doubted(Doubt, Box<Finding>),
    /// A launch that the program may never make is not decided.
    DoubtedAndOpen(Doubt, Box<Self>),

    /// A compiler refuses an option that takes an earlier one back.
    CannotUndoOption,
    /// A rule of `validate` or a check of `conform` cannot tell, and says why.
    Inconclusive(String),
    /// The words of a stored report.
    Stored(Cause, String),
}

/// What is not known of a launch in the host code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The number of groups, where the defect needs more than this many.
    HugeGrid(u64),
    LostValue,
    /// A fact of the host's was too long to pass on.
    LongFact,
    /// Whether the launch can be made within the limits of a proof.
    BeyondLimits,
    /// Whether other files call the function that makes the launch.
    OtherFiles,
}

impl Reason {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Unproved(unproved) => unproved.cause(),
            Self::Undetermined(_, undetermined) => undetermined.cause(),
            Self::StillRunning(..) | Self::CompileTimeout | Self::DriverHung(_) => Cause::Timeout,
            Self::Bug(_) => Cause::Bug,
            Self::Uninstantiated => Cause::Uninstantiated,
            Self::DefinedElsewhere
            | Self::HostNotFollowed(_)
            | Self::NotCooperative
            | Self::Doubted(..) => Cause::HostCode,
            Self::DoubtedAndOpen(_, reason) => reason.cause(),
            Self::CannotUndoOption | Self::Inconclusive(_) => Cause::Inconclusive,
            Self::Stored(cause, _) => *cause,
        }
    }
}

impl Undetermined {
    fn cause(&self) -> Cause {
        match self {
            Self::Unmodelled(_)
            | Self::UnmodelledValue { .. }
            | Self::UnmodelledImage
            | Self::RaceAroundCall
            | Self::BarrierSchedule(_)
            | Self::WarpAtSeveralBarriers
            | Self::BarrierOfPartialWarps
            | Self::BarrierZeroInTwoForms => Cause::Unmodelled,
            Self::OpenValue(_)
            | Self::OpenLoopEnd
            | Self::OpenBranchWhileWaiting
            | Self::OpenMeeting
            | Self::OpenHandOver
            | Self::OpenRead(_)
            | Self::Possible(_) => Cause::Untracked,
            Self::MemoryOverMiB(_) => Cause::Memory,
            Self::TooManyGroupsAtGridBarrier
            | Self::CallsDeeperThan(_)
            | Self::OutputOverMiB(_)
            | Self::AddressTooFar
            | Self::CopyTooLong
            | Self::StringTooLong => Cause::TooLarge,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unproved(unproved) => unproved.fmt(f),
            Self::Undetermined(at, what) => write!(f, "{at}: {what}"),
            Self::StillRunning(at, time) => write!(
                f,
                "{at}: still running after {time:?}; the loop may be endless, or need a larger \
                 --timeout"
            ),
            Self::CompileTimeout => f.write_str("compiling ran out of time; raise --timeout"),
            Self::DriverHung(what) => write!(f, "{what}; it may need a larger --timeout"),
            Self::Bug(message) => {
                write!(f, "kernelproof has a bug, which is worth reporting: {message}")
            }
            Self::Uninstantiated => f.write_str(
                "this kernel template is never instantiated, so there is no code to check; verify a \
                 file that launches it, or add an explicit instantiation",
            ),
            Self::DefinedElsewhere => f.write_str(
                "it is launched here but defined in another file, so this launch is not followed; \
                 give the launch with flags or in kernelproof.toml",
            ),
            Self::HostNotFollowed(why) => Assumption::HostNotFollowed(why.clone()).fmt(f),
            Self::NotCooperative => f.write_str(
                "the kernel has a barrier for the whole grid, but `<<<...>>>` is no cooperative \
                 launch",
            ),
            Self::Doubted(doubt, finding) => {
                f.write_str("some launches show a defect")?;
                finding.locations.iter().take(1).try_for_each(|at| write!(f, " at {at}"))?;
                write!(f, " ({}), but {doubt}", finding.message)
            }
            Self::DoubtedAndOpen(doubt, reason) => write!(f, "{doubt}; {reason}"),
            Self::CannotUndoOption => f.write_str("this compiler refuses to take an option back"),
            Self::Inconclusive(text) | Self::Stored(_, text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const GIVE: &str = "give the launch with flags";
        match self {
            Self::HugeGrid(groups) => write!(
                f,
                "that needs over {groups} groups, and the size of the host code's grid is not \
                 known; {GIVE}"
            ),
            Self::LostValue => write!(f, "the values that `main` passes were not followed; {GIVE}"),
            Self::LongFact => {
                write!(f, "a condition in the host code is too long to take into account; {GIVE}")
            }
            Self::BeyondLimits => f.write_str(
                "the host code makes this launch only with 2^31 threads or more, or with a 64-bit \
                 value that does not fit its argument",
            ),
            Self::OtherFiles => f.write_str(
                "`main` calls into other files, which may call this launch's function with any \
                 arguments; if they do not, make it `static`",
            ),
        }
    }
}
