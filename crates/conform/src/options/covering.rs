//! Covering arrays: few combinations that together hold every compatible tuple of options.
//!
//! Being in one combination is not enough for a tuple. Each of its options that has a visible
//! effect in the bare tuple must have one in the combination too, or a fault could hide.

use super::model::{Model, Set, members, set_of};

/// Attempts at each combination, times the tuples left: more gives a shorter array, more slowly.
const EFFORT: usize = 20_000;

#[derive(Clone, Copy)]
struct Tuple {
    options: Set,
    decisive: Set,
}

impl Tuple {
    fn new(model: &Model, options: Set) -> Self {
        Self { options, decisive: model.decisive(options) }
    }

    fn covers(&self, part: &Self) -> bool {
        part.options & !self.options == 0 && part.decisive & !self.decisive == 0
    }
}

/// Combinations that cover each tuple of `strength` options out of `options`.
pub(super) fn cover(model: &Model, options: Set, strength: usize) -> Vec<Set> {
    let mut left: Vec<Tuple> =
        tuples(model, options, strength).into_iter().map(|each| Tuple::new(model, each)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut array = Vec::new();
    while !left.is_empty() {
        let attempts = (0..(EFFORT / left.len()).clamp(1, 50)).map(|_| {
            let seed = left[random.usize(..left.len())];
            grow(model, options, seed, &left, &mut random)
        });
        let Some((best, _)) = attempts.max_by_key(|&(_, gain)| gain) else { break };
        left.retain(|tuple| !best.covers(tuple));
        array.push(best.options);
    }
    array
}

/// Adds to `seed` the best choice for each setting in turn, and counts the tuples covered.
fn grow(
    model: &Model,
    options: Set,
    seed: Tuple,
    left: &[Tuple],
    random: &mut fastrand::Rng,
) -> (Tuple, usize) {
    let scored = |combination: Tuple| {
        (combination, left.iter().filter(|tuple| combination.covers(tuple)).count())
    };
    let mut order: Vec<usize> = members(options & !seed.options).collect();
    random.shuffle(&mut order);
    let mut best = scored(seed);
    for option in order {
        let next = Tuple::new(model, best.0.options & !model.rivals(option) | 1 << option);
        if next.covers(&seed) {
            best = std::cmp::max_by_key(best, scored(next), |&(_, gain)| gain);
        }
    }
    best
}

/// Each set of `size` options of which no two are rivals.
pub(super) fn tuples(model: &Model, options: Set, size: usize) -> Vec<Set> {
    if size == 0 {
        return vec![0];
    }
    let starting_with = |first: usize| {
        let later = options & !set_of(0..=first) & !model.rivals(first);
        tuples(model, later, size - 1).into_iter().map(move |rest| rest | 1 << first)
    };
    members(options).flat_map(starting_with).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::catalog;

    #[test]
    fn every_compatible_tuple_is_covered_and_no_rivals_meet() {
        for (catalog, strength) in
            [(&catalog::HIPRTC, 2), (&catalog::NVRTC, 2), (&catalog::OPENCL, 3)]
        {
            let model = Model::new(catalog.rows());
            let options =
                set_of((0..model.rows.len()).filter(|&index| !model.rows[index].is_alone));
            let array = cover(&model, options, strength);
            let all = tuples(&model, options, strength);
            assert!(array.len() * 5 < all.len());
            for tuple in all {
                let tuple = Tuple::new(&model, tuple);
                assert!(array.iter().any(|&chosen| Tuple::new(&model, chosen).covers(&tuple)));
            }
            for chosen in array {
                assert!(members(chosen).all(|option| model.rivals(option) & chosen == 0));
            }
        }
    }
}
