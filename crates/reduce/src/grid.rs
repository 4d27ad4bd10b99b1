//! Searches for the smallest launch that shows the bug.
//!
//! A bug need not go on showing as a launch grows. So a descent, which assumes that it does, is
//! followed by a scan of the smaller launches in order, which assumes nothing.

use kp_launch::{Axis, Extent, Grid};

/// How many launches the scan may try: before the source is reduced, and when tests are cheap or
/// the launch is all that matters.
pub const QUICK: usize = 8;
pub const THOROUGH: usize = 256;

/// The sizes of a launch, with one for each of its dimensions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sizes {
    pub global: Vec<u64>,
    pub local: Vec<u64>,
}

impl Sizes {
    pub fn of(grid: &Grid) -> Option<Self> {
        let axes = || grid.axes.iter().take(grid.dimensions.max(1).into());
        let global = axes().map(Axis::global_size).collect::<Option<_>>()?;
        Some(Self { global, local: axes().map(|axis| axis.local_size).collect::<Option<_>>()? })
    }

    /// One work-item.
    pub fn unit(dimensions: usize) -> Self {
        Self { global: vec![1; dimensions], local: vec![1; dimensions] }
    }

    pub(crate) fn apply(&self, grid: &mut Grid) {
        for ((axis, &global), &local) in grid.axes.iter_mut().zip(&self.global).zip(&self.local) {
            (axis.extent, axis.local_size) = (Extent::Threads(global), Some(local));
        }
    }

    /// Fewer work-items are better, then smaller groups, then earlier dimensions.
    fn rank(&self) -> (u64, u64, Vec<u64>) {
        let product = |sizes: &[u64]| sizes.iter().copied().fold(1, u64::saturating_mul);
        let backwards = self.global.iter().rev().chain(self.local.iter().rev());
        (product(&self.global), product(&self.local), backwards.copied().collect())
    }

    fn with(&self, axis: usize, groups: u64, local: u64) -> Self {
        let mut sizes = self.clone();
        (sizes.global[axis], sizes.local[axis]) = (groups * local, local);
        sizes
    }

    fn groups(&self, axis: usize) -> u64 {
        self.global[axis] / self.local[axis]
    }

    fn is_whole(&self) -> bool {
        self.global.iter().zip(&self.local).all(|(global, local)| global % local == 0)
    }
}

/// Tests launches, and returns the position of the first that shows the bug.
pub type Probe<'p, E> = &'p mut dyn FnMut(&[Sizes]) -> Result<Option<usize>, E>;

/// Each launch that `probe` accepts is smaller than the last that it accepted.
pub fn shrink<E>(start: &Sizes, budget: usize, probe: Probe<E>) -> Result<(), E> {
    let mut descent = Descent { best: start.clone(), probe };
    if descent.first_of(vec![Sizes::unit(start.global.len())])? {
        return Ok(());
    }
    loop {
        let before = descent.best.clone();
        (0..start.global.len()).rev().try_for_each(|axis| descent.along(axis))?;
        if descent.best == before {
            break;
        }
    }
    for bounds in [descent.best.clone(), start.clone()] {
        let scan = ascending(&bounds, &descent.best, budget);
        descent.first_of(scan)?;
    }
    Ok(())
}

struct Descent<'p, E> {
    best: Sizes,
    probe: Probe<'p, E>,
}

impl<E> Descent<'_, E> {
    fn first_of(&mut self, mut launches: Vec<Sizes>) -> Result<bool, E> {
        launches.retain(|sizes| sizes.is_whole() && sizes.rank() < self.best.rank());
        let found = (self.probe)(&launches)?;
        if let Some(position) = found {
            self.best = launches.swap_remove(position);
        }
        Ok(found.is_some())
    }

    fn along(&mut self, axis: usize) -> Result<(), E> {
        self.first_of(vec![self.best.with(axis, 1, 1)])?;
        let (groups, local) = (self.best.groups(axis), self.best.local[axis]);
        self.least(groups, |best, groups| best.with(axis, groups, local))?;
        let groups = self.best.groups(axis).max(1);
        self.least(self.best.local[axis], |best, local| best.with(axis, groups, local))?;
        // The same work-items, in smaller groups.
        let global = self.best.global[axis];
        let divisors = (1..self.best.local[axis]).filter(|local| global.is_multiple_of(*local));
        self.first_of(divisors.map(|local| self.best.with(axis, global / local, local)).collect())?;
        Ok(())
    }

    /// Finds the least number up to `most` whose launch shows the bug: by doubling, then halving.
    fn least(&mut self, most: u64, launch: impl Fn(&Sizes, u64) -> Sizes) -> Result<(), E> {
        let (mut failing, mut showing) = (0, most);
        while failing + 1 < showing {
            let next = (2 * failing).clamp(1, failing.midpoint(showing));
            match self.first_of(vec![launch(&self.best, next)])? {
                true => showing = next,
                false => failing = next,
            }
        }
        Ok(())
    }
}

/// The `count` smallest launches that are within `bounds` and smaller than `best`.
fn ascending(bounds: &Sizes, best: &Sizes, count: usize) -> Vec<Sizes> {
    let mut all = vec![Sizes::unit(bounds.global.len())];
    for axis in 0..bounds.global.len() {
        // A launch among the smallest stays so if an axis is cut to 1.
        let globals = 1..=bounds.global[axis].min(count as u64 + 1);
        let shapes = globals.flat_map(|global| {
            let locals =
                (1..=bounds.local[axis].min(global)).filter(move |local| global % local == 0);
            locals.map(move |local| (global / local, local))
        });
        let shapes: Vec<(u64, u64)> = shapes.take(count + 1).collect();
        let extend = |sizes: &Sizes| {
            shapes
                .iter()
                .map(|&(groups, local)| sizes.with(axis, groups, local))
                .collect::<Vec<_>>()
        };
        all = all.iter().flat_map(extend).collect();
        all.sort_by_cached_key(Sizes::rank);
        all.truncate(count + 1);
    }
    all.retain(|sizes| sizes.rank() < best.rank());
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn smallest(
        global: [u64; 3],
        local: [u64; 3],
        shows: fn(&[u64], &[u64]) -> bool,
    ) -> [Vec<u64>; 2] {
        let mut best = Sizes { global: global.to_vec(), local: local.to_vec() };
        let start = best.clone();
        let mut probe = |launches: &[Sizes]| {
            assert!(launches.iter().all(Sizes::is_whole));
            let found = launches.iter().position(|sizes| shows(&sizes.global, &sizes.local));
            best = found.map_or(best.clone(), |position| launches[position].clone());
            Ok::<_, ()>(found)
        };
        shrink(&start, THOROUGH, &mut probe).unwrap();
        [best.global, best.local]
    }

    #[test]
    fn thresholds_are_found_exactly() {
        assert_eq!(smallest([63, 73, 1], [21, 1, 1], |_, _| true), [[1, 1, 1], [1, 1, 1]]);
        assert_eq!(smallest([63, 73, 1], [21, 1, 1], |_, l| l[0] > 4), [[5, 1, 1], [5, 1, 1]]);
        assert_eq!(
            smallest([4096, 8, 8], [64, 2, 2], |g, _| g[0] > 1000),
            [[1001, 1, 1], [1, 1, 1]]
        );
        let two_axes = |g: &[u64], l: &[u64]| g[1] / l[1] > 1 && l[2] > 2;
        assert_eq!(smallest([7, 92, 6], [1, 23, 3], two_axes), [[1, 2, 3], [1, 1, 3]]);
    }

    #[test]
    fn a_bug_that_comes_and_goes_is_found_by_the_scan() {
        let sevens = |g: &[u64], l: &[u64]| g[0].is_multiple_of(7) && l[0].is_multiple_of(3);
        assert_eq!(smallest([63, 73, 1], [21, 1, 1], sevens), [[21, 1, 1], [3, 1, 1]]);
        let alone = |g: &[u64], _: &[u64]| g == [60, 29, 1] || g == [5, 2, 1];
        assert_eq!(smallest([60, 29, 1], [5, 1, 1], alone), [[5, 2, 1], [1, 1, 1]]);
    }
}
