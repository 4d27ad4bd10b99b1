//! A launch that the host code makes, as the prover needs it.

use std::sync::Arc;

use kp_ir::expr::{Expr, Prelude};
use kp_ir::{GlobalId, Module, ParamId};
use kp_launch::{Binding, Buffer, BufferState, Contents, Launch, Length, Origin, Setup};
use kp_report::{Assumption, HostCall, Limit, Location, Loss};

/// The host's values, as further parameters of the kernel, and what holds of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Values {
    pub prelude: Prelude,
    /// For the kernel's own scalars that no flag replaces, and for the prelude's.
    pub scalars: Vec<(ParamId, Binding, Origin)>,
    /// How the kernel's arguments follow, and the conditions on the way to the launch.
    pub facts: Vec<Expr>,
    /// How the sizes of the grid and the block follow.
    pub sizes: Vec<Expr>,
    /// How the lengths and offsets of buffers follow. A result does not list these.
    pub definitions: Vec<Expr>,
    /// The kernel's parameters that are better known by a tensor's words, such as `x.numel()`.
    pub renamed: Vec<(ParamId, String)>,
}

/// An allocation, or memory from outside, that pointer arguments point into.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostBuffer {
    /// Each with its offset.
    pub pointers: Vec<(ParamId, u64)>,
    /// That of the pointers and of the length.
    pub origin: Origin,
    pub length: Length,
    pub state: BufferState,
}

/// All that tells one launch of a kernel from another, but for what memory holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The sizes that are constants, under what the user gives.
    pub launch: Launch,
    pub values: Values,
    pub buffers: Vec<HostBuffer>,
    pub nulls: Vec<ParamId>,
    pub shared_bytes: Length,
    /// The block is a `dim3` of which nothing is known.
    pub is_block_unknown: bool,
    pub may_be_cooperative: bool,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Held {
    Bytes(Arc<Vec<u8>>),
    Any(Origin, Option<Loss>),
}

/// What memory holds when the kernel starts.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Memory {
    /// One for each of the shape's.
    pub buffers: Vec<Held>,
    pub variables: Vec<(GlobalId, Held)>,
}

/// A scalar on whose particular value no defect may rest.
#[derive(Clone, Debug, Hash)]
pub struct Doubted {
    pub param: ParamId,
    pub loss: Loss,
    /// The least and the most that it can be.
    pub range: (i64, i64),
    pub role: Role,
}

/// What a value of the host's is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Only for lengths of memory.
    Length,
    /// Only for the size of the grid.
    Grid,
    Block,
    Other,
}

#[derive(Clone, Debug)]
pub struct HostLaunch {
    pub shape: Shape,
    /// The launch is made with each of these. There is at least one.
    pub memories: Vec<Memory>,
    /// The shape's values under all the conditions of one way to the launch, for each such way. A
    /// proof needs only the shape's own, but a defect must lie on a path that can be taken.
    pub paths: Vec<Values>,
    pub doubted: Vec<Doubted>,
    /// The scalars that come from outside, and that a defect may choose.
    pub inputs: Vec<ParamId>,
    /// The pointers whose buffers were lost.
    pub lost_pointers: Vec<(ParamId, Loss)>,
    /// Pointers to buffers whose lengths rest on a lost value that nothing else does.
    pub lost_lengths: Vec<(ParamId, Loss)>,
    /// Whether this launch is made, or another at its place, was lost.
    pub lost_choice: Option<Loss>,
    /// The further parameters that stand for variables of the host code.
    pub variables: Vec<ParamId>,
    /// The values that the program's inputs have if it is started with no arguments.
    pub defaults: Vec<(ParamId, u64)>,
    /// `main` does not make it, but may call another file that does.
    pub is_conjectured: bool,
    pub call: HostCall,
    /// What the launch rests on, beside its facts.
    pub assumptions: Vec<Assumption>,
    pub tensors: Vec<TensorBuffer>,
}

/// One of a launch's buffers that is a tensor's storage.
#[derive(Clone, Debug)]
pub struct TensorBuffer {
    /// An index of the shape's buffers.
    pub buffer: usize,
    /// The tensor from outside that has as many elements, if the first pointer is to the first of those.
    pub counted_by: Option<String>,
    /// Its length is that of a tensor with no dimensions but those that the code asks about.
    pub may_be_longer: bool,
}

/// A size of a launch that may be past a limit of the runtime.
#[derive(Clone, Debug, PartialEq)]
pub struct Excess {
    pub values: Values,
    /// The parameters that the size follows from, with the source's names for them.
    pub variables: Vec<(ParamId, String)>,
    /// The parameter that holds the size.
    pub size: ParamId,
    pub limit: Limit,
    /// The sizes that the runtime accepts.
    pub accepted: (i64, i64),
    pub loss: Option<Loss>,
    pub is_conjectured: bool,
    pub at: Location,
}

impl Values {
    /// Leaves out what is said of a parameter that held a buffer's length.
    pub fn drop_length(&mut self, length: ParamId) {
        let own = Expr::parameter(length, kp_ir::Scalar::ULONG);
        self.definitions.retain(|it| !it.contains(&own));
        self.scalars.iter_mut().filter(|it| it.0 == length).for_each(|it| it.1 = Binding::Bits(0));
    }

    /// Adds the further parameters to a module of one kernel, and to its setup.
    pub fn apply(&self, module: &mut Module, setup: &mut Setup) {
        self.prelude.apply(module);
        self.renamed
            .iter()
            .for_each(|(id, name)| module.kernels[0].params[id.0].name.clone_from(name));
        let count = module.kernels[0].params.len();
        setup.bindings.resize(count, Binding::Free);
        setup.origins.resize(count, Origin::Fixed);
        for &(ParamId(index), binding, origin) in &self.scalars {
            (setup.bindings[index], setup.origins[index]) = (binding, origin);
        }
    }
}

impl Held {
    /// What covers both.
    fn join(&self, other: &Self) -> Self {
        let lost = |gap| Self::Any(Origin::Lost, Some(Loss { gap, at: None }));
        match (self, other) {
            _ if self == other => self.clone(),
            (it @ Self::Any(Origin::Lost, _), _) | (_, it @ Self::Any(Origin::Lost, _)) => {
                it.clone()
            }
            (Self::Bytes(_), _) | (_, Self::Bytes(_)) => lost(kp_report::Gap::Memory),
            (it @ Self::Any(_, Some(_)), _) | (_, it) => it.clone(),
        }
    }

    /// Whether a proof or a defect on the one would hold on the other.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any(a, x), Self::Any(b, y)) => a == b && x.is_some() == y.is_some(),
            _ => self == other,
        }
    }
}

impl Memory {
    pub fn is_like(&self, other: &Self) -> bool {
        self.buffers.iter().zip(&other.buffers).all(|(a, b)| a.is_like(b))
            && self.variables.len() == other.variables.len()
            && self
                .variables
                .iter()
                .zip(&other.variables)
                .all(|(a, b)| a.0 == b.0 && a.1.is_like(&b.1))
    }

    /// What covers both.
    #[must_use]
    pub fn join(&self, other: &Self) -> Self {
        let buffers = self.buffers.iter().zip(&other.buffers).map(|(a, b)| a.join(b)).collect();
        let variables = self.variables.iter().filter_map(|(id, a)| {
            Some((*id, a.join(&other.variables.iter().find(|it| it.0 == *id)?.1)))
        });
        Self { buffers, variables: variables.collect() }
    }
}

impl Shape {
    /// Completes a module of one kernel, and the setup that [`Self::launch`] gives it.
    pub fn apply(&self, memory: &Memory, module: &mut Module, setup: &mut Setup) {
        self.values.apply(module, setup);
        setup.grid.local_size_is_guessed &= self.is_block_unknown;
        setup.shared_bytes = self.shared_bytes;
        let mut old = Vec::from_iter(std::mem::take(&mut setup.buffers).into_iter().map(Some));
        self.nulls.iter().for_each(|param| setup.bindings[param.0] = Binding::Null);
        let mut places = vec![None; old.len()];
        for param in 0..setup.bindings.len() {
            let Binding::Buffer { index: given, offset } = setup.bindings[param] else { continue };
            let known = self.buffers.iter().zip(&memory.buffers).find_map(|(buffer, held)| {
                Some((buffer, held, buffer.pointers.iter().find(|it| it.0.0 == param)?.1))
            });
            // The first pointer into a buffer makes it.
            let first = known.map(|it| it.0.pointers[0].0.0).filter(|&first| first != param);
            let index = match first.map(|first| setup.bindings[first]) {
                Some(Binding::Buffer { index, .. }) => index,
                _ => *places[given].get_or_insert_with(|| {
                    let own = old[given].take().expect("each buffer is placed once");
                    setup.buffers.push(known.map_or(own.clone(), |it| it.0.with(it.1, own)));
                    setup.buffers.len() - 1
                }),
            };
            setup.bindings[param] =
                Binding::Buffer { index, offset: known.map_or(offset, |it| it.2) };
            known.iter().for_each(|it| setup.origins[param] = it.0.origin);
        }
        for (id, held) in &memory.variables {
            if let (Held::Bytes(bytes), Some(start)) = (held, &mut module.globals[*id].initializer)
            {
                start.bytes.clone_from(bytes);
                module.globals[*id].host_writable = false;
            }
        }
    }
}

impl HostBuffer {
    fn with(&self, held: &Held, buffer: Buffer) -> Buffer {
        let (contents, origin) = match held {
            Held::Bytes(bytes) => (Contents::Bytes(Arc::clone(bytes)), Origin::Fixed),
            &Held::Any(origin, _) => (Contents::Arbitrary, origin),
        };
        Buffer { size: self.length, contents, origin, state: self.state, ..buffer }
    }
}
