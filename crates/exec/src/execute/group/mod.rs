//! One running group: where its lanes are, and what they hold.

mod paths;
mod registers;
mod variables;

use std::rc::Rc;

use super::barrier::Arrival;
use super::cp_async::{Pending, Pipelines};
use super::named::NamedBarriers;
use super::signals::Signals;
use super::sync::{Block, Cluster};
use crate::BarrierCounts;
use crate::code::{Pc, Routine};
use crate::geometry::{point, product};
use crate::lanes::{Active, Mask};
use crate::launch::Launch;
use crate::names::Names;
use crate::race::{Agent, Clocks, History, Record, Screen, Sequences, Stamps};
use crate::value::{Cause, Column, Row};

use variables::Variable;

/// One call of a function, by any number of lanes.
pub struct Frame<'a> {
    /// The calling frame, and the step of the call.
    pub caller: Option<(Rc<Frame<'a>>, Pc)>,
    pub routine: &'a Routine<'a>,
    /// Its first register.
    pub base: usize,
    /// How many of the calls around it are calls of the same function.
    pub recursion: usize,
    pub depth: usize,
}

/// Lanes that are at the same step of the same call.
#[derive(Clone)]
pub struct Path<'a> {
    pub frame: Rc<Frame<'a>>,
    pub pc: Pc,
    pub mask: Mask,
}

/// How long the group has gone without a sign of progress.
#[derive(Default)]
pub struct Patience {
    pub iterations: u64,
    pub idle_polls: u32,
    /// Since the last poll it has changed memory that other lanes, or other groups, can see.
    pub changed_for_lanes: bool,
    pub changed_for_groups: bool,
    /// It has changed either since its turn began.
    pub has_changed: bool,
    /// Since the last poll it has looked at memory that other groups may change.
    pub polled_groups: bool,
    /// In a proof, how often some lane may or may not have left a loop since all were certain.
    pub open_exits: u32,
}

pub struct Group<'a> {
    launch: &'a Launch<'a>,
    /// Its place in the order of the run.
    pub place: u64,
    pub id: [u64; 3],
    pub size: [u64; 3],
    pub width: usize,
    pub local_ids: [Row; 3],
    pub everyone: Active,
    /// By the logarithm of a tile's size: its lanes, and their numbers.
    tiles: Vec<Option<(Active, Row)>>,
    /// The lanes that have not exited, and those that stopped at unreachable code.
    pub live: Mask,
    pub trapped: Mask,

    pub frame: Rc<Frame<'a>>,
    /// The step being run, and the next one of the active lanes.
    pub pc: Pc,
    pub next: Pc,
    pub active: Active,
    /// In a proof, the active lanes that may really be elsewhere; `None` if there are none.
    pub doubtful: Option<Mask>,
    /// Paths that can run, the earliest last.
    pub ready: Vec<Path<'a>>,
    /// Paths that have let others go first.
    pub asleep: Vec<Path<'a>>,
    pub at_barrier: Vec<Arrival<'a>>,
    pub in_warp_operation: Vec<Path<'a>>,
    pub named: NamedBarriers<'a>,
    pub block: Block<'a>,
    pub cluster: Cluster<'a>,
    /// Some lanes have overtaken others, so the layout no longer says which registers they need.
    pub is_tangled: bool,
    pub signals: Signals,
    /// Since the last barrier lanes have been tangled, so they may be in different iterations.
    pub has_drifted: bool,
    /// A value that is needed at this step or later may belong to an inactive lane.
    pub horizon: Pc,
    pub patience: Patience,
    /// Instructions times lanes so far, and how many of those the budget has counted.
    pub steps: u64,
    pub steps_counted: u64,

    pub registers: Vec<Column>,
    /// By object: those in local and private memory.
    pub variables: Vec<Variable<'a>>,
    pub events: u64,
    pub pipelines: Pipelines,
    /// The copies under way in local memory.
    pub pending: Pending,
    pub stamps: Stamps,
    /// By object: the screens of local memory, which outlast a group.
    pub screens: Vec<Option<Screen<'a>>>,
    pub clocks: Clocks,
    pub history: History,
    /// Those of local memory.
    pub sequences: Sequences,
}

impl<'a> Group<'a> {
    /// A group with no lanes.
    pub fn new(launch: &'a Launch<'a>) -> Self {
        let routine = &launch.code.routines[0];
        Self {
            launch,
            place: 0,
            id: [0; 3],
            size: [0; 3],
            width: 0,
            local_ids: Default::default(),
            everyone: Active::default(),
            tiles: Vec::new(),
            live: Mask::default(),
            trapped: Mask::default(),
            frame: Rc::new(Frame { caller: None, routine, base: 0, recursion: 0, depth: 0 }),
            pc: routine.entry,
            next: routine.entry,
            active: Active::default(),
            doubtful: None,
            ready: Vec::new(),
            asleep: Vec::new(),
            at_barrier: Vec::new(),
            in_warp_operation: Vec::new(),
            named: NamedBarriers::default(),
            block: Block::default(),
            cluster: Cluster::default(),
            is_tangled: false,
            signals: Signals::default(),
            has_drifted: false,
            horizon: Pc::MAX,
            patience: Patience::default(),
            steps: 0,
            steps_counted: 0,
            registers: Vec::new(),
            variables: Vec::new(),
            events: 0,
            pipelines: Pipelines::default(),
            pending: Pending::default(),
            stamps: Stamps::default(),
            screens: Vec::new(),
            clocks: Clocks::default(),
            history: History::default(),
            sequences: Sequences::default(),
        }
    }

    /// Becomes the group that has this place in the order of the run.
    pub fn start(&mut self, place: u64, keeps_history: bool) {
        let launch = self.launch;
        let routine = &launch.code.routines[0];
        (self.place, self.id) = (place, launch.group_id(place));
        let size = launch.geometry.size_of(self.id);
        if size != self.size {
            self.resize(size);
        } else if self.width as u64 != product(size) {
            self.narrow(product(size) as usize);
        }
        self.live = self.everyone.mask.clone();
        self.trapped = Mask::none(self.width);
        self.frame = Rc::new(Frame { caller: None, routine, base: 0, recursion: 0, depth: 0 });
        (self.pc, self.next) = (routine.entry, routine.entry);
        self.active = self.everyone.clone();
        (self.is_tangled, self.has_drifted, self.horizon) = (false, false, Pc::MAX);
        self.signals = Signals::default();
        (self.doubtful, self.patience) = (None, Patience::default());
        (self.steps, self.steps_counted, self.events) = (0, 0, 0);
        self.registers.clear();
        self.registers.resize_with(routine.registers, Column::default);
        self.variables.clear();
        (self.named, self.pipelines, self.pending) = Default::default();
        self.stamps = Stamps::new(place, launch.group_count(), launch.geometry.width());
        if keeps_history {
            let (warp_size, semantics) =
                (launch.module.target.warp_size, &launch.options.semantics);
            self.clocks = Clocks::new(place as u32, self.width, warp_size, semantics);
            self.sequences.clear();
            self.history.clear();
        }
        if launch.code.is_pipelined {
            let blocks = launch.blocks_together();
            (self.block, self.cluster) =
                (Block::new((place % blocks) as usize, self.width), Cluster::default());
            (self.clocks.cluster_blocks, self.clocks.has_pipelines) = (blocks as u32, true);
            self.clocks.has_released = blocks > 1;
            // A deadlock leaves lanes behind.
            (self.asleep, self.at_barrier, self.in_warp_operation) = Default::default();
        }
        for (&param, bits) in routine.function.params().iter().zip(&launch.arguments) {
            let unknown = || Column::tainted(self.type_of(param).mask(), Cause::Unknown);
            self.write(param, bits.map_or_else(unknown, Column::same));
        }
    }

    /// At the end of a turn: whether it has changed nothing, and all lanes that can run poll in vain.
    pub fn spins_in_vain(&self) -> bool {
        let mut running = self.ready.iter().chain(&self.asleep);
        let all_spin = self
            .signals
            .futile
            .as_ref()
            .is_some_and(|it| running.all(|path| it.0.covers(&path.mask)));
        all_spin && !self.patience.has_changed && self.cluster.peers.is_empty()
    }

    /// For a cluster that has finished.
    pub fn final_counts(&self) -> BarrierCounts {
        let blocks = self.cluster.peers.iter().chain([self]);
        let named =
            blocks.flat_map(|it| it.named.counts()).map(|(name, warps)| (name, [warps as i64; 4]));
        BarrierCounts(self.cluster.barriers.counts().into_iter().chain(named).collect())
    }

    fn resize(&mut self, size: [u64; 3]) {
        self.size = size;
        self.width = product(size) as usize;
        self.everyone = Active::new(Mask::all(self.width));
        self.local_ids = std::array::from_fn(|axis| {
            Row::from_fn(self.width, |lane| point(lane as u64, size)[axis]).settled()
        });
    }

    /// Becomes a group of its first `width` threads, a power of two, and gives their numbers.
    pub fn narrow(&mut self, width: usize) -> Row {
        let index = width.ilog2() as usize;
        self.tiles.resize(self.tiles.len().max(index + 1), None);
        let (lanes, numbers) = self.tiles[index].get_or_insert_with(|| {
            (Active::new(Mask::all(width)), Row::from_fn(width, |lane| lane as u64).settled())
        });
        if width != self.width {
            (self.width, self.live) = (width, lanes.mask.clone());
            (self.everyone, self.active) = (lanes.clone(), lanes.clone());
        }
        numbers.clone()
    }

    /// "thread 3 `action`, with k = 1", for a lane at the current step.
    pub fn label(&self, lane: u32, action: &str) -> String {
        let names = Names(self.launch);
        let starter = if Agent::of(lane).is_some() { self.active.lanes[0] } else { lane };
        let variables = names.show_variables(self.pc, self.variable_values(starter));
        format!("{} {action}{variables}", names.actor_name(self.pc, self.id, lane))
    }

    /// `Record::UNSHOWN` stands for a value that is tainted or too large.
    pub fn variable_values(&self, lane: u32) -> [i32; Record::VARIABLES] {
        let mut values = [Record::UNSHOWN; Record::VARIABLES];
        let lane = if lane < Clocks::FIRST_COPY { lane as usize } else { 0 };
        for (shown, &(value, _)) in values.iter_mut().zip(self.launch.code.shown_variables(self.pc))
        {
            let column = self.whole(value);
            if column.taint.get(lane) == 0 {
                let ty = self.type_of(value);
                let number = if ty.bits() < 32 {
                    column.bits.get(lane) as i64
                } else {
                    ty.signed(column.bits.get(lane))
                };
                *shown = number.try_into().unwrap_or(Record::UNSHOWN);
            }
        }
        values
    }

    pub fn is_whole(&self) -> bool {
        self.active.count() == self.width
    }

    pub fn activate(&mut self, mask: Mask) {
        if mask != self.active.mask {
            self.active =
                if mask == self.everyone.mask { self.everyone.clone() } else { Active::new(mask) };
        }
    }

    /// The active lanes whose entry of the packed `flags` is not zero.
    pub fn lanes_where(&self, flags: &Row) -> Mask {
        let lanes =
            self.active.lanes.iter().enumerate().filter(|&(index, _)| flags.get(index) != 0);
        Mask::of(self.width, lanes.map(|(_, &lane)| lane))
    }

    /// A packed row that is 1 for the active lanes that are in `mask`.
    pub fn flags_of(&self, mask: &Mask) -> Row {
        let lanes = &self.active.lanes;
        Row::from_fn(lanes.len(), |index| mask.contains(lanes[index]).into()).settled()
    }
}
