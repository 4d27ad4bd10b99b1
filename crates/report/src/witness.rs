//! What it takes to see a defect again. It is stored in reports and in witness files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The `witness` of a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reproducer {
    Launch(Box<SavedWitness>),
    /// A program on which a driver or a runtime compiler misbehaves.
    Build {
        source: String,
        flags: String,
        /// The options that fail only together.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        options: Vec<String>,
    },
    /// One of a later release, which `merge` passes on as it is.
    Other(serde_json::Value),
}

/// All that a launch leaves open: its sizes, its scalars and the contents of its memory.
///
/// `P` names a parameter and `S` a buffer or variable. Handles mean something only beside their
/// module and setup, so what is stored or cached is a [`SavedWitness`], which has names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>, S: Deserialize<'de>"))]
pub struct Witness<P: Ord, S: Ord> {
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
    /// No buffer of unknown size starts more than 1 GiB before its pointer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub buffers_start_near: bool,
}

impl<P: Ord, S: Ord> Default for Witness<P, S> {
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
            buffers_start_near: false,
        }
    }
}

impl<P: Ord, S: Ord> Witness<P, S> {
    /// The same launch, with its arguments and memory under other keys.
    pub fn rekeyed<Q: Ord, T: Ord>(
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
            buffers_start_near: self.buffers_start_near,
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
    /// variables as the kernel first uses them. A plain name stands for every object that has it.
    #[serde(flatten)]
    pub witness: Witness<String, String>,
}

impl SavedWitness {
    pub const FORMAT: u32 = 1;
}
