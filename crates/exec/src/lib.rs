//! Runs a launch on the CPU, a group at a time, and checks it.
//!
//! An instruction is dispatched once for a whole group: a register holds a row of values, one for
//! each thread (a *lane*), or one value that they all share.
//!
//! | Module | Its job |
//! |---|---|
//! | `code` | Lays a kernel out as steps and registers, once for any number of launches |
//! | `launch` | Binds a launch to it: the grid, the arguments and the objects |
//! | `schedule` | Runs the groups, on several workers, as often as race detection needs |
//! | `execute` | Runs one group |
//! | `value`, `memory`, `image` | Rows of values; the bytes of objects; pixels |
//! | `tensor_core` | The arithmetic of `wgmma` |
//! | `resident` | Memory that stays from one launch of a program to the next |
//! | `race` | Finds races by happens-before |
//! | `budget` | Bounds the time and the steps of a run |
//! | `log`, `names`, `tensors` | Keeps each finding once, with a count; the words for its threads and elements |
//! | `output` | Formats and keeps what a kernel prints |

mod budget;
mod code;
mod execute;
mod geometry;
mod image;
mod lanes;
mod launch;
mod log;
mod memory;
mod names;
mod output;
mod race;
mod resident;
mod schedule;
mod tensor_core;
mod tensors;
mod value;

use std::sync::OnceLock;
use std::time::Instant;

use kp_ir::analysis::{Steering, reachable_insts};
use kp_ir::{Global, Kernel, Loc, Module, Op, Space};
use kp_launch::{Length, Semantics, Setup, Storage, Witness};
use kp_report::{Checks, Choice, Defect, Finding, Kind, Premise, Refusal, Undetermined};

pub use execute::OPEN_LEAD;
pub use image::encode_pixel;
use launch::{Launch, Mode, Part};
pub use resident::{Ban, Device, Effect, Extents, Footprint, Patch, Resident, Texture, Unset};

/// The OpenCL extensions that a run supports.
pub const EXTENSIONS: [&str; 12] = [
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroups",
];

/// A kernel prepared for running, on any number of launches.
pub struct Program<'m> {
    pub module: &'m Module,
    pub kernel: &'m Kernel,
    code: code::Code<'m>,
    steering: OnceLock<Steering>,
    addressing: OnceLock<Steering>,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub checks: Checks,
    pub semantics: Semantics,
    pub deadline: Option<Instant>,
    /// A bound on the work that does not depend on the machine: instructions times threads.
    pub max_steps: Option<u64>,
    /// Threads to run groups on. The result does not depend on it.
    pub jobs: usize,
}

/// The flags through which groups signal, and one order of those signals.
#[derive(Clone, Copy, Debug)]
pub struct HandOver<'a> {
    /// They start as their initialisers say, or at zero. Atomic operations on them order accesses.
    pub flags: &'a [Storage],
    /// All of the launch. The other fields name them by their places here.
    pub groups: &'a [[u64; 3]],
    /// The groups that make the first signals. After those, the first that can goes on.
    pub schedule: &'a [usize],
    /// These are not chosen then, until another group makes a signal that does not commute with theirs.
    pub asleep: &'a [usize],
}

/// An atomic operation on a flag, which a group is about to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    /// Signals that may overlap have the same.
    pub cell: u64,
    pub may_write: bool,
    /// False for a poll that would be in vain.
    pub can_go: bool,
}

impl Signal {
    pub fn commutes_with(self, other: Self) -> bool {
        self.cell != other.cell || !(self.may_write || other.may_write)
    }
}

/// A point at which one of the groups made its signal.
#[derive(Clone, Debug)]
pub struct Turn {
    /// By group; `None` for one that has ended.
    pub pending: Vec<Option<Signal>>,
    pub chosen: usize,
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Finished,
    /// The deadline or `max_steps` was reached.
    OutOfTime(Loc),
    /// The launch is not one that the verdict speaks of: an assumption is false or, in a replay, a
    /// signed operation that may not wrap overflowed. If a defect showed before
    /// that, the run ends as `Finished` instead.
    Excluded(Loc),
    /// What happens next depends on something that has no model or no known value.
    Undetermined {
        loc: Loc,
        what: Undetermined,
    },
    /// The launch cannot be run, for this reason.
    Refused(Refusal),
}

#[derive(Clone, Debug)]
pub struct Run {
    pub end: End,
    /// Each stands on its own, however the run ended.
    pub findings: Vec<Finding>,
    /// One for each of `findings`.
    pub sites: Vec<Site>,
    /// The one or two groups that show the first finding, or the possible defect at which a run
    /// with unknowns gave up.
    pub groups: Vec<[u64; 3]>,
    /// What the kernel printed, group by group.
    pub output: String,
    /// The final contents of each buffer in global memory. [`Program::run`] gives all those of
    /// known size; the other ways to run give only small ones.
    pub buffers: Vec<Option<Vec<u8>>>,
    /// In their place, for a run on a [`Device`].
    pub effects: Vec<Effect>,
}

/// How a run went that is one of several in a proof.
#[derive(Clone, Debug)]
pub struct Trace {
    pub end: End,
    /// From [`Program::run_cluster`]: the state in which it left its barriers.
    pub final_counts: BarrierCounts,
    /// From [`Program::run_in_order`].
    pub turns: Vec<Turn>,
}

/// All that decides how a block's barriers will answer further arrivals and waits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BarrierCounts(Vec<(u64, [i64; 4])>);

/// Where in the IR a finding first showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub loc: Loc,
    /// For a race, the memory that it is in.
    pub space: Option<Space>,
    /// The buffer or variable that it is about.
    pub storage: Option<Storage>,
}

impl Run {
    fn refused(reason: Refusal) -> Self {
        let end = End::Refused(reason);
        Self {
            end,
            findings: vec![],
            sites: vec![],
            groups: vec![],
            output: String::new(),
            buffers: vec![],
            effects: vec![],
        }
    }
}

impl<'m> Program<'m> {
    pub fn new(module: &'m Module, kernel: &'m Kernel) -> Self {
        let code = code::Code::new(module, kernel.function);
        Self { module, kernel, code, steering: OnceLock::new(), addressing: OnceLock::new() }
    }

    /// Runs a whole concrete launch.
    pub fn run(&self, setup: &Setup, options: &Options) -> Run {
        self.start(setup, Mode::Run, options)
    }

    /// Likewise, as one of the launches of a program. A pointer may also be bound to the bits of an address.
    pub fn run_on(&self, device: Device, setup: &Setup, options: &Options) -> Run {
        let launch = Launch::new(self, setup, Mode::Run, Some(device), options);
        self.without_doubtful_races(launch.map_or_else(Run::refused, schedule::run))
    }

    /// The variables that the kernel can name.
    pub fn globals(&self) -> &[kp_ir::GlobalId] {
        &self.code.globals
    }

    /// What a run chooses that a device may choose otherwise.
    pub fn choices(&self) -> Vec<Choice> {
        code::choices(self.module, &self.code, self.steering())
    }

    /// The buffers and variables that a run cannot check the bounds of.
    pub fn unbounded(&self, setup: &Setup, checks: Checks) -> Option<Choice> {
        let open =
            setup.buffers.iter().filter(|it| it.size == Length::Unknown && it.image.is_none());
        let variables = self.code.globals.iter().map(|&id| &self.module.globals[id]);
        let external = variables.filter(|it| it.size == Some(Global::UNSIZED)).map(|it| &it.name);
        let names = Vec::from_iter(open.map(|buffer| &buffer.name).chain(external).cloned());
        (checks.contains(Defect::Bounds) && !names.is_empty())
            .then_some(Choice::Premise(Premise::UnknownSizes(names)))
    }

    /// Runs the groups that `witness` names, on `setup` as the witness completes it. No finding
    /// depends on a value that has no model.
    pub fn replay(&self, setup: &Setup, witness: &Witness, options: &Options) -> Run {
        self.start(setup, Mode::Replay(witness), options)
    }

    /// Runs a concrete grid with free scalars and arbitrary memory left unknown. If it finishes,
    /// no value of those can cause a defect of the kinds checked. It has no findings: a defect that
    /// it cannot rule out ends it as `Undetermined`, with [`Run::groups`] for a replay to try.
    pub fn run_with_unknowns(&self, setup: &Setup, options: &Options) -> Run {
        self.start(setup, Mode::Proof(Part::All), options)
    }

    /// As [`Self::run_with_unknowns`], for one order in which the groups may reach their flags. It
    /// finishes only if the accesses of each group to those have one order, and happen whatever the
    /// unknown values are.
    pub fn run_in_order(&self, setup: &Setup, order: &HandOver, options: &Options) -> Trace {
        self.trace(setup, Part::InOrder(order), options)
    }

    /// As [`Self::run_with_unknowns`], for just the cluster of one group.
    pub fn run_cluster(&self, setup: &Setup, group: [u64; 3], options: &Options) -> Trace {
        self.trace(setup, Part::ClusterOf(group), options)
    }

    fn trace(&self, setup: &Setup, part: Part, options: &Options) -> Trace {
        let refused = |why| Trace {
            end: End::Refused(why),
            final_counts: BarrierCounts::default(),
            turns: vec![],
        };
        Launch::new(self, setup, Mode::Proof(part), None, options)
            .map_or_else(refused, schedule::trace)
    }

    fn start(&self, setup: &Setup, mode: Mode, options: &Options) -> Run {
        let run =
            Launch::new(self, setup, mode, None, options).map_or_else(Run::refused, schedule::run);
        self.without_doubtful_races(run)
    }

    /// A function that has no body here may hold the very barrier that seems to be missing.
    fn without_doubtful_races(&self, mut run: Run) -> Run {
        let is_race = |finding: &Finding| finding.kind == Kind::Defect(Defect::Race);
        if !run.findings.iter().any(is_race) {
            return run;
        }
        let call = reachable_insts(self.module, self.kernel.function)
            .find(|inst| matches!(inst.op, Op::Premise(kp_ir::Premise::ExternalCall)));
        if let Some(loc) = call.map(|inst| inst.loc) {
            let shown = run.findings.into_iter().zip(run.sites);
            (run.findings, run.sites) = shown.filter(|(finding, _)| !is_race(finding)).unzip();
            run.end = End::Undetermined { loc, what: Undetermined::RaceAroundCall };
        }
        run
    }

    fn addressing(&self) -> &Steering {
        self.addressing.get_or_init(|| Steering::of_addresses(self.module, self.kernel.function))
    }

    fn steering(&self) -> &Steering {
        self.steering.get_or_init(|| Steering::of(self.module, self.kernel.function))
    }
}
