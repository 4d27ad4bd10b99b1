//! A concrete launch on which a defect shows. It is stored in reports and in witness files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Completes a [`crate::Setup`]: it fixes all that the setup leaves open, and keeps the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub local_size: [u64; 3],
    pub global_size: [u64; 3],
    pub global_offset: [u64; 3],
    /// The groups to run, in this order.
    pub groups: Vec<[u64; 3]>,
    /// The bits of each scalar parameter, by name.
    pub arguments: BTreeMap<String, u64>,
    /// Buffers and variables with arbitrary contents, by name. One that is left out holds its
    /// initialiser, or else zeros.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub memory: BTreeMap<String, Memory>,
    /// What textures and images with no given contents hold in every channel.
    #[serde(default)]
    pub texel: i32,
    /// What uninitialised variables hold.
    #[serde(default)]
    pub uninitialized: Garbage,
    /// The two threads that `__other_int` and its kin speak of, as linear ids in their group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partners: Option<[u64; 2]>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
