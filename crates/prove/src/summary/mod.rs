//! The summary of one generic thread: its accesses, barriers and claims, each with the condition
//! under which it happens.
//!
//! The control-flow graph is walked once, in order. Each loop gets a counter, and what happens
//! inside it is described as a function of that counter.
//!
//! Each part uses only those below it.
//!
//! | Part | Its job |
//! |---|---|
//! | [`Walker`] | Follows branches, calls and loops, and hands out the instructions |
//! | [`recurrence::Recurrences`] | Gives the variables of a loop as functions of its counter |
//! | [`sync::Synchronisation`] | Barriers, warp operations and their phases |
//! | [`copy::Copies`] | Asynchronous copies |
//! | [`access::Accesses`] | Records loads, stores and atomics, with their bounds |
//! | [`memory::Memory`] | What a load returns |
//! | [`scalar::Arithmetic`] | Operations on words and pointers |
//! | [`pointer::Objects`] | What a pointer can point to |
//! | [`recorder::Recorder`] | The present point, what is known there, and the summary so far |

mod access;
mod condition;
mod copy;
mod fit;
mod float;
mod inputs;
mod marks;
mod memory;
mod object;
mod phase;
mod pointer;
mod print;
mod recorder;
mod recurrence;
mod scalar;
mod state;
mod steps;
mod sync;
pub mod unset;
mod walk;
mod word;

use std::collections::BTreeMap;
use std::rc::Rc;

use kp_ir::{Loc, Scope};
use kp_launch::Storage;
use kp_report::{AccessMode, Construct};

use crate::algebra::{Context, Query};
use crate::budget::Shortage;
use crate::ladder::plan::FIRST_STRATEGY;
use crate::obligation::vacuity::allowed_inputs;
use crate::requires::{extent::Touch, limit::Limits, stride::Strides};
use crate::subject::Subject;
use crate::term::{self, Cond, Rewriter, Set, Store, Term, Uses};
pub use condition::{Condition, Monomial};
pub use copy::cp_async::Progress;
pub use inputs::{Input, InputKind, Inputs};
pub use object::{Object, ObjectId};
pub use phase::Phase;
pub use steps::Step;
use walk::{Stop, Walker};

/// Choices that trade the size of a summary for its precision. Each gives a sound summary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Strategy {
    /// Model loads from written memory on the premise that there is no race.
    pub presume_race_freedom: bool,
    /// Let `__syncwarp` order accesses within tiles of at most this many lanes, on the premise that
    /// each tile reaches it together.
    pub tile_size: Option<u32>,
    /// Know that reductions by exchange give lanes one value, on the premise that no lane is absent.
    pub follow_butterflies: bool,
    /// Unroll every short loop, and search for inductive facts about the others.
    pub thorough: bool,
    /// Treat named barriers as a pipeline, also in a kernel that has no other.
    pub samples_named_barriers: bool,
}

pub struct Summary {
    pub inputs: Inputs,
    /// False if only the inputs are filled in.
    pub describes_kernel: bool,
    pub objects: Vec<Object>,
    pub accesses: Vec<Access>,
    pub barriers: Vec<Barrier>,
    /// The lanes that share the phases of a warp, and the fewest that some barrier is for.
    pub tile_size: u32,
    pub narrowest_barrier: Option<u32>,
    pub claims: Vec<Claim>,
    pub loops: Vec<Loop>,
    /// A tree in which each fact points to the one before it.
    facts: Vec<Fact>,
    /// The preconditions that no branch or loop surrounds.
    pub preconditions: Vec<Cond>,
    pub tickets: Vec<Ticket>,
    /// Shared memory and waits are left out of all the above, and are just these steps.
    pub has_pipelines: bool,
    pub steps: Vec<Step>,
    pub unset: unset::Unset,
    /// The shared objects whose contents are used.
    loaded: Set<ObjectId>,
    /// A whole warp shuffles somewhere.
    pub has_shuffles: bool,
    /// Some value rests on there being no race and no divergence.
    pub presumes_race_freedom: bool,
    /// An address or a branch depends on a load from an object that the thread has written.
    pub steers_by_own_writes: bool,
    pub trust: access::trust::Trust,
    /// What is required of the inputs. Both are among the constraints of a finished summary.
    pub limits: Limits,
    pub strides: Strides,
    /// Strides in bytes, each with the alignment that it is required to keep.
    pub byte_strides: BTreeMap<Term, u64>,
    pub touches: Vec<Touch>,
    /// The terms of the summary, and of all questions about it, end with it.
    _terms: Store,
}

/// A point of the kernel, at the iterations that the counters of its loops name.
#[derive(Clone)]
pub struct Site {
    pub loc: Loc,
    /// Increases along the walk, and so along every execution of one iteration.
    pub order: u32,
    /// A thread that has reached those iterations gets here exactly if this holds.
    pub path: Cond,
    /// Indices into [`Summary::loops`], outermost first.
    pub loops: Rc<[usize]>,
    last_fact: Option<usize>,
}

/// Holds for every thread that has reached the iterations of the loops around it.
struct Fact {
    cond: Cond,
    previous: Option<usize>,
}

pub struct Loop {
    pub counter: Term,
    pub entry: Site,
    /// Holds if the iteration is reached.
    pub reached: Vec<Cond>,
    /// A thread that reaches the iteration goes on to the next exactly if this holds.
    pub continues: Cond,
    /// The facts of the iteration.
    pub body_facts: Cond,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    Write,
    Atomic { scope: Scope, writes: bool },
}

#[derive(Clone)]
pub struct Access {
    pub site: Site,
    pub object: ObjectId,
    pub kind: AccessKind,
    pub offset: Term,
    pub bytes: u64,
    /// What a plain write stores, in equal parts of the bytes. Empty if that is not known.
    pub values: Vec<Term>,
    pub phases: AccessPhases,
    /// For part of an asynchronous copy, the site that started it.
    pub copy: Option<Site>,
    /// The orders of the sites whose copies the thread has not yet waited for.
    pub pending: Vec<u32>,
    /// `None` if no thread starts copies of its own.
    pub progress: Option<Progress>,
    /// A bulk copy makes it, and it is taken to last for ever.
    pub lasts: bool,
}

/// The last barrier before an access that orders its memory, for each set of threads.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AccessPhases {
    pub warp: Phase,
    pub group: Phase,
    pub launch: Phase,
}

/// A point that the threads of a scope must reach together.
#[derive(Clone)]
pub struct Barrier {
    pub site: Site,
    pub scope: Scope,
    /// Operands that those threads must agree on.
    pub operands: Vec<Term>,
    /// Holds if the second of two threads of the scope is one that the first waits for.
    pub awaits: Cond,
    /// Whether the proof still holds if threads exit instead, where the language allows that.
    pub tolerates_exit: bool,
}

/// Something that must hold whenever a thread gets to a site.
pub struct Claim {
    pub site: Site,
    pub holds: Cond,
    pub kind: ClaimKind,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ClaimKind {
    /// It has to be proved.
    Required(Requirement),
    /// Later code relies on it, and the prover checks only that it leaves some input.
    Assumed(Assumption),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Requirement {
    Assertion,
    /// An access stays inside the named object or member.
    InBounds(String),
    /// The named buffer, whose size was lost, is not accessed.
    Sized(String),
    /// A signed operation that feeds an address or a loop's bound does not overflow.
    NoOverflow,
    /// An access to the named object is at a multiple of so many bytes.
    Aligned(String, u64),
    /// No thread makes such an access to a variable that is declared with less alignment.
    StartAligned(String, u64),
    /// The named object is neither freed nor out of scope.
    Alive(String),
    /// The named buffer, which is host memory, is not accessed.
    OnDevice(String),
    /// The mask of a warp operation names the thread that runs it.
    InOwnMask,
    /// No thread gets to a loop that only a change to a flag can end.
    WaitEnds,
    /// A construct that has no model is never reached.
    Unreached(Construct),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Assumption {
    /// A signed operation does not overflow.
    NoOverflow,
    /// A factor of `mul24` fits in 24 bits.
    NarrowFactor,
    /// The kernel or the user says so.
    Precondition,
}

impl Claim {
    pub fn assumption(&self) -> Option<Assumption> {
        match self.kind {
            ClaimKind::Assumed(assumption) => Some(assumption),
            ClaimKind::Required(_) => None,
        }
    }
}

/// The old value that an atomic addition returns.
pub struct Ticket {
    /// Index into [`Summary::accesses`].
    pub access: usize,
    pub value: Term,
    pub step: Term,
    /// What the cell holds at the launch, read as signed, like `value`.
    pub initial: Term,
}

impl AccessKind {
    pub fn mode(self) -> AccessMode {
        match self {
            Self::Read => AccessMode::Read,
            Self::Write => AccessMode::Write,
            Self::Atomic { .. } => AccessMode::Atomic,
        }
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Atomic { writes: true, .. })
    }
}

/// Why there is no summary.
pub enum Obstacle {
    Unmodelled { loc: Loc, construct: Construct },
    TooLarge,
    Shortage(Shortage),
    ContradictoryPreconditions,
}

impl Summary {
    /// The thread must have no other summary.
    pub fn of(subject: Subject<'_>, strategy: Strategy) -> Result<Self, Obstacle> {
        let mut summary = Self::sketch(subject, strategy)?;
        let trust = &summary.trust;
        summary.claims.iter_mut().for_each(|claim| trust.weaken(claim));
        summary.claims.retain(|claim| claim.holds != Cond::TRUE);
        if subject.checks.contains(kp_report::Defect::Race) || summary.presumes_race_freedom {
            summary.strides = Strides::of(&summary);
        }
        let required: Vec<Cond> = summary.requirements().collect();
        summary.inputs.constraints.extend(required);
        Ok(summary)
    }

    /// What is required of the inputs, beyond their ranges.
    pub fn requirements(&self) -> impl Iterator<Item = Cond> {
        let aligned = self.byte_strides.iter().map(|(stride, &of)| stride.modulo(of).equals(0));
        self.limits.conds().chain(self.strides.conds()).chain(aligned)
    }

    /// As [`Self::of`], before anything is concluded from the whole.
    pub fn sketch(subject: Subject<'_>, strategy: Strategy) -> Result<Self, Obstacle> {
        let ranges = Self::input_ranges(subject)?;
        let mut written = Set::default();
        // Loads are modelled as if nothing else were written. Where that turns out wrong, the
        // walk is repeated; when it does not, no execution can have a first write that it missed.
        loop {
            let mut walker = Walker::new(subject, strategy, Self::blank(subject, &ranges), written);
            match walker.run() {
                Err(Stop::Obstacle(obstacle)) => return Err(obstacle),
                _ if walker.history.has_stale_loads() => written = walker.history.written,
                _ => return Ok(walker.finish()),
            }
        }
    }

    /// A summary of the launch alone, which says nothing about the kernel.
    pub fn of_launch(subject: Subject<'_>) -> Self {
        Self::blank(subject, &[])
    }

    /// Opens a store, and declares the inputs in it. `ranges`, unless empty, narrows the free ones.
    fn blank(subject: Subject<'_>, ranges: &[term::Interval]) -> Self {
        let terms = Store::open(subject.budget);
        Self {
            inputs: Inputs::new(subject, ranges),
            describes_kernel: false,
            objects: Vec::new(),
            accesses: Vec::new(),
            barriers: Vec::new(),
            tile_size: subject.module.target.warp_size,
            narrowest_barrier: None,
            claims: Vec::new(),
            loops: Vec::new(),
            facts: Vec::new(),
            preconditions: Vec::new(),
            tickets: Vec::new(),
            has_pipelines: false,
            steps: Vec::new(),
            unset: unset::Unset::default(),
            loaded: Set::default(),
            has_shuffles: false,
            presumes_race_freedom: false,
            steers_by_own_writes: false,
            trust: access::trust::Trust::default(),
            limits: Limits::default(),
            strides: Strides::default(),
            byte_strides: BTreeMap::new(),
            touches: Vec::new(),
            _terms: terms,
        }
    }

    /// The ranges that the kernel's opening preconditions leave for its inputs. Declaring the
    /// inputs with those lets every term fold accordingly.
    pub fn input_ranges(subject: Subject<'_>) -> Result<Vec<term::Interval>, Obstacle> {
        const ROUNDS: usize = 4;
        let mut ranges = Vec::new();
        if subject.conditions.is_empty() && !subject.survey.uses.preconditions {
            return Ok(ranges);
        }
        for _ in 0..ROUNDS {
            let Self { inputs, preconditions, .. } = &Self::of_preamble(subject, &ranges)?;
            let uniform = preconditions.iter().flat_map(|cond| cond.conjuncts());
            let uniform = uniform.filter(|cond| !cond.uses().any(Uses::THREAD | Uses::GROUP));
            let context = Context::new(uniform.chain(inputs.constraints.iter().copied()))
                .ok_or(Obstacle::ContradictoryPreconditions)?;
            ranges = inputs.free.iter().map(|input| context.range(input.term)).collect();
            if inputs.free.iter().zip(&ranges).all(|(input, &range)| input.term.range() == range) {
                break;
            }
        }
        Ok(ranges)
    }

    /// A summary of the kernel's opening preconditions.
    pub fn of_preamble(subject: Subject<'_>, ranges: &[term::Interval]) -> Result<Self, Obstacle> {
        let blank = Self::blank(subject, ranges);
        if subject.conditions.is_empty() && !subject.survey.uses.preconditions {
            return Ok(blank);
        }
        let mut walker = Walker::new(subject, FIRST_STRATEGY, blank, Set::default());
        // A range that rested on a limit would outlast this summary, which alone lists the limit.
        (walker.only_preamble, walker.recorder.sets_no_limits) = (true, true);
        match walker.run() {
            Err(Stop::Obstacle(obstacle)) => Err(obstacle),
            _ => Ok(walker.finish()),
        }
    }

    /// False if the opening preconditions certainly leave no launch.
    pub fn has_launch(subject: Subject<'_>) -> bool {
        let preamble = Self::input_ranges(subject).and_then(|it| Self::of_preamble(subject, &it));
        preamble.is_ok_and(|summary| allowed_inputs(&summary).is_some())
    }

    /// The facts before a site, newest first.
    fn facts_from(&self, last: Option<usize>) -> impl Iterator<Item = (usize, Cond)> {
        let indices = std::iter::successors(last, |&index| self.facts[index].previous);
        indices.map(|index| (index, self.facts[index].cond))
    }

    /// What is known of a thread that has reached the iterations around a site, whether or not
    /// it gets to the site itself.
    pub fn background(&self, site: &Site) -> Vec<Cond> {
        let reached = site.loops.iter().flat_map(|&index| &self.loops[index].reached).copied();
        let facts = self.facts_from(site.last_fact).map(|fact| fact.1);
        self.inputs.constraints.iter().copied().chain(reached).chain(facts).collect()
    }

    /// Asks for a thread that gets to the site with `goal` true.
    pub fn reaching(&self, site: &Site, goal: Cond) -> Query {
        let mut background = self.background(site);
        // A precondition on pairs of threads says nothing where there is no pair.
        background.retain(|cond| !cond.uses().any(Uses::MIRRORED));
        Query { goal: vec![goal, site.path], background }
    }

    /// Holds if one thread's execution of `first` comes before, in program order, the execution of
    /// `second` that `mirror` names.
    pub fn precedes(&self, first: &Site, second: &Site, mirror: &mut Rewriter) -> Cond {
        let common = first.loops.iter().zip(second.loops.iter()).take_while(|(a, b)| a == b);
        let counters: Vec<Term> = common.map(|(&index, _)| self.loops[index].counter).collect();
        counters.into_iter().rfold((first.order < second.order).into(), |inner, counter| {
            let other = mirror.term(counter);
            counter.below(other) | (counter.equals(other) & inner)
        })
    }

    /// The objects that are read, and that a witness may fill as it likes.
    pub fn arbitrary_objects(&self) -> impl Iterator<Item = ObjectId> {
        let is_free = |id: &ObjectId| *id > ObjectId::UNKNOWN && self.objects[id.0].is_arbitrary;
        self.loaded.iter().copied().filter(is_free)
    }

    /// Whether some access is to `storage`.
    pub fn touches(&self, storage: Storage) -> bool {
        self.accesses.iter().any(|access| self.objects[access.object.0].storage == Some(storage))
    }

    pub fn counters(&self, site: &Site) -> Vec<Term> {
        site.loops.iter().map(|&index| self.loops[index].counter).collect()
    }
}
