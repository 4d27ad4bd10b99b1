//! A concrete grid, and the numbering of its groups and threads.

use kp_ir::Module;
use kp_launch::{Grid, Witness};
use kp_report::Refusal;

/// The most threads in a group.
const MAX_GROUP_THREADS: u64 = 1 << 16;
/// The most lanes that Triton allows a tile.
const MAX_TILE_LANES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub dimensions: u8,
    pub local_size: [u64; 3],
    pub global_size: [u64; 3],
    pub offset: [u64; 3],
}

impl Geometry {
    pub fn new(grid: &Grid, witness: Option<&Witness>, module: &Module) -> Result<Self, Refusal> {
        let each = |part: fn(&kp_launch::Axis) -> Option<u64>| {
            let [x, y, z] = grid.axes.each_ref().map(part);
            Some([x?, y?, z?])
        };
        let sizes = match witness {
            Some(given) => Some((given.local_size, given.global_size, given.global_offset)),
            None => (|| {
                Some((each(|a| a.local_size)?, each(|a| a.global_size())?, each(|a| a.offset)?))
            })(),
        };
        let (local_size, global_size, offset) = sizes.ok_or(Refusal::OpenSize)?;
        if local_size.contains(&0) || global_size.contains(&0) {
            return Err(Refusal::NoThreads);
        }
        let most = if module.runs_tiles() { MAX_TILE_LANES } else { MAX_GROUP_THREADS };
        if product(local_size) > most {
            return Err(Refusal::GroupLargerThan(most));
        }
        Ok(Self { dimensions: grid.dimensions, local_size, global_size, offset })
    }

    pub fn groups(&self) -> [u64; 3] {
        std::array::from_fn(|axis| self.global_size[axis].div_ceil(self.local_size[axis]))
    }

    pub fn group_count(&self) -> u64 {
        product(self.groups())
    }

    /// Threads in a group that is not partial.
    pub fn width(&self) -> usize {
        product(self.local_size) as usize
    }

    pub fn size_of(&self, group: [u64; 3]) -> [u64; 3] {
        std::array::from_fn(|axis| {
            self.local_size[axis].min(self.global_size[axis] - group[axis] * self.local_size[axis])
        })
    }
}

/// Saturates, so that an absurd size stays absurd.
pub fn product(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

/// The point with this linear id in a box of `sizes`.
pub fn point(id: u64, sizes: [u64; 3]) -> [u64; 3] {
    [id % sizes[0], id / sizes[0] % sizes[1], id / sizes[0] / sizes[1]]
}

/// `5` or `(1,0)`: as many coordinates as `sizes` needs.
pub fn show_point(point: [u64; 3], sizes: [u64; 3]) -> String {
    match sizes {
        [_, 1, 1] => point[0].to_string(),
        [_, _, 1] => format!("({},{})", point[0], point[1]),
        _ => format!("({},{},{})", point[0], point[1], point[2]),
    }
}
