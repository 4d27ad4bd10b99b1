//! A launch bound to a program: its grid, its arguments, and a blueprint for each object.

use kp_ir::analysis::variable_alignment;
use kp_ir::{GlobalId, ImageGeometry, Module, ParamKind, Shape, Space, Type};
use kp_launch::{
    Binding, Buffer, BufferId, BufferState, Cell, Contents, Fill, Garbage, Length, ParamId, Setup,
    Storage, Witness,
};
use kp_report::{Defect, Refusal};

use crate::code::{Code, Pc};
use crate::geometry::{Geometry, point, product};
use crate::memory::{
    Background, Blueprint, NarrowAddresses, ObjectId, Pattern, Residence, SharedMemory,
};
use crate::value::{Cause, pointer};
use crate::{Device, HandOver, Options, Program, Unset};

/// Outside a run, which touches most of its memory, larger objects are paged.
const SMALL_OBJECT_BYTES: u64 = 16 << 10;
/// So are they in a program's launch of fewer threads than this, which then costs no copy of them.
const FEW_THREADS: u64 = 2048;
/// In a run, so are local and private variables that take more than this for a group.
const LARGE_VARIABLE_BYTES: u64 = 16 << 20;

const MAX_CLUSTER_BLOCKS: u64 = 16;

/// The shape of a buffer that no argument points into.
static BYTES: Shape =
    Shape { element_size: 1, dimensions: Vec::new(), scalar: None, padding: Vec::new() };

#[derive(Clone, Copy, Debug)]
pub enum Mode<'a> {
    Run,
    Replay(&'a Witness),
    /// Execution with unknown values.
    Proof(Part<'a>),
}

/// The groups that a proof runs.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    All,
    InOrder(&'a HandOver<'a>),
    ClusterOf([u64; 3]),
}

pub struct Launch<'a> {
    pub program: &'a Program<'a>,
    pub module: &'a Module,
    pub code: &'a Code<'a>,
    pub setup: &'a Setup,
    pub mode: Mode<'a>,
    pub options: Options,
    pub geometry: Geometry,
    /// The groups to run, in order; `None` for all.
    pub chosen: Option<Vec<[u64; 3]>>,
    /// The bits of each parameter; `None` where they are unknown.
    pub arguments: Vec<Option<u64>>,
    /// By object, up to the private variables of calls that are not recursive.
    pub blueprints: Vec<Blueprint<'a>>,
    pub first_buffer: usize,
    pub first_private: usize,
    /// `None` if neither the kernel nor the launch tells.
    pub cluster_size: Option<[u64; 3]>,
    pub shared_memory: SharedMemory,
    /// Only for a device with 32-bit pointers.
    pub narrow: Option<NarrowAddresses>,
    /// Only in a whole program.
    pub device: Option<Device<'a>>,
    pub residence: Option<Residence>,
}

impl<'a> Launch<'a> {
    pub fn new(
        program: &'a Program<'a>,
        setup: &'a Setup,
        mode: Mode<'a>,
        device: Option<Device<'a>>,
        options: &Options,
    ) -> Result<Self, Refusal> {
        let witness = if let Mode::Replay(witness) = mode { Some(witness) } else { None };
        let first_buffer = 1 + program.code.globals.len();
        let mut launch = Self {
            program,
            module: program.module,
            code: &program.code,
            setup,
            mode,
            options: *options,
            geometry: Geometry::new(&setup.grid, witness, program.module)?,
            chosen: witness.map(|witness| witness.groups.clone()),
            arguments: Vec::new(),
            blueprints: Vec::new(),
            first_buffer,
            first_private: first_buffer + setup.buffers.len(),
            cluster_size: program.kernel.cluster_size.or(setup.grid.cluster_size),
            shared_memory: SharedMemory::default(),
            narrow: None,
            device,
            residence: None,
        };
        launch.chosen = launch.hand_over().map(|it| it.groups.to_vec()).or(launch.chosen);
        if let Mode::Proof(Part::ClusterOf(group)) = mode {
            launch.chosen = Some(vec![group]);
        }
        launch.check_groups()?;
        for length in setup.lengths() {
            if let Length::Param(ParamId(param)) = setup.resolve(length, witness) {
                return Err(Refusal::NoValue(program.kernel.params[param].name.clone()));
            }
        }
        launch.arguments = launch.bind_arguments()?;
        launch.draw_blueprints();
        let sizes = launch.blueprints.iter().filter_map(|blueprint| blueprint.size);
        if let Some(size) = sizes.max().filter(|&size| size > pointer::REACH as u64 / 2) {
            return Err(Refusal::ObjectOfBytes(size));
        }
        if launch.blueprints.len() > pointer::OBJECT_LIMIT {
            return Err(Refusal::TooManyVariables);
        }
        if launch.module.target.pointer_bits == 32 {
            let sizes: Vec<_> = launch.blueprints[1..].iter().map(|object| object.size).collect();
            launch.narrow = Some(NarrowAddresses::new(&sizes));
        }
        launch.link_initializers();
        device.into_iter().for_each(|device| launch.settle(device));
        Ok(launch)
    }

    /// Gives each resident its contents and its address.
    fn settle(&mut self, device: Device<'a>) {
        let mut residence = Residence::default();
        for resident in device.residents {
            let id = self.object_of(resident.storage);
            let cause = self.unset(Cause::UnsetMemory(id));
            let object = &mut self.blueprints[id.index()];
            object.pattern = Pattern { prefix: resident.bytes, ..Pattern::of(Background::Byte(0)) };
            (object.taint, object.tainted_bits) = match resident.unset {
                Unset::Nothing => (Cause::None, None),
                Unset::All => (cause, None),
                Unset::Bits(bits) => (cause, Some(bits).filter(|_| cause != Cause::None)),
            };
            object.bans = resident.bans;
            residence.add(id, resident.address, object.size.unwrap_or(0), resident.margin);
        }
        let params = self.program.kernel.params.iter().zip(&self.setup.bindings);
        for ((param, binding), argument) in params.zip(&mut self.arguments) {
            if let (ParamKind::Pointer { .. }, &Binding::Bits(address)) = (&param.kind, binding) {
                *argument = Some(residence.pointer(address));
            }
        }
        self.residence = Some(residence);
    }

    pub fn object_of(&self, storage: Storage) -> ObjectId {
        match storage {
            Storage::Buffer(BufferId(index)) => ObjectId((self.first_buffer + index) as u32),
            Storage::Variable(id) => self.code.object_of(id),
        }
    }

    /// `None` for a private variable.
    pub fn storage_of(&self, object: ObjectId) -> Option<Storage> {
        let object = self.shared_memory.original(object).map_or(object, |it| it.0);
        match object.index().checked_sub(self.first_buffer) {
            Some(index) => {
                (index < self.setup.buffers.len()).then_some(Storage::Buffer(BufferId(index)))
            }
            None => {
                Some(Storage::Variable(*self.code.globals.get(object.index().checked_sub(1)?)?))
            }
        }
    }

    pub fn checks(&self, defect: Defect) -> bool {
        self.options.checks.contains(defect)
    }

    pub fn is_proof(&self) -> bool {
        matches!(self.mode, Mode::Proof(_))
    }

    #[inline]
    pub fn proves_initialized(&self) -> bool {
        self.is_proof() && self.checks(Defect::Uninitialized)
    }

    /// One cluster stands for others, which may take other branches or meet other edges.
    pub fn is_sample(&self) -> bool {
        matches!(self.mode, Mode::Proof(Part::ClusterOf(_)))
    }

    pub fn hand_over(&self) -> Option<&'a HandOver<'a>> {
        if let Mode::Proof(Part::InOrder(order)) = self.mode { Some(order) } else { None }
    }

    /// Whether a proof follows the atomic operations on this object.
    pub fn is_flag(&self, object: ObjectId) -> bool {
        self.hand_over().iter().flat_map(|it| it.flags).any(|&flag| self.object_of(flag) == object)
    }

    pub fn witness(&self) -> Option<&'a Witness> {
        if let Mode::Replay(witness) = self.mode { Some(witness) } else { None }
    }

    /// `None` if the length is unknown.
    pub fn bytes(&self, length: Length) -> Option<u64> {
        self.setup.resolve(length, self.witness()).bytes()
    }

    pub fn garbage_varies(&self) -> bool {
        self.witness().is_some_and(|witness| witness.uninitialized == Garbage::Varying)
    }

    /// The cause to give an uninitialised value: `Cause::None` if no check could tell.
    pub fn unset(&self, cause: Cause) -> Cause {
        match self.mode {
            // What memory has been written is kept apart.
            Mode::Proof(_) if self.proves_initialized() && matches!(cause, Cause::Unset(_)) => {
                Cause::MaybeUnset
            }
            Mode::Proof(_) => Cause::Unknown,
            _ if self.checks(Defect::Uninitialized) || self.checks(Defect::Race) => cause,
            Mode::Run | Mode::Replay(_) => Cause::None,
        }
    }

    /// The cause to give what a step yields when it has no model.
    pub fn no_model(&self, pc: Pc) -> Cause {
        if self.is_proof() { Cause::Unknown } else { Cause::NoModel(pc) }
    }

    /// How many groups run.
    pub fn group_count(&self) -> u64 {
        self.chosen.as_ref().map_or(self.geometry.group_count(), |groups| groups.len() as u64)
    }

    /// The id of the group that has this place in the order of the run.
    pub fn group_id(&self, place: u64) -> [u64; 3] {
        self.chosen.as_ref().map_or_else(|| self.in_grid(place), |groups| groups[place as usize])
    }

    /// The group of this number in the whole grid, where the blocks of a cluster follow each other.
    pub fn in_grid(&self, number: u64) -> [u64; 3] {
        let (size, groups) = (self.size_together(), self.geometry.groups());
        let cluster = point(number / product(size), [0, 1, 2].map(|d| groups[d] / size[d]));
        let block = point(number % product(size), size);
        [0, 1, 2].map(|d| cluster[d] * size[d] + block[d])
    }

    /// That of a cluster, if the kernel could tell whether its blocks run at the same time.
    fn size_together(&self) -> [u64; 3] {
        self.cluster_size.filter(|_| self.code.is_pipelined).unwrap_or([1; 3])
    }

    pub fn blocks_together(&self) -> u64 {
        product(self.size_together())
    }

    /// Each depth of recursion has its own private variables, with the same blueprints.
    #[inline]
    pub fn blueprint(&self, object: ObjectId) -> &Blueprint<'a> {
        self.blueprints.get(object.index()).unwrap_or_else(|| {
            let slot = (object.index() - self.first_private).checked_rem(self.code.slots.len());
            &self.blueprints[slot.map_or(0, |slot| self.first_private + slot)]
        })
    }

    /// The kinds of the parameters that refer to an object.
    fn params_of(&self, object: ObjectId) -> impl Iterator<Item = &'a ParamKind> {
        let params = self.program.kernel.params.iter().zip(&self.setup.bindings);
        params.filter_map(move |(param, binding)| {
            let Binding::Buffer { index, .. } = binding else { return None };
            (self.first_buffer + index == object.index()).then_some(&param.kind)
        })
    }

    pub fn is_line_array(&self, image: ObjectId) -> bool {
        let mut params = self.params_of(image);
        params
            .any(|kind| matches!(kind, ParamKind::Image { geometry: ImageGeometry::LineArray, .. }))
    }

    pub fn is_writable_image(&self, image: ObjectId) -> bool {
        self.params_of(image).any(|kind| matches!(kind, ParamKind::Image { writable: true, .. }))
    }

    fn check_groups(&mut self) -> Result<(), Refusal> {
        let (counts, size) = (self.geometry.groups(), self.size_together());
        if let Some(size) = self.cluster_size
            && (product(size) > MAX_CLUSTER_BLOCKS
                || (0..3).any(|d| !counts[d].is_multiple_of(size[d])))
        {
            return Err(Refusal::PartialCluster(size));
        }
        if let Some(groups) = &mut self.chosen {
            let cluster_of = |id: [u64; 3]| {
                let blocks = (0..product(size)).map(move |rank| point(rank, size));
                blocks.map(move |block| [0, 1, 2].map(|d| id[d] / size[d] * size[d] + block[d]))
            };
            *groups = groups.iter().copied().flat_map(cluster_of).collect();
            // A group that ran twice would race with itself.
            let mut seen = rustc_hash::FxHashSet::default();
            groups.retain(|group| seen.insert(*group));
            if groups.is_empty() || groups.iter().any(|id| (0..3).any(|i| id[i] >= counts[i])) {
                return Err(Refusal::WitnessOutsideGrid);
            }
        }
        if self.group_count() > u64::from(u32::MAX) {
            return Err(Refusal::MoreGroupsThan(u32::MAX.into()));
        }
        Ok(())
    }

    fn bind_arguments(&self) -> Result<Vec<Option<u64>>, Refusal> {
        let kernel = self.program.kernel;
        let function = self.code.routines[0].function;
        let params = kernel.params.iter().zip(function.params()).enumerate();
        let bound = params.zip(&self.setup.bindings).map(|((index, (param, &value)), binding)| {
            let mask = function.type_of(value).mask();
            Ok(match (*binding, self.mode) {
                (Binding::Bits(bits), _) => Some(bits & mask),
                (Binding::Null, _) => Some(0),
                (Binding::Buffer { index, offset }, _) => {
                    let object = ObjectId((self.first_buffer + index) as u32);
                    Some(pointer::moved(pointer::new(object, 0), offset))
                }
                (Binding::Free, Mode::Proof(_)) => None,
                (Binding::Free, Mode::Replay(witness)) => {
                    Some(witness.arguments.get(&ParamId(index)).map_or(0, |bits| bits & mask))
                }
                (Binding::Free, Mode::Run) => return Err(Refusal::NoValue(param.name.clone())),
            })
        });
        bound.collect()
    }

    fn draw_blueprints(&mut self) {
        let nothing = self.blank("null", Space::Constant, Some(0), None);
        self.blueprints.push(nothing);
        for &id in &self.code.globals {
            self.blueprints.push(self.variable(id));
        }
        for (index, buffer) in self.setup.buffers.iter().enumerate() {
            self.blueprints.push(self.buffer(index, buffer));
        }
        if self.code.is_pipelined {
            let blocks = self.blocks_together() as usize;
            self.shared_memory =
                SharedMemory::new(&mut self.blueprints, blocks, self.code.has_wgmma);
            self.first_private = self.blueprints.len();
        }
        for slot in &self.code.slots {
            let mut private =
                self.blank(&slot.name, Space::Private, Some(slot.size), Some(&slot.shape));
            self.leave_unset(&mut private);
            private.is_dense &= !self.garbage_varies();
            self.blueprints.push(private);
        }
    }

    /// An object full of zeros.
    fn blank(
        &self,
        name: &'a str,
        space: Space,
        size: Option<u64>,
        shape: Option<&'a Shape>,
    ) -> Blueprint<'a> {
        let dense_limit = match (self.mode, space) {
            (Mode::Run, Space::Global | Space::Constant) => {
                match product(self.geometry.global_size) {
                    threads @ ..FEW_THREADS if self.device.is_some() => {
                        SMALL_OBJECT_BYTES + 64 * threads
                    }
                    _ => u64::MAX,
                }
            }
            (_, Space::Local) if self.code.is_pipelined => LARGE_VARIABLE_BYTES,
            (Mode::Run, Space::Local) => LARGE_VARIABLE_BYTES,
            (Mode::Run, Space::Private) => LARGE_VARIABLE_BYTES / self.geometry.width() as u64,
            (Mode::Replay(_) | Mode::Proof(_), _) => SMALL_OBJECT_BYTES,
        };
        let pattern = Pattern::of(Background::Byte(0));
        let is_dense = size.is_some_and(|size| size <= dense_limit);
        Blueprint {
            name,
            space,
            size,
            shape,
            image: None,
            pattern,
            taint: Cause::None,
            tainted_bits: None,
            is_dense,
            state: BufferState::Live,
            alignment: None,
            bans: &[],
        }
    }

    /// Makes the object that is drawn next start uninitialised.
    fn leave_unset(&self, object: &mut Blueprint) {
        let id = self.blueprints.len() as u32;
        object.taint = self.unset(Cause::UnsetMemory(ObjectId(id)));
        if self.garbage_varies() {
            object.pattern.background = Background::Garbage(id.into());
        }
    }

    /// Lets a proof leave the object's contents open, and a witness choose them.
    fn leave_open(&self, storage: Storage, object: &mut Blueprint) {
        if self.is_proof() && !self.hand_over().is_some_and(|it| it.flags.contains(&storage)) {
            object.taint = Cause::Unknown;
        }
        let Some(memory) = self.witness().and_then(|witness| witness.memory.get(&storage)) else {
            return;
        };
        let ty = object.shape.and_then(|shape| shape.scalar).map_or(Type::I32, |scalar| scalar.ty);
        let background = match memory.fill {
            Fill::Zero => Background::Byte(0),
            fill => Background::Elements(fill, ty, ty.size(self.module.target.pointer_bits)),
        };
        object.pattern = Pattern { cells: memory.cells.clone(), ..Pattern::of(background) };
        object.taint = Cause::None;
    }

    fn variable(&self, id: GlobalId) -> Blueprint<'a> {
        let global = &self.module.globals[id];
        let size = if global.space == Space::Local {
            global.size.or(self.bytes(self.setup.shared_bytes))
        } else {
            global.size
        };
        let mut object = self.blank(&global.name, global.space, size, Some(&global.shape));
        object.alignment = Some(variable_alignment(self.module, &self.code.globals, id));
        match &global.initializer {
            Some(initializer) => object.pattern.prefix = &initializer.bytes,
            None => self.leave_unset(&mut object),
        }
        if global.host_writable || global.initializer.is_none() {
            self.leave_open(Storage::Variable(id), &mut object);
        }
        object
    }

    fn buffer(&self, index: usize, buffer: &'a Buffer) -> Blueprint<'a> {
        let first = self.params_of(ObjectId((self.first_buffer + index) as u32)).next();
        let (space, shape) = match first {
            Some(ParamKind::Pointer { space, shape }) => (*space, Some(shape)),
            Some(ParamKind::Image { .. } | ParamKind::Scalar(_) | ParamKind::Sampler) | None => {
                (Space::Global, buffer.image.is_none().then_some(&BYTES))
            }
        };
        let mut object = self.blank(&buffer.name, space, self.bytes(buffer.size), shape);
        (object.image, object.state) = (buffer.image, buffer.state);
        let storage = Storage::Buffer(BufferId(index));
        match &buffer.contents {
            Contents::Bytes(bytes) => object.pattern.prefix = bytes,
            Contents::Arbitrary => self.leave_open(storage, &mut object),
            // To `verify`, global memory that nothing wrote is an input like any other.
            Contents::Uninitialized if space != Space::Local && self.witness().is_some() => {
                self.leave_open(storage, &mut object)
            }
            Contents::Uninitialized => {
                self.leave_unset(&mut object);
                self.leave_open(storage, &mut object);
            }
        }
        object
    }

    /// Puts the pointers of initialisers in place, beneath the cells of a witness.
    fn link_initializers(&mut self) {
        let size = Type::Ptr.size(self.module.target.pointer_bits) as u8;
        for (index, &id) in self.code.globals.iter().enumerate() {
            let pointers =
                self.module.globals[id].initializer.iter().flat_map(|start| &start.pointers);
            let cells = pointers.filter_map(|initial| {
                let bits = pointer::new(self.code.object_of(initial.target), initial.offset);
                let bits =
                    self.narrow.as_ref().map_or(Some(bits), |narrow| narrow.address(bits))?;
                Some(Cell { offset: initial.at as i64, size, bits })
            });
            self.blueprints[index + 1].pattern.cells.splice(0..0, cells);
        }
    }
}
