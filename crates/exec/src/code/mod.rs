//! A kernel laid out for execution: one list of steps, and a register for each value.
//!
//! Lanes that part at a branch wait at their steps, and the earliest step runs first. The layout
//! makes that rule bring lanes together as the source's structure suggests: each loop is contiguous
//! and ends in one [`Step::Repeat`], and each function ends in one [`Step::Leave`]. So the lanes
//! inside a loop are all in the same iteration of it.

mod allocate;
mod choices;
mod layout;
mod meeting;
mod survey;

use kp_ir::analysis::{Poll, reachable_functions};
use kp_ir::{
    EntityRef, Function, FunctionId, GlobalId, Inst, Loc, Module, Op, PipelineOp, Scope, SlotId,
    Synchronisation, Type, Value,
};
use rustc_hash::FxHashMap;

pub use choices::choices;
pub use meeting::{GroupOp, Meeting, WarpOp};

use crate::memory::ObjectId;
use crate::race::{Channel, Record, channels};

/// An index into [`Code::steps`].
pub type Pc = u32;

#[derive(Clone, Copy, Debug)]
pub enum Step<'m> {
    /// Brings the function's private variables to life.
    Enter,
    Inst(&'m Inst),
    Move {
        to: Value,
        from: Value,
    },
    /// Sets a loop's iteration counter to zero.
    StartCount(Value),
    Jump(Pc),
    Branch {
        condition: Value,
        targets: [Pc; 2],
        leaves_loop: bool,
    },
    /// Starts the next iteration of the loop with this index.
    Repeat(usize),
    /// No thread may get here.
    Trap,
    Leave,
}

/// What is known about a step besides what it does.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub loc: Loc,
    /// The innermost loop around it, as an index into [`Code::loops`].
    pub around: Option<usize>,
    /// It is a load that only gives a compare-and-swap loop its first guess.
    pub seeds_swap: bool,
    /// It is an atomic operation whose result is used.
    pub is_observed: bool,
    /// It is a warp operation whose mask is just the lanes that happen to be there.
    pub takes_whoever: bool,
    /// It is a test of an `mbarrier` that is repeated until it succeeds.
    pub is_spin: bool,
    /// It is arithmetic on one element of an OpenCL vector.
    pub is_element: bool,
}

#[derive(Clone, Debug)]
pub struct Loop<'m> {
    pub header: Pc,
    pub repeat: Pc,
    pub parent: Option<usize>,
    /// Counts iterations, where a barrier needs to tell them apart.
    pub counter: Option<Value>,
    /// The integer source variables that change from one iteration to the next.
    pub variables: Vec<(Value, &'m str)>,
    /// It looks like a loop that waits for another thread.
    pub polls: bool,
    /// Nothing in it changes, so only another thread can end it.
    pub is_still: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Home {
    Constant(u64),
    /// Counted from the first register of the call.
    Register(u32),
}

/// Where a value is kept, and which lanes still need it.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub home: Home,
    pub ty: Type,
    /// Only lanes that wait at a step in `from..=until` can hold a value here that will be read.
    pub from: Pc,
    pub until: Pc,
}

/// A function, laid out.
#[derive(Clone, Debug)]
pub struct Routine<'m> {
    pub id: FunctionId,
    pub function: &'m Function,
    pub entry: Pc,
    /// By value. Those past the function's own are counters, results and temporaries.
    pub places: Vec<Place>,
    pub registers: usize,
    pub results: Vec<Value>,
    pub slot_addresses: Vec<(Value, SlotId)>,
    /// The number of its first slot among those of all routines.
    pub first_slot: usize,
}

impl Routine<'_> {
    #[inline]
    pub fn place(&self, value: Value) -> &Place {
        &self.places[value.index()]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Code<'m> {
    pub steps: Vec<Step<'m>>,
    pub sites: Vec<Site>,
    pub loops: Vec<Loop<'m>>,
    /// The kernel's comes first.
    pub routines: Vec<Routine<'m>>,
    routine_of: FxHashMap<FunctionId, usize>,
    pub slots: Vec<&'m kp_ir::Slot>,
    /// The variables that the kernel can reach. Entry `i` is object `i + 1`.
    pub globals: Vec<GlobalId>,
    objects: FxHashMap<GlobalId, ObjectId>,
    /// The ways in which its fences and atomic operations can meet.
    pub channels: Vec<Channel>,
    /// It has `mbarrier`s, bulk copies, `wgmma` or clusters, so barriers alone order little.
    pub is_pipelined: bool,
    pub has_wgmma: bool,
    /// The atomic operations that a loop may repeat until a flag changes.
    pub polls: FxHashMap<Pc, Poll<'m>>,
}

impl<'m> Code<'m> {
    pub fn new(module: &'m Module, root: FunctionId) -> Self {
        let functions = reachable_functions(module, root);
        let survey = survey::Survey::of(module, &functions);
        let objects = survey.globals.iter().copied().zip((1..).map(ObjectId)).collect();
        let mut code = Self { globals: survey.globals.clone(), objects, ..Self::default() };
        for (index, &id) in functions.iter().enumerate() {
            code.routine_of.insert(id, index);
            let routine = layout::lay_out(&mut code, module, id, &survey);
            code.routines.push(routine);
        }
        let has_scope = |scope| code.ops().any(|op| ordering_scope(op) == Some(scope));
        let (has_warp_scope, has_cluster_scope) =
            (has_scope(Scope::Warp), has_scope(Scope::Cluster));
        let is_pipelined = has_cluster_scope || code.ops().any(|op| matches!(op, Op::Pipeline(..)));
        let has_wgmma = code.ops().any(|op| matches!(op, Op::Pipeline(PipelineOp::Wgmma(_), _)));
        (code.is_pipelined, code.has_wgmma) = (is_pipelined, has_wgmma);
        code.channels = channels(
            has_warp_scope,
            has_cluster_scope,
            module.target.memory_model().orders_spaces_apart,
        );
        code
    }

    pub fn ops(&self) -> impl Iterator<Item = &'m Op> {
        self.routines.iter().flat_map(|routine| routine.function.insts()).map(|inst| &inst.op)
    }

    pub fn routine(&self, function: FunctionId) -> &Routine<'m> {
        &self.routines[self.routine_of[&function]]
    }

    pub fn object_of(&self, global: GlobalId) -> ObjectId {
        self.objects[&global]
    }

    pub fn site(&self, pc: Pc) -> &Site {
        &self.sites[pc as usize]
    }

    pub fn inst(&self, pc: Pc) -> Option<&'m Inst> {
        if let Step::Inst(inst) = self.steps[pc as usize] { Some(inst) } else { None }
    }

    pub fn share_a_loop(&self, a: Pc, b: Pc) -> bool {
        self.loops_around(a).any(|around| (around.header..=around.repeat).contains(&b))
    }

    /// The loop variables worth showing at a step, innermost first.
    pub fn shown_variables(&self, pc: Pc) -> impl Iterator<Item = &(Value, &'m str)> {
        self.loops_around(pc)
            .flat_map(|around| around.variables.iter().rev())
            .take(Record::VARIABLES)
    }

    /// The loops around a step, innermost first.
    pub fn loops_around(&self, pc: Pc) -> impl Iterator<Item = &Loop<'m>> {
        let indices = std::iter::successors(self.site(pc).around, |&id| self.loops[id].parent);
        indices.map(|id| &self.loops[id])
    }
}

/// The scope of a fence or an atomic operation.
fn ordering_scope(op: &Op) -> Option<Scope> {
    op.effects().synchronisation.filter(|&kind| kind == Synchronisation::Ordering)?;
    // The narrowest scope only adds channels, so it is safe for any other instruction that orders.
    Some(if let Op::Fence { scope, .. } | Op::Atomic { scope, .. } = *op {
        scope
    } else if let Op::Pipeline(..) = op {
        Scope::Group
    } else {
        Scope::Warp
    })
}
