//! The values that one cell took in runs with other choices than the executor's.

use kp_ir::{Type, eval};

use crate::perturb::least_normal;

/// A device's error may be this many times the largest that a sample showed.
const MARGIN: f64 = 1.5;
/// A float is *ill-conditioned* if samples moved it by more than this share of its size. Then the
/// samples say little of how far a device may move it.
const ILL_CONDITIONED: f64 = 1.0 / 256.0;
/// Even so, it does not move this many times as far.
const FAR: f64 = 1000.0;

pub struct Envelope {
    /// The type of the cell as a float, if it is or may be one.
    float: Option<Type>,
    centre: u64,
    /// What each of the two runs has.
    seen: [u64; 2],
    /// Whether a sample had just those bits.
    was_met: [bool; 2],
    pub has_varied: bool,
    /// The largest distance of a sample from the centre.
    radius: f64,
    /// The centre is a NaN and some sample is not, so no distance can be measured.
    is_adrift: bool,
}

impl Envelope {
    pub fn new(float: Option<Type>, centre: u64, seen: [u64; 2]) -> Self {
        let mut envelope = Self {
            float,
            centre,
            seen,
            was_met: [false; 2],
            has_varied: false,
            radius: 0.0,
            is_adrift: false,
        };
        envelope.add(centre);
        envelope
    }

    pub fn add(&mut self, sample: u64) {
        self.has_varied |= sample != self.centre;
        let is_nan = |bits| self.float.is_some_and(|ty| eval::float_value(ty, bits).is_nan());
        for (was_met, seen) in self.was_met.iter_mut().zip(self.seen) {
            *was_met |= sample == seen || self.has_varied && is_nan(sample) && is_nan(seen);
        }
        self.is_adrift |= is_nan(self.centre) && !is_nan(sample);
        self.radius = self.radius.max(self.distance(sample));
    }

    /// Whether one run has a zero where the other has a denormal. Clang may have computed that
    /// from constants, so that no sample can flush it.
    pub fn is_flushed(&self) -> bool {
        self.float.is_some_and(|ty| {
            let sizes = self.seen.map(|bits| bits & ty.mask() >> 1);
            sizes[0].min(sizes[1]) == 0 && (1..least_normal(ty)).contains(&sizes[0].max(sizes[1]))
        })
    }

    /// Whether the samples so far account for what both runs have.
    pub fn admits(&self) -> bool {
        let is_near = |seen| self.radius > 0.0 && self.distance(seen) <= MARGIN * self.radius;
        self.was_met.into_iter().zip(self.seen).all(|(was_met, seen)| was_met || is_near(seen))
    }

    /// Whether the samples pin the cell down so well that no further one would admit the runs.
    pub fn is_settled(&self, is_typed: bool) -> bool {
        let Some(ty) = self.float.filter(|_| is_typed) else { return !self.has_varied };
        let centre = eval::float_value(ty, self.centre);
        let least_normal = eval::float_value(ty, least_normal(ty));
        !self.is_adrift && self.radius <= (ILL_CONDITIONED * centre.abs()).max(least_normal)
            || self.seen.iter().any(|&seen| self.distance(seen) > FAR * self.radius)
    }

    /// From the centre, as a number. An infinity counts as the first number too large for its type.
    fn distance(&self, bits: u64) -> f64 {
        let Some(ty) = self.float else { return f64::NAN };
        let largest = eval::float_value(ty, eval::float_bits(ty, f64::INFINITY) - 1);
        let [a, b] =
            [bits, self.centre].map(|bits| eval::float_value(ty, bits).clamp(-largest, largest));
        (a - b).abs()
    }
}
