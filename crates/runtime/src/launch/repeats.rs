//! Does not run a launch again on the same memory, as the loop of a benchmark would.
//!
//! The executor is deterministic, so the same kernel, arguments and contents give the same changes.

use std::rc::Rc;
use std::time::Duration;

use kp_cache::{Key, digest};
use kp_exec::Unset;
use rustc_hash::FxHashMap;

use super::objects::Bound;
use super::{Change, Launch, differences};
use crate::context::{Context, Origin};

/// A launch must take this long, and longer than it takes to hash its memory.
const LEAST_TIME: Duration = Duration::from_micros(100);
const HASHED_BYTES_PER_MICROSECOND: u64 = 1000;
/// A launch that keeps finding other contents, as a solver's does, is no longer looked up.
const MAX_MISSES: u32 = 4;
const MAX_KEPT_BYTES: usize = 64 << 20;
const MAX_LAUNCHES: usize = 1 << 14;

#[derive(Default)]
pub struct Repeats {
    /// By a launch without its contents: how long it took, and how often in a row it was not found.
    slow: FxHashMap<Key, (Duration, u32)>,
    changes: FxHashMap<Key, Vec<Change>>,
    kept_bytes: usize,
}

/// A launch, without and with its contents.
#[derive(Clone, Copy)]
pub(super) struct Keys(Key, Key);

impl Repeats {
    pub(super) fn recall(&mut self, Keys(outline, whole): Keys) -> Option<Vec<Change>> {
        let (found, (_, misses)) = (self.changes.get(&whole), self.slow.get_mut(&outline)?);
        *misses = if found.is_some() { 0 } else { *misses + 1 };
        found.cloned()
    }
}

fn outline(Launch { kernel, grid, shared_bytes, arguments }: &Launch, origin: &Origin) -> Key {
    digest((Rc::as_ptr(kernel), grid, shared_bytes, arguments, Rc::as_ptr(&origin.at)))
}

impl Context<'_> {
    /// `None` if it is not worth looking up.
    pub(super) fn key_of(&self, launch: &Launch, bound: &Bound, origin: &Origin) -> Option<Keys> {
        let outline = (!self.repeats.slow.is_empty()).then(|| outline(launch, origin))?;
        let &(time, misses) = self.repeats.slow.get(&outline)?;
        let bytes: u64 = bound.objects.iter().map(|it| self.memory[it.allocation].size).sum();
        if misses >= MAX_MISSES
            || time < Duration::from_micros(bytes / HASHED_BYTES_PER_MICROSECOND)
        {
            return None;
        }
        let contents = Vec::from_iter(bound.objects.iter().map(|it| {
            (it.allocation, self.memory[it.allocation].digest(), &it.host_bytes, &it.bans)
        }));
        Some(Keys(outline, digest((outline, contents, &bound.textures, bound.keeps_footprints))))
    }

    /// `changes` have not been made yet. Those that change nothing are dropped.
    pub(super) fn remember(
        &mut self,
        launch: &Launch,
        origin: &Origin,
        keys: Option<Keys>,
        changes: &mut [Change],
        time: Duration,
    ) {
        let Some(Keys(_, whole)) = keys else {
            if time >= LEAST_TIME && self.repeats.slow.len() < MAX_LAUNCHES {
                self.repeats.slow.entry(outline(launch, origin)).or_insert((time, 0));
            }
            return;
        };
        for Change { allocation, values, unset, .. } in changes.iter_mut() {
            let allocation = &self.memory[*allocation];
            if !allocation.kind.is_on_host() {
                *values = values.iter().flat_map(|it| differences(&allocation.bytes, it)).collect();
            }
            match &allocation.unset {
                Unset::Bits(bits) => {
                    *unset = unset.iter().flat_map(|it| differences(bits, it)).collect()
                }
                Unset::Nothing => unset.retain(|it| it.1.iter().any(|&bits| bits != 0)),
                Unset::All => {}
            }
        }
        let patches = changes.iter().flat_map(|it| it.values.iter().chain(&it.unset));
        let bytes = patches.map(|it| it.1.len()).sum::<usize>() + size_of_val(changes);
        let Repeats { changes: known, kept_bytes, .. } = &mut self.repeats;
        if bytes <= MAX_KEPT_BYTES {
            if *kept_bytes + bytes > MAX_KEPT_BYTES {
                (*known, *kept_bytes) = Default::default();
            }
            *kept_bytes += bytes;
            known.insert(whole, changes.to_vec());
        }
    }
}
