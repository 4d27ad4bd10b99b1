//! From coordinates to the pixels that a read blends.

/// OpenCL's `CLK_*` flags.
#[derive(Clone, Copy, Debug)]
pub struct Sampler(pub u64);

const NORMALISED: u64 = 1;
const ADDRESSING: u64 = 0xe;
const CLAMP_TO_EDGE: u64 = 2;
const CLAMP: u64 = 4;
const REPEAT: u64 = 6;
const MIRRORED_REPEAT: u64 = 8;
const LINEAR: u64 = 0x20;

impl Sampler {
    pub fn is_linear(self) -> bool {
        self.0 & LINEAR != 0
    }

    /// Whether a read outside the image is defined.
    pub fn handles_outside(self) -> bool {
        self.0 & ADDRESSING != 0
    }

    /// The pixel that an integer coordinate picks along an axis of `size` pixels.
    pub fn pick(self, index: i64, size: u32) -> i64 {
        let size = i64::from(size);
        match self.0 & ADDRESSING {
            CLAMP_TO_EDGE | MIRRORED_REPEAT => index.clamp(0, size - 1),
            CLAMP => index.clamp(-1, size),
            REPEAT => index.rem_euclid(size),
            _ => index,
        }
    }

    /// The two pixels along an axis that a coordinate lies between, each with its weight.
    pub fn blend(self, coordinate: f32, size: u32) -> [(i64, f32); 2] {
        let folded = match self.0 & ADDRESSING {
            _ if self.0 & NORMALISED == 0 => coordinate,
            REPEAT => coordinate - coordinate.floor(),
            MIRRORED_REPEAT => (coordinate - 2.0 * (0.5 * coordinate).round_ties_even()).abs(),
            _ => coordinate,
        };
        let at = if self.0 & NORMALISED == 0 { folded } else { folded * size as f32 };
        if !self.is_linear() {
            let nearest = self.pick(at.floor() as i64, size);
            return [(nearest, 1.0), (nearest, 0.0)];
        }
        let below = (at - 0.5).floor();
        let weight = at - 0.5 - below;
        let index = below as i64;
        [(self.pick(index, size), 1.0 - weight), (self.pick(index.saturating_add(1), size), weight)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_addressing_mode_picks_its_pixel() {
        let nearest = |mode, at| Sampler(mode | NORMALISED).blend(at, 4)[0].0;
        let picks = |mode| [-0.3, 0.6, 1.1].map(|at| nearest(mode, at));
        assert_eq!(picks(CLAMP_TO_EDGE), [0, 2, 3]);
        assert_eq!(picks(CLAMP), [-1, 2, 4]);
        assert_eq!(picks(REPEAT), [2, 2, 0]);
        assert_eq!(picks(MIRRORED_REPEAT), [1, 2, 3]);
    }

    #[test]
    fn a_linear_filter_weighs_the_two_nearest_centres() {
        assert_eq!(Sampler(LINEAR | CLAMP_TO_EDGE).blend(1.75, 4), [(1, 0.75), (2, 0.25)]);
        assert_eq!(Sampler(LINEAR | REPEAT | NORMALISED).blend(0.0, 4), [(3, 0.5), (0, 0.5)]);
    }
}
