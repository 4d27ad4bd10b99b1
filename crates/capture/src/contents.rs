//! Decides which snapshots of small buffers go into the launch file.
//!
//! Launches that are equal but for their contents should stay few. So a buffer's contents are kept
//! only if they are known for each of those launches, and only the host changes them: a count or a
//! table of parameters, and not the results of the launch before.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;

use crate::protocol::Snapshot;

/// The most entries that the contents make of one launch.
const MAX_ENTRIES: usize = 8;

/// The contents of some arguments, by their indices.
pub type Filling<'a> = Vec<(usize, &'a [u8])>;

/// Launches that differ at most in what their buffers hold.
#[derive(Default)]
pub struct Repeats {
    count: u64,
    /// For each of them that has any.
    snapshots: Vec<Vec<Snapshot>>,
}

impl Repeats {
    pub fn add(&mut self, count: u64, snapshots: Vec<Snapshot>) {
        self.count = self.count.saturating_add(count);
        self.snapshots.extend((!snapshots.is_empty()).then_some(snapshots));
    }

    /// Each distinct filling, with the number of launches that had it.
    pub fn fillings(&self) -> Vec<(Filling<'_>, u64)> {
        let arguments: BTreeSet<_> =
            self.snapshots.iter().flatten().map(|it| it.argument).collect();
        let mut kept: Vec<_> =
            arguments.into_iter().filter_map(|it| Some((self.variety(it)?, it))).collect();
        kept.sort_unstable();
        while !kept.is_empty() {
            let mut counts = IndexMap::<Filling, u64>::new();
            for launch in &self.snapshots {
                let own = launch.iter().filter(|own| kept.iter().any(|it| it.1 == own.argument));
                *counts.entry(own.map(|it| (it.argument, &it.bytes[..])).collect()).or_default() +=
                    1;
            }
            if counts.len() <= MAX_ENTRIES {
                return counts.into_iter().collect();
            }
            kept.pop();
        }
        vec![(Vec::new(), self.count)]
    }

    /// How many distinct contents an argument had. `None` if they are not to be kept.
    fn variety(&self, argument: usize) -> Option<usize> {
        (self.snapshots.len() as u64 == self.count).then_some(())?;
        let mut by_version = HashMap::new();
        for launch in &self.snapshots {
            let Snapshot { version, bytes, .. } =
                launch.iter().find(|it| it.argument == argument)?;
            (*by_version.entry(version).or_insert(bytes) == bytes).then_some(())?;
        }
        Some(by_version.into_values().collect::<HashSet<_>>().len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each launch gives the version and the one byte of each argument.
    fn repeats(launches: impl IntoIterator<Item = [(u64, u8); 2]>) -> Repeats {
        let mut repeats = Repeats::default();
        for launch in launches {
            let snapshot =
                |(argument, (version, byte))| Snapshot { argument, version, bytes: vec![byte] };
            repeats.add(1, launch.into_iter().enumerate().map(snapshot).collect());
        }
        repeats
    }

    #[test]
    fn only_what_the_host_changes_tells_launches_apart() {
        let all = repeats([[(1, 7), (2, 0)], [(1, 7), (2, 1)], [(3, 9), (2, 2)]]);
        assert_eq!(all.fillings(), [(vec![(0, &[7][..])], 2), (vec![(0, &[9][..])], 1)]);
    }

    #[test]
    fn contents_that_vary_too_much_are_left_out() {
        let all = repeats((0..20).map(|round| [(2 + u64::from(round), round), (1, 7)]));
        assert_eq!(all.fillings(), [(vec![(1, &[7][..])], 20)]);
    }

    #[test]
    fn contents_never_stand_for_a_launch_without_a_snapshot() {
        let mut all = repeats([[(1, 7), (2, 0)]]);
        all.add(5, Vec::new());
        assert_eq!(all.fillings(), [(Vec::new(), 6)]);
    }
}
