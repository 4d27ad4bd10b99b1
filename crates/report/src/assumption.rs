//! What a verdict rests on.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Checks, Choice, Location, Premise};

/// Names in these are for people to read. A report stores the text, which reads back as `Stated`.
#[derive(Clone, Debug, PartialEq)]
pub enum Assumption {
    /// What a proof takes to be true.
    Premise(Premise),
    /// What a run chose.
    Choice(Choice),
    /// A condition on arguments and sizes, as `--assume` takes it.
    Precondition(String),

    /// The sizes of the launch, where the user did not give them all.
    Sizes {
        grid: String,
        has_free_size: bool,
        /// A free local size ranges over the divisors of a given global size.
        divides: bool,
    },
    RequiredLocalSize([u64; 3]),
    ChosenLocalSize,
    /// The limit of `__launch_bounds__`.
    LaunchBounds(u64),
    /// An argument whose type is an `enum`, with the least and the most that this allows.
    InEnum(String, i64, i64),
    /// For each buffer, the pointer arguments that point into it.
    Pointers(Vec<Vec<String>>),
    /// These pointers cover different parts of one buffer.
    SharedBounds(Vec<String>),
    /// A proof is for what a capture or a file put into these buffers, and for nothing else.
    GivenContents(Vec<String>),

    /// A proof is for the integers that a program had in these tensors.
    ContentsSeen(Vec<String>),
    /// A proof is for the shapes of a program's own tensors, with why not for all.
    ShapesSeen(Option<String>),

    /// The launch is one that the host code makes.
    HostLaunch(Box<HostCall>),
    /// Why the host code's launches are not known.
    HostNotFollowed(String),
    /// The source does not compile for this older target, so it is taken not to be built for it.
    NotBuiltFor(String),
    /// The kernel has no body for these targets.
    NotLaunchedOn(String),

    OnlyChecks(Checks),
    Lockstep(u32),
    OnlyIntraGroup,
    OnlyWitnessGroups,
    /// A run was on this device, and not on the executor.
    Device(String),
    /// The words of a stored report, or of a rule of `validate`.
    Stated(String),
    /// A reduced kernel was saved without a last test.
    Untested,
}

/// A launch in the host code, and what that gives the kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct HostCall {
    pub at: Location,
    pub is_from_main: bool,
    /// Such as `<<<*, 256>>>`.
    pub sizes: String,
    pub arguments: Vec<(String, Passed)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Passed {
    Value(String),
    Null,
    /// A pointer into a buffer, with its offset in bytes unless that is 0.
    Buffer {
        bytes: String,
        offset: Option<String>,
    },
    /// Likewise into the buffer of the argument of this name.
    Alias {
        base: String,
        offset: Option<String>,
    },
}

impl HostCall {
    /// Tells the launch from its kernel's others.
    pub fn title(&self) -> String {
        launch_label(&self.sizes, &self.at)
    }
}

impl Assumption {
    /// Whether it is up to the caller, so that a `pass` lists it under `requires`.
    pub fn is_requirement(&self) -> bool {
        matches!(
            self,
            Self::Pointers(_) | Self::Premise(Premise::Requires(_) | Premise::FlagsStartAtZero(_))
        )
    }
}

impl From<Premise> for Assumption {
    fn from(premise: Premise) -> Self {
        Self::Premise(premise)
    }
}

impl Serialize for Assumption {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Assumption {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::Stated)
    }
}

/// How far a size goes that takes every value.
pub const FREE_SIZES: &str = "free sizes stay within the target's limits, and give at most 1,024 \
    threads in a group and under 2^31 in all";

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Premise(premise) => premise.fmt(f),
            Self::Choice(choice) => choice.fmt(f),
            Self::Precondition(text) | Self::Stated(text) => f.write_str(text),
            Self::Sizes { grid, has_free_size, divides } => {
                write!(f, "the launch has {grid}")?;
                if *has_free_size {
                    write!(f, ", where * is any size; {FREE_SIZES}")?;
                }
                f.write_str(if *divides { "; the local size divides the global size" } else { "" })
            }
            Self::RequiredLocalSize([x, y, z]) => {
                write!(f, "the local size is {x},{y},{z}, by reqd_work_group_size")
            }
            Self::ChosenLocalSize => {
                f.write_str("the launch has no local size, so one legal size was chosen")
            }
            Self::LaunchBounds(limit) => {
                write!(f, "a group has at most {limit} threads, by __launch_bounds__")
            }
            Self::InEnum(name, least, most) => {
                write!(f, "{name} is from {least} to {most}, as its enum allows")
            }
            Self::Pointers(buffers) => pointers(f, buffers),
            Self::SharedBounds(names) => write!(
                f,
                "{} overlap, and their bounds are those of the memory that they cover together",
                quoted(names)
            ),
            Self::GivenContents(names) => {
                write!(f, "memory holds the given contents: {}", quoted(names))
            }
            Self::ContentsSeen(names) => {
                write!(
                    f,
                    "the indices or lengths in {} are those that the program had",
                    quoted(names)
                )
            }
            Self::ShapesSeen(why) => {
                f.write_str("the tensors have the shapes that the program gave them")?;
                why.iter().try_for_each(|why| write!(f, "; {why}"))
            }
            Self::HostLaunch(call) => call.fmt(f),
            Self::HostNotFollowed(why) => write!(f, "the host code's launches are not used: {why}"),
            Self::NotBuiltFor(target) => {
                write!(f, "the source is not built for {target}, for which it does not compile")
            }
            Self::NotLaunchedOn(targets) => {
                write!(f, "the kernel is not needed on {targets}, where its body is compiled out")
            }
            Self::OnlyChecks(checks) => write!(f, "only these kinds of defect matter: {checks}"),
            Self::Lockstep(threads) => {
                write!(f, "each {threads} neighbouring threads run in lockstep")
            }
            Self::OnlyIntraGroup => f.write_str("races between groups do not matter"),
            Self::OnlyWitnessGroups => f.write_str("only the groups that the witness names matter"),
            Self::Device(device) => {
                write!(f, "it ran on {device}, where only expected outputs are checked")
            }
            Self::Untested => f.write_str("the bug still shows, which was not tested"),
        }
    }
}

fn pointers(f: &mut fmt::Formatter<'_>, buffers: &[Vec<String>]) -> fmt::Result {
    let all = buffers.concat();
    if all.len() == 1 {
        return write!(f, "pointer argument {} is non-null and aligned", quoted(&all));
    }
    write!(f, "pointer arguments {} are non-null, aligned and distinct buffers", quoted(&all))?;
    let shared = buffers.iter().filter(|names| names.len() > 1);
    match shared.map(|names| quoted(names)).collect::<Vec<_>>() {
        shared if shared.is_empty() => Ok(()),
        shared => write!(f, ", except that these alias: {}", shared.join("; ")),
    }
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for HostCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = match self.is_from_main {
            true => "as reached from `main`",
            false => "for any arguments of the functions that lead there",
        };
        let Self { at, sizes, .. } = self;
        write!(f, "the launch is that at {at}, {start} and with no exception caught: {sizes}")?;
        self.arguments.iter().try_for_each(|(name, passed)| match passed {
            Passed::Value(value) => write!(f, ", {name} = {value}"),
            Passed::Null => write!(f, ", {name} = null"),
            Passed::Buffer { bytes, offset: None } => write!(f, ", {name} of {bytes} bytes"),
            Passed::Buffer { bytes, offset: Some(at) } => {
                write!(f, ", {name} at byte {at} of {bytes}")
            }
            Passed::Alias { base, offset: None } => {
                write!(f, ", {name} at the start of {base}'s buffer")
            }
            Passed::Alias { base, offset: Some(at) } => {
                write!(f, ", {name} at byte {at} of {base}'s buffer")
            }
        })
    }
}

/// The words that tell a kernel's launches apart.
pub fn launch_label(what: &str, at: &Location) -> String {
    match at.line {
        Some(line) => format!("{what} at line {line}"),
        None => format!("{what} from code that was not followed"),
    }
}
