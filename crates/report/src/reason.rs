//! Why a verdict is `unknown`.

use std::fmt;
use std::time::Duration;

use crate::{Assumption, Cause, Finding, Limit, Location, Loss, Undetermined, Unproved};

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
    /// The host code makes the launch only with sizes that no proof covers.
    BeyondLimits,
    /// A defect shows, but on a launch that the program may never make.
    Doubted(Doubt, Box<Finding>),
    /// A launch that the program may never make is not decided.
    DoubtedAndOpen(Doubt, Box<Self>),

    /// A program calls this function of the runtime, which the executor's runtime lacks.
    UnmodelledCall(String),
    /// The program's memory is not what a GPU would have left, since this launch or call did not finish.
    AfterUnfinished(String),
    /// Work in another stream uses a buffer of the launch at this place, whose accesses were not kept.
    MayRaceWith(Box<Location>),
    /// The work at this place uses the same bytes, and a callback follows it.
    OnlyCallbackOrders(Box<Location>),
    /// A stream's callback has not returned.
    CallbackWaits,
    /// The launch came while PyTorch's current stream was not the default one.
    SideStream,
    /// The work at this place uses the same bytes as the host, and has a fence, as it would before it sets a flag.
    OnlyFlagOrders(Box<Location>),
    /// A Python file computes a source in a way that is not followed, at this line.
    SourceNotConstant(u32),
    /// A signal ended the program first.
    Interrupted,

    /// A compiler refuses an option that takes an earlier one back.
    CannotUndoOption,
    /// A rule of `validate` or a check of `conform` cannot tell, and says why.
    Inconclusive(String),
    /// The words of a stored report.
    Stored(Cause, String),
}

/// What is not known of a launch.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The scalar of this name.
    Value(String, Box<Loss>),
    /// What the buffer or variable of this name holds.
    Contents(String, Box<Loss>),
    /// The buffer that the pointer of this name points into.
    Buffer(String, Box<Loss>),
    /// Which of several buffers or block sizes the host picks.
    Choice(Box<Loss>),
    /// Whether a size of the launch at this place keeps to its limit.
    Limit(Limit, Box<Location>),
    /// Whether other files call the function that makes the launch.
    OtherFiles,
    /// Anything, since the host code cannot be followed, for this reason.
    HostNotFollowed(String),
}

impl Reason {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Unproved(unproved) => unproved.cause(),
            Self::Undetermined(_, undetermined) => undetermined.cause(),
            Self::StillRunning(..) | Self::CompileTimeout | Self::DriverHung(_) => Cause::Timeout,
            Self::Bug(_) => Cause::Bug,
            Self::UnmodelledCall(_) | Self::AfterUnfinished(_) => Cause::Unmodelled,
            Self::MayRaceWith(_)
            | Self::OnlyCallbackOrders(_)
            | Self::OnlyFlagOrders(_)
            | Self::CallbackWaits
            | Self::SideStream => Cause::Untracked,
            Self::Interrupted => Cause::Timeout,
            Self::Uninstantiated => Cause::Uninstantiated,
            Self::DefinedElsewhere
            | Self::HostNotFollowed(_)
            | Self::SourceNotConstant(_)
            | Self::NotCooperative
            | Self::BeyondLimits
            | Self::Doubted(..) => Cause::HostCode,
            Self::DoubtedAndOpen(Doubt::Buffer(..) | Doubt::HostNotFollowed(_), reason)
                if !reason.cause().is_transient() =>
            {
                Cause::HostCode
            }
            Self::DoubtedAndOpen(_, reason) => reason.cause(),
            Self::CannotUndoOption | Self::Inconclusive(_) => Cause::Inconclusive,
            Self::Stored(cause, _) => *cause,
        }
    }
}

impl Undetermined {
    pub(crate) fn cause(&self) -> Cause {
        match self {
            Self::Unmodelled(_)
            | Self::UnmodelledValue { .. }
            | Self::UnmodelledImage
            | Self::RaceAroundCall
            | Self::BarrierSchedule(_)
            | Self::WarpAtSeveralBarriers
            | Self::BarrierOfPartialWarps
            | Self::PhaseSchedule(_)
            | Self::BarrierCount(_)
            | Self::UnknownClusterSize
            | Self::UnmodelledLayout
            | Self::Stuck
            | Self::BarrierZeroInTwoForms => Cause::Unmodelled,
            Self::OpenValue(_)
            | Self::OpenLoopEnd
            | Self::OpenBranchWhileWaiting
            | Self::OpenMeeting
            | Self::OpenHandOver
            | Self::OpenTest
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
                "it is launched here but defined in another file; verify both files together, or \
                 their folder",
            ),
            Self::HostNotFollowed(why) => Assumption::HostNotFollowed(why.clone()).fmt(f),
            Self::NotCooperative => f.write_str(
                "the kernel has a barrier for the whole grid, but `<<<...>>>` is no cooperative \
                 launch",
            ),
            Self::BeyondLimits => f.write_str(
                "the host code makes this launch only with sizes past the target's limits, or with \
                 2^31 threads or more; for the latter, give --large",
            ),
            Self::Doubted(doubt, finding) => {
                f.write_str("some launches show a defect")?;
                let first = finding.locations.first().filter(|at| !at.file.is_empty());
                first.iter().try_for_each(|at| write!(f, " at {at}"))?;
                write!(f, " ({}), but {doubt}", finding.message)
            }
            Self::DoubtedAndOpen(doubt, reason) => write!(f, "{doubt}; {reason}"),
            Self::UnmodelledCall(name) => {
                write!(f, "kernelproof has no model of `{name}`, so the call returned an error")
            }
            Self::AfterUnfinished(what) => write!(
                f,
                "`{what}` did not finish before this, so memory may not hold what it would on a GPU"
            ),
            Self::OnlyCallbackOrders(at) => write!(f, "this races with the work at {at}, unless the host has waited for the callback that follows that"),
            Self::CallbackWaits => f.write_str("the callback did not return within 5 s, so later work ran before it; it may wait for its own caller"),
            Self::SideStream => f.write_str("the launch itself has no defect, but it is inside `torch.cuda.stream`, and races between PyTorch's streams are not looked for"),
            Self::OnlyFlagOrders(at) => write!(f, "this races with the launch at {at}, unless the host has waited for a flag that the kernel sets after its fence"),
            Self::SourceNotConstant(line) => write!(f, "the CUDA source or its flags depend on line {line}, whose value is only known when the file runs; move the source to a .cu file, or for PyTorch use `kernelproof verify -- python FILE`"),
            Self::Interrupted => f.write_str("the program was stopped before this launch had finished"),
            Self::MayRaceWith(at) => write!(
                f,
                "nothing orders this after the launch at {at}, which has the same buffer; to check \
                 their accesses, create the stream before that launch"
            ),
            Self::CannotUndoOption => f.write_str("this compiler refuses to take an option back"),
            Self::Inconclusive(text) | Self::Stored(_, text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(name, loss) => write!(
                f,
                "that may need a value of `{name}` that the program never has: it comes from {loss}"
            ),
            Self::Contents(name, loss) => write!(
                f,
                "that may need contents of `{name}` that the program never has: they come from {loss}"
            ),
            Self::Buffer(name, loss) => write!(
                f,
                "the size of the buffer `{name}` is not known, since it comes from {loss}; give it \
                 with --buffer"
            ),
            Self::Choice(loss) => {
                write!(f, "whether the program makes this launch follows from {loss}")
            }
            Self::Limit(limit, at) => write!(f, "{limit} may be past its limit at {at}"),
            Self::HostNotFollowed(why) => write!(
                f,
                "the launches are not known, since the host code cannot be followed ({why}); to do \
                 without it, give the launch with flags, or --no-host"
            ),
            Self::OtherFiles => f.write_str(
                "`main` calls into other files, which may call this launch's function with any \
                 arguments; verify them together, or make it `static`",
            ),
        }
    }
}
