//! A concrete launch on which a defect shows. It is stored in reports and in witness files.

use std::collections::BTreeMap;

use kp_ir::analysis::{reachable_functions, reachable_globals};
use kp_ir::{Kernel, Module};
use serde::{Deserialize, Serialize};

use crate::{Binding, Dims, Launch, NamedBuffer, ParamId, Positional, Setup, Sizes, Span, Storage};

/// Completes a [`Setup`]: it fixes all that the setup leaves open, and keeps the rest.
///
/// `P` names a parameter and `S` a buffer or variable. Handles mean something only beside their
/// module and setup, so what is stored or cached is a [`SavedWitness`], which has names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>, S: Deserialize<'de>"))]
pub struct Witness<P: Ord = ParamId, S: Ord = Storage> {
    pub local_size: [u64; 3],
    pub global_size: [u64; 3],
    pub global_offset: [u64; 3],
    /// The groups to run, in this order.
    pub groups: Vec<[u64; 3]>,
    /// The bits of each scalar parameter.
    pub arguments: BTreeMap<P, u64>,
    /// Buffers and variables with arbitrary contents. One that is left out holds its
    /// initialiser, or else zeros.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub memory: BTreeMap<S, Memory>,
    /// Textures, and images with no given contents, hold a hash of the coordinates in `0..=texel`.
    #[serde(default)]
    pub texel: i32,
    /// What uninitialised variables hold.
    #[serde(default)]
    pub uninitialized: Garbage,
    /// The two threads that `__other_int` and its kin speak of, as linear ids in their group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partners: Option<[u64; 2]>,
}

impl Default for Witness {
    fn default() -> Self {
        Self {
            local_size: [0; 3],
            global_size: [0; 3],
            global_offset: [0; 3],
            groups: Vec::new(),
            arguments: BTreeMap::new(),
            memory: BTreeMap::new(),
            texel: 0,
            uninitialized: Garbage::Zero,
            partners: None,
        }
    }
}

impl<P: Ord, S: Ord> Witness<P, S> {
    /// The same launch, with its arguments and memory under other keys.
    fn rekeyed<Q: Ord, T: Ord>(
        &self,
        arguments: BTreeMap<Q, u64>,
        memory: BTreeMap<T, Memory>,
    ) -> Witness<Q, T> {
        let Self { local_size, global_size, global_offset, texel, uninitialized, partners, .. } =
            *self;
        let groups = self.groups.clone();
        Witness {
            local_size,
            global_size,
            global_offset,
            groups,
            arguments,
            memory,
            texel,
            uninitialized,
            partners,
        }
    }

    /// Of the whole launch, of which `groups` may be a part.
    pub fn num_groups(&self) -> [u64; 3] {
        std::array::from_fn(|axis| self.global_size[axis].div_ceil(self.local_size[axis]))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory {
    pub fill: Fill,
    /// Laid over the fill.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<Cell>,
}

/// The contents of every element, as a number of the object's scalar type (`int` for a struct).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fill {
    #[default]
    Zero,
    Constant(i64),
    /// Element `i` holds `i`.
    Index,
    /// Element `i` holds a hash of `i` and `seed`, in `0..below`.
    Random {
        seed: u64,
        below: u64,
    },
}

impl Fill {
    /// The number in element `index`.
    pub fn element(self, index: i64) -> i64 {
        match self {
            Self::Zero => 0,
            Self::Constant(value) => value,
            Self::Index => index,
            Self::Random { seed, below } => {
                // The finaliser of SplitMix64. Stored witnesses depend on it, so it cannot change.
                let mut x = (index as u64).wrapping_add(seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
                ((x ^ (x >> 31)) % below.max(1)) as i64
            }
        }
    }
}

/// `size` bytes (at most 8) at `offset`, as a little-endian number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub offset: i64,
    pub size: u8,
    pub bits: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Garbage {
    #[default]
    Zero,
    /// Not zero, and different from one thread or group to the next.
    Varying,
}

/// A witness as users store it, with the parts of its setup that a replay needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedWitness {
    #[serde(default)]
    pub format: u32,
    pub kernel: Option<String>,
    /// The index of the launch, in a file that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<usize>,
    pub dimensions: Option<u8>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub buffer_sizes: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_bytes: Option<u64>,
    /// Objects that share a name are `name#1`, `name#2` and so on: first a buffer, then the
    /// variables in the order of the source. A plain name stands for every object that has it.
    #[serde(flatten)]
    pub witness: Witness<String, String>,
}

/// The numbered name of each object of the kernel that shares its name with another.
fn numbered_names(module: &Module, kernel: &Kernel, setup: &Setup) -> BTreeMap<Storage, String> {
    let mut variables = reachable_globals(module, &reachable_functions(module, kernel.function));
    variables.sort_unstable();
    let buffers = setup.each_buffer().map(|(id, _)| Storage::Buffer(id));
    let mut namesakes: BTreeMap<&str, Vec<Storage>> = BTreeMap::new();
    for storage in buffers.chain(variables.into_iter().map(Storage::Variable)) {
        namesakes.entry(setup.name_of(storage, module)).or_default().push(storage);
    }
    let shared = namesakes.into_iter().filter(|(_, all)| all.len() > 1);
    let numbered = shared.flat_map(|(name, all)| {
        all.into_iter().zip(1..).map(move |(storage, number)| (storage, format!("{name}#{number}")))
    });
    numbered.collect()
}

impl SavedWitness {
    pub const FORMAT: u32 = 1;

    /// `name` is the name that picks the kernel out of its file.
    pub fn new(
        witness: &Witness,
        name: &str,
        module: &Module,
        kernel: &Kernel,
        setup: &Setup,
    ) -> Self {
        let (params, numbered) = (&kernel.params, numbered_names(module, kernel, setup));
        let key = |storage| {
            numbered.get(&storage).map_or(setup.name_of(storage, module), String::as_str).to_owned()
        };
        let mut witness = witness.rekeyed(
            witness.arguments.iter().map(|(id, &bits)| (params[id.0].name.clone(), bits)).collect(),
            witness.memory.iter().map(|(&id, memory)| (key(id), memory.clone())).collect(),
        );
        let (mut buffer_sizes, mut aliases) = (BTreeMap::new(), Vec::new());
        let lowest = |index| {
            let first =
                setup.bindings.iter().position(|&b| b == Binding::Buffer { index, offset: 0 });
            first.map_or(&setup.buffers[index].name, |first| &params[first].name).clone()
        };
        for (param, binding) in params.iter().zip(&setup.bindings) {
            let name = param.name.clone();
            match *binding {
                Binding::Bits(bits) => _ = witness.arguments.insert(name, bits),
                Binding::Buffer { index, offset: offset @ 1.. } => {
                    aliases.push((name, format!("{}+{offset}", lowest(index))));
                }
                Binding::Buffer { index, .. } if lowest(index) != name => {
                    aliases.push((lowest(index), name));
                }
                Binding::Buffer { index, .. } if setup.buffers[index].image.is_none() => {
                    buffer_sizes.extend(setup.buffers[index].size.map(|size| (name, size)));
                }
                Binding::Buffer { .. } | Binding::Free | Binding::Null => {}
            }
        }
        Self {
            format: Self::FORMAT,
            kernel: Some(name.to_owned()),
            entry: None,
            dimensions: Some(setup.grid.dimensions),
            buffer_sizes,
            aliases,
            shared_bytes: setup.shared_bytes,
            witness,
        }
    }

    /// The witness for a replay of `kernel` on `setup`. Names that mean nothing there are left out.
    pub fn resolve(&self, module: &Module, kernel: &Kernel, setup: &Setup) -> Witness {
        let Witness { arguments, memory, .. } = &self.witness;
        let params = kernel.params.iter().enumerate();
        let arguments = params
            .filter_map(|(index, param)| Some((ParamId(index), *arguments.get(&param.name)?)));
        let numbered = numbered_names(module, kernel, setup);
        let buffers = setup.each_buffer().map(|(id, _)| Storage::Buffer(id));
        let objects = buffers.chain(module.globals.keys().map(Storage::Variable));
        let memory = objects.filter_map(|storage| {
            let own = numbered.get(&storage).and_then(|name| memory.get(name));
            Some((storage, own.or_else(|| memory.get(setup.name_of(storage, module)))?.clone()))
        });
        self.witness.rekeyed(arguments.collect(), memory.collect())
    }

    /// The witness's sizes.
    pub fn sizes(&self) -> Sizes {
        let Witness { local_size, global_size, global_offset, .. } = &self.witness;
        let used = global_size.iter().rposition(|&size| size != 1).map_or(1, |d| d + 1);
        let count = used.max(self.dimensions.unwrap_or(1).min(3).into());
        let dims = |numbers: &[u64; 3]| Dims::known(&numbers[..count]).ok();
        Sizes {
            local: dims(local_size),
            span: dims(global_size).map(Span::Threads),
            offset: dims(global_offset),
            driver_picks_local: false,
        }
    }

    /// Gives `launch` the witness's sizes, and what else it leaves open that a replay needs.
    pub fn complete(&self, launch: &mut Launch) {
        launch.sizes = self.sizes();
        launch.kernel = launch.kernel.take().or(self.kernel.clone());
        launch.shared_bytes = launch.shared_bytes.or(self.shared_bytes);
        if launch.positional == Positional::None {
            let sizes = self.buffer_sizes.iter();
            launch
                .buffers
                .splice(0..0, sizes.map(|(name, &n)| (name.clone(), NamedBuffer::Bytes(n))));
            launch.aliases.extend_from_slice(&self.aliases);
        }
    }
}
